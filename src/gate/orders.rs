//! The way of an order through the gate: the waits before it, the ledger's decision, and its confirmation.

use std::io;
use std::time::Duration;

use super::Gate;
use super::errors::Unconfirmed;
use super::state::GateState;
use crate::base::clock::Moment;
use crate::base::sync::{lock, wait_while};
use crate::devices::{
    BarringRule, Device, DeviceFault, Grant, Order, OrderSource, Refusal, Setting,
};
use crate::events::ChangeCause;

/// A schedule waits this long for a run in its way to end, or for a limit to let go.
const SHORT_WAIT: Duration = Duration::from_secs(2);

/// A schedule waits this much longer for a `dead_time`.
const LONGEST_DEAD_TIME: Duration = Duration::from_secs(10);

/// A command with no daemon waits this long for a guard's `for`.
const LONGEST_FOR: Duration = Duration::from_secs(60);

impl Gate {
    /// The only way to change an output. `by` says who asks and why, like `mqtt/default` or
    /// `rule 3: when soil < 30 then pump on`.
    ///
    /// The caller may wait briefly, outside the gate's lock: for a fresh reading of the sensors that guard the output,
    /// for a microcontroller that is connecting, for the disk if the output's limits outlive a restart, and for the
    /// change to be confirmed.
    pub fn set(&self, device: &Device, order: &Order, by: &str) -> Result<Grant, Refusal> {
        if !order.needs_no_admission(device) {
            self.refresh_guard_sensors(device, order.source);
            if order.source == OrderSource::Unattended || device.guards.only_while.is_some() {
                self.wait_out_short_obstacle(device, order);
            }
            self.await_interlocked_outputs(device);
        }
        self.await_controller_of(device);
        let is_announced = self.update_one(device, |state, device, now| {
            state.ledger.announce(device, order, now)
        }) == Some(true);
        if is_announced {
            // A disk that fails has raised its own alert, and must not keep the outputs from working.
            let _ = self.writer.settle();
        }
        let grant = self.update_one(device, |state, device, now| {
            if is_announced {
                state.ledger.retract(device);
            }
            let result = state.ledger.order(device, order, now);
            if result.is_ok() {
                state.note_order(device, order.source, by);
            }
            self.carry_out(state, now);
            state.check(device)?;
            result
        });
        let is_counted = device.limits.max_per_day.is_some() || device.metered_limit().is_some();
        if order.is_hold(device) || is_counted || matches!(order.setting, Setting::Ramp { .. }) {
            // Once the ledger knows the date, a hold or a counted run ends when it should even after a power cut.
            self.look_at_calendar(order.source);
        }
        self.await_outcome(device, grant)
    }

    fn await_controller_of(&self, device: &Device) {
        let hardware = self.hardware();
        hardware.await_controller(hardware.controller_of(device));
        for output in device
            .drives()
            .into_iter()
            .filter_map(|index| hardware.wiring.devices.get(index))
        {
            hardware.await_controller(hardware.controller_of(output));
        }
    }

    /// Gives the outputs that `device` may not be on with the time to connect, and to confirm that they have gone off.
    fn await_interlocked_outputs(&self, device: &Device) {
        let devices = self.devices();
        for partner in device
            .limits
            .not_with
            .iter()
            .filter_map(|&index| devices.get(index))
        {
            self.await_controller_of(partner);
            if lock(&self.state).ledger.is_lagging(partner) {
                let _ = self.confirm(partner);
            }
        }
    }

    /// What [`Self::set`] would meet: the rules that stand against `order`, and the refusal if there is one.
    pub fn preview(&self, device: &Device, order: &Order) -> (Vec<BarringRule>, Option<Refusal>) {
        if order.needs_no_admission(device) {
            return Default::default();
        }
        self.refresh_guard_sensors(device, order.source);
        let look = |state: &mut GateState, device: &Device, now| {
            (
                state.ledger.rules_against(device, order, now),
                state.ledger.preview(device, order, now).err(),
            )
        };
        self.update_one(device, look).unwrap_or_default()
    }

