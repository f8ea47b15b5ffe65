//! Telling our board from another that has come to be at its path, as happens when `ttyUSB` numbers change.
//!
//! The firmware has no serial number. Two boards of one type differ only if their USB adapters have one.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use pinward_wire::{Hello, Mcu, VERSION};

use super::fault::Fault;
use crate::base::text::one_line;
use crate::hardware::boards::Board;

/// Differs once the path leads to another device, or to the same one plugged in again. `None` while it leads nowhere.
pub type Fingerprint = Option<(u64, u64, i64, i64)>;

pub struct Peer {
    pub name: String,
    pub port: PathBuf,
    /// How it gets our firmware.
    pub remedy: String,
    /// What the board's file implies, if it is a chip that the protocol has a name for.
    chip: Option<Mcu>,
    sysfs: PathBuf,
    /// The first adapter and chip that were accepted.
    adapter: OnceLock<String>,
    met: OnceLock<Mcu>,
}

impl Peer {
    pub fn new(name: &str, port: &Path, board: &Board, sysfs: PathBuf) -> Self {
        let kind = board
            .upload
            .as_ref()
            .map_or(&board.name, |upload| &upload.chip);
        let chips = [
            ("ATmega328P", Mcu::Atmega328p),
            ("ATmega2560", Mcu::Atmega2560),
            ("esp32", Mcu::Esp32),
            ("pico", Mcu::Rp2040),
        ];
        let chip = chips
            .into_iter()
            .find(|(known, _)| kind.eq_ignore_ascii_case(known))
            .map(|(_, chip)| chip);
        let remedy = board.firmware_remedy(name);
        Self {
            name: name.into(),
            port: port.into(),
            remedy,
            chip,
            sysfs,
            adapter: OnceLock::new(),
            met: OnceLock::new(),
        }
    }

    pub fn fingerprint(&self) -> Fingerprint {
        fs::metadata(&self.port)
            .ok()
            .map(|node| (node.rdev(), node.ino(), node.ctime(), node.ctime_nsec()))
    }

    /// Vendor, product and serial number, for a port that is on USB.
    fn read_adapter(&self) -> Option<String> {
        let node = self.port.canonicalize().ok()?;
        let device = self
            .sysfs
            .join("class/tty")
            .join(node.file_name()?)
            .join("device")
            .canonicalize()
            .ok()?;
        let usb = device
            .ancestors()
            .find(|folder| folder.join("idVendor").exists())?;
        let [vendor, product, serial] = ["idVendor", "idProduct", "serial"]
            .map(|file| fs::read_to_string(usb.join(file)).unwrap_or_default());
        Some(one_line(&format!(
            "{}:{} {serial}",
            vendor.trim(),
            product.trim()
        )))
    }

    /// Opens nothing, since that would reset a stranger.
    pub fn check_adapter(&self) -> Result<(), Fault> {
        match (self.adapter.get(), self.read_adapter()) {
            (Some(ours), Some(found)) if *ours != found => {
                Err(Fault::Stranger(format!("USB {found}, not {ours}")))
            }
            _ => Ok(()),
        }
    }

    pub fn accept(&self, hello: Hello) -> Result<(), Fault> {
        self.check_adapter()?;
        if let Some(ours) = self
            .chip
            .or(self.met.get().copied())
            .filter(|&ours| ours != hello.mcu)
        {
            return Err(Fault::Stranger(format!(
                "its chip is {}, not {}",
                chip_name(hello.mcu),
                chip_name(ours)
            )));
        }
        if hello.version != VERSION {
            return Err(Fault::Version(hello.version));
        }
        self.met.get_or_init(|| hello.mcu);
        if let Some(adapter) = self.read_adapter() {
            self.adapter.get_or_init(|| adapter);
        }
        Ok(())
    }
}

fn chip_name(chip: Mcu) -> &'static str {
    match chip {
        Mcu::Atmega328p => "an ATmega328P",
        Mcu::Atmega2560 => "an ATmega2560",
        Mcu::Esp32 => "an ESP32",
        Mcu::Rp2040 => "an RP2040",
        Mcu::Other => "of an unlisted kind",
    }
}
