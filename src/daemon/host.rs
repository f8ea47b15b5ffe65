//! The process that owns the hardware, from its start to its end.

use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::Value as Json;
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::settings::{CONFIG, PIN_MAP, Settings, Source};
use super::visitors::Visitors;
use super::{CLOCK_FILE, DATABASE, Failure, GATE_FILE, control, reactor, reserve};
use crate::agent::{Agent, Answers};
use crate::automation::rules::Rules;
use crate::automation::schedules::Scheduler;
use crate::base::calendar;
use crate::base::cancel::Cancel;
use crate::base::clock::{self, Moment};
use crate::base::sync::lock;
use crate::channels::backlog::Backlogs;
use crate::channels::{Channel, Condition, GOODBYE, Health, Services};
use crate::config::Home;
use crate::devices::state_word;
use crate::events::AlertCause;
use crate::events::{Bus, Event};
use crate::gate::{Gate, StateFile};
use crate::hardware::watchdog::Watchdogs;
use crate::memory::Notebook;
use crate::messages::providers::ProviderMessages;
use crate::messages::{Words, events};
use crate::policy::{Approvals, audit};
use crate::providers::{ReliableProvider, Usage};
use crate::store::{Conversations, Database, ExpiringStore, History, RuleStore, ScheduleStore};
use crate::tools::Controls;

pub struct Host {
    pub home: Home,
    /// The node's name, and whether it is the built-in greenhouse.
    identity: Mutex<(String, bool)>,
    /// The config that is running, locked for the length of a reload.
    pub reloading: Mutex<Json>,
    /// The problems of the secrets that could not be decrypted.
    pub disabled: Mutex<Vec<String>>,
    pub is_daemon: bool,
    pub started: Moment,
    /// As the calendar had it at our start.
    pub boot_time: i64,
    pub bus: Bus,
    pub agent: Arc<Agent>,
    pub schedules: Arc<Scheduler>,
    pub database: Arc<Database>,
    pub memory: Arc<Notebook>,
    /// Cancelled when the process has been told to end.
    pub closing: Cancel,
    /// Why the process is ending, if that is by its own decision.
    pub fault: OnceLock<String>,
    pub reactor: Handle,
    pub visitors: Visitors,
    recent: Arc<ExpiringStore>,
    answers: Arc<Answers>,
    backlogs: Arc<Backlogs>,
    channels: Mutex<Vec<Running>>,
    watchdogs: OnceLock<Watchdogs>,
    /// The home folder, locked for as long as the process lives.
    pub folder: File,
}

struct Running {
    name: String,
    health: Arc<Health>,
    goodbye: watch::Sender<bool>,
}

/// A bus whose news goes to the log.
pub fn logged_bus() -> Bus {
    let bus = Bus::default();
    bus.listen(|event| {
        match event {
            Event::Alert { news, .. } => log::warn!("{}", news.words()),
            Event::State { device, value } => log::debug!("{device} is {}", state_word(*value)),
            Event::Changed { device, cause, .. } => {
                log::debug!("{device} was changed by {}", cause.words())
            }
            Event::Guard { device, status } => log::debug!(
                "the guards of {device}: {}",
                events::lasting_guard_json(status)
            ),
            Event::Removed { device } => log::info!("{device} is no longer in the config"),
            Event::Report { to, .. } => log::debug!("a schedule reports to {to}"),
            Event::Publish { topic, .. } => log::debug!("publishing on {topic}"),
            other => log::info!("{}", events::text(other)),
        }
        true
    });
    bus
}

/// For a command that needs no hardware. Unless it `writes`, no file is made for it.
pub fn database_alone(home: &Home, writes: bool) -> Arc<Database> {
    let file = home.file(DATABASE);
    if writes {
        let _ = std::fs::create_dir_all(home.folder());
    }
    Arc::new(Database::new(
        if writes || file.exists() {
            file
        } else {
            ":memory:".into()
        },
        logged_bus(),
    ))
}

