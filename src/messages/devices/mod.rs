//! Devices in words: their values and readings, and what the gate has granted.

mod controls;
mod errors;
mod refusals;

use std::time::Duration;

use serde_json::Value as Json;

use super::{ToJson, Words, and_also, in_english, say, show};
use crate::base::duration;
use crate::devices::{Device, Grant, Limit, Reading, ShownValue, Value};
pub use controls::{describe_setting, takes};
pub use refusals::{explanation, obstacles};

/// `40%`, `21.5 °C` or `on (open)`.
impl Words for ShownValue {
    fn words(&self) -> String {
        match self {
            Self::Plain(Value::On) => say!("on"),
            Self::Plain(Value::Off) => say!("off"),
            Self::Plain(value) => value.to_string(),
            Self::Percent(number) => format!("{}%", Value::Number(*number)),
            Self::Measured(number, unit) => format!("{} {unit}", Value::Number(*number))
                .trim_end()
                .into(),
            Self::Position(0.0) => say!("closed"),
            Self::Position(100.0) => say!("open"),
            Self::Position(percent) => say!("{percent}% open", percent),
            Self::Open => say!("on (open)"),
            Self::Closed => say!("off (closed)"),
            Self::Locked => say!("on (locked)"),
            Self::Unlocked => say!("off (unlocked)"),
        }
    }
}

/// `40%`, `21.5 °C` or `on (open)`.
pub fn describe_value(device: &Device, value: Value) -> String {
    device.show(value).words()
}

/// `off`, `30%` or `on (locked)`.
pub fn describe_level(device: &Device, level: u8) -> String {
    device.show_level(level).words()
}

/// `on, 12s left`, `off; held for 3d` or `23% (read 4s ago)`.
pub fn describe_reading(device: &Device, reading: &Reading) -> String {
    let value = match reading.value {
        Some(value) => describe_value(device, value),
        None => say!("unknown"),
    };
    let value = match &reading.details {
        Some(details) => controls::with_details(value, details),
        None => value,
    };
    let mut text = match (reading.remaining, reading.age, &reading.problem) {
        (Some(_), ..) => with_time_left(value, reading.remaining),
        (None, Some(age), _) if age.as_secs() == 0 => say!("{value} (read just now)", value),
        (None, Some(age), _) => say!(
            "{value} (read {age} ago)",
            value,
            age = show(Duration::from_secs(age.as_secs()))
        ),
        (None, None, Some(problem)) => format!("{value} ({})", problem.words()),
        (None, None, None) => value,
    };
    for obstacle in obstacles(&reading.guarding) {
        text = and_also(&text, &obstacle);
    }
    text
}

/// `on, 12s left`, for an output that a timer will change.
pub(super) fn with_time_left(value: String, remaining: Option<Duration>) -> String {
    match remaining {
        Some(left) => say!("{value}, {time} left", value, time = show(left)),
        None => value,
    }
}

/// A reading as `get --json` and the HTTP API give it.
pub fn reading_json(device: &Device, reading: &Reading) -> Json {
    let _english = in_english();
    let mut object = reading.guarding.to_json();
    object["value"] = reading.value.map(Value::to_json).into();
    if !device.unit.is_empty() {
        object["unit"] = device.unit.as_str().into();
    }
    if let Some(details) = &reading.details {
        controls::add_details(&mut object, details);
    }
    if let Some(problem) = &reading.problem {
        object["reason"] = problem.words().into();
    }
    for (key, span) in [("remaining_s", reading.remaining), ("age_s", reading.age)] {
        if let Some(span) = span {
            object[key] = duration::to_json(span);
        }
    }
    object
}

/// `on for 20s`, or `on; max_on ends it in 1m`.
pub fn describe_grant(device: &Device, grant: Grant) -> String {
    let state = |level| describe_level(device, level);
    let timed = |level, length| {
        say!(
            "{state} for {time}",
            state = state(level),
            time = show(length)
        )
    };
    let limited = |text: String, limit: Limit| {
        say!(
            "{text}; {key} ends it in {time}",
            text,
            key = limit.by.key(),
            time = show(limit.after)
        )
    };
    match grant {
        Grant::Untimed { level, limit: None } => state(level),
        Grant::Untimed {
            level,
            limit: Some(limit),
        } => limited(state(level), limit),
        Grant::Timed {
            level,
            length,
            asked,
            cut_by: Some(limit),
        } if length < asked => say!(
            "{text} (cut from {asked} by its {key} limit)",
            text = timed(level, length),
            asked = show(asked),
            key = limit.key()
        ),
        Grant::Timed { level, length, .. } => timed(level, length),
        Grant::Held { length, resumes } => {
            let time = match resumes {
                Some((after, _)) if after > length => say!(
                    "{time} (stretched from {asked} by its min_off limit)",
                    time = show(after),
                    asked = show(length)
                ),
                _ => show(length),
            };
            let safe = if device.kind.is_momentary() {
                say!("not pressed")
            } else if let Some(setting) = device.safe_setting().filter(|_| !device.kind.is_output())
            {
                describe_setting(device, setting)
            } else {
                state(device.safe)
            };
            let text = say!(
                "{state} for {time}, held against rules and schedules",
                state = safe,
                time
            );
            match resumes {
                Some((_, level)) => say!("{text}, then {state} again", text, state = state(level)),
                None => text,
            }
        }
        Grant::Set(setting) => describe_setting(device, setting),
        Grant::Ramping { to, over, limit } => limited(
            say!("{state} over {time}", state = state(to), time = show(over)),
            limit,
        ),
        Grant::Dosed {
            amount,
            length,
            cut,
        } => controls::describe_dose(device, amount, length, cut),
        Grant::Moving { target, takes } => controls::describe_move(device, target, takes),
        Grant::InPlace(position) => say!("already {state}", state = state(position)),
        Grant::Pressed => say!("pressed for {time}", time = show(device.duration)),
        Grant::AlreadyThere { level } => {
            say!("already {state}, so not pressed", state = state(level))
        }
        Grant::Released => {
            say!("not pressed: with no feedback input, off only opens the contact; use press")
        }
    }
}
