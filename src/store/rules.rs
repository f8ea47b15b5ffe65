//! The rules that were added by command or chat, and when each rule last fired.

use std::sync::Arc;

use rusqlite::params;

use super::database::Access;
use super::{Database, StoreError};
use crate::base::clock::{Moment, Stamp};

pub struct StoredRule {
    pub id: i64,
    pub text: String,
    /// The conversation that it came from.
    pub author: String,
    pub by_owner: bool,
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
        self.0.query("SELECT id, text, author, by_owner FROM rules ORDER BY id", &[], |row| {
            Ok(StoredRule { id: row.get(0)?, text: row.get(1)?, author: row.get(2)?, by_owner: row.get(3)? })
        })
    }

    pub fn add(&self, text: &str, author: &str, by_owner: bool) -> Result<i64, StoreError> {
        self.0.with(Access::DurableWrite, |connection| {
            let sql = "INSERT INTO rules (text, author, by_owner) VALUES (?, ?, ?)";
            connection.execute(sql, params![text, author, by_owner])?;
            Ok(connection.last_insert_rowid())
        })
    }

    pub fn remove(&self, id: &str) -> Result<(), StoreError> {
        self.0.with(Access::DurableWrite, |connection| {
            connection.execute("DELETE FROM rules WHERE id = ?", params![id])?;
            Ok(connection.execute("DELETE FROM rule_firings WHERE rule = ?", params![id]).map(drop)?)
        })
    }

    /// Sorted by rule, and on the present clock.
    pub fn firings(&self) -> Result<Vec<(String, Firing)>, StoreError> {
        self.0.with(Access::Read, |connection| {
            let mut select = connection.prepare("SELECT rule, moment, unix FROM rule_firings ORDER BY rule")?;
            let (mut rows, mut firings) = (select.query(params![])?, Vec::new());
            while let Some(row) = rows.next()? {
                if let Ok((stamp, at)) = serde_json::from_str::<(Stamp, Moment)>(&row.get::<_, String>(1)?) {
                    firings.push((row.get(0)?, Firing { at: stamp.carry(at), unix: row.get(2)? }));
                }
            }
            Ok(firings)
        })
    }

    pub fn save_firings(&self, firings: &[(String, Option<Firing>)]) -> Result<(), StoreError> {
        self.0.with(Access::DurableWrite, |connection| {
            for (rule, firing) in firings {
                connection.execute("DELETE FROM rule_firings WHERE rule = ?", params![rule])?;
                if let Some(Firing { at, unix }) = firing {
                    let moment = serde_json::to_string(&(Stamp::now(), at)).unwrap_or_default();
                    connection.execute("INSERT INTO rule_firings VALUES (?, ?, ?)", params![rule, moment, unix])?;
                }
            }
            Ok(())
        })
    }
}
