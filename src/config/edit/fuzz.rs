//! An edit of a damaged config changes the key that it is for, and nothing else.

use serde_json::Value as Json;

use super::{spellings, with_value, without};
use crate::base::mutator;
use crate::config::Document;

const SAMPLES: [&str; 4] = [
    "board = 'sim' # a\n\n[devices.pump]\nkind = 'switch'\npin = 2\n\n[rules]\na = 'b'\n",
    "[devices]\r\npump = { pin = 2, kind = 'switch' }\r\nfan = {\r\n  pin = 3, # b\r\n}\r\n",
    "\u{feff}devices.pump.kind = 'switch'\ndevices.fan.aliases = [\n'a',\n]\n",
    "devices = { pump.kind = 'switch', fan = { pin = 3 } }",
];

/// All that `text` says apart from the pump, and the pump.
fn meaning(text: &str) -> Option<(Json, Json)> {
    let document = Document::parse("", text).ok()?;
    let mut all = document.extract(&document.root().keys().collect::<Vec<_>>());
    let mut devices = all.as_object_mut()?.remove("devices");
    let devices = devices
        .get_or_insert(serde_json::json!({}))
        .as_object_mut()?;
    let pump = devices.remove("pump").unwrap_or_default();
    Some((serde_json::json!([all, devices]), pump))
}

#[test]
fn fuzz_edits_of_damaged_configs() {
    mutator::text(2000, &SAMPLES, |text| {
        let edited = with_value(text, &["devices", "pump", "pin"], "17");
        let removed = without(text, &["devices", "pump"]);
        let Some((rest, _)) = meaning(text) else {
            return false;
        };
        if let Some((edited_rest, pump)) = edited.as_deref().and_then(meaning) {
            assert_eq!((&edited_rest, &pump["pin"]), (&rest, &17.into()));
        }
        if let Some((removed_rest, _)) = removed.as_deref().and_then(meaning) {
            assert_eq!(removed_rest, rest);
        }
        true
    });
}

#[test]
fn fuzz_typed_values_add_no_second_key() {
    mutator::text(
        2000,
        &["10m", "a,b", "[[1, 2]]", "'a'\nb = 1", "0.5"],
        |typed| {
            for value in spellings(typed) {
                if let Ok(document) = Document::parse("", &format!("key = {value}")) {
                    assert_eq!(document.root().keys().count(), 1);
                }
            }
            true
        },
    );
}
