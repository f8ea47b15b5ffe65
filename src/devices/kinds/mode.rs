//! `kind = "mode"`: one of a few words that people choose, and rules and guards read, like the season.

use super::{DeviceKind, Entity, Values, number};
use crate::base::text::quoted;
use crate::config::{ConfigError, Section};
use crate::devices::{Behaviour, Device, ModeOption, ShownValue, Value, ValueProblem};

pub static KIND: DeviceKind = DeviceKind {
    name: "mode",
    values: Values::Options,
    parse,
    unknown_word: "not one of its options",
    show: |_, value| ShownValue::Plain(value),
    own_keys: &["options", "initial"],
    configure,
    entity: |_| Entity::Select,
    ..number::KIND
};

const MOST_OPTIONS: usize = 32;
/// `set` and conditions give these words a meaning of their own. Home Assistant takes `none` for unknown.
const RESERVED: [&str; 5] = ["unknown", "hold", "release", "not", "none"];

fn configure(device: &mut Device, keys: &Section) -> Result<(), ConfigError> {
    let words = keys.list("options")?;
    if !(2..=MOST_OPTIONS).contains(&words.len()) {
        return Err(keys.error(
            "options",
            format!("must have 2 to {MOST_OPTIONS} words, like [\"summer\", \"winter\"]"),
        ));
    }
    let mut options: Vec<ModeOption> = Vec::new();
    for (word, index) in words.into_iter().zip(0..) {
        let word = word.trim();
        let is_plain = word.starts_with(char::is_alphabetic)
            && word
                .chars()
                .all(|c| c.is_alphanumeric() || c == '_' || c == '-');
        let problem = match ModeOption::new(index, word).filter(|_| is_plain) {
            None => "must start with a letter, and have up to 28 letters, digits, _ and -",
            Some(_) if RESERVED.contains(&word.to_lowercase().as_str()) => {
                "has a meaning of its own; choose another word"
            }
            Some(_) if find(&options, word).is_some() => "is there twice; keep one",
            Some(option) => {
                options.push(option);
                continue;
            }
        };
        return Err(keys.error("options", format!("{} {problem}", quoted(word))));
    }
    let initial = match keys.word("initial")? {
        Some(word) => find(&options, &word),
        None => options.first().copied(),
    };
    let initial = initial.ok_or_else(|| keys.error("initial", "must be one of the options"))?;
    device.behaviour = Behaviour::Mode { options, initial };
    Ok(())
}

fn find(options: &[ModeOption], word: &str) -> Option<ModeOption> {
    let word = word.to_lowercase();
    options
        .iter()
        .copied()
        .find(|option| option.word().to_lowercase() == word)
}

fn parse(device: &Device, word: &str) -> Result<Value, ValueProblem> {
    find(device.options(), word)
        .map(Value::Option)
        .ok_or(ValueProblem::Unknown)
}
