// PWM and servos on the Uno, Nano and Mega. analogWrite() has one frequency, and the Servo library does not say which
// pins it takes PWM from, so this goes to the registers. All PWM is in the data sheet's "fast" modes.
#ifdef __AVR__

#include <util/atomic.h>

#include "chip.h"

using namespace protocol;

// The 16-bit timer that makes servo pulses. A Mega's timer 5 has the PWM pins that are missed least.
#ifdef TCCR5A
#define SERVO_TIMER 5
#define SERVO_START_vect TIMER5_COMPA_vect
#define SERVO_END_vect TIMER5_COMPB_vect
#else
#define SERVO_TIMER 1
#define SERVO_START_vect TIMER1_COMPA_vect
#define SERVO_END_vect TIMER1_COMPB_vect
#endif

namespace chip {
namespace {

// The prescalers as powers of two, in the order of their clock-select codes, which start at 1. A Timer's divider is
// such a code.
const uint8_t WIDE_SHIFTS[] = {0, 3, 6, 8, 10};
const uint8_t TIMER2_SHIFTS[] = {0, 3, 5, 6, 7, 8, 10};
// Timer 0 also drives millis(), so its frequency is fixed.
const uint32_t TIMER0_HZ = F_CPU / 64 / 256;
// What analogWrite() gives on the other timers.
const uint32_t USUAL_HZ = 490;

// The timer cuts 20 ms into slots; one interrupt starts a slot's pulse, and another ends it.
const uint8_t SERVO_SLOTS = 6;
const uint8_t COUNTS_PER_US = F_CPU / 8 / 1000000;
const Timer SERVOS = {SERVO_TIMER, SERVO_SLOTS, 2, 20000U * COUNTS_PER_US / SERVO_SLOTS};

// Offsets from a timer's first register. The compare registers of its channels follow one another.
const uint8_t CONTROL_A = 0, CONTROL_B = 1, NARROW_COMPARE = 3, WIDE_COUNT = 4, WIDE_TOP = 6, WIDE_COMPARE = 8;
volatile uint8_t *const REGISTERS[] = {
    &TCCR0A, &TCCR1A, &TCCR2A,
#ifdef TCCR5A
    &TCCR3A, &TCCR4A, &TCCR5A,
#endif
};
// Arduino's name for each timer's channel A. B and C follow it.
const uint8_t CHANNEL_A[] = {TIMER0A, TIMER1A, TIMER2A, TIMER3A, TIMER4A, TIMER5A};
const uint8_t TIMERS = sizeof REGISTERS / sizeof *REGISTERS;

struct Pulse {
  // Null in a free slot.
  volatile uint8_t *latch;
  uint8_t mask;
  uint16_t counts;
};

Timer running[TIMERS];
// These three are changed only with interrupts off.
Pulse pulses[SERVO_SLOTS];
Pulse *raised;
uint8_t slot;

volatile uint16_t &wide(uint8_t id, uint8_t offset) {
  return *reinterpret_cast<volatile uint16_t *>(REGISTERS[id] + offset);
}

bool isWide(uint8_t id) { return id != 0 && id != 2; }

bool isNear(uint32_t actual, uint32_t wanted) {
  return (actual > wanted ? actual - wanted : wanted - actual) <= wanted / 20;
}

uint8_t channelOf(uint8_t pin, const Timer &timer) { return digitalPinToTimer(pin) - CHANNEL_A[timer.id]; }

void connect(uint8_t pin, const Timer &timer, bool connected) {
  volatile uint8_t &control = REGISTERS[timer.id][CONTROL_A];
  // High from the start of each period until the match.
  const uint8_t mode = _BV(COM1A1) >> 2 * channelOf(pin, timer);
  control = connected ? control | mode : control & ~mode;
}

void startWide(const Timer &timer) {
  volatile uint8_t *registers = REGISTERS[timer.id];
  const bool servos = timer == SERVOS;
  // Servos use mode 4, which counts to compare register A and takes a new B at once. PWM uses mode 14.
  registers[CONTROL_B] = 0;
  registers[CONTROL_A] = servos ? 0 : _BV(WGM11);
  if (!servos) wide(timer.id, WIDE_TOP) = timer.counts - 1;
  registers[CONTROL_B] = (servos ? 0 : _BV(WGM13)) | _BV(WGM12) | timer.divider;
  if (servos) {
    wide(timer.id, WIDE_COMPARE) = timer.counts - 1;
    // Near 0, B would match before the first pulse's width is set, and end it at once.
    wide(timer.id, WIDE_COMPARE + 2) = timer.counts / 2;
  }
  wide(timer.id, WIDE_COUNT) = 0;
  // A match left over from PWM would start a pulse part of the way through a slot.
  (&TIFR0)[timer.id] = _BV(OCF1A) | _BV(OCF1B);
  (&TIMSK0)[timer.id] = servos ? _BV(OCIE1A) | _BV(OCIE1B) : 0;
}

void run(const Timer &timer) {
  if (timer.id == 0 || running[timer.id] == timer) return;
  running[timer.id] = timer;
  if (isWide(timer.id)) {
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { startWide(timer); }
  } else {
    TCCR2A = _BV(WGM21) | _BV(WGM20);
    TCCR2B = timer.divider;
  }
}

// The pin's own slot, or else a free one.
Pulse &slotFor(volatile uint8_t *latch, uint8_t mask) {
  Pulse *spare = pulses;
  for (Pulse &pulse : pulses) {
    if (pulse.latch == latch && pulse.mask == mask) return pulse;
    if (!pulse.latch) spare = &pulse;
  }
  return *spare;
}

}  // namespace

ISR(SERVO_START_vect) {
  if (++slot == SERVO_SLOTS) slot = 0;
  Pulse &pulse = pulses[slot];
  if (!pulse.latch) return;
  *pulse.latch |= pulse.mask;
  raised = &pulse;
  wide(SERVO_TIMER, WIDE_COMPARE + 2) = pulse.counts;
}

ISR(SERVO_END_vect) {
  if (raised) *raised->latch &= ~raised->mask;
  raised = nullptr;
}

Refusal pwmTimer(uint8_t pin, uint32_t hertz, Timer &timer) {
  const uint8_t channel = digitalPinToTimer(pin);
  if (channel == NOT_ON_TIMER) return Refusal::Unsupported;
  uint8_t id = TIMERS - 1;
  while (CHANNEL_A[id] > channel) id--;
  timer = {id, 3, 0, 256};
  if (id == 0) return !hertz || isNear(TIMER0_HZ, hertz) ? Refusal::None : Refusal::Frequency;
  if (!hertz) hertz = USUAL_HZ;
  if (isWide(id)) {
    for (uint8_t shift : WIDE_SHIFTS) {
      const uint32_t counts = (F_CPU >> shift) / hertz;
      timer.divider++;
      timer.counts = counts;
      // Each level needs a count of its own.
      if (counts >= MAX_LEVEL && counts <= 0xffff) return Refusal::None;
    }
  } else {
    for (uint8_t shift : TIMER2_SHIFTS) {
      timer.divider++;
      if (isNear(F_CPU / 256 >> shift, hertz)) return Refusal::None;
    }
  }
  return Refusal::Frequency;
}

Refusal servoTimer(uint8_t, Timer &timer) {
  timer = SERVOS;
  return Refusal::None;
}

void pwm(uint8_t pin, const Timer &timer, uint8_t percent) {
  run(timer);
  // The timer cannot make a steady low: a match at 0 still gives a pulse of one count.
  if (percent == 0 || percent == MAX_LEVEL) {
    connect(pin, timer, false);
    write(pin, percent);
    return;
  }
  const uint16_t lastHigh = uint32_t(timer.counts) * percent / MAX_LEVEL - 1;
  if (isWide(timer.id)) wide(timer.id, WIDE_COMPARE + 2 * channelOf(pin, timer)) = lastHigh;
  else REGISTERS[timer.id][NARROW_COMPARE + channelOf(pin, timer)] = lastHigh;
  connect(pin, timer, true);
}

void servo(uint8_t pin, const Timer &timer, uint16_t micros) {
  run(timer);
  const Pulse pulse = {portOutputRegister(digitalPinToPort(pin)), digitalPinToBitMask(pin),
                       uint16_t(micros * COUNTS_PER_US)};
  Pulse &place = slotFor(pulse.latch, pulse.mask);
  ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { place = pulse; }
}

void detach(uint8_t pin, const Timer &timer) {
  if (!(timer == SERVOS)) return connect(pin, timer, false);
  Pulse &place = slotFor(portOutputRegister(digitalPinToPort(pin)), digitalPinToBitMask(pin));
  ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
    // Otherwise the end of a pulse under way would pull the pin low in its next job.
    if (raised == &place) raised = nullptr;
    place.latch = nullptr;
  }
}

}  // namespace chip

#endif
