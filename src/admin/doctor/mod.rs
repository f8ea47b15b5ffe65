//! `doctor`: checks the config, the machine and each connection. It takes no lock and opens no serial port, so it can
//! run beside a daemon. What only the daemon can know, it asks over the control socket.

pub(super) mod findings;
mod machine;
mod providers;
mod secrets;

use serde_json::{Value as Json, json};

use crate::base::diagnosis::Diagnosis::{self, Fault, Fine, Warning};
use crate::base::files;
use crate::base::message::Outcome;
use crate::base::text::{counted, json_text};
use crate::base::zone::Zone;
use crate::channels::control;
use crate::channels::mqtt::MqttSettings;
use crate::channels::serial::SerialSettings;
use crate::commands::Command;
use crate::config::{Document, Home, Section, vault};
use crate::daemon::CONFIG;
use crate::daemon::settings::Settings;
use crate::daemon::{DATABASE, GATE_FILE, status};
use crate::gate;
use crate::hardware::{Wiring, check_file};
use crate::messages::providers::ProviderMessages;
use crate::providers::Usage;
use crate::store;
use findings::Findings;
pub(super) use providers::check_providers;
pub use providers::providers;

pub(super) const FIND_PORT: &str = "plug it in, or find its port with `pinward hardware discover`";

/// Sends `command` to the process that owns the hardware. Returns null if there is none.
fn ask(home: &Home, command: Command) -> Result<Json, String> {
    Ok(control::ask(home, command)?
        .map(|outcome| outcome.json)
        .unwrap_or_default())
}

/// Returns the report, and whether the config failed to load.
pub fn run(home: &Home) -> (Outcome, bool) {
    let mut findings = Findings::default();
    let config = home.file(CONFIG);
    let loaded = Settings::load(home);
    findings.add(
        "config",
        match &loaded {
            Err(error) => Fault(error.to_string()),
            Ok(_) if !config.exists() => Warning(format!(
                "there is no {}, so the greenhouse is simulated; run `pinward onboard`",
                config.display()
            )),
            Ok(settings) => Fine(format!(
                "{}, with {}",
                config.display(),
                counted(settings.wiring.devices.len(), "device")
            )),
        },
    );
    // Each section is read by itself, so that a mistake in one does not hide the state of the others.
    let document = Settings::document(home)
        .map_or_else(|_| Document::from_json("", &Json::Null), |(found, _)| found);
    let root = document.root();
    check_home(&mut findings, &root, home, loaded.as_ref().ok());

    let daemon = check_daemon(&mut findings, home, loaded.is_ok());
    if !check_providers(&mut findings, &root, home, &daemon) && loaded.is_ok() {
        findings.add(
            "providers",
            Fine("none, so only plain commands are understood".into()),
        );
    }
    if let Ok(settings) = &loaded
        && let Some(diagnosis) = Usage::new(Some(home.file(crate::daemon::USAGE_FILE))).check(
            &settings.routing,
            &settings.providers,
            &ProviderMessages,
        )
    {
        findings.add("tokens", diagnosis);
    }
    for (name, check) in crate::daemon::settings::read_memory(&root, home)
        .iter()
        .flat_map(|memory| memory.checks())
    {
        findings.start(
            name,
            Fault("its server does not answer; check the url and the network".into()),
            check,
        );
    }
    check_channels(&mut findings, &root, home, &daemon);
    for channel in loaded.iter().flat_map(|settings| &settings.channels) {
        if let Some(check) = channel.check(&daemon[channel.name()]) {
            findings.start(
                channel.name(),
                Fault("it does not answer; check its url and the network".into()),
                check,
            );
        }
    }
    if let Some(diagnosis) = crate::daemon::optional::CHECK_GATEWAY
        .ok()
        .and_then(|check| check(&root, home, &daemon["gateway"]))
    {
        findings.add("gateway", diagnosis);
    }
    if let Some(check) = crate::daemon::optional::CHECK_SANDBOX
        .ok()
        .and_then(|check| check(&root, home))
    {
        findings.start(
            "sandbox",
            Warning("it is slow to start; try `pinward sandbox status`".into()),
            check,
        );
    }
    for (name, check) in loaded
        .iter()
        .flat_map(|settings| &settings.toolkits)
        .flat_map(|toolkit| toolkit.checks())
    {
        findings.start(
            &name,
            Warning("it is slow to answer; if that lasts, check its part of the config".into()),
            check,
        );
    }
    if let Ok(wiring) = Wiring::read(&root, home) {
        check_hardware(&mut findings, &wiring, home, &daemon);
    }
    // Add the problems that the daemon lists, apart from devices with no value: `check_hardware` warns of those.
    let is_warned_of = |problem| {
        daemon[crate::daemon::status::UNKNOWN]
            .as_array()
            .is_some_and(|all| all.contains(problem))
    };
    for problem in daemon["problems"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|problem| !is_warned_of(*problem))
    {
        findings.add_unless_found("daemon", json_text(problem));
    }

    let checks = findings.finish();
    let ok = findings::all_passed(&checks);
    let text = findings::render(&checks)
        + if ok {
            "\nNo fault was found."
        } else {
            "\nMend what is marked ✗."
        };
    (
        Outcome {
            ok,
            text,
            json: json!({"ok": ok, "checks": findings::to_json(&checks)}),
        },
        loaded.is_err(),
    )
}

