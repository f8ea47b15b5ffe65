//! What of the controls must outlive a restart, and carrying them over a reload.

use super::climate::ClimateState;
use super::counter::{CounterState, Totals};
use super::cover::CoverState;
use super::{Control, ControlState, Ledger, time_for};
use crate::base::clock::Moment;
use crate::devices::daily::Interval;
use crate::devices::units::restate;
use crate::devices::{Behaviour, Device, Devices, SavedControl, Setting, Value, tidy};

/// The values of this many devices that have left the config are kept, in case they come back.
const MOST_DEPARTED: usize = 64;
/// With no calendar, a ramp goes on after a power cut from where it was last saved.
const SAVES_IN_A_RAMP: f64 = 50.0;

impl Control {
    /// The time of its ramp, which a power cut must not lengthen.
    pub(in super::super) fn period(&mut self) -> Option<&mut Interval> {
        match &mut self.state {
            ControlState::Ramping(ramp) => Some(&mut ramp.during),
            ControlState::Climate(state) => state.ramp.as_mut().map(|ramp| &mut ramp.during),
            _ => None,
        }
    }

    pub(in super::super) fn ramp_time(&self) -> Option<Interval> {
        match &self.state {
            ControlState::Ramping(ramp) => Some(ramp.during),
            ControlState::Climate(state) => state.ramp.map(|ramp| ramp.during),
            _ => None,
        }
    }
}

impl Ledger {
    /// `None` for a device with nothing to remember, such as a number that still has its `initial`.
    fn saved_control(&self, device: &Device, is_final: bool) -> Option<SavedControl> {
        let mut saved = SavedControl::default();
        match (&device.behaviour, &self.controls.get(device.index)?.state) {
            // Its value follows from the ramp, so the steps need not be written.
            (_, ControlState::Ramping(ramp)) => {
                (saved.number, saved.ramp) = (Some(ramp.from), Some(*ramp))
            }
            (Behaviour::Number { initial, .. }, _) => {
                saved.number = self.number_of(device.index).filter(|it| it != initial)
            }
            (Behaviour::Mode { initial, .. }, _) => {
                let chosen = self
                    .value_of(device.index)
                    .filter(|value| *value != Value::Option(*initial));
                saved.option = chosen.map(|value| value.to_string());
            }
            (Behaviour::Climate(climate), ControlState::Climate(state)) => {
                let ramp_start = |is_night| {
                    state
                        .ramp
                        .filter(|_| state.ramps_night == is_night)
                        .map(|ramp| ramp.from)
                };
                saved.number = ramp_start(false)
                    .or(state.day)
                    .filter(|day| Some(*day) != climate.initial);
                saved.is_off = !state.is_on && state.day.is_some();
                let written = climate.night.as_ref().map(|night| night.setpoint);
                saved.night = ramp_start(true).or(state.night).zip(written);
                saved.ramp = state.ramp;
                saved.ramps_night = state.ramps_night && state.ramp.is_some();
                saved.gains = state.tuned;
            }
            // After a crash nobody knows what has moved it, so its position is only kept over an orderly end.
            (_, ControlState::Cover(state)) => saved.number = state.position.filter(|_| is_final),
            (Behaviour::Counter(counter), ControlState::Counter(state)) => {
                let totals = if is_final { state.totals } else { state.saved };
                saved.number = Some(totals.total).filter(|total| *total != counter.initial);
                (saved.today, saved.day) = (totals.today, totals.day);
            }
            _ => {}
        }
        if let Some((ramp, number)) = saved.ramp.zip(self.number_of(device.index)) {
            saved.progress = (SAVES_IN_A_RAMP * (number - ramp.from) / (ramp.to - ramp.from)) as u8;
        }
        (saved != SavedControl::default()).then(|| SavedControl {
            id: device.id.clone(),
            kind: device.kind.name.into(),
            unit: device.unit.clone(),
            ..saved
        })
    }

    /// With `is_final`, also what is otherwise saved late or only at the end.
    pub fn saved_controls(&self, is_final: bool) -> Vec<SavedControl> {
        let derived = self.devices.iter().filter(|device| device.is_derived());
        let mut saved: Vec<SavedControl> = derived
            .filter_map(|device| self.saved_control(device, is_final))
            .collect();
        saved.extend(self.departed_controls.iter().cloned());
        saved
    }

    /// Gives each control the state that `saved` has for it, or else its first. One that `has_its_own` is left as it is.
    pub fn restore_controls(
        &mut self,
        mut saved: Vec<SavedControl>,
        has_its_own: &dyn Fn(&Device) -> bool,
        now: Moment,
    ) {
        for device in self
            .devices
            .clone()
            .iter()
            .filter(|device| device.is_derived())
        {
            let place = saved
                .iter()
                .position(|it| it.id == device.id && it.kind == device.kind.name);
            let own = place.map(|place| saved.remove(place)).unwrap_or_default();
            if !has_its_own(device) {
                self.restore_control(device, &own, now);
                self.wake_control(device.index, now);
            }
        }
        saved.retain(|departed| departed.kind != "cover");
        saved.truncate(MOST_DEPARTED);
        self.departed_controls = saved;
    }

