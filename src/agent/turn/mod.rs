//! The only turn loop: recall, ask a model, run its tools, feed back the results, until it answers in words.

#[cfg(feature = "delegation")]
pub mod nested;
mod offline;
mod opening;

use std::sync::Arc;

use super::compact::{Compact, Opinion};
use super::dialogue::{Dialogue, Heard};
use super::past::Backdrop;
use super::reader::Reader;
use super::{Agent, Reply, Request, direct, truth};
use crate::base::message::{Message, Progress, ToolCall, ToolSpec};
use crate::base::secrets::scrub_draft;
use crate::base::text::{quoted, random_id, truncate};
use crate::language::Understanding;
use crate::policy::{Manner, untrusted};
use crate::providers::{Completion, Prompt, ProposedCall, Provider, ProviderError, Requester};
use crate::store::TurnId;
use crate::tools::{Mistake, Receipt, RequestContext, Tool};

/// Steps with a broken call that a model may try to mend.
const MOST_REPAIRS: usize = 3;
/// Steps that repeat a change. One is forgiven: a fallback may not see that its predecessor's call has run.
const MOST_REPEATS: usize = 1;
/// The one id format that every vendor accepts: nine letters or digits.
const CALL_ID_LENGTH: usize = 9;
const STOPPED: &str = "This request was stopped before it was finished.";

/// What a model answered to one request.
enum Step<'a> {
    Native(Completion),
    /// The turn ends with this.
    Compact(Opinion<'a>),
}

/// What a turn is to be, and with which model.
struct Brief {
    system: String,
    model: Option<String>,
    most_steps: usize,
    /// Its text is a model's and not a person's, so the grammar may not act on it.
    is_nested: bool,
}

struct Turn<'a> {
    brief: Brief,
    agent: &'a Agent,
    reader: &'a Reader,
    text: &'a str,
    /// What the grammar made of the text. A capable model is not held to it.
    heard: Heard<'a>,
    /// The reply is the grammar's, and has no model's words to be checked.
    is_ours: bool,
    caller: Requester<'a>,
    context: &'a mut RequestContext,
    backdrop: Backdrop,
    /// The time and the devices' states.
    situation: String,
    has_summarised: bool,
    /// What the last capable model that was asked has for the past, in bytes.
    room: Option<usize>,
    tools: Vec<Arc<dyn Tool>>,
    offered: Vec<ToolSpec>,
    /// What they add to a prompt.
    offered_bytes: usize,
    /// What has followed the person's message.
    messages: Vec<Message>,
    saved_as: Option<TurnId>,
    reply: Reply,
    repairs: usize,
    repeats: usize,
}

pub fn run(agent: &Arc<Agent>, request: &Request, dialogue: &Dialogue, caller: Requester) -> Reply {
    if caller.cancel.check().is_err() {
        return Reply::failed(STOPPED);
    }
    let sender = &request.sender;
    let (hint, text) = agent.split_hint(sender, &request.text, caller);
    let mut context = RequestContext::new(sender.clone(), request.asked_at, Manner::Words);
    context.cancel = caller.cancel.clone();
    context.inspect(text);
    let reader = agent.reader();
    let mut turn = Turn::new(
        agent,
        &reader,
        text,
        reader.hear(text, dialogue),
        agent.brief(sender, hint),
        caller,
        &mut context,
    );
    turn.check_tool_list();
    turn.backdrop = agent.backdrop(
        sender,
        text,
        matches!(turn.heard.understanding, Understanding::Talk),
        caller,
    );
    turn.look_around();
    turn.context.own_words = own_words(&turn.backdrop.history, text);
    // Where the store fails it has raised an alert, and the turn goes on without it.
    turn.saved_as = agent.transcribe(
        &sender.conversation,
        None,
        &[Message::User(text.into())],
        false,
    );
    let closing = turn.converse();
    if !turn.is_ours {
        turn.heard.understanding = Understanding::Talk;
    }
    agent.dialogues.save(
        &sender.conversation,
        &direct::dialogue_after(&turn.heard, text, dialogue, &turn.context.receipts),
    );
    let (room, reply) = (turn.room, turn.finish(closing));
    // What the grammar alone has answered stays off the memory's path, as a direct command does.
    if reply.via.is_some() {
        let _ = agent.index(sender);
    }
    if let Some(room) = room.filter(|_| reply.error.is_none()) {
        agent.summarise_soon(sender, room);
    }
    reply
}

