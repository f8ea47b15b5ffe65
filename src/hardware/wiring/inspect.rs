//! Whether the Linux board's own pins and buses are there to be had, learnt without taking any.

use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use super::wire::WireConnection;
use super::{LINUX_BOARD, Wiring};
use crate::hardware::linux::check_pin;
use crate::hardware::usb::refusal;

/// Why a device file would not open, with the remedy. It is not opened, as that would reset an Arduino.
pub fn check_file(path: &Path, if_missing: &str) -> Result<(), String> {
    if !path.exists() {
        return Err(format!("{} is missing; {if_missing}", path.display()));
    }
    if path
        .metadata()
        .is_ok_and(|file| !file.file_type().is_char_device())
    {
        return Err(format!("{} is not a device; {if_missing}", path.display()));
    }
    refusal(Path::new("/"), &path.to_string_lossy()).map_or(Ok(()), Err)
}

impl Wiring {
    /// What would keep a daemon from claiming its pins and buses, each with the remedy.
    pub fn obstacles(&self) -> Vec<String> {
        let is_real = self
            .controllers
            .get(LINUX_BOARD)
            .is_some_and(|controller| !controller.simulated);
        let mut found = Vec::new();
        for (device, wire) in self
            .wired()
            .filter(|(_, wire)| is_real && wire.controller == LINUX_BOARD)
        {
            let result = match (&wire.connection, wire.i2c_bus()) {
                (WireConnection::Pin(line), _) => {
                    check_pin(&line.pin).map_err(|error| format!("{}: {error}", line.pin.name))
                }
                (_, Some(bus)) => check_file(
                    format!("/dev/i2c-{bus}").as_ref(),
                    "enable I2C, and load i2c-dev",
                ),
                _ => Ok(()),
            };
            if let Err(problem) = result {
                found.push(format!("{}: {problem}", device.id));
            }
        }
        if let Some(watchdog) = &self.watchdog
            && let Err(problem) = check_file(&watchdog.path, "load its driver")
        {
            found.push(problem);
        }
        found
    }
}
