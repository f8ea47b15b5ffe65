//! The API's devices.

use serde_json::{Value as Json, json};

use crate::base::duration;
use crate::channels::gateway::{Asked, Page};
use crate::daemon::command::with_verdict;
use crate::devices::Device;
use crate::history::Report;
use crate::messages::devices::reading_json;
use crate::messages::{ToJson, Words};
use crate::tools::SetRequest;

/// As many as a chart can show. A month of readings as JSON would fill a small board's memory.
const POINTS: usize = 400;

fn find(asked: &Asked) -> Result<Device, Page> {
    asked
        .services()
        .agent
        .controls
        .devices()
        .find(&asked.id)
        .cloned()
        .map_err(|why| Page::error(404, why.words()))
}

/// What it is, and its last reading.
fn describe(asked: &Asked, device: &Device) -> Json {
    let reading = asked.services().agent.controls.gate.read(device);
    let mut json = reading_json(device, &reading);
    let [max_on, min_off] =
        [device.limits.max_on, device.limits.min_off].map(|limit| limit.map(duration::to_json));
    let nature = device.nature().name();
    let about = json!({
        "id": device.id, "name": device.name, "kind": device.kind.name, "nature": nature, "class": device.class,
        "area": device.area, "description": device.description, "confirm": device.confirm,
        "feedback": device.feedback.is_some(), "max_on_s": max_on, "min_off_s": min_off,
    });
    about
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(key, value)| json[key] = value.clone());
    json
}

/// Empty if the gateway's bot may not read devices.
pub fn all(asked: &Asked) -> Json {
    if !asked.may_read_devices() {
        return json!([]);
    }
    asked
        .services()
        .agent
        .controls
        .devices()
        .iter()
        .map(|device| describe(asked, device))
        .collect()
}

pub fn one(asked: &Asked) -> Result<Page, Page> {
    let device = &find(asked)?;
    asked.services().agent.controls.gate.freshen(&[device]);
    Ok(Page::json(200, &describe(asked, device)))
}

pub fn set(asked: &Asked) -> Result<Page, Page> {
    let (device, fields) = (
        find(asked)?,
        asked.call.fields(&["value", "for", "override"])?,
    );
    let hold = fields.get("for").map(duration::from_json).transpose();
    let hold = hold.map_err(|why| Page::error(400, format!("\"for\": {why}")))?;
    let wish = SetRequest {
        device: &device.id,
        value: &fields.required("value")?,
        hold,
    };
    let overrides = fields.get("override").map_or(Some(false), Json::as_bool);
    let overrides = overrides
        .ok_or_else(|| Page::error(400, "\"override\" must be true or false, without quotes"))?;
    Ok(with_verdict(
        asked
            .services()
            .agent
            .set(asked.sender.clone(), asked.at, wish, overrides),
    )
    .into())
}

pub fn history(asked: &Asked) -> Result<Page, Page> {
    let span = asked.call.query("span").unwrap_or_default();
    let device = find(asked)?;
    let report = Report::gather(
        &asked.services().agent.controls.history,
        &device,
        &span,
        POINTS,
    );
    Ok(Page::json(
        200,
        &report
            .map_err(|why| Page::error(400, why.words()))?
            .to_json(),
    ))
}
