//! Bedrock's ConverseStream, with the server's side of Signature Version 4.

use ring::{digest, hmac};

use super::{COUNTS, THOUGHT, VendorAnswer, has_only, list};
use crate::support::strict::{MessageOutline, pieces, require};
use crate::support::{Answer, Json, Request, Text, json};

/// The one secret key that it knows.
pub const SECRET: &str = "a/secret+of-the-tests";

fn hex(bytes: impl AsRef<[u8]>) -> String {
    bytes
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

pub fn is_signed(request: &Request) -> bool {
    let field = |name: &str| {
        request
            .headers
            .get("authorization")?
            .split([' ', ','])
            .find_map(|it| it.strip_prefix(name))
    };
    let (Some((_, scope)), Some(names)) = (
        field("Credential=").and_then(|it| it.split_once('/')),
        field("SignedHeaders="),
    ) else {
        return false;
    };
    let time = &request.headers["x-amz-date"];
    let hash = |bytes: &[u8]| hex(digest::digest(&digest::SHA256, bytes));
    let headers: String = names
        .split(';')
        .map(|name| format!("{name}:{}\n", request.headers[name]))
        .collect();
    let method = if request.bytes.is_empty() {
        "GET"
    } else {
        "POST"
    };
    let path = request.path.replace('%', "%25");
    let canonical = format!(
        "{method}\n{path}\n\n{headers}\n{names}\n{}",
        hash(&request.bytes)
    );
    let signed = format!(
        "AWS4-HMAC-SHA256\n{time}\n{scope}\n{}",
        hash(canonical.as_bytes())
    );
    let mut key = format!("AWS4{SECRET}").into_bytes();
    for text in scope.split('/').chain([signed.as_str()]) {
        key = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes())
            .as_ref()
            .into();
    }
    let mut demanded = request
        .headers
        .keys()
        .filter(|name| *name == "host" || name.starts_with("x-amz-"));
    demanded.all(|name| names.contains(name.as_str()))
        && scope.ends_with("/bedrock/aws4_request")
        && field("Signature=") == Some(&hex(key))
}

pub fn entries(request: &Request) -> Result<Vec<MessageOutline>, &'static str> {
    let body = &request.body;
    require(
        request.path.starts_with("/model/") && request.path.matches('/').count() == 3,
        "the path",
    )?;
    require(
        has_only(
            body,
            &["messages", "system", "inferenceConfig", "toolConfig"],
        ),
        "no unknown field",
    )?;
    for tool in list(&body["toolConfig"]["tools"]) {
        require(
            tool["toolSpec"]["inputSchema"]["json"]["type"] == "object",
            "a tool has a schema",
        )?;
    }
    let entry = |message: &Json| {
        let blocks = list(&message["content"]);
        let is_one = |block| {
            ["text", "toolUse", "toolResult", "reasoningContent"]
                .iter()
                .any(|it| has_only(block, &[it]))
        };
        require(
            !blocks.is_empty() && blocks.iter().all(|it| is_one(it) && it["text"] != ""),
            "blocks of one kind each",
        )?;
        let ids = |kind: &str| {
            blocks
                .iter()
                .filter_map(|it| Some(it.get(kind)?["toolUseId"].text()))
                .collect::<Vec<_>>()
        };
        require(
            ids("toolUse").is_empty() || body["toolConfig"].is_object(),
            "calls need a toolConfig",
        )?;
        Ok(MessageOutline {
            role: message["role"].text(),
            calls: ids("toolUse"),
            results: ids("toolResult"),
        })
    };
    request.messages().iter().map(entry).collect()
}

fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    let mut crc = u32::MAX;
    for byte in &bytes {
        crc ^= u32::from(*byte);
        for _ in 0..8 {
            crc = if crc & 1 == 1 {
                (crc >> 1) ^ 0xEDB8_8320
            } else {
                crc >> 1
            }
        }
    }
    bytes.extend((!crc).to_be_bytes());
    bytes
}

/// `class` is `event` or `exception`.
pub fn frame(class: &str, kind: &str, payload: &Json) -> Vec<u8> {
    let (mut headers, payload) = (Vec::new(), payload.to_string().into_bytes());
    for (name, value) in [
        (format!(":{class}-type").as_str(), kind),
        (":content-type", "application/json"),
        (":message-type", class),
    ] {
        headers.extend(
            [
                &[name.len() as u8],
                name.as_bytes(),
                &[7, 0, value.len() as u8],
                value.as_bytes(),
            ]
            .concat(),
        );
    }
    let lengths = [16 + headers.len() + payload.len(), headers.len()]
        .map(|length| (length as u32).to_be_bytes());
    with_checksum([with_checksum(lengths.concat()), headers, payload].concat())
}

pub fn answer(turn: &VendorAnswer) -> Answer {
    let delta = |index: usize, delta: Json| {
        (
            "contentBlockDelta",
            json!({"contentBlockIndex": index, "delta": delta, "p": "abc"}),
        )
    };
    let mut all = vec![("messageStart", json!({"role": "assistant"}))];
    all.extend(
        pieces(THOUGHT)
            .iter()
            .map(|piece| delta(0, json!({"reasoningContent": {"text": piece}}))),
    );
    all.push(delta(
        0,
        json!({"reasoningContent": {"signature": turn.seal}}),
    ));
    all.extend(
        pieces(&turn.text)
            .iter()
            .map(|piece| delta(1, json!({"text": piece}))),
    );
    for (index, (name, arguments)) in (2..).zip(&turn.calls) {
        let start = json!({"toolUse": {"toolUseId": "tooluse_1", "name": name}});
        all.push((
            "contentBlockStart",
            json!({"contentBlockIndex": index, "start": start}),
        ));
        all.extend(
            pieces(&arguments.text())
                .iter()
                .map(|piece| delta(index, json!({"toolUse": {"input": piece}}))),
        );
        all.push(("contentBlockStop", json!({"contentBlockIndex": index})));
    }
    all.push((
        "messageStop",
        json!({"stopReason": if turn.calls.is_empty() { "end_turn" } else { "tool_use" }}),
    ));
    let [input, cached, output] = COUNTS;
    all.push((
        "metadata",
        json!({"usage": {"inputTokens": input - cached, "cacheReadInputTokens": cached, "outputTokens": output}}),
    ));
    Answer::Bytes(
        all.iter()
            .flat_map(|(kind, payload)| frame("event", kind, payload))
            .collect(),
    )
}