/// The checks that need no daemon and no network. `settings` is `None` if the config does not load.
fn check_home(findings: &mut Findings, root: &Section, home: &Home, settings: Option<&Settings>) {
    let zone = root
        .parsed("timezone", Zone::named)
        .ok()
        .flatten()
        .unwrap_or_else(Zone::system);
    findings.add("permissions", machine::permissions(home, has_secrets(home)));
    if let Some(diagnosis) = secrets::check(root, home) {
        findings.add("secrets", diagnosis);
    }
    findings.add("clock", machine::clock(home, &zone));
    if let Some(settings) = settings {
        for diagnosis in settings.agent.personas.check() {
            findings.add("persona", diagnosis);
        }
    }
    findings.add("disk", machine::disk(home));
    let database = home.file(DATABASE);
    let slow = "it is too slow to check now; try again when the disk is less busy";
    findings.start(
        "database",
        Warning(slow.into()),
        Box::new(move || store::inspect(&database).into()),
    );
    for text in status::set_aside(home) {
        findings.add("database", Warning(text));
    }
}

/// Checks the daemon and the emergency stop. Returns the daemon's status, which is null if none answers.
fn check_daemon(findings: &mut Findings, home: &Home, config_loads: bool) -> Json {
    let answer = ask(home, Command::Status);
    let daemon = answer.clone().unwrap_or_default();
    findings.add(
        "daemon",
        match (answer, &daemon["pid"]) {
            (Err(_), _) => Fault("it holds the hardware and does not answer; restart it".into()),
            (_, Json::Null) => Fine("not running".into()),
            (_, pid) if daemon["daemon"] == true => Fine(format!("running, pid {pid}")),
            (_, pid) => Fine(format!(
                "not running or not ready, and pid {pid} holds the hardware"
            )),
        },
    );
    if daemon["daemon"] == true && daemon["config_differs"] == true && config_loads {
        findings.add(
            "reload",
            Fault(
                "the file differs from the config that the daemon runs; run `pinward reload`"
                    .into(),
            ),
        );
    }
    if daemon["estop"]
        .as_bool()
        .unwrap_or_else(|| gate::is_latched(&home.file(GATE_FILE)))
    {
        findings.add(
            "estop",
            Warning("the emergency stop is on; lift it with `pinward estop resume`".into()),
        );
    }
    daemon
}

/// Whether the config file itself holds a secret in plain text. Those from the environment do not count.
fn has_secrets(home: &Home) -> bool {
    files::read_text(&home.file(CONFIG)).is_ok_and(|text| !vault::plain_secrets(&text).is_empty())
}

/// The daemon's own report on one of its connections, or `None` if it has no such connection.
fn connection_state(link: &Json) -> Option<Diagnosis> {
    Some(
        match (link["connected"].as_bool()?, link["problem"].as_str()) {
            (true, _) => Fine("the daemon is connected".into()),
            (false, Some(problem)) => Fault(problem.into()),
            (false, None) => Warning("the daemon is still connecting; try again shortly".into()),
        },
    )
}

/// Checks the MQTT broker and the serial console. `daemon` is the daemon's status, or null to try them directly.
pub(super) fn check_channels(findings: &mut Findings, root: &Section, home: &Home, daemon: &Json) {
    if let Some(diagnosis) = connection_state(&daemon["mqtt"]) {
        findings.add("mqtt", diagnosis);
    } else if let Ok(broker) = root
        .section("mqtt")
        .and_then(|keys| MqttSettings::read(&keys, home))
    {
        let late = Fault("the broker does not answer; check its url and the network".into());
        findings.start("mqtt", late, Box::new(move || broker.probe().into()));
    }
    if let Ok(console) = root
        .section("serial")
        .and_then(|keys| SerialSettings::read(&keys, home))
    {
        let check_port = || {
            check_file(&console.port, "check the port")
                .map(|()| "its port is there".into())
                .into()
        };
        findings.add(
            "serial",
            connection_state(&daemon["serial"]).unwrap_or_else(check_port),
        );
    }
}

fn check_hardware(findings: &mut Findings, wiring: &Wiring, home: &Home, daemon: &Json) {
    let obstacles = if daemon.is_null() {
        wiring.obstacles()
    } else {
        Vec::new()
    };
    if let ([], Some(own)) = (obstacles.as_slice(), wiring.controllers.first()) {
        findings.add("board", Fine(own.board.title.clone()));
    }
    for obstacle in obstacles {
        findings.add("board", Fault(obstacle));
    }
    for (_, controller) in wiring.peripherals() {
        let Some(port) = &controller.port else {
            continue;
        };
        let check_port = || {
            let there = check_file(port, FIND_PORT);
            there
                .map(|()| {
                    format!(
                        "{} is there, and only a daemon can tell whether it answers",
                        port.display()
                    )
                })
                .into()
        };
        findings.add(
            &controller.name,
            connection_state(&daemon["peripherals"][&controller.name]).unwrap_or_else(check_port),
        );
    }
    if daemon["daemon"] == true && !wiring.devices.is_empty() {
        let home = home.clone();
        let late = "the daemon is slow to read them; see `pinward get`";
        let read = move || {
            let Ok(Json::Object(readings)) = ask(&home, Command::GetAll { cached: false }) else {
                return Warning(late.into());
            };
            let unknown = readings
                .iter()
                .filter(|(_, reading)| reading["value"].is_null());
            match unknown
                .map(|(id, _)| id.as_str())
                .collect::<Vec<_>>()
                .join(", ")
            {
                ids if ids.is_empty() => Fine("each has a value".into()),
                ids => Warning(format!("no value for {ids}; `pinward get` says why")),
            }
        };
        findings.start("devices", Warning(late.into()), Box::new(read));
    }
}
