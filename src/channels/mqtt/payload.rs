//! Reading the payloads of `ask`, `device/<id>/set` and the topics of routines.

use serde_json::{Value as Json, json};

use crate::base::duration;
use crate::base::json::parse_message;
use crate::base::text::{MAX_MESSAGE, json_text, quoted, suggest, too_long};
use crate::channels::idempotency::fingerprint;
use crate::commands::Command;

const LONGEST_ID: usize = 200;

/// What a message on `ask` or `device/<id>/set` asks for.
pub enum MqttRequest {
    Ask {
        text: String,
        conversation: Option<String>,
        bot: Option<String>,
    },
    /// `flaw` is what else is wrong with the payload. It stops all but a request for the safe state.
    Set {
        command: Command,
        flaw: Option<String>,
    },
}

impl MqttRequest {
    pub fn device(&self) -> Option<&str> {
        match self {
            Self::Set {
                command: Command::Set { device, .. },
                ..
            } => Some(device),
            _ => None,
        }
    }

    /// The same for two that ask the same, however their JSON is laid out.
    pub fn fingerprint(&self) -> String {
        fingerprint(&match self {
            Self::Ask {
                text,
                conversation,
                bot,
            } => json!(["ask", text.trim(), conversation, bot]),
            Self::Set {
                command:
                    Command::Set {
                        device,
                        value,
                        length,
                        over: None,
                        overrides,
                    },
                ..
            } => {
                let kind = if *overrides { "override" } else { "set" };
                json!([
                    kind,
                    device,
                    value.to_lowercase(),
                    length.map(duration::to_json)
                ])
            }
            Self::Set { command, .. } => command.to_json(),
        })
    }
}

/// The id comes apart from the request, so that a refusal can carry it too.
pub fn parse(device: Option<&str>, payload: &[u8]) -> (Option<Json>, Result<MqttRequest, String>) {
    let (id, fields) = read_fields(device.is_some(), payload);
    (id, fields.and_then(|fields| request(device, &fields)))
}

/// As [`parse`], for `routine/<name>/run` or `/stop`. A stop acts whatever its payload is.
pub fn parse_for_routine(
    name: &str,
    is_stop: bool,
    payload: &[u8],
) -> (Option<Json>, Result<MqttRequest, String>) {
    let (id, fields) = read_fields(true, payload);
    let command = if is_stop {
        Ok(Command::StopRoutine { name: name.into() })
    } else {
        fields.and_then(|fields| run_of(name, &fields))
    };
    (
        id,
        command.map(|command| MqttRequest::Set {
            command,
            flaw: None,
        }),
    )
}

fn run_of(name: &str, fields: &Json) -> Result<Command, String> {
    // If a misspelt "scale" were ignored, the zones would run for longer than was meant.
    let known = ["id", "scale", "value"];
    let mut names = fields
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys());
    if let Some(stray) = names.find(|name| !known.contains(&name.as_str())) {
        return Err(format!(
            "{} is not a field; {}",
            quoted(stray),
            suggest(stray, &known)
        ));
    }
    let given = ["scale", "value"]
        .map(|name| &fields[name])
        .into_iter()
        .find(|it| !it.is_null());
    let says_go = |word: &String| {
        ["run", "on", "start", "press", "1", "true"].contains(&word.to_lowercase().as_str())
    };
    Ok(Command::run_routine(
        name,
        given
            .map(json_text)
            .filter(|word| !says_go(word))
            .as_deref(),
    ))
}

/// The id, and all the fields. Plain text is the field `value` if it `is_value`, and else `text`.
fn read_fields(is_value: bool, payload: &[u8]) -> (Option<Json>, Result<Json, String>) {
    let Ok(text) = std::str::from_utf8(payload) else {
        return (
            None,
            Err("the payload is not UTF-8 text; send it as UTF-8".into()),
        );
    };
    let text = text.trim_start_matches('\u{feff}').trim();
    let fields = if text.starts_with('{') {
        parse_message(text.as_bytes()).map_err(|error| {
            format!("the payload is not valid JSON ({error}); mend it, or send plain text")
        })
    } else {
        // A JSON string, as some tools write every payload, means its text.
        let bare = serde_json::from_str::<String>(text)
            .ok()
            .filter(|_| is_value);
        Ok(Json::from_iter([(
            if is_value { "value" } else { "text" },
            bare.as_deref().unwrap_or(text),
        )]))
    };
    let id = fields
        .as_ref()
        .ok()
        .and_then(|fields: &Json| fields.get("id"))
        .filter(|id| !id.is_null() && *id != "")
        .cloned();
    if id
        .as_ref()
        .is_some_and(|id| !(id.is_string() || id.is_number()) || json_text(id).len() > LONGEST_ID)
    {
        return (
            None,
            Err(format!(
                "\"id\" must be a number or a string of up to {LONGEST_ID} bytes"
            )),
        );
    }
    if payload.len() > MAX_MESSAGE {
        return (id, Err(too_long(payload.len())));
    }
    (id, fields)
}

fn request(device: Option<&str>, fields: &Json) -> Result<MqttRequest, String> {
    let given = |name: &str| fields.get(name).filter(|value| !value.is_null());
    let Some(device) = device else {
        let text = fields["text"]
            .as_str()
            .ok_or("\"text\" is missing; send {\"text\": \"pump on\"}, or plain text")?;
        let (conversation, bot) = (
            given("conversation").map(json_text),
            given("bot").map(json_text),
        );
        return Ok(MqttRequest::Ask {
            text: text.into(),
            conversation,
            bot,
        });
    };
    // If a misspelt "for" were ignored, the pump would stay on.
    let known = ["id", "value", "for", "over", "override"];
    let mut names = fields
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys());
    let stray = names.find(|name| !known.contains(&name.as_str()));
    let stray =
        stray.map(|name| format!("{} is not a field; {}", quoted(name), suggest(name, &known)));
    let missing = || {
        stray
            .clone()
            .unwrap_or("\"value\" is missing; send {\"value\": \"on\"}, or plain on".into())
    };
    let (value, hold) = (
        given("value").map(json_text).ok_or_else(missing)?,
        given("for").map(duration::from_json).transpose(),
    );
    let overrides = given("override").map_or(Some(false), Json::as_bool);
    let unclear = overrides
        .is_none()
        .then(|| "\"override\" must be true or false, without quotes".into());
    let length = hold.clone().ok().flatten();
    let over = given("over").map(duration::from_json).transpose();
    let command = Command::Set {
        device: device.into(),
        value,
        length,
        over: over.clone().ok().flatten(),
        overrides: overrides == Some(true),
    };
    Ok(MqttRequest::Set {
        command,
        flaw: stray.or(hold.err()).or(over.err()).or(unclear),
    })
}
