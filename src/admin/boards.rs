//! `flash` and `hardware`: the commands about boards, not devices.

use std::path::{Path, PathBuf};
use std::sync::mpsc::channel;

use serde_json::{Value as Json, json};

use crate::base::cancel::Cancel;
use crate::base::message::{Outcome, Update};
use crate::config::Home;
use crate::daemon::flash::refusal;
use crate::daemon::settings::Settings;
use crate::daemon::{Command, Failure, Link};
use crate::hardware::Place;
use crate::hardware::upload::{Image, Program};
use crate::hardware::usb::Discovery;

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
