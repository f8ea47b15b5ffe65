//! Mattermost: posts arrive over its WebSocket, and go out by its REST API. Its buttons need a public address, so
//! approvals are typed.

mod decode;
#[cfg(test)]
mod fuzz;

use std::sync::OnceLock;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::api::{self, id, list, text};
use super::catch_up::{self, CatchUp, HistoryEntry, PAGE};
use super::{
    Adapter, Attachment, Capabilities, ChatError, ChatInbox, ChatLocation, ChatService, MAX_AGE,
    OutgoingFile,
};
use crate::config::{ConfigError, Home, Secret, Section};
use crate::net::client::{ApiResponse, Body, Client};
use crate::net::websocket::{Socket, SocketEvent};
use decode::{decode, entry};

pub const SERVICE: ChatService = ChatService {
    name: "mattermost",
    keys: &["token", "url", "ca_file"],
    user: api::opaque_user,
    max_age: MAX_AGE,
    open,
};

struct Mattermost {
    token: Secret,
    client: Client,
    /// Known after the first connection.
    me: OnceLock<BotUser>,
}

/// The bot's own account.
struct BotUser {
    id: String,
    /// `@name`, in lower case.
    handle: String,
}

fn open(keys: &Section, home: &Home) -> Result<Box<dyn Adapter>, ConfigError> {
    let mut server = api::server(keys, home, None)?;
    server.address.path = format!("{}/api/v4", server.address.path.trim_end_matches("/api/v4"));
    let token = api::token(
        keys,
        "token",
        "the bot's entry under Integrations, Bot Accounts",
    )?;
    Ok(Box::new(Mattermost {
        token,
        client: Client::new(server),
        me: OnceLock::new(),
    }))
}

/// A model's words must not ping a whole channel. The API has no switch for that, so a zero-width space goes after the `@`.
fn without_broadcasts(words: &str) -> String {
    let is_broadcast = |rest: &str| {
        ["all", "here", "channel"].iter().any(|name| {
            rest.get(..name.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(name))
        })
    };
    let mut pieces = words.split('@');
    let first = pieces.next().unwrap_or_default().to_string();
    pieces.fold(first, |done, rest| {
        done + if is_broadcast(rest) { "@\u{200b}" } else { "@" } + rest
    })
}

impl Mattermost {
    fn exchange(&self, method: &str, path: &str, body: &Body) -> Result<ApiResponse, ChatError> {
        let answer = self.client.call(
            method,
            path,
            &[("authorization", &api::bearer(&self.token))],
            body,
        )?;
        match answer.status {
            200..=299 => Ok(answer),
            _ => Err(api::status_error(&answer, text(&answer.json()["message"]))),
        }
    }

    /// Returns the `id` of what the call has made or changed.
    fn call(&self, method: &str, path: &str, body: &Json) -> Result<String, ChatError> {
        Ok(id(&self.exchange(method, path, &Body::json(body))?.json()["id"]).unwrap_or_default())
    }

    /// Asks who the bot is. That is done for each connection, as the answer also tells whether the token is good, and the server's time.
    fn identify(&self) -> Result<&BotUser, ChatError> {
        let user = self
            .exchange("GET", "/users/me", &Body::default())
            .map_err(api::retry_refusal)?
            .json();
        let id = id(&user["id"]).ok_or(ChatError::Temporary(
            "that is no Mattermost server; check url".into(),
        ))?;
        Ok(self.me.get_or_init(|| BotUser {
            id,
            handle: format!("@{}", text(&user["username"]).to_lowercase()),
        }))
    }

    fn me(&self) -> Result<&str, ChatError> {
        self.me
            .get()
            .map_or_else(|| self.identify(), Ok)
            .map(|me| me.id.as_str())
    }

    /// Looks through the channels in which something was posted while the socket was closed.
    fn search(&self, me: &BotUser, missed: &mut CatchUp) -> Result<(), ChatError> {
        let get = |path: &str| {
            self.exchange("GET", path, &Body::default())
                .map(|answer| answer.json())
        };
        for channel in list(&get("/users/me/channels")?) {
            let has_news = missed.is_new(Duration::from_millis(
                channel["last_post_at"].as_u64().unwrap_or(0),
            ));
            let Some(chat) = id(&channel["id"]).filter(|_| has_news) else {
                continue;
            };
            let mut number = 0;
            missed.read(&mut || {
                let page = get(&format!(
                    "/channels/{chat}/posts?page={number}&per_page={PAGE}"
                ))?;
                number += 1;
                let posts = list(&page["order"])
                    .iter()
                    .map(|post| &page["posts"][text(post)]);
                Ok(posts
                    .map(|post| entry(post, &channel["type"], me, &self.client))
                    .collect())
            })?;
        }
        Ok(())
    }

