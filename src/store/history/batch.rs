//! What has not been written yet, and when it is due. Its times are monotonic, so a step of the calendar leaves it true.

use std::collections::BTreeMap;

use super::OutputChange;
use super::span::{Span, fold};

pub const MINUTE: i64 = 60_000;
/// How long a reading waits, so that others can be written with it.
const BATCH: i64 = 10 * MINUTE;
/// A device with more values than this in one batch is kept by the minute.
const EXACT: usize = 30;
/// These two bound the memory while the database fails.
const MOST_SPANS: usize = 128;
const MOST_CHANGES: usize = 512;
/// Changes are written at once, up to this many in a row; after that, one write a minute takes all that came.
const BURST: i64 = 20;

/// One device's values that have not been written yet.
#[derive(Clone, Default)]
pub struct DeviceSpans {
    pub device: String,
    /// Its present value, and since when that has been left out of `spans`.
    open: Option<(i64, f64)>,
    pub spans: Vec<Span>,
}

impl DeviceSpans {
    /// Ends the span of the present value, and begins one for `next`.
    fn close(&mut self, now: i64, next: Option<f64>) {
        self.spans.extend(
            self.open
                .map(|(since, value)| Span::steady(since, now, value)),
        );
        self.open = next.map(|value| (now, value));
        if self.spans.len() > MOST_SPANS {
            let mut width = MINUTE;
            while self.spans.len() > MOST_SPANS / 2 {
                fold(&mut self.spans, width);
                width *= 2;
            }
        }
    }

    /// Its spans, with the present value as one more that ends `now`.
    pub fn until(&self, now: i64) -> impl Iterator<Item = Span> {
        self.spans.iter().copied().chain(
            self.open
                .map(|(since, value)| Span::steady(since, now, value)),
        )
    }
}

/// All the values and changes that wait to be written.
#[derive(Default)]
pub struct Batch {
    pub tracks: Vec<DeviceSpans>,
    pub changes: Vec<OutputChange>,
    readings_due: Option<i64>,
    changes_due: Option<i64>,
    /// Limits the rate of writes: each write of changes moves it a minute on, and it may run [`BURST`] minutes ahead.
    spent_until: i64,
}

impl Batch {
    /// Records a device's value, with `None` for unknown. A device's first value does not make a write due; its first
    /// change does.
    pub fn observe(&mut self, device: &str, value: Option<f64>, now: i64) {
        let Some(track) = self.tracks.iter_mut().find(|track| track.device == device) else {
            let open = value.map(|value| (now, value));
            self.tracks.push(DeviceSpans {
                device: device.into(),
                open,
                spans: Vec::new(),
            });
            return;
        };
        if track.open.map(|(_, value)| value) != value {
            self.readings_due = self.readings_due.or(track.open.map(|_| now + BATCH));
            track.close(now, value);
        }
    }

    /// Records a change of an output.
    pub fn note(&mut self, change: OutputChange) {
        if change.cause != "start" {
            self.changes_due
                .get_or_insert(change.at.max(self.spent_until - BURST * MINUTE));
        }
        self.changes.push(change);
        self.trim();
    }

    /// Drops the oldest changes, but never a device's last. It runs under the gate's lock, so it drops many at a time.
    fn trim(&mut self) {
        if self.changes.len() <= MOST_CHANGES + 2 * self.tracks.len() {
            return;
        }
        let mut seen = BTreeMap::new();
        let mut newer = 0;
        self.changes.reverse();
        self.changes.retain(|change| {
            newer += 1;
            seen.insert(change.device.clone(), newer).is_none() || newer <= MOST_CHANGES
        });
        self.changes.reverse();
    }

    /// One output's waiting changes, with their times on the calendar, which is `offset` ahead of the monotonic clock.
    pub fn changes_of(&self, device: &str, offset: i64) -> impl Iterator<Item = OutputChange> {
        let own = self
            .changes
            .iter()
            .filter(move |change| change.device == device);
        own.map(move |change| OutputChange {
            at: change.at + offset,
            ..change.clone()
        })
    }

