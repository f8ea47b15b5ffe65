//! `flash` and `hardware`: the commands about boards, not devices.

use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use crate::base::cancel::Cancel;
use crate::base::message::{Outcome, Update};
use crate::base::text::hex;
use crate::channels::control::Request;
use crate::commands::Command;
use crate::config::Home;
use crate::daemon::flash::refusal;
use crate::daemon::settings::Settings;
use crate::daemon::{CommandClient, Failure};
use crate::hardware::Controller;
use crate::hardware::upload::{FlashImage, ProgramSource};
use crate::hardware::usb::UsbDiscovery;

/// `hardware discover`: the boards on USB. It needs no config, since its job is to help to write one.
pub fn discover() -> Outcome {
    let found = UsbDiscovery::run(Path::new("/"));
    Outcome::done(found.to_string().trim_end(), found.to_json())
}

/// `hardware pins`: a drawing of one peripheral's pins, or of every board's, with what is wired to them.
pub fn pins(home: &Home, peripheral: Option<&str>) -> Result<Outcome, Failure> {
    let wiring = Settings::load(home)?.wiring;
    let controllers = match peripheral {
        Some(name) => vec![wiring.peripheral(name).map_err(Failure::Other)?],
        None => wiring.controllers.iter().enumerate().collect(),
    };
    let drawing = |&(index, controller): &(usize, &Controller)| {
        format!(
            "{}{}{}",
            controller.name,
            if controller.name.is_empty() { "" } else { ": " },
            wiring.draw(index, controller)
        )
    };
    let describe = |&(index, controller): &(usize, &Controller)| {
        let wired = wiring
            .devices
            .iter()
            .zip(&wiring.wires)
            .filter(|(_, wire)| wire.controller == index);
        let wired: Json = wired
            .filter_map(|(device, wire)| Some((&wire.pin.as_ref()?.name, device.id.as_str())))
            .collect();
        let name = Some(&controller.name).filter(|name| !name.is_empty());
        json!({"peripheral": name, "board": controller.board.name, "volts": controller.board.volts, "wired": wired})
    };
    let text = controllers
        .iter()
        .map(drawing)
        .collect::<Vec<_>>()
        .join("\n");
    Ok(Outcome::done(
        text.trim_end(),
        controllers.iter().map(describe).collect(),
    ))
}

/// `flash`: uploads `file`, or else Pinward's firmware. The file is read and checked here, with the caller's rights,
/// before any port is opened.
pub fn flash(
    home: &Home,
    peripheral: &str,
    file: Option<PathBuf>,
    progress: &dyn Fn(Update),
) -> Result<Outcome, Failure> {
    let wiring = Settings::load(home)?.wiring;
    let (_, controller) = wiring.peripheral(peripheral).map_err(Failure::Other)?;
    let image = match FlashImage::prepare(
        &controller.board,
        file.as_deref()
            .map_or(ProgramSource::Firmware, ProgramSource::File),
        &Cancel::default(),
    ) {
        Ok(image) => image,
        Err(error) => return Ok(refusal(controller, &error)),
    };
    let command = Command::Flash {
        peripheral: controller.name.clone(),
        program: file.map(|_| hex(image.bytes())),
    };
    let client = CommandClient::new(home);
    client.open()?;
    let outcome = client.send_and_wait(Request::Run(command), progress);
    client.close(|_| ());
    outcome
}
