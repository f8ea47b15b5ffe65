// What the sketch needs from a chip. One of the chip_*.cpp files supplies it.
//
// No pin is driven until a function is called for it. No function may block for long: the lease cannot run out
// meanwhile.
#pragma once

#include <Arduino.h>

#include "protocol.h"

namespace chip {

#if defined(__AVR_ATmega328P__)
const protocol::Mcu MCU = protocol::Mcu::Atmega328p;
const uint8_t PINS = 20;
#elif defined(__AVR_ATmega2560__)
const protocol::Mcu MCU = protocol::Mcu::Atmega2560;
const uint8_t PINS = 70;
#elif defined(CONFIG_IDF_TARGET_ESP32)
const protocol::Mcu MCU = protocol::Mcu::Esp32;
const uint8_t PINS = 40;
#elif defined(ARDUINO_ARCH_RP2040) && !defined(ARDUINO_ARCH_MBED)
const protocol::Mcu MCU = protocol::Mcu::Rp2040;
const uint8_t PINS = 29;
#else
#error "Choose a Mega, Uno, Nano, original ESP32 or Pico (the Arduino-Pico core), or implement chip.h for this board."
#endif

const uint8_t NO_PIN = 0xff;
const uint8_t NO_TIMER = 0xff;

extern const bool HAS_PULL_DOWN;
extern const uint16_t ANALOG_FULL_SCALE;

// A hardware timer together with its settings. Pins can share a timer only if they want equal settings.
struct Timer {
  uint8_t id;
  // How many pins it can serve when it is set like this.
  uint8_t capacity;
  // Each chip_*.cpp gives these two its own meaning.
  uint16_t divider;
  uint16_t counts;

  bool operator==(const Timer &other) const {
    return id == other.id && capacity == other.capacity && divider == other.divider && counts == other.counts;
  }
};

// Leaves every pin undriven, and starts the watchdog.
void start();
void feedWatchdog();
// Waits for a millisecond at most.
void rest();
// Drops the bytes rather than wait for a host that is not reading.
void send(const uint8_t *bytes, uint8_t length);

// False for a pin that does not exist or that the board needs.
bool exists(uint8_t pin);
bool canDrive(uint8_t pin);
// The level comes before the direction: the other way round, an active-low relay would see a low in between.
void makeOutput(uint8_t pin, bool high);
void makeInput(uint8_t pin, protocol::Bias bias);
void write(uint8_t pin, bool high);
// Changes nothing, whatever the pin's job.
bool read(uint8_t pin);

// These two touch nothing. With 0 hertz, the pin's usual frequency.
protocol::Refusal pwmTimer(uint8_t pin, uint32_t hertz, Timer &timer);
protocol::Refusal servoTimer(uint8_t pin, Timer &timer);
// These two start the timer, unless it already runs with these settings. 0 and 100 percent are steady levels.
void pwm(uint8_t pin, const Timer &timer, uint8_t percent);
void servo(uint8_t pin, const Timer &timer, uint16_t micros);
// Takes the pin away from its timer.
void detach(uint8_t pin, const Timer &timer);

// Whether the pin can raise an interrupt at each of its edges.
bool canCount(uint8_t pin);
// From now on, an interrupt handler calls onEdge() after each edge of this input.
void watchEdges(uint8_t pin);
// Ends that. It may be called from onEdge().
void ignoreEdges(uint8_t pin);
// The sketch supplies this one.
void onEdge(uint8_t pin, bool high);

// The digital pin that shares its leg with the channel, or NO_PIN.
uint8_t analogPin(uint8_t channel);
// False for a channel that does not exist.
bool analog(uint8_t channel, uint16_t &value);

// Calls Wire.begin() and limits each of Wire's waits.
void beginI2c(uint8_t timeoutMs);

}  // namespace chip
