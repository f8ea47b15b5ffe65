//! What the adapters have in common: their keys in the config, reading a service's JSON, and what a status code means.

use std::time::Duration;

use serde_json::Value as Json;

use super::{Attachment, ChatError};
use crate::base::secrets::scrub;
use crate::base::text::{one_line, shorten};
use crate::config::{ConfigError, Home, Secret, Section};
use crate::net::address::Address;
use crate::net::client::{ApiResponse, Client};
use crate::net::http::{HttpError, Server};

const TIMEOUT: Duration = Duration::from_secs(15);
/// A token seldom starts working again, and services ban an address that keeps trying.
pub const AFTER_BAD_TOKEN: Duration = Duration::from_secs(300);
const LONGEST_WAIT: Duration = Duration::from_secs(86_400);
/// The commands for a service's menu: the name, what it does, and what may follow it.
pub const MENU: [(&str, &str, Option<&str>); 7] = [
    ("devices", "Every device and its state", None),
    ("stop", "Interrupt the reply", None),
    ("estop", "Emergency stop", Some("resume, to lift it")),
    (
        "clear",
        "Forget this conversation",
        Some("all, to delete it too"),
    ),
    (
        "model",
        "Show or choose the model",
        Some("The model's name"),
    ),
    ("tools", "What a model can do for you", None),
    ("help", "What you can say", None),
];

/// Reads `url` and `ca_file`. A service that people host themselves has no `usual` address, whose path
/// otherwise completes a `url` that has none.
pub fn server(keys: &Section, home: &Home, usual: Option<&str>) -> Result<Server, ConfigError> {
    let example = usual.unwrap_or("https://chat.example.org");
    let url = keys.text("url")?.or(usual);
    let url = url.ok_or_else(|| {
        keys.error(
            "url",
            format!("is missing; add the server's, like \"{example}\""),
        )
    })?;
    let parse = |url: &str| {
        Address::parse(url.trim(), &["https", "http"], example)
            .map_err(|why| keys.error("url", why))
    };
    let mut address = parse(url)?;
    if address.path.is_empty() {
        address.path = parse(example)?.path;
    }
    Ok(Server {
        address,
        ca_file: keys.text("ca_file")?.map(|path| home.file(path)),
        timeout: TIMEOUT,
    })
}

/// `source` completes "get it from ...".
pub fn token(keys: &Section, key: &str, source: &str) -> Result<Secret, ConfigError> {
    let text = keys.text(key)?.unwrap_or_default().trim();
    // It goes into a header or a path as it is.
    if text.contains(|c: char| !c.is_ascii_graphic() || "/?#\"<>".contains(c)) {
        return Err(keys.error(
            key,
            format!("has a character that no token has; copy it again from {source}"),
        ));
    }
    Secret::new(text).ok_or_else(|| keys.error(key, format!("is missing; get it from {source}")))
}

pub fn bearer(token: &Secret) -> String {
    format!("Bearer {}", token.expose())
}

/// For services that number their users.
pub fn numeric_user(id: &str) -> Result<String, String> {
    match !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_digit()) {
        true => Ok(id.into()),
        false => {
            Err("is not a user's number; write to the bot, and the daemon's log gives yours".into())
        }
    }
}

/// For services whose ids are letters and digits. A name can be changed, and then taken by somebody else.
pub fn opaque_user(id: &str) -> Result<String, String> {
    match id
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    {
        true => Ok(id.into()),
        false => Err(
            "is a name, and not a user's id; write to the bot, and the daemon's log gives yours"
                .into(),
        ),
    }
}

/// An id in a service's JSON, whether it is a number or a string there. It holds no space, as a conversation's name is
/// made of ids with spaces between.
pub fn id(value: &Json) -> Option<String> {
    let text = value
        .as_str()
        .map(String::from)
        .or_else(|| value.as_i64().map(|number| number.to_string()));
    text.filter(|text| {
        !text.is_empty() && !text.contains(|c: char| c.is_whitespace() || c.is_control())
    })
}

/// Of the ids that a service gives for one person, the one on an allowlist, or else the first.
pub fn listed(ids: &[&Json], admits: &dyn Fn(&str) -> bool) -> Option<String> {
    let mut ids = ids.iter().filter_map(|value| id(value));
    ids.clone().find(|id| admits(id)).or_else(|| ids.next())
}

