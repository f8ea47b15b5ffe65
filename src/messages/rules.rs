//! The answers to commands about rules. A rule itself is put into words by [`read_back`].

use serde_json::{Value as Json, json};

use super::automation_events::{kept_safe, rule_news};
use super::devices::{describe_level, explanation};
use super::read_back::read_back;
use super::schedules::{pause_end, pause_end_json};
use super::{ToJson, Words};
use crate::automation::rules::{
    EXAMPLE, ListedRule, MOST_RULES, ObstacleKind, PausedRule, ReplayStep, RuleDescription,
    RuleError, RuleList, RuleObstacle, RulePause, RulePauseChanged, RuleProblem, RuleProposal,
    RuleRemoved, RuleReplay, RuleSaved, RuleState, RuleWarning, Winner,
};
use crate::base::duration::show;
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
        text += &format!("{separator}Warning: {}.", warning.words());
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
            Self::Loop { other, device } => {
                let who = match other {
                    Some(other) => format!("it and rule {other} can trigger each other"),
                    None => "it can set itself off".into(),
                };
                format!("{who} in a loop through {device}; a rule that spins is paused")
            }
            Self::SplitBand { other, device } => format!(
                "rule {other} sets {device} too, but a level is only kept while its own condition holds; for a band, \
                 write one rule with \"until\""
            ),
            Self::Interlock {
                other,
                device,
                rival,
            } => format!(
                "conflicts with rule {other}: {device} cannot be on with {rival} (not_with), so whichever is second waits"
            ),
            Self::Conflict {
                other,
                device,
                winner,
            } => {
                let winner = match winner {
                    Winner::ThenOverElse => "\"then\" wins over \"else\"",
                    Winner::SafeState => "the safe state wins",
                    Winner::HigherLevel => "the higher level wins",
                    Winner::Later => "the later one wins, and a kept level returns after it",
                };
                format!(
                    "conflicts with rule {other}: they set {device} differently; when both apply, {winner}"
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
        let edit = if self.earlier_text.is_some() {
            "changed"
        } else {
            "added"
        };
        let mut text = format!("Rule {} {edit}. {}", self.id, self.description.words());
        if let Some(earlier) = &self.earlier_text {
            text += &format!("\nIt was: {earlier}");
        }
        text += &warning_sentences(&self.description, "\n");
        if let Some(pause) = &self.pause {
            text += &format!(
                "\nIt is still {}; {}.",
                pause.words(),
                how_to_resume(&self.id)
            );
        }
        if !self.is_running {
            text +=
                "\nRules run in the daemon, and none is running; start it with `pinward daemon`.";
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
        format!("paused{}", pause_end(self.pause, &self.zone))
    }
}

fn how_to_resume(id: &str) -> String {
    format!("`pinward rule resume {id}` starts it again")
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
            return format!("Rule {id} resumed: {text}");
        };
        let mut words = format!("Rule {id} {}: {text}", pause.words());
        if !self.guarded.is_empty() {
            words += &format!(
                "\nWarning: meanwhile it does not keep {} safe.",
                self.guarded.join(" or ")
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
            "rule {id}{text} is {}; {}",
            self.pause.words(),
            how_to_resume(id)
        );
        with_pause(json!({"id": id_json(id), "note": note}), Some(&self.pause))
    }
}

impl Words for RuleRemoved {
    fn words(&self) -> String {
        format!("Rule {} removed: {}", self.id, self.text)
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
            Self::Broken(problem) => format!("not running: {problem}"),
            Self::PausedByHand(pause) => pause.words(),
            Self::NoDaemon => "not running: there is no daemon".into(),
            Self::Starting => "starting".into(),
            Self::Paused(left) => format!("paused for {}, since it was spinning", show(*left)),
            Self::Held => "held, since something that it reads is unknown".into(),
            Self::CoolingDown(left) => format!("cooling down for {}", show(*left)),
            Self::Watching => "watching".into(),
            Self::Waiting(obstacle) => format!("waiting: {}", obstacle.words()),
            Self::Active { again_in: None } => "active".into(),
            Self::Active {
                again_in: Some(wait),
            } => format!("active; again in {}", show(*wait)),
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
            ObstacleKind::Unknown => format!("{id} is unknown"),
            ObstacleKind::Failed { retry_in } => {
                format!("{id} failed, and is tried again in {}", show(*retry_in))
            }
            ObstacleKind::SetOtherwise { left } => {
                format!("{id} was set otherwise, for {} more at most", show(*left))
            }
            ObstacleKind::KeptSafe => kept_safe(id),
            ObstacleKind::Refused(refusal) => format!("{}: {}", device.title(), refusal.words()),
        }
    }
}

