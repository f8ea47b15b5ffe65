//! A climate's setpoint: how it is ordered, how it ramps, and how it changes for the night. `steering` keeps it.

mod steering;

use super::kept::RAMP_PAUSE;
use super::{Ledger, earlier};
use crate::base::clock::Moment;
use crate::devices::behaviour::Climate;
use crate::devices::condition::Truth;
use crate::devices::control::{Autotune, Gains, Ramp};
use crate::devices::ledger::guard_state::ConditionState;
use crate::devices::{ControlNews, Details, Device, Grant, Motion, Order, Refusal, Setting, Value};

use steering::Steering;

/// An autotune switches this share of the band either side of the setpoint.
const TUNING_SHARE: f64 = 0.4;

/// What a climate remembers.
#[derive(Clone, Default)]
pub(super) struct ClimateState {
    pub is_on: bool,
    /// The setpoint by day, which it keeps while it is off. `None` until it has had one.
    pub day: Option<f64>,
    /// The setpoint for the night, if a person has changed it from the config's.
    pub night: Option<f64>,
    /// It moves the setpoint by day, or with `ramps_night` the other.
    pub ramp: Option<Ramp>,
    pub ramps_night: bool,
    is_night: bool,
    night_condition: ConditionState,
    /// What an autotune has found.
    pub tuned: Option<Gains>,
    pub steering: Steering,
    /// The output that it wants on, and may not start.
    pub refused: Option<usize>,
}

impl ClimateState {
    fn setpoint(&self, climate: &Climate) -> Option<f64> {
        match &climate.night {
            Some(night) if self.is_night => self.day.and(self.night.or(Some(night.setpoint))),
            _ => self.day,
        }
    }

    fn set(&mut self, is_night: bool, setpoint: f64) {
        if is_night {
            self.night = Some(setpoint);
            self.day.get_or_insert(setpoint);
        } else {
            self.day = Some(setpoint);
        }
    }

    /// The config's gains come before an autotune's.
    pub fn gains(&self, climate: &Climate) -> Option<Gains> {
        climate.pid?.gains.or(self.tuned)
    }
}

impl Ledger {
    /// A new setpoint is for the part of the day that it is now.
    pub(super) fn order_climate(
        &mut self,
        device: &Device,
        climate: &Climate,
        state: &mut ClimateState,
        order: &Order,
        now: Moment,
    ) -> Result<Grant, Refusal> {
        self.follow_night(climate, state, now);
        let present = state.setpoint(climate);
        let measured = self.number_of(climate.sensor);
        let mut setting = order.setting;
        if setting == Setting::Toggle {
            setting = Setting::To((!state.is_on).into());
        }
        let mut tuning = None;
        match setting {
            Setting::To(Value::Off) => state.ramp = None,
            Setting::To(Value::Number(setpoint)) => {
                state.ramp = None;
                state.set(state.is_night, setpoint);
            }
            Setting::SetpointFor { night, setpoint } => {
                state.ramp.take_if(|_| state.ramps_night == night);
                state.set(night, setpoint);
            }
            Setting::Ramp { to, over } => {
                // One that is off starts from where the sensor is, so that the ramp has no step at its start.
                let measured = measured.map(|number| climate.range.nearest(number));
                let from = present.filter(|_| state.is_on).or(measured).or(present);
                let from = from.ok_or_else(|| Refusal::InputUnknown(self.id_of(climate.sensor)))?;
                state.set(state.is_night, from);
                state.ramp = Some(Ramp::new(from, to, over, now));
                state.ramps_night = state.is_night;
            }
            Setting::Autotune => {
                if climate.pid.is_none_or(|pid| pid.gains.is_some()) {
                    return Err(Refusal::NotTunable);
                }
                let setpoint = present.ok_or(Refusal::NoSetpoint)?;
                let measured =
                    measured.ok_or_else(|| Refusal::InputUnknown(self.id_of(climate.sensor)))?;
                // With both outputs, it tunes the one that has work to do.
                let was_cooling = if state.is_on {
                    state.steering.has_last_cooled
                } else {
                    measured > setpoint
                };
                let heats = climate.cool.is_none() || climate.heat.is_some() && !was_cooling;
                let sign = if heats { 1.0 } else { -1.0 };
                tuning = Some((
                    Autotune::new(sign, climate.band * TUNING_SHARE, now),
                    setpoint,
                ));
            }
            _ => setting = Setting::To(Value::Number(present.ok_or(Refusal::NoSetpoint)?)),
        }
        state.is_on = setting != Setting::To(Value::Off);
        state.steering.restart(tuning, now);
        if !state.is_on {
            self.stop_outputs_of(device, now);
        }
        self.publish_setpoint(device, climate, state, now);
        Ok(Grant::Set(setting))
    }

