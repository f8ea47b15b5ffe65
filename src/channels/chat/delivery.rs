//! The thread that sends: replies from the outbox, alerts from the backlog, and requests for the owners' approval.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::conversation::recipient_of;
use super::outbox::{ChatOutbox, DeliveryTask};
use super::outgoing::{MessageSlot, Outgoing, OutgoingContent, Recipient, ReplyFile};
use super::settings::ChatSettings;
use super::{Adapter, ChatError, ChatLocation, OutgoingFile};
use crate::base::sync::{lock, spawn};
use crate::channels::backlog::{Backlog, PendingAlert};
use crate::channels::{Health, Services};
use crate::commands::Approvals;
use crate::events::Event;
use crate::messages::Words;
use crate::messages::chat::{ChatAlert, ChatNotice, UploadLimit};
use crate::policy::Role;

/// A file that cannot get through must not hold up the alerts behind it.
const MOST_UPLOAD_RETRIES: u32 = 2;

/// A message that was sent with buttons. They are removed once its approval no longer waits.
struct ApprovalMessage {
    approval: String,
    location: ChatLocation,
    message_id: String,
    text: String,
}

struct DeliveryWorker {
    settings: ChatSettings,
    approvals: Arc<Approvals>,
    adapter: Arc<dyn Adapter>,
    outbox: Arc<ChatOutbox>,
    backlog: Arc<Backlog>,
    health: Arc<Health>,
    /// The number of the alert whose messages are in the outbox.
    current_alert: Option<u64>,
    /// Users, each with the id of their private chat.
    direct_chats: Vec<(String, String)>,
    approval_messages: Vec<ApprovalMessage>,
    /// The waiting approvals that the owners have been asked about.
    put_to_owners: Vec<String>,
    /// The chats that their last alert did not reach, and why.
    unreached: Vec<(String, String)>,
    /// The last failure that was logged, so that its retries are not.
    last_problem: String,
}

/// Starts the thread, and returns the backlog from which it takes this account's alerts.
pub fn start(
    settings: &ChatSettings,
    services: &Services,
    adapter: Arc<dyn Adapter>,
    outbox: Arc<ChatOutbox>,
    health: Arc<Health>,
) -> io::Result<Arc<Backlog>> {
    let backlog = services.lasting.backlogs.of(&settings.name, services);
    backlog.rewind();
    follow_events(settings.clone(), services, backlog.clone(), outbox.clone());
    let mut worker = DeliveryWorker {
        settings: settings.clone(),
        approvals: services.approvals.clone(),
        adapter,
        outbox,
        backlog: backlog.clone(),
        health,
        current_alert: None,
        direct_chats: Vec::new(),
        approval_messages: Vec::new(),
        put_to_owners: Vec::new(),
        unreached: Vec::new(),
        last_problem: String::new(),
    };
    spawn("chat-send", move || worker.run())?;
    Ok(backlog)
}

/// Adds the rules' notifications and the schedules' reports for this account to its backlog, which hears alerts by itself.
fn follow_events(
    settings: ChatSettings,
    services: &Services,
    backlog: Arc<Backlog>,
    outbox: Arc<ChatOutbox>,
) {
    let closing = services.closing.clone();
    services.bus.listen(move |event| {
        let is_open = !*closing.borrow();
        match event {
            // A rule's event with a device reports a firing, of which there are many. One without is a notification.
            Event::Rule {
                device: None,
                channel,
                ..
            } if is_open && channel.is_none_or(|only| only == settings.service) => {
                backlog.keep(event)
            }
            Event::Report { to, .. }
                if is_open && (to == settings.service || recipient_of(&settings, to).is_some()) =>
            {
                backlog.keep(event)
            }
            // Such a notice may mean that a request now waits for an owner's approval.
            Event::Notice { device: None, .. } => outbox.request_review(),
            _ => {}
        }
        is_open
    });
}

impl DeliveryWorker {
    fn run(&mut self) {
        self.outbox.request_review();
        loop {
            match self.outbox.next_task() {
                DeliveryTask::Review => {
                    self.take_alerts();
                    self.review_approvals();
                }
                DeliveryTask::Send(message) => {
                    let error = self.send(&message).err();
                    self.report(&message, error.as_ref());
                    self.outbox.settle(message, error.as_ref());
                }
                DeliveryTask::End => return self.outbox.finished.notify_one(),
            }
        }
    }

