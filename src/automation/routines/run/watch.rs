//! Judging a run's conditions: a step's own, and each `stop when` that the run has passed.

use super::{Run, Surroundings};
use crate::automation::routines::routine::StepTask;
use crate::base::clock::Moment;
use crate::devices::condition::{Condition, Evaluation, GRACE, PartMemory, Truth};
use crate::events::{Ending, StepFailure};

/// What a condition remembers from one look to the next.
#[derive(Default)]
pub struct Watch {
    cells: Vec<PartMemory>,
    unknown_since: Option<Moment>,
}

/// Whether a condition holds. It is `None` while that is unknown, and a failure once it has been so for too long.
type Verdict = Result<Option<bool>, StepFailure>;

impl Run {
    pub(super) fn judge_step(
        &mut self,
        condition: &Condition,
        surroundings: &dyn Surroundings,
        now: Moment,
    ) -> Verdict {
        let mut watch = std::mem::take(&mut self.watch);
        let verdict = self.judge(condition, &mut watch, surroundings, now);
        self.watch = watch;
        verdict
    }

    /// Ends the run if a `stop when` holds or cannot be judged, and returns whether it has.
    pub(super) fn follow_stop_watches(
        &mut self,
        surroundings: &dyn Surroundings,
        now: Moment,
    ) -> bool {
        let routine = self.routine.clone();
        let mut watches = std::mem::take(&mut self.stop_watches);
        for (index, watch) in &mut watches {
            let Some(StepTask::StopWhen(condition)) =
                routine.steps.get(*index).map(|step| &step.task)
            else {
                continue;
            };
            match self.judge(condition, watch, surroundings, now) {
                Ok(None | Some(false)) => continue,
                Ok(Some(true)) => self.end(Ending::Early),
                Err(failure) => self.end(Ending::Failed(failure)),
            }
            return true;
        }
        self.stop_watches = watches;
        false
    }

    fn judge(
        &mut self,
        condition: &Condition,
        watch: &mut Watch,
        surroundings: &dyn Surroundings,
        now: Moment,
    ) -> Verdict {
        let devices = &self.routine.devices;
        let mut values = vec![None; devices.len()];
        for index in condition.reads() {
            if let Some((value, device)) = values.get_mut(index).zip(devices.get(index)) {
                *value = surroundings.read(device).value;
            }
        }
        let past = surroundings.past();
        let mut evaluation = Evaluation {
            values: &values,
            past: &past,
            day: if condition.needs_calendar() {
                surroundings.day()
            } else {
                None
            },
            now,
            cells: &mut watch.cells,
            next_cell: 0,
            wake: None,
        };
        let truth = evaluation.judge(condition);
        if let Some(wake) = evaluation.wake {
            self.wake_by(wake);
        }
        if truth != Truth::Unknown {
            watch.unknown_since = None;
            return Ok(Some(truth == Truth::True));
        }
        let end_of_grace = *watch.unknown_since.get_or_insert(now) + GRACE;
        if end_of_grace <= now {
            return Err(StepFailure::Undecided);
        }
        self.wake_by(end_of_grace);
        Ok(None)
    }
}