/// The person's messages, without the attachments that were fenced in them.
fn own_words(history: &[Message], newest: &str) -> String {
    let earlier = history
        .iter()
        .filter(|message| matches!(message, Message::User(_)))
        .map(Message::text);
    earlier
        .chain([newest])
        .map(untrusted::before)
        .collect::<Vec<_>>()
        .join("\n")
}

impl<'a> Turn<'a> {
    fn new(
        agent: &'a Agent,
        reader: &'a Reader,
        text: &'a str,
        heard: Heard<'a>,
        brief: Brief,
        caller: Requester<'a>,
        context: &'a mut RequestContext,
    ) -> Self {
        let tools = agent.all_tools();
        let specs = tools
            .iter()
            .filter(|tool| tool.is_offered(&context.sender))
            .map(|tool| tool.spec());
        let offered: Vec<_> = specs
            .filter(|spec| agent.controls.permits(context, &spec.name).is_ok())
            .collect();
        Self {
            offered_bytes: offered.iter().map(ToolSpec::size).sum(),
            offered,
            tools,
            brief,
            agent,
            reader,
            text,
            heard,
            is_ours: false,
            caller,
            context,
            backdrop: Backdrop::default(),
            situation: String::new(),
            has_summarised: false,
            room: None,
            messages: Vec::new(),
            saved_as: None,
            reply: Reply::default(),
            repairs: 0,
            repeats: 0,
        }
    }

    /// The model's last words, or why there are none.
    fn converse(&mut self) -> Result<String, String> {
        self.context.notice_untrusted(self.text);
        let (most, choice) = (self.brief.most_steps, self.brief.model.clone());
        for _ in 0..most {
            let (via, step) =
                match self
                    .agent
                    .providers
                    .ask(choice.as_deref(), self.caller, |model| self.step(model))
                {
                    Ok(answer) => answer,
                    Err(error) if self.brief.is_nested => return Err(self.explain(error)),
                    Err(error) => return self.without_model(error),
                };
            let is_first = self.reply.via.is_none();
            if is_first && !self.brief.is_nested {
                self.agent
                    .controls
                    .approvals
                    .change_topic(&self.context.sender);
            }
            if !matches!(step, Step::Compact(Opinion::Unasked)) || !is_first {
                self.reply.via = Some(via);
            }
            let completion = match step {
                Step::Native(completion) => completion,
                Step::Compact(opinion) => return Ok(self.conclude(opinion)),
            };
            let text = truth::sanitise(&completion.text);
            self.reply.said = self.said_with(&text);
            if completion.proposals.is_empty() {
                return Ok(text);
            }
            self.run_calls(text, completion.proposals)?;
            if self.repairs > MOST_REPAIRS {
                return Err(
                    "I stopped, because the model kept making calls that were not valid. Try other words.".into()
                );
            }
            if self.repeats > MOST_REPEATS {
                // What was asked for is done, so this is no failure.
                self.context.record(Receipt::Remark(
                    "Stopped early: the model kept repeating the same call.".into(),
                ));
                return Ok(String::new());
            }
        }
        Err(format!(
            "I stopped after {most} steps without an answer (the agent.max_iterations limit). Try a simpler request."
        ))
    }

    fn said_with(&self, more: &str) -> String {
        let said = &self.reply.said;
        if said.ends_with(more) {
            said.clone()
        } else {
            format!("{said}\n{more}").trim().into()
        }
    }

