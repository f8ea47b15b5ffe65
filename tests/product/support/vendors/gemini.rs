//! Gemini's `streamGenerateContent`.

use super::{COUNTS, THOUGHT, VendorAnswer, events, has_only, list};
use crate::support::strict::{pieces, require};
use crate::support::{Answer, Json, Request, json};

fn members<'a>(content: &'a Json, kind: &str) -> Vec<&'a Json> {
    list(&content["parts"])
        .iter()
        .filter_map(|part| part.get(kind))
        .collect()
}

pub fn check(request: &Request) -> Result<(), &'static str> {
    let body = &request.body;
    require(
        request.path.starts_with("/v1beta/models/") && request.path.ends_with("?alt=sse"),
        "the path",
    )?;
    require(
        has_only(
            body,
            &["contents", "systemInstruction", "tools", "generationConfig"],
        ),
        "no unknown field",
    )?;
    require(
        has_only(
            &body["generationConfig"],
            &["maxOutputTokens", "temperature", "thinkingConfig"],
        ),
        "the config",
    )?;
    for tool in list(&body["tools"][0]["functionDeclarations"]) {
        require(
            has_only(tool, &["name", "description", "parametersJsonSchema"]),
            "no unknown field in a tool",
        )?;
        require(
            tool["parametersJsonSchema"]["type"] == "object",
            "a tool takes an object",
        )?;
    }
    let mut unanswered = Vec::new();
    for (content, role) in list(&body["contents"])
        .iter()
        .zip(["user", "model"].iter().cycle())
    {
        let parts = list(&content["parts"]);
        require(
            content["role"] == *role && !parts.is_empty(),
            "roles alternate, and each has a part",
        )?;
        for part in parts {
            let kinds = ["text", "functionCall", "functionResponse"];
            require(
                kinds
                    .iter()
                    .any(|kind| has_only(part, &[kind, "thoughtSignature"])),
                "a part is of one kind",
            )?;
            require(part["text"] != "", "no empty text")?;
        }
        let calls = members(content, "functionCall");
        let results = members(content, "functionResponse");
        let names = |list: &[&Json]| {
            list.iter()
                .map(|it| [it["name"].clone(), it["id"].clone()])
                .collect::<Vec<_>>()
        };
        require(
            names(&results) == unanswered,
            "each call has its response, with its name and id, straight after it",
        )?;
        require(
            results.iter().all(|it| it["response"].is_object()),
            "a response is an object",
        )?;
        require(
            calls.iter().all(|it| it["args"].is_object()),
            "arguments are an object",
        )?;
        unanswered = names(&calls);
    }
    require(
        list(&body["contents"]).len() % 2 == 1,
        "the last content is the user's",
    )
}

/// Of calls made together, the first carries the signature.
pub fn check_seals(request: &Request, seal: &dyn Fn(&Json) -> String) -> Result<(), &'static str> {
    list(&request.body["contents"])
        .iter()
        .try_for_each(|content| {
            let first = list(&content["parts"])
                .iter()
                .find(|part| part["functionCall"].is_object());
            let is_sealed = first
                .is_none_or(|part| part["thoughtSignature"] == seal(&part["functionCall"]["args"]));
            require(is_sealed, "Function call is missing a thought_signature")
        })
}

pub fn answer(turn: &VendorAnswer) -> Answer {
    let mut parts = vec![json!({"text": THOUGHT, "thought": true})];
    parts.extend(
        pieces(&turn.text)
            .iter()
            .map(|piece| json!({"text": piece})),
    );
    for (index, (name, arguments)) in turn.calls.iter().enumerate() {
        let mut part =
            json!({"functionCall": {"id": format!("g{index}"), "name": name, "args": arguments}});
        if index == 0 {
            part["thoughtSignature"] = turn.seal.as_str().into();
        }
        parts.push(part);
    }
    let [input, cached, output] = COUNTS;
    let chunk = |part: &Json| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}], "usageMetadata": {"promptTokenCount": input}});
    let mut end = chunk(&json!({"text": ""}));
    end["candidates"][0]["finishReason"] = "STOP".into();
    end["usageMetadata"] = json!({"promptTokenCount": input, "cachedContentTokenCount": cached, "candidatesTokenCount": output - 2, "thoughtsTokenCount": 2});
    events(&parts.iter().map(chunk).chain([end]).collect::<Vec<_>>())
}
