//! Discord, against a mock of its gateway and REST API that refuses what its documentation does not allow.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, UNIX_EPOCH};

use super::Location::{Direct, Group, Thread};
use super::Person::{Member, Owner, Stranger};
use super::mock::{Mock, MockState};
use super::web::{Call, Reply, Socket, only, require};
use super::{
    BotObserver, Capabilities, Chat, Location, PEOPLE, Person, Post, Service, UserMessage,
};
use crate::support::*;

const TOKEN: &str = "MTA.not-a-real.t0ken";
const BOT: &str = "900000000000000000";
const APPLICATION: &str = "910000000000000000";
const GUILD: &str = "500000000000000000";
// The gateway's intents.
const GUILD_MESSAGES: u64 = 1 << 9;
const DIRECT_MESSAGES: u64 = 1 << 12;
const MESSAGE_CONTENT: u64 = 1 << 15;

/// What this mock keeps besides the bot's posts.
#[derive(Default)]
pub struct DiscordState {
    /// The present session's dispatches. Each one's position, from 1, is its sequence number.
    events: Vec<(&'static str, Json)>,
    /// What clients sent besides heartbeats, with the path that they had connected to.
    logins: Vec<(String, Json)>,
    sessions: usize,
    intents: u64,
    heartbeats: Vec<Json>,
    /// What the open connection is to do next.
    steps: Vec<GatewayStep>,
    interval_ms: u64,
    is_deaf: bool,
    refuses_resumes: bool,
    logins_left: u64,
    /// What people have written, the oldest first, as the REST API gives it.
    history: Vec<Json>,
    last: Json,
    count: u64,
    acknowledged: usize,
    /// The names of the registered slash commands.
    commands: Vec<String>,
    /// Whether the next message is refused with 429.
    refuses_next: bool,
    /// Whether each message uses up the route's rate limit.
    allows_one_at_a_time: bool,
    limited_until: Option<Instant>,
}

enum GatewayStep {
    Send(Json),
    /// Closes the connection with this code.
    Close(u16),
}

type State = MockState<DiscordState>;
/// The mock service.
pub type Discord = Mock<DiscordState>;

fn user(who: Person) -> String {
    format!("10000000000000000{}", who as u8)
}

fn channel(location: Location) -> String {
    match location {
        Direct(who) => format!("20000000000000000{}", who as u8),
        Group => "300000000000000000".into(),
        Thread => "300000000000000001".into(),
    }
}

fn post(location: Location, body: &Json) -> Result<Post, String> {
    only(
        body,
        &[
            "content",
            "components",
            "allowed_mentions",
            "flags",
            "message_reference",
        ],
    )?;
    let text = body["content"].as_str().unwrap_or_default().trim();
    require(
        (1..=2000).contains(&text.encode_utf16().count()),
        "content must have 1-2000 characters",
    )?;
    require(
        body["allowed_mentions"]["parse"] == json!([]),
        "this could ping everyone",
    )?;
    let mut post = Post::new(location, text);
    for button in body["components"][0]["components"]
        .as_array()
        .into_iter()
        .flatten()
    {
        require(
            body["components"][0]["type"] == 1 && button["type"] == 2 && button["style"].is_u64(),
            "that is no button",
        )?;
        post.buttons.push(button["custom_id"].text());
    }
    Ok(post)
}

fn rest(call: &Call, shared: &Arc<Mutex<State>>) -> Result<Reply, String> {
    if let Some(path) = call.path.strip_suffix("?v=10&encoding=json") {
        let path = path.to_string();
        let host = call.header("host").to_string();
        let shared = shared.clone();
        return Ok(Reply::Socket(Box::new(move |mut socket| {
            gateway(&mut socket, &path, &host, &shared)
                .unwrap_or_else(|rule| socket.violation(rule))
        })));
    }
    if call.path == "/attachments/notes.txt?ex=1&hm=2" {
        require(
            call.header("authorization").is_empty(),
            "the token went to the file server",
        )?;
        return Ok(Reply::Http(200, String::new(), b"sow in March".into()));
    }
    require(
        call.header("user-agent").starts_with("DiscordBot ("),
        "the user agent would be blocked",
    )?;
    require(
        call.header("authorization") == format!("Bot {TOKEN}"),
        "the token is wrong",
    )?;
    let (mut state, body) = (shared.lock().unwrap(), &call.json);
    let location = |id: &str| {
        Location::all()
            .find(|location| channel(*location) == id)
            .ok_or("unknown channel")
    };
    let described = |location| {
        let last = state
            .history
            .iter()
            .rfind(|message| message["channel_id"] == channel(location));
        json!({"id": channel(location), "last_message_id": last.map(|message| &message["id"])})
    };
    let path: Vec<&str> = call
        .path
        .strip_prefix("/api/v10/")
        .ok_or("no such version")?
        .split('/')
        .collect();
    let result = match (call.method.as_str(), &path[..]) {
        ("GET", ["gateway", "bot"]) => {
            let limit = json!({"total": 1000, "remaining": state.logins_left, "reset_after": 14_400_000, "max_concurrency": 1});
            json!({"url": format!("ws://{}", call.header("host")), "shards": 1, "session_start_limit": limit})
        }
        ("GET", ["users", "@me"]) => json!({"id": BOT, "username": "pinward"}),
        ("GET", ["users", "@me", "guilds"]) => json!([{"id": GUILD}]),
        ("GET", ["guilds", GUILD, "channels"]) => json!([described(Group)]),
        ("GET", ["guilds", GUILD, "threads", "active"]) => {
            json!({"threads": [described(Thread)], "members": []})
        }
        ("GET", ["channels", id, query]) => {
            let query = query
                .strip_prefix("messages?limit=")
                .ok_or("there is no such route")?;
            let (limit, before) = query.split_once("&before=").unwrap_or((query, "9"));
            let limit = limit
                .parse()
                .ok()
                .filter(|limit| (1..=100).contains(limit))
                .ok_or("limit is 1 to 100")?;
            let is_wanted = |message: &&Json| {
                message["channel_id"] == *id && message["id"].as_str() < Some(before)
            };
            state
                .history
                .iter()
                .rev()
                .filter(is_wanted)
                .take(limit)
                .cloned()
                .collect()
        }
        ("POST", ["users", "@me", "channels"]) => {
            json!({"id": channel(Direct(PEOPLE.into_iter().find(|who| body["recipient_id"] == user(*who)).ok_or("unknown user")?))})
        }
        ("POST", ["channels", id, "messages"]) => {
            require(
                state
                    .limited_until
                    .is_none_or(|until| until <= Instant::now()),
                "the rate limit was ignored",
            )?;
            state.limited_until = (state.refuses_next || state.allows_one_at_a_time)
                .then(|| Instant::now() + Duration::from_millis(700));
            if std::mem::take(&mut state.refuses_next) {
                return Ok(Reply::json(
                    429,
                    json!({"message": "You are being rate limited.", "retry_after": 0.7, "global": false}),
                ));
            }
            state.posts.push(match call.part("files[0]") {
                Some(file) => Post {
                    file: Some(file),
                    ..Post::new(location(id)?, "")
                },
                None => post(location(id)?, body)?,
            });
            let headers = format!(
                "x-ratelimit-remaining: {}\r\nx-ratelimit-reset-after: 0.7\r\n",
                u8::from(!state.allows_one_at_a_time)
            );
            return Ok(Reply::Http(
                200,
                headers,
                json!({"id": state.posts.len().to_string()})
                    .to_string()
                    .into(),
            ));
        }
        ("PATCH", ["channels", id, "messages", number]) => {
            let old = number
                .parse::<usize>()
                .ok()
                .and_then(|number| state.posts.get_mut(number - 1))
                .ok_or("unknown message")?;
            let kept = body["components"].is_null().then(|| old.buttons.clone());
            *old = post(location(id)?, body)?;
            old.buttons.extend(kept.into_iter().flatten());
            json!({"id": number})
        }
        ("POST", ["channels", id, "typing"]) => {
            state.typing = location(id).map(|_| true)?;
            return Ok(Reply::Http(204, String::new(), Vec::new()));
        }
        ("PUT", ["applications", APPLICATION, "commands"]) => {
            let commands = body.as_array().ok_or("the body is no list")?;
            for named in commands.iter().chain(
                commands
                    .iter()
                    .filter_map(|command| command["options"].get(0)),
            ) {
                let (name, description) = (named["name"].text(), named["description"].text());
                require(
                    (1..=32).contains(&name.len()) && name == name.to_lowercase(),
                    "that is no name",
                )?;
                require(
                    (1..=100).contains(&description.len()),
                    "description must have 1-100 characters",
                )?;
            }
            state.commands = commands
                .iter()
                .map(|command| command["name"].text())
                .collect();
            body.clone()
        }
        ("POST", ["interactions", _, token, "callback"]) => {
            let is_message = body["type"] == 4 && body["data"]["content"].is_string();
            require(
                is_message || body["type"] == 6 && *token == "press-token",
                "that does not answer it",
            )?;
            state.acknowledged += 1;
            return Ok(Reply::Http(204, String::new(), Vec::new()));
        }
        _ => return Err("there is no such route".into()),
    };
    Ok(Reply::json(200, result))
}

fn gateway(
    socket: &mut Socket,
    path: &str,
    host: &str,
    shared: &Mutex<State>,
) -> Result<(), String> {
    socket
        .send(&json!({"op": 10, "d": {"heartbeat_interval": shared.lock().unwrap().interval_ms}}));
    // How many of the session's events this connection has, once it has logged in.
    let mut sent = None;
    while let Some(heard) = socket.receive() {
        let (mut state, heard) = (shared.lock().unwrap(), heard.unwrap_or_default());
        let data = &heard["d"];
        match heard["op"].as_u64() {
            None => {}
            Some(1) if state.is_deaf => {}
            Some(1) => {
                state.heartbeats.push(data.clone());
                socket.send(&json!({"op": 11}));
            }
            Some(operation @ (2 | 6)) => {
                require(
                    sent.is_none() && data["token"] == TOKEN,
                    "a second login, or a wrong token",
                )?;
                require(
                    path == if operation == 2 { "/" } else { "/resume" },
                    "that is the wrong gateway",
                )?;
                state.logins.push((path.into(), heard.clone()));
                state.is_deaf = false;
                if operation == 2 {
                    require(
                        data["properties"]["os"].is_string(),
                        "identify lacks its properties",
                    )?;
                    state.sessions += 1;
                    state.intents = data["intents"].as_u64().ok_or("no intents")?;
                    let session = format!("s{}", state.sessions);
                    let url = format!("ws://{host}/resume");
                    state.events = vec![(
                        "READY",
                        json!({"user": {"id": BOT}, "application": {"id": APPLICATION}, "session_id": session, "resume_gateway_url": url}),
                    )];
                    sent = Some(0);
                } else if state.refuses_resumes {
                    state.steps.push(GatewayStep::Close(4000));
                } else {
                    require(
                        data["session_id"] == format!("s{}", state.sessions),
                        "that is another session",
                    )?;
                    sent = Some(
                        data["seq"]
                            .as_u64()
                            .ok_or("resume lacks its sequence number")?
                            as usize,
                    );
                    state.events.push(("RESUMED", Json::Null));
                }
            }
            Some(_) => return Err(format!("{heard} is no payload")),
        }
        match state.steps.pop() {
            Some(GatewayStep::Send(payload)) => socket.send(&payload),
            Some(GatewayStep::Close(code)) => {
                drop(state);
                socket.close(code);
                return Ok(());
            }
            None => {}
        }
        while let Some((index, (kind, data))) = sent
            .filter(|_| !state.is_deaf)
            .and_then(|index| Some((index, state.events.get(index)?)))
        {
            socket.send(&json!({"op": 0, "s": index + 1, "t": kind, "d": data}));
            sent = Some(index + 1);
        }
    }
    Ok(())
}

impl Discord {
    fn event(&self, location: Location) -> Json {
        let mut state = self.state();
        state.count += 1;
        let since_2015 = UNIX_EPOCH.elapsed().unwrap().as_millis() as u64 - 1_420_070_400_000;
        let mut event = json!({"id": ((since_2015 << 22) + state.count).to_string(), "channel_id": channel(location)});
        if matches!(location, Group | Thread) {
            event["guild_id"] = GUILD.into();
        }
        event
    }