impl Words for RuleProblem {
    fn words(&self) -> String {
        match self {
            Self::Unreadable(fault) => format!("the stored rules are not running: {fault}"),
            Self::Broken(rule) => rule.words(),
        }
    }
}

impl Words for ListedRule {
    fn words(&self) -> String {
        let mut text = format!("{}  {}  [{}]", self.id, self.text, self.state.words());
        for (sensor, unit) in &self.earlier_units {
            text += &format!("\n   Its numbers for {sensor} are in {unit}, as when it was added.");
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
            lines.push(format!("The stored rules cannot be read: {fault}."));
        }
        if lines.is_empty() {
            return format!("There are no rules. Add one like: pinward rule add \"{EXAMPLE}\"");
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
        ReplayStep::CutOff(output) => format!("{}: cut off by max_on", title(output)),
        ReplayStep::Stopped(output, refusal) => {
            format!(
                "{}: stopped, because {}",
                title(output),
                explanation(refusal)
            )
        }
        ReplayStep::MadeSafe(output) => {
            let safe = devices
                .get(*output)
                .map(|device| describe_level(device, device.safe));
            format!("{}: {}", title(output), safe.unwrap_or_default())
        }
        ReplayStep::Event(Event::Publish { topic, payload }) => {
            format!("publish \"{payload}\" to {topic}")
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
        ReplayStep::Event(event) => super::events::text(event),
        ReplayStep::Ran(routine) => format!("run the routine {routine}"),
        ReplayStep::Asked(text) => format!("ask the agent \"{text}\""),
    }
}

impl Words for RuleReplay {
    fn words(&self) -> String {
        let mut text = format!(
            "{}\nOver the last {}, with nothing else switching:",
            read_back(&self.rule, &self.devices),
            show(self.covered)
        );
        for (at, step) in self.steps.iter().take(STEPS_SHOWN) {
            text += &format!(
                "\n{}  {}",
                self.zone.show(*at),
                replay_step(step, &self.devices)
            );
        }
        if self.count == 0 {
            text += " it would have done nothing.";
        } else if self.count > STEPS_SHOWN {
            text += &format!("\n… and {} more", self.count - STEPS_SHOWN);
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
            Self::Syntax(error) => error.to_string(),
            Self::Broken(problem) => problem.clone(),
            Self::PublishNeedsOwner => {
                "only the owner may add a rule that publishes; do it from the board's own terminal"
                    .into()
            }
            Self::Duplicate(id) => format!("rule {id} says the same already, so nothing was saved"),
            Self::TooMany => format!("there are {MOST_RULES} rules; remove one first"),
            Self::NotFound(id) => format!(
                "there is no rule {}; `pinward rule list` shows them",
                quoted(id)
            ),
            Self::NothingToTest(text) => format!(
                "there is no rule {}; give an id, or a rule's text",
                quoted(text)
            ),
            Self::InConfig(id) => {
                format!(
                    "rule {id} is in the config; change or delete it there, and run `pinward reload`"
                )
            }
            Self::NotAuthor => {
                "only the owner may change or remove this rule; do it from the board's own terminal"
                    .into()
            }
            Self::NotAdded(fault) => format!("the rule was not added: {fault}"),
            Self::NotChanged(fault) => format!("the rule was not changed or removed: {fault}"),
            Self::ChangedUntilRestart { id, fault } => {
                format!("rule {id} is changed only until a restart: {fault}")
            }
            Self::RemovedUntilRestart { id, fault } => {
                format!("rule {id} is stopped, but will be back after a restart: {fault}")
            }
            Self::Unreadable(fault) => format!("the rules cannot be read: {fault}"),
            Self::NoHistory {
                device,
                span,
                fault,
            } => {
                let why = match fault {
                    Some(fault) => fault.to_string(),
                    None => "the daemon records it as it runs".into(),
                };
                format!(
                    "the rule is valid, but {device} has no history in the last {}; {why}",
                    show(*span)
                )
            }
            Self::HistoryIncomplete(fault) => {
                format!("the rule is valid, but the history could not be read whole: {fault}")
            }
        }
    }
}
