//! What was found, as text and as JSON.

use std::fmt;

use serde_json::{Value as Json, json};

use super::{Naming, UsbDevice, UsbDiscovery, UsbPort};

/// A serial port on USB, which may be a microcontroller.
pub struct UsbBoard {
    /// What it seems to be, in words.
    pub title: String,
    /// The name of its board file, if the USB ids tell which.
    pub board: Option<&'static str>,
    /// The best name for the port in a config.
    pub port: String,
}

impl UsbDiscovery {
    /// The devices that have a serial port.
    pub fn boards(&self) -> Vec<UsbBoard> {
        let board = |found: &UsbDevice| {
            Some(UsbBoard {
                title: found.likely(),
                board: found.board(),
                port: found.port.as_ref()?.path.clone(),
            })
        };
        self.0.iter().filter_map(board).collect()
    }

    /// An array, with an entry for each port.
    pub fn to_json(&self) -> Json {
        let entry = |found: &UsbDevice| {
            let port = found.port.as_ref();
            json!({
                "id": found.id(),
                "socket": found.socket,
                "manufacturer": found.manufacturer,
                "product": found.product,
                "serial": found.serial,
                "likely": found.likely(),
                "board": found.board(),
                "device": port.map(|port| &port.node),
                "port": port.map(|port| &port.path),
                "problem": found.problem(),
                "config": port.map(|port| found.snippet(port)),
            })
        };
        self.0.iter().map(entry).collect()
    }
}

impl fmt::Display for UsbDiscovery {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.0.is_empty() {
            return writeln!(
                out,
                "No USB serial device is plugged in. Try another cable: some carry only power."
            );
        }
        for (index, found) in self.0.iter().enumerate() {
            let node = found
                .port
                .as_ref()
                .map_or(String::new(), |port| format!(", {}", port.node));
            let gap = if index == 0 { "" } else { "\n" };
            writeln!(
                out,
                "{gap}{} ({}, socket {}{node})",
                found.likely(),
                found.id(),
                found.socket
            )?;
            let descriptors = [
                ("manufacturer", &found.manufacturer),
                ("product", &found.product),
                ("serial", &found.serial),
            ];
            for (label, text) in descriptors {
                if let Some(text) = text {
                    writeln!(out, "  {label}: {}", in_quotes(text))?;
                }
            }
            if let Some(problem) = found.problem() {
                writeln!(out, "  problem: {problem}")?;
            }
            if let Some(port) = &found.port {
                write!(out, "\n{}", found.snippet(port))?;
            }
        }
        Ok(())
    }
}

impl UsbDevice {
    fn id(&self) -> String {
        format!("{:04x}:{:04x}", self.vendor_id, self.product_id)
    }

    fn board(&self) -> Option<&'static str> {
        self.known?.board
    }

    fn likely(&self) -> String {
        let title = self.known.map_or("USB serial device", |known| known.title);
        if self.board().is_some() {
            title.into()
        } else {
            format!("{title}, unknown board")
        }
    }

    fn problem(&self) -> Option<&str> {
        match &self.port {
            Some(port) => port.refusal.as_deref(),
            None if self.board() == Some("pico") => {
                Some("it has no serial port; load a sketch onto it")
            }
            None => Some(
                "it has no serial port; load its kernel driver, and check that brltty has not taken it",
            ),
        }
    }

    /// Only the path comes from the device. An unknown board is left out: a wrong guess would drive other pins.
    fn snippet(&self, port: &UsbPort) -> String {
        let board = match self.board() {
            Some(board) => format!("board = \"{board}\""),
            None => {
                "# Add the board, like board = \"arduino-nano\"; or arduino-uno, arduino-mega, esp32 or pico.".into()
            }
        };
        let note = match port.naming {
            Naming::ById => "",
            Naming::ByPath => "# This names the USB socket, so keep the board in it.\n",
            Naming::Unstable => {
                "# There is no stable name for it here. This one can pass to another board.\n"
            }
        };
        format!(
            "[peripherals.{}]\n{board}\n{note}port = {}\n",
            self.name,
            in_quotes(&port.path)
        )
    }
}

/// JSON's escapes are TOML's too.
fn in_quotes(text: &str) -> String {
    Json::from(text).to_string()
}
