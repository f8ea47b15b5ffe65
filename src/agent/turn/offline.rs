//! How a turn ends when no trusted model answers: on what the grammar made of the message.

use super::Turn;
use crate::agent::local_model::Opinion;
use crate::commands::rows;
use crate::devices::Device;
use crate::language::{Trust, Understanding};
use crate::messages::conversation::{self, AgentNote};
use crate::messages::{self, Words};
use crate::providers::ChainError;

const NOTES_SHOWN: usize = 2;

impl<'a> Turn<'a> {
    /// The pinned fact and the notes to show in answer, where no trusted model can put them into words.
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
            self.recalled
                .fact_about(self.text)
                .map(messages::memory::fact_as_answer),
        );
        lines.extend(
            self.recalled
                .notes
                .iter()
                .take(NOTES_SHOWN)
                .map(messages::memory::note_as_answer),
        );
        lines
    }

    /// Ends the turn on the grammar's reading, as far as a local model has left it standing.
    pub(super) fn conclude(&mut self, opinion: Opinion<'a>) -> String {
        let notes = self.answering_notes();
        match opinion {
            Opinion::Unasked | Opinion::Agrees => {}
            Opinion::Prefers(understanding) => self.heard.understanding = understanding,
            Opinion::CannotTell => {
                return self.conclude(Opinion::Says(AgentNote::CannotTell.words()));
            }
            Opinion::Says(words) => {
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
                    .any(|action| action.device() == device.id)
            };
            intents.retain(|intent| intent.device().is_some_and(|device| !is_done(device)));
        }
        self.is_by_grammar =
            self.reply.said.is_empty() && !matches!(self.heard.understanding, Understanding::Talk);
        for note in notes {
            self.context.remark(note);
        }
        let agent = self.agent;
        let words = agent
            .plain
            .carry_out(&self.heard.understanding, self.context);
        let is_refused = matches!(self.heard.understanding, Understanding::Later);
        if is_refused && agent.executor.authorise(self.context, &rows::Get).is_ok() {
            // Whoever said "stop watering for the weekend" must hear that the pump is still running.
            let running = agent.gate.busy();
            for device in self
                .reader
                .sentence(self.text)
                .about(&|device| running.iter().any(|it| it.id == device.id))
            {
                agent.plain.tell_state(device, self.context);
            }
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
            Understanding::Do { .. }
                | Understanding::StopUntil { .. }
                | Understanding::Automate(..)
        );
        if is_unconfigured
            && !is_an_order
            && self.settings.direct
            && self.reader.sentence(self.text).is_prohibition()
        {
            self.context.remark(messages::receipts::nothing_switched());
            return Ok(String::new());
        }
        let has_answer = match (&error, &self.heard.understanding) {
            (ChainError::Cancelled, _) => false,
            (_, Understanding::Talk) => !self.answering_notes().is_empty(),
            // Whoever says hello to a silent model had better hear that it is down.
            (ChainError::Exhausted(faults), Understanding::Hello) => faults.is_empty(),
            _ => true,
        };
        if !has_answer || !self.settings.direct || self.reply.via.is_some() {
            return Err(self.explain(error));
        }
        self.agent.approvals.change_topic(&self.context.sender);
        Ok(self.conclude(Opinion::Unasked))
    }

    pub(super) fn explain(&self, error: ChainError) -> String {
        let ChainError::Exhausted(faults) = error else {
            return AgentNote::Stopped.words();
        };
        let opening = match (faults.is_empty(), self.reply.via.is_some()) {
            (true, _) => AgentNote::NoModelSetUp,
            (false, true) => AgentNote::ModelFailedMidway,
            (false, false) => AgentNote::NoModelAnswered,
        };
        let mut lines = vec![opening.words()];
        lines.extend(faults.iter().map(|fault| format!("  {}", fault.words())));
        if self.settings.direct {
            lines.push(conversation::plain_commands_work(&self.reader.devices));
        }
        lines.join("\n")
    }
}
