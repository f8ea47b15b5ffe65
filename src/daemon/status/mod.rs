//! `status`. It reads what is already known, and touches neither the hardware nor the network.

mod guards;
mod unknowns;

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::host::Host;
use super::settings::{Settings, Source};
use super::{CONFIG, DATABASE, GATE_FILE, PIN_MAP};
use crate::automation::rules::{self, PausedRule};
use crate::base::clock::{self, Moment};
use crate::base::duration;
use crate::base::message::Outcome;
use crate::base::secrets::scrub;
use crate::base::text::json_text;
use crate::channels::Condition;
use crate::config::Home;
use crate::events::Event;
use crate::gate;
use crate::hardware::LinkStatus;
use crate::messages::ToJson;
use crate::messages::Words;
use crate::providers::{Usage, usage};

/// The key of those problems that are about devices with no value.
pub const UNKNOWN: &str = "unknown_devices";
const PAUSED: &str = "paused_rules";
/// The longest that "ready" waits for the channels' first attempt to connect.
const STARTUP: Duration = Duration::from_secs(2);
/// And the longest that it is put off for a microcontroller, which restarts when its port is opened.
const CONNECTING: Duration = Duration::from_secs(10);
/// A smaller step of the calendar is NTP at its usual work.
const JUMP_S: u64 = 60;

pub fn of(host: &Host) -> Outcome {
    let (gate, components) = (&host.gate, &host.components);
    let identity = host.identity();
    let mut status = basics(
        &host.home,
        &identity.node,
        identity.is_built_in,
        gate.devices().len(),
        gate.is_stopped(),
    );
    let mut problems = set_aside(&host.home);
    problems.extend(
        components
            .database
            .problem()
            .into_iter()
            .chain(gate.storage_problem().map(|problem| problem.words())),
    );
    problems.extend(crate::base::sync::lock(&host.disabled).iter().cloned());
    problems.extend(components.memory.problems());
    problems.extend(host.scheduler.problem().map(|news| news.words()));
    problems.extend(components.rules.problems().iter().map(Words::words));
    problems.extend(
        host.agent
            .toolkits()
            .iter()
            .flat_map(|toolkit| toolkit.problems()),
    );
    for (name, health) in host.channel_health() {
        let name = name.as_str();
        health.wait_while(
            &Condition::Starting,
            (host.started + STARTUP).since(Moment::now()),
        );
        let condition = health.get();
        status[name] = crate::base::sync::lock(&health.facts).clone().into();
        status[name]["connected"] = (condition == Condition::Up).into();
        if let Condition::Down(problem) = condition {
            status[name]["problem"] = problem.as_str().into();
            problems.push(problem);
        } else {
            let undelivered = status[name]
                .get("undelivered")
                .and_then(|problems| problems.as_array());
            problems.extend(
                undelivered
                    .into_iter()
                    .flatten()
                    .map(crate::base::text::json_text),
            );
        }
    }
    if host.is_daemon {
        let unknown = unknowns::problems(gate, &components.rules);
        status[UNKNOWN] = unknown.as_slice().into();
        problems.extend(unknown);
        if identity.is_built_in
            && host.home.file(PIN_MAP).exists()
            && !host.home.file(CONFIG).exists()
        {
            problems
                .push(format!("{CONFIG} is missing, so none of its devices or rules runs; put it back, and restart"));
        }
    }
    status["high_pins"] = gate.high_pins().into();
    status["low_pins"] = gate.low_pins().into();
    status["guards"] = guards::report(&gate.devices(), &|device| gate.read(device).guarding);
    status[PAUSED] = paused_json(&components.rules.paused());
    let mut starting = false;
    for (name, state) in gate.peripherals() {
        status["peripherals"][&name] = json!({"connected": state == LinkStatus::Connected});
        starting |= state == LinkStatus::Connecting && Moment::now() < host.started + CONNECTING;
        if state != LinkStatus::Connected {
            status["peripherals"][&name]["problem"] = state.to_string().into();
            problems.push(format!("{name}: {state}"));
        }
    }
    status["starting"] = (host.is_daemon && starting).into();
    status["daemon"] = (host.is_daemon && !starting && host.closing.check().is_ok()).into();
    // A reload in progress is not waited for.
    let running = host
        .running_config
        .try_lock()
        .ok()
        .map(|running| running.clone());
    let differs = running.is_some_and(|running| Settings::file_differs(&host.home, &running));
    let mistake = differs
        .then(|| Settings::load_again(&host.home, identity.is_built_in).err())
        .flatten();
    status["config_differs"] = differs.into();
    status["config_broken"] = mistake.is_some().into();
    let effect = if host.home.file(CONFIG).exists() {
        "the config would fail at the next start"
    } else {
        "the next start would run only the built-in simulated greenhouse"
    };
    problems.extend(mistake.map(|error| scrub(&format!("{effect}: {error}"))));
    status["clock"] = clock_news(host).into();
    status["pid"] = std::process::id().into();
    status["uptime_s"] = Moment::now().since(host.started).as_secs().into();
    status["providers"] = host.providers.status().into();
    status["usage"] = host.providers.usage();
    status["pending"] = components
        .approvals
        .waiting()
        .iter()
        .map(|pending| json!({"id": pending.id, "text": pending.text, "action": pending.action_json()}))
        .collect();
    status["alerts"] = components.bus.alerts().iter().map(dated).collect();
    status["problems"] = problems.into();
    render(status)
}

