//! One server's life: started in the background, started again when it is needed after a fault, and never waited for
//! beyond a limit. Nothing here runs on a timer.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::Value as Json;

use super::http::Remote;
use super::listing::{Listed, select};
use super::session::{Fault, Session, Transport};
use super::settings::{Place, Settings};
use super::stdio::Child;
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::sync::{lock, spawn, wait_while};
use crate::sandbox::Sandbox;

/// A list of tools is asked for again after the time that its server names, within these bounds.
const LIST_LASTS: (Duration, Duration) = (Duration::from_secs(60), Duration::from_secs(3600));
const LONGEST_REST: Duration = Duration::from_secs(300);
const MOST_LISTED: usize = 500;

#[derive(Default)]
struct State {
    session: Option<Arc<Session>>,
    /// They stay on offer when a server that has worked ends, since a call starts it again.
    tools: Vec<Arc<Listed>>,
    listed_until: Moment,
    /// When the attempt in progress began.
    starting: Option<Moment>,
    /// Why the last attempt failed, and whether it hung.
    problem: Option<(String, bool)>,
    rest: Duration,
    rests_until: Moment,
}

impl State {
    fn open_session(&self) -> Option<Arc<Session>> {
        self.session
            .clone()
            .filter(|session| session.transport.is_open())
    }
}

pub struct Server {
    pub settings: Settings,
    pub sandbox: Arc<Sandbox>,
    state: Mutex<State>,
    changed: Condvar,
    retired: Cancel,
}

impl Server {
    pub fn new(settings: Settings, sandbox: Arc<Sandbox>) -> Arc<Self> {
        let (state, changed, retired) = Default::default();
        Arc::new(Self {
            settings,
            sandbox,
            state,
            changed,
            retired,
        })
    }

    /// Starts it, or renews its list, if that is due. It does not block.
    pub fn wake(self: &Arc<Self>) {
        let (mut state, now, server) = (lock(&self.state), Moment::now(), self.clone());
        let session = state.open_session();
        if state.starting.is_none()
            && now
                >= if session.is_some() {
                    state.listed_until
                } else {
                    state.rests_until
                }
        {
            state.starting = spawn("mcp-start", move || server.start(session))
                .ok()
                .map(|()| now);
        }
    }

    fn connect(&self) -> Result<Box<dyn Transport>, Fault> {
        self.retired.check().map_err(|_| Fault::Cancelled)?;
        Ok(match &self.settings.place {
            Place::Endpoint(endpoint) => Box::new(Remote::new(endpoint)),
            Place::Program(program) => Box::new(Child::attach(
                &self.settings.name,
                program.start(&self.sandbox).map_err(Fault::Gone)?,
            )?),
        })
    }

    fn start(&self, running: Option<Arc<Session>>) {
        let list = |session: Arc<Session>| Ok((session.list(MOST_LISTED, &self.retired)?, session));
        let open = || {
            Session::open(&|| self.connect(), self.settings.timeout, &self.retired).map(Arc::new)
        };
        let outcome = match running.map(list) {
            Some(outcome @ (Ok(_) | Err(Fault::Silent(_)))) => outcome,
            _ => open().and_then(list),
        };
        let (mut state, now) = (lock(&self.state), Moment::now());
        match outcome {
            _ if self.retired.check().is_err() => *state = State::default(),
            Ok(((tools, lasts), session)) => {
                let (tools, listed_until) = (
                    select(&self.settings, tools),
                    now + lasts.clamp(LIST_LASTS.0, LIST_LASTS.1),
                );
                *state = State {
                    session: Some(session),
                    tools,
                    listed_until,
                    ..State::default()
                };
            }
            Err(fault) => {
                if state.problem.is_none() {
                    log::warn!("{}", self.describe(&fault.to_string()));
                }
                let problem = Some((fault.to_string(), matches!(fault, Fault::Silent(_))));
                let (rests_until, rest) = (
                    now + state.rest,
                    (state.rest * 2).clamp(Duration::from_secs(1), LONGEST_REST),
                );
                *state = State {
                    problem,
                    rest,
                    rests_until,
                    ..State::default()
                };
            }
        }
        self.changed.notify_all();
    }

    fn describe(&self, problem: &str) -> String {
        format!(
            "MCP server {} is not available: {problem}",
            self.settings.name
        )
    }

    pub fn problem(&self) -> Option<String> {
        lock(&self.state)
            .problem
            .as_ref()
            .map(|(problem, _)| self.describe(problem))
    }

    /// Waits for a start within `start_timeout` of its beginning, unless the last one hung.
    pub fn tools(&self) -> Vec<Arc<Listed>> {
        let state = lock(&self.state);
        let is_worth_it = state.tools.is_empty() && !matches!(state.problem, Some((_, true)));
        let deadline = state
            .starting
            .filter(|_| is_worth_it)
            .map(|began| began + self.settings.start_timeout);
        let limit = deadline.unwrap_or_default().since(Moment::now());
        wait_while(&self.changed, state, Some(limit), |state| {
            state.starting.is_some()
        })
        .tools
        .clone()
    }

    pub fn session(self: &Arc<Self>, cancel: &Cancel) -> Result<Arc<Session>, Fault> {
        if let Some(session) = lock(&self.state).open_session() {
            return Ok(session);
        }
        self.wake();
        let (waker, limit) = (self.clone(), self.settings.timeout);
        let interrupt = move || {
            let _state = lock(&waker.state);
            waker.changed.notify_all();
        };
        let waits = |state: &mut State| state.starting.is_some() && cancel.check().is_ok();
        let wait = || {
            let state = wait_while(&self.changed, lock(&self.state), Some(limit), waits);
            let problem = state.problem.clone().filter(|_| state.starting.is_none());
            state
                .open_session()
                .ok_or_else(|| problem.map_or(Fault::Silent(limit), |(why, _)| Fault::Gone(why)))
        };
        cancel
            .interruptible(interrupt, wait)
            .unwrap_or(Err(Fault::Cancelled))
    }

    /// A call that may have arrived is never sent again: it could be one that opens a door.
    pub fn call(
        self: &Arc<Self>,
        tool: &Listed,
        arguments: &Json,
        cancel: &Cancel,
    ) -> Result<Json, Fault> {
        let call = |session: &Session| {
            session.call(&tool.own_name, arguments, &tool.spec.parameters, cancel)
        };
        let session = self.session(cancel)?;
        match call(&session) {
            // It was turned away for a session that the server no longer knows.
            Err(Fault::Status(400 | 404)) if !session.transport.is_open() => {
                call(&*self.session(cancel)?)
            }
            Err(fault @ (Fault::Silent(_) | Fault::Gone(_))) => {
                session.transport.close();
                Err(fault)
            }
            other => other,
        }
    }

    /// Ends it for good, though a turn may still hold its tools.
    pub fn retire(&self) {
        self.retired.cancel();
        if let Some(session) = lock(&self.state).session.take() {
            session.transport.close();
        }
    }
}
