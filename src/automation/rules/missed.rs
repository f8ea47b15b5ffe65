//! Reporting a rule for a time by the sun whose minute went by unseen: the daemon was down, or the clock jumped.

use std::collections::BTreeMap;

use super::rule::{Rule, RuleAction};
use crate::base::clock::Moment;
use crate::devices::condition::{Almanac, Condition, Daytime, Truth};
use crate::devices::{Device, Devices, Order, OrderSource};

/// With a rule's id after it, this is the key under which the store keeps how far its sun times are accounted for.
pub const KEY: &str = "sun ";

/// The times by the sun at which the rule acts, like `sunset-30m`.
pub fn sun_times(rule: &Rule) -> Vec<Daytime> {
    let mut times = Vec::new();
    rule.walk(&mut |part| {
        if let Condition::At(time) = part {
            times.push(*time);
        }
    });
    times
}

/// False if the rule's own dates keep it from acting on `date`, so that it had nothing to miss.
fn is_due_on(rule: &Rule, date: i32) -> bool {
    let is_barred = |unless: &Condition| unless.holds_on(date) == Truth::True;
    rule.when.holds_on(date) != Truth::False && !rule.unless.as_ref().is_some_and(is_barred)
}

/// What is still done when the rule's time was missed: making outputs safe, if nothing but the sun decides that.
pub fn late_changes<'a>(
    rule: &'a Rule,
    devices: &'a Devices,
) -> impl Iterator<Item = (&'a Device, Order)> {
    let is_plain = rule.unless.is_none()
        && matches!(&rule.when, Condition::Turns(edge) if matches!(**edge, Condition::At(_)));
    rule.then
        .iter()
        .filter_map(RuleAction::change)
        .filter(move |_| is_plain)
        .filter_map(|change| {
            let device = devices.get(change.device)?;
            let order = Order::new(
                change.setting,
                change.hold,
                Moment::now(),
                OrderSource::MissedRule,
            );
            (change.hold.is_none() && order.needs_no_admission(device)).then_some((device, order))
        })
}

/// Keeps track of which sunrises and sunsets each rule has seen.
#[derive(Default)]
pub struct SunWatch {
    /// By rule id, the Unix time up to which each of its sun times was either seen or reported.
    pub accounted_for: BTreeMap<String, i64>,
    /// When the calendar was last looked at, if it was trusted then.
    pub last_look: Option<i64>,
    /// Whether the rules have changed since the last look.
    pub has_new_rules: bool,
}

/// A rule whose record has moved on to now, and is to be saved.
pub struct SunUpdate {
    pub rule: String,
    /// The latest of its times that was missed, as a Unix time.
    pub missed: Option<i64>,
}

impl SunWatch {
    /// Accounts for each sun time that has passed by `unix`, and gives the rules that had one.
    pub fn look(
        &mut self,
        rules: &mut dyn Iterator<Item = (&str, &Rule)>,
        almanac: &Almanac,
        unix: i64,
    ) -> Vec<SunUpdate> {
        // The sun's times are whole minutes, and a busy input has us look far more often.
        if !std::mem::take(&mut self.has_new_rules)
            && self.last_look.is_some_and(|look| look / 60 == unix / 60)
        {
            return Vec::new();
        }
        let day = almanac.day(unix);
        let last_look = self.last_look.replace(unix);
        let mut updates = Vec::new();
        for (id, rule) in rules {
            let times = sun_times(rule);
            let accounted = self.accounted_for.get(id).copied();
            let latest = |time: &Daytime| Some((almanac.latest(*time, unix)?, *time));
            let is_new =
                |(at, _): &(i64, Daytime)| accounted.is_some_and(|accounted| *at > accounted);
            let new: Vec<(i64, Daytime)> = times.iter().filter_map(latest).filter(is_new).collect();
            if times.is_empty() || new.is_empty() && accounted.is_some() {
                continue;
            }
            let was_seen = |(at, time): &&(i64, Daytime)| {
                time.has_just_passed(day) && last_look.is_some_and(|look| look < *at)
            };
            self.accounted_for.insert(id.into(), unix);
            updates.push(SunUpdate {
                rule: id.into(),
                missed: new
                    .iter()
                    .filter(|it| !was_seen(it) && is_due_on(rule, almanac.day(it.0).date))
                    .map(|(at, _)| *at)
                    .max(),
            });
        }
        updates
    }
}
