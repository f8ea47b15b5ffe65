//! What is answered without a model, and so without waiting in a lane: commands, a yes or a no, and plain orders.

use std::sync::{Arc, OnceLock};

use super::dialogue::Dialogue;
use super::{Agent, Reply, Request, SetRequest, commands, direct, is_urgent, truth};
use crate::base::message::Message;
use crate::base::secrets::scrub_message;
use crate::base::text::{MAX_MESSAGE, too_long};
use crate::language::{Intent, Trust, Understanding};
use crate::policy::{Manner, codes};
use crate::tools::{Receipt, RequestContext};

const LONGEST_CONVERSATION_ID: usize = 200;

impl Agent {
    /// Whether `text` is a plain order that only puts outputs into their safe state, for good.
    pub fn only_makes_safe(&self, text: &str) -> bool {
        let is_safe = |intent: &Intent| {
            let Intent::Set {
                device,
                value,
                hold,
            } = intent
            else {
                return false;
            };
            self.is_towards_safety(SetRequest {
                device: &device.id,
                value,
                hold: *hold,
            })
        };
        self.settings().direct
            && matches!(&self.reader().hear(text.trim(), &Dialogue::default()).understanding,
                Understanding::Do { intents, trust: Trust::Plain } if intents.iter().all(is_safe))
    }

    /// `None` if the request needs a turn.
    pub(super) fn answer_at_once(self: &Arc<Self>, request: &Request) -> Option<Reply> {
        let text = &request.text;
        if text.len() > MAX_MESSAGE {
            return Some(Reply::failed(too_long(text.len())));
        }
        if let Some(bot) = request.sender.bot().filter(|_| !is_urgent(text))
            && let Err(reason) = self.controls.bots().find(bot)
        {
            return Some(Reply::failed(reason));
        }
        if let Some(reply) = commands::run(self, request) {
            return Some(reply);
        }
        if text.is_empty() {
            return Some(Reply::failed(
                "the message is empty; /help shows what to say",
            ));
        }
        if request.sender.conversation.len() > LONGEST_CONVERSATION_ID {
            return Some(Reply::failed(format!(
                "the conversation's id is too long; keep it under {LONGEST_CONVERSATION_ID} bytes"
            )));
        }
        let mut context =
            RequestContext::new(request.sender.clone(), request.asked_at, Manner::Words);
        let verdict = self.verdict_in(request);
        let text = &if matches!(verdict, Some((_, Some(_)))) {
            codes::mask(text, &mut |_| true)
        } else {
            self.without_codes(request)
        };
        let (said, dialogue) = match verdict {
            Some((approved, code)) => {
                self.answer_pending(approved, code.as_deref(), &mut context)?
            }
            _ if self.settings().direct && self.controls.answer_why(text, &mut context) => {
                self.controls.approvals.change_topic(&context.sender);
                Default::default()
            }
            _ if self.settings().direct && self.release_in_words(text, &mut context) => {
                Default::default()
            }
            _ if self.settings().direct && self.propose_as_rule(text, &mut context) => {
                Default::default()
            }
            _ if self.settings().direct => self.obey(text, &mut context)?,
            _ => return None,
        };
        let (reply, is_exposed) = (
            Reply {
                said,
                ..Reply::of(context.receipts)
            },
            context.untrusted_reads > 0,
        );
        self.dialogues.save(&request.sender.conversation, &dialogue);
        // Saved, so that a model later knows what "it" is. A fault has raised its own alert.
        let exchange = [
            Message::User(scrub_message(text)),
            Message::assistant(reply.for_history()),
        ];
        self.transcribe(&request.sender.conversation, None, &exchange, is_exposed);
        Some(reply)
    }

    /// `None` if nothing was waiting for a yes or no.
    fn answer_pending(
        &self,
        approved: bool,
        code: Option<&str>,
        context: &mut RequestContext,
    ) -> Option<(String, Dialogue)> {
        for pending in self.controls.approvals.take_topical(&context.sender) {
            match pending {
                Ok(pending) => drop(self.settle(&pending, approved, code, context)),
                Err(text) => drop(context.record(Receipt::Deed { ok: false, text })),
            }
        }
        if context.receipts.is_empty()
            && !approved
            && !self
                .dialogues
                .load(&context.sender.conversation)
                .open
                .is_empty()
        {
            context.record(Receipt::Remark(truth::NOTHING_SWITCHED.into()));
        }
        let topic = context
            .actions()
            .map(|action| action.device.clone())
            .collect();
        (!context.receipts.is_empty()).then(|| {
            (
                String::new(),
                Dialogue {
                    topic,
                    open: Vec::new(),
                },
            )
        })
    }

    /// `None` unless the message is plain.
    fn obey(&self, text: &str, context: &mut RequestContext) -> Option<(String, Dialogue)> {
        // First with no context, so that "pump off" never waits for the disk.
        let (reader, none, stored) = (self.reader(), Dialogue::default(), OnceLock::new());
        let (mut dialogue, mut heard) = (&none, reader.hear(text, &none));
        if !matches!(&heard.understanding, Understanding::Do { intents, trust: Trust::Plain } if intents.iter().all(Intent::is_change))
        {
            dialogue = stored.get_or_init(|| self.dialogues.load(&context.sender.conversation));
            heard = reader.hear(text, dialogue);
        }
        let said = heard
            .is_plain()
            .then(|| self.carry_out(&heard.understanding, context))?;
        if context.actions().all(|action| action.pending().is_none()) {
            // The conversation has moved on, so a later "ok" must not confirm something older.
            self.controls.approvals.change_topic(&context.sender);
        }
        Some((
            said,
            direct::dialogue_after(&heard, text, dialogue, &context.receipts),
        ))
    }
}
