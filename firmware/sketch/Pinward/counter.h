// One pin's pulses: its running total, which an interrupt handler keeps, and when to tell the host of it.
#pragma once

#include "protocol.h"

namespace counter {

struct Claim {
  protocol::Bias bias;
  bool activeLow;
  uint32_t debounceUs;

  bool operator==(const Claim &other) const {
    return bias == other.bias && activeLow == other.activeLow && debounceUs == other.debounceUs;
  }
};

struct Counter {
  Claim claim;

  // The handler changes these, so they are used elsewhere only with interrupts off.
  uint32_t total, changedUs;
  // The edges that the passing of time has not yet paid for.
  uint16_t excess;
  // The second is of the last level that outlasted the debounce time.
  bool isActive, wasActive;

  // Whether it was claimed in the open session. Otherwise it counts in silence.
  bool isWanted;
  // Whether the host is known to have a total, and which.
  bool isAcknowledged;
  uint32_t acknowledged;
  // How long until the next event may be sent, and until the last overrun is forgotten.
  uint8_t quietMs;
  uint16_t doubtMs;
};

typedef void (*Report)(uint8_t pin, uint32_t total, bool tooFast);

// Starts from the total, on a pin that is an input, and whose edges are not watched yet.
void start(Counter &counter, uint8_t pin, const Claim &claim, uint32_t total);
// Takes a repeat of the claim, which leaves the counting undisturbed.
void claimAgain(Counter &counter);
// For the interrupt handler. The level need not be a new one.
void takeEdge(Counter &counter, uint8_t pin, bool high);
void advance(Counter &counter, uint8_t pin, uint32_t elapsedMs, Report report);

}  // namespace counter
