//! Notifications to a phone, through Pushover or ntfy.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value as Json;

use super::address::form;
use super::fetch::Fetch;
use super::url::Url;
use crate::base::cancel::Cancel;
use crate::base::secrets::scrub;
use crate::base::text::{json_text, one_line, shorten};
use crate::config::{ConfigError, Secret, Section};

/// In bytes, so within Pushover's 1,024 characters and ntfy's 4,096 bytes.
pub const LONGEST_MESSAGE: usize = 1000;
const LONGEST_TITLE: usize = 200;
const TIMEOUT: Duration = Duration::from_secs(15);

/// How urgently a notification asks for attention.
#[derive(Clone, Copy, PartialEq)]
pub enum Priority {
    Low,
    Normal,
    High,
}

impl Priority {
    pub const NAMES: [(&str, Self); 3] = [
        ("low", Self::Low),
        ("normal", Self::Normal),
        ("high", Self::High),
    ];
}

#[derive(Clone)]
enum Service {
    Pushover {
        token: Secret,
        user: Secret,
        device: Option<String>,
    },
    Ntfy {
        authorization: Option<Secret>,
    },
}

/// A push service from the config, Pushover or ntfy, with the phone that it notifies.
#[derive(Clone)]
pub struct Push {
    /// The name of its section in the config, and of its tool.
    pub name: &'static str,
    /// The priority of alerts. `None` if alerts are not sent to it.
    pub alerts: Option<Priority>,
    url: Url,
    service: Service,
}

/// Why a notification was not sent.
pub enum Undelivered {
    /// The server was not reached, or failed.
    Outage(String),
    /// The server said no, and would again. Pushover blocks an address that goes on asking.
    Refused(String),
}

impl Push {
    /// Those of `[pushover]` and `[ntfy]` that the config has switched on.
    pub fn read_all(root: &Section) -> Result<Vec<Self>, ConfigError> {
        let mut services = Vec::new();
        for name in ["pushover", "ntfy"] {
            if let Some(keys) = root.switched_on(name)? {
                services.push(Self::read(name, &keys)?);
            }
        }
        Ok(services)
    }

    fn read(name: &'static str, keys: &Section) -> Result<Self, ConfigError> {
        let secret =
            |key| Ok::<_, ConfigError>(keys.text(key)?.map(str::trim).and_then(Secret::new));
        let needed = |key, what| {
            secret(key)?.ok_or_else(|| keys.error(key, format!("is missing; add {what}")))
        };
        let (url, service) = if name == "pushover" {
            keys.allow(&[
                "enabled", "url", "alerts", "priority", "token", "user_key", "device",
            ])?;
            let token = needed(
                "token",
                "the API token of an application that you have registered with Pushover",
            )?;
            let user = needed("user_key", "the key on your Pushover dashboard")?;
            let service = Service::Pushover {
                token,
                user,
                device: keys.text("device")?.map(String::from),
            };
            (
                Url::of_service(keys, Some("https://api.pushover.net"), "/1/messages.json")?,
                service,
            )
        } else {
            keys.allow(&[
                "enabled", "url", "alerts", "priority", "topic", "token", "username", "password",
            ])?;
            let topic = keys.text("topic")?.unwrap_or_default();
            if !(1..=64).contains(&topic.len())
                || !topic
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            {
                return Err(keys.error(
                    "topic",
                    "needs 1 to 64 letters, digits, _ and -; choose one that is hard to guess",
                ));
            }
            let authorization = match (
                secret("token")?,
                keys.text("username")?,
                secret("password")?,
            ) {
                (None, None, None) => None,
                (Some(token), None, None) => Secret::new(&format!("Bearer {}", token.expose())),
                (None, Some(user), Some(password)) => Secret::new(&format!(
                    "Basic {}",
                    BASE64_STANDARD.encode(format!("{user}:{}", password.expose()))
                )),
                _ => {
                    return Err(keys.error(
                        "password",
                        "give either token, or both username and password",
                    ));
                }
            };
            (
                Url::of_service(keys, Some("https://ntfy.sh"), &format!("/{topic}"))?,
                Service::Ntfy { authorization },
            )
        };
        let priority = keys
            .choice("priority", &Priority::NAMES)?
            .unwrap_or(Priority::Normal);
        Ok(Self {
            name,
            alerts: keys.flag("alerts")?.unwrap_or(true).then_some(priority),
            url,
            service,
        })
    }

    fn request(&self, title: &str, message: &str, priority: Priority) -> Fetch {
        let step = priority as i8 - 1;
        match &self.service {
            Service::Pushover {
                token,
                user,
                device,
            } => {
                let priority = step.to_string();
                let mut fields = vec![
                    ("token", token.expose()),
                    ("user", user.expose()),
                    ("priority", &priority),
                ];
                fields.extend([("title", title), ("message", message)]);
                fields.extend(device.as_deref().map(|device| ("device", device)));
                Fetch::post(self.url.clone(), TIMEOUT, form(&fields))
                    .with("content-type", "application/x-www-form-urlencoded")
            }
            Service::Ntfy { authorization } => {
                let encoded = format!("=?UTF-8?B?{}?=", BASE64_STANDARD.encode(title));
                let mut fetch = Fetch::post(self.url.clone(), TIMEOUT, message.into())
                    .with("content-type", "text/plain; charset=utf-8")
                    .with(
                        "title",
                        if title.is_ascii() && !title.contains("=?") {
                            title
                        } else {
                            &encoded
                        },
                    )
                    .with("priority", &(3 + step).to_string());
                fetch.headers.extend(
                    authorization
                        .iter()
                        .map(|it| ("authorization".into(), it.expose().into())),
                );
                fetch
            }
        }
    }

    pub fn send(
        &self,
        title: &str,
        message: &str,
        priority: Priority,
        cancel: &Cancel,
    ) -> Result<(), Undelivered> {
        let title = shorten(&one_line(&scrub(title)), LONGEST_TITLE);
        let fetch = self.request(&title, &shorten(&scrub(message), LONGEST_MESSAGE), priority);
        let (head, bytes) = fetch
            .whole(16 * 1024, cancel)
            .map_err(|error| Undelivered::Outage(fetch.explain(&error)))?;
        let answer: Json = serde_json::from_slice(&bytes).unwrap_or_default();
        if head.is_success() && answer["status"] != 0 {
            return Ok(());
        }
        let reason = [&answer["errors"][0], &answer["error"]]
            .into_iter()
            .find(|it| it.is_string())
            .map(json_text);
        let reason = reason
            .map(|it| format!(" ({})", shorten(&one_line(&scrub(&it)), 120)))
            .unwrap_or_default();
        let problem = format!(
            "{} answered with HTTP status {}{reason}",
            self.url.origin, head.status
        );
        Err(match head.status {
            408 | 500.. => Undelivered::Outage(format!("{problem}; try again later")),
            429 => Undelivered::Refused(format!(
                "{problem}; its limit on messages is reached, so wait"
            )),
            _ => Undelivered::Refused(format!("{problem}; check the keys of [{}]", self.name)),
        })
    }
}
