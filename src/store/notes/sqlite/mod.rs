//! Notes in `pinward.db`: the default back end.

mod keywords;
mod vectors;

use std::sync::Arc;

use rusqlite::{Connection, params, params_from_iter};

use super::ids::IdSet;
use super::{Category, Filter, ListFrom, Note, NoteBackend, NoteScore, QueryVector, VectorStore};
use crate::store::database::Access;
use crate::store::note_index::index;
use crate::store::{Database, StoreError, terms};

/// The back end that keeps notes in `pinward.db`.
pub struct SqliteNotes(pub Arc<Database>);

fn select(
    connection: &Connection,
    condition: &str,
    values: &[&str],
) -> Result<Vec<Note>, StoreError> {
    let sql = format!(
        "SELECT id, text, source, created, category, scope, archived FROM notes WHERE {condition} ORDER BY id"
    );
    let mut statement = connection.prepare(&sql)?;
    let mut notes = Vec::new();
    let mut rows = statement.query(params_from_iter(values))?;
    while let Some(row) = rows.next()? {
        notes.push(Note {
            id: row.get(0)?,
            text: row.get(1)?,
            source: row.get(2)?,
            created: row.get(3)?,
            category: Category::saved(&row.get::<_, String>(4)?),
            scope: row.get(5)?,
            archived: row.get::<_, i64>(6)? != 0,
        });
    }
    Ok(notes)
}

/// The ids that `filter` admits. The index on the notes' kinds answers this without reading their text.
fn allowed(connection: &Connection, filter: &Filter) -> Result<IdSet, StoreError> {
    let (condition, values) = filter.to_sql();
    let mut allowed = IdSet::default();
    // Most searches admit most notes, and it is far quicker to list the rest.
    allowed.is_inverse = filter.admits_all_shared();
    let sql = if allowed.is_inverse {
        format!(
            "SELECT id FROM notes INDEXED BY notes_apart WHERE (scope <> '' OR archived) AND NOT ({condition})"
        )
    } else {
        format!("SELECT id FROM notes WHERE {condition}")
    };
    let mut statement = connection.prepare(&sql)?;
    let mut rows = statement.query(params_from_iter(values.as_slice()))?;
    while let Some(row) = rows.next()? {
        allowed.insert(row.get(0)?);
    }
    Ok(allowed)
}

fn insert(connection: &Connection, note: &Note) -> Result<Note, StoreError> {
    let (text, scope, category) = note.key();
    let same_key = "text = ? AND scope = ? AND category = ?";
    if let Some(known) = select(connection, same_key, &[text, scope, category])?.pop() {
        if known.archived && !note.archived {
            connection.execute(
                "UPDATE notes SET archived = 0 WHERE id = ?",
                params![known.id],
            )?;
        }
        return Ok(Note {
            archived: known.archived && note.archived,
            ..known
        });
    }
    connection.execute(
        "INSERT INTO notes (text, source, created, category, scope, archived) VALUES (?, ?, ?, ?, ?, ?)",
        params![text, note.source, note.created, category, scope, note.archived],
    )?;
    let id = connection.last_insert_rowid();
    index(connection, id, text)?;
    Ok(Note { id, ..note.clone() })
}

impl NoteBackend for SqliteNotes {
    fn add(&self, notes: &[Note]) -> Result<Vec<Note>, StoreError> {
        let are_turns = notes
            .iter()
            .all(|note| note.category == Category::Conversation);
        let access = if are_turns {
            Access::Write
        } else {
            Access::DurableWrite
        };
        self.0.with(access, |connection| {
            notes.iter().map(|note| insert(connection, note)).collect()
        })
    }

