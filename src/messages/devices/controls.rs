//! Climates, covers, counters, ramps and doses in words.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::{describe_level, describe_value};
use crate::base::duration::show;
use crate::base::text::json_number;
use crate::devices::{
    ControlNews, Details, Device, FULL, Gains, Motion, RunLimit, Setting, ShownValue, Value,
    part_of_day,
};
use crate::messages::Words;

/// `on`, `19.5 °C`, `5 ml` or `80% over 30m`.
pub fn describe_setting(device: &Device, setting: Setting) -> String {
    match setting {
        Setting::Level(level) => describe_level(device, level),
        Setting::To(value) => describe_value(device, value),
        Setting::Dose(amount) => quantity(device, amount),
        Setting::Ramp { to, over } => format!(
            "{} over {}",
            describe_value(device, Value::Number(to)),
            show(over)
        ),
        Setting::SetpointFor { night, setpoint } => format!(
            "{} for the {}",
            describe_value(device, Value::Number(setpoint)),
            part_of_day(night)
        ),
        Setting::Press => "press".into(),
        Setting::Stop => "stopped".into(),
        Setting::Autotune => "autotune".into(),
        Setting::Toggle => "toggle".into(),
    }
}

/// What `set` takes for the device, beyond on, off and a level. It is empty if that is all.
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
    let mut text = match (length, device.limits.max_on) {
        (Some(length), _) => format!("{}, on for {}", quantity(device, amount), show(length)),
        (None, most) => format!(
            "on until its meter has counted {}, or for {} at most",
            quantity(device, amount),
            show(most.unwrap_or_default())
        ),
    };
    if let Some((asked, limit)) = cut {
        text += &format!(
            " (cut from {} by its {} limit)",
            quantity(device, asked),
            limit.key()
        );
    }
    text
}

pub(super) fn describe_move(device: &Device, target: u8, takes: Duration) -> String {
    let way = match target {
        0 => "closing".into(),
        FULL => "opening".into(),
        _ => format!("moving to {}", describe_level(device, target)),
    };
    format!("{way}, which takes about {}", show(takes))
}

/// `19.5 °C, heating (beer is 18.2 °C)`, or `120.4 L, 2.5 L/min, 14 L today`.
pub(super) fn with_details(value: String, details: &Details) -> String {
    let mut parts = vec![value];
    if details.is_night && details.motion != Some(Motion::Off) {
        parts.push("for the night".into());
    }
    match (details.motion, details.power) {
        (Some(Motion::Off | Motion::Stopped) | None, _) => {}
        (Some(motion), Some(power)) => parts.push(format!("{} at {power}%", motion.key())),
        (Some(motion), None) => parts.push(motion.key().into()),
    }
    if details.is_tuning {
        parts.push("tuning".into());
    } else if details.is_untuned {
        parts.push("by its band until an autotune".into());
    }
    parts.extend(
        details
            .target
            .as_ref()
            .map(|target| format!("on its way to {}", target.words())),
    );
    parts.extend(
        details
            .to_go
            .as_ref()
            .map(|amount| format!("{} to go", amount.words())),
    );
    if let Some([rate, today]) = &details.counted {
        parts.extend([rate.words(), format!("{} today", today.words())]);
    }
    let text = parts.join(", ");
    match &details.measured {
        Some((sensor, value)) => format!(
            "{text} ({sensor} is {})",
            value.as_ref().map_or("unknown".into(), Words::words)
        ),
        None => text,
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
            Self::Blind(sensor) => format!("{sensor} is unknown, so its outputs are off until that is back"),
            Self::SeesAgain(sensor) => format!("{sensor} is back, so it keeps its setpoint again"),
            Self::NoEffect { output, sensor, within } => format!(
                "{output} has been fully on for {}, and {sensor} has come no closer to the setpoint; check the output, and that the probe is in place",
                show(*within)
            ),
            Self::Tuned(Gains { kp, ti_s, td_s }) => format!("tuned, with kp = {kp}, ti = \"{ti_s}s\" and td = \"{td_s}s\""),
            Self::TuningStalled(time) => format!("the autotune was given up, as the value did not cross the setpoint in {}; choose a setpoint that it can swing around", show(*time)),
            Self::TuningDisturbed => "the autotune was given up, as its sensor or its output was not available; start it again".into(),
            Self::NotArrived { end_stop, within } => format!("it has not reached {end_stop} in {}, so its motor is off; check for a jam, and the end stop", show(*within)),
            Self::Obstructed(input) => format!("{input} has stopped it from closing, so it opens again; clear its way, and close it"),
            Self::Interrupted(refusal) => format!("it has stopped short: {}", refusal.words()),
            Self::Arrived(value) => format!("now {}", value.words()),
            Self::Dosed(amount) => format!("now off, after {}", amount.words()),
        }
    }
}
