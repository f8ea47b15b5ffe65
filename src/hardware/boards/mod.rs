//! What each board has: its pins, what they may do, and how to recognise and flash it. The facts are in `boards/`.

mod catalogue;
mod draw;
mod file;
#[cfg(test)]
mod fuzz;
mod lookup;
#[cfg(test)]
mod tests;

use super::pins::Pin;

/// One type of board, as its file in `boards/` describes it.
#[derive(Clone, Debug, Default)]
pub struct Board {
    /// As the config spells it.
    pub name: String,
    pub title: String,
    /// The Rust target of a binary for it.
    pub target: Option<String>,
    /// The logic level, and the ADC's reference. Every microcontroller has one.
    pub volts: Option<f64>,
    /// The bus on the header; 0 on a microcontroller with I2C pins.
    pub i2c_bus: Option<u32>,
    /// The names of that bus's SDA and SCL pins.
    pub i2c_pins: Vec<String>,
    pub is_microcontroller: bool,
    /// The Arduino tools' name for it, to compile a sketch.
    pub fqbn: Option<String>,
    /// Present when our own uploader can flash it.
    pub upload: Option<UploadSettings>,
    compatible: Vec<String>,
    model: Option<String>,
    /// What a bare number stands for on a Linux board: `GPIO` makes 17 into `GPIO17`.
    number_prefix: Option<String>,
    /// Empty on a Linux board that takes any line that its kernel has.
    pins: Vec<Pin>,
    /// Pins' names, each with what it is reserved for.
    reserved: Vec<(String, String)>,
    analog_only: Vec<String>,
    input_only: Vec<String>,
    /// The pins that can count pulses. Empty if all can.
    counter_pins: Vec<String>,
    /// The pins whose pull resistors cannot be switched on. A kernel reports success for them, and does nothing.
    no_bias: Vec<String>,
    /// Each header's name, and its labels from position 1 on.
    headers: Vec<(String, Vec<String>)>,
    /// Positions run down the left side and up the right, as on a DIP chip, and not from side to side.
    numbered_around: bool,
}

/// What our uploader needs to know about a board's chip and bootloader.
#[derive(Clone, Debug, PartialEq)]
pub struct UploadSettings {
    pub chip: String,
    pub signature: [u8; 3],
    /// What the bootloader leaves for a program.
    pub flash_bytes: usize,
    pub page_bytes: usize,
    pub protocol: BootloaderProtocol,
    /// In baud, in the order to try.
    pub speeds: Vec<u32>,
    /// Whether our ATmega328P firmware image runs on it.
    pub firmware: bool,
}

/// The protocol that a board's bootloader speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BootloaderProtocol {
    Stk500v1,
    Stk500v2,
}

impl Board {
    /// The simulated board, which takes any pin that a config names.
    pub fn simulated() -> Self {
        Self {
            name: "sim".into(),
            title: "Simulated board".into(),
            i2c_bus: Some(1),
            ..Self::default()
        }
    }

    /// How to put our firmware on a peripheral of this kind.
    pub fn firmware_remedy(&self, peripheral: &str) -> String {
        if self.upload.as_ref().is_some_and(|upload| upload.firmware) {
            format!("run `pinward flash {peripheral}`")
        } else {
            "upload firmware/sketch/Pinward from Pinward's source".into()
        }
    }

    /// Whether its file lists its pins. Generic Linux does not.
    pub fn has_pin_map(&self) -> bool {
        !self.pins.is_empty()
    }

    pub fn is_raspberry_pi(&self) -> bool {
        self.compatible
            .iter()
            .any(|name| name.starts_with("raspberrypi,"))
    }

    fn reserved_for(&self, name: &str) -> Option<&str> {
        self.reserved
            .iter()
            .find(|(pin, _)| pin.eq_ignore_ascii_case(name))
            .map(|(_, purpose)| purpose.as_str())
    }
}
