//! The schema, as numbered steps. `user_version` counts those applied. A released step is never edited.

use rusqlite::{Connection, TransactionBehavior};

use super::StoreError;

const STEPS: &[&str] = &[
    "
    -- AUTOINCREMENT, so that forgetting by an old id can never hit a newer note.
    CREATE TABLE notes (
        id      INTEGER PRIMARY KEY AUTOINCREMENT,
        text    TEXT NOT NULL UNIQUE,
        source  TEXT NOT NULL,
        created INTEGER NOT NULL
    );
    CREATE VIRTUAL TABLE note_terms USING fts5(
        terms, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2'
    );
    CREATE TABLE messages (
        id           INTEGER PRIMARY KEY,
        conversation TEXT NOT NULL,
        turn         INTEGER NOT NULL,
        role         TEXT NOT NULL,
        text         TEXT NOT NULL,
        detail       TEXT NOT NULL,
        created      INTEGER NOT NULL
    );
    CREATE INDEX messages_in_order ON messages (conversation, turn, id);
    CREATE TABLE recent (
        key        TEXT PRIMARY KEY,
        value      TEXT NOT NULL,
        stamp      TEXT NOT NULL,
        lifetime_s INTEGER NOT NULL
    );
",
    "
    CREATE TABLE schedules (
        id   INTEGER PRIMARY KEY AUTOINCREMENT,
        body TEXT NOT NULL
    );
    CREATE TABLE schedule_runs (
        id       INTEGER PRIMARY KEY,
        schedule INTEGER NOT NULL,
        at       INTEGER NOT NULL,
        outcome  TEXT NOT NULL,
        text     TEXT NOT NULL,
        counts   INTEGER NOT NULL,
        waiting  INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX runs_by_schedule ON schedule_runs (schedule, waiting);
",
    "
    -- Times are Unix milliseconds. doubt is 0, or names the boot or the process whose calendar was not trusted; base is
    -- then that calendar less the monotonic clock, by which the times can be put right.
    CREATE TABLE readings (
        device TEXT NOT NULL, since INTEGER NOT NULL, until INTEGER NOT NULL,
        low REAL NOT NULL, high REAL NOT NULL, mean REAL NOT NULL,
        gap INTEGER NOT NULL, doubt INTEGER NOT NULL, base INTEGER NOT NULL
    );
    CREATE TABLE hourly_readings AS SELECT * FROM readings;
    CREATE TABLE changes (
        device TEXT NOT NULL, at INTEGER NOT NULL, state TEXT NOT NULL, cause TEXT NOT NULL, author TEXT NOT NULL,
        doubt INTEGER NOT NULL, base INTEGER NOT NULL
    );
",
    "
    CREATE TABLE rules (
        id       INTEGER PRIMARY KEY AUTOINCREMENT,
        text     TEXT NOT NULL,
        author   TEXT NOT NULL,
        by_owner INTEGER NOT NULL
    );
    -- rule is an id above, or the name of a rule in the config. unix is NULL if the calendar was not trusted.
    CREATE TABLE rule_firings (rule TEXT PRIMARY KEY, moment TEXT NOT NULL, unix INTEGER);
",
    "
    CREATE TABLE chosen_models (conversation TEXT PRIMARY KEY, choice TEXT NOT NULL);
",
    "
    -- Made anew, as the same text may now stand in several scopes. The ids, and the next one to be given, carry over.
    ALTER TABLE notes RENAME TO old_notes;
    CREATE TABLE notes (
        id       INTEGER PRIMARY KEY AUTOINCREMENT,
        text     TEXT NOT NULL,
        source   TEXT NOT NULL,
        created  INTEGER NOT NULL,
        category TEXT NOT NULL DEFAULT 'core',
        scope    TEXT NOT NULL DEFAULT '',
        archived INTEGER NOT NULL DEFAULT 0,
        UNIQUE (text, scope, category)
    );
    UPDATE sqlite_sequence SET name = 'notes' WHERE name = 'old_notes';
    INSERT INTO notes (id, text, source, created) SELECT * FROM old_notes;
    DROP TABLE old_notes;
    CREATE INDEX notes_by_kind ON notes (category, scope, archived);
    CREATE INDEX notes_apart ON notes (category, scope, archived) WHERE scope <> '' OR archived;
    -- A search reads through a page of each segment for each word. Smaller pages are also merged into fewer segments.
    INSERT INTO note_terms (note_terms, rank) VALUES ('pgsz', 1000);
    CREATE TABLE note_model (name TEXT NOT NULL, probe BLOB NOT NULL);
    CREATE TABLE note_vectors (block INTEGER PRIMARY KEY, records BLOB NOT NULL);
    CREATE TABLE notes_to_embed (id INTEGER PRIMARY KEY);
    INSERT INTO notes_to_embed SELECT id FROM notes;
",
    "
    CREATE TABLE bookmarks (
        conversation TEXT PRIMARY KEY,
        summary      TEXT NOT NULL DEFAULT '',
        summarised   INTEGER NOT NULL DEFAULT 0,
        indexed_to   INTEGER NOT NULL DEFAULT 0,
        digested     INTEGER NOT NULL DEFAULT 0,
        rewrite      INTEGER,
        erasing      INTEGER
    );
    CREATE TABLE pinned_facts (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL);
    CREATE TABLE persona_versions (id INTEGER PRIMARY KEY, file TEXT NOT NULL, contents BLOB);
",
    "ALTER TABLE rules ADD COLUMN units TEXT NOT NULL DEFAULT '{}';",
];

pub fn version(connection: &Connection) -> Result<usize, StoreError> {
    let found =
        connection.query_row("PRAGMA user_version", [], |row| row.get::<_, u32>(0))? as usize;
    if found > STEPS.len() {
        Err(StoreError::TooNew {
            found,
            known: STEPS.len(),
        })
    } else {
        Ok(found)
    }
}

pub fn apply(connection: &mut Connection) -> Result<(), StoreError> {
    if version(connection)? == STEPS.len() {
        return Ok(());
    }
    connection.execute_batch("PRAGMA journal_mode = WAL")?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Read again under the lock: another process may have been first.
    for step in STEPS.iter().skip(version(&transaction)?) {
        transaction.execute_batch(step)?;
    }
    transaction.execute_batch(&format!("PRAGMA user_version = {}", STEPS.len()))?;
    Ok(transaction.commit()?)
}
