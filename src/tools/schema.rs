//! The JSON schema of a built-in tool, made from its commands' rows in the table.

use serde_json::{Value as Json, json};

use crate::base::message::ToolSpec;
use crate::commands::{Argument, Choices, Spec, ValueType};
use crate::devices::Device;
use crate::hardware::Wiring;

/// With more devices than this, a prompt names only those that the request may be about.
pub const MOST_DESCRIBED: usize = 30;

/// `rows` are the commands that share the tool. With no `wiring`, the schema names no device.
pub fn of(name: &str, description: &str, rows: &[&Spec], wiring: Option<&Wiring>) -> ToolSpec {
    let mut properties = json!({});
    let mut required = Vec::new();
    let mut actions = Vec::new();
    for row in rows {
        actions.extend(row.tool.and_then(|tool| tool.action));
        for argument in row.arguments {
            let Some(description) = argument.for_model else {
                continue;
            };
            properties[argument.name] = property(argument, description, wiring);
            // A model that leaves out the only board is forgiven, but it is not told that it may.
            if argument.is_required || argument.choices == Choices::Boards {
                required.push(argument.name);
            }
        }
    }
    if !actions.is_empty() {
        properties["action"] = json!({"type": "string"});
        properties["action"]["enum"] = actions.into();
        required = vec!["action"];
    }
    ToolSpec::new(name, description, properties, &required)
}

fn property(argument: &Argument, description: &str, wiring: Option<&Wiring>) -> Json {
    let json_type = match argument.value_type {
        ValueType::Id | ValueType::Count => "integer",
        ValueType::Text if argument.choices == Choices::Numbers => "integer",
        ValueType::Flag => "boolean",
        ValueType::Data => "object",
        ValueType::Text | ValueType::Time => "string",
    };
    let mut description = description.to_string();
    let mut values = Vec::new();
    match (argument.choices, wiring) {
        (Choices::HighOrLow, _) => values = vec!["high", "low"],
        (Choices::Devices, Some(wiring)) => values = ids(&mut wiring.devices.iter()),
        (Choices::Outputs, Some(wiring)) => values = ids(&mut wiring.devices.settable()),
        (Choices::Devices | Choices::Outputs, None) => {
            description = "An id from device_list".into()
        }
        (Choices::Pins, Some(wiring)) => {
            description = match wiring.peripherals().next() {
                Some((_, peripheral)) => format!("Like {}:13", peripheral.name),
                None => "Like GPIO17".into(),
            }
        }
        (Choices::Boards, Some(wiring)) => {
            values = wiring.flashable().map(|it| it.name.as_str()).collect();
            let boards: Vec<String> = wiring
                .flashable()
                .map(|it| format!("{}: {}", it.name, it.board.title))
                .collect();
            description = boards.join("; ");
        }
        _ => {}
    }
    let mut schema = json!({"type": json_type});
    if !values.is_empty() {
        schema["enum"] = values.into();
    }
    if !description.is_empty() {
        schema["description"] = description.into();
    }
    schema
}

/// None if there are too many to list.
fn ids<'a>(devices: &mut dyn Iterator<Item = &'a Device>) -> Vec<&'a str> {
    let ids: Vec<&str> = devices
        .take(MOST_DESCRIBED + 1)
        .map(|device| device.id.as_str())
        .collect();
    if ids.len() > MOST_DESCRIBED {
        Vec::new()
    } else {
        ids
    }
}
