//! The one way down for every command, and the usual ways back.

use std::collections::BTreeSet;

use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::receipt::Receipt;
use super::reply::Reply;
use super::response::Response;
use super::{Command, outputs, record, safety};
use crate::base::message::Outcome;
use crate::devices::Devices;
use crate::events::StopCause;
use crate::messages::{Words, in_english};
use crate::policy::{AskedBy, Role};

/// Whether `commands` set all the outputs that "everything off" means.
fn is_everything(commands: &[Command], devices: &Devices) -> bool {
    let set: BTreeSet<&str> = commands
        .iter()
        .filter_map(|command| match command {
            Command::Set { device, .. } => Some(device.as_str()),
            _ => None,
        })
        .collect();
    let mut meant = devices
        .iter()
        .filter(|it| it.is_part_of_everything())
        .peekable();
    meant.peek().is_some() && meant.all(|device| set.contains(device.id.as_str()))
}

impl Executor {
    /// Checks the sender's rights, runs `command`, and records what came of it. A change or a refusal goes to the audit
    /// log, and as a receipt into `context`.
    ///
    /// A handler may store or audit what it words, so it runs in English. What it has for the person is [`Bilingual`].
    ///
    /// [`Bilingual`]: crate::messages::Bilingual
    pub fn execute(
        &self,
        context: &mut RequestContext,
        command: &Command,
    ) -> Result<Response, Error> {
        let _english = in_english();
        let result = match self.authorise(context, command.spec()) {
            Ok(()) => command.run_handler(self, context),
            Err(denial) => Err(Error::Denied(denial)),
        };
        record::record(self, context, command, &result);
        result
    }

    /// As [`Self::execute`], where the reply is made of receipts: what was read becomes a receipt too.
    pub fn perform(
        &self,
        context: &mut RequestContext,
        command: &Command,
    ) -> Result<Response, Error> {
        let result = self.execute(context, command);
        match &result {
            Ok(Response::Readings(readings)) => {
                for (device, reading) in readings.iter() {
                    context.record(Receipt::reading(device, reading));
                }
            }
            Ok(Response::PinReading(reading)) => context.record(Receipt::pin_reading(reading)),
            _ => {}
        }
        result
    }

    /// Performs the commands of one sentence or one schedule. If all of them switch outputs off, no rule may switch one
    /// on between two of them. If that is everything, the routines stop too.
    pub fn perform_all(&self, context: &mut RequestContext, commands: &[Command]) {
        let may_stop_routines =
            context.sender.role >= Role::Member && context.asked_by != AskedBy::Guess;
        let mut perform_each = || {
            for command in commands {
                // Each has left its receipt, and a refusal does not hold up the next.
                let _ = self.perform(context, command);
            }
        };
        let are_all_safe =
            commands.len() > 1 && commands.iter().all(|it| outputs::sets_safe_state(self, it));
        match &self.parts.gate {
            Some(gate) if are_all_safe => {
                let stopped = self
                    .routines()
                    .ok()
                    .filter(|_| may_stop_routines && is_everything(commands, &gate.devices()));
                stopped.inspect(|routines| routines.stop_all(StopCause::Safe));
                gate.while_making_safe(perform_each);
                stopped.inspect(|routines| routines.await_rest());
            }
            _ => perform_each(),
        }
    }

    /// Executes `command`, and words what came of it for a person and for a program.
    pub fn run(&self, context: &mut RequestContext, command: &Command) -> Outcome {
        let result = self.execute(context, command);
        self.present(context, result)
    }

    /// The text and the JSON of `result`. After an emergency stop, this waits for the outputs to confirm it.
    pub fn present(
        &self,
        context: &mut RequestContext,
        result: Result<Response, Error>,
    ) -> Outcome {
        let has_action = context.actions().next().is_some();
        match result {
            // Whatever comes of an answer has the form of a reply.
            Err(error @ Error::Approval(_)) if !has_action => Reply::failed(error.words()).into(),
            Err(error) if !has_action => Outcome::failed(error.words()),
            Ok(Response::Readings(readings)) => readings.to_outcome(),
            Ok(Response::Stopped) => safety::confirm_stop(self),
            Ok(Response::Report(report)) => Outcome {
                ok: report.is_ok(),
                text: report.words(),
                json: report.to_json(),
            },
            result => Reply::of_result(context, &result).with_verdict(),
        }
    }

    /// As [`Self::run`], in the form of a reply in a conversation.
    pub fn reply(&self, context: &mut RequestContext, command: &Command) -> Reply {
        let result = self.perform(context, command);
        self.present_as_reply(context, result)
    }

    /// As [`Self::present`], in the form of a reply in a conversation.
    pub fn present_as_reply(
        &self,
        context: &mut RequestContext,
        result: Result<Response, Error>,
    ) -> Reply {
        let has_action = context.actions().next().is_some();
        match result {
            Err(error) if !has_action => Reply::failed(error.words()),
            Ok(Response::Stopped | Response::Report(_)) => self.present(context, result).into(),
            result => Reply::of_result(context, &result),
        }
    }
}
