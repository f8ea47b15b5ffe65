//! The languages that a home speaks, and the choice of the one that a message is in.

use std::sync::{Arc, OnceLock};

use super::Signal;
use super::lexicon::Lexicon;
use super::sentence::{LONGEST, Sentence};
use super::tokens::Token;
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

/// One language. A built-in word file is parsed when a message first needs it.
pub struct Language {
    code: String,
    /// `None` for English.
    file: Option<&'static str>,
    lexicon: OnceLock<Arc<Lexicon>>,
}

impl Language {
    pub fn english() -> Self {
        Self {
            code: ENGLISH.into(),
            file: None,
            lexicon: OnceLock::new(),
        }
    }

    /// A language of [`BUILT_IN`].
    pub fn built_in(code: &str, file: &'static str) -> Self {
        Self {
            code: code.into(),
            file: Some(file),
            lexicon: OnceLock::new(),
        }
    }

    /// A language whose words the user has supplied.
    pub fn own(code: &str, lexicon: Lexicon) -> Self {
        Self {
            code: code.into(),
            file: None,
            lexicon: Arc::new(lexicon).into(),
        }
    }

    fn lexicon(&self) -> &Arc<Lexicon> {
        self.lexicon.get_or_init(|| match self.file {
            Some(file) => Lexicon::parse(file).unwrap_or_default().into(),
            None => Lexicon::english(),
        })
    }
}

/// The languages that are understood. There is always a first, which settles a tie.
pub struct Languages {
    pub first: Language,
    pub others: Vec<Language>,
}

impl Languages {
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
        Sentence::new(text, &self.best(text).1, devices)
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
            if strange < fewest {
                (best, fewest) = (other, strange);
            }
        }
        best
    }
}

impl Vocabulary {
    /// How many letters of `text` are in words that neither the word file nor a device has.
    fn strange_letters(&self, text: &str) -> usize {
        if self.lexicon.signal(text).is_some() {
            return 0;
        }
        let tokens = self.tokenise(text);
        let strange = tokens.iter().filter_map(Token::term);
        strange
            .filter(|term| !term.known)
            .map(|term| term.text.chars().count())
            .sum()
    }
}
