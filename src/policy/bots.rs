//! The `[[bots]]` list: further agents in the same process, each with its own persona, model and tools.

use super::Sender;
use super::denial::{Denial, UnknownBot};
use crate::config::{ConfigError, Section};

const LONGEST_NAME: usize = 32;

/// One entry of `[[bots]]`.
#[derive(Clone)]
pub struct Bot {
    pub name: String,
    /// Relative to the home.
    pub persona: String,
    /// The config names the file, so it is a fault if there is none.
    pub persona_is_named: bool,
    pub model: Option<String>,
    /// `None` allows all.
    pub tools: Option<Vec<String>>,
}

/// All the bots of the config.
#[derive(Clone, Default)]
pub struct Bots(pub Vec<Bot>);

/// An entry of `list` is a tool's name, or the start of some and then `*`.
pub fn is_listed(list: &[String], tool: &str) -> bool {
    list.iter().any(|entry| {
        entry
            .strip_suffix('*')
            .map_or(entry == tool, |start| tool.starts_with(start))
    })
}

/// The bot that a channel's section sends its messages to.
pub fn bot_of(section: &Section) -> Result<Option<String>, ConfigError> {
    Ok(section.text("bot")?.map(String::from))
}

impl Bots {
    pub fn read(root: &Section) -> Result<Self, ConfigError> {
        let mut bots = Self::default();
        for keys in root.sections("bots")? {
            keys.allow(&["name", "persona", "model", "tools"])?;
            let name = keys.text("name")?.unwrap_or_default();
            let is_plain = |letter| matches!(letter, 'a'..='z' | '0'..='9' | '-' | '_');
            if !(1..=LONGEST_NAME).contains(&name.len()) || !name.chars().all(is_plain) {
                let rule = "must be up to 32 lower-case letters, digits, - and _, like name = \"gardener\"";
                return Err(keys.error("name", rule));
            }
            if bots.find(name).is_ok() {
                return Err(keys.error("name", "is used twice; give each bot its own"));
            }
            let tools = keys.list("tools")?.into_iter().map(String::from).collect();
            bots.0.push(Bot {
                name: name.into(),
                persona: keys
                    .text("persona")?
                    .map_or_else(|| format!("bots/{name}/AGENT.md"), String::from),
                persona_is_named: keys.has("persona"),
                model: keys.text("model")?.map(String::from),
                tools: keys.has("tools").then_some(tools),
            });
        }
        bots.check_mentions(root, 2)?;
        Ok(bots)
    }

    /// Every `bot` key down to `depth` must name one, or its channel would answer each message with an error.
    fn check_mentions(&self, section: &Section, depth: usize) -> Result<(), ConfigError> {
        if let Ok(Some(name)) = section.text("bot") {
            self.find(name)
                .map_err(|problem| section.error("bot", problem.to_string()))?;
        }
        for key in section.keys().filter(|key| depth > 0 && *key != "devices") {
            for inner in section
                .section(key)
                .into_iter()
                .chain(section.sections(key).unwrap_or_default())
            {
                self.check_mentions(&inner, depth - 1)?;
            }
        }
        Ok(())
    }

    pub fn find(&self, name: &str) -> Result<&Bot, UnknownBot> {
        self.0
            .iter()
            .find(|bot| bot.name == name)
            .ok_or_else(|| UnknownBot {
                name: name.into(),
                known: self.0.iter().map(|bot| bot.name.clone()).collect(),
            })
    }

    /// Whether the tool list of `sender`'s bot has `tool`. A bot that has left the config may use nothing, so that what
    /// it has scheduled gains no rights.
    pub fn permit(&self, sender: &Sender, tool: &str) -> Result<(), Denial> {
        match sender
            .bot()
            .map(|name| self.find(name))
            .transpose()
            .map_err(Denial::UnknownBot)?
        {
            Some(Bot {
                name,
                tools: Some(tools),
                ..
            }) if !is_listed(tools, tool) => Err(Denial::BotLacksTool {
                bot: name.clone(),
                tool: tool.into(),
            }),
            _ => Ok(()),
        }
    }
}
