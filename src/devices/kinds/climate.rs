//! `kind = "climate"`: a thermostat, or its like for humidity or pH. Its value is its setpoint.

use std::sync::Arc;
use std::time::Duration;

use super::{DeviceKind, Entity, Links, Operation, number};
use crate::config::ConfigError;
use crate::devices::behaviour::{Climate, Night, PidSettings, UNBOUNDED};
use crate::devices::condition::{Parser, WordError, WordReader};
use crate::devices::control::Gains;
use crate::devices::units::{Quantity, Unit, is_same_unit};
use crate::devices::{Behaviour, Device, Range, Setting, Value, ValueProblem};

pub static KIND: DeviceKind = DeviceKind {
    name: "climate",
    operation: Operation::Steering,
    parse,
    unknown_word: "not a setpoint",
    orders: &[("autotune", Setting::Autotune)],
    own_keys: &[
        "sensor",
        "heat",
        "cool",
        "band",
        "control",
        "kp",
        "ti",
        "td",
        "cycle",
        "min",
        "max",
        "step",
        "initial",
        "night",
        "night_when",
        "effect_within",
    ],
    configure: super::nothing_to_configure,
    link,
    finish,
    entity: |device| {
        if device.is_temperature() {
            Entity::Climate
        } else {
            Entity::Setpoint
        }
    },
    ..number::KIND
};

const USUAL_CYCLE: Duration = Duration::from_secs(60);
const USUAL_EFFECT_WITHIN: Duration = Duration::from_secs(3600);

fn parse(device: &Device, word: &str) -> Result<Value, ValueProblem> {
    match word {
        "off" => Ok(Value::Off),
        "on" => Ok(Value::On),
        _ => number::parse(device, word),
    }
}

/// The range, the band and the night follow from the sensor's unit, and so are left to [`finish`].
fn link(links: &mut Links) -> Result<(), ConfigError> {
    let sensor = links.named("sensor", DeviceKind::is_sampled, "a sensor")?;
    let sensor = sensor.ok_or_else(|| {
        links.keys.error(
            "sensor",
            "is missing; name the sensor that it keeps at the setpoint",
        )
    })?;
    let (heat, cool) = (links.take_output("heat")?, links.take_output("cool")?);
    match (heat, cool) {
        (None, None) => {
            let remedy =
                "name the output that raises the value, or give cool for one that lowers it";
            return Err(links.keys.error("heat", format!("is missing; {remedy}")));
        }
        (Some(heat), Some(cool)) => links.interlock([heat, cool], None),
        _ => {}
    }
    let climate = Climate {
        sensor,
        heat,
        cool,
        range: Range {
            min: -UNBOUNDED,
            max: UNBOUNDED,
            step: None,
        },
        initial: None,
        band: 0.0,
        pid: read_pid(links, [heat, cool])?,
        night: None,
        effect_within: links
            .keys
            .duration("effect_within")?
            .unwrap_or(USUAL_EFFECT_WITHIN),
    };
    links.edit(links.index, |device| {
        device.behaviour = Behaviour::Climate(Arc::new(climate))
    });
    Ok(())
}

fn read_pid(
    links: &Links,
    outputs: [Option<usize>; 2],
) -> Result<Option<PidSettings>, ConfigError> {
    let keys = &links.keys;
    if keys.choice("control", &[("band", false), ("pid", true)])? != Some(true) {
        return match ["kp", "ti", "td", "cycle"]
            .into_iter()
            .find(|key| keys.has(key))
        {
            Some(key) => Err(keys.error(key, "is for a PID; add control = \"pid\", or remove it")),
            None => Ok(None),
        };
    }
    let seconds = |key| Ok(keys.duration(key)?.map_or(0.0, |time| time.as_secs_f64()));
    let gains = match keys.number("kp")? {
        Some(kp) if kp > 0.0 => Some(Gains {
            kp,
            ti_s: seconds("ti")?,
            td_s: seconds("td")?,
        }),
        Some(_) => return Err(keys.error("kp", "must be above 0, for cooling too")),
        None if keys.has("ti") || keys.has("td") => {
            return Err(keys.error(
                "kp",
                "is missing; give it, or leave out ti and td and use autotune",
            ));
        }
        None => None,
    };
    let outputs = outputs
        .into_iter()
        .flatten()
        .filter_map(|index| links.devices.get(index));
    let limits = outputs.map(|output| {
        output.limits.min_on.unwrap_or_default() + output.limits.min_off.unwrap_or_default()
    });
    let cycle = keys
        .duration("cycle")?
        .unwrap_or(USUAL_CYCLE.max(limits.max().unwrap_or_default()));
    if cycle < Duration::from_secs(1) {
        return Err(keys.error(
            "cycle",
            "must be 1s or more; for anything faster use a level",
        ));
    }
    Ok(Some(PidSettings { gains, cycle }))
}

