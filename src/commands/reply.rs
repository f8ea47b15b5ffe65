//! A reply in a conversation: a model's words, if any, and then our receipts.

use serde_json::{Value as Json, json};

use super::context::RequestContext;
use super::error::Error;
use super::receipt::Receipt;
use super::response::Response;
use crate::base::message::Outcome;
use crate::base::secrets::{scrub, scrub_json};
use crate::messages::Words;

/// The answer to a message, or to a command whose result is a list of receipts.
#[derive(Default)]
pub struct Reply {
    pub said: String,
    pub receipts: Vec<Receipt>,
    /// The provider that answered last, if any did.
    pub via: Option<String>,
    /// Why the request could not be seen through.
    pub error: Option<String>,
    /// For `set` and `approve`, which fail when their one action is not done. A reply to a message never does.
    pub is_refused: bool,
}

impl Reply {
    pub fn plain(text: impl Into<String>) -> Self {
        Self {
            said: text.into(),
            ..Self::default()
        }
    }

    pub fn of(receipts: Vec<Receipt>) -> Self {
        Self {
            receipts,
            ..Self::default()
        }
    }

    pub fn failed(reason: impl Into<String>) -> Self {
        Self {
            error: Some(reason.into()),
            ..Self::default()
        }
    }

    /// Takes the receipts that a command has left in `context`.
    pub(super) fn of_result(
        context: &mut RequestContext,
        result: &Result<Response, Error>,
    ) -> Self {
        let mut reply = Self::of(std::mem::take(&mut context.receipts));
        match result {
            Ok(Response::Action(action)) => reply.is_refused = !action.is_done(),
            Ok(Response::Receipts { all_done }) => reply.is_refused = !all_done,
            Ok(Response::Interrupted(interrupted)) => reply.said = interrupted.words(),
            Ok(_) => {}
            Err(_) => reply.is_refused = true,
        }
        reply
    }

    /// For a command that has one action. Scripts find that action's fields at the top of the JSON too.
    pub(super) fn with_verdict(self) -> Outcome {
        let first = self.receipts.iter().find_map(Receipt::action);
        let mut verdict = first.map(|action| action.to_json()).unwrap_or_default();
        scrub_json(&mut verdict);
        let mut outcome = Outcome::from(self);
        if let Json::Object(fields) = verdict {
            for (key, value) in fields {
                outcome.json[key] = value;
            }
        }
        outcome.json["ok"] = outcome.ok.into();
        outcome
    }

    fn join(&self, show: fn(&Receipt) -> String) -> String {
        let mut lines = vec![self.said.clone()];
        lines.extend(self.error.clone());
        lines.extend(self.receipts.iter().map(show));
        lines.retain(|line| !line.is_empty());
        scrub(&lines.join("\n"))
    }

    /// Without the receipts' marks, which a model would learn to imitate.
    pub fn for_history(&self) -> String {
        self.join(|receipt| receipt.words().for_reader().into())
    }
}

impl From<Outcome> for Reply {
    fn from(outcome: Outcome) -> Self {
        if outcome.ok {
            Self::plain(outcome.text)
        } else {
            Self::failed(outcome.text)
        }
    }
}

impl From<Reply> for Outcome {
    fn from(reply: Reply) -> Self {
        let text = reply.join(Receipt::line);
        let mut json = json!({"reply": text, "via": reply.via.as_deref().unwrap_or("direct")});
        let mut actions = Vec::new();
        let mut files = Vec::new();
        for receipt in &reply.receipts {
            match receipt {
                Receipt::Action(action) => {
                    actions.push(action.to_json());
                    if let Some(pending) = action
                        .pending_json()
                        .filter(|_| json.get("pending").is_none())
                    {
                        json["pending"] = pending;
                    }
                }
                Receipt::Reading {
                    device,
                    json: reading,
                    ..
                } => json["readings"][device] = reading.clone(),
                Receipt::File { json: file, .. } => files.push(file.clone()),
                Receipt::Change { .. } | Receipt::Remark(_) => {}
            }
        }
        json["actions"] = Json::Array(actions);
        if !files.is_empty() {
            json["files"] = Json::Array(files);
        }
        if let Some(error) = &reply.error {
            json["ok"] = false.into();
            json["error"] = error.as_str().into();
        }
        scrub_json(&mut json);
        let ok = reply.error.is_none() && !reply.is_refused;
        Self { ok, text, json }
    }
}
