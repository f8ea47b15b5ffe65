//! The thread that sends: replies from the outbox, alerts from the backlog, and requests for the owners' approval.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::Value as Json;

use super::dispatcher::whereabouts;
use super::outbox::{ChatOutbox, DeliveryTask};
use super::outgoing::{MessageSlot, Outgoing, OutgoingContent, Recipient};
use super::settings::ChatSettings;
use super::{Adapter, ChatError, ChatLocation, OutgoingFile, api};
use crate::agent::Agent;
use crate::base::duration::show;
use crate::base::sync::{lock, spawn};
use crate::base::text::counted;
use crate::channels::backlog::Backlog;
use crate::channels::{Health, Services};
use crate::events::Event;
use crate::policy::Role;

/// An alert that is later than this says so.
const LATE_S: u64 = 60;
/// A file that cannot get through must not hold up the alerts behind it.
const MOST_UPLOAD_RETRIES: u32 = 2;

/// A message whose buttons go when its request no longer waits.
struct ApprovalMessage {
    approval: String,
    place: ChatLocation,
    message: String,
    text: String,
}

struct DeliveryWorker {
    settings: ChatSettings,
    agent: Arc<Agent>,
    adapter: Arc<dyn Adapter>,
    outbox: Arc<ChatOutbox>,
    backlog: Arc<Backlog>,
    health: Arc<Health>,
    /// The number of the alert whose letters are in the outbox.
    alert: Option<u64>,
    direct_chats: Vec<(String, String)>,
    asked: Vec<ApprovalMessage>,
    put_to_owners: Vec<String>,
    /// The chats that their last alert did not reach, and why.
    unreached: Vec<(String, String)>,
    last_problem: String,
}

pub fn start(
    settings: &ChatSettings,
    services: &Services,
    adapter: Arc<dyn Adapter>,
    outbox: Arc<ChatOutbox>,
    health: Arc<Health>,
) -> io::Result<Arc<Backlog>> {
    let backlog = services.backlogs.of(settings.name.as_str(), services);
    backlog.rewind();
    let (kept, waker, ended, own) = (
        backlog.clone(),
        outbox.clone(),
        services.closing.clone(),
        settings.clone(),
    );
    services.bus.listen(move |event| {
        let is_open = !*ended.borrow();
        match event {
            // With no device, it is what a rule has to say, and not one of its many firings.
            Event::Rule {
                device: None,
                channel,
                ..
            } if is_open && channel.is_none_or(|only| only == own.service) => kept.keep(event),
            Event::Report { to, .. }
                if is_open && (to == own.service || whereabouts(&own, to).is_some()) =>
            {
                kept.keep(event)
            }
            // It may be that a request needs an owner.
            Event::Notice { device: None, .. } => waker.nudge(),
            _ => {}
        }
        is_open
    });
    let (settings, agent) = (settings.clone(), services.agent.clone());
    let (alert, direct_chats, asked, put_to_owners, unreached, last_problem) = Default::default();
    let mut delivery = DeliveryWorker {
        settings,
        agent,
        adapter,
        outbox,
        backlog: backlog.clone(),
        health,
        alert,
        direct_chats,
        asked,
        put_to_owners,
        unreached,
        last_problem,
    };
    spawn("chat-send", move || delivery.run()).map(|()| backlog)
}

impl DeliveryWorker {
    fn run(&mut self) {
        self.outbox.nudge();
        loop {
            match self.outbox.next() {
                DeliveryTask::Review => {
                    self.take_alerts();
                    self.review_approvals();
                }
                DeliveryTask::Send(letter) => {
                    let fault = self.send(&letter).err();
                    self.report(&letter, fault.as_ref());
                    self.outbox.settle(letter, fault.as_ref());
                }
                DeliveryTask::End => return self.outbox.finished.notify_one(),
            }
        }
    }

