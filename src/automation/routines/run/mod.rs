//! One run of a routine. It is pure: it takes readings, inputs and the time, and returns what is to be done.
//!
//! Call [`Run::next_action`] until it returns `None`, and again whenever a device that the routine uses changes, after
//! [`Run::hear`], and at [`Run::next_wake`].

mod changes;
mod undo;
mod watch;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::routine::{Prompt, Routine, Step, StepTask};
use super::scale;
use crate::base::clock::Moment;
use crate::devices::condition::{Day, GRACE, Past};
use crate::devices::{Device, Reading, state_word};
use crate::events::{Ending, RoutineNews, RoutineState, StepFailure, StepNews, StepRef, StopCause};
use changes::UnderWay;
use undo::Undo;
pub use undo::halting;
use watch::Watch;

/// How often one step may be reached in one run. It ends a loop that would not end by itself.
const MOST_VISITS: usize = 100;
/// How long a model has for a prompt.
const PROMPT_LIMIT: Duration = Duration::from_secs(600);

/// What a run can see.
pub trait Surroundings {
    fn read(&self, device: &Device) -> Reading;

    /// `None` while the calendar is not trusted.
    fn day(&self) -> Option<Day>;

    fn past(&self) -> Past;
}

/// What a run is told. Each `visit` is the one in [`RunProgress`], so that a late answer cannot fall on another step.
#[derive(Clone, Debug)]
pub enum RunInput {
    Stop(StopCause),
    Yes {
        visit: usize,
    },
    /// The step is over: with a model's reply or with none, or with why it has failed.
    Finished {
        visit: usize,
        result: Result<String, String>,
    },
    /// A model has changed the device with this id, for a prompt.
    Switched(String),
}

/// What a run wants done.
#[derive(Clone, Debug, PartialEq)]
pub enum RunAction {
    /// Give this order, and its result to [`Run::outcome`] before anything else.
    Order(StepOrder),
    /// [`Run::progress`] has changed. Save it before the next order.
    Progress,
    /// Sends a text to a channel. With no channel, it is an alert for all of them.
    Notify(Option<&'static str>, String),
    /// Put this to a model, and give the result as [`RunInput::Finished`].
    Prompt(Prompt),
    CancelPrompt,
    News(RoutineNews),
}

/// A `set` command, in the words that it takes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StepOrder {
    /// The device's id.
    pub device: String,
    pub value: String,
    pub length: Option<Duration>,
    /// It makes safe or puts back what the routine has changed.
    pub is_undoing: bool,
}

/// What came of a [`StepOrder`].
pub enum OrderResult {
    /// With the time that was granted.
    Done(Option<Duration>),
    Refused {
        /// In words for a person.
        reason: String,
        /// How long until the same order would pass, where time alone is the obstacle.
        wait: Option<Duration>,
    },
}

/// How far a run has got.
#[derive(Clone)]
pub struct RunProgress {
    pub state: RoutineState,
    pub step: StepRef,
    /// It goes up with each step and each retry.
    pub visit: usize,
    /// What the next start has to set if this process dies now.
    pub after_a_crash: Vec<StepOrder>,
}

/// Where a run is within its step.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// Its `if` has yet to be decided.
    Checking,
    AwaitingYes,
    /// Its task begins at the deadline, or at once if there is none.
    Starting,
    /// Its task has begun.
    Working,
    /// The step's changes are being undone. Then the run goes on like this.
    Undoing(Sequel),
    /// All changes are being undone, and [`Run::ending`] says why.
    Ending,
    Over,
}

/// What follows a step.
#[derive(Clone, Copy, PartialEq)]
enum Sequel {
    /// The step with this index, which is past the last one when the routine is complete.
    Step(usize),
    /// The same step's task, after this pause.
    Retry(Duration),
}

/// The state of one run.
pub struct Run {
    routine: Arc<Routine>,
    scale: f64,
    /// The index of the present step.
    at: usize,
    phase: Phase,
    /// When the present wait ends.
    deadline: Option<Moment>,
    retries_used: usize,
    visit: usize,
    /// How often each step has been reached.
    visits: Vec<usize>,
    /// For each step that has been done, a model's reply or an empty text.
    replies: Vec<Option<String>>,
    /// The present step's condition.
    watch: Watch,
    /// Each `stop when` that has been passed, with its step's index.
    stop_watches: Vec<(usize, Watch)>,
    /// The present step's changes that have yet to be ordered.
    to_order: VecDeque<UnderWay>,
    under_way: Vec<UnderWay>,
    /// What has to be made safe or put back, oldest first.
    undo: Vec<Undo>,
    /// The place in `undo` of the order whose outcome is awaited.
    undoing: Option<usize>,
    not_undone: Vec<String>,
    ending: Option<Ending>,
    actions: VecDeque<RunAction>,
    wake: Option<Moment>,
}

