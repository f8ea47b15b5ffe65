//! The slash commands that only a chat service has. At a terminal, the shell does their job.

use std::sync::Arc;

use super::IncomingMessage;
use super::settings::ChatSettings;
use crate::agent::{Agent, StopRequest};
use crate::base::message::{Progress, Update};
use crate::channels::Services;
use crate::commands::{Command, RequestContext, rows};
use crate::messages::Words;
use crate::messages::chat::{ChatCommand, ChatNotice};
use crate::policy::{Role, Sender};

/// Sends a text to the chat that a command came from.
pub type Say = Arc<dyn Fn(&str) + Send + Sync>;

const COMMANDS: [ChatCommand; 3] = [
    ChatCommand::Tools,
    ChatCommand::Config,
    ChatCommand::Restart,
];

fn least_role(command: ChatCommand) -> Role {
    match command {
        ChatCommand::Tools => Role::Guest,
        ChatCommand::Config => rows::Configure.role,
        ChatCommand::Restart => rows::Restart.role,
    }
}

pub fn is_emergency_stop(agent: &Agent, text: &str) -> bool {
    agent.stop_request(text) == Some(StopRequest::EmergencyStop)
}

/// The lines that a chat adds under the agent's reply to `message`: its own commands after `/help`, and hints after an
/// emergency stop.
pub fn postscript(
    agent: &Agent,
    settings: &ChatSettings,
    message: &IncomingMessage,
) -> Vec<String> {
    let role = settings.role_of(&message.user);
    let is_owner = role == Some(Role::Owner);
    let mut lines = Vec::new();
    if matches!(message.text.to_lowercase().as_str(), "/help" | "/start") {
        let allowed = COMMANDS
            .iter()
            .filter(|command| role >= Some(least_role(**command)));
        lines.extend(allowed.map(|command| command.words()));
        if is_owner && message.in_group {
            let chat = &message.location.chat;
            lines.push(ChatNotice::HowToAlertGroup { chat }.words());
        }
    } else if role >= Some(rows::Stop.role) && is_emergency_stop(agent, &message.text) {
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
pub fn run(services: &Services, sender: &Sender, text: &str, say: Say) -> bool {
    let (name, argument) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let Some(typed) = COMMANDS
        .into_iter()
        .find(|command| command.name().eq_ignore_ascii_case(name))
    else {
        return false;
    };
    services.approvals.change_topic(sender);
    let command = match typed {
        // As `/help` does, it only tells the sender what they could ask for.
        ChatCommand::Tools => {
            let _locale = services.agent.locale_for(sender, text).enter();
            say(&ChatNotice::Tools(&services.agent.tools_for(sender)).words());
            return true;
        }
        ChatCommand::Config => Command::Configure {
            words: argument.trim().into(),
        },
        ChatCommand::Restart => Command::Restart,
    };
    let mut context = RequestContext::for_command(sender.clone());
    let announce = say.clone();
    context.respond = Some(Box::new(move |update| {
        if let Update::Progress(Progress::Notice(text)) = update {
            announce(&text);
        }
    }));
    let outcome = services.executor.run(&mut context, &command);
    // A restart has announced itself.
    if !outcome.ok || !matches!(command, Command::Restart) {
        say(&outcome.text);
    }
    true
}
