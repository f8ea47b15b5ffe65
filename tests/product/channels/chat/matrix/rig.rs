//! A bot and four people on Synapse. The daemon goes through a proxy, which can be taken down and can spoil an answer.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use super::synapse::{SYNAPSE, unique_number};
use crate::channels::chat::Location::{Direct, Group, Thread};
use crate::channels::chat::Person::Member;
use crate::channels::chat::web::{Call, MockServer, Reply, require};
use crate::channels::chat::{
    BotObserver, Capabilities, Location, PEOPLE, Person, Post, Service, UserMessage,
};
use crate::support::*;

/// What the proxy has seen of the bot's requests.
#[derive(Default)]
pub struct Traffic {
    /// The bot's requests that may have changed a room.
    writes: AtomicU32,
    typing: AtomicBool,
    /// The next message is stored, and its answer is lost.
    pub lose_an_answer: AtomicBool,
}

#[derive(Default)]
struct State {
    /// Where each room is to the tests, and whether its person has joined. The last for a location is the one in use.
    rooms: Vec<(Location, String, bool)>,
    thread: String,
    /// With their events' ids.
    posts: Vec<(String, Post)>,
    since: String,
    writes_seen: u32,
}

/// One test's accounts and rooms on the shared Synapse.
pub struct Matrix {
    web: MockServer,
    number: u32,
    pub bot: String,
    pub token: String,
    pub traffic: Arc<Traffic>,
    state: Mutex<State>,
}

fn forward(call: &Call, traffic: &Traffic) -> Result<Reply, String> {
    let [authorization, kind] = ["authorization", "content-type"].map(|name| call.header(name));
    let (status, body) =
        SYNAPSE.exchange(&call.method, &call.path, authorization, kind, &call.bytes);
    require(matches!(status, 200 | 401), &String::from_utf8_lossy(&body))?;
    let is_message = call.path.contains("/send/");
    require(
        !is_message || call.json["m.mentions"] == json!({}),
        "its text could ping the whole room",
    )?;
    if call.path.contains("/typing/") {
        traffic.typing.store(true, SeqCst);
    } else if call.method != "GET" {
        traffic.writes.fetch_add(1, SeqCst);
    }
    let status = if is_message && traffic.lose_an_answer.swap(false, SeqCst) {
        502
    } else {
        status
    };
    Ok(Reply::Http(status, String::new(), body))
}

impl Matrix {
    /// `host` makes a room with `guests` in it, and then invites the bot. From now on, `location` means this room.
    pub fn open_room(
        &self,
        location: Location,
        host: Person,
        guests: &[Person],
        settings: Json,
    ) -> String {
        let room =
            SYNAPSE.act(&self.id(host), "POST", "client/v3/createRoom", &settings)["room_id"]
                .text();
        for guest in guests.iter() {
            self.bring(&room, host, *guest);
        }
        self.state
            .lock()
            .unwrap()
            .rooms
            .push((location, room.clone(), true));
        SYNAPSE.act(
            &self.id(host),
            "POST",
            &format!("client/v3/rooms/{room}/invite"),
            &json!({"user_id": self.bot}),
        );
        room
    }

    pub fn bring(&self, room: &str, host: Person, guest: Person) {
        let path = format!("client/v3/rooms/{room}");
        SYNAPSE.act(
            &self.id(host),
            "POST",
            &format!("{path}/invite"),
            &json!({"user_id": self.id(guest)}),
        );
        SYNAPSE.act(&self.id(guest), "POST", &format!("{path}/join"), &json!({}));
    }

    /// The id of the room. The person makes it if there is none, or joins it if the bot has made it.
    pub fn room(&self, location: Location) -> String {
        self.posts();
        let location = if location == Thread { Group } else { location };
        let mut state = self.state.lock().unwrap();
        let known = state
            .rooms
            .iter_mut()
            .rfind(|(other, ..)| *other == location);
        let known = known.map(|(_, room, is_in)| (room.clone(), std::mem::replace(is_in, true)));
        drop(state);
        match (known, location) {
            (Some((room, false)), Direct(who)) => SYNAPSE.act(
                &self.id(who),
                "POST",
                &format!("client/v3/rooms/{room}/join"),
                &json!({}),
            )["room_id"]
                .text(),
            (Some((room, _)), _) => room,
            (None, Direct(who)) => self.open_room(location, who, &[], json!({"is_direct": true})),
            (None, _) => self.open_room(
                location,
                Member,
                &[PEOPLE[0], PEOPLE[2], PEOPLE[3]],
                json!({"name": "Garden"}),
            ),
        }
    }

    /// Sends an event in the name, at the location and at the time of `said`, and returns its id.
    pub fn send(&self, said: &UserMessage, kind: &str, content: &Json) -> String {
        let (room, time) = (self.room(said.location), said.time().as_millis());
        let path = format!(
            "client/v3/rooms/{room}/send/{kind}/{}?ts={time}",
            unique_number()
        );
        SYNAPSE.act(&self.id(said.who), "PUT", &path, content)["event_id"].text()
    }

