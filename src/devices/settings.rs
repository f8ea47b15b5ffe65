//! The `[devices]` section, checked whole before anything is energised.

use std::collections::BTreeMap;
use std::time::Duration;

use super::amounts::split_amount;
use super::daily::DAY;
use super::kinds::find_other;
use super::{Behaviour, Device, DeviceKind, Devices, Guards, Limits, OnStart, PinUse, Setting};
use crate::base::accents::composed;
use crate::base::duration;
use crate::base::text::one_line;
use crate::config::{ConfigError, Section};

const MOST_DEVICES: usize = 1000;

/// A key of a device, with the test for whether it means something to a kind.
pub type DeviceKey = (&'static str, fn(&DeviceKind) -> bool);

/// The keys that kinds share, apart from `sim_value` and those of the wiring.
const KEYS: &[DeviceKey] = &[
    ("kind", |_| true),
    ("name", |_| true),
    ("aliases", |_| true),
    ("area", |_| true),
    ("description", |_| true),
    ("class", |_| true),
    ("active_low", |kind| {
        !matches!(kind.pin, PinUse::Driver | PinUse::None)
    }),
    ("unit", DeviceKind::is_numeric),
    ("max_on", DeviceKind::is_held),
    ("max_per_day", DeviceKind::is_output),
    ("only_while", DeviceKind::is_output),
    ("expect", DeviceKind::is_held),
    ("min_on", DeviceKind::is_held),
    ("min_off", DeviceKind::is_output),
    ("not_with", DeviceKind::is_output),
    ("dead_time", DeviceKind::is_output),
    ("flow", DeviceKind::is_held),
    ("meter", DeviceKind::is_held),
    ("confirm", DeviceKind::is_settable),
    ("safe", DeviceKind::is_output),
    ("on_start", DeviceKind::is_output),
    ("estop", DeviceKind::is_output),
];

/// These keep an output off, which they cannot do if its safe state is on.
const LIMITS_OF_RUNNING: [&str; 8] = [
    "flow",
    "meter",
    "max_on",
    "min_off",
    "not_with",
    "max_per_day",
    "only_while",
    "expect",
];

impl Devices {
    /// Reads the `[devices]` section. `wiring` are the keys that say how a device is connected, which are read
    /// elsewhere. Follow it with [`Self::read_guards`], once the sensors have their units.
    pub fn read(section: &Section, wiring: &[DeviceKey]) -> Result<Self, ConfigError> {
        let mut known = KEYS.to_vec();
        // A kind's own keys apply to no other, so they need no test.
        for key in DeviceKind::ALL.iter().flat_map(|kind| kind.own_keys) {
            known.push((key, |_| false));
        }
        known.push(("sim_value", |kind| kind.is_watched() || kind.is_sampled()));
        known.extend_from_slice(wiring);
        let mut devices = Vec::<Device>::new();
        let mut words = BTreeMap::new();
        for id in section.keys() {
            if id.is_empty()
                || id.len() > 64
                || !id
                    .chars()
                    .all(|c| c.is_alphanumeric() || c == '_' || c == '-')
            {
                return Err(section.error(
                    id,
                    "an id has up to 64 letters, digits, _ and -; put the rest in name",
                ));
            }
            if devices.len() == MOST_DEVICES {
                return Err(section.error(
                    id,
                    format!("over the limit of {MOST_DEVICES} devices; use a second node"),
                ));
            }
            let earlier = words.insert(id.to_lowercase(), devices.len());
            if let Some(twin) = earlier.and_then(|index| devices.get(index)) {
                return Err(section.error(
                    id,
                    format!("differs from {} only in letter case; rename one", twin.id),
                ));
            }
            devices.push(read_device(
                devices.len(),
                id,
                &section.section(id)?,
                &known,
            )?);
        }
        for device in &devices {
            for name in device
                .aliases
                .iter()
                .chain([&device.name])
                .map(|name| name.to_lowercase())
            {
                let index = words.entry(name.clone()).or_insert(device.index);
                // An id comes before any name.
                if *index != device.index
                    && devices
                        .get(*index)
                        .is_none_or(|other| other.id.to_lowercase() != name)
                {
                    *index = usize::MAX;
                }
            }
        }
        let mut devices = Self {
            all: devices,
            almanac: None,
            words,
        };
        devices.link(section)?;
        resolve_references(&mut devices.all, section)?;
        Ok(devices)
    }
}

fn read_device(
    index: usize,
    id: &str,
    keys: &Section,
    known: &[DeviceKey],
) -> Result<Device, ConfigError> {
    keys.allow(&known.iter().map(|(key, _)| *key).collect::<Vec<_>>())?;
    let kind = read_kind(keys)?;
    let applies = |(key, is_for): &DeviceKey| is_for(kind) || kind.own_keys.contains(key);
    // A key can be listed twice, once as shared and once as a kind's own.
    let is_stray = |key: &&DeviceKey| {
        keys.has(key.0) && !known.iter().any(|same| same.0 == key.0 && applies(same))
    };
    if let Some((key, _)) = known.iter().find(is_stray) {
        return Err(keys.error(
            key,
            format!(
                "does not apply to kind \"{}\"; remove it or change the kind",
                kind.name
            ),
        ));
    }
    let plain = |text: &str| composed(&one_line(text));
    let text = |key| keys.text(key).map(|text| plain(text.unwrap_or_default()));
    let starts = [
        ("safe", OnStart::Safe),
        ("on", OnStart::On),
        ("restore", OnStart::Restore),
    ];
    let mut device = Device {
        index,
        id: id.into(),
        kind,
        active_low: keys.flag("active_low")?.unwrap_or(false),
        name: Some(text("name")?)
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| id.into()),
        aliases: keys.list("aliases")?.into_iter().map(plain).collect(),
        area: text("area")?,
        description: text("description")?,
        class: text("class")?.to_lowercase(),
        unit: text("unit")?,
        limits: Limits {
            max_on: keys.duration("max_on")?,
            max_per_day: keys
                .parsed("max_per_day", |text| daily_limit(text, keys))?
                .flatten(),
            min_off: keys.duration("min_off")?,
            min_on: keys.duration("min_on")?,
            dead_time: keys.duration("dead_time")?,
            not_with: Vec::new(),
        },
        guards: Guards::default(),
        confirm: keys.flag("confirm")?.unwrap_or(false),
        safe: 0,
        on_start: keys.choice("on_start", &starts)?.unwrap_or(OnStart::Safe),
        estop: keys.flag("estop")?.unwrap_or(true),
        duration: Duration::ZERO,
        feedback: None,
        sim_value: None,
        address: None,
        behaviour: Behaviour::Wired,
        // A mistake in it is reported by the driver that it belongs to.
        believed: keys.pair("range").ok().flatten(),
        smooth: None,
        dosing: None,
        owner: None,
    };
    (kind.configure)(&mut device, keys)?;
    device.sim_value = keys
        .parsed("sim_value", |word| {
            device
                .parse_sample(word)
                .map_err(|problem| problem.to_string())
        })?
        .flatten();
    device.safe = match keys.parsed("safe", |word| {
        device
            .parse_setting(word)
            .map_err(|problem| problem.to_string())
    })? {
        None | Some(Setting::Level(0)) => 0,
        Some(Setting::Level(level)) if kind.is_held() => level,
        Some(_) => {
            return Err(keys.error(
                "safe",
                "a pulse is safe when its contact is open; use \"off\"",
            ));
        }
    };
    check_limits(&device, keys)?;
    Ok(device)
}

