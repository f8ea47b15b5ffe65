use serde_json::json;

use super::decode::decode;
use crate::channels::chat::fuzz::DecoderCheck;

#[test]
fn no_bot_or_edit_speaks_for_a_person() {
    let samples = [
        json!({"type": "events_api", "payload": {"event": {"type": "message", "user": "U1", "channel": "D1",
            "channel_type": "im", "ts": "9.01", "text": "WORDS", "bot_id": null, "edited": null}}}),
        json!({"type": "events_api", "payload": {"event": {"type": "message", "subtype": "file_share", "user": "U1",
            "channel": "C1", "ts": "9.02", "thread_ts": "8.01", "parent_user_id": "U6", "text": "WORDS",
            "files": [{"name": "WORDS", "size": 12, "url_private": "u", "user": "U6"}]}}}),
        json!({"type": "slash_commands", "payload": {"trigger_id": "t", "user_id": "U1", "user_name": "WORDS",
            "channel_id": "C1", "command": "/estop", "text": "WORDS"}}),
        json!({"type": "interactive", "payload": {"type": "block_actions", "trigger_id": "t", "user": {"id": "U1"},
            "channel": {"id": "C1"}, "message": {"user": "UBOT", "ts": "9.03", "thread_ts": "8.01"},
            "actions": [{"value": "WORDS"}]}}),
    ];
    let decoder = DecoderCheck {
        decode: &|envelope, clock| decode(envelope, "UBOT", clock),
        sender: &[
            "/payload/event/user",
            "/payload/user_id",
            "/payload/user/id",
        ],
        chat: &[
            "/payload/event/channel",
            "/payload/channel_id",
            "/payload/channel/id",
        ],
        samples: &samples,
        words: &["<@UBOT>: soil &lt; 30 &amp;amp; ü", "&lt;@UBOT&gt; pump on"],
    };
    decoder.check(|envelope, message| {
        assert_eq!(
            message.button_press.is_some(),
            envelope["type"] == "interactive"
        );
        if envelope["type"] == "events_api" {
            let event = &envelope["payload"]["event"];
            assert!(
                event["bot_id"].is_null() && event["edited"].is_null() && message.user != "UBOT"
            );
            // Somebody who types the markup of a mention sends it escaped.
            assert!(
                !message.mentioned
                    || event["parent_user_id"] == "UBOT"
                    || event.to_string().contains("<@UBOT>")
            );
        }
    });
}
