//! How a person's turn opens: who the agent is to be, and as much of the past as the model at hand has room for.

use std::sync::Arc;

use super::{Brief, Turn};
use crate::agent::{Agent, prompt, scheduled};
use crate::automation::schedules::is_scheduled;
use crate::base::message::Message;
use crate::base::sync::lock;
use crate::base::text::{quoted, suggest};
use crate::events::AlertCause;
use crate::policy::{Sender, is_listed};
use crate::providers::{Provider, ProviderError, Requester};
use crate::tools::Tool;

/// For the framing of the system text, the `<context>` block and the message.
const FRAMING_BYTES: usize = 240;

impl Agent {
    pub(super) fn brief(&self, sender: &Sender, hint: Option<String>) -> Brief {
        let (settings, bots) = (self.settings(), self.controls.bots());
        let (persona, faults) = settings.personas.prompt(sender);
        faults.into_iter().for_each(|fault| self.report_once(fault));
        let uses = |tool| bots.permit(sender, tool).is_ok();
        let knows_devices = ["device_get", "device_set", "device_history", "rule_add"]
            .into_iter()
            .any(uses);
        Brief {
            system: prompt::system(knows_devices.then(|| self.controls.devices()).as_deref())
                + &persona,
            model: hint.or_else(|| self.model_of(sender)),
            most_steps: settings.max_iterations,
            is_nested: false,
        }
    }

    /// Only a turn can tell, since a toolkit's tools may come from a server.
    pub(in crate::agent) fn check_tool_list(
        &self,
        whose: &str,
        list: &[String],
        tools: &[Arc<dyn Tool>],
    ) {
        let names: Vec<String> = tools.iter().map(|tool| tool.spec().name).collect();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        for entry in list {
            if !names
                .iter()
                .any(|name| is_listed(std::slice::from_ref(entry), name))
            {
                let remedy = suggest(entry, &names);
                self.report_once(format!(
                    "The {whose} lists {}, which is no tool; {remedy}",
                    quoted(entry)
                ));
            }
        }
    }

    fn report_once(&self, fault: String) {
        let mut reported = lock(&self.reported);
        if !reported.contains(&fault) {
            reported.truncate(32);
            reported.insert(0, fault.clone());
            self.controls.bus.alert(AlertCause::Config, fault);
        }
    }
}

impl Turn<'_> {
    pub(super) fn check_tool_list(&self) {
        let bots = self.agent.controls.bots();
        let Some(bot) = self
            .context
            .sender
            .bot()
            .and_then(|name| bots.find(name).ok())
        else {
            return;
        };
        self.agent.check_tool_list(
            &format!("bot {}", bot.name),
            bot.tools.as_deref().unwrap_or_default(),
            &self.tools,
        );
    }

    /// Reads the clock and the devices, once, so that the turn's requests share their start.
    pub(super) fn look_around(&mut self) {
        let (agent, text) = (self.agent, self.text);
        let gate = agent
            .controls
            .permits(self.context, "device_get")
            .is_ok()
            .then_some(&*agent.controls.gate);
        self.situation = prompt::situation(
            &self.reader.sentence(text),
            &agent.settings().zone.now(),
            gate,
        );
    }

    /// The bytes that `model` has for the past.
    pub(super) fn room_in(&self, model: &dyn Provider) -> usize {
        let fixed =
            self.brief.system.len() + self.situation.len() + self.text.len() + FRAMING_BYTES;
        model.room().saturating_sub(self.offered_bytes + fixed)
    }

    /// The history and the person's message, as they go to `model` ahead of what this turn has added.
    pub(super) fn opening(
        &mut self,
        model: &dyn Provider,
        caller: Requester,
    ) -> Result<Vec<Message>, ProviderError> {
        if self.brief.is_nested {
            return Ok(vec![Message::User(self.text.into())]);
        }
        let (agent, sender, room) = (self.agent, &self.context.sender, self.room_in(model));
        if self.backdrop.overflows(room) && !std::mem::replace(&mut self.has_summarised, true) {
            agent.summarise_now(sender, &mut self.backdrop, room, model, caller)?;
        }
        let past = agent.fitted(&self.backdrop, room);
        let mut newest = format!(
            "<context>\n{}{past}</context>\n{}",
            self.situation, self.text
        );
        if is_scheduled(sender) {
            newest += &format!("\n{}", scheduled::NOTE);
        }
        let opening = [self.backdrop.history.as_slice(), &[Message::User(newest)]].concat();
        opening
            .iter()
            .for_each(|message| self.context.notice_untrusted(message.text()));
        Ok(opening)
    }
}
