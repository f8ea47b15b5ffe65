//! Keeping cooldowns across a restart, on a thread of its own: a disk that hangs must not stop a thermostat.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::base::calendar;
use crate::base::clock::{Moment, unix_time};
use crate::base::sync::{lock, spawn, wait_while};
use crate::store::{Firing, RuleStore};

/// The longest that an output waits for its rule's cooldown to be on disk.
const PATIENCE: Duration = Duration::from_millis(300);

#[derive(Default)]
struct WriteQueue {
    /// The latest firing of each rule that is not on disk yet. `None` deletes the rule's record.
    waiting: Vec<(String, Option<Firing>)>,
    /// Whether the thread is running.
    is_writing: bool,
}

/// Saves when rules have fired. Its thread lives only while there is something to write.
pub struct FiringWriter {
    store: RuleStore,
    queue: Mutex<WriteQueue>,
    written: Condvar,
}

impl FiringWriter {
    pub fn new(store: RuleStore) -> Arc<Self> {
        Arc::new(Self {
            store,
            queue: Mutex::default(),
            written: Condvar::new(),
        })
    }

    /// Queues the last firing of `rule`, and returns at once.
    pub fn save(self: &Arc<Self>, rule: String, fired: Option<Moment>) {
        let unix = |at: Moment| unix_time() - Moment::now().since(at).as_secs() as i64;
        let firing = fired.map(|at| Firing {
            at,
            unix: calendar::is_trusted().then(|| unix(at)),
        });
        let mut queue = lock(&self.queue);
        queue.waiting.retain(|(other, _)| *other != rule);
        queue.waiting.push((rule, firing));
        if !queue.is_writing {
            let writer = self.clone();
            queue.is_writing = spawn("cooldowns", move || writer.write()).is_ok();
        }
    }

    fn write(&self) {
        loop {
            let mut queue = lock(&self.queue);
            let batch = std::mem::take(&mut queue.waiting);
            queue.is_writing = !batch.is_empty();
            drop(queue);
            if batch.is_empty() {
                self.written.notify_all();
                return;
            }
            // A fault has raised its own alert, and the cooldown still holds in memory.
            let _ = self.store.save_firings(&batch);
        }
    }

    /// Waits for all that was queued to be on disk, but for no longer than [`PATIENCE`].
    pub fn wait_until_saved(&self) {
        drop(wait_while(
            &self.written,
            lock(&self.queue),
            Some(PATIENCE),
            |queue| queue.is_writing,
        ));
    }
}
