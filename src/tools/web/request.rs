//! `web_fetch`, which reads a page as text, and `http_request`, which talks to an API.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::decode::{decode, is_html};
use super::visit::{LARGEST_PAGE, WebAccess, is_read};
use crate::base::message::{Arguments, ToolSpec};
use crate::base::secrets::scrub;
use crate::base::text::{json_text, quoted};
use crate::net::fetch::Fetch;
use crate::net::html;
use crate::net::url::Url;
use crate::policy::{Role, Sender};
use crate::tools::{Need, RequestContext, Tool, ToolError, is_unused, only, required};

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

impl WebAccess {
    /// A tool's description, with the allowed domains if there are few.
    fn describe(&self, purpose: &str) -> String {
        match self.allowed_hosts.domains() {
            domains if domains.len() > MOST_DOMAINS_NAMED || domains.iter().any(|it| it == "*") => {
                purpose.into()
            }
            domains => format!("{purpose} Only on: {}.", domains.join(", ")),
        }
    }

    /// A GET of the argument `url`, if its domain is allowed.
    fn request(
        &self,
        arguments: &Arguments,
        context: &mut RequestContext,
    ) -> Result<Fetch, ToolError> {
        let url = Url::parse(&required(arguments, "url")?)
            .map_err(|why| ToolError::Invalid(format!("the url {why}")))?;
        self.allowed_hosts
            .check_domain(&url)
            .map_err(|why| context.refuse(format!("Nothing was fetched: {why}")))?;
        Ok(Fetch::get(url, self.timeout))
    }

    /// Asks for leave to read `url`. After untrusted content that takes a yes, if the model has put words of its own in
    /// the request.
    fn permit_read(
        &self,
        action: String,
        url: &Url,
        headers: &str,
        context: &mut RequestContext,
    ) -> Result<(), ToolError> {
        let is_copied = headers.is_empty() && self.known.contains(url, &context.own_words);
        let mut need = Need::read(action);
        if !is_copied {
            need = need
                .steering()
                .showing(format!("{url}\n{headers}").trim_end());
        }
        context.permit(need)?;
        self.known.note(&url.to_string());
        Ok(())
    }

    /// `max_chars` characters from `start`, marked as untrusted, and where to read on if there is more.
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
        self.known.note(&part);
        let next = rest.next().map(|_| start + self.max_chars);
        (
            context.untrusted(&format!("a page of {}", fetch.url.origin.host), &part),
            next,
        )
    }
}

/// The tool `web_fetch`.
pub struct FetchTool(pub Arc<WebAccess>);

impl Tool for FetchTool {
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

    fn run(
        &self,
        arguments: &Arguments,
        context: &mut RequestContext,
    ) -> Result<String, ToolError> {
        let start = arguments
            .get("start")
            .and_then(|start| json_text(start).parse().ok())
            .unwrap_or(0);
        let mut fetch = self
            .0
            .request(arguments, context)?
            .with("accept", "text/html, text/*, */*;q=0.5");
        self.0.permit_read(
            format!("Reading a page of {}", fetch.url.origin.host),
            &fetch.url,
            "",
            context,
        )?;
        let page = self
            .0
            .visit(&mut fetch, context)?
            .and_then(|(head, bytes)| {
                if !head.is_success() {
                    return Err(format!(
                        "{} answered with HTTP status {}",
                        fetch.url.origin, head.status
                    ));
                }
                Ok((decode(&head, &bytes)?, head, bytes.len() == LARGEST_PAGE))
            });
        let (mut text, head, is_cut) = match page {
            Ok(page) => page,
            Err(why) => return Ok(format!("Failed: {why}")),
        };
        if is_html(&head, &text) {
            text = html::to_text_with_links(&text, &|link| {
                let url = fetch.url.join(link).ok()?;
                self.0.allowed_hosts.check_domain(&url).ok()?;
                Some(url.to_string())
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

/// The tool `http_request`.
pub struct RequestTool(pub Arc<WebAccess>);

/// The headers that a model has asked for, checked.
fn headers(given: Option<&Json>) -> Result<Vec<(String, String)>, String> {
    let Some(given) = given.filter(|given| !is_unused(given)) else {
        return Ok(Vec::new());
    };
    let object: Arguments =
        serde_json::from_str(&json_text(given)).map_err(|_| "headers must be an object")?;
    let check = |(name, value): (&String, &Json)| {
        let name = name.to_lowercase();
        let value = json_text(value);
        let is_token = !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let is_printable = value.chars().all(|c| matches!(c, ' '..='~'));
        if !is_token || !is_printable || OUR_HEADERS.contains(&name.as_str()) {
            return Err(format!(
                "the header {} cannot be sent; leave it out",
                quoted(&name)
            ));
        }
        Ok((name, value))
    };
    object.iter().map(check).collect()
}

impl Tool for RequestTool {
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

    fn run(
        &self,
        arguments: &Arguments,
        context: &mut RequestContext,
    ) -> Result<String, ToolError> {
        only(arguments, &["url", "method", "headers", "body"]).map_err(ToolError::Invalid)?;
        let given = |name| {
            arguments
                .get(name)
                .filter(|value| !value.is_null() && *value != "")
                .map(json_text)
        };
        let method = given("method")
            .unwrap_or("GET".into())
            .trim()
            .to_uppercase();
        let body = given("body");
        if !METHODS.contains(&method.as_str()) || body.is_some() && is_read(&method) {
            return Err(ToolError::Invalid(
                "the method is GET or HEAD, or with a body POST, PUT, PATCH or DELETE".into(),
            ));
        }
        let headers = headers(arguments.get("headers")).map_err(ToolError::Invalid)?;
        let mut fetch = Fetch {
            method,
            headers,
            ..self.0.request(arguments, context)?
        };
        let action = format!("A {} request to {}", fetch.method, fetch.url.origin);
        let changes = !is_read(&fetch.method);
        let has_type = fetch.headers.iter().any(|(name, _)| name == "content-type");
        if !has_type && let Some(body) = &body {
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
            context.permit(Need::send(&action).steering().showing(&detail))?;
        } else {
            self.0
                .permit_read(action.clone(), &fetch.url, &lines, context)?;
        }
        // Without a length, some servers refuse a POST that has no body.
        fetch.body = body.or((changes && fetch.method != "DELETE").then(String::new));
        let (head, bytes) = match self.0.visit(&mut fetch, context)? {
            Ok(answer) => answer,
            Err(why) if changes => {
                return Ok(context.failed(format!("{action} failed, but may have arrived: {why}")));
            }
            Err(why) => return Ok(format!("Failed: {why}")),
        };
        if changes {
            let text = format!("{action} was answered with status {}", head.status);
            if head.status < 400 {
                context.did(text);
            } else {
                context.failed(text);
            }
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
