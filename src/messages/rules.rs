//! The answers to commands about rules. A rule itself is put into words by [`read_back`].

use serde_json::{Value as Json, json};

use super::automation_events::{kept_safe, rule_news};
use super::devices::{describe_level, explanation};
use super::read_back::read_back;
use super::schedules::{pause_end_json, with_end};
use super::{ToJson, Words, date, each_or, say, show, titled};
use crate::automation::rules::{
    EXAMPLE, ListedRule, MOST_RULES, ObstacleKind, PausedRule, ReplayStep, RuleDescription,
    RuleError, RuleList, RuleObstacle, RulePause, RulePauseChanged, RuleProblem, RuleProposal,
    RuleRemoved, RuleReplay, RuleSaved, RuleState, RuleWarning, Winner,
};
use crate::base::text::quoted;
use crate::devices::Devices;
use crate::events::{Event, News};

/// The most steps of a replay that are shown as text. The JSON has more.
const STEPS_SHOWN: usize = 40;

impl Words for RuleDescription {
    fn words(&self) -> String {
        read_back(&self.rule, &self.devices)
    }
}

/// Each warning as a sentence, with `separator` before it.
fn warning_sentences(description: &RuleDescription, separator: &str) -> String {
    let mut text = String::new();
    for warning in &description.warnings {
        text += separator;
        text += &say!("Warning: {warning}.", warning = warning.words());
    }
    text
}

fn warnings_json(warnings: &[RuleWarning]) -> Json {
    Json::Array(
        warnings
            .iter()
            .map(|warning| warning.words().into())
            .collect(),
    )
}

/// A stored rule's id is a number, and that of a rule in the config is its name.
fn id_json(id: &str) -> Json {
    id.parse::<i64>().map_or_else(|_| id.into(), Json::from)
}

impl Words for RuleWarning {
    fn words(&self) -> String {
        match self {
            Self::OutOfReach(problem) => problem.words(),
            Self::Loop {
                other: Some(other),
                device,
            } => say!(
                "it and rule {other} can trigger each other in a loop through {device}; a rule that spins is paused",
                other,
                device
            ),
            Self::Loop { device, .. } => say!(
                "it can set itself off in a loop through {device}; a rule that spins is paused",
                device
            ),
            Self::SplitBand { other, device } => say!(
                "rule {other} sets {device} too, but a level is only kept while its own condition holds; for a band, \
                 write one rule with \"until\"",
                other,
                device
            ),
            Self::Interlock {
                other,
                device,
                rival,
            } => say!(
                "conflicts with rule {other}: {device} cannot be on with {rival} (not_with), so whichever is second waits",
                other,
                device,
                rival
            ),
            Self::Conflict {
                other,
                device,
                winner,
            } => {
                let winner = match winner {
                    Winner::ThenOverElse => say!("\"then\" wins over \"else\""),
                    Winner::SafeState => say!("the safe state wins"),
                    Winner::HigherLevel => say!("the higher level wins"),
                    Winner::Later => say!("the later one wins, and a kept level returns after it"),
                };
                say!(
                    "conflicts with rule {other}: they set {device} differently; when both apply, {winner}",
                    other,
                    device,
                    winner
                )
            }
        }
    }
}

impl Words for RuleProposal {
    fn words(&self) -> String {
        match &self.addition {
            Some(description) => description.words() + &warning_sentences(description, " "),
            None => self.text.clone(),
        }
    }
}

impl Words for RuleSaved {
    fn words(&self) -> String {
        let (id, read_back) = (&self.id, self.description.words());
        let mut text = if self.earlier_text.is_some() {
            say!("Rule {id} changed. {read_back}", id, read_back)
        } else {
            say!("Rule {id} added. {read_back}", id, read_back)
        };
        if let Some(earlier) = &self.earlier_text {
            text += &say!("\nIt was: {earlier}", earlier);
        }
        text += &warning_sentences(&self.description, "\n");
        if let Some(pause) = &self.pause {
            text += &say!(
                "\nIt is still {paused}; `pinward rule resume {id}` starts it again.",
                paused = pause.words(),
                id
            );
        }
        if !self.is_running {
            text += &say!(
                "\nRules run in the daemon, and none is running; start it with `pinward daemon`."
            );
        }
        text
    }
}

impl ToJson for RuleSaved {
    fn to_json(&self) -> Json {
        json!({
            "ok": true,
            "id": id_json(&self.id),
            "text": self.description.rule.text,
            "read_back": self.description.words(),
            "warnings": warnings_json(&self.description.warnings),
        })
    }
}

impl Words for RulePause {
    fn words(&self) -> String {
        with_end(say!("paused"), self.pause, &self.zone)
    }
}

/// Adds to a rule's JSON whether it is paused, and until when.
fn with_pause(mut json: Json, pause: Option<&RulePause>) -> Json {
    json["paused"] = pause.is_some().into();
    json["paused_until"] = pause.map_or(Json::Null, |it| pause_end_json(Some(it.pause), &it.zone));
    json
}

