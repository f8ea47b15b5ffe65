//! Why a command about schedules has failed.

use std::time::Duration;

use crate::store::StoreError;

/// Why a schedule was not saved, changed, run or listed. A number by itself is the schedule's id.
#[derive(Debug, PartialEq)]
pub enum ScheduleError {
    /// The schedules or their runs cannot be read.
    Unreadable(StoreError),
    NotFound(i64),
    /// The schedule is somebody else's, and the sender is not the owner.
    NotAuthor(i64),
    /// It has no run to cancel.
    NotRunning(i64),
    /// It was for one time, and that is over.
    Finished(i64),
    /// It is paused, or has no run to come, so none can be skipped.
    NothingToSkip(i64),
    /// A pause was given both a length and a time to end.
    TwoEnds,
    /// Its prompt is still running, or waiting to.
    StillRunning(i64),
    /// No thread could be started for its prompt. `cause` is the system's message.
    NoThread {
        id: i64,
        cause: String,
    },
    NotSaved(StoreError),
    /// It is paused, skipped or resumed, but the database does not know.
    ChangedUntilRestart {
        id: i64,
        fault: StoreError,
    },
    /// It has stopped, but the database still has it.
    RemovedUntilRestart {
        id: i64,
        fault: StoreError,
    },
    TooMany,
    NothingToChange,
    /// The time or the zone cannot be read, or is a cron pattern that misleads. This is the parser's complaint.
    BadTime(String),
    /// The time has passed. This is the present time in the schedule's zone.
    TimePassed(String),
    EmptyText,
    /// The text has this many bytes.
    TextTooLong(usize),
    /// The text is a device command that cannot be scheduled. This is what the executor has said of it.
    BadCommand(String),
    /// A prompt would run more often than `scheduler.min_interval` allows.
    TooFrequent {
        gap: Duration,
        least: Duration,
    },
    /// Elapsed time cannot stand in for the calendar, because the runs are not evenly spaced.
    UnevenForElapsed,
    UnknownChatService(String),
    /// The owner's word for the clock was not taken, or not saved. This is the calendar's complaint.
    ClockNotVouched(String),
    /// `text` was to name the end of a hold or a pause.
    BadEnd {
        text: String,
        problem: EndProblem,
    },
}

/// Why some words do not name one moment to come.
#[derive(Debug, PartialEq)]
pub enum EndProblem {
    Repeats,
    NotATime,
    /// This is the present time.
    Passed(String),
    OverAYearAway,
    ClockNotTrusted,
}
