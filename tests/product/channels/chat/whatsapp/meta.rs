//! A mock of the Cloud API that refuses what its documentation does not allow, and calls the webhook as Meta does.

use ring::hmac;

use crate::channels::chat::Location::Direct;
use crate::channels::chat::mock::{Mock, MockState};
use crate::channels::chat::web::{Call, Reply, only, require};
use crate::channels::chat::{Capabilities, PEOPLE, Person, Post, Service, UserMessage};
use crate::support::*;

pub const TOKEN: &str = "EAAmadeUpToken0123456789";
pub const APP_SECRET: &str = "0123456789abcdef0123456789abcdef";
pub const VERIFY_TOKEN: &str = "made up & verified";
pub const NUMBER: &str = "106540352242922";
/// The guest has a username, and hides their number.
const SCOPED: &str = "US.13491208655302741918";

/// What this mock keeps besides the bot's posts.
#[derive(Default)]
pub struct MetaState {
    /// The webhook's address.
    pub hook: String,
    /// Who has not written for a day.
    pub silent: Vec<Person>,
    /// The error codes for the next messages, the last first.
    pub failures: Vec<u32>,
    last: String,
    count: u32,
    upload: Option<(String, Vec<u8>)>,
}

type State = MockState<MetaState>;
/// The mock service.
pub type Meta = Mock<MetaState>;

fn address(who: Person) -> String {
    if who == Person::Guest {
        SCOPED.into()
    } else {
        format!("1555555011{}", who as u8)
    }
}

pub fn signature(secret: &str, body: &str) -> String {
    let tag = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
        body.as_bytes(),
    );
    tag.as_ref()
        .iter()
        .fold("sha256=".into(), |text, byte| format!("{text}{byte:02x}"))
}

/// The status and the body of the answer. With no body it is a GET.
pub fn request(url: &str, signature: &str, body: &str) -> (u16, String) {
    let agent: ureq::Agent = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .proxy(None)
        .build()
        .into();
    let post = agent.post(url).content_type("application/json");
    let answer = match (body, signature) {
        ("", _) => agent.get(url).call(),
        (_, "") => post.send(body),
        _ => post.header("X-Hub-Signature-256", signature).send(body),
    };
    let mut answer = answer.unwrap();
    (
        answer.status().as_u16(),
        answer.body_mut().read_to_string().unwrap(),
    )
}

/// A webhook's body. It is not in serde's compact form, so only a signature of the very bytes holds.
fn notification(field: &str, item: &Json) -> String {
    let value = json!({"messaging_product": "whatsapp", "metadata": {"phone_number_id": NUMBER}, field: [item]});
    let entry = json!({"id": "1", "changes": [{"field": "messages", "value": value}]});
    format!(
        "{:#}",
        json!({"object": "whatsapp_business_account", "entry": [entry]})
    )
}

fn notify(hook: &str, body: &str) {
    assert_eq!(request(hook, &signature(APP_SECRET, body), body).0, 200);
}

fn error(status: u16, code: u32) -> Reply {
    Reply::json(
        status,
        json!({"error": {"message": format!("(#{code})"), "type": "OAuthException", "code": code}}),
    )
}

fn message(body: &Json, state: &mut State) -> Result<Reply, String> {
    require(
        body["messaging_product"] == "whatsapp",
        "messaging_product is missing",
    )?;
    if body["status"] == "read" {
        only(
            body,
            &[
                "messaging_product",
                "status",
                "message_id",
                "typing_indicator",
            ],
        )?;
        require(
            body["message_id"]
                .as_str()
                .is_some_and(|id| id.starts_with("wamid.in")),
            "there is no such message",
        )?;
        state.typing = body["typing_indicator"] == json!({"type": "text"});
        return Ok(Reply::json(200, json!({"success": true})));
    }
    let kind = body["type"].as_str().ok_or("type is missing")?;
    only(
        body,
        &[
            "messaging_product",
            "recipient_type",
            "to",
            "recipient",
            "type",
            kind,
        ],
    )?;
    let is_to = |who: &Person| {
        body[if *who == Person::Guest {
            "recipient"
        } else {
            "to"
        }] == address(*who)
    };
    let who = PEOPLE
        .into_iter()
        .find(is_to)
        .ok_or("there is no such recipient")?;
    let content = &body[kind];
    let mut post = Post::new(Direct(who), "");
    let (text, longest) = match kind {
        "text" => (&content["body"], 4096),
        "interactive" if content["type"] == "button" => {
            for button in content["action"]["buttons"]
                .as_array()
                .filter(|all| all.len() <= 3)
                .ok_or("1 to 3 buttons")?
            {
                require(
                    button["type"] == "reply" && button["reply"]["title"].text().len() <= 20,
                    "a button is wrong",
                )?;
                post.buttons.push(button["reply"]["id"].text());
            }
            (&content["body"]["text"], 1024)
        }
        "template" if content["name"] != "alert" || content["language"]["code"] != "en_US" => {
            return Ok(error(404, 132_001));
        }
        "template" => (&content["components"][0]["parameters"][0]["text"], 1024),
        "image" | "document" => {
            only(
                content,
                if kind == "image" {
                    &["id"]
                } else {
                    &["id", "filename"]
                },
            )?;
            post.file = Some(
                state
                    .upload
                    .take()
                    .filter(|_| content["id"] == "77")
                    .ok_or("there is no such media")?,
            );
            (&body["type"], 10)
        }
        _ => return Err("there is no such type".into()),
    };
    post.text = text.text();
    require(
        (1..=longest).contains(&post.text.chars().count()),
        "the text is empty or too long",
    )?;
    if kind == "template" {
        require(
            !post.text.contains(['\n', '\t']) && !post.text.contains("     "),
            "a parameter must be one line",
        )?;
        post.text = format!("Template: {}", post.text);
    }
    if let Some(code) = state.failures.pop() {
        return Ok(error(400, code));
    }
    state.count += 1;
    let id = format!("wamid.out{}", state.count);
    if kind != "template" && state.silent.contains(&who) {
        // Twice, and before the answer that gives the id.
        let status = json!({"id": id, "status": "failed", "errors": [{"code": 131_047, "title": "Re-engagement message"}]});
        for _ in 0..2 {
            notify(&state.hook, &notification("statuses", &status));
        }
    } else {
        state.posts.push(post);
    }
    Ok(Reply::json(
        200,
        json!({"messaging_product": "whatsapp", "messages": [{"id": id}]}),
    ))
}

