//! What rules and schedules have to say in their reports, alerts and notices.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::devices::{Device, Devices, Grant, Refusal};

/// What has happened to a rule, or because of one. Each `rule` is an id.
#[derive(Clone, Debug, PartialEq)]
pub enum RuleNews {
    /// The rule has set an output.
    Switched {
        rule: String,
        output: DeviceRef,
        grant: Grant,
    },
    /// The rule could not set an output. With no `refusal`, another rule keeps that in its safe state.
    NotSwitched {
        rule: String,
        output: DeviceRef,
        refusal: Option<Arc<Refusal>>,
        /// Whether the rule leaves it at that, and does not wait for the obstacle to go.
        gives_up: bool,
    },
    /// The rule fired so many `times` `within` a short time that it is paused.
    Spinning {
        rule: String,
        times: u32,
        within: Duration,
        pause: Duration,
    },
    /// The first few `rules` that need the device with this `title`, whose value is unknown. With no title, they need
    /// the time of day.
    Unknown {
        title: Option<String>,
        rules: Vec<String>,
        /// One of them sets a number, a mode, a climate or a cover, which is not put back.
        sets_a_control: bool,
    },
    /// What [`Self::Unknown`] told of is known again.
    KnownAgain { title: Option<String> },
    /// A stored rule no longer fits the config, and nor do `more` others.
    Broken { first: BrokenRule, more: usize },
    /// The rule's sunrise or sunset went by unseen.
    Missed {
        rule: String,
        text: String,
        /// The local date and time.
        at: String,
        /// The ids of the outputs that it has made safe all the same.
        made_safe: Vec<String>,
    },
    /// The rule has put a question to the agent, and this is the reply.
    Answered { rule: String, reply: String },
    /// The rule's question has failed.
    NotAnswered { rule: String, reason: String },
}

/// One device, in the config that it was part of when the event happened.
#[derive(Clone)]
pub struct DeviceRef {
    pub devices: Arc<Devices>,
    pub index: usize,
}

impl DeviceRef {
    pub fn get(&self) -> Option<&Device> {
        self.devices.get(self.index)
    }
}

impl PartialEq for DeviceRef {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.devices, &other.devices) && self.index == other.index
    }
}

impl fmt::Debug for DeviceRef {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.get().map_or("", |device| &device.id))
    }
}

/// A stored rule that does not run, because it no longer fits the config.
#[derive(Clone, Debug, PartialEq)]
pub struct BrokenRule {
    pub id: String,
    /// The parser's complaint.
    pub problem: String,
    /// The outputs that the gate keeps in their safe state until the rule is mended.
    pub held_outputs: Vec<String>,
}

/// What has happened to a schedule, or to the clock that schedules go by. Each `result` is the text that is stored with
/// the run: receipts, a model's reply, or why it did not run.
#[derive(Clone, Debug, PartialEq)]
pub enum ScheduleNews {
    Done {
        id: i64,
        result: String,
    },
    NotDone {
        id: i64,
        /// These two are the schedule's task. With no steps, `text` is a prompt.
        steps: Vec<ScheduleStep>,
        text: String,
        failure: RunFailure,
        result: String,
    },
    /// The schedule's record cannot be loaded. `problem` says what is wrong with it.
    Broken {
        id: i64,
        problem: String,
    },
    /// Schedules by the calendar wait, because the clock is not trusted.
    ClockNotTrusted,
    /// Those schedules go on.
    ClockTrusted,
}

/// How a run has ended without doing its work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunFailure {
    Failed,
    Cancelled,
    Skipped,
}

/// One part of a schedule's device command.
#[derive(Clone, Debug, PartialEq)]
pub struct ScheduleStep {
    /// The device's id. An index would not do, as the config may change.
    pub device: String,
    /// What to set it to. `None` reads it.
    pub value: Option<String>,
    /// For how long.
    pub hold: Option<Duration>,
}

/// What stands before a routine's name in [`ScheduleStep::device`]. No device's id has a slash.
const ROUTINE: &str = "routine/";

impl ScheduleStep {
    /// The step `run NAME`. Its value is the scale, like `120%`.
    pub fn running(routine: &str, scale: Option<String>) -> Self {
        Self {
            device: format!("{ROUTINE}{routine}"),
            value: scale,
            hold: None,
        }
    }

    /// The name of the routine that it runs, if it is about no device.
    pub fn routine(&self) -> Option<&str> {
        self.device.strip_prefix(ROUTINE)
    }
}
