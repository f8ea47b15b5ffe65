//! Keeping a climate's sensor at its setpoint: how much power that takes, and giving it through the outputs.

use std::time::Duration;

use super::{ClimateState, Ledger, earlier};
use crate::base::clock::Moment;
use crate::devices::behaviour::Climate;
use crate::devices::condition::GRACE;
use crate::devices::control::{Autotune, Pid, SlowRelay, TuningStep};
use crate::devices::ledger::running::SHORTEST_GAP;
use crate::devices::{
    ControlNews, Device, DeviceFault, Effect, FULL, OVERRIDE, Order, OrderSource, Refusal, Rest,
    Setting, tidy,
};

/// An autotune is given up if one of its phases lasts this long.
const LONGEST_TUNING_PHASE: Duration = Duration::from_secs(12 * 3600);
/// An output whose hardware has failed is left alone for this long.
const AFTER_A_FAULT: Duration = Duration::from_secs(30);
/// To count as having an effect, an output must move the sensor by this share of the band.
const LEAST_EFFECT: f64 = 0.2;
/// A PID whose sensor only reports changes is worked out at least this often.
const LONGEST_PID_PAUSE: Duration = Duration::from_secs(60);

/// What a climate remembers of its own work.
#[derive(Clone, Default)]
pub struct Steering {
    /// From -100 for full cooling to 100 for full heating.
    pub power: f64,
    pub has_last_cooled: bool,
    pub pid: Pid,
    /// With the setpoint that it swings around.
    pub tuning: Option<(Autotune, f64)>,
    /// For heating, and for cooling.
    relays: [SlowRelay; 2],
    /// When it was last set. An output that somebody switched off before that is taken back at once.
    set_at: Moment,
    /// Since when the sensor has been unknown, and whether that was reported.
    blind: Option<(Moment, bool)>,
    has_seen: bool,
    effort: Option<Effort>,
    /// An output was refused in the last review.
    is_blocked: bool,
    not_before: Moment,
}

/// A time at full power.
#[derive(Clone, Copy)]
struct Effort {
    output: usize,
    /// The sensor's value when it last came closer to the setpoint, and when that was.
    best: f64,
    since: Moment,
    is_reported: bool,
}

impl Steering {
    /// For a new order. What the PID has learnt is kept.
    pub fn restart(&mut self, tuning: Option<(Autotune, f64)>, now: Moment) {
        self.tuning = tuning;
        self.relays = Default::default();
        self.set_at = now;
        self.pid.interrupt();
    }
}

/// On and off: an output starts a band away from the setpoint, and stops at the setpoint.
fn power_by_band(power: f64, excess: f64, band: f64, [lowest, highest]: [f64; 2]) -> f64 {
    if excess < -band || power > 0.0 && excess < 0.0 {
        highest
    } else if excess > band || power < 0.0 && excess > 0.0 {
        lowest
    } else {
        0.0
    }
}

