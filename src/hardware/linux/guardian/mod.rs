//! Makes the board's own outputs safe when Pinward is killed or hangs.
//!
//! The guardian is a second process of this binary, which holds a copy of each output's descriptor. It learns of our
//! death when its socket closes. It learns of a hang from a lease: while any output is away from its safe level, we
//! keep telling it a later moment at which to act. With every output safe there is no lease, and neither side wakes.
//!
//! This file is our side. Both processes read the same clock, so we know without being told that a lease has run out.

mod message;
mod process;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{AddressFamily, Shutdown, SocketFlags, SocketType, shutdown, socketpair};

use self::message::GuardianMessage;

pub use self::process::run as run_guardian;
use super::safe_state::SafeState;
use super::{lock_briefly, retry_briefly, soft_pwm};
use crate::base::bell::Doorbell;
use crate::base::clock::Moment;
use crate::base::sync::{lock, spawn, wait_while};
use crate::hardware::pins::{Liveness, PinReport, PinReporter};

/// The argument that makes the binary a guardian.
pub const GUARDIAN: &str = "--guard-pins";

/// As on a microcontroller: two renewals may be late, and a hang still ends within 2 s.
const LEASE: Duration = Duration::from_millis(1500);
const RENEWAL: Duration = Duration::from_millis(500);
/// A guardian that ends this many times in a row, each within a renewal of its start, is not restarted at once.
const MOST_FALSE_STARTS: u32 = 5;

/// Makes these pins safe from our own process, whatever the gate is doing.
pub type MakeSafe = Box<dyn Fn(&[String]) + Send + Sync>;

/// An output that the guardian looks after.
struct Guarded {
    pin: String,
    id: u64,
    safe: SafeState,
    file: Option<Arc<File>>,
    /// It may be away from its safe level.
    is_active: bool,
}

struct Process {
    child: Child,
    socket: Arc<OwnedFd>,
    started: Moment,
}

#[derive(Default)]
struct State {
    outputs: Vec<Guarded>,
    last_id: u64,
    process: Option<Process>,
    lease_end: Option<Moment>,
    /// The lease goes on until then, because a write in software takes a while to reach the pin or to move a servo.
    settled_at: Moment,
    /// Wakes the supervising thread. Present once the threads run.
    bell: Option<Arc<Doorbell>>,
    is_closed: bool,
}

/// Starts the guardian process, tells it of each output, and renews its lease. No method waits for the gate, and
/// [`Self::before_leaving_safe`] and [`Self::is_safe_again`] wait for nothing.
pub struct Guardian {
    state: Mutex<State>,
    changed: Condvar,
    reporter: PinReporter,
    is_working: Liveness,
    make_safe: MakeSafe,
}

