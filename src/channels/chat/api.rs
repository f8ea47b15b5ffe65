//! What the adapters have in common: their keys in the config, reading a service's JSON, and what a status code means.

use std::time::Duration;

use serde_json::Value as Json;

use super::{Attachment, ChatError};
use crate::base::secrets::scrub;
use crate::base::text::{one_line, shorten};
use crate::config::{ConfigError, Home, Secret, Section};
use crate::messages::chat::AttachmentProblem;
use crate::net::address::Address;
use crate::net::client::{ApiResponse, Client};
use crate::net::http::Server;

const TIMEOUT: Duration = Duration::from_secs(15);
/// The wait after a refused login. A token seldom starts working again, and services ban an address that keeps trying.
pub const AFTER_BAD_TOKEN: Duration = Duration::from_secs(300);
const LONGEST_WAIT: Duration = Duration::from_secs(86_400);

/// Reads `url` and `ca_file`. `usual` is the default address, and its path is added to a `url` that has none. A service
/// that people host themselves has no such default.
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

/// Reads the token under `key`. For the error, `source` completes "get it from ...".
pub fn token(keys: &Section, key: &str, source: &str) -> Result<Secret, ConfigError> {
    let text = keys.text(key)?.unwrap_or_default().trim();
    // A token goes into a header or a path unescaped.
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

/// Checks an id in an allowlist, for services that number their users.
pub fn numeric_user(id: &str) -> Result<String, String> {
    if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(
            "is not a user's number; write to the bot, and the daemon's log gives yours".into(),
        );
    }
    Ok(id.into())
}

/// Checks an id in an allowlist, for services whose ids are letters and digits. A user's name is not accepted, since it
/// can be changed, and then taken by somebody else.
pub fn opaque_user(id: &str) -> Result<String, String> {
    if !id
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    {
        return Err(
            "is a name, and not a user's id; write to the bot, and the daemon's log gives yours"
                .into(),
        );
    }
    Ok(id.into())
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
pub fn preferred_id(ids: &[&Json], admits: &dyn Fn(&str) -> bool) -> Option<String> {
    let mut ids = ids.iter().filter_map(|value| id(value));
    ids.clone().find(|id| admits(id)).or_else(|| ids.next())
}

/// A JSON string, or an empty one for any other value.
pub fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_default()
}

/// A JSON array, or an empty one for any other value.
pub fn list(value: &Json) -> &[Json] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Decodes a list of files. `name` and `handle` are the service's keys for those two fields.
pub fn attachments(files: &Json, name: &str, handle: &str) -> Vec<Attachment> {
    let attachment = |file: &Json| Attachment {
        name: text(&file[name]).into(),
        bytes: file["size"].as_u64().unwrap_or(0),
        handle: text(&file[handle]).into(),
    };
    list(files).iter().map(attachment).collect()
}

/// The text before and after each place where `words` hold `handle`, like `@pinward`, in upper or lower case.
pub fn split_at_mentions<'a>(
    words: &'a str,
    handle: &'a str,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    words.match_indices('@').filter_map(move |(at, _)| {
        let (before, rest) = words.split_at_checked(at)?;
        let (name, after) = rest.split_at_checked(handle.len())?;
        name.eq_ignore_ascii_case(handle).then_some((before, after))
    })
}

/// Makes a server's own words fit for the log: one short line, with no secret.
pub fn loggable(text: &str) -> String {
    one_line(&shorten(&scrub(text), 200))
}

/// A wait that a service has asked for.
pub fn seconds(number: f64) -> Duration {
    Duration::try_from_secs_f64(number)
        .unwrap_or_default()
        .min(LONGEST_WAIT)
}

/// The error for a response whose status is no success. `words` are the service's own explanation.
pub fn status_error(answer: &ApiResponse, words: &str) -> ChatError {
    let reason = loggable(format!("HTTP {} {words}", answer.status).trim_end());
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
        // With no JSON this comes from a proxy or a firewall, so the service itself may yet accept the message.
        403 | 404 if answer.json().is_null() => {
            ChatError::Temporary(format!("something else answered ({reason}); check url"))
        }
        400..=407 | 409..=499 => ChatError::Refused(reason),
        _ => ChatError::Temporary(format!("the server gave no usable answer ({reason})")),
    }
}

/// Makes a refusal temporary, for a call that connects. Such a refusal comes from a wrong `url`, a proxy or a captive
/// portal, and may pass.
pub fn retry_refusal(error: ChatError) -> ChatError {
    match error {
        ChatError::Refused(reason) => ChatError::Temporary(format!(
            "the server refused ({reason}); check url and the token"
        )),
        other => other,
    }
}

/// A client and a path for a `url` that the service has named. It must be on the service's own server or within
/// `domains`, so that a message cannot make us fetch from anywhere else.
pub fn client_for_url(
    own: &Client,
    url: &str,
    domains: &[&str],
) -> Result<(Client, String), ChatError> {
    let (origin, path) = url
        .match_indices('/')
        .nth(2)
        .map_or((url, "/"), |(at, _)| url.split_at(at));
    let is_trusted = |address: &Address| {
        let server = &own.server.address;
        let is_own = address.scheme == server.scheme && address.host == server.host;
        let is_within = |domain| address.host.ends_with(&format!(".{domain}"));
        is_own || address.scheme == "https" && domains.iter().any(is_within)
    };
    let address = Address::parse(origin, &["https", "http"], "")
        .ok()
        .filter(is_trusted);
    let address = address.ok_or(AttachmentProblem::OutsideService)?;
    Ok((
        Client::new(Server {
            address,
            ..own.server.clone()
        }),
        path.into(),
    ))
}

/// The body of a response, if that is a success.
pub fn content(answer: ApiResponse) -> Result<Vec<u8>, ChatError> {
    if answer.status == 200 {
        Ok(answer.bytes)
    } else {
        Err(status_error(&answer, ""))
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
