//! The only turn loop: recall, ask a model, run its tools, feed back the results, until it answers in words.

mod checked;
pub mod nested;
mod offline;
mod opening;

use std::sync::Arc;

use super::dialogue::{Dialogue, Heard};
use super::local_model::Opinion;
use super::past::RecalledContext;
use super::reader::SentenceReader;
use super::settings::AgentSettings;
use super::{Agent, UserMessage, truth};
use crate::base::message::{Message, Progress, ToolCall, ToolSpec};
use crate::base::secrets::scrub_draft;
use crate::base::text::{quoted, random_id, truncate};
use crate::commands::{Receipt, Reply, RequestContext};
use crate::language::{Support, Understanding};
use crate::messages::Words;
use crate::messages::conversation::AgentNote;
use crate::policy::{AskedBy, untrusted};
use crate::providers::{Completion, Prompt, ProposedCall, Provider, ProviderError, Requester};
use crate::store::TurnId;
use crate::tools::{self, Tool, ToolError};

/// Steps with a broken call that a model may try to mend.
const MOST_REPAIRS: usize = 3;
/// Steps that repeat a change. One is forgiven: a fallback may not see that its predecessor's call has run.
const MOST_REPEATS: usize = 1;
/// The one id format that every vendor accepts: nine letters or digits.
const CALL_ID_LENGTH: usize = 9;

/// What a model answered to one request.
enum Step<'a> {
    /// From a trusted model, whose calls and words stand as they are.
    Trusted(Completion),
    /// From any other model that was given tools. Its calls and words are still to be checked.
    Checked(Completion),
    /// From one that was not given any. The turn ends with this.
    Opinion(Opinion<'a>),
}

/// What a turn is to be, and with which model.
struct Instructions<'a> {
    system: String,
    model: Option<String>,
    most_steps: usize,
    /// Its text is a model's and not a person's, so the grammar may not act on it.
    is_nested: bool,
    /// For a task that a local model has written: the person's words, against which all calls are checked.
    grounds: Option<&'a str>,
}

/// One message on its way through a model's steps.
struct Turn<'a> {
    instructions: Instructions<'a>,
    agent: &'a Agent,
    settings: Arc<AgentSettings>,
    reader: &'a SentenceReader,
    text: &'a str,
    /// What the grammar made of the text. A trusted model is not held to it.
    heard: Heard<'a>,
    /// The reply is the grammar's, and has no model's words to be checked.
    is_by_grammar: bool,
    requester: Requester<'a>,
    context: &'a mut RequestContext,
    recalled: RecalledContext,
    /// The time and the devices' states.
    situation: String,
    has_summarised: bool,
    /// What the last trusted model that was asked has for the past, in bytes.
    room: Option<usize>,
    tools: Vec<Arc<dyn Tool>>,
    offered: Vec<ToolSpec>,
    /// The bytes that the tools add to the prompt of the model at hand.
    offered_bytes: usize,
    /// What has followed the person's message.
    messages: Vec<Message>,
    saved_as: Option<TurnId>,
    reply: Reply,
    repairs: usize,
    repeats: usize,
    checked: checked::Checked,
}

