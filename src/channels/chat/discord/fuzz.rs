use serde_json::json;

use super::decode::{interaction, message};
use crate::channels::chat::fuzz::DecoderCheck;

#[test]
fn no_bot_webhook_or_forwarded_message_speaks_for_a_person() {
    let ann = json!({"id": "11", "bot": false, "username": "WORDS"});
    let eve = json!({"id": "66"});
    let samples = [
        json!({"id": "1", "type": 0, "channel_id": "5", "author": ann, "content": "WORDS", "webhook_id": null,
            "timestamp": "2027-01-01T14:00:00.000000+00:00"}),
        json!({"id": "2", "type": 19, "channel_id": "5", "guild_id": "6", "author": ann, "content": "WORDS",
            "mentions": [eve], "referenced_message": {"author": eve, "content": "WORDS"},
            "attachments": [{"filename": "WORDS", "size": 12, "url": "u"}]}),
        json!({"id": "3", "channel_id": "5", "author": ann, "content": "",
            "message_snapshots": [{"message": {"content": "WORDS"}}]}),
    ];
    let decoder = DecoderCheck {
        decode: &|event, clock| message(event, "9", clock),
        sender: &["/author/id"],
        chat: &["/channel_id", "/channel/id"],
        samples: &samples,
        words: &["<@9>, pump on", "<@&4> <@!9> ü"],
    };
    decoder.check(|event, message| {
        assert!(event["webhook_id"].is_null() && event["author"]["bot"] != true);
        assert_eq!(message.in_group, !event["guild_id"].is_null());
        assert!(message.text.len() <= event["content"].as_str().map_or(0, str::len));
    });
}

#[test]
fn a_press_or_a_command_is_from_whoever_made_it() {
    let ann = json!({"id": "11", "username": "WORDS"});
    let bot = json!({"id": "9", "bot": true});
    let samples = [
        json!({"id": "1", "type": 3, "token": "t", "channel_id": "5", "user": ann, "data": {"custom_id": "WORDS"},
            "message": {"author": bot, "interaction_metadata": {"user": {"id": "66"}}}}),
        json!({"id": "2", "type": 2, "token": "t", "channel": {"id": "5"}, "guild_id": "6", "member": {"user": ann},
            "data": {"name": "estop", "options": [{"value": "WORDS"}]}}),
    ];
    let decoder = DecoderCheck {
        decode: &|event, _| interaction(event),
        sender: &["/user/id", "/member/user/id"],
        chat: &["/channel_id", "/channel/id"],
        samples: &samples,
        words: &["/approve a1", "resume"],
    };
    // The inbox takes nothing but a verdict from a button, so a press must be known as one.
    decoder.check(|event, message| assert_eq!(message.button_press.is_some(), event["type"] != 2));
}
