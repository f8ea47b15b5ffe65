//! Takes a message from somebody on an allowlist to the agent, only once and only while it is fresh, and puts the reply
//! in the outbox.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value as Json;

use super::api::{list, text};
use super::outbox::{ChatOutbox, ChatReply};
use super::outgoing::{Recipient, ReplyFile};
use super::settings::ChatSettings;
use super::{Attachment, ChatError, IncomingMessage, commands, conversation};
use crate::agent::{StopRequest, UserMessage};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::duration::show;
use crate::base::message::{Outcome, Progress, Update};
use crate::base::sync::lock;
use crate::base::text::quoted;
use crate::channels::Services;
use crate::commands::Reply;
use crate::messages::Words;
use crate::messages::chat::{AttachmentProblem, ChatNotice};
use crate::policy::untrusted::fence;
use crate::policy::{Role, Sender};

/// The turns that one person may have running, so that nobody can take all of `max_turns`.
const MOST_TURNS_EACH: usize = 4;
const LARGEST_ATTACHMENT: u64 = 16 * 1024;
const MOST_ATTACHMENTS: usize = 3;
/// How long a message's id is remembered beyond the age at which the message would be skipped anyway.
const ID_KEPT: Duration = Duration::from_secs(3600);
/// An emergency stop is obeyed up to this age, whatever `max_age` says, since what its sender saw may still be going on.
/// Telegram keeps an undelivered message for as long.
pub const MAX_STOP_AGE: Duration = Duration::from_secs(86_400);
/// A fresh message can seem this old, since the services count in whole seconds.
const CLOCK_RESOLUTION: Duration = Duration::from_secs(3);
/// After an outage, stale messages arrive together. Their sender is told once within this time, and not for each.
const BETWEEN_SKIP_NOTICES: Duration = Duration::from_secs(10);

/// Downloads an attachment from the service.
pub type FetchAttachment = Box<dyn Fn(&Attachment) -> Result<Vec<u8>, ChatError> + Send + Sync>;

/// The link between one chat account and the agent. Its methods may wait for the disk and the network.
pub struct Dispatcher {
    pub settings: ChatSettings,
    pub services: Services,
    pub fetch: FetchAttachment,
    pub outbox: Arc<ChatOutbox>,
    /// The conversations that have just been told of a stale message, and when.
    pub skip_notices: Mutex<Vec<(String, Moment)>>,
}

impl Dispatcher {
    /// Hands `message`, which arrived at `asked_at`, to the agent. It does not wait for the reply.
    pub fn dispatch(self: &Arc<Self>, message: IncomingMessage, role: Role, asked_at: Moment) {
        let urgent = self.services.agent.is_urgent(&message.text);
        let max_age = if commands::is_emergency_stop(&self.services.agent, &message.text) {
            self.settings.max_age.max(MAX_STOP_AGE)
        } else {
            self.settings.max_age
        };
        if self.is_repeat(&message, max_age, urgent) {
            return;
        }
        let sender = Sender::new(
            &self.settings.name,
            Some(&conversation::name_of(&message)),
            role,
        )
        .to_bot(self.settings.bot.as_deref());
        if message.age + Moment::now().since(asked_at) > max_age {
            return self.skip(&message, sender.conversation);
        }
        let (outbox, location) = (self.outbox.clone(), message.location.clone());
        let say = move |text: &str| outbox.say(Recipient::Location(location.clone()), text);
        if commands::run(&self.services, &sender, &message.text, Arc::new(say)) {
            return;
        }
        // A stop is often typed outside the thread that it is meant for, so it goes to the conversation that is busy.
        let sender = match self.outbox.turn_to_stop(&sender, &message) {
            Some(busy) if urgent => busy,
            _ => sender,
        };
        let Some(text) = self.full_text(&message, urgent) else {
            return;
        };
        // A resume is dated back to when it was sent, so that it cannot lift a stop that came while it was on its way.
        let delay = if self.services.agent.stop_request(&text) == Some(StopRequest::Resume) {
            message.age.saturating_sub(CLOCK_RESOLUTION)
        } else {
            Duration::ZERO
        };
        self.submit(
            UserMessage {
                sender,
                text,
                asked_at: asked_at - delay,
            },
            message,
        );
    }

    /// Records the message's id, and returns whether it had been seen before.
    ///
    /// The id is stored before anything is done, so a crash may lose a command but never repeats one. A fresh stop does
    /// not wait for the disk. A late one does, since an earlier run may have obeyed it already.
    fn is_repeat(&self, message: &IncomingMessage, max_age: Duration, urgent: bool) -> bool {
        if message.id.is_empty() {
            return false;
        }
        let key = format!("{}/{}", self.settings.name, message.id);
        let is_fresh_stop = urgent && message.age <= self.settings.max_age;
        !self
            .services
            .lasting
            .answers
            .is_first(&key, max_age + ID_KEPT, is_fresh_stop)
    }

