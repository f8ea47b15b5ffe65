//! What to tell a person about rules that fight over a device or set each other off. Nothing here refuses a rule.
//!
//! An interlock is no fight. When rules go by different things, one may well be meant to overrule another, as a low tank
//! overrules the watering, or to wait for another, as `not_with` says.

use super::reach::OutOfReach;
use super::rule::{Rule, RuleAction, SetAction};
use crate::devices::condition::{Condition, Day};
use crate::devices::{Devices, Setting};

/// The most warnings for one rule.
const MOST: usize = 4;

/// How a rule gets in the way of another, or of itself. Devices and rules are named by their ids.
#[derive(Debug, PartialEq)]
pub enum RuleWarning {
    /// Such a rule can no longer be added, but it may be in the config, or have been stored earlier.
    OutOfReach(Box<OutOfReach>),
    /// What it sets leads back to `device`, which it reads: directly, or through the rule `other`.
    Loop {
        other: Option<String>,
        device: String,
    },
    /// It and `other` seem meant as the two ends of a band, but the one that keeps a level ends by itself.
    SplitBand { other: String, device: String },
    /// It switches on `device` and `other` switches on `rival` for the same reason, but those two are interlocked.
    Interlock {
        other: String,
        device: String,
        rival: String,
    },
    /// It and `other` set `device` differently.
    Conflict {
        other: String,
        device: String,
        winner: Winner,
    },
}

/// Which of two rules has its way when both apply.
#[derive(Debug, PartialEq)]
pub enum Winner {
    ThenOverElse,
    SafeState,
    HigherLevel,
    Later,
}

/// All the rules with their ids, by the devices that they touch, so that each is compared with its neighbours alone.
pub struct ConflictIndex<'a> {
    devices: &'a Devices,
    setters: Vec<Vec<(&'a str, &'a Rule)>>,
    readers: Vec<Vec<(&'a str, &'a Rule)>>,
}

impl<'a> ConflictIndex<'a> {
    pub fn new(rules: &mut dyn Iterator<Item = (&'a str, &'a Rule)>, devices: &'a Devices) -> Self {
        let mut setters = vec![Vec::new(); devices.len()];
        let mut readers = vec![Vec::new(); devices.len()];
        for (id, rule) in rules {
            for change in rule.changes() {
                if let Some(setters) = setters.get_mut(change.device) {
                    setters.push((id, rule));
                }
            }
            for device in rule.reads() {
                if let Some(readers) = readers.get_mut(device) {
                    readers.push((id, rule));
                }
            }
        }
        Self {
            devices,
            setters,
            readers,
        }
    }

    /// What to tell a person about `rule`. `id` is its own, if it is in the index, so that it is not compared with
    /// itself.
    pub fn warnings(&self, id: &str, rule: &Rule) -> Vec<RuleWarning> {
        let mut warnings = Vec::from_iter(find_loop(id, rule, self));
        let out_of_reach = rule.out_of_reach(self.devices);
        warnings.extend(out_of_reach.map(|problem| RuleWarning::OutOfReach(problem.into())));
        for device in rule
            .changes()
            .filter_map(|change| self.devices.get(change.device))
        {
            let contested = [&device.index].into_iter().chain(&device.limits.not_with);
            for (other_id, other) in contested
                .filter_map(|&index| self.setters.get(index))
                .flatten()
            {
                if *other_id != id && warnings.len() < MOST {
                    let new = conflict_between(rule, other_id, other, self.devices)
                        .filter(|warning| !warnings.contains(warning));
                    warnings.extend(new);
                }
            }
        }
        warnings
    }
}

/// The rule's changes, each with whether it is in the `then` and not the `else`.
fn branches(rule: &Rule) -> impl Iterator<Item = (bool, &SetAction)> {
    let is_then = |place: usize| place < rule.then.len();
    rule.actions()
        .enumerate()
        .filter_map(move |(place, action)| Some((is_then(place), RuleAction::change(action)?)))
}

