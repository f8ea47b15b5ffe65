//! Where a call begins in an answer, whether or not it can be read, and whether or not all of it has come.

use super::{LONGEST_TAG, is_wrapping_tag, tag};
use crate::base::message::ToolSpec;
use crate::base::text::truncate;

/// Each begins a call in some family's format.
const OPENINGS: [&str; 12] = [
    "✿FUNCTION✿",
    "<|START_ACTION|>",
    "<|action_start|>",
    "&lt;tool_call",
    "&lt;function=",
    "[TOOL_CALL",
    "[TOOL_REQUEST]",
    "functools[",
    "to=functions.",
    "<|channel|>commentary",
    "<|start|>assistant<|channel|>commentary",
    "```tool_",
];
/// A tag that holds one of these is part of a call.
const TAG_PARTS: [&str; 8] = [
    "function=",
    "function name=",
    "invoke name=",
    "parameter=",
    "arg_key",
    "DSML",
    "/invoke",
    "tool name=",
];
/// What may stand between the start of a call and its tool's name.
const BEFORE_NAME: [&str; 5] = ["", "functions.", "default_api.", "call:", "Action: "];
/// The members under which JSON names the tool.
const NAME_KEYS: [&str; 6] = [
    "name",
    "tool",
    "tool_name",
    "function",
    "action",
    "recipient_name",
];
/// So many bytes of a JSON object tell whether it is a call.
const JSON_HEAD: usize = 200;
const MOST_WRAPPERS: usize = 8;

/// Whether the text at some point of an answer starts a tool call.
#[derive(PartialEq)]
enum Detection {
    Call,
    /// More text could make it a call.
    Undecided,
    Words,
}

/// The words ahead of the first call in a whole answer, and the rest; `None` if it has no call.
pub fn words_before_a_call<'a>(text: &'a str, tools: &[ToolSpec]) -> Option<(&'a str, &'a str)> {
    let (words, markup) = split(text, tools, &|detection| detection == Detection::Call)?;
    Some((without_wrapping(words), markup))
}

/// The start of a streamed answer that no later text can turn into part of a call.
pub fn words_so_far<'a>(text: &'a str, tools: &[ToolSpec]) -> &'a str {
    without_wrapping(
        split(text, tools, &|detection| detection != Detection::Words)
            .map_or(text, |(words, _)| words),
    )
}

fn split<'a>(
    text: &'a str,
    tools: &[ToolSpec],
    ends_words: &dyn Fn(Detection) -> bool,
) -> Option<(&'a str, &'a str)> {
    // A draft is searched anew as it grows, so most places are passed over by their first letter.
    let starts = OPENINGS
        .into_iter()
        .chain(BEFORE_NAME)
        .chain(["<", "{"])
        .chain(tools.iter().map(|tool| &*tool.name));
    let first_letters: String = starts.filter_map(|start| start.chars().next()).collect();
    let mut is_in_word = false;
    for (at, letter) in text.char_indices() {
        let was_in_word = std::mem::replace(&mut is_in_word, is_name_letter(letter));
        let (words, rest) = text.split_at_checked(at)?;
        if !(was_in_word && is_in_word)
            && first_letters.contains(letter)
            && ends_words(detect(rest, tools))
        {
            return Some((words, rest));
        }
    }
    None
}

fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// Drops the bracket, backtick or code fence that was opened for whatever comes next.
fn without_wrapping(mut words: &str) -> &str {
    for _ in 0..MOST_WRAPPERS {
        words = words.trim_end();
        let (earlier, line) = words.rsplit_once('\n').unwrap_or(("", words));
        let opens_fence = line.trim_start().starts_with("```") && !line.trim().contains(' ');
        words = if opens_fence && words.matches("```").count() % 2 == 1 {
            earlier
        } else if let Some(before) = words.strip_suffix('[') {
            before
        } else if line.ends_with('`')
            && !line.ends_with("```")
            && line.matches('`').count() % 2 == 1
        {
            words.trim_end_matches('`')
        } else {
            break;
        };
    }
    words
}

