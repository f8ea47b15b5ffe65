//! Adding notes to the full-text index, and to the queue of those that need a vector.

use rusqlite::{Connection, params};

use super::{StoreError, terms};

/// Makes one new note searchable.
pub(super) fn index(connection: &Connection, id: i64, text: &str) -> Result<(), StoreError> {
    connection.execute(
        "INSERT INTO note_terms (rowid, terms) VALUES (?, ?)",
        params![id, terms::for_index(text)],
    )?;
    connection.execute("INSERT INTO notes_to_embed VALUES (?)", params![id])?;
    Ok(())
}

/// Makes searchable the notes that were copied into a new database.
pub(super) fn index_all(connection: &Connection) -> Result<(), StoreError> {
    let mut statement = connection.prepare("SELECT id, text FROM notes")?;
    let mut rows = statement.query(params![])?;
    while let Some(row) = rows.next()? {
        index(connection, row.get(0)?, &row.get::<_, String>(1)?)?;
    }
    Ok(())
}
