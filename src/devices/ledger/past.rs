//! The record of when each fact that a condition asks about was last true, as for `pump ran today`.
//!
//! It is saved, so that a restart or a power cut does not have a pump run twice. Only the facts that are asked about
//! are saved. For the others, just the last time that each device was on is kept in memory, so that a rule which is
//! added at noon knows of the morning's run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::Ledger;
use crate::base::clock::Moment;
use crate::devices::condition::{Fact, LastSeen, Past, Period, Question, Sighting};
use crate::devices::saved::SavedSighting;
use crate::devices::{Device, Value, Values};

/// An input's fact that comes back within this time is flapping. Its end is then saved only after as long a quiet, so
/// that a motion detector does not wear out the SD card.
const QUIET: Duration = Duration::from_secs(60);

/// Who has conditions, besides the guards that the devices bring with them.
#[derive(Clone, Copy, PartialEq)]
pub enum Asker {
    Rules,
    Routines,
}

/// The ledger's record of the past, and what it needs to keep that.
#[derive(Default)]
pub(super) struct PastState {
    pub record: Past,
    questions: Vec<(Asker, Question)>,
    /// Whether any question is about today.
    needs_dates: bool,
    /// Facts that nobody asks about now. The rules may be yet to be read, so each is kept until its time has run out.
    unasked: Vec<SavedSighting>,
    /// By device id, when it last went off.
    last_active: BTreeMap<String, Moment>,
    /// By device index, until when its facts are saved as if they were still true.
    flapping: Vec<(usize, Moment)>,
}

impl PastState {
    pub fn new(saved: Vec<SavedSighting>) -> Self {
        Self {
            unasked: saved,
            ..Self::default()
        }
    }

    fn each_last_seen(&mut self, change: &mut dyn FnMut(&mut LastSeen)) {
        let sightings = Arc::make_mut(&mut self.record.sightings).iter_mut();
        let asked = sightings.filter_map(|sighting| sighting.last.as_mut());
        asked
            .chain(self.unasked.iter_mut().map(|saved| &mut saved.last))
            .for_each(change);
    }

    pub fn is_empty(&self) -> bool {
        self.record.sightings.is_empty() && self.unasked.is_empty()
    }

    /// Whether anything that is to be saved happened since the machine booted.
    pub fn has_moment_of_this_boot(&self) -> bool {
        let of_sighting = |it: &Sighting| it.since.or(it.last.map(|last| last.at));
        let asked = self.record.sightings.iter().filter_map(of_sighting);
        asked
            .chain(self.unasked.iter().map(|saved| saved.last.at))
            .any(|at| at >= Moment::BOOT)
    }

    /// Ends what was true when the last process ended without warning. If that was in this boot, it is taken to have
    /// gone on until now, or until its timer. If it had no timer and the power failed, it went on until this boot.
    pub fn end_interrupted(&mut self, now: Moment) {
        self.each_last_seen(&mut |last| {
            let end = match last.may_last {
                Some(Duration::ZERO) => return,
                Some(_) if last.at < Moment::BOOT => return,
                None if last.at < Moment::BOOT => Moment::BOOT,
                length => now.min(last.at + length.unwrap_or(Duration::MAX)),
            };
            *last = LastSeen::at(end);
        });
    }

    /// Moves what is from an earlier boot back by `gap`, which is how long the power was off.
    pub fn allow_for_power_cut(&mut self, gap: Duration) {
        self.each_last_seen(&mut |last| {
            if last.at < Moment::BOOT {
                last.at = last.at - gap;
                last.at = last.end();
                last.may_last = Some(Duration::ZERO);
            }
        });
    }
}

impl Ledger {
    /// The record as it is now, for a condition that is judged elsewhere. Its questions must have been given to
    /// [`Self::set_questions`].
    pub fn past(&self) -> Past {
        let ends = self.past.record.sightings.iter().filter_map(|sighting| {
            let last = sighting.last.filter(|last| last.at < Moment::BOOT)?;
            Some(last.end() + sighting.keep)
        });
        Past {
            undated_until: ends.max().filter(|_| !self.is_dated),
            ..self.past.record.clone()
        }
    }

