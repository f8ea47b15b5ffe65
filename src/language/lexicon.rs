//! A language's word file, parsed. `english.txt` shows each meaning by example.

pub(super) mod rewrite_lines;

use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Signal;
use super::patterns::{MOST_FORMS, Sets, expand, is_pattern};
use super::spelling::{Spelling, TRAITS, Trait};
use super::words::{is_unspaced, joined, number, typo};
use crate::base::text::{did_you_mean, quoted, suggest};
use crate::devices::Nature;
use rewrite_lines::Rewrite;

/// The most words in one phrase of a word file.
const LONGEST_PHRASE: usize = 8;
/// An ending is taken off a word only if this many bytes are left.
const SHORTEST_STEM: usize = 3;
/// An error lists the names that could have been meant only if they are this few.
const MOST_SUGGESTED: usize = 10;
/// The most phrases that a word file may stand for.
const MOST_PHRASES: usize = 100_000;
/// A meaning's name after this mark is the word that a rewrite rule puts in for it. No message has such a word.
pub(super) const INSERTED: char = '=';

/// Declares [`Meaning`], and the names that a word file uses for it.
macro_rules! meanings {
    ($($name:ident)*) => {
        /// What a word or a phrase does in a sentence. A word file names these, so their names may not change.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Meaning {
            $($name,)*
            Number(f64),
            Fraction(f64),
            /// In seconds.
            Unit(f64),
            /// A time of day in digits, like "6:30", in minutes since midnight.
            Clock(u16),
        }
        const MEANINGS: &[(&str, Meaning)] = &[$((stringify!($name), Meaning::$name),)*];
    };
}

meanings! {
    Filler Polite Hello Thanks
    Verb Move Power Start Stop Open Close Lock Unlock Press Toggle Want Give Enough Keep Pause Limit
    On Off Out Up Down Fully Maximum Minimum Low Vague Aspect Light Percent
    The A It Them All Everything Every Here For From To At Of In And Then But Except So Because Pin
    Ask Show State Is Subject Remember
    Question Not Later Hearsay Undo Idiom Past Claim
    More Less Partly Warmth By Across Fact

    Sunday Monday Tuesday Wednesday Thursday Friday Saturday Weekdays Weekend Today Tomorrow Yesterday
    January February March April May June July August September October November December Ordinal
    Morning Afternoon Evening Night Daytime Am Pm Oclock Noon Midnight Sunrise Sunset Dawn Dusk
    This Next Last Other Ago Hence Since Until Before After Between Awhile
    When If Unless Else Or Cooldown Becomes Reaches Above Below Than High Minus Degrees Celsius Fahrenheit Freezing
    Tell Alert Rule Schedule Routine Add Change Delete Cancel Skip Resume Release Hold

    Average Length Count Amount Why Health Trouble Gear Held Note Connect Called Rename
}

const SIGNALS: &[(&str, Signal)] = &[
    ("yes", Signal::Yes),
    ("no", Signal::No),
    ("stop", Signal::Stop),
    ("estop", Signal::EmergencyStop),
    ("help", Signal::Help),
];
const LISTS: &[&str] = &[
    "padding",
    "serving",
    "fitting",
    "requesting",
    "here",
    "place",
    "fixture",
    "roaming",
    "errand",
    "overall",
    "socket",
    "product",
    "lighting",
    "chatter",
    "colour",
    "passive",
    "learned",
    "dosing",
    "mode",
    "calendar",
    "playing",
    "clitic",
    "ending",
    "mass",
    "noun",
    "plural",
    "silent",
    "activity",
    "doer",
    "carrier",
    "short",
    "modifier",
    "anywhere",
    "specific",
    "feeling",
    "load",
    "ban",
    "none",
    "until",
    "today",
    "period",
    "bound",
    "extreme",
    "allowing",
    "scant",
    "ample",
    "nightly",
    "listing",
    "ought",
    "least",
    "most",
    "perfect",
    "failing",
    "bygone",
    "irregular",
    "aside",
    "site",
    "faring",
    "any",
    "inventory",
    "removing",
    "switched",
    "contact",
    "measuring",
    "supply",
    "unlike",
    "kept",
    "personal",
    "assuring",
];

