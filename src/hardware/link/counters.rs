//! From the running total that the firmware keeps for a pin, to the pulses that the gate has not yet heard of.
//!
//! Only totals cross the wire, so a frame that is lost or repeated changes nothing.

use pinward_wire::Refusal;

const TOO_FAST: &str =
    "its pulses come too fast to count; check that the wire is not loose or picking up noise";

/// What the host knows of one counter in the firmware.
#[derive(Clone, Debug, Default)]
pub struct RemoteTotal {
    /// The last total that was heard. It outlives a session, as the firmware's own does.
    pub total: Option<u32>,
    /// The firmware is repeating `total`, and should be told to stop.
    pub needs_acknowledging: bool,
    /// Whether the gate was last told that it counts, or that it cannot. `None` until it has been told in this session.
    pub is_counting: Option<bool>,
}

impl RemoteTotal {
    /// The same counter, as it is before a new claim.
    pub fn carried_over(&self) -> Self {
        Self {
            total: self.total,
            ..Self::default()
        }
    }

    /// Takes a `Count` event, and returns what the gate must be told.
    pub fn hear(&mut self, total: u32, too_fast: bool) -> Vec<Result<u32, String>> {
        // The first total is only where counting starts from: an earlier Pinward may have left it there. One that has
        // gone backwards is another board's.
        let pulses = self
            .total
            .replace(total)
            .map(|last| total.wrapping_sub(last))
            .filter(|&pulses| pulses <= u32::MAX / 2)
            .unwrap_or(0);
        self.needs_acknowledging = pulses == 0 && !too_fast;
        let mut news = Vec::new();
        if self.is_counting.replace(!too_fast) != Some(!too_fast) {
            news.push(if too_fast {
                Err(TOO_FAST.into())
            } else {
                Ok(0)
            });
        }
        // What comes too fast is most likely noise, and must not add to a total.
        if pulses > 0 && !too_fast {
            news.push(Ok(pulses));
        }
        news
    }
}

/// Why the firmware will not count on a pin. `remedy` says how to put our firmware on the board.
pub fn explain(refusal: Refusal, remedy: &str) -> String {
    match refusal {
        Refusal::Malformed => format!("its firmware is too old to count pulses; {remedy}"),
        Refusal::Unsupported => {
            "the pin has no interrupt to count with, or lacks that bias; use another pin".into()
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_that_repeat_skip_and_wrap_give_each_pulse_once() {
        let mut counter = RemoteTotal::default();
        assert_eq!(counter.hear(u32::MAX - 5, false), [Ok(0)]);
        assert_eq!(counter.hear(u32::MAX - 1, false), [Ok(4)]);
        assert!(!counter.needs_acknowledging);
        assert_eq!(counter.hear(u32::MAX - 1, false), []);
        assert!(counter.needs_acknowledging);
        assert_eq!(counter.hear(700, false), [Ok(702)]);

        let mut counter = counter.carried_over();
        assert_eq!(counter.hear(750, false), [Ok(0), Ok(50)]);
        assert_eq!(counter.hear(3, false), []);
        assert_eq!(counter.hear(4, false), [Ok(1)]);
    }

    #[test]
    fn an_overrun_is_told_once_and_adds_nothing() {
        let mut counter = RemoteTotal::default();
        assert_eq!(counter.hear(0, false), [Ok(0)]);
        assert_eq!(counter.hear(500, true), [Err(TOO_FAST.into())]);
        assert_eq!(counter.hear(1000, true), []);
        assert_eq!(counter.hear(1002, false), [Ok(0), Ok(2)]);
    }
}
