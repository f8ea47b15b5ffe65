//! The languages that a home speaks, and the choice of the one that a message is in.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::Signal;
use super::clause::clauses;
use super::lexicon::Lexicon;
use super::lexicon::Meaning::{self, Hearsay, Later, Not, Past, Question, Undo};
use super::sentence::{LONGEST, Sentence};
use super::tokens::{Token, has};
use super::vocabulary::Vocabulary;
use crate::base::text::truncate;
use crate::devices::Devices;

/// The code of the language that every build has.
pub const ENGLISH: &str = "en";

/// The text of a word file that only a build with the feature `languages` holds.
macro_rules! word_file {
    ($name:literal) => {{
        #[cfg(feature = "languages")]
        let text = Some(include_str!($name));
        #[cfg(not(feature = "languages"))]
        let text = None;
        text
    }};
}

/// The other languages that come with Pinward, each with its word file if this build has that.
pub const BUILT_IN: [(&str, Option<&str>); 4] = [
    ("de", word_file!("words/de.words")),
    ("es", word_file!("words/es.words")),
    ("fr", word_file!("words/fr.words")),
    ("zh", word_file!("words/zh.words")),
];

/// One language. Its word file is parsed when it is first needed.
pub struct Language {
    code: String,
    /// The word file's text. `None` for English, which is parsed once for all.
    file: Option<Cow<'static, str>>,
    /// Where the user's own word file is.
    path: Option<String>,
    parsed: OnceLock<Parsed>,
}

impl Language {
    pub fn english() -> Self {
        Self {
            code: ENGLISH.into(),
            file: None,
            path: None,
            parsed: OnceLock::new(),
        }
    }

    /// A language of [`BUILT_IN`].
    pub fn built_in(code: &str, file: &'static str) -> Self {
        Self {
            code: code.into(),
            file: Some(file.into()),
            ..Self::english()
        }
    }

    /// A language whose word file the user has put at `path`.
    pub fn own(code: &str, path: String, file: String) -> Self {
        Self {
            code: code.into(),
            file: Some(file.into()),
            path: Some(path),
            parsed: OnceLock::new(),
        }
    }

    fn lexicon(&self) -> &Arc<Lexicon> {
        &self.parsed().0
    }

    fn parsed(&self) -> &Parsed {
        self.parsed
            .get_or_init(|| match self.file.as_deref().map(Lexicon::parse) {
                None => (Lexicon::english(), None),
                Some(Ok(lexicon)) => (lexicon.into(), None),
                Some(Err(mistake)) => (Arc::default(), Some(mistake)),
            })
    }
}

/// A file's words, and the line and the cause of its mistake. A file with a mistake gives no words.
type Parsed = (Arc<Lexicon>, Option<(usize, String)>);

/// The languages that are understood. There is always a first, which settles a tie.
pub struct Languages {
    pub first: Language,
    pub others: Vec<Language>,
}

impl Languages {
    /// What a config with no `agent.languages` has.
    pub fn english() -> Self {
        Self {
            first: Language::english(),
            others: Vec::new(),
        }
    }

    /// Parses the user's own word files, and gives the file and line of the first mistake, and its cause.
    pub fn first_mistake(&self) -> Option<(String, &str)> {
        self.iter().find_map(|language| {
            let path = language.path.as_ref()?;
            let (line, problem) = language.parsed().1.as_ref()?;
            Some((format!("{path}:{line}"), problem.as_str()))
        })
    }

    fn iter(&self) -> impl Iterator<Item = &Language> {
        std::iter::once(&self.first).chain(&self.others)
    }

    /// The languages' codes, like "de", in the order of the config.
    pub fn codes(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|language| language.code.as_str())
    }

    /// Whether `text` is a yes, a no, a stop or the like. English always counts. Where the languages disagree, the
    /// more cautious reading wins.
    pub fn signal(&self, text: &str) -> Option<Signal> {
        self.iter()
            .map(|language| language.lexicon().signal(text))
            .fold(Lexicon::english().signal(text), Option::max)
    }
}

/// Each language's words together with the devices' words.
pub struct Vocabularies {
    first: (String, Vocabulary),
    others: Vec<(String, Vocabulary)>,
}

impl Vocabularies {
    pub fn new(languages: &Languages, devices: &Devices) -> Self {
        let index = |language: &Language| {
            let vocabulary = Vocabulary::new(language.lexicon().clone(), devices);
            (language.code.clone(), vocabulary)
        };
        Self {
            first: index(&languages.first),
            others: languages.others.iter().map(index).collect(),
        }
    }

