//! The commands that change or run a schedule, and what each of them answers.
//!
//! The caller has checked that the sender's role allows the command at all. The checks here depend on the schedule.

use std::sync::Arc;
use std::time::Duration;

use super::draft::ScheduleDraft;
use super::error::ScheduleError;
use super::pause::Pause;
use super::runs::RunReason;
use super::schedule::{Schedule, editable};
use super::timer::Clocks;
use super::view::{ScheduleView, ScheduleWarning};
use super::{Scheduler, now};
use crate::base::calendar;
use crate::base::cancel::Cancel;
use crate::base::zone::Zone;
use crate::policy::{Role, Sender};
use crate::store::RunStatus;

/// What a command would do to a schedule, for a person to agree to. Nothing has changed yet.
pub struct ScheduleProposal {
    pub action: ProposedAction,
    /// The schedule as it would be.
    pub view: ScheduleView,
    /// Whether it holds a device command, and not a prompt.
    pub switches: bool,
    /// The ids of the outputs that it sets.
    pub outputs: Vec<String>,
    /// The names of the routines that it starts.
    pub routines: Vec<String>,
}

/// The commands that make a schedule run, and so are read back first.
pub enum ProposedAction {
    Add,
    Update,
    Resume,
    Run,
}

/// A schedule that has been added or changed.
pub struct ScheduleSaved {
    pub edit: ScheduleEdit,
    pub view: ScheduleView,
}

/// What was done to a [`ScheduleSaved`].
pub enum ScheduleEdit {
    Added,
    Updated,
    Paused,
    Skipped,
    Resumed,
}

/// A schedule that has been removed.
pub struct ScheduleRemoved {
    pub id: i64,
    /// `None` if its record could not be read.
    pub schedule: Option<Box<Schedule>>,
}

/// What came of running a schedule out of its turn.
pub enum RunResult {
    /// Its prompt goes on in the background, and reports as any other run does.
    Started { id: i64 },
    /// `text` is the receipts of a device command, or the reply to a prompt.
    Ended {
        id: i64,
        outcome: RunStatus,
        text: String,
    },
}

impl RunResult {
    pub fn is_ok(&self) -> bool {
        matches!(
            self,
            Self::Started { .. }
                | Self::Ended {
                    outcome: RunStatus::Done,
                    ..
                }
        )
    }
}

/// The running prompt of a schedule has been cancelled.
pub struct RunCancelled {
    pub id: i64,
}

/// The owner has vouched for the clock.
pub struct ClockTrusted {
    /// The zone to show its time in.
    pub zone: Zone,
}

impl ScheduleProposal {
    fn new(action: ProposedAction, schedule: &Schedule, time: Clocks) -> Self {
        let settings = schedule
            .steps
            .iter()
            .filter(|step| step.value.is_some() && step.routine().is_none());
        Self {
            action,
            view: ScheduleView::new(schedule, time, Vec::new()),
            switches: !schedule.is_prompt(),
            routines: schedule
                .steps
                .iter()
                .filter_map(|step| step.routine())
                .map(String::from)
                .collect(),
            outputs: settings.map(|step| step.device.clone()).collect(),
        }
    }
}

impl Scheduler {
    /// What [`Self::save`] would do. A time like "at 18:30" is replaced in `draft` by the date that it stands for now,
    /// so that a later yes means what was shown.
    pub fn propose_save(
        &self,
        id: Option<i64>,
        draft: &mut ScheduleDraft,
        sender: &Sender,
    ) -> Result<ScheduleProposal, ScheduleError> {
        let time = now(true);
        let schedule = self.compose(&self.state()?.schedules, id, draft, sender, time)?;
        if draft.when.is_some() {
            draft.when = Some(schedule.when.text.clone());
            draft.zone = Some(schedule.when.zone.name().into());
        }
        let action = if id.is_some() {
            ProposedAction::Update
        } else {
            ProposedAction::Add
        };
        Ok(ScheduleProposal::new(action, &schedule, time))
    }

    /// What resuming the schedule would do.
    pub fn propose_resume(
        &self,
        id: i64,
        sender: &Sender,
    ) -> Result<ScheduleProposal, ScheduleError> {
        self.propose(ProposedAction::Resume, id, sender)
    }

