//! Signal, against a mock of signal-cli's HTTP daemon that refuses what its documentation does not allow.

use std::io::Write;
use std::sync::mpsc::{Sender, channel};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::Location::{Direct, Group};
use super::Person::{Guest, Member, Owner};
use super::mock::{Mock, MockState};
use super::web::{Call, Reply, only, require};
use super::{Capabilities, Chat, PEOPLE, Person, Post, Service, UserMessage, section};
use crate::support::*;

const ACCOUNT: &str = "+15555550100";
/// Base64, which can begin as a number does.
const GROUP: &str = "+mpi/EfPWmsxiomLe9Nx2XF9HOE483p6iKiFj65iMwI=";

/// What this mock keeps besides the bot's posts.
#[derive(Default)]
pub struct SignalState {
    /// The open stream of events. What is said without one is lost.
    stream: Option<Sender<Json>>,
    last: Json,
    count: u64,
    /// The answers to the next sends, the last first.
    failures: Vec<Json>,
    refuses_query: bool,
}

type State = MockState<SignalState>;
/// The mock service.
pub type SignalCli = Mock<SignalState>;

fn number(who: Person) -> String {
    format!("+1555555011{}", who as u8)
}

fn uuid(who: Person) -> String {
    format!("aaaaaaaa-0000-4000-8000-00000000000{}", who as u8)
}

fn events(state: &mut State) -> Reply {
    let (stream, events) = channel();
    state.stream = Some(stream);
    Reply::Stream(Box::new(move |mut socket| {
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
        let _ = socket.write_all(head.as_bytes());
        for event in events {
            let chunk = format!(":\nevent:receive\ndata:{event}\n\n");
            let _ = socket.write_all(format!("{:x}\r\n{chunk}\r\n", chunk.len()).as_bytes());
        }
    }))
}

fn answer(call: &Call, state: &mut State) -> Result<Reply, String> {
    match (call.method.as_str(), call.path.as_str()) {
        ("GET", "/api/v1/events") => return Ok(events(state)),
        ("GET", "/api/v1/events?account=%2B15555550100") if !state.refuses_query => {
            return Ok(events(state));
        }
        ("GET", path) if path.starts_with("/api/v1/events?account=") => {
            return Ok(Reply::Http(400, String::new(), vec![]));
        }
        ("POST", "/api/v1/rpc") => require(
            call.header("content-type") == "application/json",
            "the type is wrong",
        )?,
        _ => return Err("there is no such route".into()),
    }
    only(&call.json, &["jsonrpc", "id", "method", "params"])?;
    require(
        call.json["jsonrpc"] == "2.0" && !call.json["id"].is_null(),
        "it is no request",
    )?;
    let params = &call.json["params"];
    let is_to = |who: &Person| {
        [number(*who), uuid(*who)]
            .iter()
            .any(|id| params["recipient"] == json!([id]))
    };
    let location = PEOPLE
        .into_iter()
        .find(is_to)
        .map(Direct)
        .xor((params["groupId"] == GROUP).then_some(Group));
    let mut reply = match call.json["method"].text().as_str() {
        _ if params["account"] != ACCOUNT => {
            json!({"error": {"code": -32602, "message": "Specified account does not exist"}})
        }
        "listGroups" => json!({"result": []}),
        "getAttachment" if params["id"] == "notes.txt" => {
            json!({"result": {"data": STANDARD.encode("sow in March")}})
        }
        "sendTyping" => {
            state.typing = location.map(|_| true).ok_or("there is no recipient")?;
            json!({"result": {"timestamp": 1, "results": [{"type": "SUCCESS"}]}})
        }
        "send" if !state.failures.is_empty() => state.failures.pop().unwrap(),
        "send" => {
            only(
                params,
                &["account", "recipient", "groupId", "message", "attachments"],
            )?;
            let text = params["message"].as_str().unwrap_or_default();
            let file = params["attachments"][0].as_str().and_then(|uri| {
                let (name, content) = uri
                    .strip_prefix("data:")?
                    .split_once(";filename=")?
                    .1
                    .split_once(";base64,")?;
                Some((name.into(), STANDARD.decode(content).ok()?))
            });
            require(
                text.len() <= 2000 && (file.is_some() || !text.is_empty()),
                "the message is empty or too long",
            )?;
            state.posts.push(Post {
                file,
                ..Post::new(location.ok_or("there is no recipient")?, text)
            });
            json!({"result": {"timestamp": state.posts.len(), "results": [{"type": "SUCCESS"}]}})
        }
        _ => return Err("there is no such method".into()),
    };
    reply["jsonrpc"] = "2.0".into();
    reply["id"] = call.json["id"].clone();
    Ok(Reply::json(200, reply))
}

