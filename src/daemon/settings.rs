//! The whole config, gathered from the modules that own its sections.

use std::sync::Arc;

use serde_json::Value as Json;

use super::registry::{self, Extras};
use super::{CONFIG, PIN_MAP, ROUTINE_FOLDERS};
use crate::agent::read_languages;
use crate::agent::{AgentSettings, PastSettings};
use crate::automation::routines::RoutineSettings;
use crate::automation::rules::RuleSettings;
use crate::automation::schedules::SchedulerSettings;
use crate::base::files;
use crate::base::zone::Zone;
use crate::channels::Channel;
use crate::channels::mqtt::{MqttSettings, check_level};
use crate::channels::serial::SerialSettings;
use crate::config::{ConfigError, Document, Home, Section};
use crate::devices::condition::Almanac;
use crate::hardware::Wiring;
pub use crate::language::Languages;
use crate::memory::MemorySettings;
use crate::messages::Words;
use crate::policy::{Autonomy, OtpSettings, Role};
use crate::providers::{ProviderSettings, Routing};
use crate::tools::Toolkit;

/// What runs when there is no config. Its first line is a comment that says so.
pub const GREENHOUSE: &str = include_str!("greenhouse.toml");
const PLAIN_KEYS: [&str; 4] = ["node", "board", "timezone", "location"];
const SECTIONS: &[&str] = &[
    "agent",
    "bots",
    "identity",
    "autonomy",
    "security",
    "providers",
    "routes",
    "usage",
    "memory",
    // The ways in.
    "mqtt",
    "serial",
    // What is wired, and what runs by itself.
    "hardware",
    "peripherals",
    "devices",
    "rules",
    "routines",
    "scheduler",
];

fn top_level_keys() -> Vec<&'static str> {
    PLAIN_KEYS
        .iter()
        .chain(SECTIONS)
        .copied()
        .chain(registry::keys())
        .collect()
}

/// Where the settings have come from.
pub enum Source {
    /// The config file, with the part of it that makes the pin map.
    File(Json),
    /// There is no file, so it is the simulated greenhouse.
    BuiltIn,
    /// The config is broken, so it is the wiring that last ran.
    PinMap,
    /// The config is broken, and the command needs none.
    Defaults,
}

/// A config that has been checked whole.
pub struct Settings {
    pub source: Source,
    /// All of it, to tell what a reload changes.
    pub document: Json,
    /// What is wrong with each secret whose section is disabled.
    pub disabled: Vec<String>,
    pub node: String,
    pub wiring: Wiring,
    pub agent: AgentSettings,
    pub autonomy: Autonomy,
    pub otp: OtpSettings,
    pub scheduler: SchedulerSettings,
    pub rules: RuleSettings,
    pub routines: RoutineSettings,
    pub memory: MemorySettings,
    pub providers: Vec<ProviderSettings>,
    pub routing: Routing,
    pub channels: Vec<Box<dyn Channel>>,
    pub toolkits: Vec<Arc<dyn Toolkit>>,
    pub mcp_role: Role,
}

impl Settings {
    /// The config under the environment's overrides, and whether it is the built-in one.
    pub fn document(home: &Home) -> Result<(Document, bool), ConfigError> {
        let file = Document::load(&home.file(CONFIG))?;
        let built_in = file.is_none();
        let mut document = file.map_or_else(
            || Document::parse("the built-in greenhouse", GREENHOUSE),
            Ok,
        )?;
        Self::complete(&mut document, home)?;
        Ok((document, built_in))
    }

    /// Lays the environment over a file, and decrypts its secrets.
    pub fn complete(document: &mut Document, home: &Home) -> Result<(), ConfigError> {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        document.override_from(
            variables.chain(home.overrides().iter().cloned()),
            &PLAIN_KEYS,
        )?;
        document.open_secrets(home);
        Ok(())
    }

    /// Reads a config that is not in its file yet.
    pub fn check(document: &Document, home: &Home) -> Result<Self, ConfigError> {
        Self::read(document, Source::BuiltIn, home)?.with_words_checked()
    }

    fn with_words_checked(self) -> Result<Self, ConfigError> {
        match self.agent.languages.first_mistake() {
            Some((place, problem)) => Err(ConfigError::new(place, problem)),
            None => Ok(self),
        }
    }

