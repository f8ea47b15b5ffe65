//! Acting on what `language` understood, with no model's words in between.

use std::time::Duration;

use super::dialogue::{Dialogue, Heard};
use super::truth::NOTHING_SWITCHED;
use super::{Agent, commands};
use crate::base::duration::show;
use crate::devices::{Device, Value};
use crate::language::{Intent, Lexicon, Signal, TOGGLE, Trust, Understanding};
use crate::messages::Words;
use crate::policy::Manner;
use crate::tools::{Receipt, RequestContext, SetRequest};

const LATER: &str = "That is for another time or has a condition that I could not read; \"fan off in two hours\", \"pump off until Friday\" and \"pump on for 20s every day at 6\" work.";
pub(super) const LIMIT: &str = "That states a limit, which a message cannot set. To switch something now, give the exact value, like \"fan 60%\" or \"pump on for 5m\". To limit how long a device runs, give it max_on in the config.";

impl Heard<'_> {
    /// Whether no model could do better, so that it is answered without waiting for one.
    pub fn is_plain(&self) -> bool {
        use Understanding::{Ask, Do, Limit, StopUntil};
        self.is_answer
            || matches!(self.understanding, Do { trust: Trust::Plain, .. } | Ask { trust: Trust::Plain, .. } | Limit)
            // A model might work out the wrong end, or leave the pump running while it asks.
            || matches!(self.understanding, StopUntil { trust: Trust::Plain | Trust::Inferred, .. })
    }
}

impl Agent {
    /// English counts whatever the language, since our own questions are in it.
    pub(super) fn signal(&self, text: &str) -> Option<Signal> {
        self.settings()
            .lexicon()
            .signal(text)
            .or_else(|| Lexicon::english().signal(text))
    }

    /// Does what was understood, and returns what is to be said besides the receipts.
    pub(super) fn carry_out(
        &self,
        understanding: &Understanding,
        context: &mut RequestContext,
    ) -> String {
        match understanding {
            Understanding::Do { intents, trust } => {
                context.manner = if *trust == Trust::Doubtful {
                    Manner::Guess
                } else {
                    Manner::Words
                };
                let mut perform_all = || {
                    intents
                        .iter()
                        .for_each(|intent| self.perform(intent, context))
                };
                match intents.len() > 1 && intents.iter().all(|intent| self.makes_safe(intent)) {
                    true => self.controls.gate.while_making_safe(perform_all),
                    false => perform_all(),
                }
                String::new()
            }
            Understanding::StopUntil {
                devices,
                trust,
                end,
            } => self.stop_until(devices, *trust, end, context),
            Understanding::Limit => refuse(LIMIT, context),
            Understanding::Ask { question, .. } => question.words(),
            Understanding::Cannot(reason) => refuse(&reason.words(), context),
            Understanding::Later => refuse(LATER, context),
            Understanding::Note(text) => {
                let arguments = [("text".into(), (*text).into())].into_iter().collect();
                if self.controls.admits(context, "memory_store")
                    && let Some(tool) = self
                        .tools
                        .iter()
                        .find(|tool| tool.spec().name == "memory_store")
                {
                    // Its receipt says how that went. With an attachment, the words are not the person's alone.
                    let _ = match context.untrusted_source {
                        Some(_) => self.controls.call(&**tool, &arguments, context),
                        None => tool.run(&arguments, context),
                    };
                }
                String::new()
            }
            Understanding::Hello => format!(
                "Hello. Try {}.",
                commands::examples(&self.controls.devices())
            ),
            Understanding::Thanks => "Any time.".into(),
            Understanding::Talk => String::new(),
        }
    }

