//! Values that expire: answers to request ids, and pending approvals.
//!
//! The newest are kept in memory too, so that they work while the database does not.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rusqlite::{Row, params};

use super::Database;
use super::database::Access;
use super::sql::all_rows;
use crate::base::clock::{Moment, Timestamp};
use crate::base::sync::lock;

const BYTES_IN_MEMORY: usize = 256 * 1024;
/// How many long-lived values, such as a chat account's place in its history, may lie among the oldest rows without
/// keeping the expired rows behind them from being cleared.
const LASTING: usize = 32;

#[derive(Clone, PartialEq)]
struct Entry {
    key: String,
    value: String,
    ends: Moment,
    saved: bool,
}

/// Text by key, where each value has a lifetime. It is kept in the database, and the newest values in memory too.
pub struct ExpiringStore {
    database: Arc<Database>,
    newest: Mutex<VecDeque<Entry>>,
}

/// Reads a row of three columns: a key or a value, when it was stored, and its lifetime in seconds.
fn with_lifetime(row: &Row) -> rusqlite::Result<(String, String, u32)> {
    Ok((row.get(0)?, row.get(1)?, row.get(2)?))
}

fn has_expired(stamp: &str, lifetime_s: u32) -> bool {
    serde_json::from_str::<Timestamp>(stamp)
        .map_or(true, |stamp| stamp.age().as_secs() >= lifetime_s.into())
}

impl ExpiringStore {
    pub fn new(database: Arc<Database>) -> Self {
        Self {
            database,
            newest: Mutex::default(),
        }
    }

    /// Looks in memory alone. It never touches the disk, so it can miss what an earlier process stored.
    pub fn peek(&self, key: &str) -> Option<String> {
        let now = Moment::now();
        lock(&self.newest)
            .iter()
            .find(|entry| entry.key == key && entry.ends > now)
            .map(|entry| entry.value.clone())
    }

    pub fn get(&self, key: &str) -> Option<String> {
        self.peek(key).or_else(|| {
            let sql = "SELECT value, stamp, lifetime_s FROM recent WHERE key = ?";
            let (value, stamp, lifetime_s) = self
                .database
                .query(sql, params![key], with_lifetime)
                .ok()?
                .pop()?;
            (!has_expired(&stamp, lifetime_s)).then_some(value)
        })
    }

    /// Stores a value. If the database fails, it raises its own alert, and the value waits in memory for
    /// [`Self::save`].
    pub fn put(&self, key: &str, value: &str, lifetime: Duration) {
        self.hold(key, value, lifetime);
        self.save();
    }

    /// As [`Self::put`], but it is in memory alone until the next [`Self::save`], so a crash may lose it.
    pub fn hold(&self, key: &str, value: &str, lifetime: Duration) {
        let mut newest = lock(&self.newest);
        let now = Moment::now();
        newest.retain(|entry| entry.key != key && entry.ends > now);
        newest.push_front(Entry {
            key: key.into(),
            value: value.into(),
            ends: now + lifetime,
            saved: false,
        });
        let mut bytes = 0;
        newest.retain(|entry| {
            // A key with no slash is the process's own, like the requests that await a yes. No sender may push it out.
            let fits = bytes < BYTES_IN_MEMORY || !entry.key.contains('/');
            bytes += size_of::<Entry>() + entry.key.len() + entry.value.len();
            fits
        });
    }

    /// Writes what is in memory alone.
    pub fn save(&self) {
        if lock(&self.newest).iter().all(|entry| entry.saved) {
            return;
        }
        let stamp = serde_json::to_string(&Timestamp::now()).unwrap_or_default();
        let now = Moment::now();
        let written = self.database.with(Access::DurableWrite, |connection| {
            // Read inside the transaction, so that an older value is never written over a newer one.
            let unsaved: Vec<Entry> = lock(&self.newest)
                .iter()
                .filter(|entry| !entry.saved)
                .cloned()
                .collect();
            // Each write can clear away twice what it adds, so no timer is needed.
            let oldest = "SELECT key, stamp, lifetime_s FROM recent ORDER BY rowid LIMIT ?";
            let most = (LASTING + 2 * unsaved.len()) as i64;
            for (key, stamp, lifetime_s) in
                all_rows(connection, oldest, params![most], with_lifetime)?
            {
                if has_expired(&stamp, lifetime_s) {
                    connection.execute("DELETE FROM recent WHERE key = ?", params![key])?;
                }
            }
            for Entry {
                key, value, ends, ..
            } in &unsaved
            {
                let lifetime_s = ends.since(now).as_secs_f64().ceil() as i64;
                connection.execute(
                    "INSERT OR REPLACE INTO recent VALUES (?, ?, ?, ?)",
                    params![key, value, stamp, lifetime_s],
                )?;
            }
            Ok(unsaved)
        });
        let written = written.unwrap_or_default();
        for entry in lock(&self.newest).iter_mut() {
            entry.saved |= written.contains(entry);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::Bus;

    #[test]
    fn a_value_outlives_the_process_but_not_its_lifetime() {
        let database = Arc::new(Database::new(":memory:".into(), Bus::default()));
        let first = ExpiringStore::new(database.clone());
        first.put("kept", "one", Duration::from_secs(600));
        first.put("expired", "two", Duration::ZERO);
        for recent in [first, ExpiringStore::new(database)] {
            assert_eq!(
                (recent.get("kept"), recent.get("expired")),
                (Some("one".into()), None)
            );
        }
    }

    #[test]
    fn a_large_write_clears_away_more_than_it_adds_even_behind_lasting_values() {
        let recent = ExpiringStore::new(Arc::new(Database::new(":memory:".into(), Bus::default())));
        let year = 31_536_000;
        let write = |kind: &str, count| {
            (0..count).for_each(|number| {
                recent.hold(&format!("{kind}/{number}"), kind, Duration::from_secs(year))
            });
            recent.save();
        };
        write("bookmark", 20);
        write("old", 200);
        recent
            .database
            .execute(
                Access::Write,
                "UPDATE recent SET lifetime_s = 0 WHERE value = 'old'",
                &[],
            )
            .unwrap();
        write("new", 100);
        let count = "SELECT value || ' ' || count(*) FROM recent GROUP BY value";
        assert_eq!(
            recent
                .database
                .query(count, &[], |row| row.get::<_, String>(0))
                .unwrap(),
            ["bookmark 20", "new 100"]
        );
    }
}
