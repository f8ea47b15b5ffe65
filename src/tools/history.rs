//! `device_history`.

use std::sync::Arc;

use serde_json::json;

use super::adapters::outcome;
use super::{Controls, Mistake, Receipt, RequestContext, Tool, given, only, required};
use crate::base::message::{Arguments, Outcome, ToolSpec};
use crate::devices::Device;
use crate::history::{Report, why};
use crate::language::output_asked_about;
use crate::messages::Words;
use crate::policy::Sender;

impl Controls {
    /// Whether `text` only asks why an output changed. If so, the answer is in `context`.
    pub fn answer_why(&self, text: &str, context: &mut RequestContext) -> bool {
        let devices = self.devices();
        let Some(device) = output_asked_about(text, &devices) else {
            return false;
        };
        if self.admits(context, "device_history") {
            context.record(Receipt::Remark(self.why(device).text));
        }
        true
    }

    pub fn why(&self, device: &Device) -> Outcome {
        self.enforce_rules();
        outcome(why(&self.history, device).map(|mut answer| {
            answer.guards = self.gate.read(device).guarding;
            answer.is_stopped = device.estop && self.gate.is_stopped();
            answer
        }))
    }
}

pub struct Recall(pub Arc<Controls>);

impl Tool for Recall {
    fn spec(&self) -> ToolSpec {
        let span = json!({"type": "string", "description": "6h, 7d, today, last night, or a date"});
        let properties = json!({"device": {"type": "string"}, "span": span});
        let description = "Past min, max, mean; who last changed it and why.";
        ToolSpec::new("device_history", description, properties, &["device"])
    }

    fn is_offered(&self, _: &Sender) -> bool {
        !self.0.devices().is_empty()
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        only(arguments, &["device", "span"]).map_err(Mistake::Invalid)?;
        let devices = self.0.devices();
        let device = devices
            .find(&required(arguments, "device")?)
            .map_err(|problem| Mistake::Invalid(problem.words()))?;
        let span = given(arguments, "span").unwrap_or_default();
        let mut lines = vec![
            Report::gather(&self.0.history, device, &span, 1)
                .map_err(|error| Mistake::Invalid(error.words()))?
                .words(),
        ];
        lines.extend(device.kind.is_output().then(|| self.0.why(device).text));
        Ok(lines
            .into_iter()
            .map(|line| context.record(Receipt::Remark(line)))
            .collect::<Vec<_>>()
            .join("\n"))
    }
}
