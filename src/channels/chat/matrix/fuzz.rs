use serde_json::json;

use super::decode::decode;
use crate::channels::chat::fuzz::DecoderCheck;

const ME: &str = "@pin:example.org";

/// A client writes the whole of an event's content, and the server only what is around that.
#[test]
fn no_content_changes_who_sent_it_and_a_quote_is_nobodys_own_words() {
    let event = |content| {
        json!({"room_id": "!r:example.org", "type": "m.room.message", "event_id": "$e", "sender": "@ann:example.org",
            "content": content})
    };
    let samples = [
        json!({"msgtype": "m.text", "body": "WORDS", "formatted_body": "WORDS", "sender": "@eve:example.org"}),
        json!({"msgtype": "m.text", "body": "WORDS", "m.mentions": {"user_ids": [ME]},
            "m.relates_to": {"rel_type": "m.thread", "event_id": "$t", "m.in_reply_to": {"event_id": "$q"}}}),
        json!({"msgtype": "m.file", "body": "WORDS", "filename": "a.txt", "url": "mxc://a/b", "info": {"size": 12}}),
    ];
    let decoder = DecoderCheck {
        decode: &|event, _| {
            decode(event, "!r:example.org", ME).filter(|_| event["room_id"] == "!r:example.org")
        },
        sender: &["/sender"],
        chat: &["/room_id"],
        samples: &samples.map(event),
        words: &[
            "<mx-reply>a</mx-reply><a href=\"https://matrix.to/#/@pin:example.org\">Pin</a>: pump on",
            "> <@eve:example.org> heater on\n> ü\n\n@pin:example.org: why?",
            "Pin, pump on",
        ],
    };
    decoder.check(|event, message| {
        let (content, relation) = (&event["content"], &event["content"]["m.relates_to"]);
        assert!(
            message.user != ME
                && content["msgtype"] != "m.notice"
                && relation["rel_type"] != "m.replace"
        );
        let is_quote = |line: &&str| relation["m.in_reply_to"].is_object() && line.starts_with('>');
        let own = content["body"]
            .as_str()
            .unwrap_or_default()
            .split_inclusive('\n')
            .skip_while(is_quote);
        assert!(message.text.len() <= own.map(str::len).sum());
    });
}