impl Ledger {
    /// Returns when to look again if nothing changes.
    pub(super) fn steer(
        &mut self,
        device: &Device,
        climate: &Climate,
        state: &mut ClimateState,
        setpoint: f64,
        now: Moment,
    ) -> Option<Moment> {
        let Some(value) = self.number_of(climate.sensor) else {
            return self.go_blind(device, climate, &mut state.steering, now);
        };
        state.steering.has_seen = true;
        if state
            .steering
            .blind
            .take()
            .is_some_and(|(_, was_reported)| was_reported)
        {
            self.report(device, ControlNews::SeesAgain(self.id_of(climate.sensor)));
        }
        let mut wake = self.decide_power(device, climate, state, setpoint, value, now);
        let steering = &mut state.steering;
        if steering.power != 0.0 {
            steering.has_last_cooled = steering.power < 0.0;
        }
        let devices = self.devices.clone();
        let shares = [steering.power / 100.0, -steering.power / 100.0];
        let mut levels = Vec::new();
        for ((output, share), relay) in [climate.heat, climate.cool]
            .into_iter()
            .zip(shares)
            .zip(&mut steering.relays)
        {
            let Some(output) = output.and_then(|index| devices.get(index)) else {
                continue;
            };
            let level = match climate.pid {
                Some(pid)
                    if !output.kind.is_percent() && share > 0.0 && steering.tuning.is_none() =>
                {
                    let least = [output.limits.min_on, output.limits.min_off]
                        .map(Option::unwrap_or_default);
                    let (is_on, next) = relay.update(share, pid.cycle, least, now);
                    wake = earlier(wake, next);
                    if is_on { FULL } else { 0 }
                }
                _ => (share.max(0.0) * 100.0).round() as u8,
            };
            // The one that goes off comes first, which frees the interlock.
            levels.insert(if level == 0 { 0 } else { levels.len() }, (output, level));
        }
        steering.is_blocked = false;
        for (output, level) in levels {
            if let Err(refusal) = self.steer_output(device, steering, output, level, now) {
                let wait = refusal
                    .wait()
                    .or((refusal == Refusal::Overtaken).then_some(Duration::from_secs(1)));
                wake = earlier(
                    wake,
                    wait.map(|wait| now + wait.max(Duration::from_millis(1))),
                );
                state.refused = state.refused.or((level > 0).then_some(output.index));
                // The wait for a compressor's rest is part of its work.
                steering.is_blocked |= !matches!(
                    refusal,
                    Refusal::Resting { .. }
                        | Refusal::TooSoonOff { .. }
                        | Refusal::DeadTime { .. }
                        | Refusal::Interlocked { .. }
                );
            }
        }
        if steering.is_blocked && steering.tuning.take().is_some() {
            self.report(device, ControlNews::TuningDisturbed);
        }
        wake = earlier(wake, Some(steering.not_before).filter(|at| *at > now));
        earlier(
            wake,
            self.watch_effect(device, climate, steering, value, now),
        )
    }

    fn go_blind(
        &mut self,
        device: &Device,
        climate: &Climate,
        steering: &mut Steering,
        now: Moment,
    ) -> Option<Moment> {
        self.stop_outputs_of(device, now);
        if steering.tuning.is_some() {
            self.report(device, ControlNews::TuningDisturbed);
        }
        steering.restart(None, steering.set_at);
        steering.power = 0.0;
        steering.effort = None;
        let (since, is_reported) = steering.blind.get_or_insert((now, false));
        // At the start, a sensor has some time to give its first value.
        let due = if steering.has_seen {
            now
        } else {
            *since + GRACE
        };
        if due <= now && !std::mem::replace(is_reported, true) {
            self.report(device, ControlNews::Blind(self.id_of(climate.sensor)));
        }
        Some(due).filter(|due| *due > now)
    }

    fn decide_power(
        &mut self,
        device: &Device,
        climate: &Climate,
        state: &mut ClimateState,
        setpoint: f64,
        value: f64,
        now: Moment,
    ) -> Option<Moment> {
        let full = |output: Option<usize>| if output.is_some() { 100.0 } else { 0.0 };
        let limits = [-full(climate.cool), full(climate.heat)];
        if let Some((tuning, around)) = &mut state.steering.tuning {
            let output = if tuning.sign > 0.0 {
                climate.heat
            } else {
                climate.cool
            };
            let is_relay = output
                .and_then(|index| self.devices.get(index))
                .is_some_and(|it| !it.kind.is_percent());
            let cycle = climate
                .pid
                .filter(|_| is_relay)
                .map(|pid| pid.cycle)
                .unwrap_or_default();
            match tuning.update(value - *around, cycle, now) {
                TuningStep::Drive { is_on } if now < tuning.phase_began + LONGEST_TUNING_PHASE => {
                    state.steering.power = if is_on { 100.0 * tuning.sign } else { 0.0 };
                    return Some(tuning.phase_began + LONGEST_TUNING_PHASE);
                }
                TuningStep::Drive { .. } => {
                    self.report(device, ControlNews::TuningStalled(LONGEST_TUNING_PHASE))
                }
                TuningStep::Done { gains, power } => {
                    state.tuned = Some(gains);
                    state.steering.pid.integral = power;
                    self.report(device, ControlNews::Tuned(gains));
                }
            }
            state.steering.tuning = None;
        }
        let gains = state.gains(climate);
        let steering = &mut state.steering;
        let Some(gains) = gains else {
            steering.power =
                power_by_band(steering.power, tidy(value - setpoint), climate.band, limits);
            return None;
        };
        // It goes over to the other output only once the value is half a band out, so that the two do not fight.
        let [lowest, highest] = limits;
        let limits = match (steering.has_last_cooled, value - setpoint) {
            _ if lowest == 0.0 || highest == 0.0 => limits,
            (true, excess) if excess >= -climate.band / 2.0 => [lowest, 0.0],
            (false, excess) if excess > climate.band / 2.0 => [lowest, 0.0],
            _ => [0.0, highest],
        };
        let integral = steering.pid.integral;
        steering.power =
            steering
                .pid
                .update(gains, setpoint, value, limits, steering.is_blocked, now);
        let is_at_rest =
            steering.power == 0.0 && steering.pid.integral == integral && steering.pid.is_steady();
        (!is_at_rest).then_some(now + LONGEST_PID_PAUSE)
    }

