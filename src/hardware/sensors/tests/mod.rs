mod chips;
mod fakes;
mod fuzz;
mod kernel;
mod ranges;
mod sampler;
mod schedule;
mod settings;

use super::*;
use crate::config::{Document, Home};
use crate::hardware::boards::Board;
use crate::hardware::pins::Pins;

/// Keys are separated by `;`, and `pin` is one of `board`'s.
fn sensor_on(board: &str, keys: &str) -> Result<Sensor, String> {
    let board = Board::named(board, &Home::find(Some("/".into())).unwrap()).unwrap();
    let document = Document::parse("config.toml", &keys.replace("; ", "\n")).unwrap();
    let pin = document
        .root()
        .word("pin")
        .unwrap()
        .map(|word| board.pin(&word).unwrap());
    Sensor::read(&document.root(), &board, pin.as_ref()).map_err(|error| error.to_string())
}

fn sensor(keys: &str) -> Sensor {
    sensor_on(
        if keys.starts_with("pin") {
            "arduino-uno"
        } else {
            "raspberry-pi-4"
        },
        keys,
    )
    .unwrap()
}

struct NoDelay;

impl embedded_hal::delay::DelayNs for NoDelay {
    fn delay_ns(&mut self, _: u32) {}
}

/// One sample, with none before it.
fn read(pins: &dyn Pins, sensor: &Sensor) -> Result<f64, String> {
    let outcome = sensor
        .chip
        .read(pins, &mut NoDelay, std::slice::from_ref(&sensor.measure))
        .remove(0);
    SampleFilter::default().accept(&sensor.scale, sensor.max_age, outcome, Moment::BOOT)
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, String>, part: &str) {
    let problem = result.unwrap_err();
    assert!(problem.contains(part), "{problem}");
}