    fn restore_control(&mut self, device: &Device, saved: &SavedControl, now: Moment) {
        // A unit may have changed, and the limits too.
        let fit = |number: f64| {
            let number = restate(number, &saved.unit, &device.unit)?;
            Some(
                device
                    .range()
                    .map_or(tidy(number), |range| range.nearest(number)),
            )
        };
        let number = saved.number.and_then(fit);
        let ramp = saved.ramp.and_then(|mut ramp| {
            (ramp.from, ramp.to) = (fit(ramp.from)?, fit(ramp.to)?);
            Some(ramp)
        });
        let was_counting = matches!(self.controls.get(device.index).map(|it| &it.state), Some(ControlState::Counter(state)) if state.is_counting);
        let state = match &device.behaviour {
            Behaviour::Number { initial, .. } => {
                self.publish(device, Some(Value::Number(number.unwrap_or(*initial))), now);
                ramp.map_or(ControlState::Plain, ControlState::Ramping)
            }
            Behaviour::Mode { initial, .. } => {
                let value = match saved.option.as_ref().map(|word| device.parse_setting(word)) {
                    Some(Ok(Setting::To(value))) => value,
                    _ => Value::Option(*initial),
                };
                self.publish(device, Some(value), now);
                ControlState::Plain
            }
            Behaviour::Climate(climate) => {
                let mut state = ClimateState::default();
                state.day = number.or(climate.initial);
                state.is_on = state.day.is_some() && !saved.is_off;
                // A night's setpoint that has been changed in the config since takes the place of the saved one.
                let written = climate.night.as_ref().map(|night| night.setpoint);
                state.night = saved
                    .night
                    .filter(|(_, then)| Some(*then) == written)
                    .and_then(|(night, _)| fit(night));
                (state.ramp, state.ramps_night) = (ramp, saved.ramps_night);
                state.tuned = saved.gains.filter(|_| saved.unit == device.unit);
                if !state.is_on
                    && self
                        .controls
                        .get(device.index)
                        .is_some_and(|it| it.is_steering())
                {
                    self.stop_outputs_of(device, now);
                }
                ControlState::Climate(state.into())
            }
            Behaviour::Cover(_) => {
                let mut state = CoverState::default();
                state.position = saved.number.map(|position| position.clamp(0.0, 100.0));
                ControlState::Cover(state.into())
            }
            Behaviour::Counter(counter) => {
                let today = fit(saved.today).unwrap_or_default();
                let mut state = CounterState::new(Totals {
                    total: number.unwrap_or(counter.initial),
                    today,
                    day: saved.day,
                });
                state.is_counting = was_counting;
                ControlState::Counter(state.into())
            }
            Behaviour::CounterFigure { .. } => ControlState::Plain,
            Behaviour::Formula(_) | Behaviour::Wired => {
                let mut state = super::ComputedState::default();
                state.raw = self.value_of(device.index).filter(|_| !device.is_virtual());
                ControlState::Computed(state.into())
            }
        };
        if let Some(control) = self.controls.get_mut(device.index) {
            control.state = state;
        }
    }

    /// Goes on with the controls of the `old` devices under the present ones. `saved` is what they would have saved.
    pub(in super::super) fn carry_controls(
        &mut self,
        old: &Devices,
        saved: Vec<SavedControl>,
        now: Moment,
    ) {
        let devices = self.devices.clone();
        let mut earlier = std::mem::take(&mut self.controls);
        let take = |device: &Device| {
            let control = earlier
                .get_mut(old.counterpart(device)?.index)
                .map(std::mem::take)?;
            // A sensor that is no longer smoothed goes back to its own samples.
            Some(control).filter(|_| device.is_derived() || device.kind.is_output())
        };
        self.controls = devices
            .iter()
            .map(take)
            .map(Option::unwrap_or_default)
            .collect();
        let ids = |devices: &Devices, indexes: Vec<usize>| -> Vec<String> {
            indexes
                .into_iter()
                .filter_map(|index| devices.get(index))
                .map(|it| it.id.clone())
                .collect()
        };
        // A move, an autotune and what a PID has learnt go on, unless the device is no longer the same.
        let is_the_same = |device: &Device| {
            old.counterpart(device).is_some_and(|before| {
                let night = |device: &Device| device.night().map(|night| night.setpoint);
                before.is_derived()
                    && (before.is_virtual(), &before.unit, before.range())
                        == (device.is_virtual(), &device.unit, device.range())
                    && (before.options(), night(before)) == (device.options(), night(device))
                    && ids(old, before.drives()) == ids(&devices, device.drives())
            })
        };
        self.restore_controls(saved, &is_the_same, now);
        self.index_controls(now);
        // What a climate or a cover had switched on would have nobody left to switch it off.
        for output in devices.outputs() {
            let Some(before) = old.counterpart(output) else {
                continue;
            };
            let is_still_owned = output
                .owner
                .and_then(|owner| devices.get(owner))
                .is_some_and(|owner| {
                    is_the_same(owner) && old.counterpart(owner).map(|it| it.index) == before.owner
                });
            // A dose's time was worked out from the old flow.
            let is_mistimed =
                self.state_of(output).dose > 0.0 && time_for(before, 1.0) != time_for(output, 1.0);
            if (before.owner.is_some() && !is_still_owned || is_mistimed) && self.is_running(output)
            {
                self.drive(output, output.safe, None, now);
            }
        }
    }
}
