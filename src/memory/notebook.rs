//! The notes as the rest of the program sees them, with the same limits and ranking over every back end.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::indexer::Indexer;
use super::{Category, Filter, LONGEST_NOTE, Memory, MemorySettings, Note};
use crate::base::clock::{Moment, unix_time};
use crate::base::events::Bus;
use crate::base::sync::lock;
use crate::base::text::truncate;
use crate::store::notes::{End, SqliteMemory};
use crate::store::{Database, StoreError};

/// How long a back end that kept a caller waiting is left alone.
const COOLDOWN: Duration = Duration::from_secs(15);
/// Notes read or written at a time, which bounds the memory and how long a lock is held.
pub(super) const PAGE: usize = 256;

pub struct Draft<'a> {
    pub text: &'a str,
    pub source: &'a str,
    pub category: Category,
    /// Empty to share it.
    pub scope: &'a str,
}

impl<'a> Draft<'a> {
    pub fn shared(text: &'a str, source: &'a str) -> Self {
        Self { text, source, category: Category::Core, scope: "" }
    }

    pub(super) fn check(&self) -> Result<Note, String> {
        // PostgreSQL cannot hold a NUL, and no note should depend on where it is kept.
        let [text, source, scope] = [self.text, self.source, self.scope].map(|text| text.replace('\0', " "));
        let (mut text, is_talk) = (text.trim(), self.category == Category::Conversation);
        if is_talk {
            text = truncate(text, LONGEST_NOTE).trim_end();
        }
        if text.is_empty() {
            return Err("the note is empty; give the text to keep".into());
        }
        if text.len() > LONGEST_NOTE {
            return Err(format!("the note has {} bytes, and the limit is {LONGEST_NOTE}; split it up", text.len()));
        }
        // What was said in one conversation is never shared with the others.
        let scope = if is_talk && scope.is_empty() { source.clone() } else { scope };
        if is_talk && scope.is_empty() {
            return Err("a conversation entry needs a scope; give the conversation that it belongs to".into());
        }
        let category = self.category.clone();
        Ok(Note { id: 0, text: text.into(), source, created: unix_time(), category, scope, archived: false })
    }
}

/// What a reload replaces.
pub(super) struct Parts {
    pub settings: MemorySettings,
    backend: Arc<dyn Memory>,
    pub indexer: Option<Arc<Indexer>>,
    /// The back end's last failure, and when it was. The database reports its own.
    fault: Mutex<Option<(StoreError, Moment)>>,
    bus: Bus,
}

impl Parts {
    fn new(settings: MemorySettings, database: &Arc<Database>, bus: &Bus) -> Arc<Self> {
        let backend = settings.chosen().unwrap_or_else(|| Arc::new(SqliteMemory(database.clone())));
        let embedder = settings.embedder.clone().filter(|_| backend.vectors().is_some());
        let indexer = embedder.map(|embedder| Indexer::new(embedder, backend.clone(), bus.clone()));
        Arc::new(Self { settings, backend, indexer, fault: Mutex::default(), bus: bus.clone() })
    }

    pub fn with<T>(&self, work: impl FnOnce(&dyn Memory) -> Result<T, StoreError>) -> Result<T, StoreError> {
        self.resting()?;
        let result = work(&*self.backend);
        self.heard(result.as_ref().err());
        result
    }

    fn resting(&self) -> Result<(), StoreError> {
        match &*lock(&self.fault) {
            Some((error @ StoreError::Elsewhere { silent: true, .. }, at)) if Moment::now() < *at + COOLDOWN => {
                Err(error.clone())
            }
            _ => Ok(()),
        }
    }

    fn heard(&self, error: Option<&StoreError>) {
        let error = error.filter(|error| matches!(error, StoreError::Elsewhere { .. }));
        let earlier = std::mem::replace(&mut *lock(&self.fault), error.map(|error| (error.clone(), Moment::now())));
        if let (Some(error), None) = (error, earlier) {
            self.bus.alert("memory", format!("{error}. Devices keep working, but no note is saved or found"));
        }
    }

