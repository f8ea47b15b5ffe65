//! `delegate`: handing tasks to named sub-agents, one or several at once.
//!
//! A sub-agent acts as the person who asked, with no tool that its caller lacks, and starts as untrusted as its caller.

use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Weak};
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::Agent;
use super::sub_agents::SubAgent;
use super::turn::nested::{self, NestedTurn};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::duration::show;
use crate::base::message::{Arguments, ToolSpec};
use crate::base::sync::spawn;
use crate::base::text::{quoted, shorten, suggest};
use crate::commands::Receipt;
use crate::messages::receipts::sub_agent_ended;
use crate::messages::{Bilingual, Locale, in_english};
use crate::policy::{AskedBy, Role, Sender, untrusted};
use crate::tools::{Need, RequestContext, Tool, ToolError};

const DEEPEST: usize = 2;
const MOST_AT_ONCE: usize = 4;
const LONGEST_RESULT: usize = 8000;

/// The tool `delegate`, as one turn sees it.
struct Delegation {
    agent: Weak<Agent>,
    sub_agents: Arc<[SubAgent]>,
    /// The sub-agents that the turn works for, outermost first.
    chain: Vec<String>,
}

/// `None` if the config has no sub-agent.
pub fn tool(
    agent: &Agent,
    sub_agents: &Arc<[SubAgent]>,
    chain: &[String],
) -> Option<Arc<dyn Tool>> {
    sub_agents.first()?;
    Some(Arc::new(Delegation {
        agent: agent.this.clone(),
        sub_agents: sub_agents.clone(),
        chain: chain.into(),
    }))
}

impl Delegation {
    /// Those that may be called from here.
    fn open(&self) -> Vec<&SubAgent> {
        let is_open = |it: &&SubAgent| self.chain.len() < DEEPEST && !self.chain.contains(&it.name);
        self.sub_agents.iter().filter(is_open).collect()
    }

    fn task(
        &self,
        fields: &Arguments,
        context: &mut RequestContext,
    ) -> Result<(SubAgent, String), ToolError> {
        let field = |name: &str| {
            let text = fields
                .get(name)
                .and_then(Json::as_str)
                .map(str::trim)
                .filter(|text| !text.is_empty());
            text.ok_or_else(|| ToolError::Invalid(format!("the argument \"{name}\" is missing")))
        };
        let (name, text, chain) = (field("agent")?, field("task")?, &self.chain);
        let Some(agent) = self
            .sub_agents
            .iter()
            .find(|agent| agent.name.eq_ignore_ascii_case(name))
        else {
            let names: Vec<&str> = self
                .sub_agents
                .iter()
                .map(|agent| agent.name.as_str())
                .collect();
            return Err(ToolError::Invalid(format!(
                "there is no agent {}; {}",
                quoted(name),
                suggest(name, &names)
            )));
        };
        let reason = if chain.contains(&agent.name) {
            "that would be a cycle"
        } else if chain.len() >= DEEPEST {
            "delegation goes two levels deep at most"
        } else {
            return Ok((agent.clone(), text.into()));
        };
        Err(context.refuse(format!(
            "Delegating from {} to {}: {reason}",
            chain.join(" > "),
            agent.name
        )))
    }
}

impl Tool for Delegation {
    fn spec(&self) -> ToolSpec {
        let open = self.open();
        let names: Json = open.iter().map(|agent| agent.name.as_str()).collect();
        let roles: String = open
            .iter()
            .map(|agent| format!("\n{}: {}", agent.name, agent.description))
            .collect();
        let one = json!({"agent": {"type": "string", "enum": names}, "task": {"type": "string"}});
        let mut properties = one.clone();
        properties["tasks"] =
            json!({"type": "array", "items": {"type": "object", "properties": one}});
        let description = format!(
            "Give a task to a sub-agent, which sees nothing else; or several tasks at once.{roles}"
        );
        ToolSpec::new("delegate", &description, properties, &[])
    }

    fn is_offered(&self, _: &Sender) -> bool {
        !self.open().is_empty()
    }

    fn run(
        &self,
        arguments: &Arguments,
        context: &mut RequestContext,
    ) -> Result<String, ToolError> {
        let listed = arguments
            .get("tasks")
            .and_then(Json::as_array)
            .into_iter()
            .flatten();
        let mut wanted: Vec<&Arguments> = listed.filter_map(Json::as_object).collect();
        if wanted.is_empty()
            || arguments
                .get("task")
                .and_then(Json::as_str)
                .is_some_and(|task| !task.is_empty())
        {
            wanted.insert(0, arguments);
        }
        if wanted.len() > MOST_AT_ONCE {
            return Err(ToolError::Invalid(format!(
                "give {MOST_AT_ONCE} tasks at once at most"
            )));
        }
        let tasks: Vec<_> = wanted
            .into_iter()
            .map(|fields| self.task(fields, context))
            .collect::<Result<_, _>>()?;
        context.permit(Need::read("Delegating").by(Role::Guest))?;
        let agent = self
            .agent
            .upgrade()
            .ok_or_else(|| context.refuse("Delegating: Pinward is ending"))?;
        let mut started: Vec<Running> = tasks
            .into_iter()
            .map(|(to, text)| start(&agent, to, text, context))
            .collect();
        let cancels: Vec<Cancel> = started.iter().map(|task| task.cancel.clone()).collect();
        let stop_all = move || cancels.iter().for_each(Cancel::cancel);
        if context
            .cancel
            .interruptible(stop_all.clone(), || await_all(&mut started))
            .is_err()
        {
            // What they did before the stop still needs its receipts.
            stop_all();
            await_all(&mut started);
        }
        let reports: Vec<String> = started
            .into_iter()
            .map(|task| task.report(context))
            .collect();
        // Each sub-agent knew only of its own requests, and the person is shown them all in one reply.
        let waiting = context.waiting_requests();
        if !waiting.is_empty() {
            agent.approvals.set_topic(&context.sender, &waiting);
        }
        Ok(reports.join("\n\n"))
    }
}

