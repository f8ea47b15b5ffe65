//! What waits to be sent, and in which order. It does no I/O: the delivery worker takes its tasks from here.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use super::outgoing::{MessageSlot, Outgoing, OutgoingContent, Recipient, ReplyFile};
use super::split::split;
use super::{Capabilities, ChatError, ChatLocation, IncomingMessage};
use crate::base::clock::Moment;
use crate::base::secrets::scrub;
use crate::base::sync::{lock, wait_while};
use crate::messages::Words;
use crate::messages::chat::ChatNotice;
use crate::policy::Sender;

/// The time before a reply's first draft, and between two edits of it. A quick reply is thus a single message, and no
/// service's rate limit is near.
const DRAFT_INTERVAL: Duration = Duration::from_millis(1200);
/// Telegram allows a bot 20 messages a minute in a group, edits included.
const GROUP_DRAFT_INTERVAL: Duration = Duration::from_secs(4);
const MOST_QUEUED: usize = 512;
/// A reply that is later than this would mislead, and is dropped. Alerts say their age, and never expire.
const REPLY_KEPT: Duration = Duration::from_secs(600);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// A request whose reply is not ready, and how its progress is being shown.
struct TurnInFlight {
    number: u64,
    sender: Sender,
    user: String,
    location: ChatLocation,
    slot: MessageSlot,
    draft_interval: Duration,
    /// The reply so far, if it has grown since the last edit.
    draft: Option<String>,
    draft_due: Option<Moment>,
    typing_due: Option<Moment>,
}

/// A time in which nothing is sent to one chat.
struct ChatPause {
    chat: String,
    until: Moment,
    /// True if it follows a failure that a new connection may have cured. False if the service demands it.
    is_backoff: bool,
}

#[derive(Default)]
struct OutboxState {
    queue: VecDeque<Outgoing>,
    turns: Vec<TurnInFlight>,
    turns_begun: u64,
    pauses: Vec<ChatPause>,
    /// Whether anything has changed since the last [`DeliveryTask::Review`].
    needs_review: bool,
    closing: bool,
}

/// The messages of one account that are yet to be sent. Only [`Self::next_task`] blocks.
pub struct ChatOutbox {
    pub capabilities: Capabilities,
    state: Mutex<OutboxState>,
    changed: Condvar,
    /// Signalled when the delivery worker has ended.
    pub finished: Notify,
}

/// The agent's answer to one message.
pub struct ChatReply<'a> {
    pub text: String,
    /// The id and the text of each approval that it asks for.
    pub questions: &'a [(&'a str, &'a str)],
    pub files: Vec<ReplyFile>,
}

/// What the delivery worker should do next.
pub enum DeliveryTask {
    Send(Outgoing),
    /// Look for new alerts, and for approvals that have been raised or settled.
    Review,
    End,
}

impl ChatOutbox {
    pub fn new(capabilities: Capabilities) -> Self {
        Self {
            capabilities,
            state: Mutex::default(),
            changed: Condvar::new(),
            finished: Notify::new(),
        }
    }

    /// Changes the state, and wakes the delivery worker.
    fn change(&self, change: impl FnOnce(&mut OutboxState)) {
        let mut state = lock(&self.state);
        state.needs_review = true;
        self.changed.notify_one();
        change(&mut state);
    }

    pub fn request_review(&self) {
        self.change(|_| ());
    }

    /// Ends the pauses that followed failures, since the connection is back.
    pub fn retry_now(&self) {
        self.change(|state| state.pauses.retain(|pause| !pause.is_backoff));
    }

    /// Lets the delivery worker end once the turns in flight have their replies. Alerts that have not been delivered
    /// stay in the backlog, for the next start.
    pub fn close(&self) {
        self.change(|state| state.closing = true);
    }

    /// Cuts `text` into messages that fit. The first replaces the message in `slot`, and the last has the buttons.
    pub fn compose(
        &self,
        to: &Recipient,
        text: &str,
        approval: Option<&str>,
        mut slot: MessageSlot,
    ) -> Vec<Outgoing> {
        let parts = split(&scrub(text), &self.capabilities);
        let last = parts.len().saturating_sub(1);
        let message = |(index, text)| {
            let has_buttons = self.capabilities.buttons && index == last;
            let content = OutgoingContent::Text {
                text,
                approval: approval.filter(|_| has_buttons).map(String::from),
                replaces: std::mem::take(&mut slot),
            };
            Outgoing::new(to.clone(), content)
        };
        parts.into_iter().enumerate().map(message).collect()
    }

    pub fn enqueue(&self, messages: Vec<Outgoing>) {
        self.change(|state| state.add(messages));
    }

    /// Queues plain text.
    pub fn say(&self, to: Recipient, text: &str) {
        self.enqueue(self.compose(&to, text, None, MessageSlot::default()));
    }

