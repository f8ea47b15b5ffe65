//! `audit`, and the entries for the owner's commands, which pass no errand.

use serde_json::Value as Json;

use super::command::owner;
use super::{Command, CronCommand, NoteCommand, RuleCommand};
use crate::base::message::Outcome;
use crate::base::text::{json_text, one_line};
use crate::base::zone::Zone;
use crate::config::Home;
use crate::policy::audit::{self, Kind};

const FILE: &str = "audit.log";

pub fn open(home: &Home) {
    audit::open(home.file(FILE));
}

pub fn show(limit: usize, kind: Option<&str>, zone: &Zone) -> Outcome {
    let entries = audit::latest(limit, kind);
    let line = |entry: &Json| {
        let [kind, who, text] = ["kind", "who", "text"].map(|field| one_line(&json_text(&entry[field])));
        let times = entry.get("times").map(|times| format!(" ({times} times)")).unwrap_or_default();
        format!("{}  {kind:8}  {who}: {text}{times}", zone.iso(entry["time"].as_i64().unwrap_or(0)))
    };
    let text = entries.iter().map(line).collect::<Vec<_>>().join("\n");
    Outcome::done(if text.is_empty() { "Nothing is on record.".into() } else { text }, entries.into())
}

impl Command {
    /// Whether it changes something that leaves no entry by itself.
    pub(super) fn is_audited(&self) -> bool {
        matches!(
            self,
            Self::Flash { .. }
                | Self::Restore(_)
                | Self::Notes(NoteCommand::Store(..) | NoteCommand::Forget(_) | NoteCommand::Archive(..))
                | Self::Pins(super::PinCommand::Add(_) | super::PinCommand::Delete(_))
                | Self::Rule(RuleCommand::Add(_) | RuleCommand::Remove(_))
                | Self::Cron(
                    CronCommand::Save(..)
                        | CronCommand::Remove(_)
                        | CronCommand::Pause(_)
                        | CronCommand::Resume(_)
                        | CronCommand::TrustClock
                )
        )
    }
}

pub fn record(outcome: &Outcome) {
    owner(None).audit(if outcome.ok { Kind::Change } else { Kind::Refusal }, &outcome.text);
}
