//! A parsed routine, from the config or from a folder. Devices are named by their index in its own `devices`.

use std::sync::Arc;
use std::time::Duration;

use super::replies::ReplyTest;
use crate::devices::condition::Condition;
use crate::devices::{Device, Devices, Setting};
use crate::events::StepRef;

/// How long a step waits for a condition or for a yes, unless it says otherwise.
pub const USUAL_LIMIT: Duration = Duration::from_secs(3600);
/// The most steps in one routine.
pub const MOST_STEPS: usize = 100;
/// The most times that a step can be tried again.
pub const MOST_RETRIES: usize = 10;
/// The wait before a step is tried again, unless it says otherwise.
pub const USUAL_PAUSE: Duration = Duration::from_secs(5);

/// Named steps, which are done in order.
pub struct Routine {
    pub name: String,
    pub description: String,
    pub steps: Vec<Step>,
    pub devices: Arc<Devices>,
    /// The least time from the end of one run to the start of the next.
    pub cooldown: Option<Duration>,
    /// The kinds of trigger that its `SOP.toml` names. Only rules, schedules and commands start a routine.
    pub unused_triggers: Vec<String>,
    /// Its text, and the config of the devices that it uses. A reload that changes this ends a run.
    pub source: String,
}

/// One step of a [`Routine`].
#[derive(Default)]
pub struct Step {
    /// What a person is told that it is.
    pub text: String,
    /// It is left out unless this holds when its turn comes.
    pub only_if: Option<Condition>,
    /// It is left out unless the steps with these indexes have been done.
    pub depends_on: Vec<usize>,
    /// It first waits for a yes, for this long.
    pub needs_yes: Option<Duration>,
    pub task: StepTask,
    pub on_failure: OnFailure,
    /// When it has been done, the routine is complete unless this holds.
    pub goes_on_if: Option<ReplyTest>,
    /// The index of the step that follows it, if that is not the next one.
    pub next: Option<usize>,
}

/// What a [`Step`] does.
#[derive(Default)]
pub enum StepTask {
    /// The step only asks for a yes, or only jumps.
    #[default]
    Nothing,
    /// They start together, and the step ends when all have ended.
    Change(Vec<Change>),
    /// Changes that are put back after this time, or with none, when the routine ends.
    Scene(Vec<Change>, Option<Duration>),
    Wait(Duration),
    /// With the longest that it waits.
    WaitUntil(Condition, Duration),
    /// Sends a text to a channel. With no channel, it is an alert for all of them.
    Notify(Option<&'static str>, String),
    Prompt(Prompt),
    /// From here on, the scale is multiplied by the value of the device with this index.
    ScaleBy(usize),
    Stop,
    /// From here on, the routine ends as soon as this holds.
    StopWhen(Condition),
}

/// A step's change to one device.
#[derive(Clone)]
pub struct Change {
    pub device: usize,
    pub setting: Setting,
    pub length: Option<Duration>,
}

/// What a model is asked to do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompt {
    pub text: String,
    /// The tools that it may use, as a bot's list has them.
    pub tools: Vec<String>,
    /// The tools that it may not use, though `tools` has them.
    pub barred_tools: Vec<String>,
}

/// What follows when a step fails.
#[derive(Clone, Copy, Default)]
pub struct OnFailure {
    pub retries: usize,
    /// The wait before each retry.
    pub pause: Duration,
    /// The index of the step to go on from, when no retry is left. With none, the routine fails.
    pub jump: Option<usize>,
}

impl Step {
    pub fn changes(&self) -> &[Change] {
        match &self.task {
            StepTask::Change(changes) | StepTask::Scene(changes, _) => changes,
            _ => &[],
        }
    }

    pub(super) fn conditions(&self) -> impl Iterator<Item = &Condition> {
        let of_task = match &self.task {
            StepTask::WaitUntil(condition, _) | StepTask::StopWhen(condition) => Some(condition),
            _ => None,
        };
        self.only_if.iter().chain(of_task)
    }

