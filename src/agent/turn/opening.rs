//! How a person's turn opens: who the agent is to be, and as much of the past as the model at hand has room for.

use super::{Instructions, Turn};
use crate::agent::{Agent, prompt};
use crate::base::message::Message;
use crate::commands::rows;
use crate::policy::Sender;
use crate::providers::{Provider, ProviderError, Requester};

/// Without it, a model takes "remind me to ..." for a request to make a schedule.
const SCHEDULED: &str =
    "(This is a scheduled run, and its time has come. Do it now. Nobody can answer a question.)";
/// For the framing of the system text, the `<context>` block and the message.
const FRAMING_BYTES: usize = 240;

/// The system prompt and the model for a turn of `sender`. `hint` is a model that the message itself asks for.
pub(super) fn instructions(
    agent: &Agent,
    sender: &Sender,
    hint: Option<String>,
) -> Instructions<'static> {
    let (settings, bots) = (agent.settings.get(), agent.policy.bots());
    let (persona, faults) = settings.personas.prompt(sender);
    for fault in faults {
        agent.toolbox.report_once(fault);
    }
    let uses = |tool| bots.permit(sender, tool).is_ok();
    let knows_devices = ["device_get", "device_set", "device_history", "rule_add"]
        .into_iter()
        .any(uses);
    Instructions {
        system: prompt::system(knows_devices.then(|| agent.gate.devices()).as_deref()) + &persona,
        model: hint.or_else(|| agent.models.of(sender)),
        most_steps: settings.max_iterations,
        is_nested: false,
        grounds: None,
    }
}

impl Turn<'_> {
    pub(super) fn check_tool_list(&self) {
        let bots = self.agent.policy.bots();
        let Some(bot) = self
            .context
            .sender
            .bot()
            .and_then(|name| bots.find(name).ok())
        else {
            return;
        };
        self.agent.toolbox.check_list(
            &format!("bot {}", bot.name),
            bot.tools.as_deref().unwrap_or_default(),
            &self.tools,
        );
    }

    /// Reads the clock and the devices. It is done once, so that all of the turn's requests begin alike.
    pub(super) fn read_situation(&mut self) {
        let may_read = self
            .agent
            .executor
            .authorise(self.context, &rows::Get)
            .is_ok();
        let gate = may_read.then_some(&*self.agent.gate);
        self.situation = prompt::situation(
            &self.reader.sentence(self.text),
            &self.settings.zone.now(),
            gate,
        );
    }

    /// The bytes that `model` has for the past.
    pub(super) fn room_in(&self, model: &dyn Provider) -> usize {
        let fixed =
            self.instructions.system.len() + self.situation.len() + self.text.len() + FRAMING_BYTES;
        model.room().saturating_sub(self.offered_bytes + fixed)
    }

    /// The history and the person's message, as they go to `model` ahead of what this turn has added.
    pub(super) fn opening(
        &mut self,
        model: &dyn Provider,
        requester: Requester,
    ) -> Result<Vec<Message>, ProviderError> {
        if self.instructions.is_nested {
            return Ok(vec![Message::User(self.text.into())]);
        }
        let (agent, sender, room) = (self.agent, &self.context.sender, self.room_in(model));
        if model.is_trusted()
            && self.recalled.overflows(room)
            && !std::mem::replace(&mut self.has_summarised, true)
        {
            agent
                .past
                .summarise_now(sender, &mut self.recalled, room, model, requester)?;
        }
        let past = agent.past.fitted(&self.recalled, room);
        let mut newest = format!(
            "<context>\n{}{past}</context>\n{}",
            self.situation, self.text
        );
        if sender.is_scheduled() {
            newest += &format!("\n{SCHEDULED}");
        }
        let opening = [self.recalled.history.as_slice(), &[Message::User(newest)]].concat();
        opening
            .iter()
            .for_each(|message| self.context.notice_untrusted(message.text()));
        Ok(opening)
    }
}
