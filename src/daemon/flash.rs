//! `flash`, in the process that holds the microcontroller's port.

use serde_json::json;

use super::host::Host;
use crate::base::cancel::Cancel;
use crate::base::message::{Outcome, Progress, Update};
use crate::base::text::progress_bar;
use crate::hardware::upload::{self, Error, Image, Program, Stage};
use crate::hardware::{Place, Status};

/// [`Command::Flash`], in the process that holds the port.
pub(super) fn run(
    host: &Host,
    peripheral: &str,
    program: Option<&[u8]>,
    cancel: &Cancel,
    progress: &dyn Fn(Update),
) -> Result<Outcome, String> {
    let gate = &host.agent.controls.gate;
    let wiring = gate.wiring();
    let (_, place) = wiring
        .peripheral(peripheral)
        .map_err(|problem| format!("{problem}; or restart the daemon"))?;
    let image = Image::prepare(
        &place.board,
        program.map_or(Program::Firmware, Program::Bytes),
        cancel,
    );
    let image = image.map_err(|error| refusal(place, &error).text)?;
    let outcome = report(
        place,
        &image,
        gate.upload(&place.name, &image, cancel, &mut bar(progress)),
    );
    match gate
        .peripherals()
        .into_iter()
        .find(|(name, _)| *name == place.name)
    {
        Some((_, Status::Down(cause))) if outcome.ok && image.is_firmware() => {
            Err(format!("{}\nBut {cause}", outcome.text))
        }
        _ => Ok(outcome),
    }
}

fn bar(progress: &dyn Fn(Update)) -> impl FnMut(upload::Progress) {
    let mut shown = String::new();
    move |upload::Progress { stage, done, total }| {
        let bar = progress_bar(done as u64, total as u64);
        let text = match stage {
            Stage::Connecting => "connecting".into(),
            Stage::Writing => format!("writing   {bar}"),
            Stage::Verifying => format!("verifying {bar}"),
        };
        if std::mem::replace(&mut shown, text.clone()) != text {
            progress(Update::Progress(Progress::Waiting(text)));
        }
    }
}

pub fn refusal(place: &Place, error: &Error) -> Outcome {
    Outcome::failed(format!("{}: {error}", place.name))
}

fn report(place: &Place, image: &Image, result: Result<(), Error>) -> Outcome {
    let (name, bytes) = (&place.name, image.bytes().len());
    let text = match result {
        Err(error) => return refusal(place, &error),
        Ok(()) if image.is_firmware() => {
            format!("✓ {name}: Pinward's firmware is written and verified ({bytes} bytes).")
        }
        Ok(()) => format!(
            "✓ {name}: {bytes} bytes written and verified. Unless this is Pinward's sketch, its devices are out of reach; \
             to restore them, {}.",
            place.board.firmware_remedy(name)
        ),
    };
    let json = json!({"ok": true, "peripheral": name, "bytes": bytes, "reply": text});
    Outcome::done(text, json)
}
