//! What arrives: keeping the connection up, and deciding who is heard. Nothing here waits for the disk or the agent.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::dispatcher::Dispatcher;
use super::outgoing::Recipient;
use super::{ChatError, ChatLocation, IncomingMessage};
use crate::agent::{Agent, is_urgent};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::sync::{lock, spawn};
use crate::base::text::{one_line, shorten};
use crate::channels::{Condition, Health};
use crate::policy::{Role, audit};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A connection that lasted this long starts the pauses afresh.
const STEADY: Duration = Duration::from_secs(30);
/// For each person. It is more than a service hands over at once after an outage.
const MOST_QUEUED: usize = 128;
/// Between two notices to one person that their messages are being dropped.
const BETWEEN_NOTICES: Duration = Duration::from_secs(10);
const BUSY: &str = "Pinward is busy with your earlier messages, and has dropped the latest; send them again shortly. \
                    /estop still works.";
/// A stranger is logged once, and only so many within the hour, so that nobody can fill the log.
const MOST_STRANGERS: usize = 32;
const HOUR: Duration = Duration::from_secs(3600);
const BOOKMARK_KEPT: Duration = Duration::from_secs(86_400);
/// The queue of the writes that no message waits for.
const DISK: &str = "disk";

type Job = Box<dyn FnOnce(&Arc<Dispatcher>) + Send>;

struct Queue {
    key: String,
    jobs: VecDeque<Job>,
    /// When it may next be reported as full.
    quiet_until: Moment,
}

/// An adapter's way in.
#[derive(Clone)]
pub struct ChatInbox(Arc<Inner>);

/// What became of a job that was offered to a queue.
enum Queued {
    Yes,
    Full,
    /// Its sender has just been told so.
    StillFull,
    NoThread,
}

struct Inner {
    dispatcher: Arc<Dispatcher>,
    health: Arc<Health>,
    closing: Cancel,
    started: Moment,
    /// Each queue has a thread for as long as it exists.
    queues: Mutex<Vec<Queue>>,
    strangers: Mutex<Vec<(String, Moment)>>,
}

impl ChatInbox {
    pub(super) fn new(dispatcher: Dispatcher, health: Arc<Health>) -> Self {
        let (closing, queues, strangers) = Default::default();
        Self(Arc::new(Inner {
            dispatcher: Arc::new(dispatcher),
            health,
            closing,
            started: Moment::now(),
            queues,
            strangers,
        }))
    }

    /// Cancelled when `listen` must return.
    pub fn closing(&self) -> &Cancel {
        &self.0.closing
    }

    pub fn connected(&self) {
        if self.closing().check().is_ok() && self.0.health.set(Condition::Up) != Condition::Up {
            log::info!("{}: connected", self.0.dispatcher.settings.name.as_str());
            self.0.dispatcher.outbox.retry_now();
        }
    }

    /// Shows `fault` in `status` until [`Self::connected`]. One that `listen` returns is shown anyway.
    pub fn report(&self, fault: &ChatError) {
        if self.closing().check().is_ok() {
            self.0
                .health
                .report(format!("{}: {}", self.name(), fault.text()));
        }
    }

