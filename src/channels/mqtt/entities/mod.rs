//! What each device is to Home Assistant. It drops an entity whose class or unit it does not know, so only known ones
//! are passed on.

mod controls;

use serde_json::{Value as Json, json};

use crate::devices::{Behaviour, Device, Entity};

/// Each class of sensor, with its units.
const SENSORS: &str = "temperature °C °F K;humidity %;moisture %;battery %;illuminance lx;pressure Pa hPa kPa bar mbar psi;\
    atmospheric_pressure Pa hPa kPa bar mbar;voltage V mV;current A mA;power W kW;carbon_dioxide ppm;distance mm cm m in ft;\
    weight g kg lb oz;ph ;conductivity μS/cm mS/cm;volume_storage L mL gal;volume_flow_rate L/min L/h;wind_speed m/s km/h mph";
const INPUTS: &str = "battery cold connectivity door garage_door gas heat light lock moisture motion occupancy opening plug \
    power presence problem running safety smoke sound tamper vibration window";
const COVERS: &str = "awning blind curtain damper door garage gate shade shutter window";
/// Home Assistant's word for unknown is `None`.
const AS_IT_IS: &str = "{{ None if value == 'unknown' else value }}";
const ON_IF_ABOVE_0: &str =
    "{{ None if value == 'unknown' else 'on' if value | int > 0 else 'off' }}";

fn known<'a>(list: &str, class: &'a str) -> Option<&'a str> {
    list.split(' ').any(|word| word == class).then_some(class)
}

fn sensor_class<'a>(class: &'a str, unit: &str) -> Option<&'a str> {
    let fits = |entry: &str| {
        entry
            .split_once(' ')
            .is_some_and(|(name, units)| name == class && known(units, unit).is_some())
    };
    SENSORS.split(';').any(fits).then_some(class)
}

fn entity_of(device: &Device, devices: &[Device]) -> Entity {
    let is_todays_share = |counter: &Device| matches!(&counter.behaviour, Behaviour::Counter(counter) if counter.today == device.index);
    match ((device.kind.entity)(device), &device.behaviour) {
        // Home Assistant takes its return to 0 for the start of a new cycle.
        (_, Behaviour::CounterFigure { counter })
            if devices.get(*counter).is_some_and(is_todays_share) =>
        {
            Entity::Total
        }
        // Its thermostats know only °C and °F.
        (Entity::Climate, _) if device.unit == "K" => Entity::Setpoint,
        (entity, _) => entity,
    }
}

/// The device's entities. `prefix` begins each device's topics, and ends in `/`.
pub fn of_device(device: &Device, devices: &[Device], prefix: &str) -> Vec<Json> {
    let base = format!("{prefix}{}", device.id);
    let mut entities = vec![main_entity(device, devices, &base, prefix)];
    if entity_of(device, devices) == Entity::Setpoint {
        entities.push(controls::setpoint_switch(device, &base));
    }
    entities
}

