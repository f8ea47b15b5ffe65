//! What arrives. The thread that polls the broker only sorts it; workers do whatever can wait for the disk.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};

use serde_json::{Value as Json, json};

use super::outbox::Outbox;
use super::payload::{self, Command};
use crate::agent::{Agent, Answers, Claim, Reply, Request, SetRequest, Taken, is_urgent};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::{Outcome, Progress, Update};
use crate::base::sync::spawn;
use crate::base::text::json_text;
use crate::channels::Services;
use crate::events::Event;
use crate::events::News;
use crate::policy::{Role, Sender};

const QUEUE: usize = 256;
const BUSY: &str = "Pinward is busy with a flood of messages; send this again later";
const REUSED: &str = "this id was used for another request within ten minutes, so this one was not run; send it with a new id";

struct Letter {
    id: Option<Json>,
    command: Command,
    asked_at: Moment,
}

/// A request's id, and the key of its answer.
struct Ticket {
    id: Json,
    key: String,
}

struct Desk {
    agent: Arc<Agent>,
    answers: Arc<Answers>,
    outbox: Arc<Outbox>,
    role: Role,
    /// The only bot that may be asked, if the config names one.
    bot: Option<String>,
}

/// Three queues, so that a flood of questions delays no `set`, and neither delays a stop.
pub struct Inbox {
    desk: Arc<Desk>,
    stops: SyncSender<Letter>,
    sets: SyncSender<Letter>,
    asks: SyncSender<Letter>,
    /// The ids of stops that have acted, and wait to be told how that went.
    stop_reports: SyncSender<Json>,
}

impl Inbox {
    pub fn start(
        services: &Services,
        role: Role,
        bot: Option<String>,
        outbox: Arc<Outbox>,
    ) -> io::Result<Self> {
        let desk = Arc::new(Desk {
            agent: services.agent.clone(),
            answers: services.answers.clone(),
            outbox,
            role,
            bot,
        });
        let worker = |name| {
            let (desk, (queue, letters)) = (desk.clone(), sync_channel(QUEUE));
            spawn(name, move || {
                letters.into_iter().for_each(|letter| desk.handle(letter))
            })
            .map(|()| queue)
        };
        let (reporter, (stop_reports, ids)) = (desk.clone(), sync_channel(QUEUE));
        spawn("mqtt-stopped", move || {
            ids.into_iter().for_each(|id| reporter.report_stop(&id))
        })?;
        Ok(Self {
            stops: worker("mqtt-stop")?,
            sets: worker("mqtt-set")?,
            asks: worker("mqtt-ask")?,
            stop_reports,
            desk,
        })
    }

    /// A message on an `estop` topic. It acts here and now, whatever its id; only its answer waits. Never blocks.
    pub fn stop(&self, payload: &[u8]) {
        let (id, _) = payload::parse(None, payload);
        if let Err(reason) = self
            .desk
            .sender(None)
            .require(Role::Member, "use the emergency stop")
        {
            return self.desk.refuse(id.as_ref(), None, reason);
        }
        self.desk.agent.emergency_stop("mqtt");
        if let Some(id) = id
            && let Err(TrySendError::Full(id)) = self.stop_reports.try_send(id)
        {
            let text =
                "Emergency stop. Pinward is too busy to say whether every output has confirmed it.";
            self.desk
                .outbox
                .reply(Some(&id), Outcome::from(Reply::failed(text)).json);
        }
    }

    /// Any other command. `topic` is below the node's prefix. Never blocks.
    pub fn receive(&self, topic: &str, payload: &[u8], retained: bool, asked_at: Moment) {
        if payload.trim_ascii().is_empty() {
            return;
        }
        if retained {
            return log::warn!(
                "mqtt: ignored a retained message on {topic}; publish commands without the retain flag"
            );
        }
        let device = topic
            .strip_prefix("device/")
            .and_then(|rest| rest.strip_suffix("/set"));
        let (id, command) = match payload::parse(device, payload) {
            (id, Ok(command)) => (id, command),
            (id, Err(reason)) => return self.desk.refuse(id.as_ref(), device, reason),
        };
        let queue = match &command {
            Command::Ask { text, .. } if is_urgent(text) => &self.stops,
            Command::Ask { .. } => &self.asks,
            Command::Set {
                flaw: Some(reason), ..
            } if !self.desk.is_towards_safety(&command) => {
                return self.desk.refuse(id.as_ref(), device, reason.clone());
            }
            Command::Set { .. } => &self.sets,
        };
        let Err(TrySendError::Full(letter)) = queue.try_send(Letter {
            id,
            command,
            asked_at,
        }) else {
            return;
        };
        // Going to the safe state is never refused. What it overtakes is older, so the gate will not let that undo it.
        let overflow = if self.desk.is_towards_safety(&letter.command) {
            self.stops.try_send(letter)
        } else {
            Err(TrySendError::Full(letter))
        };
        if let Err(TrySendError::Full(letter)) = overflow {
            self.desk.refuse(letter.id.as_ref(), device, BUSY.into());
        }
    }

    /// For a message that was too large even to be read.
    pub fn refuse_unread(&self, reason: String) {
        self.desk.refuse(None, None, reason);
    }
}

