//! What waits to be sent, and in which order. It never blocks and does no I/O: the courier takes its tasks from here.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use super::outgoing::{MessageSlot, Outgoing, OutgoingContent, Recipient};
use super::split::split;
use super::{Capabilities, ChatError, ChatLocation, IncomingMessage, api};
use crate::base::clock::Moment;
use crate::base::message::Outcome;
use crate::base::secrets::scrub;
use crate::base::sync::{lock, wait_while};
use crate::policy::Sender;

/// Between two edits, and before the first: a quick reply is then one message, and no rate limit is near.
const DRAFT_INTERVAL: Duration = Duration::from_millis(1200);
/// Telegram allows a bot 20 messages a minute in a group, edits included.
const GROUP_DRAFT_INTERVAL: Duration = Duration::from_secs(4);
const MOST_LETTERS: usize = 512;
/// A reply that is later than this would mislead. Alerts say their age, and never expire.
const REPLY_KEPT: Duration = Duration::from_secs(600);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

struct Turn {
    number: u64,
    sender: Sender,
    user: String,
    location: ChatLocation,
    slot: MessageSlot,
    draft_interval: Duration,
    /// What has streamed in since the last edit.
    draft: Option<String>,
    draft_due: Option<Moment>,
    typing_due: Option<Moment>,
}

#[derive(Default)]
struct State {
    letters: VecDeque<Outgoing>,
    turns: Vec<Turn>,
    begun: u64,
    /// Chats that must be left alone until then, and whether the service itself asked for that.
    pauses: Vec<(String, Moment, bool)>,
    has_news: bool,
    closing: bool,
}

pub struct ChatOutbox {
    pub can: Capabilities,
    state: Mutex<State>,
    changed: Condvar,
    pub finished: Notify,
}

pub enum DeliveryTask {
    Send(Outgoing),
    /// Something has happened, so look at the alerts and the approvals.
    Review,
    End,
}

