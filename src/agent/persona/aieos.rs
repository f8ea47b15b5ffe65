//! An AIEOS 1.x identity, as lines for a system prompt.
//!
//! Its published schema is a blank form and not a JSON Schema, and generators vary its fields. So whatever a known
//! section holds is written out, and no field is demanded.

use serde_json::Value as Json;

use crate::base::text::{json_text, one_line};

const SECTIONS: [&str; 8] = [
    "identity",
    "psychology",
    "linguistics",
    "motivations",
    "capabilities",
    "history",
    "interests",
    "physicality",
];
/// Meant for speech and image generators.
const LEFT_OUT: [&str; 3] = ["tts_config", "acoustics", "image_prompts"];

pub fn render(text: &str) -> Result<String, String> {
    let document: Json = serde_json::from_str(text)
        .map_err(|error| format!("it is not valid JSON ({error}); mend it"))?;
    let version = &document["standard"]["version"];
    if !version.is_null() && json_text(version).split('.').next() != Some("1") {
        return Err(format!(
            "it is AIEOS {}; export it as version 1.1",
            one_line(&json_text(version))
        ));
    }
    let section = |name: &&str| Some(format!("{name}: {}\n", flatten(&document[name], false)?));
    let lines: String = SECTIONS.iter().filter_map(section).collect();
    match lines.is_empty() {
        true => Err(format!(
            "it is no AIEOS identity; fill in one of: {}",
            SECTIONS.join(", ")
        )),
        false => Ok(lines),
    }
}

/// `None` for what the form leaves blank.
fn flatten(value: &Json, is_inner: bool) -> Option<String> {
    let text = match value {
        Json::Null => return None,
        Json::Number(number) if number.as_u64() == Some(0) => return None,
        Json::Array(items) => items
            .iter()
            .filter_map(|item| flatten(item, true))
            .collect::<Vec<_>>()
            .join(", "),
        Json::Object(fields) => {
            // Keys with an @ describe the form.
            let wanted = fields
                .iter()
                .filter(|(key, _)| !key.starts_with('@') && !LEFT_OUT.contains(&key.as_str()));
            let field = |(key, value): (&String, _)| {
                Some(format!(
                    "{}: {}",
                    key.replace('_', " "),
                    flatten(value, true)?
                ))
            };
            let text = wanted.filter_map(field).collect::<Vec<_>>().join("; ");
            if is_inner && !text.is_empty() {
                format!("({text})")
            } else {
                text
            }
        }
        other => one_line(&json_text(other)),
    };
    (!text.is_empty()).then_some(text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_filled_in_is_written_out_and_the_form_is_not() {
        let document = json!({
            "standard": {"protocol": "AIEOS", "version": "1.1.0"},
            "metadata": {"instance_id": "1234"},
            "identity": {"@type": "aieos:EntityIdentity", "names": {"first": "Fern", "last": ""}, "bio": {"age_perceived": 0}},
            "linguistics": {"voice": {"tts_config": {"voice_id": "x"}}, "text_style": {"formality_level": 0.0, "slang_usage": false}},
            "capabilities": {"skills": [{"name": "pruning", "priority": 1}, "grafting"]},
        });
        let expected = "identity: names: (first: Fern)\n\
                        linguistics: text style: (formality level: 0.0; slang usage: false)\n\
                        capabilities: skills: (name: pruning; priority: 1), grafting\n";
        assert_eq!(render(&document.to_string()).unwrap(), expected);
    }

    #[test]
    fn other_json_is_refused_with_the_reason() {
        let newer = r#"{"standard": {"version": "2.0"}, "identity": {"names": {"first": "Fern"}}}"#;
        for (text, reason) in [
            ("{", "line 1"),
            ("[]", "no AIEOS"),
            ("7", "no AIEOS"),
            (newer, "AIEOS 2.0"),
        ] {
            assert!(render(text).unwrap_err().contains(reason), "{text}");
        }
    }
}