    fn report(&mut self, letter: &Outgoing, fault: Option<&ChatError>) {
        let (name, chat) = (self.settings.name.as_str(), letter.to.chat());
        let problem = fault.map(|fault| {
            let fate = match fault {
                ChatError::Refused(_) if letter.asker.is_some() => "goes to its asker in private",
                ChatError::Refused(_) => "was dropped",
                _ => "has to wait",
            };
            let kind = if letter.is_alert {
                "an alert"
            } else {
                "a message"
            };
            format!("{name}: {kind} to {chat} {fate}: {}", fault.text())
        });
        // Whoever gets no alerts cannot know that they are missing any, so `status` says it until a message reaches them.
        if letter.is_alert || problem.is_none() {
            self.unreached.retain(|(other, _)| other != chat);
            self.unreached
                .extend(problem.clone().map(|problem| (chat.into(), problem)));
            let problems = self.unreached.iter().map(|(_, problem)| problem.as_str());
            lock(&self.health.facts).insert("undelivered".into(), problems.collect());
        }
        match problem {
            None => self.last_problem.clear(),
            Some(problem) if letter.is_for_show() || problem == self.last_problem => {}
            Some(problem) => {
                log::warn!("{problem}");
                self.last_problem = problem;
            }
        }
    }

    /// One alert at a time, so that the backlog holds the rest, and holds this one until everybody has it.
    fn take_alerts(&mut self) {
        // Not started afresh by a reload, so that the old courier's last word cannot clear what the new one has taken.
        static NUMBER: AtomicU32 = AtomicU32::new(0);
        while !self.outbox.holds_an_alert() {
            self.alert
                .take()
                .into_iter()
                .for_each(|number| self.backlog.delivered(number));
            let number = NUMBER.fetch_add(1, Ordering::Relaxed).into();
            let Some(alert) = (!self.outbox.is_closing())
                .then(|| self.backlog.next(number))
                .flatten()
            else {
                return;
            };
            self.alert = Some(number);
            for to in self.audience(&alert) {
                let mut letters =
                    self.outbox
                        .letters(&to, &wording(&alert), None, MessageSlot::default());
                letters.iter_mut().for_each(|letter| letter.is_alert = true);
                self.outbox.post(letters);
            }
        }
    }

    fn audience(&self, alert: &Json) -> Vec<Recipient> {
        let target = |id: &String| match self.settings.role_of(id) {
            Some(_) => Recipient::Person(id.clone()),
            None => Recipient::Location(ChatLocation {
                chat: id.clone(),
                ..ChatLocation::default()
            }),
        };
        let usual: Vec<Recipient> = self.settings.alerts.iter().map(target).collect();
        let is_told = |to: &Recipient| alert["alerted"] == true && usual.contains(to);
        match alert["to"]
            .as_str()
            .filter(|to| *to != self.settings.service)
        {
            Some(conversation) => whereabouts(&self.settings, conversation)
                .into_iter()
                .filter(|to| !is_told(to))
                .collect(),
            None if alert["alerted"] == true => Vec::new(),
            None => usual,
        }
    }

    fn review_approvals(&mut self) {
        let waiting = self.agent.controls.approvals.waiting();
        let waits = |id: &str| waiting.iter().any(|pending| pending.id == id);
        for ApprovalMessage {
            place,
            message,
            text,
            ..
        } in self.asked.extract_if(.., |asked| !waits(&asked.approval))
        {
            self.outbox.post(vec![Outgoing::new(
                Recipient::Location(place),
                OutgoingContent::Draft(text, Arc::new(message.into())),
            )]);
        }
        self.put_to_owners.retain(|id| waits(id));
        for pending in waiting
            .iter()
            .filter(|pending| pending.for_owner && pending.asker.role < Role::Owner)
        {
            if self.put_to_owners.contains(&pending.id) {
                continue;
            }
            let (id, asker) = (&pending.id, &pending.asker.conversation);
            let (code, buttons) = if pending.coded {
                (" CODE", None)
            } else {
                ("", Some(id.as_str()))
            };
            // The request comes last, as it may end in a listing that nothing must seem a part of.
            let text = format!(
                "? This needs your approval, for {asker}: /approve {id}{code} or /deny {id}\n{}",
                pending.text
            );
            for owner in self.settings.with_role(Role::Owner) {
                self.outbox.post(self.outbox.letters(
                    &Recipient::Person(owner),
                    &text,
                    buttons,
                    MessageSlot::default(),
                ));
            }
            self.put_to_owners.push(id.clone());
        }
    }