impl ChatOutbox {
    pub fn new(can: Capabilities) -> Self {
        Self {
            can,
            state: Mutex::default(),
            changed: Condvar::new(),
            finished: Notify::new(),
        }
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.state);
        state.has_news = true;
        self.changed.notify_one();
        change(&mut state)
    }

    pub fn nudge(&self) {
        self.change(|_| ());
    }

    pub fn retry_now(&self) {
        self.change(|state| state.pauses.retain(|(.., was_asked)| *was_asked));
    }

    /// The turns in flight still get their replies. Alerts stay in the backlog, for the next start.
    pub fn close(&self) {
        self.change(|state| state.closing = true);
    }

    /// `text` in parts that fit. The first replaces the message in `slot`, and the last has the buttons.
    pub fn letters(
        &self,
        to: &Recipient,
        text: &str,
        approval: Option<&str>,
        mut slot: MessageSlot,
    ) -> Vec<Outgoing> {
        let parts = split(&scrub(text), &self.can);
        let last = parts.len().saturating_sub(1);
        let letter = |(place, text)| {
            let approval = approval
                .filter(|_| self.can.buttons && place == last)
                .map(String::from);
            Outgoing::new(
                to.clone(),
                OutgoingContent::Text {
                    text,
                    approval,
                    replaces: std::mem::take(&mut slot),
                },
            )
        };
        parts.into_iter().enumerate().map(letter).collect()
    }

    pub fn post(&self, letters: Vec<Outgoing>) {
        self.change(|state| state.add(letters));
    }

    pub fn say(&self, to: Recipient, text: &str) {
        self.post(self.letters(&to, text, None, MessageSlot::default()));
    }

    /// Ahead of all else, as a service allows it only seconds.
    pub fn acknowledge(&self, press: &str) {
        let letter = Outgoing::new(
            Recipient::Location(ChatLocation::default()),
            OutgoingContent::Acknowledgement(press.into()),
        );
        self.change(|state| state.letters.push_front(letter));
    }

    pub fn begin(&self, sender: &Sender, message: &IncomingMessage) -> u64 {
        let mut state = lock(&self.state);
        state.begun += 1;
        let (number, sender, user, place) = (
            state.begun,
            sender.clone(),
            message.user.clone(),
            message.location.clone(),
        );
        let (slot, draft, draft_due, typing_due) = Default::default();
        let draft_interval = if message.in_group {
            GROUP_DRAFT_INTERVAL
        } else {
            DRAFT_INTERVAL
        };
        state.turns.push(Turn {
            number,
            sender,
            user,
            location: place,
            slot,
            draft_interval,
            draft,
            draft_due,
            typing_due,
        });
        number
    }

    /// Of everybody, and of `user`.
    pub fn turns_in_flight(&self, user: &str) -> (usize, usize) {
        let turns = &lock(&self.state).turns;
        (
            turns.len(),
            turns.iter().filter(|turn| turn.user == user).count(),
        )
    }

    /// The same person's turn in the same chat, unless `sender` has one.
    pub fn turn_to_stop(&self, sender: &Sender, message: &IncomingMessage) -> Option<Sender> {
        let turns = &lock(&self.state).turns;
        let own = turns
            .iter()
            .rfind(|turn| turn.user == message.user && turn.location.chat == message.location.chat);
        own.filter(|_| turns.iter().all(|turn| turn.sender != *sender))
            .map(|turn| turn.sender.clone())
    }

    /// The turn will take a while, and `draft` is its reply so far.
    pub fn progress(&self, number: u64, draft: Option<String>) {
        let (mut state, now) = (lock(&self.state), Moment::now());
        let Some(turn) = state.turns.iter_mut().find(|turn| turn.number == number) else {
            return;
        };
        let is_first = if draft.is_some() {
            self.can.edits && turn.draft.is_none()
        } else {
            turn.typing_due.is_none()
        };
        turn.typing_due = turn.typing_due.or(self.can.typing.map(|_| now));
        if draft.is_some() && self.can.edits {
            (turn.draft, turn.draft_due) = (draft, turn.draft_due.or(Some(now + DRAFT_INTERVAL)));
        }
        if is_first {
            state.has_news = true;
            self.changed.notify_one();
        }
    }

    /// `questions` are the ids and texts of the approvals that the reply asks for.
    pub fn finish(
        &self,
        number: Option<u64>,
        message: &IncomingMessage,
        outcome: &Outcome,
        questions: &[(&str, &str)],
    ) {
        let to = Recipient::Location(message.location.clone());
        // A slash command can come from a chat where the bot may not write.
        let asker = Some(&message.user).filter(|user| **user != message.location.chat);
        let text = if outcome.text.trim().is_empty() {
            "(The reply is empty.)"
        } else {
            &outcome.text
        };
        let only = questions
            .first()
            .filter(|_| questions.len() == 1)
            .map(|(id, _)| *id);
        self.change(|state| {
            let turn = state
                .turns
                .extract_if(.., |turn| Some(turn.number) == number)
                .next();
            let mut letters = self.letters(
                &to,
                text,
                only,
                turn.map(|turn| turn.slot).unwrap_or_default(),
            );
            // A pair of buttons must stand under the one thing that it answers.
            for (id, text) in questions
                .iter()
                .filter(|_| only.is_none() && self.can.buttons)
            {
                letters.extend(self.letters(
                    &to,
                    &format!("? {text}"),
                    Some(id),
                    MessageSlot::default(),
                ));
            }
            letters
                .iter_mut()
                .for_each(|letter| letter.asker = asker.cloned());
            state.add(letters);
            let files = api::list(&outcome.json["files"]).iter();
            state.add(
                files
                    .map(|file| Outgoing::new(to.clone(), OutgoingContent::File(file.clone())))
                    .collect(),
            );
        });
    }

    pub fn is_closing(&self) -> bool {
        lock(&self.state).closing
    }

    pub fn holds_an_alert(&self) -> bool {
        lock(&self.state)
            .letters
            .iter()
            .any(|letter| letter.is_alert)
    }

    /// Sleeps until there is a task.
    pub fn next(&self) -> DeliveryTask {
        let mut state = lock(&self.state);
        loop {
            let now = Moment::now();
            state.pauses.retain(|(_, until, _)| *until > now);
            state
                .letters
                .retain(|letter| letter.is_alert || now.since(letter.written) < REPLY_KEPT);
            if std::mem::take(&mut state.has_news) {
                return DeliveryTask::Review;
            }
            let free = state
                .letters
                .iter()
                .position(|letter| state.pause_of(letter.to.chat()).is_none());
            if let Some(letter) = free
                .and_then(|place| state.letters.remove(place))
                .or_else(|| state.show(&self.can, now))
            {
                return DeliveryTask::Send(letter);
            }
            if state.closing
                && state.turns.is_empty()
                && state.letters.iter().all(|letter| letter.is_alert)
            {
                return DeliveryTask::End;
            }
            let waiting = state
                .letters
                .iter()
                .filter_map(|letter| state.pause_of(letter.to.chat()));
            let showing = state.turns.iter().filter_map(|turn| {
                let due = turn
                    .draft
                    .as_ref()
                    .and(turn.draft_due)
                    .into_iter()
                    .chain(turn.typing_due)
                    .min()?;
                Some(
                    state
                        .pause_of(&turn.location.chat)
                        .map_or(due, |until| until.max(due)),
                )
            });
            let wait = waiting.chain(showing).min().map(|due| due.since(now));
            state = wait_while(&self.changed, state, wait, |state| !state.has_news);
        }
    }

    /// Takes the result of a [`DeliveryTask::Send`]. A letter that must be tried again keeps its place in its chat.
    pub fn settle(&self, mut letter: Outgoing, fault: Option<&ChatError>) {
        let pause = match fault {
            None | Some(ChatError::Refused(_) | ChatError::Held(_)) => None,
            Some(ChatError::RetryAfter(wait, _)) => {
                Some((*wait.max(&Duration::from_millis(100)), true))
            }
            Some(ChatError::Temporary(_)) => Some((
                LONGEST_PAUSE.min(Duration::from_secs(1 << letter.failures.min(6))),
                false,
            )),
        };
        let mut state = lock(&self.state);
        state.has_news |= letter.is_alert;
        // The typing indicator has rate limits of its own, which must not hold up a reply.
        if !matches!(
            letter.content,
            OutgoingContent::Typing | OutgoingContent::Acknowledgement(_)
        ) {
            let (span, was_asked) = pause.unwrap_or((self.can.gap, true));
            state
                .pauses
                .push((letter.to.chat().into(), Moment::now() + span, was_asked));
        }
        if pause.is_some() && !letter.is_for_show() {
            letter.failures += 1;
            state.letters.push_front(letter);
        } else if matches!(fault, Some(ChatError::Refused(_))) {
            state.letters.extend(letter.in_private());
        }
    }
}