impl Run {
    /// `scale` is a factor, so 1.2 is 120%.
    pub fn new(routine: Arc<Routine>, scale: f64) -> Self {
        let count = routine.steps.len();
        let mut run = Self {
            routine,
            scale,
            at: 0,
            phase: Phase::Checking,
            deadline: None,
            retries_used: 0,
            visit: 0,
            visits: vec![0; count],
            replies: vec![None; count],
            watch: Watch::default(),
            stop_watches: Vec::new(),
            to_order: VecDeque::new(),
            under_way: Vec::new(),
            undo: Vec::new(),
            undoing: None,
            not_undone: Vec::new(),
            ending: None,
            actions: VecDeque::new(),
            wake: None,
        };
        run.go_to(0);
        run
    }

    /// Whether it has ended, and has nothing more to say.
    pub fn is_over(&self) -> bool {
        self.phase == Phase::Over && self.actions.is_empty()
    }

    /// When it has to be asked again, even if nothing has changed.
    pub fn next_wake(&self) -> Option<Moment> {
        self.wake
    }

    pub fn progress(&self) -> RunProgress {
        RunProgress {
            state: match self.phase {
                Phase::AwaitingYes => RoutineState::Waiting,
                _ => RoutineState::Running,
            },
            step: self.routine.step_ref(self.at),
            visit: self.visit,
            after_a_crash: self.orders_after_a_crash(),
        }
    }

    pub fn hear(&mut self, input: RunInput) {
        match input {
            RunInput::Stop(cause) => self.stop(cause),
            RunInput::Switched(id) => self.note_switched(&id),
            RunInput::Yes { visit } | RunInput::Finished { visit, .. } if visit != self.visit => {}
            RunInput::Yes { .. } if self.phase == Phase::AwaitingYes => {
                self.enter(Phase::Starting, None);
                self.actions.push_back(RunAction::Progress);
            }
            RunInput::Yes { .. } => {}
            RunInput::Finished { result, .. } => self.finish_from_outside(result),
        }
    }

    pub fn next_action(
        &mut self,
        surroundings: &dyn Surroundings,
        now: Moment,
    ) -> Option<RunAction> {
        let routine = self.routine.clone();
        loop {
            if let Some(action) = self.actions.pop_front() {
                return Some(action);
            }
            self.wake = None;
            let step = routine.steps.get(self.at)?;
            let has_moved = self.follow_stop_watches(surroundings, now)
                || self.follow_lasting_outputs(surroundings)
                || self.advance(step, surroundings, now);
            if !has_moved {
                return None;
            }
        }
    }

    /// Takes the result of the last [`RunAction::Order`].
    pub fn outcome(&mut self, result: OrderResult, surroundings: &dyn Surroundings, now: Moment) {
        match self.undoing.take() {
            Some(place) => self.note_undone(place, result, surroundings, now),
            None => self.note_ordered(result, surroundings, now),
        }
    }

    /// Does the next thing that the present phase calls for. Returns false if that is to wait.
    fn advance(&mut self, step: &Step, surroundings: &dyn Surroundings, now: Moment) -> bool {
        let phase = self.phase;
        match phase {
            Phase::Checking => return self.check(step, surroundings, now),
            Phase::AwaitingYes | Phase::Starting if !self.is_time_up(now) => return false,
            Phase::AwaitingYes => {
                self.fail_for_good(StepFailure::NoAnswer(step.needs_yes.unwrap_or_default()))
            }
            Phase::Starting => self.start(step, surroundings, now),
            Phase::Working => return self.work(step, surroundings, now),
            Phase::Undoing(_) | Phase::Ending if self.has_undoing_left() => {
                return self.undo_next(surroundings, now);
            }
            Phase::Undoing(Sequel::Step(index)) => self.go_to(index),
            Phase::Undoing(Sequel::Retry(pause)) => self.enter(Phase::Starting, Some(now + pause)),
            Phase::Ending => self.close(),
            Phase::Over => return false,
        }
        true
    }

    fn enter(&mut self, phase: Phase, deadline: Option<Moment>) {
        self.phase = phase;
        self.deadline = deadline;
        self.watch = Watch::default();
    }

    fn wake_by(&mut self, at: Moment) {
        self.wake = Some(self.wake.map_or(at, |wake| wake.min(at)));
    }

    /// True also if there is no deadline.
    fn is_time_up(&mut self, now: Moment) -> bool {
        let Some(deadline) = self.deadline.filter(|deadline| *deadline > now) else {
            return true;
        };
        self.wake_by(deadline);
        false
    }

