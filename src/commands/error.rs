//! Why a command was not carried out.

use crate::automation::routines::RoutineError;
use crate::automation::rules::RuleError;
use crate::automation::schedules::ScheduleError;
use crate::devices::NoSuchDevice;
use crate::history::HistoryError;
use crate::messages::approvals::ApprovalProblem;
use crate::messages::conversation::ModelProblem;
use crate::messages::outputs::OutputProblem;
use crate::messages::safety::ResumeProblem;
use crate::messages::{self, Words};
use crate::policy::Denial;
use crate::store::StoreError;

/// A command's failure. Each variant wraps the error of the layer that it comes from.
pub enum Error {
    /// The sender lacks the right.
    Denied(Denial),
    NoSuchDevice(NoSuchDevice),
    Output(Box<OutputProblem>),
    /// A rule or a schedule would switch the output with this title, which needs a one-time code.
    NeedsCode(String),
    /// The time at which the hold of this device is to end cannot be read.
    BadEndOfHold(String, ScheduleError),
    Resume(ResumeProblem),
    Approval(ApprovalProblem),
    /// The text of a rule, or the time or the text of a schedule, is read before anything is changed. This wraps what
    /// was wrong with it.
    Unreadable(Box<Error>),
    Routine(RoutineError),
    Rule(RuleError),
    Schedule(ScheduleError),
    History(HistoryError),
    Store(StoreError),
    /// With the id as it was given.
    NoSuchFact(String),
    Model(ModelProblem),
    /// A model has already asked for the same in this turn. With the text of the first receipt.
    Repeated(String),
    /// A pin, a peripheral, a sketch or the like does not exist or cannot be used. Whoever names one of those knows the
    /// board, so it comes worded.
    BadName(String),
    /// A failure that is for an administrator, and so comes worded.
    Administration(String),
    /// The part that would carry it out has not started yet, or has ended.
    NotRunning,
}

impl Error {
    /// Whether the request itself makes no sense, so that a model should mend its call. Anything else is a refusal or a
    /// fault, which it must report and not work around.
    pub fn is_mistake(&self) -> bool {
        match self {
            Self::Output(problem) => problem.is_mistake(),
            Self::Routine(problem) => matches!(
                problem,
                RoutineError::NotFound { .. }
                    | RoutineError::BadScale(_)
                    | RoutineError::BadStatus(_)
            ),
            Self::NoSuchDevice(_) | Self::Unreadable(_) | Self::History(_) | Self::BadName(_) => {
                true
            }
            _ => false,
        }
    }

    pub(super) fn unreadable(cause: impl Into<Self>) -> Self {
        Self::Unreadable(Box::new(cause.into()))
    }
}

impl Words for Error {
    fn words(&self) -> String {
        let cause: &dyn Words = match self {
            Self::Denied(cause) => cause,
            Self::NoSuchDevice(cause) => cause,
            Self::Output(cause) => &**cause,
            Self::Resume(cause) => cause,
            Self::Approval(cause) => cause,
            Self::Unreadable(cause) => &**cause,
            Self::Routine(cause) => cause,
            Self::Rule(cause) => cause,
            Self::Schedule(cause) => cause,
            Self::History(cause) => cause,
            Self::Store(cause) => cause,
            Self::Model(cause) => cause,
            Self::NeedsCode(title) => return messages::approvals::needs_code_in_chat(title),
            Self::BadEndOfHold(device, problem) => {
                return messages::outputs::not_held(device, problem);
            }
            Self::NoSuchFact(id) => return messages::memory::no_such_fact(id),
            Self::NotRunning => return messages::receipts::not_running(),
            Self::Repeated(text) | Self::BadName(text) | Self::Administration(text) => {
                return text.clone();
            }
        };
        cause.words()
    }
}

/// Lets `?` wrap each of these errors in its variant.
macro_rules! wraps {
    ($($variant:ident($cause:ty)),*) => {$(
        impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                Self::$variant(cause.into())
            }
        }
    )*};
}

wraps!(
    Denied(Denial),
    NoSuchDevice(NoSuchDevice),
    Output(OutputProblem),
    Resume(ResumeProblem),
    Approval(ApprovalProblem),
    Routine(RoutineError),
    Rule(RuleError),
    Schedule(ScheduleError),
    History(HistoryError),
    Store(StoreError),
    Model(ModelProblem)
);
