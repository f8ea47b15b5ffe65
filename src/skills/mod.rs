//! Skills: instructions that a model reads when it needs them. This folder installs, audits and keeps them, for
//! `pinward skill` and for the tools in `tools/skills.rs`.

mod audit;
mod command;
mod downloads;
mod folder;
#[cfg(test)]
mod fuzz;
pub mod manage;
pub mod skill;

pub use command::command;

use crate::config::{ConfigError, Home, Section};
use crate::sandbox::Sandbox;
use folder::SkillFolder;

/// The limit on each file of a skill, in bytes.
const LARGEST_FILE: usize = 64 * 1024;

/// The installed skills, with the sandbox in which git fetches new ones.
pub struct SkillLibrary {
    pub sandbox: Sandbox,
    pub installed: SkillFolder,
}

impl SkillLibrary {
    pub fn read(root: &Section, home: &Home) -> Result<Self, ConfigError> {
        root.section("skills")?.allow(&["enabled"])?;
        Ok(Self {
            sandbox: Sandbox::read(root, home)?,
            installed: SkillFolder(home.file("skills")),
        })
    }
}