    /// Refuses to start an output that somebody has switched off, that has failed, or that has only just gone off.
    pub(in super::super) fn admit_steering(
        &self,
        steering: &Steering,
        output: &Device,
        now: Moment,
    ) -> Result<(), Refusal> {
        let state = self.state_of(output);
        let by_hand = state
            .manual_change
            .filter(|change| change.at > steering.set_at);
        if let Some(back_at) = by_hand
            .map(|change| change.until.unwrap_or(change.at + OVERRIDE))
            .filter(|at| *at > now)
        {
            return Err(Refusal::LeftOff(back_at.since(now)));
        }
        if steering.not_before > now {
            return Err(Refusal::Hardware(DeviceFault::NotConfirmedSafe));
        }
        match state.off_since.map(|since| now.since(since)) {
            Some(off_for) if off_for < SHORTEST_GAP && !output.kind.is_percent() => {
                Err(Refusal::Resting {
                    off_for,
                    needs: SHORTEST_GAP,
                    rest: Rest::MinOff,
                })
            }
            _ => Ok(()),
        }
    }

    /// Brings one output to `level`, as far as its limits, its guards and people allow.
    fn steer_output(
        &mut self,
        device: &Device,
        steering: &mut Steering,
        output: &Device,
        level: u8,
        now: Moment,
    ) -> Result<(), Refusal> {
        let state = self.state_of(output);
        if state.level.is_none() && !state.is_absent {
            steering.not_before = now + AFTER_A_FAULT;
        }
        // The ledger itself keeps trying to make a failed output safe.
        if state.level.unwrap_or(0) == level {
            return Ok(());
        }
        if level > 0 && state.level == Some(0) {
            self.admit_steering(steering, output, now)?;
        }
        let order = Order::new(
            Setting::Level(level),
            None,
            now,
            OrderSource::Rule { urgent: false },
        );
        self.order_output(output, &order, now)?;
        let is_adjustment = level > 0 && state.level > Some(0);
        self.effects.push((
            output.index,
            if is_adjustment {
                Effect::Adjusted
            } else {
                Effect::Steered(device.index)
            },
        ));
        Ok(())
    }

    /// Raises one alert for a time at full power in which the sensor comes no closer. The output goes on, since a heater
    /// that only just keeps the frost out has no effect either. Its own `expect` is what stops it.
    fn watch_effect(
        &mut self,
        device: &Device,
        climate: &Climate,
        steering: &mut Steering,
        value: f64,
        now: Moment,
    ) -> Option<Moment> {
        let (output, sign) = if steering.power > 0.0 {
            (climate.heat, 1.0)
        } else {
            (climate.cool, -1.0)
        };
        let Some(output) = output.filter(|_| steering.power.abs() >= 100.0 && !steering.is_blocked)
        else {
            steering.effort = None;
            return None;
        };
        let has_gained =
            |effort: &Effort| (value - effort.best) * sign >= climate.band * LEAST_EFFECT;
        steering
            .effort
            .take_if(|effort| effort.output != output || has_gained(effort));
        let effort = steering.effort.get_or_insert(Effort {
            output,
            best: value,
            since: now,
            is_reported: false,
        });
        // With a lag, the value goes on the wrong way at first. The effect counts from where it turns.
        if (value - effort.best) * sign < 0.0 {
            effort.best = value;
        }
        let deadline = effort.since + climate.effect_within;
        if deadline <= now && !std::mem::replace(&mut effort.is_reported, true) {
            let (output, sensor) = (self.id_of(output), self.id_of(climate.sensor));
            self.report(
                device,
                ControlNews::NoEffect {
                    output,
                    sensor,
                    within: climate.effect_within,
                },
            );
        }
        Some(deadline).filter(|deadline| *deadline > now)
    }
}
