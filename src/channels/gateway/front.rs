//! A request's way through the checks to whatever answers it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::{Request, Response};
use serde_json::json;
use tokio::sync::{Semaphore, oneshot};

use super::page::Content;
use super::seats::Seat;
use super::{Call, Page, Site, Token, assets, events, hooks, once, pairing, turns};
use crate::base::clock::Moment;
use crate::base::sync::{lock, spawn};
use crate::base::text::quoted;
use crate::channels::Services;
use crate::policy::{Role, Sender, audit};

/// How many times as often a token may read as it may change.
const READS: u32 = 5;
const STOP: &str = "/api/estop";
/// The routes with a token that are answered here, and not by the application's table.
const OWN: [(&str, &str); 5] = [
    ("POST", STOP),
    ("POST", "/webhook"),
    ("POST", "/api/chat"),
    ("GET", "/api/events"),
    ("POST", "/api/events"),
];

/// A method; a path, which may hold one `{id}`; the least role; the tool that does the same in a chat, which the
/// gateway's bot must have; and what answers, on a thread that may block.
pub struct Route(
    pub &'static str,
    pub &'static str,
    pub Role,
    pub Option<&'static str>,
    pub fn(&Asked) -> Result<Page, Page>,
);

/// How many of the table's routes are answered at once, each on a thread and with its page in memory. The rest wait. Reads
/// have lanes of their own, so that no flood of them delays a change.
pub struct Lanes {
    devices: Semaphore,
    lists: Semaphore,
    changes: Semaphore,
}

impl Default for Lanes {
    fn default() -> Self {
        Self {
            devices: Semaphore::new(4),
            lists: Semaphore::new(2),
            changes: Semaphore::new(8),
        }
    }
}

/// A request that has passed the checks.
pub struct Asked {
    pub call: Call,
    /// What stood for `{id}` in the path.
    pub id: String,
    pub sender: Sender,
    pub token: Token,
    pub at: Moment,
    site: Arc<Site>,
}

impl Asked {
    pub fn services(&self) -> &Services {
        &self.site.services
    }

    /// Refuses the request if the gateway has a bot whose list lacks `tool`.
    pub fn require_tool(&self, tool: &str) -> Result<(), Page> {
        let permitted = self
            .services()
            .agent
            .controls
            .bots()
            .permit(&self.sender, tool);
        permitted
            .inspect_err(|why| self.sender.audit(audit::Kind::Refusal, why))
            .map_err(|why| Page::error(422, why))
    }

    pub fn may_read_devices(&self) -> bool {
        self.site.may_read_devices()
    }

    pub fn counters(&self) -> BTreeMap<String, u64> {
        lock(&self.site.counters).clone()
    }

    pub fn connections(&self) -> usize {
        self.site.seats.count()
    }
}

/// A connection whose request has a valid token.
pub struct Visit {
    pub(super) site: Arc<Site>,
    pub(super) seat: Arc<Seat>,
    pub(super) token: Token,
}

impl Visit {
    pub(super) fn sender(&self, conversation: Option<&str>) -> Sender {
        self.token
            .sender(conversation)
            .to_bot(self.site.gateway.settings.bot.as_deref())
    }

    /// Applies the limits on rate and connections, neither of which holds for a stop.
    pub(super) fn admit(&self, is_read: bool, urgent: bool) -> Result<(), Page> {
        let Self { site, seat, token } = self;
        let limit = site.gateway.settings.rate_limit * if is_read { READS } else { 1 };
        if !urgent {
            site.rates
                .spend(&format!("{} {is_read}", token.id), limit, Moment::now())?;
        }
        site.seats
            .occupy(seat, urgent)
            .then_some(())
            .ok_or_else(busy)
    }
}

pub fn busy() -> Page {
    let text =
        "the gateway is busy with other requests (gateway.max_connections); try again shortly";
    Page::error(503, text).retry_after(Duration::from_secs(1))
}

/// Runs what may block on a thread of its own.
pub async fn apart(work: Box<dyn FnOnce() -> Result<Page, Page> + Send>) -> Result<Page, Page> {
    let (done, result) = oneshot::channel();
    let _ = spawn("gateway", move || drop(done.send(work())));
    result.await.unwrap_or_else(|_| Err(busy()))
}

pub async fn answer(
    site: Arc<Site>,
    seat: Arc<Seat>,
    request: Request<Incoming>,
) -> Response<Content> {
    let (timeout, (head, body)) = (site.gateway.settings.timeout, request.into_parts());
    seat.extend(timeout);
    let page = direct(&site, &seat, Call::new(head), body)
        .await
        .unwrap_or_else(|refusal| refusal);
    if !page.is_stream() {
        seat.rest(timeout);
    }
    site.count(format!(
        "pinward_http_responses_total{{code=\"{}\"}}",
        page.status
    ));
    page.into_response()
}

