//! Parsing a rule: `when CONDITION then ACTIONS`, and then `else ACTIONS`, `unless CONDITION`, a cooldown and
//! `overridable`.

use std::time::Duration;

use super::rule::Enforcement;
use super::rule::{BETWEEN_QUESTIONS, Rule, RuleAction, SetAction};
use crate::base::duration;
use crate::base::text::fits_topic;
use crate::devices::condition::{Coordinates, Parser, WordError, WordReader, WrittenUnits};
use crate::devices::{Device, Devices, Setting};
use crate::events::CHAT_SERVICES;

/// A rule to show to someone who has yet to write one.
pub const EXAMPLE: &str = "when soil < 30 then pump on for 20s";
/// What a rule can notify, besides the chat services.
const CHANNELS: [&str; 4] = ["gateway", "mqtt", "serial", "terminal"];
pub(super) const ELSE: [&str; 2] = ["else", "otherwise"];
const UNLESS: [&str; 6] = [
    "unless",
    "never when",
    "never while",
    "never if",
    "except when",
    "but not when",
];
pub(super) const OVERRIDABLE: &str = "overridable";
const COOLDOWN: [&str; 4] = ["at most once", "at most", "cooldown", "every"];

impl Rule {
    pub fn parse(
        text: &str,
        devices: &Devices,
        place: Option<Coordinates>,
    ) -> Result<Self, WordError> {
        Self::parse_in(&WrittenUnits::new(), text, devices, place)
    }

    /// For a stored rule, whose numbers stay in the `units` that its sensors had when it was added.
    pub fn parse_in(
        units: &WrittenUnits,
        text: &str,
        devices: &Devices,
        place: Option<Coordinates>,
    ) -> Result<Self, WordError> {
        let mut parser = Parser::new(WordReader::split(text, "rule")?, devices, place);
        parser.units = units.clone();
        parser.rule()
    }
}

