//! What arrives from the broker, translated into commands and messages for the agent. The thread that polls the broker
//! only sorts it; workers do whatever can wait for the disk.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};

use serde_json::{Value as Json, json};

use super::outbox::Outbox;
use super::payload::{self, MqttRequest};
use crate::agent::UserMessage;
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::{Outcome, Progress, Update};
use crate::base::sync::spawn;
use crate::base::text::json_text;
use crate::channels::Services;
use crate::channels::idempotency::{Claim, Taken};
use crate::commands::{Command, Reply, RequestContext, Response};
use crate::events::{Event, News};
use crate::messages::{self, Words};
use crate::policy::audit::Kind;
use crate::policy::{AskedBy, Role, Sender};

const QUEUE: usize = 256;
const BUSY: &str = "Pinward is busy with a flood of messages; send this again later";
const REUSED: &str = "this id was used for another request within ten minutes, so this one was not run; send it with a new id";

/// A request that waits for its worker.
struct Queued {
    id: Option<Json>,
    request: MqttRequest,
    asked_at: Moment,
}

/// A request's id, and the key under which its answer is stored.
struct Ticket {
    id: Json,
    key: String,
}

/// Runs requests, and publishes their replies.
struct Worker {
    services: Services,
    outbox: Arc<Outbox>,
    /// The config's `mqtt.role`.
    role: Role,
    /// The only bot that may be asked, if the config names one.
    bot: Option<String>,
}

/// It has three queues, so that a flood of questions delays no `set`, and neither delays a stop.
pub struct Inbox {
    worker: Arc<Worker>,
    stops: SyncSender<Queued>,
    sets: SyncSender<Queued>,
    asks: SyncSender<Queued>,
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
        let worker = Arc::new(Worker {
            services: services.clone(),
            outbox,
            role,
            bot,
        });
        let start_queue = |name| {
            let worker = worker.clone();
            let (queue, requests) = sync_channel(QUEUE);
            spawn(name, move || {
                requests
                    .into_iter()
                    .for_each(|queued| worker.handle(queued))
            })
            .map(|()| queue)
        };
        let reporter = worker.clone();
        let (stop_reports, ids) = sync_channel(QUEUE);
        spawn("mqtt-stopped", move || {
            ids.into_iter().for_each(|id| reporter.report_stop(&id))
        })?;
        Ok(Self {
            stops: start_queue("mqtt-stop")?,
            sets: start_queue("mqtt-set")?,
            asks: start_queue("mqtt-ask")?,
            stop_reports,
            worker,
        })
    }

    /// A message on an `estop` topic. It acts here and now, whatever its id; only its answer waits. It never blocks.
    pub fn stop(&self, payload: &[u8]) {
        let worker = &self.worker;
        let (id, _) = payload::parse(None, payload);
        let mut context = RequestContext::for_command(worker.sender(None));
        if let Err(error) = worker
            .services
            .executor
            .execute(&mut context, &Command::Stop)
        {
            worker.announce_refusal(None, error.words());
            return worker.reply_failed(id.as_ref(), error.words());
        }
        if let Some(id) = id
            && let Err(TrySendError::Full(id)) = self.stop_reports.try_send(id)
        {
            worker.reply_failed(Some(&id), messages::safety::stop_not_confirmed());
        }
    }

    /// Any other request. `topic` is below the node's prefix. It never blocks.
    pub fn receive(&self, topic: &str, payload: &[u8], retained: bool, asked_at: Moment) {
        let routine = topic
            .strip_prefix("routine/")
            .and_then(|rest| rest.split_once('/'));
        // An empty message also comes when a retained one is cleared, so it may stop a routine but not start one.
        if payload.trim_ascii().is_empty() && !matches!(routine, Some((_, "stop"))) {
            return;
        }
        if retained {
            return log::warn!(
                "mqtt: ignored a retained message on {topic}; publish commands without the retain flag"
            );
        }
        let worker = &self.worker;
        let device = topic
            .strip_prefix("device/")
            .and_then(|rest| rest.strip_suffix("/set"));
        let parsed = match routine {
            Some((name, verb)) => payload::parse_for_routine(name, verb == "stop", payload),
            None => payload::parse(device, payload),
        };
        let (id, request) = match parsed {
            (id, Ok(request)) => (id, request),
            (id, Err(reason)) => return worker.refuse(id.as_ref(), device, reason),
        };
        let queue = match &request {
            MqttRequest::Ask { text, .. } if worker.services.agent.is_urgent(text) => &self.stops,
            MqttRequest::Ask { .. } => &self.asks,
            MqttRequest::Set {
                flaw: Some(reason), ..
            } if !worker.is_towards_safety(&request) => {
                return worker.refuse(id.as_ref(), device, reason.clone());
            }
            MqttRequest::Set { .. } => &self.sets,
        };
        let mut sent = queue.try_send(Queued {
            id,
            request,
            asked_at,
        });
        // Going to the safe state is never refused. What it overtakes is older, so the gate will not let that undo it.
        if let Err(TrySendError::Full(queued)) = sent {
            let is_safe = worker.is_towards_safety(&queued.request);
            sent = if is_safe {
                self.stops.try_send(queued)
            } else {
                Err(TrySendError::Full(queued))
            };
        }
        if let Err(TrySendError::Full(queued)) = sent {
            worker.refuse(queued.id.as_ref(), device, BUSY.into());
        }
    }

    /// For a message that was too large even to be read.
    pub fn refuse_unread(&self, reason: String) {
        self.worker.refuse(None, None, reason);
    }
}

impl Worker {
    fn sender(&self, conversation: Option<&str>) -> Sender {
        Sender::new("mqtt", conversation, self.role)
    }