impl Guardian {
    /// Starts nothing until there is an output to guard.
    pub fn new(reporter: PinReporter, is_working: Liveness, make_safe: MakeSafe) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            changed: Condvar::new(),
            reporter,
            is_working,
            make_safe,
        })
    }

    /// Hands over an output that has just been claimed, and is safe.
    pub fn guard(
        self: &Arc<Self>,
        pin: &str,
        safe: SafeState,
        file: Option<Arc<File>>,
    ) -> io::Result<()> {
        let mut state = lock(&self.state);
        state.last_id += 1;
        let id = state.last_id;
        state.send(GuardianMessage::Guard { id, safe }, file.as_deref());
        state.outputs.push(Guarded {
            pin: pin.into(),
            id,
            safe,
            file,
            is_active: false,
        });
        if state.bell.is_some() {
            return Ok(());
        }
        drop(state);
        // Here and not on the thread, so that the guardian is there before the output can be switched. If it fails,
        // the thread tries again and raises the alert.
        let _ = self.start_process();
        let (bell, supervisor, renewer) = (Arc::new(Doorbell::new()?), self.clone(), self.clone());
        lock(&self.state).bell = Some(bell.clone());
        spawn("guardian", move || supervisor.supervise(&bell))?;
        spawn("lease", move || renewer.keep_lease())
    }

    /// Takes an output back. The guardian closes its copy of the line a moment later.
    pub fn forget(&self, pin: &str) {
        let Some(mut state) = lock_briefly(&self.state) else {
            return;
        };
        if let Some(index) = state.outputs.iter().position(|output| output.pin == pin) {
            let id = state.outputs.swap_remove(index).id;
            state.send(GuardianMessage::Forget { id }, None);
        }
    }

    /// Starts the lease if none runs. It refuses from the end of a lease until the gate has been told of that.
    pub fn before_leaving_safe(&self, pin: &str) -> io::Result<()> {
        let mut state = lock(&self.state);
        if state.has_lapsed() {
            return Err(io::Error::other(
                "Pinward hung, and its outputs were made safe; try again",
            ));
        }
        state.set_active(pin, true);
        if state.lease_end.is_none() {
            let end = Some(Moment::now() + LEASE);
            state.lease_end = end;
            state.send(GuardianMessage::Lease(end), None);
            self.wake_threads(&state);
        }
        Ok(())
    }

    /// Notes that an output is back at its safe level. When all are, the lease is left to end.
    pub fn is_safe_again(&self, pin: &str) {
        let mut state = lock(&self.state);
        // After a lapse, the list of the outputs that were cut short is kept for the report.
        if !state.has_lapsed() {
            state.set_active(pin, false);
            state.settled_at = Moment::now() + soft_pwm::SERVO_TRAVEL;
        }
    }

    /// Whether a lease has run out during this output's run, and the gate may not know that yet.
    pub fn was_cut_short(&self, pin: &str) -> bool {
        let state = lock(&self.state);
        state.has_lapsed()
            && state
                .outputs
                .iter()
                .any(|output| output.is_active && output.pin == pin)
    }

    /// Ends the guardian. It first makes safe any output that has not been forgotten.
    pub fn close(&self) {
        let Some(mut state) = lock_briefly(&self.state) else {
            return;
        };
        state.is_closed = true;
        self.wake_threads(&state);
        let Some(mut process) = state.process.take() else {
            return;
        };
        if state.outputs.is_empty() {
            let _ = process.child.kill();
        }
        drop(state);
        let _ = shutdown(&process.socket, Shutdown::Both);
        // So that the lines are free for other programs by the time that we have ended.
        retry_briefly(|| process.child.try_wait().transpose());
    }

    fn wake_threads(&self, state: &State) {
        self.changed.notify_all();
        if let Some(bell) = &state.bell {
            bell.ring();
        }
    }

    fn start_process(&self) -> io::Result<()> {
        let (ours, theirs) = socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        // This path is our own binary even after an upgrade has replaced the file.
        let mut command = Command::new("/proc/self/exe");
        // Neither a signal to our process group nor `pkill -f pinward` may reach it.
        command.arg0("pin-guardian").arg(GUARDIAN).process_group(0);
        let child = command
            .env_clear()
            .stdin(theirs)
            .stdout(Stdio::null())
            .spawn()?;
        let mut process = Process {
            child,
            socket: Arc::new(ours),
            started: Moment::now(),
        };
        let mut state = lock(&self.state);
        for Guarded { id, safe, file, .. } in &state.outputs {
            process.send(
                GuardianMessage::Guard {
                    id: *id,
                    safe: *safe,
                },
                file.as_deref(),
            );
        }
        process.send(GuardianMessage::Lease(state.lease_end), None);
        state.process = Some(process);
        Ok(())
    }

    /// Kills the guardian, which leaves the outputs as they are, and returns how long it had run.
    fn end_process(&self) -> Option<Duration> {
        let mut process = lock(&self.state).process.take()?;
        let _ = process.child.kill();
        let _ = process.child.wait();
        Some(Moment::now().since(process.started))
    }

    /// Renews the lease for as long as the gate works. If the gate is stuck, so is this thread.
    fn keep_lease(&self) {
        loop {
            let state = wait_while(&self.changed, lock(&self.state), None, |it| {
                it.lease_end.is_none() && !it.is_closed
            });
            if wait_while(&self.changed, state, Some(RENEWAL), |state| {
                !state.is_closed
            })
            .is_closed
            {
                return;
            }
            if (self.is_working)() {
                lock(&self.state).renew();
            }
        }
    }

    /// Replaces a guardian that has ended, and tells the gate when a lease has run out.
    fn supervise(&self, bell: &Doorbell) {
        let (mut false_starts, mut has_alerted) = (0, false);
        let mut has_ended = false;
        loop {
            let state = lock(&self.state);
            if state.is_closed {
                return;
            }
            let (has_lapsed, is_missing) = (state.has_lapsed(), state.process.is_none());
            drop(state);
            let mut problem = None;
            if has_lapsed {
                self.recover();
            } else if has_ended {
                false_starts = if self.end_process() < Some(RENEWAL) {
                    false_starts + 1
                } else {
                    0
                };
                if false_starts == 0 {
                    has_alerted = false;
                }
                problem = match false_starts {
                    ..MOST_FALSE_STARTS => self.start_process().err(),
                    _ => Some(io::Error::other("it keeps ending")),
                };
            } else if is_missing {
                // Tried again whenever a lease starts or is looked at, so never while all outputs are safe.
                problem = self.start_process().err();
            }
            if let Some(error) = problem.filter(|_| !has_alerted) {
                has_alerted = true;
                (self.reporter)(PinReport::Unguarded {
                    cause: error.to_string(),
                });
            }
            has_ended = self.sleep(bell);
        }
    }

    /// Sleeps until the bell rings, the lease is due to end, or the guardian ends. Returns whether the guardian has
    /// ended.
    fn sleep(&self, bell: &Doorbell) -> bool {
        let state = lock(&self.state);
        let socket = state.process.as_ref().map(|process| process.socket.clone());
        let timeout = state
            .lease_end
            .and_then(|end| Timespec::try_from(end.since(Moment::now())).ok());
        drop(state);
        let mut watched = vec![PollFd::new(bell, PollFlags::IN)];
        watched.extend(
            socket
                .as_ref()
                .map(|socket| PollFd::new(socket, PollFlags::empty())),
        );
        // It fails only for a signal, and then the caller comes round again.
        let _ = poll(&mut watched, timeout.as_ref());
        bell.clear();
        watched
            .get(1)
            .is_some_and(|socket| !socket.revents().is_empty())
    }

    /// After a lease has run out: brings the pins, the gate and the guardian to agree that the outputs are safe.
    fn recover(&self) {
        let state = lock(&self.state);
        let pins: Vec<String> = state
            .outputs
            .iter()
            .filter(|it| it.is_active)
            .map(|it| it.pin.clone())
            .collect();
        drop(state);
        // If only the gate is stuck, our software PWM is still pulsing, whatever the guardian writes.
        (self.make_safe)(&pins);
        // This returns when the gate works again. By then a write that was stuck may have gone through.
        (self.reporter)(PinReport::Lapsed { pins: pins.clone() });
        (self.make_safe)(&pins);
        // The old guardian may have a write under way, which must not land on the next run.
        self.end_process();
        let mut state = lock(&self.state);
        state.lease_end = None;
        state
            .outputs
            .iter_mut()
            .for_each(|output| output.is_active = false);
        drop(state);
        let _ = self.start_process();
        (self.reporter)(PinReport::Recovered);
    }
}

impl State {
    fn has_lapsed(&self) -> bool {
        self.lease_end.is_some_and(|end| end <= Moment::now())
    }

    fn set_active(&mut self, pin: &str, is_active: bool) {
        if let Some(output) = self.outputs.iter_mut().find(|output| output.pin == pin) {
            output.is_active = is_active;
        }
    }

    fn renew(&mut self) {
        if self.lease_end.is_none() || self.has_lapsed() {
            return;
        }
        let now = Moment::now();
        let is_needed = now < self.settled_at || self.outputs.iter().any(|output| output.is_active);
        let end = is_needed.then(|| now + LEASE);
        self.send(GuardianMessage::Lease(end), None);
        // We may have been stopped just before sending, and then the guardian has acted on the old lease.
        if !self.has_lapsed() {
            self.lease_end = end;
        }
    }

    fn send(&mut self, message: GuardianMessage, file: Option<&File>) {
        if let Some(process) = &mut self.process {
            process.send(message, file);
        }
    }
}

impl Process {
    /// A guardian that misses a message is killed, so that one that knows everything takes its place.
    fn send(&mut self, message: GuardianMessage, file: Option<&File>) {
        if message.send(self.socket.as_fd(), file).is_err() {
            let _ = self.child.kill();
        }
    }
}
