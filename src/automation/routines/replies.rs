//! The `when:` of a step in `SOP.md`, like `$.steps.1.severity == "high"`: a test of the JSON in a model's reply.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use crate::base::json::parse_message;
use crate::base::text::json_text;

/// Each sign, and how the two sides may compare. The longer signs come first.
const SIGNS: [(&str, &[Ordering]); 6] = [
    (">=", &[Greater, Equal]),
    ("<=", &[Less, Equal]),
    ("!=", &[Less, Greater]),
    ("==", &[Equal]),
    (">", &[Greater]),
    ("<", &[Less]),
];

/// A comparison of one field in the reply to one step with a fixed value.
pub struct ReplyTest {
    /// The step's index.
    step: usize,
    /// A JSON pointer.
    field: String,
    accepted: &'static [Ordering],
    value: String,
}

impl ReplyTest {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix("$.steps.")?;
        let (path, rest) = text.split_at_checked(text.find(['<', '>', '=', '!'])?)?;
        let (step, field) = path.trim().split_once('.')?;
        let (value, accepted) = SIGNS
            .iter()
            .find_map(|(sign, accepted)| Some((rest.strip_prefix(sign)?, *accepted)))?;
        Some(Self {
            step: step.parse::<usize>().ok()?.checked_sub(1)?,
            field: format!("/{}", field.replace('.', "/")),
            accepted,
            value: value.trim().trim_matches('"').into(),
        })
    }

    /// `replies` are by the step's index. A reply that lacks the field fails every test.
    pub fn holds(&self, replies: &[Option<String>]) -> bool {
        self.compare(replies)
            .is_some_and(|order| self.accepted.contains(&order))
    }

    fn compare(&self, replies: &[Option<String>]) -> Option<Ordering> {
        let reply = replies.get(self.step)?.as_deref()?;
        // A model often puts words or a code fence round its JSON.
        let object = reply.get(reply.find('{')?..=reply.rfind('}')?)?;
        let found = json_text(
            parse_message(object.as_bytes())
                .ok()?
                .pointer(&self.field)?,
        );
        match (found.parse::<f64>(), self.value.parse::<f64>()) {
            (Ok(found), Ok(wanted)) => found.partial_cmp(&wanted),
            _ => Some(found.cmp(&self.value)),
        }
    }
}
