//! Debouncing.

/// A claimed input, and the state of its debouncing.
pub struct Input {
    debounce_ms: u16,
    sample: Option<bool>,
    steady_ms: u16,
    /// The debounced level, once there is one.
    pub high: Option<bool>,
}

impl Input {
    pub fn new(debounce_ms: u16) -> Self {
        Self {
            debounce_ms,
            sample: None,
            steady_ms: 0,
            high: None,
        }
    }

    /// Takes a sample, `elapsed_ms` after the last. Returns whether the debounced level has become that sample.
    pub fn observe(&mut self, high: bool, elapsed_ms: u32) -> bool {
        let same = self.sample.replace(high) == Some(high);
        let elapsed_ms = elapsed_ms.try_into().unwrap_or(u16::MAX);
        self.steady_ms = if same {
            self.steady_ms.saturating_add(elapsed_ms)
        } else {
            0
        };
        self.steady_ms >= self.debounce_ms && self.high.replace(high) != Some(high)
    }
}
