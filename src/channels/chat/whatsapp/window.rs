//! The 24-hour window. Free text reaches only somebody who has written within a day, and Meta mostly accepts a message
//! first and tells the webhook of its failure later. It then goes out in a template, or is held until they write.

use std::sync::mpsc::Receiver;

use serde_json::{Value as Json, json};

use super::{WhatsApp, read_result};
use crate::base::sync::lock;
use crate::base::text::{random_id, shorten};
use crate::channels::chat::api::{self, text};
use crate::channels::chat::held::HeldMessages;
use crate::channels::chat::{ChatError, ChatInbox};
use crate::messages::chat::HoldReason;

const WINDOW_CLOSED: u64 = 131_047;
const MOST_REMEMBERED: usize = 64;
/// In bytes. A template's body holds 1,024 characters, its own words included.
const LONGEST_PARAMETER: usize = 900;

/// What the webhook and the sending thread tell the thread that holds messages.
pub enum WindowEvent {
    /// This person has written, so their window is open.
    Wrote(String),
    /// A message's id, and Meta's error.
    Failed(String, Json),
    /// The channel is closing.
    End,
}

/// A message that Meta has accepted, and may yet report as failed.
pub struct SentMessage {
    id: String,
    person: String,
    words: String,
    is_template: bool,
}

impl WhatsApp {
    /// Sends `content`, and remembers the `words` in it in case it fails later.
    pub(super) fn send_tracked(
        &self,
        person: &str,
        words: &str,
        kind: &str,
        content: Json,
    ) -> Result<String, ChatError> {
        // The lock is held during the call, since the webhook can report a failure before the response gives us the id.
        let mut sent = lock(&self.sent);
        let answer = self.post_to(person, kind, content)?;
        let error = answer.json()["error"].clone();
        let is_template = kind == "template";
        let id = match &*lock(&self.listening) {
            Some((_, events)) if error["code"] == WINDOW_CLOSED && !is_template => {
                let id = random_id(16);
                let _ = events.send(WindowEvent::Failed(id.clone(), error));
                id
            }
            None if error["code"] == WINDOW_CLOSED => {
                return Err(ChatError::Temporary("the channel is not open".into()));
            }
            _ => text(&read_result(&answer)?["messages"][0]["id"]).into(),
        };
        sent.truncate(MOST_REMEMBERED - 1);
        sent.push_front(SentMessage {
            id: id.clone(),
            person: person.into(),
            words: words.into(),
            is_template,
        });
        Ok(id)
    }

    /// Holds the messages that failed, and releases them when their person writes. It returns at [`WindowEvent::End`].
    pub(super) fn watch_window(&self, inbox: &ChatInbox, arrivals: &Receiver<WindowEvent>) {
        let mut held = HeldMessages::load(self.held_file.clone());
        loop {
            match arrivals.recv() {
                Ok(WindowEvent::Wrote(user)) => {
                    held.release(&user, inbox, HoldReason::WhatsAppWindowClosed)
                }
                Ok(WindowEvent::Failed(id, error)) => {
                    if let Some(SentMessage { person, words, .. }) =
                        self.handle_failure(&id, &error)
                    {
                        held.keep(&person, &words);
                    }
                }
                Ok(WindowEvent::End) | Err(_) => return,
            }
        }
    }

    /// Tries the template for a message that failed. Returns the message if it has to be held instead.
    fn handle_failure(&self, id: &str, error: &Json) -> Option<SentMessage> {
        let mut sent = lock(&self.sent);
        // The message is taken off the list, since the webhook can be told of one failure twice.
        let failed = sent
            .iter()
            .position(|sent| sent.id == id)
            .and_then(|index| sent.remove(index));
        drop(sent);
        let reason = format!(
            "error {} {}",
            error["code"],
            api::loggable(text(&error["title"]))
        );
        let Some(failed) =
            failed.filter(|failed| failed.is_template || error["code"] == WINDOW_CLOSED)
        else {
            log::warn!("whatsapp: a message was not delivered ({reason})");
            return None;
        };
        let why = match &self.template {
            None => {
                "they have not written for 24 hours; set template to reach them at any time".into()
            }
            Some(_) if failed.is_template => format!("the template was not delivered ({reason})"),
            Some((name, language)) => {
                // A parameter may hold no line break, tab or run of spaces.
                let flat = failed
                    .words
                    .split_whitespace()
                    .collect::<Vec<_>>()
                    .join(" ");
                let body = json!({"type": "body", "parameters": [{"type": "text", "text": shorten(&flat, LONGEST_PARAMETER)}]});
                let template =
                    json!({"name": name, "language": {"code": language}, "components": [body]});
                let error = self
                    .send_tracked(&failed.person, &failed.words, "template", template)
                    .err()?;
                format!(
                    "the template failed ({}); check template and template_language",
                    error.text()
                )
            }
        };
        log::warn!(
            "whatsapp: a message to {} is held until they write: {why}",
            failed.person
        );
        Some(failed)
    }
}