impl Desk {
    fn sender(&self, conversation: Option<&str>) -> Sender {
        Sender::new("mqtt", conversation, self.role)
    }

    fn is_towards_safety(&self, command: &Command) -> bool {
        matches!(command, Command::Set { device, value, hold, .. } if self.agent.is_towards_safety(SetRequest { device, value, hold: *hold }))
    }

    fn record_refusal(&self, device: Option<&str>, reason: &str) {
        self.sender(None)
            .audit(crate::policy::audit::Kind::Refusal, reason);
        self.agent.controls.bus.emit(Event::Refused {
            device: device.map(String::from),
            news: News::Text(reason.into()),
        });
    }

    fn refuse(&self, id: Option<&Json>, device: Option<&str>, reason: String) {
        self.record_refusal(device, &reason);
        if id.is_some() || device.is_none() {
            self.outbox
                .reply(id, Outcome::from(Reply::failed(reason)).json);
        }
    }

    fn report_stop(&self, id: &Json) {
        let outcome = self.agent.after_emergency_stop();
        let reply = if outcome.ok {
            Reply::plain(outcome.text)
        } else {
            Reply::failed(outcome.text)
        };
        self.outbox.reply(Some(id), Outcome::from(reply).json);
    }

    fn finish(&self, ticket: Option<&Ticket>, answer: &Json) {
        for _ in 0..ticket.map_or(1, |ticket| self.answers.settle(&ticket.key, answer)) {
            self.outbox
                .reply(ticket.map(|ticket| &ticket.id), answer.clone());
        }
    }

    /// `None` if it must not run. It has then been answered, or will be with its twin.
    fn claim(&self, id: Json, command: &Command, urgent: bool) -> Option<Ticket> {
        let (mut key, fingerprint) = (format!("mqtt/{}", json_text(&id)), command.fingerprint());
        let claim = match self
            .answers
            .claim_or_rekey(&mut key, &fingerprint, urgent, &|| self.makes_safe(command))
        {
            Ok(claim) => claim,
            Err(Taken::Answered(mut first) | Taken::Perhaps(mut first)) => {
                self.record_refusal(command.device(), REUSED);
                first["error"] = REUSED.into();
                Claim::Answered(first)
            }
            Err(Taken::AtWork) => {
                self.refuse(Some(&id), command.device(), REUSED.into());
                return None;
            }
        };
        match claim {
            Claim::New => return Some(Ticket { id, key }),
            Claim::InProgress => {}
            Claim::Answered(answer) => self.outbox.reply(Some(&id), answer),
        }
        None
    }

    /// As [`Self::is_towards_safety`], but in words too, which the thread that polls has no time for.
    fn makes_safe(&self, command: &Command) -> bool {
        matches!(command, Command::Ask { text, .. } if self.agent.only_makes_safe(text))
            || self.is_towards_safety(command)
    }

    fn handle(
        self: &Arc<Self>,
        Letter {
            id,
            command,
            asked_at,
        }: Letter,
    ) {
        let urgent = matches!(&command, Command::Ask { text, .. } if is_urgent(text));
        // What is run must not lose its reply. "Busy" takes next to no room.
        let is_answered = id.is_some() || command.device().is_none();
        if is_answered && !urgent && self.outbox.is_short_of_room() && !self.makes_safe(&command) {
            return self.refuse(id.as_ref(), command.device(), BUSY.into());
        }
        let ticket = match id.map(|id| self.claim(id, &command, urgent)) {
            Some(None) => return,
            claimed => claimed.flatten(),
        };
        match command {
            Command::Set {
                device,
                value,
                hold,
                overrides,
                ..
            } => {
                let wish = SetRequest {
                    device: &device,
                    value: &value,
                    hold,
                };
                let reply = self.agent.set(self.sender(None), asked_at, wish, overrides);
                if ticket.is_some() {
                    self.finish(ticket.as_ref(), &Outcome::from(reply).json);
                }
            }
            Command::Ask { bot: Some(bot), .. }
                if !urgent && self.bot.as_ref().is_some_and(|only| *only != bot) =>
            {
                let reason = "this node's mqtt.bot names another bot; leave \"bot\" out";
                self.finish(ticket.as_ref(), &Outcome::from(Reply::failed(reason)).json);
            }
            Command::Ask {
                text,
                conversation,
                bot,
            } => {
                let sender = self
                    .sender(conversation.as_deref())
                    .to_bot(self.bot.as_deref().or(bot.as_deref()));
                let desk = self.clone();
                let respond = move |update| match update {
                    Update::Done(outcome) => desk.finish(ticket.as_ref(), &outcome.json),
                    Update::Progress(Progress::Notice(text)) => {
                        let id = ticket.as_ref().map(|ticket| &ticket.id);
                        desk.outbox
                            .send("event", &json!({"type": "notice", "id": id, "text": text}))
                    }
                    Update::Progress(_) => {}
                };
                self.agent.submit(
                    Request {
                        sender,
                        text,
                        asked_at,
                    },
                    Cancel::default(),
                    Box::new(respond),
                );
            }
        }
    }
}
