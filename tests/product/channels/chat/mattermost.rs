//! Mattermost, against a mock of its WebSocket and REST API that refuses what their documentation does not allow.

use std::sync::{Arc, Mutex};

use super::Location::{Direct, Group, Thread};
use super::Person::Member;
use super::mock::{Mock, MockState};
use super::web::{Call, Reply, only, require};
use super::{Capabilities, Chat, Location, PEOPLE, Person, Post, Service, UserMessage};
use crate::support::*;

const TOKEN: &str = "madeup0token0madeup0token0";
const BOT: &str = "bot00000000000000000000000";

/// What this mock keeps besides the bot's posts.
#[derive(Default)]
pub struct MattermostState {
    queued: Vec<Json>,
    /// What people have posted, the oldest first.
    history: Vec<Json>,
    last: Json,
    count: u32,
    connections: u32,
    upload: Option<(String, Vec<u8>)>,
}

type State = MockState<MattermostState>;
/// The mock service.
pub type Mattermost = Mock<MattermostState>;

fn user(who: Person) -> String {
    format!("user{:022}", who as u8)
}

/// The channel, and the root of the thread.
fn channel_and_thread(location: Location) -> (String, &'static str) {
    match location {
        Direct(who) => (format!("direct{}", who as u8), ""),
        Group => ("town".into(), ""),
        Thread => ("town".into(), "root"),
    }
}

fn posted(location: Location, post: &Json) -> Json {
    let kind = if matches!(location, Direct(_)) {
        "D"
    } else {
        "O"
    };
    json!({"event": "posted", "data": {"channel_type": kind, "post": post.to_string()}})
}

fn answer(call: &Call, shared: &Arc<Mutex<State>>) -> Result<Reply, String> {
    require(
        call.header("authorization") == format!("Bearer {TOKEN}"),
        "the token is wrong",
    )?;
    let (mut state, body) = (shared.lock().unwrap(), &call.json);
    let location = |root: &str| {
        let is_it = |location: &Location| {
            body["channel_id"] == channel_and_thread(*location).0
                && body[root] == channel_and_thread(*location).1
        };
        Location::all()
            .find(is_it)
            .ok_or("there is no such channel")
    };
    let text = body["message"].as_str().unwrap_or_default();
    require(text.chars().count() <= 4000, "the message is too long")?;
    let path: Vec<&str> = call
        .path
        .strip_prefix("/api/v4/")
        .ok_or("no such version")?
        .split('/')
        .collect();
    let (status, result) = match (call.method.as_str(), &path[..]) {
        ("GET", ["websocket"]) => {
            state.connections += 1;
            // The server sends nothing again.
            state.queued.clear();
            let (shared, connection) = (shared.clone(), state.connections);
            return Ok(Reply::Socket(Box::new(move |mut socket| {
                socket.send(&json!({"event": "hello", "data": {}, "seq": 0}));
                while socket.receive().is_some() {
                    let mut state = shared.lock().unwrap();
                    if state.connections == connection {
                        for event in state.queued.drain(..) {
                            socket.send(&event);
                        }
                    }
                }
            })));
        }
        ("GET", ["users", "me"]) => (200, json!({"id": BOT, "username": "pinward"})),
        ("GET", ["users", "me", "channels"]) => {
            let describe = |location| {
                let last = state
                    .history
                    .iter()
                    .rfind(|post| post["channel_id"] == channel_and_thread(location).0);
                let kind = if location == Group { "O" } else { "D" };
                let last = last.map(|post| &post["create_at"]);
                json!({"id": channel_and_thread(location).0, "type": kind, "last_post_at": last.unwrap_or(&json!(0))})
            };
            (
                200,
                PEOPLE
                    .map(Direct)
                    .into_iter()
                    .chain([Group])
                    .map(describe)
                    .collect(),
            )
        }
        ("GET", ["channels", channel, query]) => {
            let numbers = query
                .strip_prefix("posts?page=")
                .and_then(|rest| rest.split_once("&per_page="));
            let (page, size) = numbers.ok_or("there is no such route")?;
            let page = page.parse::<usize>().unwrap();
            let size = size.parse::<usize>().unwrap();
            let posts = state
                .history
                .iter()
                .rev()
                .filter(|post| post["channel_id"] == *channel)
                .skip(page * size)
                .take(size);
            let order: Json = posts.clone().map(|post| post["id"].clone()).collect();
            (
                200,
                json!({"order": order, "posts": posts.map(|post| (post["id"].text(), post.clone())).collect::<Json>()}),
            )
        }
        ("GET", ["files", "notes"]) => {
            return Ok(Reply::Http(200, String::new(), b"sow in March".into()));
        }
        ("POST", ["users", BOT | "me", "typing"]) => {
            state.typing = location("parent_id").map(|_| true)?;
            (200, json!({"status": "OK"}))
        }
        ("POST", ["channels", "direct"]) => {
            let who = PEOPLE
                .into_iter()
                .find(|who| *body == json!([BOT, user(*who)]))
                .ok_or("two users are needed")?;
            (201, json!({"id": channel_and_thread(Direct(who)).0}))
        }
        ("POST", ["files"]) => {
            state.upload = call.field("channel_id").and(call.part("files"));
            (201, json!({"file_infos": [{"id": "upload"}]}))
        }
        ("POST", ["posts"]) => {
            only(body, &["channel_id", "root_id", "message", "file_ids"])?;
            let file = state
                .upload
                .take()
                .filter(|_| body["file_ids"] == json!(["upload"]));
            let location = location("root_id")?;
            state.posts.push(Post {
                file,
                ..Post::new(location, text)
            });
            // The server tells the bot of its own posts too.
            let post = json!({"id": (state.posts.len() - 1).to_string(), "user_id": BOT, "channel_id": channel_and_thread(location).0, "message": text});
            state.queued.push(posted(location, &post));
            (201, post)
        }
        ("PUT", ["posts", id, "patch"]) => {
            id.parse::<usize>()
                .ok()
                .and_then(|index| state.posts.get_mut(index))
                .ok_or("there is no such post")?
                .text = text.into();
            (200, json!({"id": id}))
        }
        _ => return Err("there is no such route".into()),
    };
    Ok(Reply::json(status, result))
}

