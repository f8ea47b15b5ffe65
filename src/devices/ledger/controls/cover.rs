//! A cover's moves. Each is a timed run of one output, so a microcontroller ends it too if Pinward dies.

use std::time::Duration;

use super::{Effect, Ledger};
use crate::base::clock::Moment;
use crate::devices::behaviour::Cover;
use crate::devices::{
    ControlNews, Details, Device, DeviceFault, FULL, Grant, Motion, Order, OrderSource, Reading,
    Refusal, Setting, Value,
};

/// With an end stop, a move may take this share of the whole travel longer than expected.
const PATIENCE: f64 = 0.25;
/// With none, it runs this share past the end, so that errors do not add up.
const OVERRUN: f64 = 0.1;
/// The position is reported this often on the way.
const BETWEEN_REPORTS: Duration = Duration::from_secs(1);

/// What a cover remembers.
#[derive(Clone, Default)]
pub(super) struct CoverState {
    /// In percent open.
    pub position: Option<f64>,
    moving: Option<Move>,
    /// A move to this position that waits for the dead time, and until when.
    waiting: Option<(u8, Order, Moment)>,
    has_last_opened: bool,
    /// The button, as it was in the last review.
    button: Option<Value>,
}

#[derive(Clone, Copy)]
struct Move {
    opens: bool,
    target: u8,
    began: Moment,
    /// The position is up to date until this moment.
    followed_to: Moment,
    ends: Moment,
}

impl CoverState {
    pub fn motion(&self) -> Motion {
        match self.moving {
            Some(Move { opens: true, .. }) => Motion::Opening,
            Some(_) => Motion::Closing,
            None => Motion::Stopped,
        }
    }

    /// Brings the position up to `now`. Only arriving makes it 0 or 100.
    fn follow(&mut self, cover: &Cover, now: Moment) {
        if let Some(moving) = &mut self.moving {
            let until = now.min(moving.ends);
            let share = until
                .since(moving.followed_to)
                .div_duration_f64(cover.travel(moving.opens).time);
            moving.followed_to = until;
            let gained = if moving.opens { share } else { -share } * 100.0;
            self.position = self
                .position
                .map(|position| (position + gained).clamp(0.01, 99.99));
        }
    }

    fn value(&self) -> Option<Value> {
        let position = self.position?;
        let is_at_an_end = position.fract() == 0.0;
        Some(Value::Number(if is_at_an_end {
            position
        } else {
            position.round().clamp(1.0, 99.0)
        }))
    }

    pub fn describe(
        &self,
        device: &Device,
        reading: &mut Reading,
        details: &mut Details,
        now: Moment,
    ) {
        let moving = self.moving.map(|moving| (moving.target, moving.ends));
        if let Some((target, ends)) =
            moving.or(self.waiting.as_ref().map(|(target, _, at)| (*target, *at)))
        {
            details.target = Some(device.show_level(target));
            reading.remaining = Some(ends.since(now));
        }
        if self.position.is_none() {
            reading.problem = Some(DeviceFault::PositionUnknown);
        }
    }
}

impl Ledger {
    pub(super) fn order_cover(
        &mut self,
        device: &Device,
        cover: &Cover,
        state: &mut CoverState,
        order: &Order,
        now: Moment,
    ) -> Result<Grant, Refusal> {
        let is_busy = state.moving.is_some() || state.waiting.is_some();
        let target = match order.setting {
            Setting::To(value) => value.level(),
            Setting::Toggle if !is_busy => match state.position {
                Some(0.0) => FULL,
                Some(100.0) => 0,
                _ if state.has_last_opened => 0,
                _ => FULL,
            },
            _ => {
                self.halt_cover(device, cover, state, now);
                return Ok(Grant::Set(Setting::Stop));
            }
        };
        self.move_cover(device, cover, state, target, order, now)
    }

    fn halt_cover(&mut self, device: &Device, cover: &Cover, state: &mut CoverState, now: Moment) {
        state.follow(cover, now);
        state.moving = None;
        state.waiting = None;
        self.stop_outputs_of(device, now);
        self.publish(device, state.value(), now);
    }

