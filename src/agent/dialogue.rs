//! What a short message leans on: the devices that "it" means, and a question of ours that waits for its answer.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use crate::commands::Receipt;
use crate::devices::{Device, Devices};
use crate::language::{Inquiry, Sentence, Trust, Understanding};
use crate::store::ExpiringStore;

/// After this, "turn it on" may be about anything.
const TOPIC_KEPT: Duration = Duration::from_secs(600);
const QUESTION_KEPT: Duration = Duration::from_secs(120);

/// The state of one conversation, as far as the grammar needs it.
#[derive(Clone, Default)]
pub struct Dialogue {
    /// The ids of the devices that were last spoken of.
    pub topic: Vec<String>,
    /// The request that we asked about, and the answers so far; or a question about the past, and its follow-ups.
    pub open: Vec<String>,
    /// The last request was a step down, so that "a bit more" is another.
    pub went_down: bool,
}

/// A message, understood in its dialogue.
pub struct Heard<'a> {
    pub understanding: Understanding<'a>,
    /// It is the answer to our question.
    pub is_answer: bool,
    pub is_a_step_down: bool,
}

impl Heard<'_> {
    /// Whether no model could do better, so that it is answered without waiting for one.
    pub fn is_plain(&self) -> bool {
        use Understanding::{Ask, Automate, Do, Limit, StopUntil};
        self.is_answer
            || matches!(self.understanding, Do { trust: Trust::Plain, .. } | Ask { trust: Trust::Plain, .. } | Limit)
            || matches!(self.understanding, Understanding::Inquiry { trust: Trust::Plain, .. })
            || matches!(self.understanding, Automate(_, Trust::Plain))
            // A model might work out the wrong end, or leave the pump running while it asks.
            || matches!(self.understanding, StopUntil { trust: Trust::Plain | Trust::Inferred, .. })
    }
}

impl Dialogue {
    pub fn hear<'a>(
        &'a self,
        text: &'a str,
        devices: &'a Devices,
        read: &dyn Fn(&'a str) -> Sentence<'a>,
    ) -> Heard<'a> {
        let topic: Vec<&Device> = devices
            .iter()
            .filter(|device| self.topic.contains(&device.id))
            .collect();
        let texts = self.open.iter().map(String::as_str).chain([text]);
        let sentences: Vec<Sentence> = texts
            .map(|text| read(text).after_step_down(self.went_down))
            .collect();
        if let [request, answers @ ..] = sentences.as_slice()
            && !answers.is_empty()
            && let Some(understanding) = request.complete(&topic, answers)
        {
            return Heard {
                understanding,
                is_answer: true,
                is_a_step_down: request.is_a_step_down(),
            };
        }
        let understanding = sentences
            .last()
            .map_or(Understanding::Talk, |newest| newest.understand(&topic));
        Heard {
            understanding,
            is_answer: false,
            is_a_step_down: sentences.last().is_some_and(Sentence::is_a_step_down),
        }
    }

    /// The dialogue that the next message will have, once `heard` has been dealt with and has left these `receipts`.
    pub fn after(&self, heard: &Heard, text: &str, receipts: &[Receipt]) -> Self {
        let left_open = || {
            let earlier = self.open.iter().filter(|_| heard.is_answer).cloned();
            earlier.chain([text.into()]).collect()
        };
        if matches!(heard.understanding, Understanding::Ask { .. }) {
            return Self {
                topic: self.topic.clone(),
                open: left_open(),
                went_down: self.went_down,
            };
        }
        if let Understanding::Inquiry { inquiry, .. } = &heard.understanding {
            // A question about the past stays open for "and yesterday?".
            let is_past = matches!(inquiry, Inquiry::Past { .. });
            return Self {
                topic: inquiry.devices().iter().map(|it| it.id.clone()).collect(),
                open: if is_past { left_open() } else { Vec::new() },
                went_down: false,
            };
        }
        let changed: Vec<String> = receipts
            .iter()
            .filter_map(Receipt::action)
            .map(|it| it.device().into())
            .collect();
        // Readings that were only added beside an answer are not what the person spoke of.
        let was_asked_for = matches!(
            heard.understanding,
            Understanding::Do {
                trust: Trust::Plain,
                ..
            }
        );
        let topic = match heard.understanding {
            Understanding::Thanks => self.topic.clone(),
            _ if changed.is_empty() && was_asked_for => receipts
                .iter()
                .filter_map(Receipt::device)
                .map(String::from)
                .collect(),
            _ => changed,
        };
        Self {
            topic,
            open: Vec::new(),
            went_down: match heard.understanding {
                Understanding::Thanks => self.went_down,
                _ => heard.is_a_step_down,
            },
        }
    }
}

/// Each conversation's [`Dialogue`]. They are written out when the process ends, because with no daemon a question and its answer are two processes.
pub struct Dialogues(pub Arc<ExpiringStore>);

fn key(conversation: &str) -> String {
    format!("context/{conversation}")
}

impl Dialogues {
    pub fn load(&self, conversation: &str) -> Dialogue {
        let stored = self.0.get(&key(conversation)).unwrap_or_default();
        let stored: serde_json::Value = serde_json::from_str(&stored).unwrap_or_default();
        let list = |name| {
            stored[name]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|text| Some(text.as_str()?.into()))
                .collect()
        };
        Dialogue {
            topic: list("topic"),
            open: list("open"),
            went_down: stored["went_down"] == true,
        }
    }

    pub fn save(&self, conversation: &str, dialogue: &Dialogue) {
        let lifetime = if dialogue.open.is_empty() {
            TOPIC_KEPT
        } else {
            QUESTION_KEPT
        };
        let stored = json!({"topic": dialogue.topic, "open": dialogue.open, "went_down": dialogue.went_down});
        self.0
            .hold(&key(conversation), &stored.to_string(), lifetime);
    }
}
