//! The `[agent]` section, and the others that shape a turn.

use std::sync::{Arc, Mutex};

use super::past_settings::PastSettings;
use super::persona::Personas;
use crate::base::sync::lock;
use crate::base::zone::Zone;
use crate::config::{ConfigError, Home, Section};
use crate::language::{Languages, Signal};
use crate::messages::Locale;
use crate::policy::Bots;

/// What the config says about how messages are answered.
pub struct AgentSettings {
    /// Plain orders are carried out without a model.
    pub direct: bool,
    pub(super) max_iterations: usize,
    pub(super) max_history: usize,
    pub zone: Zone,
    pub bots: Arc<Bots>,
    pub personas: Personas,
    pub(super) past: PastSettings,
    #[cfg(feature = "delegation")]
    pub(super) sub_agents: Arc<[super::sub_agents::SubAgent]>,
    pub languages: Arc<Languages>,
    /// For each of the languages, what words the replies.
    pub locales: Vec<Locale>,
}

impl AgentSettings {
    pub fn read(root: &Section, zone: Zone, home: &Home) -> Result<Self, ConfigError> {
        let section = &root.section("agent")?;
        section.allow(&[
            "direct",
            "languages",
            "max_iterations",
            "max_history",
            "words",
        ])?;
        let bots = Bots::read(root)?;
        let languages = super::languages::read(section, home)?;
        Ok(Self {
            direct: section.flag("direct")?.unwrap_or(true),
            max_iterations: section.count("max_iterations", 1, 1000)?.unwrap_or(25),
            max_history: section.count("max_history", 0, 1000)?.unwrap_or(1000),
            zone,
            personas: Personas::read(&root.section("identity")?, bots.clone(), home)?,
            past: PastSettings::read(&root.section("memory")?)?,
            bots: Arc::new(bots),
            #[cfg(feature = "delegation")]
            sub_agents: super::sub_agents::read(root)?,
            locales: super::reply_language::read_locales(&languages, section, home)?,
            languages: Arc::new(languages),
        })
    }

    /// Whether `text` is a yes, a no, a stop or the like, in English or in a listed language.
    pub(super) fn signal(&self, text: &str) -> Option<Signal> {
        self.languages.signal(text)
    }
}

/// The settings that are in force, shared by the agent's parts. A reload replaces them for all.
#[derive(Clone)]
pub struct LiveSettings(Arc<Mutex<Arc<AgentSettings>>>);

impl LiveSettings {
    pub fn new(settings: AgentSettings) -> Self {
        Self(Arc::new(Mutex::new(Arc::new(settings))))
    }

    pub fn get(&self) -> Arc<AgentSettings> {
        lock(&self.0).clone()
    }

    pub fn replace(&self, settings: AgentSettings) {
        *lock(&self.0) = Arc::new(settings);
    }
}