    fn say_with(&self, said: &UserMessage, adjust: impl FnOnce(&mut Json)) {
        let mut message = self.event(said.location);
        let mut state = self.state();
        let is_readable = said.mention
            || matches!(said.location, Direct(_))
            || state.intents & MESSAGE_CONTENT != 0;
        let content = if said.mention {
            format!("<@{BOT}> {}", said.text)
        } else {
            said.text.clone()
        };
        message["content"] = if is_readable { content } else { String::new() }.into();
        message["mentions"] = said
            .mention
            .then(|| json!({"id": BOT}))
            .into_iter()
            .collect();
        message["timestamp"] = humantime::format_rfc3339_micros(UNIX_EPOCH + said.time())
            .to_string()
            .replace('Z', "+00:00")
            .into();
        message["type"] = 0.into();
        message["author"] = json!({"id": user(said.who)});
        adjust(&mut message);
        state.last = message.clone();
        let mut kept = message.clone();
        kept.as_object_mut().unwrap().remove("guild_id");
        state.history.push(kept);
        let needed = if matches!(said.location, Direct(_)) {
            DIRECT_MESSAGES
        } else {
            GUILD_MESSAGES
        };
        if state.intents & needed != 0 {
            state.events.push(("MESSAGE_CREATE", message));
        }
    }