impl State {
    fn add(&mut self, letters: Vec<Outgoing>) {
        self.letters.extend(letters);
        while self.letters.len() > MOST_LETTERS {
            let Some(oldest) = self.letters.iter().position(|letter| !letter.is_alert) else {
                return;
            };
            self.letters.remove(oldest);
        }
    }

    fn pause_of(&self, chat: &str) -> Option<Moment> {
        self.pauses
            .iter()
            .filter(|(paused, ..)| paused == chat)
            .map(|(_, until, _)| *until)
            .max()
    }

    /// A draft or a typing indicator that is due.
    fn show(&mut self, can: &Capabilities, now: Moment) -> Option<Outgoing> {
        let is_due = |due: Option<Moment>| due.is_some_and(|due| due <= now);
        for turn in self.turns.iter_mut().filter(|turn| {
            self.pauses
                .iter()
                .all(|(chat, ..)| *chat != turn.location.chat)
        }) {
            let to = Recipient::Location(turn.location.clone());
            if let Some(draft) = turn.draft.take_if(|_| is_due(turn.draft_due)) {
                turn.draft_due = Some(now + turn.draft_interval);
                // Once a draft has outgrown one message, it stays as it is until the reply is whole.
                if let [only] = split(&format!("{} …", draft.trim_end()), can).as_slice() {
                    return Some(Outgoing::new(
                        to,
                        OutgoingContent::Draft(only.clone(), turn.slot.clone()),
                    ));
                }
            }
            if is_due(turn.typing_due) {
                turn.typing_due = can.typing.map(|interval| now + interval);
                return Some(Outgoing::new(to, OutgoingContent::Typing));
            }
        }
        None
    }
}
