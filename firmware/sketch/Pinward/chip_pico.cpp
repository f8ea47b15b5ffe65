// The Raspberry Pi Pico, with the Arduino-Pico core. Written from the core's source: never compiled or run.
#if defined(ARDUINO_ARCH_RP2040) && !defined(ARDUINO_ARCH_MBED)

#include <Wire.h>
#include <hardware/adc.h>
#include <hardware/clocks.h>
#include <hardware/gpio.h>
#include <hardware/pwm.h>
#include <hardware/watchdog.h>

#include "chip.h"

using namespace protocol;

namespace chip {

const bool HAS_PULL_DOWN = true;
const uint16_t ANALOG_FULL_SCALE = 4095;

namespace {

const uint32_t WATCHDOG_MS = 250;
const uint32_t USUAL_HZ = 1000;
const uint32_t SERVO_HZ = 50, SERVO_PERIOD_US = 20000;
const uint8_t FIRST_ANALOG_PIN = 26, ANALOG_CHANNELS = 3;

// A timer here is one channel of a PWM slice. Pins 16 apart are wired to the same channel, so only one can have it.
Timer running[NUM_PWM_SLICES];
uint8_t owner[NUM_PWM_SLICES][2];

// The two channels of a slice have one frequency.
bool clashes(uint8_t pin, const Timer &timer) {
  const uint8_t slice = pwm_gpio_to_slice_num(pin), neighbour = owner[slice][!pwm_gpio_to_channel(pin)];
  return neighbour != NO_PIN && (running[slice].divider != timer.divider || running[slice].counts != timer.counts);
}

void setCounts(uint8_t pin, const Timer &timer, uint16_t high) {
  const uint8_t slice = pwm_gpio_to_slice_num(pin), channel = pwm_gpio_to_channel(pin);
  if (owner[slice][channel] == pin) return pwm_set_chan_level(slice, channel, high);
  // A stopped slice takes new values at once, so the pin never shows an earlier job's level.
  pwm_set_enabled(slice, false);
  pwm_set_clkdiv_int_frac(slice, timer.divider, 0);
  pwm_set_wrap(slice, timer.counts - 1);
  pwm_set_chan_level(slice, channel, high);
  if (owner[slice][!channel] == NO_PIN) pwm_set_counter(slice, 0);
  pwm_set_enabled(slice, true);
  // The slowest slice counts once in 2 µs.
  delayMicroseconds(5);
  gpio_set_function(pin, GPIO_FUNC_PWM);
  running[slice] = timer;
  owner[slice][channel] = pin;
}

void takeEdge(void *argument) {
  const uint8_t pin = uintptr_t(argument);
  onEdge(pin, read(pin));
}

}  // namespace

void start() {
  watchdog_enable(WATCHDOG_MS, false);
  memset(owner, NO_PIN, sizeof owner);
  // The chip starts with pull-downs, which draw a little current through an active-low relay's input.
  for (uint8_t pin = 0; pin < PINS; pin++) {
    if (exists(pin)) makeInput(pin, Bias::None);
  }
  adc_init();
}

void feedWatchdog() { watchdog_update(); }

void rest() { delay(1); }

// Over USB, a write waits a second for a host that has frozen.
void send(const uint8_t *bytes, uint8_t length) {
  if (Serial.availableForWrite() >= length) Serial.write(bytes, length);
}

// The board uses 23 and 24 for its supply, and the Pico W uses them and 25 for its radio.
bool exists(uint8_t pin) {
#ifdef ARDUINO_RASPBERRY_PI_PICO
  if (pin == 25) return true;
#endif
  return pin < 23 || (pin > 25 && pin < PINS);
}

bool canDrive(uint8_t) { return true; }

// These go round the core: its digitalWrite() changes the direction of a pin that had a pull-up or a pull-down.
void makeOutput(uint8_t pin, bool high) {
  gpio_put(pin, high);
  gpio_set_dir(pin, true);
  gpio_set_function(pin, GPIO_FUNC_SIO);
  gpio_disable_pulls(pin);
}

void makeInput(uint8_t pin, Bias bias) {
  gpio_set_dir(pin, false);
  gpio_set_function(pin, GPIO_FUNC_SIO);
  gpio_set_pulls(pin, bias == Bias::PullUp, bias == Bias::PullDown);
}

void write(uint8_t pin, bool high) { gpio_put(pin, high); }

bool read(uint8_t pin) { return gpio_get(pin); }

Refusal pwmTimer(uint8_t pin, uint32_t hertz, Timer &timer) {
  const uint32_t cycles = clock_get_hz(clk_sys) / (hertz ? hertz : USUAL_HZ);
  const uint32_t divider = cycles / 0xffff + 1;
  if (cycles < MAX_LEVEL || divider > 255) return Refusal::Frequency;
  const uint8_t id = 2 * pwm_gpio_to_slice_num(pin) + pwm_gpio_to_channel(pin);
  timer = {id, 1, uint16_t(divider), uint16_t(cycles / divider)};
  return clashes(pin, timer) ? Refusal::Busy : Refusal::None;
}

Refusal servoTimer(uint8_t pin, Timer &timer) { return pwmTimer(pin, SERVO_HZ, timer); }

void pwm(uint8_t pin, const Timer &timer, uint8_t percent) {
  setCounts(pin, timer, uint32_t(timer.counts) * percent / MAX_LEVEL);
}

void servo(uint8_t pin, const Timer &timer, uint16_t micros) {
  setCounts(pin, timer, uint32_t(timer.counts) * micros / SERVO_PERIOD_US);
}

// The pin keeps its wave until makeOutput() or makeInput(), one of which follows.
void detach(uint8_t pin, const Timer &) { owner[pwm_gpio_to_slice_num(pin)][pwm_gpio_to_channel(pin)] = NO_PIN; }

bool canCount(uint8_t) { return true; }

void watchEdges(uint8_t pin) { attachInterruptParam(pin, takeEdge, CHANGE, reinterpret_cast<void *>(uintptr_t(pin))); }

// detachInterrupt() is not made to be called from a handler.
void ignoreEdges(uint8_t pin) { gpio_set_irq_enabled(pin, GPIO_IRQ_EDGE_RISE | GPIO_IRQ_EDGE_FALL, false); }

uint8_t analogPin(uint8_t channel) { return channel < ANALOG_CHANNELS ? FIRST_ANALOG_PIN + channel : NO_PIN; }

// analogRead() would switch off the pin's digital input.
bool analog(uint8_t channel, uint16_t &value) {
  if (channel >= ANALOG_CHANNELS) return false;
  adc_select_input(channel);
  value = adc_read();
  return true;
}

void beginI2c(uint8_t timeoutMs) {
  Wire.begin();
  Wire.setTimeout(timeoutMs);
}

}  // namespace chip

#endif