    /// Queues the confirmation of a press ahead of all else, since a service waits only seconds for it.
    pub fn acknowledge(&self, press: &str) {
        let nowhere = Recipient::Location(ChatLocation::default());
        let message = Outgoing::new(nowhere, OutgoingContent::Acknowledgement(press.into()));
        self.change(|state| state.queue.push_front(message));
    }

    /// Returns the number that [`Self::progress`] and [`Self::finish_turn`] take.
    pub fn begin_turn(&self, sender: &Sender, message: &IncomingMessage) -> u64 {
        let mut state = lock(&self.state);
        state.turns_begun += 1;
        let number = state.turns_begun;
        state.turns.push(TurnInFlight {
            number,
            sender: sender.clone(),
            user: message.user.clone(),
            location: message.location.clone(),
            slot: MessageSlot::default(),
            draft_interval: if message.in_group {
                GROUP_DRAFT_INTERVAL
            } else {
                DRAFT_INTERVAL
            },
            draft: None,
            draft_due: None,
            typing_due: None,
        });
        number
    }

    /// How many turns are running in all, and how many of those are `user`'s.
    pub fn turns_in_flight(&self, user: &str) -> (usize, usize) {
        let turns = &lock(&self.state).turns;
        let own = turns.iter().filter(|turn| turn.user == user).count();
        (turns.len(), own)
    }

    /// If `sender`'s own conversation is idle, the one in the same chat in which the same person has a turn running.
    pub fn turn_to_stop(&self, sender: &Sender, message: &IncomingMessage) -> Option<Sender> {
        let turns = &lock(&self.state).turns;
        if turns.iter().any(|turn| turn.sender == *sender) {
            return None;
        }
        turns
            .iter()
            .rfind(|turn| turn.user == message.user && turn.location.chat == message.location.chat)
            .map(|turn| turn.sender.clone())
    }

    /// Notes that a turn will take a while. `draft` is its reply so far.
    pub fn progress(&self, number: u64, draft: Option<String>) {
        let mut state = lock(&self.state);
        let now = Moment::now();
        let Some(turn) = state.turns.iter_mut().find(|turn| turn.number == number) else {
            return;
        };
        // The worker is woken only for a deadline that it does not know yet, and not for each word of a draft.
        let has_new_deadline = match draft {
            Some(_) => self.capabilities.edits && turn.draft.is_none(),
            None => turn.typing_due.is_none(),
        };
        if self.capabilities.typing.is_some() {
            turn.typing_due.get_or_insert(now);
        }
        if draft.is_some() && self.capabilities.edits {
            turn.draft = draft;
            turn.draft_due.get_or_insert(now + DRAFT_INTERVAL);
        }
        if has_new_deadline {
            state.needs_review = true;
            self.changed.notify_one();
        }
    }

    /// Queues the reply to `message`, in place of its draft. `number` is `None` if no turn was begun for it.
    pub fn finish_turn(
        &self,
        number: Option<u64>,
        message: &IncomingMessage,
        mut reply: ChatReply,
    ) {
        let to = Recipient::Location(message.location.clone());
        // A slash command can come from a chat where the bot may not write. Its reply then goes to the asker in private.
        let asker = Some(&message.user).filter(|user| **user != message.location.chat);
        if reply.text.trim().is_empty() {
            reply.text = ChatNotice::EmptyReply.words();
        }
        let only_question = match reply.questions {
            [(id, _)] => Some(*id),
            _ => None,
        };
        self.change(|state| {
            let turn = state
                .turns
                .extract_if(.., |turn| Some(turn.number) == number)
                .next();
            let slot = turn.map(|turn| turn.slot).unwrap_or_default();
            let mut messages = self.compose(&to, &reply.text, only_question, slot);
            // With several questions, each gets a message of its own, so that it is clear what its buttons answer.
            if only_question.is_none() && self.capabilities.buttons {
                for (id, request) in reply.questions {
                    let text = ChatNotice::Question(request).words();
                    messages.extend(self.compose(&to, &text, Some(id), MessageSlot::default()));
                }
            }
            for message in &mut messages {
                message.asker = asker.cloned();
            }
            for file in reply.files {
                messages.push(Outgoing::new(to.clone(), OutgoingContent::File(file)));
            }
            state.add(messages);
        });
    }

    pub fn is_closing(&self) -> bool {
        lock(&self.state).closing
    }

    pub fn holds_an_alert(&self) -> bool {
        lock(&self.state)
            .queue
            .iter()
            .any(|message| message.is_alert)
    }

