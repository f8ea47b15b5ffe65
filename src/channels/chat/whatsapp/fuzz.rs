use ring::hmac;
use serde_json::{Value as Json, json};

use super::decode::{changes, decode};
use super::webhook::is_signed;
use crate::base::json::parse_json;
use crate::base::mutator;
use crate::base::text::hex;
use crate::channels::chat::fuzz::DecoderCheck;

#[test]
fn only_the_very_body_that_was_signed_passes() {
    let key = hmac::Key::new(hmac::HMAC_SHA256, b"dummy");
    let signed = br#"{"entry":[{"id":"1"}]}"#;
    let tag = hex(hmac::sign(&key, signed).as_ref());
    // The header's value, and after a line break the body.
    let samples = [&tag, &tag.to_uppercase()]
        .map(|tag| [format!("sha256={tag}\n").as_bytes(), signed].concat());
    mutator::bytes(3000, &samples, |call| {
        let mut parts = call.splitn(2, |byte| *byte == b'\n');
        let header = String::from_utf8_lossy(parts.next().unwrap());
        let body = parts.next().unwrap_or_default();
        let is_right = header
            .strip_prefix("sha256=")
            .is_some_and(|given| given.eq_ignore_ascii_case(&tag));
        assert_eq!(is_signed(&key, &header, body), is_right && body == signed);
        is_right && body == signed
    });
}

#[test]
fn only_what_is_for_our_number_is_read() {
    let change =
        |field, number| json!({"field": field, "value": {"metadata": {"phone_number_id": number}}});
    let entry = json!({"changes": [change("messages", "7"), change("messages", "77"), change("history", "7")]});
    mutator::bytes(
        500,
        &[json!({"entry": [entry, entry]}).to_string()],
        |bytes| {
            let body = parse_json(bytes).unwrap_or_default();
            let ours: Vec<&Json> = changes(&body, "7").collect();
            assert!(
                ours.iter()
                    .all(|value| value["metadata"]["phone_number_id"] == "7")
            );
            assert!(ours.len() <= body.to_string().matches(r#""field":"messages""#).count());
            !ours.is_empty()
        },
    );
}

#[test]
fn a_forwarded_message_is_nobodys_own_words() {
    let eve = "15555550166";
    let samples = [
        json!({"id": "w1", "from": "15555550111", "timestamp": "9", "type": "text", "text": {"body": "WORDS"},
            "context": {"from": eve}, "group_id": null}),
        json!({"id": "w2", "from_user_id": "US.13", "timestamp": "9", "type": "document", "context": {"forwarded": true},
            "document": {"id": "f", "filename": "WORDS", "caption": "WORDS"}}),
        json!({"id": "w3", "from": "15555550111", "from_user_id": "US.14", "timestamp": "9", "type": "interactive",
            "interactive": {"button_reply": {"id": "WORDS"}}}),
    ];
    let decoder = DecoderCheck {
        decode: &|message, clock| decode(message, &|id| id == eve || id == "US.14", clock),
        sender: &["/from", "/from_user_id"],
        chat: &["/from", "/from_user_id"],
        samples: &samples,
        words: &["pump on, ü", "/approve a1"],
    };
    decoder.check(|sent, message| {
        assert!(sent["group_id"].is_null() && message.location.chat == message.user);
        assert!(sent["context"]["forwarded"] != true || message.text.is_empty());
        assert_eq!(
            message.button_press.is_some(),
            sent["type"] == "interactive"
        );
    });
}
