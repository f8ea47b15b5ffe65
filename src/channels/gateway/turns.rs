//! Messages for the agent: `/webhook` answers when the turn is over, and `/api/chat` streams it.

use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};
use tokio::sync::mpsc::{Sender, channel};

use super::events::Stream;
use super::front::{Visit, busy};
use super::{Call, NAME, Page, Site, once};
use crate::agent::{Claim, Request, is_urgent};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::{Outcome, Progress, Update};
use crate::base::sync::{lock, spawn};

/// Who waits for the answer under each idempotency key.
#[derive(Default)]
pub struct Repeats(Mutex<Vec<(String, Sender<Json>)>>);

impl Repeats {
    /// Whether it is the only one.
    fn join(&self, key: &str, queue: &Sender<Json>) -> bool {
        let mut waiting = lock(&self.0);
        let is_first = waiting.iter().all(|(other, _)| other != key);
        waiting.push((key.into(), queue.clone()));
        is_first
    }

    fn answer(&self, key: &str, answer: &Json) {
        lock(&self.0).extract_if(.., |(other, _)| other == key).for_each(|(_, queue)| finish(&queue, answer));
    }
}

fn finish(queue: &Sender<Json>, answer: &Json) {
    let _ = queue.try_send(json!({"type": "done", "answer": answer}));
}

/// The text, the conversation and the idempotency key. Other fields are let through, since the sender of a webhook often
/// adds its own.
pub(super) fn read(call: &Call) -> Result<(String, Option<String>, Option<String>), Page> {
    let fields = call.json()?;
    let text = fields.required("message")?;
    let conversation = once::short(fields.word("conversation")?, "conversation")?;
    // A stop is harmless twice, and must not be lost to a key that was used before.
    let key = if is_urgent(&text) { None } else { once::key(call, fields.word("idempotency_key")?)? };
    Ok((text, conversation, key))
}

/// A turn goes on when its client hangs up, as phones do when they sleep. `/stop` ends one.
pub async fn ask(visit: &Visit, call: &Call, asked_at: Moment) -> Result<Page, Page> {
    let message = read(call);
    visit.admit(false, message.as_ref().is_ok_and(|(text, ..)| is_urgent(text)))?;
    let ((text, conversation, key), streams) = (message?, call.path != "/webhook");
    let request = Request { sender: visit.sender(conversation.as_deref()), text, asked_at };
    let key = key.map(|key| format!("{NAME}/{}/{key}", visit.token.id));
    let (site, (queue, mut updates)) = (visit.site.clone(), channel(8));
    spawn("gateway", move || submit(site, request, key, streams, queue)).map_err(|_| busy())?;
    if streams {
        return Ok(Page::stream(Stream::new(visit, updates)));
    }
    let answer = &updates.recv().await.ok_or_else(busy)?["answer"];
    Ok(Page::json(if answer.get("error").is_some() { 422 } else { 200 }, answer))
}

fn submit(site: Arc<Site>, request: Request, key: Option<String>, streams: bool, queue: Sender<Json>) {
    if let Some(key) = &key {
        if !site.repeats.join(key, &queue) {
            return;
        }
        match site.services.answers.claim(key, false) {
            Claim::New => {}
            Claim::Answered(answer) => return site.repeats.answer(key, &answer),
            // It was begun before a reload.
            Claim::InProgress => return site.repeats.answer(key, &Outcome::failed(once::AT_WORK).json),
        }
    }
    let agent = site.services.agent.clone();
    let respond = move |update| match update {
        Update::Done(outcome) => {
            if let Some(key) = &key {
                site.services.answers.settle(key, &outcome.json);
                site.repeats.answer(key, &outcome.json);
            } else {
                finish(&queue, &outcome.json);
            }
            site.audience.nudge();
        }
        // The last place in the queue is kept for the answer.
        Update::Progress(progress) if streams && queue.capacity() > 1 => {
            let (kind, text) = match progress {
                Progress::Waiting(text) => ("waiting", text),
                Progress::Notice(text) => ("notice", text),
                Progress::Draft(text) => ("draft", text),
            };
            let _ = queue.try_send(json!({"type": kind, "text": text}));
        }
        Update::Progress(_) => {}
    };
    agent.submit(request, Cancel::default(), Box::new(respond));
}
