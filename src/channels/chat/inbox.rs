//! Deciding which of the arriving messages are heard. No message waits here for the disk or the agent, so that a stop
//! behind it gets through.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::commands::is_emergency_stop;
use super::dispatcher::Dispatcher;
use super::outgoing::Recipient;
use super::queues::{JobQueues, MOST_QUEUED, QueueError, QueuedJob};
use super::settings::ChatSettings;
use super::{ChatError, ChatLocation, IncomingMessage};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::sync::lock;
use crate::base::text::{one_line, shorten};
use crate::channels::{Condition, Health};
use crate::commands::{Command, RequestContext};
use crate::messages::Words;
use crate::messages::chat::ChatNotice;
use crate::policy::{Role, Sender, audit};

/// An ignored sender is logged once in an hour, and only so many of them, so that nobody can fill the log.
const MOST_IGNORED_LOGGED: usize = 32;
const HOUR: Duration = Duration::from_secs(3600);
const BOOKMARK_KEPT: Duration = Duration::from_secs(86_400);
/// The queue for writes to the disk, which no message waits for.
const DISK_QUEUE: &str = "disk";

/// Where an adapter hands in the messages that it has decoded, and reports on its connection.
#[derive(Clone)]
pub struct ChatInbox(Arc<InboxState>);

struct InboxState {
    dispatcher: Arc<Dispatcher>,
    health: Arc<Health>,
    closing: Cancel,
    started: Moment,
    queues: JobQueues,
    /// The lines that were logged for ignored senders, and when.
    ignored: Mutex<Vec<(String, Moment)>>,
}

impl ChatInbox {
    pub(super) fn new(dispatcher: Dispatcher, health: Arc<Health>) -> Self {
        Self(Arc::new(InboxState {
            dispatcher: Arc::new(dispatcher),
            health,
            closing: Cancel::default(),
            started: Moment::now(),
            queues: JobQueues::default(),
            ignored: Mutex::default(),
        }))
    }

    fn settings(&self) -> &ChatSettings {
        &self.0.dispatcher.settings
    }

    /// The account's name, for the log.
    pub fn name(&self) -> &str {
        &self.settings().name
    }

    /// Cancelled when the adapter's `listen` must return.
    pub fn closing(&self) -> &Cancel {
        &self.0.closing
    }

    pub fn is_closing(&self) -> bool {
        self.closing().check().is_err()
    }

    /// Reports that the connection works. Messages that failed during the outage are tried again at once.
    pub fn connected(&self) {
        if self.is_closing() {
            return;
        }
        let before = self.0.health.set(Condition::Up);
        if before != Condition::Up {
            log::info!("{}: connected", self.name());
            self.0.dispatcher.outbox.retry_now();
        }
    }

    /// Shows `error` in `status` until [`Self::connected`]. An error that `listen` returns is shown without this call.
    pub fn report(&self, error: &ChatError) {
        if !self.is_closing() {
            self.0
                .health
                .report(format!("{}: {}", self.name(), error.text()));
        }
    }

    /// Whether `text` is a stop, which goes ahead of the queue.
    pub fn is_urgent(&self, text: &str) -> bool {
        self.0.dispatcher.services.agent.is_urgent(text)
    }

    /// Never blocks. Returns whether the message is addressed to the bot, and from somebody on an allowlist.
    pub fn deliver(&self, mut message: IncomingMessage) -> bool {
        message.text = with_slash(message.text.trim());
        let urgent = self.is_urgent(&message.text);
        let is_verdict = ["/approve ", "/deny "]
            .iter()
            .any(|command| message.text.starts_with(command));
        // In an emergency nobody should have to remember the mention. A bare "stop" or "yes" may be meant for a person.
        let is_addressed =
            message.mentioned || is_verdict || urgent && message.text.starts_with('/');
        if message.in_group && self.settings().mention_only && !is_addressed {
            return false;
        }
        let Some(role) = self.settings().role_of(&message.user) else {
            self.ignore_stranger(&message.user);
            return false;
        };
        // A client can claim any text for a button, and ours only ever approve or deny.
        if message.button_press.is_some() && !is_verdict {
            return false;
        }
        if let Some(press) = message
            .button_press
            .as_ref()
            .or(message.menu_choice.as_ref())
        {
            self.0.dispatcher.outbox.acknowledge(press);
        }
        self.queue_message(message, role, urgent);
        true
    }

    /// For a service that gets its messages through the gateway.
    #[cfg(feature = "whatsapp")]
    pub fn gateway(&self) -> &crate::channels::gateway::LastingState {
        &self.0.dispatcher.services.lasting.gateway
    }

