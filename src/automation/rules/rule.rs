//! A parsed rule. Devices are named by their index, so a rule is parsed anew when they change.

use std::time::Duration;

use crate::devices::condition::{Condition, Question, Threshold, WrittenUnits};
use crate::devices::{Device, Devices, Setting, Values};

/// The wait between two runs of a rule that names no cooldown, while its condition stays true.
const PAUSE: Duration = Duration::from_secs(600);
/// The least time between two questions of one rule. Each costs a model call, and its answer can set off the rule
/// again.
pub const BETWEEN_QUESTIONS: Duration = Duration::from_secs(60);

/// `when CONDITION then ACTIONS`, with its optional clauses.
#[derive(Clone, Debug)]
pub struct Rule {
    /// As it was written, but with ids for names. This is what is stored.
    pub text: String,
    pub when: Condition,
    /// It bars both `then` and `otherwise`, and ends what the rule has begun.
    pub unless: Option<Condition>,
    pub then: Vec<RuleAction>,
    /// What its `else` does.
    pub otherwise: Vec<RuleAction>,
    pub cooldown: Option<Duration>,
    pub enforcement: Enforcement,
}

/// How a rule that keeps an output in its safe state stands towards a person's order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Enforcement {
    /// It does so because of a sensor or an input. The order is refused, unless the person overrides the rule.
    Binding,
    /// It goes by the time alone, or ends in `overridable`. It gives way to a person, and bars rules and schedules.
    Yielding,
    /// As `Yielding`, but it reads an output. It could be part of a loop, so it is left to the engine, which notices
    /// those.
    YieldingInEngine,
}

/// One thing that a rule does.
#[derive(Clone, Debug, PartialEq)]
pub enum RuleAction {
    Set(SetAction),
    /// Sends a text to a channel. With no channel, it is an alert for all of them.
    Notify(Option<&'static str>, String),
    /// Publishes to an MQTT topic: the topic, and the payload.
    Publish(String, String),
    /// Puts a question to the agent.
    Ask(String),
    /// Starts the routine with this name.
    Run(String),
}

/// A rule's change to one output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SetAction {
    /// The output's index.
    pub device: usize,
    pub setting: Setting,
    /// For how long, if it is a timed run.
    pub hold: Option<Duration>,
    /// The level that it keeps while the condition lasts. `None` for what is done once: a timed run or a pulse, and
    /// anything in a rule that an edge sets off.
    pub keeps: Option<u8>,
}

impl Rule {
    /// Calls `visit` with each part of its conditions.
    pub fn walk(&self, visit: &mut dyn FnMut(&Condition)) {
        if let Some(unless) = &self.unless {
            unless.walk(visit);
        }
        self.when.walk(visit);
    }

    /// The devices that its conditions read, each once.
    pub fn reads(&self) -> Vec<usize> {
        let mut devices = self.needs();
        self.walk(&mut |part| match part {
            Condition::Due(Threshold { device, .. }) if !devices.contains(device) => {
                devices.push(*device)
            }
            _ => {}
        });
        devices
    }

    /// Whether any of those can be set, so that the rule could be part of a loop.
    pub fn reads_an_output(&self, devices: &Devices) -> bool {
        let mut read = self
            .reads()
            .into_iter()
            .filter_map(|index| devices.get(index));
        read.any(|device| device.kind.is_settable())
    }

    /// The devices that it cannot do without. A forecast is not among them: with none, nothing is due.
    pub fn needs(&self) -> Vec<usize> {
        let mut devices = Vec::new();
        for condition in self.unless.iter().chain([&self.when]) {
            for device in condition.reads_where(|part| !matches!(part, Condition::Due(_))) {
                if !devices.contains(&device) {
                    devices.push(device);
                }
            }
        }
        devices
    }

    /// What its conditions ask about the past.
    pub fn questions(&self) -> Vec<Question> {
        let conditions = self.unless.iter().chain([&self.when]);
        conditions.flat_map(Condition::questions).collect()
    }

    /// Keeps its questions about the past from being answered by what the rule itself does, or by the change that sets
    /// it off, as in `when motion turns on and motion was not on within 10m`.
    pub(super) fn skip_own_present(&mut self) {
        let mut own: Vec<usize> = self.changes().map(|change| change.device).collect();
        self.when.walk(&mut |part| {
            if let Condition::Turns(edge) = part {
                own.extend(edge.reads());
            }
        });
        for condition in self.unless.iter_mut().chain([&mut self.when]) {
            condition.skip_present_of(&own);
        }
    }

