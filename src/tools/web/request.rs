//! `web_fetch`, which reads a page as text, and `http_request`, which talks to an API.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::known;
use super::visit::{LARGEST_PAGE, Settings, is_read};
use crate::base::message::{Arguments, ToolSpec};
use crate::base::secrets::scrub;
use crate::base::text::{json_text, quoted, truncate};
use crate::net::fetch::{Fetch, Head};
use crate::net::html;
use crate::net::url::Url;
use crate::policy::{Role, Sender};
use crate::tools::{Mistake, Need, RequestContext, Tool, is_unused, only, required};

const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
/// These say where a request goes and where it ends, so with them one request could carry another.
const OUR_HEADERS: [&str; 6] = [
    "host",
    "content-length",
    "transfer-encoding",
    "connection",
    "upgrade",
    "expect",
];
const MOST_DOMAINS_NAMED: usize = 10;
/// A page that declares one of these, and is not UTF-8, is nearly always in Windows-1252.
const WESTERN: [&str; 6] = [
    "iso-8859-1",
    "iso-8859-15",
    "latin1",
    "windows-1252",
    "us-ascii",
    "utf-8",
];

impl Settings {
    fn describe(&self, purpose: &str) -> String {
        match self.reach.domains() {
            domains if domains.len() > MOST_DOMAINS_NAMED || domains.iter().any(|it| it == "*") => {
                purpose.into()
            }
            domains => format!("{purpose} Only on: {}.", domains.join(", ")),
        }
    }

    fn request(
        &self,
        arguments: &Arguments,
        context: &mut RequestContext,
    ) -> Result<Fetch, Mistake> {
        let url = Url::parse(&required(arguments, "url")?)
            .map_err(|why| Mistake::Invalid(format!("the url {why}")))?;
        self.reach
            .check_domain(&url)
            .map_err(|why| context.refuse(format!("Nothing was fetched: {why}")))?;
        Ok(Fetch::get(url, self.timeout))
    }

    /// `max_chars` characters from `start`, marked as untrusted, and then whether there is more.
    fn excerpt(
        &self,
        text: &str,
        start: usize,
        fetch: &Fetch,
        context: &mut RequestContext,
    ) -> (String, Option<usize>) {
        let text = scrub(text);
        let mut rest = text.chars().skip(start);
        let part: String = rest.by_ref().take(self.max_chars).collect();
        known::note(&part);
        let next = rest.next().map(|_| start + self.max_chars);
        (
            context.untrusted(&format!("a page of {}", fetch.url.origin.host), &part),
            next,
        )
    }
}

/// Asks for a read. After untrusted content it waits for a yes, if the model has put words of its own in the request.
fn permit_read(
    deed: String,
    url: &Url,
    headers: &str,
    context: &mut RequestContext,
) -> Result<(), Mistake> {
    let is_copied = headers.is_empty() && known::is_known(url, &context.own_words);
    let need = Need::read(deed);
    context.permit(if is_copied {
        need
    } else {
        need.steering()
            .showing(format!("{url}\n{headers}").trim_end())
    })?;
    known::note(&url.to_string());
    Ok(())
}

/// The name of the character set that a header or the start of a page declares.
fn declared_charset(kind: &str, bytes: &[u8]) -> Option<String> {
    let start = format!(
        "{kind} {}",
        String::from_utf8_lossy(bytes.get(..1024).unwrap_or(bytes))
    )
    .to_lowercase();
    let name = start
        .split_once("charset=")
        .or(start.split_once("encoding="))?
        .1
        .trim_start_matches(['"', '\'']);
    Some(
        truncate(
            name.split(|letter: char| !letter.is_ascii_alphanumeric() && !"-_".contains(letter))
                .next()?,
            40,
        )
        .into(),
    )
}

/// Windows-1252 is Latin-1 with these for the bytes from 128.
fn western_letter(byte: u8) -> char {
    let extras = "€ ‚ƒ„…†‡ˆ‰Š‹Œ Ž  ‘’“”•–—˜™š›œ žŸ";
    byte.checked_sub(128)
        .and_then(|at| extras.chars().nth(at.into()))
        .unwrap_or(byte.into())
}

