//! The turn queue. A conversation's turns run in order, a few conversations run at once, and the rest get "busy".

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::sync::{lock, spawn, wait_while};

const MOST_RUNNING: usize = 4;
const MOST_WAITING: usize = 32;
const STOPS_KEPT: usize = 16;
const BUSY: &str =
    "Pinward is busy with other requests; try again shortly. Plain commands still work.";

/// Called once: with its token to run, or with the reason why it cannot.
type Work = Box<dyn FnOnce(Result<&Cancel, &str>) + Send>;

struct Job {
    conversation: String,
    cancel: Cancel,
    /// Taken when it starts.
    work: Option<Work>,
}

#[derive(Default)]
struct State {
    jobs: Vec<Job>,
    workers: usize,
    /// Work on other threads, by its number and its conversation.
    beside: Vec<(u64, String, Cancel)>,
    /// A stop overtakes queues, so it can get here before a request that was sent ahead of it.
    stops: VecDeque<(Option<String>, Moment)>,
    /// When all conversations were last stopped.
    halted: Moment,
}

#[derive(Default)]
pub struct Lanes {
    state: Mutex<State>,
    finished: Condvar,
}

impl Lanes {
    pub fn push(
        self: &Arc<Self>,
        conversation: String,
        asked_at: Moment,
        cancel: Cancel,
        work: Work,
    ) {
        let mut state = lock(&self.state);
        if state.stops.iter().any(|(scope, at)| {
            *at > asked_at && scope.as_ref().is_none_or(|scope| *scope == conversation)
        }) {
            cancel.cancel();
        }
        if state.workers < MOST_RUNNING {
            let lanes = self.clone();
            state.workers += usize::from(spawn("turn", move || lanes.work()).is_ok());
        }
        if state.workers == 0
            || state.jobs.iter().filter(|job| job.work.is_some()).count() >= MOST_WAITING
        {
            drop(state);
            return work(Err(BUSY));
        }
        state.jobs.push(Job {
            conversation,
            cancel,
            work: Some(work),
        });
    }

    /// Runs `work` here and now, outside the queue, where a stop of `conversation` finds its `cancel`.
    pub fn beside(
        &self,
        conversation: String,
        cancel: Cancel,
        work: &mut dyn FnMut() -> bool,
    ) -> bool {
        let number = fastrand::u64(..);
        lock(&self.state)
            .beside
            .push((number, conversation, cancel));
        let done = work();
        lock(&self.state)
            .beside
            .retain(|(other, ..)| *other != number);
        self.finished.notify_all();
        done
    }

    fn work(&self) {
        let mut state = lock(&self.state);
        loop {
            let running = |conversation: &str| {
                state
                    .jobs
                    .iter()
                    .any(|job| job.work.is_none() && job.conversation == conversation)
            };
            let next = state
                .jobs
                .iter()
                .position(|job| job.work.is_some() && !running(&job.conversation));
            let Some(job) = next.and_then(|place| state.jobs.get_mut(place)) else {
                break;
            };
            let (conversation, cancel, work) = (
                job.conversation.clone(),
                job.cancel.clone(),
                job.work.take(),
            );
            drop(state);
            if let Some(work) = work {
                work(Ok(&cancel));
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
            state.halted = Moment::now();
        }
        state.stops.truncate(STOPS_KEPT);
        state
            .stops
            .push_front((conversation.map(String::from), Moment::now()));
        let jobs = state
            .jobs
            .iter()
            .map(|job| (&job.conversation, &job.cancel));
        let all = jobs.chain(
            state
                .beside
                .iter()
                .map(|(_, conversation, cancel)| (conversation, cancel)),
        );
        let meant =
            all.filter(|(its, _)| conversation.is_none_or(|conversation| *its == conversation));
        meant.inspect(|(_, cancel)| cancel.cancel()).count()
    }

    pub fn has_halted_since(&self, moment: Moment) -> bool {
        lock(&self.state).halted > moment
    }

    pub fn has(&self, conversation: &str) -> bool {
        lock(&self.state)
            .jobs
            .iter()
            .any(|job| job.conversation == conversation)
    }

    /// Until no job is left whose conversation begins with `start`.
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
        drop(wait_while(
            &self.finished,
            lock(&self.state),
            Some(limit),
            |state| state.jobs.len() + state.beside.len() > 0,
        ));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;

    #[test]
    fn a_stop_also_cancels_a_request_that_it_overtook() {
        let (lanes, (report, reports)) = (Arc::new(Lanes::default()), channel());
        let before = Moment::now() - Duration::from_millis(1);
        lanes.stop(Some("a"));
        for (conversation, asked_at, cancelled) in [
            ("a", before, true),
            ("b", before, false),
            ("a", Moment::now(), false),
        ] {
            let report = report.clone();
            let work = move |cancel: Result<&Cancel, &str>| {
                report.send(cancel.unwrap().check().is_err()).unwrap()
            };
            lanes.push(
                conversation.into(),
                asked_at,
                Cancel::default(),
                Box::new(work),
            );
            assert_eq!(reports.recv().unwrap(), cancelled);
        }
    }
}
