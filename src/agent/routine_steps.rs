//! What the agent does for a routine: it gives a step's changes as commands, and puts its prompts to a model.

use std::sync::Arc;

use super::Agent;
use super::turn::nested::{self, NestedTurn};
use crate::automation::routines::{OrderResult, Prompt, RoutineExecutor, StepAuthor, StepOrder};
use crate::base::cancel::Cancel;
use crate::base::text::shorten;
use crate::commands::{Action, Command, Error, MARKS, RequestContext, Response};
use crate::messages::outputs::OutputProblem;
use crate::messages::{self, Locale};
use crate::policy::{AskedBy, is_listed, untrusted};

/// How many times a model may call tools for one prompt.
const MOST_CALLS: usize = 10;
const LONGEST_REPLY: usize = 2000;
/// The tool with which a model says that it has failed.
const ADVANCE: &str = "sop_advance";

/// The routines' way to the agent.
pub struct RoutineSteps(pub Arc<Agent>);

fn context_of(author: &StepAuthor, asked_by: AskedBy) -> RequestContext {
    let mut context = RequestContext::new(author.sender.clone(), author.asked_at, asked_by);
    context.routine_step = Some(author.step.clone());
    context
}

impl RoutineExecutor for RoutineSteps {
    fn order(&self, author: &StepAuthor, order: &StepOrder) -> OrderResult {
        let _locale = Locale::first().enter();
        // The owner has written it and its start was authorised, so it counts as an exact command.
        let mut context = context_of(author, AskedBy::Command);
        if order.is_undoing {
            // A reload may have taken the bot away, and that must not leave an output on.
            context.sender = context.sender.to_bot(None);
        }
        let command = Command::set(&order.device, &order.value, order.length);
        let wait = match self.0.executor.execute(&mut context, &command) {
            Ok(Response::Action(action)) if action.is_done() => {
                return OrderResult::Done(action.granted());
            }
            Err(Error::Output(problem)) => match *problem {
                OutputProblem::Refused { refusal, .. } => refusal.wait(),
                _ => None,
            },
            _ => None,
        };
        let reason = context
            .receipts
            .last()
            .map_or("", |receipt| receipt.words().for_reader())
            .into();
        OrderResult::Refused { reason, wait }
    }

    fn prompt(
        &self,
        author: &StepAuthor,
        prompt: &Prompt,
        cancel: &Cancel,
        switched: &mut Vec<String>,
    ) -> Result<String, String> {
        let _locale = Locale::first().enter();
        let agent = &self.0;
        let mut context = context_of(author, AskedBy::Words);
        context.cancel = cancel.clone();
        // An earlier step's reply is fenced if that step has read untrusted content.
        context.notice_untrusted(&prompt.text);
        let mut tools: Vec<String> = agent
            .all_tools(&[])
            .iter()
            .map(|tool| tool.name())
            .collect();
        tools.retain(|tool| {
            tool == ADVANCE
                || is_listed(&prompt.tools, tool) && !is_listed(&prompt.barred_tools, tool)
        });
        let system = format!(
            "You do step {} of the routine {} on a board that controls real devices. Nobody is there to answer \
             questions. Do only this step, and reply with its result in a few words. If you cannot do it, call \
             {ADVANCE} with the status failed.",
            author.step.number,
            author.sender.name()
        );
        let turn = NestedTurn {
            system: &system,
            model: None,
            tools: &tools,
            most_steps: MOST_CALLS,
            text: &prompt.text,
        };
        let reply = nested::run(agent, turn, &mut context);
        switched.extend(
            context
                .actions()
                .filter(|action| action.is_done())
                .map(|action| action.device().into()),
        );
        if let Some(action) = context
            .actions()
            .find(|action| action.request_id().is_some())
        {
            agent.approvals.withdraw(Some(&context.sender));
            return Err(messages::routines::prompt_needs_a_person(action.device()));
        }
        // A call that named no real device is the model's to mend, and so is no failure.
        let stands_refused = |action: &&Action| {
            !action.is_done()
                && !action.is_invalid()
                && !switched.iter().any(|id| id == action.device())
        };
        if let Some(refused) = context.actions().find(stands_refused) {
            return Err(refused.text.for_reader().into());
        }
        let reply = shorten(&reply?, LONGEST_REPLY).replace(MARKS, "");
        Ok(match &context.untrusted_source {
            Some(source) => untrusted::fence(source, &reply),
            None => reply,
        })
    }
}
