//! The devices whose value the ledger works out: numbers, modes, climates, covers, counters and formulas.
//!
//! They live in the ledger so that all they do happens under the gate's lock. An end stop halts its motor in the update
//! that reports it, and a climate's orders pass [`Ledger::admit`] like any other. Each is *reviewed* when something that
//! it follows has changed, or at the time that its last review asked for. One with nothing to do asks for none.

mod climate;
mod computed;
mod counter;
mod cover;
mod doses;
mod kept;
mod ramps;
mod saving;
#[cfg(test)]
mod tests;

use std::time::Duration;

use super::{Effect, Ledger};
use crate::base::clock::Moment;
use crate::devices::control::Ramp;
use crate::devices::{
    Behaviour, ControlNews, Details, Device, DeviceFault, FULL, Grant, Motion, Order, OrderSource,
    Reading, Refusal, Setting, Value,
};
use climate::ClimateState;
use computed::ComputedState;
use counter::CounterState;
use cover::CoverState;
pub(super) use doses::time_for;

/// A formula can lead from an output back to what controls it. So a control is reviewed at most this often in one
/// instant, and then again after [`SPIN_PAUSE`].
const MOST_REVIEWS_AT_ONCE: u8 = 64;
const SPIN_PAUSE: Duration = Duration::from_secs(1);

/// What the ledger remembers of one device's control.
#[derive(Clone, Default)]
pub(super) struct Control {
    state: ControlState,
    /// When it is next reviewed.
    wake: Option<Moment>,
    /// The devices that are reviewed when this one changes.
    followers: Vec<usize>,
    /// What listeners last heard that it is doing.
    reported: Option<Motion>,
    /// When its newest order was asked for.
    asked_at: Moment,
    /// The instant of its latest reviews, and how many there were in it.
    reviews: (Moment, u8),
}

#[derive(Clone, Default)]
enum ControlState {
    /// It needs no more than its value.
    #[default]
    Plain,
    /// A number on its way.
    Ramping(Ramp),
    Climate(Box<ClimateState>),
    Cover(Box<CoverState>),
    Counter(Box<CounterState>),
    Computed(Box<ComputedState>),
}

/// The earlier of two times, either of which may be never.
fn earlier(first: Option<Moment>, second: Option<Moment>) -> Option<Moment> {
    first.into_iter().chain(second).min()
}

impl Ledger {
    /// Works out who follows whom, after the devices have changed, and has every control reviewed.
    pub(super) fn index_controls(&mut self, now: Moment) {
        let devices = self.devices.clone();
        for control in &mut self.controls {
            control.followers.clear();
        }
        for device in devices.iter() {
            let mut followed = device.follows();
            for output in device
                .drives()
                .into_iter()
                .filter_map(|index| devices.get(index))
            {
                followed.push(output.index);
                followed.extend(&output.limits.not_with);
            }
            for index in followed {
                if let Some(control) = self.controls.get_mut(index) {
                    control.followers.push(device.index);
                }
            }
            if device.is_derived() {
                self.wake_control(device.index, now);
            }
        }
    }

    pub(super) fn wake_control(&mut self, index: usize, at: Moment) {
        if let Some(control) = self.controls.get_mut(index) {
            control.wake = earlier(control.wake, Some(at));
        }
    }

    pub(super) fn wake_followers(&mut self, device: &Device, now: Moment) {
        let followers = self
            .controls
            .get(device.index)
            .map(|control| control.followers.clone());
        for follower in followers.unwrap_or_default() {
            self.wake_control(follower, now);
        }
    }

    /// Has every climate and cover look again, after something that bars all outputs has changed.
    pub(super) fn wake_owners(&mut self, now: Moment) {
        for owner in self
            .devices
            .clone()
            .outputs()
            .filter_map(|output| output.owner)
        {
            self.wake_control(owner, now);
        }
    }

    pub(super) fn next_control_review(&self) -> Option<Moment> {
        self.controls
            .iter()
            .filter_map(|control| control.wake)
            .min()
    }

