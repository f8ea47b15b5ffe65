//! One message from somebody who is admitted: it goes to the agent once, and only while it is fresh.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::outbox::ChatOutbox;
use super::outgoing::Recipient;
use super::settings::ChatSettings;
use super::{Adapter, Admin, Attachment, ChatLocation, IncomingMessage, commands};
use crate::agent::{Agent, Reply, Request, is_urgent};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::duration::show;
use crate::base::message::{Outcome, Progress, Update};
use crate::base::sync::lock;
use crate::base::text::{quoted, truncate};
use crate::channels::Services;
use crate::policy::untrusted::fence;
use crate::policy::{Role, Sender};

/// So that one person cannot take all of `max_turns`.
const MOST_TURNS_EACH: usize = 4;
const LARGEST_ATTACHMENT: u64 = 16 * 1024;
const MOST_ATTACHMENTS: usize = 3;
/// How long an id is known once its message would count as stale.
const ID_KEPT: Duration = Duration::from_secs(3600);
/// An emergency stop is obeyed up to this age, whatever `max_age` says: what its sender saw may still be going on. It is
/// as long as Telegram keeps a message.
pub const LATEST_STOP: Duration = Duration::from_secs(86_400);
/// A fresh message can seem this old, since the services count in whole seconds.
const CLOCK_GRAIN: Duration = Duration::from_secs(3);
/// Stale messages come in a batch, which is told of once.
const ONE_BATCH: Duration = Duration::from_secs(10);
const BUSY: &str = "Pinward is busy with earlier requests; try again shortly, or /stop them. Plain commands still work.";

pub struct Dispatcher {
    pub settings: ChatSettings,
    pub services: Services,
    pub adapter: Arc<dyn Adapter>,
    pub outbox: Arc<ChatOutbox>,
    pub admin: Admin,
    /// The conversations that have just been told of a stale message.
    pub skipped: Mutex<Vec<(String, Moment)>>,
}

/// Like `42`, or `42 in -100 thread 7`. In a group each person is a sender of their own.
fn conversation_name(message: &IncomingMessage) -> String {
    let group = if message.in_group {
        format!(" in {}", message.location.chat)
    } else {
        String::new()
    };
    let thread = message
        .location
        .thread
        .as_ref()
        .map(|thread| format!(" thread {}", truncate(thread, 80)));
    format!("{}{group}{}", message.user, thread.unwrap_or_default())
}

/// The reverse: who has a conversation, and where. `None` if it is not on this channel, or they are admitted no more.
pub fn whereabouts(settings: &ChatSettings, conversation: &str) -> Option<Recipient> {
    let (channel, name) = conversation.split_once('/')?;
    let (name, thread) = name
        .split_once(" thread ")
        .map_or((name, None), |(name, thread)| (name, Some(thread.into())));
    let (user, group) = name
        .split_once(" in ")
        .map_or((name, None), |(user, chat)| (user, Some(chat)));
    settings
        .role_of(user)
        .filter(|_| channel.split('@').next() == Some(settings.name.as_str()))?;
    Some(group.map_or(Recipient::Person(user.into()), |chat| {
        Recipient::Location(ChatLocation {
            chat: chat.into(),
            thread,
            reply_to: None,
        })
    }))
}

impl Dispatcher {
    pub fn dispatch(self: &Arc<Self>, message: IncomingMessage, role: Role, asked_at: Moment) {
        let (name, urgent) = (self.settings.name.as_str(), is_urgent(&message.text));
        let usual = self.settings.max_age;
        let max_age = if Agent::is_emergency_stop(&message.text) {
            usual.max(LATEST_STOP)
        } else {
            usual
        };
        // Stored before anything is done, so that a crash loses a command and never repeats one. A fresh stop waits for
        // no disk; a late one does, as an earlier run may have obeyed it.
        let (key, is_pressing) = (
            format!("{name}/{}", message.id),
            urgent && message.age <= usual,
        );
        if !message.id.is_empty()
            && !self
                .services
                .answers
                .is_first(&key, max_age + ID_KEPT, is_pressing)
        {
            return;
        }
        let sender = Sender::new(name, Some(&conversation_name(&message)), role)
            .to_bot(self.settings.bot.as_deref());
        if message.age + Moment::now().since(asked_at) > max_age {
            return self.skip(&message, sender.conversation);
        }
        if commands::run(self, &sender, &message) {
            return;
        }
        // A stop is often typed outside the thread that it is meant for.
        let elsewhere = self
            .outbox
            .turn_to_stop(&sender, &message)
            .filter(|_| urgent);
        let Some(text) = self.words(&message, urgent) else {
            return;
        };
        // It must not lift a stop that was used while it was on its way.
        let delay = if Agent::is_resumption(&text) {
            message.age.saturating_sub(CLOCK_GRAIN)
        } else {
            Duration::ZERO
        };
        let request = Request {
            sender: elsewhere.unwrap_or(sender),
            text,
            asked_at: asked_at - delay,
        };
        let (all, own) = self.outbox.turns_in_flight(&message.user);
        if all >= self.settings.max_turns || own >= MOST_TURNS_EACH {
            let reply = self
                .services
                .agent
                .answer_without_model(&request)
                .unwrap_or_else(|| Reply::failed(BUSY));
            return self.answer(None, &message, reply.into());
        }
        let (dispatcher, turn) = (self.clone(), self.outbox.begin(&request.sender, &message));
        let respond = move |update| match update {
            Update::Progress(Progress::Waiting(_)) => dispatcher.outbox.progress(turn, None),
            Update::Progress(Progress::Draft(text)) => dispatcher.outbox.progress(turn, Some(text)),
            Update::Progress(Progress::Notice(text)) => dispatcher.say(&message, &text),
            Update::Done(outcome) => dispatcher.answer(Some(turn), &message, outcome),
        };
        self.services
            .agent
            .submit(request, Cancel::default(), Box::new(respond));
    }