const NATURES: &[(&str, Nature)] = &[
    ("plain", Nature::Plain),
    ("valve", Nature::Valve),
    ("cover", Nature::Cover),
    ("lock", Nature::Lock),
];

/// A line that relates words to each other and gives them no meaning.
pub struct Relation {
    pub name: String,
    /// The words before the colon.
    pub subjects: Vec<String>,
    pub words: Vec<String>,
}

/// The words of one language, and what each means.
#[derive(Default)]
pub struct Lexicon {
    /// By their words, joined with spaces. A phrase that counts only in one place has that place and `:` before it.
    /// Each has its index in `meanings`.
    phrases: FxHashMap<String, usize>,
    /// While the file is parsed: the phrases that a pattern stands for. One that is written out may replace them.
    from_patterns: FxHashSet<String>,
    meanings: Vec<Vec<Meaning>>,
    signals: Vec<(String, Signal)>,
    relations: Vec<Relation>,
    /// In the order of [`LISTS`].
    lists: Vec<Vec<String>>,
    pub(super) spelling: Spelling,
    pub(super) rewrites: Vec<Rewrite>,
    /// From the `with` lines: for such a device, the first meaning is taken as the second.
    senses: Vec<(Nature, Meaning, Meaning)>,
}

pub(super) fn meaning_named(name: &str) -> Result<Meaning, String> {
    look_up(MEANINGS, name)
}

fn look_up<T: Copy>(table: &[(&str, T)], name: &str) -> Result<T, String> {
    table
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name))
        .map(|(_, value)| *value)
        .ok_or_else(|| {
            let names: Vec<&str> = table.iter().map(|(known, _)| *known).collect();
            let advice = match did_you_mean(name, &names) {
                None if names.len() > MOST_SUGGESTED => "english.txt shows them all".into(),
                _ => suggest(name, &names).to_lowercase(),
            };
            format!("{} is not a meaning; {advice}", quoted(name))
        })
}

/// The meanings before the colon of a line. `number`, `fraction` and `unit` are each followed by their size.
fn meanings_named(names: &[&str]) -> Result<Vec<Meaning>, String> {
    let mut meanings = Vec::new();
    let mut names = names.iter().copied();
    while let Some(name) = names.next() {
        let mut size = || {
            let word = names.next().unwrap_or_default();
            number(word).ok_or_else(|| format!("{} is not a number; use digits", quoted(word)))
        };
        meanings.push(match name {
            "number" => Meaning::Number(size()?),
            "fraction" => Meaning::Fraction(size()?),
            "unit" => Meaning::Unit(size()?),
            _ => look_up(MEANINGS, name)?,
        });
    }
    Ok(meanings)
}

/// The two sides of each entry of a line like `example`.
fn pairs<'w>(written: &[&'w str], example: &str) -> Result<Vec<(&'w str, &'w str)>, String> {
    let mut pairs = Vec::new();
    for entry in written {
        match entry
            .split_once('=')
            .map(|(left, right)| (left.trim(), right.trim()))
        {
            Some(pair @ (left, _)) if !left.is_empty() => pairs.push(pair),
            _ => return Err(format!("{} is no pair; write `{example}`", quoted(entry))),
        }
    }
    Ok(pairs)
}

/// The phrases of a line in lower case, with each pattern written out.
fn forms(written: &[&str]) -> Result<Vec<String>, String> {
    let mut forms = Vec::new();
    for phrase in written.iter().map(|phrase| phrase.to_lowercase()) {
        if is_pattern(&phrase) {
            forms.extend(expand(&phrase)?);
        } else {
            forms.push(phrase);
        }
        if forms.len() > MOST_FORMS {
            return Err(format!(
                "this line has over {MOST_FORMS} phrases; make it two"
            ));
        }
    }
    Ok(forms)
}

impl Lexicon {
    pub fn english() -> Arc<Self> {
        static ENGLISH: OnceLock<Arc<Lexicon>> = OnceLock::new();
        ENGLISH
            .get_or_init(|| {
                Self::parse(include_str!("english.txt"))
                    .unwrap_or_default()
                    .into()
            })
            .clone()
    }

