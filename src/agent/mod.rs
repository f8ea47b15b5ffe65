//! The agent: every message from every channel comes in through [`Agent::submit`].
//!
//! What needs no model is answered there and then, so a hung model delays neither `/stop` nor "pump off".

mod answers;
mod approval;
mod at_once;
#[cfg(feature = "chat")]
mod chat;
mod choice;
mod commands;
mod compact;
#[cfg(feature = "delegation")]
pub mod delegate;
mod dialogue;
mod direct;
mod estop;
#[cfg(test)]
mod fuzz;
mod lanes;
mod past;
mod persona;
mod prompt;
mod reader;
mod reply;
mod scheduled;
mod settings;
mod standing;
mod timed;
mod truth;
mod turn;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use answers::{Answers, Claim, Taken, fingerprint};
pub use commands::is_urgent;
pub use past::PastSettings;
pub use reply::Reply;
pub use settings::AgentSettings;

use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::{Progress, Respond, Update};
use crate::base::sync::{lock, spawn};
use crate::memory::Notebook;
use crate::policy::{Manner, Sender};
use crate::providers::{ReliableProvider, Requester};
use crate::store::{Conversations, ExpiringStore, Profile};
pub use crate::tools::SetRequest;
use crate::tools::{self, Controls, RequestContext, Tool, Toolkit};
use dialogue::{Dialogue, Dialogues};
use lanes::Lanes;

/// In seconds, before each try. At boot, llama-server may come up after us.
const WARMING_WAITS: [u64; 4] = [0, 5, 30, 120];

/// For a toolkit that runs turns of its own: it is read from the config before any agent exists.
static EQUIPPED: Mutex<std::sync::Weak<Agent>> = Mutex::new(std::sync::Weak::new());

pub struct Request {
    pub sender: Sender,
    pub text: String,
    /// When it reached the channel, which decides what it may undo and which stop applies to it.
    pub asked_at: Moment,
}

pub struct Agent {
    settings: Mutex<AgentSettings>,
    /// False in a process that ends with its command or its chat.
    pub is_daemon: bool,
    pub controls: Arc<Controls>,
    pub providers: ReliableProvider,
    pub memory: Arc<Notebook>,
    conversations: Conversations,
    /// Ends the thread of the nightly summary.
    nights: Mutex<Cancel>,
    /// Faults in the owner's files and lists, each of which is worth one alert.
    reported: Mutex<Vec<String>>,
    dialogues: Dialogues,
    /// Built when first needed, as `get` and `set` never need it.
    reader: Mutex<Option<Arc<reader::Reader>>>,
    tools: Vec<Arc<dyn Tool>>,
    toolkits: Mutex<Vec<Arc<dyn Toolkit>>>,
    lanes: Arc<Lanes>,
}

impl Agent {
    pub fn new(
        settings: AgentSettings,
        controls: Arc<Controls>,
        providers: ReliableProvider,
        memory: Arc<Notebook>,
        conversations: Conversations,
        recent: Arc<ExpiringStore>,
    ) -> Self {
        controls.set_bots(settings.bots.clone());
        let tools = tools::built_in(&controls, &memory);
        Self {
            settings: Mutex::new(settings),
            is_daemon: false,
            nights: Mutex::default(),
            reported: Mutex::default(),
            controls,
            providers,
            memory,
            conversations,
            dialogues: Dialogues(recent),
            reader: Mutex::default(),
            tools,
            toolkits: Mutex::default(),
            lanes: Arc::default(),
        }
    }

    fn settings(&self) -> AgentSettings {
        lock(&self.settings).clone()
    }

    fn past(&self) -> PastSettings {
        lock(&self.settings).past
    }

    pub fn profile(&self) -> Profile {
        Profile(self.conversations.0.clone())
    }

    pub fn reconfigure(&self, settings: AgentSettings) {
        lock(&self.reported).clear();
        self.controls.set_bots(settings.bots.clone());
        *lock(&self.settings) = settings;
    }

    /// Takes `toolkits` in place of the running ones, but keeps each of those whose keys have not `changed`.
    pub fn equip(self: &Arc<Self>, toolkits: Vec<Arc<dyn Toolkit>>, changed: &[&str]) {
        *lock(&EQUIPPED) = Arc::downgrade(self);
        let mut running = lock(&self.toolkits);
        let kept = |new: Arc<dyn Toolkit>| {
            let is_same = |old: &&Arc<dyn Toolkit>| {
                old.keys() == new.keys() && !new.keys().iter().any(|key| changed.contains(key))
            };
            running.iter().find(is_same).cloned().unwrap_or(new)
        };
        *running = toolkits.into_iter().map(kept).collect();
    }