impl Mattermost {
    fn say_with(&self, said: &UserMessage, adjust: impl FnOnce(&mut Json)) {
        let (mut state, (channel, root)) = (self.state(), channel_and_thread(said.location));
        state.count += 1;
        let mut post = json!({
            "id": format!("post{}", state.count), "user_id": user(said.who), "channel_id": channel, "root_id": root, "type": "",
            "message": format!("{}{}", if said.mention { "@pinward " } else { "" }, said.text),
            "create_at": said.time().as_millis() as u64, "props": {},
        });
        adjust(&mut post);
        state.history.push(post.clone());
        state.last = posted(said.location, &post);
        state.queued.push(posted(said.location, &post));
    }
}

impl Service for Mattermost {
    const NAME: &str = "mattermost";
    const SUPPORTS: Capabilities = Capabilities {
        buttons: false,
        ..Capabilities::ALL
    };
    const SECRETS: &[&str] = &[TOKEN];

    fn start() -> Self {
        Self::serve(MattermostState::default(), answer)
    }

    fn keys(&self) -> String {
        format!("url = '{}'\ntoken = '{TOKEN}'\n", self.web.url())
    }

    fn id(&self, who: Person) -> String {
        user(who)
    }

    fn say(&self, said: UserMessage) {
        self.say_with(&said, |_| ());
    }

    fn repeat(&self) {
        let mut state = self.state();
        let last = state.last.clone();
        state.queued.push(last);
    }
}

contract!(Mattermost);

#[test]
fn a_webhook_does_not_speak_for_its_maker_and_an_attachment_is_read() {
    let model = Model::new([say("I have read it.")]);
    let chat = Chat::<Mattermost>::start(&model.section("custom"));
    chat.service
        .say_with(&UserMessage::direct(Member, "heater on"), |post| {
            post["props"]["from_webhook"] = "true".into()
        });
    chat.service
        .say_with(&UserMessage::direct(Member, "heater on"), |post| {
            post["type"] = "system_header_change".into()
        });
    let files = json!({"files": [{"id": "notes", "name": "notes.txt", "size": 12}]});
    chat.service
        .say_with(&UserMessage::direct(Member, "summarise this"), |post| {
            post["metadata"] = files
        });
    chat.expect(Direct(Member), "I have read it");
    model.requests()[0].last().has("sow in March");
    assert_eq!(chat.home.value("heater"), "off");
    chat.daemon.err().lacks("ignored user");
}

#[test]
fn calls_and_the_socket_work_over_tls_with_a_private_authority() {
    let (service, authority) = (Mattermost::start(), Authority::new("office"));
    let url = service.web.behind_tls(authority.server("127.0.0.1"));
    let section = super::section(&service).replace(&service.web.url(), &url);
    Home::new(&section)
        .run("doctor")
        .exits(1)
        .out
        .has("set ca_file");
    let home = Home::new(&(section + "ca_file = 'ca.pem'\n"));
    home.write("ca.pem", authority.pem());
    let chat = Chat::on(service, home);
    // Longer than one record of TLS.
    chat.ask(
        Member,
        &format!("/{}", "x".repeat(40_000)),
        "is not a command",
    );
    chat.ask(Member, "fan 40", "40");
}

#[test]
fn what_was_posted_while_it_was_not_connected_is_read() {
    Chat::<Mattermost>::start("").hears_what_it_missed(70);
}