    fn tell(&mut self, what: StepNews) {
        self.actions.push_back(RunAction::News(RoutineNews {
            routine: self.routine.name.clone(),
            step: self.routine.step_ref(self.at),
            what,
        }));
    }

    fn go_to(&mut self, index: usize) {
        let Some(visits) = self.visits.get_mut(index) else {
            return self.end(Ending::Done);
        };
        *visits += 1;
        self.at = index;
        if *visits > MOST_VISITS {
            return self.end(Ending::Failed(StepFailure::Looping(MOST_VISITS)));
        }
        self.visit += 1;
        self.retries_used = 0;
        self.enter(Phase::Checking, None);
    }

    /// Decides whether the step is done at all.
    fn check(&mut self, step: &Step, surroundings: &dyn Surroundings, now: Moment) -> bool {
        let is_done = |index: &usize| self.replies.get(*index).is_some_and(Option::is_some);
        let is_wanted = match &step.only_if {
            _ if !step.depends_on.iter().all(is_done) => Ok(Some(false)),
            Some(condition) => self.judge_step(condition, surroundings, now),
            None => Ok(Some(true)),
        };
        match (is_wanted, step.needs_yes) {
            (Ok(None), _) => return false,
            (Err(failure), _) => self.fail_for_good(failure),
            (Ok(Some(false)), _) => self.go_to(self.at + 1),
            (Ok(Some(true)), None) => self.enter(Phase::Starting, None),
            (Ok(Some(true)), Some(limit)) => {
                self.enter(Phase::AwaitingYes, Some(now + limit));
                self.actions.push_back(RunAction::Progress);
                self.tell(StepNews::Asking(limit));
            }
        }
        true
    }

    fn start(&mut self, step: &Step, surroundings: &dyn Surroundings, now: Moment) {
        let length = match &step.task {
            StepTask::Change(changes) => {
                return self.start_changes(changes, None, surroundings, now);
            }
            StepTask::Scene(changes, length) => {
                return self.start_changes(changes, Some(*length), surroundings, now);
            }
            StepTask::Stop => return self.end(Ending::Early),
            StepTask::Wait(length) | StepTask::WaitUntil(_, length) => *length,
            StepTask::Prompt(_) => PROMPT_LIMIT,
            StepTask::ScaleBy(_) => GRACE,
            StepTask::Nothing => return self.complete(),
            StepTask::Notify(channel, text) => {
                let text = self.fill_in_values(text, surroundings);
                self.actions.push_back(RunAction::Notify(*channel, text));
                return self.complete();
            }
            StepTask::StopWhen(_) => {
                self.stop_watches.retain(|(index, _)| *index != self.at);
                self.stop_watches.push((self.at, Watch::default()));
                return self.complete();
            }
        };
        self.enter(Phase::Working, Some(now + length));
        self.actions.push_back(RunAction::Progress);
        if let StepTask::Prompt(prompt) = &step.task {
            let text = self.with_earlier_replies(self.fill_in_values(&prompt.text, surroundings));
            self.actions.push_back(RunAction::Prompt(Prompt {
                text,
                ..prompt.clone()
            }));
        }
    }

    /// Follows a task that has begun. Returns false while it goes on.
    fn work(&mut self, step: &Step, surroundings: &dyn Surroundings, now: Moment) -> bool {
        let failure = match &step.task {
            StepTask::Change(_) | StepTask::Scene(..) => {
                return self.follow_changes(surroundings, now);
            }
            // A sensor that is unknown may come back, and the limit ends the wait if it does not.
            StepTask::WaitUntil(condition, limit) => {
                match self.judge_step(condition, surroundings, now) {
                    Ok(Some(true)) => None,
                    _ if !self.is_time_up(now) => return false,
                    _ => Some(StepFailure::TimedOut(*limit)),
                }
            }
            StepTask::ScaleBy(index) => {
                let device = self.routine.devices.get(*index);
                match device
                    .and_then(|device| scale::factor_of(device, surroundings.read(device).value))
                {
                    Some(factor) => {
                        self.scale = scale::bounded(self.scale * factor);
                        None
                    }
                    None if !self.is_time_up(now) => return false,
                    None => Some(StepFailure::Undecided),
                }
            }
            _ if !self.is_time_up(now) => return false,
            StepTask::Prompt(_) => Some(StepFailure::TimedOut(PROMPT_LIMIT)),
            _ => None,
        };
        match failure {
            Some(failure) => self.fail(failure),
            None => self.complete(),
        }
        true
    }

