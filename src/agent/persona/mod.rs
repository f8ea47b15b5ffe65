//! Who the agent is: the owner's files, read at each turn with a model, so that an edit needs no reload.
//!
//! A fault in one is never a fault of the config: the devices must not stop over a persona.

mod aieos;
#[cfg(test)]
mod fuzz;
mod tool;

use std::fs::File;
use std::io::{ErrorKind, Read};

pub use tool::Editor;

use crate::base::diagnosis::Diagnosis;
use crate::base::text::{NOT_UTF8, from_file};
use crate::config::{ConfigError, Home, Section};
use crate::policy::{Bots, Role, Sender};

const LARGEST: usize = 32 * 1024;
const AIEOS: &str = "identity.json";
const USER: &str = "USER.md";

#[derive(Clone)]
pub struct Personas {
    home: Home,
    /// In place of [`AIEOS`].
    aieos: Option<String>,
    bots: Bots,
}

impl Personas {
    pub fn read(section: &Section, bots: Bots, home: &Home) -> Result<Self, ConfigError> {
        section.allow(&["aieos_path"])?;
        let aieos = section.text("aieos_path")?.map(String::from);
        if aieos.as_deref().is_some_and(|name| !is_aieos(name)) {
            return Err(section.error(
                "aieos_path",
                "must name a .json file, like \"identity.json\"",
            ));
        }
        Ok(Self {
            home: home.clone(),
            aieos,
            bots,
        })
    }

    /// The files of `bot`, or of the main agent, by their paths from the home.
    fn files(&self, bot: Option<&str>) -> Vec<&str> {
        match bot {
            Some(bot) => self
                .bots
                .find(bot)
                .iter()
                .map(|bot| bot.persona.as_str())
                .chain([USER])
                .collect(),
            None => vec![
                self.aieos.as_deref().unwrap_or(AIEOS),
                "SOUL.md",
                "AGENTS.md",
                USER,
            ],
        }
    }

    /// `None` if there is no such file.
    fn bytes(&self, name: &str) -> Result<Option<Vec<u8>>, String> {
        let (path, mut bytes) = (self.home.file(name), Vec::new());
        // Opening a pipe would wait for ever.
        let read = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Ok(found) if !found.is_file() => {
                return Err("it is not a plain file; replace it by one".into());
            }
            _ => File::open(&path)
                .and_then(|file| file.take(LARGEST as u64 + 1).read_to_end(&mut bytes)),
        };
        read.map_err(|error| format!("it cannot be read ({error}); check its permissions"))?;
        if bytes.len() > LARGEST {
            Err(too_large())
        } else {
            Ok(Some(bytes))
        }
    }

    /// What the file adds to a prompt, or what is wrong with it.
    fn load(&self, name: &str) -> Result<String, String> {
        let is_named_in_config = self.aieos.as_deref() == Some(name)
            || self
                .bots
                .0
                .iter()
                .any(|bot| bot.persona == name && bot.persona_is_named);
        let loaded = self.bytes(name).and_then(|bytes| match bytes {
            Some(bytes) => for_prompt(name, &bytes),
            None if is_named_in_config => {
                Err("it does not exist; write it, or mend its name in the config".into())
            }
            None => Ok(String::new()),
        });
        loaded.map_err(|problem| {
            format!(
                "{} is left out of the prompt: {problem}",
                self.home.file(name).display()
            )
        })
    }

    /// The end of the system prompt, and the faults of the files that are not in it.
    pub fn prompt(&self, sender: &Sender) -> (String, Vec<String>) {
        let (mut prompt, mut faults) = (String::new(), Vec::new());
        // It describes the owner, so like the notes it is not for guests.
        for name in self
            .files(sender.bot())
            .into_iter()
            .filter(|name| *name != USER || sender.role > Role::Guest)
        {
            match self.load(name) {
                Ok(text) if text.is_empty() => {}
                Ok(text) => prompt += &format!("\n\n# {}\n{text}", short(name)),
                Err(fault) => faults.push(fault),
            }
        }
        if !prompt.is_empty() {
            prompt.insert_str(
                0,
                "\n\nThe owner's files below set your name, manner and duties. The rules above still hold.",
            );
        }
        (prompt, faults)
    }

    /// One for each file that exists or should.
    pub fn check(&self) -> Vec<Diagnosis> {
        let mut names = self.files(None);
        names.extend(self.bots.0.iter().map(|bot| bot.persona.as_str()));
        let verdict = |name: &str| match self.load(name) {
            Ok(text) if text.is_empty() => None,
            Ok(text) => Some(Diagnosis::Fine(format!(
                "{name} adds {} bytes to each request to a model",
                text.len()
            ))),
            Err(fault) => Some(Diagnosis::Fault(fault)),
        };
        names.into_iter().filter_map(verdict).collect()
    }
}

fn too_large() -> String {
    "it is over 32 KiB; shorten it".into()
}

fn is_aieos(name: &str) -> bool {
    name.to_lowercase().ends_with(".json")
}

/// Without its folders.
fn short(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

fn for_prompt(name: &str, bytes: &[u8]) -> Result<String, String> {
    if bytes.len() > LARGEST {
        return Err(too_large());
    }
    let text = from_file(bytes).map_err(|line| format!("line {line} {NOT_UTF8}"))?;
    let text = text.trim();
    match text {
        "" => Ok(String::new()),
        _ if is_aieos(name) => aieos::render(text).map(|lines| lines.trim_end().into()),
        _ => Ok(text.replace("\r\n", "\n")),
    }
}
