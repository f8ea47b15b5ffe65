//! A rule in plain words, with all that its text leaves unsaid: its dead band, its repeats and how it ends.

use super::devices::{describe_level, describe_setting, describe_value};
use crate::automation::rules::{BETWEEN_QUESTIONS, Rule, RuleAction, SetAction};
use crate::base::calendar::WEEKDAYS;
use crate::base::duration::show;
use crate::devices::condition::{
    Comparison, Condition, Dates, DeadBand, Fact, MONTHS, MonthDay, Period, Question, Threshold,
};
use crate::devices::formula::Formula;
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
        Condition::Compares(comparison) => formulas(comparison, devices),
        Condition::Was(asked) => question(asked, "has", devices),
        Condition::On(days) => format!("it is {}", dates(days)),
        Condition::Is(device, value) => state(device, "is", value),
        Condition::Turns(inner) => match &**inner {
            Condition::Is(device, value) => state(device, "turns", value),
            other => condition(other, devices),
        },
        Condition::Not(inner) => match &**inner {
            Condition::Is(device, value) => state(device, "is not", value),
            Condition::Was(asked) => question(asked, "has not", devices),
            Condition::On(days) => format!("it is not {}", dates(days)),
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
    let relation = threshold.relation().name();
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

fn formulas(comparison: &Comparison, devices: &Devices) -> String {
    let side = |formula: &Formula| match formula.only_device().and_then(|it| devices.get(it)) {
        Some(device) => device.title(),
        None => formula.text().into(),
    };
    let back = match (&comparison.release, comparison.dead_band) {
        (Some(release), _) => format!(" (until it is back at {})", side(release)),
        (None, DeadBand::None) => String::new(),
        (None, DeadBand::Point) => " (until it is back by 1%)".into(),
        (None, DeadBand::HalfDegree) => " (until it is back by half a degree)".into(),
        (None, DeadBand::Share) => " (until it is back by 2% of that)".into(),
    };
    format!(
        "{} is {} {}{back}",
        side(&comparison.value),
        comparison.relation.name(),
        side(&comparison.limit)
    )
}

/// `verb` is "has" or "has not".
fn question(question: &Question, verb: &str, devices: &Devices) -> String {
    let Some(device) = devices.get(question.device) else {
        return String::new();
    };
    let fact = match question.fact {
        Fact::Active if device.kind.is_percent() => "on".into(),
        Fact::Active => describe_value(device, Value::On),
        Fact::Is(value) => describe_value(device, value),
        Fact::Beyond(relation, limit) => {
            let limit = describe_value(device, Value::Number(limit));
            format!("{} {limit}", relation.name())
        }
    };
    let period = match question.period {
        Period::Today => "today".into(),
        Period::Within(span) => format!("in the last {}", show(span)),
    };
    let remark = if question.skips_present {
        " (not counting now)"
    } else {
        ""
    };
    format!("{} {verb} been {fact} {period}{remark}", device.title())
}

/// Completes "it is ...".
fn dates(dates: &Dates) -> String {
    let month = |date: MonthDay| MONTHS.get(usize::from(date.month) - 1).unwrap_or(&"");
    let day = |date: MonthDay| format!("{} {}", date.day, month(date));
    let mut parts = Vec::<String>::new();
    match dates {
        _ if *dates == Dates::MONDAY_TO_FRIDAY => return "Monday to Friday".into(),
        _ if *dates == Dates::ODD_DAYS => return "an odd day of the month".into(),
        _ if *dates == Dates::EVEN_DAYS => return "an even day of the month".into(),
        Dates::Weekdays(days) => {
            // The week is read from Monday.
            for number in (1..7).chain([0]).filter(|number| days >> number & 1 == 1) {
                parts.extend(WEEKDAYS.get(number).map(|name| name.to_string()));
            }
        }
        Dates::DaysOfMonth(days) => {
            for number in (1..=31).filter(|number| days >> number & 1 == 1) {
                parts.push(number.to_string());
            }
            return format!("day {} of the month", parts.join(" or "));
        }
        Dates::Seasons(seasons) => {
            for &(first, last) in seasons {
                parts.push(if first == last {
                    day(first)
                } else if first.day == 1 && last == MonthDay::end_of(first.month) {
                    month(first).to_string()
                } else {
                    format!("{} to {}", day(first), day(last))
                });
            }
        }
    }
    parts.join(" or ")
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
    let (title, setting) = (device.title(), describe_setting(device, change.setting));
    let level = match (change.setting, change.hold) {
        (Setting::Level(level), _) => level,
        (Setting::Press | Setting::Toggle | Setting::Autotune, _) => {
            return format!("{setting} {title}");
        }
        (_, Some(length)) => return format!("hold {title} for {}", show(length)),
        (Setting::Stop, _) => return format!("stop {title}"),
        (Setting::Dose(_), _) => return format!("have {title} give {setting}"),
        _ if change.keeps.is_some() => {
            return format!("bring {title} to {setting}, and keep it there");
        }
        _ => return format!("set {title} to {setting}"),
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