    /// What [`Self::run_now`] would do.
    pub fn propose_run(&self, id: i64, sender: &Sender) -> Result<ScheduleProposal, ScheduleError> {
        self.propose(ProposedAction::Run, id, sender)
    }

    fn propose(
        &self,
        action: ProposedAction,
        id: i64,
        sender: &Sender,
    ) -> Result<ScheduleProposal, ScheduleError> {
        let time = now(true);
        let state = self.state()?;
        let schedule = editable(&state.schedules, id, sender)?;
        Ok(ScheduleProposal::new(action, schedule, time))
    }

    /// Changes the schedule `id`, or adds one if there is no id.
    pub fn save(
        self: &Arc<Self>,
        id: Option<i64>,
        draft: &ScheduleDraft,
        sender: &Sender,
    ) -> Result<ScheduleSaved, ScheduleError> {
        let time = now(true);
        let mut state = self.state()?;
        let mut schedule = self.compose(&state.schedules, id, draft, sender, time)?;
        let edit = if let Some(id) = id {
            let saved = self.store.save(id, &schedule.to_saved(), true);
            saved.map_err(ScheduleError::NotSaved)?;
            ScheduleEdit::Updated
        } else {
            let highest = state.schedules.iter().map(|other| other.id).max();
            let added = self.store.add(highest.unwrap_or(0), &schedule.to_saved());
            schedule.id = added.map_err(ScheduleError::NotSaved)?;
            ScheduleEdit::Added
        };
        let view = self.view_after_edit(&schedule, time);
        state.put(schedule);
        drop(state);
        self.wake();
        Ok(ScheduleSaved { edit, view })
    }

    /// With a warning for each thing that will keep the schedule from running as it says.
    fn view_after_edit(&self, schedule: &Schedule, time: Clocks) -> ScheduleView {
        let mut warnings = Vec::new();
        if schedule.is_active() {
            if !self.is_daemon {
                warnings.push(ScheduleWarning::NoDaemon);
            }
            if schedule.is_held(time) {
                warnings.push(ScheduleWarning::ClockNotTrusted);
            }
            if schedule.is_prompt() {
                if !self.executor.has_model() {
                    warnings.push(ScheduleWarning::NoModel);
                }
                let most = self.settings().prompts_per_day;
                let is_too_often = |(_, longest): (Duration, Duration)| {
                    longest * (most as u32) < Duration::from_secs(86_400)
                };
                if schedule.when.gaps().is_some_and(is_too_often) {
                    warnings.push(ScheduleWarning::PromptLimit(most));
                }
            }
            schedule.add_warnings(&self.executor.devices(), &mut warnings);
        }
        ScheduleView::new(schedule, time, warnings)
    }

    pub fn is_paused(&self, id: i64) -> bool {
        let is_it = |schedule: &Schedule| schedule.id == id && schedule.pause.is_some();
        self.state()
            .is_ok_and(|state| state.schedules.iter().any(is_it))
    }

    /// Pauses the schedule, or with `None` resumes it. Either takes back a skip.
    pub fn set_pause(
        self: &Arc<Self>,
        id: i64,
        pause: Option<Pause>,
        sender: &Sender,
    ) -> Result<ScheduleSaved, ScheduleError> {
        self.change_coming_runs(id, sender, &|schedule, time| {
            if schedule.pause.is_some() && pause.is_none() {
                schedule.timer.arm(&schedule.when, time);
            }
            schedule.pause = pause;
            schedule.skipped = None;
            Ok(match pause {
                Some(_) => ScheduleEdit::Paused,
                None => ScheduleEdit::Resumed,
            })
        })
    }

    /// Leaves out the schedule's next run, or the one at the Unix time `run`. Doing it again before that run's time changes nothing.
    pub fn skip_next(
        self: &Arc<Self>,
        id: i64,
        run: Option<i64>,
        sender: &Sender,
    ) -> Result<ScheduleSaved, ScheduleError> {
        self.change_coming_runs(id, sender, &|schedule, time| {
            schedule.skipped = None;
            let view = ScheduleView::new(schedule, time, Vec::new());
            let runs = match run {
                Some(run) if view.runs_of_a_week().contains(&run) => vec![run],
                Some(_) => Vec::new(),
                None => view.next_runs,
            };
            // With no daemon an interval may be overdue, and is then shown as due now. That run will not be made anyway.
            let next = runs
                .iter()
                .find(|run| self.is_daemon || **run > time.unix() + 1);
            schedule.skipped = Some(
                *next
                    .or(runs.first())
                    .ok_or(ScheduleError::NothingToSkip(id))?,
            );
            Ok(ScheduleEdit::Skipped)
        })
    }

