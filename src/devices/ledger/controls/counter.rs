//! A counter's total, its rate, and today's share.

use std::time::Duration;

use super::{ControlState, Ledger, earlier};
use crate::base::clock::Moment;
use crate::devices::behaviour::Counter;
use crate::devices::{Behaviour, Device, ShownValue, Value, tidy};

/// A rate is worked out over at least this time.
const RATE_SPAN: Duration = Duration::from_secs(1);
/// The rate drops to 0 after three of the usual gaps between pulses, within these limits.
const SHORTEST_SILENCE: Duration = Duration::from_secs(3);
const LONGEST_SILENCE: Duration = Duration::from_secs(900);
/// The totals are saved this long after they change, which is the most that a power cut loses.
const SAVE_AFTER: Duration = Duration::from_secs(60);
const DAY_S: i64 = 86_400;

/// A counter's totals, in its unit.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Totals {
    pub total: f64,
    pub today: f64,
    /// The local day that `today` is for, counted from 1970. `None` if the calendar was not trusted.
    pub day: Option<i64>,
}

/// What a counter remembers.
#[derive(Clone, Default)]
pub(super) struct CounterState {
    /// Whether its pin is in reach.
    pub is_counting: bool,
    pub totals: Totals,
    /// What is on disk, and when that is next brought up to date.
    pub saved: Totals,
    save_at: Option<Moment>,
    /// In units a second.
    rate: f64,
    /// The time of the pulse that the next rate is measured from, and the quantity since.
    measuring: Option<(Moment, f64)>,
    /// When the last pulse came, and the gap before it.
    last_pulse: Moment,
    gap: Duration,
}

impl CounterState {
    pub fn new(totals: Totals) -> Self {
        Self {
            totals,
            saved: totals,
            ..Self::default()
        }
    }

    fn add(&mut self, amount: f64, now: Moment) {
        self.totals.total += amount;
        self.totals.today += amount;
        self.measuring = self
            .measuring
            .filter(|_| now.since(self.last_pulse) < LONGEST_SILENCE);
        // A pulse after a pause may be the first of a fast flow, so the rate is measured from it.
        let Some((since, earlier)) = self.measuring else {
            (self.measuring, self.last_pulse, self.gap) = (Some((now, 0.0)), now, Duration::ZERO);
            return;
        };
        self.gap = now.since(std::mem::replace(&mut self.last_pulse, now));
        let elapsed = now.since(since);
        if elapsed < RATE_SPAN {
            self.measuring = Some((since, earlier + amount));
        } else {
            self.rate = (earlier + amount) / elapsed.as_secs_f64();
            self.measuring = Some((now, 0.0));
        }
    }
}

impl Ledger {
    /// Takes the pulses that a counter's pin has had since its last report.
    pub fn count(&mut self, device: &Device, pulses: f64, now: Moment) {
        let Behaviour::Counter(counter) = &device.behaviour else {
            return;
        };
        if pulses <= 0.0 {
            return;
        }
        let amount = pulses / counter.per_unit;
        self.charge(device, amount, now);
        self.with_control(device, &mut |ledger, state| {
            if let ControlState::Counter(state) = state {
                ledger.turn_day(state, now);
                state.add(amount, now);
            }
            None
        });
        self.wake_followers(device, now);
        self.review_at_once(device, now);
    }

    /// Brings a simulated counter to `total`. A higher one is counted as if its pulses had come.
    pub fn simulate_total(&mut self, device: &Device, total: f64, now: Moment) {
        let state = self
            .controls
            .get_mut(device.index)
            .map(|control| &mut control.state);
        if let (Behaviour::Counter(counter), Some(ControlState::Counter(state))) =
            (&device.behaviour, state)
        {
            let pulses = (total - state.totals.total) * counter.per_unit;
            state.totals.total = state.totals.total.min(total.max(0.0));
            self.count(device, pulses, now);
        }
    }

    /// Starts today's share afresh on a new day. Returns when the next day begins, if the calendar is known.
    fn turn_day(&self, state: &mut CounterState, now: Moment) -> Option<Moment> {
        let unix = self.unix_time(now)?;
        let zone = &self.devices.almanac.as_ref()?.zone;
        let local = unix + i64::from(zone.offset_s(unix));
        let day = local.div_euclid(DAY_S);
        if state.totals.day.is_some_and(|counted| counted != day) {
            state.totals.today = 0.0;
        }
        state.totals.day = Some(day).filter(|_| state.totals.today > 0.0);
        // If the clocks change before midnight, the day is an hour shorter or longer.
        let left = DAY_S - local.rem_euclid(DAY_S);
        let shift = i64::from(zone.offset_s(unix + left) - zone.offset_s(unix));
        Some(now + Duration::from_secs((left - shift.max(0)).max(1).unsigned_abs()))
    }

    pub(super) fn review_counter(
        &mut self,
        device: &Device,
        counter: &Counter,
        state: &mut CounterState,
        now: Moment,
    ) -> Option<Moment> {
        let midnight = self
            .turn_day(state, now)
            .filter(|_| state.totals.today > 0.0);
        let silence = state.last_pulse + (3 * state.gap).clamp(SHORTEST_SILENCE, LONGEST_SILENCE);
        // The pulses of a time out of reach come in one lump, which must not pass for a flow.
        if state.rate > 0.0 && silence <= now || !state.is_counting {
            state.rate = 0.0;
            state.measuring = None;
        }
        if state.save_at.take_if(|at| *at <= now).is_some() {
            state.saved = state.totals;
        }
        if state.saved != state.totals {
            state.save_at.get_or_insert(now + SAVE_AFTER);
        }
        let rate = (state.rate * counter.rate_per_s * 1000.0).round() / 1000.0;
        let devices = self.devices.clone();
        for (index, number) in [
            (device.index, state.totals.total),
            (counter.today, state.totals.today),
            (counter.rate, rate),
        ] {
            if let Some(figure) = devices.get(index) {
                self.publish(
                    figure,
                    state.is_counting.then_some(Value::Number(tidy(number))),
                    now,
                );
            }
        }
        earlier(
            earlier(midnight, state.save_at),
            (state.rate > 0.0).then_some(silence),
        )
    }

    /// A counter's rate and today's share, while they are known.
    pub(super) fn counter_figures(&self, counter: &Counter) -> Option<[ShownValue; 2]> {
        let show = |index: usize| Some(self.devices.get(index)?.show(self.value_of(index)?));
        Some([show(counter.rate)?, show(counter.today)?])
    }
}
