//! The model that a conversation has chosen with `/model`.

use rusqlite::params;

use super::database::Access;
use super::{Conversations, StoreError};

/// Anyone who may chat can begin conversations without end; the oldest choices go first.
const CHOICES_KEPT: i64 = 2_000;

impl Conversations {
    pub fn chosen_model(&self, conversation: &str) -> Result<Option<String>, StoreError> {
        let sql = "SELECT choice FROM chosen_models WHERE conversation = ?";
        Ok(self.0.query(sql, params![conversation], |row| row.get(0))?.pop())
    }

    /// `None` goes back to the usual one.
    pub fn choose_model(&self, conversation: &str, choice: Option<&str>) -> Result<(), StoreError> {
        self.0.with(Access::DurableWrite, |connection| {
            let sql = "DELETE FROM chosen_models WHERE conversation = ?
                OR rowid IN (SELECT rowid FROM chosen_models ORDER BY rowid DESC LIMIT -1 OFFSET ?)";
            connection.execute(sql, params![conversation, CHOICES_KEPT])?;
            if let Some(choice) = choice {
                connection.execute("INSERT INTO chosen_models VALUES (?, ?)", params![conversation, choice])?;
            }
            Ok(())
        })
    }
}
