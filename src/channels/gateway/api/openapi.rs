//! Writes the table's part of `docs/openapi.json`: each command's route, role, parameters and request body.
//!
//! Summaries, descriptions, examples and the responses are written by hand, and are kept. After a change to the table,
//! run `UPDATE_OPENAPI=1 scripts/test openapi`.

use serde_json::{Value as Json, json};

use super::{Endpoint, routes};
use crate::commands::{Argument, Spec, ValueType};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/openapi.json");
const WIDTH: usize = 120;
/// Keys are written in this order, and any others after them by the alphabet.
const ORDER: [&str; 26] = [
    "openapi",
    "info",
    "servers",
    "title",
    "version",
    "name",
    "in",
    "summary",
    "x-role",
    "type",
    "enum",
    "description",
    "required",
    "security",
    "parameters",
    "requestBody",
    "paths",
    "components",
    "properties",
    "items",
    "schema",
    "example",
    "get",
    "post",
    "200",
    "content",
];

/// In a body, a number or a flag counts as its text, and null as nothing.
fn schema(argument: &Argument, is_in_body: bool) -> Json {
    let mut types = match argument.value_type {
        ValueType::Text if is_in_body => vec!["string", "number", "boolean"],
        ValueType::Time if is_in_body => vec!["string", "number"],
        ValueType::Text | ValueType::Time => vec!["string"],
        ValueType::Id | ValueType::Count => vec!["integer"],
        ValueType::Flag => vec!["boolean"],
        ValueType::Data => vec!["object"],
    };
    if is_in_body && !argument.is_required {
        types.push("null");
    }
    match types.as_slice() {
        [only] => json!(only),
        _ => json!(types),
    }
}

fn set_parameter(operation: &mut Json, name: &str, place: &str, argument: &Argument) {
    let mut parameters = operation["parameters"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    if parameters.iter().all(|parameter| parameter["name"] != name) {
        parameters.push(json!({"name": name}));
    }
    for parameter in parameters
        .iter_mut()
        .filter(|parameter| parameter["name"] == name)
    {
        parameter["in"] = place.into();
        parameter["schema"]["type"] = schema(argument, false);
        if place == "path" || argument.is_required {
            parameter["required"] = true.into();
        }
    }
    operation["parameters"] = parameters.into();
}

fn set_body(operation: &mut Json, fields: &[&Argument]) {
    let required: Vec<&str> = fields
        .iter()
        .filter(|field| field.is_required)
        .map(|field| field.name)
        .collect();
    operation["requestBody"]["required"] = (!required.is_empty()).into();
    let body = &mut operation["requestBody"]["content"]["application/json"]["schema"];
    let written = body.take();
    *body = json!({"type": "object", "additionalProperties": false});
    for field in fields {
        body["properties"][field.name] = written["properties"][field.name].clone();
        body["properties"][field.name]["type"] = schema(field, true);
    }
    if !required.is_empty() {
        body["required"] = required.into();
    }
}

fn describe(operation: &mut Json, method: &str, path: &str, spec: &Spec) {
    if operation.is_null() {
        *operation = json!({
            "summary": spec.cli.map_or(spec.name, |cli| cli.about),
            "responses": {
                "200": {"description": "Done", "content": {"application/json": {"schema": {"type": "object"}}}},
                "default": {"$ref": "#/components/responses/Refused"},
            },
        });
    }
    operation["x-role"] = spec.role.name().into();
    if path.contains("{id}") {
        set_parameter(operation, "id", "path", &spec.arguments[0]);
    }
    let offered: Vec<&Argument> = spec
        .arguments
        .iter()
        .filter(|argument| argument.is_in_http)
        .collect();
    if method == "GET" {
        for argument in offered {
            set_parameter(operation, argument.name, "query", argument);
        }
    } else if !offered.is_empty() {
        set_body(operation, &offered);
    }
}

/// Each value is on one line if it fits into `room` columns. The gateway serves the file, so its bytes count.
fn lay_out(json: &Json, depth: usize, room: usize) -> String {
    let (brackets, mut members): (_, Vec<(Option<&str>, &Json)>) = match json {
        Json::Object(object) => (
            ['{', '}'],
            object
                .iter()
                .map(|(key, value)| (Some(key.as_str()), value))
                .collect(),
        ),
        Json::Array(array) => (
            ['[', ']'],
            array.iter().map(|value| (None, value)).collect(),
        ),
        plain => return plain.to_string(),
    };
    members.sort_by_key(|(key, _)| {
        ORDER
            .iter()
            .position(|known| Some(*known) == *key)
            .unwrap_or(ORDER.len())
    });
    let show = |room: usize| -> Vec<String> {
        let member = |(key, value): &(Option<&str>, &Json)| {
            let label = key
                .map(|key| format!("{}: ", json!(key)))
                .unwrap_or_default();
            format!(
                "{label}{}",
                lay_out(value, depth + 1, room.saturating_sub(label.len()))
            )
        };
        members.iter().map(member).collect()
    };
    let [open, close] = brackets;
    if json.to_string().len() <= room {
        let line = format!("{open}{}{close}", show(usize::MAX).join(", "));
        if line.len() <= room {
            return line;
        }
    }
    let indent = " ".repeat(depth);
    let lines = show(WIDTH - depth - 2).join(&format!(",\n{indent} "));
    format!("{open}\n{indent} {lines}\n{indent}{close}")
}

#[test]
fn the_description_is_written_from_the_table() {
    let present = std::fs::read_to_string(FILE).unwrap();
    let mut description: Json = serde_json::from_str(&present).unwrap();
    for (route, endpoint) in routes() {
        let (method, path) = route.split_once(' ').unwrap();
        let operation = &mut description["paths"][path][method.to_lowercase()];
        match endpoint {
            Endpoint::Command(spec) => describe(operation, method, path, spec),
            Endpoint::Overview | Endpoint::Metrics => {
                assert!(operation.is_object(), "{route} is not described")
            }
        }
    }
    let wanted = lay_out(&description, 0, WIDTH) + "\n";
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(FILE, &wanted).unwrap();
    }
    let is_current = std::fs::read_to_string(FILE).unwrap() == wanted;
    assert!(
        is_current,
        "docs/openapi.json differs from the table; run `UPDATE_OPENAPI=1 scripts/test openapi`"
    );
}
