//! What routines have to say in their alerts and notices.

use std::time::Duration;

/// What has happened at one step of a routine.
#[derive(Clone, Debug, PartialEq)]
pub struct RoutineNews {
    pub routine: String,
    pub step: StepRef,
    pub what: StepNews,
}

/// One step of a routine, as a person is told of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StepRef {
    /// Counted from 1.
    pub number: usize,
    /// How many steps the routine has.
    pub of: usize,
    pub text: String,
}

/// What a routine is doing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RoutineState {
    Idle,
    Running,
    /// Its step waits for a person's yes.
    Waiting,
}

impl RoutineState {
    /// The word for it in JSON and on MQTT, which programs match.
    pub fn key(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Running => "running",
            Self::Waiting => "waiting",
        }
    }
}

/// The part of [`RoutineNews`] that says what happened.
#[derive(Clone, Debug, PartialEq)]
pub enum StepNews {
    /// The step was left out, because the output with this id is on hold.
    Skipped(String),
    /// The step has failed, and is tried again after this time.
    Retrying(StepFailure, Duration),
    /// The step has failed, and the routine goes on as its `on failure` says.
    GoingOn(StepFailure),
    /// The step waits for a yes, for this long.
    Asking(Duration),
    /// A model's reply to the step's prompt.
    Replied(String),
    Ended {
        ending: Ending,
        /// The refusal of each output that could not be made safe or put back.
        not_undone: Vec<String>,
    },
}

/// How a run of a routine has ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Done,
    /// One of its own `stop` steps has ended it.
    Early,
    Stopped(StopCause),
    Failed(StepFailure),
}

/// What has ended a run from outside.
#[derive(Clone, Debug, PartialEq)]
pub enum StopCause {
    /// `routine stop`, from this conversation.
    Request(String),
    EmergencyStop,
    /// `pinward safe`.
    Safe,
    /// A reload has changed the routine, or a device that it uses.
    Reload,
    Shutdown,
    /// The process that was running it has ended, and this one has found its record.
    Restart,
}

/// Why a step has failed.
#[derive(Clone, Debug, PartialEq)]
pub enum StepFailure {
    /// A change was refused, a prompt has failed, or someone has reported a failure. With the words of that.
    Reported(String),
    /// The output with this id is on hold, and later steps may depend on it.
    Held(String),
    /// Something else has ended the run of the device with this id.
    CutShort(String),
    /// The state of the device with this id is unknown.
    Lost(String),
    /// What the step's condition reads has stayed unknown.
    Undecided,
    TimedOut(Duration),
    NoAnswer(Duration),
    /// The routine has come back to this step so many times.
    Looping(usize),
}

impl Ending {
    /// The word for it in JSON, which programs match.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Early => "ended_early",
            Self::Stopped(_) => "stopped",
            Self::Failed(_) => "failed",
        }
    }
}

impl RoutineNews {
    /// Whether all went as the routine or a person meant it to. Anything else is worth an alert.
    pub fn is_expected(&self) -> bool {
        match &self.what {
            StepNews::Ended { ending, not_undone } => {
                let is_meant = matches!(
                    ending,
                    Ending::Done | Ending::Early | Ending::Stopped(StopCause::Request(_))
                );
                is_meant && not_undone.is_empty()
            }
            StepNews::GoingOn(_) | StepNews::Asking(_) => false,
            StepNews::Skipped(_) | StepNews::Retrying(..) | StepNews::Replied(_) => true,
        }
    }
}
