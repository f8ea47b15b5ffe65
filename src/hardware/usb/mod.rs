//! Finding boards on USB. It reads sysfs and opens no port, because opening one resets an Arduino.

mod access;
mod known;
mod show;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::files::entries;
use crate::base::text::{one_line, shorten};
pub(super) use access::refusal;
use known::KnownUsbDevice;
pub use show::UsbBoard;

/// What is plugged in. `Display` gives it as text, with a config snippet for each port.
pub struct UsbDiscovery(Vec<UsbDevice>);

/// A serial port, or a board that we know and that offers none.
#[derive(Clone)]
struct UsbDevice {
    /// The kernel's name for its socket, like `1-1.2`.
    socket: String,
    vendor_id: u16,
    product_id: u16,
    /// The descriptors are the device's own words, cleaned of control codes.
    manufacturer: Option<String>,
    product: Option<String>,
    serial: Option<String>,
    known: Option<&'static KnownUsbDevice>,
    port: Option<UsbPort>,
    /// For its section in the config; no two are the same.
    name: String,
}

#[derive(Clone)]
struct UsbPort {
    /// Like `/dev/ttyUSB0`. The number changes with the order of plugging.
    node: String,
    /// The best name to put in the config.
    path: String,
    naming: Naming,
    /// Why we could not open it, with the remedy.
    refusal: Option<String>,
}

/// How stable the path of a port is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Naming {
    /// It follows the board to any socket.
    ById,
    /// It is whatever is in one socket.
    ByPath,
    Unstable,
}

impl UsbDiscovery {
    /// `root` is the folder that holds `sys` and `dev`.
    pub fn run(root: &Path) -> Self {
        let folders = entries(&root.join("sys/bus/usb/devices"));
        let devices: Vec<_> = folders
            .iter()
            .filter_map(|folder| Some((folder, describe(folder)?)))
            .collect();
        let mut all: Vec<UsbDevice> = Vec::new();
        for (folder, device) in &devices {
            // With no serial number of its own, a by-id name leads to whichever look-alike was plugged in last.
            let twins = devices
                .iter()
                .filter(|(_, other)| other.identity() == device.identity())
                .count()
                > 1;
            // CP2102s leave the factory as 0001.
            let unique = device
                .serial
                .as_ref()
                .is_some_and(|serial| serial.len() > 4)
                && !twins;
            let mut ports: Vec<_> = ttys(folder)
                .iter()
                .map(|tty| Some(UsbPort::new(root, tty, unique)))
                .collect();
            if ports.is_empty() && device.known.is_some() {
                ports.push(None);
            }
            for port in ports {
                let stem = device
                    .known
                    .and_then(|known| known.board)
                    .map_or("board", |it| it.trim_start_matches("arduino-"));
                let numbered = (2..).map(|number| format!("{stem}{number}"));
                let name = [stem.into()]
                    .into_iter()
                    .chain(numbered)
                    .find(|name| all.iter().all(|it| it.name != *name));
                all.push(UsbDevice {
                    port,
                    name: name.unwrap_or_default(),
                    ..device.clone()
                });
            }
        }
        Self(all)
    }
}

impl UsbDevice {
    fn identity(&self) -> (u16, u16, Option<&str>) {
        (self.vendor_id, self.product_id, self.serial.as_deref())
    }
}

impl UsbPort {
    fn new(root: &Path, tty: &str, unique: bool) -> Self {
        let link = |kind: &str| {
            let folder = format!("dev/serial/{kind}");
            let leads_here =
                |link: &&PathBuf| fs::read_link(link).is_ok_and(|target| target.ends_with(tty));
            let links = entries(&root.join(&folder));
            // udev makes these names from the descriptors. One that could not be shown as it is, is of no use.
            let mut names = links
                .iter()
                .filter(leads_here)
                .filter_map(|link| link.file_name()?.to_str());
            names
                .find(|name| clean(name) == *name)
                .map(|name| format!("/{folder}/{name}"))
        };
        let node = format!("/dev/{tty}");
        let by_id = unique
            .then(|| link("by-id"))
            .flatten()
            .map(|path| (path, Naming::ById));
        let stable = by_id.or_else(|| link("by-path").map(|path| (path, Naming::ByPath)));
        let (path, naming) = stable.unwrap_or_else(|| (node.clone(), Naming::Unstable));
        Self {
            refusal: access::refusal(root, &node),
            node,
            path,
            naming,
        }
    }
}

/// `None` for an interface's folder, and for a device that was unplugged meanwhile.
fn describe(folder: &Path) -> Option<UsbDevice> {
    let text = |file: &str| {
        let text = shorten(
            &clean(&String::from_utf8_lossy(&fs::read(folder.join(file)).ok()?)),
            80,
        );
        (!text.is_empty()).then_some(text)
    };
    let id = |file| u16::from_str_radix(&text(file)?, 16).ok();
    let (vendor_id, product_id) = (id("idVendor")?, id("idProduct")?);
    Some(UsbDevice {
        socket: clean(&folder.file_name()?.to_string_lossy()),
        vendor_id,
        product_id,
        manufacturer: text("manufacturer"),
        product: text("product"),
        serial: text("serial"),
        known: known::find(vendor_id, product_id),
        port: None,
        name: String::new(),
    })
}

/// An interface's folder, like `1-1:1.0`, holds `ttyUSB0` for an adapter and `tty/ttyACM0` for a modem-class board.
fn ttys(device: &Path) -> Vec<String> {
    let name = |path: &Path| {
        path.file_name()
            .map(|name| name.to_string_lossy().into_owned())
            .unwrap_or_default()
    };
    let interfaces = entries(device)
        .into_iter()
        .filter(|folder| name(folder).contains(':'));
    let inside =
        interfaces.flat_map(|folder| [entries(&folder), entries(&folder.join("tty"))].concat());
    inside
        .map(|path| clean(&name(&path)))
        .filter(|name| name.starts_with("tty") && name != "tty")
        .collect()
}

/// One line, also without the invisible marks that reorder or hide text on a terminal.
fn clean(text: &str) -> String {
    let invisible = |c| matches!(c, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}');
    one_line(&text.replace(invisible, ""))
}
