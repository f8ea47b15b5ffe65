//! A llama-server of our own: started when it is wanted, restarted after a crash or a hang, and stopped when idle.
//!
//! All of that happens on one thread. A request only leaves word that the server is wanted, and is told `Loading`.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value as Json, json};

use super::ProviderError;
use super::launch::ServerLaunch;
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::sync::{lock, spawn, wait_while};
use crate::base::text::one_line;
use crate::net::http::{HttpError, Request, Server};

const FIRST_DELAY: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(300);
/// After this much of a delay, a request makes the server start at once, as the cause may have been mended.
const REQUESTED_DELAY: Duration = Duration::from_secs(10);
/// A server that lasted this long ended for a new reason.
const STEADY: Duration = Duration::from_secs(60);
/// Between health checks of a server that is loading. One that is ready is not polled.
const LOOK_AGAIN: Duration = Duration::from_millis(200);
const LOG_LINES_KEPT: usize = 3;

#[derive(Clone, Default)]
enum Phase {
    #[default]
    Stopped,
    Starting,
    Ready(Server),
    /// It failed at this moment, and waits for the next try.
    Failed(Moment),
}

#[derive(Default)]
struct State {
    phase: Phase,
    has_thread: bool,
    /// The config that named it is no longer in use.
    retired: bool,
    pid: Option<u32>,
    /// The process has closed its output.
    ended: bool,
    /// A request has timed out, and the server has not been looked at since.
    needs_check: bool,
    /// The last try lacked the model or the program.
    lacked_parts: bool,
    requests: usize,
    last_used: Moment,
    /// The last lines that the server has logged.
    last_lines: VecDeque<String>,
    crashes: usize,
    /// Why it last ended by itself, or could not be started.
    last_fault: Option<String>,
}

enum EndReason {
    Wanted,
    Crashed,
    Hung,
}

struct Shared {
    launch: ServerLaunch,
    state: Mutex<State>,
    changed: Condvar,
}

/// Runs one llama-server. It starts nothing until it is asked to, and dropping it stops the server.
pub struct Supervisor(Arc<Shared>);

/// One request's use of the running server. While any is held, the server does not count as idle.
pub struct ServerLease<'a> {
    shared: &'a Shared,
    pub server: Server,
}

impl Supervisor {
    pub(super) fn new(launch: ServerLaunch) -> Self {
        Self(Arc::new(Shared {
            launch,
            state: Mutex::default(),
            changed: Condvar::new(),
        }))
    }

    pub(super) fn launch(&self) -> &ServerLaunch {
        &self.0.launch
    }

    /// Starts a server that is to be kept warm. It does not wait.
    pub(super) fn warm(&self) {
        if self.0.launch.idle.is_none() {
            let _ = self.lease();
        }
    }

    /// The server, if it is ready. Otherwise it is started, and the error says that it is loading or why it failed.
    pub(super) fn lease(&self) -> Result<ServerLease<'_>, ProviderError> {
        let mut state = lock(&self.0.state);
        if !state.has_thread {
            let shared = self.0.clone();
            spawn("llama-server", move || shared.supervise()).map_err(|error| {
                ProviderError::NotServing(format!("no thread could be started: {error}"))
            })?;
            state.has_thread = true;
        }
        let has_arrived = |state: &State| state.lacked_parts && self.0.launch.parts().is_ok();
        match state.phase.clone() {
            Phase::Ready(server) => {
                state.requests += 1;
                Ok(ServerLease {
                    shared: &self.0,
                    server,
                })
            }
            Phase::Failed(at)
                if Moment::now().since(at) < REQUESTED_DELAY && !has_arrived(&state) =>
            {
                Err(ProviderError::NotServing(
                    state.last_fault.clone().unwrap_or_default(),
                ))
            }
            Phase::Stopped | Phase::Starting | Phase::Failed(_) => {
                state.phase = Phase::Starting;
                self.0.changed.notify_all();
                Err(ProviderError::Loading)
            }
        }
    }

    pub(super) fn status(&self) -> Json {
        let state = lock(&self.0.state);
        let (name, url) = match &state.phase {
            Phase::Stopped => ("stopped", None),
            Phase::Starting => ("starting", None),
            Phase::Ready(server) => ("ready", Some(server.address.to_string())),
            Phase::Failed(_) => ("failed", None),
        };
        json!({"state": name, "url": url, "pid": state.pid, "crashes": state.crashes, "last_fault": state.last_fault})
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.0.edit(|state| state.retired = true);
    }
}

impl ServerLease<'_> {
    /// Has the server's health checked after a request timed out. It is restarted unless it is only slow.
    pub fn report_timeout(&self) {
        self.shared.edit(|state| state.needs_check = true);
    }
}

impl Drop for ServerLease<'_> {
    fn drop(&mut self) {
        self.shared.edit(|state| {
            state.requests -= 1;
            state.last_used = Moment::now();
        });
    }
}

impl Shared {
    fn edit(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_all();
    }

