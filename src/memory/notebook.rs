//! The notes as the rest of the program sees them, with the same limits and ranking over every back end.

use std::sync::{Arc, Mutex, OnceLock};

use serde_json::{Value as Json, json};

use super::indexer::Indexer;
use super::parts::{Parts, notes, talk};
use super::{Category, Filter, LONGEST_NOTE, MOST_RECALLED, MemorySettings, Note};
use crate::base::clock::unix_time;
use crate::base::sync::lock;
use crate::base::text::truncate;
use crate::events::Bus;
use crate::store::notes::NoteMatcher;
use crate::store::notes::{End, PAGE, Visit};
use crate::store::{Conversations, Database, StoreError};

pub struct NewNote<'a> {
    pub text: &'a str,
    pub source: &'a str,
    pub category: Category,
    /// Empty to share it.
    pub scope: &'a str,
}

impl<'a> NewNote<'a> {
    pub fn shared(text: &'a str, source: &'a str) -> Self {
        Self {
            text,
            source,
            category: Category::Core,
            scope: "",
        }
    }

    pub(super) fn check(&self) -> Result<Note, String> {
        // PostgreSQL cannot hold a NUL, and no note should depend on where it is kept.
        let [text, source, scope] =
            [self.text, self.source, self.scope].map(|text| text.replace('\0', " "));
        let (mut text, is_talk) = (text.trim(), self.category == Category::Conversation);
        if is_talk {
            text = truncate(text, LONGEST_NOTE).trim_end();
        }
        if text.is_empty() {
            return Err("the note is empty; give the text to keep".into());
        }
        if text.len() > LONGEST_NOTE {
            return Err(format!(
                "the note has {} bytes, and the limit is {LONGEST_NOTE}; split it up",
                text.len()
            ));
        }
        // What was said in one conversation is never shared with the others.
        let scope = if is_talk && scope.is_empty() {
            source.clone()
        } else {
            scope
        };
        if is_talk && scope.is_empty() {
            return Err(
                "a conversation entry needs a scope; give the conversation that it belongs to"
                    .into(),
            );
        }
        let category = self.category.clone();
        Ok(Note {
            id: 0,
            text: text.into(),
            source,
            created: unix_time(),
            category,
            scope,
            archived: false,
        })
    }
}

/// Takes a note's words out of what is kept in memory elsewhere.
type Eraser = Box<dyn Fn(&NoteMatcher) + Send + Sync>;

pub struct Notebook {
    parts: Mutex<Arc<Parts>>,
    pub(super) database: Arc<Database>,
    /// Takes the turns while `auto_save` is off. It is here because forgetting a note must reach it.
    pub unsaved: Conversations,
    /// Told of each note that is forgotten, before the database is.
    pub on_forgetting: OnceLock<Eraser>,
}

impl Notebook {
    /// It touches neither the disk nor the network yet.
    pub fn new(settings: MemorySettings, database: Arc<Database>, bus: &Bus) -> Arc<Self> {
        let unsaved = Conversations(Arc::new(Database::new(":memory:".into(), bus.clone())));
        Arc::new(Self {
            parts: Mutex::new(Parts::new(settings, &database, bus)),
            database,
            unsaved,
            on_forgetting: OnceLock::new(),
        })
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
        self.parts()
            .indexer
            .iter()
            .for_each(|indexer| indexer.closing.cancel());
    }

    /// The same text in the same scope and category gives the same note. It never waits for the embedder.
    pub fn store(&self, draft: &NewNote) -> Result<Note, StoreError> {
        self.store_as_of(draft, unix_time())
    }

    /// For what was said at `created`, and is stored only now.
    pub fn store_as_of(&self, draft: &NewNote, created: i64) -> Result<Note, StoreError> {
        let (note, parts) = (
            Note {
                created,
                ..draft.check().map_err(StoreError::Refused)?
            },
            self.parts(),
        );
        let is_talk = note.category == Category::Conversation;
        (!is_talk).then(|| parts.room()).transpose()?;
        let note = parts
            .with(|backend| backend.add(&[note]))?
            .pop()
            .ok_or(StoreError::Other("no result".into()))?;
        self.wake();
        is_talk.then(|| parts.trim()).transpose()?;
        Ok(note)
    }

