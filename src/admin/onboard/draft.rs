//! The answers that `onboard` has so far, and the text of the config that they make.

use serde_json::Value as Json;

use crate::base::text::{quoted, suggest};
use crate::config::{ConfigError, Document, Home};
use crate::daemon::settings::Settings;
use crate::providers::{self, CatalogueEntry, gguf};

/// The config that `onboard` will write, as the answers that it is made from.
#[derive(Clone, Default)]
pub struct ConfigDraft {
    /// Each answer under the name of its flag. A later answer overrides an earlier one.
    answers: Vec<(&'static str, String)>,
    pub peripherals: Vec<PeripheralDraft>,
}

/// A microcontroller, which becomes a `[peripherals.NAME]` section.
#[derive(Clone)]
pub struct PeripheralDraft {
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

impl ConfigDraft {
    /// The answer for `flag`: `None` if there is none yet, and empty if it was "none".
    pub fn answer(&self, flag: &str) -> Option<&str> {
        self.answers
            .iter()
            .rfind(|(name, _)| *name == flag)
            .map(|(_, value)| value.as_str())
    }

    /// The answer for `flag`, unless it is missing or "none".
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
    pub fn vendor(&self) -> Option<CatalogueEntry> {
        providers::catalogue_entry(self.get("provider")?)
    }

    /// The text of config.toml, with its secrets not yet encrypted.
    pub fn render(&self) -> String {
        let mut text = INTRODUCTION.to_string();
        let keys = [
            KeyLine {
                key: "node",
                value: self.get("node"),
                example: "greenhouse",
                comment: "its name in MQTT topics; the default is the host name",
            },
            KeyLine {
                key: "board",
                value: self.get("board"),
                example: "auto",
                comment: "\"auto\" finds the board, and \"sim\" simulates its pins",
            },
            KeyLine {
                key: "timezone",
                value: self.get("timezone"),
                example: "Europe/Berlin",
                comment: "the default is the system's",
            },
        ];
        push_section(&mut text, "", true, &keys);
        let vendor = self.vendor().unwrap_or_default();
        let key = format!(
            "without it, {} is used",
            vendor.key_variable().unwrap_or("PINWARD_API_KEY")
        );
        let keys = [
            KeyLine {
                key: "name",
                value: self.get("provider"),
                example: "anthropic",
                comment: "`pinward providers` lists the names",
            },
            KeyLine {
                key: "url",
                value: self.get("url"),
                example: vendor.url.unwrap_or("https://api.anthropic.com"),
                comment: "the server's address",
            },
            KeyLine {
                key: "model",
                value: self.get("model"),
                example: vendor.model.unwrap_or("its name"),
                comment: "as the server calls it",
            },
            KeyLine {
                key: "api_key",
                value: self.get("api-key"),
                example: "...",
                comment: &key,
            },
        ];
        let heading =
            "# Models are tried in this order. Plain commands need none.\n[[providers]]\n";
        push_section(&mut text, heading, self.get("provider").is_some(), &keys);
        let keys = [
            KeyLine {
                key: "name",
                value: Some("llamacpp"),
                example: "llamacpp",
                comment: "needs llama.cpp's llama-server",
            },
            KeyLine {
                key: "serve",
                value: self.get("serve"),
                example: "granite-4.0-350m",
                comment: "`pinward model pull` fetches it",
            },
            KeyLine {
                key: "keep",
                value: None,
                example: "5m",
                comment: "stops it when idle; without this it is kept warm",
            },
        ];
        let heading = "# A model on this board, for when the internet is down.\n[[providers]]\n";
        push_section(&mut text, heading, self.get("serve").is_some(), &keys);
        let keys = [
            KeyLine {
                key: "url",
                value: self.get("mqtt"),
                example: "mqtt://127.0.0.1:1883",
                comment: "mqtts:// for TLS",
            },
            KeyLine {
                key: "username",
                value: self.get("mqtt-username"),
                example: "pinward",
                comment: "if the broker asks for a login",
            },
            KeyLine {
                key: "password",
                value: self.get("mqtt-password"),
                example: "...",
                comment: "or set PINWARD_MQTT__PASSWORD",
            },
        ];
        push_section(
            &mut text,
            "# Commands and states, under pinward/<node>/.\n[mqtt]\n",
            self.get("mqtt").is_some(),
            &keys,
        );
        for PeripheralDraft { name, board, port } in &self.peripherals {
            let is_plain =
                !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric());
            let name = if is_plain {
                name.clone()
            } else {
                in_quotes(name)
            };
            let keys = [
                KeyLine {
                    key: "board",
                    value: Some(board.as_str()),
                    example: "",
                    comment: "`pinward flash` puts the firmware on it",
                },
                KeyLine {
                    key: "port",
                    value: Some(port.as_str()),
                    example: "",
                    comment: "from `pinward hardware discover`",
                },
            ];
            push_section(&mut text, &format!("[peripherals.{name}]\n"), true, &keys);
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

    /// Parses and checks the config as the daemon will. An error names no line, since there is no file yet.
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
            Settings::check(&document, home).map(|_| document)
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

/// One key of the config. With no `value`, it is written as a comment that shows the `example`.
struct KeyLine<'a> {
    key: &'a str,
    value: Option<&'a str>,
    example: &'a str,
    comment: &'a str,
}

/// Appends a section of the config. One that is not used is commented out, and so serves as an example.
fn push_section(text: &mut String, heading: &str, is_used: bool, lines: &[KeyLine]) {
    let off = if is_used { "" } else { "# " };
    *text += &format!("\n{}", heading.replace("\n[", &format!("\n{off}[")));
    for KeyLine {
        key,
        value,
        example,
        comment,
    } in lines
    {
        let line = match value.filter(|_| is_used) {
            Some(value) => format!("{key} = {}", in_quotes(value)),
            None => format!("# {key} = {}", in_quotes(example)),
        };
        *text += &format!("{line:<36} # {comment}\n");
    }
}

/// A TOML string. TOML has the same escapes as JSON, and needs DEL escaped as well.
fn in_quotes(text: &str) -> String {
    Json::from(text).to_string().replace('\x7f', "\\u007f")
}
