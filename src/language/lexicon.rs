//! A language's word file, parsed. `english.txt` shows each meaning by example.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::Signal;
use super::words::{joined, number, split};
use crate::base::text::{quoted, suggest};

/// The most words in one phrase of a word file.
const LONGEST_PHRASE: usize = 8;
/// An ending is taken off a word only if this many bytes are left.
const SHORTEST_STEM: usize = 3;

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

    Sunday Monday Tuesday Wednesday Thursday Friday Saturday Weekdays Weekend Today Tomorrow Yesterday
    January February March April May June July August September October November December Ordinal
    Morning Afternoon Evening Night Daytime Am Pm Oclock Noon Midnight Sunrise Sunset Dawn Dusk
    This Next Last Other Ago Hence Since Until Before After Between Awhile
    When If Unless Else Or Cooldown Becomes Reaches Above Below Than High Minus Degrees Celsius Fahrenheit Freezing
    Tell Alert Rule Schedule Routine Add Change Delete Skip Resume Release Hold
}

const SIGNALS: &[(&str, Signal)] = &[
    ("yes", Signal::Yes),
    ("no", Signal::No),
    ("stop", Signal::Stop),
    ("estop", Signal::EmergencyStop),
    ("help", Signal::Help),
];
const LISTS: [&str; 21] = [
    "plural", "silent", "activity", "doer", "carrier", "short", "modifier", "anywhere", "specific",
    "feeling", "load", "ban", "none", "until", "today", "period", "bound", "extreme", "allowing",
    "scant", "ample",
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
    meanings: Vec<Vec<Meaning>>,
    signals: Vec<(String, Signal)>,
    relations: Vec<Relation>,
    /// In the order of [`LISTS`].
    lists: [Vec<String>; LISTS.len()],
}

fn look_up<T: Copy>(table: &[(&str, T)], name: &str) -> Result<T, String> {
    table
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name))
        .map(|(_, value)| *value)
        .ok_or_else(|| {
            let names: Vec<&str> = table.iter().map(|(known, _)| *known).collect();
            format!(
                "{} is not a meaning; {}",
                quoted(name),
                suggest(name, &names).to_lowercase()
            )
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
        let mut lexicon = Self::default();
        for (index, line) in file
            .trim_start_matches('\u{feff}')
            .lines()
            .map(str::trim)
            .enumerate()
        {
            if !line.is_empty() && !line.starts_with('#') {
                lexicon.add(line).map_err(|problem| (index + 1, problem))?;
            }
        }
        Ok(lexicon)
    }

    fn add(&mut self, line: &str) -> Result<(), String> {
        let (head, phrases) = line
            .split_once(':')
            .ok_or("there is no colon; write `meaning: phrase, phrase`")?;
        let head: Vec<&str> = head.split_whitespace().collect();
        let phrases = phrases
            .split(',')
            .map(str::trim)
            .filter(|phrase| !phrase.is_empty());
        let (place, meanings) = match head.as_slice() {
            ["list", name] => {
                let list = LISTS
                    .iter()
                    .zip(&mut self.lists)
                    .find(|(known, _)| *known == name);
                let (_, list) = list.ok_or_else(|| {
                    format!("{} is not a list; {}", quoted(name), suggest(name, &LISTS))
                })?;
                list.extend(phrases.map(str::to_lowercase));
                return Ok(());
            }
            [name @ ("kind" | "same" | "does" | "about"), subjects @ ..] => {
                let subjects = subjects.iter().map(|word| word.to_lowercase()).collect();
                let words = phrases.map(str::to_lowercase).collect();
                self.relations.push(Relation {
                    name: (*name).into(),
                    subjects,
                    words,
                });
                return Ok(());
            }
            ["whole", name] => {
                let signal = look_up(SIGNALS, name)?;
                self.signals
                    .extend(phrases.map(|phrase| (joined(phrase), signal)));
                return Ok(());
            }
            [] => {
                return Err(
                    "there is no meaning before the colon; write `meaning: phrase, phrase`".into(),
                );
            }
            [place @ ("lone" | "opening" | "medial" | "final"), name] => {
                (*place, vec![look_up(MEANINGS, name)?])
            }
            ["also", names @ ..] if !names.is_empty() => ("also", meanings_named(names)?),
            names => ("", meanings_named(names)?),
        };
        for phrase in phrases {
            let words = joined(phrase);
            if words.len() > 2 * LONGEST_PHRASE && words.split(' ').count() > LONGEST_PHRASE {
                return Err(format!(
                    "{} has over {LONGEST_PHRASE} words; is a comma missing?",
                    quoted(phrase)
                ));
            }
            let key = if place.is_empty() {
                words
            } else {
                format!("{place}:{words}")
            };
            if self.phrases.insert(key, self.meanings.len()).is_some() {
                return Err(format!(
                    "{} is already on an earlier line; keep one of the two",
                    quoted(phrase)
                ));
            }
        }
        self.meanings.push(meanings);
        Ok(())
    }

    fn get(&self, phrase: &str) -> Option<&[Meaning]> {
        self.meanings
            .get(*self.phrases.get(phrase)?)
            .map(Vec::as_slice)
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

    /// What `word` means in a special `place`, such as "final".
    pub(super) fn meaning_when(&self, place: &str, word: &str) -> Option<&[Meaning]> {
        self.get(&format!("{place}:{word}"))
    }

    /// The signal that `text` is as a whole, if any.
    pub fn signal(&self, text: &str) -> Option<Signal> {
        let mut words = split(Some(text.trim()).filter(|text| text.len() < 64)?);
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
        let list = LISTS
            .iter()
            .position(|known| *known == name)
            .and_then(|place| self.lists.get(place));
        list.map_or(&[][..], Vec::as_slice).iter()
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
        self.strip("plural", word).is_some()
    }

    /// One spelling for the forms of a word. It is crude: it only has to be the same for the config and the message.
    pub(super) fn key(&self, word: &str) -> String {
        if let Some([Meaning::Number(number)]) = self.get(word) {
            return number.to_string();
        }
        let stem = self.strip("plural", word).unwrap_or(word);
        let stem = self.strip("silent", stem).unwrap_or(stem);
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
