//! A person's answer to a request that waits. It may need a one-time code.

use std::sync::Arc;

use super::{Agent, Reply, Request};
use crate::base::clock::Moment;
use crate::base::message::{Message, Progress, Respond, Update};
use crate::base::secrets::scrub_message;
use crate::base::sync::spawn_with;
use crate::events::Event;
use crate::events::News;
use crate::language::Signal;
use crate::policy::audit::Kind;
use crate::policy::{Manner, Pending, Role, Sender, codes};
use crate::tools::RequestContext;

/// So many numbers in one message are compared with the present codes.
const MOST_LOOKS: usize = 16;

impl Agent {
    /// Whether `request` is a yes or a no, and the code that came with it. A code alone is a yes where one is awaited.
    pub(super) fn verdict_in(&self, request: &Request) -> Option<(bool, Option<String>)> {
        let text = request.text.as_str();
        if let Some(signal @ (Signal::Yes | Signal::No)) = self.signal(text) {
            return Some((signal == Signal::Yes, None));
        }
        let (place, code) = codes::candidates(text).next()?;
        let is_after_a_yes =
            place.end == text.len() && self.signal(text.get(..place.start)?) == Some(Signal::Yes);
        let is_awaited =
            |pending: &Pending| pending.coded && pending.is_topical_for(&request.sender);
        let is_answer = (is_after_a_yes || codes::given_alone(text).is_some())
            && self.controls.approvals.any(&is_awaited);
        is_answer.then(|| (true, Some(format!("{code:06}"))))
    }

    /// The message as it may be saved or shown to a model: without one-time codes, keys and passwords.
    pub(super) fn without_secrets(&self, request: &Request) -> String {
        scrub_message(&self.without_codes(request))
    }

    pub(super) fn without_codes(&self, request: &Request) -> String {
        let (text, sender, controls) = (request.text.clone(), &request.sender, &self.controls);
        if codes::candidates(&text).next().is_none() || !controls.otp.is_in_use() {
            return text;
        }
        let alone = codes::given_alone(&text);
        let is_asked_for = controls
            .approvals
            .any(&|pending| pending.coded && pending.asker == *sender)
            || controls.gate.is_stopped() && controls.otp.guards_resume();
        let is_certain = alone.is_some_and(|(_, is_named)| is_named || is_asked_for);
        let mut looks = 0;
        codes::mask(&text, &mut |number| {
            looks += 1;
            // A guest must not be able to spend codes, nor anyone to try thousands in one message.
            is_certain
                || sender.role >= Role::Member
                    && looks <= MOST_LOOKS
                    && controls.otp.recognises(number)
        })
    }

    /// Takes on a yes that runs a tool, on a thread of its own: a command may take a minute. Else gives `respond` back.
    pub(super) fn approve_aside(
        self: &Arc<Self>,
        request: &Request,
        respond: Respond,
    ) -> Option<Respond> {
        let mut words = request.text.split_whitespace();
        let id = words
            .next()
            .filter(|word| word.eq_ignore_ascii_case("/approve"))
            .and(words.next());
        let is_meant = |pending: &Pending| match id {
            Some(id) => pending.id.eq_ignore_ascii_case(id),
            None => pending.is_topical_for(&request.sender),
        };
        let is_yes = id.is_some() || matches!(self.verdict_in(request), Some((true, _)));
        if !is_yes
            || !self
                .controls
                .approvals
                .any(&|pending| pending.is_call() && is_meant(pending))
        {
            return Some(respond);
        }
        let agent = self.clone();
        let request = Request {
            sender: request.sender.clone(),
            text: request.text.clone(),
            ..*request
        };
        let work = move |respond: Respond| {
            respond(Update::Progress(Progress::Waiting("running".into())));
            let reply = agent.answer_at_once(&request);
            respond(Update::Done(
                reply
                    .unwrap_or_else(|| Reply::failed("that request no longer waits"))
                    .into(),
            ));
        };
        spawn_with("approved", respond, work)
            .err()
            .map(|(respond, _)| respond)
    }

    /// Carries out or drops `pending`. A stop interrupts it, as it does a turn.
    pub(super) fn settle(
        &self,
        pending: &Pending,
        approved: bool,
        code: Option<&str>,
        context: &mut RequestContext,
    ) -> bool {
        let tools = if approved && pending.is_call() {
            self.all_tools()
        } else {
            Vec::new()
        };
        let (conversation, cancel) = (context.sender.conversation.clone(), context.cancel.clone());
        self.lanes.beside(conversation, cancel, &mut || {
            self.controls
                .settle(pending, approved, code, &tools, context)
        })
    }

    /// Answers a request on behalf of `sender`. `id` may be followed by a code. It returns when a tool has run.
    pub fn answer(&self, sender: &Sender, id: &str, approved: bool) -> Reply {
        let (id, code) = id
            .split_once(char::is_whitespace)
            .map_or((id, None), |(id, code)| (id, Some(code)));
        let pending = match self.controls.approvals.take(sender, id) {
            Ok(pending) => pending,
            Err(reason) => {
                sender.audit(Kind::Refusal, &reason);
                return Reply::failed(reason);
            }
        };
        let mut context = RequestContext::new(sender.clone(), Moment::now(), Manner::Confirmed);
        let done = self.settle(&pending, approved, code, &mut context);
        let reply = Reply {
            refused: !done,
            ..Reply::of(context.receipts)
        };
        if self
            .controls
            .approvals
            .any(&|waiting| waiting.id == pending.id)
        {
            return reply;
        }
        // Else whoever asked, and their model, would never learn what came of it.
        let (asker, text) = (pending.asker.conversation.clone(), reply.for_history());
        if pending.is_call() {
            let exchange = [
                Message::User(format!("(Request {id} was answered.)")),
                Message::assistant(text.clone()),
            ];
            self.transcribe(&asker, None, &exchange, context.untrusted_reads > 0);
        }
        if asker != sender.conversation {
            let text = format!("The owner has answered request {}:\n{text}", pending.id);
            self.controls.bus.emit(Event::Report {
                to: asker,
                news: News::Text(text),
                alerted: false,
            });
        }
        reply
    }
}
