//! For each conversation: its summary, and how far each kind of work on it has come.

use rusqlite::{OptionalExtension, params};

use super::database::Access;
use super::{Conversations, StoreError};

/// A conversation's summary, and how far each kind of background work on it has come. The numbers are ids of turns, and
/// 0 is before the first.
#[derive(Default)]
pub struct Bookmarks {
    pub summary: String,
    /// The last turn that `summary` covers.
    pub summarised: i64,
    /// The last turn that can be searched for.
    pub indexed: i64,
    /// The last turn that a nightly summary covers.
    pub digested: i64,
    /// What `/queryrewrite` has chosen.
    pub rewrite: Option<bool>,
    /// What a `/clear` has yet to do to the searchable turns: `Some(true)` deletes them, and `Some(false)` archives them.
    pub erasing: Option<bool>,
}

/// A change to one of a conversation's [`Bookmarks`].
pub enum Bookmark {
    Indexed(i64),
    Digested(i64),
    Rewrite(bool),
    /// A `/clear` is complete.
    Cleared,
}

impl Conversations {
    pub fn bookmarks(&self, conversation: &str) -> Result<Bookmarks, StoreError> {
        let sql = "SELECT summary, summarised, indexed_to, digested, rewrite, erasing FROM bookmarks WHERE conversation = ?";
        self.0.with(Access::Read, |connection| {
            let found = connection.query_row(sql, params![conversation], |row| {
                Ok(Bookmarks {
                    summary: row.get(0)?,
                    summarised: row.get(1)?,
                    indexed: row.get(2)?,
                    digested: row.get(3)?,
                    rewrite: row.get(4)?,
                    erasing: row.get(5)?,
                })
            });
            Ok(found.optional()?.unwrap_or_default())
        })
    }

    pub fn set(&self, conversation: &str, bookmark: Bookmark) -> Result<(), StoreError> {
        let (change, value) = match bookmark {
            Bookmark::Indexed(turn) => ("indexed_to = ?2", turn),
            Bookmark::Digested(turn) => ("digested = ?2", turn),
            Bookmark::Rewrite(on) => ("rewrite = ?2", on.into()),
            // Indexing or a nightly summary that was under way may have moved its bookmark since the `/clear`.
            Bookmark::Cleared => ("erasing = NULL, indexed_to = ?2, digested = ?2", 0),
        };
        self.0.with(Access::Write, |connection| {
            connection.execute(
                "INSERT OR IGNORE INTO bookmarks (conversation) VALUES (?)",
                params![conversation],
            )?;
            let sql = format!("UPDATE bookmarks SET {change} WHERE conversation = ?1");
            connection.execute(&sql, params![conversation, value])?;
            Ok(())
        })
    }

    /// Replaces the summary that reached to `from` by one that reaches `to`. Nothing happens if the conversation was
    /// cleared or summarised while the model wrote it.
    pub fn save_summary(
        &self,
        conversation: &str,
        from: i64,
        to: i64,
        summary: &str,
    ) -> Result<(), StoreError> {
        let sql = "INSERT INTO bookmarks (conversation, summarised, summary) \
                   SELECT conversation, turn, ?4 FROM messages WHERE conversation = ?1 AND turn = ?3 AND role = 'user' \
                   ON CONFLICT DO UPDATE SET summarised = ?3, summary = ?4 WHERE summarised = ?2";
        self.0
            .execute(Access::Write, sql, params![conversation, from, to, summary])
    }

    /// The conversations in which a model has answered since their last nightly summary.
    pub fn undigested(&self) -> Result<Vec<String>, StoreError> {
        self.0.query(
            "SELECT conversation FROM bookmarks WHERE indexed_to > digested",
            &[],
            |row| row.get(0),
        )
    }

    /// Deletes the summaries of conversations that have no message left.
    pub fn prune(&self) -> Result<(), StoreError> {
        let sql = "DELETE FROM bookmarks WHERE erasing IS NULL AND (rewrite IS NULL OR indexed_to > 0) \
                   AND NOT EXISTS (SELECT 1 FROM messages WHERE messages.conversation = bookmarks.conversation)";
        self.0.execute(Access::Write, sql, &[])
    }
}
