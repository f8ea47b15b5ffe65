//! Putting together the parts that run commands. The daemon, a command that runs alone and `eval` all do it here.

use std::sync::Arc;

use crate::agent::{Agent, AgentParts, AgentSettings};
use crate::automation::rules::{RuleSettings, Rules};
use crate::commands::{Approvals, Executor, Parts, TurnQueue};
use crate::devices::state_word;
use crate::events::{Bus, Event};
use crate::gate::Gate;
use crate::language::Languages;
use crate::memory::{MemorySettings, Notebook};
use crate::messages::{Words, events};
use crate::policy::{Autonomy, Policy};
use crate::providers::ReliableProvider;
use crate::store::{Conversations, Database, ExpiringStore, History, Profile, RuleStore};

/// What needs no hardware. Making them touches neither the disk nor the network.
pub struct Components {
    pub bus: Bus,
    pub database: Arc<Database>,
    pub expiring: Arc<ExpiringStore>,
    pub history: Arc<History>,
    pub memory: Arc<Notebook>,
    pub rules: Arc<Rules>,
    pub policy: Arc<Policy>,
    pub approvals: Arc<Approvals>,
    pub turns: Arc<TurnQueue>,
    languages: Arc<Languages>,
}

impl Components {
    pub fn new(
        bus: Bus,
        database: Database,
        agent: &AgentSettings,
        autonomy: Autonomy,
        memory: MemorySettings,
        rules: RuleSettings,
    ) -> Self {
        let database = Arc::new(database);
        let expiring = Arc::new(ExpiringStore::new(database.clone()));
        Self {
            history: History::new(database.clone(), agent.zone.clone()),
            memory: Notebook::new(memory, database.clone(), &bus),
            rules: Rules::new(rules, RuleStore(database.clone())),
            policy: Arc::new(Policy::new(autonomy, agent.bots.clone(), expiring.clone())),
            approvals: Arc::new(Approvals::new(expiring.clone(), autonomy.approval_timeout)),
            turns: Arc::default(),
            languages: agent.languages.clone(),
            expiring,
            database,
            bus,
        }
    }

    /// With no `gate`, it runs only the commands that need no hardware.
    pub fn executor(&self, gate: Option<Arc<Gate>>, is_daemon: bool) -> Arc<Executor> {
        Executor::new(Parts {
            gate,
            policy: self.policy.clone(),
            approvals: self.approvals.clone(),
            turns: self.turns.clone(),
            rules: self.rules.clone(),
            history: self.history.clone(),
            memory: self.memory.clone(),
            profile: Profile(self.database.clone()),
            bus: self.bus.clone(),
            languages: self.languages.clone(),
            is_daemon,
        })
    }

    pub fn agent(
        &self,
        settings: AgentSettings,
        executor: Arc<Executor>,
        gate: Arc<Gate>,
        providers: Arc<ReliableProvider>,
    ) -> Arc<Agent> {
        let parts = AgentParts {
            executor,
            gate,
            providers,
            policy: self.policy.clone(),
            approvals: self.approvals.clone(),
            turns: self.turns.clone(),
            rules: self.rules.clone(),
            memory: self.memory.clone(),
            conversations: Conversations(self.database.clone()),
            profile: Profile(self.database.clone()),
            expiring: self.expiring.clone(),
            bus: self.bus.clone(),
        };
        Agent::new(settings, parts)
    }
}

/// A bus whose news goes to the log.
pub fn logged_bus() -> Bus {
    let bus = Bus::default();
    bus.listen(|event| {
        match event {
            Event::Alert { .. } => log::warn!("{}", events::english_text(event)),
            Event::State { device, value, .. } => log::debug!("{device} is {}", state_word(*value)),
            Event::Changed { device, cause, .. } => {
                log::debug!("{device} was changed by {}", cause.words())
            }
            Event::Guard { device, status } => log::debug!(
                "the guards of {device}: {}",
                events::lasting_guard_json(status)
            ),
            Event::Motion { device, motion } => log::debug!("{device} is {}", motion.key()),
            Event::Removed { device } => log::info!("{device} is no longer in the config"),
            Event::Routine { routine, step, .. } => {
                log::debug!("routine {routine} is at step {}", step.unwrap_or(0))
            }
            Event::Report { to, .. } => log::debug!("a schedule reports to {to}"),
            Event::Publish { topic, .. } => log::debug!("publishing on {topic}"),
            other => log::info!("{}", events::english_text(other)),
        }
        true
    });
    bus
}
