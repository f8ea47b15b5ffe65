//! One schedule's place in time. It reads no clock. It is shown the clocks, and says whether to run and what was
//! missed.
//!
//! The calendar can start in 1970, and step either way at any time. A slot runs only if the calendar passed through it,
//! and only once. Whatever is a span of time runs on the monotonic clock.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::timing::{Timing, TimingKind};
use crate::base::clock::{Moment, Timestamp};

/// A smaller correction of the calendar counts as time passing.
const LEAST_STEP_MS: i64 = 2000;
/// A slot that a stalled process finds later than this is missed.
const LATEST_S: i64 = 60;
/// How many series of runs are remembered in [`Timer::served`].
const SPANS_KEPT: usize = 16;
/// Counting missed slots stops here.
pub const MANY: u64 = 1000;

/// The calendar and the monotonic clock, read at one instant.
#[derive(Clone, Copy)]
pub struct Clocks {
    pub unix_ms: i64,
    pub at: Moment,
    /// Whether the calendar can be believed.
    pub trusted: bool,
}

impl Clocks {
    pub fn unix(self) -> i64 {
        self.unix_ms.div_euclid(1000)
    }

    pub fn until(self, slot: i64) -> Duration {
        Duration::from_millis(
            slot.saturating_mul(1000)
                .saturating_sub(self.unix_ms)
                .try_into()
                .unwrap_or(0),
        )
    }
}

/// What a look at the clocks has found for one schedule.
#[derive(Debug, Default, PartialEq)]
pub struct Due {
    /// Whether it runs now.
    pub run: bool,
    /// How many runs were missed, up to [`MANY`] for a schedule by the calendar.
    pub missed: u64,
    /// The first missed slot of the calendar.
    pub since: Option<i64>,
    /// How long ago the latest slot was, whether it runs or was missed.
    pub age: Duration,
}

/// Which runs of a schedule have been taken, and when the next is.
#[derive(Clone, Default)]
pub struct Timer {
    /// True for a one-shot whose run has been taken, whatever came of it.
    pub finished: bool,
    /// The next run by the calendar, as a Unix time.
    slot: Option<i64>,
    /// The first and last slot of each unbroken series of runs. One mark would not do: after a wrong step forward has
    /// been corrected, the slots in between are still to come.
    served: Vec<(i64, i64)>,
    /// The next run by elapsed time.
    due: Option<Moment>,
    /// Whether a schedule by the calendar has run on elapsed time since the calendar was last trusted.
    ran_on_elapsed: bool,
    /// The clocks at the last look. `None` until this process has looked.
    seen: Option<Clocks>,
}

impl Timer {
    /// Starts from `now`, with nothing missed.
    pub fn arm(&mut self, when: &Timing, now: Clocks) {
        self.slot = None;
        self.due = None;
        match when.form {
            TimingKind::Cron(_) => self.slot = self.next(when, now.unix()).filter(|_| now.trusted),
            TimingKind::At(at) => self.slot = Some(at),
            TimingKind::Every(span) | TimingKind::In(span) => self.due = Some(now.at + span),
        }
        self.finished = false;
        self.ran_on_elapsed = false;
        self.seen = Some(now);
    }

    /// The first slot after `time` that has not run yet.
    pub fn next(&self, when: &Timing, mut time: i64) -> Option<i64> {
        loop {
            let slot = when.after(time)?;
            match self
                .served
                .iter()
                .find(|(first, last)| (*first..=*last).contains(&slot))
            {
                Some((_, last)) => time = *last,
                None => return Some(slot),
            }
        }
    }

    /// Looks at the clocks, and takes what is due. With a `fallback`, a schedule by the calendar runs that often while
    /// the calendar is not trusted.
    pub fn advance(&mut self, when: &Timing, fallback: Option<Duration>, now: Clocks) -> Due {
        let before = self.seen.replace(now);
        if self.finished {
            return Due::default();
        }
        let due = match (&when.form, fallback) {
            (TimingKind::Every(span) | TimingKind::In(span), _) => {
                self.by_elapsed_time(when, *span, before.is_some(), now)
            }
            _ if now.trusted => self.by_calendar(when, fallback, before, now),
            (_, Some(period)) => self.by_fallback(when, period, now),
            (_, None) => Due::default(),
        };
        self.finished = when.is_once() && (due.run || due.missed > 0);
        due
    }

    /// For `every` and `in`. What came due before this process first looked, so while it was not `watching`, is missed.
    fn by_elapsed_time(
        &mut self,
        when: &Timing,
        period: Duration,
        watching: bool,
        now: Clocks,
    ) -> Due {
        let first = self.due.unwrap_or(now.at);
        let over = match self.periods_over(period, now) {
            0 => return Due::default(),
            _ if when.is_once() => 1,
            over => over,
        };
        let first_to_latest = Duration::from_secs((over - 1).saturating_mul(period.as_secs()));
        Due {
            run: watching,
            missed: over - u64::from(watching),
            since: None,
            age: now.at.since(first).saturating_sub(first_to_latest),
        }
    }

    /// For a schedule by the calendar that runs every `period` while the calendar is not trusted.
    fn by_fallback(&mut self, when: &Timing, period: Duration, now: Clocks) -> Due {
        if self.due.is_none() {
            // The time shown is the best guess at a first run that there is.
            let wait = when
                .after(now.unix())
                .map_or(period, |slot| now.until(slot));
            self.due = Some(now.at + wait);
        }
        let run = self.periods_over(period, now) > 0;
        if run {
            self.ran_on_elapsed = true;
            self.due = Some(now.at + period);
        }
        Due {
            run,
            ..Due::default()
        }
    }

