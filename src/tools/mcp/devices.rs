//! The tools of `pinward mcp`. The caller is somebody else's model, so it is a member at most, whose wishes are words:
//! autonomy and `confirm` bind it, and it has no way to give the yes itself.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use crate::base::clock::Moment;
use crate::base::duration::{self, show};
use crate::base::message::{Arguments, Outcome, ToolSpec};
use crate::config::{ConfigError, Section};
use crate::devices::Device;
use crate::messages::devices::{describe_reading, reading_json};
use crate::policy::{Manner, Role, Sender};
use crate::tools::{Controls, Mistake, Receipt, RequestContext, Tool, device};

pub const LIST: &str = "device_list";
pub const STOP: &str = "emergency_stop";

/// Who the caller is, by `[mcp]`.
pub fn sender(root: &Section) -> Result<Sender, ConfigError> {
    let keys = root.section("mcp")?;
    keys.allow(&["role"])?;
    let role = keys.choice("role", &[("guest", Role::Guest), ("member", Role::Member)])?;
    Ok(Sender::new("mcp", None, role.unwrap_or(Role::Member)))
}

/// They name no device, so that listing them takes no hardware and a reload does not outdate them.
pub fn definitions() -> Json {
    let id = json!({"type": "string", "description": "An id from device_list"});
    let tool = |ToolSpec {
                    name,
                    description,
                    parameters,
                },
                only_reads: bool| {
        let annotations = json!({"readOnlyHint": only_reads});
        json!({"name": name, "description": description, "inputSchema": parameters, "annotations": annotations})
    };
    let list = "List the sensors and outputs, with their states and limits.";
    let set = "Change a real output now, within its limits. Call it only when the user asks for the change.";
    let get = "Read a sensor, or the state of any device.";
    let stop = "Make all outputs safe. Only the owner can lift it, on the board.";
    Json::from_iter([
        tool(ToolSpec::new(LIST, list, json!({}), &[]), true),
        tool(
            ToolSpec::new("device_get", get, json!({"device": id}), &["device"]),
            true,
        ),
        tool(
            ToolSpec::new(
                "device_set",
                set,
                device::change_properties(id),
                &["device", "value"],
            ),
            false,
        ),
        tool(ToolSpec::new(STOP, stop, json!({}), &[]), false),
    ])
}

fn describe(device: &Device, controls: &Controls) -> (String, Json) {
    let reading = controls.gate.read(device);
    let mut json = reading_json(device, &reading);
    let mut notes = vec![device.kind.name.to_string()];
    (json["kind"], json["name"], json["confirm"]) = (
        device.kind.name.into(),
        device.name.as_str().into(),
        device.confirm.into(),
    );
    for (key, text) in [
        ("area", &device.area),
        ("class", &device.class),
        ("description", &device.description),
    ] {
        if !text.is_empty() {
            json[key] = text.as_str().into();
            notes.push(text.clone());
        }
    }
    for (key, limit) in [
        ("max_on", device.limits.max_on),
        ("min_off", device.limits.min_off),
    ] {
        if let Some(limit) = limit {
            json[format!("{key}_s")] = duration::to_json(limit);
            notes.push(format!("{key} {}", show(limit)));
        }
    }
    let devices = controls.devices();
    let rivals = device
        .limits
        .not_with
        .iter()
        .filter_map(|index| devices.get(*index));
    json["not_with"] = rivals
        .map(|rival| rival.id.as_str())
        .inspect(|id| notes.push(format!("not with {id}")))
        .collect();
    notes.extend(device.confirm.then(|| "needs the owner's approval".into()));
    (
        format!(
            "{}: {} ({}): {}",
            device.id,
            device.name,
            notes.join(", "),
            describe_reading(device, &reading)
        ),
        json,
    )
}

pub fn list(controls: &Controls) -> Outcome {
    let devices = controls.devices();
    let devices: Vec<&Device> = devices.iter().collect();
    controls.gate.freshen(&devices);
    let (mut text, mut all) = (String::new(), json!({}));
    for device in devices {
        let (line, json) = describe(device, controls);
        text += &format!("{line}\n");
        all[&device.id] = json;
    }
    let is_stopped = controls.gate.is_stopped();
    text += if is_stopped {
        "The emergency stop is on."
    } else {
        "The emergency stop is off."
    };
    Outcome::done(text, json!({"devices": all, "estop": is_stopped}))
}

/// `device_set`, or else `device_get`.
pub fn call(
    controls: &Arc<Controls>,
    sender: Sender,
    name: &str,
    arguments: &Arguments,
) -> Outcome {
    let (get, set) = (device::Get(controls.clone()), device::Set(controls.clone()));
    let tool: &dyn Tool = if name == "device_set" { &set } else { &get };
    let mut context = RequestContext::new(sender, Moment::now(), Manner::Words);
    let result = controls.call(tool, arguments, &mut context);
    let (Ok(said) | Err(Mistake::Invalid(said) | Mistake::Repeated(said) | Mistake::Held(said))) =
        result;
    match context.receipts.pop() {
        Some(Receipt::Reading { device, json, .. }) => Outcome::done(said, json!({device: json})),
        Some(Receipt::Action(action)) => {
            let mut outcome = Outcome {
                ok: action.is_done(),
                text: said,
                json: action.to_json(),
            };
            if let Some((id, text)) = action
                .pending()
                .as_ref()
                .and_then(|it| it["id"].as_str().zip(it["text"].as_str()))
            {
                let time = show(controls.approvals.timeout());
                let is_coded = controls
                    .approvals
                    .any(&|pending| pending.id == id && pending.coded);
                let code = if is_coded { " --code CODE" } else { "" };
                let wait = format!(
                    "{text} needs the owner's approval: `pinward approve {id}{code}`, within {time}"
                );
                controls.bus.notice(format!("{wait} (for mcp)"));
                (outcome.text, outcome.json["reason"]) =
                    (format!("Not done yet. {wait}."), wait.into());
            }
            outcome
        }
        _ => Outcome::failed(said),
    }
}
