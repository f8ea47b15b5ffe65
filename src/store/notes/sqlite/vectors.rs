//! The notes' vectors in SQLite. A search streams all of them, a block at a time, so it is exact and holds one block.
//!
//! A block's blob is a run of records: the id's place in the block as one byte, then the vector. All are from one model.

use rusqlite::{Connection, OptionalExtension, params};

use super::{SqliteNotes, select};
use crate::store::StoreError;
use crate::store::database::Access;
use crate::store::notes::ids::{BLOCK, IdSet, TopScores};
use crate::store::notes::{
    EmbeddingModel, Filter, Note, NoteScore, QueryVector, Vector, VectorStore,
};

/// A longer list in a statement would take too much memory.
const MOST_NAMED_BLOCKS: usize = 1024;

fn saved_model(connection: &Connection) -> Result<Option<EmbeddingModel>, StoreError> {
    let read = |row: &rusqlite::Row| {
        Ok(EmbeddingModel {
            name: row.get(0)?,
            probe: Vector(row.get(1)?),
        })
    };
    Ok(connection
        .query_row("SELECT name, probe FROM note_model", params![], read)
        .optional()?)
}

fn is_saved(connection: &Connection, model: &EmbeddingModel) -> Result<bool, StoreError> {
    Ok(saved_model(connection)?.is_some_and(|saved| saved.is(model)))
}

/// Replaces or removes vectors, with one write for each run of them that share a block.
fn put(
    connection: &Connection,
    model: &EmbeddingModel,
    changes: &[(i64, Option<&Vector>)],
) -> Result<(), StoreError> {
    for run in changes.chunk_by(|one, other| one.0 / BLOCK == other.0 / BLOCK) {
        let block = run[0].0 / BLOCK;
        let sql = "SELECT records FROM note_vectors WHERE block = ?";
        let old: Vec<u8> = connection
            .query_row(sql, params![block], |row| row.get(0))
            .optional()?
            .unwrap_or_default();
        let mut records = Vec::new();
        for record in old.chunks_exact(1 + model.probe.0.len()) {
            if !run
                .iter()
                .any(|(id, _)| record.first() == Some(&((id % BLOCK) as u8)))
            {
                records.extend_from_slice(record);
            }
        }
        for (id, vector) in run {
            if let Some(vector) = vector {
                records.push((id % BLOCK) as u8);
                records.extend_from_slice(&vector.0);
            }
        }
        if records.is_empty() {
            connection.execute("DELETE FROM note_vectors WHERE block = ?", params![block])?;
        } else {
            connection.execute(
                "REPLACE INTO note_vectors VALUES (?, ?)",
                params![block, records],
            )?;
        }
    }
    Ok(())
}

pub fn remove(connection: &Connection, ids: &[i64]) -> Result<(), StoreError> {
    let Some(model) = saved_model(connection)? else {
        return Ok(());
    };
    put(
        connection,
        &model,
        &ids.iter().map(|id| (*id, None)).collect::<Vec<_>>(),
    )
}

/// Fills in the cosine of each of `found`, and adds the `most` nearest of the other notes.
pub fn score(
    connection: &Connection,
    meaning: &QueryVector,
    allowed: &IdSet,
    most: usize,
    found: &mut Vec<NoteScore>,
) -> Result<(), StoreError> {
    if !is_saved(connection, &meaning.model)? {
        return Ok(());
    }
    let mut listed = IdSet::default();
    let mut best = TopScores::new(most);
    for found in found.iter() {
        listed.insert(found.id);
    }
    // The blocks are named if they are few, so that a search of one conversation does not read everyone's vectors.
    let among = allowed
        .blocks(MOST_NAMED_BLOCKS)
        .map(|blocks| format!("WHERE block IN {}", Filter::sql_list(&blocks)));
    let mut statement = connection.prepare(&format!(
        "SELECT block, records FROM note_vectors {}",
        among.unwrap_or_default()
    ))?;
    let mut rows = statement.query(params![])?;
    while let Some(row) = rows.next()? {
        let block: i64 = row.get(0)?;
        let allowed = allowed.block(block);
        let listed = listed.block(block);
        for record in row
            .get_ref(1)?
            .as_blob()
            .unwrap_or_default()
            .chunks_exact(1 + meaning.vector.0.len())
        {
            let Some((place, vector)) = record.split_first() else {
                continue;
            };
            let id = block * BLOCK + i64::from(*place);
            let bit = 1_u32.checked_shl(u32::from(*place)).unwrap_or(0);
            if listed & bit != 0 {
                if let Some(found) = found.iter_mut().find(|found| found.id == id) {
                    found.meaning = Some(meaning.cosine(vector));
                }
            } else if allowed & bit != 0 {
                best.offer(id, meaning.cosine(vector));
            }
        }
    }
    found.extend(best.finish().map(|(id, cosine)| NoteScore {
        id,
        meaning: Some(cosine),
        ..NoteScore::default()
    }));
    Ok(())
}

/// The table with the ids that have no vector from `model`.
fn queue(
    connection: &Connection,
    model: Option<&EmbeddingModel>,
) -> Result<&'static str, StoreError> {
    let is_current = model.map(|model| is_saved(connection, model)).transpose()?;
    Ok(if is_current == Some(false) {
        "notes"
    } else {
        "notes_to_embed"
    })
}

impl VectorStore for SqliteNotes {
    fn unembedded(&self, model: &EmbeddingModel, most: usize) -> Result<Vec<Note>, StoreError> {
        self.0.with(Access::Read, |connection| {
            let queue = queue(connection, Some(model))?;
            select(
                connection,
                &format!("id IN (SELECT id FROM {queue} ORDER BY id DESC LIMIT {most})"),
                &[],
            )
        })
    }

    fn waiting(&self, model: Option<&EmbeddingModel>) -> Result<usize, StoreError> {
        self.0.with(Access::Read, |connection| {
            let sql = format!("SELECT count(*) FROM {}", queue(connection, model)?);
            Ok(connection.query_row(&sql, params![], |row| row.get::<_, i64>(0))? as usize)
        })
    }

    fn attach(
        &self,
        model: &EmbeddingModel,
        vectors: &[(Note, Vector)],
    ) -> Result<bool, StoreError> {
        self.0.with(Access::Write, |connection| {
            let saved = saved_model(connection)?;
            let is_new = !saved.as_ref().is_some_and(|saved| saved.is(model));
            if is_new {
                connection.execute_batch(
                    "DELETE FROM note_vectors; DELETE FROM note_model;
                     INSERT OR IGNORE INTO notes_to_embed SELECT id FROM notes",
                )?;
                connection.execute("INSERT INTO note_model VALUES (?, ?)", params![model.name, model.probe.0])?;
            }
            let mut changes = Vec::new();
            for (note, vector) in vectors {
                // After a restore, the id may be another note's.
                let sql = "DELETE FROM notes_to_embed WHERE id = ?1 AND (SELECT text FROM notes WHERE id = ?1) = ?2";
                if connection.execute(sql, params![note.id, note.text])? > 0 {
                    changes.push((note.id, Some(vector)));
                }
            }
            put(connection, model, &changes)?;
            Ok(is_new && saved.is_some())
        })
    }
}