    /// How many more notes may be stored, apart from conversation entries. It is never 0.
    pub fn room(&self) -> Result<usize, StoreError> {
        let (most, kept) = (self.settings.max_notes, self.with(|backend| backend.count(&notes()))?);
        let full = || format!("the limit of {most} notes is reached; forget some, or raise memory.max_notes");
        if kept < most { Ok(most - kept) } else { Err(StoreError::Refused(full())) }
    }

    /// Drops the oldest conversation entries beyond the limit, and says how many.
    pub fn trim(&self) -> Result<usize, StoreError> {
        let excess = self.with(|backend| backend.count(&talk()))?.saturating_sub(self.settings.max_saved_turns);
        self.change(&talk(), excess, &|backend, ids| backend.remove(ids))
    }

    /// Applies `change` to the oldest `most` that match.
    fn change(&self, filter: &Filter, most: usize, change: Change) -> Result<usize, StoreError> {
        let (mut filter, mut done) = (filter.clone(), 0);
        while done < most {
            let page = self.with(|backend| backend.list(&filter, End::Oldest, PAGE.min(most - done)))?;
            let ids: Vec<i64> = page.iter().map(|note| note.id).collect();
            let Some(last) = ids.last().copied().filter(|last| Some(*last) > filter.after) else { break };
            self.with(|backend| change(backend, &ids))?;
            (filter.after, done) = (Some(last), done + ids.len());
        }
        Ok(done)
    }
}

type Change<'a> = &'a dyn Fn(&dyn Memory, &[i64]) -> Result<(), StoreError>;

fn notes() -> Filter {
    Filter { without: vec![Category::Conversation], ..Filter::everything() }
}

fn talk() -> Filter {
    Filter { category: Some(Category::Conversation), ..Filter::everything() }
}

pub struct Notebook {
    parts: Mutex<Arc<Parts>>,
    database: Arc<Database>,
}

impl Notebook {
    /// It touches neither the disk nor the network yet.
    pub fn new(settings: MemorySettings, database: Arc<Database>, bus: &Bus) -> Arc<Self> {
        Arc::new(Self { parts: Mutex::new(Parts::new(settings, &database, bus)), database })
    }

    pub(super) fn parts(&self) -> Arc<Parts> {
        lock(&self.parts).clone()
    }

    pub fn reconfigure(&self, settings: MemorySettings) {
        self.close();
        let parts = Parts::new(settings, &self.database, &self.parts().bus);
        *lock(&self.parts) = parts;
        self.wake();
    }

    /// Has the notes that lack a vector embedded, without waiting for it.
    pub fn wake(&self) {
        self.parts().indexer.iter().for_each(Indexer::wake);
    }

    /// As [`Self::wake`], but waits: for the embedder's timeout, or if `fully`, until all are done or it fails.
    pub fn settle(&self, fully: bool) {
        if let Some(indexer) = &self.parts().indexer {
            indexer.wake();
            indexer.wait((!fully).then_some(indexer.embedder.server.timeout));
        }
    }

    pub fn close(&self) {
        self.parts().indexer.iter().for_each(|indexer| indexer.closing.cancel());
    }

    /// The same text in the same scope and category gives the same note. It never waits for the embedder.
    pub fn store(&self, draft: &Draft) -> Result<Note, StoreError> {
        self.store_as_of(draft, unix_time())
    }

    /// For what was said at `created`, and is stored only now.
    pub fn store_as_of(&self, draft: &Draft, created: i64) -> Result<Note, StoreError> {
        let (note, parts) = (Note { created, ..draft.check().map_err(StoreError::Refused)? }, self.parts());
        let is_talk = note.category == Category::Conversation;
        (!is_talk).then(|| parts.room()).transpose()?;
        let note = parts.with(|backend| backend.add(&[note]))?.pop().ok_or(StoreError::Other("no result".into()))?;
        self.wake();
        is_talk.then(|| parts.trim()).transpose()?;
        Ok(note)
    }

