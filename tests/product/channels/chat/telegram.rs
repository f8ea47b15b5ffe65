//! Telegram, against a mock of the Bot API that refuses what its documentation does not allow.

use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use super::Location::{Direct, Group, Thread};
use super::Person::{Member, Owner};
use super::mock::{Mock, MockState};
use super::web::{Call, Reply, only, require};
use super::{
    BotObserver, Capabilities, Chat, Location, PEOPLE, Person, Post, Service, UserMessage, section,
};
use crate::support::*;

const TOKEN: &str = "7001:not-a-real_t0ken";
const BOT: i64 = 7001;
const GROUP: i64 = -1001234567890;
const TOPIC: i64 = 77;

/// What this mock keeps besides the bot's posts.
#[derive(Default)]
pub struct TelegramState {
    token: &'static str,
    /// Wakes a long poll.
    arrived: Arc<Condvar>,
    /// Those that no poll has confirmed.
    updates: Vec<Json>,
    last: Json,
    count: i64,
    /// An update that is delivered whatever the offset, as when a confirmation was lost.
    again: Option<Json>,
    unanswered_presses: Vec<String>,
    polls: Vec<(Instant, Json)>,
    /// The next calls of a method get these errors.
    faults: Vec<(&'static str, Json)>,
    /// Sending to any chat before this is a violation.
    limited_until: Option<Instant>,
}

type State = MockState<TelegramState>;
/// The mock service.
pub type Telegram = Mock<TelegramState>;

fn user(who: Person) -> i64 {
    5_000_000_001 + who as i64
}

fn location_of(chat: &Json, thread: &Json) -> Result<Location, String> {
    match (chat.as_i64(), thread.as_i64()) {
        (Some(GROUP), None) => Ok(Group),
        (Some(GROUP), Some(TOPIC)) => Ok(Thread),
        (chat, None) => PEOPLE
            .into_iter()
            .find(|who| Some(user(*who)) == chat)
            .map(Direct)
            .ok_or("chat not found".into()),
        _ => Err("message thread not found".into()),
    }
}

fn message_at(location: Location, id: i64) -> Json {
    let group = json!({"id": GROUP, "type": "supergroup", "is_forum": true});
    match location {
        Direct(who) => json!({"message_id": id, "chat": {"id": user(who), "type": "private"}}),
        Group => json!({"message_id": id, "chat": group}),
        Thread => {
            json!({"message_id": id, "chat": group, "message_thread_id": TOPIC, "is_topic_message": true})
        }
    }
}

fn post(location: Location, body: &Json) -> Result<Post, String> {
    let text = body["text"].as_str().unwrap_or_default().trim();
    require(
        (1..=4096).contains(&text.encode_utf16().count()),
        "text must have 1-4096 characters",
    )?;
    let mut post = Post::new(location, text);
    for button in body["reply_markup"]["inline_keyboard"][0]
        .as_array()
        .into_iter()
        .flatten()
    {
        let data = button["callback_data"].as_str().unwrap_or_default();
        require(
            button["text"].is_string() && (1..=64).contains(&data.len()),
            "callback_data must have 1-64 bytes",
        )?;
        post.buttons.push(data.into());
    }
    Ok(post)
}

fn error(code: u16, description: &str) -> Json {
    json!({"ok": false, "error_code": code, "description": description})
}

fn answer(call: &Call, shared: &Arc<Mutex<State>>) -> Result<Reply, String> {
    let (mut state, body) = (shared.lock().unwrap(), &call.json);
    let (token, arrived) = (state.token, state.arrived.clone());
    if call.path == format!("/file/bot{token}/documents/notes.txt") {
        return Ok(Reply::Http(200, String::new(), b"heater on".into()));
    }
    let Some(method) = call.path.strip_prefix(&format!("/bot{token}/")) else {
        return Ok(Reply::json(401, error(401, "Unauthorized")));
    };
    if method == "getUpdates" {
        state.polls.push((Instant::now(), body.clone()));
    }
    if let Some(index) = state
        .faults
        .iter()
        .position(|(faulty, _)| *faulty == method)
    {
        let (_, fault) = state.faults.remove(index);
        state.limited_until = fault["parameters"]["retry_after"]
            .as_u64()
            .map(|wait| Instant::now() + Duration::from_secs(wait));
        return Ok(Reply::json(
            fault["error_code"].as_u64().unwrap() as u16,
            fault,
        ));
    }
    let location = || location_of(&body["chat_id"], &body["message_thread_id"]);
    let result = match method {
        "getMe" => {
            json!({"id": BOT, "is_bot": true, "first_name": "Pinward", "username": "Pin_bot"})
        }
        "setMyCommands" => only(body, &["commands"]).map(|()| json!(true))?,
        "getUpdates" => {
            only(body, &["offset", "limit", "timeout", "allowed_updates"])?;
            state
                .updates
                .retain(|update| update["update_id"].as_i64() >= body["offset"].as_i64());
            let wait = Duration::from_secs(body["timeout"].as_u64().unwrap_or(0));
            let turn = state.polls.len();
            // A newer poll ends this one.
            arrived.notify_all();
            let is_idle = |state: &mut State| {
                state.updates.is_empty() && state.again.is_none() && state.polls.len() == turn
            };
            state = arrived.wait_timeout_while(state, wait, is_idle).unwrap().0;
            if state.polls.len() != turn {
                return Ok(Reply::json(
                    409,
                    error(409, "Conflict: terminated by other getUpdates request"),
                ));
            }
            state
                .again
                .take()
                .into_iter()
                .chain(state.updates.clone())
                .collect()
        }
        "sendMessage" => {
            only(
                body,
                &[
                    "chat_id",
                    "message_thread_id",
                    "text",
                    "link_preview_options",
                    "reply_parameters",
                    "reply_markup",
                ],
            )?;
            require(
                state
                    .limited_until
                    .is_none_or(|until| until <= Instant::now()),
                "retry_after was ignored",
            )?;
            state.posts.push(post(location()?, body)?);
            message_at(location()?, state.posts.len() as i64)
        }
        "editMessageText" => {
            only(
                body,
                &[
                    "chat_id",
                    "message_id",
                    "text",
                    "link_preview_options",
                    "reply_markup",
                ],
            )?;
            let old = body["message_id"]
                .as_u64()
                .and_then(|id| state.posts.get_mut(id as usize - 1))
                .ok_or("message to edit not found")?;
            let new = post(old.location, body)?;
            if (&new.text, &new.buttons) == (&old.text, &old.buttons) {
                return Ok(Reply::json(
                    400,
                    error(400, "Bad Request: message is not modified"),
                ));
            }
            *old = new;
            json!(true)
        }
        "sendChatAction" => {
            location().and(require(body["action"] == "typing", "wrong action"))?;
            state.typing = true;
            json!(true)
        }
        "sendDocument" => {
            let number = |name| json!(call.field(name).and_then(|text| text.parse::<i64>().ok()));
            let location = location_of(&number("chat_id"), &number("message_thread_id"))?;
            state.posts.push(Post {
                file: Some(call.part("document").ok_or("there is no document")?),
                ..Post::new(location, "")
            });
            message_at(location, state.posts.len() as i64)
        }
        "answerCallbackQuery" => {
            let known = state
                .unanswered_presses
                .iter()
                .position(|id| body["callback_query_id"] == *id);
            state
                .unanswered_presses
                .remove(known.ok_or("query ID is invalid")?);
            json!(true)
        }
        "getFile" => json!({"file_id": body["file_id"], "file_path": "documents/notes.txt"}),
        _ => return Err("there is no such method".into()),
    };
    Ok(Reply::json(200, json!({"ok": true, "result": result})))
}

impl Telegram {
    fn with_token(token: &'static str) -> Self {
        Self::serve(
            TelegramState {
                token,
                ..TelegramState::default()
            },
            answer,
        )
    }