    fn search(
        &self,
        query: &str,
        meaning: Option<&QueryVector>,
        filter: &Filter,
        most: usize,
    ) -> Result<Vec<NoteScore>, StoreError> {
        let terms = terms::for_query(query);
        self.0.with(Access::Read, |connection| {
            let allowed = allowed(connection, filter)?;
            let words = keywords::QueryTerms::weigh(connection, &terms)?;
            let mut found = keywords::shortlist(connection, &words, &allowed, most)?;
            if let Some(meaning) = meaning {
                vectors::score(connection, meaning, &allowed, most, &mut found)?;
            }
            keywords::score(connection, &words, &mut found)?;
            Ok(found)
        })
    }

    fn list(&self, filter: &Filter, end: ListFrom, most: usize) -> Result<Vec<Note>, StoreError> {
        let (condition, values) = filter.to_sql();
        let order = if end == ListFrom::Newest { "DESC" } else { "" };
        let most = i64::try_from(most).unwrap_or(-1);
        // With the index on kinds, each page of a long list would sort all the ids anew.
        let manner = if filter.after.is_some() {
            "NOT INDEXED"
        } else {
            ""
        };
        let chosen = format!(
            "id IN (SELECT id FROM notes {manner} WHERE {condition} ORDER BY id {order} LIMIT {most})"
        );
        self.0.with(Access::Read, |connection| {
            select(connection, &chosen, &values)
        })
    }

    fn count(&self, filter: &Filter) -> Result<usize, StoreError> {
        let (condition, values) = filter.to_sql();
        let sql = format!("SELECT count(*) FROM notes WHERE {condition}");
        self.0.with(Access::Read, |connection| {
            Ok(
                connection.query_row(&sql, params_from_iter(values.as_slice()), |row| {
                    row.get::<_, i64>(0)
                })? as usize,
            )
        })
    }

    fn archive(&self, ids: &[i64], archived: bool) -> Result<(), StoreError> {
        let sql = format!(
            "UPDATE notes SET archived = {} WHERE id IN {}",
            u8::from(archived),
            Filter::sql_list(ids)
        );
        self.0.with(Access::DurableWrite, |connection| {
            Ok(connection.execute_batch(&sql)?)
        })
    }

    fn remove(&self, ids: &[i64]) -> Result<(), StoreError> {
        let list = Filter::sql_list(ids);
        self.0.with(Access::DurableWrite, |connection| {
            for table in ["notes", "note_terms", "notes_to_embed"] {
                connection.execute_batch(&format!("DELETE FROM {table} WHERE rowid IN {list}"))?;
            }
            vectors::remove(connection, ids)
        })
    }

    fn vectors(&self) -> Option<&dyn VectorStore> {
        Some(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::Bus;

    fn store(memory: &SqliteNotes, text: &str) -> Result<Vec<Note>, StoreError> {
        let (source, scope) = Default::default();
        memory.add(&[Note {
            id: 0,
            text: text.into(),
            source,
            created: 0,
            category: Category::Core,
            scope,
            archived: false,
        }])
    }

    #[test]
    fn a_full_disk_is_reported_once_and_loses_no_earlier_note() {
        let folder = tempfile::tempdir().unwrap();
        let bus = Bus::default();
        let memory = SqliteNotes(Arc::new(Database::new(
            folder.path().join("pinward.db"),
            bus.clone(),
        )));
        store(&memory, "basil likes sun").unwrap();
        for _ in 0..2 {
            let cap = |connection: &Connection| {
                Ok(connection.execute_batch("PRAGMA max_page_count = 1")?)
            };
            memory.0.with(Access::Read, cap).unwrap();
            assert_eq!(
                store(&memory, &"long ".repeat(800)).unwrap_err(),
                StoreError::Full
            );
        }
        assert_eq!(
            (
                bus.alerts().len(),
                memory
                    .search("basil", None, &Filter::everything(), 5)
                    .unwrap()[0]
                    .id
            ),
            (1, 1)
        );
        assert!(memory.0.problem().unwrap().contains("full"));
        store(&memory, &"long ".repeat(800)).unwrap();
        assert_eq!(memory.0.problem(), None);
    }
}