    /// The code of the language that fits `text` best. With one language, the text is not looked at.
    ///
    /// A tie goes to `preferred`.
    pub fn language_of(&self, text: &str, preferred: Option<&str>) -> &str {
        let (code, best) = self.best(text);
        let strange = |vocabulary: &Vocabulary| vocabulary.strange_letters(truncate(text, LONGEST));
        let fits_as_well = |(other, vocabulary): &&(String, Vocabulary)| {
            preferred == Some(other) && other != code && strange(vocabulary) == strange(best)
        };
        self.others
            .iter()
            .find(fits_as_well)
            .map_or(code, |(other, _)| other)
    }

    /// `text`, read in the language that fits it best.
    pub fn sentence<'a>(&'a self, text: &'a str, devices: &'a Devices) -> Sentence<'a> {
        let (_, vocabulary) = self.best(text);
        let mut sentence = Sentence::new(text, vocabulary, devices);
        sentence.is_cut |= self
            .others
            .iter()
            .chain([&self.first])
            .any(|(_, other)| !std::ptr::eq(other, vocabulary) && other.objects_to(&sentence));
        sentence
    }

    fn best(&self, text: &str) -> &(String, Vocabulary) {
        let mut best = &self.first;
        if self.others.is_empty() {
            return best;
        }
        let text = truncate(text, LONGEST);
        let mut fewest = best.1.strange_letters(text);
        for other in &self.others {
            let strange = other.1.strange_letters(text);
            // Every word of "Pumpe an" is English too, but there they make no order.
            let makes_more_sense =
                || best.1.orders_in(text).is_empty() && !other.1.orders_in(text).is_empty();
            if strange < fewest || strange == fewest && makes_more_sense() {
                (best, fewest) = (other, strange);
            }
        }
        best
    }
}

/// The meanings that make a message no order to act now.
const OBSTACLES: &[Meaning] = &[Not, Later, Past, Hearsay, Undo, Question];

/// What an order says to do: its words like "on", its level and its duration.
type Demand = (Vec<Meaning>, Option<f64>, Option<Duration>);

impl Vocabulary {
    /// How many letters of `text` are in words that neither the word file nor a device has.
    fn strange_letters(&self, text: &str) -> usize {
        if self.lexicon.signal(text).is_some() {
            return 0;
        }
        let words = self.words(text);
        let (mut rest, mut strange) = (words.as_slice(), 0);
        while let [word, ..] = rest {
            let phrases = [self.lexicon.phrase(rest), self.lexicon.finer_phrase(rest)];
            let length = phrases.iter().flatten().map(|(length, _)| *length).max();
            let is_known = length.is_some()
                || self.lexicon.spelling.words.contains(word) && !word.is_ascii()
                || self.term(word, false).known;
            if !is_known {
                strange += word.chars().filter(|letter| letter.is_alphabetic()).count();
            }
            rest = rest.get(length.unwrap_or(1)..).unwrap_or_default();
        }
        strange
    }

    /// What each clause of `text` that is an order in this language says to do.
    fn orders_in(&self, text: &str) -> Vec<Demand> {
        let mut demands = Vec::new();
        for clause in clauses(&self.tokenise(text)) {
            if let Some(order) = self.order(&clause.tokens).filter(|order| order.has_value()) {
                demands.push((order.states, order.amount.map(|it| it.number), order.hold));
            }
        }
        demands
    }

    /// Whether this language gives a reason not to act on `sentence`, which was read in another. A word that is unknown
    /// there may be a "not" or a "tomorrow" here, or the whole text may be as good a sentence here and mean something else.
    fn objects_to(&self, sentence: &Sentence) -> bool {
        let is_obstacle = |token: &Token| {
            token.term().filter(|term| !term.known).is_some_and(|term| {
                let words = self.words(&term.text);
                let mut rests = (0..words.len()).filter_map(|place| words.get(place..));
                rests.any(|rest| {
                    self.lexicon
                        .first_meaning(rest)
                        .is_some_and(|it| OBSTACLES.contains(&it))
                })
            })
        };
        let (text, chosen) = (truncate(sentence.text, LONGEST), sentence.vocabulary);
        if self.strange_letters(text) != chosen.strange_letters(text) {
            return sentence.tokens.iter().any(is_obstacle);
        }
        let demands = self.orders_in(text);
        has(&self.tokenise(text), OBSTACLES) && !has(&sentence.tokens, OBSTACLES)
            || !demands.is_empty() && demands != chosen.orders_in(text)
    }
}
