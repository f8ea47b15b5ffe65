//! A rule in plain words, with all that its text leaves unsaid: its dead band, its repeats and how it ends.

use super::devices::{describe_level, describe_value};
use crate::automation::rules::{BETWEEN_QUESTIONS, Rule, RuleAction, SetAction};
use crate::base::duration::show;
use crate::devices::condition::{Condition, Threshold};
use crate::devices::{Device, Devices, Setting, Value};

/// The rule in whole sentences. `devices` are those that it was parsed with.
pub fn read_back(rule: &Rule, devices: &Devices) -> String {
    let keeps_a_level = kept_levels(&rule.then).next().is_some();
    let opening = if keeps_a_level { "While" } else { "When" };
    let mut text = format!(
        "{opening} {}: {}.",
        condition(&rule.when, devices),
        actions(&rule.then, devices)
    );
    if let Some(unless) = &rule.unless {
        text += &format!(" Never while {}.", condition(unless, devices));
    }
    if !rule.otherwise.is_empty() {
        text += &format!(" Otherwise: {}.", actions(&rule.otherwise, devices));
    }
    for change in kept_levels(&rule.then) {
        let is_set_by_else =
            kept_levels(&rule.otherwise).any(|other| other.device == change.device);
        if let Some(device) = devices.get(change.device)
            && change.keeps != Some(device.safe)
            && !is_set_by_else
        {
            let safe = describe_level(device, device.safe);
            text += &format!(" Afterwards {} goes back to {safe}.", device.title());
        }
    }
    text += &repeats(rule);
    let bound: Vec<String> = rule
        .bound_outputs(devices)
        .iter()
        .filter_map(|output| Some(devices.get(*output)?.title()))
        .collect();
    if !bound.is_empty() {
        text += &format!(
            " This binds everyone: {} then needs an override.",
            bound.join(" or ")
        );
    }
    let mut mentioned = Vec::new();
    for device in rule
        .changes()
        .filter_map(|change| devices.get(change.device))
    {
        if device.confirm && !mentioned.contains(&device.index) {
            mentioned.push(device.index);
            text += &format!(" {} is switched without asking again.", device.title());
        }
    }
    text
}

/// The changes that last as long as their condition does.
fn kept_levels(actions: &[RuleAction]) -> impl Iterator<Item = &SetAction> {
    actions
        .iter()
        .filter_map(RuleAction::change)
        .filter(|change| change.keeps.is_some())
}

/// The sentence on how often the rule fires, with a space before it. It is empty if nothing limits that.
fn repeats(rule: &Rule) -> String {
    match (rule.cooldown, rule.repeats_after()) {
        (Some(_), Some(span)) => format!(
            " At most once every {}, and again after that if it still holds.",
            show(span)
        ),
        (Some(span), None) => format!(" At most once every {}.", show(span)),
        (None, Some(span)) => format!(" Again every {} while it still holds.", show(span)),
        (None, None) if rule.asks() => format!(" At most once every {}.", show(BETWEEN_QUESTIONS)),
        (None, None) => String::new(),
    }
}

fn condition(whole: &Condition, devices: &Devices) -> String {
    let part = |inner: &Condition| match inner {
        Condition::All(_) | Condition::Any(_) => format!("({})", condition(inner, devices)),
        _ => condition(inner, devices),
    };
    let joined =
        |parts: &[Condition], joint: &str| parts.iter().map(part).collect::<Vec<_>>().join(joint);
    let state = |index: &usize, verb: &str, value: &Value| match devices.get(*index) {
        Some(device) => format!(
            "{} {verb} {}",
            device.title(),
            describe_value(device, *value)
        ),
        None => String::new(),
    };
    match whole {
        Condition::Threshold(threshold) => comparison(threshold, devices),
        Condition::Due(threshold) => format!(
            "{} by the forecast (with no forecast, it is not)",
            comparison(threshold, devices)
        ),
        Condition::Is(device, value) => state(device, "is", value),
        Condition::Turns(inner) => match &**inner {
            Condition::Is(device, value) => state(device, "turns", value),
            other => condition(other, devices),
        },
        Condition::Not(inner) => match &**inner {
            Condition::Is(device, value) => state(device, "is not", value),
            other => format!("it is not so that {}", part(other)),
        },
        Condition::Within(window) => format!("the time is between {} and {}", window.0, window.1),
        Condition::At(time) => format!("the time reaches {time}"),
        Condition::Lasts(inner, span) => format!("{} for {}", part(inner), show(*span)),
        Condition::All(parts) => joined(parts, " and "),
        Condition::Any(parts) => joined(parts, " or "),
    }
}

fn comparison(threshold: &Threshold, devices: &Devices) -> String {
    let Some(device) = devices.get(threshold.device) else {
        return String::new();
    };
    let number = |number| describe_value(device, Value::Number(number));
    let relation = match (threshold.below, threshold.or_equal) {
        (true, false) => "below",
        (true, true) => "at most",
        (false, false) => "above",
        (false, true) => "at least",
    };
    let mut text = format!(
        "{} is {relation} {}",
        device.title(),
        number(threshold.limit)
    );
    if threshold.release != threshold.limit {
        text += &format!(" (until it is back at {})", number(threshold.release));
    }
    text
}

fn actions(actions: &[RuleAction], devices: &Devices) -> String {
    let one = |action: &RuleAction| match action {
        RuleAction::Set(change) => match devices.get(change.device) {
            Some(device) => output_change(change, device),
            None => String::new(),
        },
        RuleAction::Notify(None, text) => format!("send the alert \"{text}\""),
        RuleAction::Notify(Some(channel), text) => format!("send \"{text}\" to {channel}"),
        RuleAction::Publish(topic, payload) => format!("publish \"{payload}\" to {topic}"),
        RuleAction::Run(routine) => format!("run the routine {routine}"),
        RuleAction::Ask(text) => format!("ask the agent \"{text}\", which may switch devices"),
    };
    actions.iter().map(one).collect::<Vec<_>>().join(" and ")
}

fn output_change(change: &SetAction, device: &Device) -> String {
    let Setting::Level(level) = change.setting else {
        return format!("press {}", device.title());
    };
    let (verb, preposition) = match (change.keeps, device.kind.is_percent()) {
        (Some(_), true) => ("keep", " at"),
        (Some(_), _) => ("keep", ""),
        (None, true) => ("set", " to"),
        (None, _) => ("switch", ""),
    };
    let value = describe_level(device, level);
    let mut text = format!("{verb} {}{preposition} {value}", device.title());
    if let Some(hold) = change.hold {
        text += &format!(" for {}", show(hold));
    }
    if let Some(max_on) = device.limits.max_on
        && level > 0
        && change.hold.is_none_or(|hold| hold > max_on)
    {
        text += &format!(" ({} at a time, by its max_on)", show(max_on));
    }
    text
}
