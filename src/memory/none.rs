//! No back end: nothing is kept, and whoever asks to keep something is told so.

use super::{Filter, Note, NoteBackend};
use crate::store::notes::{ListFrom, NoteScore, QueryVector};
use crate::store::{NoteRefusal, StoreError};

/// A back end that keeps nothing, and why.
pub enum NoMemory {
    /// `backend = "none"`.
    Chosen,
    /// In the place of a server whose login could not be decrypted.
    LacksSecret,
}

impl NoMemory {
    fn nothing<T: Default>(&self) -> Result<T, StoreError> {
        let reason = "the notes' server cannot be used, as its secret cannot be decrypted; see `pinward status`";
        match self {
            Self::Chosen => Ok(T::default()),
            Self::LacksSecret => Err(StoreError::Aborted(reason.into())),
        }
    }
}

impl NoteBackend for NoMemory {
    fn add(&self, _: &[Note]) -> Result<Vec<Note>, StoreError> {
        self.nothing::<()>()?;
        Err(NoteRefusal::NotesOff.into())
    }

    fn search(
        &self,
        _: &str,
        _: Option<&QueryVector>,
        _: &Filter,
        _: usize,
    ) -> Result<Vec<NoteScore>, StoreError> {
        self.nothing()
    }

    fn list(&self, _: &Filter, _: ListFrom, _: usize) -> Result<Vec<Note>, StoreError> {
        self.nothing()
    }

    fn count(&self, _: &Filter) -> Result<usize, StoreError> {
        self.nothing()
    }

    fn archive(&self, _: &[i64], _: bool) -> Result<(), StoreError> {
        self.nothing()
    }

    fn remove(&self, _: &[i64]) -> Result<(), StoreError> {
        self.nothing()
    }
}
