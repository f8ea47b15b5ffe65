//! The notes as the rest of the program sees them, with the same limits and ranking over every back end.

use std::sync::{Arc, Mutex, OnceLock};

use super::active::{ActiveBackend, all_but_turns, saved_turns};
use super::{Category, Filter, LONGEST_NOTE, MOST_RECALLED, MemorySettings, Note};
use crate::base::clock::unix_time;
use crate::base::sync::lock;
use crate::base::text::truncate;
use crate::events::Bus;
use crate::store::notes::NoteMatcher;
use crate::store::notes::{ListFrom, NoteVisitor, PAGE};
use crate::store::{Conversations, Database, NoteRefusal, StoreError};

/// A note that has not been checked or stored yet.
pub struct NewNote<'a> {
    pub text: &'a str,
    pub source: &'a str,
    pub category: Category,
    /// Empty to share it.
    pub scope: &'a str,
}

impl<'a> NewNote<'a> {
    /// The note as it will be stored, or why it cannot be.
    pub(super) fn check(&self) -> Result<Note, NoteRefusal> {
        // PostgreSQL cannot hold a NUL, and no note should depend on where it is kept.
        let [text, source, scope] =
            [self.text, self.source, self.scope].map(|text| text.replace('\0', " "));
        let mut text = text.trim();
        let is_turn = self.category == Category::Conversation;
        if is_turn {
            text = truncate(text, LONGEST_NOTE).trim_end();
        }
        if text.is_empty() {
            return Err(NoteRefusal::EmptyNote);
        }
        if text.len() > LONGEST_NOTE {
            return Err(NoteRefusal::NoteTooLong {
                bytes: text.len(),
                limit: LONGEST_NOTE,
            });
        }
        // What was said in one conversation is never shared with the others.
        let scope = if is_turn && scope.is_empty() {
            source.clone()
        } else {
            scope
        };
        if is_turn && scope.is_empty() {
            return Err(NoteRefusal::MissingScope);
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

/// How many notes the back end holds, and how many it may.
pub struct MemoryUsage {
    pub backend: &'static str,
    pub notes: usize,
    pub max_notes: usize,
    /// Conversation entries, which are counted apart from the other notes.
    pub saved_turns: usize,
    pub max_saved_turns: usize,
    pub archived: usize,
    /// `None` until the embedder has answered.
    pub embedding_model: Option<String>,
    /// How many notes still need a vector. `None` if nothing embeds notes.
    pub unembedded: Option<usize>,
}

/// Takes a note's words out of what is kept in memory elsewhere.
type Eraser = Box<dyn Fn(&NoteMatcher) + Send + Sync>;

/// Stores, finds and forgets notes, in whichever back end the config has chosen.
pub struct Notebook {
    active: Mutex<Arc<ActiveBackend>>,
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
            active: Mutex::new(ActiveBackend::new(settings, &database, bus)),
            database,
            unsaved,
            on_forgetting: OnceLock::new(),
        })
    }

    pub(super) fn active(&self) -> Arc<ActiveBackend> {
        lock(&self.active).clone()
    }

    /// Switches to the settings of a reloaded config.
    pub fn reconfigure(&self, settings: MemorySettings) {
        self.close();
        let active = ActiveBackend::new(settings, &self.database, &self.active().bus);
        *lock(&self.active) = active;
        self.wake();
    }

    /// Has the notes that lack a vector embedded, without waiting for it.
    pub fn wake(&self) {
        if let Some(indexer) = &self.active().indexer {
            indexer.wake();
        }
    }

    /// As [`Self::wake`], but waits: for the embedder's timeout, or if `fully`, until all are done or it fails.
    pub fn settle(&self, fully: bool) {
        if let Some(indexer) = &self.active().indexer {
            indexer.wake();
            indexer.wait((!fully).then_some(indexer.embedder.server.timeout));
        }
    }

