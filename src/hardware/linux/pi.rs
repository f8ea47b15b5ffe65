//! A Raspberry Pi's GPIO registers, through rppal.
//!
//! The kernel does not know what is done here. No pin is reset when it is dropped: an output made an input again would
//! leave its relay floating.

use std::io;
use std::path::Path;
use std::time::Duration;

use rppal::gpio::{self, Error, Gpio, InputPin, Mode, OutputPin};
use rppal::system::DeviceInfo;

use super::GpioDriver;
use super::chips::ChipLine;
use crate::base::access::explain;
use crate::hardware::pins::Bias;

/// Far longer than a pin's level takes to reach the register once its input buffer is on.
const INPUT_SETTLING: Duration = Duration::from_micros(100);

/// Whether this line is rppal's to drive. An expander's line is the kernel's with either driver.
pub fn drives(driver: GpioDriver, line: &ChipLine) -> io::Result<bool> {
    if driver == GpioDriver::Rppal {
        DeviceInfo::new().map_err(|_| {
            io::Error::other("rppal knows only Raspberry Pis; set gpio = \"chardev\"")
        })?;
    }
    Ok(driver == GpioDriver::Rppal && line.is_on_pi())
}

pub fn output(line: &ChipLine, high: bool) -> io::Result<OutputPin> {
    line.check_free()?;
    drive(line.offset(), high)
}

pub fn drive(number: u32, high: bool) -> io::Result<OutputPin> {
    let pin = take(number)?;
    // These set the level first, and the direction after.
    let mut pin = if high {
        pin.into_output_high()
    } else {
        pin.into_output_low()
    };
    pin.set_reset_on_drop(false);
    Ok(pin)
}

pub fn input(line: &ChipLine, bias: Bias) -> io::Result<InputPin> {
    line.check_free()?;
    let pin = take(line.offset())?;
    let mut pin = match bias {
        Bias::None => pin.into_input(),
        Bias::PullUp => pin.into_input_pullup(),
        Bias::PullDown => pin.into_input_pulldown(),
    };
    pin.set_reset_on_drop(false);
    Ok(pin)
}

pub fn peek(line: &ChipLine) -> io::Result<bool> {
    let pin = take(line.offset())?;
    if pin.mode() != Mode::Null {
        return Ok(pin.read() == gpio::Level::High);
    }
    // A Pi 5's pins boot with no function and with their input buffer off, so they read low whatever is on the wire.
    let mut pin = pin.into_io(Mode::Input);
    pin.set_reset_on_drop(false);
    std::thread::sleep(INPUT_SETTLING);
    let high = pin.is_high();
    pin.set_mode(Mode::Null);
    Ok(high)
}

/// The function that connects a pin to its PWM channel.
fn pwm_mode(number: u32, on_pi_5: bool) -> Option<Mode> {
    match number {
        12 | 13 => Some(Mode::Alt0),
        18 | 19 => Some(if on_pi_5 { Mode::Alt3 } else { Mode::Alt5 }),
        _ => None,
    }
}

/// The other pin that this one's PWM channel comes out on now, if any. Before the Pi 5, each channel has two.
pub fn pwm_twin(line: &ChipLine) -> Option<u32> {
    let twin = match line.offset() {
        _ if line.is_on_pi_5() => return None,
        number @ (12 | 13) => number + 6,
        number @ (18 | 19) => number - 6,
        _ => return None,
    };
    (Some(take(twin).ok()?.mode()) == pwm_mode(twin, false)).then_some(twin)
}

/// Connects the pin to its PWM channel. An overlay does that only at boot, and any use as a GPIO undoes it.
pub fn connect_pwm(line: &ChipLine) -> io::Result<()> {
    if let Some(mode) = pwm_mode(line.offset(), line.is_on_pi_5()) {
        take(line.offset())?.into_io(mode).set_reset_on_drop(false);
    }
    Ok(())
}

/// How to get hardware PWM, on or instead of this pin.
pub fn pwm_remedy(line: &ChipLine) -> String {
    let function = match line.offset() {
        12 | 13 => 4,
        18 | 19 => 2,
        _ => return "for hardware PWM, use GPIO12, GPIO13, GPIO18 or GPIO19".into(),
    };
    format!(
        "for hardware PWM, add dtoverlay=pwm,pin={},func={function} to config.txt and reboot",
        line.offset()
    )
}

/// Maps the registers, or shares the mapping that this process has.
pub fn open() -> io::Result<Gpio> {
    Gpio::new().map_err(to_io)
}

fn take(number: u32) -> io::Result<gpio::Pin> {
    open()?
        .get(u8::try_from(number).unwrap_or(u8::MAX))
        .map_err(to_io)
}

fn to_io(error: Error) -> io::Error {
    match error {
        Error::PermissionDenied(path) => {
            explain(Path::new(&path), io::ErrorKind::PermissionDenied.into())
        }
        Error::Io(error) => {
            let needs = "/dev/gpiomem, or root and the kernel option iomem=relaxed, and no gap in the gpiochip numbers";
            io::Error::other(format!(
                "rppal cannot reach the Pi's registers ({error}); it needs {needs}"
            ))
        }
        other => io::Error::other(format!("rppal: {other}")),
    }
}
