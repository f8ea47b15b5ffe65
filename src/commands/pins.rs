//! Pins that no device is declared on, sketches for microcontrollers, and what is plugged in.

use std::path::Path;

use super::Command;
use super::access::{self, Switching};
use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::questions::{self, Proposal};
use super::receipt::{Action, Subject};
use super::response::{Readings, Response};
use crate::base::message::Outcome;
use crate::gate;
use crate::hardware::upload::{FlashImage, ProgramSource, UploadError};
use crate::hardware::usb::UsbDiscovery;
use crate::hardware::{Controller, Wiring};
use crate::messages::approvals::Summary;
use crate::messages::outputs::OutputProblem;
use crate::messages::pins::{self as words, RawPinReading};
use crate::messages::{Bilingual, Words};
use crate::policy::{Activity, AutonomyLevel, Decision, Role};

/// The owner is shown all of a sketch before approving it, so it has to be short enough to read.
const LONGEST_SKETCH: usize = 16 * 1024;
/// The value in an upload's action.
const SKETCH: &str = "sketch";

fn is_high(word: &str) -> Option<bool> {
    match word.trim().to_lowercase().as_str() {
        "1" | "high" | "on" | "true" => Some(true),
        "0" | "low" | "off" | "false" => Some(false),
        _ => None,
    }
}

fn on_or_off(high: bool) -> &'static str {
    if high { "on" } else { "off" }
}

/// What a pin's change or an upload is about, and the pin's or the peripheral's title if it exists.
pub fn subject(executor: &Executor, command: &Command) -> Option<(Subject, Option<String>)> {
    let wiring = || Some(executor.gate().ok()?.wiring());
    match command {
        Command::WritePin { pin, value } => {
            let raw = wiring()?.raw_pin(pin).ok();
            let subject = match raw.as_ref().zip(is_high(value)) {
                Some((raw, high)) => Subject::new(&raw.name, on_or_off(high).into(), None),
                None => Subject::as_given(pin, value, None),
            };
            Some((subject, raw.map(|raw| words::title(&raw.name))))
        }
        Command::UploadSketch { peripheral, .. } => {
            let wiring = wiring()?;
            let name = find_board(&wiring, peripheral.as_deref())
                .ok()
                .map(|board| board.name.clone());
            let shown = name
                .as_deref()
                .or(peripheral.as_deref())
                .unwrap_or_default();
            Some((Subject::as_given(shown, SKETCH, None), name))
        }
        _ => None,
    }
}

/// `pin` is as a person would write it: `13`, `A0`, `GPIO17`, `uno:13`. A pin that has a device is read as that device.
pub fn read(executor: &Executor, pin: &str) -> Result<Response, Error> {
    let gate = executor.gate()?;
    let wiring = gate.wiring();
    let raw = wiring.raw_pin(pin).map_err(Error::BadName)?;
    if let Some(device) = wiring.device_on(raw.controller, &raw.pin.name) {
        return Ok(Response::Readings(Readings::fresh(
            gate,
            &wiring.devices,
            &[device],
        )));
    }
    let gate::PinReading { is_high, volts } = gate
        .read_pin(&raw)
        .map_err(|problem| Error::BadName(words::unreadable(&raw.name, &problem)))?;
    Ok(Response::PinReading(RawPinReading {
        pin: raw.name,
        high: is_high,
        volts,
    }))
}

/// No device's limits guard a raw pin or a sketch. So when autonomy is supervised, each waits for the owner's yes.
fn needs_owners_yes(
    executor: &Executor,
    context: &RequestContext,
    activity: Activity,
) -> Result<bool, Error> {
    let switching = Switching {
        activity,
        needs_confirming: executor.parts.policy.autonomy().level == AutonomyLevel::Supervised,
        is_towards_safety: false,
    };
    Ok(access::decide(executor, context, switching)? == Decision::Confirm)
}

fn owners_proposal(command: Command, subject: Subject, summary: &Bilingual) -> Proposal {
    Proposal {
        subject,
        is_for_owner: true,
        ..Proposal::new(command, Summary::plain(&|| summary.words()))
    }
}

