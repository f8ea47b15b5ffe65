//! The slash commands that only a chat service has. At a terminal, the shell does their job.

use super::IncomingMessage;
use super::settings::ChatSettings;
use crate::agent::Agent;
use crate::channels::Services;
use crate::config::Home;
use crate::messages::Words;
use crate::messages::chat::{ChatCommand, ChatNotice};
use crate::policy::audit::Kind;
use crate::policy::{Role, Sender};

/// Sends a text to the chat that a command came from.
type Say<'a> = &'a dyn Fn(&str);

/// The parts of `/restart` and `/config` that only the daemon can carry out. Each error is the text for the owner.
#[derive(Clone, Copy)]
pub struct Admin {
    /// Announces the restart, and then begins it.
    pub restart: fn(&Home, Say) -> Result<(), String>,
    /// Takes what follows `/config`, and returns the answer.
    pub config: fn(&Home, &str) -> Result<String, String>,
}

/// Each with the least role that may use it.
const COMMANDS: [(ChatCommand, Role); 3] = [
    (ChatCommand::Tools, Role::Guest),
    (ChatCommand::Config, Role::Owner),
    (ChatCommand::Restart, Role::Owner),
];

/// The lines that a chat adds under the agent's reply to `message`: its own commands after `/help`, and hints after an
/// emergency stop.
pub fn postscript(settings: &ChatSettings, message: &IncomingMessage) -> Vec<String> {
    let role = settings.role_of(&message.user);
    let is_owner = role == Some(Role::Owner);
    let mut lines = Vec::new();
    if matches!(message.text.to_lowercase().as_str(), "/help" | "/start") {
        let allowed = COMMANDS.iter().filter(|(_, least)| role >= Some(*least));
        lines.extend(allowed.map(|(command, _)| command.words()));
        if is_owner && message.in_group {
            let chat = &message.location.chat;
            lines.push(ChatNotice::HowToAlertGroup { chat }.words());
        }
    } else if role >= Some(Role::Member) && Agent::is_emergency_stop(&message.text) {
        if message.age > settings.max_age {
            lines.push(ChatNotice::LateStopObeyed { age: message.age }.words());
        }
        if is_owner {
            lines.push(ChatNotice::HowToResume.words());
        }
    }
    lines
}

/// Runs `text` and returns true, if it is one of these commands.
pub fn run(services: &Services, admin: Admin, sender: &Sender, text: &str, say: Say) -> bool {
    let (name, argument) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let Some((command, least)) = COMMANDS
        .into_iter()
        .find(|(command, _)| command.name().eq_ignore_ascii_case(name))
    else {
        return false;
    };
    services.agent.controls.approvals.change_topic(sender);
    let result = match command {
        _ if sender.role < least => Err(ChatNotice::OnlyForOwners(command).words()),
        ChatCommand::Tools => {
            say(&ChatNotice::Tools(&services.agent.tools_for(sender)).words());
            Ok(())
        }
        ChatCommand::Config => {
            (admin.config)(&services.home, argument.trim()).map(|answer| say(&answer))
        }
        ChatCommand::Restart => (admin.restart)(&services.home, say),
    };
    match result {
        Ok(()) if least == Role::Owner => sender.audit(Kind::Change, text),
        Ok(()) => {}
        Err(reason) => {
            // The argument is left out of the log, as it may be a secret that somebody tried to set.
            sender.audit(Kind::Refusal, &format!("{}: {reason}", command.name()));
            say(&reason);
        }
    }
    true
}
