//! The pins of a microcontroller on a serial port. `docs/internals/wire-protocol.md` describes what is said on it.
//!
//! One thread owns the port. Callers only leave orders in [`shared::LinkState`] and wake it, so none of them waits on the
//! port with a lock held, and a thread that is stuck lets the firmware's lease run out.

mod claims;
mod client;
mod context;
mod counters;
mod fault;
mod framing;
mod identity;
mod requests;
mod session;
mod shared;
#[cfg(test)]
mod tests;
mod worker;

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use pinward_wire::{Reply, Request};

use self::context::LinkContext;
use self::identity::PeerIdentity;
use self::shared::{LinkShared, PortHold};
use super::boards::Board;
use super::pins::{Liveness, Pin, PinReporter, PinSetup, Pins};
use crate::base::sync;

/// By then an order has been confirmed, or the board given up.
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(3);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);
const LEND_TIMEOUT: Duration = Duration::from_secs(10);

/// Whether a microcontroller can be reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LinkStatus {
    Connecting,
    Connected,
    /// The cause and the remedy, worded for a person. The link keeps trying.
    Down(String),
}

impl fmt::Display for LinkStatus {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        to.write_str(match self {
            Self::Connecting => "still connecting; try again in a few seconds",
            Self::Connected => "connected",
            Self::Down(cause) => cause,
        })
    }
}

/// The [`Pins`] of one microcontroller. It keeps reconnecting for as long as it lives. Dropping it is a
/// [`Pins::release`], which is final.
pub struct SerialLink(Arc<LinkShared>);

impl SerialLink {
    /// Returns at once, whether or not the board is there. `name` is the peripheral's, for messages.
    pub fn start(
        name: &str,
        port: &Path,
        board: &Board,
        reporter: PinReporter,
        alive: Liveness,
    ) -> io::Result<Self> {
        Self::to(
            PeerIdentity::new(name, port, board, PathBuf::from("/sys")),
            reporter,
            alive,
        )
    }

    fn to(peer: PeerIdentity, reporter: PinReporter, alive: Liveness) -> io::Result<Self> {
        let shared = Arc::new(LinkShared::new(peer)?);
        let context = LinkContext {
            shared: shared.clone(),
            reporter,
            alive,
        };
        sync::spawn("link", move || worker::run(&context))?;
        Ok(Self(shared))
    }

    pub fn status(&self) -> LinkStatus {
        self.0.lock().status.clone()
    }

    /// Waits until the reporter has been told of a failure, or of `Ready` and each claimed input. A board that works
    /// takes up to 3 s, and one without our firmware is given up after 5 s.
    pub fn wait_until_settled(&self, timeout: Duration) -> LinkStatus {
        self.0
            .wait_while(Some(timeout), |state| !state.settled)
            .status
            .clone()
    }

    /// Makes the outputs safe, reports `Lost`, closes the port and gives its path to `work`. Afterwards the link
    /// connects afresh, and is unsettled until it has. The reporter is waited for, so do not hold the gate's lock.
    pub fn lend_port<T>(&self, work: impl FnOnce(&Path) -> T) -> io::Result<T> {
        let shared = &self.0;
        shared
            .peer
            .check_adapter()
            .map_err(|fault| shared.error(ErrorKind::Other, shared.peer.explain(&fault)))?;
        shared.update(|state| match state.hold {
            None => {
                state.hold = Some(PortHold::Lent);
                Ok(())
            }
            Some(_) => Err(shared.error(
                ErrorKind::ResourceBusy,
                "it is being flashed or shut down; try again later",
            )),
        })?;
        shared.bell.ring();
        let parked = shared
            .wait_while(Some(LEND_TIMEOUT), |state| !state.parked)
            .parked;
        let result = parked.then(|| work(&shared.peer.port));
        shared.update(|state| {
            let was_lent = state.hold.take_if(|hold| *hold == PortHold::Lent).is_some();
            if was_lent && state.parked {
                state.status = LinkStatus::Connecting;
                state.settled = false;
                state.parked = false;
            }
        });
        result.ok_or_else(|| {
            shared.error(
                ErrorKind::TimedOut,
                "its port was not given up in time; restart Pinward",
            )
        })
    }

    fn ask<T>(
        &self,
        what: &str,
        request: Request,
        read: impl FnOnce(Reply) -> Option<T>,
    ) -> io::Result<T> {
        let reply = self.0.ask(what, request, None)?;
        read(reply).ok_or_else(|| {
            self.0.error(
                ErrorKind::InvalidData,
                "its reply makes no sense; flash it again",
            )
        })
    }

    fn invalid(&self, pin: &str, problem: &str) -> io::Error {
        self.0
            .error(ErrorKind::InvalidInput, format!("pin {pin}: {problem}"))
    }
}