fn detect(rest: &str, tools: &[ToolSpec]) -> Detection {
    let mut detection = Detection::Words;
    let mut note = |found: Detection| {
        if found == Detection::Call || detection == Detection::Words {
            detection = found;
        }
    };
    for opening in OPENINGS {
        note(after(rest, opening, &|_| Detection::Call));
    }
    if rest.starts_with('<') {
        note(detect_tag(rest, tools));
    }
    if rest.starts_with('{') && !tools.is_empty() {
        note(detect_json(rest, tools));
    }
    for lead in BEFORE_NAME {
        note(after(rest, lead, &|rest| {
            let detect_tool = |tool: &ToolSpec| {
                after(rest, &tool.name, &|tail| {
                    detect_arguments(lead, &tool.name, tail)
                })
            };
            let detections = tools
                .iter()
                .map(detect_tool)
                .filter(|detection| *detection != Detection::Words);
            detections
                .max_by_key(|detection| *detection == Detection::Call)
                .unwrap_or(Detection::Words)
        }));
    }
    detection
}

/// If `text` begins with `start`, gives the rest to `detect_rest`.
fn after(text: &str, start: &str, detect_rest: &dyn Fn(&str) -> Detection) -> Detection {
    match text.strip_prefix(start) {
        Some(rest) => detect_rest(rest),
        None if start.starts_with(text) => Detection::Undecided,
        None => Detection::Words,
    }
}

fn detect_tag(rest: &str, tools: &[ToolSpec]) -> Detection {
    // The token limit may have cut the tag short.
    let closed = tag(rest);
    let inside = closed.map_or(
        truncate(rest, LONGEST_TAG).trim_start_matches('<'),
        |(inside, _)| inside,
    );
    if inside.starts_with(|first: char| first.is_whitespace() || first.is_ascii_digit())
        || inside.contains('\n')
    {
        return Detection::Words;
    }
    let name = inside
        .split(' ')
        .next()
        .unwrap_or_default()
        .trim_matches('/');
    let is_tool = tools.iter().any(|tool| tool.name == name);
    match closed {
        // Ordinary prose may mention a `<tools>` tag too.
        Some(("tools", after)) if after.trim_start().is_empty() => Detection::Undecided,
        Some(("tools", after)) if !after.trim_start().starts_with(['{', '[', '<']) => {
            Detection::Words
        }
        _ if is_wrapping_tag(name) || TAG_PARTS.iter().any(|part| inside.contains(part)) => {
            Detection::Call
        }
        Some(_) if is_tool => Detection::Call,
        None if rest.len() <= LONGEST_TAG => Detection::Undecided,
        _ => Detection::Words,
    }
}

fn detect_json(rest: &str, tools: &[ToolSpec]) -> Detection {
    let head = truncate(rest, JSON_HEAD)
        .replace(char::is_whitespace, "")
        .replace('\'', "\"");
    if head.len() > 1 && !head.starts_with("{\"") {
        return Detection::Words;
    }
    let names = |tool: &ToolSpec| {
        let name = &tool.name;
        // A key like "weather" is as likely to be data.
        name.contains('_') && head.starts_with(&format!("{{\"{name}\":{{"))
            || NAME_KEYS
                .iter()
                .any(|key| head.contains(&format!("\"{key}\":\"{name}\"")))
    };
    let has_arguments = head.starts_with("{\"arguments\":")
        || head.contains("\"name\":") && head.contains("\"arguments\":")
        || head.starts_with("{\"name\":") && head.contains("\",\"parameters\":{");
    if has_arguments || head.starts_with("{\"tool_call") || tools.iter().any(names) {
        Detection::Call
    } else if rest.len() < JSON_HEAD {
        Detection::Undecided
    } else {
        Detection::Words
    }
}

/// `tail` follows a tool's name, which may also be an ordinary word: "the weather (in °C)".
fn detect_arguments(lead: &str, name: &str, tail: &str) -> Detection {
    let undecided_if = |is_open: bool| {
        if is_open {
            Detection::Undecided
        } else {
            Detection::Words
        }
    };
    if !lead.is_empty() {
        return if tail.starts_with(is_name_letter) {
            Detection::Words
        } else {
            Detection::Call
        };
    }
    if let Some(inside) = tail.strip_prefix('(') {
        let after_key = inside
            .trim_start()
            .trim_start_matches(is_name_letter)
            .trim_start();
        let is_call =
            name.contains('_') || after_key.starts_with(['=', '{']) || inside.starts_with(')');
        return if is_call {
            Detection::Call
        } else {
            undecided_if(after_key.is_empty())
        };
    }
    let next = tail.trim_start();
    let detections = ["{\"", "{\n", "{ \"", "{}", "[ARGS]", "<arg_key>"]
        .map(|start| after(next, start, &|_| Detection::Call));
    if detections.contains(&Detection::Call) {
        Detection::Call
    } else {
        undecided_if(detections.contains(&Detection::Undecided))
    }
}
