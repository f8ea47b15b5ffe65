//! Loading the config file and the environment into one tree that remembers where each value came from.
//!
//! This module knows no key. Each part of the program reads its own [`Section`], so a mistake is reported with its
//! file and line by the code that knows the remedy.

pub mod edit;
mod environment;
mod home;
#[cfg(feature = "chat")]
mod ids;
mod secret;
mod section;
mod tree;
mod unreadable;
pub mod vault;

use std::path::Path;
use std::{fmt, io};

use serde_json::{Map, Value as Json};

pub use home::Home;
pub use secret::Secret;
pub use section::Section;
use tree::Node;

use crate::base::files;

const LARGEST_FILE_MIB: usize = 1;

/// A mistake in the config, with the file and line or the variable that has it. It is boxed, because each of the
/// hundreds of `?` that read the config copies it.
#[derive(Debug)]
pub struct ConfigError(Box<Mistake>);

#[derive(Debug)]
struct Mistake {
    /// `file:line`, or the name of an environment variable.
    origin: String,
    message: String,
    /// Like `devices.pump.pin`. It is empty if the mistake is not about one key.
    key: String,
    /// The key's value is, for instance, a number where text is wanted.
    is_wrong_type: bool,
}

impl ConfigError {
    /// The file and line, or the variable, that the mistake is in.
    #[cfg(feature = "gateway")]
    pub fn origin_mut(&mut self) -> &mut String {
        &mut self.0.origin
    }

    pub fn new(origin: impl fmt::Display, message: impl Into<String>) -> Self {
        Self(Box::new(Mistake {
            origin: origin.to_string(),
            message: message.into(),
            key: String::new(),
            is_wrong_type: false,
        }))
    }

    /// The mistake without its file and line.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The key that is at fault, like `devices.pump.pin`. It is empty if no one key is.
    pub fn key(&self) -> &str {
        &self.0.key
    }

    /// Whether the key takes another type of value than it has, like text and not a number.
    pub fn is_wrong_type(&self) -> bool {
        self.0.is_wrong_type
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        // A key of a section that is missing has no place to name.
        let colon = if self.0.origin.is_empty() { "" } else { ": " };
        write!(out, "{}{colon}{}", self.0.origin, self.0.message)
    }
}

/// Completes a message about a key or a value that only a build with the cargo feature `name` understands.
pub fn lacks_feature(name: &str) -> String {
    format!(
        "needs the feature `{name}`, which this build lacks; build with `--features {name}`, or `--features full` for all"
    )
}

/// A whole config or board file, parsed. It is read through [`Self::root`].
#[derive(Clone)]
pub struct Document(Node);

impl Document {
    /// Reads and parses a file. `None` when there is no such file.
    pub fn load(path: &Path) -> Result<Option<Self>, ConfigError> {
        let name = path.display().to_string();
        let bytes = match files::read_up_to(path, LARGEST_FILE_MIB) {
            Ok(bytes) => bytes,
            // A link that leads nowhere is a config that went missing, not a fresh install.
            Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
                return Ok(None);
            }
            Err(error) => {
                return Err(ConfigError::new(
                    name,
                    format!("cannot be read: {error}; check the file"),
                ));
            }
        };
        match std::str::from_utf8(&bytes) {
            Ok(text) => Self::parse(&name, text).map(Some),
            Err(error) => {
                let line = 1 + bytes
                    .iter()
                    .take(error.valid_up_to())
                    .filter(|&&byte| byte == b'\n')
                    .count();
                Err(ConfigError::new(
                    format!("{name}:{line}"),
                    "this is not UTF-8 text; save the file as UTF-8",
                ))
            }
        }
    }

    pub fn parse(name: &str, text: &str) -> Result<Self, ConfigError> {
        tree::parse(name, text).map(Self)
    }

    /// The reverse of [`Self::extract`].
    pub fn from_json(name: &str, value: &Json) -> Self {
        Self(Node::from_json(name, value))
    }

    /// Lets `PINWARD_MQTT__URL` replace `mqtt.url`, and so on. Of the variables without `__`, only those named after
    /// one of `plain_keys` are config.
    pub fn override_from(
        &mut self,
        variables: impl Iterator<Item = (String, String)>,
        plain_keys: &[&str],
    ) -> Result<(), ConfigError> {
        environment::apply(&mut self.0, variables, plain_keys)
    }

    /// Decrypts what is encrypted, and has every secret scrubbed from now on.
    pub fn open_secrets(&mut self, home: &Home) {
        vault::open(&mut self.0, "", home);
    }

    /// The named top-level keys as JSON, overrides included.
    pub fn extract(&self, keys: &[&str]) -> Json {
        let mut object = Map::new();
        for key in keys {
            if let Some(node) = self.0.get(key) {
                object.insert(key.to_string(), node.to_json());
            }
        }
        object.into()
    }

    pub fn root(&self) -> Section<'_> {
        Section::root(&self.0)
    }
}
