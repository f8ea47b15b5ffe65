//! `delegate`: handing tasks to named sub-agents, one or several at once.
//!
//! A sub-agent acts as the person who asked, with no tool that its caller lacks, and starts as untrusted as its caller.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::turn::nested::Nested;
use super::{Agent, EQUIPPED};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::duration::show;
use crate::base::message::{Arguments, ToolSpec};
use crate::base::sync::{lock, spawn};
use crate::base::text::{quoted, shorten, suggest};
use crate::config::{ConfigError, Section};
use crate::policy::{Manner, Role, Sender, untrusted};
use crate::tools::{Controls, Mistake, Need, Receipt, RequestContext, Tool, Toolkit};

const DEEPEST: usize = 2;
const MOST_AT_ONCE: usize = 4;
const LONGEST_RESULT: usize = 8000;
const BRIEF: &str = "You are a sub-agent. Do the task, and answer with its result alone. Nobody can answer a question.";

thread_local! {
    /// The sub-agents that this thread works for, outermost first. Each runs on a thread of its own.
    static CHAIN: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone)]
struct SubAgent {
    name: String,
    description: String,
    system: String,
    model: Option<String>,
    tools: Vec<String>,
    most_steps: usize,
    timeout: Duration,
}

#[derive(Clone)]
pub struct Delegation(Arc<Vec<SubAgent>>);

impl Delegation {
    pub fn read(root: &Section) -> Result<Self, ConfigError> {
        let (all, mut agents) = (root.section("agents")?, Vec::new());
        for name in all.keys() {
            let is_plain = |letter| matches!(letter, 'a'..='z' | '0'..='9' | '-' | '_');
            if !(1..=32).contains(&name.len()) || !name.chars().all(is_plain) {
                return Err(all.error(
                    name,
                    "a name is up to 32 lower-case letters, digits, - and _",
                ));
            }
            let keys = all.section(name)?;
            keys.allow(&[
                "description",
                "prompt",
                "model",
                "tools",
                "max_iterations",
                "timeout",
            ])?;
            let tools = if keys.has("tools") {
                keys.list("tools")?
            } else {
                vec!["*"]
            };
            agents.push(SubAgent {
                name: name.into(),
                description: keys.text("description")?.unwrap_or_default().into(),
                system: format!("{}\n{BRIEF}", keys.text("prompt")?.unwrap_or_default())
                    .trim()
                    .into(),
                model: keys.text("model")?.map(String::from),
                tools: tools.into_iter().map(String::from).collect(),
                most_steps: keys.count("max_iterations", 1, 50)?.unwrap_or(8),
                timeout: keys
                    .duration("timeout")?
                    .unwrap_or(Duration::from_secs(300)),
            });
        }
        Ok(Self(Arc::new(agents)))
    }

    /// Those that may be called from here.
    fn open(&self) -> Vec<&SubAgent> {
        CHAIN.with_borrow(|chain| {
            self.0
                .iter()
                .filter(|it| chain.len() < DEEPEST && !chain.contains(&it.name))
                .collect()
        })
    }

    fn task(
        &self,
        fields: &Arguments,
        context: &mut RequestContext,
    ) -> Result<(SubAgent, String), Mistake> {
        let field = |name: &str| {
            let text = fields
                .get(name)
                .and_then(Json::as_str)
                .map(str::trim)
                .filter(|text| !text.is_empty());
            text.ok_or_else(|| Mistake::Invalid(format!("the argument \"{name}\" is missing")))
        };
        let (name, text, chain) = (
            field("agent")?,
            field("task")?,
            CHAIN.with_borrow(Vec::clone),
        );
        let Some(agent) = self
            .0
            .iter()
            .find(|agent| agent.name.eq_ignore_ascii_case(name))
        else {
            let names: Vec<&str> = self.0.iter().map(|agent| agent.name.as_str()).collect();
            return Err(Mistake::Invalid(format!(
                "there is no agent {}; {}",
                quoted(name),
                suggest(name, &names)
            )));
        };
        let reason = match () {
            () if chain.contains(&agent.name) => "that would be a cycle",
            () if chain.len() >= DEEPEST => "delegation goes two levels deep at most",
            () => return Ok((agent.clone(), text.into())),
        };
        Err(context.refuse(format!(
            "Delegating from {} to {}: {reason}",
            chain.join(" > "),
            agent.name
        )))
    }
}

impl Toolkit for Delegation {
    fn keys(&self) -> &'static [&'static str] {
        &["agents"]
    }

    fn tools(&self, _: &Arc<Controls>) -> Vec<Arc<dyn Tool>> {
        vec![Arc::new(self.clone())]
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

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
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
            return Err(Mistake::Invalid(format!(
                "give {MOST_AT_ONCE} tasks at once at most"
            )));
        }
        let tasks: Vec<_> = wanted
            .into_iter()
            .map(|fields| self.task(fields, context))
            .collect::<Result<_, _>>()?;
        context.permit(Need::read("Delegating").by(Role::Guest))?;
        let agent = lock(&EQUIPPED)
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
            agent
                .controls
                .approvals
                .set_topic(&context.sender, &waiting);
        }
        Ok(reports.join("\n\n"))
    }
}

/// A sub-agent's last words or why there are none, and its errand.
type End = (Result<String, String>, Option<RequestContext>);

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
    let mut context = RequestContext {
        // So that it does not press again what its caller has pressed.
        receipts: caller.actions().cloned().map(Receipt::Action).collect(),
        untrusted_source: caller.untrusted_source.clone(),
        own_words: caller.own_words.clone(),
        tools: caller.tools.clone(),
        ..RequestContext::new(caller.sender.clone(), caller.asked_at, Manner::Words)
    };
    let (agent, (done, end), mut chain) = (agent.clone(), channel(), CHAIN.with_borrow(Vec::clone));
    let (name, cancel, inherited) = (
        to.name.clone(),
        context.cancel.clone(),
        context.receipts.len(),
    );
    let running = Running {
        name,
        cancel,
        timeout: to.timeout,
        began: Moment::now(),
        inherited,
        end,
        ended: None,
    };
    // If no thread starts, the closed channel says so.
    let _ = spawn("sub-agent", move || {
        agent.check_tool_list(
            &format!("sub-agent {}", to.name),
            &to.tools,
            &agent.all_tools(),
        );
        chain.push(to.name);
        CHAIN.set(chain);
        // The conversation's or its bot's model may have been chosen to keep the words on the board.
        let model = to.model.or_else(|| agent.model_of(&context.sender));
        let (system, model, tools) = (&to.system, model.as_deref(), &to.tools);
        let words = agent.run_nested(
            Nested {
                system,
                model,
                tools,
                most_steps: to.most_steps,
                text: &text,
            },
            &mut context,
        );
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
            if let Some(source) = context
                .untrusted_source
                .filter(|_| context.untrusted_reads > 0)
            {
                text = untrusted::fence(&format!("{source}, through the sub-agent {name}"), &text);
            }
        }
        let verb = if has_failed { "failed" } else { "answered" };
        caller
            .receipts
            .push(Receipt::Remark(format!("The sub-agent {name} {verb}.")));
        format!("[The sub-agent {name} {verb}]\n{text}")
    }
}
