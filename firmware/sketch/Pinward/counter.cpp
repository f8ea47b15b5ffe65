#include "counter.h"

#include "chip.h"

namespace counter {
namespace {

// What a pin may keep up, in edges for each millisecond that the clock has counted. A signal that kept the chip in its
// handler would stop the clock, and with it the lease and the timed runs.
const uint16_t EDGES_PER_MS = 30;
// A pin that is this many edges ahead of that has its interrupt turned off.
const uint16_t MOST_EXCESS = 1000;
// After an overrun a pin rests for this long. It must then count for as long again before its total is trusted.
const uint16_t REST_MS = 1000;
// For a pull-up that was just turned on to charge a cable. Its rise would otherwise count as a pulse.
const uint8_t SETTLING_US = 100;

// Accepts the present level, if it has lasted for the debounce time.
void settle(Counter &counter, uint32_t nowUs) {
  if (counter.isActive == counter.wasActive || nowUs - counter.changedUs < counter.claim.debounceUs) return;
  counter.wasActive = counter.isActive;
  counter.total += counter.isActive;
}

// A pulse that is under way is not counted.
void watch(Counter &counter, uint8_t pin) {
  delayMicroseconds(SETTLING_US);
  counter.excess = 0;
  counter.isActive = counter.wasActive = true;
  counter.changedUs = micros();
  chip::watchEdges(pin);
  noInterrupts();
  counter.isActive = chip::read(pin) != counter.claim.activeLow;
  interrupts();
}

}  // namespace

void start(Counter &counter, uint8_t pin, const Claim &claim, uint32_t total) {
  counter.claim = claim;
  counter.total = total;
  counter.doubtMs = 0;
  claimAgain(counter);
  watch(counter, pin);
}

void claimAgain(Counter &counter) {
  counter.isWanted = true;
  counter.isAcknowledged = false;
  counter.quietMs = 0;
}

void takeEdge(Counter &counter, uint8_t pin, bool high) {
  const bool isActive = high != counter.claim.activeLow;
  if (isActive != counter.isActive) {
    if (counter.claim.debounceUs) {
      const uint32_t nowUs = micros();
      settle(counter, nowUs);
      counter.changedUs = nowUs;
    } else {
      counter.total += isActive;
    }
    counter.isActive = isActive;
  }
  if (++counter.excess >= MOST_EXCESS) chip::ignoreEdges(pin);
}

void advance(Counter &counter, uint8_t pin, uint32_t elapsedMs, Report report) {
  const uint16_t allowance = (elapsedMs < 0xff ? elapsedMs : 0xff) * EDGES_PER_MS;
  noInterrupts();
  const bool isOverrun = counter.excess >= MOST_EXCESS;
  if (!isOverrun) {
    counter.excess = counter.excess > allowance ? counter.excess - allowance : 0;
    if (counter.claim.debounceUs) settle(counter, micros());
  }
  const uint32_t total = counter.total;
  interrupts();

  // The host must hear of the end of the doubt, even if the total stays the same.
  if (counter.doubtMs || isOverrun) counter.isAcknowledged = false;
  const bool wasResting = counter.doubtMs > REST_MS;
  counter.doubtMs = counter.doubtMs > elapsedMs ? counter.doubtMs - elapsedMs : 0;
  counter.quietMs = counter.quietMs > elapsedMs ? counter.quietMs - elapsedMs : 0;
  if (wasResting && counter.doubtMs <= REST_MS) watch(counter, pin);
  else if (isOverrun && !wasResting) counter.doubtMs = 2 * REST_MS;

  if (!counter.isWanted || counter.quietMs || (counter.isAcknowledged && counter.acknowledged == total)) return;
  counter.quietMs = protocol::COUNT_EVERY_MS;
  report(pin, total, counter.doubtMs > 0);
}

}  // namespace counter
