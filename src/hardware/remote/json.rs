//! Finding a value in the JSON that small firmwares send.

use serde_json::Value as Json;

use crate::base::json::parse_message;
use crate::base::text::{one_line, shorten};

/// Firmwares print a failed read as a bare `nan`, `inf` or `ovf`, which is not JSON. Such a word is taken as a string, so
/// that it spoils its own value and not those beside it.
pub fn parse(payload: &str) -> Option<Json> {
    let mut mended = String::with_capacity(payload.len());
    let (mut word, mut in_text, mut escaped) = (String::new(), false, false);
    for letter in payload
        .trim_start_matches('\u{feff}')
        .trim_end_matches('\0')
        .chars()
        .chain([' '])
    {
        if in_text {
            in_text = escaped || letter != '"';
            escaped = !escaped && letter == '\\';
        } else if letter.is_whitespace() || "{}[],:\"".contains(letter) {
            let word = std::mem::take(&mut word);
            let is_sound = word.is_empty() || serde_json::from_str::<Json>(&word).is_ok();
            mended += &if is_sound {
                word
            } else {
                Json::from(word).to_string()
            };
            in_text = letter == '"';
        } else {
            word.push(letter);
            continue;
        }
        mended.push(letter);
    }
    parse_message(mended.as_bytes()).ok()
}

/// A name in `path` may have dots of its own, like `Dust.PM2.5`. A list's items are `Power.0` or `Power[0]`.
pub fn find<'a>(json: &'a Json, path: &str) -> Option<&'a Json> {
    descend(json, path).or_else(|| descend(json, &path.replace('[', ".").replace([']', '\\'], "")))
}

fn descend<'a>(json: &'a Json, path: &str) -> Option<&'a Json> {
    let path = path.trim_start_matches('.');
    if path.is_empty() {
        return Some(json);
    }
    let cuts = path
        .match_indices('.')
        .map(|(at, _)| at)
        .chain([path.len()]);
    cuts.filter_map(|at| path.split_at_checked(at))
        .find_map(|(name, rest)| {
            let child = json
                .get(name)
                .or_else(|| json.get(name.parse::<usize>().ok()?))?;
            descend(child, rest)
        })
}

/// The paths that `json` has, as a short list for a person.
pub fn paths(json: &Json) -> String {
    let mut found = Vec::new();
    collect(json, "", &mut found);
    if found.is_empty() {
        "nothing".into()
    } else {
        shorten(&one_line(&found.join(", ")), 200)
    }
}

fn collect(json: &Json, path: &str, found: &mut Vec<String>) {
    let dot = if path.is_empty() { "" } else { "." };
    match json {
        _ if found.len() >= 30 || path.len() > 200 => {}
        Json::Object(fields) => {
            fields
                .iter()
                .for_each(|(name, child)| collect(child, &format!("{path}{dot}{name}"), found));
        }
        Json::Array(items) => {
            items
                .iter()
                .enumerate()
                .for_each(|(index, child)| collect(child, &format!("{path}[{index}]"), found));
        }
        _ => found.push(path.into()),
    }
}
