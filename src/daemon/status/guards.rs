//! For `status`: what guards or holds each output.

use serde_json::{Value as Json, json};

use crate::base::text::{counted, json_text};
use crate::devices::{Device, Devices, GuardStatus};
use crate::messages::devices::obstacles;
use crate::messages::{ToJson, Words};

/// Outputs with a line of their own. The rest share one.
const MOST_LINES: usize = 8;

/// By id, the outputs that have a guard or a hold. Each has a `text` that sums it up.
pub fn report(devices: &Devices, status_of: &dyn Fn(&Device) -> GuardStatus) -> Json {
    let mut report = json!({});
    for device in devices.settable() {
        let status = status_of(device);
        let obstacles = obstacles(&status);
        let text = if obstacles.is_empty() {
            status
                .guards
                .iter()
                .map(Words::words)
                .collect::<Vec<_>>()
                .join("; ")
        } else {
            obstacles.join("; ")
        };
        if !text.is_empty() {
            report[&device.id] = status.to_json();
            report[&device.id]["text"] = text.into();
        }
    }
    report
}

/// The lines for a [`report`]. Outputs that are held or blocked come first.
pub fn lines(report: &Json) -> Vec<String> {
    let outputs = report.as_object().into_iter().flatten();
    let (stopped, free): (Vec<_>, Vec<_>) =
        outputs.partition(|(_, status)| status.get("held_s").or(status.get("blocked")).is_some());
    let more = (stopped.len() + free.len()).saturating_sub(MOST_LINES);
    let shown = stopped.into_iter().chain(free).take(MOST_LINES);
    let rest =
        (more > 0).then(|| format!("{}; `pinward get` shows all", counted(more, "more output")));
    shown
        .map(|(id, status)| format!("{id}: {}", json_text(&status["text"])))
        .chain(rest)
        .collect()
}
