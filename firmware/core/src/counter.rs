//! The part of counting that runs in the main loop: when to tell the host of a total, and when to try again after an
//! overrun.

use pinward_wire::{COUNT_EVERY_MS, Counter, Event};

use crate::Board;

/// After an overrun a pin rests for this long. It must then count for as long again before its total is trusted.
const REST_MS: u16 = 1000;

/// A claimed counter. Its total is with the board, in a [`crate::Tally`].
pub struct Counting {
    pub counter: Counter,
    /// Whether it was claimed in the open session. Otherwise it counts in silence.
    pub is_wanted: bool,
    /// The total that the host is known to have.
    pub acknowledged: Option<u32>,
    /// How long until the next event may be sent.
    quiet_ms: u8,
    /// How long until the last overrun is forgotten.
    doubt_ms: u16,
}

impl Counting {
    pub fn new(counter: Counter) -> Self {
        Self {
            counter,
            is_wanted: true,
            acknowledged: None,
            quiet_ms: 0,
            doubt_ms: 0,
        }
    }

    /// Takes a repeat of its claim, which leaves the counting undisturbed.
    pub fn claim_again(&mut self) {
        self.is_wanted = true;
        self.acknowledged = None;
        self.quiet_ms = 0;
    }

    /// Returns the event that is due, if any.
    pub fn advance(&mut self, board: &mut impl Board, pin: u8, elapsed_ms: u32) -> Option<Event> {
        let brief_ms = elapsed_ms.try_into().unwrap_or(u8::MAX);
        let count = board.count(pin, brief_ms);
        if self.doubt_ms > 0 || count.is_overrun {
            // The host must hear of the end of the doubt, even if the total stays the same.
            self.acknowledged = None;
        }
        let was_resting = self.doubt_ms > REST_MS;
        self.doubt_ms = self
            .doubt_ms
            .saturating_sub(elapsed_ms.try_into().unwrap_or(u16::MAX));
        self.quiet_ms = self.quiet_ms.saturating_sub(brief_ms);
        if was_resting && self.doubt_ms <= REST_MS {
            board.start_counting(pin, self.counter, count.total);
        } else if count.is_overrun && !was_resting {
            self.doubt_ms = 2 * REST_MS;
        }

        let too_fast = self.doubt_ms > 0;
        if !self.is_wanted || self.quiet_ms > 0 || self.acknowledged == Some(count.total) {
            return None;
        }
        self.quiet_ms = COUNT_EVERY_MS;
        Some(Event::Count {
            pin,
            total: count.total,
            too_fast,
        })
    }
}
