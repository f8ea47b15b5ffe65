//! What was said, saved message by message so that a crash loses at most the one being written.

use std::sync::Arc;

use rusqlite::{Connection, params};

use super::database::Access;
use super::eviction::evict;
use super::sql::{all_rows, measure, size};
use super::{Database, StoreError};
use crate::base::clock::unix_time;
use crate::base::message::Message;
use crate::base::shares::excess;

/// The average size in bytes that the kept messages may have. Only a run of pasted files or pages exceeds it.
const MEAN_BYTES: usize = 2048;
/// The limit on the size of all messages when they are kept in RAM, and the lowest limit on a disk.
const LEAST_BYTES: usize = 8 << 20;

/// The `detail` of a turn's first message, if a model saw untrusted content during the turn.
const EXPOSED: &str = "exposed";

/// One request and all that was said in answering it, as read back from the database.
pub struct SavedTurn {
    pub id: i64,
    /// Unix time.
    pub created: i64,
    /// A model saw untrusted content during it.
    pub was_exposed: bool,
    /// The first message is the person's request.
    pub messages: Vec<Message>,
}

/// Names a stored turn. It keeps the turn's messages together when a direct command is answered in the middle of it.
#[derive(Clone, Copy)]
pub struct TurnId(i64);

/// The stored conversations: their messages, summaries and chosen models.
#[derive(Clone)]
pub struct Conversations(pub Arc<Database>);

/// Stores one message, and returns its size in bytes.
fn insert(
    connection: &Connection,
    conversation: &str,
    turn: TurnId,
    message: &Message,
) -> Result<usize, StoreError> {
    let (role, detail) = match message {
        Message::User(_) => ("user", String::new()),
        Message::Assistant { calls, .. } => (
            "assistant",
            serde_json::to_string(calls).unwrap_or_default(),
        ),
        Message::Result { call_id, .. } => ("result", call_id.clone()),
    };
    connection.execute(
        "INSERT INTO messages (conversation, turn, role, text, detail, created) VALUES (?, ?, ?, ?, ?, ?)",
        params![conversation, turn.0, role, message.text(), detail, unix_time()],
    )?;
    Ok(message.text().len() + detail.len())
}

pub(super) fn delete_turn(
    connection: &Connection,
    conversation: &str,
    turn: i64,
) -> Result<(), StoreError> {
    // The newest row is blanked and not deleted. Otherwise its id would be given again, and the bookmarks would take
    // a later turn for one that they cover.
    let blank = "UPDATE messages SET conversation = '', text = '', detail = '' \
                 WHERE id = (SELECT max(id) FROM messages) AND conversation = ? AND turn = ?";
    connection.execute(blank, params![conversation, turn])?;
    connection.execute(
        "DELETE FROM messages WHERE conversation = ? AND turn = ?",
        params![conversation, turn],
    )?;
    Ok(())
}

/// Drops whole turns until `excess` has gone, as the SQL `size` measures it. The newest turn stays, as it holds the last id.
fn drop_turns(connection: &Connection, size: &str, excess: usize) -> Result<(), StoreError> {
    let same_turn = "FROM messages WHERE conversation = first.conversation AND turn = first.turn";
    let select = format!(
        "SELECT id, conversation, (SELECT {size} {same_turn}) FROM messages AS first WHERE id = (SELECT min(id) {same_turn})
         AND turn <> (SELECT turn FROM messages ORDER BY id DESC LIMIT 1) ORDER BY id"
    );
    let delete = "DELETE FROM messages WHERE (conversation, turn) = (SELECT conversation, turn FROM messages WHERE id = ?)";
    evict(connection, &select, delete, excess)
}

fn trim_to_bytes(connection: &Connection, most: usize) -> Result<(), StoreError> {
    // Adding up the messages reads the whole table, so that is skipped while the whole file is within the limit.
    if usize::try_from(size(connection)?).is_ok_and(|size| size <= most) {
        return Ok(());
    }
    let bytes = "sum(octet_length(text) + octet_length(detail))";
    drop_turns(
        connection,
        bytes,
        measure(connection, &format!("SELECT {bytes} FROM messages"))?.saturating_sub(most),
    )
}

