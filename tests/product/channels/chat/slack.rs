//! Slack, against a mock of Socket Mode and the Web API that refuses what their documentation does not allow.

use std::sync::{Arc, Mutex};

use super::Location::{Direct, Group, Thread};
use super::Person::Member;
use super::mock::{Mock, MockState};
use super::web::{Call, Reply, only, require};
use super::{
    BotObserver, Capabilities, Chat, Location, PEOPLE, Person, Post, Service, UserMessage,
};
use crate::support::*;

const BOT_TOKEN: &str = "xoxb-made-up-b0t";
const APP_TOKEN: &str = "xapp-made-up-4pp";
const ROOT: &str = "1700000000.000100";

/// What this mock keeps besides the bot's posts.
#[derive(Default)]
pub struct SlackState {
    queued: Vec<Json>,
    unacknowledged: Vec<Json>,
    last: Json,
    count: u32,
    /// Each address serves one connection.
    ticket: Option<u32>,
    connections: u32,
    upload: Upload,
}

/// A file that the bot has announced, and may have sent.
#[derive(Default)]
struct Upload {
    name: String,
    length: usize,
    content: Vec<u8>,
}

type State = MockState<SlackState>;
/// The mock service.
pub type Slack = Mock<SlackState>;

fn user(who: Person) -> String {
    format!("U0{}", who as u8)
}

fn channel_and_thread(location: Location) -> (String, Option<&'static str>) {
    match location {
        Direct(who) => (format!("D0{}", who as u8), None),
        Group => ("C01".into(), None),
        Thread => ("C01".into(), Some(ROOT)),
    }
}

fn location_of(channel: &Json, body: &Json) -> Result<Location, &'static str> {
    let is_it = |location: &Location| {
        *channel == channel_and_thread(*location).0
            && body["thread_ts"].as_str() == channel_and_thread(*location).1
    };
    Location::all().find(is_it).ok_or("channel_not_found")
}

fn post(location: Location, body: &Json) -> Result<Post, String> {
    let text = body["text"].as_str().unwrap_or_default();
    require(
        (1..=4000).contains(&text.chars().count()) && !text.contains(['<', '>']),
        "the text is too long or not escaped",
    )?;
    require(
        body["blocks"][0]["text"]["text"].text().chars().count() <= 3000,
        "invalid_blocks",
    )?;
    let buttons = body["blocks"][1]["elements"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|button| button["value"].text())
        .collect();
    Ok(Post {
        buttons,
        ..Post::new(
            location,
            &text
                .replace("&lt;", "<")
                .replace("&gt;", ">")
                .replace("&amp;", "&"),
        )
    })
}

fn answer(call: &Call, shared: &Arc<Mutex<State>>) -> Result<Reply, String> {
    let (mut state, body, host) = (shared.lock().unwrap(), &call.json, call.header("host"));
    if let Some(ticket) = call.path.strip_prefix("/link/?ticket=") {
        require(
            state.ticket.take() == ticket.parse().ok(),
            "that ticket is spent",
        )?;
        state.connections += 1;
        let (shared, connection) = (shared.clone(), state.connections);
        return Ok(Reply::Socket(Box::new(move |mut socket| {
            socket.send(&json!({"type": "hello", "num_connections": 1}));
            while let Some(heard) = socket.receive() {
                let mut state = shared.lock().unwrap();
                state.unacknowledged.retain(|id| {
                    heard
                        .as_ref()
                        .is_none_or(|heard| heard["envelope_id"] != *id)
                });
                if state.connections == connection {
                    for envelope in state.queued.drain(..) {
                        socket.send(&envelope);
                    }
                }
            }
        })));
    }
    if call.path == "/upload/F01" {
        state.upload.content = call.bytes.clone();
        return Ok(Reply::Http(200, String::new(), b"OK".into()));
    }
    let token = if call.path == "/api/apps.connections.open" {
        APP_TOKEN
    } else {
        BOT_TOKEN
    };
    if call.header("authorization") != format!("Bearer {token}") {
        return Ok(Reply::json(
            200,
            json!({"ok": false, "error": "invalid_auth"}),
        ));
    }
    let mut result = match call.path.as_str() {
        "/files/notes.txt" => return Ok(Reply::Http(200, String::new(), b"sow in March".into())),
        "/api/auth.test" => json!({"user_id": "UBOT", "user": "pinward"}),
        "/api/apps.connections.open" => {
            let ticket = state.connections;
            json!({"url": format!("ws://{host}/link/?ticket={}", state.ticket.insert(ticket))})
        }
        "/api/conversations.open" => {
            let who = PEOPLE
                .into_iter()
                .find(|who| body["users"] == user(*who))
                .ok_or("user_not_found")?;
            json!({"channel": {"id": channel_and_thread(Direct(who)).0}})
        }
        "/api/chat.postMessage" => {
            only(
                body,
                &[
                    "channel",
                    "text",
                    "blocks",
                    "thread_ts",
                    "mrkdwn",
                    "unfurl_links",
                    "unfurl_media",
                ],
            )?;
            state
                .posts
                .push(post(location_of(&body["channel"], body)?, body)?);
            json!({"ts": format!("1.{}", state.posts.len() - 1)})
        }
        "/api/chat.update" => {
            only(body, &["channel", "ts", "text", "blocks"]).and(require(
                body["blocks"].is_array(),
                "the old blocks would stay",
            ))?;
            let index = body["ts"]
                .text()
                .strip_prefix("1.")
                .and_then(|index| index.parse::<usize>().ok());
            let old = index
                .and_then(|index| state.posts.get_mut(index))
                .ok_or("message_not_found")?;
            *old = post(old.location, body)?;
            json!({})
        }
        "/api/files.getUploadURLExternal" => {
            let form = String::from_utf8_lossy(&call.bytes).to_string();
            let field = |name| {
                form.split('&')
                    .find_map(|pair| pair.strip_prefix(name))
                    .ok_or("missing_argument")
            };
            state.upload = Upload {
                name: field("filename=")?.into(),
                length: field("length=")?.parse().unwrap(),
                content: Vec::new(),
            };
            json!({"upload_url": format!("http://{host}/upload/F01"), "file_id": "F01"})
        }
        "/api/files.completeUploadExternal" => {
            let Upload {
                name,
                length,
                content,
            } = std::mem::take(&mut state.upload);
            require(
                body["files"][0]["id"] == "F01" && length == content.len(),
                "file_not_found",
            )?;
            state.posts.push(Post {
                file: Some((name, content)),
                ..Post::new(location_of(&body["channel_id"], body)?, "")
            });
            json!({})
        }
        _ => return Err("unknown_method".into()),
    };
    result["ok"] = true.into();
    Ok(Reply::json(200, result))
}

