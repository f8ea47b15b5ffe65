//! The agent: every message in words, from every channel, comes in through [`Agent::submit`].
//!
//! What needs no model is answered there and then, so a hung model delays neither `/stop` nor "pump off". Anything else
//! becomes a turn. Either way, things get done only by giving commands to the executor.

mod at_once;
#[cfg(feature = "delegation")]
mod delegate;
mod dialogue;
#[cfg(test)]
mod fuzz;
mod languages;
mod local_model;
mod models;
mod past;
mod past_settings;
mod persona;
mod plain;
mod prompt;
mod reader;
mod reply_language;
mod routine_steps;
mod rule_questions;
mod scheduled;
mod services;
mod settings;
mod slash;
#[cfg(feature = "delegation")]
mod sub_agents;
mod toolbox;
mod truth;
mod turn;

use std::sync::{Arc, Weak};
use std::time::Duration;

pub use languages::read as read_languages;
pub use past_settings::PastSettings;
pub use routine_steps::RoutineSteps;
pub use rule_questions::RuleQuestions;
pub use scheduled::ScheduledRuns;
pub use settings::AgentSettings;
pub use slash::{StopRequest, is_urgent, stop_request};

use crate::automation::rules::Rules;
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::{Progress, Respond, Update};
use crate::base::sync::spawn;
use crate::commands::{Approvals, Executor, Reply, TurnQueue};
use crate::events::Bus;
use crate::gate::Gate;
use crate::memory::Notebook;
use crate::messages::conversation::AgentNote;
use crate::messages::{Locale, Words, console};
use crate::policy::{Policy, Sender};
use crate::providers::{ReliableProvider, Requester};
use crate::store::{Conversations, ExpiringStore, Profile};
use crate::tools::{self, Tool, Toolkit};
use dialogue::{Dialogue, Dialogues};
use models::ModelChooser;
use past::Past;
use plain::PlainCommands;
use settings::LiveSettings;
use toolbox::Toolbox;

/// In seconds, the wait before each try at warming a model up. At boot, llama-server may come up after us.
const WARMING_WAITS: [u64; 4] = [0, 5, 30, 120];

/// A message in words, as a channel hands it over.
#[derive(Clone)]
pub struct UserMessage {
    pub sender: Sender,
    pub text: String,
    /// When it reached the channel, which decides what it may undo and which stop applies to it.
    pub asked_at: Moment,
}

/// What an [`Agent`] is made of.
pub struct AgentParts {
    pub executor: Arc<Executor>,
    pub gate: Arc<Gate>,
    pub policy: Arc<Policy>,
    pub approvals: Arc<Approvals>,
    pub turns: Arc<TurnQueue>,
    pub rules: Arc<Rules>,
    pub providers: Arc<ReliableProvider>,
    pub memory: Arc<Notebook>,
    pub conversations: Conversations,
    pub profile: Profile,
    pub expiring: Arc<ExpiringStore>,
    pub bus: Bus,
}

/// Answers messages. There is one for the process; a bot is only another persona, model and tool list of it.
pub struct Agent {
    /// For the work that it hands to other threads.
    this: Weak<Self>,
    settings: LiveSettings,
    executor: Arc<Executor>,
    gate: Arc<Gate>,
    policy: Arc<Policy>,
    approvals: Arc<Approvals>,
    turns: Arc<TurnQueue>,
    providers: Arc<ReliableProvider>,
    profile: Profile,
    models: Arc<ModelChooser>,
    past: Arc<Past>,
    plain: PlainCommands,
    dialogues: Dialogues,
    toolbox: Toolbox,
}

