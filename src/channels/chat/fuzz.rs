use std::time::Duration;

use serde_json::Value as Json;

use super::split::split;
use super::{Capabilities, IncomingMessage};
use crate::base::json::parse_json;
use crate::base::mutator;
use crate::base::text::json_text;
use crate::net::address::Address;
use crate::net::client::Client;
use crate::net::http::Server;

/// Stands in a sample wherever a person can write what they like.
const WORDS: &str = "WORDS";

/// A client that sends no request. The decoders use it only for the time.
pub fn clock() -> Client {
    let address = Address::parse("http://127.0.0.1", &["http"], "").unwrap();
    Client::new(Server {
        address,
        ca_file: None,
        timeout: Duration::ZERO,
    })
}

/// A service's decoder, and what its documentation says of an event. Its fields are named by JSON pointers.
pub struct DecoderCheck<'a> {
    pub decode: &'a dyn Fn(&Json, &Client) -> Option<IncomingMessage>,
    /// Where the service itself names the sender.
    pub sender: &'a [&'a str],
    pub chat: &'a [&'a str],
    /// Events that each decode to a message.
    pub samples: &'a [Json],
    /// The service's own markup, for [`WORDS`].
    pub words: &'a [&'a str],
}

impl DecoderCheck<'_> {
    /// Tries damaged events, and damaged words in sound ones. `holds` asserts what is special to the service.
    pub fn check(&self, holds: impl Fn(&Json, &IncomingMessage)) {
        let clock = clock();
        let decode = |event: &Json| {
            (self.decode)(event, &clock).inspect(|message| {
                self.check_origin(event, message);
                holds(event, message);
            })
        };
        let origin = |message: IncomingMessage| {
            (
                message.id,
                message.user,
                message.location,
                message.in_group,
                message.button_press,
            )
        };
        let events: Vec<String> = self.samples.iter().map(Json::to_string).collect();
        let origins: Vec<_> = self
            .samples
            .iter()
            .map(|event| origin(decode(event).expect("a sample")))
            .collect();
        let filled = |event: &String, words: &str| {
            event.replace(&format!("\"{WORDS}\""), &Json::from(words).to_string())
        };
        let whole = events
            .iter()
            .zip(self.words.iter().cycle())
            .map(|(event, words)| filled(event, words));
        let samples: Vec<String> = whole
            .chain(self.words.iter().map(|words| words.to_string()))
            .collect();
        mutator::text(1000, &samples, |text| {
            if text.starts_with('{') {
                return parse_json(text.as_bytes()).is_ok_and(|event| decode(&event).is_some());
            }
            let turn = text.len() % events.len();
            let message = decode(&parse_json(filled(&events[turn], text).as_bytes()).unwrap());
            message
                .map(|message| {
                    assert_eq!(
                        origin(message),
                        origins[turn],
                        "words changed who sent them"
                    )
                })
                .is_some()
        });
    }

    fn check_origin(&self, event: &Json, IncomingMessage { user, location, .. }: &IncomingMessage) {
        let is_at = |places: &[&str], id: &str| {
            places
                .iter()
                .filter_map(|at| event.pointer(at))
                .any(|it| json_text(it) == id)
        };
        assert!(is_at(self.sender, user), "{user} is not the sender");
        assert!(
            is_at(self.chat, &location.chat),
            "{} is not the chat",
            location.chat
        );
        // A conversation's name is made of these, with spaces between.
        for id in [user, &location.chat].into_iter().chain(&location.thread) {
            assert!(
                !id.is_empty() && !id.contains(|c: char| c.is_whitespace() || c.is_control()),
                "{id:?} is no id"
            );
        }
    }
}

#[test]
fn a_split_reply_fits_and_loses_nothing() {
    let words = |text: &str| {
        text.replace(
            |c: char| c.is_whitespace() || matches!(c, '`' | '\u{200b}'),
            "",
        )
    };
    mutator::text(
        300,
        &[
            "One.\n\nTwo words 🇩🇪🇫🇷 e\u{301} 👩\u{200d}🌾\n```\nlet a = 1;\nlet b = 2;\nlet c = 3;\n```\nEnd.",
        ],
        |text| {
            for (markdown, multiline) in [(true, true), (false, false)] {
                let parts = split(
                    text,
                    &Capabilities {
                        longest: 40,
                        markdown,
                        multiline,
                        ..Capabilities::PLAIN
                    },
                );
                assert!(
                    parts
                        .iter()
                        .all(|part| part.encode_utf16().count() <= 40 && !part.trim().is_empty()),
                    "{parts:?}"
                );
                assert!(multiline || !parts.concat().contains(['\r', '\n']));
                assert_eq!(words(&parts.concat()), words(text));
            }
            true
        },
    );
}
