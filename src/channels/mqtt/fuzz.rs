use serde_json::Value as Json;

use super::payload::{MqttRequest, parse};
use crate::base::mutator;
use crate::commands::Command;

#[test]
fn a_payload_never_loses_its_duration_without_a_word() {
    let samples = [
        r#"{"id":"a","value":"on","for":20}"#,
        r#"{"value":40,"for":"5m","text":"hi","bot":1}"#,
        "\"ON\"",
    ];
    mutator::bytes(1500, &samples, |payload| {
        let _ = parse(None, payload);
        let Ok(MqttRequest::Set {
            command: Command::Set { length, .. },
            flaw,
        }) = parse(Some("pump"), payload).1
        else {
            return false;
        };
        let fields: Json = serde_json::from_slice(payload).unwrap_or_default();
        let says_more =
            |(name, value): (&String, &Json)| name != "id" && name != "value" && !value.is_null();
        assert!(
            length.is_some()
                || flaw.is_some()
                || !fields.as_object().into_iter().flatten().any(says_more)
        );
        true
    });
}
