//! Messages for the agent: `/webhook` answers when the turn is over, and `/api/chat` streams it.

use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};
use tokio::sync::mpsc::{Sender, channel};

use super::caller::{Caller, busy};
use super::request::{KEY_AT_WORK, KEY_REUSED, WebRequest, check_name};
use super::response::{Answer, WebResponse};
use super::{GatewayState, NAME};
use crate::agent::UserMessage;
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::{Outcome, Progress, Update};
use crate::base::sync::{lock, spawn};
use crate::channels::idempotency::{Claim, fingerprint};
use crate::commands::Reply;
use crate::policy::audit::Kind;

/// Who waits for the answer to each request that has an idempotency key.
#[derive(Default)]
pub struct Repeats(Mutex<Vec<(String, Sender<Json>)>>);

impl Repeats {
    /// Adds a client that waits for the answer under `key`, and returns whether it is the first.
    fn join(&self, key: &str, queue: &Sender<Json>) -> bool {
        let mut waiting = lock(&self.0);
        let is_first = waiting.iter().all(|(other, _)| other != key);
        waiting.push((key.into(), queue.clone()));
        is_first
    }

    fn answer(&self, key: &str, answer: &Json) {
        lock(&self.0)
            .extract_if(.., |(other, _)| other == key)
            .for_each(|(_, queue)| finish(&queue, answer));
    }
}

fn finish(queue: &Sender<Json>, answer: &Json) {
    let _ = queue.try_send(json!({"type": "done", "answer": answer}));
}

/// The text, the conversation and the idempotency key. Other fields are let through, since the sender of a webhook often
/// adds its own.
pub(super) fn read(
    request: &WebRequest,
    is_urgent: &dyn Fn(&str) -> bool,
) -> Result<(String, Option<String>, Option<String>), WebResponse> {
    let fields = request.json()?;
    let text = fields.required("message")?;
    let conversation = check_name(fields.word("conversation")?, "conversation")?;
    // A stop is harmless twice, and must not be lost to a key that was used before.
    let key = if is_urgent(&text) {
        None
    } else {
        request.idempotency_key(fields.word("idempotency_key")?)?
    };
    Ok((text, conversation, key))
}

/// A turn goes on when its client hangs up, as phones do when they sleep. `/stop` ends one.
pub async fn ask(caller: &Caller, request: &WebRequest, asked_at: Moment) -> Answer {
    let is_urgent = |text: &str| caller.state.services.agent.is_urgent(text);
    let message = read(request, &is_urgent);
    caller.admit(
        false,
        message.as_ref().is_ok_and(|(text, ..)| is_urgent(text)),
    )?;
    let ((text, conversation, key), streams) = (message?, request.path != "/webhook");
    let request = UserMessage {
        sender: caller.sender(conversation.as_deref()),
        text,
        asked_at,
    };
    let key = key.map(|key| format!("{NAME}/{}/{key}", caller.token.id));
    let (state, (queue, mut updates)) = (caller.state.clone(), channel(8));
    spawn("gateway", move || {
        submit(state, request, key, streams, queue)
    })
    .map_err(|_| busy())?;
    if streams {
        return Ok(caller.stream(updates));
    }
    let answer = &updates.recv().await.ok_or_else(busy)?["answer"];
    Ok(WebResponse::json(
        if answer.get("error").is_some() {
            422
        } else {
            200
        },
        answer,
    ))
}

/// The names of a request that has an idempotency key.
struct Ticket {
    /// In [`Repeats`]. Only requests with the same key and the same content share it.
    twins: String,
    /// Of the stored answer.
    key: String,
}

/// `None` if the request must not run. It has then been answered, or will be with its twin.
fn claim(
    state: &GatewayState,
    request: &UserMessage,
    mut key: String,
    queue: &Sender<Json>,
) -> Option<Ticket> {
    let fingerprint = fingerprint(&json!([request.text.trim(), request.sender.name()]));
    let twins = format!("{fingerprint}-{key}");
    if !state.repeats.join(&twins, queue) {
        return None;
    }
    let makes_safe = || state.services.agent.only_makes_safe(&request.text);
    let answer = match state.services.lasting.answers.claim_or_rekey(
        &mut key,
        &fingerprint,
        false,
        &makes_safe,
    ) {
        Ok(Claim::New) => return Some(Ticket { twins, key }),
        Ok(Claim::Answered(answer)) => answer,
        // It was begun before a reload.
        Ok(Claim::InProgress) => Outcome::from(Reply::failed(KEY_AT_WORK)).json,
        Err(_) => {
            request.sender.audit(Kind::Refusal, KEY_REUSED);
            Outcome::from(Reply::failed(KEY_REUSED)).json
        }
    };
    state.repeats.answer(&twins, &answer);
    None
}

fn submit(
    state: Arc<GatewayState>,
    request: UserMessage,
    key: Option<String>,
    streams: bool,
    queue: Sender<Json>,
) {
    let ticket = match key.map(|key| claim(&state, &request, key, &queue)) {
        Some(None) => return,
        claimed => claimed.flatten(),
    };
    let agent = state.services.agent.clone();
    let respond = move |update| match update {
        Update::Done(outcome) => {
            if let Some(Ticket { twins, key }) = &ticket {
                state.services.lasting.answers.settle(key, &outcome.json);
                state.repeats.answer(twins, &outcome.json);
            } else {
                finish(&queue, &outcome.json);
            }
            state.audience.nudge();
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