    fn wait(
        &self,
        limit: Option<Duration>,
        until: &dyn Fn(&State) -> bool,
    ) -> MutexGuard<'_, State> {
        wait_while(&self.changed, lock(&self.state), limit, |state| {
            !state.retired && !until(state)
        })
    }

    /// The kernel kills the server when the thread that started it ends, so this one stays for as long as it is needed.
    fn supervise(self: Arc<Self>) {
        let mut delay = FIRST_DELAY;
        while !self
            .wait(None, &|state| matches!(state.phase, Phase::Starting))
            .retired
        {
            let (began, lacks_parts) = (Moment::now(), self.launch.parts().is_err());
            let Err(fault) = self.run() else {
                delay = FIRST_DELAY;
                continue;
            };
            if Moment::now().since(began) >= STEADY {
                delay = FIRST_DELAY;
            }
            let mut state = lock(&self.state);
            // After a single crash it is back so soon that a request does better to wait.
            let is_brief = delay == FIRST_DELAY && matches!(state.phase, Phase::Ready(_));
            state.phase = if is_brief {
                Phase::Starting
            } else {
                Phase::Failed(Moment::now())
            };
            state.crashes += 1;
            state.lacked_parts = lacks_parts;
            let is_news = state.last_fault.replace(fault.clone()).as_ref() != Some(&fault);
            drop(state);
            if is_news {
                log::warn!("{fault}");
            }
            let mut state = self.wait(Some(delay), &|state| {
                !is_brief && matches!(state.phase, Phase::Starting)
            });
            if matches!(state.phase, Phase::Failed(_)) {
                state.phase = if self.launch.idle.is_none() {
                    Phase::Starting
                } else {
                    Phase::Stopped
                };
            }
            delay = LONGEST_DELAY.min(delay * 2);
        }
    }

    /// Runs the server once, until it ends. The result is `Ok` if we ended it on purpose.
    fn run(self: &Arc<Self>) -> Result<(), String> {
        let (mut child, server) = self.launch.start()?;
        self.edit(|state| {
            state.pid = Some(child.id());
            state.ended = false;
            state.last_lines.clear();
        });
        let (shared, output) = (self.clone(), child.stderr.take());
        let listening = spawn("llama-log", move || {
            if let Some(output) = output {
                shared.listen(output);
            }
        });
        let why = if listening.is_ok() {
            self.watch(server)
        } else {
            EndReason::Crashed
        };
        let how = end(&mut child);
        // Wait for the thread that reads the log, or it could mark the next run of the server as ended.
        let mut state = self.wait(Some(FIRST_DELAY), &|state| state.ended);
        state.pid = None;
        let what = match why {
            EndReason::Wanted => return Ok(()),
            EndReason::Crashed => format!("ended ({how})"),
            EndReason::Hung => "did not answer and was killed".into(),
        };
        let words = Vec::from(std::mem::take(&mut state.last_lines)).join(" | ");
        Err(format!(
            "llama-server {what}, saying \"{words}\"; check the model, server_args and the free memory"
        ))
    }

    /// Returns when the server has ended, or should.
    fn watch(&self, server: Server) -> EndReason {
        let mut heard = Moment::now();
        while !self.wait(Some(LOOK_AGAIN), &|state| state.ended).is_over() {
            match health(&server) {
                Some(200) => break,
                Some(_) => heard = Moment::now(),
                None if Moment::now().since(heard) > self.launch.timeout() => {
                    return EndReason::Hung;
                }
                None => {}
            }
        }
        let mut state = lock(&self.state);
        if !state.is_over() {
            log::info!("llama-server is ready at {}", server.address);
            state.phase = Phase::Ready(server.clone());
            state.last_used = Moment::now();
        }
        while !state.is_over() {
            if std::mem::take(&mut state.needs_check) {
                drop(state);
                // Twice, as a board that swaps can miss one look.
                if health(&server).or_else(|| health(&server)).is_none() {
                    return EndReason::Hung;
                }
                state = lock(&self.state);
            }
            let used = state.last_used;
            let left = self
                .launch
                .idle
                .map(|idle| (used + idle).since(Moment::now()));
            if state.requests == 0 && left == Some(Duration::ZERO) {
                log::info!("llama-server is stopped until it is needed again");
                state.phase = Phase::Stopped;
                state.pid = None;
                return EndReason::Wanted;
            }
            let limit = left.filter(|left| !left.is_zero());
            state = wait_while(&self.changed, state, limit, |state| {
                !state.is_over() && !state.needs_check && state.last_used == used
            });
        }
        if state.retired {
            EndReason::Wanted
        } else {
            EndReason::Crashed
        }
    }

    fn listen(&self, output: ChildStderr) {
        let (mut output, mut line) = (BufReader::new(output), Vec::new());
        while output
            .by_ref()
            .take(300)
            .read_until(b'\n', &mut line)
            .is_ok_and(|length| length > 0)
        {
            let text = one_line(&String::from_utf8_lossy(&std::mem::take(&mut line)));
            log::trace!("llama-server: {text}");
            let lines = &mut lock(&self.state).last_lines;
            if !text.is_empty() {
                lines.push_back(text);
            }
            if lines.len() > LOG_LINES_KEPT {
                lines.pop_front();
            }
        }
        self.edit(|state| state.ended = true);
    }
}

impl State {
    fn is_over(&self) -> bool {
        self.ended || self.retired
    }
}

/// The status of `/health`, if it answers. A server that is busy or loading does.
pub(super) fn health(server: &Server) -> Option<u16> {
    let request = Request {
        path: "/health",
        headers: &[],
        body: None,
    };
    let server = Server {
        timeout: Duration::from_secs(2),
        ..server.clone()
    };
    server
        .exchange(&request, &Cancel::default(), |response| {
            Ok::<_, HttpError>(response.status)
        })
        .ok()
}

/// The server has nothing to save, so it is not asked politely. Returns how it ended.
fn end(child: &mut Child) -> String {
    let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    child
        .wait()
        .map_or_else(|error| error.to_string(), |status| status.to_string())
}
