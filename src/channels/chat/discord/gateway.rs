//! One connection to Discord's gateway. The hazards: a connection that is open and deaf, a resume that is refused for
//! ever, and so many fresh logins in a day that Discord resets the token.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::{Discord, decode};
use crate::base::clock::Moment;
use crate::channels::chat::api::{self, id, text};
use crate::channels::chat::{ChatError, ChatInbox, catch_up};
use crate::net::client::Body;
use crate::net::websocket::{Socket, SocketEvent};

const DISPATCH: u64 = 0;
const HEARTBEAT: u64 = 1;
const IDENTIFY: u64 = 2;
const RESUME: u64 = 6;
const RECONNECT: u64 = 7;
const INVALID_SESSION: u64 = 9;
const HELLO: u64 = 10;
const HEARTBEAT_ACK: u64 = 11;

/// The events that we ask for: messages in servers and in private. Those about the servers themselves are left out, as
/// they can take megabytes.
const INTENTS: u32 = 1 << 9 | 1 << 12;
const MESSAGE_CONTENT: u32 = 1 << 15;

const MOST_RESUMES: u8 = 3;
/// So many of the day's logins are never used, since Discord resets the token of a bot that runs out of them.
const LOGINS_IN_RESERVE: u64 = 1;
const HELLO_WITHIN: Duration = Duration::from_secs(20);
const READY_WITHIN: Duration = Duration::from_secs(60);

/// What is needed to resume a session on a new connection, and so to get the events that were missed.
pub struct DiscordSession {
    id: String,
    url: String,
    /// The bot's user id.
    me: String,
    /// Resumes that have not succeeded, in a row.
    attempts: u8,
    /// The number of the last event that arrived.
    sequence: Json,
}

struct DiscordConnection<'a> {
    discord: &'a Discord,
    session: &'a mut Option<DiscordSession>,
    inbox: &'a ChatInbox,
    socket: Socket,
    /// When to give up on the gateway saying that it is ready. `None` once it has.
    ready_by: Option<Moment>,
}

/// Connects, resumes `session` or else logs in afresh, and delivers messages until the connection ends.
pub fn listen(
    discord: &Discord,
    session: &mut Option<DiscordSession>,
    inbox: &ChatInbox,
) -> Result<(), ChatError> {
    let url = match session {
        Some(session) if session.attempts < MOST_RESUMES => {
            session.attempts += 1;
            session.url.clone()
        }
        _ => {
            // If the call below fails too, the network was at fault, so the session gets one more try.
            if let Some(session) = session {
                session.attempts -= 1;
            }
            let url = fresh_url(discord)?;
            *session = None;
            url
        }
    };
    let url = format!("{}?v=10&encoding=json", with_path(&url));
    let authority = discord.client.server.ca_file.as_deref();
    let socket = Socket::open(&url, None, authority).map_err(ChatError::Temporary)?;
    DiscordConnection {
        discord,
        session,
        inbox,
        socket,
        ready_by: Some(Moment::now() + READY_WITHIN),
    }
    .run()
}

/// `url` without its query, and with at least `/` as its path, so that our own query can follow.
fn with_path(url: &str) -> String {
    let url = url.split('?').next().unwrap_or(url);
    format!(
        "{url}{}",
        if url.matches('/').count() > 2 {
            ""
        } else {
            "/"
        }
    )
}

/// The gateway's address for a fresh login, if today's logins are not used up.
fn fresh_url(discord: &Discord) -> Result<String, ChatError> {
    let answer = discord
        .call("GET", "/gateway/bot", &Body::default())
        .map_err(api::retry_refusal)?;
    let limit = &answer["session_start_limit"];
    if limit["remaining"]
        .as_u64()
        .is_some_and(|left| left <= LOGINS_IN_RESERVE)
    {
        let wait = api::seconds(limit["reset_after"].as_f64().unwrap_or(3.6e6) / 1000.0);
        return Err(ChatError::RetryAfter(
            wait,
            "today's logins are used up; it connects when Discord allows more".into(),
        ));
    }
    Ok(text(&answer["url"]).into())
}