    /// Reviews one control that is due, and returns whether there was one.
    pub(super) fn review_next_control(&mut self, now: Moment) -> bool {
        let due = self
            .controls
            .iter_mut()
            .position(|control| control.wake.take_if(|at| *at <= now).is_some());
        let devices = self.devices.clone();
        let Some(device) = due.and_then(|index| devices.get(index)) else {
            return false;
        };
        if let Some(Control {
            reviews: (at, count),
            wake,
            ..
        }) = self.controls.get_mut(device.index)
        {
            *count = if *at == now {
                count.saturating_add(1)
            } else {
                0
            };
            *at = now;
            if *count > MOST_REVIEWS_AT_ONCE {
                *wake = Some(now + SPIN_PAUSE);
                return true;
            }
        }
        self.with_control(device, &mut |ledger, state| {
            ledger.review_control(device, state, now)
        });
        true
    }

    /// Lends `work` the device's state beside the ledger. It returns when the device is to be reviewed.
    fn with_control(
        &mut self,
        device: &Device,
        work: &mut dyn FnMut(&mut Self, &mut ControlState) -> Option<Moment>,
    ) {
        let Some(control) = self.controls.get_mut(device.index) else {
            return;
        };
        let mut state = std::mem::take(&mut control.state);
        let wake = work(self, &mut state);
        let motion = self.motion_of(device, &state);
        if let Some(control) = self.controls.get_mut(device.index) {
            control.state = state;
            control.wake = earlier(control.wake, wake);
            if std::mem::replace(&mut control.reported, motion) != motion {
                self.effects
                    .extend(motion.map(|motion| (device.index, Effect::Moves(motion))));
            }
        }
    }

    fn review_control(
        &mut self,
        device: &Device,
        state: &mut ControlState,
        now: Moment,
    ) -> Option<Moment> {
        match (&device.behaviour, &mut *state) {
            (Behaviour::Number { range, .. }, _) => self.review_number(device, *range, state, now),
            (Behaviour::Climate(climate), ControlState::Climate(state)) => {
                self.review_climate(device, climate, state, now)
            }
            (Behaviour::Cover(cover), ControlState::Cover(state)) => {
                self.review_cover(device, cover, state, now)
            }
            (Behaviour::Counter(counter), ControlState::Counter(state)) => {
                self.review_counter(device, counter, state, now)
            }
            (_, ControlState::Computed(state)) => self.review_computed(device, state, now),
            _ if device.kind.is_output() => {
                self.review_dose(device, now);
                self.review_ramp(device, now)
            }
            _ => None,
        }
    }

    /// Takes any device's value, an output's too, as its pin or its topic gives it. `None` is unknown.
    pub fn sense(&mut self, device: &Device, value: Option<Value>, now: Moment) {
        match self
            .controls
            .get_mut(device.index)
            .map(|control| &mut control.state)
        {
            _ if device.is_virtual() => {}
            Some(ControlState::Counter(state)) => {
                state.is_counting = value.is_some();
                self.review_at_once(device, now);
            }
            Some(ControlState::Computed(state)) => {
                state.raw = value;
                self.review_at_once(device, now);
            }
            _ => {
                // A PID and a mean over time keep to their sensor's pace, so each sample counts.
                if self.note_value(device, value, now) || device.kind.is_sampled() {
                    self.wake_followers(device, now);
                }
            }
        }
    }

    fn review_at_once(&mut self, device: &Device, now: Moment) {
        if let Some(control) = self.controls.get_mut(device.index) {
            control.wake = None;
        }
        self.with_control(device, &mut |ledger, state| {
            ledger.review_control(device, state, now)
        });
    }

    /// Gives a derived device its value.
    fn publish(&mut self, device: &Device, value: Option<Value>, now: Moment) {
        if self.value_of(device.index) != value {
            // It comes first, so that listeners hear of the value before what a guard makes of it.
            self.effects.push((device.index, Effect::NewValue));
            self.note_value(device, value, now);
            self.wake_followers(device, now);
        }
    }

    /// Switches off a climate's or a cover's outputs at once, whatever their `min_on`.
    fn stop_outputs_of(&mut self, device: &Device, now: Moment) {
        let devices = self.devices.clone();
        for output in device
            .drives()
            .into_iter()
            .filter_map(|index| devices.get(index))
        {
            if self.state_of(output).level > Some(0) {
                self.drive(output, 0, None, now);
                self.effects
                    .push((output.index, Effect::Steered(device.index)));
            }
        }
    }

    fn report(&mut self, device: &Device, news: ControlNews) {
        self.effects
            .push((device.index, Effect::Control(news.into())));
    }