impl Host {
    /// Makes the outputs safe before anything else. Storage and the network are not touched until they are needed.
    pub fn start(
        home: &Home,
        folder: File,
        settings: Settings,
        is_daemon: bool,
    ) -> Result<Arc<Self>, Failure> {
        let bus = logged_bus();
        super::audit::open(home);
        // If the config is only missing, the marks are its devices', and not the built-in greenhouse's to change.
        let guest = matches!(settings.source, Source::BuiltIn) && home.file(PIN_MAP).exists();
        let marks = StateFile {
            path: home.file(GATE_FILE),
            latch_only: guest,
        };
        let database = Arc::new(Database::new(home.file(DATABASE), bus.clone()));
        let history = History::new(database.clone(), settings.agent.zone.clone());
        let recorder = history.clone();
        bus.listen(move |event| {
            recorder.hear(event, Words::words);
            audit::hear(event, Words::words);
            true
        });
        let gate = Gate::start(settings.wiring, marks, home.file("sim.json"), bus.clone())?;
        gate.guard_against_panics();
        // A command goes on with the pins that it has, so that `safe` does what it can. A service is started again.
        if is_daemon {
            let mut obstacles = gate.unclaimed();
            obstacles.extend(reserve::check_room().err());
            if !obstacles.is_empty() {
                gate.close();
                let _ = gate.release();
                return Err(Failure::Other(obstacles.join("\n")));
            }
        }
        if is_daemon && !home.file(GATE_FILE).exists() {
            gate.save_state();
        }
        settings.source.save_pin_map(home);
        let memory = Notebook::new(settings.memory, database.clone(), &bus);
        let recent = Arc::new(ExpiringStore::new(database.clone()));
        let approvals = Approvals::new(recent.clone(), settings.autonomy.approval_timeout);
        let rules = Rules::new(settings.rules, RuleStore(database.clone()));
        let controls = Arc::new(Controls::new(
            gate,
            settings.autonomy,
            approvals,
            history,
            rules,
            bus.clone(),
        ));
        controls.otp.configure(
            matches!(settings.source, Source::File(_)).then_some(settings.otp),
            home.file(super::OTP_FILE),
        );
        let (usage, hangs) = (
            Usage::new(Some(home.file(super::USAGE_FILE))),
            (!is_daemon).then(|| home.file("hangs.json")),
        );
        let providers = ReliableProvider::new(
            settings.providers,
            settings.routing,
            usage,
            hangs,
            bus.clone(),
            &ProviderMessages,
        );
        let mut agent = Agent::new(
            settings.agent,
            controls,
            providers,
            memory.clone(),
            Conversations(database.clone()),
            recent.clone(),
        );
        agent.is_daemon = is_daemon;
        let agent = Arc::new(agent);
        agent.equip(settings.toolkits, &[]);
        calendar::configure(settings.scheduler.trust_clock, home.file(CLOCK_FILE));
        let (store, executor) = (ScheduleStore(database.clone()), Box::new(agent.clone()));
        let schedules = Scheduler::new(settings.scheduler, store, executor, bus.clone(), is_daemon);
        let _ = agent.controls.schedules.set(schedules.clone());
        let scheduler = schedules.clone();
        let _ = agent
            .memory
            .on_forgetting
            .set(Box::new(move |trace| scheduler.forget(trace)));
        let host = Arc::new(Self {
            schedules,
            home: home.clone(),
            identity: Mutex::new((settings.node, matches!(settings.source, Source::BuiltIn))),
            reloading: Mutex::new(settings.document),
            disabled: Mutex::default(),
            is_daemon,
            started: Moment::now(),
            boot_time: clock::boot_time(),
            bus,
            agent,
            database,
            memory,
            closing: Cancel::default(),
            fault: OnceLock::new(),
            reactor: reactor::start()?,
            visitors: Visitors::default(),
            answers: Arc::new(Answers::new(recent.clone())),
            recent,
            backlogs: Arc::default(),
            channels: Mutex::default(),
            watchdogs: OnceLock::new(),
            folder,
        });
        reactor::handle_signals(&host)?;
        if is_daemon {
            host.watch_over()
                .and_then(|()| Ok(host.serve(&settings.channels)?))
                .inspect_err(|_| host.close())?;
            host.watchdogs.get().map(Watchdogs::ready);
        }
        host.report_disabled(settings.disabled);
        Ok(host)
    }

    /// Raises an alert for each problem that is new, and keeps them all for `status`.
    pub fn report_disabled(&self, problems: Vec<String>) {
        let known = std::mem::replace(&mut *lock(&self.disabled), problems.clone());
        problems
            .into_iter()
            .filter(|problem| !known.contains(problem))
            .for_each(|text| self.bus.alert(AlertCause::Config, text));
    }

    fn watch_over(&self) -> Result<(), Failure> {
        let gate = self.agent.controls.gate.clone();
        let settings = gate.wiring().watchdog.clone();
        let watchdogs = Watchdogs::start(settings.as_ref(), move || gate.is_working());
        let _ = self
            .watchdogs
            .set(watchdogs.map_err(|error| Failure::Other(error.to_string()))?);
        Ok(())
    }