    /// The number of a step that it names, and that a routine of `count` steps lacks. `own` is its index.
    pub(super) fn missing_target(&self, own: usize, count: usize) -> Option<usize> {
        // `on failure continue` on the last step jumps to just past the end.
        let jump = self.on_failure.jump.filter(|index| *index != own + 1);
        let mut targets = self.depends_on.iter().chain(&self.next).chain(&jump);
        targets
            .find(|index| **index >= count)
            .map(|index| index + 1)
    }
}

impl Routine {
    /// One with no steps yet.
    pub(super) fn new(name: &str, devices: &Arc<Devices>) -> Self {
        Self {
            name: name.into(),
            description: String::new(),
            steps: Vec::new(),
            devices: devices.clone(),
            cooldown: None,
            unused_triggers: Vec::new(),
            source: String::new(),
        }
    }

    pub fn step_ref(&self, index: usize) -> StepRef {
        StepRef {
            number: index + 1,
            of: self.steps.len(),
            text: self.steps.get(index).map_or("", |step| &step.text).into(),
        }
    }

    /// How long a run takes, if its timed steps tell.
    pub fn length(&self) -> Option<Duration> {
        let mut whole = Duration::ZERO;
        for step in &self.steps {
            whole += match &step.task {
                _ if step.next.is_some() => return None,
                StepTask::WaitUntil(..) | StepTask::ScaleBy(_) => return None,
                StepTask::Wait(length) | StepTask::Scene(_, Some(length)) => *length,
                _ => step
                    .changes()
                    .iter()
                    .filter_map(|change| change.length)
                    .max()
                    .unwrap_or_default(),
            };
        }
        Some(whole).filter(|whole| !whole.is_zero())
    }

    /// The ids of the devices that it changes, each once.
    pub fn changed_devices(&self) -> Vec<String> {
        let mut ids = Vec::new();
        for change in self.steps.iter().flat_map(Step::changes) {
            let device = self.devices.get(change.device);
            if let Some(device) = device.filter(|device| !ids.contains(&device.id)) {
                ids.push(device.id.clone());
            }
        }
        ids
    }

    /// The ids of the devices that its scenes put back.
    pub(super) fn scene_devices(&self) -> Vec<&str> {
        self.steps
            .iter()
            .filter(|step| matches!(step.task, StepTask::Scene(..)))
            .flat_map(Step::changes)
            .filter_map(|change| Some(self.devices.get(change.device)?.id.as_str()))
            .collect()
    }

    /// The devices that it changes or reads. One may come more than once.
    pub(super) fn used_devices(&self) -> Vec<&Device> {
        let mut used = Vec::new();
        for step in &self.steps {
            used.extend(step.changes().iter().map(|change| change.device));
            used.extend(step.conditions().flat_map(Condition::reads));
            if let StepTask::ScaleBy(device) = step.task {
                used.push(device);
            }
        }
        used.into_iter()
            .filter_map(|index| self.devices.get(index))
            .collect()
    }

    /// Whether one of its changes would need a yes if it were asked for in words.
    pub fn needs_confirming(&self) -> bool {
        self.steps.iter().any(|step| {
            // A scene's "off" is followed by an "on".
            let is_scene = matches!(step.task, StepTask::Scene(..));
            step.changes().iter().any(|change| {
                self.devices.get(change.device).is_some_and(|device| {
                    is_scene && device.confirm
                        || device.needs_confirming(change.setting, change.length)
                })
            })
        })
    }

    pub fn has_prompts(&self) -> bool {
        self.steps
            .iter()
            .any(|step| matches!(step.task, StepTask::Prompt(_)))
    }

    pub(super) fn needs_calendar(&self) -> bool {
        self.steps
            .iter()
            .flat_map(Step::conditions)
            .any(Condition::needs_calendar)
    }
}
