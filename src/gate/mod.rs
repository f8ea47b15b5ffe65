//! The one owner of the outputs.
//!
//! A pump that is due to stop must not wait for anything. So the gate is a lock around the [`Ledger`] and the pins,
//! with no queue in front of it that could fill, and nothing done under that lock blocks: the disk is left to the
//! [`Journal`]'s thread, a serial port to its link's, and listeners only enqueue. Whoever wants to know that a change
//! has arrived waits for that outside the lock. One more thread sleeps until the next deadline.

mod calendar;
mod causes;
mod core;
mod errors;
#[cfg(feature = "weather")]
mod forecast;
mod guards;
mod journal;
mod lapse;
mod lifecycle;
mod raw;
mod reload;
mod remote;
mod sensing;

use std::io;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, Weak};

use self::core::Core;
use crate::base::clock::Moment;
use crate::base::sync::{lock, wait_while};
use crate::devices::{
    Device, DeviceFault, Devices, Grant, Order, OrderSource, Refusal, SavedState,
};
use crate::events::{AlertCause, Bus, ChangeCause, GateNews};
use crate::hardware::{Controller, Hardware, LinkStatus, Wiring};
pub use errors::{NotSimulated, PinError, SaveError, Unconfirmed};
pub use guards::saved_guards;
use journal::Journal;
pub use journal::StateFile;
pub use raw::PinReading;

pub struct Gate {
    /// Replaced under the gate's lock when the wiring changes. Whoever still uses the old one keeps it alive.
    hardware: Mutex<Arc<Hardware>>,
    /// Held while pins change their jobs.
    claiming: Mutex<()>,
    core: Mutex<Core>,
    changed: Condvar,
    journal: Journal,
    bus: Bus,
    /// For the threads that it starts later.
    me: Weak<Self>,
}

/// Reads the latch with no gate running.
pub fn is_latched(file: &Path) -> bool {
    journal::read(file).map_or(true, |marks| marks.stopped)
}