    /// Parses a word file. An error has the line's number.
    pub fn parse(file: &str) -> Result<Self, (usize, String)> {
        let (mut lexicon, mut sets) = (Self::default(), Sets::default());
        for (index, line) in file
            .trim_start_matches('\u{feff}')
            .lines()
            .map(str::trim)
            .enumerate()
        {
            if !line.is_empty() && !line.starts_with('#') {
                lexicon
                    .add(line, &mut sets)
                    .map_err(|problem| (index + 1, problem))?;
            }
        }
        lexicon.from_patterns = FxHashSet::default();
        lexicon.index_words();
        Ok(lexicon)
    }

    /// Notes every word of the file, for a language that has to restore accents or to find where words end.
    fn index_words(&mut self) {
        if !self.rewrites.is_empty() {
            for (name, meaning) in MEANINGS {
                self.phrases.insert(
                    format!("{INSERTED}{}", name.to_lowercase()),
                    self.meanings.len(),
                );
                self.meanings.push(vec![*meaning]);
            }
        }
        if self.spelling.is_plain() && self.rewrites.is_empty() {
            return;
        }
        let mut nouns = FxHashMap::default();
        let mut add_nouns = |words: &[String], is_device: bool| {
            for word in words {
                *nouns.entry(self.key(word)).or_default() |= is_device;
            }
        };
        for Relation {
            name,
            subjects,
            words,
        } in &self.relations
        {
            if name != "does" {
                add_nouns(subjects, name != "same");
            }
            if matches!(name.as_str(), "kind" | "same" | "does") {
                add_nouns(words, name != "same");
            }
        }
        add_nouns(self.listed("noun"), false);
        add_nouns(self.listed("carrier"), true);
        self.spelling.nouns = nouns;
        for line in &self.relations {
            if line.name == "does" {
                self.spelling.jobs.extend(line.subjects.iter().cloned());
            }
            for word in line.subjects.iter().chain(&line.words) {
                self.spelling.learn(word);
            }
        }
        for phrase in self.phrases.keys() {
            self.spelling
                .learn(phrase.split_once(':').map_or(phrase, |(_, words)| words));
        }
        for phrase in self
            .lists
            .iter()
            .flatten()
            .chain(self.signals.iter().map(|(phrase, _)| phrase))
        {
            self.spelling.learn(phrase);
        }
        for phrase in self.rewrites.iter().flat_map(Rewrite::quoted_words) {
            self.spelling.learn(phrase);
        }
    }

    fn add(&mut self, line: &str, sets: &mut Sets) -> Result<(), String> {
        let line = sets.fill_in(line)?;
        let (head, body) = line
            .split_once(':')
            .ok_or("there is no colon; write `meaning: phrase, phrase`")?;
        let head: Vec<&str> = head.split_whitespace().collect();
        let mut written: Vec<&str> = body.split(',').map(str::trim).collect();
        written.retain(|phrase| !phrase.is_empty());
        match head.as_slice() {
            [] => {
                return Err(
                    "there is no meaning before the colon; write `meaning: phrase, phrase`".into(),
                );
            }
            ["set", name] => sets.add(name, &written),
            ["rewrite", left @ ..] => self.rewrites.push(Rewrite::parse(left, body)?),
            ["grammar"] => {
                for name in written {
                    self.spelling.traits.push(look_up(TRAITS, name)?);
                }
            }
            ["spell"] => {
                for (letters, plain) in pairs(&written, "spell: ä = a")? {
                    self.spelling
                        .letters
                        .push((letters.to_lowercase(), plain.to_lowercase()));
                }
            }
            ["with", nature] => {
                for (said, meant) in pairs(&written, "with lock: open = unlock")? {
                    let sense = (
                        look_up(NATURES, nature)?,
                        meaning_named(said)?,
                        meaning_named(meant)?,
                    );
                    self.senses.push(sense);
                }
            }
            ["count", first] => {
                let first = number(first)
                    .ok_or_else(|| format!("{} is not a number; use digits", quoted(first)))?;
                for (step, phrase) in forms(&written)?.iter().enumerate() {
                    self.add_phrases("", vec![Meaning::Number(first + step as f64)], &[phrase])?;
                }
            }
            ["list", name] => {
                self.lists.resize_with(LISTS.len(), Vec::new);
                let list = LISTS
                    .iter()
                    .zip(&mut self.lists)
                    .find(|(known, _)| *known == name);
                let (_, list) = list.ok_or_else(|| {
                    format!("{} is not a list; {}", quoted(name), suggest(name, LISTS))
                })?;
                list.extend(forms(&written)?);
            }
            [name @ ("form" | "plural"), base] => {
                for form in forms(&written)? {
                    self.spelling.learn(&form);
                    self.spelling
                        .forms
                        .insert(form, (base.to_lowercase(), *name == "plural"));
                }
            }
            [
                name @ ("kind" | "same" | "does" | "about" | "measure"),
                subjects @ ..,
            ] => {
                self.relations.push(Relation {
                    name: (*name).into(),
                    subjects: forms(subjects)?,
                    words: forms(&written)?,
                });
            }
            ["whole", name] => {
                let signal = look_up(SIGNALS, name)?;
                for phrase in forms(&written)? {
                    self.signals.push((self.joined(&phrase), signal));
                }
            }
            [
                place @ ("lone" | "opening" | "medial" | "final" | "counting"),
                name,
            ] => self.add_phrases(place, vec![meaning_named(name)?], &written)?,
            ["also", names @ ..] if !names.is_empty() => {
                self.add_phrases("also", meanings_named(names)?, &written)?
            }
            names => self.add_phrases("", meanings_named(names)?, &written)?,
        }
        Ok(())
    }

