//! `kind = "cover"`: a door, a vent or a shade with a motor that runs both ways. Its value is how far it is open.

use std::sync::Arc;
use std::time::Duration;

use super::{DeviceKind, Entity, Links, Operation, Values, level, number};
use crate::config::{ConfigError, Section};
use crate::devices::behaviour::{Cover, Travel};
use crate::devices::{Behaviour, Device, Nature, Setting, ShownValue, Value};

pub static KIND: DeviceKind = DeviceKind {
    name: "cover",
    operation: Operation::Steering,
    values: Values::Percent,
    parse: level::KIND.parse,
    unknown_word: "not a value for a cover; use open, close, stop or 0 to 100",
    // "Off" must not start the motor that closes it.
    orders: &[("stop", Setting::Stop), ("off", Setting::Stop)],
    show,
    own_keys: &[
        "open",
        "close",
        "open_stop",
        "closed_stop",
        "travel",
        "close_travel",
        "dead_time",
        "button",
        "obstruction",
    ],
    configure,
    link,
    entity: |_| Entity::MotorCover,
    ..number::KIND
};

/// A motor that is reversed while it still turns draws many times its current.
const USUAL_DEAD_TIME: Duration = Duration::from_millis(500);

/// The class is what makes `open` and `close` its words.
fn configure(device: &mut Device, keys: &Section) -> Result<(), ConfigError> {
    if device.class.is_empty() {
        device.class = "cover".into();
    }
    if !matches!(device.nature(), Nature::Cover | Nature::Valve) {
        return Err(keys.error(
            "class",
            "is not one of a cover; use one like door, gate, window, shade, damper or valve",
        ));
    }
    Ok(())
}

fn show(_: &Device, value: Value) -> ShownValue {
    match value {
        Value::Number(percent) => ShownValue::Position(percent),
        _ => ShownValue::Plain(value),
    }
}

fn link(links: &mut Links) -> Result<(), ConfigError> {
    let missing =
        |links: &Links, key, remedy| links.keys.error(key, format!("is missing; {remedy}"));
    let time = links.keys.duration("travel")?;
    let time = time.ok_or_else(|| {
        missing(
            links,
            "travel",
            "give the time that the whole way takes, like \"30s\"",
        )
    })?;
    let mut inputs = Vec::new();
    let mut input =
        |links: &Links, key| match links.named(key, DeviceKind::is_watched, "an input")? {
            Some(index) if inputs.contains(&index) => Err(links.keys.error(
                key,
                "names an input that the cover uses already; give each job its own",
            )),
            found => {
                inputs.extend(found);
                Ok(found)
            }
        };
    let mut travel = |links: &mut Links, key, stop_key, time| {
        let output = links.take_output(key)?;
        let output =
            output.ok_or_else(|| missing(links, key, "name the output that drives it that way"))?;
        let max_on = links
            .devices
            .get(output)
            .and_then(|output| output.limits.max_on);
        if max_on.is_some_and(|max_on| max_on < time) {
            return Err(links.keys.error(
                key,
                "has a max_on that is shorter than the travel; lengthen that, or remove it",
            ));
        }
        Ok(Travel {
            output,
            end_stop: input(links, stop_key)?,
            time,
        })
    };
    let opening = travel(links, "open", "open_stop", time)?;
    let close_time = links.keys.duration("close_travel")?.unwrap_or(time);
    let closing = travel(links, "close", "closed_stop", close_time)?;
    let cover = Cover {
        opening,
        closing,
        button: input(links, "button")?,
        obstruction: input(links, "obstruction")?,
    };
    let dead_time = links.keys.duration("dead_time")?.unwrap_or(USUAL_DEAD_TIME);
    links.interlock([opening.output, closing.output], Some(dead_time));
    links.edit(links.index, |device| {
        device.limits.dead_time = None;
        device.behaviour = Behaviour::Cover(Arc::new(cover));
    });
    Ok(())
}
