//! Reading calls out of text. Nothing is mended or guessed: a 3 with no closing tag may have been 30.

use serde_json::Value as Json;

use super::{is_wrapping_tag, tag, words_before_a_call};
use crate::base::message::{Arguments, ToolSpec};
use crate::base::text::json_text;
use crate::providers::ProposedCall;
use crate::providers::dialects::parse_arguments;

/// What stands around calls, and between a name and its arguments, besides the wrapping tags.
const WRAPPERS: &str = "```json ```xml ```tool_code ```tool_call ``` ` [TOOL_CALLS] [TOOL_CALL] [/TOOL_CALL] [ARGS] \
    [TOOL_REQUEST] [END_TOOL_REQUEST] functools <|start|>assistant <|channel|>commentary to= <|constrain|>json \
    <|message|> <|call|> <|eom_id|> <|eot_id|> <|im_end|> function<｜tool▁sep｜>";
/// DeepSeek puts this ahead of the name of each tag.
const TAG_PREFIX: &str = "｜DSML｜";

/// A call, and the text after it.
type Parsed<'a> = Option<(ProposedCall, &'a str)>;

/// The calls of an answer that holds nothing else.
pub fn recover(text: &str, tools: &[ToolSpec]) -> Option<Vec<ProposedCall>> {
    // What would have been shown as words is not taken for a wrapper.
    words_before_a_call(text, tools).filter(|(words, _)| words.is_empty())?;
    let text = text.replace(TAG_PREFIX, "");
    let (mut proposals, mut rest, mut is_in_list) = (Vec::new(), unwrapped(&text), false);
    while let Some(first) = rest.chars().next() {
        rest = unwrapped(match (first, is_in_list) {
            ('[', false) | (']', true) => {
                is_in_list = !is_in_list;
                rest.get(1..)?
            }
            (',' | ';', _) if !proposals.is_empty() => rest.get(1..)?,
            _ => {
                let (proposal, after) = match first {
                    '{' => from_json(rest),
                    '<' => from_xml(rest, tools),
                    _ => from_name(rest, tools),
                }?;
                proposals.push(proposal);
                after
            }
        });
    }
    let offered = |proposal: &ProposedCall| tools.iter().any(|tool| tool.name == proposal.name);
    (!is_in_list && !proposals.is_empty() && proposals.iter().all(offered)).then_some(proposals)
}

/// `text` without the wrappers and wrapping tags at its start.
fn unwrapped(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let after_tag = || {
            tag(text)
                .filter(|(name, _)| is_wrapping_tag(name) && !name.contains('='))
                .map(|it| it.1)
        };
        match WRAPPERS
            .split(' ')
            .find_map(|wrapper| text.strip_prefix(wrapper))
            .or_else(after_tag)
        {
            Some(after) => text = after,
            None => return text,
        }
    }
}

fn proposal(name: &str, arguments: Result<Arguments, String>) -> ProposedCall {
    ProposedCall {
        name: name.into(),
        arguments,
        opaque: Json::Null,
    }
}

fn json_prefix(text: &str) -> Option<(Json, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next()?.ok()?;
    Some((value, text.get(values.byte_offset()..)?))
}

/// `{"name": "device_set", "arguments": {...}}`
fn from_json(text: &str) -> Parsed<'_> {
    let (call, after) = json_prefix(text)?;
    let call = call
        .get("function")
        .filter(|inner| inner.is_object())
        .unwrap_or(&call);
    let name = ["name", "tool"]
        .into_iter()
        .find_map(|key| call[key].as_str())?;
    let arguments = ["arguments", "parameters", "args", "input"]
        .into_iter()
        .find_map(|key| call.get(key))?;
    Some((
        proposal(name, parse_arguments(&json_text(arguments))),
        after,
    ))
}

/// The name in `<element=name>` or `<element name="name">`, and the text after the tag.
fn named_tag<'a>(text: &'a str, element: &str) -> Option<(&'a str, &'a str)> {
    let (inside, after) = tag(text.trim_start())?;
    let attributes = inside.strip_prefix(element)?;
    let name = attributes
        .strip_prefix('=')
        .or(attributes.strip_prefix(" name="))?;
    Some((
        name.split_whitespace().next()?.trim_matches(['"', '\'']),
        after,
    ))
}