    /// Tells the log and `status` how an attempt to send went.
    fn report(&mut self, message: &Outgoing, error: Option<&ChatError>) {
        let chat = message.to.chat();
        let problem = error.map(|error| {
            let result = match error {
                ChatError::Refused(_) if message.asker.is_some() => "goes to its asker in private",
                ChatError::Refused(_) => "was dropped",
                _ => "has to wait",
            };
            let kind = if message.is_alert {
                "an alert"
            } else {
                "a message"
            };
            format!(
                "{}: {kind} to {chat} {result}: {}",
                self.settings.name,
                error.text()
            )
        });
        // Whoever gets no alerts cannot know that they are missing any, so `status` says it until a message reaches them.
        if message.is_alert || problem.is_none() {
            self.unreached.retain(|(other, _)| other != chat);
            if let Some(problem) = &problem {
                self.unreached.push((chat.into(), problem.clone()));
            }
            let problems = self.unreached.iter().map(|(_, problem)| problem.as_str());
            lock(&self.health.facts).insert("undelivered".into(), problems.collect());
        }
        match problem {
            None => self.last_problem.clear(),
            Some(problem) if message.is_progress() || problem == self.last_problem => {}
            Some(problem) => {
                log::warn!("{problem}");
                self.last_problem = problem;
            }
        }
    }

    /// Moves alerts from the backlog to the outbox, one at a time. Each stays in the backlog, and so outlives a restart,
    /// until all of its recipients have it.
    fn take_alerts(&mut self) {
        // A reload starts a new worker on the same backlog while the old one may still be sending. They share this
        // counter, so that the old worker cannot mark as delivered an alert that the new one has taken.
        static NUMBER: AtomicU32 = AtomicU32::new(0);
        while !self.outbox.holds_an_alert() {
            if let Some(number) = self.current_alert.take() {
                self.backlog.delivered(number);
            }
            if self.outbox.is_closing() {
                return;
            }
            let number = NUMBER.fetch_add(1, Ordering::Relaxed).into();
            let Some(alert) = self.backlog.next_pending(number) else {
                return;
            };
            self.current_alert = Some(number);
            let shown = ChatAlert {
                text: &alert.text,
                is_warning: alert.is_warning,
                age: alert.age,
                dropped: alert.dropped,
            };
            for to in self.recipients(&alert) {
                let mut messages =
                    self.outbox
                        .compose(&to, &shown.words(), None, MessageSlot::default());
                for message in &mut messages {
                    message.is_alert = true;
                }
                self.outbox.enqueue(messages);
            }
        }
    }

    /// Everybody in `alerts`, or the one conversation that a report is for. Nobody gets both a report and the alert that
    /// says the same.
    fn recipients(&self, alert: &PendingAlert) -> Vec<Recipient> {
        let recipient = |id: &String| match self.settings.role_of(id) {
            Some(_) => Recipient::Person(id.clone()),
            None => Recipient::Location(ChatLocation::of_chat(id)),
        };
        let subscribers: Vec<Recipient> = self.settings.alerts.iter().map(recipient).collect();
        let mut recipients = match alert.report_to.as_deref() {
            Some(conversation) if conversation != self.settings.service => {
                recipient_of(&self.settings, conversation)
                    .into_iter()
                    .collect()
            }
            _ => subscribers.clone(),
        };
        if alert.repeats_an_alert {
            recipients.retain(|to| !subscribers.contains(to));
        }
        recipients
    }

