//! The 24-hour window. Free text reaches only somebody who has written within a day, and Meta mostly accepts a message
//! first and tells the webhook of its failure later. It then goes out in a template, or is held until they write.

use std::sync::mpsc::Receiver;

use serde_json::{Value as Json, json};

use super::{WhatsApp, checked};
use crate::base::sync::lock;
use crate::base::text::{random_id, shorten};
use crate::channels::chat::api::{self, text};
use crate::channels::chat::held::HeldMessages;
use crate::channels::chat::{ChatError, ChatInbox};

const WINDOW_CLOSED: u64 = 131_047;
const MOST_REMEMBERED: usize = 64;
/// In bytes. A template's body holds 1,024 characters, its own words included.
const LONGEST_PARAMETER: usize = 900;

pub enum News {
    /// The window of this person is open.
    Wrote(String),
    /// A message's id, and Meta's error.
    Failed(String, Json),
    End,
}

pub struct Sent {
    id: String,
    person: String,
    words: String,
    is_template: bool,
}

impl WhatsApp {
    /// Sends `content`, and remembers the `words` in it.
    pub(super) fn send_words(
        &self,
        person: &str,
        words: &str,
        kind: &str,
        content: Json,
    ) -> Result<String, ChatError> {
        // Held throughout, as word of a failure can overtake the answer that gives the id.
        let mut sent = lock(&self.sent);
        let answer = self.post_to(person, kind, content)?;
        let (error, is_template) = (answer.json()["error"].clone(), kind == "template");
        let id = match &*lock(&self.line) {
            Some((_, news)) if error["code"] == WINDOW_CLOSED && !is_template => {
                let id = random_id(16);
                let _ = news.send(News::Failed(id.clone(), error));
                id
            }
            None if error["code"] == WINDOW_CLOSED => {
                return Err(ChatError::Temporary("the channel is not open".into()));
            }
            _ => text(&checked(&answer)?["messages"][0]["id"]).into(),
        };
        sent.truncate(MOST_REMEMBERED - 1);
        sent.push_front(Sent {
            id: id.clone(),
            person: person.into(),
            words: words.into(),
            is_template,
        });
        Ok(id)
    }

    /// Until [`News::End`].
    pub(super) fn mind_window(&self, inbox: &ChatInbox, arrivals: &Receiver<News>) {
        let mut held = HeldMessages::load(self.held_file.clone());
        loop {
            match arrivals.recv() {
                Ok(News::Wrote(user)) => {
                    held.release(&user, inbox, "WhatsApp let it through only now.")
                }
                Ok(News::Failed(id, error)) => {
                    if let Some(Sent { person, words, .. }) = self.rescue(&id, &error) {
                        held.keep(&person, &words);
                    }
                }
                Ok(News::End) | Err(_) => return,
            }
        }
    }

    /// Deals with a failure, and returns the message if it has to be held.
    fn rescue(&self, id: &str, error: &Json) -> Option<Sent> {
        let mut sent = lock(&self.sent);
        // Taken out, since a webhook can be called twice with the same news.
        let failed = sent
            .iter()
            .position(|sent| sent.id == id)
            .and_then(|place| sent.remove(place));
        drop(sent);
        let reason = format!(
            "error {} {}",
            error["code"],
            api::reason(text(&error["title"]))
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
                let fault = self
                    .send_words(&failed.person, &failed.words, "template", template)
                    .err()?;
                format!(
                    "the template failed ({}); check template and template_language",
                    fault.text()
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
