//! `arduino_upload` and `usb_discover`.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::receipt::Fate;
use super::{Action, Controls, Mistake, RequestContext, SetRequest, Tool, required};
use crate::base::message::{Arguments, ToolSpec};
use crate::hardware::upload::{FlashImage, ProgramSource, UploadError};
use crate::hardware::usb::UsbDiscovery;
use crate::hardware::{Controller, Wiring};
use crate::policy::{Role, Sender, Verdict};

/// The owner is shown all of a sketch before approving it, so it has to be short enough to read.
const LONGEST_SKETCH: usize = 16 * 1024;

fn flashable(wiring: &Wiring) -> impl Iterator<Item = (usize, &Controller)> {
    wiring
        .peripherals()
        .filter(|(_, controller)| controller.board.upload.is_some())
}

impl Controls {
    /// Tries to put `sketch` on a peripheral, and records the outcome in `context`. With only one, it needs no name.
    pub(super) fn upload(
        &self,
        peripheral: &str,
        sketch: &str,
        context: &mut RequestContext,
    ) -> Action {
        let wiring = self.gate.wiring();
        let only = flashable(&wiring)
            .next()
            .filter(|_| peripheral.is_empty() && flashable(&wiring).count() == 1);
        match only.map_or_else(|| wiring.peripheral(peripheral), Ok) {
            Ok((_, controller)) => {
                let (fate, text) = self
                    .attempt_upload(controller, sketch, context)
                    .unwrap_or_else(|error| {
                        (
                            Fate::Refused {
                                invalid: matches!(error, UploadError::Sketch(_)),
                            },
                            format!("{}: {error}", controller.name),
                        )
                    });
                self.record(
                    Action {
                        device: controller.name.clone(),
                        value: "sketch".into(),
                        hold: None,
                        fate,
                        text,
                    },
                    context,
                )
            }
            Err(reason) => self.reject(
                SetRequest {
                    device: peripheral,
                    value: "sketch",
                    hold: None,
                },
                reason,
                context,
            ),
        }
    }

    fn attempt_upload(
        &self,
        controller: &Controller,
        sketch: &str,
        context: &RequestContext,
    ) -> Result<(Fate, String), UploadError> {
        if sketch.len() > LONGEST_SKETCH {
            return Err(UploadError::Refused(
                "the sketch is over 16 KiB; save it, and use `pinward flash NAME FILE`".into(),
            ));
        }
        let name = &controller.name;
        let compile = || {
            FlashImage::prepare(
                &controller.board,
                ProgramSource::Source(sketch),
                &context.cancel,
            )
        };
        let warning = format!(
            "It replaces Pinward's firmware, so the devices on {name} have no limits and no emergency stop; to restore that, {}",
            controller.board.firmware_remedy(name)
        );
        match self.vet(
            self.autonomy()
                .judge_unguarded(&context.sender, context.manner, "flash boards"),
            false,
            context,
        ) {
            Verdict::Refuse(reason) => Err(UploadError::Refused(reason)),
            Verdict::Confirm => {
                // A compiler quotes the files that a sketch pulls in, so only the owner's runs before it is approved.
                if context.sender.role == Role::Owner {
                    compile()?;
                }
                let listing = super::permit::listing(sketch);
                let action = json!({"peripheral": name, "sketch": sketch});
                let (fate, question) =
                    self.ask(action, format!("{name}: uploading a sketch"), true, context);
                Ok((fate, format!("{question}. {warning}.{listing}")))
            }
            Verdict::Allow => {
                self.gate
                    .upload(name, &compile()?, &context.cancel, &mut drop)?;
                Ok((
                    Fate::Done { hold: None },
                    format!("{name}: the sketch is uploaded and verified. {warning}"),
                ))
            }
        }
    }
}

pub struct Upload(pub Arc<Controls>);

impl Tool for Upload {
    fn spec(&self) -> ToolSpec {
        let wiring = self.0.gate.wiring();
        let names: Json = flashable(&wiring)
            .map(|(_, controller)| controller.name.as_str())
            .collect();
        let boards: Vec<String> = flashable(&wiring)
            .map(|(_, controller)| format!("{}: {}", controller.name, controller.board.title))
            .collect();
        let properties = json!({
            "peripheral": {"type": "string", "enum": names, "description": boards.join("; ")},
            "sketch": {"type": "string", "description": "The whole .ino source"},
        });
        let description = "Compile a sketch and upload it. It replaces Pinward's firmware, so that board's devices and \
                           pins stop working. Only when the user asks for a program.";
        ToolSpec::new(
            "arduino_upload",
            description,
            properties,
            &["peripheral", "sketch"],
        )
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        flashable(&self.0.gate.wiring()).next().is_some() && self.0.may_switch(sender)
    }

    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        let peripheral = required(arguments, "peripheral").unwrap_or_default();
        let is_settled = |action: &&Action| action.value == "sketch" && !action.is_invalid();
        let is_same = |action: &&Action| {
            peripheral.is_empty() || action.device.eq_ignore_ascii_case(&peripheral)
        };
        if let Some(earlier) = context.actions().filter(is_settled).find(is_same) {
            return Err(Mistake::repeated(&earlier.text));
        }
        self.0
            .upload(&peripheral, &required(arguments, "sketch")?, context)
            .for_model()
    }
}

pub struct Discover;

impl Tool for Discover {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(
            "usb_discover",
            "List the boards that are plugged in by USB.",
            json!({}),
            &[],
        )
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        sender.role >= Role::Member
    }

    fn run(&self, _: &Arguments, context: &mut RequestContext) -> Result<String, Mistake> {
        context
            .sender
            .require(Role::Member, "list USB devices")
            .map_err(|reason| context.refuse(reason))?;
        Ok(UsbDiscovery::run(Path::new("/")).to_string())
    }
}
