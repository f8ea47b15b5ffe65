//! From a server's tools and results to what a model is shown. One bad definition must not make a vendor refuse the
//! whole prompt, devices and all.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::http::can_mirror;
use super::settings::{ServerLocation, ServerSettings};
use crate::base::message::ToolSpec;
use crate::base::text::{one_line, quoted, shorten, truncate};
use crate::policy::untrusted::{is_hidden, suspicion};

/// The vendors' limit on a tool's name.
const LONGEST_NAME: usize = 64;
const LONGEST_DESCRIPTION: usize = 1000;
const LARGEST_SCHEMA: usize = 16 * 1024;
/// The limit for all servers together. OpenAI takes 128 tools, and ours come first.
pub const MOST_TOOLS: usize = 64;

/// One of a server's tools, as a model is shown it.
pub struct McpTool {
    /// The server's name for it.
    pub name_on_server: String,
    pub spec: ToolSpec,
    /// Whether the server says that the tool changes nothing.
    pub only_reads: bool,
}

/// The name by which a model knows a server's tool. One that had to be cut ends in a hash of the original, so that it
/// stays apart from the others.
fn name_for(server: &str, tool: &str) -> String {
    let plain = format!("mcp_{server}_{tool}")
        .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if plain.len() <= LONGEST_NAME {
        return plain;
    }
    let hash = tool.bytes().fold(0x811c_9dc5_u32, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    });
    format!("{}_{hash:08x}", truncate(&plain, LONGEST_NAME - 9))
}

fn read(
    settings: &ServerSettings,
    name_on_server: &str,
    tool: &Json,
) -> Result<McpTool, &'static str> {
    let mut schema = tool["inputSchema"].as_object().cloned().unwrap_or_default();
    // Anthropic and OpenAI refuse these at the top. The server still checks the arguments.
    schema.retain(|key, _| {
        !["$schema", "oneOf", "anyOf", "allOf", "enum", "not"].contains(&key.as_str())
    });
    let mut parameters = Json::from(schema);
    parameters["type"] = "object".into();
    if !parameters["properties"].is_object() {
        parameters["properties"] = json!({});
    }
    let description = [&tool["description"], &tool["title"]]
        .into_iter()
        .find_map(Json::as_str)
        .unwrap_or(name_on_server);
    let description = shorten(
        &one_line(&description.replace(is_hidden, "")),
        LONGEST_DESCRIPTION,
    );
    let written = parameters.to_string();
    if written.len() > LARGEST_SCHEMA {
        return Err("its schema is over 16 KiB");
    }
    if matches!(settings.location, ServerLocation::Endpoint(_)) && !can_mirror(&parameters) {
        return Err("it asks for headers that the protocol forbids");
    }
    // A description is in every prompt, where it cannot be fenced off.
    if settings.tools.is_empty()
        && (written.contains(is_hidden) || suspicion(&format!("{description} {written}")).is_some())
    {
        return Err(
            "its description reads like a prompt injection; to offer it anyway, name it in tools",
        );
    }
    let spec = ToolSpec {
        name: name_for(&settings.name, name_on_server),
        description,
        parameters,
    };
    Ok(McpTool {
        name_on_server: name_on_server.into(),
        spec,
        only_reads: tool["annotations"]["readOnlyHint"] == true,
    })
}

/// Those of a server's tools that the config wants and that are fit to offer. The log says why any is left out.
pub fn select(settings: &ServerSettings, tools: Vec<Json>) -> Vec<Arc<McpTool>> {
    let mut selected: Vec<Arc<McpTool>> = Vec::new();
    for tool in &tools {
        let is_wanted = |name: &&str| {
            settings.tools.is_empty() || settings.tools.iter().any(|wanted| wanted == name)
        };
        let Some(name) = tool["name"].as_str().filter(is_wanted) else {
            continue;
        };
        let why = match read(settings, name, tool) {
            Ok(_) if selected.len() == MOST_TOOLS => {
                "there are too many; name those that you need in tools"
            }
            Ok(new) if selected.iter().any(|old| old.spec.name == new.spec.name) => {
                "another has nearly the same name"
            }
            Ok(new) => {
                selected.push(Arc::new(new));
                continue;
            }
            Err(why) => why,
        };
        log::warn!(
            "MCP server {}: the tool {} is left out, as {why}",
            settings.name,
            quoted(name)
        );
    }
    selected
}

/// A call's result as text. A part that is not text is only named.
pub fn result_text(result: &Json) -> String {
    let part = |block: &Json| match (
        block["text"]
            .as_str()
            .or(block["resource"]["text"].as_str()),
        block["uri"].as_str(),
    ) {
        (Some(text), _) => text.to_string(),
        (None, Some(uri)) => format!("(a link: {uri})"),
        (None, None) => format!(
            "({}, which cannot be shown)",
            block["mimeType"].as_str().unwrap_or("data")
        ),
    };
    let parts: Vec<String> = result["content"]
        .as_array()
        .into_iter()
        .flatten()
        .map(part)
        .collect();
    match result
        .get("structuredContent")
        .filter(|data| !data.is_null())
    {
        Some(data) if parts.is_empty() => data.to_string(),
        _ => parts.join("\n"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_fits_every_vendor_and_long_ones_stay_apart() {
        assert_eq!(
            name_for("my-nas", "files.read ü"),
            "mcp_my-nas_files_read__"
        );
        let [one, other] =
            ["a", "b"].map(|end| name_for("nas", &format!("{}{end}", "x".repeat(80))));
        assert!(one != other && one.len() == LONGEST_NAME, "{one} {other}");
    }

    #[test]
    fn a_result_of_any_kind_is_text() {
        let blocks = json!([
            {"type": "text", "text": "one"},
            {"type": "image", "data": "AAAA", "mimeType": "image/png"},
            {"type": "resource", "resource": {"uri": "a:b", "text": "two"}},
            {"type": "resource_link", "uri": "a:c"},
        ]);
        assert_eq!(
            result_text(&json!({"content": blocks})),
            "one\n(image/png, which cannot be shown)\ntwo\n(a link: a:c)"
        );
        assert_eq!(
            result_text(&json!({"content": [], "structuredContent": {"sum": 3}})),
            r#"{"sum":3}"#
        );
    }
}
