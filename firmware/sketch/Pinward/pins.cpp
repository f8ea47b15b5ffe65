#include "pins.h"

#include "chip.h"

using namespace protocol;

namespace pins {
namespace {

const uint8_t NOT_KNOWN = 0xff;

struct Output {
  Claim claim;
  chip::Timer timer;
  uint8_t level;
  // 0 for no end. Counted down, so that no run is long enough to be confused by the clock's wrap.
  uint32_t leftMs;
};

struct Input {
  uint16_t debounceMs, steadyMs;
  // 0, 1 or NOT_KNOWN.
  uint8_t sample, debounced;
};

enum class Role : uint8_t { Free, In, Count, Out };

struct Job {
  Role role;
  union {
    Input input;
    counter::Counter counter;
    Output output;
  };
} jobs[chip::PINS];

const chip::Timer *timerOf(const Job &job) {
  return job.role == Role::Out && job.output.timer.id != chip::NO_TIMER ? &job.output.timer : nullptr;
}

// Takes the pin away from the timer or the interrupt that its job gave it.
void endJob(uint8_t pin) {
  if (const chip::Timer *timer = timerOf(jobs[pin])) chip::detach(pin, *timer);
  else if (jobs[pin].role == Role::Count) chip::ignoreEdges(pin);
}

Refusal checkInput(uint8_t pin, Bias bias) {
  if (!chip::exists(pin)) return Refusal::NoSuchPin;
  // A pin that cannot drive has no resistors either.
  if (bias != Bias::None && !chip::canDrive(pin)) return Refusal::Unsupported;
  if (bias == Bias::PullDown && !chip::HAS_PULL_DOWN) return Refusal::Unsupported;
  return Refusal::None;
}

bool canShare(uint8_t pin, const chip::Timer &wanted) {
  uint8_t sharers = 0;
  for (uint8_t other = 0; other < chip::PINS; other++) {
    const chip::Timer *timer = timerOf(jobs[other]);
    if (other == pin || !timer || timer->id != wanted.id) continue;
    if (!(*timer == wanted) || ++sharers >= wanted.capacity) return false;
  }
  return true;
}

Refusal chooseTimer(uint8_t pin, const Claim &claim, uint32_t hertz, chip::Timer &timer) {
  if (claim.kind == Kind::ClaimPwm) return chip::pwmTimer(pin, hertz, timer);
  if (claim.kind != Kind::ClaimServo) return Refusal::None;
  if (claim.shortestUs < MIN_SERVO_US || claim.shortestUs > claim.longestUs || claim.longestUs > MAX_SERVO_US) {
    return Refusal::OutOfRange;
  }
  return chip::servoTimer(pin, timer);
}

// What the pin drives until its timer, if it has one, takes over.
bool startsHigh(const Claim &claim) {
  if (claim.kind == Kind::ClaimServo) return false;
  return (claim.kind == Kind::ClaimPwm ? claim.safe == MAX_LEVEL : claim.safe > 0) != claim.activeLow;
}

void apply(uint8_t pin, uint8_t level, uint32_t forMs) {
  Output &output = jobs[pin].output;
  const Claim &claim = output.claim;
  output.level = level;
  output.leftMs = forMs;
  const uint8_t share = claim.activeLow ? MAX_LEVEL - level : level;
  if (claim.kind == Kind::ClaimPwm) {
    chip::pwm(pin, output.timer, share);
  } else if (claim.kind == Kind::ClaimServo) {
    chip::servo(pin, output.timer, claim.shortestUs + uint32_t(claim.longestUs - claim.shortestUs) * share / MAX_LEVEL);
  } else {
    chip::write(pin, (level > 0) != claim.activeLow);
  }
}

void applySafe(uint8_t pin) { apply(pin, jobs[pin].output.claim.safe, 0); }

// Whether the debounced level has become this sample.
bool observe(Input &input, bool high, uint32_t elapsedMs) {
  if (input.sample != high) input.steadyMs = 0;
  else if (elapsedMs < uint16_t(input.debounceMs - input.steadyMs)) input.steadyMs += elapsedMs;
  else input.steadyMs = input.debounceMs;
  input.sample = high;
  if (input.steadyMs < input.debounceMs || input.debounced == high) return false;
  input.debounced = high;
  return true;
}

}  // namespace

Refusal claimOutput(uint8_t pin, const Claim &claim, uint32_t hertz) {
  if (!chip::exists(pin)) return Refusal::NoSuchPin;
  if (!chip::canDrive(pin)) return Refusal::Unsupported;
  if (claim.safe > MAX_LEVEL) return Refusal::OutOfRange;
  chip::Timer timer = {chip::NO_TIMER, 0, 0, 0};
  const Refusal refusal = chooseTimer(pin, claim, hertz, timer);
  if (refusal != Refusal::None) return refusal;
  if (!canShare(pin, timer)) return Refusal::Busy;

  Job &job = jobs[pin];
  const chip::Timer *old = timerOf(job);
  // A host that reconnects repeats its claims. Starting afresh then could cut a servo's pulse short.
  if (!old || !(*old == timer)) {
    endJob(pin);
    chip::makeOutput(pin, startsHigh(claim));
  }
  job.role = Role::Out;
  job.output = {claim, timer, 0, 0};
  applySafe(pin);
  return Refusal::None;
}

Refusal claimInput(uint8_t pin, Bias bias, uint16_t debounceMs) {
  const Refusal refusal = checkInput(pin, bias);
  if (refusal != Refusal::None) return refusal;
  Job &job = jobs[pin];
  endJob(pin);
  chip::makeInput(pin, bias);
  job.role = Role::In;
  job.input = {debounceMs, 0, NOT_KNOWN, NOT_KNOWN};
  return Refusal::None;
}

Refusal claimCounter(uint8_t pin, const counter::Claim &claim, uint32_t total) {
  const Refusal refusal = checkInput(pin, claim.bias);
  if (refusal != Refusal::None) return refusal;
  if (!chip::canCount(pin)) return Refusal::Unsupported;
  Job &job = jobs[pin];
  if (job.role == Role::Count && job.counter.claim == claim) {
    counter::claimAgain(job.counter);
    return Refusal::None;
  }
  endJob(pin);
  if (job.role == Role::Count) total = job.counter.total;
  chip::makeInput(pin, claim.bias);
  job.role = Role::Count;
  counter::start(job.counter, pin, claim, total);
  return Refusal::None;
}

Refusal acknowledge(uint8_t pin, uint32_t total) {
  if (pin >= chip::PINS || jobs[pin].role != Role::Count) return Refusal::NotClaimed;
  jobs[pin].counter.isAcknowledged = true;
  jobs[pin].counter.acknowledged = total;
  return Refusal::None;
}

Refusal drive(uint8_t pin, uint8_t level, uint32_t forMs) {
  if (!chip::exists(pin)) return Refusal::NoSuchPin;
  if (jobs[pin].role != Role::Out) return Refusal::NotClaimed;
  if (level > MAX_LEVEL) return Refusal::OutOfRange;
  apply(pin, level, forMs);
  return Refusal::None;
}

bool isClaimed(uint8_t pin) { return pin < chip::PINS && jobs[pin].role != Role::Free; }

uint8_t level(uint8_t pin) {
  return pin < chip::PINS && jobs[pin].role == Role::Out ? jobs[pin].output.level : NOT_AN_OUTPUT;
}

void markInputs(uint8_t *bits) {
  static_assert(chip::PINS <= MAX_PINS, "an Inputs reply has no room for so many pins");
  for (uint8_t pin = 0; pin < chip::PINS; pin++) {
    const Job &job = jobs[pin];
    if (job.role != Role::In || job.input.debounced == NOT_KNOWN) continue;
    bits[pin / 4] |= (2 | job.input.debounced) << pin % 4 * 2;
  }
}

void makeSafe() {
  for (uint8_t pin = 0; pin < chip::PINS; pin++) {
    if (jobs[pin].role == Role::Out) applySafe(pin);
  }
}

void forgetInputs() {
  for (uint8_t pin = 0; pin < chip::PINS; pin++) {
    if (jobs[pin].role != Role::In) continue;
    chip::makeInput(pin, Bias::None);
    jobs[pin].role = Role::Free;
  }
}

void silenceCounters() {
  for (Job &job : jobs) {
    if (job.role == Role::Count) job.counter.isWanted = false;
  }
}

void advance(uint32_t elapsedMs, void (*reportInput)(uint8_t pin, bool high), counter::Report reportCount) {
  for (uint8_t pin = 0; pin < chip::PINS; pin++) {
    Job &job = jobs[pin];
    if (job.role == Role::In) {
      if (observe(job.input, chip::read(pin), elapsedMs)) reportInput(pin, job.input.debounced);
    } else if (job.role == Role::Count) {
      counter::advance(job.counter, pin, elapsedMs, reportCount);
    } else if (job.role == Role::Out && job.output.leftMs) {
      if (job.output.leftMs > elapsedMs) job.output.leftMs -= elapsedMs;
      else applySafe(pin);
    }
  }
}

}  // namespace pins

void chip::onEdge(uint8_t pin, bool high) { counter::takeEdge(pins::jobs[pin].counter, pin, high); }
