//! The queue of work that waits for a model. A conversation's turns run in order, a few conversations run at once, and
//! the rest are told that Pinward is busy. It is here because `/stop` and the emergency stop interrupt what is in it.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::sync::{lock, spawn, wait_while};

const MOST_RUNNING: usize = 4;
const MOST_WAITING: usize = 32;
const STOPS_KEPT: usize = 16;

/// It is called exactly once: with its token when it is to run, or with `None` if the queue is full.
type Work = Box<dyn FnOnce(Option<&Cancel>) + Send>;

struct Job {
    conversation: String,
    cancel: Cancel,
    /// Taken when it starts.
    work: Option<Work>,
}

/// Work that runs on a thread of its own, and that a stop must find too.
struct Outside {
    number: u64,
    conversation: String,
    cancel: Cancel,
}

#[derive(Default)]
struct State {
    jobs: Vec<Job>,
    workers: usize,
    outside: Vec<Outside>,
    /// The latest stops, each with its conversation or `None` for all. A stop overtakes a channel's own queue, so it
    /// can get here before a request that was sent ahead of it.
    stops: VecDeque<(Option<String>, Moment)>,
    /// When all conversations were last stopped.
    all_stopped_at: Moment,
}

/// The turns that are running or waiting. Its threads live only while there are some.
#[derive(Default)]
pub struct TurnQueue {
    state: Mutex<State>,
    finished: Condvar,
}

/// Until it is dropped, a stop cancels the work that was given to [`TurnQueue::watch`].
pub struct Watched<'a> {
    queue: &'a TurnQueue,
    number: u64,
}

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        lock(&self.queue.state)
            .outside
            .retain(|work| work.number != self.number);
        self.queue.finished.notify_all();
    }
}

impl TurnQueue {
    pub fn push(
        self: &Arc<Self>,
        conversation: String,
        asked_at: Moment,
        cancel: Cancel,
        work: Work,
    ) {
        let mut state = lock(&self.state);
        let has_overtaken = |(scope, at): &(Option<String>, Moment)| {
            *at > asked_at && scope.as_ref().is_none_or(|scope| *scope == conversation)
        };
        if state.stops.iter().any(has_overtaken) {
            cancel.cancel();
        }
        if state.workers < MOST_RUNNING {
            let queue = self.clone();
            if spawn("turn", move || queue.work()).is_ok() {
                state.workers += 1;
            }
        }
        if state.workers == 0
            || state.jobs.iter().filter(|job| job.work.is_some()).count() >= MOST_WAITING
        {
            drop(state);
            return work(None);
        }
        state.jobs.push(Job {
            conversation,
            cancel,
            work: Some(work),
        });
    }

    /// For work that runs outside the queue: has a stop of `conversation` reach its `cancel`.
    pub(super) fn watch(&self, conversation: &str, cancel: Cancel) -> Watched<'_> {
        let number = fastrand::u64(..);
        lock(&self.state).outside.push(Outside {
            number,
            conversation: conversation.into(),
            cancel,
        });
        Watched {
            queue: self,
            number,
        }
    }

    fn work(&self) {
        let mut state = lock(&self.state);
        loop {
            let is_running = |conversation: &str| {
                state
                    .jobs
                    .iter()
                    .any(|job| job.work.is_none() && job.conversation == conversation)
            };
            let next = state
                .jobs
                .iter()
                .position(|job| job.work.is_some() && !is_running(&job.conversation));
            let Some(job) = next.and_then(|position| state.jobs.get_mut(position)) else {
                break;
            };
            let (conversation, cancel, work) = (
                job.conversation.clone(),
                job.cancel.clone(),
                job.work.take(),
            );
            drop(state);
            if let Some(work) = work {
                work(Some(&cancel));
            }
            state = lock(&self.state);
            state
                .jobs
                .retain(|job| job.work.is_some() || job.conversation != conversation);
            self.finished.notify_all();
        }
        state.workers -= 1;
    }

    /// Cancels the running and waiting turns of one conversation, or of all, and counts them. Each still replies.
    pub fn stop(&self, conversation: Option<&str>) -> usize {
        let mut state = lock(&self.state);
        if conversation.is_none() {
            state.all_stopped_at = Moment::now();
        }
        state.stops.truncate(STOPS_KEPT);
        state
            .stops
            .push_front((conversation.map(String::from), Moment::now()));
        let queued = state
            .jobs
            .iter()
            .map(|job| (&job.conversation, &job.cancel));
        let outside = state
            .outside
            .iter()
            .map(|work| (&work.conversation, &work.cancel));
        let mut count = 0;
        for (its_conversation, cancel) in queued.chain(outside) {
            if conversation.is_none_or(|conversation| its_conversation == conversation) {
                cancel.cancel();
                count += 1;
            }
        }
        count
    }

    pub(super) fn has_stopped_all_since(&self, moment: Moment) -> bool {
        lock(&self.state).all_stopped_at > moment
    }

    pub fn has(&self, conversation: &str) -> bool {
        lock(&self.state)
            .jobs
            .iter()
            .any(|job| job.conversation == conversation)
    }

    /// Waits until no job is left whose conversation begins with `start`.
    pub fn wait_for(&self, start: &str) {
        let is_busy = |state: &mut State| {
            state
                .jobs
                .iter()
                .any(|job| job.conversation.starts_with(start))
        };
        drop(wait_while(&self.finished, lock(&self.state), None, is_busy));
    }

    pub fn wait_until_idle(&self, limit: Duration) {
        let is_busy = |state: &mut State| state.jobs.len() + state.outside.len() > 0;
        drop(wait_while(
            &self.finished,
            lock(&self.state),
            Some(limit),
            is_busy,
        ));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;

    #[test]
    fn a_stop_also_cancels_a_request_that_it_overtook() {
        let (queue, (report, reports)) = (Arc::new(TurnQueue::default()), channel());
        let before = Moment::now() - Duration::from_millis(1);
        queue.stop(Some("a"));
        for (conversation, asked_at, cancelled) in [
            ("a", before, true),
            ("b", before, false),
            ("a", Moment::now(), false),
        ] {
            let report = report.clone();
            let work = move |cancel: Option<&Cancel>| {
                report.send(cancel.unwrap().check().is_err()).unwrap()
            };
            queue.push(
                conversation.into(),
                asked_at,
                Cancel::default(),
                Box::new(work),
            );
            assert_eq!(reports.recv().unwrap(), cancelled);
        }
    }
}