    /// Counts the periods that have ended, and moves the next run on by that many, so that the rhythm is kept.
    fn periods_over(&mut self, period: Duration, now: Clocks) -> u64 {
        let due = *self.due.get_or_insert(now.at + period);
        if now.at < due {
            return 0;
        }
        let over = now.at.since(due).as_secs() / period.as_secs().max(1) + 1;
        self.due = Some(due + Duration::from_secs(over.saturating_mul(period.as_secs())));
        over
    }

    /// For a schedule by the calendar, while that is trusted. `before` is the last look.
    fn by_calendar(
        &mut self,
        when: &Timing,
        fallback: Option<Duration>,
        before: Option<Clocks>,
        now: Clocks,
    ) -> Due {
        let time = now.unix();
        let ran_on_elapsed = std::mem::take(&mut self.ran_on_elapsed);
        if ran_on_elapsed && let (Some(period), Some(due)) = (fallback, self.due) {
            // The run on elapsed time stands for the slot nearest to it.
            let near = |slot: &i64| now.at + now.until(*slot) < due - period / 2;
            if let Some(slot) = self.next(when, time - 1).filter(near) {
                self.serve(when, slot);
            }
            self.slot = None;
        }
        // What the calendar would show now if it had not been stepped since the last look.
        let expected_ms =
            before.map(|before| before.unix_ms + now.at.since(before.at).as_millis() as i64);
        let stepped =
            expected_ms.is_none_or(|expected| (now.unix_ms - expected).abs() >= LEAST_STEP_MS);
        // After a step back, an earlier slot may be the next. A step that lands on a slot has not jumped over it.
        let first = self
            .slot
            .into_iter()
            .chain(self.next(when, time - i64::from(stepped)))
            .min();
        let mut due = Due::default();
        if let Some(first) = first.filter(|first| *first <= time) {
            // A slot runs if time itself has reached it, not long ago, or if a step has landed right on it.
            let was_passed = expected_ms.is_some_and(|expected| first * 1000 <= expected)
                && time - first <= LATEST_S;
            let recent = || {
                self.next(
                    when,
                    (time - if stepped { 1 } else { LATEST_S }).max(first - 1),
                )
            };
            let taken = if was_passed {
                Some(first)
            } else {
                recent().filter(|slot| *slot <= time)
            };
            let slots = std::iter::successors(Some(first), |&slot| self.next(when, slot));
            let mut missed = slots
                .take_while(|slot| *slot <= time)
                .filter(|slot| Some(*slot) != taken);
            let since = missed.next();
            let missed = since.map_or(0, |_| 1 + missed.take(MANY as usize - 1).count() as u64);
            let latest = if missed == 0 {
                first
            } else {
                when.latest(time).unwrap_or(first)
            };
            due = Due {
                run: taken.is_some(),
                missed,
                since,
                age: Duration::from_secs(time.abs_diff(latest)),
            };
            if let Some(slot) = taken {
                self.serve(when, slot);
            }
        }
        self.slot = self.next(when, time);
        self.due = fallback.and(self.slot).map(|slot| now.at + now.until(slot));
        due
    }

    /// Records that `slot` has run.
    fn serve(&mut self, when: &Timing, slot: i64) {
        match self.served.last_mut() {
            Some((_, last)) if when.after(*last) == Some(slot) => *last = slot,
            _ => self.served.push((slot, slot)),
        }
        self.served
            .drain(..self.served.len().saturating_sub(SPANS_KEPT));
    }

    /// How long until the next run, if one can be told.
    pub fn wait(&self, now: Clocks) -> Option<Duration> {
        let by_calendar = self
            .slot
            .filter(|_| now.trusted)
            .map(|slot| now.until(slot));
        by_calendar
            .or(self.due.map(|due| due.since(now.at)))
            .filter(|_| !self.finished)
    }

    pub fn counts_elapsed_time(&self) -> bool {
        self.due.is_some()
    }

    /// A value that changes when there is something new to save, other than time going by.
    pub fn progress(&self) -> (Option<i64>, bool) {
        (self.slot, self.counts_elapsed_time())
    }

    /// The form in which it is stored.
    pub fn to_json(&self, now: Moment) -> Json {
        json!({
            "finished": self.finished, "slot": self.slot, "ran_blind": self.ran_on_elapsed, "stamp": Timestamp::now(),
            "served": self.served.iter().flat_map(|(first, last)| [*first, *last]).collect::<Json>(),
            "left_ms": self.due.map(|due| due.since(now).as_millis() as u64),
        })
    }

    /// `then` is where the moment of saving lies on the present monotonic clock.
    pub fn from_json(saved: &Json, then: Moment) -> Self {
        let ends: Vec<i64> = saved["served"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Json::as_i64)
            .collect();
        Self {
            finished: saved["finished"] == true,
            slot: saved["slot"].as_i64(),
            served: ends
                .as_chunks()
                .0
                .iter()
                .map(|&[first, last]| (first, last))
                .collect(),
            due: saved["left_ms"]
                .as_u64()
                .map(|left| then + Duration::from_millis(left)),
            ran_on_elapsed: saved["ran_blind"] == true,
            seen: None,
        }
    }
}
