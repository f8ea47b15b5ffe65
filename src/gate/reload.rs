//! Taking a new wiring while running. An output that is wired as before keeps its level, its timer and what its limits
//! remember.

use std::sync::Arc;

use super::Gate;
use super::state::{AbsentController, DeviceRecord, GateState};
use crate::base::clock::Moment;
use crate::base::sync::lock;
use crate::devices::{Device, DeviceFault, Halted, OrderSource, SafetyRules};
use crate::events::Event;
use crate::hardware::{Hardware, LINUX_BOARD, LinkStatus, Wiring};

impl Gate {
    /// Changes to a new wiring. `rules` must have been read against its devices. An error that does not ask for a
    /// restart leaves all as it was.
    pub fn rewire(&self, wiring: Wiring, rules: SafetyRules) -> Result<(), String> {
        let _alone = lock(&self.claiming);
        let old = self.hardware();
        old.wiring.allows_successor(&wiring)?;
        if lock(&self.state).ledger.is_closed() {
            return Err(Halted::Closed.to_string());
        }
        if !lock(&self.state).uploads.is_empty() {
            return Err("a board is being flashed; try again when that has ended".into());
        }
        self.try_new_pins(&wiring)?;
        let leaving: Vec<&Device> = old
            .wiring
            .devices
            .iter()
            .filter(|device| old.wiring.same_device(device, &wiring).is_none())
            .collect();
        self.update(|state, now| self.shut_down(state, &leaving, &wiring, now));
        for device in leaving.iter().filter(|device| device.kind.is_output()) {
            // If the output does not confirm, the end of its board's lease or the release of its pin makes it safe.
            let _ = old.confirm(device);
        }
        old.retire(&wiring);
        // This is done under the lock, so that the first reports of a new link find the new wiring in force.
        let swapped = self.update(|state, now| {
            old.reopen_for(wiring)
                .map(|new| self.swap(state, &old, new.into(), rules, now))
        });
        swapped
            .and_then(|()| self.set_up())
            .map_err(|error| format!("{error}; restart the daemon"))?;
        self.look_at_calendar(OrderSource::Unattended);
        self.start_what_is_due();
        Ok(())
    }

    /// Finds a pin that another program holds, or a mistyped port, before anything is given up.
    fn try_new_pins(&self, wiring: &Wiring) -> Result<(), String> {
        let old = self.hardware();
        for (_, controller) in old
            .wiring
            .peripherals()
            .filter(|&(index, _)| old.status(index) == Some(LinkStatus::Connected))
        {
            let moved = wiring
                .peripheral(&controller.name)
                .ok()
                .and_then(|(_, new)| new.port.as_ref());
            if let Some(port) = moved.filter(|port| !port.exists()) {
                return Err(format!(
                    "{} works where it is, and {} does not exist; check its port",
                    controller.name,
                    port.display()
                ));
            }
        }
        for (device, wire) in wiring
            .wired()
            .filter(|(_, wire)| wire.controller == LINUX_BOARD)
        {
            if let Some(line) = wire
                .setup()
                .filter(|line| old.wiring.device_on(LINUX_BOARD, &line.pin.name).is_none())
            {
                old.pins(LINUX_BOARD)
                    .and_then(|pins| pins.claim(line.clone()))
                    .map_err(|error| format!("{}: {error}", device.id))?;
            }
        }
        Ok(())
    }

    /// Makes safe, and puts out of reach, what the new wiring drops or changes.
    fn shut_down(&self, state: &mut GateState, leaving: &[&Device], next: &Wiring, now: Moment) {
        for device in leaving {
            let wiring = self.wiring();
            let remote = wiring.remote(device);
            // What somebody else has switched on over MQTT is left as it is.
            if device.kind.is_output() && (remote.is_none() || state.owes(device)) {
                state.ledger.make_one_safe(device, now);
                self.carry_out(state, now);
            }
            if let Some(remote) = remote {
                state.keep_as_orphan(device, remote, now);
            }
            state.ledger.lose(device, now);
            state.edit(device, |record| {
                record.unclaimed = Some(DeviceFault::Rewiring)
            });
        }
        self.carry_raw_pins(state, next);
    }

    /// Puts the `new` hardware in force, and carries over what is known of the devices that are wired as before.
    fn swap(
        &self,
        state: &mut GateState,
        old: &Hardware,
        new: Arc<Hardware>,
        rules: SafetyRules,
        now: Moment,
    ) {
        *lock(&self.hardware) = new.clone();
        let before = &old.wiring;
        let after = &new.wiring;
        let record = |device: &Device| match after
            .same_device(device, before)
            .and_then(|twin| state.records.get(twin.index))
        {
            Some(record) => record.clone(),
            None => DeviceRecord {
                unclaimed: Some(DeviceFault::Rewiring),
                ..DeviceRecord::default()
            },
        };
        state.records = after.devices.iter().map(record).collect();
        let stays = |name: &String| {
            before
                .peripheral(name)
                .is_ok_and(|(_, controller)| after.index_of(controller).is_some())
        };
        state.absent.retain(|absent| stays(&absent.name));
        for (_, controller) in after
            .peripherals()
            .filter(|(_, controller)| before.index_of(controller).is_none())
        {
            state
                .absent
                .push(AbsentController::connecting(&controller.name));
        }
        state.ledger.rewire(
            after.devices.clone(),
            rules,
            &|device| after.same_device(device, before).is_some(),
            now,
        );
        for gone in before
            .devices
            .iter()
            .filter(|device| after.devices.by_id(&device.id).is_none())
        {
            self.bus.emit(Event::Removed {
                device: gone.id.clone(),
            });
        }
    }

    /// Claims the pins that are not held yet, and starts the sensors.
    fn set_up(&self) -> std::io::Result<()> {
        let hardware = self.hardware();
        let is_new = |device: &&Device| {
            lock(&self.state)
                .records
                .get(device.index)
                .is_some_and(|record| record.unclaimed.is_some())
        };
        for device in hardware.wiring.devices.iter().filter(is_new) {
            // An input reports its state as soon as it is claimed, so it must count as in reach before that.
            self.update(|state, _| {
                if !device.kind.is_output() {
                    state.edit(device, |record| record.unclaimed = None);
                }
            });
            let claimed = hardware.claim(device);
            self.update(|state, now| {
                self.note_claim(
                    state,
                    device,
                    claimed
                        .err()
                        .map(|error| DeviceFault::Reported(error.to_string())),
                    now,
                )
            });
        }
        hardware.start_sensors()
    }
}
