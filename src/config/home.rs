//! The folder that holds the config and all that Pinward stores.

use std::path::{Path, PathBuf};

use super::ConfigError;

/// The absolute path of Pinward's home folder.
#[derive(Clone, Debug)]
pub struct Home {
    folder: PathBuf,
    /// Flags of the command line that stand for config keys, each as a variable's name and value.
    overrides: Vec<(String, String)>,
}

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
            .map(|folder| Self {
                folder,
                overrides: Vec::new(),
            })
            .ok_or_else(|| {
                ConfigError::new(
                    "--home",
                    "no home folder is known; pass --home DIR or set PINWARD_HOME",
                )
            })
    }

    /// The same home, with variables that beat the config and the environment. They hold across a reload.
    #[cfg(feature = "gateway")]
    pub fn with_overrides(&self, overrides: Vec<(String, String)>) -> Self {
        Self {
            overrides,
            ..self.clone()
        }
    }

    pub fn overrides(&self) -> &[(String, String)] {
        &self.overrides
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The path of `name` in the home. An absolute `name` stays as it is.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }
}