    /// Whether `text` is like "release the pump", for an output that is held. If so, it is released.
    pub(super) fn release_in_words(&self, text: &str, context: &mut RequestContext) -> bool {
        let Some((_, name)) = text
            .split_once(' ')
            .filter(|(verb, _)| verb.eq_ignore_ascii_case("release"))
        else {
            return false;
        };
        let (devices, name) = (self.controls.devices(), name.trim_end_matches(['.', '!']));
        let is_held = |device: &&Device| {
            let guarding = self.controls.gate.read(device).guarding;
            guarding.held.is_some() || guarding.tripped
        };
        let Some(device) = devices
            .named(name.strip_prefix("the ").unwrap_or(name))
            .filter(is_held)
        else {
            return false;
        };
        self.controls.approvals.change_topic(&context.sender);
        self.controls.change(
            SetRequest {
                device: &device.id,
                value: "release",
                hold: None,
            },
            context,
        );
        true
    }

    /// Whether it puts an output into its safe state, for good or for a time.
    fn makes_safe(&self, intent: &Intent) -> bool {
        matches!(intent, Intent::Set { device, value, .. }
            if self.controls.is_towards_safety(SetRequest { device: &device.id, value, hold: None }))
    }

    fn perform(&self, intent: &Intent, context: &mut RequestContext) {
        match intent {
            Intent::Set {
                device,
                value,
                hold,
            } => {
                let value = if value == TOGGLE {
                    self.opposite(device)
                } else {
                    Some(value.as_str())
                };
                let wish = |value| SetRequest {
                    device: &device.id,
                    value,
                    hold: *hold,
                };
                match value {
                    Some(value) => self.controls.change(wish(value), context),
                    None => {
                        let text =
                            format!("{}: its state is unknown; say on or off", device.title());
                        self.controls.reject(wish(TOGGLE), text, context)
                    }
                };
            }
            Intent::Get(device) => self.tell_state(device, context),
            Intent::WritePin { pin, value } => drop(self.controls.write_pin(pin, value, context)),
            Intent::ReadPin(pin) => drop(self.controls.read_pin(pin, context)),
        }
    }

    pub(super) fn tell_state(&self, device: &Device, context: &mut RequestContext) {
        if self.controls.admits(context, "device_get") {
            context.record(self.controls.read(device));
        }
    }

    fn opposite(&self, device: &Device) -> Option<&'static str> {
        let is_off = matches!(
            self.controls.gate.read(device).value?,
            Value::Off | Value::Number(0.0)
        );
        Some(if is_off { "on" } else { "off" })
    }
}

/// As a rule or a schedule stores it.
pub fn by_id(device: &Device, value: &str, hold: Option<Duration>) -> String {
    format!(
        "{} {value}{}",
        device.id,
        hold.map(|hold| format!(" for {}", show(hold)))
            .unwrap_or_default()
    )
}

fn refuse(reason: &str, context: &mut RequestContext) -> String {
    context.record(Receipt::Remark(NOTHING_SWITCHED.into()));
    reason.into()
}

/// The context that the next message will have, once `heard` has been dealt with.
pub fn dialogue_after(
    heard: &Heard,
    text: &str,
    dialogue: &Dialogue,
    receipts: &[Receipt],
) -> Dialogue {
    if matches!(heard.understanding, Understanding::Ask { .. }) {
        return dialogue.awaiting(text, heard.is_answer);
    }
    let devices = |wanted: fn(&&Receipt) -> bool| -> Vec<String> {
        receipts
            .iter()
            .filter(wanted)
            .filter_map(Receipt::device)
            .map(String::from)
            .collect()
    };
    let changed = devices(|receipt| matches!(receipt, Receipt::Action(_)));
    // Readings that were only added beside an answer are not what the person spoke of.
    let was_asked_for = matches!(
        heard.understanding,
        Understanding::Do {
            trust: Trust::Plain,
            ..
        }
    );
    let topic = match heard.understanding {
        Understanding::Thanks => dialogue.topic.clone(),
        _ if changed.is_empty() && was_asked_for => devices(|_| true),
        _ => changed,
    };
    Dialogue {
        topic,
        open: Vec::new(),
    }
}
