//! `/model`: which model answers in one conversation.
//!
//! A choice spends the owner's money. So a member picks among what the config names, and only the owner goes beyond.

use super::{Agent, Reply};
use crate::base::message::Progress;
use crate::base::text::quoted;
use crate::messages::Words;
use crate::policy::{Role, Sender};
use crate::providers::{HINT, Requester};

impl Agent {
    /// Where the store fails it has raised an alert, and the usual model answers.
    fn chosen_model(&self, sender: &Sender) -> Option<String> {
        self.conversations
            .chosen_model(&sender.conversation)
            .ok()
            .flatten()
    }

    fn bots_model(&self, sender: &Sender) -> Option<String> {
        self.controls.bots().find(sender.bot()?).ok()?.model.clone()
    }

    /// The conversation's `/model` while that names anything, else its bot's.
    pub(super) fn model_of(&self, sender: &Sender) -> Option<String> {
        let chosen = self
            .chosen_model(sender)
            .filter(|name| self.providers.resolve(name).is_ok());
        chosen.or_else(|| self.bots_model(sender))
    }

    /// The routed hint at the start of `text`, which holds for that message alone, and the rest of `text`.
    pub(super) fn split_hint<'a>(
        &self,
        sender: &Sender,
        text: &'a str,
        caller: Requester,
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
                Err(problem) => (caller.progress)(Progress::Notice(problem.words())),
            }
        }
        (None, text)
    }

    pub(super) fn model_command(&self, sender: &Sender, argument: &str) -> Result<Reply, String> {
        sender.require(Role::Member, "see or choose the model")?;
        let choices = self.providers.choices().join(", ");
        if choices.is_empty() {
            return Err("no model is set up; add a [[providers]] entry to the config".into());
        }
        let save = |choice| {
            self.conversations
                .choose_model(&sender.conversation, choice)
                .map_err(|it| it.to_string())
        };
        let usual = self.bots_model(sender).unwrap_or("the usual models".into());
        let text = match argument.to_lowercase().as_str() {
            "" | "list" => {
                let now = match self.chosen_model(sender) {
                    None => usual,
                    Some(name) if self.providers.resolve(&name).is_ok() => {
                        format!("{name}; /model default undoes that")
                    }
                    Some(name) => format!("{usual}, since {name} has left the config"),
                };
                format!(
                    "This conversation uses {now}.\nTo choose, say /model and one of: {choices}."
                )
            }
            "default" | "reset" => {
                save(None).map(|()| format!("This conversation uses {usual} again."))?
            }
            _ if argument.contains(char::is_whitespace)
                && !self
                    .providers
                    .resolve(argument)
                    .map_err(|it| it.words())?
                    .is_listed =>
            {
                return Err(format!(
                    "/model takes one word, like PROVIDER/MODEL or one of: {choices}"
                ));
            }
            _ => {
                let choice = self.providers.resolve(argument).map_err(|it| it.words())?;
                if !choice.is_listed && sender.role < Role::Owner {
                    let name = quoted(argument);
                    return Err(format!(
                        "{name} is not in the config, so only the owner may choose it; use {choices}"
                    ));
                }
                save(Some(&choice.name))?;
                let doubt = if choice.is_listed {
                    ""
                } else {
                    " The config does not name it, so its name is unchecked."
                };
                format!(
                    "This conversation now uses {}, and the usual models if that fails.{doubt}",
                    choice.name
                )
            }
        };
        Ok(Reply::plain(text))
    }
}