impl Words for RulePauseChanged {
    fn words(&self) -> String {
        let Self { id, text, .. } = self;
        let Some(pause) = &self.pause else {
            return say!("Rule {id} resumed: {text}", id, text);
        };
        let mut words = say!(
            "Rule {id} {paused}: {text}",
            id,
            paused = pause.words(),
            text
        );
        if !self.guarded.is_empty() {
            words += &say!(
                "\nWarning: meanwhile it does not keep {outputs} safe.",
                outputs = each_or(&self.guarded)
            );
        }
        words
    }
}

impl ToJson for RulePauseChanged {
    fn to_json(&self) -> Json {
        let json =
            json!({"ok": true, "id": id_json(&self.id), "text": self.text, "reply": self.words()});
        with_pause(json, self.pause.as_ref())
    }
}

/// Its entry in `status`, whose `note` is the line for people.
impl ToJson for PausedRule {
    fn to_json(&self) -> Json {
        let id = &self.id;
        let text = self
            .text
            .as_ref()
            .map(|text| format!(" ({text})"))
            .unwrap_or_default();
        let note = format!(
            "rule {id}{text} is {}; `pinward rule resume {id}` starts it again",
            self.pause.words()
        );
        with_pause(json!({"id": id_json(id), "note": note}), Some(&self.pause))
    }
}

impl Words for RuleRemoved {
    fn words(&self) -> String {
        say!("Rule {id} removed: {text}", id = self.id, text = self.text)
    }
}

impl ToJson for RuleRemoved {
    fn to_json(&self) -> Json {
        json!({"ok": true, "id": id_json(&self.id), "text": self.text})
    }
}

impl Words for RuleState {
    fn words(&self) -> String {
        match self {
            Self::Broken(problem) => say!("not running: {problem}", problem),
            Self::PausedByHand(pause) => pause.words(),
            Self::NoDaemon => say!("not running: there is no daemon"),
            Self::Starting => say!("starting"),
            Self::Paused(left) => say!(
                "paused for {left}, since it was spinning",
                left = show(*left)
            ),
            Self::Held => say!("held, since something that it reads is unknown"),
            Self::CoolingDown(left) => say!("cooling down for {left}", left = show(*left)),
            Self::Watching => say!("watching"),
            Self::Waiting(obstacle) => say!("waiting: {obstacle}", obstacle = obstacle.words()),
            Self::Active { again_in: None } => say!("active"),
            Self::Active {
                again_in: Some(wait),
            } => say!("active; again in {wait}", wait = show(*wait)),
        }
    }
}

impl Words for RuleObstacle {
    fn words(&self) -> String {
        let Some(device) = self.output.get() else {
            return String::new();
        };
        let id = &device.id;
        match &self.kind {
            ObstacleKind::Unknown => say!("{device} is unknown", device = id),
            ObstacleKind::Failed { retry_in } => {
                say!(
                    "{id} failed, and is tried again in {retry_in}",
                    id,
                    retry_in = show(*retry_in)
                )
            }
            ObstacleKind::SetOtherwise { left } => {
                say!(
                    "{id} was set otherwise, for {left} more at most",
                    id,
                    left = show(*left)
                )
            }
            ObstacleKind::KeptSafe => kept_safe(id),
            ObstacleKind::Refused(refusal) => titled(&device.title(), &refusal.words()),
        }
    }
}

impl Words for RuleProblem {
    fn words(&self) -> String {
        match self {
            Self::Unreadable(fault) => say!("the stored rules are not running: {fault}", fault),
            Self::Broken(rule) => rule.words(),
        }
    }
}

impl Words for ListedRule {
    fn words(&self) -> String {
        let mut text = format!("{}  {}  [{}]", self.id, self.text, self.state.words());
        for (sensor, unit) in &self.earlier_units {
            text += &say!(
                "\n   Its numbers for {sensor} are in {unit}, as when it was added.",
                sensor,
                unit
            );
        }
        if let Some(description) = &self.description {
            text += &warning_sentences(description, "\n   ");
        }
        text
    }
}

impl ToJson for ListedRule {
    fn to_json(&self) -> Json {
        let description = self.description.as_ref();
        let pause = match &self.state {
            RuleState::PausedByHand(pause) => Some(pause),
            _ => None,
        };
        let json = json!({
            "id": id_json(&self.id),
            "text": self.text,
            "read_back": description.map(Words::words),
            "author": self.author.as_deref().unwrap_or("config"),
            "state": self.state.words(),
            "warnings": warnings_json(description.map_or(&[], |description| &description.warnings)),
        });
        with_pause(json, pause)
    }
}

impl Words for RuleList {
    fn words(&self) -> String {
        let mut lines: Vec<String> = self.rules.iter().map(Words::words).collect();
        if let Some(fault) = &self.fault {
            lines.push(say!("The stored rules cannot be read: {fault}.", fault));
        }
        if lines.is_empty() {
            return say!(
                "There are no rules. Add one like: pinward rule add \"{example}\"",
                example = EXAMPLE
            );
        }
        lines.join("\n")
    }
}

