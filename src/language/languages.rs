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
use super::vocabulary::{PART, Vocabulary};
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

    /// Parses it if it is the user's own, and gives the file and the line of a mistake in it, and the cause.
    pub fn mistake(&self) -> Option<(String, &str)> {
        let path = self.path.as_ref()?;
        let (line, problem) = self.parsed().1.as_ref()?;
        Some((format!("{path}:{line}"), problem))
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

    /// The first [`Language::mistake`].
    pub fn first_mistake(&self) -> Option<(String, &str)> {
        self.iter().find_map(Language::mistake)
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
    first: Indexed,
    others: Vec<Indexed>,
}

/// A language's code and its vocabulary.
type Indexed = (String, Vocabulary);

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
        let fitting = self.fitting(text);
        let is_preferred = |(code, _): &&&Indexed| preferred == Some(code);
        &fitting
            .iter()
            .find(is_preferred)
            .or(fitting.first())
            .unwrap_or(&&self.first)
            .0
    }

    /// `text`, read in the language that fits it best.
    pub fn sentence<'a>(&'a self, text: &'a str, devices: &'a Devices) -> Sentence<'a> {
        let fitting = self.fitting(text);
        let (code, vocabulary) = fitting.first().copied().unwrap_or(&self.first);
        let mut sentence = Sentence::new(text, vocabulary, devices);
        sentence.is_cut |= fitting
            .iter()
            .skip(1)
            .any(|(_, rival)| rival.reads_otherwise(&sentence))
            || self
                .iter()
                .any(|(other, words)| other != code && words.finds_an_obstacle(&sentence));
        sentence
    }

    fn iter(&self) -> impl Iterator<Item = &Indexed> {
        std::iter::once(&self.first).chain(&self.others)
    }

    /// The languages that know the most of `text`, in the order of the config. Every word of "Pumpe an" is English too,
    /// so if it is an order in some of them, those come first. Of the rest, only those that forbid an order are kept.
    fn fitting(&self, text: &str) -> Vec<&Indexed> {
        if self.others.is_empty() {
            return vec![&self.first];
        }
        let text = truncate(text, LONGEST);
        let (mut fitting, mut least) = (Vec::new(), usize::MAX);
        for language in self.iter() {
            let strangeness = language.1.strangeness(text);
            if strangeness < least {
                (fitting, least) = (Vec::new(), strangeness);
            }
            if strangeness == least {
                fitting.push(language);
            }
        }
        if fitting.len() > 1 {
            let is_an_order =
                |(_, words): &&Indexed| !words.demands(&words.tokenise(text)).is_empty();
            if let Some(first) = fitting.iter().position(is_an_order) {
                let chosen = fitting.remove(first);
                fitting.retain(|it| is_an_order(it) || has(&it.1.tokenise(text), OBSTACLES));
                fitting.insert(0, chosen);
            }
        }
        fitting
    }
}

/// The meanings that make a message no order to act now.
const OBSTACLES: &[Meaning] = &[Not, Later, Past, Hearsay, Undo, Question];

/// What an order says to do: its words like "on", its level and its duration.
type Demand = (Vec<Meaning>, Option<f64>, Option<Duration>);

impl Vocabulary {
    /// How little `text` looks like this language. A word with a meaning counts for nothing. Any other counts by its
    /// letters, and three times over if neither a device nor a list of the word file has it.
    fn strangeness(&self, text: &str) -> usize {
        if self.lexicon.signal(text).is_some() {
            return 0;
        }
        let words = self.unordered_words(text);
        let (mut rest, mut strangeness) = (words.as_slice(), 0);
        while let [word, ..] = rest {
            let phrases = [self.lexicon.phrase(rest), self.lexicon.finer_phrase(rest)];
            let length = phrases.iter().flatten().map(|(length, _)| *length).max();
            // The "car" of a car charger does not make a message French.
            let is_in_a_name = || {
                self.having(&self.lexicon.key(word))
                    .iter()
                    .any(|(_, roles)| roles & PART != 0)
            };
            let weight = match length {
                Some(1) if is_in_a_name() => 1,
                Some(_) => 0,
                None if self.term(word, false).known || self.lexicon.mentions(word) => 1,
                None => 3,
            };
            strangeness += weight * word.chars().filter(|letter| letter.is_alphabetic()).count();
            rest = rest.get(length.unwrap_or(1)..).unwrap_or_default();
        }
        strangeness
    }

    /// What each clause of `tokens` that is an order says to do.
    fn demands(&self, tokens: &[Token]) -> Vec<Demand> {
        let mut demands = Vec::new();
        for clause in clauses(tokens) {
            if let Some(order) = self.order(&clause.tokens).filter(|order| order.has_value()) {
                demands.push((order.states, order.amount.map(|it| it.number), order.hold));
            }
        }
        demands
    }

    /// Whether `sentence`, which was read in another language, is a different order in this one, or forbids one.
    fn reads_otherwise(&self, sentence: &Sentence) -> bool {
        let tokens = self.tokenise(truncate(sentence.text, LONGEST));
        let demands = sentence.vocabulary.demands(&sentence.tokens);
        let is_blocked = has(&tokens, OBSTACLES) && !has(&sentence.tokens, OBSTACLES);
        !demands.is_empty() && (is_blocked || self.demands(&tokens) != demands)
    }

    /// Whether a word that is unknown in the language of `sentence` is a "not", a "tomorrow" or the like in this one.
    fn finds_an_obstacle(&self, sentence: &Sentence) -> bool {
        let is_obstacle = |word: &String| matches!(self.lexicon.get(word), Some([first, ..]) if OBSTACLES.contains(first));
        let mut terms = sentence.tokens.iter().filter_map(Token::term);
        terms.any(|term| {
            !term.known
                && !sentence.vocabulary.lexicon.mentions(&term.text)
                && self.unordered_words(&term.text).iter().any(is_obstacle)
        })
    }
}