impl Pins for SerialLink {
    /// On a connected board it waits for the firmware's answer, so do not hold the gate's lock. The answer for a
    /// counter comes as a report.
    fn claim(&self, setup: PinSetup) -> io::Result<()> {
        let entry = claims::ClaimedPin::new(setup.clone())
            .map_err(|problem| self.invalid(&setup.pin.name, problem))?;
        loop {
            let mut state = self.0.lock();
            if state.status != LinkStatus::Connected || entry.is_counter() {
                state.pins.insert(entry);
                drop(state);
                self.0.bell.ring();
                return Ok(());
            }
            drop(state);
            match self.0.ask(
                &format!("pin {}", setup.pin.name),
                entry.claim.clone(),
                Some(entry.clone()),
            ) {
                Err(error) if error.kind() == ErrorKind::NotConnected => {}
                answer => return answer.map(drop),
            }
        }
    }

    /// While the board is away only the safe level is accepted, since that is what it comes back with.
    fn drive(&self, pin: &str, level: u8, ends_in: Option<Duration>) -> io::Result<()> {
        let mut state = self.0.lock();
        let safe = state
            .pins
            .safe_level(pin)
            .ok_or_else(|| self.invalid(pin, "it is not set up as an output"))?;
        match self.0.check_connected(&state) {
            Ok(()) => state.pins.order(
                pin,
                level,
                ends_in.and_then(|span| Instant::now().checked_add(span)),
            ),
            Err(_) if level == safe => state.pins.forget_order(pin),
            Err(error) => return Err(error),
        }
        drop(state);
        self.0.bell.ring();
        Ok(())
    }

    /// The firmware has no safe level that is undriven, so a lease that runs out leaves the pin at the level found.
    fn borrow(&self, pin: &Pin) -> io::Result<bool> {
        if let Some(high) = self.0.lock().pins.borrowed(&pin.name) {
            return Ok(high);
        }
        let high = self.peek(pin)?;
        let was_driven = self.0.lock().pins.is_driven(&pin.name);
        self.claim(PinSetup::raw(pin, high))?;
        self.0.lock().pins.mark_borrowed(&pin.name, was_driven);
        Ok(high)
    }

    fn put_back(&self, pin: &str) -> io::Result<()> {
        self.0.lock().pins.put_back(pin);
        self.0.bell.ring();
        Ok(())
    }

    fn confirm(&self, pin: &str) -> io::Result<()> {
        let overtaken = self.0.lock().pins.overtaken(pin);
        let state = self.0.wait_while(Some(CONFIRM_TIMEOUT), |state| {
            state.pins.outcome(pin).is_none()
        });
        self.0.check_connected(&state)?;
        if state.pins.overtaken(pin) != overtaken && state.pins.outcome(pin).is_some() {
            let problem =
                format!("pin {pin} was made safe again before the board had confirmed the change");
            return Err(self.0.error(ErrorKind::Interrupted, problem));
        }
        let outcome = state
            .pins
            .outcome(pin)
            .unwrap_or(Err("the board has not confirmed it; check the cable"));
        outcome.map_err(|problem| {
            self.0
                .error(ErrorKind::Other, format!("pin {pin}: {problem}"))
        })
    }

    fn is_confirmed(&self, pin: &str) -> bool {
        let state = self.0.lock();
        state.status == LinkStatus::Connected && state.pins.outcome(pin).is_some()
    }

    fn peek(&self, pin: &Pin) -> io::Result<bool> {
        let number = requests::number(pin).map_err(|problem| self.invalid(&pin.name, problem))?;
        self.ask(
            &format!("pin {}", pin.name),
            Request::Peek { pin: number },
            |reply| match reply {
                Reply::Pin { high, .. } => Some(high),
                _ => None,
            },
        )
    }

    fn analog(&self, pin: &Pin) -> io::Result<f64> {
        let channel = pin
            .analog
            .ok_or_else(|| self.invalid(&pin.name, "it is not analog; use a pin like A0"))?;
        self.ask(
            &format!("pin {}", pin.name),
            Request::Analog { channel },
            |reply| match reply {
                Reply::Analog { value, full_scale } => {
                    Some(f64::from(value) / f64::from(full_scale))
                }
                _ => None,
            },
        )
    }

    fn i2c(&self, bus: u32, address: u8, write: &[u8], read: &mut [u8]) -> io::Result<()> {
        let request = requests::i2c(bus, address, write, read.len());
        let request = request.map_err(|problem| self.0.error(ErrorKind::InvalidInput, problem))?;
        self.ask(
            &format!("I2C address {address:#04x}"),
            request,
            |reply| match reply {
                Reply::I2c(bytes) if bytes.len() == read.len() => {
                    read.copy_from_slice(&bytes);
                    Some(())
                }
                _ => None,
            },
        )
    }

    fn spi(&self, _: u32, _: u32, _: &mut [u8]) -> io::Result<()> {
        Err(self.0.error(
            ErrorKind::Unsupported,
            "the firmware has no SPI; wire the device to the Linux board",
        ))
    }

    fn release(&self) {
        self.0.update(|state| state.hold = Some(PortHold::Released));
        self.0.bell.ring();
        drop(
            self.0
                .wait_while(Some(RELEASE_TIMEOUT), |state| !state.parked),
        );
    }
}

impl Drop for SerialLink {
    fn drop(&mut self) {
        self.release();
    }
}
