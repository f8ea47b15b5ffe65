//! Becoming the process that owns the hardware.

use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex, OnceLock};

use super::administration::OfHost;
use super::components::{Components, logged_bus};
use super::host::{Host, Identity};
use super::settings::{Settings, Source};
use super::{
    CLOCK_FILE, DATABASE, Failure, GATE_FILE, OTP_FILE, PIN_MAP, ROUTINE_JOURNAL, USAGE_FILE,
    open_audit_log, reactor, signals,
};
use crate::agent::{RoutineSteps, RuleQuestions, ScheduledRuns};
use crate::automation::routines::Routines;
use crate::automation::schedules::Scheduler;
use crate::base::calendar;
use crate::base::cancel::Cancel;
use crate::base::clock::{self, Moment};
use crate::channels::control::{self, Handler, Visitors};
use crate::channels::{Channel, Lasting};
use crate::config::Home;
use crate::events::Bus;
use crate::gate::{Gate, StateFile};
use crate::hardware::Wiring;
use crate::hardware::watchdog::Watchdogs;
use crate::messages::Locale;
use crate::messages::Words;
use crate::messages::providers::ProviderMessages;
use crate::policy::{Role, audit};
use crate::providers::{ReliableProvider, Usage};
use crate::store::{Database, ScheduleStore};

/// Makes the outputs safe before anything else. Storage and the network are not touched until they are needed.
/// `folder` is the home, and holds its lock.
pub fn start(
    home: &Home,
    folder: File,
    settings: Settings,
    is_daemon: bool,
) -> Result<Arc<Host>, Failure> {
    open_audit_log(home);
    let bus = logged_bus();
    let database = Database::new(home.file(DATABASE), bus.clone());
    Locale::set_household(&settings.agent.locales);
    let components = Components::new(
        bus.clone(),
        database,
        &settings.agent,
        settings.autonomy,
        settings.memory,
        settings.rules,
    );
    let history = components.history.clone();
    bus.listen(move |event| {
        history.hear(event, Words::words);
        audit::hear(event, Words::words);
        true
    });
    let is_built_in = matches!(settings.source, Source::BuiltIn);
    let gate = start_gate(home, settings.wiring, &bus, is_built_in, is_daemon)?;
    settings.source.save_pin_map(home);
    let otp = matches!(settings.source, Source::File(_)).then_some(settings.otp);
    components.policy.otp.configure(otp, home.file(OTP_FILE));
    calendar::configure(settings.scheduler.trust_clock, home.file(CLOCK_FILE));

    let usage = Usage::new(Some(home.file(USAGE_FILE)));
    // A daemon remembers which provider has hung. Separate commands need a file for that.
    let hangs = (!is_daemon).then(|| home.file("hangs.json"));
    let providers = ReliableProvider::new(
        settings.providers,
        settings.routing,
        usage,
        hangs,
        bus.clone(),
        &ProviderMessages,
    );
    let providers = Arc::new(providers);
    let executor = components.executor(Some(gate.clone()), is_daemon);
    let agent = components.agent(
        settings.agent,
        executor.clone(),
        gate.clone(),
        providers.clone(),
    );
    agent.equip(settings.toolkits, &[]);
    let store = ScheduleStore(components.database.clone());
    let scheduler = Scheduler::new(
        settings.scheduler,
        store,
        Box::new(ScheduledRuns(agent.clone())),
        bus.clone(),
        is_daemon,
    );
    executor.attach_scheduler(scheduler.clone());
    let steps = Box::new(RoutineSteps(agent.clone()));
    let routines = Routines::new(
        settings.routines,
        home.file(ROUTINE_JOURNAL),
        gate.clone(),
        bus.clone(),
        steps,
    );
    executor.attach_routines(routines.clone());
    let forgetful = scheduler.clone();
    let _ = components
        .memory
        .on_forgetting
        .set(Box::new(move |trace| forgetful.forget(trace)));

    let handler = Handler {
        executor: executor.clone(),
        agent: agent.clone(),
        gate: gate.clone(),
        bus,
        is_daemon,
        mcp_role: Mutex::new(Role::Guest),
        notice: Mutex::default(),
    };
    let host = Arc::new(Host {
        home: home.clone(),
        folder: Arc::new(folder),
        is_daemon,
        started: Moment::now(),
        boot_time: clock::boot_time(),
        identity: Mutex::default(),
        running_config: Mutex::new(settings.document),
        disabled: Mutex::default(),
        lasting: Arc::new(Lasting::new(components.expiring.clone())),
        components,
        gate,
        executor,
        providers,
        agent,
        scheduler,
        routines,
        watchdogs: OnceLock::new(),
        reactor: reactor::start()?,
        handler: Arc::new(handler),
        visitors: Visitors::default(),
        channels: Mutex::default(),
        closing: Cancel::default(),
        ending: OnceLock::new(),
    });
    host.set_identity(
        Identity {
            node: settings.node,
            is_built_in,
        },
        settings.mcp_role,
    );
    host.executor
        .attach_administration(Box::new(OfHost(Arc::downgrade(&host))));
    signals::handle(&host)?;
    if is_daemon && let Err(failure) = become_daemon(&host, &settings.channels) {
        host.close();
        return Err(failure);
    }
    host.report_disabled(settings.disabled);
    Ok(host)
}

