// The Uno, Nano and Mega: pins, analog inputs and the watchdog. Their timers are in chip_avr_timers.cpp.
#ifdef __AVR__

#include <Wire.h>
#include <avr/sleep.h>
#include <avr/wdt.h>
#include <util/atomic.h>

#include "chip.h"

using namespace protocol;

namespace chip {

const bool HAS_PULL_DOWN = false;
const uint16_t ANALOG_FULL_SCALE = 1023;

namespace {

// A6 and A7 of the ATmega328P are brought out on the Nano only, and have no digital pin.
const uint8_t ANALOG_CHANNELS = MCU == Mcu::Atmega2560 ? 16 : 8;
// In ticks of 1.024 ms. It is longer than the slowest poll, and well short of the hardware watchdog's 256 ms.
const uint8_t STALL_TICKS = 150;

volatile uint8_t unfedTicks;

// Interrupts are off because the servos' handlers change the same registers.
void change(volatile uint8_t *address, uint8_t pin, bool set) {
  const uint8_t mask = digitalPinToBitMask(pin);
  ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { *address = set ? *address | mask : *address & ~mask; }
}

// Does to the pins, and to all that can drive them, what a reset does.
void releaseEverything() {
  for (uint8_t pin = 0; pin < PINS; pin++) {
    if (exists(pin)) makeInput(pin, Bias::None);
  }
  // Timer 0 keeps its mode, since millis() counts on it.
  TCCR0A = _BV(WGM01) | _BV(WGM00);
  TCCR1A = TCCR2A = TIMSK1 = TWCR = 0;
  PCMSK0 = PCMSK1 = PCMSK2 = EIMSK = 0;
#ifdef TCCR5A
  TCCR3A = TCCR4A = TCCR5A = TIMSK5 = 0;
#endif
}

}  // namespace

// The hardware watchdog stays armed, at 16 ms, after it has reset the chip. The old Nano bootloader neither disarms it
// nor finishes in that time, so the board resets over and over until its power is cut. So this handler, which runs once
// in each period of timer 0, notices a stalled loop first and restarts the sketch without a reset. The hardware
// watchdog is needed only for a hang with interrupts off.
ISR(TIMER0_COMPA_vect) {
  if (++unfedTicks < STALL_TICKS) return;
  releaseEverything();
  TIMSK0 = UCSR0B = 0;
  asm volatile("jmp 0");
}

void start() {
  // While the flag of a watchdog reset is set, even the reset button leaves the watchdog armed.
  MCUSR = 0;
  wdt_enable(WDTO_250MS);
  // A bootloader that jumps here leaves its LED's pin driven.
  releaseEverything();
  TIMSK0 |= _BV(OCIE0A);
  set_sleep_mode(SLEEP_MODE_IDLE);
}

void feedWatchdog() {
  wdt_reset();
  unfedTicks = 0;
}

void rest() { sleep_mode(); }

// With no flow control, the line drains whatever the host does.
void send(const uint8_t *bytes, uint8_t length) { Serial.write(bytes, length); }

// Pins 0 and 1 are the serial line.
bool exists(uint8_t pin) { return pin >= 2 && pin < PINS; }

bool canDrive(uint8_t) { return true; }

void makeOutput(uint8_t pin, bool high) {
  write(pin, high);
  change(portModeRegister(digitalPinToPort(pin)), pin, true);
}

void makeInput(uint8_t pin, Bias bias) { pinMode(pin, bias == Bias::PullUp ? INPUT_PULLUP : INPUT); }

void write(uint8_t pin, bool high) { change(portOutputRegister(digitalPinToPort(pin)), pin, high); }

// digitalRead() would stop the pin's PWM.
bool read(uint8_t pin) { return *portInputRegister(digitalPinToPort(pin)) & digitalPinToBitMask(pin); }

uint8_t analogPin(uint8_t channel) { return channel < NUM_ANALOG_INPUTS ? A0 + channel : NO_PIN; }

bool analog(uint8_t channel, uint16_t &value) {
  if (channel >= ANALOG_CHANNELS) return false;
  // The first conversion is thrown away: with a weak source, it still shows some of the last channel's voltage.
  analogRead(channel);
  value = analogRead(channel);
  return true;
}

void beginI2c(uint8_t timeoutMs) {
  Wire.begin();
  Wire.setWireTimeout(timeoutMs * 1000UL, true);
}

}  // namespace chip

#endif
