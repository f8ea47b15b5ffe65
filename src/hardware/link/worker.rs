//! The link's thread: finding the board, and what to do after each way of losing it.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use std::time::{Duration, Instant};

use pinward_wire::{BAUD, KEEP_ALIVE_MS};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use super::client::FirmwareClient;
use super::context::LinkContext;
use super::fault::LinkFault;
use super::identity::Fingerprint;
use super::shared::PortHold;

use super::framing::FramedPort;
use super::{LinkStatus, session};
use crate::base::port::{self, Port};

/// For how long nothing is sent after opening the port, as a bootloader may be listening. The firmware's greeting ends
/// the wait.
const BOOT_SILENCE: Duration = Duration::from_millis(2500);
/// How long each of the first two greetings is given.
const GREETINGS: [Duration; 2] = [Duration::from_millis(1500), Duration::from_secs(1)];
/// Later greetings are rare, because a Mega's bootloader stays active while bytes keep coming, and somebody's own
/// sketch may be listening.
const RARE_GREETING: Duration = Duration::from_secs(15);
const SHORTEST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(8);

/// Connects, serves the board and reconnects, until the link is released.
pub fn run(link: &LinkContext) {
    let mut retry = SHORTEST_RETRY;
    while wait_out_hold(link) {
        let seen = link.shared.peer.fingerprint();
        let Err(fault) = serve_port(link, seen, &mut retry);
        if link.shared.lock().hold == Some(PortHold::Released) {
            continue;
        }
        link.lose(&fault);
        // Opening resets a board, so one that cannot be ours is left alone for as long as it stays.
        let hopeless = match &fault {
            LinkFault::Unopenable(error) => error.kind() == ErrorKind::NotFound && seen.is_none(),
            fault => matches!(fault, LinkFault::WrongBoard(_)),
        };
        await_change(link, seen, (!hopeless).then(|| Instant::now() + retry));
        retry = if hopeless {
            SHORTEST_RETRY
        } else {
            LONGEST_RETRY.min(2 * retry)
        };
    }
}

/// Waits while the port is lent. False once the link is released.
fn wait_out_hold(link: &LinkContext) -> bool {
    loop {
        let Some(hold) = link.shared.lock().hold else {
            return true;
        };
        if hold == PortHold::Released {
            // The gate is not told, because after a panic its lock may never be free again.
            link.set_down("Pinward is shutting down".into());
            link.shared.update(|state| {
                state.settled = true;
                state.parked = true;
            });
            return false;
        }
        link.lose(&LinkFault::Held);
        link.shared
            .update(|state| state.parked = state.hold.is_some());
        drop(link.shared.wait_while(None, |state| {
            state.parked && state.hold == Some(PortHold::Lent)
        }));
    }
}

/// Opens the port, and keeps it for as long as that can do any good.
fn serve_port(
    link: &LinkContext,
    seen: Fingerprint,
    retry: &mut Duration,
) -> Result<Infallible, LinkFault> {
    let peer = &link.shared.peer;
    peer.check_adapter()?;
    let port = Port::open(&peer.port, BAUD).map_err(LinkFault::Unopenable)?;
    let mut board = FirmwareClient::new(link, FramedPort::new(port));
    board.await_restart(BOOT_SILENCE)?;
    loop {
        identify(link, &mut board, seen)?;
        while !(link.alive)() {
            link.lose(&LinkFault::Stalled);
            board.await_restart(Duration::from_millis(KEEP_ALIVE_MS.into()))?;
        }
        let Err(fault) = session::run(&mut board);
        if link.shared.lock().status == LinkStatus::Connected {
            *retry = SHORTEST_RETRY;
        }
        // This comes before the report, which waits for the gate. A board that we cannot hear may still hear us.
        board.make_safe(matches!(fault, LinkFault::Held));
        if fault.needs_reopening() {
            return Err(fault);
        }
        link.lose(&fault);
        board.await_restart(*retry)?;
        *retry = LONGEST_RETRY.min(2 * *retry);
    }
}

/// Returns once our board answers. The port stays open meanwhile, so that a sketch is not reset again and again.
fn identify(
    link: &LinkContext,
    board: &mut FirmwareClient,
    seen: Fingerprint,
) -> Result<(), LinkFault> {
    let mut greetings = GREETINGS.into_iter();
    let mut fault = LinkFault::NoFirmware;
    loop {
        let timeout = match greetings.next() {
            Some(timeout) => timeout,
            None => {
                link.lose(&fault);
                RARE_GREETING
            }
        };
        match board
            .identify(timeout)?
            .map(|hello| link.shared.peer.accept(hello))
        {
            Some(Err(version @ LinkFault::Version(_))) => {
                fault = version;
                link.lose(&fault);
                board.await_restart(RARE_GREETING)?;
            }
            Some(result) => return result,
            None => {}
        }
        if link.shared.peer.fingerprint() != seen {
            return Err(LinkFault::Unplugged);
        }
    }
}

/// Waits until the path leads somewhere else, the port is held, or `until`.
fn await_change(link: &LinkContext, seen: Fingerprint, until: Option<Instant>) {
    loop {
        let watch = watch_folder_of(&link.shared.peer.port);
        link.shared.bell.clear();
        let (held, now) = (link.shared.lock().hold.is_some(), Instant::now());
        if held || link.shared.peer.fingerprint() != seen || until.is_some_and(|until| until <= now)
        {
            return;
        }
        // The watch does not see what happens at the far end of a symlink.
        let until = until.unwrap_or(now + LONGEST_RETRY);
        let wake: Vec<_> = watch
            .iter()
            .map(AsFd::as_fd)
            .chain([link.shared.bell.as_fd()])
            .collect();
        port::sleep(&wake, Some(until));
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
