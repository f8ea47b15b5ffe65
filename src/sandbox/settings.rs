//! The `[sandbox]` section.

use std::path::PathBuf;

use super::{Runtime, bubblewrap, confine, docker, firejail, grants};
use crate::config::{ConfigError, Home, Section};

/// DNS and the web. MQTT's ports are not among them, and neither is the gateway's.
const PORTS: [u16; 3] = [53, 80, 443];

/// What `sandbox.runtime` asks for.
#[derive(Clone, Copy)]
pub enum RuntimeChoice {
    Automatic,
    Only(&'static dyn Runtime),
    None,
}

const CHOICES: [(&str, RuntimeChoice); 7] = [
    ("auto", RuntimeChoice::Automatic),
    ("landlock", RuntimeChoice::Only(&confine::Landlock)),
    ("native", RuntimeChoice::Only(&confine::Landlock)),
    ("bubblewrap", RuntimeChoice::Only(&bubblewrap::Bubblewrap)),
    ("firejail", RuntimeChoice::Only(&firejail::Firejail)),
    ("docker", RuntimeChoice::Only(&docker::Docker)),
    ("none", RuntimeChoice::None),
];

/// Which runtime confines jobs, and what every job is allowed.
pub struct SandboxSettings {
    pub choice: RuntimeChoice,
    pub read: Vec<PathBuf>,
    pub ports: Vec<u16>,
    /// In bytes, for each process.
    pub memory: u64,
    pub image: String,
}

impl SandboxSettings {
    pub fn read(keys: &Section, home: &Home) -> Result<Self, ConfigError> {
        keys.allow(&["runtime", "read", "ports", "memory_mb", "image"])?;
        let read: Vec<PathBuf> = keys.list("read")?.into_iter().map(PathBuf::from).collect();
        for path in &read {
            if !path.is_absolute() {
                return Err(keys.error(
                    "read",
                    format!("{} is not absolute; start it with /", path.display()),
                ));
            }
            // One that is missing may be on a disk that is not mounted yet, and must not keep the daemon from starting.
            if path.exists() {
                grants::checked(path, home).map_err(|fault| keys.error("read", fault))?;
            }
        }
        let image = |word: &str| {
            if word.starts_with(char::is_alphanumeric) && !word.contains(char::is_whitespace) {
                Ok(word.to_string())
            } else {
                Err("must name a Docker image, like \"alpine:3\"".into())
            }
        };
        Ok(Self {
            choice: keys
                .choice("runtime", &CHOICES)?
                .unwrap_or(RuntimeChoice::Automatic),
            read,
            ports: keys.ports("ports")?.unwrap_or_else(|| PORTS.into()),
            memory: keys.count("memory_mb", 16, 1_000_000)?.unwrap_or(1024) as u64 * 1_000_000,
            image: keys
                .parsed("image", image)?
                .unwrap_or_else(|| "alpine:3".into()),
        })
    }
}
