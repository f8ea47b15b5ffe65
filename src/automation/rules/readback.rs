//! A rule in plain words, with all that it leaves unsaid: its dead band, its repeats and how it ends.

use super::rule::{Action, BETWEEN_QUESTIONS, Change, Rule};
use super::safety::Standing;
use crate::base::duration::show;
use crate::devices::condition::{Condition, Threshold};
use crate::devices::{Device, Devices, Kind, Setting, Value};
use crate::messages::devices::{describe_level, describe_value};

impl Rule {
    pub fn read_back(&self, devices: &Devices) -> String {
        let list = |actions: &[Action]| {
            actions
                .iter()
                .map(|action| deed(action, devices))
                .collect::<Vec<_>>()
                .join(" and ")
        };
        let kept = |actions: &[Action]| -> Vec<&Device> {
            let kept = actions
                .iter()
                .filter_map(Action::change)
                .filter(|change| change.keeps.is_some());
            kept.filter_map(|change| devices.get(change.device))
                .collect()
        };
        let opening = if kept(&self.then).is_empty() {
            "When"
        } else {
            "While"
        };
        let mut text = format!(
            "{opening} {}: {}.",
            clause(&self.when, devices),
            list(&self.then)
        );
        if let Some(unless) = &self.unless {
            text += &format!(" Never while {}.", clause(unless, devices));
        }
        if !self.otherwise.is_empty() {
            text += &format!(" Otherwise: {}.", list(&self.otherwise));
        }
        for device in kept(&self.then) {
            let is_safe = |change: &Change| {
                change.device == device.index && change.keeps == Some(device.safe)
            };
            let is_settled = kept(&self.otherwise)
                .iter()
                .any(|other| other.index == device.index)
                || self.then.iter().filter_map(Action::change).any(is_safe);
            if !is_settled {
                let safe = describe_level(device, device.safe);
                text += &format!(" Afterwards {} goes back to {safe}.", device.title());
            }
        }
        text += &match (self.cooldown.map(show), self.repeats_after().map(show)) {
            (Some(_), Some(span)) => {
                format!(" At most once every {span}, and again after that if it still holds.")
            }
            (Some(span), None) => format!(" At most once every {span}."),
            (None, Some(span)) => format!(" Again every {span} while it still holds."),
            (None, None) if self.asks() => {
                format!(" At most once every {}.", show(BETWEEN_QUESTIONS))
            }
            (None, None) => String::new(),
        };
        let bound: Vec<String> = self
            .keeps_safe(devices)
            .concat()
            .iter()
            .filter_map(|output| Some(devices.get(*output)?.title()))
            .collect();
        if self.standing == Standing::Binds && !bound.is_empty() {
            text += &format!(
                " This binds everyone: {} then needs an override.",
                bound.join(" or ")
            );
        }
        for device in self
            .changes()
            .filter_map(|change| devices.get(change.device))
            .filter(|device| device.confirm)
        {
            let note = format!(" {} is switched without asking again.", device.title());
            if !text.contains(&note) {
                text += &note;
            }
        }
        text
    }
}

fn clause(condition: &Condition, devices: &Devices) -> String {
    let part = |inner: &Condition| match inner {
        Condition::All(_) | Condition::Any(_) => format!("({})", clause(inner, devices)),
        _ => clause(inner, devices),
    };
    let state = |index: &usize, verb, value: &Value| {
        devices.get(*index).map(|device| {
            format!(
                "{} {verb} {}",
                device.title(),
                describe_value(device, *value)
            )
        })
    };
    let text = match condition {
        Condition::Threshold(threshold) => devices
            .get(threshold.device)
            .map(|device| comparison(threshold, device)),
        Condition::Due(threshold) => devices.get(threshold.device).map(|device| {
            format!(
                "{} by the forecast (with no forecast, it is not)",
                comparison(threshold, device)
            )
        }),
        Condition::Is(device, value) => state(device, "is", value),
        Condition::Turns(inner) => match &**inner {
            Condition::Is(device, value) => state(device, "turns", value),
            other => Some(clause(other, devices)),
        },
        Condition::Not(inner) => match &**inner {
            Condition::Is(device, value) => state(device, "is not", value),
            other => Some(format!("it is not so that {}", part(other))),
        },
        Condition::Within(window) => {
            Some(format!("the time is between {} and {}", window.0, window.1))
        }
        Condition::At(time) => Some(format!("the time reaches {time}")),
        Condition::Lasts(inner, span) => Some(format!("{} for {}", part(inner), show(*span))),
        Condition::All(parts) => Some(parts.iter().map(part).collect::<Vec<_>>().join(" and ")),
        Condition::Any(parts) => Some(parts.iter().map(part).collect::<Vec<_>>().join(" or ")),
    };
    text.unwrap_or_default()
}

fn comparison(threshold: &Threshold, device: &Device) -> String {
    let number = |number| describe_value(device, Value::Number(number));
    let relation = match (threshold.below, threshold.or_equal) {
        (true, false) => "below",
        (true, true) => "at most",
        (false, false) => "above",
        (false, true) => "at least",
    };
    let text = format!(
        "{} is {relation} {}",
        device.title(),
        number(threshold.limit)
    );
    if threshold.release == threshold.limit {
        return text;
    }
    format!("{text} (until it is back at {})", number(threshold.release))
}

fn deed(action: &Action, devices: &Devices) -> String {
    match action {
        Action::Set(change) => devices
            .get(change.device)
            .map(|device| setting(change, device))
            .unwrap_or_default(),
        Action::Notify(None, text) => format!("send the alert \"{text}\""),
        Action::Notify(Some(channel), text) => format!("send \"{text}\" to {channel}"),
        Action::Publish(topic, payload) => format!("publish \"{payload}\" to {topic}"),
        Action::Ask(text) => format!("ask the agent \"{text}\", which may switch devices"),
    }
}

fn setting(change: &Change, device: &Device) -> String {
    let Setting::Level(level) = change.setting else {
        return format!("press {}", device.title());
    };
    let verb = match (change.keeps, device.kind) {
        (Some(_), Kind::Level) => ("keep", " at"),
        (Some(_), _) => ("keep", ""),
        (None, Kind::Level) => ("set", " to"),
        (None, _) => ("switch", ""),
    };
    let mut text = format!(
        "{} {}{} {}",
        verb.0,
        device.title(),
        verb.1,
        describe_level(device, level)
    );
    text.extend(change.hold.map(|hold| format!(" for {}", show(hold))));
    let most = device
        .limits
        .max_on
        .filter(|most| level > 0 && change.hold.is_none_or(|hold| hold > *most));
    text.extend(most.map(|most| format!(" ({} at a time, by its max_on)", show(most))));
    text
}