    fn change_coming_runs(
        self: &Arc<Self>,
        id: i64,
        sender: &Sender,
        change: &dyn Fn(&mut Schedule, Clocks) -> Result<ScheduleEdit, ScheduleError>,
    ) -> Result<ScheduleSaved, ScheduleError> {
        let time = now(true);
        let mut state = self.state()?;
        let mut schedule = editable(&state.schedules, id, sender)?.clone();
        if schedule.timer.finished {
            return Err(ScheduleError::Finished(id));
        }
        let edit = change(&mut schedule, time)?;
        let saved = self.store.save(id, &schedule.to_saved(), true);
        let view = self.view_after_edit(&schedule, time);
        // It takes effect even if it was not saved: a failing disk must not keep anyone from stopping the watering.
        state.put(schedule);
        drop(state);
        self.wake();
        saved.map_err(|fault| ScheduleError::ChangedUntilRestart { id, fault })?;
        Ok(ScheduleSaved { edit, view })
    }

    pub fn remove(
        self: &Arc<Self>,
        id: i64,
        sender: &Sender,
    ) -> Result<ScheduleRemoved, ScheduleError> {
        let mut state = self.state()?;
        let schedule = match editable(&state.schedules, id, sender) {
            Ok(schedule) => Some(Box::new(schedule.clone())),
            Err(error) => {
                // A schedule that could not be loaded is only in the database, and only the owner may remove it.
                let is_owner = sender.role == Role::Owner && sender.bot().is_none();
                if !is_owner || self.store.remove(id) != Ok(true) {
                    return Err(error);
                }
                None
            }
        };
        state.schedules.retain(|other| other.id != id);
        self.cancel_prompts(Some(id));
        let removed = self.store.remove(id);
        drop(state);
        self.wake();
        removed.map_err(|fault| ScheduleError::RemovedUntilRestart { id, fault })?;
        Ok(ScheduleRemoved { id, schedule })
    }

    /// Runs the schedule once, out of its turn. With `waiting`, the call waits for a prompt to end, and can be
    /// cancelled. Without it, the daemon only sets the prompt going.
    pub fn run_now(
        self: &Arc<Self>,
        id: i64,
        sender: &Sender,
        waiting: Option<&Cancel>,
    ) -> Result<RunResult, ScheduleError> {
        let schedule = editable(&self.state()?.schedules, id, sender)?.clone();
        let cancel = waiting.cloned().unwrap_or_default();
        if schedule.is_prompt() {
            if !self.enqueue(id, &cancel) {
                return Err(ScheduleError::StillRunning(id));
            }
            // A yes is answered on a channel's own thread, which may not wait for a model.
            if waiting.is_none() && self.is_daemon {
                return match self.run_in_background(schedule, RunReason::Person, cancel) {
                    Ok(()) => Ok(RunResult::Started { id }),
                    Err(error) => Err(ScheduleError::NoThread {
                        id,
                        cause: error.to_string(),
                    }),
                };
            }
        }
        let (outcome, text) = self.run(&schedule, &RunReason::Person, &cancel);
        Ok(RunResult::Ended { id, outcome, text })
    }

    /// Cancels the schedule's prompt, whether it is running or waiting to.
    pub fn cancel_run(&self, id: i64, sender: &Sender) -> Result<RunCancelled, ScheduleError> {
        editable(&self.state()?.schedules, id, sender)?;
        if self.cancel_prompts(Some(id)) == 0 {
            return Err(ScheduleError::NotRunning(id));
        }
        Ok(RunCancelled { id })
    }

    /// Takes the owner's word that the clock is right, until the next boot.
    pub fn trust_clock(self: &Arc<Self>) -> Result<ClockTrusted, ScheduleError> {
        let vouched = calendar::vouch();
        // The clock is trusted now even if that could not be saved.
        self.wake();
        vouched.map_err(ScheduleError::ClockNotVouched)?;
        Ok(ClockTrusted {
            zone: self.settings().zone,
        })
    }
}
