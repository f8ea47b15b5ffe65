//! Which model answers in a conversation: a hint in the message, else `/model`'s choice, else the bot's own.
//!
//! A choice spends the owner's money. So a member picks among what the config names, and only the owner goes beyond.

use std::sync::Arc;

use super::AgentParts;
use crate::base::message::Progress;
use crate::messages::Words;
use crate::messages::conversation::{ModelChoice, ModelProblem};
use crate::policy::{Policy, Role, Sender};
use crate::providers::{HINT, ReliableProvider, Requester};
use crate::store::Conversations;

/// Knows each conversation's model. A result of `None` means the usual providers, in the config's order.
pub struct ModelChooser {
    providers: Arc<ReliableProvider>,
    conversations: Conversations,
    policy: Arc<Policy>,
}

impl ModelChooser {
    pub fn new(parts: &AgentParts) -> Self {
        Self {
            providers: parts.providers.clone(),
            conversations: parts.conversations.clone(),
            policy: parts.policy.clone(),
        }
    }

    /// If the store fails it raises an alert, and the usual model answers.
    fn chosen(&self, sender: &Sender) -> Option<String> {
        self.conversations
            .chosen_model(&sender.conversation)
            .ok()
            .flatten()
    }

    fn of_bot(&self, sender: &Sender) -> Option<String> {
        self.policy.bots().find(sender.bot()?).ok()?.model.clone()
    }

    /// The conversation's `/model` as long as the config knows it, else its bot's.
    pub fn of(&self, sender: &Sender) -> Option<String> {
        let chosen = self
            .chosen(sender)
            .filter(|name| self.providers.resolve(name).is_ok());
        chosen.or_else(|| self.of_bot(sender))
    }

    /// For our own side jobs, like a summary: the route for `hint`, else the conversation's model. A conversation that
    /// has chosen a local model stays local.
    pub fn for_job(&self, hint: &str, sender: &Sender) -> Option<String> {
        let own = self.of(sender);
        let would_leave = own.as_ref().is_some_and(|own| self.providers.is_local(own))
            && !self.providers.is_local(hint);
        if self.providers.resolve(hint).is_ok() && !would_leave {
            Some(hint.into())
        } else {
            own
        }
    }

    /// The routed hint at the start of `text`, which holds for that message alone, and the rest of `text`.
    pub fn split_hint<'a>(
        &self,
        sender: &Sender,
        text: &'a str,
        requester: Requester,
    ) -> (Option<String>, &'a str) {
        let is_hint =
            |word: &str| word.starts_with(HINT) && word != HINT && sender.role >= Role::Member;
        if let Some((hint, rest)) = text
            .trim()
            .split_once(char::is_whitespace)
            .filter(|(word, _)| is_hint(word))
        {
            match self.providers.resolve(hint) {
                Ok(choice) => return (Some(choice.name), rest.trim_start()),
                Err(problem) => (requester.progress)(Progress::Notice(problem.words())),
            }
        }
        (None, text)
    }

    /// `/model`. With no `name`, it only tells the present choice.
    pub fn choose(&self, sender: &Sender, name: Option<&str>) -> Result<ModelChoice, ModelProblem> {
        let choices = self.providers.choices();
        if choices.is_empty() {
            return Err(ModelProblem::NoneSetUp);
        }
        let save = |choice| {
            self.conversations
                .choose_model(&sender.conversation, choice)
                .map_err(ModelProblem::NotSaved)
        };
        let usual = self.of_bot(sender);
        let Some(name) = name else {
            let chosen = self.chosen(sender).map(|name| {
                let is_known = self.providers.resolve(&name).is_ok();
                (name, is_known)
            });
            return Ok(ModelChoice::Shown {
                usual,
                chosen,
                choices,
            });
        };
        if matches!(name.to_lowercase().as_str(), "default" | "reset") {
            return save(None).map(|()| ModelChoice::Reset { usual });
        }
        let choice = self
            .providers
            .resolve(name)
            .map_err(|problem| ModelProblem::Unknown(problem.words()))?;
        if !choice.is_listed && name.contains(char::is_whitespace) {
            return Err(ModelProblem::NotOneWord { choices });
        }
        if !choice.is_listed && sender.role < Role::Owner {
            return Err(ModelProblem::OnlyForOwner {
                name: name.into(),
                choices,
            });
        }
        save(Some(&choice.name))?;
        Ok(ModelChoice::Chosen {
            name: choice.name,
            is_listed: choice.is_listed,
        })
    }
}