/// Sets the latch for the next start, when no gate can be reached or started.
pub fn latch(file: &Path) -> io::Result<()> {
    journal::write(
        file,
        SavedState {
            stopped: true,
            ..journal::read(file).unwrap_or_default()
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
        change: impl FnOnce(&mut Core, &Device, Moment) -> T,
    ) -> Option<T> {
        self.update(|core, now| Some(change(core, self.devices().counterpart(device)?, now)))
    }

    /// The only way to change a device. The *caller* may wait, briefly: for a microcontroller that is connecting, for
    /// the disk before energising an output whose limits outlive a restart, for a fresh reading of the sensors that guard it, and for the change to be confirmed.
    /// `by` says who asks and why, like `mqtt/default` or `rule 3: when soil < 30 then pump on`.
    pub fn set(&self, device: &Device, order: &Order, by: &str) -> Result<Grant, Refusal> {
        if !order.is_towards_safety(device) {
            self.inform_guards(device, order.source);
            if order.source == OrderSource::Unattended || device.guards.only_while.is_some() {
                self.wait_for_its_turn(device, order);
            }
        }
        let devices = self.devices();
        let partners = device
            .limits
            .not_with
            .iter()
            .filter_map(|&index| devices.get(index));
        for partner in partners.filter(|_| !order.is_towards_safety(device)) {
            self.hardware()
                .await_controller(self.hardware().controller_of(partner));
            if lock(&self.core).ledger.is_lagging(partner) {
                let _ = self.confirm(partner);
            }
        }
        self.hardware()
            .await_controller(self.hardware().controller_of(device));
        let announced = self.update_one(device, |core, device, now| {
            core.ledger.announce(device, order, now)
        }) == Some(true);
        if announced {
            // A disk that fails has raised its alert, and must not take the devices with it.
            let _ = self.journal.settle();
        }
        let grant = self.update_one(device, |core, device, now| {
            if announced {
                core.ledger.retract(device);
            }
            let result = core.ledger.order(device, order, now);
            if result.is_ok() {
                core.note_order(device, order.source, by);
            }
            self.carry_out(core, now);
            core.fault(device)
                .map_or(result, |fault| Err(Refusal::Hardware(fault)))
        });
        if order.is_hold(device) || device.limits.max_per_day.is_some() {
            // With a date, a hold or a run still ends when it should after a power cut.
            self.look_at_calendar(order.source);
        }
        self.see_through(device, grant)
    }

    /// Waits for the output to confirm what was granted. There is no `grant` if a reload has removed the output.
    fn see_through(
        &self,
        device: &Device,
        grant: Option<Result<Grant, Refusal>>,
    ) -> Result<Grant, Refusal> {
        let grant = grant.unwrap_or(Err(Refusal::Removed))?;
        self.confirm(device).map(|()| grant).inspect_err(|_| {
            // What was reported as failed must not come on when the board returns.
            self.update_one(device, |core, device, _| core.ledger.forget_restore(device));
        })
    }

    fn confirm(&self, device: &Device) -> Result<(), Refusal> {
        if self.wiring().remote(device).is_some() {
            return self.confirm_remote(device);
        }
        let hardware = self.hardware();
        let Some(Err(error)) = hardware
            .wiring
            .devices
            .counterpart(device)
            .map(|device| hardware.confirm(device))
        else {
            return Ok(());
        };
        if error.kind() == io::ErrorKind::Interrupted {
            return Err(Refusal::Unconfirmed(error.to_string()));
        }
        let fault = DeviceFault::Reported(error.to_string());
        self.update_one(device, |core, device, now| {
            self.note_write(core, device, Some(fault.clone()), now)
        });
        Err(Refusal::Hardware(fault))
    }

    /// Waits for the microcontrollers that are connecting.
    pub fn await_peripherals(&self) {
        self.wiring()
            .peripherals()
            .for_each(|(controller, _)| self.hardware().await_controller(controller));
    }

    /// Waits until the raw pins, and the outputs that are `wanted`, are known to have followed their last order.
    /// Returns those that are not.
    pub fn unconfirmed(&self, wanted: &dyn Fn(&Device) -> bool) -> Vec<Unconfirmed> {
        let is_unknown = |device: &&Device| {
            let fault = lock(&self.core).fault(device);
            fault.is_some() || self.confirm(device).is_err()
        };
        let pins = self.unconfirmed_pins();
        self.devices()
            .outputs()
            .filter(|device| wanted(device))
            .filter(is_unknown)
            .map(|device| Unconfirmed::Output(device.title()))
            .chain(pins)
            .collect()
    }

    /// The emergency stop. It never blocks; [`Self::settle`] says when the latch is on disk.
    pub fn stop(&self, by: &str) {
        self.update(|core, now| {
            core.cause = Some(ChangeCause::Estop { by: by.into() });
            core.ledger.stop(now);
            self.carry_out(core, now);
            self.drop_raw_work(core, now);
            self.general_alert(AlertCause::Estop, GateNews::EmergencyStop { by: by.into() });
        });
    }

    /// Whether the latch was set.
    pub fn resume(&self) -> bool {
        self.update(|core, _| {
            let was_stopped = core.ledger.is_stopped();
            core.ledger.resume();
            if was_stopped {
                self.general_notice(GateNews::StopLifted);
            }
            was_stopped
        })
    }

    pub fn make_safe(&self) {
        self.update(|core, now| {
            core.cause = Some(ChangeCause::Safe);
            core.ledger.make_safe(now);
            self.carry_out(core, now);
            self.drop_raw_work(core, now);
        });
    }

    /// Waits, briefly, until all changes so far would survive a restart.
    pub fn settle(&self) -> Result<(), SaveError> {
        self.journal.settle()
    }

    pub fn storage_problem(&self) -> Option<SaveError> {
        self.journal.problem()
    }

    pub fn is_stopped(&self) -> bool {
        lock(&self.core).ledger.is_stopped()
    }

    /// Each microcontroller's name and state.
    pub fn peripherals(&self) -> Vec<(String, LinkStatus)> {
        let hardware = self.hardware();
        let state = |(index, controller): (usize, &Controller)| {
            Some((controller.name.clone(), hardware.status(index)?))
        };
        hardware.wiring.peripherals().filter_map(state).collect()
    }

    /// The outputs that are away from their safe state or have a timer running.
    pub fn busy(&self) -> Vec<Device> {
        let core = lock(&self.core);
        self.devices()
            .outputs()
            .filter(|device| core.ledger.is_busy(device))
            .cloned()
            .collect()
    }

    pub fn wait_until_idle(&self) {
        let busy = |core: &mut Core| {
            core.raw.iter().any(raw::Held::is_busy)
                || self
                    .devices()
                    .outputs()
                    .any(|device| core.ledger.is_busy(device))
        };
        drop(wait_while(&self.changed, lock(&self.core), None, busy));
    }

    /// Runs what is due, then `change`, and carries out the effects of both.
    fn update<T>(&self, change: impl FnOnce(&mut Core, Moment) -> T) -> T {
        let mut core = lock(&self.core);
        let now = Moment::now();
        self.catch_up(&mut core, now);
        let result = change(&mut core, now);
        self.commit(&mut core, now);
        result
    }
}

#[cfg(test)]
mod tests;