    /// Stops the embedding that is under way.
    pub fn close(&self) {
        if let Some(indexer) = &self.active().indexer {
            indexer.closing.cancel();
        }
    }

    /// Stores a note. The same text in the same scope and category gives the note that is already there. It never waits
    /// for the embedder.
    pub fn store(&self, draft: &NewNote) -> Result<Note, StoreError> {
        self.store_as_of(draft, unix_time())
    }

    /// For what was said at `created`, and is stored only now.
    pub fn store_as_of(&self, draft: &NewNote, created: i64) -> Result<Note, StoreError> {
        let note = Note {
            created,
            ..draft.check()?
        };
        let active = self.active();
        let is_turn = note.category == Category::Conversation;
        if !is_turn {
            active.room()?;
        }
        let note = active
            .with(|backend| backend.add(&[note]))?
            .pop()
            .ok_or(StoreError::Other("no result".into()))?;
        self.wake();
        if is_turn {
            active.trim()?;
        }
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
        let active = self.active();
        let most = most.min(MOST_RECALLED);
        active.check_cooldown()?;
        let weights = active.settings.weights;
        let meaning = active
            .indexer
            .as_ref()
            .filter(|_| weights.vector > 0.0)
            .and_then(|it| it.meaning(query));
        let mut found = active.with(|it| {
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
        // The filter has only the ids. With the other conditions, SQLite would search its index of kinds for them.
        let chosen = Filter {
            ids: Some(ids.clone()),
            ..Filter::everything()
        };
        let mut notes =
            active.with(|backend| backend.list(&chosen, ListFrom::Oldest, ids.len()))?;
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
        visit: NoteVisitor,
    ) -> Result<(), StoreError> {
        self.active().with(|backend| {
            let mut to_skip = match newest {
                Some(most @ ..=PAGE) => {
                    return backend
                        .list(filter, ListFrom::Newest, most)?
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
        self.active()
            .with(|backend| backend.list(filter, ListFrom::Newest, most))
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
        note.filter(|note| filter.admits(note))
            .ok_or(NoteRefusal::NoSuchNote(id).into())
    }

    /// Moves the notes that match into the archive or out of it, and returns how many matched.
    pub fn archive(&self, filter: &Filter, archived: bool) -> Result<usize, StoreError> {
        self.active()
            .change(filter, &mut |_| true, &|backend, ids| {
                backend.archive(ids, archived)
            })
    }

    /// Deletes all that match, and returns how many.
    pub fn clear(&self, filter: &Filter) -> Result<usize, StoreError> {
        self.active()
            .change(filter, &mut |_| true, &|backend, ids| backend.remove(ids))
    }

    /// What is already known to be wrong. It does not ask the back end or the embedder.
    pub fn problems(&self) -> Vec<String> {
        let active = self.active();
        active
            .problem()
            .into_iter()
            .chain(
                active
                    .indexer
                    .as_ref()
                    .and_then(|indexer| indexer.problem()),
            )
            .collect()
    }

    /// How many notes there are, against their limits, for `memory status`.
    pub fn usage(&self) -> Result<MemoryUsage, StoreError> {
        let active = self.active();
        let settings = &active.settings;
        let model = active.indexer.as_ref().and_then(|indexer| indexer.model());
        let archived = Filter {
            archived: Some(true),
            ..Filter::everything()
        };
        active.with(|backend| {
            let vectors = backend.vectors().filter(|_| active.indexer.is_some());
            Ok(MemoryUsage {
                backend: settings.backend,
                notes: backend.count(&all_but_turns())?,
                max_notes: settings.max_notes,
                saved_turns: backend.count(&saved_turns())?,
                max_saved_turns: settings.max_saved_turns,
                archived: backend.count(&archived)?,
                unembedded: vectors
                    .map(|vectors| vectors.waiting(model.as_ref()))
                    .transpose()?,
                embedding_model: model.map(|model| model.name),
            })
        })
    }
}