    /// The best matches first, leaving out the ids in `except`. `most` counts up to [`MOST_RECALLED`].
    pub fn recall(
        &self,
        query: &str,
        filter: &Filter,
        except: &[i64],
        most: usize,
    ) -> Result<Vec<Note>, StoreError> {
        let (parts, most) = (self.parts(), most.min(MOST_RECALLED));
        parts.resting()?;
        let weights = parts.settings.weights;
        let meaning = parts
            .indexer
            .as_ref()
            .filter(|_| weights.vector > 0.0)
            .and_then(|it| it.meaning(query));
        let mut found = parts.with(|it| {
            it.search(
                query,
                meaning.as_ref(),
                filter,
                most.saturating_add(except.len()),
            )
        })?;
        found.retain(|found| !except.contains(&found.id));
        let ids = weights.merge(&found, most);
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        // Only the ids, which SQLite would otherwise look for in the index of kinds.
        let chosen = Filter {
            ids: Some(ids.clone()),
            ..Filter::everything()
        };
        let mut notes = parts.with(|backend| backend.list(&chosen, End::Oldest, ids.len()))?;
        let mut take =
            |id: &i64| Some(notes.swap_remove(notes.iter().position(|note| note.id == *id)?));
        Ok(ids
            .iter()
            .filter_map(&mut take)
            .filter(|note| filter.admits(note))
            .collect())
    }

    /// All that match, or the `newest` so many of them, oldest first. It holds only a page of them at a time.
    pub fn each(
        &self,
        filter: &Filter,
        newest: Option<usize>,
        visit: Visit,
    ) -> Result<(), StoreError> {
        self.parts().with(|backend| {
            let mut to_skip = match newest {
                Some(most @ ..=PAGE) => {
                    return backend
                        .list(filter, End::Newest, most)?
                        .into_iter()
                        .try_for_each(visit);
                }
                Some(most) => backend.count(filter)?.saturating_sub(most),
                None => 0,
            };
            backend.each(filter, &mut |note| {
                if to_skip == 0 {
                    return visit(note);
                }
                to_skip -= 1;
                Ok(())
            })
        })
    }

    /// The newest `most`, oldest first.
    pub fn list(&self, filter: &Filter, most: usize) -> Result<Vec<Note>, StoreError> {
        self.parts()
            .with(|backend| backend.list(filter, End::Newest, most))
    }

    /// A note that `filter` does not admit is as good as missing.
    pub fn get(&self, id: i64, filter: &Filter) -> Result<Note, StoreError> {
        let note = self
            .list(
                &Filter {
                    ids: Some(vec![id]),
                    ..Filter::everything()
                },
                1,
            )?
            .pop();
        let missing = || {
            StoreError::Refused(format!(
                "there is no note {id}; `pinward memory list` shows the ids"
            ))
        };
        note.filter(|note| filter.admits(note)).ok_or_else(missing)
    }

    /// Returns how many matched.
    pub fn archive(&self, filter: &Filter, archived: bool) -> Result<usize, StoreError> {
        self.parts().change(filter, &mut |_| true, &|backend, ids| {
            backend.archive(ids, archived)
        })
    }

    /// Deletes all that match, and returns how many.
    pub fn clear(&self, filter: &Filter) -> Result<usize, StoreError> {
        self.parts()
            .change(filter, &mut |_| true, &|backend, ids| backend.remove(ids))
    }

    /// What is already known to be wrong. It asks nobody.
    pub fn problems(&self) -> Vec<String> {
        let parts = self.parts();
        parts
            .problem()
            .into_iter()
            .chain(parts.indexer.as_ref().and_then(|indexer| indexer.problem()))
            .collect()
    }

    pub fn describe(&self) -> Result<Json, StoreError> {
        let parts = self.parts();
        let (settings, model) = (
            &parts.settings,
            parts.indexer.as_ref().and_then(|indexer| indexer.model()),
        );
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