    /// Takes what `asker` wants to know of the past, in place of what it did before.
    pub fn set_questions(&mut self, asker: Asker, questions: Vec<Question>, now: Moment) {
        let all = &mut self.past.questions;
        all.retain(|(other, _)| *other != asker);
        all.extend(questions.into_iter().map(|question| (asker, question)));
        self.index_past(now);
    }

    /// Works out which facts to follow, after the devices or the questions have changed.
    pub(super) fn index_past(&mut self, now: Moment) {
        let PastState {
            record,
            questions,
            needs_dates,
            unasked,
            last_active,
            flapping,
        } = &mut self.past;
        let mut all: Vec<Question> = questions.iter().map(|(_, it)| it.clone()).collect();
        all.extend(self.devices.iter().flat_map(|it| it.guards.questions()));
        all.extend(
            self.devices
                .iter()
                .filter_map(Device::night)
                .flat_map(|night| night.when.questions()),
        );
        *needs_dates = all.iter().any(|question| question.period == Period::Today);
        flapping.clear();
        let mut earlier = Arc::unwrap_or_clone(std::mem::take(&mut record.sightings));
        let sightings = Arc::make_mut(&mut record.sightings);
        for Question {
            id, fact, period, ..
        } in all
        {
            let Some(device) = self.devices.by_id(&id) else {
                continue;
            };
            let is_same = |it: &Sighting| it.fact == fact && it.id == id;
            if let Some(twin) = sightings.iter_mut().find(|it| is_same(it)) {
                twin.keep = twin.keep.max(period.length());
                continue;
            }
            let (since, last) = match earlier.iter().position(is_same) {
                Some(index) => {
                    let Sighting { since, last, .. } = earlier.swap_remove(index);
                    (since, last)
                }
                None => {
                    let name = fact.name();
                    let saved = unasked.iter().position(|it| it.id == id && it.fact == name);
                    let saved = saved.map(|index| unasked.swap_remove(index).last);
                    let noted = last_active.get(&id).filter(|_| fact == Fact::Active);
                    let noted = noted.copied().map(LastSeen::at);
                    (
                        None,
                        noted.into_iter().chain(saved).max_by_key(|it| it.end()),
                    )
                }
            };
            let mut sighting = Sighting {
                device: device.index,
                id,
                fact,
                keep: period.length(),
                since,
                last,
            };
            follow(
                &mut sighting,
                self.values.get(device.index).copied().flatten(),
                None,
                now,
            );
            sightings.push(sighting);
        }
        for mut gone in earlier {
            follow(&mut gone, None, None, now);
            unasked.extend(gone.last.map(|last| SavedSighting::of(&gone, last)));
        }
    }

    /// Takes the news that `device` has gone from the value `before` to the one that it has now.
    pub(super) fn note_for_the_past(
        &mut self,
        device: &Device,
        before: Option<Value>,
        now: Moment,
    ) {
        let value = self.values.get(device.index).copied().flatten();
        let past = &mut self.past;
        if device.kind.values != Values::Measured
            && Fact::Active.is_true_of(before)
            && !Fact::Active.is_true_of(value)
        {
            past.last_active.insert(device.id.clone(), now);
        }
        let turns = |it: &Sighting| {
            it.device == device.index && it.fact.is_true_of(value) != it.since.is_some()
        };
        if !past.record.sightings.iter().any(turns) {
            return;
        }
        // The day is only kept up to date while something needs it.
        let date = self.day.filter(|_| past.needs_dates).map(|day| day.date);
        for sighting in Arc::make_mut(&mut past.record.sightings) {
            if !turns(sighting) {
                continue;
            }
            if !device.kind.is_output()
                && sighting.last.is_some_and(|last| last.end() + QUIET > now)
            {
                past.flapping
                    .retain(|(other, end)| *other != device.index && *end > now);
                past.flapping.push((device.index, now + QUIET));
            }
            follow(sighting, value, date, now);
        }
    }