fn decode(head: &Head, bytes: &[u8]) -> Result<String, String> {
    let kind = head.header("content-type").to_lowercase();
    let is_text = kind.is_empty()
        || ["text/", "json", "xml", "javascript", "yaml"]
            .iter()
            .any(|it| kind.contains(it));
    let is_packed = !matches!(head.header("content-encoding").as_str(), "" | "identity");
    let is_utf8 = std::str::from_utf8(bytes)
        .err()
        .is_none_or(|error| error.error_len().is_none());
    if is_packed || bytes.contains(&0) || !is_text && !is_utf8 || bytes.starts_with(b"%PDF") {
        return Err("the answer is not text, so it cannot be read".into());
    }
    Ok(
        match declared_charset(&kind, bytes).filter(|name| !WESTERN.contains(&name.as_str())) {
            _ if is_utf8 || kind.contains("utf-8") => String::from_utf8_lossy(bytes).into(),
            None => bytes.iter().copied().map(western_letter).collect(),
            // Read as Latin-1, its letters would come out as other letters.
            Some(name) => {
                let ascii: String = bytes
                    .iter()
                    .map(|&byte| {
                        if byte.is_ascii() {
                            byte.into()
                        } else {
                            '\u{fffd}'
                        }
                    })
                    .collect();
                format!(
                    "(This is in {name}, of which only the ASCII letters can be read.)\n{ascii}"
                )
            }
        },
    )
}

fn is_html(head: &Head, text: &str) -> bool {
    let opening = truncate(text.trim_start(), 14).to_lowercase();
    head.header("content-type").to_lowercase().contains("html")
        || opening == "<!doctype html"
        || opening.starts_with("<html")
}

pub struct Page(pub Arc<Settings>);

impl Tool for Page {
    fn spec(&self) -> ToolSpec {
        let properties = json!({"url": {"type": "string"}, "start": {"type": "integer", "description": "To read on."}});
        ToolSpec::new(
            "web_fetch",
            &self.0.describe("Read a web page as text."),
            properties,
            &["url"],
        )
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        sender.role >= Role::Member
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        let start = arguments
            .get("start")
            .and_then(|start| json_text(start).parse().ok())
            .unwrap_or(0);
        let mut fetch = self
            .0
            .request(arguments, context)?
            .with("accept", "text/html, text/*, */*;q=0.5");
        permit_read(
            format!("Reading a page of {}", fetch.url.origin.host),
            &fetch.url,
            "",
            context,
        )?;
        let page = self
            .0
            .visit(&mut fetch, context)?
            .and_then(|(head, bytes)| match head.is_success() {
                true => Ok((decode(&head, &bytes)?, head, bytes.len() == LARGEST_PAGE)),
                false => Err(format!(
                    "{} answered with HTTP status {}",
                    fetch.url.origin, head.status
                )),
            });
        let (mut text, head, is_cut) = match page {
            Ok(page) => page,
            Err(why) => return Ok(format!("Failed: {why}")),
        };
        if is_html(&head, &text) {
            text = html::to_text(&text, Some(&fetch.url), &|url| {
                self.0.reach.check_domain(url).is_ok()
            });
        }
        Ok(match self.0.excerpt(&text, start, &fetch, context) {
            (text, Some(next)) => {
                format!("{text}\nThere is more; to read on, call again with start = {next}.")
            }
            (text, None) if is_cut => {
                format!("{text}\nThe page goes on, but only its first MiB is read.")
            }
            (text, None) => text,
        })
    }
}

pub struct Http(pub Arc<Settings>);

