//! `device_get` and `device_set`. They are two tools, so that a question cannot switch anything by a slip in one field.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::{Controls, Mistake, RequestContext, SetRequest, Tool, is_unused, only, required};
use crate::base::duration;
use crate::base::message::{Arguments, ToolSpec};
use crate::base::text::{json_text, quoted};
use crate::devices::Device;
use crate::messages::Words;
use crate::policy::Sender;

/// With more devices than this, a prompt names only those that the request may be about.
pub const MOST_DESCRIBED: usize = 30;
/// Given to `device_get`, it lists the ids.
pub const EVERY_DEVICE: &str = "*";

fn id_schema<'a>(devices: impl Iterator<Item = &'a Device>) -> Json {
    let ids: Vec<&str> = devices.map(|device| device.id.as_str()).collect();
    if ids.len() > MOST_DESCRIBED {
        json!({"type": "string"})
    } else {
        json!({"type": "string", "enum": ids})
    }
}

pub struct Get(pub Arc<Controls>);

impl Tool for Get {
    fn spec(&self) -> ToolSpec {
        let properties = json!({"device": id_schema(self.0.devices().iter())});
        ToolSpec::new(
            "device_get",
            "Read a sensor, or the state of any device.",
            properties,
            &["device"],
        )
    }

    fn is_offered(&self, _: &Sender) -> bool {
        !self.0.devices().is_empty()
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        let id = required(arguments, "device")?;
        let devices = self.0.devices();
        if id == EVERY_DEVICE {
            let ids = devices.iter().map(|device| format!(" {}", device.id));
            return Ok(format!("Devices:{}", ids.collect::<String>()));
        }
        let device = devices
            .find(&id)
            .map_err(|problem| Mistake::Invalid(problem.words()))?;
        Ok(context.record(self.0.read(device)))
    }
}

pub struct Set(pub Arc<Controls>);

/// The arguments of `device_set`, given the schema of a device's id.
pub fn change_properties(id: Json) -> Json {
    json!({
        "device": id,
        "value": {"type": "string", "description": "on or off; 0 to 100 for a level; press for a pulse"},
        "for": {"type": "string", "description": "How long, like 20s or 5m. Only if the user gave a time."},
    })
}

fn hold(arguments: &Arguments) -> Result<Option<Duration>, String> {
    only(arguments, &["device", "value", "for"])?;
    arguments
        .get("for")
        .filter(|value| !is_unused(value))
        .map(duration::from_json)
        .transpose()
}

impl Set {
    /// What came of it the first time, if this turn has already asked for the same.
    fn earlier(&self, wish: SetRequest, context: &RequestContext) -> Option<String> {
        let (device, setting) = self.0.understand(wish).ok()?;
        let last = context
            .actions()
            .rfind(|action| action.device == device.id && !action.is_invalid())?;
        let same = last.value == device.setting_to_json(setting) && last.hold == wish.hold;
        // An interlock that refused it may have been cleared since.
        let cleared = !last.is_done()
            && context
                .actions()
                .next_back()
                .is_some_and(|newest| newest.is_done());
        (same && !cleared || device.kind.is_momentary() && last.is_done())
            .then(|| last.text.clone())
    }
}

impl Tool for Set {
    fn spec(&self) -> ToolSpec {
        let properties = change_properties(id_schema(self.0.devices().outputs()));
        let description = "Change an output now. Call it only when the user asks for the change.";
        ToolSpec::new("device_set", description, properties, &["device", "value"])
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        self.0.devices().outputs().next().is_some() && self.0.may_switch(sender)
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        let device = required(arguments, "device")?;
        let value = arguments.get("value").map(json_text).unwrap_or_default();
        let wish = SetRequest {
            device: &device,
            value: &value,
            hold: None,
        };
        let action = match hold(arguments).map(|hold| SetRequest { hold, ..wish }) {
            Ok(wish) => match self.earlier(wish, context) {
                Some(text) => return Err(Mistake::repeated(&text)),
                None => self.0.change(wish, context),
            },
            Err(problem) => self
                .0
                .reject(wish, format!("{}: {problem}", quoted(&device)), context),
        };
        action.for_model()
    }
}
