//! What the ledger needs of the calendar: the time of day for conditions, and how long a power cut lasted.

use std::time::Duration;

use super::Ledger;
use super::controls::Control;
use super::guard_state::GuardState;
use crate::base::clock::Moment;
use crate::devices::Device;
use crate::devices::daily::Interval;

/// The calendar's seconds are whole, so two readings of the boot time can differ by this much.
const ROUNDING_S: i64 = 2;

impl GuardState {
    fn periods(&self) -> impl Iterator<Item = &Interval> {
        self.hold
            .iter()
            .chain(&self.runs.0)
            .chain(self.portions.0.iter().map(|portion| &portion.during))
    }
}

impl Ledger {
    /// Whether [`Self::set_calendar`] has anything to settle.
    pub fn needs_calendar(&self) -> bool {
        let in_rules = self.rules.iter().any(|it| {
            it.rule
                .condition
                .as_ref()
                .is_ok_and(|it| it.needs_calendar())
        });
        let has_periods = |device: &Device| {
            let is_counting = device.limits.max_per_day.is_some() && self.is_running(device);
            is_counting || self.guards_of(device).periods().next().is_some()
        };
        let is_undated = !self.is_dated
            && (self.devices.outputs().any(has_periods)
                || self.periods().next().is_some()
                || self.devices.iter().any(|device| device.kind.is_counted()));
        in_rules
            || is_undated
            || self.past_needs_calendar()
            || self
                .devices
                .iter()
                .any(|device| device.guards.needs_calendar() || device.has_timed_night())
    }

    /// Takes the date and time. `unix` is the time at `now`, or `None` while the calendar is not trusted.
    pub fn set_calendar(&mut self, unix: Option<i64>, now: Moment) {
        let past = self.past.record.clone();
        if let Some(unix) = unix {
            self.apply_boot_time(
                unix.saturating_sub_unsigned(now.since(Moment::BOOT).as_secs()),
                now,
            );
        }
        self.date_the_past(&past, unix, now);
        let day = unix
            .zip(self.devices.almanac.as_ref())
            .map(|(unix, almanac)| almanac.day(unix));
        if std::mem::replace(&mut self.day, day) != day {
            self.judge_rules_where(
                &|it| {
                    it.rule
                        .condition
                        .as_ref()
                        .is_ok_and(|it| it.needs_calendar())
                },
                now,
            );
            for device in self
                .devices
                .clone()
                .outputs()
                .filter(|device| device.guards.needs_calendar())
            {
                self.review_soon(device, now);
            }
            for device in self
                .devices
                .clone()
                .iter()
                .filter(|device| device.has_timed_night())
            {
                self.wake_control(device.index, now);
            }
        }
        self.review_what_is_due(now);
    }

    /// Holds and runs from before a reboot were placed as if no time had passed with the power off. This puts them
    /// where they belong, so that a power cut does not lengthen a hold of three days to six.
    fn apply_boot_time(&mut self, boot_time: i64, now: Moment) {
        let assumed = self.boot_time.filter(|_| !self.is_dated);
        let powered_off = assumed
            .and_then(|assumed| u64::try_from(boot_time.saturating_sub(assumed) - ROUNDING_S).ok());
        if let Some(gap) = powered_off.map(Duration::from_secs) {
            self.past.allow_for_power_cut(gap);
            for device in self.devices.clone().outputs() {
                let guard_state = self.guards_of_mut(device);
                let portions = guard_state
                    .portions
                    .0
                    .iter_mut()
                    .map(|portion| &mut portion.during);
                let periods = guard_state
                    .hold
                    .iter_mut()
                    .chain(&mut guard_state.runs.0)
                    .chain(portions);
                for period in periods.filter(|it| it.is_from_an_earlier_boot()) {
                    period.start = period.start - gap;
                }
                self.review_soon(device, now);
            }
            for period in self
                .controls
                .iter_mut()
                .filter_map(Control::period)
                .filter(|it| it.is_from_an_earlier_boot())
            {
                period.start = period.start - gap;
            }
        }
        if !self.is_dated {
            self.index_controls(now);
        }
        if self
            .boot_time
            .is_none_or(|known| known.abs_diff(boot_time) > ROUNDING_S.unsigned_abs())
        {
            self.boot_time = Some(boot_time);
        }
        self.is_dated = true;
    }

    /// Whether a hold, a counted run or a sighting has begun since the machine booted.
    pub(super) fn has_periods_of_this_boot(&self) -> bool {
        self.periods()
            .any(|period| !period.is_from_an_earlier_boot())
            || self.past.has_moment_of_this_boot()
    }

    /// The holds, the counted runs and the ramps.
    fn periods(&self) -> impl Iterator<Item = Interval> {
        let of_outputs = self
            .guard_states
            .iter()
            .flat_map(GuardState::periods)
            .copied();
        of_outputs.chain(self.controls.iter().filter_map(Control::ramp_time))
    }

    /// The Unix time at `now`, once a trusted calendar has been seen.
    pub(super) fn unix_time(&self, now: Moment) -> Option<i64> {
        let boot_time = self.boot_time.filter(|_| self.is_dated)?;
        Some(boot_time.saturating_add_unsigned(now.since(Moment::BOOT).as_secs()))
    }

    /// The boot time for the saved state, if a hold, a counted run or a sighting needs it. One that is only assumed would
    /// misdate what began in this boot, so it is then left out. A saved state that has both a boot time and such a hold
    /// or run therefore had that time from a trusted calendar.
    pub(super) fn boot_time_to_save(&self) -> Option<i64> {
        let is_needed = self.periods().next().is_some() || !self.past.is_empty();
        self.boot_time
            .filter(|_| is_needed && (self.is_dated || !self.has_periods_of_this_boot()))
    }
}
