//! The commands that only read: the list of schedules, and the lists of their runs.

use std::sync::Arc;

use super::error::ScheduleError;
use super::view::ScheduleView;
use super::{Scheduler, now};
use crate::base::calendar::{self, TimeSource};
use crate::base::zone::Zone;
use crate::policy::Sender;
use crate::store::ScheduleRun;

/// The schedules that a sender may see, and the state of the clock that they depend on.
pub struct ScheduleList {
    pub schedules: Vec<ScheduleView>,
    pub has_daemon: bool,
    /// Who vouches for the clock. `None` if it is not trusted.
    pub time_source: Option<TimeSource>,
    pub zone: Zone,
}

impl ScheduleList {
    /// Whether a model's report is in it. Such a report may repeat a page that the model has read.
    pub fn has_model_text(&self) -> bool {
        let mut schedules = self.schedules.iter().map(|view| &view.schedule);
        schedules.any(|schedule| schedule.is_prompt() && schedule.last.is_some())
    }
}

/// One page of past runs.
pub struct RunList {
    pub runs: Vec<ScheduleRun>,
    /// How many newer runs were left out.
    pub skipped: u32,
    /// How many older runs there are.
    pub earlier: i64,
    /// Whether these are only the failed runs that have not been made good since.
    pub only_failed: bool,
    pub zone: Zone,
}

impl RunList {
    /// Whether a model's report may be in it. A run does not record whether it was a prompt, so any run counts.
    pub fn has_model_text(&self) -> bool {
        !self.runs.is_empty()
    }
}

impl Scheduler {
    pub fn has_any(&self) -> bool {
        self.state().is_ok_and(|state| !state.schedules.is_empty())
    }

    /// The schedules that `sender` may see, or with `None` all.
    pub fn views(
        self: &Arc<Self>,
        sender: Option<&Sender>,
    ) -> Result<Vec<ScheduleView>, ScheduleError> {
        let time = now(true);
        let mut schedules = Vec::new();
        for schedule in &self.state()?.schedules {
            if sender.is_none_or(|sender| schedule.is_known_to(sender)) {
                let mut warnings = Vec::new();
                schedule.add_warnings(&self.executor.devices(), &mut warnings);
                schedules.push(ScheduleView::new(schedule, time, warnings));
            }
        }
        // The fresh look at the clock may have found that it is trusted now.
        self.wake();
        Ok(schedules)
    }

    pub fn list(self: &Arc<Self>, sender: &Sender) -> Result<ScheduleList, ScheduleError> {
        Ok(ScheduleList {
            schedules: self.views(Some(sender))?,
            has_daemon: self.is_daemon,
            time_source: calendar::time_source(false),
            zone: self.settings().zone,
        })
    }

    /// The runs of one schedule or of all, leaving out the newest `skip`.
    pub fn history(
        self: &Arc<Self>,
        id: Option<i64>,
        skip: u32,
        sender: &Sender,
    ) -> Result<RunList, ScheduleError> {
        let known: Vec<i64> = self
            .state()?
            .schedules
            .iter()
            .filter(|schedule| schedule.is_known_to(sender))
            .map(|schedule| schedule.id)
            .collect();
        let mut list = self.runs(id, false, skip)?;
        if sender.bot().is_some() {
            list.runs.retain(|run| known.contains(&run.schedule));
        }
        match id {
            Some(id) if list.runs.is_empty() && !known.contains(&id) => {
                Err(ScheduleError::NotFound(id))
            }
            _ => Ok(list),
        }
    }

    /// The failed runs that have not been made good since, leaving out the newest `skip`.
    pub fn failed(self: &Arc<Self>, skip: u32) -> Result<RunList, ScheduleError> {
        // Loading the schedules marks the runs that a crash cut short as failed.
        drop(self.state()?);
        self.runs(None, true, skip)
    }

    fn runs(
        self: &Arc<Self>,
        id: Option<i64>,
        only_failed: bool,
        skip: u32,
    ) -> Result<RunList, ScheduleError> {
        // Whoever asks may be waiting for a run, so the thread looks at the clock again, in case a step went unnoticed.
        self.wake();
        let (runs, earlier) = self
            .store
            .runs(id, only_failed, skip)
            .map_err(ScheduleError::Unreadable)?;
        Ok(RunList {
            runs,
            skipped: skip,
            earlier,
            only_failed,
            zone: self.settings().zone,
        })
    }
}
