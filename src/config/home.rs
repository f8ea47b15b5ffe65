//! The folder that holds the config and all that Pinward stores.

use std::path::{Path, PathBuf};

use super::ConfigError;

/// The absolute path of Pinward's home folder.
#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    /// `--home`, else `PINWARD_HOME`, else `~/.pinward`.
    pub fn find(flag: Option<PathBuf>) -> Result<Self, ConfigError> {
        let variable = || {
            std::env::var_os("PINWARD_HOME")
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let folder = flag
            .or_else(variable)
            .or_else(|| Some(std::env::home_dir()?.join(".pinward")));
        folder
            .and_then(|folder| std::path::absolute(folder).ok())
            .map(Self)
            .ok_or_else(|| {
                ConfigError::new(
                    "--home",
                    "no home folder is known; pass --home DIR or set PINWARD_HOME",
                )
            })
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// The path of `name` in the home. An absolute `name` stays as it is.
    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }
}