impl Slack {
    fn envelope(&self, kind: &str, mut payload: Json) {
        let mut state = self.state();
        state.count += 1;
        let id = json!(format!("e{}", state.count));
        payload[if kind == "events_api" {
            "event_id"
        } else {
            "trigger_id"
        }] = id.clone();
        state
            .queued
            .push(json!({"type": kind, "envelope_id": id, "payload": payload}));
        state.unacknowledged.push(id);
    }

    fn say_with(&self, said: &UserMessage, adjust: impl FnOnce(&mut Json)) {
        let ((channel, thread), kind) = (
            channel_and_thread(said.location),
            if matches!(said.location, Direct(_)) {
                "im"
            } else {
                "channel"
            },
        );
        let text = format!(
            "{}{}",
            if said.mention { "<@UBOT> " } else { "" },
            said.text.replace('<', "&lt;")
        );
        let ts = format!("{}.{:06}", said.time().as_secs(), self.state().count);
        let mut event = json!({"type": "message", "channel": channel, "channel_type": kind, "user": user(said.who), "text": text, "ts": ts, "thread_ts": thread});
        adjust(&mut event);
        self.state().last = event.clone();
        self.repeat();
        if said.mention {
            event["type"] = "app_mention".into();
            event["channel_type"] = Json::Null;
            self.envelope(
                "events_api",
                json!({"type": "event_callback", "event": event}),
            );
        }
    }
}

impl Service for Slack {
    const NAME: &str = "slack";
    const SUPPORTS: Capabilities = Capabilities {
        typing: false,
        ..Capabilities::ALL
    };
    const SECRETS: &[&str] = &["made-up-b0t", "made-up-4pp"];

    fn start() -> Self {
        Self::serve(SlackState::default(), answer)
    }

    fn keys(&self) -> String {
        format!(
            "url = '{}'\nbot_token = '{BOT_TOKEN}'\napp_token = '{APP_TOKEN}'\n",
            self.web.url()
        )
    }

    fn id(&self, who: Person) -> String {
        user(who)
    }

    fn say(&self, said: UserMessage) {
        self.say_with(&said, |_| ());
    }

    fn repeat(&self) {
        let event = self.state().last.clone();
        self.envelope(
            "events_api",
            json!({"type": "event_callback", "event": event}),
        );
    }

    fn press(&self, who: Person, number: usize, data: &str) {
        let (channel, thread) = channel_and_thread(self.posts()[number].location);
        let user = json!({"id": user(who)});
        let message = json!({"ts": format!("1.{number}"), "thread_ts": thread});
        let actions = json!([{"type": "button", "value": data}]);
        self.envelope("interactive", json!({"type": "block_actions", "user": user, "channel": {"id": channel}, "message": message, "actions": actions}));
    }
}

contract!(Slack);

#[test]
fn every_envelope_is_acknowledged_and_a_refresh_is_no_outage() {
    let model = Model::new([say("I have read it.")]);
    let chat = Chat::<Slack>::start(&model.section("custom"));
    chat.service
        .state()
        .queued
        .push(json!({"type": "disconnect", "reason": "refresh_requested"}));
    until("a new connection", || chat.service.state().connections == 2);
    chat.service
        .say_with(&UserMessage::direct(Member, "heater on"), |event| {
            event["bot_id"] = "B01".into()
        });
    chat.service
        .say_with(&UserMessage::direct(Member, "heater on"), |event| {
            event["subtype"] = "message_changed".into()
        });
    let file = json!([{"name": "notes.txt", "size": 12, "url_private": format!("{}/files/notes.txt", chat.service.web.url())}]);
    chat.service.say_with(
        &UserMessage::direct(Member, "summarise this in < 9 words"),
        |event| event["files"] = file,
    );
    chat.expect(Direct(Member), "I have read it");
    model.requests()[0]
        .last()
        .has("in < 9 words")
        .has("sow in March");
    assert_eq!(chat.home.value("heater"), "off");

    chat.service.envelope(
        "slash_commands",
        json!({"command": "/estop", "text": "", "user_id": user(Member), "channel_id": "C01"}),
    );
    chat.expect(Group, "Emergency stop");
    until("the acknowledgements", || {
        chat.service.state().unacknowledged.is_empty()
    });
    chat.daemon.err().lacks("warning: slack");
}

#[test]
fn the_token_that_is_wrong_is_named() {
    let service = Slack::start();
    let home = Home::new(&super::section(&service).replace("4pp", "other"));
    let _daemon = home.daemon();
    home.await_status("app_token was refused");
}