    /// The best matches first, leaving out the ids in `except`.
    pub fn recall(&self, query: &str, filter: &Filter, except: &[i64], most: usize) -> Result<Vec<Note>, StoreError> {
        let parts = self.parts();
        parts.resting()?;
        let weights = parts.settings.weights;
        let meaning = parts.indexer.as_ref().filter(|_| weights.vector > 0.0).and_then(|it| it.meaning(query));
        let mut found =
            parts.with(|it| it.search(query, meaning.as_ref(), filter, most.saturating_add(except.len())))?;
        found.retain(|found| !except.contains(&found.id));
        let ids = weights.merge(&found, most);
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        // Only the ids, which SQLite would otherwise look for in the index of kinds.
        let chosen = Filter { ids: Some(ids.clone()), ..Filter::everything() };
        let notes = parts.with(|backend| backend.list(&chosen, End::Oldest, ids.len()))?;
        Ok(ids
            .iter()
            .filter_map(|id| notes.iter().find(|note| note.id == *id && filter.admits(note)))
            .cloned()
            .collect())
    }

    /// The newest `most`, oldest first.
    pub fn list(&self, filter: &Filter, most: usize) -> Result<Vec<Note>, StoreError> {
        self.parts().with(|backend| backend.list(filter, End::Newest, most))
    }

    /// A note that `filter` does not admit is as good as missing.
    pub fn get(&self, id: i64, filter: &Filter) -> Result<Note, StoreError> {
        let note = self.list(&Filter { ids: Some(vec![id]), ..Filter::everything() }, 1)?.pop();
        let missing = || StoreError::Refused(format!("there is no note {id}; `pinward memory list` shows the ids"));
        note.filter(|note| filter.admits(note)).ok_or_else(missing)
    }

    /// Returns what was deleted. With `only_from`, a note from another source is refused.
    pub fn forget(&self, id: i64, filter: &Filter, only_from: Option<&str>) -> Result<Note, StoreError> {
        let note = self.get(id, filter)?;
        if only_from.is_some_and(|source| source != note.source) {
            return Err(StoreError::Refused(format!("note {id} is someone else's; ask the owner to forget it")));
        }
        self.parts().with(|backend| backend.remove(&[id])).map(|()| note)
    }

    /// Returns how many matched.
    pub fn archive(&self, filter: &Filter, archived: bool) -> Result<usize, StoreError> {
        self.parts().change(filter, usize::MAX, &|backend, ids| backend.archive(ids, archived))
    }

    /// Deletes all that match, and returns how many.
    pub fn clear(&self, filter: &Filter) -> Result<usize, StoreError> {
        self.parts().change(filter, usize::MAX, &|backend, ids| backend.remove(ids))
    }

    /// What is already known to be wrong. It asks nobody.
    pub fn problems(&self) -> Vec<String> {
        let parts = self.parts();
        let fault = lock(&parts.fault).as_ref().map(|(error, _)| error.to_string());
        fault.into_iter().chain(parts.indexer.as_ref().and_then(|indexer| indexer.problem())).collect()
    }

    pub fn describe(&self) -> Result<Json, StoreError> {
        let parts = self.parts();
        let (settings, model) = (&parts.settings, parts.indexer.as_ref().and_then(|indexer| indexer.model()));
        parts.with(|backend| {
            let vectors = backend.vectors().filter(|_| parts.indexer.is_some());
            Ok(json!({
                "backend": settings.backend,
                "notes": backend.count(&notes())?, "max_notes": settings.max_notes,
                "saved_turns": backend.count(&talk())?, "max_saved_turns": settings.max_saved_turns,
                "archived": backend.count(&Filter { archived: Some(true), ..Filter::everything() })?,
                "embedding_model": model.as_ref().map(|model| &model.name),
                "unembedded": vectors.map(|vectors| vectors.waiting(model.as_ref())).transpose()?,
            }))
        })
    }
}