pub fn write(
    executor: &Executor,
    context: &mut RequestContext,
    pin: &str,
    value: &str,
) -> Result<Response, Error> {
    let gate = executor.gate()?;
    let raw = gate.wiring().raw_pin(pin).map_err(Error::BadName)?;
    gate.check_pin(&raw).map_err(OutputProblem::UnusablePin)?;
    let high = is_high(value).ok_or_else(|| OutputProblem::NotALevel(value.into()))?;
    let subject = Subject::new(&raw.name, on_or_off(high).into(), None);
    let text = Bilingual::new(&|| words::at_level(&raw.name, high));
    if needs_owners_yes(executor, context, Activity::WritePins)? {
        let command = Command::WritePin {
            pin: raw.name,
            value: on_or_off(high).into(),
        };
        return questions::ask(executor, context, owners_proposal(command, subject, &text));
    }
    gate.write_pin(&raw, high, context.asked_at)
        .map_err(OutputProblem::PinRefused)?;
    Ok(Response::Action(Action::done(subject, None, text)))
}

/// If only one peripheral can be flashed, it needs no name.
fn find_board<'a>(wiring: &'a Wiring, name: Option<&str>) -> Result<&'a Controller, Error> {
    let mut boards = wiring.flashable();
    match (name, boards.next(), boards.next()) {
        (None, Some(only), None) => Ok(only),
        _ => Ok(wiring
            .peripheral(name.unwrap_or_default())
            .map_err(Error::BadName)?
            .1),
    }
}

/// A sketch that does not compile is the model's to mend.
fn upload_error(error: UploadError) -> Error {
    match error {
        UploadError::Sketch(_) => Error::BadName(error.to_string()),
        _ => Error::Administration(error.to_string()),
    }
}

pub fn upload(
    executor: &Executor,
    context: &mut RequestContext,
    peripheral: Option<&str>,
    sketch: &str,
) -> Result<Response, Error> {
    let gate = executor.gate()?;
    let wiring = gate.wiring();
    let target = find_board(&wiring, peripheral)?;
    if sketch.len() > LONGEST_SKETCH {
        return Err(OutputProblem::SketchTooLong.into());
    }
    let name = &target.name;
    let subject = Subject::new(name, SKETCH.into(), None);
    let remedy = target.board.firmware_remedy(name);
    let compile = || {
        FlashImage::prepare(
            &target.board,
            ProgramSource::Source(sketch),
            &context.cancel,
        )
        .map_err(upload_error)
    };
    if !needs_owners_yes(executor, context, Activity::FlashBoards)? {
        gate.upload(name, &compile()?, &context.cancel, &mut drop)
            .map_err(upload_error)?;
        return Ok(Response::Action(Action::done(
            subject,
            None,
            Bilingual::new(&|| words::uploaded(name, &remedy)),
        )));
    }
    // A compiler quotes the files that a sketch pulls in, so only the owner's sketch is compiled before it is approved.
    if context.sender.role == Role::Owner {
        compile()?;
    }
    let command = Command::UploadSketch {
        peripheral: Some(name.clone()),
        sketch: sketch.into(),
    };
    let mut response = questions::ask(
        executor,
        context,
        owners_proposal(
            command,
            subject,
            &Bilingual::new(&|| words::uploading(name)),
        ),
    )?;
    if let Response::Action(question) = &mut response {
        question.text = Bilingual::new(&|| {
            words::question_with_sketch(&question.text.words(), name, &remedy, sketch)
        });
    }
    Ok(response)
}

pub fn list_usb() -> Response {
    let found = UsbDiscovery::run(Path::new("/"));
    Response::report(Outcome::done(found.to_string(), found.to_json()))
}

pub fn scan(
    executor: &Executor,
    peripheral: Option<&str>,
    bus: Option<usize>,
) -> Result<Response, Error> {
    let gate = executor.gate()?;
    let wiring = gate.wiring();
    let controller = wiring.controller(peripheral).map_err(Error::BadName)?;
    let bus = bus.map(|bus| u32::try_from(bus).unwrap_or(u32::MAX));
    let scan = gate.scan(controller, bus).map_err(Error::Administration)?;
    Ok(Response::report(Outcome::done(
        scan.to_string().trim_end(),
        scan.to_json(),
    )))
}
