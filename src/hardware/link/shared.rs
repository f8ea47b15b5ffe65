//! What the link's thread and its callers share. The lock is never held across I/O or a call to the gate.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use pinward_wire::{Refusal, Reply, Request};

use super::LinkStatus;
use super::claims::{ClaimedPin, ClaimedPins};
use super::identity::PeerIdentity;
use crate::base::bell::Doorbell;
use crate::base::oneshot::{self, OneshotSender};
use crate::base::sync;

/// Each query has a thread waiting for it, so this many means that something is wrong.
const MOST_QUERIES: usize = 16;
const QUERY_TIMEOUT: Duration = Duration::from_secs(3);

/// Why the thread must keep off the port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortHold {
    Lent,
    Released,
}

/// A request whose caller waits for the reply.
pub struct PendingQuery {
    pub request: Request,
    /// If the request is a claim, the pin that it sets up.
    pub entry: Option<ClaimedPin>,
    /// The caller has left by then, so it must not be started later.
    pub deadline: Instant,
    pub tries: u8,
    /// `None` is no reply in time. Dropping it says that the board was lost.
    pub answer: OneshotSender<Option<Reply>>,
}

/// All of a link that changes, under one lock.
pub struct LinkState {
    pub status: LinkStatus,
    /// The reporter has heard what `status` says.
    pub settled: bool,
    pub pins: ClaimedPins,
    pub queries: VecDeque<PendingQuery>,
    pub hold: Option<PortHold>,
    /// The thread has closed the port because of `hold`.
    pub parked: bool,
}

/// What a link's thread and its callers both hold.
pub struct LinkShared {
    pub peer: PeerIdentity,
    state: Mutex<LinkState>,
    changed: Condvar,
    /// Makes the thread look at the state.
    pub bell: Doorbell,
}

impl LinkShared {
    pub fn new(peer: PeerIdentity) -> io::Result<Self> {
        let state = LinkState {
            status: LinkStatus::Connecting,
            settled: false,
            pins: ClaimedPins::default(),
            queries: VecDeque::new(),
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

    pub fn lock(&self) -> MutexGuard<'_, LinkState> {
        sync::lock(&self.state)
    }

    /// Changes the state, and wakes whoever is in [`Self::wait_while`].
    pub fn update<T>(&self, change: impl FnOnce(&mut LinkState) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    pub fn wait_while(
        &self,
        limit: Option<Duration>,
        busy: impl FnMut(&mut LinkState) -> bool,
    ) -> MutexGuard<'_, LinkState> {
        sync::wait_while(&self.changed, self.lock(), limit, busy)
    }

    pub fn error(&self, kind: ErrorKind, problem: impl Display) -> io::Error {
        io::Error::new(kind, format!("{}: {problem}", self.peer.name))
    }

    pub fn check_connected(&self, state: &LinkState) -> io::Result<()> {
        match &state.status {
            LinkStatus::Connected => Ok(()),
            status => Err(self.error(ErrorKind::NotConnected, status)),
        }
    }

    /// Waits for the reply to `request`. A refusal is an error about `what`.
    pub fn ask(
        &self,
        what: &str,
        request: Request,
        entry: Option<ClaimedPin>,
    ) -> io::Result<Reply> {
        let (answer, answered) = oneshot::channel();
        let mut state = self.lock();
        self.check_connected(&state)?;
        if state.queries.len() >= MOST_QUERIES {
            return Err(self.error(
                ErrorKind::ResourceBusy,
                "too many reads are waiting; read its sensors less often",
            ));
        }
        state.queries.push_back(PendingQuery {
            request,
            entry,
            deadline: Instant::now() + QUERY_TIMEOUT,
            tries: 0,
            answer,
        });
        drop(state);
        self.bell.ring();
        match answered.recv_timeout(QUERY_TIMEOUT) {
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
