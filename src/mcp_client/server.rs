//! One server's life: started in the background, started again when it is needed after a fault, and never waited for
//! beyond a limit. Nothing here runs on a timer.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::Value as Json;

use super::http::HttpTransport;
use super::listing::{McpTool, select};
use super::session::{McpError, McpSession, McpTransport};
use super::settings::{ServerLocation, ServerSettings};
use super::stdio::StdioTransport;
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::sync::{lock, spawn, wait_while};
use crate::sandbox::Sandbox;

/// A list of tools is asked for again after the time that its server names, within these bounds.
const LIST_LASTS: (Duration, Duration) = (Duration::from_secs(60), Duration::from_secs(3600));
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
const MOST_LISTED: usize = 500;

#[derive(Default)]
struct State {
    session: Option<Arc<McpSession>>,
    /// The tools stay on offer when a server that has worked ends, since a call starts it again.
    tools: Vec<Arc<McpTool>>,
    listed_until: Moment,
    /// When the attempt in progress began.
    starting: Option<Moment>,
    /// Why the last attempt failed.
    problem: Option<String>,
    /// Whether it failed by timing out.
    has_hung: bool,
    /// How long to wait after the next failure.
    backoff: Duration,
    retry_at: Moment,
}

impl State {
    fn open_session(&self) -> Option<Arc<McpSession>> {
        self.session
            .clone()
            .filter(|session| session.transport.is_open())
    }
}

/// One configured server, with its session and its tools once it has started.
pub struct McpServer {
    pub settings: ServerSettings,
    pub sandbox: Arc<Sandbox>,
    state: Mutex<State>,
    changed: Condvar,
    retired: Cancel,
}

impl McpServer {
    pub fn new(settings: ServerSettings, sandbox: Arc<Sandbox>) -> Arc<Self> {
        Arc::new(Self {
            settings,
            sandbox,
            state: Mutex::default(),
            changed: Condvar::new(),
            retired: Cancel::default(),
        })
    }

    /// Starts it, or renews its list, if that is due. It does not block.
    pub fn wake(self: &Arc<Self>) {
        let mut state = lock(&self.state);
        let now = Moment::now();
        let server = self.clone();
        let session = state.open_session();
        let due = if session.is_some() {
            state.listed_until
        } else {
            state.retry_at
        };
        if state.starting.is_none() && now >= due {
            state.starting = spawn("mcp-start", move || server.start(session))
                .ok()
                .map(|()| now);
        }
    }

    fn connect(&self) -> Result<Box<dyn McpTransport>, McpError> {
        self.retired.check().map_err(|_| McpError::Cancelled)?;
        Ok(match &self.settings.location {
            ServerLocation::Endpoint(endpoint) => Box::new(HttpTransport::new(endpoint)),
            ServerLocation::Program(program) => Box::new(StdioTransport::attach(
                &self.settings.name,
                program.start(&self.sandbox).map_err(McpError::Gone)?,
            )?),
        })
    }

    /// Lists the tools, in the `running` session if that still works and otherwise in a new one. It runs on a thread of
    /// its own.
    fn start(&self, running: Option<Arc<McpSession>>) {
        let list =
            |session: Arc<McpSession>| Ok((session.list(MOST_LISTED, &self.retired)?, session));
        let open = || {
            McpSession::open(&|| self.connect(), self.settings.timeout, &self.retired).map(Arc::new)
        };
        let outcome = match running.map(list) {
            Some(outcome @ (Ok(_) | Err(McpError::TimedOut(_)))) => outcome,
            _ => open().and_then(list),
        };
        let mut state = lock(&self.state);
        let now = Moment::now();
        match outcome {
            _ if self.retired.check().is_err() => *state = State::default(),
            Ok(((tools, lasts), session)) => {
                let tools = select(&self.settings, tools);
                let listed_until = now + lasts.clamp(LIST_LASTS.0, LIST_LASTS.1);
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

                let retry_at = now + state.backoff;
                let backoff = (state.backoff * 2).clamp(Duration::from_secs(1), LONGEST_BACKOFF);
                *state = State {
                    problem: Some(fault.to_string()),
                    has_hung: matches!(fault, McpError::TimedOut(_)),
                    backoff,
                    retry_at,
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

    /// Why it is not available, if its last start failed.
    pub fn problem(&self) -> Option<String> {
        lock(&self.state)
            .problem
            .as_ref()
            .map(|problem| self.describe(problem))
    }

    /// The tools that it offers. If it has none yet and is starting, this waits until `start_timeout` after that start
    /// began, unless the attempt before it hung.
    pub fn tools(&self) -> Vec<Arc<McpTool>> {
        let state = lock(&self.state);
        let is_worth_it = state.tools.is_empty() && !state.has_hung;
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

    /// An open session. The server is started if need be.
    pub fn session(self: &Arc<Self>, cancel: &Cancel) -> Result<Arc<McpSession>, McpError> {
        if let Some(session) = lock(&self.state).open_session() {
            return Ok(session);
        }
        self.wake();
        let waker = self.clone();
        let limit = self.settings.timeout;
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
                .ok_or_else(|| problem.map_or(McpError::TimedOut(limit), McpError::Gone))
        };
        cancel
            .interruptible(interrupt, wait)
            .unwrap_or(Err(McpError::Cancelled))
    }

    /// Calls a tool. A call that may have arrived is never sent again: it could be one that opens a door.
    pub fn call(
        self: &Arc<Self>,
        tool: &McpTool,
        arguments: &Json,
        cancel: &Cancel,
    ) -> Result<Json, McpError> {
        let call = |session: &McpSession| {
            session.call(
                &tool.name_on_server,
                arguments,
                &tool.spec.parameters,
                cancel,
            )
        };
        let session = self.session(cancel)?;
        match call(&session) {
            // It was turned away for a session that the server no longer knows.
            Err(McpError::Status(400 | 404)) if !session.transport.is_open() => {
                call(&*self.session(cancel)?)
            }
            Err(fault @ (McpError::TimedOut(_) | McpError::Gone(_))) => {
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
