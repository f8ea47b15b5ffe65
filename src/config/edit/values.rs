//! From a value as people type it, like `10m` or `a,b`, to TOML.

use toml_edit::{Document, Item, Value};

/// The ways to write `typed` in TOML, the likeliest first. `17` may be a pin or a name, and `a,b` two aliases or one
/// description. Only the code that reads a key knows its type, so take the first one whose type that code accepts.
pub fn spellings(typed: &str) -> Vec<String> {
    let mut all = Vec::new();
    let is_toml = read(typed).is_some();
    // `007` and `1.0` would lose digits as numbers, where a key takes text and numbers alike.
    let is_exact = typed
        .parse::<f64>()
        .is_ok_and(|number| number.is_finite() && number.to_string() == typed);
    if is_toml
        && (is_exact || typed.starts_with(['[', '{', '"', '\'']) || typed.parse::<bool>().is_ok())
    {
        all.push(typed.into());
    }
    let inside = typed
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'));
    if inside.is_some() || typed.contains(',') && !typed.starts_with(['{', '"', '\'']) {
        let parts = inside
            .unwrap_or(typed)
            .split(',')
            .map(str::trim)
            .filter(|part| !part.is_empty());
        let numbers: Option<Vec<String>> = parts.clone().map(number).collect();
        for list in numbers.into_iter().chain([parts.map(string).collect()]) {
            all.push(format!("[{}]", list.join(", ")));
        }
    }
    all.push(string(typed));
    all.extend(number(typed));
    all.extend(
        typed
            .to_lowercase()
            .parse::<bool>()
            .ok()
            .map(|flag| flag.to_string()),
    );
    all
}

/// `text` in quotes. JSON's escapes are all TOML's too.
pub fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn number(typed: &str) -> Option<String> {
    match read(typed) {
        Some(Value::Integer(_) | Value::Float(_)) => Some(typed.into()),
        _ => Some(
            typed
                .parse::<f64>()
                .ok()
                .filter(|number| number.is_finite())?
                .to_string(),
        ),
    }
}

/// The value that `typed` is, if it is one in TOML and nothing more.
fn read(typed: &str) -> Option<Value> {
    let line = format!("v={typed}");
    let document = Document::parse(line.as_str()).ok()?;
    let value = document.as_table().get("v").and_then(Item::as_value)?;
    (value.span()? == (2..line.len())).then(|| value.clone())
}