    fn step(&mut self, model: &dyn Provider) -> Result<Step<'a>, ProviderError> {
        let has_tools = model.has_tools(self.caller)?;
        let is_compact = !has_tools && !self.brief.is_nested;
        let mut messages = if is_compact {
            Vec::new()
        } else {
            self.opening(model, self.caller)?
        };
        let progress = |progress| {
            (self.caller.progress)(match progress {
                Progress::Draft(text) => Progress::Draft(scrub_draft(
                    format!("{}\n{}", self.reply.said, truth::sanitise(&text)).trim(),
                )),
                other => other,
            })
        };
        let caller = Requester {
            progress: &progress,
            ..self.caller
        };
        if is_compact {
            let earlier = &self.backdrop.history;
            let compact = Compact {
                agent: self.agent,
                reader: self.reader,
                text: self.text,
                earlier,
                has_notes: !self.answering_notes().is_empty(),
            };
            let opinion = compact.opinion(&self.heard.understanding, model, caller)?;
            // It may have been shown them.
            self.backdrop
                .history
                .iter()
                .for_each(|message| self.context.notice_untrusted(message.text()));
            self.room = None;
            return Ok(Step::Compact(opinion));
        }
        messages.extend_from_slice(&self.messages);
        let prompt = Prompt {
            system: &self.brief.system,
            messages: &messages,
            tools: if has_tools { &self.offered } else { &[] },
            ..Prompt::default()
        };
        let completion = model.complete(&prompt, caller)?;
        // Afterwards, since a server may tell its size only by refusing a request.
        self.room = Some(self.backdrop.room_for_turns(self.room_in(model)));
        Ok(Step::Native(completion))
    }

    fn run_calls(&mut self, text: String, proposals: Vec<ProposedCall>) -> Result<(), String> {
        let as_call = |proposal: &ProposedCall| {
            // An invented name like `light.turn_on` would make a vendor refuse the whole history.
            let name = truncate(&proposal.name, 64)
                .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            let name = if name.is_empty() {
                "unnamed".into()
            } else {
                name
            };
            let arguments = proposal.arguments.clone().unwrap_or_default();
            ToolCall {
                id: random_id(CALL_ID_LENGTH),
                name,
                arguments,
                opaque: proposal.opaque.clone(),
            }
        };
        let calls: Vec<ToolCall> = proposals.iter().map(as_call).collect();
        // Saved before they run: after a crash, their outcome is then known to be unknown.
        self.record(Message::Assistant {
            text,
            calls: calls.clone(),
        });
        let (mut invalid, mut repeated) = (false, false);
        for (call, proposal) in calls.into_iter().zip(proposals) {
            let text = match self.caller.cancel.check().map(|()| self.run_tool(proposal)) {
                Err(_) => "Not run: the user stopped the request.".into(),
                Ok(Ok(text) | Err(Mistake::Held(text))) => text,
                Ok(Err(
                    ref mistake @ (Mistake::Invalid(ref text) | Mistake::Repeated(ref text)),
                )) => {
                    *(if matches!(mistake, Mistake::Invalid(_)) {
                        &mut invalid
                    } else {
                        &mut repeated
                    }) = true;
                    format!("Error: {text}")
                }
            };
            self.record(Message::Result {
                call_id: call.id,
                text,
            });
        }
        self.repairs += usize::from(invalid);
        self.repeats += usize::from(repeated);
        self.caller.cancel.check().map_err(|_| STOPPED.into())
    }

    fn run_tool(&mut self, proposal: ProposedCall) -> Result<String, Mistake> {
        let Some(tool) = self
            .tools
            .iter()
            .find(|tool| tool.spec().name == proposal.name)
        else {
            let names: Vec<&str> = self.offered.iter().map(|tool| tool.name.as_str()).collect();
            return Err(Mistake::Invalid(format!(
                "there is no tool {}; the tools are: {}",
                quoted(&proposal.name),
                names.join(", ")
            )));
        };
        self.agent.controls.call(
            &**tool,
            &proposal.arguments.map_err(Mistake::Invalid)?,
            self.context,
        )
    }

    fn record(&mut self, message: Message) {
        // Without its first message, the rest of a turn would be taken for part of the one before.
        if self.saved_as.is_some() {
            let (conversation, messages) = (
                &self.context.sender.conversation,
                std::slice::from_ref(&message),
            );
            let is_exposed = self.context.untrusted_source.is_some();
            self.agent
                .transcribe(conversation, self.saved_as, messages, is_exposed);
        }
        self.messages.push(message);
    }

    fn finish(mut self, closing: Result<String, String>) -> Reply {
        let troubled = self.repairs > 0 || closing.is_err() && self.reply.via.is_some();
        if !self.is_ours {
            truth::append(
                self.agent,
                self.text,
                &self.reply.said,
                troubled,
                self.context,
            );
        }
        let receipts = std::mem::take(&mut self.context.receipts);
        let words = match &closing {
            Ok(words)
                if !words.is_empty()
                    && !receipts
                        .iter()
                        .any(|receipt| matches!(receipt, Receipt::Remark(_))) =>
            {
                words.clone()
            }
            // The model must not go on believing a claim that was corrected, or take up a request that failed.
            Ok(words) => Reply {
                said: words.clone(),
                ..Reply::of(receipts.clone())
            }
            .for_history(),
            Err(_) => Reply {
                said: "(This request was not finished, and is closed.)".into(),
                ..Reply::of(receipts.clone())
            }
            .for_history(),
        };
        if !words.is_empty() {
            self.record(Message::assistant(words));
        }
        let silent = receipts.is_empty() && self.reply.said.is_empty();
        let error = closing
            .err()
            .or_else(|| silent.then(|| "The model gave an empty answer; try again.".into()));
        Reply {
            receipts,
            error,
            ..self.reply
        }
    }
}
