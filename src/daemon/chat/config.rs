//! `/config`. It knows a short list of harmless keys and no other, so no command, secret, allowlist or limit of a
//! device can be read or changed from a chat, whatever keys the config gains later.

use std::io;

use serde_json::Value as Json;

use crate::base::files;
use crate::base::sync::lock;
use crate::base::text::{json_text, quoted};
use crate::config::Document;
use crate::daemon::host::Host;
use crate::daemon::settings::Settings;
use crate::daemon::{CONFIG, config_file, reload};

const KEYS: [&str; 7] = [
    "timezone",
    "agent.direct",
    "agent.max_iterations",
    "autonomy.level",
    "autonomy.approval_timeout",
    "scheduler.prompts_per_day",
    "scheduler.run_timeout",
];
const USAGE: &str = "Change one with /config set KEY VALUE.";

/// Carries out `/config` with its `argument`, and returns the answer or the reason for a refusal.
pub fn run(host: &Host, argument: &str) -> Result<String, String> {
    let words: Vec<&str> = argument
        .split([' ', '=', '\n', '\t'])
        .filter(|word| !word.is_empty())
        .collect();
    let (document, _) = Settings::document(&host.home).map_err(|error| error.to_string())?;
    let line = |key: &str| {
        format!(
            "{key} = {}",
            value_of(&document, key).map_or("(the default)".into(), |value| json_text(&value))
        )
    };
    let words = words
        .strip_prefix(&["set"])
        .or(words.strip_prefix(&["get"]))
        .or(words.strip_prefix(&["show"]))
        .unwrap_or(&words);
    match words {
        [] => Ok(format!("{}\n{USAGE}", KEYS.map(line).join("\n"))),
        [key, ..] if !KEYS.contains(key) => Err(format!(
            "{} cannot be shown or changed from a chat; edit the config on the board. These can: {}",
            quoted(key),
            KEYS.join(", ")
        )),
        [key] => Ok(line(key)),
        [key, value] => set(host, key, value.trim_matches(['"', '\'', '“', '”'])),
        _ => Err(format!("A value is one word. {USAGE}")),
    }
}

fn value_of(document: &Document, key: &str) -> Option<Json> {
    let top = document.extract(&[key.split('.').next()?]);
    let value = top.pointer(&format!("/{}", key.replace('.', "/")))?;
    // A value from the environment is extracted as an object, with the value under an empty key.
    Some(value.get("").unwrap_or(value).clone())
}

/// Changes one key, if the whole config still loads with it, and reloads the daemon.
fn set(host: &Host, key: &str, value: &str) -> Result<String, String> {
    let home = &host.home;
    let _editing = lock(&config_file::EDITING);
    if key == "autonomy.level" && value.eq_ignore_ascii_case("full") {
        return Err(
            "the level full lets a model run commands unasked, so it is set only on the board"
                .into(),
        );
    }
    if value.is_empty()
        || !value
            .bytes()
            .all(|c| c.is_ascii_alphanumeric() || b"/_+-.:".contains(&c))
    {
        return Err(format!(
            "{} is not a value for {key}; use letters and digits",
            quoted(value)
        ));
    }
    let path = home.file(CONFIG);
    let failed = |error: &dyn std::fmt::Display| format!("{key} was not changed: {error}");
    let unusable = |error: io::Error| {
        failed(&format!(
            "{}: {error}; edit it on the board",
            path.display()
        ))
    };
    let before = files::read_text(&path).map_err(unusable)?;
    let (after, _) = config_file::with_keys(&before, &[(key.split('.').collect(), value)], home)
        .map_err(|error| failed(&error.message()))?;
    config_file::save(&path, &after).map_err(unusable)?;
    let reloaded = reload::run(host)
        .map_err(|reason| format!("{key} is saved, but not in force: {reason}"))?;
    Ok(format!("{key} = {value}. {}", reloaded.text))
}
