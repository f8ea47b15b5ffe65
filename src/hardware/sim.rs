//! The simulated board. Its outputs lead nowhere, and its inputs hold what `pinward sim` last gave them.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use super::pins::{Pin, PinSetup, Pins};
use crate::base::files;
use crate::base::sync::lock;
use crate::devices::{Device, Kind, Value};

#[derive(Default)]
struct State {
    inputs: BTreeMap<String, String>,
    changed: bool,
    /// The raw pins that were last written high.
    high: Vec<String>,
}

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

    /// `None` is unknown.
    pub fn sense(&self, device: &Device) -> Option<Value> {
        let given = lock(&self.state)
            .inputs
            .get(&device.id)
            .and_then(|word| device.parse_sample(word).ok());
        given.unwrap_or(
            device
                .sim_value
                .or((device.kind == Kind::Input).then_some(Value::Off)),
        )
    }

    /// Whether it was given `unknown`. One that has had no value yet has not failed.
    pub fn has_failed(&self, device: &Device) -> bool {
        lock(&self.state)
            .inputs
            .get(&device.id)
            .is_some_and(|word| word == "unknown")
    }

    pub fn simulate(&self, device: &Device, value: Option<Value>) {
        let mut state = lock(&self.state);
        state.inputs.insert(
            device.id.clone(),
            value.map_or_else(|| "unknown".into(), |value| value.to_string()),
        );
        state.changed = true;
    }

    pub fn save(&self) -> io::Result<()> {
        let state = lock(&self.state);
        let bytes = state.changed.then(|| serde_json::to_vec(&state.inputs));
        drop(state);
        bytes.map_or(Ok(()), |bytes| files::replace(&self.file, &bytes?))
    }
}

fn lacks<T>(what: &str) -> io::Result<T> {
    Err(io::Error::new(
        io::ErrorKind::Unsupported,
        format!("the simulated board has no {what}; use a real board"),
    ))
}

impl Pins for SimBoard {
    fn claim(&self, line: PinSetup) -> io::Result<()> {
        self.drive(&line.pin.name, line.safe, None)
    }

    fn drive(&self, pin: &str, level: u8, _: Option<Duration>) -> io::Result<()> {
        let high = &mut lock(&self.state).high;
        high.retain(|other| other != pin);
        high.extend((level > 0).then(|| pin.into()));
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
