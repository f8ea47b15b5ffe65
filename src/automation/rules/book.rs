//! The list of rules: those in the config, and those in the database. It needs no hardware.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use super::rule::Rule;
use super::runner::Runner;
use super::settings::RuleSettings;
use super::words::RuleError;
use crate::base::sync::lock;
use crate::policy::{Role, Sender};
use crate::store::{RuleStore, StoredRule};

#[derive(Clone)]
pub(super) struct Entry {
    /// A number, or the name that it has in the config.
    pub id: String,
    pub text: String,
    /// `None` for the config's.
    pub author: Option<Sender>,
    /// An error once the config has changed under it. It is kept, and runs again when that is mended.
    pub rule: Result<Arc<Rule>, String>,
}

#[derive(Clone)]
pub(super) struct Book {
    pub settings: RuleSettings,
    pub entries: Vec<Entry>,
    /// Why the stored rules are not among them.
    pub unread: Option<String>,
}

pub struct Rules {
    pub(super) store: RuleStore,
    book: Mutex<Book>,
    /// Held from a change in the database to the same in the book, which is never locked across a write.
    pub(super) editing: Mutex<()>,
    /// In the daemon alone.
    pub(super) runner: OnceLock<Arc<Runner>>,
}

impl Book {
    pub fn parse(&self, text: &str) -> Result<Rule, RuleError> {
        Rule::parse(text, &self.settings.devices, self.settings.place)
    }

    pub fn push(&mut self, id: String, text: String, author: Sender) {
        let rule = self.parse(&text).map(Arc::new).map_err(|error| error.problem);
        self.entries.push(Entry { id, text, author: Some(author), rule });
    }

    pub fn working(&self) -> impl Iterator<Item = (&str, &Arc<Rule>)> {
        self.entries.iter().filter_map(|entry| Some((entry.id.as_str(), entry.rule.as_ref().ok()?)))
    }

    fn configure(&mut self, settings: RuleSettings) {
        let written = |(id, rule): &(String, Arc<Rule>)| Entry {
            id: id.clone(),
            text: rule.text.clone(),
            author: None,
            rule: Ok(rule.clone()),
        };
        let earlier = std::mem::replace(&mut self.entries, settings.written.iter().map(written).collect());
        self.settings = settings;
        for Entry { id, text, author, .. } in earlier {
            if let Some(author) = author {
                self.push(id, text, author);
            }
        }
    }
}

impl Rules {
    /// It does not touch the database yet.
    pub fn new(settings: RuleSettings, store: RuleStore) -> Arc<Self> {
        let mut book = Book { settings: settings.clone(), entries: Vec::new(), unread: Some(String::new()) };
        book.configure(settings);
        Arc::new(Self { store, book: Mutex::new(book), editing: Mutex::default(), runner: OnceLock::new() })
    }

    pub fn reconfigure(&self, settings: RuleSettings) {
        self.book().configure(settings);
        self.changed();
    }

    pub(super) fn book(&self) -> MutexGuard<'_, Book> {
        lock(&self.book)
    }

    /// Reads the stored rules, unless that has been done.
    pub(super) fn open(&self) {
        if self.book().unread.is_none() {
            return;
        }
        let (_editing, stored) = (lock(&self.editing), self.store.list());
        let mut book = self.book();
        match stored {
            _ if book.unread.is_none() => {}
            Err(error) => book.unread = Some(error.to_string()),
            Ok(stored) => {
                book.unread = None;
                book.entries.retain(|entry| entry.author.is_none());
                for StoredRule { id, text, author, by_owner } in stored {
                    let role = if by_owner { Role::Owner } else { Role::Member };
                    book.push(id.to_string(), text, Sender { conversation: author, role });
                }
                drop(book);
                self.changed();
            }
        }
    }

    /// Lets `replace` change the stored rules behind the book's back, and reads them again if it says that it has.
    pub fn while_replaced(&self, replace: &mut dyn FnMut() -> bool) {
        let editing = lock(&self.editing);
        if replace() {
            self.book().unread = Some(String::new());
        }
        drop(editing);
        self.open();
    }

    pub(super) fn changed(&self) {
        if let Some(runner) = self.runner.get() {
            runner.reload();
        }
    }

    pub fn has_any(&self) -> bool {
        self.open();
        !self.book().entries.is_empty()
    }

    /// For `status`: the rules that do not run.
    pub fn problems(&self) -> Vec<String> {
        let book = self.book();
        let unread = book.unread.iter().filter(|cause| !cause.is_empty());
        let broken = book.entries.iter().filter_map(Entry::problem);
        unread.map(|cause| format!("the stored rules are not running: {cause}")).chain(broken).collect()
    }
}

impl Entry {
    pub fn problem(&self) -> Option<String> {
        let (id, problem) = (&self.id, self.rule.as_ref().err()?);
        Some(format!("rule {id} is not running: {problem}; mend the config, or use `pinward rule remove {id}`"))
    }
}