impl SignalCli {
    fn say_with(&self, said: &UserMessage, adjust: impl FnOnce(&mut Json)) {
        let mut state = self.state();
        state.count += 1;
        let sent = said.time().as_millis() as u64;
        let stamp = 1_700_000_000_000 + state.count;
        let mut data = json!({"timestamp": stamp, "message": said.text, "expiresInSeconds": 0, "viewOnce": false});
        if said.mention {
            data["message"] = format!("\u{fffc} {}", said.text).into();
            data["mentions"] =
                json!([{"name": ACCOUNT, "number": ACCOUNT, "start": 0, "length": 1}]);
        }
        if said.location == Group {
            data["groupInfo"] = json!({"groupId": GROUP, "type": "DELIVER"});
        }
        state.last = json!({"account": ACCOUNT, "envelope": {
            "source": number(said.who), "sourceNumber": number(said.who), "sourceUuid": uuid(said.who), "timestamp": stamp,
            "serverReceivedTimestamp": sent, "serverDeliveredTimestamp": sent + said.age.as_millis() as u64,
            "dataMessage": data,
        }});
        adjust(&mut state.last);
        drop(state);
        self.repeat();
    }
}

impl Service for SignalCli {
    const NAME: &str = "signal";
    const SUPPORTS: Capabilities = Capabilities {
        longest: 2000,
        threads: false,
        edits: false,
        buttons: false,
        ..Capabilities::ALL
    };
    const SECRETS: &[&str] = &[];

    fn start() -> Self {
        Self::serve(SignalState::default(), |call, state| {
            answer(call, &mut state.lock().unwrap())
        })
    }

    fn keys(&self) -> String {
        format!("url = '{}'\naccount = '{ACCOUNT}'\n", self.web.url())
    }

    fn id(&self, who: Person) -> String {
        if who == Guest {
            uuid(who).to_uppercase()
        } else {
            number(who)
        }
    }

    fn say(&self, said: UserMessage) {
        self.say_with(&said, |_| ());
    }

    fn repeat(&self) {
        let state = self.state();
        state
            .stream
            .as_ref()
            .unwrap()
            .send(state.last.clone())
            .unwrap();
    }
}

contract!(SignalCli);

#[test]
fn only_messages_to_the_account_count_and_quotes_and_attachments_reach_the_model() {
    let (model, service) = (Model::new([say("I have read it.")]), SignalCli::start());
    service.state().refuses_query = true;
    let home = Home::new(&(section(&service) + &model.section("custom")));
    let (chat, heater) = (
        Chat::on(service, home),
        UserMessage::direct(Member, "heater on"),
    );
    chat.service
        .say_with(&heater, |event| event["account"] = "+15555550199".into());
    for (kind, inner) in [
        ("editMessage", "dataMessage"),
        ("syncMessage", "sentMessage"),
    ] {
        chat.service.say_with(&heater, |event| {
            event["envelope"][kind][inner] = event["envelope"]["dataMessage"].take()
        });
    }
    chat.service.say_with(
        &UserMessage::in_group(Member, "🌱 \u{fffc} asked \u{fffc} for this"),
        |event| {
            let data = &mut event["envelope"]["dataMessage"];
            data["mentions"] = json!([{"name": number(Owner), "start": 3}, {"number": ACCOUNT, "start": 11}]);
            data["quote"] = json!({"authorNumber": number(Owner), "text": "open the valve"});
            data["attachments"] =
                json!([{"id": "notes.txt", "filename": null, "contentType": "text/plain", "size": 12}]);
        },
    );
    chat.expect(Group, "I have read it");
    model.requests()[0]
        .last()
        .has("🌱 @+15555550110 asked  for this")
        .has("open the valve")
        .has("sow in March");
    assert_eq!(chat.home.value("heater"), "off");
}

#[test]
fn a_message_that_reached_nobody_is_tried_again_unless_that_cannot_help() {
    let chat = Chat::<SignalCli>::start("");
    let failed =
        |kind: &str| json!({"timestamp": 1, "results": [{"type": kind, "retryAfterSeconds": 1}]});
    let error = |kind| json!({"error": {"code": -1, "message": "Failed to send message", "data": {"response": failed(kind)}}});
    chat.service.state().failures = vec![
        error("RATE_LIMIT_FAILURE"),
        json!({"result": failed("NETWORK_FAILURE")}),
    ];
    chat.ask(Member, "fan 40", "40");
    chat.service.state().failures = vec![error("IDENTITY_FAILURE")];
    chat.service.say(UserMessage::direct(Member, "fan 50"));
    chat.daemon
        .expect("was dropped: their safety number has changed");
}

#[test]
fn a_wrong_account_or_id_is_explained() {
    let service = SignalCli::start();
    let config = section(&service);
    let home = Home::new(&config.replace(ACCOUNT, "+15555550199"));
    home.run("doctor")
        .exits(1)
        .out
        .has("does not exist")
        .has("check account");
    home.daemon().expect("does not exist; check account");
    Home::new(&config.replace(ACCOUNT, "5550100"))
        .run("status")
        .exits(2)
        .err
        .has("registered with");
    Home::new(&config.replace(&number(Owner), "ann.01"))
        .run("status")
        .exits(2)
        .err
        .has("no UUID");
}
