//! Telling our board from another that has come to be at its path, as happens when `ttyUSB` numbers change.
//!
//! The firmware has no serial number. Two boards of one type differ only if their USB adapters have one.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use pinward_wire::{Hello, Mcu, VERSION};

use super::fault::LinkFault;
use crate::base::text::one_line;
use crate::hardware::boards::Board;

/// The numbers and times of the port's device file. It differs once the path leads to another device, or to the same
/// one plugged in again, and is `None` while the path leads nowhere.
pub type Fingerprint = Option<(u64, u64, i64, i64)>;

/// The microcontroller that a link expects at its port.
pub struct PeerIdentity {
    pub name: String,
    pub port: PathBuf,
    /// Advice on how to put our firmware on it.
    pub remedy: String,
    /// What the board's file implies, if it is a chip that the protocol has a name for.
    chip: Option<Mcu>,
    sysfs: PathBuf,
    /// The first adapter and chip that were accepted.
    adapter: OnceLock<String>,
    accepted_chip: OnceLock<Mcu>,
}

impl PeerIdentity {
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
            accepted_chip: OnceLock::new(),
        }
    }

    /// The cause and the remedy of `fault`, for this board.
    pub fn explain(&self, fault: &LinkFault) -> String {
        let (remedy, port) = (&self.remedy, self.port.display());
        match fault {
            LinkFault::Held => "it is being flashed; wait for the upload to end".into(),
            LinkFault::Unopenable(error) => error.to_string(),
            LinkFault::Unplugged => format!("{port} was unplugged; plug it in again"),
            LinkFault::NoFirmware => {
                format!("no Pinward firmware; {remedy} (nothing answers on {port})")
            }
            LinkFault::Version(version) => {
                format!("its firmware speaks protocol {version}, and we speak {VERSION}; {remedy}")
            }
            LinkFault::WrongBoard(difference) => format!(
                "a different board is at {port} ({difference}); correct `port` or `board` in the config, or restart \
                 Pinward if you replaced it"
            ),
            LinkFault::Silent => "it stopped answering; check its cable and its power".into(),
            LinkFault::Restarted => "it restarted; if nobody reset it, check its power".into(),
            LinkFault::Expired => {
                "it heard nothing from Pinward for 1.5s and made its outputs safe; check the load"
                    .into()
            }
            LinkFault::SessionEnded => {
                "it restarted or its lease ran out; check its cable and its power".into()
            }
            LinkFault::Stalled => {
                "Pinward's gate is stuck, so the outputs were made safe; restart Pinward".into()
            }
            LinkFault::Refused { pin, refusal } => format!("pin {pin}: {refusal}"),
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

    /// Whether the USB adapter at the port is still the one that was first accepted. It opens nothing, since that would
    /// reset a board that may not be ours.
    pub fn check_adapter(&self) -> Result<(), LinkFault> {
        match (self.adapter.get(), self.read_adapter()) {
            (Some(ours), Some(found)) if *ours != found => {
                Err(LinkFault::WrongBoard(format!("USB {found}, not {ours}")))
            }
            _ => Ok(()),
        }
    }

    /// Checks the firmware's greeting. The first board that passes is remembered, and any later one must match it.
    pub fn accept(&self, hello: Hello) -> Result<(), LinkFault> {
        self.check_adapter()?;
        if let Some(ours) = self
            .chip
            .or(self.accepted_chip.get().copied())
            .filter(|&ours| ours != hello.mcu)
        {
            return Err(LinkFault::WrongBoard(format!(
                "its chip is {}, not {}",
                chip_name(hello.mcu),
                chip_name(ours)
            )));
        }
        if hello.version != VERSION {
            return Err(LinkFault::Version(hello.version));
        }
        self.accepted_chip.get_or_init(|| hello.mcu);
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