    fn post(&self, to: &ChatLocation, mut post: Json) -> Result<String, ChatError> {
        post["channel_id"] = to.chat.as_str().into();
        post["root_id"] = to.thread.clone().unwrap_or_default().into();
        self.call("POST", "/posts", &post)
    }
}

impl Adapter for Mattermost {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            longest: 4000,
            // An `@` may be given a zero-width space.
            width: |c| if c == '@' { 2 } else { c.len_utf16() },
            markdown: true,
            edits: true,
            typing: Some(Duration::from_secs(4)),
            largest_file: 100_000_000,
            ..Capabilities::PLAIN
        }
    }

    fn listen(&self, inbox: &ChatInbox) -> Result<(), ChatError> {
        let (me, server) = (self.identify()?, &self.client.server);
        let url = format!("{}/websocket", server.address).replacen("http", "ws", 1);
        let mut socket = Socket::open(&url, Some(self.token.expose()), server.ca_file.as_deref())
            .map_err(ChatError::Temporary)?;
        while let SocketEvent::Message(event) = socket
            .receive(None, inbox.closing())
            .map_err(ChatError::Temporary)?
        {
            match text(&event["event"]) {
                "hello" => {
                    let mut missed = CatchUp::new(inbox, self.client.age(Duration::ZERO));
                    let search = self.search(me, &mut missed);
                    missed.deliver(search);
                    inbox.connected();
                }
                "posted" => {
                    if let Some(HistoryEntry {
                        sent,
                        message: Some(message),
                        ..
                    }) = decode(&event["data"], me, &self.client)
                    {
                        catch_up::deliver(inbox, sent, message);
                    }
                }
                _ => {}
            }
        }
        Err(ChatError::Temporary(
            "the server closed the connection".into(),
        ))
    }

    fn check(&self) -> Option<Result<String, ChatError>> {
        Some(self.identify().map(|me| me.handle.clone()))
    }

    fn send(&self, to: &ChatLocation, text: &str, _: Option<&str>) -> Result<String, ChatError> {
        self.post(to, json!({"message": without_broadcasts(text)}))
    }

    fn edit(
        &self,
        _: &ChatLocation,
        id: &str,
        text: &str,
        _: Option<&str>,
    ) -> Result<(), ChatError> {
        self.call(
            "PUT",
            &format!("/posts/{id}/patch"),
            &json!({"message": without_broadcasts(text)}),
        )
        .map(drop)
    }

    fn show_typing(&self, at: &ChatLocation) -> Result<(), ChatError> {
        let place =
            json!({"channel_id": at.chat, "parent_id": at.thread.as_deref().unwrap_or_default()});
        self.call("POST", &format!("/users/{}/typing", self.me()?), &place)
            .map(drop)
    }

    fn send_file(&self, to: &ChatLocation, file: &OutgoingFile) -> Result<(), ChatError> {
        let body = Body::upload(
            &[("channel_id", &to.chat)],
            "files",
            &file.name,
            &file.mime,
            &file.content,
        );
        let uploaded = self.exchange("POST", "/files", &body)?.json();
        self.post(
            to,
            json!({"message": "", "file_ids": [uploaded["file_infos"][0]["id"]]}),
        )
        .map(drop)
    }

    fn direct_chat(&self, user: &str) -> Result<String, ChatError> {
        self.call("POST", "/channels/direct", &json!([self.me()?, user]))
    }

    fn fetch(&self, attachment: &Attachment) -> Result<Vec<u8>, ChatError> {
        Ok(self
            .exchange(
                "GET",
                &format!("/files/{}", attachment.handle),
                &Body::default(),
            )?
            .bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nobody_is_pinged_in_bulk() {
        assert_eq!(
            without_broadcasts("@ALL, ask @ann @ü @"),
            "@\u{200b}ALL, ask @ann @ü @"
        );
    }
}
