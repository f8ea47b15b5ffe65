//! `flash` and `hardware`: the commands about boards, not devices.

use std::path::{Path, PathBuf};
use std::sync::mpsc::channel;

use serde_json::{Value as Json, json};

use super::host::Host;
use super::settings::Settings;
use super::{Command, Failure, Link};
use crate::base::cancel::Cancel;
use crate::base::message::{Outcome, Progress, Update};
use crate::base::text::progress_bar;
use crate::config::Home;
use crate::hardware::upload::{self, Error, Image, Program, Stage};
use crate::hardware::usb::Discovery;
use crate::hardware::{Place, Status};

/// It needs no config, since its job is to help to write one.
pub fn discover() -> Outcome {
    let found = Discovery::run(Path::new("/"));
    Outcome::done(found.to_string().trim_end(), found.to_json())
}

/// One peripheral's pins, or every board's.
pub fn pins(home: &Home, peripheral: Option<&str>) -> Result<Outcome, Failure> {
    let wiring = Settings::load(home)?.wiring;
    let places = match peripheral {
        Some(name) => vec![wiring.peripheral(name).map_err(Failure::Other)?],
        None => wiring.places.iter().enumerate().collect(),
    };
    let drawing = |&(index, place): &(usize, &Place)| {
        format!(
            "{}{}{}",
            place.name,
            if place.name.is_empty() { "" } else { ": " },
            wiring.draw(index, place)
        )
    };
    let describe = |&(index, place): &(usize, &Place)| {
        let wired = wiring
            .devices
            .iter()
            .zip(&wiring.wires)
            .filter(|(_, wire)| wire.place == index);
        let wired: Json = wired
            .filter_map(|(device, wire)| Some((&wire.pin.as_ref()?.name, device.id.as_str())))
            .collect();
        let name = Some(&place.name).filter(|name| !name.is_empty());
        json!({"peripheral": name, "board": place.board.name, "volts": place.board.volts, "wired": wired})
    };
    let text = places.iter().map(drawing).collect::<Vec<_>>().join("\n");
    Ok(Outcome::done(
        text.trim_end(),
        places.iter().map(describe).collect(),
    ))
}

/// The file is read and checked here, with the caller's rights, before any port is opened.
pub fn flash(
    home: &Home,
    peripheral: &str,
    file: Option<PathBuf>,
    progress: &dyn Fn(Update),
) -> Result<Outcome, Failure> {
    let wiring = Settings::load(home)?.wiring;
    let (_, place) = wiring.peripheral(peripheral).map_err(Failure::Other)?;
    let image = match Image::prepare(
        &place.board,
        file.as_deref().map_or(Program::Firmware, Program::File),
        &Cancel::default(),
    ) {
        Ok(image) => image,
        Err(error) => return Ok(refusal(place, &error)),
    };
    let command = Command::Flash {
        peripheral: place.name.clone(),
        program: file.map(|_| image.bytes().into()),
    };
    let link = Link::new(home);
    link.open()?;
    let (sender, updates) = channel();
    link.send(command, Box::new(move |update| drop(sender.send(update))));
    let outcome = updates.into_iter().find_map(|update| match update {
        Update::Done(outcome) => Some(outcome),
        other => {
            progress(other);
            None
        }
    });
    link.close(|_| ());
    outcome.ok_or_else(|| Failure::Other("the upload ended with no result; run it again".into()))
}

/// [`Command::Flash`], in the process that holds the port.
pub(super) fn flash_here(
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

fn refusal(place: &Place, error: &Error) -> Outcome {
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
