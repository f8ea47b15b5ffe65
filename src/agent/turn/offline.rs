//! How a turn ends when no capable model answers: on what the grammar made of the message.

use super::{STOPPED, Turn};
use crate::agent::commands;
use crate::agent::compact::Opinion;
use crate::agent::truth;
use crate::base::text::one_line;
use crate::devices::Device;
use crate::language::{Trust, Understanding};
use crate::messages::Words;
use crate::providers::ChainError;
use crate::tools::Receipt;

const NOTES_SHOWN: usize = 2;

impl<'a> Turn<'a> {
    /// The pinned fact and the notes to show in answer, where no capable model can put them into words.
    pub(super) fn answering_notes(&self) -> Vec<String> {
        let is_read = matches!(
            self.heard.understanding,
            Understanding::Talk
                | Understanding::Do {
                    trust: Trust::Inferred,
                    ..
                }
        );
        if !is_read || !self.reader.sentence(self.text).is_question() {
            return Vec::new();
        }
        let mut lines = Vec::from_iter(
            self.backdrop
                .pinned_about(self.text)
                .map(|fact| format!("Pinned: {fact}")),
        );
        for note in self.backdrop.notes.iter().take(NOTES_SHOWN) {
            lines.push(format!("Note {}: {}", note.id, one_line(&note.text)));
        }
        lines
    }

    /// Ends the turn on the grammar's reading, as far as a tiny model has left it standing.
    pub(super) fn conclude(&mut self, opinion: Opinion<'a>) -> String {
        let notes = self.answering_notes();
        match opinion {
            Opinion::Unasked | Opinion::Agrees => {}
            Opinion::Prefers(understanding) => self.heard.understanding = understanding,
            Opinion::Says(words) => {
                let words = truth::sanitise(&words);
                self.reply.said = self.said_with(&words);
                return words;
            }
        }
        // Another provider may have done some of the work before it failed.
        if self.context.actions().next().is_some() {
            let Understanding::Do {
                intents,
                trust: Trust::Plain | Trust::Inferred,
            } = &mut self.heard.understanding
            else {
                return String::new();
            };
            let is_done = |device: &Device| {
                self.context
                    .actions()
                    .any(|action| action.device == device.id)
            };
            intents.retain(|intent| intent.device().is_some_and(|device| !is_done(device)));
        }
        self.is_ours =
            self.reply.said.is_empty() && !matches!(self.heard.understanding, Understanding::Talk);
        notes
            .into_iter()
            .for_each(|note| drop(self.context.record(Receipt::Remark(note))));
        let proposed = self.agent.propose_timed(self.text, self.context);
        let is_refused =
            proposed.is_none() && matches!(self.heard.understanding, Understanding::Later);
        let words = proposed.unwrap_or_else(|| {
            self.agent
                .carry_out(&self.heard.understanding, self.context)
        });
        if is_refused
            && self
                .agent
                .controls
                .permits(self.context, "device_get")
                .is_ok()
        {
            // Whoever said "stop watering for the weekend" must hear that the pump is still running.
            let running = self.agent.controls.gate.busy();
            let named = self
                .reader
                .sentence(self.text)
                .about(&|device| running.iter().any(|it| it.id == device.id));
            named
                .into_iter()
                .for_each(|device| self.agent.tell_state(device, self.context));
        }
        self.reply.said = self.said_with(&words);
        words
    }

    /// With every provider down, the grammar's reading is the best there is.
    pub(super) fn without_model(&mut self, error: ChainError) -> Result<String, String> {
        let is_unconfigured = matches!(&error, ChainError::Exhausted(faults) if faults.is_empty());
        // With a duration, a prohibition is an order to stay off.
        let is_an_order = matches!(
            self.heard.understanding,
            Understanding::Do { .. } | Understanding::StopUntil { .. }
        );
        if is_unconfigured
            && !is_an_order
            && self.agent.settings().direct
            && self.reader.sentence(self.text).is_prohibition()
        {
            self.context
                .record(Receipt::Remark(truth::NOTHING_SWITCHED.into()));
            return Ok(String::new());
        }
        let has_answer = match (&error, &self.heard.understanding) {
            (ChainError::Cancelled, _) => false,
            (_, Understanding::Talk) => !self.answering_notes().is_empty(),
            // Whoever says hello to a silent model had better hear that it is down.
            (ChainError::Exhausted(faults), Understanding::Hello) => faults.is_empty(),
            _ => true,
        };
        if !has_answer || !self.agent.settings().direct || self.reply.via.is_some() {
            return Err(self.explain(error));
        }
        self.agent
            .controls
            .approvals
            .change_topic(&self.context.sender);
        Ok(self.conclude(Opinion::Unasked))
    }

    pub(super) fn explain(&self, error: ChainError) -> String {
        let ChainError::Exhausted(faults) = error else {
            return STOPPED.into();
        };
        let opening = match (faults.is_empty(), self.reply.via.is_some()) {
            (true, _) => {
                "That needs a model, and none is set up; add a [[providers]] entry to the config."
            }
            (false, true) => "The model failed before it had finished.",
            (false, false) => "That needs a model, and none answered.",
        };
        let mut text = faults.iter().fold(opening.to_string(), |text, fault| {
            format!("{text}\n  {}", fault.words())
        });
        if self.agent.settings().direct {
            text += &format!(
                "\nPlain commands work without one: {}.",
                commands::examples(&self.reader.devices)
            );
        }
        text
    }
}