/// The problems of Pinward itself and of its connections, without those of single devices.
pub fn own_problems(host: &Host) -> Vec<String> {
    let status = of(host).json;
    let list = |key: &str| status[key].as_array().into_iter().flatten();
    let is_own = |problem: &&Json| !list(UNKNOWN).any(|unknown| unknown == *problem);
    list("problems").filter(is_own).map(json_text).collect()
}

fn paused_json(rules: &[PausedRule]) -> Json {
    Json::Array(rules.iter().map(ToJson::to_json).collect())
}

fn dated((alert, raised): &(std::sync::Arc<Event>, Moment)) -> Json {
    let mut json = alert.to_json();
    json["age_s"] = Moment::now().since(*raised).as_secs().into();
    json
}

/// Like `3d4h ago: ...`. A daemon of an earlier version gives no age.
fn with_age(alert: &Json) -> String {
    let age = alert["age_s"].as_u64().map(|age| {
        let step = [(86_400, 3600), (120, 60)]
            .iter()
            .find(|(from, _)| age >= *from)
            .map_or(1, |(_, step)| *step);
        format!(
            "{} ago: ",
            duration::show(Duration::from_secs((age - age % step).max(1)))
        )
    });
    age.unwrap_or_default() + &json_text(&alert["text"])
}

/// It is not among the problems: a board with no battery starts like this every time, and only schedules mind.
fn clock_news(host: &Host) -> Option<String> {
    let step_s = clock::boot_time() - host.boot_time;
    let news = if clock::calendar_is_set() {
        let span = duration::show(Duration::from_secs(
            Some(step_s.unsigned_abs()).filter(|step| *step >= JUMP_S)?,
        ));
        format!(
            "has jumped {} by {span} since the start",
            if step_s > 0 { "forward" } else { "back" }
        )
    } else {
        "is not set, and shows a date before 2026".into()
    };
    Some(format!("{news}; timers and limits do not depend on it"))
}

/// With no process to ask. `silent` says that one holds the socket and does not answer.
pub fn without_daemon(home: &Home, settings: &Settings, silent: bool) -> Outcome {
    let built_in = matches!(settings.source, Source::BuiltIn);
    let mut status = basics(
        home,
        &settings.node,
        built_in,
        settings.wiring.devices.len(),
        gate::is_latched(&home.file(GATE_FILE)),
    );
    let mut problems = set_aside(home);
    problems.extend(settings.disabled.iter().cloned());
    problems.extend(
        silent.then(|| "the daemon holds the hardware and does not answer; restart it".into()),
    );
    status["providers"] = settings
        .providers
        .iter()
        .map(|provider| json!({"name": provider.name, "id": provider.id}))
        .collect();
    let devices = &settings.wiring.devices;
    status["guards"] = guards::report(devices, &gate::saved_guards(&home.file(GATE_FILE), devices));
    status[PAUSED] = paused_json(&rules::paused_without_daemon(
        &settings.rules,
        &home.file(DATABASE),
    ));
    status["usage"] = Usage::new(Some(home.file(super::USAGE_FILE))).report(&settings.routing);
    status["problems"] = problems.into();
    render(status)
}

fn basics(home: &Home, node: &str, built_in: bool, devices: usize, stopped: bool) -> Json {
    let config = (!built_in).then(|| home.file(CONFIG).display().to_string());
    let home = home.folder().display().to_string();
    json!({"daemon": false, "version": env!("CARGO_PKG_VERSION"), "node": node, "home": home, "config": config, "devices": devices, "estop": stopped})
}

pub fn set_aside(home: &Home) -> Vec<String> {
    let problem =
        |name| format!("a damaged database was set aside as {name}; recover it or delete it");
    damaged_databases(home).into_iter().map(problem).collect()
}

/// Their names in the home.
pub fn damaged_databases(home: &Home) -> Vec<String> {
    crate::store::damaged_files(&home.file(DATABASE))
}