/// The first way in which `rule` and `other`, whose id is `id`, get in each other's way.
fn conflict_between(rule: &Rule, id: &str, other: &Rule, devices: &Devices) -> Option<RuleWarning> {
    let bars = |one: &Rule, other: &Rule| {
        other
            .unless
            .as_ref()
            .is_some_and(|bar| implies(&one.when, bar))
    };
    let are_independent = are_independent(&rule.when, &other.when);
    for (is_then, ours) in branches(rule) {
        let device = devices.get(ours.device)?;
        for (their_then, theirs) in branches(other) {
            let (safe, off) = (Setting::Level(device.safe), Setting::Level(0));
            let differs = ours.device == theirs.device && ours.setting != theirs.setting;
            let collides = device.limits.not_with.contains(&theirs.device)
                && ours.setting != off
                && theirs.setting != off;
            if !differs && !collides
                || is_then && bars(rule, other)
                || their_then && bars(other, rule)
            {
                continue;
            }
            // A rule that applies whenever another does leaves that one no time in which to act.
            let overrules = |guard: &Rule, stop: &SetAction, guarded: &Rule| {
                (stop.keeps_safe(devices) || stop.pauses(devices))
                    && !implies(&guarded.when, &guard.when)
            };
            let is_interlock = if collides {
                !implies(&rule.when, &other.when) && !implies(&other.when, &rule.when)
            } else {
                is_then && overrules(rule, ours, other)
                    || their_then && overrules(other, theirs, rule)
            };
            if are_independent && is_interlock {
                continue;
            }
            if is_then && their_then && excludes(&rule.when, &other.when) {
                // One that also sends an alert is a guard, and not the other end of a band.
                let is_needless = |by: &Rule, ends: &SetAction, keeps: &SetAction| {
                    ends.setting == safe
                        && keeps.keeps.is_some()
                        && by.then.iter().all(|it| it.change().is_some())
                };
                if differs && (is_needless(rule, ours, theirs) || is_needless(other, theirs, ours))
                {
                    return Some(RuleWarning::SplitBand {
                        other: id.into(),
                        device: device.id.clone(),
                    });
                }
                continue;
            }
            if collides {
                return Some(RuleWarning::Interlock {
                    other: id.into(),
                    device: device.id.clone(),
                    rival: devices.get(theirs.device)?.id.clone(),
                });
            }
            let winner = match (ours.keeps, theirs.keeps) {
                (Some(_), Some(_)) if is_then != their_then => Winner::ThenOverElse,
                _ if [ours, theirs]
                    .iter()
                    .any(|change| change.keeps == Some(device.safe)) =>
                {
                    Winner::SafeState
                }
                (Some(_), Some(_)) => Winner::HigherLevel,
                _ => Winner::Later,
            };
            return Some(RuleWarning::Conflict {
                other: id.into(),
                device: device.id.clone(),
                winner,
            });
        }
    }
    None
}

/// Whether one of the two goes by something that the other does not: a device, the date or the time of day.
fn are_independent(one: &Condition, other: &Condition) -> bool {
    let date_and_time = |condition: &Condition| {
        let (mut by_date, mut by_time) = (false, false);
        condition.walk(&mut |part| {
            by_date |= matches!(part, Condition::On(_));
            by_time |= matches!(part, Condition::Within(_) | Condition::At(_));
        });
        (by_date, by_time)
    };
    let (ours, theirs) = (one.reads(), other.reads());
    date_and_time(one) != date_and_time(other)
        || ours.len() != theirs.len()
        || ours.iter().any(|device| !theirs.contains(device))
}

