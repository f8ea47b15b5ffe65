//! The steps of a turn with a model that is not trusted: what it is asked, and what becomes of its calls and its words.

use super::{Step, Turn};
use crate::agent::local_model::{self, CallCheck, LocalTurn, Opinion};
use crate::base::message::{Progress, ToolSpec};
use crate::commands::{Audit, Command, Receipt, Reply, TABLE};
use crate::language::{Support, Trust, Understanding};
use crate::messages::conversation::AgentNote;
use crate::messages::{self, Words};
use crate::policy::audit::Kind;
use crate::policy::{AskedBy, untrusted};
use crate::providers::{Completion, Prompt, ProposedCall, Provider, ProviderError, Requester};
use crate::tools::ToolError;

/// Enough to look something up twice and then answer. Each step takes a board many seconds.
const MOST_STEPS: usize = 4;
/// The tool with which a routine's step says that it has failed.
const ADVANCE: &str = "sop_advance";
/// The one tool of Pinward's own that is not in the table of commands.
const PERSONA: &str = "identity";

/// In place of the usual description, whose examples a small model copies with all their devices and numbers.
const RULE_FORM: &str = "Act on a condition. Write: when SENSOR < NUMBER then DEVICE on, or with > or off. \
    If the user gave a time, add: for TIME.";

/// What a turn remembers of the steps that it has checked.
#[derive(Default)]
pub(super) struct Checked {
    steps: usize,
    /// A call was against the words, and was not run.
    has_refused: bool,
}

