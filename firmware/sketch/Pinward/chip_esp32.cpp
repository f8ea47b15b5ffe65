// The original ESP32, with version 3 of Espressif's core. Written from the core's source: never compiled or run.
#ifdef ARDUINO_ARCH_ESP32

#include <Wire.h>
#include <driver/gpio.h>
#include <driver/ledc.h>
#include <esp_task_wdt.h>

#include "chip.h"

using namespace protocol;

namespace chip {

const bool HAS_PULL_DOWN = true;
// In millivolts. The ADC's raw counts are not proportional to the voltage, and differ from chip to chip.
const uint16_t ANALOG_FULL_SCALE = 3300;

namespace {

const uint32_t WATCHDOG_MS = 250;
const uint32_t USUAL_HZ = 1000;
const uint32_t SERVO_HZ = 50, SERVO_PERIOD_US = 20000;

// This goes round ledcAttach(), which starts a pin at its channel's last duty and cannot be asked in advance.
const ledc_mode_t LEDC_MODE = LEDC_HIGH_SPEED_MODE;
const uint32_t LEDC_HZ = 80000000;
// A Timer's divider holds its frequency, and its counts are a power of two. These keep the chip's own divider in range.
const uint32_t MIN_HZ = 3, MAX_HZ = 0xffff;
const uint16_t MAX_COUNTS = 0x8000;

// Any pin can have any channel, and any channel any timer.
struct Channel {
  bool used, connected;
  uint8_t pin;
  Timer timer;
} channels[LEDC_CHANNEL_MAX];

Bias biases[PINS];

// The pin's own channel, or else a free one, or null.
Channel *channelFor(uint8_t pin) {
  Channel *spare = nullptr;
  for (Channel &channel : channels) {
    if (!channel.used) spare = &channel;
    else if (channel.pin == pin) return &channel;
  }
  return spare;
}

// The frequency at which a timer serves the other pins, or 0.
uint16_t hertzOf(uint8_t id, uint8_t pin) {
  for (const Channel &channel : channels) {
    if (channel.used && channel.pin != pin && channel.timer.id == id) return channel.timer.divider;
  }
  return 0;
}

// A failure here or below restarts the chip, which the host notices. Going on would report a level that is not there.
void startTimer(const Timer &timer) {
  ledc_timer_config_t setting = {};
  setting.speed_mode = LEDC_MODE;
  setting.timer_num = ledc_timer_t(timer.id);
  setting.duty_resolution = ledc_timer_bit_t(__builtin_ctz(timer.counts));
  setting.freq_hz = timer.divider;
  setting.clk_cfg = LEDC_USE_APB_CLK;
  ESP_ERROR_CHECK(ledc_timer_config(&setting));
}

void setCounts(uint8_t pin, const Timer &timer, uint32_t high) {
  Channel &channel = *channelFor(pin);
  const ledc_channel_t number = ledc_channel_t(&channel - channels);
  if (!channel.used) {
    if (!hertzOf(timer.id, pin)) startTimer(timer);
    channel = {true, false, pin, timer};
  }
  // A steady level comes from the pin's latch, because a channel takes a new duty only when its period ends.
  const bool steady = high == 0 || high == timer.counts;
  if (steady) {
    makeOutput(pin, high);
  } else if (channel.connected) {
    ESP_ERROR_CHECK(ledc_set_duty(LEDC_MODE, number, high));
    ESP_ERROR_CHECK(ledc_update_duty(LEDC_MODE, number));
  } else {
    ledc_channel_config_t setting = {};
    setting.gpio_num = pin;
    setting.speed_mode = LEDC_MODE;
    setting.channel = number;
    setting.timer_sel = ledc_timer_t(timer.id);
    setting.duty = high;
    ESP_ERROR_CHECK(ledc_channel_config(&setting));
  }
  channel.connected = !steady;
}

void takeEdge(void *argument) {
  const uint8_t pin = uintptr_t(argument);
  onEdge(pin, read(pin));
}

}  // namespace

void start() {
  for (uint8_t pin = 0; pin < PINS; pin++) {
    if (exists(pin)) makeInput(pin, Bias::None);
  }
  esp_task_wdt_config_t watchdog = {};
  watchdog.timeout_ms = WATCHDOG_MS;
  watchdog.trigger_panic = true;
  if (esp_task_wdt_reconfigure(&watchdog) != ESP_OK) ESP_ERROR_CHECK(esp_task_wdt_init(&watchdog));
  ESP_ERROR_CHECK(esp_task_wdt_add(nullptr));
}

void feedWatchdog() { esp_task_wdt_reset(); }

void rest() { delay(1); }

// With no flow control, the line drains whatever the host does.
void send(const uint8_t *bytes, uint8_t length) { Serial.write(bytes, length); }

// 1 and 3 are the serial line and 6 to 11 the flash. 16 and 17 are a PICO-D4's flash, and other modules' extra RAM.
bool exists(uint8_t pin) {
  if (pin >= PINS || pin == 1 || pin == 3 || (pin >= 6 && pin <= 11) || pin == 16 || pin == 17) return false;
  return GPIO_IS_VALID_GPIO(pin);
}

bool canDrive(uint8_t pin) { return GPIO_IS_VALID_OUTPUT_GPIO(pin); }

// digitalWrite() ignores a pin that pinMode() has not had yet.
void write(uint8_t pin, bool high) { gpio_set_level(gpio_num_t(pin), high); }

void makeOutput(uint8_t pin, bool high) {
  write(pin, high);
  pinMode(pin, OUTPUT);
}

void makeInput(uint8_t pin, Bias bias) {
  biases[pin] = bias;
  pinMode(pin, bias == Bias::PullUp ? INPUT_PULLUP : bias == Bias::PullDown ? INPUT_PULLDOWN : INPUT);
}

bool read(uint8_t pin) { return gpio_get_level(gpio_num_t(pin)); }

Refusal pwmTimer(uint8_t pin, uint32_t hertz, Timer &timer) {
  if (!hertz) hertz = USUAL_HZ;
  if (hertz < MIN_HZ || hertz > MAX_HZ) return Refusal::Frequency;
  timer = {NO_TIMER, LEDC_CHANNEL_MAX, uint16_t(hertz), MAX_COUNTS};
  while (timer.counts > LEDC_HZ / hertz) timer.counts /= 2;

  const Channel *channel = channelFor(pin);
  if (!channel) return Refusal::Busy;
  if (channel->used && channel->timer.divider == hertz) {
    timer = channel->timer;
    return Refusal::None;
  }
  // One that already runs at this frequency, or else a free one.
  for (uint8_t id = 0; id < LEDC_TIMER_MAX; id++) {
    if (hertzOf(id, pin) == hertz || (!hertzOf(id, pin) && timer.id == NO_TIMER)) timer.id = id;
  }
  return timer.id == NO_TIMER ? Refusal::Busy : Refusal::None;
}

Refusal servoTimer(uint8_t pin, Timer &timer) { return pwmTimer(pin, SERVO_HZ, timer); }

void pwm(uint8_t pin, const Timer &timer, uint8_t percent) {
  setCounts(pin, timer, uint32_t(timer.counts) * percent / MAX_LEVEL);
}

void servo(uint8_t pin, const Timer &timer, uint16_t micros) {
  setCounts(pin, timer, uint32_t(timer.counts) * micros / SERVO_PERIOD_US);
}

// The pin keeps its wave until makeOutput() or makeInput(), one of which follows.
void detach(uint8_t pin, const Timer &) { channelFor(pin)->used = false; }

bool canCount(uint8_t) { return true; }

void watchEdges(uint8_t pin) { attachInterruptArg(pin, takeEdge, reinterpret_cast<void *>(uintptr_t(pin)), CHANGE); }

// detachInterrupt() is not made to be called from a handler.
void ignoreEdges(uint8_t pin) { gpio_intr_disable(gpio_num_t(pin)); }

uint8_t analogPin(uint8_t channel) {
  const uint8_t pin = analogChannelToDigitalPin(channel);
  return exists(pin) ? pin : NO_PIN;
}

bool analog(uint8_t channel, uint16_t &value) {
  const uint8_t pin = analogPin(channel);
  if (pin == NO_PIN) return false;
  const uint32_t millivolts = analogReadMilliVolts(pin);
  value = millivolts < ANALOG_FULL_SCALE ? millivolts : ANALOG_FULL_SCALE;
  // Reading has switched off the pin's digital input.
  makeInput(pin, biases[pin]);
  return true;
}

void beginI2c(uint8_t timeoutMs) {
  Wire.begin();
  Wire.setTimeOut(timeoutMs);
}

}  // namespace chip

#endif