    fn value_of(&self, index: usize) -> Option<Value> {
        self.values.get(index).copied().flatten()
    }

    fn number_of(&self, index: usize) -> Option<f64> {
        self.value_of(index).and_then(Value::number)
    }

    fn id_of(&self, index: usize) -> String {
        self.devices
            .get(index)
            .map(|device| device.id.clone())
            .unwrap_or_default()
    }

    /// Decides on an order for a device that is set, but is no output.
    pub(super) fn order_control(
        &mut self,
        device: &Device,
        order: &Order,
        now: Moment,
    ) -> Result<Grant, Refusal> {
        let makes_safe = device.is_safe_setting(order.setting);
        match order.length {
            Some(length) if makes_safe => return Ok(self.hold(device, length, order.source, now)),
            Some(_) => return Err(Refusal::TakesNoTime),
            None => {}
        }
        let newest = self
            .controls
            .get(device.index)
            .map_or(Moment::BOOT, |control| control.asked_at);
        if !makes_safe {
            if newest > order.asked_at {
                return Err(Refusal::Overtaken);
            }
            self.admit_control(device, order, now)?;
        }
        if self.repeats_its_ramp(device, order) {
            return Ok(Grant::Set(order.setting));
        }
        let mut result = Ok(Grant::Set(order.setting));
        let is_held = self.control_held_for(device, now).is_some();
        let first_effect = self.effects.len();
        self.with_control(device, &mut |ledger, state| {
            result = match (&device.behaviour, &mut *state) {
                (Behaviour::Climate(climate), ControlState::Climate(state)) => {
                    ledger.order_climate(device, climate, state, order, now)
                }
                (Behaviour::Cover(cover), ControlState::Cover(state)) => {
                    ledger.order_cover(device, cover, state, order, now)
                }
                _ => Ok(ledger.order_kept(device, state, order.setting, now)),
            };
            Some(now)
        });
        let grant = result?;
        if let Some(control) = self.controls.get_mut(device.index) {
            control.asked_at = newest.max(order.asked_at);
        }
        let ordered = grant.target().or(self.value_of(device.index));
        self.effects
            .insert(first_effect, (device.index, Effect::Ordered(ordered)));
        if !makes_safe && order.source == OrderSource::Person {
            // A hold on one output alone is about that output, which may be under repair.
            let devices = self.devices.clone();
            for output in device.drives().into_iter().filter_map(|it| devices.get(it)) {
                if is_held || self.held_for(output, now).is_none() {
                    self.release(output, now);
                }
            }
        }
        Ok(grant)
    }

    /// Whether a rule asks for the very ramp that is under way, as it does after each restart. If that began the ramp
    /// again, a power cut would lengthen it.
    fn repeats_its_ramp(&self, device: &Device, order: &Order) -> bool {
        let ramp = match self.controls.get(device.index).map(|it| &it.state) {
            Some(ControlState::Ramping(ramp)) => Some(*ramp),
            Some(ControlState::Climate(state)) => state.ramp,
            _ => None,
        };
        let under_way = ramp.map(|ramp| Setting::Ramp {
            to: ramp.to,
            over: ramp.during.length,
        });
        matches!(order.source, OrderSource::Rule { .. }) && under_way == Some(order.setting)
    }

    /// Refuses to set a climate or a cover going while its outputs are barred. A number or a mode is never barred.
    pub(super) fn admit_control(
        &self,
        device: &Device,
        order: &Order,
        now: Moment,
    ) -> Result<(), Refusal> {
        if self.closed {
            return Err(Refusal::Closed);
        }
        for output in device
            .drives()
            .into_iter()
            .filter_map(|index| self.devices.get(index))
        {
            if self.stopped && output.estop {
                return Err(Refusal::Stopped);
            }
        }
        match self.control_held_for(device, now) {
            Some(left) if order.source != OrderSource::Person => Err(Refusal::Held {
                id: device.id.clone(),
                left,
            }),
            _ => Ok(()),
        }
    }

    /// A climate or a cover is held while all its outputs are.
    pub(super) fn control_held_for(&self, device: &Device, now: Moment) -> Option<Duration> {
        let outputs = device
            .drives()
            .into_iter()
            .filter_map(|index| self.devices.get(index));
        outputs
            .map(|output| self.held_for(output, now))
            .min()
            .flatten()
    }

