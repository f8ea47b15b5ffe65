//! The hourly cap on what models change, so that one that is caught in a loop does bounded harm.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::denial::Denial;
use crate::base::clock::Timestamp;
use crate::base::sync::lock;
use crate::store::ExpiringStore;

const KEY: &str = "actions";
/// Actions are counted by the minute, and each minute's count is kept until its last action is an hour old.
const SLOT: Duration = Duration::from_secs(60);
const KEPT: Duration = Duration::from_secs(3660);

/// The count of the last hour's actions. It is stored with each action, so that no restart or crash resets it.
pub struct HourlyCap(Mutex<Arc<ExpiringStore>>);

impl HourlyCap {
    pub fn new(store: Arc<ExpiringStore>) -> Self {
        Self(Mutex::new(store))
    }

    /// Counts one more action, unless there have been `most` already.
    pub fn count(&self, most: usize) -> Result<(), Denial> {
        let store = lock(&self.0);
        let mut slots: Vec<(Timestamp, usize)> = store
            .get(KEY)
            .and_then(|slots| serde_json::from_str(&slots).ok())
            .unwrap_or_default();
        slots.retain(|(start, _)| start.age() < KEPT);
        if slots.iter().map(|(_, count)| count).sum::<usize>() >= most {
            let wait = slots
                .first()
                .map_or(KEPT, |(start, _)| KEPT.saturating_sub(start.age()));
            return Err(Denial::HourlyCap { most, wait });
        }
        match slots.last_mut().filter(|(start, _)| start.age() < SLOT) {
            Some((_, count)) => *count += 1,
            None => slots.push((Timestamp::now(), 1)),
        }
        store.put(
            KEY,
            &serde_json::to_string(&slots).unwrap_or_default(),
            KEPT,
        );
        Ok(())
    }
}
