//! The link's thread: finding the board, and what to do after each way of losing it.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pinward_wire::{BAUD, KEEP_ALIVE_MS};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use super::conversation::Conversation;
use super::fault::Fault;
use super::identity::Fingerprint;
use super::shared::{Hold, Shared};
use super::wire::Wire;
use super::{LinkStatus, session};
use crate::base::port::{self, Port};
use crate::hardware::pins::{Liveness, PinReport, PinReporter};

/// Silence after opening, while a bootloader may be listening. The firmware's greeting cuts it short.
const BOOT_SILENCE: Duration = Duration::from_millis(2500);
/// How long each of the first two greetings is given.
const GREETINGS: [Duration; 2] = [Duration::from_millis(1500), Duration::from_secs(1)];
/// The rest are rare: a Mega's bootloader stays while bytes keep coming, and somebody's own sketch may be listening.
const RARE_GREETING: Duration = Duration::from_secs(15);
const SHORTEST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(8);

pub struct Worker {
    pub shared: Arc<Shared>,
    pub reporter: PinReporter,
    pub alive: Liveness,
}

impl Worker {
    pub fn run(self) {
        let mut retry = SHORTEST_RETRY;
        while self.sit_out_hold() {
            let seen = self.shared.peer.fingerprint();
            let Err(fault) = self.attend(seen, &mut retry);
            if self.shared.lock().hold == Some(Hold::Released) {
                continue;
            }
            self.lose(&fault);
            // Opening resets a board, so one that cannot be ours is left alone for as long as it stays.
            let hopeless = match &fault {
                Fault::Unopenable(error) => error.kind() == ErrorKind::NotFound && seen.is_none(),
                fault => matches!(fault, Fault::Stranger(_)),
            };
            self.await_change(seen, (!hopeless).then(|| Instant::now() + retry));
            retry = if hopeless {
                SHORTEST_RETRY
            } else {
                LONGEST_RETRY.min(2 * retry)
            };
        }
    }

    /// Waits while the port is lent. False once the link is released.
    fn sit_out_hold(&self) -> bool {
        loop {
            let Some(hold) = self.shared.lock().hold else {
                return true;
            };
            if hold == Hold::Released {
                // With no report: after a panic, the gate's lock may never be free again.
                self.set_down("Pinward is shutting down".into());
                self.shared
                    .update(|state| (state.settled, state.parked) = (true, true));
                return false;
            }
            self.lose(&Fault::Held);
            self.shared
                .update(|state| state.parked = state.hold.is_some());
            drop(
                self.shared
                    .wait_while(None, |state| state.parked && state.hold == Some(Hold::Lent)),
            );
        }
    }

    /// Opens the port, and keeps it for as long as that can do any good.
    fn attend(&self, seen: Fingerprint, retry: &mut Duration) -> Result<Infallible, Fault> {
        let peer = &self.shared.peer;
        peer.check_adapter()?;
        let port = Port::open(&peer.port, BAUD).map_err(Fault::Unopenable)?;
        let mut board = Conversation::new(self, Wire::new(port));
        board.await_restart(BOOT_SILENCE)?;
        loop {
            self.identify(&mut board, seen)?;
            while !(self.alive)() {
                self.lose(&Fault::Stalled);
                board.await_restart(Duration::from_millis(KEEP_ALIVE_MS.into()))?;
            }
            let Err(fault) = session::run(&mut board);
            if self.shared.lock().status == LinkStatus::Connected {
                *retry = SHORTEST_RETRY;
            }
            // Before the report, which waits for the gate. A board that we cannot hear may still hear us.
            board.make_safe(matches!(fault, Fault::Held));
            if fault.needs_reopening() {
                return Err(fault);
            }
            self.lose(&fault);
            board.await_restart(*retry)?;
            *retry = LONGEST_RETRY.min(2 * *retry);
        }
    }

    /// Returns once our board answers. The port stays open meanwhile, so that a sketch is not reset again and again.
    fn identify(&self, board: &mut Conversation, seen: Fingerprint) -> Result<(), Fault> {
        let mut patience = GREETINGS.into_iter();
        let mut fault = Fault::NoFirmware;
        loop {
            let patience = patience.next().unwrap_or_else(|| {
                self.lose(&fault);
                RARE_GREETING
            });
            match board
                .identify(patience)?
                .map(|hello| self.shared.peer.accept(hello))
            {
                Some(Err(version @ Fault::Version(_))) => {
                    fault = version;
                    self.lose(&fault);
                    board.await_restart(RARE_GREETING)?;
                }
                Some(verdict) => return verdict,
                None => {}
            }
            if self.shared.peer.fingerprint() != seen {
                return Err(Fault::Unplugged);
            }
        }
    }

    /// Waits until the path leads somewhere else, the port is held, or `until`.
    fn await_change(&self, seen: Fingerprint, until: Option<Instant>) {
        loop {
            let watch = watch_folder_of(&self.shared.peer.port);
            self.shared.bell.clear();
            let (held, now) = (self.shared.lock().hold.is_some(), Instant::now());
            if held
                || self.shared.peer.fingerprint() != seen
                || until.is_some_and(|until| until <= now)
            {
                return;
            }
            // The watch does not see what happens at the far end of a symlink.
            let until = until.unwrap_or(now + LONGEST_RETRY);
            let wake: Vec<_> = watch
                .iter()
                .map(AsFd::as_fd)
                .chain([self.shared.bell.as_fd()])
                .collect();
            port::sleep(&wake, Some(until));
        }
    }

    /// Returns the status that it replaces.
    fn set_down(&self, cause: String) -> LinkStatus {
        self.shared.update(|state| {
            state.lines.lose();
            state.queries.clear();
            std::mem::replace(&mut state.status, LinkStatus::Down(cause))
        })
    }

    /// The reporter hears of an outage once, however its cause changes.
    fn lose(&self, fault: &Fault) {
        let cause = fault.explain(&self.shared.peer);
        if !matches!(self.set_down(cause.clone()), LinkStatus::Down(_)) {
            (self.reporter)(PinReport::Lost { cause });
        }
        self.shared.update(|state| state.settled = true);
    }

    /// For a board that is connected.
    pub fn report(&self, reports: Vec<PinReport>) {
        reports.into_iter().for_each(&*self.reporter);
        self.shared
            .update(|state| state.settled = state.lines.inputs_known());
    }
}

/// Becomes readable when a name appears in the nearest folder that exists: `by-id` goes with the last adapter in it.
fn watch_folder_of(path: &Path) -> Option<OwnedFd> {
    let watch = inotify::init(CreateFlags::CLOEXEC).ok()?;
    let flags = WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::DELETE_SELF;
    path.ancestors()
        .skip(1)
        .find(|folder| inotify::add_watch(&watch, *folder, flags).is_ok())?;
    Some(watch)
}
