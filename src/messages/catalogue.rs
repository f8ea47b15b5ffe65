//! A file of translations, like `de.replies`: each English sentence after `<`, and under it its translation after `>`.

use std::collections::BTreeMap;

use super::template::next_place;
use crate::base::text::quoted;

/// The text of a catalogue that only a build with the feature `languages` holds.
macro_rules! built_in {
    ($($code:literal),*) => {
        &[$(#[cfg(feature = "languages")] ($code, include_str!(concat!("catalogues/", $code, ".replies")))),*]
    };
}

/// Each language's code, and its catalogue.
pub const BUILT_IN: &[(&str, &str)] = built_in!("de", "es", "fr", "zh");

/// The translations of one language, by their English sentences.
#[derive(Default)]
pub struct Catalogue(BTreeMap<String, String>);

impl Catalogue {
    /// A mistake comes with the number of its line. A sentence that Pinward does not say is no mistake, so that a file
    /// outlasts an upgrade.
    pub fn parse(text: &str) -> Result<Self, (usize, String)> {
        let mut sentences = BTreeMap::new();
        let mut english: Option<(usize, String)> = None;
        let lacks_translation = |line| {
            (
                line,
                "this has no translation; add a line under it that begins with >".into(),
            )
        };
        for (number, line) in (1..).zip(text.lines()) {
            let line = line.trim();
            let mistake = |problem: &str| (number, problem.to_string());
            if let Some(sentence) = line.strip_prefix('<') {
                // A word processor may have put in spaces that do not break, and the sentence would then never be found.
                let sentence = sentence.trim().replace('\u{a0}', " ");
                if sentences.contains_key(&sentence) {
                    return Err(mistake("this sentence is in the file twice; keep one"));
                }
                if let Some((earlier, _)) = english.replace((number, sentence)) {
                    return Err(lacks_translation(earlier));
                }
            } else if let Some(translation) = line.strip_prefix('>').map(str::trim) {
                let (_, sentence) = english.take().ok_or_else(|| {
                    mistake("this translates nothing; put the English above it, after <")
                })?;
                check_places(&sentence, translation).map_err(|problem| mistake(&problem))?;
                sentences.insert(sentence, translation.to_string());
            } else if !line.is_empty() && !line.starts_with('#') {
                return Err(mistake(
                    "begin this line with < for English, > for its translation, or # for a comment",
                ));
            }
        }
        match english {
            Some((line, _)) => Err(lacks_translation(line)),
            None => Ok(Self(sentences)),
        }
    }

    /// `None` if the sentence is not in the file, or its translation was left empty.
    pub fn get(&self, english: &str) -> Option<&str> {
        self.0
            .get(english)
            .map(String::as_str)
            .filter(|it| !it.is_empty())
    }
}

fn places(mut text: &str) -> Vec<&str> {
    let mut names = Vec::new();
    while let Some((_, name, after)) = next_place(text) {
        names.push(name);
        text = after;
    }
    names
}

/// A translation has all the places of its sentence, since a receipt without its device or its time would mislead.
fn check_places(english: &str, translation: &str) -> Result<(), String> {
    let (wanted, found) = (places(english), places(translation));
    if translation.matches(['{', '}']).count() != 2 * found.len() {
        return Err("a brace has no partner; write each place like {name}".into());
    }
    if let Some(name) = found.iter().find(|name| !wanted.contains(name)) {
        let place = quoted(&format!("{{{name}}}"));
        return Err(format!(
            "{place} is an unknown place; use those of the English sentence, as they are spelt there"
        ));
    }
    match wanted.iter().find(|name| !found.contains(name)) {
        Some(name) if !translation.is_empty() => {
            Err(format!("the place {{{name}}} is missing; add it"))
        }
        _ => Ok(()),
    }
}