fn read_kind(keys: &Section) -> Result<&'static DeviceKind, ConfigError> {
    let kinds: Vec<_> = DeviceKind::ALL
        .iter()
        .map(|kind| (kind.name, *kind))
        .collect();
    if let Some(kind) = keys.choice("kind", &kinds)? {
        return Ok(kind);
    }
    let mut problem = String::from("is missing; add kind = ");
    for (index, (name, _)) in kinds.iter().enumerate() {
        let [before, after] = match index {
            0 => ["\"", "\", or "],
            1 => ["", ""],
            _ if index + 1 == kinds.len() => [" or ", ""],
            _ => [", ", ""],
        };
        problem.extend([before, name, after]);
    }
    Err(keys.error("kind", problem))
}

/// `None` for a quantity, which is read with the output's `flow` or `meter`.
fn daily_limit(text: &str, keys: &Section) -> Result<Option<Duration>, String> {
    match duration::parse(text) {
        Ok(limit) if limit >= DAY => {
            Err("is a whole day or more, so it limits nothing; shorten it, or remove it".into())
        }
        Ok(limit) => Ok(Some(limit)),
        Err(_) if keys.has("flow") || keys.has("meter") => Ok(None),
        Err(problem) if split_amount(text).is_some() => Err(format!(
            "{problem}. For a quantity, give the output a flow or a meter"
        )),
        Err(problem) => Err(problem),
    }
}

fn check_limits(device: &Device, keys: &Section) -> Result<(), ConfigError> {
    if device.safe > 0
        && let Some(key) = LIMITS_OF_RUNNING.into_iter().find(|key| keys.has(key))
    {
        return Err(keys.error(
            key,
            format!("cannot hold for a device whose safe state is on; remove {key} or safe"),
        ));
    }

    if device
        .limits
        .min_on
        .zip(device.limits.max_on)
        .is_some_and(|(least, most)| least > most)
    {
        return Err(keys.error("min_on", "is longer than max_on; shorten it"));
    }
    Ok(())
}

/// Resolves the keys that name other devices.
fn resolve_references(devices: &mut [Device], section: &Section) -> Result<(), ConfigError> {
    let mut pairs = Vec::new();
    let mut feedbacks = Vec::new();
    for device in devices.iter() {
        let keys = section.section(&device.id)?;
        let find = |key, id: &str, fits, wanted| {
            find_other(devices, device.index, id, fits, wanted)
                .map_err(|problem| keys.error(key, problem))
        };
        for id in keys.list("not_with")? {
            let other = find("not_with", id, DeviceKind::is_output, "another output")?;
            if devices.get(other).is_some_and(|other| other.safe > 0) {
                let message = format!(
                    "cannot hold, because the safe state of {id} is on; remove one of the two"
                );
                return Err(keys.error("not_with", message));
            }
            pairs.extend([(device.index, other), (other, device.index)]);
        }
        let feedback = keys
            .text("feedback")?
            .map(|id| find("feedback", id, DeviceKind::is_watched, "an input"));
        feedbacks.push(feedback.transpose()?);
    }
    for (device, feedback) in devices.iter_mut().zip(feedbacks) {
        device.feedback = feedback;
        for &(one, other) in &pairs {
            if one == device.index && !device.limits.not_with.contains(&other) {
                device.limits.not_with.push(other);
            }
        }
        if device.limits.dead_time.is_some() && device.limits.not_with.is_empty() {
            let message = "only separates interlocked outputs; add not_with or remove it";
            return Err(section.section(&device.id)?.error("dead_time", message));
        }
    }
    Ok(())
}