    /// One person's messages keep their order, and wait for nobody else's. Their stops have a queue of their own.
    fn queue_message(&self, message: IncomingMessage, role: Role, urgent: bool) {
        let queue = format!("{} {}", if urgent { "stop" } else { "from" }, message.user);
        let is_fresh_stop = is_emergency_stop(&self.0.dispatcher.services.agent, &message.text)
            && message.age <= self.settings().max_age;
        let location = message.location.clone();
        let inbox = self.clone();
        let asked_at = Moment::now();
        let job = move || {
            inbox.0.dispatcher.dispatch(message, role, asked_at);
            // A stop's id is saved afterwards, and on another queue, so that the next stop does not wait for the disk.
            if urgent {
                let lasting = inbox.0.dispatcher.services.lasting.clone();
                let _ = inbox.enqueue(DISK_QUEUE, Box::new(move || lasting.answers.save()));
            }
        };
        match self.enqueue(&queue, Box::new(job)) {
            Err(QueueError::Full) => self.say(location, &ChatNotice::QueueFull.words()),
            // The stop itself needs no thread. Only the answer to it does.
            Err(QueueError::NoThread(_)) if is_fresh_stop => {
                let mut context = RequestContext::for_command(Sender::new(self.name(), None, role));
                let _ = self
                    .0
                    .dispatcher
                    .services
                    .executor
                    .execute(&mut context, &Command::Stop);
            }
            Ok(()) | Err(QueueError::StillFull | QueueError::NoThread(_)) => {}
        }
    }

    /// Queues a job, and logs it if that fails.
    fn enqueue(&self, queue: &str, job: QueuedJob) -> Result<(), QueueError> {
        let name = self.name();
        let result = self.0.queues.push(queue, job);
        match &result {
            Err(QueueError::Full) => {
                log::warn!("{name}: messages are dropped, as {MOST_QUEUED} are waiting ({queue})")
            }
            Err(QueueError::NoThread(error)) => {
                log::warn!("{name}: a message was dropped, as no thread could be started: {error}");
            }
            Ok(()) | Err(QueueError::StillFull) => {}
        }
        result
    }

    /// What the adapter gave to [`Self::set_bookmark`] within the last day, also before a restart. It reads the disk.
    pub fn bookmark(&self) -> Option<String> {
        self.0
            .dispatcher
            .services
            .lasting
            .answers
            .recall(self.name())
    }

    /// Saves how far the adapter has read. Never blocks. Call it only when [`Self::deliver`] has returned true, so that
    /// strangers cannot cause writes to the disk.
    pub fn set_bookmark(&self, position: String) {
        let dispatcher = self.0.dispatcher.clone();
        let save = move || {
            dispatcher.services.lasting.answers.keep(
                &dispatcher.settings.name,
                &position,
                BOOKMARK_KEPT,
            )
        };
        let _ = self.enqueue(DISK_QUEUE, Box::new(save));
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
            .flat_map(|(_, role)| self.settings().with_role(*role))
            .collect()
    }

    /// Whether `user` is on an allowlist.
    pub fn admits(&self, user: &str) -> bool {
        self.settings().role_of(user).is_some()
    }

    /// Queues a text of the adapter's own, to be sent like a reply. Never blocks.
    pub fn say(&self, to: ChatLocation, text: &str) {
        self.0.dispatcher.outbox.say(Recipient::Location(to), text);
    }

    /// Records that somebody who is on no allowlist has written.
    pub fn ignore_stranger(&self, user: &str) {
        self.ignore(
            user,
            "is on no allowlist",
            "to admit them, add that id to owners, members or guests",
        );
    }

    /// Records a message that gets no answer. `why` follows the user's name in the audit log, and `advice` in the log.
    pub fn ignore(&self, user: &str, why: &str, advice: &str) {
        // Even the longest mail address is shown whole, since people copy their id from the log.
        let user = format!("\"{}\"", one_line(&shorten(user, 254)));
        let name = self.name();
        let line = format!("{name}: ignored user {user}; {advice}");
        let mut ignored = lock(&self.0.ignored);
        let now = Moment::now();
        ignored.retain(|(_, at)| now.since(*at) < HOUR);
        if ignored.len() < MOST_IGNORED_LOGGED && ignored.iter().all(|(known, _)| *known != line) {
            log::warn!("{line}");
            audit::record(
                audit::Kind::Refusal,
                &format!("{name} user {user}"),
                &format!("{why}, and was ignored"),
            );
            ignored.push((line, now));
        }
    }
}

/// Turns `!estop` into `/estop`, for clients that keep the slash for their own commands.
pub fn with_slash(text: &str) -> String {
    match text.strip_prefix('!') {
        Some(rest) if rest.starts_with(|c: char| c.is_ascii_alphabetic()) => format!("/{rest}"),
        _ => text.into(),
    }
}
