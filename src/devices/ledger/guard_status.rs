//! Telling others what guards or holds an output, and noticing when that changes.

use super::guard_state::GuardSummary;
use super::{Effect, Ledger};
use crate::base::clock::Moment;
use crate::devices::{Device, FULL, Guard, GuardStatus};

/// This many of the rules that bar an output are watched for a change.
const MOST_WATCHED: usize = 4;

impl Ledger {
    pub fn guard_status(&self, device: &Device, now: Moment) -> GuardStatus {
        if device.kind.is_steering() {
            return GuardStatus {
                held: self.control_held_for(device, now),
                blocked: self.control_obstacle(device, now).map(Box::new),
                ..GuardStatus::default()
            };
        }
        if !self.is_guarded(device) {
            return GuardStatus::default();
        }
        let mut guards = Vec::new();
        if let Some(guard) = &device.guards.only_while {
            guards.push(Guard::OnlyWhile(guard.text.clone()));
        }
        if let Some(expect) = &device.guards.expect {
            guards.push(Guard::Expect(expect.text.clone()));
        }
        let in_amounts = device
            .dosing
            .as_ref()
            .and_then(|dosing| Some((dosing, dosing.max_per_day?)));
        match (in_amounts, device.limits.max_per_day) {
            (Some((dosing, limit)), _) => guards.push(Guard::MaxAmountPerDay(dosing.show(limit))),
            (None, Some(limit)) => guards.push(Guard::MaxPerDay(limit)),
            (None, None) => {}
        }
        guards.extend(
            device
                .owner
                .and_then(|owner| self.devices.get(owner))
                .map(|owner| Guard::Owner(owner.id.clone())),
        );
        self.list_rules(device, &mut guards);
        let admitted = (self.admit_by_only_while(device, now))
            .and_then(|()| self.admit_by_expectation(device))
            .and_then(|()| self.admit_by_rules(device, away_from_safe(device), None, now))
            .and_then(|()| self.admit_by_daily_limit(device, now));
        let running = self
            .state_of(device)
            .on_since
            .map(|since| now.since(since))
            .unwrap_or_default();
        let used = self.guards_of(device).runs.used(now) + running;
        let left_today = device
            .limits
            .max_per_day
            .map(|limit| limit.saturating_sub(used));
        let by_flow = in_amounts.zip(left_today.zip(device.limits.max_per_day));
        let by_flow = by_flow.map(|((_, amount), (left, limit))| {
            (amount * left.div_duration_f64(limit) * 1000.0).round() / 1000.0
        });
        GuardStatus {
            guards,
            blocked: admitted
                .err()
                .filter(|_| !self.is_running(device))
                .map(Box::new),
            held: self.held_for(device, now),
            tripped: self.guards_of(device).tripped,
            left_today,
            amount_left_today: self.amount_left(device, now).or(by_flow),
        }
    }

    /// Leaves an [`Effect::GuardsChanged`] if listeners have not yet heard the output's present status. `is_used_up` is
    /// about its `max_per_day`.
    pub(super) fn report_guard_changes(&mut self, device: &Device, is_used_up: bool, now: Moment) {
        let guard_state = self.guards_of(device);
        let barring = self
            .barring(device, away_from_safe(device), now)
            .filter(|_| !self.is_running(device));
        let summary = GuardSummary {
            fails_only_while: device.guards.only_while.is_some() && !guard_state.only_while.is_true,
            barring_rules: barring
                .take(MOST_WATCHED)
                .map(|rule| rule.id.clone())
                .collect(),
            hold: guard_state.hold,
            tripped: guard_state.tripped,
            is_used_up,
        };
        let reported = &mut self.guards_of_mut(device).reported;
        if reported.as_ref() != Some(&summary) {
            *reported = Some(summary);
            self.effects.push((device.index, Effect::GuardsChanged));
            self.effects
                .extend(device.owner.map(|owner| (owner, Effect::GuardsChanged)));
        }
    }
}

/// A level that the guards would have to admit.
fn away_from_safe(device: &Device) -> u8 {
    if device.safe == FULL { 0 } else { FULL }
}