/// Whether `other` holds whenever `one` does. In doubt, it does not.
fn implies(one: &Condition, other: &Condition) -> bool {
    use Condition::{All, Any, Is, Lasts, Threshold, Turns};
    match (one, other) {
        (Any(parts), _) => parts.iter().all(|part| implies(part, other)),
        (_, Any(parts)) => parts.iter().any(|part| implies(one, part)),
        (_, All(parts)) => parts.iter().all(|part| implies(one, part)),
        (All(parts), _) => parts.iter().any(|part| implies(part, other)),
        (Lasts(inner, _) | Turns(inner), _) => implies(inner, other),
        (Is(device, value), Is(same, another)) => device == same && value == another,
        (Threshold(one), Threshold(other))
            if one.device == other.device && one.below == other.below =>
        {
            let is_within = |inner, outer| {
                if one.below {
                    inner <= outer
                } else {
                    inner >= outer
                }
            };
            is_within(one.limit, other.limit) && is_within(one.release, other.release)
        }
        _ => false,
    }
}

/// Whether the two can never hold at once. In doubt, they can.
fn excludes(one: &Condition, other: &Condition) -> bool {
    use Condition::{All, Any, Is, Lasts, Threshold, Turns, Within};
    match (one, other) {
        (Lasts(inner, _) | Turns(inner), rest) | (rest, Lasts(inner, _) | Turns(inner)) => {
            excludes(inner, rest)
        }
        (Any(parts), rest) | (rest, Any(parts)) => parts.iter().all(|part| excludes(part, rest)),
        (All(parts), rest) | (rest, All(parts)) => parts.iter().any(|part| excludes(part, rest)),
        (Is(device, value), Is(same, another)) => device == same && value != another,
        (Threshold(one), Threshold(other))
            if one.device == other.device && one.below != other.below =>
        {
            let (low, high) = if one.below {
                (one, other)
            } else {
                (other, one)
            };
            low.release <= high.limit && low.limit <= high.release && low.limit < high.limit
        }
        (Condition::On(one), Condition::On(other)) => one.excludes(other),
        (Within(one), Within(other)) => {
            // A window may go by the sun, so a long day, an even one and a short one are tried.
            [(240, 1320), (360, 1080), (540, 900)]
                .into_iter()
                .all(|(sunrise, sunset)| {
                    let mut minutes = (0..1440).map(|minute| Day::sample(minute, sunrise, sunset));
                    !minutes.any(|day| one.contains(day) && other.contains(day))
                })
        }
        _ => false,
    }
}

/// Looks for a way from what the rule sets back to what it reads. A loop of rules that only make things safe comes to
/// rest by itself, and does not count.
fn find_loop(own_id: &str, rule: &Rule, index: &ConflictIndex) -> Option<RuleWarning> {
    let ConflictIndex {
        devices, readers, ..
    } = index;
    let is_output = |index: &usize| {
        devices
            .get(*index)
            .is_some_and(|device| device.kind.is_settable())
    };
    let reads: Vec<usize> = rule.reads().into_iter().filter(is_output).collect();
    if reads.is_empty() {
        return None;
    }
    // The outputs that a rule sets, each with whether any rule on the way there leaves the safe state.
    let sets = |rule: &Rule, before: bool| -> Vec<(usize, bool)> {
        let is_unsafe = |change: &SetAction| {
            devices
                .get(change.device)
                .is_some_and(|device| change.setting != Setting::Level(device.safe))
        };
        let raises = before || rule.changes().any(is_unsafe);
        rule.changes()
            .map(|change| (change.device, raises))
            .collect()
    };
    let mut reached: Vec<((usize, bool), Option<&str>)> = sets(rule, false)
        .into_iter()
        .map(|set| (set, None))
        .collect();
    let mut next = 0;
    while let Some(&((device, raises), through)) = reached.get(next) {
        if raises && reads.contains(&device) {
            return Some(RuleWarning::Loop {
                other: through.map(String::from),
                device: devices.get(device)?.id.clone(),
            });
        }
        for (id, other) in readers.get(device)?.iter().filter(|(id, _)| *id != own_id) {
            for set in sets(other, raises) {
                if !reached.iter().any(|(known, _)| *known == set) {
                    reached.push((set, Some(id)));
                }
            }
        }
        next += 1;
    }
    None
}