/// A sub-agent's last words or why there are none, and its context.
type End = (Result<String, String>, Option<RequestContext>);

/// A sub-agent at work on its own thread.
struct Running {
    name: String,
    cancel: Cancel,
    timeout: Duration,
    began: Moment,
    /// How many of its receipts are its caller's.
    inherited: usize,
    end: Receiver<End>,
    ended: Option<End>,
}

/// The earliest deadline first, so that none runs past its own while another is waited for.
fn await_all(tasks: &mut [Running]) {
    while let Some(task) = tasks
        .iter_mut()
        .filter(|task| task.ended.is_none())
        .min_by_key(|it| it.began + it.timeout)
    {
        task.ended = Some(task.wait());
    }
}

fn start(agent: &Arc<Agent>, to: SubAgent, text: String, caller: &RequestContext) -> Running {
    let mut context = RequestContext::new(caller.sender.clone(), caller.asked_at, AskedBy::Words);
    // It is told of its caller's actions, so that it does not press again what has been pressed.
    context.receipts = caller.actions().cloned().map(Receipt::Action).collect();
    context.untrusted_source = caller.untrusted_source.clone();
    context.own_words = caller.own_words.clone();
    context.checked_against = caller.checked_against.clone();
    context.tools = caller.tools.clone();
    context.sub_agents = caller
        .sub_agents
        .iter()
        .chain([&to.name])
        .cloned()
        .collect();
    let (done, end) = channel();
    let running = Running {
        name: to.name.clone(),
        cancel: context.cancel.clone(),
        timeout: to.timeout,
        began: Moment::now(),
        inherited: context.receipts.len(),
        end,
        ended: None,
    };
    let (agent, locale) = (agent.clone(), Locale::of_reader());
    // If no thread starts, the closed channel says so.
    let _ = spawn("sub-agent", move || {
        // Its receipts are for the person, and all else is for the model that called it.
        let _locale = locale.enter();
        let _english = in_english();
        agent.toolbox.check_list(
            &format!("sub-agent {}", to.name),
            &to.tools,
            &agent.all_tools(&[]),
        );
        // The conversation's or its bot's model may have been chosen to keep the words on the board.
        let model = to.model.or_else(|| agent.models.of(&context.sender));
        let turn = NestedTurn {
            system: &to.system,
            model: model.as_deref(),
            tools: &to.tools,
            most_steps: to.most_steps,
            text: &text,
        };
        let words = nested::run(&agent, turn, &mut context);
        let _ = done.send((words, Some(context)));
    });
    running
}

impl Running {
    fn wait(&self) -> End {
        self.end
            .recv_timeout((self.began + self.timeout).since(Moment::now()))
            .unwrap_or_else(|_| {
                self.cancel.cancel();
                match self.end.recv() {
                    Ok((_, context)) => (
                        Err(format!(
                            "it was stopped after {} (its timeout)",
                            show(self.timeout)
                        )),
                        context,
                    ),
                    Err(_) => (Err("no thread could be started for it".into()), None),
                }
            })
    }

    /// Hands its receipts, and what it has read, to its `caller`.
    fn report(self, caller: &mut RequestContext) -> String {
        let (words, context) = self.ended.unwrap_or((Err(String::new()), None));
        let (name, has_failed) = (&self.name, words.is_err());
        let mut text = shorten(&words.unwrap_or_else(|reason| reason), LONGEST_RESULT);
        if let Some(context) = context {
            caller
                .receipts
                .extend(context.receipts.into_iter().skip(self.inherited));
            caller.has_forgotten_a_note |= context.has_forgotten_a_note;
            if let Some(source) = context
                .untrusted_source
                .filter(|_| context.untrusted_reads > 0)
            {
                text = untrusted::fence(&format!("{source}, through the sub-agent {name}"), &text);
            }
        }
        let ending = sub_agent_ended(name, has_failed);
        caller.receipts.push(Receipt::Remark(Bilingual::new(&|| {
            sub_agent_ended(name, has_failed) + "."
        })));
        format!("[{ending}]\n{text}")
    }
}
