//! The part of counting that runs in an interrupt handler: from a pin's edges to its total.

use pinward_wire::Counter;

/// What a pin may keep up, in edges for each millisecond that the clock has counted. A signal that kept the chip in its
/// handler would stop the clock, and with it the lease and the timed runs.
const EDGES_PER_MS: u16 = 30;
/// A pin that is this many edges ahead of that has its interrupt turned off.
const MOST_EXCESS: u16 = 1000;

/// The running total of one pin. A port keeps it where its interrupt handler can reach it. Times are in microseconds,
/// and may wrap.
#[derive(Clone, Copy)]
pub struct Tally {
    total: u32,
    debounce_us: u32,
    /// When the pin last changed. It is kept only if there is a debounce time.
    changed_us: u32,
    /// The edges that the passing of time has not yet paid for.
    excess: u16,
    active_low: bool,
    is_active: bool,
    /// As `is_active`, but of the last level that outlasted the debounce time.
    was_active: bool,
}

/// What a [`Tally`] has come to.
#[derive(Clone, Copy)]
pub struct Count {
    pub total: u32,
    /// The pin's interrupt was turned off, because its edges came too fast.
    pub is_overrun: bool,
}

impl Tally {
    /// For a pin that does not count. It is all zeros, so a static that holds it takes no flash.
    pub const UNUSED: Self = Self {
        total: 0,
        debounce_us: 0,
        changed_us: 0,
        excess: 0,
        active_low: false,
        is_active: false,
        was_active: false,
    };

    /// Starts from `total`, on a pin that is now `high`. A pulse that is under way is not counted.
    pub fn new(counter: Counter, total: u32, high: bool, now_us: u32) -> Self {
        Self {
            total,
            debounce_us: counter.debounce_us,
            changed_us: now_us,
            excess: 0,
            active_low: counter.active_low,
            is_active: high != counter.active_low,
            was_active: true,
        }
    }

    /// Takes the pin's level after an interrupt, which need not be a new one. Returns false if the port must now turn
    /// off the pin's interrupt.
    #[inline(always)]
    pub fn edge(&mut self, high: bool, now_us: impl FnOnce() -> u32) -> bool {
        let is_active = high != self.active_low;
        if is_active != self.is_active {
            if self.debounce_us == 0 {
                self.total = self.total.wrapping_add(is_active.into());
            } else {
                self.end_level(now_us);
            }
            self.is_active = is_active;
        }
        self.excess = self.excess.saturating_add(1);
        self.excess < MOST_EXCESS
    }

    /// To be called at each poll, `elapsed_ms` after the last, with interrupts off.
    pub fn read(&mut self, elapsed_ms: u8, now_us: impl FnOnce() -> u32) -> Count {
        let is_overrun = self.excess >= MOST_EXCESS;
        if !is_overrun {
            self.excess = self
                .excess
                .saturating_sub(u16::from(elapsed_ms) * EDGES_PER_MS);
            if self.debounce_us != 0 {
                self.settle(now_us());
            }
        }
        Count {
            total: self.total,
            is_overrun,
        }
    }

    /// It is kept out of line, so that a handler saves fewer registers for a pin with no debounce time.
    #[inline(never)]
    fn end_level(&mut self, now_us: impl FnOnce() -> u32) {
        let now_us = now_us();
        self.settle(now_us);
        self.changed_us = now_us;
    }

    /// Accepts the present level, if it has lasted for the debounce time.
    #[inline(never)]
    fn settle(&mut self, now_us: u32) {
        if self.is_active != self.was_active
            && now_us.wrapping_sub(self.changed_us) >= self.debounce_us
        {
            self.was_active = self.is_active;
            self.total = self.total.wrapping_add(self.is_active.into());
        }
    }
}
