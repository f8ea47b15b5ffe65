//! The language that sentences are made in.
//!
//! Like the C library's locale it belongs to a thread, so that no value has to carry it. A thread words in English until a
//! [`Locale`] is entered, so what is for a program, a log or an administrator is English with no care taken. The agent enters
//! the locale of each message, and work that moves to another thread takes its locale along and enters it there.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, OnceLock};

use super::Words;
use super::catalogue::{BUILT_IN, Catalogue};
use crate::base::sync::lock;

thread_local! {
    static CURRENT: RefCell<Setting> = const { RefCell::new(Setting { reader: None, is_english: false }) };
}

/// The locales of `agent.languages`, in its order. Alerts are worded on many threads that know nothing of the config.
static HOUSEHOLD: Mutex<Vec<Locale>> = Mutex::new(Vec::new());

#[derive(Clone, Default)]
struct Setting {
    /// The language of the person that the work is for.
    reader: Option<Locale>,
    /// What is worded just now is not for that person.
    is_english: bool,
}

/// One language's translations. With none, as by default, it is English.
#[derive(Clone, Default)]
pub struct Locale(Option<Arc<Translations>>);

struct Translations {
    /// From the home. Each of its sentences goes before the built-in one.
    own: Catalogue,
    built_in_text: &'static str,
    /// Parsed when it is first needed, which it never is for a command like `pinward get`.
    built_in: OnceLock<Catalogue>,
}

/// While this lives, its thread words in the language that was entered. It must not be held across an `await`.
#[must_use]
pub struct LocaleScope {
    earlier: Setting,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl LocaleScope {
    fn begin(setting: Setting) -> Self {
        Self {
            earlier: CURRENT.replace(setting),
            stays_on_its_thread: PhantomData,
        }
    }
}

impl Drop for LocaleScope {
    fn drop(&mut self) {
        CURRENT.set(std::mem::take(&mut self.earlier));
    }
}

impl Locale {
    /// For the language `code`, with the home's own catalogue if it has one.
    pub fn new(code: &str, own: Option<Catalogue>) -> Self {
        let built_in = BUILT_IN.iter().find(|(known, _)| *known == code);
        Self((own.is_some() || built_in.is_some()).then(|| {
            Arc::new(Translations {
                own: own.unwrap_or_default(),
                built_in_text: built_in.map_or("", |(_, text)| text),
                built_in: OnceLock::new(),
            })
        }))
    }

    /// For the daemon's start and each reload.
    pub fn set_household(locales: &[Self]) {
        *lock(&HOUSEHOLD) = locales.to_vec();
    }

    pub(super) fn household() -> Vec<Self> {
        lock(&HOUSEHOLD).clone()
    }

    /// The language of alerts, and of all else that answers no message.
    pub fn first() -> Self {
        lock(&HOUSEHOLD).first().cloned().unwrap_or_default()
    }

    /// That of the person whom this thread works for, or else the first.
    pub fn of_reader() -> Self {
        reader().unwrap_or_else(Self::first)
    }

    pub fn enter(&self) -> LocaleScope {
        LocaleScope::begin(Setting {
            reader: Some(self.clone()),
            is_english: false,
        })
    }

    pub(super) fn translate(&self, english: &str) -> Option<&str> {
        let translations = self.0.as_ref()?;
        let parse = || Catalogue::parse(translations.built_in_text).unwrap_or_default();
        (translations.own.get(english))
            .or_else(|| translations.built_in.get_or_init(parse).get(english))
    }
}

fn reader() -> Option<Locale> {
    CURRENT.with_borrow(|setting| setting.reader.clone())
}

/// The locale that sentences are made in just now. `None` for English.
pub(super) fn active() -> Option<Locale> {
    let is_english = CURRENT.with_borrow(|setting| setting.is_english);
    reader().filter(|locale| !is_english && locale.0.is_some())
}

/// For what a program or a model reads, and what is stored. Only a [`Bilingual`] still reaches the reader's language.
pub fn in_english() -> LocaleScope {
    LocaleScope::begin(Setting {
        reader: reader(),
        is_english: true,
    })
}

/// For what is said by a channel, which may or may not be answering a message.
pub(super) fn for_household() -> LocaleScope {
    Locale::of_reader().enter()
}

/// Words that a person reads in their language, and that the audit log, a model or a program gets in English.
#[derive(Clone)]
pub struct Bilingual {
    pub english: String,
    /// `None` if the reader's language is English.
    pub translated: Option<String>,
}

impl Bilingual {
    /// Calls `word` once for each of the two languages.
    pub fn new(word: &dyn Fn() -> String) -> Self {
        let _english = in_english();
        Self {
            english: word(),
            translated: reader().filter(|locale| locale.0.is_some()).map(|locale| {
                let _locale = locale.enter();
                word()
            }),
        }
    }

    pub fn of(value: &dyn Words) -> Self {
        Self::new(&|| value.words())
    }

    pub fn for_reader(&self) -> &str {
        self.translated.as_ref().unwrap_or(&self.english)
    }
}

/// For text that has no translation, like a tool's.
impl From<String> for Bilingual {
    fn from(english: String) -> Self {
        Self {
            english,
            translated: None,
        }
    }
}

impl From<&str> for Bilingual {
    fn from(english: &str) -> Self {
        english.to_string().into()
    }
}

/// As a part of a longer sentence, it follows that sentence's language.
impl Words for Bilingual {
    fn words(&self) -> String {
        if active().is_some() {
            self.for_reader()
        } else {
            &self.english
        }
        .into()
    }
}
