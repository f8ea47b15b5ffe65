//! Answers that have no bound on their size. The command authorises the query, and the front end then reads as much of
//! it as it wants: the terminal all of it, a piece at a time; HTTP a page; a model a few lines.

use std::sync::Arc;

use serde_json::Value as Json;

use crate::base::zone::Zone;
use crate::devices::Device;
use crate::history::{Answer, HistoryError, Report};
use crate::language::{Figure, Period};
use crate::memory::{Filter, Note, Notebook};
use crate::policy::audit;
use crate::store::{History, StoreError};

/// The notes that a sender has asked for, and may see.
pub struct NoteQuery {
    pub(super) memory: Arc<Notebook>,
    pub(super) filter: Filter,
    /// The words to search for. With none, it is a list.
    pub words: Option<String>,
    /// As many as the sender has asked for.
    pub limit: Option<usize>,
}

impl NoteQuery {
    /// The best matches of a search.
    pub fn best(&self, most: usize) -> Result<Vec<Note>, StoreError> {
        let words = self.words.as_deref().unwrap_or_default();
        self.memory.recall(words, &self.filter, &[], most)
    }

    /// Visits the whole list, or its newest `limit` notes, oldest first.
    pub fn each(
        &self,
        visit: &mut dyn FnMut(Note) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        self.memory.each(&self.filter, self.limit, visit)
    }

    /// The newest `most` notes of the list whose id is below `before`, oldest first.
    #[cfg(feature = "gateway")]
    pub fn page(mut self, before: Option<i64>, most: usize) -> Result<Vec<Note>, StoreError> {
        self.filter.before = before;
        self.memory.list(&self.filter, most)
    }
}

/// One device's history over one period.
pub struct HistoryQuery {
    pub history: Arc<History>,
    pub device: Device,
    /// The period, as the sender wrote it.
    pub span: String,
    /// What that means. `None` if it cannot be read.
    pub period: Option<Period>,
}

impl HistoryQuery {
    /// A report on the period, with nothing read yet.
    pub fn begin(&self) -> Result<Report, HistoryError> {
        let unread = || HistoryError::NotASpan(self.span.clone());
        let period = self.period.as_ref().ok_or_else(unread)?;
        Report::new(&self.history, &self.device, period, &self.span)
    }

    /// One figure, for a period that has been read from a question.
    pub fn answer(&self, figure: Figure, period: Option<&Period>) -> Result<Answer, HistoryError> {
        Answer::new(&self.history, &self.device, figure, period)
    }

    /// The figures of the period, with its values merged into at most `points` spans.
    pub fn gather(&self, points: usize) -> Result<Report, HistoryError> {
        self.begin()?.gather(&self.history, points)
    }
}

/// Some entries of the audit log.
pub struct AuditQuery {
    pub kind: Option<String>,
    /// So many of the newest are left out.
    pub skip: usize,
    pub limit: Option<usize>,
    /// For showing the entries' times.
    pub zone: Zone,
}

impl AuditQuery {
    /// Visits the newest `most` entries, oldest first, and returns how many earlier ones there are.
    pub fn each(
        &self,
        most: usize,
        visit: &mut dyn FnMut(Json) -> Result<(), String>,
    ) -> Result<usize, String> {
        audit::latest(most, self.skip, self.kind.as_deref(), visit)
    }
}