    pub(super) fn keep_listening(&self) {
        let mut pause = Duration::ZERO;
        loop {
            let began = Moment::now();
            let ending = self.0.dispatcher.adapter.listen(self);
            if self.closing().check().is_err() {
                return;
            }
            let was_steady =
                self.0.health.get() == Condition::Up && Moment::now().since(began) > STEADY;
            pause = if was_steady { Duration::ZERO } else { pause };
            if let Err(fault) = &ending {
                self.report(fault);
            }
            let least = match ending {
                Ok(()) => Duration::ZERO,
                Err(ChatError::Temporary(_) | ChatError::Held(_)) => FIRST_PAUSE,
                Err(ChatError::RetryAfter(least, _)) => least,
                Err(ChatError::Refused(_)) => return,
            };
            // Spread, so that the boards behind one router do not all return together.
            if self
                .closing()
                .sleep(least.max(pause.mul_f32(1.0 - fastrand::f32() / 4.0)))
                .is_err()
            {
                return;
            }
            pause = (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        }
    }

    /// Never blocks. Returns whether the message is one for the agent.
    pub fn deliver(&self, mut message: IncomingMessage) -> bool {
        let settings = &self.0.dispatcher.settings;
        message.text = with_slash(message.text.trim());
        let urgent = is_urgent(&message.text);
        let is_verdict = ["/approve ", "/deny "]
            .iter()
            .any(|command| message.text.starts_with(command));
        // In an emergency nobody should have to remember the mention. A bare "stop" or "yes" may be meant for a person.
        let is_addressed =
            message.mentioned || is_verdict || urgent && message.text.starts_with('/');
        if message.in_group && settings.mention_only && !is_addressed {
            return false;
        }
        let Some(role) = settings.role_of(&message.user) else {
            self.note_stranger(&message.user);
            return false;
        };
        // A client can send any data in a button's name.
        if message.press.is_some() && !is_verdict {
            return false;
        }
        if let Some(press) = message.press.as_ref().or(message.choice.as_ref()) {
            self.0.dispatcher.outbox.acknowledge(press);
        }
        let (queue, asked_at) = (
            format!("{}{}", if urgent { "stop " } else { "from " }, message.user),
            Moment::now(),
        );
        let (inbox, place) = (self.clone(), Recipient::Location(message.location.clone()));
        let is_fresh_stop = Agent::is_emergency_stop(&message.text)
            && role >= Role::Member
            && message.age <= settings.max_age;
        let dispatch = move |dispatcher: &Arc<Dispatcher>| {
            dispatcher.dispatch(message, role, asked_at);
            // A stop's id reaches the disk afterwards, and on another queue, so that the next stop waits for none either.
            if urgent {
                inbox.enqueue(
                    DISK.into(),
                    Box::new(|dispatcher| dispatcher.services.answers.save()),
                );
            }
        };
        match self.enqueue(queue, Box::new(dispatch)) {
            Queued::Yes | Queued::StillFull => {}
            Queued::Full => self.0.dispatcher.outbox.say(place, BUSY),
            // The stop itself needs no thread. Only the answer to it does.
            Queued::NoThread if is_fresh_stop => self
                .0
                .dispatcher
                .services
                .agent
                .emergency_stop(settings.name.as_str()),
            Queued::NoThread => {}
        }
        true
    }

    /// Where the adapter had got to, if it said so within a day. It reads the disk.
    pub fn bookmark(&self) -> Option<String> {
        self.0
            .dispatcher
            .services
            .answers
            .recall(self.0.dispatcher.settings.name.as_str())
    }

    /// It writes to the disk, so call it only when [`Self::deliver`] has returned true. Never blocks.
    pub fn set_bookmark(&self, place: String) {
        let keep = move |dispatcher: &Arc<Dispatcher>| {
            dispatcher.services.answers.keep(
                dispatcher.settings.name.as_str(),
                &place,
                BOOKMARK_KEPT,
            )
        };
        self.enqueue(DISK.into(), Box::new(keep));
    }

    pub fn name(&self) -> &str {
        self.0.dispatcher.settings.name.as_str()
    }

    /// How long ago the channel started.
    pub fn uptime(&self) -> Duration {
        Moment::now().since(self.0.started)
    }

    /// Everybody on an allowlist.
    pub fn people(&self) -> Vec<String> {
        Role::NAMES
            .iter()
            .rev()
            .flat_map(|(_, role)| self.0.dispatcher.settings.with_role(*role))
            .collect()
    }

    pub fn admits(&self, user: &str) -> bool {
        self.0.dispatcher.settings.role_of(user).is_some()
    }

    /// Sends words of the adapter's own, as a reply is sent. Never blocks.
    pub fn say(&self, to: ChatLocation, text: &str) {
        self.0.dispatcher.outbox.say(Recipient::Location(to), text);
    }

    pub fn note_stranger(&self, user: &str) {
        self.turn_away(
            user,
            "is on no allowlist",
            "to admit them, add that id to owners, members or guests",
        );
    }

    /// Records a message that gets no answer. `why` follows the user's name in the audit log.
    pub fn turn_away(&self, user: &str, why: &str, advice: &str) {
        // In full, as people copy their id from the log.
        let user = format!("\"{}\"", one_line(&shorten(user, 254)));
        let (mut strangers, now, name) = (lock(&self.0.strangers), Moment::now(), self.name());
        let line = format!("{name}: ignored user {user}; {advice}");
        strangers.retain(|(_, at)| now.since(*at) < HOUR);
        if strangers.len() < MOST_STRANGERS && strangers.iter().all(|(known, _)| *known != line) {
            log::warn!("{line}");
            audit::record(
                audit::Kind::Refusal,
                &format!("{name} user {user}"),
                &format!("{why}, and was ignored"),
            );
            strangers.push((line, now));
        }
    }

    /// One person's messages keep their order, and wait for nobody else's. Their stops have a queue of their own.
    fn enqueue(&self, key: String, job: Job) -> Queued {
        let (mut queues, name, now) = (
            lock(&self.0.queues),
            self.0.dispatcher.settings.name.as_str(),
            Moment::now(),
        );
        match queues.iter_mut().find(|queue| queue.key == key) {
            Some(queue) if queue.jobs.len() < MOST_QUEUED => queue.jobs.push_back(job),
            Some(queue) if now < queue.quiet_until => return Queued::StillFull,
            Some(queue) => {
                log::warn!("{name}: messages are dropped, as {MOST_QUEUED} are waiting ({key})");
                queue.quiet_until = now + BETWEEN_NOTICES;
                return Queued::Full;
            }
            None => {
                let (inbox, its_key) = (self.clone(), key.clone());
                match spawn("chat-desk", move || inbox.work_off(&its_key)) {
                    Ok(()) => queues.push(Queue {
                        key,
                        jobs: [job].into(),
                        quiet_until: now,
                    }),
                    Err(error) => {
                        log::warn!(
                            "{name}: a message was dropped, as no thread could be started: {error}"
                        );
                        return Queued::NoThread;
                    }
                }
            }
        }
        Queued::Yes
    }

    fn work_off(&self, key: &str) {
        loop {
            let mut queues = lock(&self.0.queues);
            let queue = queues.iter_mut().find(|queue| queue.key == key);
            let Some(job) = queue.and_then(|queue| queue.jobs.pop_front()) else {
                return queues.retain(|queue| queue.key != key);
            };
            drop(queues);
            job(&self.0.dispatcher);
        }
    }
}

/// `!estop` is `/estop`, for clients that keep the slash for their own commands.
pub fn with_slash(text: &str) -> String {
    match text
        .strip_prefix('!')
        .filter(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic()))
    {
        Some(rest) => format!("/{rest}"),
        None => text.into(),
    }
}