    /// When the next write should be made, if anything waits.
    pub fn due(&self) -> Option<i64> {
        self.readings_due.into_iter().chain(self.changes_due).min()
    }

    /// Takes the changes and their devices' values; and all other values too if they are due, or if `all`.
    pub fn take(&mut self, now: i64, all: bool) -> (Vec<DeviceSpans>, Vec<OutputChange>) {
        let all = all || self.readings_due.is_some_and(|due| due <= now);
        let changes = std::mem::take(&mut self.changes);
        let mut taken = Vec::new();
        for track in &mut self.tracks {
            if all || changes.iter().any(|change| change.device == track.device) {
                track.close(now, track.open.map(|(_, value)| value));
                let width = if track.spans.len() > EXACT { MINUTE } else { 1 };
                fold(&mut track.spans, width);
                taken.push(DeviceSpans {
                    device: track.device.clone(),
                    open: None,
                    spans: std::mem::take(&mut track.spans),
                });
            }
        }
        if self.changes_due.take().is_some() {
            self.spent_until = self.spent_until.max(now) + MINUTE;
        }
        if all {
            self.readings_due = None;
        }
        (taken, changes)
    }

    /// Takes back what [`Self::take`] gave, after its write has failed.
    pub fn put_back(&mut self, tracks: Vec<DeviceSpans>, changes: Vec<OutputChange>, now: i64) {
        for DeviceSpans { device, spans, .. } in tracks {
            if let Some(track) = self.tracks.iter_mut().find(|track| track.device == device) {
                track.spans.splice(..0, spans);
            }
        }
        self.changes.splice(..0, changes);
        self.trim();
        self.readings_due = Some(now + MINUTE);
        self.changes_due = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(device: &str, cause: &str, at: i64) -> OutputChange {
        OutputChange {
            device: device.into(),
            state: "on".into(),
            cause: cause.into(),
            by: String::new(),
            at,
            dated: true,
        }
    }

    #[test]
    fn nothing_is_due_until_something_changes() {
        let mut batch = Batch::default();
        batch.note(change("pump", "start", 0));
        [None, Some(20.0), Some(20.0)]
            .into_iter()
            .for_each(|value| batch.observe("air", value, 5));
        assert_eq!(batch.due(), None);
        batch.observe("air", Some(21.0), 9);
        assert_eq!(batch.due(), Some(9 + BATCH));
        batch.take(9 + BATCH, false);
        assert_eq!(batch.due(), None);
    }

    #[test]
    fn a_chattering_output_is_written_once_a_minute_and_loses_no_change() {
        let mut batch = Batch::default();
        let mut writes = 0;
        let mut written = 0;
        for now in (0..60 * MINUTE).step_by(1000) {
            batch.note(change("fan", "order", now));
            if batch.due().is_some_and(|due| due <= now) {
                writes += 1;
                written += batch.take(now, false).1.len();
            }
        }
        assert_eq!((writes, written + batch.changes.len()), (BURST + 60, 3600));
    }

    #[test]
    fn a_day_with_no_database_fits_in_memory_with_its_extremes_and_each_last_change() {
        let mut batch = Batch::default();
        batch.note(change("pump", "order", 0));
        for second in 0..86_400 {
            let now = second * 1000;
            let value = if second == 777 {
                -9.0
            } else {
                (second % 7) as f64
            };
            batch.observe("air", Some(value), now);
            if second % 60 == 0 {
                batch.note(change("fan", "order", now));
                let (tracks, changes) = batch.take(now, true);
                batch.put_back(tracks, changes, now);
            }
        }
        let spans = &batch.tracks[0].spans;
        assert!(spans.len() <= MOST_SPANS && spans.iter().any(|span| span.low == -9.0));
        assert!(
            (MOST_CHANGES..=MOST_CHANGES + 2 * batch.tracks.len()).contains(&batch.changes.len())
        );
        assert_eq!(batch.changes[0].device, "pump");
    }
}
