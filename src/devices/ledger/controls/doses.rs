//! Runs by quantity. With a known flow, a dose is a timed run. With a meter, it ends when that has counted enough.

use std::time::Duration;

use super::{Effect, Ledger};
use crate::base::clock::Moment;
use crate::devices::amounts::Measure;
use crate::devices::{ControlNews, Device, FULL, Grant, Order, Refusal, RunLimit, tidy};

/// A metered run with no quantity is saved as having given up to this share of its `max_per_day` more than it has. So it
/// is saved only now and then, and a power cut does not use up the whole day's.
const SAVED_AHEAD: f64 = 0.1;

/// How long `amount` takes on an output with a known flow.
pub(in super::super) fn time_for(device: &Device, amount: f64) -> Option<Duration> {
    match device.dosing.as_ref()?.measure {
        Measure::Flow(per_second) => {
            Some(Duration::try_from_secs_f64(amount / per_second).unwrap_or(Duration::MAX))
        }
        Measure::Meter(_) => None,
    }
}

impl Ledger {
    pub(in super::super) fn start_dose(
        &mut self,
        device: &Device,
        asked: f64,
        order: &Order,
        now: Moment,
    ) -> Result<Grant, Refusal> {
        if order.length.is_some() {
            return Err(Refusal::TakesNoTime);
        }
        let state = self.state_of(device);
        if state.dose > 0.0 && state.level > Some(0) {
            return Err(Refusal::StillDosing);
        }
        self.admit_by_meter(device, true)?;
        let time = time_for(device, asked);
        let grant = self.set_level(
            device,
            FULL,
            &Order {
                length: time,
                ..order.clone()
            },
            now,
        )?;
        self.edit(device, |state| {
            state.to_go = Some(asked).filter(|_| time.is_none());
            state.dose = asked;
            // It is never begun again after a restart.
            state.restore = state.restore.and(Some(0));
        });
        self.reserve_amount(device, now);
        let (amount, length, cut_by) = match (grant, time) {
            (Grant::Timed { length, cut_by, .. }, Some(time)) => {
                (asked * length.div_duration_f64(time), Some(length), cut_by)
            }
            (_, None) => {
                let left = self.amount_left(device, now).unwrap_or(asked);
                (asked.min(left), None, Some(RunLimit::MaxPerDay))
            }
            _ => return Ok(grant),
        };
        let cut = cut_by
            .filter(|_| amount < asked)
            .map(|limit| (asked, limit));
        Ok(Grant::Dosed {
            amount,
            length,
            cut,
        })
    }

    /// Refuses a run that only a meter could end, while that meter is unknown.
    pub(in super::super) fn admit_by_meter(
        &self,
        device: &Device,
        is_dose: bool,
    ) -> Result<(), Refusal> {
        let meter = device.dosing.as_ref().and_then(|dosing| dosing.meter());
        match meter.filter(|_| is_dose || device.metered_limit().is_some()) {
            Some(meter) if self.value_of(meter).is_none() => {
                Err(Refusal::InputUnknown(self.id_of(meter)))
            }
            _ => Ok(()),
        }
    }

    /// What a `max_per_day` in a meter's units has left of the last 24 hours.
    pub(in super::super) fn amount_left(&self, device: &Device, now: Moment) -> Option<f64> {
        Some(tidy(device.metered_limit()? - self.guards_of(device).portions.used(now)).max(0.0))
    }

    /// Refuses a metered output that has given its `max_per_day`.
    pub(in super::super) fn admit_by_amount(
        &self,
        device: &Device,
        now: Moment,
    ) -> Result<(), Refusal> {
        let Some(limit) = device.metered_limit() else {
            return Ok(());
        };
        match self.guards_of(device).portions.wait_for(limit, now) {
            Duration::ZERO => Ok(()),
            wait => Err(Refusal::daily_limit(device, wait)),
        }
    }

    /// Notes what the run is taken to have given if the power fails: its whole dose, or else somewhat more than so far.
    pub(in super::super) fn reserve_amount(&mut self, device: &Device, now: Moment) {
        if let Some((limit, left)) = device.metered_limit().zip(self.amount_left(device, now)) {
            let to_go = self.state_of(device).to_go;
            let most = to_go.unwrap_or(limit * SAVED_AHEAD).clamp(0.0, left);
            let guard_state = self.guards_of_mut(device);
            guard_state.reserved = guard_state.portions.clone();
            guard_state.reserved.add(most, now);
        }
    }

    /// Charges what a meter has counted to each of its outputs that is on.
    pub(super) fn charge(&mut self, meter: &Device, amount: f64, now: Moment) {
        for output in self.devices.clone().outputs() {
            let is_on = self.state_of(output).level != Some(0);
            if is_on
                && output.dosing.as_ref().and_then(|dosing| dosing.meter()) == Some(meter.index)
            {
                self.edit(output, |state| {
                    state.to_go = state.to_go.map(|to_go| to_go - amount)
                });
                if let Some(limit) = output.metered_limit() {
                    let guard_state = self.guards_of_mut(output);
                    guard_state.portions.add(amount, now);
                    let (given, saved) = (
                        guard_state.portions.used(now),
                        guard_state.reserved.used(now),
                    );
                    // It is renewed with half of it to spare, which gives the disk time.
                    let is_running_out = saved < limit.min(given + limit * SAVED_AHEAD / 2.0);
                    if is_running_out && self.state_of(output).to_go.is_none() {
                        self.reserve_amount(output, now);
                    }
                }
            }
        }
    }

    /// Ends a metered run that has given its dose or its day's quantity, or whose meter is lost.
    pub(super) fn review_dose(&mut self, device: &Device, now: Moment) {
        let state = self.state_of(device);
        let Some(dosing) = device.dosing.as_ref().filter(|_| state.level > Some(0)) else {
            return;
        };
        if let Some(to_go) = state.to_go.filter(|to_go| tidy(*to_go) <= 0.0) {
            self.drive(device, 0, None, now);
            self.effects.push((device.index, Effect::DoseGiven));
            self.report(device, ControlNews::Dosed(dosing.show(state.dose - to_go)));
        } else if let Err(refusal) = self
            .admit_by_meter(device, state.to_go.is_some())
            .and(self.admit_by_amount(device, now))
        {
            self.end_by_guard(device, Effect::Guarded(refusal.into()), now);
        }
    }
}