    /// Refuses to start an output that a cover runs, or a climate that is on.
    pub(super) fn admit_by_owner(&self, device: &Device) -> Result<(), Refusal> {
        match device.owner {
            Some(owner)
                if self
                    .controls
                    .get(owner)
                    .is_none_or(|control| control.reported != Some(Motion::Off)) =>
            {
                Err(Refusal::Owned {
                    owner: self.id_of(owner),
                })
            }
            _ => Ok(()),
        }
    }

    /// What keeps a climate's output from doing as it is asked.
    pub(super) fn control_obstacle(&self, device: &Device, now: Moment) -> Option<Refusal> {
        let ControlState::Climate(state) = &self.controls.get(device.index)?.state else {
            return None;
        };
        let output = self.devices.get(state.refused?)?;
        let admitted = self.admit(output, FULL, None, now).and(self.admit_steering(
            &state.steering,
            output,
            now,
        ));
        let refusal = admitted.err().filter(|refusal| {
            !matches!(refusal, Refusal::Held { .. }) || self.control_held_for(device, now).is_none()
        })?;
        Some(Refusal::OfOutput(output.id.clone(), refusal.into()))
    }

    /// The output that an order to a cover would start, with the order that it would get.
    pub(super) fn run_for<'a>(
        &'a self,
        device: &Device,
        order: &Order,
    ) -> Option<(&'a Device, Order)> {
        let (Behaviour::Cover(cover), Setting::To(Value::Number(target))) =
            (&device.behaviour, order.setting)
        else {
            return None;
        };
        let present = Some(self.number_of(device.index).unwrap_or(50.0))
            .filter(|present| *present != target)?;
        let run = Order {
            setting: Setting::Level(FULL),
            ..order.clone()
        };
        Some((
            self.devices.get(cover.travel(target > present).output)?,
            run,
        ))
    }

    fn motion_of(&self, device: &Device, state: &ControlState) -> Option<Motion> {
        match (&device.behaviour, state) {
            (Behaviour::Climate(climate), ControlState::Climate(state)) => {
                Some(self.climate_motion(climate, state))
            }
            (_, ControlState::Cover(state)) => Some(state.motion()),
            _ => None,
        }
    }

    /// Adds what the device's control knows to a `reading` that has what its pin or its topic gave.
    pub fn complete_reading(&self, device: &Device, reading: &mut Reading, now: Moment) {
        let Some(control) = self.controls.get(device.index) else {
            return;
        };
        if device.is_derived() {
            reading.value = self.value_of(device.index);
        }
        let mut details = Details {
            motion: control.reported,
            ..Details::default()
        };
        let mut ramp = None;
        match (&device.behaviour, &control.state) {
            (_, ControlState::Ramping(own)) => ramp = Some(*own),
            (Behaviour::Climate(climate), ControlState::Climate(state)) => {
                self.describe_climate(climate, state, &mut details);
                ramp = state.ramp;
            }
            (_, ControlState::Cover(state)) => state.describe(device, reading, &mut details, now),
            (Behaviour::Counter(counter), _) => details.counted = self.counter_figures(counter),
            _ if device.kind.is_output() => {
                let state = self.state_of(device);
                ramp = state.ramp;
                details.to_go = state
                    .to_go
                    .zip(device.dosing.as_ref())
                    .map(|(amount, dosing)| dosing.show(amount));
            }
            _ => {}
        }
        if let Some(ramp) = ramp {
            details.target = Some(device.show(Value::Number(ramp.to)));
            let left = ramp.during.end().since(now);
            reading.remaining = Some(reading.remaining.map_or(left, |sooner| sooner.min(left)));
        }
        if device.is_virtual() && reading.value.is_none() && reading.problem.is_none() {
            let unknown = device
                .follows()
                .into_iter()
                .find(|index| self.value_of(*index).is_none());
            reading.problem = Some(unknown.map_or(DeviceFault::NoResult, |index| {
                DeviceFault::Follows(self.id_of(index))
            }));
        }
        reading.details = (details != Details::default()).then(|| details.into());
    }
}

impl Control {
    /// Whether it is a climate that is on.
    pub(super) fn is_steering(&self) -> bool {
        matches!(
            self.reported,
            Some(Motion::Idle | Motion::Heating | Motion::Cooling)
        )
    }
}
