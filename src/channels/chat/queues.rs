//! Work that the listening thread must not wait for. Jobs in one queue keep their order, and wait for no other queue.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::base::clock::Moment;
use crate::base::sync::{lock, spawn};

/// For each queue. It is more than a service hands over at once after an outage.
pub const MOST_QUEUED: usize = 128;
/// A queue that stays full is reported only this often.
const BETWEEN_REPORTS: Duration = Duration::from_secs(10);

/// Something to do on a queue's thread.
pub type QueuedJob = Box<dyn FnOnce() + Send>;

struct JobQueue {
    key: String,
    jobs: VecDeque<QueuedJob>,
    /// When it may next be reported as full.
    quiet_until: Moment,
}

/// Queues of jobs, by name. A queue and its thread exist only while there is work in it.
#[derive(Clone, Default)]
pub struct JobQueues(Arc<Mutex<Vec<JobQueue>>>);

/// Why a job was dropped.
pub enum QueueError {
    Full,
    /// The queue is full, and has just been reported as such.
    StillFull,
    NoThread(io::Error),
}

impl JobQueues {
    /// Never blocks.
    pub fn push(&self, key: &str, job: QueuedJob) -> Result<(), QueueError> {
        let mut queues = lock(&self.0);
        let now = Moment::now();
        match queues.iter_mut().find(|queue| queue.key == key) {
            Some(queue) if queue.jobs.len() < MOST_QUEUED => queue.jobs.push_back(job),
            Some(queue) if now < queue.quiet_until => return Err(QueueError::StillFull),
            Some(queue) => {
                queue.quiet_until = now + BETWEEN_REPORTS;
                return Err(QueueError::Full);
            }
            None => {
                let (all, own_key) = (self.clone(), key.to_string());
                spawn("chat-queue", move || all.run_until_empty(&own_key))
                    .map_err(QueueError::NoThread)?;
                queues.push(JobQueue {
                    key: key.into(),
                    jobs: [job].into(),
                    quiet_until: now,
                });
            }
        }
        Ok(())
    }

    fn run_until_empty(&self, key: &str) {
        loop {
            let mut queues = lock(&self.0);
            let queue = queues.iter_mut().find(|queue| queue.key == key);
            let Some(job) = queue.and_then(|queue| queue.jobs.pop_front()) else {
                return queues.retain(|queue| queue.key != key);
            };
            drop(queues);
            job();
        }
    }
}