    /// The config's languages, even if the rest of it is broken. English, if they cannot be read.
    pub fn languages(home: &Home) -> Languages {
        let read = || read_languages(&Self::document(home)?.0.root().section("agent")?, home);
        read().unwrap_or_else(|_| Languages::english())
    }

    pub fn load(home: &Home) -> Result<Self, ConfigError> {
        Self::load_for_a_command(home)?.with_words_checked()
    }

    /// As [`Self::load`], without parsing the home's word files, which a command like `set` has no use for.
    pub fn load_for_a_command(home: &Home) -> Result<Self, ConfigError> {
        let found = Self::document(home);
        if !found
            .as_ref()
            .is_ok_and(|(document, _)| document.root().has("devices"))
            && was_wiped(home)
        {
            let problem = "is empty, though it had devices when it last ran; a power cut during an edit can do that. \
                           Put it back, or write a comment in it to run with no devices";
            return Err(ConfigError::new(home.file(CONFIG).display(), problem));
        }
        let (document, built_in) = found?;
        Self::read(
            &document,
            if built_in {
                Source::BuiltIn
            } else {
                Source::File(document.extract(&Wiring::KEYS))
            },
            home,
        )
    }

    /// For a reload. A process that runs the owner's config must not fall back on the greenhouse.
    pub fn load_again(home: &Home, is_built_in: bool) -> Result<Self, ConfigError> {
        let new = Self::load(home)?;
        if matches!(new.source, Source::BuiltIn) && !is_built_in {
            return Err(ConfigError::new(
                home.file(CONFIG).display(),
                "is missing; put it back",
            ));
        }
        Ok(new)
    }

    /// Defaults for everything, and no devices.
    pub fn empty(home: &Home) -> Result<Self, ConfigError> {
        Self::read(
            &Document::parse(CONFIG, "board = \"sim\"")?,
            Source::Defaults,
            home,
        )
    }

    /// The devices that last ran, and defaults for the rest.
    pub fn from_pin_map(home: &Home) -> Option<Self> {
        Self::read(
            &Document::from_json(PIN_MAP, &pin_map(home)?),
            Source::PinMap,
            home,
        )
        .ok()
    }

