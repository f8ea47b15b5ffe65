//! The back end in use: how it is called, how its failures are noticed, and how much it may hold.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::indexer::Indexer;
use super::{Category, Filter, MemorySettings, Note, NoteBackend};
use crate::base::clock::Moment;
use crate::base::shares::{self, Shares};
use crate::base::sync::lock;
use crate::events::AlertCause;
use crate::events::Bus;
use crate::store::notes::SqliteNotes;
use crate::store::{Database, NoteRefusal, StoreError};

/// How long a back end that kept a caller waiting is left alone.
const COOLDOWN: Duration = Duration::from_secs(15);

/// The back end in use, with its settings and its indexer. A reload replaces it as a whole.
pub(super) struct ActiveBackend {
    pub settings: MemorySettings,
    backend: Arc<dyn NoteBackend>,
    pub indexer: Option<Arc<Indexer>>,
    /// The back end's last failure, and when it was. The database reports its own.
    fault: Mutex<Option<(StoreError, Moment)>>,
    pub bus: Bus,
}

impl ActiveBackend {
    pub fn new(settings: MemorySettings, database: &Arc<Database>, bus: &Bus) -> Arc<Self> {
        let backend = settings
            .chosen()
            .unwrap_or_else(|| Arc::new(SqliteNotes(database.clone())));
        let embedder = settings
            .embedder
            .clone()
            .filter(|_| backend.vectors().is_some());
        let indexer = embedder.map(|embedder| Indexer::new(embedder, backend.clone(), bus.clone()));
        Arc::new(Self {
            settings,
            backend,
            indexer,
            fault: Mutex::default(),
            bus: bus.clone(),
        })
    }

    /// Runs `work` on the back end, and keeps track of its failures.
    pub fn with<T>(
        &self,
        work: impl FnOnce(&dyn NoteBackend) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        self.check_cooldown()?;
        let result = work(&*self.backend);
        self.record_outcome(result.as_ref().err());
        result
    }

    pub fn batch(&self) -> usize {
        self.backend.batch()
    }

    /// Fails at once, with the same error, if the back end timed out a moment ago.
    pub fn check_cooldown(&self) -> Result<(), StoreError> {
        match &*lock(&self.fault) {
            Some((error @ StoreError::Elsewhere { silent: true, .. }, at))
                if Moment::now() < *at + COOLDOWN =>
            {
                Err(error.clone())
            }
            _ => Ok(()),
        }
    }

    /// Remembers whether the back end failed, and raises an alert when it begins to.
    fn record_outcome(&self, error: Option<&StoreError>) {
        let error = error.filter(|error| matches!(error, StoreError::Elsewhere { .. }));
        let earlier = std::mem::replace(
            &mut *lock(&self.fault),
            error.map(|error| (error.clone(), Moment::now())),
        );
        if let (Some(error), None) = (error, earlier) {
            self.bus.alert(
                AlertCause::Memory,
                format!("{error}. Devices keep working, but no note is saved or found"),
            );
        }
    }

    pub fn problem(&self) -> Option<String> {
        lock(&self.fault)
            .as_ref()
            .map(|(error, _)| error.to_string())
    }

    /// How many more notes may be stored, apart from conversation entries. No room at all is an error.
    pub fn room(&self) -> Result<usize, StoreError> {
        let limit = self.settings.max_notes;
        let kept = self.with(|backend| backend.count(&all_but_turns()))?;
        if kept < limit {
            Ok(limit - kept)
        } else {
            Err(NoteRefusal::NotesFull { limit }.into())
        }
    }

    /// Past the limit on conversation entries, drops the oldest of whoever has the most. Returns how many.
    pub fn trim(&self) -> Result<usize, StoreError> {
        let excess = shares::excess(
            self.with(|backend| backend.count(&saved_turns()))?,
            self.settings.max_saved_turns,
        );
        if excess == 0 {
            return Ok(0);
        }
        let mut shares = Shares::default();
        let mut count = |note: Note| {
            shares.add(&note.scope, 1);
            Ok(())
        };
        self.with(|backend| backend.each(&saved_turns(), &mut count))?;
        let mut eviction = shares.evict(excess);
        self.change(
            &saved_turns(),
            &mut |note| eviction.takes(&note.scope, 1),
            &|backend, ids| backend.remove(ids),
        )
    }

    /// Applies `change` to the notes that match and are `chosen`, oldest first. Returns how many.
    pub fn change(
        &self,
        filter: &Filter,
        chosen: Choose,
        change: ChangeNotes,
    ) -> Result<usize, StoreError> {
        self.with(|backend| {
            let mut ids = Vec::new();
            let mut done = 0;
            backend.each(filter, &mut |note| {
                if chosen(&note) {
                    ids.push(note.id);
                    done += 1;
                }
                if ids.len() >= backend.batch() {
                    change(backend, &ids)?;
                    ids.clear();
                }
                Ok(())
            })?;
            if !ids.is_empty() {
                change(backend, &ids)?;
            }
            Ok(done)
        })
    }
}

type Choose<'a> = &'a mut dyn FnMut(&Note) -> bool;
type ChangeNotes<'a> = &'a dyn Fn(&dyn NoteBackend, &[i64]) -> Result<(), StoreError>;

pub(super) fn all_but_turns() -> Filter {
    Filter {
        without: vec![Category::Conversation],
        ..Filter::everything()
    }
}

pub(super) fn saved_turns() -> Filter {
    Filter {
        category: Some(Category::Conversation),
        ..Filter::everything()
    }
}
