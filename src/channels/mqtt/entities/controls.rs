//! The fields of the entities for numbers, modes, climates, covers and counters. Each `base` is the device's topic,
//! without `/state` or `/set`.

use serde_json::{Value as Json, json};

use super::{AS_IT_IS, known};
use crate::devices::units::is_same_unit;
use crate::devices::{Behaviour, Device};

const NUMBER_OR_NONE: &str = "{{ None if value in ('unknown', 'off') else value }}";

fn unit_of(device: &Device) -> Option<&str> {
    Some(device.unit.as_str()).filter(|unit| !unit.is_empty())
}

/// The class of a total in `unit`.
fn total_class<'a>(class: &'a str, unit: &str) -> Option<&'a str> {
    let (fitting, usual) = match unit {
        "L" | "m³" | "gal" | "ft³" => ("water gas volume", "water"),
        "Wh" | "kWh" | "MWh" => ("energy", "energy"),
        "mm" | "cm" | "in" => ("precipitation", "precipitation"),
        _ => return None,
    };
    Some(known(fitting, class).unwrap_or(usual))
}

/// For a counter, or for today's share of one, which has its counter's class.
pub fn total(device: &Device, devices: &[Device], base: &str) -> Json {
    let counter = match device.behaviour {
        Behaviour::CounterFigure { counter } => devices.get(counter).unwrap_or(device),
        _ => device,
    };
    json!({
        "p": "sensor", "stat_t": format!("{base}/state"), "val_tpl": AS_IT_IS, "stat_cla": "total_increasing",
        "dev_cla": total_class(&counter.class, &device.unit), "unit_of_meas": unit_of(device),
    })
}

/// For a number, or for the setpoint of a climate that is no thermostat.
pub fn number(device: &Device, base: &str) -> Json {
    let range = device.range();
    json!({
        "p": "number", "stat_t": format!("{base}/state"), "cmd_t": format!("{base}/set"), "val_tpl": NUMBER_OR_NONE,
        "min": range.map(|it| it.min), "max": range.map(|it| it.max), "step": range.map(|it| it.grain().max(0.001)),
        "unit_of_meas": unit_of(device), "mode": "box",
    })
}

/// It switches a climate on and off whose setpoint is a [`number`].
pub fn setpoint_switch(device: &Device, base: &str) -> Json {
    json!({
        "p": "switch", "name": format!("{} control", device.name), "stat_t": format!("{base}/state"), "cmd_t": format!("{base}/set"),
        "val_tpl": "{{ 'off' if value == 'off' else 'on' }}", "pl_on": "on", "pl_off": "off",
    })
}

pub fn options(device: &Device) -> Json {
    let words: Vec<&str> = device
        .options()
        .iter()
        .map(|option| option.word())
        .collect();
    json!({"ops": words})
}

pub fn cover(base: &str) -> Json {
    let set = format!("{base}/set");
    json!({
        "p": "cover", "cmd_t": set, "pl_open": "open", "pl_cls": "close", "pl_stop": "stop",
        "stat_t": format!("{base}/cover"), "val_tpl": AS_IT_IS,
        "set_pos_t": set, "pos_t": format!("{base}/state"), "pos_tpl": "{{ value if value != 'unknown' }}",
    })
}

pub fn climate(device: &Device, devices: &[Device], base: &str, prefix: &str) -> Json {
    let Behaviour::Climate(climate) = &device.behaviour else {
        return Json::Null;
    };
    let mode = match (climate.heat, climate.cool) {
        (Some(_), None) => "heat",
        (None, _) => "cool",
        // `heat_cool` would ask for two setpoints.
        _ => "auto",
    };
    let (state, set) = (format!("{base}/state"), format!("{base}/set"));
    let sensor = devices
        .get(climate.sensor)
        .map(|sensor| format!("{prefix}{}/state", sensor.id));
    let is_fahrenheit = is_same_unit(&device.unit, "°F");
    json!({
        "p": "climate", "modes": ["off", mode], "act_t": format!("{base}/action"),
        "mode_cmd_t": set, "mode_cmd_tpl": "{{ 'off' if value == 'off' else 'on' }}",
        "mode_stat_t": state, "mode_stat_tpl": format!("{{{{ 'off' if value == 'off' else '{mode}' }}}}"),
        "temp_cmd_t": set, "temp_stat_t": state, "temp_stat_tpl": NUMBER_OR_NONE,
        "curr_temp_t": sensor, "curr_temp_tpl": AS_IT_IS, "temp_unit": if is_fahrenheit { "F" } else { "C" },
        "min_temp": climate.range.min.max(-273.0), "max_temp": climate.range.max.min(2000.0),
        "temp_step": climate.range.step.unwrap_or(0.1), "precision": 0.1,
    })
}