async fn direct(
    site: &Arc<Site>,
    seat: &Arc<Seat>,
    mut call: Call,
    body: Incoming,
) -> Result<Page, Page> {
    let (settings, at) = (&site.gateway.settings, Moment::now());
    site.names.check(&call)?;
    // No rate applies to these, or a stranger could keep the page with the stop button from loading.
    if let Some(page) = assets::find(&call.path) {
        return if call.method == "GET" {
            Ok(page)
        } else {
            Err(takes_only("GET".into()))
        };
    }
    if let Some(hook) = hooks::find(&call.path) {
        call.receive(body, settings.max_body).await?;
        return Ok(hook(&call));
    }
    let as_stranger = || site.rates.spend("strangers", settings.rate_limit, at);
    if call.path == "/pair" {
        check_method(&call, [("POST", "/pair")].into_iter())?;
        as_stranger()?;
        call.receive(body, settings.max_body).await?;
        return pairing::pair(site, &call).await;
    }
    let api = site.gateway.api.iter();
    check_method(
        &call,
        api.clone()
            .map(|Route(method, path, ..)| (*method, *path))
            .chain(OWN),
    )?;
    let Some(token) = bearer(&call).and_then(|secret| site.keys.find(secret)) else {
        as_stranger()?;
        let text = "this needs a valid token, as `Authorization: Bearer TOKEN`; POST /pair gives one for a pairing code";
        return Err(Page::error(401, text).with("www-authenticate", "Bearer"));
    };
    let visit = Visit {
        site: site.clone(),
        seat: seat.clone(),
        token,
    };
    if call.path == STOP {
        return stop(&visit).await;
    }
    call.receive(body, settings.max_body).await?;
    if call.path == "/api/events" {
        return visit.admit(true, false).map(|()| events::watch(&visit));
    }
    let mut api = api.filter(|Route(method, ..)| *method == call.method);
    let Some((id, &Route(_, path, least, tool, run))) =
        api.find_map(|route| Some((call.matches(route.1)?, route)))
    else {
        return turns::ask(&visit, &call, at).await;
    };
    visit.admit(call.method == "GET", false)?;
    let sender = visit.sender(None);
    require(&sender, least, &format!("use {} {path}", call.method))?;
    let lane = match (call.method.as_str(), tool, path) {
        ("GET", Some("device_get"), _) | ("GET", _, "/api/state") => &site.lanes.devices,
        ("GET", ..) => &site.lanes.lists,
        _ => &site.lanes.changes,
    };
    let _turn = lane.acquire().await;
    let asked = Asked {
        call,
        id,
        sender,
        token: visit.token,
        at,
        site: visit.site,
    };
    apart(Box::new(move || {
        if let Some(tool) = tool {
            asked.require_tool(tool)?;
        }
        if asked.call.method == "GET" {
            return run(&asked);
        }
        let page = once::change(&asked, run);
        asked.site.audience.nudge();
        page
    }))
    .await
}

fn check_method(
    call: &Call,
    routes: impl Iterator<Item = (&'static str, &'static str)>,
) -> Result<(), Page> {
    let methods: Vec<&str> = routes
        .filter_map(|(method, path)| call.matches(path).map(|_| method))
        .collect();
    match methods.join(", ") {
        _ if methods.contains(&call.method.as_str()) => Ok(()),
        none if none.is_empty() => Err(Page::error(
            404,
            format!("there is no {}; see /openapi.json", quoted(&call.path)),
        )),
        allowed => Err(takes_only(allowed)),
    }
}

fn takes_only(methods: String) -> Page {
    Page::error(405, format!("this path takes only {methods}")).with("allow", methods)
}

pub fn health(call: &Call) -> Page {
    if call.method == "GET" {
        Page::json(200, &json!({"status": "ok"}))
    } else {
        takes_only("GET".into())
    }
}

fn require(sender: &Sender, least: Role, deed: &str) -> Result<(), Page> {
    let allowed = sender
        .require(least, deed)
        .inspect_err(|why| sender.audit(audit::Kind::Refusal, why));
    allowed.map_err(|why| Page::error(403, why))
}

fn bearer(call: &Call) -> Option<&str> {
    let (scheme, secret) = call.header("authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

/// It needs no body, no thread and no disk. Only the report of what was confirmed does.
async fn stop(visit: &Visit) -> Result<Page, Page> {
    let (agent, sender) = (visit.site.services.agent.clone(), visit.sender(None));
    require(&sender, Role::Member, "use the emergency stop")?;
    agent.emergency_stop(&sender.conversation);
    visit.admit(false, true)?;
    apart(Box::new(move || Ok(agent.after_emergency_stop().into()))).await
}
