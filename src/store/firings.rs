//! Keeping each rule's last firing across its removal and a restore, so that its cooldown still holds if it comes back.

use rusqlite::{Connection, params};

use super::StoreError;

/// In `rule_firings`, a key with this prefix holds a rule's text in place of its id. No id has a space.
pub(super) const BY_TEXT: &str = "said ";
/// With a rule's id after it, this is the key of the rule's pause, which is kept in place of a firing's moment.
pub const PAUSE_KEY: &str = "pause ";
/// How many firings of removed rules are kept.
const GONE_KEPT: i64 = 2000;

/// Files the last firing of one stored rule, or of all, under the rule's text too. A restore may bring the same rule back
/// under another id.
pub(super) fn file_firings_by_text(
    connection: &Connection,
    only: Option<&str>,
) -> Result<(), StoreError> {
    let copy = format!(
        "REPLACE INTO main.rule_firings SELECT '{BY_TEXT}' || text, moment, unix FROM main.rules
         JOIN main.rule_firings ON rule = CAST(id AS TEXT) WHERE rule = ifnull(?, rule)"
    );
    connection.execute(&copy, params![only])?;
    let prune = format!(
        "DELETE FROM main.rule_firings WHERE rowid IN (SELECT rowid FROM main.rule_firings
         WHERE (rule GLOB '{BY_TEXT}*' OR rule NOT GLOB '*[^0-9]*') AND rule NOT IN (SELECT CAST(id AS TEXT) FROM main.rules)
         ORDER BY rowid DESC LIMIT -1 OFFSET {GONE_KEPT})"
    );
    Ok(connection.execute_batch(&prune)?)
}

/// Gives each restored rule its latest firing: the one here, under its text or its id, unless the backup has a later one.
/// The pauses are the backup's alone.
pub(super) fn restore_firings(connection: &Connection) -> Result<(), StoreError> {
    Ok(connection.execute_batch(&format!(
        "DELETE FROM main.rule_firings WHERE rule GLOB '{PAUSE_KEY}*';
         REPLACE INTO main.rule_firings SELECT id, moment, unix FROM main.rules JOIN main.rule_firings ON rule = '{BY_TEXT}' || text;
         INSERT INTO main.rule_firings SELECT * FROM backup.rule_firings WHERE true
         ON CONFLICT DO UPDATE SET moment = excluded.moment, unix = excluded.unix WHERE excluded.unix > unix"
    ))?)
}
