// Each pin's job. Every function does all its checking before it touches a pin, so a refusal changes nothing.
#pragma once

#include "counter.h"
#include "protocol.h"

namespace pins {

const uint8_t NOT_AN_OUTPUT = 0xff;

struct Claim {
  // ClaimDigital, ClaimPwm or ClaimServo.
  protocol::Kind kind;
  bool activeLow;
  uint8_t safe;
  uint16_t shortestUs, longestUs;
};

protocol::Refusal claimOutput(uint8_t pin, const Claim &claim, uint32_t hertz);
protocol::Refusal claimInput(uint8_t pin, protocol::Bias bias, uint16_t debounceMs);
// A pin that is a counter already keeps its own total.
protocol::Refusal claimCounter(uint8_t pin, const counter::Claim &claim, uint32_t total);
protocol::Refusal acknowledge(uint8_t pin, uint32_t total);
// With a time of 0, the level has no end.
protocol::Refusal drive(uint8_t pin, uint8_t level, uint32_t forMs);

bool isClaimed(uint8_t pin);
// The logical level, or NOT_AN_OUTPUT.
uint8_t level(uint8_t pin);
// Sets the bits of an Inputs reply.
void markInputs(uint8_t *bits);

void makeSafe();
void forgetInputs();
// The counters go on counting, but say nothing until they are claimed again.
void silenceCounters();
// Ends the runs whose time is up, samples the inputs, and reports the counters.
void advance(uint32_t elapsedMs, void (*reportInput)(uint8_t pin, bool high), counter::Report reportCount);

}  // namespace pins