/// Qwen's `<function=device_set><parameter=device>pump</parameter></function>`, the same with `<invoke name="...">`,
/// and Llama's `<function=device_set>{...}</function>`.
fn from_xml<'a>(text: &'a str, tools: &[ToolSpec]) -> Parsed<'a> {
    let opened = |(element, end)| named_tag(text, element).map(|(name, rest)| (name, rest, end));
    let (name, mut rest, end) = [("function", "</function>"), ("invoke", "</invoke>")]
        .into_iter()
        .find_map(opened)?;
    let mut arguments = Arguments::new();
    if let Some((Json::Object(object), after)) = json_prefix(rest) {
        arguments = object;
        rest = after;
    }
    while let Some((key, after)) = named_tag(rest, "parameter") {
        let (value, after) = after.split_once("</parameter>")?;
        add_written(&mut arguments, key, value, name, tools)?;
        rest = after;
    }
    Some((
        proposal(name, Ok(arguments)),
        rest.trim_start().strip_prefix(end)?,
    ))
}

/// Adds an argument that was written with no quotes. The tool's schema says whether `20` is a number or text.
fn add_written(
    arguments: &mut Arguments,
    key: &str,
    value: &str,
    name: &str,
    tools: &[ToolSpec],
) -> Option<()> {
    // It has lost its closing tag, and run into the next argument.
    if value.contains("<parameter") || value.contains("<arg_key>") {
        return None;
    }
    // The template sets each value on lines of its own.
    let value = value.strip_prefix('\n').unwrap_or(value);
    let value = value.strip_suffix('\n').unwrap_or(value);
    let is_text = tools.iter().find(|tool| tool.name == name)?.parameters["properties"][key]["type"]
        == "string";
    let typed = if is_text { None } else { literal(value) };
    arguments
        .insert(key.into(), typed.unwrap_or(value.into()))
        .is_none()
        .then_some(())
}

/// JSON, or Python's `True`, `False` and `None`.
fn literal(text: &str) -> Option<Json> {
    match text.trim() {
        "True" => Some(true.into()),
        "False" => Some(false.into()),
        "None" => Some(Json::Null),
        other => serde_json::from_str(other).ok(),
    }
}

/// A tool's name, and then its arguments in parentheses, as JSON, or in GLM's `<arg_key>` and `<arg_value>` tags.
fn from_name<'a>(text: &'a str, tools: &[ToolSpec]) -> Parsed<'a> {
    let text = text.trim_start_matches("functions.");
    let end =
        text.find(|letter: char| !letter.is_ascii_alphanumeric() && !"_-".contains(letter))?;
    let (name, mut rest) = text.split_at_checked(end)?;
    if let Some(inside) = rest.strip_prefix('(') {
        return in_parentheses(inside)
            .map(|(arguments, after)| (proposal(name, Ok(arguments)), after));
    }
    let mut arguments = Arguments::new();
    while let Some(after) = rest.trim_start().strip_prefix("<arg_key>") {
        let (key, after) = after.split_once("</arg_key>")?;
        let (value, after) = after
            .trim_start()
            .strip_prefix("<arg_value>")?
            .split_once("</arg_value>")?;
        add_written(&mut arguments, key.trim(), value, name, tools)?;
        rest = after;
    }
    if let Some(after) = rest.trim_start().strip_prefix("</tool_call>") {
        return Some((proposal(name, Ok(arguments)), after));
    }
    // Kimi numbers its calls: `device_set:0`.
    let rest = rest.trim_start_matches(|letter: char| letter == ':' || letter.is_ascii_digit());
    match json_prefix(unwrapped(rest))? {
        (Json::Object(object), after) if arguments.is_empty() => {
            Some((proposal(name, Ok(object)), after))
        }
        _ => None,
    }
}

/// `device="lamp", value='on', for=20)`, or one JSON object and the parenthesis.
fn in_parentheses(mut rest: &str) -> Option<(Arguments, &str)> {
    if let Some((Json::Object(arguments), after)) = json_prefix(rest) {
        return Some((arguments, after.trim_start().strip_prefix(')')?));
    }
    let mut arguments = Arguments::new();
    loop {
        rest = rest.trim_start_matches([',', ' ', '\n']);
        if let Some(after) = rest.strip_prefix(')') {
            return Some((arguments, after));
        }
        let (key, after) = rest.split_once('=')?;
        let after = after.trim_start();
        let (value, after) = match after.chars().next()? {
            '"' | '[' | '{' => json_prefix(after)?,
            '\'' => after
                .get(1..)?
                .split_once('\'')
                .map(|(value, after)| (value.into(), after))?,
            _ => {
                let (word, after) = after.split_at_checked(after.find([',', ')'])?)?;
                (literal(word)?, after)
            }
        };
        arguments.insert(key.trim().into(), value);
        rest = after;
    }
}
