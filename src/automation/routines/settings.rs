//! The `[routines]` section, and the folders in the home's `sops`.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value as Json;

use super::routine::Routine;
use super::sop;
use crate::base::files;
use crate::config::{ConfigError, Document, Section};
use crate::devices::Devices;
use crate::devices::condition::{Almanac, Condition, Question};

/// The most routines that one board takes, from the config and from folders together.
const MOST_ROUTINES: usize = 100;
const LONGEST_NAME: usize = 64;

/// All the routines, and the place and zone for the times in their conditions.
pub struct RoutineSettings {
    pub(super) routines: Vec<Arc<Routine>>,
    pub(super) almanac: Almanac,
}

impl RoutineSettings {
    /// `written_devices` is the `[devices]` section as JSON. With no `folders`, only the config is read.
    pub fn read(
        root: &Section,
        folders: Option<&Path>,
        devices: &Arc<Devices>,
        written_devices: &Json,
        almanac: Almanac,
    ) -> Result<Self, ConfigError> {
        let place = almanac.location;
        let mut settings = Self {
            routines: Vec::new(),
            almanac,
        };
        let section = root.section("routines")?;
        for key in section.keys() {
            let text = match section.text(key) {
                Ok(text) => text.unwrap_or_default().into(),
                Err(_) => section.list(key)?.join("\n"),
            };
            let routine = settings
                .check_name(key)
                .and_then(|name| Routine::parse(&name, &text, devices, place));
            settings.add(
                routine.map_err(|problem| section.error(key, problem))?,
                written_devices,
            );
        }
        for folder in folders.map(files::entries).unwrap_or_default() {
            if folder.is_dir()
                && let Some(manifest) = Document::load(&folder.join(sop::MANIFEST))?
            {
                // A name there may have spaces, which a command or a topic could not take.
                let check_name = |name: &str| settings.check_name(&name.replace(' ', "_"));
                let routine = sop::read(&folder, &manifest, &check_name, devices, place)?;
                settings.add(routine, written_devices);
            }
        }
        Ok(settings)
    }

    /// What their conditions ask about the past.
    pub(super) fn questions(&self) -> Vec<Question> {
        let mut questions = Vec::new();
        for step in self.routines.iter().flat_map(|routine| &routine.steps) {
            questions.extend(step.conditions().flat_map(Condition::questions));
        }
        questions
    }

    pub fn find(&self, name: &str) -> Option<Arc<Routine>> {
        self.routines
            .iter()
            .find(|routine| routine.name == name)
            .cloned()
    }

    pub fn names(&self) -> Vec<String> {
        self.routines
            .iter()
            .map(|routine| routine.name.clone())
            .collect()
    }

    /// Gives the name in lower case, if a new routine may have it.
    fn check_name(&self, name: &str) -> Result<String, String> {
        let is_plain = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '-');
        if name.len() > LONGEST_NAME
            || !name.starts_with(char::is_alphabetic)
            || !name.chars().all(is_plain)
        {
            return Err(format!(
                "a routine's name starts with a letter, and has up to {LONGEST_NAME} letters, digits, _ and -"
            ));
        }
        if self.routines.len() == MOST_ROUTINES {
            return Err(format!(
                "over the limit of {MOST_ROUTINES} routines; use a second node"
            ));
        }
        let name = name.to_lowercase();
        if self.routines.iter().any(|other| other.name == name) {
            return Err(format!(
                "there is a routine {name} already; rename one of the two"
            ));
        }
        Ok(name)
    }

    fn add(&mut self, mut routine: Routine, written_devices: &Json) {
        let mut used = String::new();
        for device in routine.used_devices() {
            used += &written_devices[&device.id].to_string();
        }
        routine.source += &used;
        self.routines.push(Arc::new(routine));
    }
}
