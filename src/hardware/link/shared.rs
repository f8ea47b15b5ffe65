//! What the link's thread and its callers share. The lock is never held across I/O or a call to the gate.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use pinward_wire::{Refusal, Reply, Request};

use super::LinkStatus;
use super::identity::Peer;
use super::lines::{Entry, Lines};
use crate::base::bell::Doorbell;
use crate::base::sync;

/// Each has a thread waiting for it, so this many means that something is wrong.
const MOST_QUERIES: usize = 16;
const QUERY_PATIENCE: Duration = Duration::from_secs(3);

/// Why the thread must keep off the port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    Lent,
    Released,
}

/// A request whose caller waits for the reply.
pub struct Query {
    pub request: Request,
    /// The line that a claim sets up.
    pub entry: Option<Entry>,
    /// The caller has left by then, so it must not be started later.
    pub deadline: Instant,
    pub tries: u8,
    /// `None` is no reply in time. Dropping it says that the board was lost.
    pub answer: Sender<Option<Reply>>,
}

pub struct State {
    pub status: LinkStatus,
    /// The reporter has heard what `status` says.
    pub settled: bool,
    pub lines: Lines,
    pub queries: VecDeque<Query>,
    pub hold: Option<Hold>,
    /// The thread has closed the port because of `hold`.
    pub parked: bool,
}

pub struct Shared {
    pub peer: Peer,
    state: Mutex<State>,
    changed: Condvar,
    /// Makes the thread look at the state.
    pub bell: Doorbell,
}

impl Shared {
    pub fn new(peer: Peer) -> io::Result<Self> {
        let (lines, queries) = Default::default();
        let state = State {
            status: LinkStatus::Connecting,
            settled: false,
            lines,
            queries,
            hold: None,
            parked: false,
        };
        Ok(Self {
            peer,
            state: Mutex::new(state),
            changed: Condvar::new(),
            bell: Doorbell::new()?,
        })
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        sync::lock(&self.state)
    }

    /// For a change that somebody may be in [`Self::wait_while`] for.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    pub fn wait_while(
        &self,
        limit: Option<Duration>,
        busy: impl FnMut(&mut State) -> bool,
    ) -> MutexGuard<'_, State> {
        sync::wait_while(&self.changed, self.lock(), limit, busy)
    }

    pub fn error(&self, kind: ErrorKind, problem: impl Display) -> io::Error {
        io::Error::new(kind, format!("{}: {problem}", self.peer.name))
    }

    pub fn check_connected(&self, state: &State) -> io::Result<()> {
        match &state.status {
            LinkStatus::Connected => Ok(()),
            status => Err(self.error(ErrorKind::NotConnected, status)),
        }
    }

    /// Waits for the reply to `request`. A refusal is an error about `what`.
    pub fn ask(&self, what: &str, request: Request, entry: Option<Entry>) -> io::Result<Reply> {
        let (answer, answered) = mpsc::channel();
        let mut state = self.lock();
        self.check_connected(&state)?;
        if state.queries.len() >= MOST_QUERIES {
            return Err(self.error(
                ErrorKind::ResourceBusy,
                "too many reads are waiting; read its sensors less often",
            ));
        }
        state.queries.push_back(Query {
            request,
            entry,
            deadline: Instant::now() + QUERY_PATIENCE,
            tries: 0,
            answer,
        });
        drop(state);
        self.bell.ring();
        match answered.recv_timeout(QUERY_PATIENCE) {
            Ok(Some(Reply::Refused(refusal))) => {
                let kind = if refusal == Refusal::AddressNack {
                    ErrorKind::NotFound
                } else {
                    ErrorKind::Other
                };
                Err(self.error(kind, format!("{what}: {refusal}")))
            }
            Ok(Some(reply)) => Ok(reply),
            Ok(None) | Err(RecvTimeoutError::Timeout) => Err(self.error(
                ErrorKind::TimedOut,
                format!("{what}: no reply in time; check the cable"),
            )),
            Err(RecvTimeoutError::Disconnected) => {
                self.check_connected(&self.lock())?;
                Err(self.error(
                    ErrorKind::NotConnected,
                    "it was lost for a moment; try again",
                ))
            }
        }
    }
}
