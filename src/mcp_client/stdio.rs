//! A server that is our child. Each of its pipes has a thread, so whoever asks can always give up.

use std::io::{BufReader, Read, Write};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::session::{McpError, McpRequest, McpTransport};
use crate::base::json::parse_json;
use crate::base::secrets::scrub;
use crate::base::sync::{lock, spawn, wait_while};
use crate::base::text::{one_line, shorten};
use crate::net::mcp::{LARGEST_MESSAGE, Line, UNKNOWN_METHOD, error, read_line, response};
use crate::sandbox::RunningJob;

/// How long a server has to end by itself once its input is closed, and for its last errors to arrive once its output
/// is.
const GRACE: Duration = Duration::from_secs(1);
const MOST_QUEUED: usize = 16;

#[derive(Default)]
struct State {
    /// The queue to its standard input. `None` once either side has closed the connection.
    input: Option<SyncSender<String>>,
    /// The requests in flight by id, each with its response once that has come.
    awaited: Vec<(Json, Option<Json>)>,
    /// The last line on its standard error.
    complaint: String,
    has_ended: bool,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

impl Shared {
    fn change(&self, change: &mut dyn FnMut(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_all();
    }

    /// Queues a message, and returns whether there was an open queue with room for it.
    fn post(&self, message: &Json) -> bool {
        lock(&self.state)
            .input
            .as_ref()
            .is_some_and(|input| input.try_send(format!("{message}\n")).is_ok())
    }

    fn receive(&self, line: Line) {
        let mut message: Json = match line {
            // A line that is not JSON is ignored, since some servers print a banner and work otherwise.
            Line::Whole(line) => parse_json(&line).unwrap_or_default(),
            Line::TooLong(_) => {
                // Its id cannot be read, so every request in flight gets the error.
                let answer =
                    json!({"error": error(0, "(an answer over the limit of 2 MiB; ask for less)")});
                return self.change(&mut |state| {
                    for (_, response) in &mut state.awaited {
                        *response = Some(answer.clone());
                    }
                });
            }
        };
        match (message["method"].as_str(), message.get("id").cloned()) {
            (Some(method), Some(id)) => {
                let result = if method == "ping" {
                    Ok(json!({}))
                } else {
                    Err(error(UNKNOWN_METHOD, "not supported"))
                };
                self.post(&response(&id, result));
            }
            (None, Some(id)) => self.change(&mut |state| {
                if let Some((_, response)) = state.awaited.iter_mut().find(|(own, _)| *own == id) {
                    *response = Some(message.take());
                }
            }),
            (_, None) => {}
        }
    }
}

/// Sends messages to a server through its standard input, and reads them from its output.
pub struct StdioTransport(Arc<Shared>);

fn each_line(pipe: Option<impl Read>, most: usize, receive: &dyn Fn(Line)) {
    let Some(mut pipe) = pipe.map(BufReader::new) else {
        return;
    };
    while let Ok(Some(line)) = read_line(&mut pipe, most) {
        receive(line);
    }
}

impl StdioTransport {
    /// Takes over a server that has just been started.
    pub fn attach(name: &str, mut running: RunningJob) -> Result<Self, McpError> {
        let (input, lines) = sync_channel::<String>(MOST_QUEUED);
        let child = Self(Arc::default());
        lock(&child.0.state).input = Some(input);
        let stdin = running.child.stdin.take();
        let stdout = running.child.stdout.take();
        let stderr = running.child.stderr.take();
        let name = name.to_string();
        let [writer, reader, logger, reaper] = [(); 4].map(|()| child.0.clone());
        let write = move || {
            if let Some(mut stdin) = stdin {
                let _ = lines
                    .iter()
                    .try_for_each(|line| stdin.write_all(line.as_bytes()));
            }
            writer.change(&mut |state| state.input = None);
        };
        let read = move || {
            each_line(stdout, LARGEST_MESSAGE, &|line| reader.receive(line));
            reader.change(&mut |state| state.input = None);
        };
        let log = move || {
            each_line(
                stderr,
                4096,
                &|(Line::Whole(line) | Line::TooLong(line))| {
                    let line = shorten(&one_line(&scrub(&String::from_utf8_lossy(&line))), 300);
                    if !line.is_empty() {
                        log::debug!("MCP server {name}: {line}");
                        lock(&logger.state).complaint = line;
                    }
                },
            );
            logger.change(&mut |state| state.has_ended = true);
        };
        // Stopping the server has its own thread, since the writer is stuck for as long as a hung server does not read.
        let reap = move || {
            let state = wait_while(&reaper.changed, lock(&reaper.state), None, |state| {
                state.input.is_some()
            });
            drop(wait_while(&reaper.changed, state, Some(GRACE), |state| {
                !state.has_ended
            }));
            running.stop();
        };
        let started = spawn("mcp", reap)
            .and(spawn("mcp", write))
            .and(spawn("mcp", read))
            .and(spawn("mcp", log));
        started
            .inspect_err(|_| child.close())
            .map_err(|error| McpError::Gone(format!("no thread could start: {error}")))?;
        Ok(child)
    }

    /// The error for a server that has ended, with the last line that it printed as an error.
    fn exit_error(&self) -> McpError {
        let state = wait_while(&self.0.changed, lock(&self.0.state), Some(GRACE), |state| {
            !state.has_ended
        });
        McpError::Gone(match state.complaint.as_str() {
            "" => "it has ended; check its command and args".into(),
            words => format!(
                "it has ended, after saying: {words}; check its command, and what its sandbox allows"
            ),
        })
    }
}

impl McpTransport for StdioTransport {
    fn send(
        &self,
        McpRequest {
            message,
            limit,
            cancel,
            ..
        }: McpRequest,
    ) -> Result<Json, McpError> {
        let shared = &*self.0;
        let waker = self.0.clone();
        let Some(id) = message.get("id") else {
            return if shared.post(&message) {
                Ok(Json::Null)
            } else {
                Err(self.exit_error())
            };
        };
        cancel.check().map_err(|_| McpError::Cancelled)?;
        lock(&shared.state).awaited.push((id.clone(), None));
        let is_posted = shared.post(&message);
        let waits = |state: &mut State| {
            let is_answered = state
                .awaited
                .iter()
                .any(|(own, response)| own == id && response.is_some());
            is_posted && !is_answered && state.input.is_some() && cancel.check().is_ok()
        };
        let wait = || {
            drop(wait_while(
                &shared.changed,
                lock(&shared.state),
                Some(limit),
                waits,
            ))
        };
        let waited = cancel.interruptible(move || waker.change(&mut |_| ()), wait);
        let response = lock(&shared.state)
            .awaited
            .extract_if(.., |(own, _)| own == id)
            .next()
            .and_then(|it| it.1);
        if response.is_none() && message["method"] == "tools/call" {
            shared.post(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}));
        }
        response.ok_or_else(|| match waited {
            Err(_) => McpError::Cancelled,
            Ok(()) if self.is_open() => McpError::TimedOut(limit),
            Ok(()) => self.exit_error(),
        })
    }

    fn is_open(&self) -> bool {
        lock(&self.0.state).input.is_some()
    }

    fn close(&self) {
        self.0.change(&mut |state| state.input = None);
    }
}
