//! The JSON API. Each route is a row of the table of commands: `translate` turns the request into that command, the
//! executor runs it, and `present` turns the result into the response.
//!
//! `docs/openapi.json` describes the API. Its roles, parameters and request bodies are written from the table.

mod metrics;
mod once;
#[cfg(test)]
mod openapi;
mod overview;
mod present;
mod translate;

use tokio::sync::Semaphore;

use super::caller::{Caller, on_own_thread};
use super::request::WebRequest;
use super::response::Answer;
use crate::base::clock::Moment;
use crate::commands::{Command, RequestContext, Spec, TABLE, Urgency};
use crate::policy::{Activity, AskedBy};

/// What answers a route.
#[derive(Clone, Copy)]
pub enum Endpoint {
    Command(&'static Spec),
    /// What the portal shows at a glance, gathered from several commands.
    Overview,
    Metrics,
}

impl Endpoint {
    pub fn is_emergency_stop(self) -> bool {
        matches!(self, Self::Command(spec) if spec.urgency == Urgency::EmergencyStop)
    }
}

/// How many requests are answered at once, each on a thread and with its response in memory. The rest wait. Reads have
/// limits of their own, so that no flood of them delays a change.
pub struct Concurrency {
    devices: Semaphore,
    lists: Semaphore,
    changes: Semaphore,
}

impl Default for Concurrency {
    fn default() -> Self {
        Self {
            devices: Semaphore::new(4),
            lists: Semaphore::new(2),
            changes: Semaphore::new(8),
        }
    }
}

/// Each like `GET /api/rules`.
pub fn routes() -> impl Iterator<Item = (&'static str, Endpoint)> {
    let of_table = TABLE.iter().flat_map(|spec| {
        spec.routes
            .iter()
            .map(|route| (*route, Endpoint::Command(spec)))
    });
    of_table.chain([
        ("GET /api/state", Endpoint::Overview),
        ("GET /metrics", Endpoint::Metrics),
    ])
}

/// The request's endpoint, and what stands for `{id}` in its path.
pub fn find(request: &WebRequest) -> Option<(Endpoint, String)> {
    routes().find_map(|(route, endpoint)| {
        let (_, path) = route
            .split_once(' ')
            .filter(|(method, _)| *method == request.method)?;
        Some((endpoint, request.matches(path)?))
    })
}

/// The stop needs no thread and no disk. Only the report of what was confirmed does.
pub async fn stop(caller: Caller) -> Answer {
    let executor = caller.state.services.executor.clone();
    let mut context = RequestContext::for_command(caller.sender(None));
    let stopped = executor
        .execute(&mut context, &Command::Stop)
        .map_err(|error| present::refusal(&error))?;
    caller.admit(false, true)?;
    on_own_thread(Box::new(move || {
        Ok(executor.present(&mut context, Ok(stopped)).into())
    }))
    .await
}

pub async fn answer(
    caller: Caller,
    request: WebRequest,
    endpoint: Endpoint,
    id: String,
    asked_at: Moment,
) -> Answer {
    let is_read = request.method == "GET";
    caller.admit(is_read, false)?;
    let state = caller.state.clone();
    let limit = match endpoint {
        _ if !is_read => &state.concurrency.changes,
        Endpoint::Overview => &state.concurrency.devices,
        Endpoint::Command(spec) if spec.activity == Activity::ReadDevices && !spec.is_listing => {
            &state.concurrency.devices
        }
        _ => &state.concurrency.lists,
    };
    let _permit = limit.acquire().await;
    on_own_thread(Box::new(move || match endpoint {
        Endpoint::Command(spec) => run(&caller, &request, spec, &id, asked_at),
        Endpoint::Overview => Ok(overview::show(&caller)),
        Endpoint::Metrics => Ok(metrics::show(&caller)),
    }))
    .await
}

fn run(
    caller: &Caller,
    request: &WebRequest,
    spec: &'static Spec,
    id: &str,
    asked_at: Moment,
) -> Answer {
    let executor = &caller.state.services.executor;
    let mut context = RequestContext::new(
        translate::sender(caller, spec, id),
        asked_at,
        AskedBy::Command,
    );
    let allowed = executor.authorise(&context, spec);
    let is_allowed = allowed.is_ok();
    let command = match (translate::command(request, spec, id), allowed) {
        (Ok(command), _) => command,
        (Err(malformed), Ok(())) => return Err(malformed),
        // Whoever may not use a route is told that, and not what is wrong with their request.
        (Err(_), Err(denial)) => {
            let error = denial.into();
            executor.reject_denied(&context, spec, &error);
            return Err(present::refusal(&error));
        }
    };
    let mut execute = || {
        let result = executor.execute(&mut context, &command);
        present::result(executor, &mut context, request, &command, result)
    };
    // A request that is refused outright must not use up its idempotency key.
    if request.method == "GET" || !is_allowed {
        return execute();
    }
    let response = once::run(caller, request, &command, &mut execute);
    caller.state.audience.nudge();
    response
}