fn finish(links: &mut Links) -> Result<(), ConfigError> {
    let (keys, devices) = (&links.keys, &*links.devices);
    let Some(
        device @ Device {
            behaviour: Behaviour::Climate(climate),
            ..
        },
    ) = devices.get(links.index)
    else {
        return Ok(());
    };
    let Some(sensor) = devices.get(climate.sensor) else {
        return Ok(());
    };
    if !device.unit.is_empty()
        && !sensor.unit.is_empty()
        && !is_same_unit(&device.unit, &sensor.unit)
    {
        let problem = format!(
            "is not {}, the unit of {}; remove it",
            sensor.unit, sensor.id
        );
        return Err(keys.error("unit", problem));
    }
    let (limits, usual_band) = usual_limits_and_band(sensor);
    let range = number::read_range(keys, limits)?;
    let band = keys
        .number("band")?
        .or(usual_band)
        .filter(|band| *band > 0.0);
    let band = band.ok_or_else(|| {
        keys.error(
            "band",
            "must be above 0; it says how far the value may stray, like band = 0.5",
        )
    })?;
    let night = match number::read_in_range(keys, "night", range)? {
        Some(setpoint) => {
            let (key, text) = match keys.word("night_when")? {
                Some(text) => ("night_when", text),
                None => ("night", "at night".into()),
            };
            let when =
                read_night(&text, links).map_err(|error| keys.error(key, error.to_string()))?;
            Some(Night { setpoint, when })
        }
        None if keys.has("night_when") => {
            return Err(keys.error("night_when", "needs the setpoint for that time; add night"));
        }
        None => None,
    };
    let initial = number::read_in_range(keys, "initial", range)?;
    let climate = Climate {
        range,
        band,
        night,
        initial,
        ..Climate::clone(climate)
    };
    let (unit, class) = (sensor.unit.clone(), sensor.class.clone());
    links.devices.default_unit(links.index, &unit);
    links.edit(links.index, |device| {
        device.behaviour = Behaviour::Climate(Arc::new(climate));
        if device.class.is_empty() {
            device.class = class;
        }
    });
    Ok(())
}

/// The limits keep out a setpoint with a slipped decimal point.
fn usual_limits_and_band(sensor: &Device) -> ([f64; 2], Option<f64>) {
    let unit = Unit::named(&sensor.unit);
    match unit.quantity {
        Quantity::Temperature => {
            let [low, high, zero, half] =
                [-40.0, 100.0, 0.0, 0.5].map(|it| Unit::CELSIUS.convert(it, unit));
            ([low, high], Some(half - zero))
        }
        Quantity::Share => ([0.0, 100.0], Some(3.0)),
        _ if sensor.class == "ph" || sensor.unit.eq_ignore_ascii_case("ph") => {
            ([0.0, 14.0], Some(0.1))
        }
        _ => (
            [-UNBOUNDED, UNBOUNDED],
            sensor.is_temperature().then_some(0.5),
        ),
    }
}

fn read_night(
    text: &str,
    links: &Links,
) -> Result<crate::devices::condition::Condition, WordError> {
    let location = links
        .devices
        .almanac
        .as_ref()
        .and_then(|almanac| almanac.location);
    let mut parser = Parser::new(
        WordReader::split(text, "condition")?,
        links.devices,
        location,
    );
    let condition = parser.condition()?;
    if !parser.words.is_done() {
        return Err(parser.words.expected("\"and\" or \"or\"", &["and", "or"]));
    }
    if condition.has_edge() || condition.reads().contains(&links.index) {
        let problem =
            "this needs a time or another device's state, like \"between 22:00 and 06:00\"";
        return Err(parser.words.error_at(0, problem));
    }
    Ok(condition)
}