impl Conversations {
    /// Adds `messages` to `turn`, or to a new turn if there is none. `is_exposed` says that they were written with
    /// untrusted content in view, which puts the whole turn in doubt. All conversations together keep `kept` messages, or
    /// fewer if they are long, and whoever has the most gives way.
    pub fn append(
        &self,
        conversation: &str,
        turn: Option<TurnId>,
        messages: &[Message],
        is_exposed: bool,
        kept: usize,
    ) -> Result<TurnId, StoreError> {
        self.0.with(Access::Write, |connection| {
            let newest: i64 =
                connection.query_row("SELECT ifnull(max(id), 0) FROM messages", params![], |row| row.get(0))?;
            if let Some(turn) = turn {
                // If the turn was cleared or forgotten while it ran, the rest of it is not stored either.
                let sql = "SELECT 1 FROM messages WHERE conversation = ? AND turn = ? LIMIT 1";
                if all_rows(connection, sql, params![conversation, turn.0], |_| Ok(()))?.is_empty() {
                    return Ok(turn);
                }
            }
            let turn = turn.unwrap_or(TurnId(newest + 1));
            let mut longest = 0;
            for message in messages {
                longest = longest.max(insert(connection, conversation, turn, message)?);
            }
            drop_turns(connection, "count(*)", excess(measure(connection, "SELECT count(*) FROM messages")?, kept))?;
            if longest > MEAN_BYTES {
                let on_disk = if connection.path() == Some("") { 0 } else { kept.saturating_mul(MEAN_BYTES) };
                trim_to_bytes(connection, on_disk.max(LEAST_BYTES))?;
            }
            if is_exposed {
                let sql = "UPDATE messages SET detail = ? WHERE conversation = ? AND turn = ? AND role = 'user'";
                connection.execute(sql, params![EXPOSED, conversation, turn.0])?;
            }
            Ok(turn)
        })
    }

    pub fn delete(&self, conversation: &str, turn: TurnId) -> Result<(), StoreError> {
        self.0.with(Access::Write, |connection| {
            delete_turn(connection, conversation, turn.0)
        })
    }

    /// The last `most` turns that came after the turn `after`, oldest first. One that has lost its start is left out.
    pub fn turns(
        &self,
        conversation: &str,
        after: i64,
        most: usize,
    ) -> Result<Vec<SavedTurn>, StoreError> {
        let sql = "SELECT turn, role, text, detail, created FROM messages WHERE conversation = ?1 AND turn IN \
                   (SELECT DISTINCT turn FROM messages WHERE conversation = ?1 AND turn > ?2 ORDER BY turn DESC LIMIT ?3) \
                   ORDER BY turn, id";
        self.0.with(Access::Read, |connection| {
            let mut query = connection.prepare(sql)?;
            let mut turns = Vec::<SavedTurn>::new();
            let mut rows = query.query(params![conversation, after, most as i64])?;
            while let Some(row) = rows.next()? {
                let (id, role, text, detail): (i64, String, String, String) =
                    (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
                let message = match role.as_str() {
                    "user" => {
                        let created = row.get(4)?;
                        let was_exposed = detail == EXPOSED;
                        turns.push(SavedTurn {
                            id,
                            created,
                            was_exposed,
                            messages: Vec::new(),
                        });
                        Message::User(text)
                    }
                    "result" => Message::Result {
                        call_id: detail,
                        text,
                    },
                    _ => Message::Assistant {
                        text,
                        calls: serde_json::from_str(&detail).unwrap_or_default(),
                    },
                };
                if let Some(turn) = turns.last_mut().filter(|turn| turn.id == id) {
                    turn.messages.push(message);
                }
            }
            Ok(turns)
        })
    }

    /// Deletes the messages and the summary. `erasing` is recorded as [`super::Bookmarks::erasing`], for the searchable
    /// turns that must be cleared next. It is `None` for a schedule's conversation, which has none.
    pub fn clear(&self, conversation: &str, erasing: Option<bool>) -> Result<(), StoreError> {
        let sql = "INSERT INTO bookmarks (conversation, erasing) SELECT ?1, ?2 WHERE ?2 IS NOT NULL OR \
                   EXISTS (SELECT 1 FROM bookmarks WHERE conversation = ?1) ON CONFLICT DO UPDATE SET summary = '', \
                   summarised = 0, indexed_to = 0, digested = 0, erasing = max(ifnull(erasing, 0), ?2)";
        self.0.with(Access::Write, |connection| {
            if erasing.is_some() {
                // The newest row is blanked and not deleted, so that its id is not given again. Otherwise a summary
                // that is being written could be attached to later turns.
                let blank = "UPDATE messages SET conversation = '', text = '', detail = '' \
                             WHERE id = (SELECT max(id) FROM messages) AND conversation = ?";
                connection.execute(blank, params![conversation])?;
            }
            connection.execute(
                "DELETE FROM messages WHERE conversation = ?",
                params![conversation],
            )?;
            connection.execute(sql, params![conversation, erasing])?;
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::Bus;

    #[test]
    fn long_messages_are_bounded_by_their_bytes_and_the_newest_stay() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("a.db");
        let other = folder.path().join("b.db");
        for (path, kept, expected) in [
            (":memory:".into(), 20_000, 8),
            (file, 200, 8),
            (other, 5 << 10, 10),
        ] {
            let store = Conversations(Arc::new(Database::new(path, Bus::default())));
            for _ in 0..12 {
                store
                    .append(
                        "a",
                        None,
                        &[Message::User("x".repeat(1 << 20))],
                        false,
                        kept,
                    )
                    .unwrap();
            }
            let turns = store.turns("a", 0, 100).unwrap();
            assert_eq!((turns.len(), turns.last().unwrap().id), (expected, 12));
        }
    }
}