impl Parser<'_> {
    fn rule(mut self) -> Result<Rule, WordError> {
        if !self.words.take(&["when", "whenever", "while", "if"]) {
            return Err(self
                .words
                .error(format!("a rule starts with \"when\", like: {EXAMPLE}")));
        }
        let start = self.words.at;
        let when = self.condition()?;
        if when.has_edge() && !when.is_edge() {
            let problem = "\"or\" cannot join a moment with a state that lasts; write two rules";
            return Err(self.words.error_at(start, problem));
        }
        let mut rule = Rule {
            text: String::new(),
            when,
            unless: None,
            then: Vec::new(),
            otherwise: Vec::new(),
            cooldown: None,
            enforcement: Enforcement::Binding,
        };
        self.clauses(&mut rule)?;
        if !self.words.take(&["then"]) {
            return Err(self.words.expected(
                "\"then\", \"and\" or \"or\"",
                &["then", "and", "or", "for", "until"],
            ));
        }
        rule.then = self.actions(rule.when.is_edge(), false)?;
        self.clauses(&mut rule)?;
        if !self.words.is_done() {
            let wanted = "\"and\", \"else\", \"unless\", \"at most once every\" or \"overridable\"";
            return Err(self.words.expected(
                wanted,
                &["and", "else", "unless", "cooldown", "for", OVERRIDABLE],
            ));
        }
        rule.skip_own_present();
        rule.enforcement = Enforcement::of(
            &rule,
            rule.enforcement == Enforcement::Yielding,
            self.devices,
        );
        if rule.asks() {
            rule.cooldown = rule
                .cooldown
                .map(|cooldown| cooldown.max(BETWEEN_QUESTIONS));
        }
        // This is what is stored, and read at each start. An id may be longer than the name that it replaces.
        let text = self.words.canonical();
        WordReader::split(&text, "rule").map(|_| Rule { text, ..rule })
    }

    /// Parses the clauses that may stand on either side of `then ACTIONS`, in any order.
    fn clauses(&mut self, rule: &mut Rule) -> Result<(), WordError> {
        loop {
            self.words.take(&[", and", ","]);
            let start = self.words.at;
            let is_second = if self.words.take(&UNLESS) {
                let unless = self.condition()?;
                if unless.has_edge() {
                    return Err(self.words.error_at(
                        start,
                        "this needs a state that lasts, like \"door is open\"",
                    ));
                }
                rule.unless.replace(unless).is_some()
            } else if self.words.take(&COOLDOWN) {
                rule.cooldown.replace(self.cooldown()?).is_some()
            } else if !rule.then.is_empty() && self.words.take(&[OVERRIDABLE]) {
                // This only notes the word. `Enforcement::of` settles the matter when the whole rule has been read.
                let had_it = rule.enforcement == Enforcement::Yielding;
                rule.enforcement = Enforcement::Yielding;
                had_it
            } else if !rule.then.is_empty() && self.words.take(&ELSE) {
                if rule.when.is_edge() {
                    return Err(self.words.error_at(
                        start,
                        "a moment has no opposite; use a state, like \"is on\"",
                    ));
                }
                let had_one = !rule.otherwise.is_empty();
                rule.otherwise = self.actions(false, true)?;
                had_one
            } else {
                return Ok(());
            };
            if is_second {
                return Err(self.words.error_at(
                    start,
                    "the rule has this clause already; keep one of the two",
                ));
            }
        }
    }

    fn cooldown(&mut self) -> Result<Duration, WordError> {
        self.words.take(&["every", "per", "in", "of"]);
        if let Some(span) = self.words.take_unit_of_time() {
            return Ok(span);
        }
        let start = self.words.at;
        let span = Some(self.words.take_duration()?).filter(|span| span.as_secs() >= 1);
        span.ok_or_else(|| {
            self.words
                .error_at(start, "a cooldown is at least 1s; lengthen it")
        })
    }

    /// Parses a list of actions. `at_an_edge` is true if the rule's condition is a moment, like "door opens".
    fn actions(&mut self, at_an_edge: bool, is_else: bool) -> Result<Vec<RuleAction>, WordError> {
        let mut actions: Vec<RuleAction> = Vec::new();
        loop {
            let start = self.words.at;
            let action = self.action(at_an_edge)?;
            let device = |action: &RuleAction| action.change().map(|change| change.device);
            if device(&action).is_some()
                && actions
                    .iter()
                    .any(|earlier| device(earlier) == device(&action))
            {
                return Err(self.words.error_at(
                    start,
                    "the rule sets this device already; keep one of the two",
                ));
            }
            if is_else
                && action.change().is_some_and(|change| {
                    change.keeps.is_none() && !change.is_for_a_control(self.devices)
                })
            {
                let problem =
                    "\"else\" only keeps a level; a timed run or a pulse needs a rule of its own";
                return Err(self.words.error_at(start, problem));
            }
            actions.push(action);
            let end = self.words.at;
            let goes_on = self.words.take(&[", and", "and", ","]);
            if !goes_on
                || [&UNLESS[..], &COOLDOWN, &ELSE, &[OVERRIDABLE]]
                    .iter()
                    .any(|clause| self.words.take(clause))
            {
                self.words.at = end;
                return Ok(actions);
            }
        }
    }

    fn action(&mut self, at_an_edge: bool) -> Result<RuleAction, WordError> {
        if self.devices.by_id(self.words.peek(0)).is_none() {
            if let Some(notification) = self.notification()? {
                return Ok(notification);
            }
            if self.words.take(&["ask"]) {
                return Ok(RuleAction::Ask(
                    self.message("ask \"should the vent be opened?\"")?,
                ));
            }
            if self.words.take(&["run"]) {
                let name = self.words.peek(0).to_string();
                if name.is_empty() {
                    return Err(self.words.expected("the name of a routine", &[]));
                }
                self.words.at += 1;
                return Ok(RuleAction::Run(name));
            }
            if self.words.take(&["publish"]) {
                let start = self.words.at;
                let is_topic = |topic: &String| {
                    !topic.is_empty() && fits_topic(topic) && !topic.starts_with('$')
                };
                let topic = self.words.take_verbatim().filter(is_topic).ok_or_else(|| {
                    self.words.error_at(
                        start,
                        "this needs an MQTT topic without + # or $, like garden/soil",
                    )
                })?;
                return Ok(RuleAction::Publish(
                    topic,
                    self.message("publish garden/soil \"{soil}\"")?,
                ));
            }
            if self.words.take(&["toggle"]) {
                let device = self.words.take_device(self.devices)?;
                return self.toggle(device, at_an_edge);
            }
            self.words.take(&["set", "turn", "switch"]);
        }
        let mut ahead = self.words.clone();
        if let Ok(device) = ahead.take_device(self.devices)
            && ahead.take(&["toggle"])
            && device.options().is_empty()
        {
            self.words = ahead;
            return self.toggle(device, at_an_edge);
        }
        self.change(at_an_edge).map(RuleAction::Set)
    }

    /// Parses `notify [CHANNEL] TEXT`, if that comes next.
    pub fn notification(&mut self) -> Result<Option<RuleAction>, WordError> {
        if !self
            .words
            .take(&["notify me", "notify", "alert me", "alert"])
        {
            return Ok(None);
        }
        let channel = CHANNELS
            .into_iter()
            .chain(CHAT_SERVICES)
            .find(|channel| self.words.take(&[channel]));
        let text = self.message("notify \"the soil is at {soil}\"")?;
        Ok(Some(RuleAction::Notify(channel, text)))
    }

    /// For the words that have just been read, which toggle `device`.
    fn toggle(&self, device: &Device, at_an_edge: bool) -> Result<RuleAction, WordError> {
        let problem = if !device.kind.is_held() && !device.kind.is_steering() {
            format!(
                "{} has no opposite state; name a switch, a level, a climate or a cover",
                device.id
            )
        } else if !at_an_edge {
            "a toggle needs a moment, like \"when button is pressed\"".into()
        } else {
            return Ok(RuleAction::Set(SetAction {
                device: device.index,
                setting: Setting::Toggle,
                hold: None,
                keeps: None,
            }));
        };
        Err(self
            .words
            .error_at(self.words.at.saturating_sub(1), problem))
    }

    /// Parses a value, a quantity like `5 ml`, or a ramp like `80 over 30m`.
    fn setting(&mut self, device: &Device) -> Result<Setting, WordError> {
        let start = self.words.at;
        let with_unit = format!("{} {}", self.words.peek(0), self.words.peek(1));
        let has_unit = !self.words.peek(1).is_empty() && device.parse_setting(&with_unit).is_ok();
        let mut text = if has_unit {
            with_unit
        } else {
            self.words.peek(0).into()
        };
        self.words.at += 1 + usize::from(has_unit);
        self.words.take(&["%", "percent"]);
        if self.words.take(&["over"]) {
            text += &format!(" over {}", duration::show(self.words.take_duration()?));
        }
        device
            .parse_setting(&text)
            .map_err(|problem| self.words.error_at(start, problem.to_string()))
    }

    /// Parses a text in quotes. `example` is shown if there is none.
    pub fn message(&mut self, example: &str) -> Result<String, WordError> {
        let start = self.words.at;
        let text = self
            .words
            .take_quote()
            .filter(|text| !text.trim().is_empty());
        text.ok_or_else(|| {
            self.words.error_at(
                start,
                format!("this needs a text in quotes, like: {example}"),
            )
        })
    }

    /// Parses `DEVICE VALUE [for TIME | over TIME]`.
    pub fn change(&mut self, at_an_edge: bool) -> Result<SetAction, WordError> {
        let start = self.words.at;
        let device = self.words.take_device(self.devices)?;
        if !device.kind.is_settable() {
            let problem = format!("{} can be read, not set; name an output", device.id);
            return Err(self.words.error_at(start, problem));
        }
        self.words.take(&["to", "="]);
        if self.words.peek(0).is_empty() {
            return Err(self.words.expected("a value, like on or off", &[]));
        }
        let setting = self.setting(device)?;
        let has_no_length = !device.kind.is_output() && !device.is_safe_setting(setting)
            || matches!(setting, Setting::Dose(_) | Setting::Ramp { .. });
        if has_no_length && self.words.peek(0) == "for" {
            return Err(self.words.error("this takes no duration; leave it out"));
        }
        if device.kind.is_momentary() && self.words.peek(0) == "for" {
            return Err(self
                .words
                .error("a pulse has its own length; leave out the duration"));
        }
        let hold = if self.words.take(&["for"]) {
            Some(self.words.take_duration()?)
        } else {
            None
        };
        let keeps = match setting {
            Setting::Level(level)
                if hold.is_none() && !device.kind.is_momentary() && !at_an_edge =>
            {
                Some(level)
            }
            Setting::Ramp { to, .. } if device.kind.is_output() && !at_an_edge => Some(to as u8),
            _ => None,
        };
        Ok(SetAction {
            device: device.index,
            setting,
            hold,
            keeps,
        })
    }
}
