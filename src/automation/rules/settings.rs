//! The `[rules]` section.

use std::sync::Arc;

use super::rule::Rule;
use crate::base::text::{quoted, suggest};
use crate::config::{ConfigError, Section};
use crate::devices::Devices;
use crate::devices::condition::{Almanac, WordError};

/// The most rules that one board takes, from the config and the database together.
pub const MOST_RULES: usize = 2000;

/// The rules in the config, and what any rule is parsed against: the devices, and the place and zone for the sun.
#[derive(Clone)]
pub struct RuleSettings {
    pub(super) devices: Arc<Devices>,
    pub(super) almanac: Almanac,
    /// The rules in the config, each with its name.
    pub(super) written: Vec<(String, Arc<Rule>)>,
    /// The names of the routines that a rule can run.
    routines: Vec<String>,
}

impl RuleSettings {
    pub fn read(
        root: &Section,
        devices: &Arc<Devices>,
        almanac: Almanac,
        routines: Vec<String>,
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
            let rule = rule.and_then(|rule| with_known_routines(rule, &routines));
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
            routines,
        })
    }

    /// Parses a new rule.
    pub(super) fn parse(&self, text: &str) -> Result<Rule, WordError> {
        with_known_routines(
            Rule::parse(text, &self.devices, self.almanac.location)?,
            &self.routines,
        )
    }
}

/// Refuses a rule that runs a routine which is not among `known`.
fn with_known_routines(rule: Rule, known: &[String]) -> Result<Rule, WordError> {
    let Some(name) = rule.routines().find(|name| !known.contains(name)).cloned() else {
        return Ok(rule);
    };
    let known: Vec<&str> = known.iter().map(String::as_str).collect();
    let remedy = if known.is_empty() {
        "write it under [routines]".into()
    } else {
        suggest(&name, &known)
    };
    Err(WordError {
        problem: format!("there is no routine {}; {remedy}", quoted(&name)),
        pointer: String::new(),
    })
}
