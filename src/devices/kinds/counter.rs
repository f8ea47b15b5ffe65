//! `kind = "counter"`: a meter that gives pulses, like a water meter or a rain gauge. Its value is its total.

use super::{DeviceKind, Entity, Links, Operation, PinUse, sensor};
use crate::config::{ConfigError, Section};
use crate::devices::amounts::seconds_in;
use crate::devices::behaviour::Counter;
use crate::devices::{Behaviour, Device};

pub static KIND: DeviceKind = DeviceKind {
    name: "counter",
    operation: Operation::Counted,
    unknown_word: "not a total; use a number like 120.5 or unknown",
    own_keys: &["per_unit", "initial", "rate_per"],
    configure,
    link,
    pin: PinUse::Pulses,
    works_over_mqtt: false,
    entity: |_| Entity::Total,
    ..sensor::KIND
};

fn configure(device: &mut Device, keys: &Section) -> Result<(), ConfigError> {
    let per_unit = keys.number("per_unit")?.unwrap_or(1.0);
    if !(1e-6..1e9).contains(&per_unit) {
        return Err(keys.error(
            "per_unit",
            "must be above 0; it is the number of pulses in one unit, like 450",
        ));
    }
    let initial = keys.number("initial")?.unwrap_or(0.0);
    if initial < 0.0 {
        return Err(keys.error("initial", "must be 0 or more"));
    }
    let rate_per_s = seconds_in(rate_per(keys)?).unwrap_or(60.0);
    device.behaviour = Behaviour::Counter(Counter {
        per_unit,
        initial,
        rate_per_s,
        rate: 0,
        today: 0,
    });
    Ok(())
}

fn rate_per(keys: &Section) -> Result<&'static str, ConfigError> {
    let chosen = keys.choice("rate_per", &[("s", "s"), ("min", "min"), ("h", "h")])?;
    Ok(chosen.unwrap_or("min"))
}

/// Adds the sensors `ID_rate` and `ID_today`, so that rules, formulas, the history and Home Assistant have those figures
/// like any other.
fn link(links: &mut Links) -> Result<(), ConfigError> {
    let Some(counter) = links.devices.get(links.index).cloned() else {
        return Ok(());
    };
    let counted = if counter.unit.is_empty() {
        "1"
    } else {
        &counter.unit
    };
    let rate_unit = format!("{counted}/{}", rate_per(&links.keys)?);
    let mut add = |figure: &str, unit: &str| {
        let sensor = Device {
            id: format!("{}_{figure}", counter.id),
            kind: &sensor::KIND,
            name: format!("{} {figure}", counter.name),
            aliases: [" ", "."]
                .map(|joint| format!("{}{joint}{figure}", counter.id))
                .into(),
            description: String::new(),
            class: String::new(),
            unit: unit.into(),
            active_low: false,
            behaviour: Behaviour::CounterFigure {
                counter: counter.index,
            },
            ..counter.clone()
        };
        let id = sensor.id.clone();
        let problem = || {
            links.keys.error(
                "kind",
                format!(
                    "a counter brings the sensor {id} with it; rename the device that has that id"
                ),
            )
        };
        links.devices.add(sensor).ok_or_else(problem)
    };
    let (rate, today) = (add("rate", &rate_unit)?, add("today", &counter.unit)?);
    links.edit(links.index, |device| {
        if let Behaviour::Counter(counter) = &mut device.behaviour {
            (counter.rate, counter.today) = (rate, today);
        }
    });
    Ok(())
}
