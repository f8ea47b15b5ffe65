//! Carrying what can still be read of a damaged or deleted database into the new one.

use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::sql::all_rows;
use super::{StoreError, note_index};

/// The tables, each with what a person calls its data. Those that switch things come first, in case the disk fills on
/// the way.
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
pub(super) fn copy_all(from: &Connection, to: &mut Connection) -> Vec<&'static str> {
    let mut partial = Vec::new();
    for (table, kind) in TABLES {
        // A bookmark that lies past the last message would hide the next ones.
        let is_baseless = table == "bookmarks" && partial.contains(&CONVERSATIONS);
        if !is_baseless
            && copy_table(from, to, table).is_err()
            && !kind.is_empty()
            && !partial.contains(&kind)
        {
            partial.push(kind);
        }
    }
    partial
}

fn copy_table(from: &Connection, to: &mut Connection, table: &str) -> Result<(), StoreError> {
    let transaction = to.transaction()?;
    let copied = copy_rows(from, &transaction, table);
    if table == "notes" {
        note_index::index_all(&transaction)?;
    }
    transaction.commit()?;
    copied
}

/// Copies from the first row up to a fault, and then from the last row back down to it.
fn copy_rows(from: &Connection, to: &Connection, table: &str) -> Result<(), StoreError> {
    // An older format has fewer tables.
    let has_table = "SELECT 1 FROM sqlite_schema WHERE name = ?";
    if all_rows(from, has_table, &[&table], |_| Ok(()))?.is_empty() {
        return Ok(());
    }
    to.execute_batch(&format!("DELETE FROM {table}"))?;
    let copied = copy_in_order(from, to, table, "ASC");
    if copied.is_err() {
        let _ = copy_in_order(from, to, table, "DESC");
    }
    copied
}

fn copy_in_order(
    from: &Connection,
    to: &Connection,
    table: &str,
    order: &str,
) -> Result<(), StoreError> {
    let mut select = from.prepare(&format!(
        "SELECT rowid AS rowid, * FROM {table} NOT INDEXED ORDER BY rowid {order}"
    ))?;
    // By name, since an older format has fewer columns too.
    let names = select.column_names().collect::<Vec<_>>().join(", ");
    let count = select.column_count();
    let mut insert = to.prepare(&format!(
        "INSERT INTO {table} ({names}) VALUES ({})",
        vec!["?"; count].join(", ")
    ))?;
    let mut rows = select.query([])?;
    let mut result = Ok(());
    while let Some(row) = rows.next()? {
        let values: rusqlite::Result<Vec<Value>> =
            (0..count).map(|column| row.get(column)).collect();
        // A row that is garbled or already there is passed over, and the first such fault is returned at the end.
        let inserted = values.and_then(|values| insert.execute(params_from_iter(values)));
        result = result.and(inserted.map(drop));
    }
    Ok(result?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::migrations;

    #[test]
    fn every_table_is_carried_or_made_again_from_the_notes() {
        let mut connection = Connection::open_in_memory().unwrap();
        migrations::apply(&mut connection).unwrap();
        let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name";
        let mut names: Vec<String> = all_rows(&connection, sql, &[], |row| row.get(0)).unwrap();
        names.retain(|name| {
            !name.starts_with("note_terms") && TABLES.iter().all(|(table, _)| table != name)
        });
        assert_eq!(names, ["note_model", "note_vectors", "notes_to_embed"]);
    }

    #[test]
    fn a_table_that_an_older_format_lacks_is_no_loss_and_a_garbled_row_costs_only_itself() {
        let from = Connection::open_in_memory().unwrap();
        let mut to = Connection::open_in_memory().unwrap();
        migrations::apply(&mut to).unwrap();
        let old = "CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, text, source, created);
                   INSERT INTO notes VALUES (3, 'basil', '', 0), (4, CAST(x'ff' AS TEXT), '', 0), (5, 'mint', '', 0)";
        from.execute_batch(old).unwrap();
        assert_eq!(copy_all(&from, &mut to), ["notes"]);
        let carried: Vec<String> =
            all_rows(&to, "SELECT id || text FROM notes", &[], |row| row.get(0)).unwrap();
        assert_eq!(carried, ["3basil", "5mint"]);
    }
}
