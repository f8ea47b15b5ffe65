//! Helpers for building and reading the vendors' JSON.

use serde_json::Value as Json;

use crate::base::message::{Arguments, Message};

/// The signatures and reasoning that the vendor wants back with this message; null if there are none.
pub fn kept(message: &Message) -> &Json {
    match message {
        Message::Assistant { calls, .. } => calls
            .first()
            .map_or(&Json::Null, |call| &call.opaque["message"]),
        _ => &Json::Null,
    }
}

/// The items of a JSON array. Any other value has none.
pub fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Adds a piece of streamed text to a member of `object`. Anything but text is passed over, on either side.
pub fn append(object: &mut Json, name: &str, piece: &Json) {
    if let (Some(object), Some(piece)) = (object.as_object_mut(), piece.as_str()) {
        match object.get_mut(name) {
            Some(Json::String(text)) => *text += piece,
            _ => drop(object.insert(name.into(), piece.into())),
        }
    }
}

/// Objects are merged, and any other value replaces the one that was there.
pub fn merge(target: &mut Json, more: &Json) {
    for (name, value) in more.as_object().into_iter().flatten() {
        match &mut target[name] {
            inner @ Json::Object(_) if value.is_object() => merge(inner, value),
            other => *other = value.clone(),
        }
    }
}

/// Encodes each run of messages from one side as a single message, with their `blocks` under the key `list`. `roles`
/// names the user's side and the model's. Some vendors need this, because all the results of one message's calls must
/// be in the next message.
pub fn by_role(
    messages: &[Message],
    roles: [&str; 2],
    list: &str,
    blocks: &dyn Fn(&Message) -> Vec<Json>,
) -> Json {
    let is_answer = |message: &Message| matches!(message, Message::Assistant { .. });
    let turn = |group: &[Message]| {
        let role = if group.iter().any(is_answer) {
            roles[1]
        } else {
            roles[0]
        };
        object([
            ("role", role.into()),
            (list, group.iter().flat_map(blocks).collect()),
        ])
    };
    messages
        .chunk_by(|one, next| is_answer(one) == is_answer(next))
        .map(turn)
        .collect()
}

/// Unlike `json!`, it takes the values and makes no copy of them.
pub fn object<const N: usize>(fields: [(&str, Json); N]) -> Json {
    let mut object = Json::Null;
    for (name, value) in fields {
        object[name] = value;
    }
    object
}

/// Reads a call's arguments. The error is for the model. Broken JSON is never mended: a 3 that was cut short may have
/// been 30.
pub fn parse_arguments(text: &str) -> Result<Arguments, String> {
    match serde_json::from_str(text) {
        Ok(Json::Object(arguments)) => Ok(arguments),
        Ok(Json::Null) => Ok(Arguments::new()),
        Ok(Json::String(inner)) if inner.trim_start().starts_with('{') => parse_arguments(&inner),
        _ if text.trim().is_empty() => Ok(Arguments::new()),
        _ => Err(
            "the arguments are not a complete JSON object, so nothing ran; make the call again"
                .into(),
        ),
    }
}
