//! Plain commands: sentences that the grammar in `language` understands, translated into commands with no model.

mod for_later;
mod inquiries;

use std::sync::{Arc, Mutex};

use super::AgentParts;
use super::dialogue::Dialogue;
use super::reader::SentenceReader;
use super::settings::LiveSettings;
use crate::automation::rules::Rules;
use crate::base::sync::lock;
use crate::commands::{Command, Executor, RequestContext, rows};
use crate::devices::{Device, Value};
use crate::gate::Gate;
use crate::language::{Clarification, Gap, Intent, TOGGLE, Trust, Understanding};
use crate::messages::conversation::{self, AgentNote};
use crate::messages::{self, Words};
use crate::policy::AskedBy;
use crate::tools::{self, CommandTool};

/// Carries out what the grammar has understood.
pub struct PlainCommands {
    executor: Arc<Executor>,
    gate: Arc<Gate>,
    rules: Arc<Rules>,
    settings: LiveSettings,
    /// Built when first needed, as `get` and `set` never need it.
    reader: Mutex<Option<Arc<SentenceReader>>>,
}

impl PlainCommands {
    pub fn new(parts: &AgentParts, settings: LiveSettings) -> Self {
        Self {
            executor: parts.executor.clone(),
            gate: parts.gate.clone(),
            rules: parts.rules.clone(),
            settings,
            reader: Mutex::default(),
        }
    }

    pub fn reader(&self) -> Arc<SentenceReader> {
        let (devices, languages) = (self.gate.devices(), self.settings.get().languages.clone());
        let mut reader = lock(&self.reader);
        reader.take_if(|reader| !reader.is_for(&devices, &languages));
        let gate = self.gate.clone();
        let present = move |device: &Device| Some(gate.read(device));
        reader
            .get_or_insert_with(|| {
                Arc::new(SentenceReader::new(
                    devices,
                    languages,
                    Box::new(present),
                    self.executor.clone(),
                ))
            })
            .clone()
    }

    /// Whether `text` is a plain order that only puts outputs into their safe state, for good.
    pub fn only_makes_safe(&self, text: &str) -> bool {
        let is_safe = |intent: &Intent| self.executor.is_towards_safety(&as_command(intent));
        matches!(&self.reader().hear(text.trim(), &Dialogue::default()).understanding,
            Understanding::Do { intents, trust: Trust::Plain } if intents.iter().all(is_safe))
    }

    /// Does what was understood, and returns what is to be said besides the receipts.
    pub fn carry_out(&self, understanding: &Understanding, context: &mut RequestContext) -> String {
        let reason_for_nothing = match understanding {
            Understanding::Do { intents, trust } => {
                self.perform(intents, *trust, context);
                return String::new();
            }
            Understanding::StopUntil {
                devices,
                trust,
                end,
            } => {
                self.stop_until(devices, *trust, end, context);
                return String::new();
            }
            Understanding::Automate(request, trust) => {
                return self.automate(request, *trust, context);
            }
            Understanding::Ask {
                question: question @ Clarification::Automation(Gap::WhichEntry(entries)),
                ..
            } => return self.ask_which(entries, &question.words(), context),
            Understanding::Note(text) => {
                self.save_note(text, context);
                return String::new();
            }
            Understanding::Inquiry { inquiry, .. } => return self.answer(inquiry, context),
            Understanding::MaybeNote(text) => {
                context.asked_by = AskedBy::Guess;
                self.save_note(text, context);
                return String::new();
            }
            Understanding::Ask { question, .. } => return question.words(),
            Understanding::Hello => return conversation::hello(&self.gate.devices()),
            Understanding::Thanks => return AgentNote::Welcome.words(),
            Understanding::Talk => return String::new(),
            Understanding::Limit => AgentNote::StatesALimit.words(),
            Understanding::Later => AgentNote::ForLater.words(),
            Understanding::Cannot(reason) => reason.words(),
        };
        context.remark(messages::receipts::nothing_switched());
        reason_for_nothing
    }

    fn perform(&self, intents: &[Intent], trust: Trust, context: &mut RequestContext) {
        context.asked_by = if trust == Trust::Doubtful {
            AskedBy::Guess
        } else {
            AskedBy::Words
        };
        let translate = |intent: &Intent| match intent {
            Intent::Set {
                device,
                value,
                hold,
            } if value == TOGGLE => Command::set(&device.id, self.opposite(device), *hold),
            _ => as_command(intent),
        };
        self.executor
            .perform_all(context, &intents.iter().map(translate).collect::<Vec<_>>());
    }

    /// Adds the device's reading to the receipts.
    pub fn tell_state(&self, device: &Device, context: &mut RequestContext) {
        self.executor.perform_all(
            context,
            &[Command::Get {
                device: device.id.clone(),
            }],
        );
    }

    /// If the state is unknown it stays "toggle", which `set` refuses with that reason.
    fn opposite(&self, device: &Device) -> &'static str {
        match self.gate.read(device).value {
            None => TOGGLE,
            Some(Value::Off | Value::Number(0.0)) => "on",
            Some(_) => "off",
        }
    }

    /// Its receipt says how that went.
    fn save_note(&self, text: &str, context: &mut RequestContext) {
        let command = Command::StoreNote {
            text: text.into(),
            category: None,
            scope: None,
        };
        if context.untrusted_source.is_none() {
            return self.executor.perform_all(context, &[command]);
        }
        // With an attachment the words are not the person's alone, so they are treated as a model's call would be.
        let tool = CommandTool::new(&rows::StoreNote, &self.executor, &self.gate);
        let _ = tools::call(&self.executor, &tool, &command.arguments(), context);
    }
}

fn as_command(intent: &Intent) -> Command {
    match intent {
        Intent::Set {
            device,
            value,
            hold,
        } => Command::set(&device.id, value, *hold),
        Intent::Get(device) => Command::Get {
            device: device.id.clone(),
        },
        Intent::WritePin { pin, value } => Command::WritePin {
            pin: pin.to_string(),
            value: value.to_string(),
        },
        Intent::ReadPin(pin) => Command::ReadPin {
            pin: pin.to_string(),
        },
    }
}