fn headers(given: Option<&Json>) -> Result<Vec<(String, String)>, String> {
    let Some(given) = given.filter(|given| !is_unused(given)) else {
        return Ok(Vec::new());
    };
    let object: Arguments =
        serde_json::from_str(&json_text(given)).map_err(|_| "headers must be an object")?;
    let check = |(name, value): (&String, &Json)| {
        let (name, value) = (name.to_lowercase(), json_text(value));
        let is_token = !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        match is_token
            && !OUR_HEADERS.contains(&name.as_str())
            && value.chars().all(|c| matches!(c, ' '..='~'))
        {
            true => Ok((name, value)),
            false => Err(format!(
                "the header {} cannot be sent; leave it out",
                quoted(&name)
            )),
        }
    };
    object.iter().map(check).collect()
}

impl Tool for Http {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "url": {"type": "string"},
            "method": {"type": "string", "enum": METHODS},
            "headers": {"type": "object"},
            "body": {"type": "string"},
        });
        ToolSpec::new(
            "http_request",
            &self.0.describe("Call a web API."),
            properties,
            &["url"],
        )
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        sender.role >= Role::Member
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        only(arguments, &["url", "method", "headers", "body"]).map_err(Mistake::Invalid)?;
        let given = |name| {
            arguments
                .get(name)
                .filter(|value| !value.is_null() && *value != "")
                .map(json_text)
        };
        let (method, body) = (
            given("method")
                .unwrap_or("GET".into())
                .trim()
                .to_uppercase(),
            given("body"),
        );
        if !METHODS.contains(&method.as_str()) || body.is_some() && is_read(&method) {
            return Err(Mistake::Invalid(
                "the method is GET or HEAD, or with a body POST, PUT, PATCH or DELETE".into(),
            ));
        }
        let headers = headers(arguments.get("headers")).map_err(Mistake::Invalid)?;
        let mut fetch = Fetch {
            method,
            headers,
            ..self.0.request(arguments, context)?
        };
        let (deed, changes) = (
            format!("A {} request to {}", fetch.method, fetch.url.origin),
            !is_read(&fetch.method),
        );
        if let Some(body) = body
            .as_ref()
            .filter(|_| fetch.headers.iter().all(|(name, _)| name != "content-type"))
        {
            let is_json = serde_json::from_str::<Json>(body)
                .is_ok_and(|json| json.is_object() || json.is_array());
            fetch = fetch.with(
                "content-type",
                if is_json {
                    "application/json"
                } else {
                    "text/plain; charset=utf-8"
                },
            );
        }
        let lines: String = fetch
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\n"))
            .collect();
        if changes {
            let detail = format!(
                "{}\n{lines}{}",
                fetch.url,
                body.as_deref().unwrap_or_default()
            );
            context.permit(Need::send(&deed).steering().showing(&detail))?;
        } else {
            permit_read(deed.clone(), &fetch.url, &lines, context)?;
        }
        // Without a length, some servers refuse a POST that has no body.
        fetch.body = body.or((changes && fetch.method != "DELETE").then(String::new));
        let (head, bytes) = match self.0.visit(&mut fetch, context)? {
            Ok(answer) => answer,
            Err(why) if changes => {
                return Ok(context.failed(format!("{deed} failed, but may have arrived: {why}")));
            }
            Err(why) => return Ok(format!("Failed: {why}")),
        };
        match (
            changes,
            format!("{deed} was answered with status {}", head.status),
        ) {
            (true, text) if head.status < 400 => drop(context.did(text)),
            (true, text) => drop(context.failed(text)),
            (false, _) => {}
        }
        let shown =
            ["content-type", "location", "retry-after"].map(|name| (name, head.header(name)));
        let shown = shown
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| format!("{name}: {value}\n"));
        let body = decode(&head, &bytes).unwrap_or_else(|why| format!("({why})"));
        let (text, next) = self.0.excerpt(
            &format!("{}\n{body}", shown.collect::<String>()),
            0,
            &fetch,
            context,
        );
        Ok(format!(
            "HTTP {}\n{text}{}",
            head.status,
            if next.is_some() {
                "\nThe rest was cut off."
            } else {
                ""
            }
        ))
    }
}
