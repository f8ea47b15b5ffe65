//! The model that a conversation has chosen with `/model`.

use rusqlite::params;

use super::database::Access;
use super::eviction::evict;
use super::sql::measure;
use super::{Conversations, StoreError};

/// Anyone who may chat can begin conversations without end; the channel with the most choices loses its oldest.
const CHOICES_KEPT: usize = 2_000;

impl Conversations {
    pub fn chosen_model(&self, conversation: &str) -> Result<Option<String>, StoreError> {
        let sql = "SELECT choice FROM chosen_models WHERE conversation = ?";
        Ok(self
            .0
            .query(sql, params![conversation], |row| row.get(0))?
            .pop())
    }

    /// Stores a conversation's choice of model. `None` goes back to the default.
    pub fn choose_model(&self, conversation: &str, choice: Option<&str>) -> Result<(), StoreError> {
        self.0.with(Access::DurableWrite, |connection| {
            connection.execute(
                "DELETE FROM chosen_models WHERE conversation = ?",
                params![conversation],
            )?;
            let excess = measure(connection, "SELECT count(*) FROM chosen_models")?
                .saturating_sub(CHOICES_KEPT);
            let select = "SELECT rowid, conversation, 1 FROM chosen_models ORDER BY rowid";
            evict(
                connection,
                select,
                "DELETE FROM chosen_models WHERE rowid = ?",
                excess,
            )?;
            if let Some(choice) = choice {
                connection.execute(
                    "INSERT INTO chosen_models VALUES (?, ?)",
                    params![conversation, choice],
                )?;
            }
            Ok(())
        })
    }
}
