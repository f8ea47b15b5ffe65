//! What the owner has settled: pinned facts, and the earlier versions of persona files.

use std::sync::Arc;

use rusqlite::{Connection, params};

use super::database::Access;
use super::sql::all_rows;
use super::{Database, NoteRefusal, StoreError};

/// The limit on all pinned facts together, since every request to a model carries all of them.
const PINNED_BYTES: usize = 8192;
const VERSIONS_KEPT: i64 = 10;

/// The pinned facts, and the earlier versions of persona files.
#[derive(Clone)]
pub struct Profile(pub Arc<Database>);

/// A fact that the owner has pinned, so that a model is shown it in every turn.
pub struct Fact {
    pub id: i64,
    pub text: String,
}

/// An id, and what the file held if it existed.
type Version = (i64, Option<Vec<u8>>);

fn facts(connection: &Connection) -> Result<Vec<Fact>, StoreError> {
    let sql = "SELECT id, text FROM pinned_facts ORDER BY id";
    all_rows(connection, sql, &[], |row| {
        Ok(Fact {
            id: row.get(0)?,
            text: row.get(1)?,
        })
    })
}

impl Profile {
    pub fn facts(&self) -> Result<Vec<Fact>, StoreError> {
        self.0.with(Access::Read, facts)
    }

    /// Pins a fact. Pinning the same text again gives the fact that is already there.
    pub fn pin_fact(&self, text: &str) -> Result<Fact, StoreError> {
        if text.is_empty() {
            return Err(NoteRefusal::EmptyFact.into());
        }
        self.0.with(Access::DurableWrite, |connection| {
            let mut size = text.len();
            for fact in facts(connection)? {
                if fact.text == text {
                    return Ok(fact);
                }
                size += fact.text.len();
            }
            if size > PINNED_BYTES {
                return Err(NoteRefusal::FactsFull {
                    bytes: size,
                    limit: PINNED_BYTES,
                }
                .into());
            }
            connection.execute("INSERT INTO pinned_facts (text) VALUES (?)", params![text])?;
            Ok(Fact {
                id: connection.last_insert_rowid(),
                text: text.into(),
            })
        })
    }

    pub fn unpin_fact(&self, id: i64) -> Result<Fact, StoreError> {
        self.0.with(Access::DurableWrite, |connection| {
            let fact = facts(connection)?
                .into_iter()
                .find(|fact| fact.id == id)
                .ok_or(NoteRefusal::NoSuchFact(id))?;
            connection.execute("DELETE FROM pinned_facts WHERE id = ?", params![id])?;
            Ok(fact)
        })
    }

    /// Stores what a persona file holds before it is changed. `None` stands for a file that did not exist.
    pub fn keep_version(&self, file: &str, contents: Option<&[u8]>) -> Result<(), StoreError> {
        self.0.with(Access::DurableWrite, |connection| {
            connection
                .execute("INSERT INTO persona_versions (file, contents) VALUES (?, ?)", params![file, contents])?;
            let prune = "DELETE FROM persona_versions WHERE id IN \
                         (SELECT id FROM persona_versions WHERE file = ? ORDER BY id DESC LIMIT -1 OFFSET ?)";
            connection.execute(prune, params![file, VERSIONS_KEPT])?;
            Ok(())
        })
    }

    /// The newest stored version of a persona file.
    pub fn last_version(&self, file: &str) -> Result<Option<Version>, StoreError> {
        let sql =
            "SELECT id, contents FROM persona_versions WHERE file = ? ORDER BY id DESC LIMIT 1";
        Ok(self
            .0
            .query(sql, params![file], |row| Ok((row.get(0)?, row.get(1)?)))?
            .pop())
    }

    pub fn drop_version(&self, id: i64) -> Result<(), StoreError> {
        self.0.execute(
            Access::DurableWrite,
            "DELETE FROM persona_versions WHERE id = ?",
            params![id],
        )
    }
}
