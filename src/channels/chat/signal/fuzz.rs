use serde_json::json;

use super::decode::decode;
use crate::channels::chat::fuzz::DecoderCheck;

#[test]
fn a_quote_or_a_mention_does_not_change_the_sender_and_a_group_is_never_private() {
    let (us, eve) = ("+15555550100", "+15555550166");
    let samples = [
        json!({"sourceNumber": "+15555550111", "sourceUuid": "a-1", "sourceName": "WORDS", "timestamp": 9000,
            "dataMessage": {"message": "WORDS", "quote": {"authorNumber": eve, "text": "WORDS"}}}),
        json!({"source": "a-2", "sourceNumber": null, "sourceUuid": "a-2", "timestamp": 9000,
            "serverReceivedTimestamp": 9001, "serverDeliveredTimestamp": 9002,
            "dataMessage": {"message": "WORDS", "groupInfo": {"groupId": "+mpi/E="},
                "mentions": [{"number": us, "start": 0}, {"number": eve, "name": eve, "start": 3}],
                "attachments": [{"id": "f", "filename": "WORDS", "contentType": "text/plain", "size": 12}]}}),
    ];
    let decoder = DecoderCheck {
        // Eve is on the allowlist, and is only ever spoken of.
        decode: &|envelope, clock| decode(envelope, us, &|id| id == eve || id == "a-1", clock),
        sender: &["/sourceNumber", "/sourceUuid", "/source"],
        chat: &[
            "/dataMessage/groupInfo/groupId",
            "/sourceNumber",
            "/sourceUuid",
            "/source",
        ],
        samples: &samples,
        words: &["\u{fffc}, \u{fffc} says 🍅 pump on", "/estop"],
    };
    decoder.check(|envelope, message| {
        let data = &envelope["dataMessage"];
        assert_eq!(message.in_group, !data["groupInfo"].is_null());
        assert!(message.in_group || message.location.chat == message.user);
        assert!(!message.mentioned || data.to_string().contains(us));
        assert!(
            message
                .quoted
                .as_ref()
                .is_none_or(|quoted| data["quote"]["text"] == *quoted)
        );
    });
}
