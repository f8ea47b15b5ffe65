//! The rules that were added by command or chat, and when each rule last fired.

use std::collections::BTreeMap;
use std::sync::Arc;

use rusqlite::{Connection, params};

use serde_json::json;

use super::database::Access;
use super::{Database, StoreError};
use crate::base::clock::{Moment, Timestamp};

/// Ahead of a rule's text, in the place of an id among the firings. No id has a space.
const BY_TEXT: &str = "said ";
/// Of the firings of rules that are gone.
const GONE_KEPT: i64 = 2000;

pub struct StoredRule {
    pub id: i64,
    pub text: String,
    /// The conversation that it came from.
    pub author: String,
    pub by_owner: bool,
    /// By sensor, the unit that the rule's numbers are in.
    pub units: BTreeMap<String, String>,
}

#[derive(Clone, Copy)]
pub struct Firing {
    pub at: Moment,
    /// If the calendar was trusted then.
    pub unix: Option<i64>,
}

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
                let (author, by_owner) = (row.get("author")?, row.get("by_owner")?);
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
        self.0.advance(Access::Write, false, &|_| {})?;
        self.0.with(Access::DurableWrite, |connection| {
            let sql = "INSERT INTO rules (text, author, by_owner, units) VALUES (?, ?, ?, ?)";
            connection.execute(
                sql,
                params![text, author, by_owner, json!(units).to_string()],
            )?;
            Ok(connection.last_insert_rowid())
        })
    }

    /// Its last firing is kept, as a restore may bring the rule back.
    pub fn remove(&self, id: &str) -> Result<(), StoreError> {
        self.0.advance(Access::DurableWrite, true, &|progress| {
            progress.removed_rules.push(id.into())
        })
    }

    /// Each is a rule's id with its units.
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

    /// Sorted by rule, and on the present clock.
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

    pub fn save_firings(&self, firings: &[(String, Option<Firing>)]) -> Result<(), StoreError> {
        let saved = |Firing { at, unix }| {
            (
                serde_json::to_string(&(Timestamp::now(), at)).unwrap_or_default(),
                unix,
            )
        };
        self.0.advance(Access::DurableWrite, true, &|progress| {
            progress.firings.extend(
                firings
                    .iter()
                    .map(|(rule, firing)| (rule.clone(), firing.map(saved))),
            );
        })
    }
}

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
pub(super) fn restore_firings(connection: &Connection) -> Result<(), StoreError> {
    Ok(connection.execute_batch(&format!(
        "REPLACE INTO main.rule_firings SELECT id, moment, unix FROM main.rules JOIN main.rule_firings ON rule = '{BY_TEXT}' || text;
         INSERT INTO main.rule_firings SELECT * FROM backup.rule_firings WHERE true
         ON CONFLICT DO UPDATE SET moment = excluded.moment, unix = excluded.unix WHERE excluded.unix > unix"
    ))?)
}