    /// Starts a turn. If too many are running, only what needs no model is answered.
    fn submit(self: &Arc<Self>, request: UserMessage, message: IncomingMessage) {
        let agent = &self.services.agent;
        let (all, own) = self.outbox.turns_in_flight(&message.user);
        if all >= self.settings.max_turns || own >= MOST_TURNS_EACH {
            let reply = agent
                .answer_without_model(&request)
                .unwrap_or_else(|| Reply::failed(ChatNotice::TooManyTurns.words()));
            return self.answer(None, &message, reply.into());
        }
        let dispatcher = self.clone();
        let turn = self.outbox.begin_turn(&request.sender, &message);
        let respond = move |update| match update {
            Update::Progress(Progress::Waiting(_)) => dispatcher.outbox.progress(turn, None),
            Update::Progress(Progress::Draft(text)) => dispatcher.outbox.progress(turn, Some(text)),
            Update::Progress(Progress::Notice(text)) => dispatcher.say(&message, &text),
            Update::Done(outcome) => dispatcher.answer(Some(turn), &message, outcome),
        };
        agent.submit(request, Cancel::default(), Box::new(respond));
    }

    fn say(&self, to: &IncomingMessage, text: &str) {
        self.outbox
            .say(Recipient::Location(to.location.clone()), text);
    }

    fn answer(&self, turn: Option<u64>, to: &IncomingMessage, outcome: Outcome) {
        // No buttons are shown for what only an owner can approve, which the owners are asked about separately, nor for
        // what needs a one-time code.
        let waiting = self.services.approvals.waiting();
        let questions: Vec<(&str, &str)> = waiting
            .iter()
            .filter(|pending| asks_for_approval(&outcome, &pending.id))
            .filter(|pending| {
                !pending.needs_code && (!pending.is_for_owner || pending.asker.role == Role::Owner)
            })
            .map(|pending| (pending.id.as_str(), pending.text_for_asker()))
            .collect();
        let mut lines = commands::postscript(&self.services.agent, &self.settings, to);
        if to.in_group && self.settings.mention_only && !self.outbox.capabilities.buttons {
            lines.extend(
                questions
                    .iter()
                    .map(|(id, _)| ChatNotice::VerdictNeedsMention { id }.words()),
            );
        }
        let files = files_of(&outcome);
        let mut text = outcome.text;
        text.extend(lines.iter().flat_map(|line| ["\n", line]));
        self.outbox.finish_turn(
            turn,
            to,
            ChatReply {
                text,
                questions: &questions,
                files,
            },
        );
    }

    /// Logs a message that is too old to act on, and tells its sender.
    fn skip(&self, message: &IncomingMessage, conversation: String) {
        log::warn!(
            "{}: skipped a message that was {} old (for {conversation})",
            self.settings.name,
            show(message.age)
        );
        let mut notices = lock(&self.skip_notices);
        let now = Moment::now();
        notices.retain(|(_, at)| now.since(*at) < BETWEEN_SKIP_NOTICES);
        if notices.iter().all(|(told, _)| *told != conversation)
            || self.services.agent.is_urgent(&message.text)
        {
            notices.push((conversation, now));
            let notice = ChatNotice::Skipped {
                text: &message.text,
                age: message.age,
                max_age: self.settings.max_age,
            };
            self.say(message, &notice.words());
        }
    }

    /// The message's text with what it quotes and attaches, each marked as untrusted. `None` if it had only
    /// attachments, and none could be read.
    fn full_text(&self, message: &IncomingMessage, urgent: bool) -> Option<String> {
        let mut text = message.text.clone();
        if urgent || text.starts_with('/') {
            return Some(text);
        }
        if let Some(quoted) = &message.quoted {
            text += &format!("\n\n{}", fence("a quoted message", quoted));
        }
        for (index, attachment) in message.attachments.iter().enumerate() {
            let name = &attachment.name;
            match self.read_attachment(attachment, index) {
                Ok(content) => {
                    let source = format!("the attachment {}", quoted(name));
                    text += &format!("\n\n{}", fence(&source, &content));
                }
                Err(ref problem) => self.say(
                    message,
                    &ChatNotice::AttachmentNotRead { name, problem }.words(),
                ),
            }
        }
        (!text.is_empty() || message.attachments.is_empty()).then(|| text.trim().into())
    }

    fn read_attachment(
        &self,
        attachment: &Attachment,
        index: usize,
    ) -> Result<String, AttachmentProblem> {
        let over_limits = AttachmentProblem::OverLimits {
            most_files: MOST_ATTACHMENTS,
            largest: LARGEST_ATTACHMENT,
        };
        if index >= MOST_ATTACHMENTS || attachment.bytes > LARGEST_ATTACHMENT {
            return Err(over_limits);
        }
        let bytes = (self.fetch)(attachment)
            .map_err(|error| AttachmentProblem::Download(error.text().into()))?;
        match String::from_utf8(bytes) {
            Ok(text) if text.len() as u64 <= LARGEST_ATTACHMENT && !text.contains('\0') => Ok(text),
            _ => Err(over_limits),
        }
    }
}

/// Whether the approval `id` was raised by this reply, and not by an earlier one.
fn asks_for_approval(outcome: &Outcome, id: &str) -> bool {
    let is_it = |entry: &Json| entry["pending"]["id"] == id;
    is_it(&outcome.json) || list(&outcome.json["actions"]).iter().any(is_it)
}

fn files_of(outcome: &Outcome) -> Vec<ReplyFile> {
    let file = |entry: &Json| ReplyFile {
        name: text(&entry["name"]).into(),
        path: text(&entry["path"]).into(),
        mime: entry["mime"]
            .as_str()
            .unwrap_or("application/octet-stream")
            .into(),
        bytes: entry["bytes"].as_u64().unwrap_or(0),
    };
    list(&outcome.json["files"]).iter().map(file).collect()
}