impl Agent {
    pub fn new(settings: AgentSettings, parts: AgentParts) -> Arc<Self> {
        let settings = LiveSettings::new(settings);
        let models = Arc::new(ModelChooser::new(&parts));
        let agent = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            past: Arc::new(Past::new(&parts, settings.clone(), models.clone())),
            plain: PlainCommands::new(&parts, settings.clone()),
            toolbox: Toolbox::new(&parts),
            dialogues: Dialogues(parts.expiring),
            models,
            settings,
            executor: parts.executor,
            gate: parts.gate,
            policy: parts.policy,
            approvals: parts.approvals,
            turns: parts.turns,
            providers: parts.providers,
            profile: parts.profile,
        });
        agent.executor.attach_agent(agent.this.clone());
        agent
    }

    pub fn reconfigure(&self, settings: AgentSettings) {
        self.toolbox.forget_reported_faults();
        Locale::set_household(&settings.locales);
        self.settings.replace(settings);
    }

    /// Takes `toolkits` in place of the running ones, but keeps each of those whose config keys have not `changed`.
    pub fn equip(&self, toolkits: Vec<Arc<dyn Toolkit>>, changed: &[&str]) {
        self.toolbox.replace_toolkits(toolkits, changed);
    }

    pub fn toolkits(&self) -> Vec<Arc<dyn Toolkit>> {
        self.toolbox.toolkits()
    }

    /// Every tool, whoever may use it. `sub_agents` are those that the turn has passed through.
    #[cfg_attr(not(feature = "delegation"), allow(unused_variables))]
    fn all_tools(&self, sub_agents: &[String]) -> Vec<Arc<dyn Tool>> {
        let settings = self.settings.get();
        let mut tools = tools::built_in(&self.executor, &self.gate);
        tools.push(Arc::new(persona::Editor {
            personas: settings.personas.clone(),
            profile: self.profile.clone(),
        }));
        for toolkit in self.toolkits() {
            tools.extend(toolkit.tools(&self.executor));
        }
        #[cfg(feature = "delegation")]
        tools.extend(delegate::tool(self, &settings.sub_agents, sub_agents));
        tools
    }

    /// What a model could use on behalf of `sender`.
    #[cfg(feature = "chat")]
    pub fn tools_for(&self, sender: &Sender) -> Vec<crate::base::message::ToolSpec> {
        let bots = self.policy.bots();
        let is_usable = |tool: &&Arc<dyn Tool>| {
            tool.is_offered(sender) && bots.permit(sender, &tool.name()).is_ok()
        };
        self.all_tools(&[])
            .iter()
            .filter(is_usable)
            .map(|tool| tool.spec())
            .collect()
    }

    /// Does ahead of time, on a thread that then ends, what would make the first request slow.
    pub fn warm_up(self: &Arc<Self>, closing: Cancel) {
        let agent = self.clone();
        let work = move || {
            let devices = &agent.plain.reader().devices;
            let requester = Requester {
                cancel: &closing,
                progress: &drop,
            };
            agent.providers.for_each_llama_server(&|model| {
                let warm = || {
                    if model.has_tools(requester)? && model.is_trusted() {
                        Ok(())
                    } else {
                        local_model::warm(devices, model, requester)
                    }
                };
                for wait in WARMING_WAITS {
                    if closing.sleep(Duration::from_secs(wait)).is_err() || warm().is_ok() {
                        break;
                    }
                }
            });
        };
        // If no thread starts, the first request is slower, and no more.
        let _ = spawn("warm", work);
    }

    /// Answers through `respond`, exactly once. It returns without waiting for any model, but may wait for the disk.
    pub fn submit(self: &Arc<Self>, mut message: UserMessage, cancel: Cancel, respond: Respond) {
        message.text = message.text.trim_start_matches('\u{feff}').trim().into();
        let locale = reply_language::choose(self, &message.sender, &message.text);
        let _locale = locale.enter();
        let Some(respond) = at_once::approve_on_own_thread(self, &message, respond) else {
            return;
        };
        if let Some(reply) = at_once::answer(self, &message) {
            return respond(Update::Done(reply.into()));
        }
        message.text = at_once::without_secrets(self, &message);
        let conversation = message.sender.conversation.clone();
        // This cannot wait for the turn: no model may answer, and an "ok" may overtake one that does.
        self.approvals.change_topic(&message.sender);
        respond(Update::Progress(Progress::Waiting(console::queued())));
        // Until this turn ends, "it" is unknown. A plain command that overtakes it must not fall on an older topic.
        let dialogue = self.dialogues.load(&conversation);
        self.dialogues.save(&conversation, &Dialogue::default());
        let (agent, asked_at) = (self.clone(), message.asked_at);
        let job = move |cancel: Option<&Cancel>| {
            let _locale = locale.enter();
            let progress = |progress| respond(Update::Progress(progress));
            let reply = match cancel {
                Some(cancel) => turn::run(
                    &agent,
                    &message,
                    &dialogue,
                    Requester {
                        cancel,
                        progress: &progress,
                    },
                ),
                None => Reply::failed(AgentNote::Busy.words()),
            };
            respond(Update::Done(reply.into()));
        };
        self.turns
            .push(conversation, asked_at, cancel, Box::new(job));
    }

    /// Answers a slash command, a yes or a no, or a plain order. `None` if the message needs a model.
    #[cfg(feature = "chat")]
    pub fn answer_without_model(&self, message: &UserMessage) -> Option<Reply> {
        let _locale = self.locale_for(&message.sender, &message.text).enter();
        at_once::answer(self, message)
    }

    /// The stop that `text` is, as a slash command or in any listed language.
    pub fn stop_request(&self, text: &str) -> Option<StopRequest> {
        stop_request(text, &self.settings.get().languages)
    }

    /// Whether a channel must pass this message on ahead of anything that it has queued.
    pub fn is_urgent(&self, text: &str) -> bool {
        is_urgent(text, &self.settings.get().languages)
    }

    /// The language that `text` is to be answered in.
    #[cfg(feature = "chat")]
    pub fn locale_for(&self, sender: &Sender, text: &str) -> Locale {
        reply_language::choose(self, sender, text)
    }

    /// Whether `text` is a plain order that only puts outputs into their safe state, for good.
    pub fn only_makes_safe(&self, text: &str) -> bool {
        self.settings.get().direct && self.plain.only_makes_safe(text)
    }

    /// For the daemon, at its start and after a reload.
    pub fn start_nightly_summaries(&self) {
        self.past.start_nightly_summaries();
    }

    /// For a command with no daemon, which would otherwise end before any summary was written.
    pub fn finish_summaries(&self) {
        self.past.finish_summaries();
    }

    /// Interrupts every turn, for shutting down. It never blocks.
    pub fn interrupt(&self) {
        self.past.stop_nightly_summaries();
        self.turns.stop(None);
    }
}