    /// A phrase of the file, with a space between each two of its words.
    fn joined(&self, phrase: &str) -> String {
        let words = joined(phrase);
        if self.spelling.has(Trait::Elisions) {
            words.replace('\'', " ")
        } else {
            words
        }
    }

    /// Gives the phrases of one line their `meanings`, which count only in `place` if that is not empty.
    fn add_phrases(
        &mut self,
        place: &str,
        meanings: Vec<Meaning>,
        written: &[&str],
    ) -> Result<(), String> {
        for phrase in written {
            if is_pattern(phrase) {
                for form in expand(phrase)? {
                    self.add_phrase(place, &form, false)?;
                }
            } else {
                self.add_phrase(place, phrase, true)?;
            }
        }
        self.meanings.push(meanings);
        Ok(())
    }

    fn add_phrase(&mut self, place: &str, phrase: &str, is_literal: bool) -> Result<(), String> {
        let words = self.joined(phrase);
        if words.len() > 2 * LONGEST_PHRASE && words.split(' ').count() > LONGEST_PHRASE {
            return Err(format!(
                "{} has over {LONGEST_PHRASE} words; is a comma missing?",
                quoted(phrase)
            ));
        }
        if self.phrases.len() >= MOST_PHRASES {
            return Err(format!(
                "the file has over {MOST_PHRASES} phrases by here; use fewer patterns"
            ));
        }
        let key = if place.is_empty() {
            words
        } else {
            format!("{place}:{words}")
        };
        if !is_literal && self.phrases.contains_key(&key) {
            return Ok(());
        }
        let may_replace = if is_literal {
            self.from_patterns.remove(&key)
        } else {
            self.from_patterns.insert(key.clone())
        };
        if self.phrases.insert(key, self.meanings.len()).is_some() && !may_replace {
            return Err(format!(
                "{} is already on an earlier line; keep one of the two",
                quoted(phrase)
            ));
        }
        Ok(())
    }

    pub(super) fn get(&self, phrase: &str) -> Option<&[Meaning]> {
        self.meanings
            .get(*self.phrases.get(phrase)?)
            .map(Vec::as_slice)
    }

    /// What `meaning` is taken as for a device of this `nature`. In many languages one opens a lock, or a lamp.
    pub(super) fn sense(&self, meaning: Meaning, nature: Nature) -> Meaning {
        let applies =
            |(of, said, _): &&(Nature, Meaning, Meaning)| *of == nature && *said == meaning;
        self.senses
            .iter()
            .find(applies)
            .map_or(meaning, |(_, _, meant)| *meant)
    }