    pub fn say(&self, to: &IncomingMessage, text: &str) {
        self.outbox
            .say(Recipient::Location(to.location.clone()), text);
    }

    fn answer(&self, turn: Option<u64>, to: &IncomingMessage, mut outcome: Outcome) {
        outcome.text += &commands::postscript(&self.settings, to);
        // What the asker cannot approve goes to the owners, and a button cannot give a one-time code.
        let waiting = self.services.agent.controls.approvals.waiting();
        let is_raised = |id: &str| {
            super::api::list(&outcome.json["actions"])
                .iter()
                .any(|action| action["pending"]["id"] == id)
        };
        let questions: Vec<(&str, &str)> = waiting
            .iter()
            .filter(|pending| is_raised(&pending.id) || outcome.json["pending"]["id"] == pending.id)
            .filter(|pending| {
                !pending.coded && (!pending.for_owner || pending.asker.role == Role::Owner)
            })
            .map(|pending| (pending.id.as_str(), pending.text.as_str()))
            .collect();
        if to.in_group && self.settings.mention_only && !self.outbox.can.buttons {
            for (id, _) in &questions {
                outcome.text += &format!(
                    "\nA yes or no here needs a mention; !approve {id} and !deny {id} need none."
                );
            }
        }
        self.outbox.finish(turn, to, &outcome, &questions);
    }

    fn skip(&self, message: &IncomingMessage, conversation: String) {
        let (mut skipped, now, age) = (lock(&self.skipped), Moment::now(), show(message.age));
        log::warn!(
            "{}: skipped a message that was {age} old (for {conversation})",
            self.settings.name.as_str()
        );
        skipped.retain(|(_, at)| now.since(*at) < ONE_BATCH);
        if skipped.iter().all(|(told, _)| *told != conversation) || is_urgent(&message.text) {
            skipped.push((conversation, now));
            let (text, limit) = (quoted(&message.text), show(self.settings.max_age));
            self.say(
                message,
                &format!(
                    "Your message {text} is {age} old, so it was skipped, as is any other over {limit} old. \
                     Send it again if you still want it."
                ),
            );
        }
    }

    /// The message with what it quotes and attaches. `None` if that leaves nothing to answer.
    fn words(&self, message: &IncomingMessage, urgent: bool) -> Option<String> {
        let mut text = message.text.clone();
        if urgent || text.starts_with('/') {
            return Some(text);
        }
        if let Some(quoted) = &message.quoted {
            text += &format!("\n\n{}", fence("a quoted message", quoted));
        }
        for (place, attachment) in message.attachments.iter().enumerate() {
            let name = quoted(&attachment.name);
            match self.read(attachment, place) {
                Ok(content) => {
                    text += &format!("\n\n{}", fence(&format!("the attachment {name}"), &content))
                }
                Err(reason) => self.say(
                    message,
                    &format!("The attachment {name} was not read: {reason}."),
                ),
            }
        }
        (!text.is_empty() || message.attachments.is_empty()).then(|| text.trim().into())
    }

    fn read(&self, attachment: &Attachment, place: usize) -> Result<String, String> {
        let unfit = || format!("Pinward reads up to {MOST_ATTACHMENTS} text files of 16 KiB each");
        if place >= MOST_ATTACHMENTS || attachment.bytes > LARGEST_ATTACHMENT {
            return Err(unfit());
        }
        let bytes = self
            .adapter
            .fetch(attachment)
            .map_err(|fault| fault.text().to_string())?;
        let text = String::from_utf8(bytes).ok();
        text.filter(|text| text.len() as u64 <= LARGEST_ATTACHMENT && !text.contains('\0'))
            .ok_or_else(unfit)
    }
}
