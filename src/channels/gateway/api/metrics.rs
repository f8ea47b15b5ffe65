//! `/metrics`, in Prometheus's text format.

use serde_json::Value as Json;

use super::overview;
use crate::base::sync::lock;
use crate::base::text::json_text;
use crate::channels::gateway::NAME;
use crate::channels::gateway::caller::Caller;
use crate::channels::gateway::response::WebResponse;
use crate::commands::{Command, Readings, RequestContext};
use crate::devices::Value;
use crate::policy::{Role, Sender};

/// A name that ends in `_total` is a counter, and any other a gauge.
const FAMILIES: [(&str, &str); 15] = [
    ("pinward_build_info", "The version, as a label."),
    ("pinward_uptime_seconds", "Since the daemon started."),
    ("pinward_estop", "1 while the emergency stop is on."),
    ("pinward_problems", "As many as `pinward status` lists."),
    ("pinward_pending_approvals", "Requests that wait for a yes."),
    (
        "pinward_device_value",
        "The last reading: on is 1 and off is 0. Absent while unknown.",
    ),
    ("pinward_device_known", "0 while the value is unknown."),
    (
        "pinward_provider_up",
        "0 while a model's provider is failing.",
    ),
    (
        "pinward_link_up",
        "1 while a channel or a peripheral is connected.",
    ),
    ("pinward_alerts_total", "Alerts, by cause."),
    ("pinward_changes_total", "Changes of outputs, by cause."),
    ("pinward_refusals_total", "Changes that were refused."),
    (
        "pinward_http_responses_total",
        "The gateway's responses, by status.",
    ),
    (
        "pinward_http_connections",
        "The gateway's open connections.",
    ),
    (
        "process_resident_memory_bytes",
        "The daemon's resident memory.",
    ),
];

fn label(name: &str, value: &str) -> String {
    format!(
        "{name}=\"{}\"",
        value
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
    )
}

fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status
        .split_once("VmRSS:")?
        .1
        .split_whitespace()
        .next()?
        .parse::<u64>()
        .ok()
        .map(|kib| kib * 1024)
}

pub fn show(caller: &Caller) -> WebResponse {
    let state = &caller.state;
    // A guest may have the metrics, which take only figures and names from the status. So the gateway asks for that in
    // its own name.
    let mut context = RequestContext::for_command(Sender::new(NAME, Some("metrics"), Role::Member));
    let status = state
        .services
        .executor
        .run(&mut context, &Command::Status)
        .json;
    let count = |key: &str| status[key].as_array().map_or(0, Vec::len);
    let mut samples = vec![
        format!(
            "pinward_build_info{{{}}} 1",
            label("version", env!("CARGO_PKG_VERSION"))
        ),
        format!("pinward_uptime_seconds {}", status["uptime_s"]),
        format!("pinward_estop {}", u8::from(status["estop"] == true)),
        format!("pinward_problems {}", count("problems")),
        format!("pinward_pending_approvals {}", count("pending")),
        format!("pinward_http_connections {}", state.seats.count()),
    ];
    samples.extend(resident_bytes().map(|bytes| format!("process_resident_memory_bytes {bytes}")));
    samples.extend(
        lock(&state.counters)
            .iter()
            .map(|(series, count)| format!("{series} {count}")),
    );
    for (device, reading) in overview::readings(caller).iter().flat_map(Readings::iter) {
        let id = label("device", &device.id);
        let number = reading.value.map(|value| match value {
            Value::Number(number) => number,
            _ => f64::from(value == Value::On),
        });
        samples.extend(number.map(|number| format!("pinward_device_value{{{id}}} {number}")));
        samples.push(format!(
            "pinward_device_known{{{id}}} {}",
            u8::from(number.is_some())
        ));
    }
    for (place, provider) in status["providers"]
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
    {
        let (name, is_up) = (
            label("provider", &json_text(&provider["name"])),
            provider["problem"].is_null(),
        );
        samples.push(format!(
            "pinward_provider_up{{{name},place=\"{place}\"}} {}",
            u8::from(is_up)
        ));
    }
    for (kind, links) in [("channel", &status), ("peripheral", &status["peripherals"])] {
        for (name, link) in links.as_object().into_iter().flatten() {
            let is_up = link.get("connected").and_then(Json::as_bool).map(u8::from);
            samples.extend(
                is_up.map(|is_up| format!("pinward_link_up{{{}}} {is_up}", label(kind, name))),
            );
        }
    }
    let mut text = String::new();
    for (family, help) in FAMILIES {
        let kind = if family.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        text += &format!("# HELP {family} {help}\n# TYPE {family} {kind}\n");
        let members = samples
            .iter()
            .filter(|sample| sample.split(['{', ' ']).next() == Some(family));
        members.for_each(|sample| text.extend([sample, "\n"]));
    }
    WebResponse::new(200, "text/plain; version=0.0.4; charset=utf-8", text)
}