/// `base` is the device's topic, without `/state` or `/set`.
fn main_entity(device: &Device, devices: &[Device], base: &str, prefix: &str) -> Json {
    let (class, unit) = (device.class.as_str(), device.unit.as_str());
    let (state, set) = (format!("{base}/state"), format!("{base}/set"));
    let cover = known(COVERS, class.trim_end_matches("_door"));
    let switch = |platform: &str, template: &str| json!({"p": platform, "stat_t": state, "cmd_t": set, template: AS_IT_IS});
    let on_off = json!({"pl_on": "on", "pl_off": "off"});
    let open_close =
        json!({"pl_open": "on", "pl_cls": "off", "stat_open": "on", "stat_clsd": "off"});
    let parts = match entity_of(device, devices) {
        Entity::Sensor => {
            let unit_of = Some(unit).filter(|unit| !unit.is_empty());
            let is_rate = matches!(device.behaviour, Behaviour::CounterFigure { .. });
            let class = if is_rate { "volume_flow_rate" } else { class };
            let about = json!({"dev_cla": sensor_class(class, unit), "unit_of_meas": unit_of, "stat_cla": "measurement"});
            vec![
                json!({"p": "sensor", "stat_t": state, "val_tpl": AS_IT_IS}),
                about,
            ]
        }
        Entity::Total => vec![controls::total(device, devices, base)],
        Entity::Number | Entity::Setpoint => vec![controls::number(device, base)],
        Entity::Select => vec![switch("select", "val_tpl"), controls::options(device)],
        Entity::Climate => vec![controls::climate(device, devices, base, prefix)],
        Entity::MotorCover => vec![controls::cover(base), json!({"dev_cla": cover})],
        Entity::BinarySensor => vec![
            json!({"p": "binary_sensor", "stat_t": state, "val_tpl": AS_IT_IS, "dev_cla": known(INPUTS, class)}),
            on_off,
        ],
        Entity::Button => {
            vec![json!({"p": "button", "cmd_t": set, "pl_prs": "press"})]
        }
        Entity::CoverWithPosition => {
            let position = json!({"p": "cover", "cmd_t": set, "set_pos_t": set, "pos_t": state, "pos_tpl": "{{ value if value != 'unknown' }}"});
            vec![
                position,
                json!({"pl_open": "on", "pl_cls": "off", "dev_cla": cover}),
            ]
        }
        Entity::ValveWithPosition => vec![switch("valve", "val_tpl"), json!({"pos": true})],
        Entity::LightWithBrightness => {
            let dimmer = json!({"bri_cmd_t": set, "bri_stat_t": state, "bri_scl": 100, "on_cmd_type": "brightness"});
            let templates = json!({"stat_val_tpl": ON_IF_ABOVE_0, "bri_val_tpl": "{{ value if value != 'unknown' }}"});
            vec![switch("light", "stat_val_tpl"), dimmer, templates, on_off]
        }
        Entity::FanWithSpeed => {
            let speed = json!({"pct_cmd_t": set, "pct_stat_t": state, "pct_val_tpl": AS_IT_IS, "stat_val_tpl": ON_IF_ABOVE_0});
            vec![switch("fan", "stat_val_tpl"), speed, on_off]
        }
        Entity::Slider => {
            vec![
                switch("number", "val_tpl"),
                json!({"min": 0, "max": 100, "unit_of_meas": "%", "mode": "slider"}),
            ]
        }
        Entity::Cover => vec![
            switch("cover", "val_tpl"),
            open_close,
            json!({"dev_cla": cover}),
        ],
        Entity::Valve => vec![switch("valve", "val_tpl"), open_close],
        Entity::Lock => {
            vec![
                switch("lock", "val_tpl"),
                json!({"pl_lock": "on", "pl_unlk": "off", "stat_locked": "on", "stat_unlocked": "off"}),
            ]
        }
        Entity::Light => vec![switch("light", "stat_val_tpl"), on_off],
        Entity::Fan => vec![switch("fan", "stat_val_tpl"), on_off],
        Entity::Switch => vec![switch("switch", "val_tpl"), on_off],
    };
    let fields = parts
        .iter()
        .filter_map(Json::as_object)
        .flatten()
        .filter(|(_, value)| !value.is_null());
    let mut entity: Json = fields
        .map(|(key, value)| (key.as_str(), value.clone()))
        .collect();
    entity["name"] = device.name.as_str().into();
    if device.safe_setting().is_some() {
        // What guards or holds an output shows among its attributes.
        entity["json_attr_t"] = format!("{base}/guard").into();
        // The topic is emptied when the device is removed, and Home Assistant warns of anything but JSON.
        entity["json_attr_tpl"] = "{{ value or '{}' }}".into();
    }
    if entity["p"] == "cover" && entity.get("pl_stop").is_none() {
        // Nothing stops an output's cover half way, so it gets no such button.
        entity["pl_stop"] = Json::Null;
    }
    entity
}

/// The node's own entities, by a key that no device's can be.
pub fn of_node(prefix: &str) -> [(&'static str, Json); 4] {
    let topic = |name: &str| format!("{prefix}{name}");
    [
        (
            "estop",
            json!({"p": "button", "name": "Emergency stop", "cmd_t": topic("estop"), "pl_prs": "stop", "ic": "mdi:alert-octagon"}),
        ),
        (
            "stopped",
            json!({"p": "binary_sensor", "name": "Stopped", "stat_t": topic("estop/state"), "pl_on": "on", "pl_off": "off", "dev_cla": "problem"}),
        ),
        (
            "ask",
            json!({"p": "text", "name": "Ask", "cmd_t": topic("ask"), "ic": "mdi:chat-question"}),
        ),
        // A state of over 255 characters would be unknown, so the whole reply is an attribute.
        (
            "reply",
            json!({"p": "sensor", "name": "Reply", "stat_t": topic("reply"), "val_tpl": "{{ value_json.reply[:250] }}", "json_attr_t": topic("reply")}),
        ),
    ]
}
