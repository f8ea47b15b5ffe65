//! Following a URL that a model chose, with the same checks at every redirect.

use std::net::SocketAddr;
use std::time::Duration;

use crate::base::clock::Moment;
use crate::config::{ConfigError, Section};
use crate::net::fetch::{Fetch, Head};
use crate::net::reach::{Reach, Scope, look_up, scope};
use crate::net::url::Url;
use crate::tools::{Mistake, Need, RequestContext};

const MOST_REDIRECTS: usize = 5;
/// In bytes. The page is held in memory a few times over.
pub const LARGEST_PAGE: usize = 1024 * 1024;

pub struct Settings {
    pub reach: Reach,
    pub timeout: Duration,
    pub max_chars: usize,
}

/// The last answer, or why there is none.
type Visited = Result<(Head, Vec<u8>), String>;

impl Settings {
    pub fn read(keys: &Section) -> Result<Self, ConfigError> {
        keys.allow(&[
            "enabled",
            "allowed_domains",
            "allow_private",
            "timeout",
            "max_chars",
        ])?;
        Ok(Self {
            reach: Reach::read(keys)?,
            timeout: keys.duration("timeout")?.unwrap_or(Duration::from_secs(30)),
            max_chars: keys.count("max_chars", 200, 100_000)?.unwrap_or(8000),
        })
    }

    /// `fetch` is left as the last request that was made. Its domain has been checked already.
    pub fn visit(
        &self,
        fetch: &mut Fetch,
        context: &mut RequestContext,
    ) -> Result<Visited, Mistake> {
        let (first, deadline) = (fetch.url.origin.host.clone(), Moment::now() + self.timeout);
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
            self.reach
                .check_domain(&fetch.url)
                .map_err(|why| context.refuse(refusal(why)))?;
            let found = match look_up(&fetch.url) {
                Ok(found) => found,
                Err(why) => return Ok(Err(why)),
            };
            let addresses = self
                .reach
                .check_addresses(&fetch.url, found)
                .map_err(|why| context.refuse(refusal(why)))?;
            mind_neighbours(&fetch.url, &addresses, is_elsewhere, context)?;
            (fetch.pinned, fetch.timeout) = (Some(addresses), deadline.since(Moment::now()));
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

/// Plugs and relays on a home network are switched by a plain GET.
fn mind_neighbours(
    url: &Url,
    addresses: &[SocketAddr],
    was_led: bool,
    context: &mut RequestContext,
) -> Result<(), Mistake> {
    if !addresses
        .iter()
        .any(|address| matches!(scope(address.ip()), Scope::Private | Scope::LinkLocal))
    {
        return Ok(());
    }
    let deed = format!("A request to {} on the local network", url.origin);
    // Not left to a yes, which would follow wherever the page led by then.
    if was_led {
        return Err(context.refuse(format!(
            "{deed} was not made, as another host redirected there; ask for it directly"
        )));
    }
    context.permit(Need::read(deed).steering().showing(&url.to_string()))
}

/// Turns `fetch` into the request that `head` asks for, if it asks for one that may follow.
fn redirect(fetch: &mut Fetch, head: &Head) -> bool {
    let location = Some(head.header("location")).filter(|location| !location.is_empty());
    let Some(Ok(next)) = location.map(|location| fetch.url.join(&location)) else {
        return false;
    };
    let (is_same, reads) = (
        next.origin.to_string() == fetch.url.origin.to_string(),
        is_read(&fetch.method),
    );
    match head.status {
        301..=303 | 307 | 308 if reads => {}
        // A change was meant, and perhaps approved, for this server alone, and its receipt is for this server's answer.
        301..=303 if is_same => (fetch.method, fetch.body) = ("GET".into(), None),
        307 | 308 if is_same => {}
        _ => return false,
    }
    fetch
        .headers
        .retain(|(name, _)| is_same || name == "accept");
    fetch.url = next;
    true
}

pub fn is_read(method: &str) -> bool {
    matches!(method, "GET" | "HEAD")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::{Manner, Role, Sender};

    /// It only judges addresses. Nothing is looked up or connected to.
    #[test]
    fn no_other_host_can_lead_into_the_local_network() {
        let passes = |address: &str, was_led| {
            let mut context = RequestContext::new(
                Sender::new("test", None, Role::Owner),
                Moment::now(),
                Manner::Confirmed,
            );
            let url = Url::parse("http://a.example").unwrap();
            mind_neighbours(&url, &[address.parse().unwrap()], was_led, &mut context).is_ok()
        };
        assert!(
            !passes("192.168.1.7:80", true)
                && passes("192.168.1.7:80", false)
                && passes("203.0.113.7:80", true)
        );
    }
}
