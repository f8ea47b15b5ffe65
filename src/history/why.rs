//! Who changed an output last, and why.

use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::base::clock::is_plausible;
use crate::base::duration;
use crate::base::message::Outcome;
use crate::base::zone::Zone;
use crate::devices::{Device, Setting};
use crate::messages::devices::describe_level;
use crate::store::{History, OutputChange};

/// The causes that only end what something else began.
const ENDINGS: [&str; 4] = ["max_on", "estop", "lost", "start"];

pub fn moment(zone: &Zone, at: i64) -> String {
    if is_plausible(at / 1000) {
        zone.show(at / 1000)
    } else {
        "clock not set".into()
    }
}

pub fn to_json(
    zone: &Zone,
    OutputChange {
        at,
        state,
        cause,
        by,
        ..
    }: &OutputChange,
) -> Json {
    let time = is_plausible(at / 1000).then(|| zone.iso(at / 1000));
    let value = state.parse::<u8>().map_or_else(
        |_| {
            Some(state.as_str())
                .filter(|&state| state != "unknown")
                .into()
        },
        Json::from,
    );
    json!({"time": time, "value": value, "cause": cause, "by": by})
}

/// `remark` is what the record cannot know, such as that the emergency stop is on.
pub fn why(history: &History, device: &Device, remark: Option<&str>) -> Outcome {
    let title = device.title();
    if !device.kind.is_output() {
        return Outcome::failed(format!(
            "{title} is only read, so nobody changes it; `pinward history {}` shows its values",
            device.id
        ));
    }
    // Starts that changed nothing are among those asked for, and drop out.
    let ((changes, fault), zone, now) = (
        history.changes(&device.id, 4),
        history.zone(),
        history.now(),
    );
    let age = |change: &OutputChange| {
        change
            .dated
            .then(|| u64::try_from((now - change.at) / 1000).ok())
            .flatten()
    };
    let tell = |change: &OutputChange| {
        let state = match device.parse_setting(&change.state) {
            Ok(Setting::Level(level)) => describe_level(device, level),
            _ => change.state.clone(),
        };
        let when = match age(change) {
            Some(0) => "just now".into(),
            Some(seconds) => format!("{} ago", duration::show(Duration::from_secs(seconds))),
            None => "earlier".into(),
        };
        format!(
            "{state} {when} ({}), by {}.",
            moment(&zone, change.at),
            change.by
        )
    };
    let mut newest = changes.iter().rev();
    let (last, before) = (newest.next(), newest.next());
    let mut text = match last {
        Some(last) => format!("{title} went {}", tell(last)),
        None => format!("{title} has no recorded change."),
    };
    if let Some(before) =
        before.filter(|_| last.is_some_and(|last| ENDINGS.contains(&last.cause.as_str())))
    {
        text += &format!(" Before that it went {}", tell(before));
    }
    text.extend(remark.map(|remark| format!(" {remark}")));
    text.extend(fault.map(|fault| format!(" Older changes are missing: {fault}.")));
    let mut json = last.map_or_else(
        || json!({"time": null, "value": null, "cause": null, "by": null}),
        |last| to_json(&zone, last),
    );
    (json["device"], json["age_s"]) = (device.id.as_str().into(), last.and_then(age).into());
    (json["before"], json["reply"]) = (
        before.map(|before| to_json(&zone, before)).into(),
        text.as_str().into(),
    );
    Outcome::done(text, json)
}
