//! `rule_add`, `rule_list` and `rule_remove`. A change is read back by our own code, and waits for a yes.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::adapters::outcome;
use super::receipt::Fate;
use super::{
    Action, Controls, Mistake, Receipt, RequestContext, Tool, is_in_person, only, required,
};
use crate::automation::rules::RuleProposal;
use crate::base::message::{Arguments, ToolSpec};
use crate::base::text::{json_text, shorten};
use crate::messages::Words;
use crate::policy::{Level, Pending, Role, Sender};

const LONGEST_LIST: usize = 6000;

/// A turn that a rule or a schedule began has nobody to agree, and could multiply.
fn may_edit(sender: &Sender) -> bool {
    sender.role >= Role::Member && is_in_person(sender)
}

fn refuse(reason: &str, context: &mut RequestContext) -> String {
    context.failed(format!("No rule was changed: {reason}"))
}

impl Controls {
    fn may_change_rules(&self, sender: &Sender, switches: bool) -> Result<(), String> {
        sender.require(Role::Member, "change rules")?;
        if !may_edit(sender) {
            return Err("this turn was not begun by a person".into());
        }
        if switches && self.autonomy().level == Level::Readonly {
            return Err("autonomy is readonly, so words switch nothing; use `pinward rule`".into());
        }
        if switches {
            self.bots().permit(sender, "device_set")
        } else {
            Ok(())
        }
    }

    /// Reads a new rule back, and leaves it to wait for a yes. An error is about the rule's text.
    pub fn propose_rule(
        &self,
        text: &str,
        context: &mut RequestContext,
    ) -> Result<String, Mistake> {
        if let Err(reason) = self
            .may_change_rules(&context.sender, false)
            .and(self.permits(context, "rule_add"))
        {
            return Ok(refuse(&reason, context));
        }
        let proposal = self
            .rules
            .propose(text, &context.sender)
            .map_err(|error| Mistake::Invalid(error.words()))?;
        let question = format!("New rule: {}", proposal.words().trim_end_matches('.'));
        self.await_yes(json!({"add": proposal.text}), question, &proposal, context)
    }

    fn await_yes(
        &self,
        value: Json,
        text: String,
        rule: &RuleProposal,
        context: &mut RequestContext,
    ) -> Result<String, Mistake> {
        let switches = rule.switches;
        let permitted = if switches {
            self.permits(context, "device_set")
        } else {
            Ok(())
        };
        if let Err(reason) = self
            .may_change_rules(&context.sender, switches)
            .and(permitted)
        {
            return Ok(refuse(&reason, context));
        }
        if let Some(earlier) = context.actions().find(|action| action.value == value) {
            return Err(Mistake::repeated(&earlier.text));
        }
        let (fate, mut text) = self.ask_to_automate(
            json!({"rule": value, "switches": switches}),
            text,
            &rule.outputs,
            context,
        );
        // A read-back is whole sentences, so the question that follows it needs a subject of its own.
        if let (
            Some(_),
            Fate::Pending {
                text: read_back, ..
            },
        ) = (value.get("add"), &fate)
        {
            text = text.replacen(read_back, &format!("{read_back}. This rule"), 1);
        }
        self.record(
            Action {
                device: "rule".into(),
                value,
                hold: None,
                fate,
                text,
            },
            context,
        )
        .for_model()
    }

    /// Carries out a request that was agreed to, if it is about a rule.
    pub(super) fn settle_rule(
        &self,
        pending: &Pending,
        context: &mut RequestContext,
    ) -> Option<bool> {
        let (change, asker) = (pending.action.get("rule")?, &pending.asker);
        let done = self
            .may_change_rules(asker, pending.action["switches"] == true)
            .and_then(|()| {
                match change.get("add") {
                    Some(text) => self
                        .rules
                        .add(&json_text(text), asker)
                        .map(|added| added.words()),
                    None => self
                        .rules
                        .remove(&json_text(&change["remove"]), asker)
                        .map(|removed| removed.words()),
                }
                .map_err(|error| error.words())
            });
        let ok = done.is_ok();
        context.record(Receipt::Deed {
            ok,
            text: done.unwrap_or_else(|reason| reason),
        });
        Some(ok)
    }
}

pub struct Add(pub Arc<Controls>);

impl Tool for Add {
    fn spec(&self) -> ToolSpec {
        let examples = "Act on a condition. Examples: when soil < 30 then pump on for 20s at most once every 1h unless \
                        tank is off; when air < 19 until 21 and between sunset and 06:00 then heater on; when door is \
                        on for 5m then notify \"text\"";
        let mut spec = ToolSpec::new(
            "rule_add",
            examples,
            json!({"text": {"type": "string"}}),
            &["text"],
        );
        let wiring = self.0.gate.wiring();
        if wiring
            .devices
            .iter()
            .any(|device| wiring.is_forecast(device))
        {
            spec.description += "; when rain is due then pump off (bars other rules and schedules)";
        }
        spec
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        may_edit(sender) && !self.0.devices().is_empty()
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        let text = only(arguments, &["text"])
            .map_err(Mistake::Invalid)
            .and_then(|()| required(arguments, "text"));
        let result = text.and_then(|text| self.0.propose_rule(&text, context));
        // The model may say "Done" all the same.
        if let Err(Mistake::Invalid(reason)) = &result {
            context.record(Receipt::Deed {
                ok: false,
                text: format!("No rule was added: {reason}"),
            });
        }
        result
    }
}

pub struct List(pub Arc<Controls>);

impl Tool for List {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("rule_list", "List rules.", json!({}), &[])
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        sender.role >= Role::Member && self.0.rules.has_any()
    }

    fn run(&self, _: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        context
            .sender
            .require(Role::Member, "read rules")
            .map_err(|reason| context.refuse(reason))?;
        Ok(shorten(&outcome(self.0.rules.list()).text, LONGEST_LIST))
    }
}

pub struct Remove(pub Arc<Controls>);

impl Tool for Remove {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(
            "rule_remove",
            "Delete a rule.",
            json!({"id": {"type": "string"}}),
            &["id"],
        )
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        may_edit(sender) && self.0.rules.has_any()
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        let id = required(arguments, "id")?;
        if let Err(reason) = context.sender.require(Role::Member, "remove this rule") {
            return Ok(refuse(&reason, context));
        }
        match self.0.rules.propose_removal(&id, &context.sender) {
            Ok(rule) => {
                let question = format!("Removing rule {} ({})", id.trim(), rule.words());
                self.0
                    .await_yes(json!({"remove": id.trim()}), question, &rule, context)
            }
            Err(error) => Ok(refuse(&error.words(), context)),
        }
    }
}