fn start_gate(
    home: &Home,
    wiring: Wiring,
    bus: &Bus,
    is_built_in: bool,
    is_daemon: bool,
) -> Result<Arc<Gate>, Failure> {
    let state_file = StateFile {
        path: home.file(GATE_FILE),
        // If the config is only missing, the saved state is that of its devices, and not the greenhouse's to change.
        latch_only: is_built_in && home.file(PIN_MAP).exists(),
    };
    let gate = Gate::start(wiring, state_file, home.file("sim.json"), bus.clone())?;
    gate.guard_against_panics();
    // A command goes on with the pins that it has, so that `safe` does what it can. A daemon ends, and is started again.
    if !is_daemon {
        return Ok(gate);
    }
    let mut obstacles = gate.unclaimed();
    obstacles.extend(control::check_room().err());
    if !obstacles.is_empty() {
        gate.close();
        let _ = gate.release();
        return Err(Failure::Other(obstacles.join("\n")));
    }
    if !home.file(GATE_FILE).exists() {
        gate.save_state();
    }
    Ok(gate)
}

fn become_daemon(host: &Arc<Host>, channels: &[Box<dyn Channel>]) -> Result<(), Failure> {
    let gate = host.gate.clone();
    let settings = gate.wiring().watchdog.clone();
    let watchdogs = Watchdogs::start(settings.as_ref(), move || gate.is_working());
    let watchdogs = watchdogs.map_err(|error| Failure::Other(error.to_string()))?;
    let watchdogs = host.watchdogs.get_or_init(|| watchdogs);
    serve(host, channels)?;
    watchdogs.ready();
    Ok(())
}

fn serve(host: &Arc<Host>, channels: &[Box<dyn Channel>]) -> io::Result<()> {
    let components = &host.components;
    // It is bound first, so that an emergency stop that is sent meanwhile waits in it and is not turned away.
    let sockets = control::bind(&host.home, &host.folder)?;
    // The rules come first, so that `on_start` energises nothing against one.
    host.executor.enforce_rules();
    let unfinished = host.routines.undo_unfinished();
    host.gate.apply_on_start();
    components.database.check();
    components.memory.wake();
    host.agent.warm_up(host.closing.clone());
    host.run_channels(channels, &|_| true)?;
    // It is told only now, so that the channels hear it.
    host.routines.report_unfinished(unfinished);
    host.start_toolkits();
    host.agent.start_nightly_summaries();
    host.scheduler.wake();
    let ask = Box::new(RuleQuestions {
        agent: host.agent.clone(),
        bus: components.bus.clone(),
    });
    components
        .rules
        .start(host.gate.clone(), components.bus.clone(), ask);
    host.serve_control(sockets)
}
