//! The `[agent]` section, and the others that shape a turn.

use std::sync::{Arc, Mutex};

use super::past_settings::PastSettings;
use super::persona::Personas;
use crate::base::accents::composed;
use crate::base::files;
use crate::base::sync::lock;
use crate::base::text::{NOT_UTF8, from_file};
use crate::base::zone::Zone;
use crate::config::{ConfigError, Home, Section};
use crate::language::{Lexicon, Signal};
use crate::policy::Bots;

const LARGEST_WORD_FILE_MIB: usize = 1;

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
    /// The word file that is used in place of English.
    words: Option<Arc<Lexicon>>,
}

impl AgentSettings {
    pub fn read(root: &Section, zone: Zone, home: &Home) -> Result<Self, ConfigError> {
        let section = &root.section("agent")?;
        section.allow(&["direct", "max_iterations", "max_history", "words"])?;
        let bots = Bots::read(root)?;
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
            words: section
                .text("words")?
                .map(|name| read_words(name, section, home))
                .transpose()?,
        })
    }

    pub(super) fn lexicon(&self) -> Arc<Lexicon> {
        self.words.clone().unwrap_or_else(Lexicon::english)
    }

    /// Whether `text` is a yes, a no, a stop or the like. English always counts, since our own questions are in it.
    pub(super) fn signal(&self, text: &str) -> Option<Signal> {
        self.lexicon()
            .signal(text)
            .or_else(|| Lexicon::english().signal(text))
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

fn read_words(name: &str, section: &Section, home: &Home) -> Result<Arc<Lexicon>, ConfigError> {
    let path = home.file(name);
    let unusable = |cause: String| {
        section.error(
            "words",
            format!("{} cannot be read: {cause}; check the file", path.display()),
        )
    };
    let bytes = files::read_up_to(&path, LARGEST_WORD_FILE_MIB)
        .map_err(|error| unusable(error.to_string()))?;
    from_file(&bytes)
        .map_err(|line| (line, format!("this {NOT_UTF8}")))
        .and_then(|text| Lexicon::parse(&composed(&text)))
        .map(Arc::new)
        .map_err(|(line, problem)| ConfigError::new(format!("{}:{line}", path.display()), problem))
}