    /// Sleeps until there is a task.
    pub fn next_task(&self) -> DeliveryTask {
        let mut state = lock(&self.state);
        loop {
            let now = Moment::now();
            state.pauses.retain(|pause| pause.until > now);
            state
                .queue
                .retain(|message| message.is_alert || now.since(message.queued_at) < REPLY_KEPT);
            if std::mem::take(&mut state.needs_review) {
                return DeliveryTask::Review;
            }
            if let Some(message) = state
                .take_sendable()
                .or_else(|| state.take_progress(&self.capabilities, now))
            {
                return DeliveryTask::Send(message);
            }
            let only_alerts_remain =
                state.turns.is_empty() && state.queue.iter().all(|message| message.is_alert);
            if state.closing && only_alerts_remain {
                return DeliveryTask::End;
            }
            let wait = state.next_deadline().map(|due| due.since(now));
            state = wait_while(&self.changed, state, wait, |state| !state.needs_review);
        }
    }

    /// Takes the result of a [`DeliveryTask::Send`]. A message that must be tried again keeps its place in its chat.
    pub fn settle(&self, mut message: Outgoing, error: Option<&ChatError>) {
        let retry_in = match error {
            None | Some(ChatError::Refused(_) | ChatError::Held(_)) => None,
            Some(ChatError::RetryAfter(wait, _)) => Some(SHORTEST_PAUSE.max(*wait)),
            Some(ChatError::Temporary(_)) => {
                Some(LONGEST_PAUSE.min(Duration::from_secs(1 << message.failures.min(6))))
            }
        };
        let mut state = lock(&self.state);
        state.needs_review |= message.is_alert;
        // The typing indicator and acknowledgements have rate limits of their own, which must not hold up a reply.
        if !matches!(
            message.content,
            OutgoingContent::Typing | OutgoingContent::Acknowledgement(_)
        ) {
            state.pauses.push(ChatPause {
                chat: message.to.chat().into(),
                until: Moment::now() + retry_in.unwrap_or(self.capabilities.gap),
                is_backoff: matches!(error, Some(ChatError::Temporary(_))),
            });
        }
        if retry_in.is_some() && !message.is_progress() {
            message.failures += 1;
            state.queue.push_front(message);
        } else if matches!(error, Some(ChatError::Refused(_))) {
            state.queue.extend(message.in_private());
        }
    }
}

impl OutboxState {
    /// If the queue overflows, the oldest messages are dropped, but never an alert.
    fn add(&mut self, messages: Vec<Outgoing>) {
        self.queue.extend(messages);
        while self.queue.len() > MOST_QUEUED {
            let Some(oldest) = self.queue.iter().position(|message| !message.is_alert) else {
                return;
            };
            self.queue.remove(oldest);
        }
    }

    fn paused_until(&self, chat: &str) -> Option<Moment> {
        self.pauses
            .iter()
            .filter(|pause| pause.chat == chat)
            .map(|pause| pause.until)
            .max()
    }

    /// The oldest message whose chat is not paused.
    fn take_sendable(&mut self) -> Option<Outgoing> {
        let index = self
            .queue
            .iter()
            .position(|message| self.paused_until(message.to.chat()).is_none())?;
        self.queue.remove(index)
    }

    /// A draft or a typing indicator that is due.
    fn take_progress(&mut self, capabilities: &Capabilities, now: Moment) -> Option<Outgoing> {
        let is_due = |due: Option<Moment>| due.is_some_and(|due| due <= now);
        for turn in &mut self.turns {
            if self
                .pauses
                .iter()
                .any(|pause| pause.chat == turn.location.chat)
            {
                continue;
            }
            let to = Recipient::Location(turn.location.clone());
            if let Some(draft) = turn.draft.take_if(|_| is_due(turn.draft_due)) {
                turn.draft_due = Some(now + turn.draft_interval);
                // Once a draft has outgrown one message, it stays as it is until the reply is whole.
                if let [only] = split(&ChatNotice::Draft(&draft).words(), capabilities).as_slice() {
                    return Some(Outgoing::new(
                        to,
                        OutgoingContent::Draft(only.clone(), turn.slot.clone()),
                    ));
                }
            }
            if is_due(turn.typing_due) {
                turn.typing_due = capabilities.typing.map(|interval| now + interval);
                return Some(Outgoing::new(to, OutgoingContent::Typing));
            }
        }
        None
    }

    /// When a paused message, a draft or a typing indicator can next be sent.
    fn next_deadline(&self) -> Option<Moment> {
        let messages = self
            .queue
            .iter()
            .filter_map(|message| self.paused_until(message.to.chat()));
        let progress = self.turns.iter().filter_map(|turn| {
            let draft_due = turn.draft_due.filter(|_| turn.draft.is_some());
            let due = draft_due.into_iter().chain(turn.typing_due).min()?;
            Some(
                self.paused_until(&turn.location.chat)
                    .map_or(due, |until| until.max(due)),
            )
        });
        messages.chain(progress).min()
    }
}