    /// The longest phrase that `words` begin with: its length, and what it means.
    pub(super) fn phrase(&self, words: &[String]) -> Option<(usize, &[Meaning])> {
        self.longest_phrase("", words)
    }

    /// As [`Self::phrase`], among the phrases of the `also` lines.
    pub(super) fn finer_phrase(&self, words: &[String]) -> Option<(usize, &[Meaning])> {
        self.longest_phrase("also:", words)
    }

    fn longest_phrase(&self, prefix: &str, words: &[String]) -> Option<(usize, &[Meaning])> {
        let (mut joined, mut longest) = (String::with_capacity(64), None);
        joined += prefix;
        for (index, word) in words.iter().take(LONGEST_PHRASE).enumerate() {
            joined += word;
            longest = self
                .get(&joined)
                .map(|meanings| (index + 1, meanings))
                .or(longest);
            joined.push(' ');
        }
        longest
    }

    /// Whether `word` has this one meaning.
    pub(super) fn means(&self, word: &str, meaning: Meaning) -> bool {
        self.get(word) == Some(&[meaning])
    }

    /// The first meaning of the longest phrase that `words` begin with.
    pub(super) fn first_meaning(&self, words: &[String]) -> Option<Meaning> {
        self.phrase(words)?.1.first().copied()
    }

    /// The meaning of the order word that `word` is a typo of, by two swapped letters or by a doubled one.
    pub(super) fn mend(&self, word: &str) -> Option<&[Meaning]> {
        use Meaning::*;
        let letters: Vec<char> = word.chars().collect();
        let swapped = (1..letters.len())
            .filter(|_| (4..=12).contains(&letters.len()))
            .map(|place| {
                let mut letters = letters.clone();
                letters.swap(place - 1, place);
                letters
            });
        let mut single = letters.clone();
        single.dedup();
        let mut found = swapped
            .chain([single])
            .filter_map(|letters| self.get(&String::from_iter(letters)));
        found.find(|meanings| {
            matches!(
                meanings,
                [Verb | Start | Stop | Open | Close | On | Polite | Unit(_)]
            )
        })
    }

    /// Whether `word` may be a typo of one whose meanings are `wanted`.
    pub(super) fn has_near(&self, word: &str, wanted: &dyn Fn(&[Meaning]) -> bool) -> bool {
        self.phrases.iter().any(|(known, meanings)| {
            typo(word, known).is_some() && self.meanings.get(*meanings).is_some_and(|it| wanted(it))
        })
    }

    /// What `word` means in a special `place`, such as "final".
    pub(super) fn meaning_when(&self, place: &str, word: &str) -> Option<&[Meaning]> {
        self.get(&format!("{place}:{word}"))
    }

    /// The signal that `text` is as a whole, if any.
    pub fn signal(&self, text: &str) -> Option<Signal> {
        let mut words = self.split(Some(text.trim()).filter(|text| text.len() < 64)?);
        words.retain(|word| !matches!(word.as_str(), "." | "!" | ","));
        let words = words.join(" ");
        self.signals
            .iter()
            .find(|(phrase, _)| *phrase == words)
            .map(|(_, signal)| *signal)
    }

    pub(super) fn relations(&self, name: &'static str) -> impl Iterator<Item = &Relation> {
        self.relations
            .iter()
            .filter(move |relation| relation.name == name)
    }

    pub(super) fn list(&self, name: &'static str) -> impl Iterator<Item = &String> {
        self.listed(name).iter()
    }

    fn listed(&self, name: &'static str) -> &[String] {
        let list = LISTS
            .iter()
            .position(|known| *known == name)
            .and_then(|place| self.lists.get(place));
        list.map_or(&[][..], Vec::as_slice)
    }

    /// Whether the file has `word`, though it may give it no meaning.
    pub(super) fn mentions(&self, word: &str) -> bool {
        if !self.spelling.words.is_empty() {
            return self.spelling.words.contains(word);
        }
        let related = self
            .relations
            .iter()
            .flat_map(|line| [&line.subjects, &line.words]);
        self.lists
            .iter()
            .chain(related)
            .flatten()
            .any(|listed| listed == word)
    }

