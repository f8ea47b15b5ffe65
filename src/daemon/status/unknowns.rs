//! For `status`: the sensors and inputs that have failed, and the rules that are held for want of a value.

use crate::automation::rules::Rules;
use crate::base::text::counted;
use crate::devices::Device;
use crate::gate::Gate;
use crate::messages::Words;

/// Devices with a line of their own. The rest share one.
const MOST_LINES: usize = 4;
const MOST_NAMES: usize = 5;

pub fn problems(gate: &Gate, rules: &Rules) -> Vec<String> {
    let held = rules.held();
    let (devices, failed) = (gate.devices(), gate.failed_readings());
    let mut failed: Vec<&Device> = failed.iter().collect();
    // Those that hold rules come first.
    let mut unknown: Vec<(&Device, &[String])> = Vec::new();
    for held in &held {
        let Some(device) = devices.by_id(&held.device) else {
            continue;
        };
        let controller = failed.iter().position(|other| other.index == device.index);
        if controller
            .map(|controller| failed.remove(controller))
            .is_some()
            || held.is_overdue
        {
            unknown.push((device, &held.rules));
        }
    }
    unknown.extend(failed.into_iter().map(|device| (device, &[][..])));
    let mut lines = Vec::new();
    for (device, rules) in unknown.iter().take(MOST_LINES) {
        let cause = gate
            .read(device)
            .problem
            .map(|problem| problem.words())
            .unwrap_or_else(|| match gate.is_simulated(device) {
                true => format!(
                    "it is simulated; give it a value with `pinward sim {} VALUE`",
                    device.id
                ),
                false => "it has given no reading; check it and its wiring".into(),
            });
        lines.push(format!(
            "{}: unknown{}: {cause}",
            device.title(),
            holding(&mut rules.iter())
        ));
    }
    if let Some(rest @ [_, ..]) = unknown.get(MOST_LINES..) {
        lines.push(format!(
            "{} unknown ({}){}; `pinward get` says why",
            counted(rest.len(), "more device"),
            some_of(&mut rest.iter().map(|(device, _)| &device.id)),
            holding(&mut rest.iter().flat_map(|(_, rules)| *rules))
        ));
    }
    lines
}

fn holding(rules: &mut dyn Iterator<Item = &String>) -> String {
    let names = some_of(rules);
    match names.as_str() {
        "" => names,
        _ if names.contains(", ") => format!(", which holds rules {names}"),
        _ => format!(", which holds rule {names}"),
    }
}

/// The first few, each once.
fn some_of(names: &mut dyn Iterator<Item = &String>) -> String {
    let mut first: Vec<&str> = Vec::new();
    for name in names {
        if first.contains(&name.as_str()) {
            continue;
        }
        if first.len() == MOST_NAMES {
            return first.join(", ") + " and more";
        }
        first.push(name);
    }
    first.join(", ")
}