    fn update(&self, kind: &str, content: Json) {
        let mut state = self.state();
        state.count += 1;
        let update = json!({"update_id": 800_000 + state.count, kind: content});
        state.last = update.clone();
        state.updates.push(update);
        state.arrived.notify_all();
    }

    fn message(said: &UserMessage) -> Json {
        let mut message = message_at(said.location, 9000);
        message["from"] = json!({"id": user(said.who), "is_bot": false, "first_name": "Somebody"});
        message["date"] = said.time().as_secs().into();
        message["text"] = format!(
            "{}{}",
            if said.mention { "@pin_bot " } else { "" },
            said.text
        )
        .into();
        message
    }
}

impl Service for Telegram {
    const NAME: &str = "telegram";
    const SUPPORTS: Capabilities = Capabilities {
        longest: 4096,
        ..Capabilities::ALL
    };
    const SECRETS: &[&str] = &["not-a-real_t0ken"];

    fn start() -> Self {
        Self::with_token(TOKEN)
    }

    fn keys(&self) -> String {
        format!(
            "url = '{}'\ntoken = '{}'\n",
            self.web.url(),
            self.state().token
        )
    }

    fn id(&self, who: Person) -> String {
        user(who).to_string()
    }

    fn say(&self, said: UserMessage) {
        self.update("message", Self::message(&said));
    }

    fn repeat(&self) {
        let mut state = self.state();
        state.again = Some(state.last.clone());
        state.arrived.notify_all();
    }

