//! A file of requests with their expected outcomes, checked whole before the first is tried.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::pattern::Pattern;
use crate::base::duration;
use crate::base::text::{NOT_UTF8, from_file, json_text, quoted, suggest};
use crate::config::{ConfigError, Document, Home};
use crate::devices::{Device, Devices, Setting, Value};
use crate::hardware::Wiring;
use crate::messages::Words;

/// The keys of a device that are kept for the simulation. The others are its wiring, and the waits that one case would
/// impose on the next.
const SIMULATED_KEYS: &str = "kind name aliases area description class unit max_on not_with confirm safe duration feedback sim_value \
    min max step initial options sensor heat cool band open close open_stop closed_stop travel formula flow";
const LARGEST_FILE: u64 = 4 * 1024 * 1024;

/// The cases of one file, and the simulated devices that they are played on.
pub struct EvalSet {
    pub wiring: Wiring,
    pub cases: Vec<EvalCase>,
}

/// One request, the state before it, and what it should bring about. Devices are given by their index.
#[derive(Default)]
pub struct EvalCase {
    pub say: String,
    pub outputs_before: Vec<(usize, Setting)>,
    pub inputs_before: Vec<(usize, Option<Value>)>,
    pub after: Vec<(usize, Setting)>,
    /// The levels that must rise (`true`), or fall without going off, by any amount.
    pub steps: Vec<(usize, bool)>,
    pub hold: Option<Duration>,
    pub reply: Option<Pattern>,
}

impl EvalSet {
    /// Reads a set. `configured` are the config's devices, which are used if the file declares none.
    pub fn load(path: &Path, configured: Option<&Json>, home: &Home) -> Result<Self, ConfigError> {
        let name = path.display().to_string();
        let fault = |problem: String| ConfigError::new(&name, problem);
        let mut bytes = Vec::new();
        let size = std::fs::File::open(path)
            .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
        if size.map_err(|error| fault(format!("cannot be read: {error}; give a JSON file")))? as u64
            > LARGEST_FILE
        {
            return Err(fault("is over the limit of 4 MiB; split it".into()));
        }
        let text = from_file(&bytes).map_err(|line| fault(format!("line {line} {NOT_UTF8}")))?;
        let file: Json = serde_json::from_str(&text)
            .map_err(|error| fault(format!("is not JSON: {error}; mend it there")))?;
        allow(&file, &["about", "devices", "cases"]).map_err(fault)?;
        let wiring = |devices: &Json| {
            Wiring::read(
                &Document::from_json(&name, &json!({"board": "sim", "devices": devices})).root(),
                home,
            )
        };
        let own = file
            .get("devices")
            .map(|devices| wiring(devices).map(|_| devices))
            .transpose()?;
        let missing = || {
            fault(
                r#"has no "devices", and neither has the config; add them to one of the two"#
                    .into(),
            )
        };
        let mut devices = own.or(configured).ok_or_else(missing)?.clone();
        for keys in devices
            .as_object_mut()
            .into_iter()
            .flat_map(|devices| devices.values_mut())
            .filter_map(Json::as_object_mut)
        {
            keys.retain(|key, _| SIMULATED_KEYS.split(' ').any(|kept| kept == key));
        }
        let wiring = wiring(&devices)?;
        let cases = file["cases"].as_array().filter(|cases| !cases.is_empty());
        let cases = cases.ok_or_else(|| {
            fault(
                r#"has no cases; add "cases": [{"say": "pump on", "after": {"pump": "on"}}]"#
                    .into(),
            )
        })?;
        let read = |(index, case)| {
            EvalCase::read(case, &wiring.devices)
                .map_err(|problem| fault(format!("case {}: {problem}", index + 1)))
        };
        Ok(Self {
            cases: cases
                .iter()
                .enumerate()
                .map(read)
                .collect::<Result<_, _>>()?,
            wiring,
        })
    }
}

fn allow(object: &Json, known: &[&str]) -> Result<(), String> {
    let object = object
        .as_object()
        .ok_or_else(|| format!("must be a JSON object with the keys {}", known.join(", ")))?;
    match object.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) => Err(format!(
            "unknown key {}; {}",
            quoted(key),
            suggest(key, known)
        )),
        None => Ok(()),
    }
}

fn values<'a>(
    object: &Json,
    key: &str,
    devices: &'a Devices,
) -> Result<Vec<(&'a Device, String)>, String> {
    let object = object.as_object().ok_or_else(|| {
        format!(r#""{key}" must be an object like {{"pump": "on"}}, or {{}} for no device"#)
    })?;
    object
        .iter()
        .map(|(id, value)| {
            Ok((
                devices.find(id).map_err(|problem| problem.words())?,
                json_text(value),
            ))
        })
        .collect()
}

impl EvalCase {
    fn read(fields: &Json, devices: &Devices) -> Result<Self, String> {
        allow(fields, &["say", "before", "after", "for_s", "reply"])?;
        let given = |key| fields.get(key).filter(|value| !value.is_null());
        let say = fields["say"].as_str().filter(|say| !say.trim().is_empty());
        let mut case = Self {
            say: say
                .ok_or(r#""say" is missing; give the request as text"#)?
                .into(),
            ..Self::default()
        };
        let setting = |device: &Device, value: &str| {
            let setting = device
                .parse_setting(value)
                .map_err(|problem| format!("{}: {problem}", device.id))?;
            Ok::<_, String>((
                device.index,
                if device.kind.is_momentary() {
                    Setting::Press
                } else {
                    setting
                },
            ))
        };
        for (device, value) in values(given("before").unwrap_or(&json!({})), "before", devices)? {
            match device.kind {
                kind if kind.is_momentary() => {
                    return Err(format!(
                        "{}: a pulse has no state of its own; set its feedback input",
                        device.id
                    ));
                }
                kind if kind.is_settable() => case.outputs_before.push(setting(device, &value)?),
                _ => {
                    let sample = device
                        .parse_sample(&value)
                        .map_err(|problem| format!("{}: {problem}", device.id))?;
                    case.inputs_before.push((device.index, sample));
                }
            }
        }
        for (device, value) in values(&fields["after"], "after", devices)? {
            match value.as_str() {
                "higher" | "lower" if device.kind.is_percent() => {
                    case.steps.push((device.index, value == "higher"))
                }
                _ => case.after.push(setting(device, &value)?),
            }
        }
        case.hold = given("for_s")
            .map(duration::from_json)
            .transpose()
            .map_err(|problem| format!("for_s: {problem}"))?;
        case.reply = given("reply")
            .map(|reply| Pattern::parse(&json_text(reply)))
            .transpose()?;
        Ok(case)
    }
}
