//! A rule in plain words, with all that its text leaves unsaid: its dead band, its repeats and how it ends.

use std::time::Duration;

use super::devices::{describe_level, describe_setting, describe_value};
use super::phrases::{MONTHS, WEEKDAYS};
use super::say::filled;
use super::{each_and, each_or, say, sentence, show, stored, translated};
use crate::automation::rules::{BETWEEN_QUESTIONS, Rule, RuleAction, SetAction};
use crate::devices::condition::{
    Comparison, Condition, Dates, Daytime, DeadBand, Fact, MonthDay, Period, Question, Relation,
    Threshold,
};
use crate::devices::formula::Formula;
use crate::devices::{Device, Devices, Setting, Value};

/// The rule in whole sentences. `devices` are those that it was parsed with.
pub fn read_back(rule: &Rule, devices: &Devices) -> String {
    let keeps_a_level = kept_levels(&rule.then).next().is_some();
    let (when, then) = (condition(&rule.when, devices), actions(&rule.then, devices));
    let mut text = if keeps_a_level {
        say!(
            "While {condition}: {actions}.",
            condition = when,
            actions = then
        )
    } else {
        say!(
            "When {condition}: {actions}.",
            condition = when,
            actions = then
        )
    };
    if let Some(unless) = &rule.unless {
        text += &say!(
            " Never while {condition}.",
            condition = condition(unless, devices)
        );
    }
    if !rule.otherwise.is_empty() {
        text += &say!(
            " Otherwise: {actions}.",
            actions = actions(&rule.otherwise, devices)
        );
    }
    for change in kept_levels(&rule.then) {
        let is_set_by_else =
            kept_levels(&rule.otherwise).any(|other| other.device == change.device);
        if let Some(device) = devices.get(change.device)
            && change.keeps != Some(device.safe)
            && !is_set_by_else
        {
            let safe = describe_level(device, device.safe);
            text += &say!(
                " Afterwards {device} goes back to {safe}.",
                device = device.title(),
                safe
            );
        }
    }
    text += &repeats(rule);
    let bound: Vec<String> = rule
        .bound_outputs(devices)
        .iter()
        .filter_map(|output| Some(devices.get(*output)?.title()))
        .collect();
    if !bound.is_empty() {
        text += &say!(
            " This binds everyone: {outputs} then needs an override.",
            outputs = each_or(&bound)
        );
    }
    let mut mentioned = Vec::new();
    for device in rule
        .changes()
        .filter_map(|change| devices.get(change.device))
    {
        if device.confirm && !mentioned.contains(&device.index) {
            mentioned.push(device.index);
            text += &say!(
                " {device} is switched without asking again.",
                device = device.title()
            );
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
        (Some(_), Some(span)) => say!(
            " At most once every {span}, and again after that if it still holds.",
            span = show(span)
        ),
        (Some(span), None) => say!(" At most once every {span}.", span = show(span)),
        (None, Some(span)) => say!(
            " Again every {span} while it still holds.",
            span = show(span)
        ),
        (None, None) if rule.asks() => say!(
            " At most once every {span}.",
            span = show(BETWEEN_QUESTIONS)
        ),
        (None, None) => String::new(),
    }
}

fn condition(whole: &Condition, devices: &Devices) -> String {
    let part = |inner: &Condition| match inner {
        Condition::All(_) | Condition::Any(_) => format!("({})", condition(inner, devices)),
        _ => condition(inner, devices),
    };
    let each = |parts: &[Condition]| parts.iter().map(part).collect::<Vec<_>>();
    let state = |index: &usize, value: &Value, sentence: &str| match devices.get(*index) {
        Some(device) => filled(
            sentence,
            &[&device.title(), &describe_value(device, *value)],
        ),
        None => String::new(),
    };
    match whole {
        Condition::Threshold(threshold) => comparison(threshold, devices),
        Condition::Due(threshold) => say!(
            "{condition} by the forecast (with no forecast, it is not)",
            condition = comparison(threshold, devices)
        ),
        Condition::Compares(comparison) => formulas(comparison, devices),
        Condition::Was(asked) => question(asked, true, devices),
        Condition::On(days) => say!("it is {days}", days = dates(days)),
        Condition::Is(device, value) => state(device, value, sentence!("{device} is {state}")),
        Condition::Turns(inner) => match &**inner {
            Condition::Is(device, value) => {
                state(device, value, sentence!("{device} turns {state}"))
            }
            other => condition(other, devices),
        },
        Condition::Not(inner) => match &**inner {
            Condition::Is(device, value) => {
                state(device, value, sentence!("{device} is not {state}"))
            }
            Condition::Was(asked) => question(asked, false, devices),
            Condition::On(days) => say!("it is not {days}", days = dates(days)),
            other => say!("it is not so that {condition}", condition = part(other)),
        },
        Condition::Within(window) => say!(
            "the time is between {from} and {to}",
            from = daytime(window.0),
            to = daytime(window.1)
        ),
        Condition::At(time) => say!("the time reaches {time}", time = daytime(*time)),
        Condition::Lasts(inner, span) => say!(
            "{condition} for {span}",
            condition = part(inner),
            span = show(*span)
        ),
        Condition::All(parts) => each_and(&each(parts)),
        Condition::Any(parts) => each_or(&each(parts)),
    }
}

fn comparison(threshold: &Threshold, devices: &Devices) -> String {
    let Some(device) = devices.get(threshold.device) else {
        return String::new();
    };
    let number = |number| describe_value(device, Value::Number(number));
    let text = compared(
        &device.title(),
        threshold.relation(),
        &number(threshold.limit),
    );
    if threshold.release == threshold.limit {
        return text;
    }
    say!(
        "{text} (until it is back at {value})",
        text,
        value = number(threshold.release)
    )
}

fn compared(value: &str, relation: Relation, limit: &str) -> String {
    match (relation.below, relation.or_equal) {
        (true, false) => say!("{value} is below {limit}", value, limit),
        (true, true) => say!("{value} is at most {limit}", value, limit),
        (false, false) => say!("{value} is above {limit}", value, limit),
        (false, true) => say!("{value} is at least {limit}", value, limit),
    }
}

/// Like `06:00` or `30m after sunset`.
fn daytime(time: Daytime) -> String {
    let (event, offset) = match time {
        Daytime::Clock(_) => return time.to_string(),
        Daytime::Sunrise(offset) => (say!("sunrise"), offset),
        Daytime::Sunset(offset) => (say!("sunset"), offset),
        Daytime::Dawn(offset) => (say!("dawn"), offset),
        Daytime::Dusk(offset) => (say!("dusk"), offset),
    };
    let span = show(Duration::from_secs(u64::from(offset.unsigned_abs()) * 60));
    match offset {
        0 => event,
        ..0 => say!("{span} before {event}", span, event),
        _ => say!("{span} after {event}", span, event),
    }
}

fn formulas(comparison: &Comparison, devices: &Devices) -> String {
    let side = |formula: &Formula| match formula.only_device().and_then(|it| devices.get(it)) {
        Some(device) => device.title(),
        None => formula.text().into(),
    };
    let text = compared(
        &side(&comparison.value),
        comparison.relation,
        &side(&comparison.limit),
    );
    match (&comparison.release, comparison.dead_band) {
        (Some(release), _) => say!(
            "{text} (until it is back at {value})",
            text,
            value = side(release)
        ),
        (None, DeadBand::None) => text,
        (None, DeadBand::Point) => say!("{text} (until it is back by 1%)", text),
        (None, DeadBand::HalfDegree) => say!("{text} (until it is back by half a degree)", text),
        (None, DeadBand::Share) => say!("{text} (until it is back by 2% of that)", text),
    }
}

/// Without `is_so`, it is denied.
fn question(question: &Question, is_so: bool, devices: &Devices) -> String {
    let Some(device) = devices.get(question.device) else {
        return String::new();
    };
    let fact = match question.fact {
        Fact::Active if device.kind.is_percent() => say!("on"),
        Fact::Active => describe_value(device, Value::On),
        Fact::Is(value) => describe_value(device, value),
        Fact::Beyond(relation, limit) => {
            let limit = describe_value(device, Value::Number(limit));
            stored::state(&format!("{} {limit}", relation.name()))
        }
    };
    let period = match question.period {
        Period::Today => say!("today"),
        Period::Within(span) => say!("in the last {span}", span = show(span)),
    };
    let device = device.title();
    let text = if is_so {
        say!("{device} has been {fact} {period}", device, fact, period)
    } else {
        say!(
            "{device} has not been {fact} {period}",
            device,
            fact,
            period
        )
    };
    if question.skips_present {
        say!("{text} (not counting now)", text)
    } else {
        text
    }
}

/// Completes "it is ...".
fn dates(dates: &Dates) -> String {
    let month = |date: MonthDay| translated(MONTHS.get(usize::from(date.month) - 1).unwrap_or(&""));
    let day = |date: MonthDay| say!("{day} {month}", day = date.day, month = month(date));
    let mut parts = Vec::<String>::new();
    match dates {
        _ if *dates == Dates::MONDAY_TO_FRIDAY => return say!("Monday to Friday"),
        _ if *dates == Dates::ODD_DAYS => return say!("an odd day of the month"),
        _ if *dates == Dates::EVEN_DAYS => return say!("an even day of the month"),
        Dates::Weekdays(days) => {
            // The week is read from Monday.
            for number in (1..7).chain([0]).filter(|number| days >> number & 1 == 1) {
                parts.extend(WEEKDAYS.get(number).map(|name| translated(name)));
            }
        }
        Dates::DaysOfMonth(days) => {
            for number in (1..=31).filter(|number| days >> number & 1 == 1) {
                parts.push(number.to_string());
            }
            return say!("day {days} of the month", days = each_or(&parts));
        }
        Dates::Seasons(seasons) => {
            for &(first, last) in seasons {
                parts.push(if first == last {
                    day(first)
                } else if first.day == 1 && last == MonthDay::end_of(first.month) {
                    month(first)
                } else {
                    say!("{from} to {to}", from = day(first), to = day(last))
                });
            }
        }
    }
    each_or(&parts)
}

fn actions(actions: &[RuleAction], devices: &Devices) -> String {
    let one = |action: &RuleAction| match action {
        RuleAction::Set(change) => match devices.get(change.device) {
            Some(device) => output_change(change, device),
            None => String::new(),
        },
        RuleAction::Notify(None, text) => say!("send the alert \"{text}\"", text),
        RuleAction::Notify(Some(channel), text) => {
            say!("send \"{text}\" to {channel}", text, channel)
        }
        RuleAction::Publish(topic, payload) => {
            say!("publish \"{payload}\" to {topic}", payload, topic)
        }
        RuleAction::Run(routine) => say!("run the routine {routine}", routine),
        RuleAction::Ask(text) => say!("ask the agent \"{text}\", which may switch devices", text),
    };
    each_and(&actions.iter().map(one).collect::<Vec<_>>())
}

fn output_change(change: &SetAction, device: &Device) -> String {
    let (max_on, is_percent) = (device.limits.max_on, device.kind.is_percent());
    let (device, state) = (device.title(), describe_setting(device, change.setting));
    let level = match (change.setting, change.hold) {
        (Setting::Level(level), _) => level,
        (Setting::Press, _) => return say!("press {device}", device),
        (Setting::Toggle, _) => return say!("toggle {device}", device),
        (Setting::Autotune, _) => return say!("autotune {device}", device),
        (_, Some(length)) => return say!("hold {device} for {time}", device, time = show(length)),
        (Setting::Stop, _) => return say!("stop {device}", device),
        (Setting::Dose(_), _) => {
            return say!("have {device} give {amount}", device, amount = state);
        }
        _ if change.keeps.is_some() => {
            return say!(
                "bring {device} to {state}, and keep it there",
                device,
                state
            );
        }
        _ => return say!("set {device} to {state}", device, state),
    };
    let mut text = match (change.keeps, is_percent) {
        (Some(_), true) => say!("keep {device} at {state}", device, state),
        (Some(_), _) => say!("keep {device} {state}", device, state),
        (None, true) => say!("set {device} to {state}", device, state),
        (None, _) => say!("switch {device} {state}", device, state),
    };
    if let Some(hold) = change.hold {
        text = say!("{action} for {time}", action = text, time = show(hold));
    }
    if let Some(max_on) = max_on
        && level > 0
        && change.hold.is_none_or(|hold| hold > max_on)
    {
        text = say!(
            "{action} ({time} at a time, by its max_on)",
            action = text,
            time = show(max_on)
        );
    }
    text
}
