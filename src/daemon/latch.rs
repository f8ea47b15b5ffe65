//! The least that an emergency stop can do, when nobody takes it: see that nothing comes on at the next start.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use super::{Failure, GATE_FILE};
use crate::base::message::Outcome;
use crate::base::sync::spawn;
use crate::channels::control::Request;
use crate::config::Home;
use crate::gate;

/// A daemon that works has latched the stop by then. A person who waits longer may give up, and restart it.
const SILENCE: Duration = Duration::from_secs(1);
const SLOW_DISK: Duration = Duration::from_secs(2);
const CUT_THE_POWER: &str = "outputs may still be ON: cut their power";

/// While it lives, an emergency stop that gets no answer is latched in the file. Dropping it waits for that write, so
/// that it cannot come after the answer and undo a resume.
pub struct Backstop {
    waiting: Sender<()>,
    ended: Receiver<()>,
}

impl Backstop {
    /// `None` for any other request.
    pub fn behind(request: &Request, home: &Home) -> Option<Self> {
        if !request.is_emergency_stop() {
            return None;
        }
        let file = home.file(GATE_FILE);
        let (waiting, answered) = channel();
        let (end, ended) = channel();
        let watch = move || {
            if answered.recv_timeout(SILENCE) == Err(RecvTimeoutError::Timeout) {
                let latched = if gate::is_latched(&file) {
                    Ok(())
                } else {
                    gate::latch(&file)
                };
                match latched {
                    Ok(()) => log::warn!(
                        "no answer yet. The stop is latched for the next start, but {CUT_THE_POWER}"
                    ),
                    Err(error) => log::warn!(
                        "no answer yet, and the stop cannot be saved ({error}); {CUT_THE_POWER}"
                    ),
                }
            }
            let _ = end.send(());
        };
        spawn("backstop", watch)
            .ok()
            .map(|()| Self { waiting, ended })
    }
}

impl Drop for Backstop {
    fn drop(&mut self) {
        let _ = self.waiting.send(());
        let _ = self.ended.recv_timeout(SLOW_DISK);
    }
}

/// Latches a stop that could not be delivered or run, because of `failure`.
pub fn for_later(home: &Home, failure: Failure) -> Result<Outcome, Failure> {
    if gate::latch(&home.file(GATE_FILE)).is_err() {
        return Err(failure);
    }
    Ok(match failure {
        // With no pin map, no config has ever run here, so no output was ever driven.
        Failure::Config(error) => {
            log::warn!("{error}");
            let text = "The emergency stop is latched. No output is known, as no valid config has run here.";
            Outcome::done(
                text,
                serde_json::json!({"ok": true, "estop": true, "saved": true, "unconfirmed": [], "reply": text}),
            )
        }
        Failure::Other(reason) => Outcome::failed(format!(
            "{reason}. The stop is latched for the next start, but {CUT_THE_POWER}"
        )),
    })
}
