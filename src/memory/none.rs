//! No back end: nothing is kept, and whoever asks to keep something is told so.

use super::{Filter, Note, NoteBackend};
use crate::store::StoreError;
use crate::store::notes::{End, Found, Meaning};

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
            Self::LacksSecret => Err(StoreError::Refused(reason.into())),
        }
    }
}

impl NoteBackend for NoMemory {
    fn add(&self, _: &[Note]) -> Result<Vec<Note>, StoreError> {
        self.nothing::<()>()?;
        Err(StoreError::Refused(
            "no notes are kept, as memory.backend is \"none\"; set it to \"sqlite\"".into(),
        ))
    }

    fn search(
        &self,
        _: &str,
        _: Option<&Meaning>,
        _: &Filter,
        _: usize,
    ) -> Result<Vec<Found>, StoreError> {
        self.nothing()
    }

    fn list(&self, _: &Filter, _: End, _: usize) -> Result<Vec<Note>, StoreError> {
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
