use serde_json::{Value as Json, json};

use super::BotUser;
use super::decode::decode;
use crate::channels::chat::fuzz::DecoderCheck;

#[test]
fn no_webhook_or_system_message_speaks_for_a_person() {
    let me = BotUser {
        id: "bot".into(),
        handle: "@pin".into(),
    };
    let samples = [
        json!({"channel_type": "D", "sender_name": "WORDS", "post": {"id": "p1", "user_id": "ann", "channel_id": "c1",
            "root_id": "", "type": "", "create_at": 9000, "message": "WORDS", "props": {"override_username": "WORDS"}}}),
        json!({"channel_type": "O", "post": {"id": "p2", "user_id": "ann", "channel_id": "c2", "root_id": "p0",
            "create_at": 9000, "message": "WORDS", "props": {"not": "from_webhook"},
            "metadata": {"files": [{"id": "f", "name": "WORDS", "size": 12, "user_id": "eve"}]}}}),
    ];
    // The post comes as JSON within a string, where damage would seldom get past the outer parser.
    let as_sent = |data: &Json| json!({"channel_type": data["channel_type"], "post": data["post"].to_string()});
    let decoder = DecoderCheck {
        decode: &|data, clock| decode(&as_sent(data), &me, clock)?.message,
        sender: &["/post/user_id"],
        chat: &["/post/channel_id"],
        samples: &samples,
        words: &["@Pin: pump on", "ü me@pin @pin.other, @pin."],
    };
    decoder.check(|data, message| {
        let post = &data["post"];
        assert!(
            post["props"].get("from_webhook").is_none()
                && post["type"].as_str().is_none_or(str::is_empty)
        );
        assert_eq!(message.in_group, data["channel_type"] != "D");
        assert!(!message.mentioned || post["message"].to_string().to_lowercase().contains("@pin"));
    });
}
