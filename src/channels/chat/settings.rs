//! The keys that every chat service has.

use std::time::Duration;

use super::ChatService;
use crate::base::text::quoted;
use crate::config::{ConfigError, Section};
use crate::policy::{Role, bot_of};

const ALLOWLISTS: [(&str, Role); 3] = [
    ("owners", Role::Owner),
    ("members", Role::Member),
    ("guests", Role::Guest),
];
const KEYS: [&str; 9] = [
    "name",
    "bot",
    "owners",
    "members",
    "guests",
    "mention_only",
    "alerts",
    "max_age",
    "max_turns",
];

/// The settings of one chat account that do not depend on its service.
#[derive(Clone)]
pub struct ChatSettings {
    pub service: &'static str,
    /// `telegram`, or `telegram.garden` for one of several accounts.
    pub name: String,
    /// Which of the `[[bots]]` answers.
    pub bot: Option<String>,
    people: Vec<(String, Role)>,
    /// Whether a message in a group must name the bot to be heard.
    pub mention_only: bool,
    /// Who gets the alerts: people on the allowlists, and chats.
    pub alerts: Vec<String>,
    /// An older message is skipped.
    pub max_age: Duration,
    /// How many requests a model may be working on at once.
    pub max_turns: usize,
}

/// Everybody in `owners`, `members` and `guests`, with their role.
fn read_allowlists(
    service: &ChatService,
    keys: &Section,
) -> Result<Vec<(String, Role)>, ConfigError> {
    let mut people: Vec<(String, Role)> = Vec::new();
    for (key, role) in ALLOWLISTS {
        for id in keys.ids(key)? {
            let checked = match id.as_str() {
                "*" => Err("would admit anyone; list each person".into()),
                id if id.is_empty() || id.contains(char::is_whitespace) => {
                    Err("is no id; list ids, not names".into())
                }
                id => (service.user)(id),
            };
            let user =
                checked.map_err(|problem| keys.error(key, format!("{} {problem}", quoted(&id))))?;
            if people.iter().any(|(other, _)| *other == user) {
                return Err(keys.error(
                    key,
                    format!("{} is listed twice; give each person one role", quoted(&id)),
                ));
            }
            people.push((user, role));
        }
    }
    Ok(people)
}

impl ChatSettings {
    pub fn read(service: &ChatService, keys: &Section) -> Result<Self, ConfigError> {
        keys.allow(&[service.keys, &KEYS].concat())?;
        let name = keys.parsed("name", |name| {
            let is_allowed = |c: u8| c.is_ascii_alphanumeric() || b"-_".contains(&c);
            if !(1..=32).contains(&name.len()) || !name.bytes().all(is_allowed) {
                return Err("must be up to 32 letters, digits, - and _, like \"garden\"".into());
            }
            Ok(format!("{}.{name}", service.name))
        })?;
        let people = read_allowlists(service, keys)?;
        let mut settings = Self {
            service: service.name,
            name: name.unwrap_or_else(|| service.name.into()),
            bot: bot_of(keys)?,
            people,
            mention_only: keys.flag("mention_only")?.unwrap_or(true),
            alerts: Vec::new(),
            max_age: keys.duration("max_age")?.unwrap_or(service.max_age),
            max_turns: keys.count("max_turns", 1, 32)?.unwrap_or(8),
        };
        let person = |id: &str| {
            (service.user)(id)
                .ok()
                .filter(|user| settings.role_of(user).is_some())
        };
        let owners = settings.with_role(Role::Owner);
        settings.alerts = if keys.has("alerts") {
            let ids = keys.ids("alerts")?.into_iter();
            ids.map(|id| person(&id).unwrap_or(id)).collect()
        } else if owners.is_empty() {
            settings.with_role(Role::Member)
        } else {
            owners
        };
        Ok(settings)
    }

    pub fn role_of(&self, user: &str) -> Option<Role> {
        self.people
            .iter()
            .find(|(known, _)| known == user)
            .map(|(_, role)| *role)
    }

    pub fn with_role(&self, wanted: Role) -> Vec<String> {
        self.people
            .iter()
            .filter(|(_, role)| *role == wanted)
            .map(|(user, _)| user.clone())
            .collect()
    }

    pub fn admits_nobody(&self) -> bool {
        self.people.is_empty()
    }
}
