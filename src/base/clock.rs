//! Time. A board has no clock battery, so every limit and timer runs on the monotonic clock.

use std::ops::{Add, Sub};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// A point in time on the monotonic clock, in microseconds since the machine booted. Unlike `Instant`, it means the
/// same to the next process. To keep one across a reboot, save a [`Timestamp`] with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment(i64);

impl Moment {
    pub const BOOT: Self = Self(0);

    pub fn now() -> Self {
        let now = clock_gettime(ClockId::Monotonic);
        Self::BOOT + Duration::try_from(now).unwrap_or_default()
    }

    /// Zero when `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }
}

fn micros(span: Duration) -> i64 {
    span.as_micros().try_into().unwrap_or(i64::MAX)
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(micros(span)))
    }
}

impl Sub<Duration> for Moment {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(micros(span)))
    }
}

/// The time at which something was saved, by both clocks and with the boot's id, so that it can be understood after a
/// reboot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timestamp {
    boot: String,
    at: Moment,
    unix: i64,
}

impl Timestamp {
    pub fn now() -> Self {
        Self {
            boot: boot_id().into(),
            at: Moment::now(),
            unix: unix_time(),
        }
    }

    fn is_from_this_boot(&self) -> bool {
        self.boot == boot_id() && self.at <= Moment::now()
    }

    /// Translates a moment that was saved with this timestamp to the present boot's clock. Time spent powered off
    /// counts as none, so a wait can come out too long but never too short.
    pub fn carry(&self, saved: Moment) -> Moment {
        if self.is_from_this_boot() {
            saved
        } else {
            Moment::BOOT - self.at.since(saved)
        }
    }

    /// How long ago it was made, for things that expire. Across a reboot, the calendar is believed when it says that
    /// more time has passed.
    pub fn age(&self) -> Duration {
        let monotonic = Moment::now().since(self.carry(self.at));
        let calendar = Duration::from_secs(
            unix_time()
                .saturating_sub(self.unix)
                .try_into()
                .unwrap_or(0),
        );
        if self.is_from_this_boot() {
            monotonic
        } else {
            monotonic.max(calendar)
        }
    }
}

/// The kernel's id for this boot. It is read once for the process, as it cannot change.
pub fn boot_id() -> &'static str {
    static ID: OnceLock<String> = OnceLock::new();
    ID.get_or_init(|| {
        std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
    })
    .trim()
}

pub fn unix_time() -> i64 {
    unix_millis() / 1000
}

pub fn unix_millis() -> i64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_millis().try_into().unwrap_or(0))
}

/// When the machine booted, by the calendar. It changes only when the calendar is stepped.
pub fn boot_time() -> i64 {
    unix_time() - Moment::now().0 / 1_000_000
}

pub const START_OF_2026: i64 = 1_767_225_600;

/// False while the calendar shows a date from before this program was written.
pub fn calendar_is_set() -> bool {
    is_plausible(unix_time())
}

/// Whether a Unix time is from after this program was written.
pub fn is_plausible(unix: i64) -> bool {
    unix >= START_OF_2026
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[test]
    fn a_moment_from_this_boot_keeps_its_place() {
        let stamp = Timestamp::now();
        assert_eq!(stamp.carry(stamp.at - MINUTE), stamp.at - MINUTE);
    }

    #[test]
    fn a_reboot_counts_only_the_time_known_to_have_passed() {
        let stamp = Timestamp {
            boot: "earlier".into(),
            at: Moment::BOOT + 90 * MINUTE,
            unix: 0,
        };
        assert_eq!(
            stamp.carry(Moment::BOOT + 88 * MINUTE),
            Moment::BOOT - 2 * MINUTE
        );
    }

    #[test]
    fn the_calendar_ages_a_stamp_only_across_a_reboot() {
        let years = Duration::from_secs(1_000_000_000);
        assert!(
            Timestamp {
                unix: 0,
                ..Timestamp::now()
            }
            .age()
                < years
        );
        assert!(
            Timestamp {
                unix: 0,
                boot: "earlier".into(),
                ..Timestamp::now()
            }
            .age()
                > years
        );
    }
}