fn answer(call: &Call, state: &mut State) -> Result<Reply, String> {
    if call.header("authorization") != format!("Bearer {TOKEN}") {
        return Ok(error(401, 190));
    }
    let result = match (
        call.method.as_str(),
        call.path.replace(NUMBER, "NUMBER").as_str(),
    ) {
        ("GET", "/v25.0/NUMBER?fields=display_phone_number") => {
            json!({"display_phone_number": "+1 555-555-0100"})
        }
        ("POST", "/v25.0/NUMBER/messages") => return message(&call.json, state),
        ("POST", "/v25.0/NUMBER/media") => {
            require(
                call.field("messaging_product").as_deref() == Some("whatsapp"),
                "messaging_product is missing",
            )?;
            state.upload = call.field("type").and(call.part("file"));
            json!({"id": "77"})
        }
        ("GET", "/v25.0/11") => {
            json!({"url": format!("http://{}/attachments/?mid=11", call.header("host")), "file_size": 12})
        }
        ("GET", "/attachments/?mid=11") => {
            return Ok(Reply::Http(200, String::new(), b"sow in March".into()));
        }
        _ => return Err("there is no such route".into()),
    };
    Ok(Reply::json(200, result))
}

impl Meta {
    /// The webhook's body for `said`, with `fields` in place of its own.
    pub fn body(&self, said: &UserMessage, fields: Json) -> String {
        let mut state = self.state();
        state.count += 1;
        state.silent.retain(|who| *who != said.who);
        let mut message = json!({
            "id": format!("wamid.in{}", state.count), "timestamp": said.time().as_secs().to_string(),
            "from_user_id": format!("US.{}", said.who as u8), "type": "text", "text": {"body": said.text},
        });
        message[if said.who == Person::Guest {
            "from_user_id"
        } else {
            "from"
        }] = address(said.who).into();
        message
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        state.last = notification("messages", &message);
        state.last.clone()
    }

    pub fn say_with(&self, said: &UserMessage, fields: Json) {
        self.body(said, fields);
        self.repeat();
    }
}

impl Service for Meta {
    const NAME: &str = "whatsapp";
    const SUPPORTS: Capabilities = Capabilities {
        longest: 4096,
        groups: false,
        threads: false,
        edits: false,
        ..Capabilities::ALL
    };
    const SECRETS: &[&str] = &[TOKEN, APP_SECRET, VERIFY_TOKEN];
    const STAYS_CONNECTED: bool = false;

    fn start() -> Self {
        Self::serve(MetaState::default(), |call, state| {
            answer(call, &mut state.lock().unwrap())
        })
    }

    fn keys(&self) -> String {
        let secrets = format!(
            "token = '{TOKEN}'\napp_secret = '{APP_SECRET}'\nverify_token = '{VERIFY_TOKEN}'"
        );
        format!(
            "url = '{}'\nphone_number_id = '{NUMBER}'\n{secrets}\n",
            self.web.url()
        )
    }

    fn other_sections(&self) -> String {
        "[gateway]\nport = 0\n".into()
    }

    fn on_connected(&self, home: &Home) {
        let url = || {
            home.json("status")["gateway"]["url"]
                .as_str()
                .map(String::from)
        };
        let url = wait_for(|| "the gateway".into(), url);
        self.state().hook = format!("{}/whatsapp", url.trim_end_matches('/'));
    }

    fn id(&self, who: Person) -> String {
        format!(
            "{}{}",
            if who == Person::Owner { "+" } else { "" },
            address(who)
        )
    }

    fn say(&self, said: UserMessage) {
        self.say_with(&said, json!({}));
    }

    fn repeat(&self) {
        let state = self.state();
        let (hook, body) = (state.hook.clone(), state.last.clone());
        drop(state);
        notify(&hook, &body);
    }

    fn press(&self, who: Person, _: usize, data: &str) {
        let press =
            json!({"type": "button_reply", "button_reply": {"id": data, "title": "Approve"}});
        self.say_with(
            &UserMessage::direct(who, ""),
            json!({"type": "interactive", "interactive": press}),
        );
    }
}