impl DiscordConnection<'_> {
    fn run(&mut self) -> Result<(), ChatError> {
        let mut interval = None;
        // When the next heartbeat is due, and until then the gateway's hello.
        let mut due = Moment::now() + HELLO_WITHIN;
        let mut is_acknowledged = true;
        loop {
            let deadline = self.ready_by.map_or(due, |limit| limit.min(due));
            let event = match self
                .socket
                .receive(Some(deadline), self.inbox.closing())
                .map_err(ChatError::Temporary)?
            {
                SocketEvent::Message(event) => event,
                SocketEvent::Closed(code) => return Err(self.close_error(code)),
                SocketEvent::Nothing => {
                    let is_alive = is_acknowledged && deadline == due;
                    let Some(interval) = interval.filter(|_| is_alive) else {
                        // The socket is dropped with no close code, which leaves the session fit to resume.
                        return Err(ChatError::Temporary(
                            "the gateway has stopped answering".into(),
                        ));
                    };
                    due = Moment::now() + interval;
                    is_acknowledged = false;
                    self.send_heartbeat()?;
                    continue;
                }
            };
            match event["op"].as_u64() {
                Some(HELLO) => {
                    let every = api::seconds(
                        event["d"]["heartbeat_interval"]
                            .as_f64()
                            .unwrap_or(41_250.0)
                            .max(50.0)
                            / 1000.0,
                    );
                    interval = Some(every);
                    due = Moment::now() + every.mul_f32(fastrand::f32());
                    self.log_in()?;
                }
                Some(HEARTBEAT) => self.send_heartbeat()?,
                Some(HEARTBEAT_ACK) => is_acknowledged = true,
                Some(DISPATCH) => self.dispatch(&event),
                Some(RECONNECT) => return Ok(()),
                Some(INVALID_SESSION) => {
                    let may_resume = event["d"] == true;
                    if !may_resume {
                        *self.session = None;
                    }
                    let wait = Duration::from_millis(fastrand::u64(1000..5000));
                    return Err(ChatError::RetryAfter(
                        wait,
                        "Discord has ended the session".into(),
                    ));
                }
                _ => {}
            }
        }
    }

    fn send(&mut self, operation: u64, data: Json) -> Result<(), ChatError> {
        self.socket
            .send(&json!({"op": operation, "d": data}))
            .map_err(ChatError::Temporary)
    }

    fn send_heartbeat(&mut self) -> Result<(), ChatError> {
        self.send(
            HEARTBEAT,
            self.session
                .as_ref()
                .map(|session| session.sequence.clone())
                .into(),
        )
    }

    fn log_in(&mut self) -> Result<(), ChatError> {
        let token = self.discord.token.expose();
        if let Some(DiscordSession { id, sequence, .. }) = &self.session {
            return self.send(
                RESUME,
                json!({"token": token, "session_id": id, "seq": sequence}),
            );
        }
        let intents = INTENTS
            | if self.discord.reads_all {
                MESSAGE_CONTENT
            } else {
                0
            };
        let properties = json!({"os": "linux", "browser": "pinward", "device": "pinward"});
        self.send(
            IDENTIFY,
            json!({"token": token, "intents": intents, "properties": properties}),
        )
    }

    fn dispatch(&mut self, event: &Json) {
        let (kind, data) = (text(&event["t"]), &event["d"]);
        if kind == "READY" {
            *self.session = Some(DiscordSession {
                id: text(&data["session_id"]).into(),
                url: text(&data["resume_gateway_url"]).into(),
                me: id(&data["user"]["id"]).unwrap_or_default(),
                attempts: 0,
                sequence: Json::Null,
            });
        }
        let Some(session) = &mut self.session else {
            return;
        };
        if event["s"].is_number() {
            session.sequence = event["s"].clone();
        }
        let message = match kind {
            "READY" | "RESUMED" => {
                session.attempts = 0;
                self.ready_by = None;
                if kind == "READY" {
                    self.discord.catch_up(&session.me, self.inbox);
                }
                self.inbox.connected();
                let offered = id(&data["application"]["id"])
                    .map(|application| self.discord.register_menu(&application));
                if let Some(Err(error)) = offered {
                    let (name, why) = (self.inbox.name(), error.text());
                    log::warn!(
                        "{name}: no slash commands were registered, so /estop needs a mention in a server: {why}"
                    );
                }
                return;
            }
            "MESSAGE_CREATE" => decode::message(data, &session.me, &self.discord.client),
            "INTERACTION_CREATE" => decode::interaction(data),
            _ => None,
        };
        match (message, decode::sent_at(data)) {
            (Some(message), Some(sent)) => catch_up::deliver(self.inbox, sent, message),
            (Some(message), None) => drop(self.inbox.deliver(message)),
            (None, _) => {}
        }
    }

    /// What it means that the gateway closed the connection with `code`.
    fn close_error(&mut self, code: Option<u16>) -> ChatError {
        let Some(code) = code else {
            return ChatError::Temporary("the gateway closed the connection".into());
        };
        let remedy = match code {
            4004 => "the token was refused; correct it, then reload",
            4014 => {
                "mention_only = false needs the Message Content intent; turn it on in the developer portal, then restart"
            }
            4010 | 4011 => "the bot is in too many servers; give Pinward a bot of its own",
            4012 | 4013 => "it no longer accepts this version of its API; upgrade Pinward",
            _ => {
                // These rule out a resume: not logged in, a wrong sequence number, and a session that has timed out.
                if matches!(code, 4003 | 4007 | 4009) {
                    *self.session = None;
                }
                return ChatError::Temporary(format!(
                    "the gateway closed the connection with code {code}"
                ));
            }
        };
        ChatError::Refused(format!(
            "the gateway closed for good with code {code}: {remedy}"
        ))
    }
}
