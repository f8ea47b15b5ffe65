//! `web_search`, through Brave's API or a SearXNG server.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::known::KnownUrls;
use crate::base::cancel::Cancel;
use crate::base::json::parse_json;
use crate::base::message::{Arguments, ToolSpec};
use crate::base::secrets::scrub;
use crate::base::text::{one_line, shorten};
use crate::config::{ConfigError, Secret, Section};
use crate::net::fetch::Fetch;
use crate::net::html;
use crate::net::url::Url;
use crate::policy::{Role, Sender};
use crate::tools::{Need, RequestContext, Tool, ToolError, required};

/// Brave's limits, in characters and in words.
const LONGEST_QUERY: (usize, usize) = (400, 50);
const LARGEST_ANSWER: usize = 1024 * 1024;

/// One hit, with each field on one line and cut to size.
struct SearchResult {
    title: String,
    url: String,
    summary: String,
}

/// The tool `web_search`.
pub struct SearchTool {
    url: Url,
    /// Brave's key. With none, the server is SearXNG.
    key: Option<Secret>,
    max_results: usize,
    timeout: Duration,
    known: Arc<KnownUrls>,
}

impl SearchTool {
    pub fn read(keys: &Section, known: Arc<KnownUrls>) -> Result<Self, ConfigError> {
        keys.allow(&[
            "enabled",
            "provider",
            "url",
            "api_key",
            "max_results",
            "timeout",
        ])?;
        let missing = || {
            keys.error(
                "provider",
                "is missing; add provider = \"brave\" or \"searxng\"",
            )
        };
        let is_brave = keys
            .choice("provider", &[("brave", true), ("searxng", false)])?
            .ok_or_else(missing)?;
        let (url, key) = if is_brave {
            let usual = || Secret::new(std::env::var("BRAVE_API_KEY").ok()?.trim());
            let key = keys
                .text("api_key")?
                .map(str::trim)
                .and_then(Secret::new)
                .or_else(usual);
            let key = key
                .ok_or_else(|| keys.error("api_key", "is missing; add it, or set BRAVE_API_KEY"))?;
            (
                Url::of_service(
                    keys,
                    Some("https://api.search.brave.com"),
                    "/res/v1/web/search",
                )?,
                Some(key),
            )
        } else if keys.has("api_key") {
            return Err(keys.error("api_key", "does not apply to SearXNG; remove it"));
        } else {
            (Url::of_service(keys, None, "/search")?, None)
        };
        Ok(Self {
            url,
            key,
            max_results: keys.count("max_results", 1, 20)?.unwrap_or(5),
            timeout: keys.duration("timeout")?.unwrap_or(Duration::from_secs(15)),
            known,
        })
    }

    fn search(&self, query: &str, cancel: &Cancel) -> Result<Vec<SearchResult>, String> {
        let get = |fields| {
            Fetch::get(self.url.with_query(fields), self.timeout).with("accept", "application/json")
        };
        let count = self.max_results.to_string();
        let brave = [("q", query), ("count", &count)];
        let searxng = [("q", query), ("format", "json")];
        let fetch = match &self.key {
            Some(key) => get(&brave).with("x-subscription-token", key.expose()),
            None => get(&searxng),
        };
        let (head, bytes) = fetch
            .whole(LARGEST_ANSWER, cancel)
            .map_err(|error| fetch.explain(&error))?;
        let answer = parse_json(&bytes).unwrap_or_default();
        let remedy = match (head.status, self.key.is_some()) {
            // Brave leaves `web` out when it has found nothing.
            (200, true) if answer.is_object() => {
                return Ok(self.list(&answer["web"]["results"], "description"));
            }
            (200, false) if answer["results"].is_array() => {
                return Ok(self.list(&answer["results"], "content"));
            }
            (401 | 403 | 422, true) => "check web_search.api_key",
            (403, false) => "add json to search.formats in the server's settings.yml",
            (402 | 429, _) => "its limit on searches is reached, so try again later",
            (500.., _) => "try again later",
            _ => "check web_search.url",
        };
        Err(format!(
            "{} gave no results, with HTTP status {}; {remedy}",
            self.url.origin, head.status
        ))
    }

    /// Reads a server's list of results, in which the field named `summary` describes each.
    fn list(&self, results: &Json, summary: &str) -> Vec<SearchResult> {
        let read = |result: &Json| {
            let field = |name: &str| result[name].as_str().unwrap_or_default();
            let words = |name| shorten(&scrub(&one_line(&html::to_text(field(name)))), 400);
            SearchResult {
                title: words("title"),
                url: one_line(&shorten(field("url"), 500)),
                summary: words(summary),
            }
        };
        let results = results
            .as_array()
            .into_iter()
            .flatten()
            .filter(|result| result["url"].is_string());
        results.take(self.max_results).map(read).collect()
    }
}

impl Tool for SearchTool {
    fn spec(&self) -> ToolSpec {
        let properties = json!({"query": {"type": "string"}});
        ToolSpec::new("web_search", "Search the web.", properties, &["query"])
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        sender.role >= Role::Member
    }

    fn run(
        &self,
        arguments: &Arguments,
        context: &mut RequestContext,
    ) -> Result<String, ToolError> {
        let query = one_line(&required(arguments, "query")?);
        let (characters, words) = LONGEST_QUERY;
        if query.is_empty()
            || query.chars().count() > characters
            || query.split(' ').count() > words
        {
            return Err(ToolError::Invalid(format!(
                "a query has 1 to {words} words, and up to {characters} characters"
            )));
        }
        context.permit(Need::read("Searching the web"))?;
        Ok(match self.search(&query, &context.cancel) {
            Ok(results) if results.is_empty() => "Nothing was found.".into(),
            Ok(results) => {
                let mut entries = Vec::new();
                for (
                    number,
                    SearchResult {
                        title,
                        url,
                        summary,
                    },
                ) in (1..).zip(results)
                {
                    // Only the URL is noted, since the title and the summary may repeat the model's own query.
                    self.known.note(&url);
                    entries.push(format!("{number}. {title}\n{url}\n{summary}"));
                }
                context.untrusted("a web search", &entries.join("\n\n"))
            }
            Err(why) => format!("Failed: {why}"),
        })
    }
}
