//! What the limits, guards and holds must remember across a restart.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::amounts::Portions;
use super::condition::{LastSeen, Sighting};
use super::control::{Gains, Ramp};
use super::daily::{Interval, Runs};
use crate::base::clock::{Moment, Timestamp};

/// What the gate keeps on disk, so that a restart is no way round the emergency stop, a limit or a hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedState {
    /// The emergency stop is on.
    pub stopped: bool,
    /// By device id. Outputs with nothing to remember are left out.
    pub outputs: BTreeMap<String, SavedOutput>,
    /// The Unix time of [`Moment::BOOT`], if the calendar was trusted. After a power cut, it tells how long that was.
    #[serde(default)]
    pub boot_time: Option<i64>,
    /// The keys of each output on MQTT that must still be made safe, since the next config may no longer have them.
    #[serde(default)]
    pub owed: Vec<String>,
    /// The last messages of the sensors on MQTT, by topic and key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub heard: BTreeMap<String, LastMessage>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub controls: Vec<SavedControl>,
    /// When each fact that a condition asks about was last true.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub past: Vec<SavedSighting>,
}

/// When one fact was last true of a device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedSighting {
    pub id: String,
    /// The fact's name, like `on` or `above 2`.
    pub fact: String,
    /// For how long it is worth keeping.
    pub keep: Duration,
    pub last: LastSeen,
}

impl SavedSighting {
    pub(super) fn of(sighting: &Sighting, last: LastSeen) -> Self {
        Self {
            id: sighting.id.clone(),
            fact: sighting.fact.name(),
            keep: sighting.keep,
            last,
        }
    }
}

/// What is saved of a number, a mode, a climate, a cover or a counter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedControl {
    pub id: String,
    pub kind: String,
    /// The unit of the numbers below.
    pub unit: String,
    /// A number's value, a climate's setpoint by day, a cover's position or a counter's total.
    pub number: Option<f64>,
    pub option: Option<String>,
    pub is_off: bool,
    /// A climate's setpoint for the night as it was set, and as the config had it then.
    pub night: Option<(f64, f64)>,
    pub ramp: Option<Ramp>,
    pub ramps_night: bool,
    /// It changes as the ramp goes on, so that the state is written again with a newer time.
    pub progress: u8,
    pub gains: Option<Gains>,
    /// A counter's share of the local day with this number.
    pub today: f64,
    pub day: Option<i64>,
}

/// Enough of a message on MQTT to know it again when the broker replays it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastMessage {
    pub digest: u64,
    pub at: Moment,
    /// The broker had kept it, so it is older than `at`.
    pub is_age_unknown: bool,
}

/// What is saved of one output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedOutput {
    /// The output's pin or topic, by which it is found again under another id.
    pub address: Option<String>,
    /// On, or about to be. Whoever reads this must assume that it was on until they drove it safe.
    pub on: bool,
    /// When it went off. It is kept only while a wait, such as `min_off`, runs from then.
    pub off_since: Option<Moment>,
    /// The length of the longest such wait.
    pub wait: Duration,
    /// Whether `max_on` ended the last run.
    pub cut_off: bool,
    /// How long it has run since it last had a real rest.
    pub ran: Duration,
    /// The level for `on_start = "restore"`.
    pub restore: Option<u8>,
    pub hold: Option<Interval>,
    /// It has failed its `expect`, and waits for a person.
    pub tripped: bool,
    /// For `max_per_day`: the runs that have ended, and the one in progress with all the time that it may take.
    pub runs: Runs,
    pub running: Option<Interval>,
    /// For a `max_per_day` that a meter counts. A run in progress is here with all that it may give.
    pub portions: Portions,
    /// The stored rules that bind it. They go on doing so if they can no longer be read.
    pub bound_by: Arc<Vec<BindingRule>>,
}

/// A stored rule that a person would have to override to start the output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BindingRule {
    pub id: String,
    pub text: String,
}

impl SavedOutput {
    /// Whether it still holds anything that an output put back in this one's place would owe.
    pub fn is_pending(&self, now: Moment) -> bool {
        self.off_since.is_some_and(|since| since + self.wait > now)
            || self.hold.is_some_and(|hold| hold.end() > now)
            || !self.runs.recent(now).is_empty()
            || self.portions.used(now) > 0.0
    }

    fn periods(&mut self) -> impl Iterator<Item = &mut Interval> {
        self.hold
            .iter_mut()
            .chain(&mut self.running)
            .chain(&mut self.runs.0)
            .chain(
                self.portions
                    .0
                    .iter_mut()
                    .map(|portion| &mut portion.during),
            )
    }
}

impl SavedState {
    /// Places the times that were saved with `written` on the present clock. Time spent powered off counts as none.
    pub fn carry(&mut self, written: &Timestamp) {
        for output in self.outputs.values_mut() {
            output.off_since = output.off_since.map(|since| written.carry(since));
            for period in output.periods() {
                period.start = written.carry(period.start);
            }
        }
        for ramp in self
            .controls
            .iter_mut()
            .filter_map(|control| control.ramp.as_mut())
        {
            ramp.during.start = written.carry(ramp.during.start);
        }
        for last in self.heard.values_mut() {
            last.at = written.carry(last.at);
        }
        for saved in &mut self.past {
            saved.last.at = written.carry(saved.last.at);
        }
        let uptime = Moment::BOOT.since(written.carry(Moment::BOOT));
        self.boot_time = self
            .boot_time
            .map(|unix| unix.saturating_add_unsigned(uptime.as_secs()));
    }
}