    pub(super) fn is_listed(&self, list: &'static str, word: &str) -> bool {
        self.list(list).any(|listed| listed == word)
    }

    /// `word` without an ending from `list`.
    pub(super) fn strip<'w>(&self, list: &'static str, word: &'w str) -> Option<&'w str> {
        let stems = self
            .list(list)
            .filter_map(|ending| word.strip_suffix(ending.as_str()));
        stems
            .filter(|stem| stem.len() >= SHORTEST_STEM)
            .find(|stem| !stem.ends_with('\''))
    }

    pub(super) fn is_plural(&self, word: &str) -> bool {
        match self.spelling.forms.get(word) {
            Some((_, is_plural)) => *is_plural,
            None => self.strip("plural", word).is_some() && !self.spelling.is_job(word),
        }
    }

    /// One spelling for the forms of a word. It is crude: it only has to be the same for the config and the message.
    pub(super) fn key(&self, word: &str) -> String {
        if let Some([Meaning::Number(number)]) = self.get(word) {
            return number.to_string();
        }
        if word.starts_with(is_unspaced) {
            return word.into();
        }
        let base = self.spelling.forms.get(word).map_or(word, |(base, _)| base);
        let folded = (!self.spelling.letters.is_empty()).then(|| self.spelling.fold(base));
        let mut stem = folded.as_deref().unwrap_or(base);
        loop {
            let length = stem.len();
            stem = self.strip("plural", stem).unwrap_or(stem);
            stem = self.strip("silent", stem).unwrap_or(stem);
            if stem.len() == length || !self.spelling.has(Trait::StackedEndings) {
                break;
            }
        }
        // "Stirring" and "stirrer" have to meet "stir".
        let mut last = stem.chars().rev();
        let doubled = last
            .next()
            .filter(|letter| letter.is_alphabetic() && last.next() == Some(*letter));
        doubled
            .and_then(|letter| stem.strip_suffix(letter))
            .filter(|_| stem.len() > 3)
            .unwrap_or(stem)
            .into()
    }
}

#[cfg(all(test, feature = "languages"))]
impl Lexicon {
    /// The names of the meanings that some phrase has, and of the signals.
    pub(super) fn names_in_use(&self) -> Vec<String> {
        let written = self
            .phrases
            .iter()
            .filter(|(phrase, _)| !phrase.starts_with(INSERTED));
        let meanings = written.flat_map(|(_, line)| &self.meanings[*line]);
        let mut names: Vec<String> = meanings
            .filter_map(|meaning| {
                Some(
                    MEANINGS
                        .iter()
                        .find(|(_, known)| known == meaning)?
                        .0
                        .into(),
                )
            })
            .chain(
                self.signals
                    .iter()
                    .map(|(_, signal)| format!("whole {signal:?}")),
            )
            .collect();
        names.sort();
        names.dedup();
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_english_file_parses() {
        assert!(
            Lexicon::parse(include_str!("english.txt"))
                .unwrap()
                .phrases
                .len()
                > 500
        );
    }

    #[test]
    fn a_mistake_in_a_word_file_is_named_with_its_line() {
        for (file, expected) in [
            ("on: an\n\nof f: aus", (3, "\"f\" is not a meaning")),
            ("# Deutsch\non an", (2, "no colon")),
            ("on: an\noff: an", (2, "already on an earlier line")),
            ("on: a b c d e f g h i", (1, "over 8 words")),
            ("number x: eins", (1, "not a number")),
            ("on: {on}", (1, "is no set")),
            ("on: (a|b, c)", (1, "lacks a `)`")),
            ("grammar: compound", (1, "did you mean \"compounds\"")),
            ("with lock: open", (1, "is no pair")),
            ("rewrite the name: $3", (1, "use $1 to $2")),
            ("rewrite the*: on", (1, "would fit anywhere")),
            ("list plurel: en", (1, "did you mean \"plural\"")),
        ] {
            let (line, problem) = Lexicon::parse(file).err().unwrap();
            assert!(
                line == expected.0 && problem.contains(expected.1),
                "{line}: {problem}"
            );
        }
    }
}
