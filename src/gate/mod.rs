//! The one owner of the outputs.
//!
//! A pump that is due to stop must not wait for anything. So the gate is a lock around the [`Ledger`] and the pins,
//! with no queue in front of it that could fill, and nothing done under that lock blocks: the disk is left to the
//! [`StateWriter`]'s thread, a serial port to its link's, and listeners only enqueue. Whoever wants to know that a
//! change has arrived waits for that outside the lock. One more thread sleeps until the next deadline.

mod calendar;
mod causes;
mod effects;
mod errors;
#[cfg(feature = "weather")]
mod forecast;
mod guards;
mod kept;
mod lapse;
mod lifecycle;
mod maintenance;
mod orders;
mod raw_pins;
mod readings;
mod reload;
mod remote;
mod reporting;
mod sensing;
mod state;
mod state_file;

use std::io;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, Weak};

use crate::base::clock::Moment;
use crate::base::sync::{lock, wait_while};
use crate::devices::{Device, Devices, SavedState};
use crate::events::{AlertCause, Bus, ChangeCause, GateNews};
use crate::hardware::{Controller, Hardware, LinkStatus, Wiring};
pub use errors::{NotSimulated, PinError, SaveError, Unconfirmed};
pub use guards::saved_guards;
pub use kept::{read_kept_values, write_kept_values};
pub use raw_pins::PinReading;
use state::{GateState, HeldPin};
pub use state_file::StateFile;
use state_file::StateWriter;

/// The only way to the outputs. It holds the hardware and the ledger behind one lock, and any thread may call it.
pub struct Gate {
    /// Replaced under the gate's lock when the wiring changes. Whoever still uses the old one keeps it alive.
    hardware: Mutex<Arc<Hardware>>,
    /// Held while a reload, an upload or the write of a raw pin changes what pins are used for.
    claiming: Mutex<()>,
    state: Mutex<GateState>,
    /// Signalled after every update of `state`.
    changed: Condvar,
    writer: StateWriter,
    bus: Bus,
    /// A handle to the gate itself, for the threads that it starts later.
    me: Weak<Self>,
}

/// Whether the saved state has the emergency stop on, for when no gate is running. A file that cannot be read counts as
/// on.
pub fn is_latched(file: &Path) -> bool {
    state_file::read(file).map_or(true, |saved| saved.stopped)
}

/// Saves the emergency stop as on for the next start, when no gate can be reached or started.
pub fn latch(file: &Path) -> io::Result<()> {
    state_file::write(
        file,
        SavedState {
            stopped: true,
            ..state_file::read(file).unwrap_or_default()
        },
    )
}

impl Gate {
    fn hardware(&self) -> Arc<Hardware> {
        lock(&self.hardware).clone()
    }

    /// The wiring as it is now. A reload replaces it, but never while the gate's lock is held.
    pub fn wiring(&self) -> Arc<Wiring> {
        lock(&self.hardware).wiring.clone()
    }

    pub fn devices(&self) -> Arc<Devices> {
        lock(&self.hardware).wiring.devices.clone()
    }

    /// As [`Self::update`], with `device` as the present wiring has it. `None` if a reload has removed it.
    fn update_one<T>(
        &self,
        device: &Device,
        change: impl FnOnce(&mut GateState, &Device, Moment) -> T,
    ) -> Option<T> {
        self.update(|state, now| Some(change(state, self.devices().counterpart(device)?, now)))
    }

    /// Waits for the microcontrollers that are connecting.
    pub fn await_peripherals(&self) {
        for (controller, _) in self.wiring().peripherals() {
            self.hardware().await_controller(controller);
        }
    }

    /// The emergency stop. It never blocks; [`Self::settle`] says when the latch is on disk.
    pub fn stop(&self, by: &str) {
        self.update(|state, now| {
            state.cause = Some(ChangeCause::Estop { by: by.into() });
            state.ledger.stop(now);
            self.carry_out(state, now);
            self.reset_raw_work(state, now);
            self.general_alert(AlertCause::Estop, GateNews::EmergencyStop { by: by.into() });
        });
    }

    /// Lifts the emergency stop. Returns whether it was on.
    pub fn resume(&self) -> bool {
        self.update(|state, now| {
            let was_stopped = state.ledger.is_stopped();
            state.ledger.resume(now);
            if was_stopped {
                self.general_notice(GateNews::StopLifted);
            }
            was_stopped
        })
    }

    /// Puts every output into its safe state and every raw pin back, once. Unlike a stop, it bars nothing afterwards.
    pub fn make_safe(&self) {
        self.update(|state, now| {
            state.cause = Some(ChangeCause::Safe);
            state.ledger.make_safe(now);
            self.carry_out(state, now);
            self.reset_raw_work(state, now);
        });
    }

    /// Waits, briefly, until all changes so far would survive a restart.
    pub fn settle(&self) -> Result<(), SaveError> {
        self.writer.settle()
    }

    /// Why the last write of the saved state failed, if it did.
    pub fn storage_problem(&self) -> Option<SaveError> {
        self.writer.problem()
    }

    /// How often the emergency stop has been lifted.
    pub fn resumes(&self) -> u32 {
        lock(&self.state).ledger.resumes()
    }

    /// Whether Pinward is shutting down.
    pub fn is_closed(&self) -> bool {
        lock(&self.state).ledger.is_closed()
    }

    pub fn is_stopped(&self) -> bool {
        lock(&self.state).ledger.is_stopped()
    }

    /// Each microcontroller's name and state.
    pub fn peripherals(&self) -> Vec<(String, LinkStatus)> {
        let hardware = self.hardware();
        let describe = |(index, controller): (usize, &Controller)| {
            Some((controller.name.clone(), hardware.status(index)?))
        };
        hardware.wiring.peripherals().filter_map(describe).collect()
    }

    /// The outputs that are away from their safe state or have a timer running.
    pub fn busy(&self) -> Vec<Device> {
        let state = lock(&self.state);
        self.devices()
            .outputs()
            .filter(|device| state.ledger.is_busy(device))
            .cloned()
            .collect()
    }

    /// Blocks until every output and raw pin is in its safe state, with no timer running.
    pub fn wait_until_idle(&self) {
        let busy = |state: &mut GateState| {
            state.raw_pins.iter().any(HeldPin::is_busy)
                || self
                    .devices()
                    .outputs()
                    .any(|device| state.ledger.is_busy(device))
        };
        drop(wait_while(&self.changed, lock(&self.state), None, busy));
    }

    /// Runs what is due, then `change`, and carries out the effects of both.
    fn update<T>(&self, change: impl FnOnce(&mut GateState, Moment) -> T) -> T {
        let mut state = lock(&self.state);
        let now = Moment::now();
        self.catch_up(&mut state, now);
        let result = change(&mut state, now);
        self.commit(&mut state, now);
        result
    }
}

#[cfg(test)]
mod tests;
