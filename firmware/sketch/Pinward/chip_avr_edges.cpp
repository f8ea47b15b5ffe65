// The edges of the Uno's, Nano's and Mega's pins. Most come by a pin change interrupt, which the pins of a port share.
// Six pins of a Mega have none, but have an external interrupt each.
#ifdef __AVR__

#include <util/atomic.h>

#include "chip.h"

namespace chip {
namespace {

// The pins behind one pin change interrupt. A pin has the same bit in its port and in the interrupt's mask.
struct Group {
  uint8_t pins[8];
  // As they were last passed on.
  uint8_t levels;
} groups[3];

inline __attribute__((always_inline)) void takeEdges(Group &group, uint8_t levels, uint8_t mask) {
  const uint8_t changed = (levels ^ group.levels) & mask;
  group.levels = levels;
  // If no change shows, a pin has changed twice. All are then told, so that the overrun of that pin is noticed.
  const uint8_t *pin = group.pins;
  for (uint8_t left = changed ? changed : mask; left; left >>= 1, levels >>= 1, pin++) {
    if (left & 1) onEdge(*pin, levels & 1);
  }
}

#ifdef __AVR_ATmega2560__
template <uint8_t pin>
void takeEdge() {
  onEdge(pin, read(pin));
}

// In the order of digitalPinToInterrupt().
void (*const HANDLERS[])() = {takeEdge<2>, takeEdge<3>, takeEdge<21>, takeEdge<20>, takeEdge<19>, takeEdge<18>};
#endif

}  // namespace

ISR(PCINT0_vect) { takeEdges(groups[0], PINB, PCMSK0); }

#ifdef __AVR_ATmega2560__
ISR(PCINT2_vect) { takeEdges(groups[2], PINK, PCMSK2); }
#else
ISR(PCINT1_vect) { takeEdges(groups[1], PINC, PCMSK1); }
ISR(PCINT2_vect) { takeEdges(groups[2], PIND, PCMSK2); }
#endif

bool canCount(uint8_t pin) { return digitalPinToPCMSK(pin) || digitalPinToInterrupt(pin) != NOT_AN_INTERRUPT; }

void watchEdges(uint8_t pin) {
  volatile uint8_t *const mask = digitalPinToPCMSK(pin);
#ifdef __AVR_ATmega2560__
  if (!mask) return attachInterrupt(digitalPinToInterrupt(pin), HANDLERS[digitalPinToInterrupt(pin)], CHANGE);
#endif
  const uint8_t index = digitalPinToPCICRbit(pin), place = digitalPinToPCMSKbit(pin);
  Group &group = groups[index];
  ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
    group.pins[place] = pin;
    *mask |= _BV(place);
    PCICR |= _BV(index);
    bitWrite(group.levels, place, read(pin));
  }
}

void ignoreEdges(uint8_t pin) {
  volatile uint8_t *const mask = digitalPinToPCMSK(pin);
  ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
    if (mask) *mask &= ~_BV(digitalPinToPCMSKbit(pin));
#ifdef __AVR_ATmega2560__
    else detachInterrupt(digitalPinToInterrupt(pin));
#endif
  }
}

}  // namespace chip

#endif