    /// Picks a slash command from the menu, in the server.
    fn choose(&self, who: Person, name: &str, argument: Option<&str>) {
        until("the command to be registered", || {
            self.state().commands.iter().any(|known| known == name)
        });
        let mut event = self.event(Group);
        let options: Json = argument
            .map(|value| json!({"type": 3, "name": "text", "value": value}))
            .into_iter()
            .collect();
        event["type"] = 2.into();
        event["token"] = "command-token".into();
        event["member"] = json!({"user": {"id": user(who)}});
        event["data"] = json!({"name": name, "options": options});
        self.state().events.push(("INTERACTION_CREATE", event));
    }

    fn logins(&self) -> Vec<u64> {
        self.state()
            .logins
            .iter()
            .map(|(_, login)| login["op"].as_u64().unwrap())
            .collect()
    }
}

impl Service for Discord {
    const NAME: &str = "discord";
    const SUPPORTS: Capabilities = Capabilities {
        longest: 2000,
        ..Capabilities::ALL
    };
    const SECRETS: &[&str] = &["not-a-real"];

    fn start() -> Self {
        Self::serve(
            DiscordState {
                interval_ms: 41_250,
                logins_left: 999,
                ..DiscordState::default()
            },
            rest,
        )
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
        state.events.push(("MESSAGE_CREATE", last));
    }