    /// The units of the sensors that it compares with a number: those `written` earlier, and else their present ones.
    pub fn units(&self, devices: &Devices, written: &WrittenUnits) -> WrittenUnits {
        let sensors = self
            .reads()
            .into_iter()
            .filter_map(|read| devices.get(read));
        let unit = |sensor: &Device| {
            (
                sensor.id.clone(),
                written.get(&sensor.id).unwrap_or(&sensor.unit).clone(),
            )
        };
        sensors
            .filter(|device| device.kind.values == Values::Measured)
            .map(unit)
            .filter(|(_, unit)| !unit.is_empty())
            .collect()
    }

    pub fn needs_calendar(&self) -> bool {
        self.unless
            .iter()
            .chain([&self.when])
            .any(Condition::needs_calendar)
    }

    pub fn actions(&self) -> impl Iterator<Item = &RuleAction> {
        self.then.iter().chain(&self.otherwise)
    }

    pub fn changes(&self) -> impl Iterator<Item = &SetAction> {
        self.actions().filter_map(RuleAction::change)
    }

    /// Whether it can move anything, by itself or through whoever it talks to.
    pub fn switches(&self) -> bool {
        self.actions()
            .any(|action| !matches!(action, RuleAction::Notify(..)))
    }

    /// Whether it may move `device`. What its words to others will do is not known, so there any mention counts, even
    /// inside a word: a topic may well be `zigbee/frontdoor/set`.
    pub fn may_switch(&self, device: &Device) -> bool {
        let mentions = |text: &str| {
            [&device.id, &device.name]
                .iter()
                .any(|name| text.to_lowercase().contains(&name.to_lowercase()))
        };
        self.actions().any(|action| match action {
            RuleAction::Set(change) => change.device == device.index,
            // The command that adds the rule asks the routine which outputs it changes.
            RuleAction::Notify(..) | RuleAction::Run(_) => false,
            RuleAction::Publish(topic, payload) => mentions(topic) || mentions(payload),
            RuleAction::Ask(text) => mentions(text),
        })
    }

    /// The names of the routines that it starts.
    pub fn routines(&self) -> impl Iterator<Item = &String> {
        self.actions().filter_map(|action| match action {
            RuleAction::Run(routine) => Some(routine),
            _ => None,
        })
    }

    /// Whether it puts a question to the agent.
    pub fn asks(&self) -> bool {
        self.actions()
            .any(|action| matches!(action, RuleAction::Ask(_)))
    }

    /// Whether it does something once, like a timed run or a message, on a condition that can stay true afterwards.
    fn acts_once_on_a_state(&self) -> bool {
        let is_done_once =
            |action: &RuleAction| action.change().is_none_or(|change| change.keeps.is_none());
        self.then.iter().any(is_done_once) && !self.when.is_edge()
    }

    /// How long after firing it fires again, if its condition has stayed true.
    pub fn repeats_after(&self) -> Option<Duration> {
        let longest_run = self.changes().filter_map(|change| change.hold).max();
        self.cooldown
            .or(longest_run.map(|run| run + PAUSE))
            .filter(|_| self.acts_once_on_a_state())
    }

    /// How long after firing a restart must not make it fire again. Merely keeping a level is never put off.
    pub fn remembers_for(&self) -> Option<Duration> {
        self.cooldown
            .or(self.repeats_after())
            .or(self.acts_once_on_a_state().then_some(PAUSE))
    }
}

impl SetAction {
    /// Whether it asks for its output's safe state.
    pub fn is_safe(&self, devices: &Devices) -> bool {
        devices
            .get(self.device)
            .is_some_and(|it| !it.kind.is_momentary() && it.is_safe_setting(self.setting))
    }

    /// Whether it sets a number, a mode, a climate or a cover. Such a device is set once, each time that the rule's
    /// `then` or its `else` begins, and is not put back when that ends.
    pub fn is_for_a_control(&self, devices: &Devices) -> bool {
        devices
            .get(self.device)
            .is_some_and(|it| !it.kind.is_output())
    }
}

impl RuleAction {
    pub fn change(&self) -> Option<&SetAction> {
        if let Self::Set(change) = self {
            Some(change)
        } else {
            None
        }
    }
}