    /// Whether the record has a use for the calendar now.
    pub(super) fn past_needs_calendar(&self) -> bool {
        self.past.needs_dates || !self.past.is_empty() && !self.is_dated
    }

    /// Notes the date of each sighting that has none, or has one that is yet to come because the clock was set back.
    /// Then it has all that reads the past looked at again, if that is no longer as in `before`.
    pub(super) fn date_the_past(&mut self, before: &Past, unix: Option<i64>, now: Moment) {
        if let Some((unix, almanac)) = unix.zip(self.devices.almanac.as_ref())
            && self.past.needs_dates
        {
            let today = almanac.day(unix).date;
            self.past.each_last_seen(&mut |last| {
                if last.date.is_none_or(|date| date > today) {
                    let then = unix.saturating_sub_unsigned(now.since(last.end()).as_secs());
                    last.date = Some(almanac.day(then).date);
                }
            });
        }
        if self.past.record != *before {
            for rule in &mut self.rules {
                rule.wake = Some(now);
            }
            for device in self.devices.clone().outputs() {
                self.review_soon(device, now);
            }
        }
    }

    /// Whether a condition asks if the output has run, so that a run must be on disk before it starts.
    pub(super) fn is_asked_about(&self, device: &Device) -> bool {
        let mut sightings = self.past.record.sightings.iter();
        sightings.any(|it| it.device == device.index && it.fact == Fact::Active)
    }

    /// When [`Self::saved_past`] next changes by itself.
    pub(super) fn past_deadline(&self, now: Moment) -> Option<Moment> {
        let ends = self.past.flapping.iter().map(|(_, end)| *end);
        ends.filter(|end| *end > now).min()
    }

    /// What of the record must be on disk now.
    pub(super) fn saved_past(&self, now: Moment) -> Vec<SavedSighting> {
        let mut saved = self.past.unasked.clone();
        saved.retain(|it| it.last.end() + it.keep > now);
        for sighting in self.past.record.sightings.iter() {
            let last = self.unfinished(sighting, now).or(sighting.last);
            saved.extend(last.map(|last| SavedSighting::of(sighting, last)));
        }
        saved
    }

    /// What a later process has to assume of a fact that is true now, or is about to be.
    fn unfinished(&self, sighting: &Sighting, now: Moment) -> Option<LastSeen> {
        let device = self.devices.get(sighting.device)?;
        let is_a_run =
            sighting.fact == Fact::Active && device.safe == 0 && device.feedback.is_none();
        let is_flapping = |&(index, end): &(usize, Moment)| index == device.index && end > now;
        let (at, may_last) = match sighting.since {
            // At a clean end, the times are known.
            since if self.closed => return since.map(|_| LastSeen::at(now)),
            _ if self.past.flapping.iter().any(is_flapping) && sighting.last.is_some() => {
                (Moment::BOOT, None)
            }
            Some(since) if device.kind.is_output() => {
                let left = self.safe_in(device, now).filter(|_| is_a_run);
                (since, left.map(|left| (now + left).since(since)))
            }
            // An input's start makes no difference, and leaving it out saves a write.
            Some(_) => (Moment::BOOT, None),
            None if is_a_run && self.state_of(device).announced > 0 => {
                let run = self.guards_of(device).announced_run;
                run.map_or((now, None), |run| (run.start, Some(run.length)))
            }
            None => return None,
        };
        Some(LastSeen {
            at,
            may_last,
            date: None,
        })
    }
}

/// Brings `sighting` into line with its device's `value`. `date` is today's, if that is known.
fn follow(sighting: &mut Sighting, value: Option<Value>, date: Option<i32>, now: Moment) {
    if sighting.fact.is_true_of(value) {
        sighting.since.get_or_insert(now);
    } else if sighting.since.take().is_some() {
        sighting.last = Some(LastSeen {
            date,
            ..LastSeen::at(now)
        });
    }
}
