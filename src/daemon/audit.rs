//! `audit`, and the entries for the owner's commands, which pass no errand.

use serde_json::Value as Json;

use super::command::owner;
use super::listing::{Listed, Printer};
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

pub(super) fn list(limit: usize, kind: Option<&str>, zone: &Zone, printer: &mut Printer) -> Listed {
    let line = |entry: &Json| {
        let [kind, who, text] =
            ["kind", "who", "text"].map(|field| one_line(&json_text(&entry[field])));
        let times = entry
            .get("times")
            .map(|times| format!(" ({times} times)"))
            .unwrap_or_default();
        format!(
            "{}  {kind:8}  {who}: {text}{times}",
            zone.iso(entry["time"].as_i64().unwrap_or(0))
        )
    };
    let earlier = audit::latest(limit, 0, kind, &mut |entry| {
        printer.item(&|| line(&entry), &|| entry.clone())
    })?;
    printer.end_list("Nothing is on record.")?;
    Ok(if earlier > 0 {
        format!(
            "{earlier} more came earlier; -n {} shows all.",
            earlier + limit
        )
    } else {
        String::new()
    })
}

impl Command {
    /// Whether it changes something that leaves no entry by itself.
    pub(super) fn is_audited(&self) -> bool {
        matches!(
            self,
            Self::Flash { .. }
                | Self::Restore(_)
                | Self::Notes(
                    NoteCommand::Store(..) | NoteCommand::Forget(_) | NoteCommand::Archive(..)
                )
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
    owner(None).audit(
        if outcome.ok {
            Kind::Change
        } else {
            Kind::Refusal
        },
        &outcome.text,
    );
}
