//! Reading the arguments that a model wrote.

use serde_json::Value as Json;

use super::ToolError;
use crate::base::message::Arguments;
use crate::base::text::{json_text, quoted};

/// Models fill the fields that they do not use with whatever is nearest to nothing.
pub fn is_unused(value: &Json) -> bool {
    value.is_null()
        || value.as_f64() == Some(0.0)
        || matches!(value.as_str().map(str::trim), Some("" | "0" | "0s"))
}

/// Refuses an unknown field: if `"seconds": 20` were ignored, the pump would stay on.
pub fn only(arguments: &Arguments, known: &[&str]) -> Result<(), String> {
    match arguments
        .iter()
        .find(|(name, value)| !is_unused(value) && !known.contains(&name.as_str()))
    {
        Some((name, _)) => Err(format!(
            "{} is not an argument; there are only: {}",
            quoted(name),
            known.join(", ")
        )),
        None => Ok(()),
    }
}

/// As text, unless it is missing or only filled in.
#[cfg_attr(not(feature = "full"), allow(dead_code))]
pub fn given(arguments: &Arguments, name: &str) -> Option<String> {
    arguments
        .get(name)
        .filter(|value| !is_unused(value))
        .map(json_text)
}

/// A string, number or boolean, as text.
pub fn required(arguments: &Arguments, name: &str) -> Result<String, ToolError> {
    let value = arguments.get(name).filter(|value| !value.is_null());
    value.map(json_text).ok_or_else(|| missing(name))
}

pub fn missing(name: &str) -> ToolError {
    ToolError::Invalid(format!("the argument \"{name}\" is missing"))
}
