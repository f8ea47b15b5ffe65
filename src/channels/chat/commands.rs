//! The slash commands that only a chat service has, since a terminal has a shell beside it.

use super::IncomingMessage;
use super::dispatcher::Dispatcher;
use super::settings::ChatSettings;
use crate::agent::Agent;
use crate::base::duration::show;
use crate::config::Home;
use crate::policy::audit::Kind;
use crate::policy::{Role, Sender};

type Say<'a> = &'a dyn Fn(&str);

/// What only the daemon can do. Each returns the text for the person.
#[derive(Clone, Copy)]
pub struct Admin {
    /// It says its word before the restart begins.
    pub restart: fn(&Home, Say) -> Result<(), String>,
    pub config: fn(&Home, &str) -> Result<String, String>,
}

const COMMANDS: [(&str, Role, &str); 3] = [
    ("/tools", Role::Guest, "what a model can do for you"),
    ("/config", Role::Owner, "show or change a few settings"),
    (
        "/restart",
        Role::Owner,
        "make the outputs safe, and start Pinward again",
    ),
];

/// What a chat adds to the agent's reply to `message`.
pub fn postscript(settings: &ChatSettings, message: &IncomingMessage) -> String {
    let (role, mut lines) = (settings.role_of(&message.user), Vec::new());
    let is_owner = role == Some(Role::Owner);
    if matches!(message.text.to_lowercase().as_str(), "/help" | "/start") {
        let allowed = COMMANDS.iter().filter(|(_, least, _)| role >= Some(*least));
        lines.extend(allowed.map(|(name, _, meaning)| format!("  {name:<13} {meaning}")));
        if is_owner && message.in_group {
            lines.push(format!(
                "For alerts in this group, add \"{}\" to alerts in the config.",
                message.location.chat
            ));
        }
    } else if role >= Some(Role::Member) && Agent::is_emergency_stop(&message.text) {
        if message.age > settings.max_age {
            lines.push(format!(
                "Your message is {} old, and was obeyed all the same.",
                show(message.age)
            ));
        }
        lines.extend(is_owner.then(|| "From here, /estop resume lifts it.".into()));
    }
    lines.iter().flat_map(|line| ["\n", line]).collect()
}

/// False if the message is none of these.
pub fn run(dispatcher: &Dispatcher, sender: &Sender, message: &IncomingMessage) -> bool {
    let (name, argument) = message
        .text
        .split_once(char::is_whitespace)
        .unwrap_or((&message.text, ""));
    let Some((name, least, _)) = COMMANDS
        .into_iter()
        .find(|(known, ..)| known.eq_ignore_ascii_case(name))
    else {
        return false;
    };
    let (agent, home) = (&dispatcher.services.agent, &dispatcher.services.home);
    agent.controls.approvals.change_topic(sender);
    let say = |text: &str| dispatcher.say(message, text);
    let done = match name {
        _ if sender.role < least => Err(format!("only the owner may use {name}")),
        "/tools" => {
            let tools = agent.tools_for(sender);
            let lines = tools.iter().map(|tool| {
                format!(
                    "\n  {}: {}",
                    tool.name,
                    tool.description
                        .split(". ")
                        .next()
                        .unwrap_or_default()
                        .trim_end_matches('.')
                )
            });
            say(&format!(
                "The tools that a model has for you:{}",
                if tools.is_empty() {
                    " none.".into()
                } else {
                    lines.collect::<String>()
                }
            ));
            Ok(())
        }
        "/config" => (dispatcher.admin.config)(home, argument.trim()).map(|text| say(&text)),
        _ => (dispatcher.admin.restart)(home, &say),
    };
    match done {
        Ok(()) if least == Role::Owner => sender.audit(Kind::Change, &message.text),
        Ok(()) => {}
        Err(reason) => {
            // Without its argument, which may be a secret that somebody tried to set.
            sender.audit(Kind::Refusal, &format!("{name}: {reason}"));
            say(&reason);
        }
    }
    true
}