fn render(status: Json) -> Outcome {
    let list = |key: &str| status[key].as_array().into_iter().flatten();
    let uptime = Duration::from_secs(status["uptime_s"].as_u64().unwrap_or(0).max(1));
    let mut rows = vec![
        match (status["daemon"] == true, &status["pid"]) {
            (true, pid) => (
                "daemon",
                format!("running for {}, pid {pid}", duration::show(uptime)),
            ),
            (false, pid) if status["starting"] == true => {
                ("daemon", format!("starting, pid {pid}"))
            }
            (false, Json::Null) => (
                "daemon",
                "not running; start it with `pinward daemon`".into(),
            ),
            (false, pid) => (
                "daemon",
                format!("not running; another pinward command (pid {pid}) holds the hardware"),
            ),
        },
        ("node", json_text(&status["node"])),
        (
            "config",
            status["config"]
                .as_str()
                .unwrap_or("none, so this is the built-in simulated greenhouse")
                .into(),
        ),
        ("devices", status["devices"].to_string()),
        (
            "estop",
            if status["estop"] == true {
                "ON; lift it with `pinward estop resume`"
            } else {
                "off"
            }
            .into(),
        ),
    ];
    if status["daemon"] == true
        && status["config_differs"] == true
        && status["config_broken"] == false
    {
        rows.insert(
            3,
            (
                "",
                "the file differs from what runs; apply it with `pinward reload`".into(),
            ),
        );
    }
    let channels = status
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, link)| (name.as_str(), link));
    let peripherals = status["peripherals"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, link)| (name.as_str(), link));
    for (name, link) in channels.chain(peripherals) {
        rows.extend(
            link["connected"]
                .as_bool()
                .map(|up| (name, if up { "connected" } else { "not connected" }.into())),
        );
    }
    if let [Some(replies), Some(events)] =
        ["replies", "events"].map(|kind| status["mqtt"]["dropped"][kind].as_u64())
    {
        rows.push((
            "mqtt",
            format!(
                "dropped since the start, for lack of room: replies {replies}, events {events}"
            ),
        ));
    }
    let (gateway, tunnel) = (&status["gateway"], &status["gateway"]["tunnel"]);
    rows.extend(gateway["url"].as_str().map(|url| ("gateway", url.into())));
    rows.extend(
        tunnel["url"]
            .as_str()
            .or(tunnel["news"].as_str())
            .map(|text| ("tunnel", text.into())),
    );
    rows.extend(status["clock"].as_str().map(|news| ("clock", news.into())));
    for provider in list("providers") {
        let problem = provider["capped"].as_str().or(provider["problem"].as_str());
        let problem = problem
            .map(|problem| format!(": {problem}"))
            .unwrap_or_default();
        rows.push((
            "provider",
            format!("{}{problem}", json_text(&provider["id"])),
        ));
        if let Some(state) = provider["server"]["state"].as_str() {
            let fault = provider["server"]["last_fault"]
                .as_str()
                .map(|fault| format!("; last fault: {fault}"));
            rows.push(("server", format!("{state}{}", fault.unwrap_or_default())));
        }
    }
    rows.extend(
        usage::describe(&status["usage"])
            .into_iter()
            .map(|line| ("tokens", line)),
    );
    for (key, level) in [("high_pins", "high"), ("low_pins", "low")] {
        let text = |pin| {
            format!(
                "{} is held {level}; `pinward safe` puts it back",
                json_text(pin)
            )
        };
        rows.extend(list(key).map(|pin| ("raw pin", text(pin))));
    }
    rows.extend(
        guards::lines(&status["guards"])
            .into_iter()
            .map(|line| ("guard", line)),
    );
    rows.extend(list(PAUSED).map(|rule| ("paused", json_text(&rule["note"]))));
    for pending in list("pending") {
        rows.push((
            "pending",
            format!(
                "{}  {}",
                json_text(&pending["id"]),
                json_text(&pending["text"])
            ),
        ));
        let sketch = pending["action"]["sketch"].as_str().unwrap_or_default();
        rows.extend(
            sketch
                .lines()
                .map(|line| ("", format!("| {}", line.replace(char::is_control, " ")))),
        );
    }
    let mut alerts: Vec<&Json> = list("alerts").collect();
    for mut problem in list("problems").map(json_text) {
        // The alert with which a problem began says the same, and perhaps what follows from it.
        while let Some(place) = alerts
            .iter()
            .position(|alert| json_text(&alert["text"]).starts_with(&problem))
        {
            problem = json_text(&alerts.remove(place)["text"]);
        }
        rows.push(("problem", problem));
    }
    rows.extend(alerts.into_iter().map(|alert| ("earlier", with_age(alert))));
    let text = rows
        .iter()
        .map(|(label, value)| format!("{label:<9} {value}"))
        .collect::<Vec<_>>()
        .join("\n");
    Outcome::done(text, status)
}
