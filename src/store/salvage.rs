//! Carrying what can still be read of a damaged or deleted database into the new one.

use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::{StoreError, notes};

/// Each with what a person calls it. What switches things comes first, in case the disk fills on the way.
const TABLES: [(&str, &str); 15] = [
    // So that no id is given out twice.
    ("sqlite_sequence", ""),
    ("rules", "rules"),
    ("rule_firings", "rules"),
    ("schedules", "schedules"),
    ("schedule_runs", "schedules"),
    ("recent", ""),
    ("chosen_models", ""),
    ("pinned_facts", "pinned facts"),
    ("persona_versions", "earlier personas"),
    ("notes", "notes"),
    ("messages", CONVERSATIONS),
    ("bookmarks", CONVERSATIONS),
    ("changes", "history"),
    ("readings", "history"),
    ("hourly_readings", "history"),
];
const CONVERSATIONS: &str = "conversations";

/// Returns the kinds of data that did not come over whole. `to` must be new.
pub(super) fn carry(from: &Connection, to: &mut Connection) -> Vec<&'static str> {
    let mut partial = Vec::new();
    for (table, kind) in TABLES {
        // A bookmark that lies past the last message would hide the next ones.
        let is_baseless = table == "bookmarks" && partial.contains(&CONVERSATIONS);
        if !is_baseless && carry_table(from, to, table).is_err() && !kind.is_empty() && !partial.contains(&kind) {
            partial.push(kind);
        }
    }
    partial
}

/// The rows before a fault are kept.
fn carry_table(from: &Connection, to: &mut Connection, table: &str) -> Result<(), StoreError> {
    let transaction = to.transaction()?;
    let copied = copy_rows(from, &transaction, table);
    if table == "notes" {
        notes::index_all(&transaction)?;
    }
    transaction.commit()?;
    copied
}

fn copy_rows(from: &Connection, to: &Connection, table: &str) -> Result<(), StoreError> {
    let mut select = from.prepare(&format!("SELECT * FROM {table} NOT INDEXED"))?;
    // By name, since an older format has fewer columns.
    let (names, count) = (select.column_names().collect::<Vec<_>>().join(", "), select.column_count());
    let mut insert = to.prepare(&format!("INSERT INTO {table} ({names}) VALUES ({})", vec!["?"; count].join(", ")))?;
    to.execute_batch(&format!("DELETE FROM {table}"))?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let mut values = Vec::new();
        for column in 0..count {
            values.push(row.get::<_, Value>(column)?);
        }
        insert.execute(params_from_iter(values))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::database::all_rows;
    use crate::store::migrations;

    #[test]
    fn every_table_is_carried_or_made_again_from_the_notes() {
        let mut connection = Connection::open_in_memory().unwrap();
        migrations::apply(&mut connection).unwrap();
        let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name";
        let mut names: Vec<String> = all_rows(&connection, sql, &[], |row| row.get(0)).unwrap();
        names.retain(|name| !name.starts_with("note_terms") && TABLES.iter().all(|(table, _)| table != name));
        assert_eq!(names, ["note_model", "note_vectors", "notes_to_embed"]);
    }
}
