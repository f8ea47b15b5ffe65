//! A reply: a model's words, if any, and then our receipts.

use serde_json::{Value as Json, json};

use crate::base::message::Outcome;
use crate::base::secrets::{scrub, scrub_json};
use crate::tools::Receipt;

#[derive(Default)]
pub struct Reply {
    pub said: String,
    pub receipts: Vec<Receipt>,
    /// The provider that answered last, if any did.
    pub via: Option<String>,
    /// Why the request could not be seen through.
    pub error: Option<String>,
    /// For `set` and `approve`, which fail when their one action is refused. A chat reply never does.
    pub refused: bool,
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

    fn join(&self, receipt: fn(&Receipt) -> String) -> String {
        let lines = [self.said.clone()]
            .into_iter()
            .chain(self.error.clone())
            .chain(self.receipts.iter().map(receipt));
        scrub(
            &lines
                .filter(|line| !line.is_empty())
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }

    /// Without the receipts' marks, which a model would learn to imitate.
    pub fn for_history(&self) -> String {
        self.join(Receipt::text)
    }
}

impl From<Reply> for Outcome {
    fn from(reply: Reply) -> Self {
        let text = reply.join(Receipt::line);
        let mut json = json!({"reply": text, "via": reply.via.as_deref().unwrap_or("direct")});
        let mut actions = Vec::new();
        for receipt in &reply.receipts {
            match receipt {
                Receipt::Action(action) => {
                    actions.push(action.to_json());
                    if let Some(pending) =
                        action.pending().filter(|_| json.get("pending").is_none())
                    {
                        json["pending"] = pending;
                    }
                }
                Receipt::Reading {
                    device,
                    json: reading,
                    ..
                } => json["readings"][device] = reading.clone(),
                Receipt::File { json: file, .. } => match json["files"].as_array_mut() {
                    Some(files) => files.push(file.clone()),
                    None => json["files"] = json!([file]),
                },
                Receipt::Deed { .. } | Receipt::Remark(_) => {}
            }
        }
        json["actions"] = Json::Array(actions);
        if let Some(error) = &reply.error {
            json["ok"] = false.into();
            json["error"] = error.as_str().into();
        }
        scrub_json(&mut json);
        Self {
            ok: reply.error.is_none() && !reply.refused,
            text,
            json,
        }
    }
}