/// Answers a person's message, or a schedule's prompt, with a model.
pub fn run(
    agent: &Agent,
    message: &UserMessage,
    dialogue: &Dialogue,
    requester: Requester,
) -> Reply {
    if requester.cancel.check().is_err() {
        return Reply::failed(AgentNote::Stopped.words());
    }
    let sender = &message.sender;
    let (hint, text) = agent.models.split_hint(sender, &message.text, requester);
    let mut context = RequestContext::new(sender.clone(), message.asked_at, AskedBy::Words);
    context.cancel = requester.cancel.clone();
    context.inspect(text);
    let reader = agent.plain.reader();
    let instructions = opening::instructions(agent, sender, hint);
    let mut turn = Turn::new(
        agent,
        &reader,
        text,
        reader.hear(text, dialogue),
        instructions,
        requester,
        &mut context,
    );
    turn.check_tool_list();
    turn.recalled = agent.past.recall(
        sender,
        text,
        matches!(turn.heard.understanding, Understanding::Talk),
        requester,
    );
    turn.read_situation();
    turn.context.own_words = own_words(&turn.recalled.history, text);
    // If the store fails it raises an alert, and the turn goes on without it.
    turn.saved_as = agent.past.transcribe(
        &sender.conversation,
        None,
        &[Message::User(text.into())],
        false,
    );
    let closing = turn.converse();
    if !turn.is_by_grammar {
        turn.heard.understanding = Understanding::Talk;
    }
    agent.dialogues.save(
        &sender.conversation,
        &dialogue.after(&turn.heard, text, &turn.context.receipts),
    );
    let room = turn.room;
    let reply = turn.finish(closing);
    // What the grammar alone has answered does not wait for the memory, just as a plain command does not.
    if reply.via.is_some() {
        let _ = agent.past.index(sender);
    }
    if let Some(room) = room.filter(|_| reply.error.is_none()) {
        agent.past.summarise_soon(sender, room);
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
        reader: &'a SentenceReader,
        text: &'a str,
        heard: Heard<'a>,
        instructions: Instructions<'a>,
        requester: Requester<'a>,
        context: &'a mut RequestContext,
    ) -> Self {
        let tools = agent.all_tools(&context.sub_agents);
        let specs = tools
            .iter()
            .filter(|tool| tool.is_offered(&context.sender))
            .map(|tool| tool.spec());
        let offered: Vec<_> = specs
            .filter(|spec| agent.executor.permits_tool(context, &spec.name).is_ok())
            .collect();
        Self {
            offered_bytes: 0,
            offered,
            tools,
            instructions,
            settings: agent.settings.get(),
            agent,
            reader,
            text,
            heard,
            is_by_grammar: false,
            requester,
            context,
            recalled: RecalledContext::default(),
            situation: String::new(),
            has_summarised: false,
            room: None,
            messages: Vec::new(),
            saved_as: None,
            reply: Reply::default(),
            repairs: 0,
            repeats: 0,
            checked: checked::Checked::default(),
        }
    }

    /// The model's last words, or why there are none.
    fn converse(&mut self) -> Result<String, String> {
        self.context.notice_untrusted(self.text);
        if self.is_settled_without_model() {
            self.agent.approvals.change_topic(&self.context.sender);
            return Ok(self.conclude(Opinion::Unasked));
        }
        let (most, choice) = (
            self.instructions.most_steps,
            self.instructions.model.clone(),
        );
        for _ in 0..most {
            let (via, step) =
                match self
                    .agent
                    .providers
                    .ask(choice.as_deref(), self.requester, |model| self.step(model))
                {
                    Ok(answer) => answer,
                    Err(error) if self.instructions.is_nested => return Err(self.explain(error)),
                    Err(error) => return self.without_model(error),
                };
            let is_first = self.reply.via.is_none();
            if is_first && !self.instructions.is_nested {
                self.agent.approvals.change_topic(&self.context.sender);
            }
            if !matches!(step, Step::Opinion(Opinion::Unasked)) || !is_first {
                self.reply.via = Some(via);
            }
            let completion = match step {
                Step::Trusted(completion) => completion,
                Step::Checked(completion) => match self.take_checked(completion)? {
                    Some(words) => return Ok(words),
                    None => continue,
                },
                Step::Opinion(opinion) => return self.end_on(opinion),
            };
            let text = truth::sanitise(&completion.text);
            self.reply.said = self.said_with(&text);
            if completion.proposals.is_empty() {
                return Ok(text);
            }
            self.run_calls(text, completion.proposals, &[])?;
            if self.repairs > MOST_REPAIRS {
                return Err(AgentNote::TooManyInvalidCalls.words());
            }
            if self.repeats > MOST_REPEATS {
                // What was asked for is done, so this is no failure.
                self.context.remark(AgentNote::KeptRepeating.words());
                return Ok(String::new());
            }
        }
        Err(AgentNote::TooManySteps(most).words())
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
        let has_tools = model.has_tools(self.requester)?;
        if !has_tools || !model.is_trusted() || self.instructions.grounds.is_some() {
            return self.checked_step(model, has_tools);
        }
        self.offered_bytes = self.offered.iter().map(ToolSpec::size).sum();
        let mut messages = self.opening(model, self.requester)?;
        let progress = |progress| {
            (self.requester.progress)(match progress {
                Progress::Draft(text) => Progress::Draft(scrub_draft(
                    format!("{}\n{}", self.reply.said, truth::sanitise(&text)).trim(),
                )),
                other => other,
            })
        };
        let requester = Requester {
            progress: &progress,
            ..self.requester
        };
        messages.extend_from_slice(&self.messages);
        let prompt = Prompt {
            system: &self.instructions.system,
            messages: &messages,
            tools: &self.offered,
            ..Prompt::default()
        };
        let completion = model.complete(&prompt, requester)?;
        // A server may show only by its answer that it is a local one.
        if !model.is_trusted() {
            return Ok(Step::Checked(completion));
        }
        // Afterwards, since a server may tell its size only by refusing a request.
        self.room = Some(self.recalled.room_for_turns(self.room_in(model)));
        Ok(Step::Trusted(completion))
    }

    /// `supports` says how well the words back each call. It is empty for a trusted model.
    fn run_calls(
        &mut self,
        text: String,
        proposals: Vec<ProposedCall>,
        supports: &[Support],
    ) -> Result<(), String> {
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
        for (place, (call, proposal)) in calls.into_iter().zip(proposals).enumerate() {
            let result = self
                .requester
                .cancel
                .check()
                .map(|()| match supports.get(place) {
                    Some(support) => self.run_checked(proposal, *support),
                    None => self.run_tool(proposal),
                });
            let text = match result {
                Err(_) => "Not run: the user stopped the request.".into(),
                Ok(Ok(text) | Err(ToolError::Held(text))) => text,
                Ok(Err(ToolError::Invalid(text))) => {
                    invalid = true;
                    format!("Error: {text}")
                }
                Ok(Err(ToolError::Repeated(text))) => {
                    repeated = true;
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
        self.requester
            .cancel
            .check()
            .map_err(|_| AgentNote::Stopped.words())
    }

    fn run_tool(&mut self, proposal: ProposedCall) -> Result<String, ToolError> {
        let Some(tool) = self.tools.iter().find(|tool| tool.name() == proposal.name) else {
            let names: Vec<&str> = self.offered.iter().map(|tool| tool.name.as_str()).collect();
            return Err(ToolError::Invalid(format!(
                "there is no tool {}; the tools are: {}",
                quoted(&proposal.name),
                names.join(", ")
            )));
        };
        tools::call(
            &self.agent.executor,
            &**tool,
            &proposal.arguments.map_err(ToolError::Invalid)?,
            self.context,
        )
    }

    fn record(&mut self, message: Message) {
        // A turn that forgets a note names it, and the model may go on to repeat it.
        if let Some(turn) = self.saved_as.take_if(|_| self.context.has_forgotten_a_note) {
            self.agent
                .past
                .discard(&self.context.sender.conversation, turn);
        }
        // Without its first message, the rest of a turn would be taken for part of the one before.
        if self.saved_as.is_some() {
            let (conversation, messages) = (
                &self.context.sender.conversation,
                std::slice::from_ref(&message),
            );
            let is_exposed = self.context.untrusted_source.is_some();
            self.agent
                .past
                .transcribe(conversation, self.saved_as, messages, is_exposed);
        }
        self.messages.push(message);
    }

    fn finish(mut self, closing: Result<String, String>) -> Reply {
        let troubled = self.repairs > 0 || closing.is_err() && self.reply.via.is_some();
        if !self.is_by_grammar {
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
            .or_else(|| silent.then(|| AgentNote::EmptyAnswer.words()));
        Reply {
            receipts,
            error,
            ..self.reply
        }
    }
}
