//! Taking a new wiring while running. An output that is wired as before keeps its level, its timer and its marks.

use std::sync::Arc;

use super::Gate;
use super::core::{Away, Core, Watch};
use crate::base::clock::Moment;
use crate::base::sync::lock;
use crate::devices::{Device, DeviceFault, Halted, OrderSource, SafetyRules};
use crate::events::Event;
use crate::hardware::{Hardware, LINUX_BOARD, LinkStatus, Wiring};

impl Gate {
    /// `rules` must have been read against the new devices. After an error, all is as it was.
    pub fn rewire(&self, wiring: Wiring, rules: SafetyRules) -> Result<(), String> {
        let _alone = lock(&self.claiming);
        let old = self.hardware();
        old.wiring.allows_successor(&wiring)?;
        if lock(&self.core).ledger.is_closed() {
            return Err(Halted::Closed.to_string());
        }
        if !lock(&self.core).uploads.is_empty() {
            return Err("a board is being flashed; try again when that has ended".into());
        }
        self.try_new_pins(&wiring)?;
        let leaving: Vec<&Device> = old
            .wiring
            .devices
            .iter()
            .filter(|device| old.wiring.same_device(device, &wiring).is_none())
            .collect();
        self.update(|core, now| self.shut_down(core, &leaving, &wiring, now));
        for device in leaving.iter().filter(|device| device.kind.is_output()) {
            // If that fails, its board's lease or its release does the same.
            let _ = old.confirm(device);
        }
        old.retire(&wiring);
        // Under the lock, so that what a new link reports first finds its place.
        let swapped = self.update(|core, now| {
            old.reopen_for(wiring)
                .map(|new| self.swap(core, &old, new.into(), rules, now))
        });
        swapped
            .and_then(|()| self.set_up())
            .map_err(|error| format!("{error}; restart the daemon"))?;
        self.look_at_calendar(OrderSource::Unattended);
        self.start_what_is_due();
        Ok(())
    }

    /// A pin that another program holds, or a mistyped port, is found out before anything is given up.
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
    fn shut_down(&self, core: &mut Core, leaving: &[&Device], next: &Wiring, now: Moment) {
        for device in leaving {
            let wiring = self.wiring();
            let remote = wiring.remote(device);
            // What somebody else has switched on over MQTT is left as it is.
            if device.kind.is_output() && (remote.is_none() || core.owes(device)) {
                core.ledger.make_one_safe(device, now);
                self.carry_out(core, now);
            }
            if let Some(remote) = remote {
                core.keep_debt(device, remote, now);
            }
            core.ledger.lose(device, now);
            core.edit(device, |watch| {
                watch.unclaimed = Some(DeviceFault::Rewiring)
            });
        }
        self.carry_raw_pins(core, next);
    }

    fn swap(
        &self,
        core: &mut Core,
        old: &Hardware,
        new: Arc<Hardware>,
        rules: SafetyRules,
        now: Moment,
    ) {
        *lock(&self.hardware) = new.clone();
        let (before, after) = (&old.wiring, &new.wiring);
        let watch = |device: &Device| match after
            .same_device(device, before)
            .and_then(|twin| core.watches.get(twin.index))
        {
            Some(watch) => watch.clone(),
            None => Watch {
                unclaimed: Some(DeviceFault::Rewiring),
                ..Watch::default()
            },
        };
        core.watches = after.devices.iter().map(watch).collect();
        let stays = |name: &String| {
            before
                .peripheral(name)
                .is_ok_and(|(_, controller)| after.index_of(controller).is_some())
        };
        core.away.retain(|away| stays(&away.name));
        for (_, controller) in after
            .peripherals()
            .filter(|(_, controller)| before.index_of(controller).is_none())
        {
            core.away.push(Away::connecting(&controller.name));
        }
        core.ledger.rewire(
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
            lock(&self.core)
                .watches
                .get(device.index)
                .is_some_and(|watch| watch.unclaimed.is_some())
        };
        for device in hardware.wiring.devices.iter().filter(is_new) {
            // An input reports its state as soon as it is claimed.
            self.update(|core, _| {
                core.edit(device, |watch| {
                    drop(watch.unclaimed.take_if(|_| !device.kind.is_output()))
                })
            });
            let claimed = hardware.claim(device);
            self.update(|core, now| {
                self.take_stock(
                    core,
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