    fn serve(self: &Arc<Self>, channels: &[Box<dyn Channel>]) -> io::Result<()> {
        // Bound first, so that an emergency stop sent meanwhile waits in it and is not turned away.
        let sockets = control::bind(self)?;
        // The rules come first, so that `on_start` energises nothing against one.
        self.agent.controls.enforce_rules();
        self.agent.controls.gate.apply_on_start();
        self.database.check();
        self.memory.wake();
        self.agent.warm_up(self.closing.clone());
        self.run_channels(channels, &|_| true)?;
        self.agent.start_toolkits();
        self.agent.keep_nights();
        self.schedules.wake();
        let controls = &self.agent.controls;
        controls.rules.start(
            controls.gate.clone(),
            self.bus.clone(),
            super::rules::ask(self.agent.clone()),
        );
        control::serve(self, sockets)
    }

    /// Ends the running channels whose name is `wanted`, and starts those of `channels`.
    pub fn run_channels(
        self: &Arc<Self>,
        channels: &[Box<dyn Channel>],
        wanted: &dyn Fn(&str) -> bool,
    ) -> io::Result<()> {
        self.end_channels(wanted);
        for channel in channels.iter().filter(|channel| wanted(channel.name())) {
            let (health, (goodbye, closing)) = (Arc::new(Health::default()), watch::channel(false));
            let (agent, answers, bus, home) = (
                self.agent.clone(),
                self.answers.clone(),
                self.bus.clone(),
                self.home.clone(),
            );
            let host = self.clone();
            let status = Arc::new(move || super::status::of(&host));
            let services = Services {
                agent,
                answers,
                backlogs: self.backlogs.clone(),
                bus,
                home,
                node: self.node(),
                status,
                closing,
            };
            self.reactor.spawn(channel.start(services, health.clone())?);
            lock(&self.channels).push(Running {
                name: channel.name().into(),
                health,
                goodbye,
            });
        }
        Ok(())
    }

    fn end_channels(&self, wanted: &dyn Fn(&str) -> bool) {
        let ending: Vec<Running> = lock(&self.channels)
            .extract_if(.., |channel| wanted(&channel.name))
            .collect();
        ending
            .iter()
            .for_each(|channel| channel.goodbye.send_modify(|closing| *closing = true));
        ending
            .iter()
            .for_each(|channel| channel.health.wait_while(&Condition::Up, GOODBYE));
    }

    pub fn node(&self) -> String {
        lock(&self.identity).0.clone()
    }

    pub fn is_built_in(&self) -> bool {
        lock(&self.identity).1
    }

    pub fn rename(&self, node: String, built_in: bool) {
        *lock(&self.identity) = (node, built_in);
    }

    /// What to tell the person before anything else.
    pub fn notice(&self) -> Option<String> {
        let config = self.home.file(CONFIG);
        self.is_built_in().then(|| {
            format!(
                "There is no {}, so this is the built-in simulated greenhouse.",
                config.display()
            )
        })
    }

    pub fn channels(&self) -> Vec<(String, Arc<Health>)> {
        lock(&self.channels)
            .iter()
            .map(|channel| (channel.name.clone(), channel.health.clone()))
            .collect()
    }

    /// Makes the outputs safe and interrupts all work. It never blocks, so a signal can do it whatever else is stuck.
    pub fn begin_closing(&self) {
        self.agent.controls.gate.close();
        self.agent.interrupt();
        self.schedules.begin_closing();
        self.visitors.shut();
        self.closing.cancel();
    }

    /// Begins to close because of a fault that makes it unsafe to go on. It never blocks.
    pub fn fail(&self, reason: String) {
        if self.fault.set(reason).is_ok() {
            self.begin_closing();
        }
    }

    pub fn close(&self) {
        self.begin_closing();
        self.watchdogs.get().map(Watchdogs::stopping);
        if let Err(error) = self.agent.controls.gate.release() {
            log::warn!(
                "the simulated inputs could not be saved: {error}; check that {} is writable",
                self.home.folder().display()
            );
        }
        self.watchdogs.get().map(Watchdogs::disarm);
        self.agent.wait_until_idle(GOODBYE);
        self.schedules.close();
        self.end_channels(&|_| true);
        control::unbind(&self.home);
        self.backlogs.save();
        self.recent.save();
        self.agent.controls.history.close(self.is_daemon);
        audit::flush();
        self.memory.close();
        self.database.close();
    }
}
