//! What `onboard` has been told or has found, and the config that says so.

use serde_json::Value as Json;

use crate::base::text::{quoted, suggest};
use crate::config::{ConfigError, Document, Home};
use crate::daemon::settings::Settings;
use crate::providers::{self, gguf};

/// Each answer that is one piece of text, under the name of its flag.
#[derive(Clone, Default)]
pub struct Plan {
    answers: Vec<(&'static str, String)>,
    pub peripherals: Vec<Peripheral>,
}

#[derive(Clone)]
pub struct Peripheral {
    pub name: String,
    pub board: String,
    pub port: String,
}

const INTRODUCTION: &str = "\
# Pinward's config. `pinward doctor` checks it. A line that starts with # is a comment or an example.
";

const DEVICE_EXAMPLES: &str = r#"
# Describe what is wired. `pinward hardware pins` draws the headers; a microcontroller's pins are like "uno:7".
# [devices.pump]
# kind = "switch"       # or level, pulse, input, sensor
# pin = "GPIO17"
# active_low = true     # most relay modules close when their input is low
# name = "Water pump"
# max_on = "60s"        # no request can make it run longer
"#;

impl Plan {
    /// `None` if it has not been answered, and empty for "none".
    pub fn answer(&self, flag: &str) -> Option<&str> {
        self.answers
            .iter()
            .rfind(|(name, _)| *name == flag)
            .map(|(_, value)| value.as_str())
    }

    pub fn get(&self, flag: &str) -> Option<&str> {
        self.answer(flag).filter(|value| !value.is_empty())
    }

    pub fn set(&mut self, flag: &'static str, value: &str) {
        let is_none =
            ["provider", "serve", "mqtt"].contains(&flag) && value.eq_ignore_ascii_case("none");
        self.answers
            .push((flag, if is_none { String::new() } else { value.into() }));
    }

    /// The answers that have been added to `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            answers: self
                .answers
                .iter()
                .skip(earlier.answers.len())
                .cloned()
                .collect(),
            peripherals: Vec::new(),
        }
    }

    /// The catalogue's entry for the chosen provider.
    pub fn vendor(&self) -> Json {
        let name =
            providers::proper_name(self.get("provider").unwrap_or_default()).unwrap_or_default();
        providers::catalogue()
            .into_iter()
            .find(|entry| entry["name"] == name)
            .unwrap_or_default()
    }

    pub fn render(&self) -> String {
        let mut text = INTRODUCTION.to_string();
        let mut section =
            |heading: &str, is_used: bool, keys: &[(&str, Option<&str>, &str, &str)]| {
                let off = if is_used { "" } else { "# " };
                text += &format!("\n{}", heading.replace("\n[", &format!("\n{off}[")));
                for (key, value, example, comment) in keys {
                    let line = match value.filter(|_| is_used) {
                        Some(value) => format!("{key} = {}", in_quotes(value)),
                        None => format!("# {key} = {}", in_quotes(example)),
                    };
                    text += &format!("{line:<36} # {comment}\n");
                }
            };
        let keys = [
            (
                "node",
                self.get("node"),
                "greenhouse",
                "its name in MQTT topics; the default is the host name",
            ),
            (
                "board",
                self.get("board"),
                "auto",
                "\"auto\" finds the board, and \"sim\" simulates its pins",
            ),
            (
                "timezone",
                self.get("timezone"),
                "Europe/Berlin",
                "the default is the system's",
            ),
        ];
        section("", true, &keys);
        let vendor = self.vendor();
        let usual = |key: &str, otherwise| vendor[key].as_str().unwrap_or(otherwise);
        let key = format!(
            "without it, {} is used",
            usual("key_variable", "PINWARD_API_KEY")
        );
        let keys = [
            (
                "name",
                self.get("provider"),
                "anthropic",
                "`pinward providers` lists the names",
            ),
            (
                "url",
                self.get("url"),
                usual("url", "https://api.anthropic.com"),
                "the server's address",
            ),
            (
                "model",
                self.get("model"),
                usual("model", "its name"),
                "as the server calls it",
            ),
            ("api_key", self.get("api-key"), "...", &key),
        ];
        let heading =
            "# Models are tried in this order. Plain commands need none.\n[[providers]]\n";
        section(heading, self.get("provider").is_some(), &keys);
        let keys = [
            (
                "name",
                Some("llamacpp"),
                "llamacpp",
                "needs llama.cpp's llama-server",
            ),
            (
                "serve",
                self.get("serve"),
                "smollm2-360m",
                "`pinward model pull` fetches it",
            ),
            (
                "keep",
                None,
                "5m",
                "stops it when idle; without this it is kept warm",
            ),
        ];
        let heading = "# A model on this board, for when the internet is down.\n[[providers]]\n";
        section(heading, self.get("serve").is_some(), &keys);
        let keys = [
            (
                "url",
                self.get("mqtt"),
                "mqtt://127.0.0.1:1883",
                "mqtts:// for TLS",
            ),
            (
                "username",
                self.get("mqtt-username"),
                "pinward",
                "if the broker asks for a login",
            ),
            (
                "password",
                self.get("mqtt-password"),
                "...",
                "or set PINWARD_MQTT__PASSWORD",
            ),
        ];
        section(
            "# Commands and states, under pinward/<node>/.\n[mqtt]\n",
            self.get("mqtt").is_some(),
            &keys,
        );
        for Peripheral { name, board, port } in &self.peripherals {
            let is_plain =
                !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric());
            let name = if is_plain {
                name.clone()
            } else {
                in_quotes(name)
            };
            let keys = [
                (
                    "board",
                    Some(board.as_str()),
                    "",
                    "`pinward flash` puts the firmware on it",
                ),
                (
                    "port",
                    Some(port.as_str()),
                    "",
                    "from `pinward hardware discover`",
                ),
            ];
            section(&format!("[peripherals.{name}]\n"), true, &keys);
        }
        let greenhouse = include_str!("../../daemon/greenhouse.toml")
            .split_once("\n\n")
            .map(|(_, devices)| devices);
        match greenhouse.filter(|_| self.get("board") == Some("sim")) {
            Some(devices) => {
                text + "\n# A simulated greenhouse to try things on. Replace it with your own.\n"
                    + devices
            }
            None => text + DEVICE_EXAMPLES,
        }
    }

    /// The config as it will be read. The error names no line, since there is no file yet.
    pub fn load(&self, home: &Home) -> Result<Document, String> {
        let is_file = |name: &str| {
            name.contains('/') || name.ends_with(".gguf") || gguf::locate(name, home).exists()
        };
        if let Some(name) = self
            .get("serve")
            .map(str::trim)
            .filter(|it| gguf::Gguf::named(it).is_none() && !is_file(it))
        {
            let names = gguf::MODELS.each_ref().map(|model| model.name);
            return Err(format!(
                "serve: {} is no known model or .gguf file; {}",
                quoted(name),
                suggest(name, &names)
            ));
        }
        let load = || {
            let document = Document::parse("new", &self.render())?;
            Settings::check(&document, home).map(|()| document)
        };
        load().map_err(|error: ConfigError| {
            error
                .to_string()
                .split_once(": ")
                .unwrap_or_default()
                .1
                .into()
        })
    }
}

/// TOML has JSON's escapes, and wants one more.
fn in_quotes(text: &str) -> String {
    Json::from(text).to_string().replace('\x7f', "\\u007f")
}