    fn press(&self, who: Person, index: usize, data: &str) {
        let mut press = self.event(self.posts()[index].location);
        let user = json!({"id": user(who)});
        press["type"] = 3.into();
        press["token"] = "press-token".into();
        press["data"] = json!({"custom_id": data});
        match press.get("guild_id") {
            Some(_) => press["member"] = json!({"user": user}),
            None => press["user"] = user,
        }
        self.state().events.push(("INTERACTION_CREATE", press));
    }
}

contract!(Discord);

fn start_with(adjust: impl FnOnce(&mut State)) -> (Discord, Home) {
    let service = Discord::start();
    adjust(&mut service.state());
    let home = Home::new(&super::section(&service));
    (service, home)
}

#[test]
fn heartbeats_go_out_in_silence_and_a_deaf_gateway_is_left_and_resumed() {
    let (service, home) = start_with(|state| state.interval_ms = 400);
    let chat = Chat::on(service, home);
    chat.ask(Member, "fan 40", "40");
    until("heartbeats with the sequence number", || {
        chat.service
            .state()
            .heartbeats
            .iter()
            .filter(|beat| beat.as_u64() >= Some(2))
            .count()
            > 1
    });
    chat.service.state().is_deaf = true;
    chat.ask(Member, "fan 50", "50");
    assert!(matches!(chat.service.logins()[..], [2, 6, ..]));
    chat.daemon.expect("stopped answering");
    assert_eq!(chat.count(Direct(Member), "✓"), 2);
}

#[test]
fn the_gateways_requests_are_followed() {
    let chat = Chat::<Discord>::start("");
    chat.service
        .state()
        .steps
        .push(GatewayStep::Send(json!({"op": 1})));
    until("a heartbeat", || {
        !chat.service.state().heartbeats.is_empty()
    });
    chat.service
        .state()
        .steps
        .push(GatewayStep::Send(json!({"op": 7})));
    until("a resume", || chat.service.logins() == [2, 6]);
    chat.service
        .state()
        .steps
        .push(GatewayStep::Send(json!({"op": 9, "d": false})));
    until("a fresh login", || chat.service.logins() == [2, 6, 2]);
    let (index, question) = chat.exchange(UserMessage::direct(Member, "bolt on"), "confirmation");
    chat.service.press(Member, index, &question.buttons[0]);
    until("the press to be acknowledged", || {
        chat.service.state().acknowledged == 1
    });
}

#[test]
fn a_resume_that_keeps_failing_gives_way_to_a_fresh_login() {
    let chat = Chat::<Discord>::start("");
    chat.service.state().refuses_resumes = true;
    chat.service.state().steps.push(GatewayStep::Close(4000));
    until("a fresh login", || chat.service.logins() == [2, 6, 6, 6, 2]);
    chat.ask(Member, "fan 40", "40");
}

#[test]
fn a_fatal_close_code_or_a_spent_allowance_ends_the_attempts() {
    for (code, remedy) in [
        (4004, "the token was refused"),
        (4014, "Message Content intent"),
    ] {
        let chat = Chat::<Discord>::start("");
        chat.service.state().steps.push(GatewayStep::Close(code));
        chat.await_connected(false).has("for good").has(remedy);
        let threads = || {
            let tasks =
                std::fs::read_dir(format!("/proc/{}/task", chat.home.json("status")["pid"]))
                    .unwrap();
            tasks
                .filter_map(|task| std::fs::read_to_string(task.ok()?.path().join("comm")).ok())
                .collect::<Vec<_>>()
        };
        until("the listener to end", || {
            !threads().contains(&"chat\n".into())
        });
        assert_eq!(chat.service.logins(), [2]);
    }
    let (service, home) = start_with(|state| state.logins_left = 0);
    let _daemon = home.daemon();
    home.await_status("logins are used up");
    assert_eq!(service.logins(), [0; 0]);
}

#[test]
fn rate_limits_are_kept_and_lose_nothing() {
    let chat = Chat::<Discord>::start("");
    chat.service.state().refuses_next = true;
    chat.service.state().allows_one_at_a_time = true;
    for level in 1..=3 {
        chat.service
            .say(UserMessage::direct(Member, &format!("fan {level}0")));
    }
    chat.expect(Direct(Member), "30");
    assert!(matches!(&chat.texts(Direct(Member))[..], [first, _, _] if first.contains("10")));
}

#[test]
fn attachments_are_read_from_discord_alone_and_webhooks_are_nobody() {
    let model = Model::new([say("I have read it.")]);
    let chat = Chat::<Discord>::start(&format!(
        "mention_only = false\n{}",
        model.section("custom")
    ));
    let in_group = |text| UserMessage::in_group(Member, text);
    chat.service.say_with(&in_group("heater on"), |message| {
        message["webhook_id"] = "1".into()
    });
    chat.service.say_with(&in_group("heater on"), |message| {
        message["author"]["bot"] = true.into()
    });
    let own = format!("{}/attachments/notes.txt?ex=1&hm=2", chat.service.web.url());
    let files = [own.clone(), own.replace("127.0.0.1", "localhost")]
        .map(|url| json!({"filename": "notes.txt", "size": 12, "url": url}));
    chat.service
        .say_with(&in_group("what does it say?"), |message| {
            message["attachments"] = json!(files)
        });
    chat.expect(Group, "outside the service");
    chat.expect(Group, "I have read it");
    model.requests()[0].last().has("sow in March");
    assert_eq!(chat.home.value("heater"), "off");
    chat.exchange(in_group("<@&600000000000000000> fan 40"), "✓");
}

#[test]
fn a_slash_command_in_a_server_needs_no_mention() {
    let chat = Chat::<Discord>::start("");
    chat.ask(Member, "heater on", "✓");
    chat.service.choose(Stranger, "estop", None);
    chat.daemon.expect("ignored user");
    assert_eq!(chat.home.value("heater"), "on");
    chat.service.choose(Member, "estop", None);
    chat.expect(Group, "Emergency stop");
    assert_eq!(chat.home.value("heater"), "off");
    chat.service.choose(Owner, "estop", Some("resume"));
    chat.expect(Group, "lifted");
    assert_eq!(chat.service.state().acknowledged, 2);
}

#[test]
fn what_was_written_while_it_had_no_session_is_read() {
    Chat::<Discord>::start("").hears_what_it_missed(70);
}