impl ToJson for RuleList {
    fn to_json(&self) -> Json {
        Json::Array(self.rules.iter().map(ToJson::to_json).collect())
    }
}

fn replay_step(step: &ReplayStep, devices: &Devices) -> String {
    let title = |output: &usize| {
        devices
            .get(*output)
            .map(|device| device.title())
            .unwrap_or_default()
    };
    match step {
        ReplayStep::CutOff(output) => say!("{device}: cut off by max_on", device = title(output)),
        ReplayStep::Stopped(output, refusal) => {
            say!(
                "{device}: stopped, because {reason}",
                device = title(output),
                reason = explanation(refusal)
            )
        }
        ReplayStep::MadeSafe(output) => {
            let safe = devices
                .get(*output)
                .map(|device| describe_level(device, device.safe));
            titled(&title(output), &safe.unwrap_or_default())
        }
        ReplayStep::Event(Event::Publish { topic, payload }) => {
            say!("publish \"{payload}\" to {topic}", payload, topic)
        }
        ReplayStep::Event(
            Event::Rule {
                news: News::Rule(news),
                ..
            }
            | Event::Refused {
                news: News::Rule(news),
                ..
            }
            | Event::Alert {
                news: News::Rule(news),
                ..
            },
        ) => rule_news(news, false),
        ReplayStep::Event(event) => super::events::news_in(event),
        ReplayStep::Ran(routine) => say!("run the routine {routine}", routine),
        ReplayStep::Asked(text) => say!("ask the agent \"{text}\"", text),
    }
}

impl Words for RuleReplay {
    fn words(&self) -> String {
        let (mut text, time) = (read_back(&self.rule, &self.devices), show(self.covered));
        if self.count == 0 {
            return text
                + &say!(
                    "\nOver the last {time}, with nothing else switching: it would have done nothing.",
                    time
                );
        }
        text += &say!("\nOver the last {time}, with nothing else switching:", time);
        for (at, step) in self.steps.iter().take(STEPS_SHOWN) {
            text += &format!(
                "\n{}  {}",
                date(&self.zone.show(*at)),
                replay_step(step, &self.devices)
            );
        }
        if self.count > STEPS_SHOWN {
            text += &say!("\n… and {count} more", count = self.count - STEPS_SHOWN);
        }
        text
    }
}

impl ToJson for RuleReplay {
    fn to_json(&self) -> Json {
        let step_json = |(at, step): &(i64, ReplayStep)| json!({"at": self.zone.iso(*at), "text": replay_step(step, &self.devices)});
        let mut json = json!({"ok": true, "read_back": read_back(&self.rule, &self.devices), "count": self.count});
        json["events"] = Json::Array(self.steps.iter().map(step_json).collect());
        json
    }
}

impl Words for RuleError {
    fn words(&self) -> String {
        match self {
            Self::OutOfReach(problem) => problem.words(),
            Self::Syntax(error) => error.to_string(),
            Self::Broken(problem) => problem.clone(),
            Self::PublishNeedsOwner => {
                say!(
                    "only the owner may add a rule that publishes; do it from the board's own terminal"
                )
            }
            Self::Duplicate(id) => {
                say!("rule {id} says the same already, so nothing was saved", id)
            }
            Self::TooMany => say!(
                "there are {most_rules} rules; remove one first",
                most_rules = MOST_RULES
            ),
            Self::NotFound(id) => say!(
                "there is no rule {id}; `pinward rule list` shows them",
                id = quoted(id)
            ),
            Self::NothingToTest(text) => say!(
                "there is no rule {text}; give an id, or a rule's text",
                text = quoted(text)
            ),
            Self::InConfig(id) => {
                say!(
                    "rule {id} is in the config; change or delete it there, and run `pinward reload`",
                    id
                )
            }
            Self::NotAuthor => {
                say!(
                    "only the owner may change or remove this rule; do it from the board's own terminal"
                )
            }
            Self::NotAdded(fault) => say!("the rule was not added: {fault}", fault),
            Self::NotChanged(fault) => say!("the rule was not changed or removed: {fault}", fault),
            Self::ChangedUntilRestart { id, fault } => {
                say!(
                    "rule {id} is changed only until a restart: {fault}",
                    id,
                    fault
                )
            }
            Self::RemovedUntilRestart { id, fault } => {
                say!(
                    "rule {id} is stopped, but will be back after a restart: {fault}",
                    id,
                    fault
                )
            }
            Self::Unreadable(fault) => say!("the rules cannot be read: {fault}", fault),
            Self::NoHistory {
                device,
                span,
                fault,
            } => {
                let why = match fault {
                    Some(fault) => fault.to_string(),
                    None => say!("the daemon records it as it runs"),
                };
                say!(
                    "the rule is valid, but {device} has no history in the last {span}; {why}",
                    device,
                    span = show(*span),
                    why
                )
            }
            Self::HistoryIncomplete(fault) => {
                say!(
                    "the rule is valid, but the history could not be read whole: {fault}",
                    fault
                )
            }
        }
    }
}