    /// The top-level keys that differ from those of an earlier [`Self::document`].
    pub fn changes_from(&self, earlier: &Json) -> Vec<&'static str> {
        top_level_keys()
            .into_iter()
            .filter(|key| self.document.get(key) != earlier.get(key))
            .collect()
    }

    /// Whether a reload in this process, and so under its variables, would find something other than `running`.
    pub fn file_differs(home: &Home, running: &Json) -> bool {
        !Self::document(home)
            .is_ok_and(|(document, _)| document.extract(&top_level_keys()) == *running)
    }

    fn read(document: &Document, source: Source, home: &Home) -> Result<Self, ConfigError> {
        let (usable, disabled) = super::disabled::without_unreadable(document);
        let (root, written) = (usable.root(), document.root());
        root.allow(&top_level_keys())?;
        let zone = root
            .parsed("timezone", Zone::named)?
            .unwrap_or_else(Zone::system);
        let Extras {
            mut channels,
            toolkits,
            mcp_role,
        } = registry::read(&root, home)?;
        if root.has("mqtt") {
            channels.push(Box::new(MqttSettings::read(&root.section("mqtt")?, home)?));
        }
        let (mut wiring, almanac) = (
            Wiring::read(&root, home)?,
            Almanac::read(&root, zone.clone())?,
        );
        // The pin map only serves to make outputs safe, and lacks the `location` that a guard may need.
        if !matches!(source, Source::PinMap) {
            Arc::make_mut(&mut wiring.devices)
                .read_guards(&root.section("devices")?, almanac.clone())?;
        }
        if let Some(device) = wiring
            .devices
            .iter()
            .find(|device| wiring.remote(device).is_some())
            && !written.has("mqtt")
            && !matches!(source, Source::PinMap)
        {
            return Err(root.section("devices")?.error(
                &device.id,
                "is on MQTT, and there is no broker; add an [mqtt] section",
            ));
        }
        if let Some(device) = wiring
            .devices
            .iter()
            .find(|device| wiring.is_forecast(device))
            && !written.has("weather")
            && !matches!(source, Source::PinMap)
        {
            let problem =
                "is a forecast; add a [weather] section, in a build with the feature `weather`";
            return Err(root.section("devices")?.error(&device.id, problem));
        }
        if root.has("serial") {
            let keys = root.section("serial")?;
            let console = SerialSettings::read(&keys, home)?;
            if let Some(controller) = wiring
                .controllers
                .iter()
                .find(|controller| controller.port.as_ref() == Some(&console.port))
            {
                return Err(keys.error(
                    "port",
                    format!(
                        "is already used by {}; give each its own port",
                        controller.name
                    ),
                ));
            }
            channels.push(Box::new(console));
        }
        let outputs: Vec<&str> = wiring
            .devices
            .settable()
            .map(|device| device.id.as_str())
            .collect();
        let providers = ProviderSettings::read_all(&root.sections("providers")?, home)?;
        let routing = Routing::read(&root, &providers, zone.clone())?;
        let agents = root.section("agents")?;
        for bot in root
            .sections("bots")?
            .into_iter()
            .chain(agents.keys().flat_map(|name| agents.section(name)))
        {
            bot.parsed("model", |model| {
                routing.resolve(&providers, model).map_err(|it| it.words())
            })?;
        }
        let document = document.extract(&top_level_keys());
        // A routine's folder names devices that only the real config has.
        let folders =
            matches!(source, Source::File(_) | Source::BuiltIn).then(|| home.file(ROUTINE_FOLDERS));
        let routines = RoutineSettings::read(
            &written,
            folders.as_deref(),
            &wiring.devices,
            &document["devices"],
            almanac.clone(),
        )?;
        Ok(Self {
            source,
            disabled,
            routing,
            document,
            node: read_node(&root)?,
            scheduler: SchedulerSettings::read(&root.section("scheduler")?, zone.clone())?,
            rules: RuleSettings::read(&written, &wiring.devices, almanac, routines.names())?,
            routines,
            agent: AgentSettings::read(&root, zone, home)?,
            memory: read_memory(&root, home)?,
            autonomy: Autonomy::read(&root.section("autonomy")?)?,
            otp: OtpSettings::read(&root.section("security")?, &outputs)?,
            providers,
            wiring,
            channels,
            toolkits,
            mcp_role: mcp_role.unwrap_or(Role::Member),
        })
    }
}

fn pin_map(home: &Home) -> Option<Json> {
    serde_json::from_slice(&files::read(&home.file(PIN_MAP)).ok()?).ok()
}

/// Whether the config is blank, and declared a device when it last ran. What a variable gave is no string in the map.
fn was_wiped(home: &Home) -> bool {
    let is_blank = |text: String| {
        text.chars()
            .all(|it| it.is_whitespace() || matches!(it, '\0' | '\u{feff}'))
    };
    let has_declared = |map: Json| {
        map["devices"]
            .as_object()
            .into_iter()
            .flatten()
            .any(|(_, it)| it["kind"].is_string())
    };
    files::read_text(&home.file(CONFIG)).is_ok_and(is_blank)
        && pin_map(home).is_some_and(has_declared)
}

fn read_node(root: &Section) -> Result<String, ConfigError> {
    Ok(root.parsed("node", check_level)?.unwrap_or_else(host_name))
}

pub fn read_memory(root: &Section, home: &Home) -> Result<MemorySettings, ConfigError> {
    MemorySettings::read(
        &root.section("memory")?,
        home,
        &read_node(root)?,
        &registry::memory_backends(),
        &PastSettings::KEYS,
    )
}

impl Source {
    pub fn save_pin_map(&self, home: &Home) {
        if let Self::File(map) = self
            && let Err(error) = files::update(&home.file(PIN_MAP), map.to_string().as_bytes())
        {
            log::warn!(
                "{} cannot be written: {error}; `pinward safe` will need a valid config",
                home.file(PIN_MAP).display()
            );
        }
    }
}

pub fn host_name() -> String {
    check_level(&rustix::system::uname().nodename().to_string_lossy())
        .unwrap_or_else(|_| "pinward".into())
}