    /// Refuses a move that its inputs could not end in time.
    fn admit_move(&self, cover: &Cover, opens: bool) -> Result<(), Refusal> {
        let obstruction = cover.obstruction.filter(|_| !opens);
        for input in cover.travel(opens).end_stop.into_iter().chain(obstruction) {
            self.value_of(input)
                .ok_or_else(|| Refusal::InputUnknown(self.id_of(input)))?;
        }
        match obstruction.filter(|input| self.is_on(Some(*input))) {
            Some(input) => Err(Refusal::Obstructed(self.id_of(input))),
            None => Ok(()),
        }
    }

    fn is_on(&self, input: Option<usize>) -> bool {
        input.is_some_and(|input| self.value_of(input) == Some(Value::On))
    }

    fn move_cover(
        &mut self,
        device: &Device,
        cover: &Cover,
        state: &mut CoverState,
        target: u8,
        order: &Order,
        now: Moment,
    ) -> Result<Grant, Refusal> {
        state.follow(cover, now);
        if self.is_on(cover.opening.end_stop) && self.is_on(cover.closing.end_stop) {
            return Err(Refusal::BothEndStops);
        }
        let is_to_an_end = matches!(target, 0 | FULL);
        let distance = match state.position {
            Some(position) => f64::from(target) - position,
            None if is_to_an_end => (f64::from(target) - 50.0) * 2.0,
            None => return Err(Refusal::Hardware(DeviceFault::PositionUnknown)),
        };
        if distance == 0.0 || !is_to_an_end && distance.abs() < 0.5 {
            self.halt_cover(device, cover, state, now);
            return Ok(Grant::InPlace(target));
        }
        let opens = distance > 0.0;
        let travel = cover.travel(opens);
        self.admit_move(cover, opens)?;
        let devices = self.devices.clone();
        let output = devices.get(travel.output).ok_or(Refusal::Removed)?;
        // A person's order ends a hold on the cover, but not one on this output alone.
        if let (Some(left), None) = (
            self.held_for(output, now),
            self.control_held_for(device, now),
        ) {
            let id = output.id.clone();
            return Err(Refusal::Held { id, left });
        }
        let expected = travel.time.mul_f64(distance.abs() / 100.0);
        let margin = if travel.end_stop.is_some() {
            PATIENCE
        } else {
            OVERRUN
        };
        let length = expected
            + if is_to_an_end {
                travel.time.mul_f64(margin)
            } else {
                Duration::ZERO
            };
        if state.moving.is_some_and(|moving| moving.opens != opens) {
            self.halt_cover(device, cover, state, now);
        }
        let run = Order {
            setting: Setting::Level(FULL),
            length: Some(length),
            ..order.clone()
        };
        let granted = match self.order_output(output, &run, now) {
            Ok(grant) => grant.length().unwrap_or(length),
            Err(Refusal::DeadTime { wait, .. }) => {
                state.waiting = Some((target, order.clone(), now + wait));
                return Ok(Grant::Moving {
                    target,
                    takes: wait + expected,
                });
            }
            Err(refusal) => return Err(refusal),
        };
        self.effects
            .push((output.index, Effect::Steered(device.index)));
        state.waiting = None;
        state.has_last_opened = opens;
        // A limit that ends the run too soon is left to do so, since it raises its own alert.
        let ends = now
            + if granted < expected {
                expected
            } else {
                granted
            };
        state.moving = Some(Move {
            opens,
            target,
            began: now,
            followed_to: now,
            ends,
        });
        state.follow(cover, now);
        Ok(Grant::Moving {
            target,
            takes: expected,
        })
    }

