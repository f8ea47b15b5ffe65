//! `/config`. It knows a short list of harmless keys and no other, so no command, secret, allowlist or limit of a
//! device can be read or changed from a chat, whatever keys the config gains later.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Mutex;

use serde_json::Value as Json;

use crate::base::files;
use crate::base::sync::lock;
use crate::base::text::{json_text, quoted};
use crate::config::{Document, Home};
use crate::daemon::Command;
use crate::daemon::access::{Access, deliver};
use crate::daemon::settings::{CONFIG, Settings};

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

pub fn run(home: &Home, argument: &str) -> Result<String, String> {
    let words: Vec<&str> = argument
        .split([' ', '=', '\n', '\t'])
        .filter(|word| !word.is_empty())
        .collect();
    let (document, _) = Settings::document(home).map_err(|error| error.to_string())?;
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
        [key, value] => set(home, key, value.trim_matches(['"', '\'', '“', '”'])),
        _ => Err(format!("A value is one word. {USAGE}")),
    }
}

fn value_of(document: &Document, key: &str) -> Option<Json> {
    let top = document.extract(&[key.split('.').next()?]);
    let value = top.pointer(&format!("/{}", key.replace('.', "/")))?;
    // The environment's values are wrapped.
    Some(value.get("").unwrap_or(value).clone())
}

fn set(home: &Home, key: &str, value: &str) -> Result<String, String> {
    static EDITING: Mutex<()> = Mutex::new(());
    let _editing = lock(&EDITING);
    if key == "autonomy.level" && value.eq_ignore_ascii_case("full") {
        return Err(
            "the level full lets a model run commands unasked, so it is set only on the board"
                .into(),
        );
    }
    let variable = format!("PINWARD_{}", key.replace('.', "__").to_uppercase());
    if std::env::var_os(&variable).is_some() {
        return Err(format!(
            "{key} was not changed: {variable} overrides the config; change that on the board"
        ));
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
    let is_bare = value.parse::<u32>().is_ok() || value.parse::<bool>().is_ok();
    let literal = if is_bare {
        value.into()
    } else {
        format!("\"{value}\"")
    };
    let before = files::read_text(&path).map_err(unusable)?;
    let after = edited(&before, key, &literal).ok_or_else(|| {
        failed(&"the config sets it in a form that is not edited from a chat; edit it on the board")
    })?;
    let mut document = Document::parse(CONFIG, &after).map_err(|error| failed(&error))?;
    Settings::complete(&mut document, home)
        .and_then(|()| Settings::check(&document, home))
        .map_err(|error| failed(&error))?;
    save(&path, &after).map_err(unusable)?;
    match deliver(home, &Command::Reload, &drop) {
        Ok(Access::Served(outcome)) if outcome.ok => {
            Ok(format!("{key} = {value}. {}", outcome.text))
        }
        Ok(Access::Served(outcome)) => Err(format!(
            "{key} is saved, but not in force: {}",
            outcome.text
        )),
        _ => Err(format!("{key} is saved, but not in force; use /restart")),
    }
}

/// `text` with one line changed or added, so that comments stay. `None` unless that changes this key and no other.
fn edited(text: &str, key: &str, literal: &str) -> Option<String> {
    let (section, name) = key.split_once('.').unwrap_or(("", key));
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    let code = |line: &str| {
        line.split('#')
            .next()
            .unwrap_or_default()
            .replace([' ', '\t', '\u{feff}'], "")
    };
    let header = format!("[{section}]");
    if !section.is_empty() && lines.iter().all(|line| code(line) != header) {
        lines.extend([String::new(), header.clone()]);
    }
    let start = lines
        .iter()
        .position(|line| code(line) == header)
        .map_or(0, |place| place + 1);
    let mut body = lines
        .iter_mut()
        .skip(start)
        .take_while(|line| !code(line).starts_with('['));
    match body.find(|line| code(line).starts_with(&format!("{name}="))) {
        Some(line) => {
            *line = format!(
                "{name} = {literal}{}",
                line.split_once('#')
                    .map(|(_, note)| format!("  #{note}"))
                    .unwrap_or_default()
            )
        }
        None => lines.insert(start, format!("{name} = {literal}")),
    }
    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let after = lines.join(ending) + ending;
    let whole = |text: &str| {
        let document = Document::parse(CONFIG, text).ok()?;
        Some(document.extract(&document.root().keys().collect::<Vec<_>>()))
    };
    let mut expected = whole(text)?;
    let table = if section.is_empty() {
        &mut expected
    } else {
        expected
            .as_object_mut()?
            .entry(section)
            .or_insert(Json::Object(Default::default()))
    };
    table
        .as_object_mut()?
        .insert(name.into(), serde_json::from_str(literal).ok()?);
    (whole(&after)? == expected).then_some(after)
}

/// Whole or not at all, through a link, and never readable by more people than before.
fn save(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize()?;
    // Renaming would also replace a file that we may not write.
    let permissions = OpenOptions::new()
        .append(true)
        .open(&path)?
        .metadata()?
        .permissions();
    let draft = path.with_extension("chat");
    let mut file = OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(&draft)?;
    let written = file
        .write_all(text.as_bytes())
        .and(file.set_permissions(permissions))
        .and(file.sync_all());
    written
        .and_then(|()| fs::rename(&draft, &path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_line_changes_and_the_comments_stay() {
        let text = "# mine\n[agent] # it\ndirect = true # quick\n[mqtt]\ndirect = 1\n";
        assert_eq!(
            edited(text, "agent.direct", "false").unwrap(),
            text.replace("true #", "false  #")
        );
        assert_eq!(
            edited(text, "timezone", "\"UTC\"").unwrap(),
            format!("timezone = \"UTC\"\n{text}")
        );
        assert_eq!(
            edited("a = 1\r\n", "agent.direct", "true").unwrap(),
            "a = 1\r\n\r\n[agent]\r\ndirect = true\r\n"
        );
    }

    #[test]
    fn a_line_that_only_looks_like_the_key_is_left_alone() {
        assert_eq!(
            edited(
                "note = '''\n[agent]\ndirect = true\n'''\n",
                "agent.direct",
                "false"
            ),
            None
        );
        assert_eq!(
            edited("agent = { direct = true }\n", "agent.direct", "false"),
            None
        );
    }
}
