//! `flash`, in the process that holds the microcontroller's port.

use serde_json::json;

use super::host::Host;
use crate::base::message::{Outcome, Progress};
use crate::base::text::progress_bar;
use crate::commands::RequestContext;
use crate::hardware::upload::{self, FlashImage, ProgramSource, UploadError, UploadStage};
use crate::hardware::{Controller, LinkStatus};

/// [`Command::Flash`], in the process that holds the port.
pub(super) fn run(
    host: &Host,
    peripheral: &str,
    program: Option<&[u8]>,
    context: &RequestContext,
) -> Result<Outcome, String> {
    let cancel = &context.cancel;
    let gate = &host.gate;
    let wiring = gate.wiring();
    let (_, controller) = wiring
        .peripheral(peripheral)
        .map_err(|problem| format!("{problem}; or restart the daemon"))?;
    let image = FlashImage::prepare(
        &controller.board,
        program.map_or(ProgramSource::Firmware, ProgramSource::Bytes),
        cancel,
    );
    let image = image.map_err(|error| refusal(controller, &error).text)?;
    let outcome = report(
        controller,
        &image,
        gate.upload(&controller.name, &image, cancel, &mut bar(context)),
    );
    match gate
        .peripherals()
        .into_iter()
        .find(|(name, _)| *name == controller.name)
    {
        Some((_, LinkStatus::Down(cause))) if outcome.ok && image.is_firmware() => {
            Err(format!("{}\nBut {cause}", outcome.text))
        }
        _ => Ok(outcome),
    }
}

fn bar(context: &RequestContext) -> impl FnMut(upload::UploadProgress) {
    let mut shown = String::new();
    move |upload::UploadProgress { stage, done, total }| {
        let bar = progress_bar(done as u64, total as u64);
        let text = match stage {
            UploadStage::Connecting => "connecting".into(),
            UploadStage::Writing => format!("writing   {bar}"),
            UploadStage::Verifying => format!("verifying {bar}"),
        };
        if std::mem::replace(&mut shown, text.clone()) != text {
            context.report_progress(Progress::Waiting(text));
        }
    }
}

pub fn refusal(controller: &Controller, error: &UploadError) -> Outcome {
    Outcome::failed(format!("{}: {error}", controller.name))
}

fn report(controller: &Controller, image: &FlashImage, result: Result<(), UploadError>) -> Outcome {
    let (name, bytes) = (&controller.name, image.bytes().len());
    let text = match result {
        Err(error) => return refusal(controller, &error),
        Ok(()) if image.is_firmware() => {
            format!("✓ {name}: Pinward's firmware is written and verified ({bytes} bytes).")
        }
        Ok(()) => format!(
            "✓ {name}: {bytes} bytes written and verified. Unless this is Pinward's sketch, its devices are out of reach; \
             to restore them, {}.",
            controller.board.firmware_remedy(name)
        ),
    };
    let json = json!({"ok": true, "peripheral": name, "bytes": bytes, "reply": text});
    Outcome::done(text, json)
}