    /// Makes the output safe, and keeps it so for `length`. `by` is as for [`Self::set`].
    pub fn hold(
        &self,
        device: &Device,
        length: Duration,
        source: OrderSource,
        by: &str,
    ) -> Result<Grant, Refusal> {
        self.await_controller_of(device);
        let grant = self.update_one(device, |state, device, now| {
            let grant = state.ledger.hold(device, length, source, now);
            state.cause = Some(ChangeCause::Hold { by: by.into() });
            self.carry_out(state, now);
            state.check(device)?;
            Ok(grant)
        });
        self.look_at_calendar(source);
        self.await_outcome(device, grant)
    }

    /// Ends the output's hold, and forgives a failed `expect`. Returns whether there was either.
    pub fn end_hold(&self, device: &Device) -> bool {
        self.update_one(device, |state, device, now| {
            state.ledger.release(device, now)
        }) == Some(true)
    }

    /// Runs `orders`, which make several outputs safe one by one. No rule starts an output meanwhile, or because of
    /// them.
    pub fn while_making_safe(&self, orders: impl FnOnce()) {
        lock(&self.state).ledger.set_making_safe(true);
        orders();
        lock(&self.state).ledger.set_making_safe(false);
    }

    /// Waits while the only thing in the order's way is about to end. One schedule's run often starts in the second in
    /// which another's ends. And a command with no daemon has only just begun to watch its sensors, so it waits for the
    /// `for` of an `only_while`.
    fn wait_out_short_obstacle(&self, device: &Device, order: &Order) {
        let start = Moment::now();
        let short_wait = |state: &mut GateState, device: &Device, now: Moment| {
            let (wait, most) = match state.ledger.preview(device, order, now).err()? {
                Refusal::OnlyWhile { wait, .. } if !state.ledger.is_lasting() => {
                    (wait?, LONGEST_FOR)
                }
                _ if order.source != OrderSource::Unattended => return None,
                Refusal::Interlocked { other, .. } => (
                    state.ledger.safe_in(self.devices().by_id(&other)?, now)?,
                    SHORT_WAIT,
                ),
                Refusal::DeadTime { wait, .. } => (wait, SHORT_WAIT + LONGEST_DEAD_TIME),
                refusal => (refusal.wait()?, SHORT_WAIT),
            };
            (now + wait <= start + most).then_some(wait)
        };
        while let Some(wait) = self.update_one(device, short_wait).flatten() {
            drop(wait_while(
                &self.changed,
                lock(&self.state),
                Some(wait),
                |state| !state.ledger.is_closed(),
            ));
        }
    }

    /// Waits for the output to confirm what was granted. There is no `grant` if a reload has removed the output.
    fn await_outcome(
        &self,
        device: &Device,
        grant: Option<Result<Grant, Refusal>>,
    ) -> Result<Grant, Refusal> {
        let grant = grant.unwrap_or(Err(Refusal::Removed))?;
        // A setpoint is taken whatever its outputs do. A move and a stop are done only once the outputs have followed.
        let is_at_once = match grant {
            Grant::Set(setting) => device.is_safe_setting(setting),
            _ => true,
        };
        let devices = self.devices();
        for output in device
            .drives()
            .into_iter()
            .filter_map(|index| devices.get(index))
            .filter(|_| is_at_once)
        {
            self.confirm(output)?;
        }
        if let Err(refusal) = self.confirm(device) {
            // What was reported as failed must not come on when the board returns.
            self.update_one(device, |state, device, _| {
                state.ledger.forget_restore(device)
            });
            return Err(refusal);
        }
        Ok(grant)
    }

    /// Waits until the output's board, or the device itself on MQTT, has confirmed the last write.
    pub(super) fn confirm(&self, device: &Device) -> Result<(), Refusal> {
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
        self.update_one(device, |state, device, now| {
            self.note_write(state, device, Some(fault.clone()), now)
        });
        Err(Refusal::Hardware(fault))
    }

    /// Waits until the raw pins, and the outputs that are `wanted`, are known to have followed their last order.
    /// Returns those that are not.
    pub fn unconfirmed(&self, wanted: &dyn Fn(&Device) -> bool) -> Vec<Unconfirmed> {
        let is_unknown = |device: &&Device| {
            let fault = lock(&self.state).fault(device);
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
}