    fn place_of(&mut self, target: &Recipient) -> Result<ChatLocation, ChatError> {
        let user = match target {
            Recipient::Location(place) => return Ok(place.clone()),
            Recipient::Person(user) => user,
        };
        if self.direct_chats.iter().all(|(known, _)| known != user) {
            self.direct_chats
                .push((user.clone(), self.adapter.direct_chat(user)?));
        }
        let chat = self
            .direct_chats
            .iter()
            .find(|(known, _)| known == user)
            .map(|(_, chat)| chat.clone());
        Ok(ChatLocation {
            chat: chat.unwrap_or_default(),
            ..ChatLocation::default()
        })
    }

    fn send(&mut self, letter: &Outgoing) -> Result<(), ChatError> {
        let place = self.place_of(&letter.to)?;
        match &letter.content {
            OutgoingContent::Text {
                text,
                approval,
                replaces,
            } => {
                let edit = |message: &String| {
                    self.adapter
                        .edit(&place, message, text, approval.as_deref())
                        .map(|()| message.clone())
                };
                let message = match replaces.get().map(edit) {
                    // Somebody may have deleted the draft.
                    None | Some(Err(ChatError::Refused(_))) => {
                        self.adapter.send(&place, text, approval.as_deref())?
                    }
                    Some(edited) => edited?,
                };
                self.asked
                    .extend(approval.clone().map(|approval| ApprovalMessage {
                        approval,
                        place,
                        message,
                        text: text.clone(),
                    }));
                Ok(())
            }
            OutgoingContent::Draft(text, slot) => match slot.get() {
                Some(message) => self.adapter.edit(&place, message, text, None),
                None => self
                    .adapter
                    .send(&place, text, None)
                    .map(|message| drop(slot.set(message))),
            },
            OutgoingContent::File(file) => match self.upload(&place, file) {
                Err(ChatError::Temporary(reason)) if letter.failures < MOST_UPLOAD_RETRIES => {
                    Err(ChatError::Temporary(reason))
                }
                Err(ChatError::Temporary(reason) | ChatError::Refused(reason)) => {
                    let text = format!(
                        "The file {} was not sent: {reason}.",
                        api::text(&file["name"])
                    );
                    self.outbox.say(letter.to.clone(), &text);
                    Err(ChatError::Refused(reason))
                }
                other => other,
            },
            OutgoingContent::Typing => self.adapter.show_typing(&place),
            OutgoingContent::Acknowledgement(press) => self.adapter.acknowledge(press),
        }
    }

    fn upload(&self, to: &ChatLocation, file: &Json) -> Result<(), ChatError> {
        let (name, largest) = (self.settings.service, self.outbox.can.largest_file);
        if file["bytes"].as_u64().unwrap_or(0) >= largest {
            let limit = if largest == 0 {
                "no files".into()
            } else {
                format!("files under {} MB", largest / 1_000_000)
            };
            return Err(ChatError::Refused(format!("{name} takes {limit}")));
        }
        let content = std::fs::read(api::text(&file["path"]))
            .map_err(|error| ChatError::Refused(error.to_string()))?;
        let mime = file["mime"]
            .as_str()
            .unwrap_or("application/octet-stream")
            .into();
        self.adapter.send_file(
            to,
            &OutgoingFile {
                name: api::text(&file["name"]).into(),
                mime,
                content,
            },
        )
    }
}

fn wording(alert: &Json) -> String {
    let mut text = format!(
        "{}{}",
        if alert["type"] == "alert" { "⚠ " } else { "" },
        api::text(&alert["text"])
    );
    match alert["age_s"].as_u64() {
        Some(age) if age < LATE_S => {}
        Some(age) => {
            text += &format!(
                "\n(This is from {} ago, and could not be sent sooner.)",
                show(Duration::from_secs(age))
            )
        }
        None => text += "\n(This is from before a restart, and could not be sent sooner.)",
    }
    if let Some(dropped) = alert["dropped"].as_u64() {
        text += &format!(
            "\n({} of this kind came before it.)",
            counted(dropped as usize, "alert")
        );
    }
    text
}
