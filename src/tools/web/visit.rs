//! Following a URL that a model chose, with the same checks at every redirect.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use super::known::KnownUrls;
use crate::base::clock::Moment;
use crate::config::{ConfigError, Section};
use crate::net::allowed_hosts::{AddressScope, AllowedHosts, look_up, scope};
use crate::net::fetch::{Fetch, ResponseHead};
use crate::net::url::Url;
use crate::tools::{Need, RequestContext, ToolError};

const MOST_REDIRECTS: usize = 5;
/// In bytes. The page is held in memory a few times over.
pub const LARGEST_PAGE: usize = 1024 * 1024;

/// What `[web]` allows, shared by `web_fetch` and `http_request`.
pub struct WebAccess {
    pub allowed_hosts: AllowedHosts,
    pub timeout: Duration,
    pub max_chars: usize,
    pub known: Arc<KnownUrls>,
}

/// The last answer, or why there is none.
type Visited = Result<(ResponseHead, Vec<u8>), String>;

impl WebAccess {
    pub fn read(keys: &Section, known: Arc<KnownUrls>) -> Result<Self, ConfigError> {
        keys.allow(&[
            "enabled",
            "allowed_domains",
            "allow_private",
            "timeout",
            "max_chars",
        ])?;
        Ok(Self {
            allowed_hosts: AllowedHosts::read(keys)?,
            timeout: keys.duration("timeout")?.unwrap_or(Duration::from_secs(30)),
            max_chars: keys.count("max_chars", 200, 100_000)?.unwrap_or(8000),
            known,
        })
    }

    /// Makes the request, whose domain has been checked already, and follows its redirects. `fetch` is left as the last
    /// request that was made.
    pub fn visit(
        &self,
        fetch: &mut Fetch,
        context: &mut RequestContext,
    ) -> Result<Visited, ToolError> {
        let first = fetch.url.origin.host.clone();
        let deadline = Moment::now() + self.timeout;
        for hop in 0..=MOST_REDIRECTS {
            let refusal = |why: String| match hop {
                0 => format!("Nothing was fetched: {why}"),
                _ => format!("A redirect from {first} was not followed: {why}"),
            };
            // A page chose this name, and any error would repeat it to the model.
            let is_elsewhere = fetch.url.origin.host != first;
            if is_elsewhere {
                context.distrust(&format!("a redirect of {first}"));
            }
            self.allowed_hosts
                .check_domain(&fetch.url)
                .map_err(|why| context.refuse(refusal(why)))?;
            let found = match look_up(&fetch.url) {
                Ok(found) => found,
                Err(why) => return Ok(Err(why)),
            };
            let addresses = self
                .allowed_hosts
                .check_addresses(&fetch.url, found)
                .map_err(|why| context.refuse(refusal(why)))?;
            let need = check_local_network(&fetch.url, &addresses, is_elsewhere);
            if let Some(need) = need.map_err(|why| context.refuse(why))? {
                context.permit(need)?;
            }
            fetch.fixed_addresses = Some(addresses);
            fetch.timeout = deadline.since(Moment::now());
            let answer = fetch.whole(LARGEST_PAGE, &context.cancel);
            fetch.timeout = self.timeout;
            match answer {
                Ok((head, _)) if redirect(fetch, &head) => {}
                other => return Ok(other.map_err(|error| fetch.explain(&error))),
            }
        }
        Ok(Err(format!(
            "{first} redirects more than {MOST_REDIRECTS} times"
        )))
    }
}

/// The leave that a request needs if it goes to the local network, where plugs and relays are switched by a plain GET,
/// or why it is refused.
fn check_local_network(
    url: &Url,
    addresses: &[SocketAddr],
    was_redirected: bool,
) -> Result<Option<Need>, String> {
    if !addresses.iter().any(|address| {
        matches!(
            scope(address.ip()),
            AddressScope::Private | AddressScope::LinkLocal
        )
    }) {
        return Ok(None);
    }
    let action = format!("A request to {} on the local network", url.origin);
    // This is refused outright. A yes would run the request again, and follow wherever the page led by then.
    if was_redirected {
        return Err(format!(
            "{action} was not made, as another host redirected there; ask for it directly"
        ));
    }
    Ok(Some(
        Need::read(action).steering().showing(&url.to_string()),
    ))
}

/// Turns `fetch` into the request that `head` asks for, if it asks for one that may follow.
fn redirect(fetch: &mut Fetch, head: &ResponseHead) -> bool {
    let location = Some(head.header("location")).filter(|location| !location.is_empty());
    let Some(Ok(next)) = location.map(|location| fetch.url.join(&location)) else {
        return false;
    };
    let is_same = next.origin.to_string() == fetch.url.origin.to_string();
    let reads = is_read(&fetch.method);
    match head.status {
        301..=303 | 307 | 308 if reads => {}
        // A change was meant, and perhaps approved, for this server alone, and its receipt is for this server's answer.
        301..=303 if is_same => {
            fetch.method = "GET".into();
            fetch.body = None;
        }
        307 | 308 if is_same => {}
        _ => return false,
    }
    fetch
        .headers
        .retain(|(name, _)| is_same || name == "accept");
    fetch.url = next;
    true
}

/// Whether an HTTP method only reads.
pub fn is_read(method: &str) -> bool {
    matches!(method, "GET" | "HEAD")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It only judges addresses. Nothing is looked up or connected to.
    #[test]
    fn no_other_host_can_lead_into_the_local_network() {
        let passes = |address: &str, was_redirected| {
            let url = Url::parse("http://a.example").unwrap();
            check_local_network(&url, &[address.parse().unwrap()], was_redirected).is_ok()
        };
        assert!(
            !passes("192.168.1.7:80", true)
                && passes("192.168.1.7:80", false)
                && passes("203.0.113.7:80", true)
        );
    }
}
