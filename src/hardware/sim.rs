//! The simulated board. Its outputs lead nowhere, and its inputs hold what `pinward sim` last gave them.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use super::pins::{Pin, PinSetup, Pins};
use crate::base::files;
use crate::base::sync::lock;
use crate::devices::{Device, Value};

#[derive(Default)]
struct State {
    inputs: BTreeMap<String, String>,
    changed: bool,
    /// The raw pins that were last written high.
    high: Vec<String>,
}

/// The board of `board = "sim"`.
pub struct SimBoard {
    /// Keeps the inputs from one process to the next, as a real greenhouse would.
    file: PathBuf,
    state: Mutex<State>,
}

impl SimBoard {
    pub fn open(file: PathBuf) -> Self {
        let inputs = files::read(&file)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self {
            file,
            state: Mutex::new(State {
                inputs: inputs.unwrap_or_default(),
                ..State::default()
            }),
        }
    }

    /// The value of a simulated input or sensor. `None` means that it is unknown.
    pub fn sense(&self, device: &Device) -> Option<Value> {
        let given = lock(&self.state)
            .inputs
            .get(&device.id)
            .and_then(|word| device.parse_sample(word).ok());
        given.unwrap_or(device.first_simulated_value())
    }

    /// Whether it was given `unknown`. One that has had no value yet has not failed.
    pub fn has_failed(&self, device: &Device) -> bool {
        lock(&self.state)
            .inputs
            .get(&device.id)
            .is_some_and(|word| word == "unknown")
    }

    /// Gives an input or a sensor a value, or with `None` makes it fail.
    pub fn simulate(&self, device: &Device, value: Option<Value>) {
        let mut state = lock(&self.state);
        state.inputs.insert(
            device.id.clone(),
            value.map_or_else(|| "unknown".into(), |value| value.to_string()),
        );
        state.changed = true;
    }

    /// Writes the inputs to their file, if any has been given a value.
    pub fn save(&self) -> io::Result<()> {
        let state = lock(&self.state);
        if !state.changed {
            return Ok(());
        }
        let bytes = serde_json::to_vec(&state.inputs)?;
        drop(state);
        files::replace(&self.file, &bytes)
    }
}

fn lacks<T>(what: &str) -> io::Result<T> {
    Err(io::Error::new(
        io::ErrorKind::Unsupported,
        format!("the simulated board has no {what}; use a real board"),
    ))
}

impl Pins for SimBoard {
    fn claim(&self, setup: PinSetup) -> io::Result<()> {
        self.drive(&setup.pin.name, setup.safe, None)
    }

    fn drive(&self, pin: &str, level: u8, _: Option<Duration>) -> io::Result<()> {
        let high = &mut lock(&self.state).high;
        high.retain(|other| other != pin);
        if level > 0 {
            high.push(pin.into());
        }
        Ok(())
    }

    fn borrow(&self, _: &Pin) -> io::Result<bool> {
        Ok(false)
    }

    fn put_back(&self, pin: &str) -> io::Result<()> {
        self.drive(pin, 0, None)
    }

    fn confirm(&self, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn peek(&self, pin: &Pin) -> io::Result<bool> {
        Ok(lock(&self.state).high.contains(&pin.name))
    }

    fn analog(&self, _: &Pin) -> io::Result<f64> {
        lacks("ADC")
    }

    fn i2c(&self, _: u32, _: u8, _: &[u8], _: &mut [u8]) -> io::Result<()> {
        lacks("I2C bus")
    }

    fn spi(&self, _: u32, _: u32, _: &mut [u8]) -> io::Result<()> {
        lacks("SPI bus")
    }

    fn release(&self) {}
}
