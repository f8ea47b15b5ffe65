//! A pause of a schedule or a rule, which may end by itself.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::error::ScheduleError;
use super::timer::Clocks;
use super::{end, now};
use crate::base::clock::{Moment, Timestamp};
use crate::base::duration;
use crate::base::zone::Zone;

/// While a pause has an end, the calendar is looked at this often, in case it was set or has come to be trusted.
const LOOK_AGAIN: Duration = Duration::from_secs(60);

/// The default one lasts until somebody resumes. One with an end keeps it by both clocks, and is over as soon as either
/// gets there: the calendar may be unknown after a reboot, and the monotonic clock stands still while the power is off.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pause {
    end: Option<Moment>,
    /// The end as a Unix time, if the calendar was trusted when the pause began.
    unix_end: Option<i64>,
}

impl Pause {
    /// One that begins now, and ends after `length` or at `until`, which is a time like "at friday 18:00".
    pub fn starting_now(
        length: Option<Duration>,
        until: Option<&str>,
        zone: &Zone,
    ) -> Result<Self, ScheduleError> {
        match (length, until) {
            (None, None) => Ok(Self::default()),
            (Some(_), Some(_)) => Err(ScheduleError::TwoEnds),
            (Some(length), None) => Ok(Self::lasting(length, now(true))),
            (None, Some(until)) => {
                let time = now(true);
                Ok(Self::lasting(end::time_until(until, zone, time)?, time))
            }
        }
    }

    pub(super) fn lasting(length: Duration, time: Clocks) -> Self {
        let seconds = length.as_secs_f64().ceil() as i64;
        Self {
            end: Some(time.at + length),
            unix_end: time.trusted.then(|| time.unix() + seconds),
        }
    }

    pub fn has_end(self) -> bool {
        self.end.is_some()
    }

    pub fn unix_end(self) -> Option<i64> {
        self.unix_end
    }

    /// How long it still lasts, which is zero once it is over. `None` if it has no end.
    pub fn left(self) -> Option<Duration> {
        self.end?;
        self.left_at(now(false))
    }

    pub(super) fn left_at(self, time: Clocks) -> Option<Duration> {
        let by_elapsed_time = self.end?.since(time.at);
        Some(match self.unix_end {
            Some(end) if time.trusted => by_elapsed_time.min(time.until(end)),
            _ => by_elapsed_time,
        })
    }

    /// How long its keeper may sleep before looking at it again. `None` if it has no end.
    pub fn next_look(self) -> Option<Duration> {
        Some(self.left()?.min(LOOK_AGAIN))
    }

    /// The time from which a schedule goes on, if the pause is found to be over at `time`. That is just before its end,
    /// so that a run at the very end is made. After a longer absence it is `time`, and no run counts as missed.
    pub(super) fn resumes_from(self, time: Clocks) -> Clocks {
        let late_ms = self
            .unix_end
            .and_then(|end| u32::try_from(time.unix_ms - end.saturating_mul(1000) + 1).ok())
            .filter(|late_ms| time.trusted && *late_ms <= 60_000)
            .unwrap_or(0);
        Clocks {
            unix_ms: time.unix_ms - i64::from(late_ms),
            at: time.at - Duration::from_millis(late_ms.into()),
            ..time
        }
    }

    /// The form in which it is stored.
    pub fn to_saved(self) -> Json {
        let left = self.end.map(|end| end.since(Moment::now()));
        json!({"left_s": left.map(duration::to_json), "unix": self.unix_end, "stamp": Timestamp::now()})
    }

    /// What cannot be read gives a pause with no end.
    pub fn from_saved(saved: &Json) -> Self {
        let end = || {
            let left = Duration::try_from_secs_f64(saved["left_s"].as_f64()?).ok()?;
            Some(Moment::now() - Timestamp::deserialize(&saved["stamp"]).ok()?.age() + left)
        };
        Self {
            end: end(),
            unix_end: saved["unix"].as_i64(),
        }
    }
}