    fn follow_night(
        &mut self,
        climate: &Climate,
        state: &mut ClimateState,
        now: Moment,
    ) -> Option<Moment> {
        let Some(night) = &climate.night else {
            state.is_night = false;
            return None;
        };
        // While the time is unknown, it stays with the setpoint that it has.
        match state
            .night_condition
            .judge(&night.when, &self.values, self.day, &self.past(), now)
        {
            Truth::True => state.is_night = true,
            Truth::False => state.is_night = false,
            Truth::Unknown | Truth::Lingering => {}
        }
        state.night_condition.wake
    }

    fn publish_setpoint(
        &mut self,
        device: &Device,
        climate: &Climate,
        state: &ClimateState,
        now: Moment,
    ) -> Option<f64> {
        let setpoint = state.setpoint(climate).filter(|_| state.is_on);
        self.publish(
            device,
            Some(setpoint.map_or(Value::Off, Value::Number)),
            now,
        );
        setpoint
    }

    pub(super) fn review_climate(
        &mut self,
        device: &Device,
        climate: &Climate,
        state: &mut ClimateState,
        now: Moment,
    ) -> Option<Moment> {
        let mut wake = self.follow_night(climate, state, now);
        if let Some(ramp) = state.ramp {
            let (number, next) = ramp.at(climate.range.grain(), RAMP_PAUSE, now);
            let setpoint = climate.range.nearest(number);
            state.set(state.ramps_night, setpoint);
            wake = earlier(wake, next);
            if next.is_none() {
                state.ramp = None;
                self.report(
                    device,
                    ControlNews::Arrived(device.show(Value::Number(setpoint))),
                );
            }
        }
        state.refused = None;
        // A command that runs with no daemon will soon end, so it only stores the setpoint.
        let is_in_control = self.applies_on_start && !self.closed;
        match self
            .publish_setpoint(device, climate, state, now)
            .filter(|_| is_in_control)
        {
            Some(setpoint) => earlier(wake, self.steer(device, climate, state, setpoint, now)),
            None => wake,
        }
    }

    pub(super) fn climate_motion(&self, climate: &Climate, state: &ClimateState) -> Motion {
        let is_on = |output: Option<usize>| {
            output
                .and_then(|index| self.output_states.get(index))
                .is_some_and(|it| it.level > Some(0))
        };
        if !state.is_on {
            Motion::Off
        } else if is_on(climate.heat) {
            Motion::Heating
        } else if is_on(climate.cool) {
            Motion::Cooling
        } else {
            Motion::Idle
        }
    }

    pub(super) fn describe_climate(
        &self,
        climate: &Climate,
        state: &ClimateState,
        details: &mut Details,
    ) {
        details.measured = self.devices.get(climate.sensor).map(|sensor| {
            (
                sensor.id.clone(),
                self.value_of(sensor.index).map(|value| sensor.show(value)),
            )
        });
        details.gains = state.gains(climate);
        details.is_night = state.is_night;
        if state.is_on {
            details.is_tuning = state.steering.tuning.is_some();
            details.is_untuned =
                climate.pid.is_some() && details.gains.is_none() && !details.is_tuning;
            details.power = details
                .gains
                .map(|_| state.steering.power.abs().round() as u8);
        }
    }
}
