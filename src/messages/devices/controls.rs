//! Climates, covers, counters, ramps and doses in words.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::{describe_level, describe_value};
use crate::base::text::json_number;
use crate::devices::{
    ControlNews, Details, Device, FULL, Gains, Motion, RunLimit, Setting, ShownValue, Value,
};
use crate::messages::{Words, clauses, say, show};

/// `on`, `19.5 °C`, `5 ml` or `80% over 30m`.
pub fn describe_setting(device: &Device, setting: Setting) -> String {
    match setting {
        Setting::Level(level) => describe_level(device, level),
        Setting::To(value) => describe_value(device, value),
        Setting::Dose(amount) => quantity(device, amount),
        Setting::Ramp { to, over } => say!(
            "{state} over {time}",
            state = describe_value(device, Value::Number(to)),
            time = show(over)
        ),
        Setting::SetpointFor { night, setpoint } => {
            let setpoint = describe_value(device, Value::Number(setpoint));
            if night {
                say!("{setpoint} for the night", setpoint)
            } else {
                say!("{setpoint} for the day", setpoint)
            }
        }
        Setting::Press => say!("press"),
        Setting::Stop => say!("stopped"),
        Setting::Autotune => say!("autotune"),
        Setting::Toggle => say!("toggle"),
    }
}

/// What `set` takes for the device, beyond on, off and a level. It is empty if that is all. It is for models, and so is
/// never translated.
pub fn takes(device: &Device) -> String {
    let options: Vec<&str> = device
        .options()
        .iter()
        .map(|option| option.word())
        .collect();
    match (device.safe_setting(), device.range(), &device.dosing) {
        (Some(Setting::Stop), ..) => "open, close, stop or percent open".into(),
        (Some(_), Some(range), _) => format!("off or {range}, like \"20\" or \"20 over 2d\""),
        (None, Some(range), _) => range.to_string(),
        (.., Some(dosing)) => format!("also a quantity like 5{}", dosing.unit),
        _ if device.owner.is_some() => "not to be set directly".into(),
        _ => options.join(" or "),
    }
}

fn quantity(device: &Device, amount: f64) -> String {
    device
        .dosing
        .as_ref()
        .map(|dosing| dosing.show(amount).words())
        .unwrap_or_default()
}

pub(super) fn describe_dose(
    device: &Device,
    amount: f64,
    length: Option<Duration>,
    cut: Option<(f64, RunLimit)>,
) -> String {
    let amount = quantity(device, amount);
    let text = match (length, device.limits.max_on) {
        (Some(length), _) => say!("{amount}, on for {time}", amount, time = show(length)),
        (None, most) => say!(
            "on until its meter has counted {amount}, or for {time} at most",
            amount,
            time = show(most.unwrap_or_default())
        ),
    };
    match cut {
        Some((asked, limit)) => say!(
            "{text} (cut from {asked} by its {key} limit)",
            text,
            asked = quantity(device, asked),
            key = limit.key()
        ),
        None => text,
    }
}

pub(super) fn describe_move(device: &Device, target: u8, takes: Duration) -> String {
    let time = show(takes);
    match target {
        0 => say!("closing, which takes about {time}", time),
        FULL => say!("opening, which takes about {time}", time),
        _ => say!(
            "moving to {state}, which takes about {time}",
            state = describe_level(device, target),
            time
        ),
    }
}

/// `19.5 °C, heating (beer is 18.2 °C)`, or `120.4 L, 2.5 L/min, 14 L today`.
pub(super) fn with_details(value: String, details: &Details) -> String {
    let mut parts = vec![value];
    if details.is_night && details.motion != Some(Motion::Off) {
        parts.push(say!("for the night"));
    }
    match (details.motion, details.power) {
        (Some(Motion::Off | Motion::Stopped) | None, _) => {}
        (Some(motion), Some(power)) => {
            parts.push(say!("{action} at {power}%", action = motion.words(), power))
        }
        (Some(motion), None) => parts.push(motion.words()),
    }
    if details.is_tuning {
        parts.push(say!("tuning"));
    } else if details.is_untuned {
        parts.push(say!("by its band until an autotune"));
    }
    parts.extend(
        details
            .target
            .as_ref()
            .map(|target| say!("on its way to {target}", target = target.words())),
    );
    parts.extend(
        details
            .to_go
            .as_ref()
            .map(|amount| say!("{amount} to go", amount = amount.words())),
    );
    if let Some([rate, today]) = &details.counted {
        parts.extend([rate.words(), say!("{amount} today", amount = today.words())]);
    }
    let text = clauses(&parts);
    match &details.measured {
        Some((sensor, value)) => say!(
            "{text} ({sensor} is {state})",
            text,
            sensor,
            state = value.as_ref().map_or(say!("unknown"), Words::words)
        ),
        None => text,
    }
}