    /// Quick enough for the thread that polls, and so it does not read an `ask`'s words.
    fn is_towards_safety(&self, request: &MqttRequest) -> bool {
        matches!(request, MqttRequest::Set { command, .. } if self.services.executor.is_towards_safety(command))
    }

    /// As [`Self::is_towards_safety`], but in words too.
    fn makes_safe(&self, request: &MqttRequest) -> bool {
        matches!(request, MqttRequest::Ask { text, .. } if self.services.agent.only_makes_safe(text))
            || self.is_towards_safety(request)
    }

    fn announce_refusal(&self, device: Option<&str>, reason: String) {
        self.services.bus.emit(Event::Refused {
            device: device.map(String::from),
            news: News::Text(reason),
        });
    }

    fn reply_failed(&self, id: Option<&Json>, reason: String) {
        self.outbox
            .reply(id, Outcome::from(Reply::failed(reason)).json);
    }

    /// For a message that never becomes a command, because it is malformed, is a repeat or finds no room.
    fn record_refusal(&self, device: Option<&str>, reason: &str) {
        self.sender(None).audit(Kind::Refusal, reason);
        self.announce_refusal(device, reason.into());
    }

    /// Records such a refusal, and replies. A `set` with no id gets no reply, as it gets none when it succeeds.
    fn refuse(&self, id: Option<&Json>, device: Option<&str>, reason: String) {
        self.record_refusal(device, &reason);
        if id.is_some() || device.is_none() {
            self.reply_failed(id, reason);
        }
    }

    fn report_stop(&self, id: &Json) {
        let mut context = RequestContext::for_command(self.sender(None));
        let reply = self
            .services
            .executor
            .present_as_reply(&mut context, Ok(Response::Stopped));
        self.outbox.reply(Some(id), Outcome::from(reply).json);
    }

    /// Publishes `answer`, once for each copy of the request that has come meanwhile.
    fn finish(&self, ticket: Option<&Ticket>, answer: &Json) {
        for _ in 0..ticket.map_or(1, |ticket| {
            self.services.lasting.answers.settle(&ticket.key, answer)
        }) {
            self.outbox
                .reply(ticket.map(|ticket| &ticket.id), answer.clone());
        }
    }

    /// `None` if the request must not run. It has then been answered, or will be together with its first copy.
    fn claim(&self, id: Json, request: &MqttRequest, is_urgent: bool) -> Option<Ticket> {
        let mut key = format!("mqtt/{}", json_text(&id));
        let answers = &self.services.lasting.answers;
        match answers.claim_or_rekey(&mut key, &request.fingerprint(), is_urgent, &|| {
            self.makes_safe(request)
        }) {
            Ok(Claim::New) => return Some(Ticket { id, key }),
            Ok(Claim::InProgress) => {}
            Ok(Claim::Answered(answer)) => self.outbox.reply(Some(&id), answer),
            Err(Taken::Answered(mut first)) => {
                self.record_refusal(request.device(), REUSED);
                first["error"] = REUSED.into();
                self.outbox.reply(Some(&id), first);
            }
            Err(Taken::AtWork) => self.refuse(Some(&id), request.device(), REUSED.into()),
        }
        None
    }

    fn handle(
        self: &Arc<Self>,
        Queued {
            id,
            request,
            asked_at,
        }: Queued,
    ) {
        let is_urgent = matches!(&request, MqttRequest::Ask { text, .. } if self.services.agent.is_urgent(text));
        // What is run must not lose its reply, so nothing is run while the outbox is short of room. "Busy" takes next
        // to none.
        let is_answered = id.is_some() || request.device().is_none();
        if is_answered && !is_urgent && self.outbox.is_short_of_room() && !self.makes_safe(&request)
        {
            return self.refuse(id.as_ref(), request.device(), BUSY.into());
        }
        let ticket = match id.map(|id| self.claim(id, &request, is_urgent)) {
            Some(None) => return,
            claimed => claimed.flatten(),
        };
        match request {
            MqttRequest::Set { command, .. } => {
                let mut context =
                    RequestContext::new(self.sender(None), asked_at, AskedBy::Command);
                let reply = self.services.executor.reply(&mut context, &command);
                if is_answered {
                    self.finish(ticket.as_ref(), &Outcome::from(reply).json);
                }
            }
            MqttRequest::Ask { bot: Some(bot), .. }
                if !is_urgent && self.bot.as_ref().is_some_and(|only| *only != bot) =>
            {
                let reason = "this node's mqtt.bot names another bot; leave \"bot\" out";
                self.finish(ticket.as_ref(), &Outcome::from(Reply::failed(reason)).json);
            }
            MqttRequest::Ask {
                text,
                conversation,
                bot,
            } => {
                let sender = self
                    .sender(conversation.as_deref())
                    .to_bot(self.bot.as_deref().or(bot.as_deref()));
                self.ask(
                    UserMessage {
                        sender,
                        text,
                        asked_at,
                    },
                    ticket,
                );
            }
        }
    }

    fn ask(self: &Arc<Self>, message: UserMessage, ticket: Option<Ticket>) {
        let worker = self.clone();
        let respond = move |update| match update {
            Update::Done(outcome) => worker.finish(ticket.as_ref(), &outcome.json),
            Update::Progress(Progress::Notice(text)) => {
                let id = ticket.as_ref().map(|ticket| &ticket.id);
                worker
                    .outbox
                    .send("event", &json!({"type": "notice", "id": id, "text": text}))
            }
            Update::Progress(_) => {}
        };
        self.services
            .agent
            .submit(message, Cancel::default(), Box::new(respond));
    }
}