    /// A model has answered the step's prompt, or someone has said that the step is over.
    fn finish_from_outside(&mut self, result: Result<String, String>) {
        match (self.phase, result) {
            (Phase::Checking | Phase::AwaitingYes, Err(reason)) => {
                self.fail_for_good(StepFailure::Reported(reason))
            }
            (Phase::Starting | Phase::Working, Err(reason)) => {
                self.fail(StepFailure::Reported(reason))
            }
            (Phase::Working, Ok(reply)) => {
                self.cancel_prompt();
                self.give_up_what_is_under_way();
                if !reply.is_empty() {
                    self.tell(StepNews::Replied(reply.clone()));
                }
                self.complete_with(reply);
            }
            // Only a yes gets past a step that waits for one.
            _ => {}
        }
    }

    fn cancel_prompt(&mut self) {
        let task = self.routine.steps.get(self.at).map(|step| &step.task);
        if self.phase == Phase::Working && matches!(task, Some(StepTask::Prompt(_))) {
            self.actions.push_back(RunAction::CancelPrompt);
        }
    }

    fn complete(&mut self) {
        self.complete_with(String::new());
    }

    fn complete_with(&mut self, reply: String) {
        if let Some(slot) = self.replies.get_mut(self.at) {
            *slot = Some(reply);
        }
        let routine = self.routine.clone();
        let Some(step) = routine.steps.get(self.at) else {
            return;
        };
        let next = match &step.goes_on_if {
            Some(test) if !test.holds(&self.replies) => routine.steps.len(),
            _ => step.next.unwrap_or(self.at + 1),
        };
        self.leave_step(
            matches!(step.task, StepTask::Scene(_, Some(_))),
            Sequel::Step(next),
        );
    }

    /// For a failure that trying again cannot mend, like a no.
    fn fail_for_good(&mut self, failure: StepFailure) {
        self.retries_used = usize::MAX;
        self.fail(failure);
    }

    fn fail(&mut self, failure: StepFailure) {
        let policy = self
            .routine
            .steps
            .get(self.at)
            .map(|step| step.on_failure)
            .unwrap_or_default();
        let (news, sequel) = match policy.jump {
            _ if self.retries_used < policy.retries => {
                self.retries_used += 1;
                (
                    StepNews::Retrying(failure, policy.pause),
                    Sequel::Retry(policy.pause),
                )
            }
            Some(index) => (StepNews::GoingOn(failure), Sequel::Step(index)),
            None => return self.end(Ending::Failed(failure)),
        };
        self.cancel_prompt();
        self.tell(news);
        self.leave_step(true, sequel);
    }

    fn leave_step(&mut self, undoes: bool, sequel: Sequel) {
        self.visit += 1;
        self.to_order.clear();
        self.under_way.clear();
        self.settle_step(undoes);
        self.enter(Phase::Undoing(sequel), None);
    }

    fn stop(&mut self, cause: StopCause) {
        let is_binding = matches!(
            cause,
            StopCause::EmergencyStop | StopCause::Safe | StopCause::Shutdown
        );
        match self.phase {
            Phase::Over => {}
            // It is ending already. These causes still change what may be put back.
            Phase::Ending if !is_binding => {}
            _ => self.end(Ending::Stopped(cause)),
        }
    }

    fn end(&mut self, ending: Ending) {
        // What has yet to be done is dropped, and what has yet to be told is kept.
        self.actions
            .retain(|action| !matches!(action, RunAction::Order(_) | RunAction::Prompt(_)));
        self.undoing = None;
        self.cancel_prompt();
        self.stop_watches.clear();
        self.settle_run(&ending);
        self.ending = Some(ending);
        self.enter(Phase::Ending, None);
    }

    fn close(&mut self) {
        self.phase = Phase::Over;
        let (ending, not_undone) = (
            self.ending.clone().unwrap_or(Ending::Done),
            self.not_undone.clone(),
        );
        self.tell(StepNews::Ended { ending, not_undone });
    }

    /// Puts each device's value where `text` has its id in braces.
    fn fill_in_values(&self, text: &str, surroundings: &dyn Surroundings) -> String {
        let mut text = text.to_string();
        for device in self.routine.devices.iter() {
            let mark = format!("{{{}}}", device.id);
            if text.contains(&mark) {
                text = text.replace(&mark, &state_word(surroundings.read(device).value));
            }
        }
        text
    }

    /// Each prompt is a turn of its own, so it is told what the earlier ones have found.
    fn with_earlier_replies(&self, mut prompt: String) -> String {
        for (number, reply) in (1..).zip(&self.replies) {
            if let Some(reply) = reply.as_ref().filter(|reply| !reply.is_empty()) {
                prompt += &format!("\n\nThe result of step {number}:\n{reply}");
            }
        }
        prompt
    }
}