    /// Takes the buttons off the approvals that are settled, and asks the owners about new ones that only they can give.
    fn review_approvals(&mut self) {
        let waiting = self.approvals.waiting();
        let waits = |id: &str| waiting.iter().any(|pending| pending.id == id);
        for settled in self
            .approval_messages
            .extract_if(.., |message| !waits(&message.approval))
        {
            // A draft is an edit with no buttons.
            let edit = OutgoingContent::Draft(settled.text, Arc::new(settled.message_id.into()));
            self.outbox.enqueue(vec![Outgoing::new(
                Recipient::Location(settled.location),
                edit,
            )]);
        }
        self.put_to_owners.retain(|id| waits(id));
        for pending in &waiting {
            let needs_an_owner = pending.is_for_owner && pending.asker.role < Role::Owner;
            if !needs_an_owner || self.put_to_owners.contains(&pending.id) {
                continue;
            }
            let question = ChatNotice::OwnerApproval {
                id: &pending.id,
                asker: &pending.asker.conversation,
                needs_code: pending.needs_code,
                request: &pending.text(),
            };
            // A button cannot give a one-time code.
            let buttons = (!pending.needs_code).then_some(pending.id.as_str());
            for owner in self.settings.with_role(Role::Owner) {
                let to = Recipient::Person(owner);
                self.outbox.enqueue(self.outbox.compose(
                    &to,
                    &question.words(),
                    buttons,
                    MessageSlot::default(),
                ));
            }
            self.put_to_owners.push(pending.id.clone());
        }
    }

    fn locate(&mut self, recipient: &Recipient) -> Result<ChatLocation, ChatError> {
        let user = match recipient {
            Recipient::Location(location) => return Ok(location.clone()),
            Recipient::Person(user) => user,
        };
        if let Some((_, chat)) = self.direct_chats.iter().find(|(known, _)| known == user) {
            return Ok(ChatLocation::of_chat(chat));
        }
        let chat = self.adapter.direct_chat(user)?;
        self.direct_chats.push((user.clone(), chat.clone()));
        Ok(ChatLocation::of_chat(chat))
    }

    fn send(&mut self, message: &Outgoing) -> Result<(), ChatError> {
        let location = self.locate(&message.to)?;
        match &message.content {
            OutgoingContent::Text {
                text,
                approval,
                replaces,
            } => {
                let message_id =
                    self.edit_or_send(&location, text, approval.as_deref(), replaces)?;
                if let Some(approval) = approval.clone() {
                    self.approval_messages.push(ApprovalMessage {
                        approval,
                        location,
                        message_id,
                        text: text.clone(),
                    });
                }
                Ok(())
            }
            OutgoingContent::Draft(text, slot) => match slot.get() {
                Some(message_id) => self.adapter.edit(&location, message_id, text, None),
                None => {
                    let _ = slot.set(self.adapter.send(&location, text, None)?);
                    Ok(())
                }
            },
            OutgoingContent::File(file) => match self.upload(&location, file) {
                retry @ Err(ChatError::Temporary(_)) if message.failures < MOST_UPLOAD_RETRIES => {
                    retry
                }
                Err(ChatError::Temporary(reason) | ChatError::Refused(reason)) => {
                    let notice = ChatNotice::FileNotSent {
                        name: &file.name,
                        reason: &reason,
                    };
                    self.outbox.say(message.to.clone(), &notice.words());
                    Err(ChatError::Refused(reason))
                }
                other => other,
            },
            OutgoingContent::Typing => self.adapter.show_typing(&location),
            OutgoingContent::Acknowledgement(press) => self.adapter.acknowledge(press),
        }
    }

    /// Puts `text` in place of its draft if there is one, and returns the id of the message that now holds it.
    fn edit_or_send(
        &self,
        location: &ChatLocation,
        text: &str,
        approval: Option<&str>,
        draft: &MessageSlot,
    ) -> Result<String, ChatError> {
        if let Some(message_id) = draft.get() {
            match self.adapter.edit(location, message_id, text, approval) {
                // Somebody may have deleted the draft.
                Err(ChatError::Refused(_)) => {}
                edited => return edited.map(|()| message_id.clone()),
            }
        }
        self.adapter.send(location, text, approval)
    }

    fn upload(&self, to: &ChatLocation, file: &ReplyFile) -> Result<(), ChatError> {
        let largest = self.outbox.capabilities.largest_file;
        if file.bytes >= largest {
            let limit = UploadLimit {
                service: self.settings.service,
                largest,
            };
            return Err(ChatError::Refused(limit.words()));
        }
        let content =
            std::fs::read(&file.path).map_err(|error| ChatError::Refused(error.to_string()))?;
        self.adapter.send_file(
            to,
            &OutgoingFile {
                name: file.name.clone(),
                mime: file.mime.clone(),
                content,
            },
        )
    }
}
