//! The rules that were added by command or chat, when each rule last fired, and which are paused.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use rusqlite::{Connection, params};
use serde_json::{Value as Json, json};

use super::database::Access;
use super::file::open_read_only;
use super::firings::{BY_TEXT, PAUSE_KEY};
use super::progress::{self, PendingProgress};
use super::sql::all_rows;
use super::{Database, StoreError};
use crate::base::clock::{Moment, Timestamp};

/// A rule as it is stored: its text, and who added it.
pub struct StoredRule {
    pub id: i64,
    pub text: String,
    /// The conversation that it came from.
    pub author: String,
    pub by_owner: bool,
    /// By sensor, the unit that the rule's numbers are in.
    pub units: BTreeMap<String, String>,
}

/// When a rule last fired.
#[derive(Clone, Copy)]
pub struct Firing {
    pub at: Moment,
    /// The same as Unix time, if the calendar was trusted then.
    pub unix: Option<i64>,
}

/// The id of each paused rule, with its pause as the rules' own module has saved it.
pub type SavedPauses = Vec<(String, Json)>;

/// For `status` with no daemon. It makes, migrates and repairs nothing, and a database that cannot be read has none.
pub fn saved_pauses(database: &Path) -> SavedPauses {
    let read = |connection| read_pauses(&connection, &progress::read(database));
    open_read_only(database).and_then(read).unwrap_or_default()
}

fn read_pauses(
    connection: &Connection,
    waiting: &PendingProgress,
) -> Result<SavedPauses, StoreError> {
    let sql = format!("SELECT rule, moment FROM rule_firings WHERE rule GLOB '{PAUSE_KEY}*'");
    let mut all = waiting.firings.clone();
    for (key, saved) in all_rows(connection, &sql, &[], |row| Ok((row.get(0)?, row.get(1)?)))? {
        all.entry(key).or_insert(Some((saved, None)));
    }
    let mut pauses = Vec::new();
    for (key, saved) in all {
        if let (Some(id), Some((saved, _))) = (key.strip_prefix(PAUSE_KEY), saved) {
            pauses.push((id.into(), serde_json::from_str(&saved).unwrap_or_default()));
        }
    }
    Ok(pauses)
}

/// The stored rules, and the last firing of every rule.
#[derive(Clone)]
pub struct RuleStore(pub Arc<Database>);

impl RuleStore {
    pub fn list(&self) -> Result<Vec<StoredRule>, StoreError> {
        let removed = self.0.waiting_progress().removed_rules;
        let mut rules = self
            .0
            .query("SELECT * FROM rules ORDER BY id", &[], |row| {
                // A database on a full or read-only disk is read in the format that it has, which may lack the units.
                let units =
                    serde_json::from_str(&row.get::<_, String>("units").unwrap_or_default())
                        .unwrap_or_default();
                let author = row.get("author")?;
                let by_owner = row.get("by_owner")?;
                Ok(StoredRule {
                    id: row.get("id")?,
                    text: row.get("text")?,
                    author,
                    by_owner,
                    units,
                })
            })?;
        rules.retain(|rule| !removed.contains(&rule.id.to_string()));
        Ok(rules)
    }

    pub fn add(
        &self,
        text: &str,
        author: &str,
        by_owner: bool,
        units: &BTreeMap<String, String>,
    ) -> Result<i64, StoreError> {
        // A new database counts from 1 again, and a removal that still waits must not hit this rule.
        self.0.save_progress(Access::Write, false, &|_| {})?;
        self.0.with(Access::DurableWrite, |connection| {
            let sql = "INSERT INTO rules (text, author, by_owner, units) VALUES (?, ?, ?, ?)";
            connection.execute(
                sql,
                params![text, author, by_owner, json!(units).to_string()],
            )?;
            Ok(connection.last_insert_rowid())
        })
    }

    /// Gives the rule `id` a new text and author. It fails if the database has no such rule.
    pub fn replace(
        &self,
        id: &str,
        text: &str,
        author: &str,
        by_owner: bool,
        units: &BTreeMap<String, String>,
    ) -> Result<(), StoreError> {
        self.0.with(Access::DurableWrite, |connection| {
            let sql = "UPDATE rules SET text = ?, author = ?, by_owner = ?, units = ? WHERE id = ?";
            let units = json!(units).to_string();
            match connection.execute(sql, params![text, author, by_owner, units, id])? {
                0 => Err(StoreError::Aborted(
                    "it was lost with a damaged database; remove it, and add it anew".into(),
                )),
                _ => Ok(()),
            }
        })
    }

    pub fn pauses(&self) -> Result<SavedPauses, StoreError> {
        let waiting = self.0.waiting_progress();
        self.0
            .with(Access::Read, |connection| read_pauses(connection, &waiting))
    }

    /// Stores the pause of a rule, which may be one of the config. `None` deletes it.
    pub fn save_pause(&self, id: &str, pause: Option<Json>) -> Result<(), StoreError> {
        self.0
            .save_progress(Access::DurableWrite, true, &|progress| {
                let saved = pause.as_ref().map(|pause| (pause.to_string(), None));
                progress.firings.insert(format!("{PAUSE_KEY}{id}"), saved);
            })
    }

    /// Removes a rule. Its last firing is kept, as a restore may bring the rule back.
    pub fn remove(&self, id: &str) -> Result<(), StoreError> {
        self.0
            .save_progress(Access::DurableWrite, true, &|progress| {
                progress.firings.insert(format!("{PAUSE_KEY}{id}"), None);
                progress.removed_rules.push(id.into())
            })
    }

    /// Stores the units of some rules, each given with the rule's id.
    pub fn save_units(
        &self,
        rules: &[(String, BTreeMap<String, String>)],
    ) -> Result<(), StoreError> {
        self.0.with(Access::DurableWrite, |connection| {
            for (id, units) in rules {
                connection.execute(
                    "UPDATE rules SET units = ? WHERE id = ?",
                    params![json!(units).to_string(), id],
                )?;
            }
            Ok(())
        })
    }

    /// Each rule's last firing, sorted by rule, with its moment converted to this boot's clock.
    pub fn firings(&self) -> Result<Vec<(String, Firing)>, StoreError> {
        let mut all = self.0.waiting_progress().firings;
        let sql =
            format!("SELECT rule, moment, unix FROM rule_firings WHERE rule NOT GLOB '{BY_TEXT}*'");
        for (rule, saved) in self.0.query(&sql, &[], |row| {
            Ok((row.get(0)?, (row.get(1)?, row.get(2)?)))
        })? {
            all.entry(rule).or_insert(Some(saved));
        }
        let firing = |(moment, unix): (String, _)| {
            let (stamp, at) = serde_json::from_str::<(Timestamp, Moment)>(&moment).ok()?;
            Some(Firing {
                at: stamp.carry(at),
                unix,
            })
        };
        Ok(all
            .into_iter()
            .filter_map(|(rule, saved)| Some((rule, firing(saved?)?)))
            .collect())
    }

    /// Stores the last firing of each of these rules. `None` deletes it.
    pub fn save_firings(&self, firings: &[(String, Option<Firing>)]) -> Result<(), StoreError> {
        let saved = |Firing { at, unix }| {
            (
                serde_json::to_string(&(Timestamp::now(), at)).unwrap_or_default(),
                unix,
            )
        };
        self.0
            .save_progress(Access::DurableWrite, true, &|progress| {
                progress.firings.extend(
                    firings
                        .iter()
                        .map(|(rule, firing)| (rule.clone(), firing.map(saved))),
                );
            })
    }
}
