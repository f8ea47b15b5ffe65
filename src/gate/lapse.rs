//! What the gate does when it learns that the guardian has made the board's own outputs safe, because we hung.

use super::Gate;
use super::state::GateState;
use crate::base::clock::Moment;
use crate::devices::{Device, DeviceFault, Reading};
use crate::events::{AlertCause, GateNews, LapsedPin};
use crate::hardware::LINUX_BOARD;

impl Gate {
    /// Ends the runs on `pins`, as for a microcontroller that was lost. Outputs that were safe are left alone.
    pub(super) fn lose_own_outputs(&self, state: &mut GateState, pins: &[String], now: Moment) {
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
                state
                    .records
                    .get(device.index)
                    .is_some_and(|it| it.driven != device.safe)
            };
            if let Some(device) = device.filter(is_on) {
                state.edit(device, |record| record.absence = Some(DeviceFault::Hung));
                state.ledger.lose(device, now);
                self.report_value_and_feedback(state, device, now);
            }
        }
        for held in &mut state.raw_pins {
            if held.pin.controller == LINUX_BOARD {
                self.put_back(held);
            }
        }
        if !lapsed.is_empty() {
            self.general_alert(AlertCause::Hardware, GateNews::Hung(lapsed));
        }
    }

    /// Makes `reading` unknown if the guardian has made that output safe. A request that waited during a hang can be
    /// answered before the guardian's report has come.
    pub(super) fn unknown_if_lapsed(&self, device: &Device, reading: Reading) -> Reading {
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

    /// The hang is over, so the outputs that it cut short can be used again.
    pub(super) fn regain_own_outputs(&self, state: &mut GateState, now: Moment) {
        for device in self.hardware().devices_at(LINUX_BOARD) {
            if state
                .records
                .get(device.index)
                .is_some_and(|record| matches!(record.absence, Some(DeviceFault::Hung)))
            {
                state.edit(device, |record| record.absence = None);
                state.ledger.regain(device, now);
            }
        }
    }
}
