//! `doctor`. It takes no lock and opens no port; what only the hardware's owner can know, it asks.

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
use crate::channels::mqtt::MqttSettings;
use crate::channels::serial::SerialSettings;
use crate::config::{Document, Home, Section, vault};
use crate::daemon::settings::{CONFIG, Settings};
use crate::daemon::{Command, DATABASE, GATE_FILE, control, status};
use crate::gate;
use crate::hardware::{Wiring, check_file};
use crate::providers::Usage;
use crate::store;
use findings::Findings;
pub(super) use providers::check_providers;
pub use providers::providers;

pub(super) const FIND_PORT: &str = "plug it in, or find its port with `pinward hardware discover`";

/// Null if no process owns the hardware.
fn ask(home: &Home, command: &Command) -> Result<Json, String> {
    Ok(control::call(home, command, control::PATIENCE, &drop)?
        .map(|outcome| outcome.json)
        .unwrap_or_default())
}

/// The report, and whether the config is at fault.
pub fn run(home: &Home) -> (Outcome, bool) {
    let (mut findings, config, loaded) =
        (Findings::default(), home.file(CONFIG), Settings::load(home));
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
    let zone = root
        .parsed("timezone", Zone::named)
        .ok()
        .flatten()
        .unwrap_or_else(Zone::system);
    findings.add("permissions", machine::permissions(home, has_secrets(home)));
    if let Some(diagnosis) = secrets::check(&root, home) {
        findings.add("secrets", diagnosis);
    }
    findings.add("clock", machine::clock(home, &zone));
    let personas = loaded
        .iter()
        .flat_map(|settings| settings.agent.personas.check());
    personas.for_each(|diagnosis| findings.add("persona", diagnosis));
    findings.add("disk", machine::disk(home));
    let (database, slow) = (
        home.file(DATABASE),
        "it is too slow to check now; try again when the disk is less busy",
    );
    findings.start(
        "database",
        Warning(slow.into()),
        Box::new(move || store::inspect(&database).into()),
    );
    status::set_aside(home)
        .into_iter()
        .for_each(|text| findings.add("database", Warning(text)));

    let answer = ask(home, &Command::Status);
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
    if daemon["daemon"] == true && daemon["config_differs"] == true && loaded.is_ok() {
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
    if !check_providers(&mut findings, &root, home, &daemon) && loaded.is_ok() {
        findings.add(
            "providers",
            Fine("none, so only plain commands are understood".into()),
        );
    }
    if let Ok(settings) = &loaded
        && let Some(diagnosis) = Usage::new(Some(home.file(crate::daemon::USAGE_FILE)))
            .check(&settings.routing, &settings.providers)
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
    if let Some(diagnosis) = crate::daemon::registry::CHECK_GATEWAY
        .ok()
        .and_then(|check| check(&root, home, &daemon["gateway"]))
    {
        findings.add("gateway", diagnosis);
    }
    if let Some(check) = crate::daemon::registry::CHECK_SANDBOX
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
    // The check of the devices has warned of those that have no value.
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
    let ok = findings::are_fine(&checks);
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
            json: json!({"ok": ok, "checks": checks}),
        },
        loaded.is_err(),
    )
}

/// In the file itself, and not only in the environment.
fn has_secrets(home: &Home) -> bool {
    files::read_text(&home.file(CONFIG)).is_ok_and(|text| !vault::plain_secrets(&text).is_empty())
}

/// What the daemon says of one of its connections, if it has that one.
fn reported(link: &Json) -> Option<Diagnosis> {
    Some(
        match (link["connected"].as_bool()?, link["problem"].as_str()) {
            (true, _) => Fine("the daemon is connected".into()),
            (false, Some(problem)) => Fault(problem.into()),
            (false, None) => Warning("the daemon is still connecting; try again shortly".into()),
        },
    )
}

pub(super) fn check_channels(findings: &mut Findings, root: &Section, home: &Home, daemon: &Json) {
    if let Some(diagnosis) = reported(&daemon["mqtt"]) {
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
        let look = || {
            check_file(&console.port, "check the port")
                .map(|()| "its port is there".into())
                .into()
        };
        findings.add("serial", reported(&daemon["serial"]).unwrap_or_else(look));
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
    obstacles
        .into_iter()
        .for_each(|obstacle| findings.add("board", Fault(obstacle)));
    for (_, controller) in wiring.peripherals() {
        let Some(port) = &controller.port else {
            continue;
        };
        let look = || {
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
            reported(&daemon["peripherals"][&controller.name]).unwrap_or_else(look),
        );
    }
    if daemon["daemon"] == true && !wiring.devices.is_empty() {
        let (home, late) = (
            home.clone(),
            "the daemon is slow to read them; see `pinward get`",
        );
        let read = move || {
            let Ok(Json::Object(readings)) = ask(&home, &Command::Get(None)) else {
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