pub fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Json) -> &[Json] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// `name` and `handle` are the keys that each of `files` has those under.
pub fn attachments(files: &Json, name: &str, handle: &str) -> Vec<Attachment> {
    let attachment = |file: &Json| Attachment {
        name: text(&file[name]).into(),
        bytes: file["size"].as_u64().unwrap_or(0),
        handle: text(&file[handle]).into(),
    };
    list(files).iter().map(attachment).collect()
}

/// What stands before and after each `handle` in `words`, whatever its case there.
pub fn around<'a>(words: &'a str, handle: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    words.match_indices('@').filter_map(move |(at, _)| {
        let (before, rest) = words.split_at_checked(at)?;
        let (name, after) = rest.split_at_checked(handle.len())?;
        name.eq_ignore_ascii_case(handle).then_some((before, after))
    })
}

/// A server's own words, fit for the log.
pub fn reason(text: &str) -> String {
    one_line(&shorten(&scrub(text), 200))
}

/// A wait that a service has asked for.
pub fn seconds(number: f64) -> Duration {
    Duration::try_from_secs_f64(number)
        .unwrap_or_default()
        .min(LONGEST_WAIT)
}

impl From<HttpError> for ChatError {
    fn from(error: HttpError) -> Self {
        Self::Temporary(match error {
            HttpError::Unreachable(why) => {
                format!("the server cannot be reached ({why}); check the network")
            }
            HttpError::TimedOut => "the server does not answer; check the network".into(),
            HttpError::Broken(why) => format!("the connection broke ({why})"),
            HttpError::Tls(why) => why,
            HttpError::Cancelled => "the channel is closing".into(),
        })
    }
}

/// What an answer that is no success means. `words` are the service's.
pub fn fault(answer: &ApiResponse, words: &str) -> ChatError {
    let reason = reason(format!("HTTP {} {words}", answer.status).trim_end());
    match answer.status {
        401 => ChatError::RetryAfter(
            AFTER_BAD_TOKEN,
            format!("the token was refused ({reason}); correct it, then reload"),
        ),
        429 => {
            let asked = answer
                .header("retry-after")
                .and_then(|wait| wait.parse().ok());
            ChatError::RetryAfter(
                seconds(asked.unwrap_or(5.0)),
                format!("the rate limit was reached ({reason})"),
            )
        }
        // A proxy or a firewall speaks, and not the service, so the message may be sound.
        403 | 404 if answer.json().is_null() => {
            ChatError::Temporary(format!("something else answered ({reason}); check url"))
        }
        400..=407 | 409..=499 => ChatError::Refused(reason),
        _ => ChatError::Temporary(format!("the server gave no usable answer ({reason})")),
    }
}

/// For a call that connects. A wrong `url`, a proxy or a captive portal refuses it, and may not do so for ever.
pub fn keep_trying(fault: ChatError) -> ChatError {
    match fault {
        ChatError::Refused(reason) => ChatError::Temporary(format!(
            "the server refused ({reason}); check url and the token"
        )),
        other => other,
    }
}

/// A client and a path for a `url` that the service has named, if that is on its own server or within `domains`.
pub fn beside(own: &Client, url: &str, domains: &[&str]) -> Result<(Client, String), ChatError> {
    let (origin, path) = url
        .match_indices('/')
        .nth(2)
        .map_or((url, "/"), |(at, _)| url.split_at(at));
    let is_trusted = |address: &Address| {
        let (home, is_within) = (&own.server.address, |domain| {
            address.host.ends_with(&format!(".{domain}"))
        });
        (&address.scheme, &address.host) == (&home.scheme, &home.host)
            || address.scheme == "https" && domains.iter().any(is_within)
    };
    let address = Address::parse(origin, &["https", "http"], "")
        .ok()
        .filter(is_trusted);
    let address = address.ok_or(ChatError::Refused("it is kept outside the service".into()))?;
    Ok((
        Client::new(Server {
            address,
            ..own.server.clone()
        }),
        path.into(),
    ))
}

/// The body of a success.
pub fn content(answer: ApiResponse) -> Result<Vec<u8>, ChatError> {
    if answer.status == 200 {
        Ok(answer.bytes)
    } else {
        Err(fault(&answer, ""))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_id_cannot_pass_for_a_conversation() {
        assert_eq!(
            [json!(-5), json!("+mpi/E=")].map(|value| id(&value).unwrap()),
            ["-5", "+mpi/E="]
        );
        assert_eq!(
            [json!("11 in 5"), json!("11\n"), json!(""), json!(1.5)].map(|value| id(&value)),
            [const { None }; 4]
        );
    }
}