    pub(super) fn review_cover(
        &mut self,
        device: &Device,
        cover: &Cover,
        state: &mut CoverState,
        now: Moment,
    ) -> Option<Moment> {
        let button = std::mem::replace(
            &mut state.button,
            cover.button.and_then(|input| self.value_of(input)),
        );
        state.follow(cover, now);
        if let Some(moving) = state.moving {
            self.review_move(device, cover, state, moving, now);
        } else {
            let is_off =
                |stop: Option<usize>| stop.and_then(|it| self.value_of(it)) == Some(Value::Off);
            let [opening, closing] = [cover.opening.end_stop, cover.closing.end_stop];
            state.position = match (self.is_on(opening), self.is_on(closing), state.position) {
                (true, true, _) => None,
                (true, false, _) => Some(100.0),
                (false, true, _) => Some(0.0),
                // It has been moved by hand.
                (.., Some(100.0)) if is_off(opening) => None,
                (.., Some(0.0)) if is_off(closing) => None,
                (.., position) => position,
            };
        }
        if let Some((target, order, _)) = state.waiting.take_if(|(.., at)| *at <= now)
            && let Err(refusal) = self.move_cover(device, cover, state, target, &order, now)
            && !matches!(
                refusal,
                Refusal::Overtaken | Refusal::Stopped | Refusal::Closed
            )
        {
            self.report(device, ControlNews::Interrupted(refusal.into()));
        }
        if button == Some(Value::Off) && self.is_on(cover.button) {
            self.move_by_itself(device, cover, state, Setting::Toggle, cover.button, now);
        }
        self.publish(device, state.value(), now);
        let next_report = |moving: Move| moving.ends.min(now + BETWEEN_REPORTS);
        state
            .moving
            .map(next_report)
            .or(state.waiting.as_ref().map(|(.., at)| *at))
    }

    /// For its button or its obstruction, which is the `input`. Holds and rules that keep it safe stand against both.
    fn move_by_itself(
        &mut self,
        device: &Device,
        cover: &Cover,
        state: &mut CoverState,
        setting: Setting,
        input: Option<usize>,
        now: Moment,
    ) {
        let order = Order::new(setting, None, now, OrderSource::Rule { urgent: true });
        match (self.order_cover(device, cover, state, &order, now), input) {
            (Ok(grant), Some(input)) => self.effects.push((
                device.index,
                Effect::MovedBy(input, grant.target().or(state.value())),
            )),
            (Ok(_), None) => {}
            (Err(refusal), _) => self
                .effects
                .push((device.index, Effect::Dropped(refusal.into()))),
        }
    }

    /// Ends the move if it has arrived, has run out of time, or may not go on.
    fn review_move(
        &mut self,
        device: &Device,
        cover: &Cover,
        state: &mut CoverState,
        moving: Move,
        now: Moment,
    ) {
        let travel = cover.travel(moving.opens);
        let level = self
            .output_states
            .get(travel.output)
            .and_then(|output| output.known_level());
        let is_to_a_stop = travel
            .end_stop
            .filter(|_| matches!(moving.target, 0 | FULL));
        let (position, news) = if self.is_on(travel.end_stop) {
            (Some(if moving.opens { 100.0 } else { 0.0 }), None)
        } else if level.is_none() {
            // Nobody knows when the motor stopped.
            (
                None,
                Some(ControlNews::Interrupted(
                    Refusal::Hardware(DeviceFault::NotConfirmedSafe).into(),
                )),
            )
        } else if level == Some(0) && now < moving.ends {
            // A person, a stop, a guard or a limit has ended the run, and has said so where that is news.
            return self.halt_cover(device, cover, state, now);
        } else if now >= moving.ends {
            match is_to_a_stop {
                Some(stop) => (
                    None,
                    Some(ControlNews::NotArrived {
                        end_stop: self.id_of(stop),
                        within: moving.ends.since(moving.began),
                    }),
                ),
                None => (Some(moving.target.into()), None),
            }
        } else {
            match self.admit_move(cover, moving.opens) {
                Ok(()) => return,
                Err(Refusal::Obstructed(input)) => {
                    self.halt_cover(device, cover, state, now);
                    self.report(device, ControlNews::Obstructed(input));
                    let open = Setting::To(Value::Number(FULL.into()));
                    return self.move_by_itself(device, cover, state, open, cover.obstruction, now);
                }
                Err(refusal) => (
                    state.position,
                    Some(ControlNews::Interrupted(refusal.into())),
                ),
            }
        };
        state.moving = None;
        state.position = position;
        self.halt_cover(device, cover, state, now);
        if let Some(news) = news.or(state
            .value()
            .map(|value| ControlNews::Arrived(device.show(value))))
        {
            self.report(device, news);
        }
    }
}
