//! What the gate does when it learns that the guardian has made the board's own outputs safe, because we hung.

use super::Gate;
use super::core::Core;
use crate::base::clock::Moment;
use crate::devices::{Device, DeviceFault, Reading};
use crate::events::{AlertCause, GateNews, LapsedPin};
use crate::hardware::LINUX_BOARD;

impl Gate {
    /// Ends the runs on `pins`, as for a microcontroller that was lost. Outputs that were safe are left alone.
    pub(super) fn lose_own_outputs(&self, core: &mut Core, pins: &[String], now: Moment) {
        let wiring = self.wiring();
        let mut lapsed = Vec::new();
        for pin in pins {
            let device = wiring.device_on(LINUX_BOARD, pin);
            lapsed.push(LapsedPin {
                pin: pin.clone(),
                title: device.map(Device::title),
            });
            // A run whose time was up meanwhile has been ended already.
            let is_on = |device: &&Device| {
                core.watches
                    .get(device.index)
                    .is_some_and(|it| it.driven != device.safe)
            };
            if let Some(device) = device.filter(is_on) {
                core.edit(device, |watch| watch.absence = Some(DeviceFault::Hung));
                core.ledger.lose(device, now);
                self.tell_with_followers(core, device, now);
            }
        }
        core.raw
            .iter_mut()
            .filter(|held| held.pin.controller == LINUX_BOARD)
            .for_each(|held| self.put_back(held));
        if !lapsed.is_empty() {
            self.general_alert(AlertCause::Hardware, GateNews::Hung(lapsed));
        }
    }

    /// A request that waited during a hang can be answered before the guardian's report has come.
    pub(super) fn unless_cut_short(&self, device: &Device, reading: Reading) -> Reading {
        let hardware = self.hardware();
        if hardware.controller_of(device) != LINUX_BOARD || hardware.is_confirmed(device) {
            return reading;
        }
        Reading {
            value: None,
            remaining: None,
            problem: Some(DeviceFault::Hung),
            ..reading
        }
    }

    pub(super) fn regain_own_outputs(&self, core: &mut Core, now: Moment) {
        for device in self.hardware().devices_at(LINUX_BOARD) {
            if core
                .watches
                .get(device.index)
                .is_some_and(|watch| matches!(watch.absence, Some(DeviceFault::Hung)))
            {
                core.edit(device, |watch| watch.absence = None);
                core.ledger.regain(device, now);
            }
        }
    }
}
