//! The `[rules]` section.

use std::sync::Arc;

use super::rule::Rule;
use crate::config::{ConfigError, Section};
use crate::devices::Devices;
use crate::devices::condition::Almanac;

/// The most rules that one board takes, from the config and the database together.
pub const MOST_RULES: usize = 2000;

/// The rules in the config, and what any rule is parsed against: the devices, and the place and zone for the sun.
#[derive(Clone)]
pub struct RuleSettings {
    pub(super) devices: Arc<Devices>,
    pub(super) almanac: Almanac,
    /// The rules in the config, each with its name.
    pub(super) written: Vec<(String, Arc<Rule>)>,
}

impl RuleSettings {
    pub fn read(
        root: &Section,
        devices: &Arc<Devices>,
        almanac: Almanac,
    ) -> Result<Self, ConfigError> {
        let section = root.section("rules")?;
        let mut written = Vec::new();
        for name in section.keys() {
            if written.len() == MOST_RULES {
                return Err(section.error(
                    name,
                    format!("over the limit of {MOST_RULES} rules; use a second node"),
                ));
            }
            let is_plain = name.len() <= 64
                && name
                    .chars()
                    .all(|c| c.is_alphanumeric() || c == '_' || c == '-');
            if !is_plain || !name.starts_with(char::is_alphabetic) {
                let problem =
                    "a rule's name starts with a letter, and has up to 64 letters, digits, _ and -";
                return Err(section.error(name, problem));
            }
            let rule = Rule::parse(
                section.text(name)?.unwrap_or_default(),
                devices,
                almanac.location,
            );
            written.push((
                name.into(),
                rule.map_err(|error| section.error(name, error.to_string()))?
                    .into(),
            ));
        }
        Ok(Self {
            devices: devices.clone(),
            almanac,
            written,
        })
    }
}
