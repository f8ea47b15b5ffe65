//! The process that owns the hardware: its parts, its channels, and how it ends.

use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::Value as Json;
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::CONFIG;
use super::components::Components;
use crate::agent::Agent;
use crate::automation::routines::Routines;
use crate::automation::schedules::Scheduler;
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::sync::lock;
use crate::channels::control::{self, Handler, ServerParts, Visitors};
use crate::channels::{Channel, Condition, GOODBYE, Health, Lasting, Services};
use crate::commands::Executor;
use crate::config::Home;
use crate::events::{AlertCause, StopCause};
use crate::gate::Gate;
use crate::hardware::watchdog::Watchdogs;
use crate::policy::{Role, audit};
use crate::providers::ReliableProvider;

/// The daemon, or a command that has taken the hardware because no daemon is running. `start.rs` makes it.
pub struct Host {
    pub home: Home,
    /// The home folder, which is locked for as long as the process lives.
    pub folder: Arc<File>,
    pub is_daemon: bool,
    pub started: Moment,
    /// As the calendar had it at our start.
    pub boot_time: i64,
    pub identity: Mutex<Identity>,
    /// The config that is running. It is locked for the length of a reload.
    pub running_config: Mutex<Json>,
    /// The problems of the secrets that could not be decrypted.
    pub disabled: Mutex<Vec<String>>,

    pub components: Components,
    pub gate: Arc<Gate>,
    pub executor: Arc<Executor>,
    pub providers: Arc<ReliableProvider>,
    pub agent: Arc<Agent>,
    pub scheduler: Arc<Scheduler>,
    pub routines: Arc<Routines>,
    pub watchdogs: OnceLock<Watchdogs>,

    pub reactor: Handle,
    pub handler: Arc<Handler>,
    pub visitors: Visitors,
    pub lasting: Arc<Lasting>,
    pub channels: Mutex<Vec<RunningChannel>>,

    /// Cancelled when the process has been told to end.
    pub closing: Cancel,
    /// Why the process is ending, if that is by its own decision.
    pub ending: OnceLock<Ending>,
}

/// What the running config calls this process.
#[derive(Clone, Default)]
pub struct Identity {
    pub node: String,
    /// There is no config file, so this is the simulated greenhouse.
    pub is_built_in: bool,
}

/// A reason for the daemon to end by itself.
pub enum Ending {
    /// It would be unsafe to go on.
    Fault(String),
    /// A chat's `/restart`.
    #[cfg(feature = "chat")]
    Restart,
}

/// A channel that has been started.
pub struct RunningChannel {
    name: String,
    health: Arc<Health>,
    goodbye: watch::Sender<bool>,
}

impl Host {
    pub fn identity(&self) -> Identity {
        lock(&self.identity).clone()
    }

    /// At the start, and after a reload.
    pub fn set_identity(&self, identity: Identity, mcp_role: Role) {
        let config = self.home.file(CONFIG);
        let notice = || {
            format!(
                "There is no {}, so this is the built-in simulated greenhouse.",
                config.display()
            )
        };
        *lock(&self.handler.notice) = identity.is_built_in.then(notice);
        *lock(&self.handler.mcp_role) = mcp_role;
        *lock(&self.identity) = identity;
    }

    /// Raises an alert for each problem that is new, and keeps them all for `status`.
    pub fn report_disabled(&self, problems: Vec<String>) {
        let known = std::mem::replace(&mut *lock(&self.disabled), problems.clone());
        for problem in problems
            .into_iter()
            .filter(|problem| !known.contains(problem))
        {
            self.components.bus.alert(AlertCause::Config, problem);
        }
    }

    /// Sets the toolkits' background work going, like the weather's poller.
    pub fn start_toolkits(&self) {
        for toolkit in self.agent.toolkits() {
            toolkit.start(&self.gate, &self.components.bus);
        }
    }

    /// Starts to take requests on the control socket.
    pub fn serve_control(
        self: &Arc<Self>,
        sockets: Vec<std::os::unix::net::UnixListener>,
    ) -> io::Result<()> {
        let host = self.clone();
        let parts = ServerParts {
            handler: self.handler.clone(),
            folder: self.folder.clone(),
            visitors: self.visitors.clone(),
            fail: Box::new(move |reason| host.end_because(Ending::Fault(reason))),
        };
        control::serve(parts, sockets, &self.reactor)
    }

    /// Ends the running channels whose name is `wanted`, and starts those of `channels`.
    pub fn run_channels(
        &self,
        channels: &[Box<dyn Channel>],
        wanted: &dyn Fn(&str) -> bool,
    ) -> io::Result<()> {
        self.end_channels(wanted);
        for channel in channels.iter().filter(|channel| wanted(channel.name())) {
            let health = Arc::new(Health::default());
            let (goodbye, closing) = watch::channel(false);
            let services = Services {
                executor: self.executor.clone(),
                agent: self.agent.clone(),
                gate: self.gate.clone(),
                approvals: self.components.approvals.clone(),
                policy: self.components.policy.clone(),
                bus: self.components.bus.clone(),
                lasting: self.lasting.clone(),
                home: self.home.clone(),
                node: self.identity().node,
                closing,
            };
            self.reactor.spawn(channel.start(services, health.clone())?);
            lock(&self.channels).push(RunningChannel {
                name: channel.name().into(),
                health,
                goodbye,
            });
        }
        Ok(())
    }

    fn end_channels(&self, wanted: &dyn Fn(&str) -> bool) {
        let ending: Vec<RunningChannel> = lock(&self.channels)
            .extract_if(.., |channel| wanted(&channel.name))
            .collect();
        for channel in &ending {
            channel.goodbye.send_modify(|closing| *closing = true);
        }
        for channel in &ending {
            channel.health.wait_while(&Condition::Up, GOODBYE);
        }
    }

    /// Each running channel's name and health.
    pub fn channel_health(&self) -> Vec<(String, Arc<Health>)> {
        lock(&self.channels)
            .iter()
            .map(|channel| (channel.name.clone(), channel.health.clone()))
            .collect()
    }

    /// Makes the outputs safe and interrupts all work. It never blocks, so a signal can do it whatever else is stuck.
    pub fn begin_closing(&self) {
        self.routines.stop_all(StopCause::Shutdown);
        self.gate.close();
        self.agent.interrupt();
        self.scheduler.begin_closing();
        self.visitors.shut();
        self.closing.cancel();
    }

    /// Begins to close by our own decision. It never blocks.
    pub fn end_because(&self, ending: Ending) {
        if self.ending.set(ending).is_ok() {
            self.begin_closing();
        }
    }

    /// Lets go of the hardware, says goodbye on each channel, and saves what is only in memory.
    pub fn close(&self) {
        let components = &self.components;
        self.begin_closing();
        let watchdogs = self.watchdogs.get();
        watchdogs.inspect(|watchdogs| watchdogs.stopping());
        if let Err(error) = self.gate.release() {
            let home = self.home.folder().display();
            log::warn!(
                "the simulated inputs could not be saved: {error}; check that {home} is writable"
            );
        }
        watchdogs.inspect(|watchdogs| watchdogs.disarm());
        components.turns.wait_until_idle(GOODBYE);
        self.routines.await_rest();
        self.scheduler.close();
        self.end_channels(&|_| true);
        control::unbind(&self.home);
        self.lasting.backlogs.save();
        components.expiring.save();
        components.history.close(self.is_daemon);
        audit::flush();
        components.memory.close();
        components.database.close();
    }
}
