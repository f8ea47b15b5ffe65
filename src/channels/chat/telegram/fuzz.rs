use serde_json::json;

use super::BotIdentity;
use super::decode::decode;
use crate::channels::chat::fuzz::DecoderCheck;

#[test]
fn only_a_persons_own_words_are_theirs() {
    let me = BotIdentity {
        id: "7".into(),
        handle: "@pin_bot".into(),
        offset: None,
    };
    let ann = json!({"id": 11, "is_bot": false, "username": "WORDS"});
    let eve = json!({"id": 66});
    let direct = json!({"id": 11, "type": "private"});
    let topics = json!({"id": -5, "type": "supergroup"});
    let samples = [
        json!({"update_id": 1, "message": {"from": ann, "chat": direct, "date": 9, "text": "WORDS"}}),
        json!({"update_id": 2, "message": {"message_id": 4, "from": ann, "chat": topics, "date": 9, "caption": "WORDS",
            "message_thread_id": 3, "is_topic_message": true, "reply_to_message": {"from": eve, "text": "WORDS"},
            "document": {"file_id": "f", "file_name": "WORDS", "file_size": 12}}}),
        json!({"update_id": 3, "message": {"from": ann, "chat": direct, "date": 9, "text": "WORDS",
            "forward_origin": {"sender_user": eve}}}),
        json!({"update_id": 4, "callback_query": {"id": "q", "from": ann, "data": "WORDS",
            "message": {"from": {"id": 7, "is_bot": true}, "chat": topics}}}),
    ];
    let decoder = DecoderCheck {
        decode: &|update, clock| decode(update, &me, clock),
        sender: &["/message/from/id", "/callback_query/from/id"],
        chat: &["/message/chat/id", "/callback_query/message/chat/id"],
        samples: &samples,
        words: &[
            "@Pin_Bot, pump on",
            "/estop@pin_bot resume",
            "ü me@pin_bot.org",
        ],
    };
    decoder.check(|update, message| {
        let sent = update.get("callback_query").unwrap_or(&update["message"]);
        assert_ne!(sent["from"]["is_bot"], true);
        let chat = &update.get("callback_query").unwrap_or(update)["message"]["chat"];
        assert!(message.in_group || chat["type"] == "private");
        assert!(
            message.button_press.is_some()
                || sent.get("forward_origin").is_none()
                || message.text.is_empty()
        );
    });
}
