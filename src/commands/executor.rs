//! What the commands work on.

use std::sync::{Arc, OnceLock, Weak};

use super::Command;
use super::approvals::Approvals;
use super::context::RequestContext;
use super::error::Error;
use super::response::Response;
use super::turn_queue::TurnQueue;
use crate::automation::routines::Routines;
use crate::automation::rules::Rules;
use crate::automation::schedules::Scheduler;
use crate::base::message::{Arguments, Outcome};
use crate::devices::{Device, Devices};
use crate::events::Bus;
use crate::gate::Gate;
use crate::language::{Languages, Period};
use crate::memory::Notebook;
use crate::messages::conversation::{ModelChoice, ModelProblem};
use crate::policy::{Policy, Sender};
use crate::store::{History, Profile, StoreError};

/// What only the daemon can do, like `reload`. Its answers are for an administrator, and so come worded.
pub trait Administration: Send + Sync {
    fn run(&self, context: &RequestContext, command: &Command) -> Result<Outcome, String>;

    /// What `status` lists as problems, apart from devices whose value is unknown.
    fn problems(&self) -> Vec<String> {
        Vec::new()
    }
}

/// What commands need of the agent, which has the conversations and the tools.
pub trait AgentServices: Send + Sync {
    /// Runs a tool's call that a person has agreed to, and returns whether all of it was done.
    fn call_agreed_tool(
        &self,
        context: &mut RequestContext,
        tool: &str,
        arguments: &Arguments,
    ) -> bool;

    /// Adds to `conversation` what came of its request `id`, so that its model learns of it.
    fn record_answer(&self, conversation: &str, id: &str, answered: &RequestContext, text: &str);

    /// Reads a stretch of the past in any of the agent's languages.
    fn read_period(&self, text: &str) -> Option<Period>;

    /// Whether the device's name says that it measures something that can run out.
    fn is_supply(&self, device: &Device) -> bool;

    /// The languages that are understood now.
    fn languages(&self) -> Arc<Languages>;

    fn clear_conversation(&self, conversation: &str, erase: bool) -> Result<(), StoreError>;

    /// With no `name`, it only tells the present choice.
    fn choose_model(
        &self,
        sender: &Sender,
        name: Option<&str>,
    ) -> Result<ModelChoice, ModelProblem>;

    /// Switches the rewriting of queries if `on` is given, and returns whether it is on.
    fn query_rewriting(&self, conversation: &str, on: Option<bool>) -> Result<bool, StoreError>;
}

/// What an [`Executor`] is made of.
pub struct Parts {
    /// `None` in a process that has not taken the hardware, because its command needs none.
    pub gate: Option<Arc<Gate>>,
    pub policy: Arc<Policy>,
    pub approvals: Arc<Approvals>,
    pub turns: Arc<TurnQueue>,
    pub rules: Arc<Rules>,
    pub history: Arc<History>,
    pub memory: Arc<Notebook>,
    pub profile: Profile,
    pub bus: Bus,
    /// Those of the config at the start. They are for a process with no agent, which never reloads.
    pub languages: Arc<Languages>,
    /// False in a process that ends with its command or its chat.
    pub is_daemon: bool,
}

/// Runs commands. There is one for the process, and every front end is given it.
pub struct Executor {
    pub(super) parts: Parts,
    // These four give commands themselves, so they are made after the executor and then attached to it.
    agent: OnceLock<Weak<dyn AgentServices>>,
    scheduler: OnceLock<Arc<Scheduler>>,
    routines: OnceLock<Arc<Routines>>,
    administration: OnceLock<Box<dyn Administration>>,
}

impl Executor {
    pub fn new(parts: Parts) -> Arc<Self> {
        Arc::new(Self {
            parts,
            agent: OnceLock::new(),
            scheduler: OnceLock::new(),
            routines: OnceLock::new(),
            administration: OnceLock::new(),
        })
    }

    pub fn attach_agent(&self, agent: Weak<dyn AgentServices>) {
        let _ = self.agent.set(agent);
    }

    pub fn attach_scheduler(&self, scheduler: Arc<Scheduler>) {
        let _ = self.scheduler.set(scheduler);
    }

    pub fn attach_routines(&self, routines: Arc<Routines>) {
        let _ = self.routines.set(routines);
    }

    pub fn attach_administration(&self, administration: Box<dyn Administration>) {
        let _ = self.administration.set(administration);
    }

    /// The devices as the config has them now.
    pub fn devices(&self) -> Arc<Devices> {
        match &self.parts.gate {
            Some(gate) => gate.devices(),
            None => self.parts.rules.devices(),
        }
    }

    /// Has the gate enforce the rules that keep outputs safe. With no daemon that is put off until it matters, because
    /// it reads the database.
    pub fn enforce_rules(&self) {
        if let Some(gate) = &self.parts.gate {
            self.parts.rules.enforce_in(gate);
        }
    }

    pub(super) fn gate(&self) -> Result<&Arc<Gate>, Error> {
        self.parts.gate.as_ref().ok_or(Error::NotRunning)
    }

    pub(super) fn scheduler(&self) -> Result<&Arc<Scheduler>, Error> {
        self.scheduler.get().ok_or(Error::NotRunning)
    }

    pub(super) fn routines(&self) -> Result<&Arc<Routines>, Error> {
        self.routines.get().ok_or(Error::NotRunning)
    }

    pub(super) fn agent(&self) -> Result<Arc<dyn AgentServices>, Error> {
        let agent = self.agent.get().and_then(Weak::upgrade);
        agent.ok_or(Error::NotRunning)
    }

    pub(super) fn daemon_problems(&self) -> Vec<String> {
        let administration = self.administration.get();
        administration.map(|it| it.problems()).unwrap_or_default()
    }

    /// The handler of the commands that the daemon carries out.
    pub(super) fn administer(
        &self,
        context: &RequestContext,
        command: &Command,
    ) -> Result<Response, Error> {
        let administration = self.administration.get().ok_or(Error::NotRunning)?;
        let outcome = administration.run(context, command);
        outcome.map(Response::report).map_err(Error::Administration)
    }
}