impl Words for Motion {
    fn words(&self) -> String {
        match self {
            Self::Off => say!("off"),
            Self::Idle => say!("idle"),
            Self::Heating => say!("heating"),
            Self::Cooling => say!("cooling"),
            Self::Opening => say!("opening"),
            Self::Closing => say!("closing"),
            Self::Stopped => say!("stopped"),
        }
    }
}

fn number_json(value: &ShownValue) -> Json {
    match value {
        ShownValue::Percent(number)
        | ShownValue::Position(number)
        | ShownValue::Measured(number, _) => json_number(*number),
        _ => Json::Null,
    }
}

pub(super) fn add_details(object: &mut Json, details: &Details) {
    let [rate, today] =
        [0, 1].map(|place| details.counted.as_ref().and_then(|both| both.get(place)));
    for (key, value) in [
        ("target", details.target.as_ref()),
        ("to_go", details.to_go.as_ref()),
        ("rate", rate),
        ("today", today),
    ] {
        if let Some(value) = value {
            object[key] = number_json(value);
        }
    }
    if let Some(motion) = details.motion {
        object["action"] = motion.key().into();
    }
    if let Some((_, value)) = &details.measured {
        object["current"] = value.as_ref().map(number_json).into();
    }
    if let Some(power) = details.power {
        object["power"] = power.into();
    }
    if let Some(Gains { kp, ti_s, td_s }) = details.gains {
        object["gains"] = json!({"kp": kp, "ti_s": json_number(ti_s), "td_s": json_number(td_s)});
    }
    for (key, is_so) in [("tuning", details.is_tuning), ("night", details.is_night)] {
        if is_so {
            object[key] = true.into();
        }
    }
}

/// It follows the device's title.
impl Words for ControlNews {
    fn words(&self) -> String {
        match self {
            Self::Blind(sensor) => say!(
                "{sensor} is unknown, so its outputs are off until that is back",
                sensor
            ),
            Self::SeesAgain(sensor) => {
                say!("{sensor} is back, so it keeps its setpoint again", sensor)
            }
            Self::NoEffect {
                output,
                sensor,
                within,
            } => say!(
                "{output} has been fully on for {within}, and {sensor} has come no closer to the setpoint; check the \
                 output, and that the probe is in place",
                output,
                within = show(*within),
                sensor
            ),
            Self::Tuned(Gains { kp, ti_s, td_s }) => say!(
                "tuned, with kp = {kp}, ti = \"{ti_s}s\" and td = \"{td_s}s\"",
                kp,
                ti_s,
                td_s
            ),
            Self::TuningStalled(time) => say!(
                "the autotune was given up, as the value did not cross the setpoint in {time}; choose a setpoint that \
                 it can swing around",
                time = show(*time)
            ),
            Self::TuningDisturbed => say!(
                "the autotune was given up, as its sensor or its output was not available; start it again"
            ),
            Self::NotArrived { end_stop, within } => say!(
                "it has not reached {end_stop} in {within}, so its motor is off; check for a jam, and the end stop",
                end_stop,
                within = show(*within)
            ),
            Self::Obstructed(input) => say!(
                "{input} has stopped it from closing, so it opens again; clear its way, and close it",
                input
            ),
            Self::Interrupted(refusal) => {
                say!("it has stopped short: {refusal}", refusal = refusal.words())
            }
            Self::Arrived(value) => say!("now {state}", state = value.words()),
            Self::Dosed(amount) => say!("now off, after {amount}", amount = amount.words()),
        }
    }
}