impl<'a> Turn<'a> {
    /// The words that calls are checked against. For a sub-agent of a local model they are still the person's.
    fn grounds(&self) -> &'a str {
        untrusted::before(self.instructions.grounds.unwrap_or(self.text))
    }

    fn call_check(&self) -> CallCheck<'a> {
        let (text, routines) = (self.grounds(), self.agent.executor.routine_names());
        if self.instructions.is_nested {
            CallCheck::new(
                self.reader,
                text,
                &self.reader.sentence(text).understand(&[]),
                routines,
            )
        } else {
            CallCheck::new(self.reader, text, &self.heard.understanding, routines)
        }
    }

    /// Of Pinward's own tools, those that the words call for. A feature's tools are there for anything that is unread.
    fn useful_tools(&self) -> Vec<ToolSpec> {
        let check = self.call_check();
        let is_useful = |tool: &&ToolSpec| match tool.name.as_str() {
            // Nothing adds the devices' states to the result of a step or a task.
            "device_get" if self.instructions.is_nested => !check.has_order(),
            ADVANCE if self.context.routine_step.is_some() => true,
            name if name == PERSONA || TABLE.iter().any(|row| row.tool_name == Some(name)) => {
                check.calls_for(name)
            }
            _ => matches!(self.heard.understanding, Understanding::Talk),
        };
        let mut tools: Vec<ToolSpec> = self.offered.iter().filter(is_useful).cloned().collect();
        if let Some(tool) = tools.iter_mut().find(|tool| tool.name == "rule_add") {
            tool.description = RULE_FORM.into();
        }
        tools
    }

    fn as_local_turn(&self, has_use_for_tools: bool) -> LocalTurn<'a, '_> {
        LocalTurn {
            settings: &self.settings,
            reader: self.reader,
            text: self.grounds(),
            earlier: &self.recalled.history,
            is_answered: !self.answering_notes().is_empty(),
            has_use_for_tools,
            is_exposed: self.context.untrusted_source.is_some(),
        }
    }

    /// Whether the message would go to a local model, which would not be asked about it. "Stop watering" must not wait
    /// for that model's server to start, or to time out.
    pub(super) fn is_settled_without_model(&self) -> bool {
        let understanding = &self.heard.understanding;
        self.settings.direct
            && !self.instructions.is_nested
            // Whoever says hello had better hear if the model is down.
            && !matches!(understanding, Understanding::Hello)
            && self.agent.providers.is_first_checked(self.instructions.model.as_deref())
            && self.as_local_turn(false).is_settled(understanding)
    }

    pub(super) fn checked_step(
        &mut self,
        model: &dyn Provider,
        has_tools: bool,
    ) -> Result<Step<'a>, ProviderError> {
        // Nothing that the model writes is shown before it has been checked.
        let outer = self.requester;
        let progress = |update| {
            if !matches!(update, Progress::Draft(_)) {
                (outer.progress)(update);
            }
        };
        let requester = Requester {
            progress: &progress,
            ..outer
        };
        let tools = if has_tools {
            self.useful_tools()
        } else {
            Vec::new()
        };
        self.room = None;
        if !self.instructions.is_nested && (self.checked.steps == 0 || !has_tools) {
            let local = self.as_local_turn(!tools.is_empty());
            if let Some(opinion) = local.opinion(&self.heard.understanding, model, requester)? {
                // It may have been shown them.
                for message in &self.recalled.history {
                    self.context.notice_untrusted(message.text());
                }
                return Ok(Step::Opinion(opinion));
            }
        }
        self.offered_bytes = tools.iter().map(ToolSpec::size).sum();
        let mut messages = self.opening(model, requester)?;
        messages.extend_from_slice(&self.messages);
        let prompt = Prompt {
            system: &self.instructions.system,
            messages: &messages,
            tools: &tools,
            temperature: Some(0.0),
            ..Prompt::default()
        };
        Ok(Step::Checked(model.complete(&prompt, requester)?))
    }

    /// Runs the calls that pass the check. It returns the turn's last words, or `None` if the model is to go on.
    pub(super) fn take_checked(
        &mut self,
        completion: Completion,
    ) -> Result<Option<String>, String> {
        self.checked.steps += 1;
        if completion.proposals.is_empty() {
            return self.close_checked(&completion.text).map(Some);
        }
        let (earlier, supports) = (
            self.context.receipts.len(),
            self.judge(&completion.proposals),
        );
        self.run_calls(String::new(), completion.proposals, &supports)?;
        // The receipt of a change is the answer. Asked again, a small model goes on to change something else.
        let is_change =
            |receipt: &Receipt| matches!(receipt, Receipt::Action(_) | Receipt::Change { .. });
        let has_changed = self.context.receipts.iter().skip(earlier).any(is_change);
        if has_changed
            || self.checked.has_refused
            || self.repairs > 1
            || self.checked.steps >= MOST_STEPS
        {
            return self.close_checked("").map(Some);
        }
        Ok(None)
    }

    fn command_of(&self, proposal: &ProposedCall) -> Option<Command> {
        let tool = self
            .tools
            .iter()
            .find(|tool| tool.name() == proposal.name)?;
        tool.command(proposal.arguments.as_ref().ok()?)
    }

    /// How well the words back each call of one step.
    fn judge(&self, proposals: &[ProposedCall]) -> Vec<Support> {
        let check = self.call_check();
        let commands: Vec<Option<Command>> =
            proposals.iter().map(|it| self.command_of(it)).collect();
        let is_change = |command: &&Command| command.spec().audit != Audit::Nothing;
        // A model that makes several changes of words that the grammar could not read is trying its luck.
        let is_scattering =
            !check.has_order() && commands.iter().flatten().filter(is_change).count() > 1;
        let mut supports = Vec::new();
        for (proposal, command) in proposals.iter().zip(&commands) {
            let is_own = proposal.name == PERSONA
                || TABLE
                    .iter()
                    .any(|row| row.tool_name == Some(&proposal.name));
            supports.push(match command {
                Some(Command::AdvanceRoutine { .. }) if self.context.routine_step.is_some() => {
                    Support::Enough
                }
                Some(command) if is_scattering && is_change(&command) => Support::None,
                Some(command) => check.judge(command),
                None if is_own && !check.calls_for(&proposal.name) => Support::None,
                // A feature's tool, which asks only if it would change something. Or the call is broken, and will say so.
                None => Support::NeedsYes,
            });
        }
        supports
    }

    pub(super) fn run_checked(
        &mut self,
        proposal: ProposedCall,
        support: Support,
    ) -> Result<String, ToolError> {
        if support == Support::None {
            if !std::mem::replace(&mut self.checked.has_refused, true) {
                let _english = messages::in_english();
                self.context
                    .sender
                    .audit(Kind::Refusal, &messages::local_model::call_left_out());
            }
            return Ok("Not run: the user did not ask for this.".into());
        }
        let asked_by = self.context.asked_by;
        if support == Support::NeedsYes {
            self.context.asked_by = AskedBy::Guess;
        }
        self.context.checked_against = Some(self.grounds().into());
        let result = self.run_tool(proposal);
        self.context.checked_against = None;
        self.context.asked_by = asked_by;
        result
    }

    /// Ends the turn. `answer` is the model's last words.
    fn close_checked(&mut self, answer: &str) -> Result<String, String> {
        let (check, has_refused) = (self.call_check(), self.checked.has_refused);
        let has_actions = self.context.actions().next().is_some();
        let words =
            local_model::fit_to_show(self.reader, self.grounds(), answer).filter(|_| !has_actions);
        if self.instructions.is_nested {
            if has_refused || check.has_order() && !has_actions {
                return Err(messages::local_model::task_not_done());
            }
            let receipts = Reply::of(self.context.receipts.clone()).for_history();
            let result = words.or(Some(receipts).filter(|text| !text.is_empty()));
            return result.ok_or_else(|| AgentNote::CannotTell.words());
        }
        let request = self.reader.sentence(self.grounds());
        let names_an_output = !request
            .about(&|device| device.kind.is_settable())
            .is_empty();
        let opinion = match (words, check.likeliest()) {
            // The grammar does, or says, whatever the model has left out.
            _ if has_actions || !matches!(self.heard.understanding, Understanding::Talk) => {
                Opinion::Agrees
            }
            (_, Some(guess)) if has_refused => Opinion::Prefers(Understanding::Do {
                intents: vec![guess],
                trust: Trust::Doubtful,
            }),
            _ if has_refused && !self.context.sender.is_in_person() => {
                return Err(messages::local_model::task_not_done());
            }
            _ if has_refused
                && request.may_ask_for_a_change()
                && !request.has_time_or_condition()
                && (names_an_output || request.starts_as_an_order()) =>
            {
                Opinion::Says(messages::local_model::what_to_change())
            }
            (Some(words), _) => Opinion::Says(words),
            _ if self.context.receipts.is_empty() && request.named().is_empty() => {
                Opinion::CannotTell
            }
            _ => Opinion::Agrees,
        };
        self.end_on(opinion)
    }

    /// A schedule or a rule that gets no answer has failed, and its owner is told so.
    pub(super) fn end_on(&mut self, opinion: Opinion<'a>) -> Result<String, String> {
        if matches!(opinion, Opinion::CannotTell) && !self.context.sender.is_in_person() {
            return Err(AgentNote::CannotTell.words());
        }
        Ok(self.conclude(opinion))
    }
}
