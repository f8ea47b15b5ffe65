//! The queue of scheduled prompts. They run one at a time, apart from the turns of people, and each within a time
//! limit.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::Scheduler;
use super::schedule::Schedule;
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::duration::show;
use crate::base::sync::{lock, spawn, wait_while};
use crate::events::{AlertCause, Event};
use crate::store::RunStatus;

/// A prompt that is running, or waiting to.
pub(super) struct QueuedPrompt {
    /// Its schedule's id.
    id: i64,
    cancel: Cancel,
}

impl Scheduler {
    pub(super) fn cancel_prompts_on_emergency_stop(self: &Arc<Self>) {
        let scheduler = self.clone();
        self.bus.listen(move |event| {
            if let Event::Alert {
                cause: AlertCause::Estop,
                ..
            } = event
            {
                scheduler.cancel_prompts(None);
            }
            true
        });
    }

    /// Cancels the running and waiting prompts of one schedule, or of all, and counts them. It never blocks.
    pub(super) fn cancel_prompts(&self, only: Option<i64>) -> usize {
        let mut count = 0;
        for prompt in lock(&self.prompt_queue).iter() {
            if only.is_none_or(|only| only == prompt.id) {
                prompt.cancel.cancel();
                count += 1;
            }
        }
        self.queue_moved.notify_all();
        count
    }

    /// Puts a prompt at the end of the queue. False if the schedule has one there already.
    pub(super) fn enqueue(&self, id: i64, cancel: &Cancel) -> bool {
        let mut queue = lock(&self.prompt_queue);
        if queue.iter().any(|prompt| prompt.id == id) {
            return false;
        }
        queue.push(QueuedPrompt {
            id,
            cancel: cancel.clone(),
        });
        true
    }

    pub(super) fn leave_queue(&self, id: i64) {
        lock(&self.prompt_queue).retain(|prompt| prompt.id != id);
        self.queue_moved.notify_all();
    }

    /// Waits until no prompt is running or waiting, but for no longer than `limit`.
    pub(super) fn wait_for_prompts(&self, limit: Duration) {
        let queue = lock(&self.prompt_queue);
        drop(wait_while(&self.queue_moved, queue, Some(limit), |queue| {
            !queue.is_empty()
        }));
    }

    /// Waits for the schedule's turn in the queue, and then puts its prompt to the agent. Gives the run's status and
    /// the text to store with it.
    pub(super) fn run_prompt(&self, schedule: &Schedule, cancel: &Cancel) -> (RunStatus, String) {
        let is_behind = |queue: &mut Vec<QueuedPrompt>| {
            cancel.check().is_ok() && queue.first().is_some_and(|first| first.id != schedule.id)
        };
        drop(wait_while(
            &self.queue_moved,
            lock(&self.prompt_queue),
            None,
            is_behind,
        ));

        let limit = self.settings().run_timeout;
        let began = Moment::now();
        let timer = match cancel_after(limit, cancel.clone()) {
            Ok(timer) => timer,
            Err(error) => {
                return (
                    RunStatus::Failed,
                    format!("no thread could be started: {error}"),
                );
            }
        };
        let is_new_day = schedule.day != schedule.today();
        let result = self.executor.prompt(schedule, is_new_day, cancel);
        timer.cancel();
        match result {
            Ok(reply) => (RunStatus::Done, reply),
            Err(text) if cancel.check().is_ok() => (RunStatus::Failed, text),
            Err(text) if Moment::now().since(began) < limit => (RunStatus::Cancelled, text),
            Err(text) => (
                RunStatus::Failed,
                format!(
                    "It ran out of time after {} (scheduler.run_timeout). {text}",
                    show(limit)
                ),
            ),
        }
    }
}

/// Cancels `run` after `limit`, unless what this returns is cancelled first.
fn cancel_after(limit: Duration, run: Cancel) -> io::Result<Cancel> {
    let timer = Cancel::default();
    let sleeper = timer.clone();
    spawn("limit", move || {
        if sleeper.sleep(limit).is_ok() {
            run.cancel();
        }
    })?;
    Ok(timer)
}
