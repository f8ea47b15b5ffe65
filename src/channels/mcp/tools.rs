//! The server's tools, which are the rows of the table that have an MCP name.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use crate::base::clock::Moment;
use crate::base::duration::{self, show};
use crate::base::message::{Arguments, Outcome, ToolSpec};
use crate::commands::{
    Audit, Command, Executor, Readings, Receipt, RequestContext, Response, Spec, TABLE,
};
use crate::devices::{Device, Devices, Reading};
use crate::gate::Gate;
use crate::messages::devices::{describe_reading, reading_json, takes};
use crate::policy::{AskedBy, Role, Sender};
use crate::tools::{self, CommandTool, ToolError};

pub fn find(name: &str) -> Option<&'static Spec> {
    TABLE
        .iter()
        .copied()
        .find(|row| row.mcp.is_some_and(|tool| tool.name == name))
}

/// They name no device, so that listing them takes no hardware and a reload does not outdate them.
pub fn definitions() -> Json {
    let define = |row: &&Spec| {
        let tool = row.mcp?;
        let ToolSpec {
            name,
            description,
            parameters,
        } = tools::schema(tool.name, tool.description, &[row], None);
        let annotations = json!({"readOnlyHint": row.audit == Audit::Nothing});
        Some(
            json!({"name": name, "description": description, "inputSchema": parameters, "annotations": annotations}),
        )
    };
    TABLE.iter().filter_map(define).collect()
}

/// Runs a call in the process that owns the hardware.
pub fn run_tool(
    executor: &Arc<Executor>,
    gate: &Arc<Gate>,
    role: Role,
    name: &str,
    arguments: &Arguments,
) -> Outcome {
    let unknown = || {
        Outcome::failed(format!(
            "there is no tool {name}; restart the daemon after an upgrade"
        ))
    };
    let Some(row) = find(name) else {
        return unknown();
    };
    let mut context = RequestContext::new(
        Sender::new("mcp", None, role),
        Moment::now(),
        AskedBy::Words,
    );
    if row.tool.is_some() {
        // Our own model has this tool too, and the caller is held to all that it is.
        let result = tools::call(
            executor,
            &CommandTool::new(row, executor, gate),
            arguments,
            &mut context,
        );
        // What only reads, and is about no device, leaves no receipt.
        if let (Ok(said), []) = (&result, context.receipts.as_slice())
            && row.audit == Audit::Nothing
        {
            return Outcome::done(said.clone(), json!({"ok": true}));
        }
        let (Ok(said)
        | Err(ToolError::Invalid(said) | ToolError::Repeated(said) | ToolError::Held(said))) =
            result;
        return from_receipt(said, context.receipts.pop());
    }
    let Ok(command) = Command::from_arguments(row, &Arguments::new()) else {
        return unknown();
    };
    match executor.execute(&mut context, &command) {
        Ok(Response::Readings(readings)) => list(&readings, gate.is_stopped()),
        result => executor.present(&mut context, result),
    }
}

fn from_receipt(said: String, receipt: Option<Receipt>) -> Outcome {
    match receipt {
        Some(Receipt::Reading { device, json, .. }) => Outcome::done(said, json!({device: json})),
        Some(Receipt::Action(action)) => Outcome {
            ok: action.is_done(),
            // The caller has to pass the question on, since it says how the owner can answer.
            text: if action.request_id().is_some() {
                format!("Not done yet. {}.", action.text.english)
            } else {
                said
            },
            json: action.to_json(),
        },
        Some(Receipt::Change { ok: true, .. }) => Outcome::done(said, json!({"ok": true})),
        _ => Outcome::failed(said),
    }
}

fn list(readings: &Readings, is_stopped: bool) -> Outcome {
    let mut text = String::new();
    let mut all = json!({});
    for (device, reading) in readings.iter() {
        let (line, json) = describe(device, reading, &readings.devices);
        text += &format!("{line}\n");
        all[&device.id] = json;
    }
    text += if is_stopped {
        "The emergency stop is on."
    } else {
        "The emergency stop is off."
    };
    Outcome::done(text, json!({"devices": all, "estop": is_stopped}))
}

/// A device with its limits and its state, as a line and as JSON.
fn describe(device: &Device, reading: &Reading, devices: &Devices) -> (String, Json) {
    let mut json = reading_json(device, reading);
    let mut notes = vec![device.kind.name.to_string()];
    json["kind"] = device.kind.name.into();
    json["name"] = device.name.as_str().into();
    json["confirm"] = device.confirm.into();
    for (key, text) in [
        ("area", &device.area),
        ("class", &device.class),
        ("description", &device.description),
        ("takes", &takes(device)),
    ] {
        if !text.is_empty() {
            json[key] = text.as_str().into();
            notes.push(text.clone());
        }
    }
    notes.dedup();
    for (key, limit) in [
        ("max_on", device.limits.max_on),
        ("min_off", device.limits.min_off),
    ] {
        if let Some(limit) = limit {
            json[format!("{key}_s")] = duration::to_json(limit);
            notes.push(format!("{key} {}", show(limit)));
        }
    }
    let rivals: Vec<&str> = device
        .limits
        .not_with
        .iter()
        .filter_map(|index| Some(devices.get(*index)?.id.as_str()))
        .collect();
    notes.extend(rivals.iter().map(|id| format!("not with {id}")));
    json["not_with"] = rivals.into();
    if device.confirm {
        notes.push("needs the owner's approval".into());
    }
    (
        format!(
            "{}: {} ({}): {}",
            device.id,
            device.name,
            notes.join(", "),
            describe_reading(device, reading)
        ),
        json,
    )
}