    pub fn toolkits(&self) -> Vec<Arc<dyn Toolkit>> {
        lock(&self.toolkits).clone()
    }

    pub fn start_toolkits(&self) {
        self.toolkits()
            .iter()
            .for_each(|toolkit| toolkit.start(&self.controls));
    }

    /// Every tool, whoever may use it.
    fn all_tools(&self) -> Vec<Arc<dyn Tool>> {
        let toolkits = self.toolkits();
        let editor = persona::Editor {
            personas: self.settings().personas,
            profile: self.profile(),
        };
        let owners: [Arc<dyn Tool>; 2] = [
            Arc::new(tools::pinned::PinnedFacts(self.profile())),
            Arc::new(editor),
        ];
        self.tools
            .iter()
            .cloned()
            .chain(owners)
            .chain(
                toolkits
                    .iter()
                    .flat_map(|toolkit| toolkit.tools(&self.controls)),
            )
            .collect()
    }

    /// Does ahead of time, on a thread that then ends, what would make the first request slow.
    pub fn warm_up(self: &Arc<Self>, closing: Cancel) {
        let agent = self.clone();
        let work = move || {
            let devices = &agent.reader().devices;
            let caller = Requester {
                cancel: &closing,
                progress: &drop,
            };
            agent.providers.for_each_llama_server(&|model| {
                let warm = || {
                    if model.has_tools(caller)? {
                        Ok(())
                    } else {
                        compact::warm(devices, model, caller)
                    }
                };
                WARMING_WAITS.iter().any(|wait| {
                    closing.sleep(Duration::from_secs(*wait)).is_err() || warm().is_ok()
                });
            });
        };
        // Without it the first request is slower, and no more.
        let _ = spawn("warm", work);
    }

    /// Answers through `respond`, exactly once. It returns without waiting for any model, but may wait for the disk.
    pub fn submit(self: &Arc<Self>, mut request: Request, cancel: Cancel, respond: Respond) {
        request.text = request.text.trim_start_matches('\u{feff}').trim().into();
        let Some(respond) = self.approve_aside(&request, respond) else {
            return;
        };
        if let Some(reply) = self.answer_at_once(&request) {
            return respond(Update::Done(reply.into()));
        }
        request.text = self.without_secrets(&request);
        // Now, because no model may answer, and an "ok" may overtake one that does.
        self.controls.approvals.change_topic(&request.sender);
        respond(Update::Progress(Progress::Waiting("waiting".into())));
        // Until this turn ends, "it" is unknown: a plain command that overtakes it must not fall on an older topic.
        let dialogue = self.dialogues.load(&request.sender.conversation);
        self.dialogues
            .save(&request.sender.conversation, &Dialogue::default());
        let (agent, conversation, asked_at) = (
            self.clone(),
            request.sender.conversation.clone(),
            request.asked_at,
        );
        let job = move |cancel: Result<&Cancel, &str>| {
            let progress = |progress| respond(Update::Progress(progress));
            let reply = match cancel {
                Ok(cancel) => turn::run(
                    &agent,
                    &request,
                    &dialogue,
                    Requester {
                        cancel,
                        progress: &progress,
                    },
                ),
                Err(reason) => Reply::failed(reason),
            };
            respond(Update::Done(reply.into()));
        };
        self.lanes
            .push(conversation, asked_at, cancel, Box::new(job));
    }

    /// A change with nothing to interpret, as from `set`. With `overrides`, it passes the rules that bind the output.
    pub fn set(
        &self,
        sender: Sender,
        asked_at: Moment,
        wish: SetRequest,
        overrides: bool,
    ) -> Reply {
        let mut context = RequestContext::new(sender, asked_at, Manner::Control);
        let change = if overrides {
            Controls::change_overriding
        } else {
            Controls::change
        };
        let done = change(&self.controls, wish, &mut context).is_done();
        Reply {
            refused: !done,
            ..Reply::of(context.receipts)
        }
    }

    /// Whether it only puts an output into its safe state, and leaves nothing to come back on.
    pub fn is_towards_safety(&self, wish: SetRequest) -> bool {
        self.controls.is_towards_safety(wish)
    }

    /// Interrupts every turn, for shutting down. It never blocks.
    pub fn interrupt(&self) {
        lock(&self.nights).cancel();
        self.lanes.stop(None);
    }

    pub fn wait_until_idle(&self, limit: Duration) {
        self.lanes.wait_until_idle(limit);
    }
}
