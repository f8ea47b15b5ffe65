//! What may be typed next, for the shells and for typos. It is read from `--help`, so no second list can go stale.
//!
//! bpaf's own completion is larger, and its scripts pass the unfinished line to `eval`.

use super::arguments;
use crate::admin;
use crate::base::text::{quoted, suggest};

/// As the first argument, it asks what may follow the other arguments. The last of those is unfinished.
pub const COMPLETE: &str = "--complete";

/// One line of a help page: a flag, a command, or in capitals the name of a value.
struct Entry {
    word: String,
    takes_value: bool,
    about: String,
}

/// Where some words lead.
#[derive(Default)]
struct Place<'a> {
    commands: Vec<&'a str>,
    /// The last command's, and the flags of those before it.
    entries: Vec<Entry>,
    values: Vec<&'a str>,
    home: Option<&'a str>,
    /// The last word is a flag that wants a value.
    awaits_value: bool,
    unknown_flag: Option<&'a str>,
}

fn page(commands: &[&str]) -> Vec<Entry> {
    let words = [commands, &["--help"]].concat();
    let Err(help @ bpaf::ParseFailure::Stdout(..)) =
        arguments::parser().run_inner(words.as_slice())
    else {
        return Vec::new();
    };
    let entry = |line: &str| {
        // Deeper lines continue the one before.
        let line = line
            .strip_prefix("    ")
            .filter(|line| !line.starts_with(' ') || line.starts_with("    --"))?;
        let (names, about) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
        let name = names.rsplit(' ').next()?;
        Some(Entry {
            word: name.split('=').next()?.into(),
            takes_value: name.contains('='),
            about: about.trim().into(),
        })
    };
    help.unwrap_stdout().lines().filter_map(entry).collect()
}

impl Entry {
    fn is_flag(&self) -> bool {
        self.word.starts_with('-')
    }

    fn is_command(&self) -> bool {
        self.word.starts_with(char::is_lowercase)
    }
}

fn walk(words: &[String]) -> Place<'_> {
    let (mut place, mut flag) = (
        Place {
            entries: page(&[]),
            ..Place::default()
        },
        "",
    );
    // bash splits `--home=DIR` into three words.
    for word in words.iter().filter(|word| *word != "=") {
        let (name, value) = word
            .split_once('=')
            .map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
        let entry = place.entries.iter().find(|entry| entry.word == name);
        if std::mem::take(&mut place.awaits_value) {
            place.home = if flag == "--home" {
                Some(word)
            } else {
                place.home
            };
        } else if name.starts_with("--") {
            (flag, place.awaits_value) = (
                name,
                value.is_none() && entry.is_some_and(|entry| entry.takes_value),
            );
            place.home = value.filter(|_| name == "--home").or(place.home);
            place.unknown_flag = place
                .unknown_flag
                .or(Some(name).filter(|name| entry.is_none() && *name != "--"));
        } else if place.values.is_empty() && entry.is_some_and(Entry::is_command) {
            place.commands.push(word);
            place.entries.retain(|entry| {
                entry.is_flag() && entry.word != "--help" && entry.word != "--version"
            });
            place.entries.extend(page(&place.commands));
        } else {
            place.values.push(word);
        }
    }
    place
}

/// Of the first word that is neither a flag nor the home.
pub fn command_position(words: &[String]) -> Option<usize> {
    let mut is_home = false;
    words.iter().position(|word| {
        !std::mem::replace(&mut is_home, word == "--home") && !word.starts_with('-')
    })
}

/// Lines of a word, a tab and what it means.
pub fn candidates(words: &[String]) -> Vec<String> {
    let Some((start, before)) = words.split_last() else {
        return Vec::new();
    };
    let place = walk(before);
    let is_offered = |entry: &&Entry| match start.starts_with('-') {
        true => entry.is_flag(),
        false => entry.is_command() && place.values.is_empty(),
    };
    let offered = place.entries.iter().filter(is_offered);
    let mut lines: Vec<String> = offered
        .map(|entry| format!("{}\t{}", entry.word, entry.about))
        .collect();
    let value = place
        .entries
        .iter()
        .filter(|entry| !entry.is_flag() && !entry.is_command())
        .nth(place.values.len());
    if let (Some(value), Ok((home, _))) = (
        value,
        crate::admin::service::find_home(place.home.map(Into::into)),
    ) {
        lines.extend(admin::completions(&value.word, &home));
    }
    lines.retain(|line| line.starts_with(start.as_str()) && !place.awaits_value);
    lines
}

/// Better words than the parser's for a flag or a command that does not exist.
pub fn typo(words: &[String]) -> Option<String> {
    let place = walk(words);
    let known = |is_kind: fn(&Entry) -> bool| -> Vec<&str> {
        place
            .entries
            .iter()
            .filter(|entry| is_kind(entry))
            .map(|entry| entry.word.as_str())
            .collect()
    };
    let commands = known(Entry::is_command);
    match (place.unknown_flag, place.values.first()) {
        (_, Some(word))
            if !commands.is_empty() && !word.starts_with('-') && place.unknown_flag.is_none() =>
        {
            Some(format!(
                "there is no command {}; {}",
                quoted(word),
                suggest(word, &commands)
            ))
        }
        // Without its value, which may be a key.
        (Some(flag), _) => Some(format!(
            "there is no flag {} here; {}",
            quoted(flag),
            suggest(flag, &known(Entry::is_flag))
        )),
        (None, None)
            if !commands.is_empty() && !place.awaits_value && place.commands != ["estop"] =>
        {
            Some(format!(
                "a command is missing; use one of: {}. --help explains them",
                commands.join(", ")
            ))
        }
        _ => None,
    }
}
