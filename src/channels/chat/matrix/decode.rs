//! An event of a room, as a message.

use serde_json::Value as Json;

use crate::channels::chat::api::{id, list, text};
use crate::channels::chat::{Attachment, ChatLocation, IncomingMessage};
use crate::net::address::escape;

const LINK: &str = "https://matrix.to/#/";

/// The caller fills in `age` and `in_group`, which the event alone does not tell.
pub fn decode(event: &Json, room: &str, me: &str) -> Option<IncomingMessage> {
    let (content, relation) = (&event["content"], &event["content"]["m.relates_to"]);
    if event["type"] != "m.room.message"
        || event["sender"] == me
        || relation["rel_type"] == "m.replace"
    {
        return None;
    }
    let (body, mut attachments) = (text(&content["body"]), Vec::new());
    let body = match text(&content["msgtype"]) {
        "m.text" => body,
        "m.file" | "m.image" | "m.audio" | "m.video" => {
            let name = content["filename"].as_str().unwrap_or(body);
            let bytes = content["info"]["size"].as_u64().unwrap_or(0);
            attachments.push(Attachment {
                name: name.into(),
                bytes,
                handle: text(&content["url"]).into(),
            });
            // The body is a caption only where it is not the file's name.
            if body == name { "" } else { body }
        }
        // An `m.notice` is a bot's, and two bots must not answer each other.
        _ => return None,
    };
    let (quote, body) = if relation["m.in_reply_to"].is_object() {
        without_quote(body)
    } else {
        (String::new(), body)
    };
    let answers_us = quote.starts_with(&format!("<{me}>"));
    let bare = without_name(body, text(&content["formatted_body"]), me);
    let event_id = id(&event["event_id"])?;
    let thread = id(&relation["event_id"]).filter(|_| relation["rel_type"] == "m.thread");
    Some(IncomingMessage {
        user: id(&event["sender"])?,
        location: ChatLocation {
            chat: room.into(),
            reply_to: thread.is_some().then(|| event_id.clone()),
            thread,
        },
        id: event_id,
        mentioned: answers_us
            || bare.is_some()
            || list(&content["m.mentions"]["user_ids"])
                .iter()
                .any(|user| user == me),
        text: bare.unwrap_or_else(|| body.into()),
        quoted: Some(quote).filter(|quote| !quote.is_empty() && !answers_us),
        attachments,
        ..IncomingMessage::default()
    })
}

/// Splits `body` into the quotation with which older clients begin a reply, and the rest.
fn without_quote(mut body: &str) -> (String, &str) {
    let mut quote = String::new();
    while let Some(rest) = body.strip_prefix('>') {
        let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
        body = after;
        quote.extend([line.trim_start(), "\n"]);
    }
    (quote, body.trim_start())
}

/// `body` with the mention of `me` taken out, or `None` if it has none.
///
/// A client puts a link to us in `html`. In `body` it puts that link's label, our id, or the link as Markdown.
fn without_name(body: &str, html: &str, me: &str) -> Option<String> {
    let html = html.rsplit("</mx-reply>").next().unwrap_or_default();
    let label = [me.into(), escape(me)].iter().find_map(|me: &String| {
        Some(
            html.split_once(&format!("{LINK}{me}\""))?
                .1
                .split_once('>')?
                .1
                .split_once("</a>")?
                .0,
        )
    });
    let handle = me.split(':').next()?;
    let label = label.filter(|label| !label.is_empty()).unwrap_or(me);
    let is_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    let cut = |name: &str| {
        let mut halves = body
            .match_indices(name)
            .filter_map(|(at, _)| body.get(..at).zip(body.get(at + name.len()..)));
        halves.find(|(before, after)| {
            !before.ends_with(is_name)
                && !after
                    .strip_prefix(['.', ':'])
                    .unwrap_or(after)
                    .starts_with(is_name)
        })
    };
    // Like "pinward: pump on", which is how a name is completed in a terminal's client.
    let called = body
        .split_once([':', ','])
        .filter(|(name, _)| name.eq_ignore_ascii_case(handle.trim_start_matches('@')));
    let found = [&format!("[{label}]({LINK}{me})"), me, label, handle]
        .into_iter()
        .find_map(cut);
    let (before, after) = found.or(called.map(|(_, after)| ("", after)))?;
    Some(format!(
        "{}{}",
        before.trim_end_matches('@'),
        after.trim_start_matches([',', ':'])
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_clients_form_of_mention_is_taken_out() {
        let me = "@pin:example.org";
        let pill = |id: &str, label: &str| format!("<a href=\"{LINK}{id}\">{label}</a>: pump on");
        for (body, html) in [
            ("Green House: pump on", pill(me, "Green House")),
            ("@Green House pump on", pill(&escape(me), "Green House")),
            (
                "[@pin:example.org](https://matrix.to/#/@pin:example.org) pump on",
                pill(me, me),
            ),
            ("@pin:example.org: pump on", String::new()),
            ("@pin pump on", String::new()),
            ("Pin, pump on", String::new()),
        ] {
            assert_eq!(
                without_name(body, &html, me).as_deref(),
                Some(" pump on"),
                "{body}"
            );
        }
        // The label is the sender's choice, and a search that began anew at each of these dots would take seconds.
        let dots = ".".repeat(60_000);
        assert_eq!(
            without_name(&format!(".{dots}a"), &pill(me, "."), me),
            Some(dots + "a")
        );
        for body in [
            "@pin:example.org.evil pump on",
            "@pin:other.org pump on",
            "@pin2 pump on",
            "pin 4 is loose",
        ] {
            assert_eq!(without_name(body, "", me), None, "{body}");
        }
    }
}