    fn press(&self, who: Person, index: usize, data: &str) {
        let id = format!("q{}", self.state().count);
        let message = message_at(self.posts()[index].location, index as i64 + 1);
        self.state().unanswered_presses.push(id.clone());
        self.update(
            "callback_query",
            json!({"id": id, "from": {"id": user(who)}, "message": message, "data": data}),
        );
    }
}

contract!(Telegram);

#[test]
fn a_conflict_is_explained_and_waited_out_for_longer_than_a_poll() {
    let chat = Chat::<Telegram>::start("poll_timeout = '1s'\n");
    let conflict = error(409, "Conflict: terminated by other getUpdates request");
    let before = {
        let mut state = chat.service.state();
        state
            .faults
            .extend(std::iter::repeat_n(("getUpdates", conflict), 100));
        state.polls.len()
    };
    chat.await_connected(false)
        .has("409 Conflict: another program polls with the same token");
    until("another try", || {
        chat.service.state().polls.len() > before + 1
    });
    chat.service.state().faults.clear();
    chat.ask(Member, "fan 40", "40");
    let polls = chat.service.state().polls.clone();
    assert!(polls[before + 1].0 - polls[before].0 > Duration::from_secs(2));
}

#[test]
fn a_refused_token_is_explained_and_never_shown() {
    let service = Telegram::start();
    let home = Home::new(&section(&service).replace("t0ken", "wrong"));
    home.run("doctor")
        .exits(1)
        .out
        .has("the token was refused")
        .lacks("a-real_wrong");
    let daemon = home.daemon();
    home.await_status("the token was refused")
        .lacks("a-real_wrong");
    home.run("status").out.has("telegram  not connected");
    home.run("doctor")
        .out
        .has("the token was refused")
        .lacks("a-real_wrong");
    daemon.end(Signal::TERM).exits(0).err.lacks("a-real_wrong");
}

#[test]
fn a_reply_waits_for_the_rate_limit_and_survives_a_server_error() {
    let chat = Chat::<Telegram>::start("");
    let mut limited = error(429, "Too Many Requests: retry after 2");
    limited["parameters"] = json!({"retry_after": 2});
    chat.service.state().faults.extend([
        ("sendMessage", error(502, "Bad Gateway")),
        ("sendMessage", limited),
    ]);
    chat.service.say(UserMessage::direct(Member, "fan 40"));
    chat.ask(Member, "fan 50", "50");
    assert!(matches!(&chat.texts(Direct(Member))[..], [first, _] if first.contains("40")));
}

#[test]
fn a_restart_goes_on_from_the_stored_offset_and_an_empty_poll_forgets_it() {
    let chat = Chat::<Telegram>::start("poll_timeout = '1s'\n");
    chat.ask(Member, "fan 40", "40");
    chat.ask(Member, "fan 50", "50");
    chat.daemon.end(Signal::TERM).exits(0);
    chat.service.state().polls.clear();
    let chat = Chat::on(chat.service, chat.home);
    assert!(chat.service.state().polls[0].1["offset"].as_i64() >= Some(800_002));
    // After a quiet week, Telegram's ids go on from a random number.
    until("an empty poll", || chat.service.state().polls.len() > 1);
    chat.service.state().count = -500;
    chat.ask(Member, "fan 60", "60");
}

#[test]
fn age_goes_by_telegrams_clock_and_not_the_boards() {
    let service = Telegram::start();
    let home = Home::new(&section(&service)).with_false_calendar("+3d");
    Chat::on(service, home).ask(Member, "fan 40", "✓");
}

#[test]
fn in_a_group_commands_and_answers_need_no_mention() {
    let chat = Chat::<Telegram>::start("");
    let in_group = |text| UserMessage::in_group(Member, text);
    chat.service.say(in_group("/estop@other_bot"));
    chat.exchange(in_group("/devices@Pin_bot"), "Water pump");
    let mut answer = Telegram::message(&in_group("fan 40"));
    answer["reply_to_message"] = json!({"message_id": 1, "from": {"id": BOT, "is_bot": true}});
    chat.service.update("message", answer);
    chat.expect(Group, "✓");
    // A client may put any data in a press.
    chat.service.press(Member, 0, "heater on");
    chat.ask(Member, "is the heater on?", "off");
    assert_eq!(chat.home.json("status")["estop"], false);
}

#[test]
fn forwarded_text_and_attachments_are_content_and_no_commands() {
    let model = Model::new([say("I have read it.")]);
    let chat = Chat::<Telegram>::start(&model.section("custom"));
    let with = |key: &str, value: Json| {
        let mut message = Telegram::message(&UserMessage::direct(Member, "heater on"));
        if key != "forward_origin" {
            message.as_object_mut().unwrap().remove("text");
        }
        message[key] = value;
        chat.service.update("message", message);
    };
    with("photo", json!([{"file_id": "p"}]));
    chat.expect(Direct(Member), "was not read");
    with("forward_origin", json!({"type": "hidden_user"}));
    with(
        "document",
        json!({"file_id": "d", "file_name": "notes.txt", "file_size": 9}),
    );
    until("both answers", || {
        chat.count(Direct(Member), "I have read it") == 2
    });
    model.requests()[1].last().has("notes.txt").has("heater on");
    assert_eq!(chat.home.value("heater"), "off");
}

#[test]
fn several_accounts_each_have_their_own_people_and_bot() {
    let (house, garden) = (Telegram::start(), Telegram::with_token("7002:another"));
    let entry =
        |service: &Telegram, keys: &str| format!("[[telegram]]\n{}{keys}\n", service.keys());
    let config = |people: &str| {
        let bots = "[[bots]]\nname = 'reader'\ntools = ['device_get']\n";
        entry(&house, &format!("owners = [{}]", user(Owner)))
            + &entry(
                &garden,
                &format!("name = 'garden'\nbot = 'reader'\n{people}"),
            )
            + bots
    };
    let home = Home::new(&config(""));
    let chat = Chat::on(house, home);
    chat.daemon
        .expect("telegram.garden: the allowlists are empty");
    garden.say(UserMessage::direct(Owner, "fan 40"));
    chat.daemon.expect("telegram.garden: ignored user");

    let file = chat.home.config();
    chat.home.write(
        "config.toml",
        file.replace(
            "bot = 'reader'",
            &format!("bot = 'reader'\nmembers = [{}]", user(Member)),
        ),
    );
    chat.home.run("reload").exits(0);
    garden.say(UserMessage::direct(Member, "heater on"));
    wait_for(|| chat.daemon.err(), || garden.posts().pop())
        .text
        .has("✗")
        .has("reader");
    chat.ask(Owner, "heater on", "✓");
    assert_eq!(
        (
            garden.posts().len(),
            &chat.home.json("status")["telegram.garden"]["connected"]
        ),
        (1, &json!(true))
    );
}

#[test]
fn an_alert_follows_a_group_to_its_new_id() {
    let chat = Chat::<Telegram>::start("alerts = [-42]\n");
    let mut moved = error(
        400,
        "Bad Request: group chat was upgraded to a supergroup chat",
    );
    moved["parameters"] = json!({"migrate_to_chat_id": GROUP});
    chat.service.state().faults.push(("sendMessage", moved));
    chat.home.run("estop").exits(0);
    chat.expect(Group, "mergency stop");
    chat.daemon.expect(&format!("now has the id {GROUP}"));
}

#[test]
fn status_names_whom_an_alert_did_not_reach() {
    let chat = Chat::<Telegram>::start("");
    chat.service.state().faults.push((
        "sendMessage",
        error(
            403,
            "Forbidden: bot can't initiate conversation with a user",
        ),
    ));
    chat.home.run("estop").exits(0);
    chat.home.await_status("must first send /start");
    chat.home
        .run("doctor")
        .out
        .has(&format!("an alert to {} was dropped", user(Owner)));
    chat.ask(Owner, "/start", "/devices");
    until("the problem to go", || {
        chat.home.json("status")["telegram"]["undelivered"] == json!([])
    });
}

#[test]
fn a_reply_that_a_group_refuses_comes_in_private() {
    let chat = Chat::<Telegram>::start("alerts = []\n");
    let muted = error(
        400,
        "Bad Request: not enough rights to send text messages to the chat",
    );
    chat.service.state().faults.push(("sendMessage", muted));
    chat.service.say(UserMessage::in_group(Member, "/estop"));
    chat.expect(Direct(Member), "Emergency stop");
}

#[test]
fn a_stop_that_was_obeyed_is_not_obeyed_again_when_it_is_repeated_late() {
    let chat = Chat::<Telegram>::start("");
    chat.ask(Member, "/estop", "Emergency stop");
    let files = ["pinward.db", "pinward.db-wal"].map(|name| chat.home.file(name));
    let holds_it = |file| {
        String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default())
            .contains("telegram/7001 800001")
    };
    until("its id to be saved", || files.iter().any(holds_it));
    chat.home.run("estop resume").exits(0);
    let chat = chat.restarted();
    let late = UserMessage {
        age: Duration::from_secs(3600),
        ..UserMessage::direct(Member, "/estop")
    };
    chat.service.state().last["message"] = Telegram::message(&late);
    chat.service.repeat();
    chat.ask(Member, "/stop", "No request");
    assert_eq!(chat.home.json("status")["estop"], false);
}