    pub fn has_joined(&self, room: &str) -> bool {
        let rooms = SYNAPSE.call(&self.token, "GET", "client/v3/joined_rooms", &Json::Null);
        rooms["joined_rooms"]
            .as_array()
            .unwrap()
            .contains(&room.into())
    }

    /// Takes in an event that the bot has sent.
    fn note(&self, state: &mut State, room: &str, event: &Json) {
        let (content, relation) = (&event["content"], &event["content"]["m.relates_to"]);
        if let Some(who) = PEOPLE
            .into_iter()
            .find(|who| event["state_key"] == self.id(*who))
        {
            assert_eq!(content["is_direct"], true);
            state.rooms.push((Direct(who), room.into(), false));
        } else if relation["rel_type"] == "m.replace" {
            let (_, post) = state
                .posts
                .iter_mut()
                .find(|(id, _)| relation["event_id"] == *id)
                .unwrap();
            post.text = content["m.new_content"]["body"].text();
        } else if event["type"] == "m.room.message" {
            let is_in_thread =
                relation["rel_type"] == "m.thread" && relation["event_id"] == state.thread;
            let location = if is_in_thread {
                Thread
            } else {
                state.rooms.iter().find(|known| known.1 == room).unwrap().0
            };
            let file = content["url"].as_str().map(|url| {
                let path = url.replace("mxc://", "/_matrix/client/v1/media/download/");
                (
                    content["body"].text(),
                    SYNAPSE
                        .exchange("GET", &path, &format!("Bearer {}", self.token), "", &[])
                        .1,
                )
            });
            state.posts.push((
                event["event_id"].text(),
                Post {
                    file,
                    ..Post::new(location, &content["body"].text())
                },
            ));
        }
    }
}

impl Service for Matrix {
    const NAME: &str = "matrix";
    // A server repeats a message only to a client that starts afresh, which the contract's restart does.
    const SUPPORTS: Capabilities = Capabilities {
        buttons: false,
        repeats: false,
        ..Capabilities::ALL
    };
    // How Synapse's tokens begin.
    const SECRETS: &[&str] = &["syt_"];

    fn start() -> Self {
        let (number, traffic) = (unique_number(), Arc::<Traffic>::default());
        let (token, shared) = (SYNAPSE.register(&format!("bot{number}")), traffic.clone());
        for who in PEOPLE {
            drop(SYNAPSE.register(&format!("{who:?}{number}").to_lowercase()));
        }
        let web = MockServer::serve(move |call| forward(call, &shared));
        Self {
            web,
            number,
            bot: format!("@bot{number}:test"),
            token,
            traffic,
            state: Mutex::default(),
        }
    }

    fn keys(&self) -> String {
        format!("url = '{}'\ntoken = '{}'\n", self.web.url(), self.token)
    }

    fn id(&self, who: Person) -> String {
        format!("@{who:?}{}:test", self.number).to_lowercase()
    }

    fn say(&self, said: UserMessage) {
        let mut content = json!({"msgtype": "m.text", "body": said.text, "m.mentions": {}});
        if said.mention {
            let pill = format!(
                "<a href=\"https://matrix.to/#/{}\">Green House</a>: {}",
                self.bot, said.text
            );
            content = json!({
                "msgtype": "m.text", "body": format!("Green House: {}", said.text), "m.mentions": {"user_ids": [self.bot]},
                "format": "org.matrix.custom.html", "formatted_body": pill,
            });
        }
        if said.location == Thread {
            let root = self.send(
                &said,
                "m.room.message",
                &json!({"msgtype": "m.text", "body": "About the fan"}),
            );
            content["m.relates_to"] = json!({"rel_type": "m.thread", "event_id": root});
            self.state.lock().unwrap().thread = root;
        }
        self.send(&said, "m.room.message", &content);
    }
}

impl BotObserver for Matrix {
    /// As Synapse has stored them. It is asked only after a write, since tests call this in a loop.
    fn posts(&self) -> Vec<Post> {
        let (mut state, writes) = (self.state.lock().unwrap(), self.traffic.writes.load(SeqCst));
        if std::mem::replace(&mut state.writes_seen, writes) != writes {
            let filter = "%7B%22room%22:%7B%22timeline%22:%7B%22limit%22:100%7D%7D%7D";
            let news = SYNAPSE.call(
                &self.token,
                "GET",
                &format!("client/v3/sync?filter={filter}{}", state.since),
                &Json::Null,
            );
            state.since = format!("&since={}", news["next_batch"].text());
            for (room, news) in news["rooms"]["join"].as_object().into_iter().flatten() {
                for event in news["timeline"]["events"].as_array().unwrap() {
                    let is_known = state.posts.iter().any(|(id, _)| event["event_id"] == *id);
                    if event["sender"] == self.bot && !is_known {
                        self.note(&mut state, room, event);
                    }
                }
            }
        }
        state.posts.iter().map(|(_, post)| post.clone()).collect()
    }

    fn has_shown_typing(&self) -> bool {
        self.traffic.typing.load(SeqCst)
    }

    fn set_down(&self, down: bool) {
        self.web.set_down(down);
    }
}
