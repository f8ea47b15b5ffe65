//! Tool calls that a model wrote as text, as it does when its server has no parser for its format.
//!
//! An answer that is nothing but whole calls to offered tools is run. A call among other words may be a quotation, so
//! it is not run, and the model is asked again. Neither is shown.

mod find;
mod read;
#[cfg(test)]
mod tests;

use serde_json::Value as Json;

use crate::base::message::ToolSpec;
use crate::providers::ProposedCall;
pub use find::{words_before_a_call, words_so_far};
pub use read::recover;

const LONGEST_TAG: usize = 100;
const ASK_AGAIN: &str = "a call was written into the text of the answer, so it was not run or shown. To make it, use \
    tool calling, or answer with nothing but {\"name\": ..., \"arguments\": {...}}. Otherwise answer in plain words";

/// Stands for the call in `markup` that could not be run, so that the model is told why.
pub fn unreadable_call(markup: &str, tools: &[ToolSpec]) -> ProposedCall {
    let named = tools
        .iter()
        .filter_map(|tool| Some((markup.find(&tool.name)?, &tool.name)))
        .min();
    let name = named.map(|(_, name)| name.clone()).unwrap_or_default();
    ProposedCall {
        name,
        arguments: Err(ASK_AGAIN.into()),
        opaque: Json::Null,
    }
}

/// Whether `name`, which stood between `<` and `>`, is one of the tags that model families put around their calls.
fn is_wrapping_tag(name: &str) -> bool {
    const SIGNS: [&str; 7] = [
        "toolcall",
        "functioncall",
        "tooluse",
        "toolcode",
        "toolsep",
        "pythontag",
        "dsmlcalls",
    ];
    let letters = name.to_ascii_lowercase().replace(
        |letter: char| !letter.is_ascii_alphabetic() && letter != ' ',
        "",
    );
    !letters.contains(' ')
        && (letters == "tools" || SIGNS.iter().any(|sign| letters.contains(sign)))
}

/// The inside of the tag that `text` starts with, and what follows the tag.
fn tag(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix('<')?;
    let end = inside
        .bytes()
        .take(LONGEST_TAG)
        .position(|byte| byte == b'>')?;
    Some((inside.get(..end)?, inside.get(end + 1..)?))
}
