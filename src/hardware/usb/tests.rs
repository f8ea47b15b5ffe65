use std::os::unix::fs::{PermissionsExt, symlink};

use tempfile::TempDir;

use super::*;
use crate::config::{Document, Home};
use crate::hardware::boards::Board;

struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn node(&self, name: &str) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// Laid out as the kernel does it: the bus's folder links to devices and to their interfaces.
    fn plug(&self, socket: &str, id: &str, tty: Option<&str>, descriptors: &[(&str, &[u8])]) {
        let (vendor, product) = id.split_once(':').unwrap();
        let (device, interface) = (
            format!("sys/devices/usb1/{socket}"),
            format!("{socket}:1.0"),
        );
        for (file, text) in [
            ("idVendor", vendor.as_bytes()),
            ("idProduct", product.as_bytes()),
        ]
        .iter()
        .chain(descriptors)
        {
            fs::write(
                self.node(&format!("{device}/{file}")),
                [text, &b"\n"[..]].concat(),
            )
            .unwrap();
        }
        self.node(&format!("{device}/{interface}/uevent"));
        for (name, target) in [
            (socket, device.clone()),
            (&interface, format!("{device}/{interface}")),
        ] {
            symlink(
                self.node(&target),
                self.node(&format!("sys/bus/usb/devices/{name}")),
            )
            .unwrap();
        }
        if let Some(tty) = tty {
            let inside = if tty.starts_with("ttyACM") {
                format!("tty/{tty}")
            } else {
                format!("{tty}/tty/{tty}")
            };
            self.node(&format!("{device}/{interface}/{inside}/dev"));
            fs::write(self.node(&format!("dev/{tty}")), "").unwrap();
        }
    }

    fn link(&self, name: &str, tty: &str) {
        symlink(
            format!("../../{tty}"),
            self.node(&format!("dev/serial/{name}")),
        )
        .unwrap();
    }

    fn discover(&self) -> UsbDiscovery {
        UsbDiscovery::run(self.0.path())
    }
}

/// Each section of all the snippets pasted together, as its name, its keys and its port.
fn pasted(discovery: &UsbDiscovery) -> Vec<(String, String, String)> {
    let json = discovery.to_json();
    let text: String = json
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|entry| entry["config"].as_str())
        .collect();
    let document = Document::parse("pasted", &text).unwrap();
    assert_eq!(document.root().keys().collect::<Vec<_>>(), ["peripherals"]);
    let peripherals = document.root().section("peripherals").unwrap();
    let summary = |name: &str| {
        let keys = peripherals.section(name).unwrap();
        (
            name.into(),
            keys.keys().collect::<Vec<_>>().join(" "),
            keys.text("port").unwrap().unwrap().into(),
        )
    };
    peripherals.keys().map(summary).collect()
}

#[test]
fn an_uno_is_named_by_its_id_and_other_devices_are_left_out() {
    let machine = Machine::new();
    machine.plug("1-1", "046d:c31c", None, &[("product", b"Keyboard")]);
    machine.plug(
        "1-2",
        "2341:0043",
        Some("ttyACM1"),
        &[("manufacturer", b"Arduino"), ("serial", b"95530343")],
    );
    machine.link("by-id/usb-Arduino_0043_95530343-if00", "ttyACM1");
    machine.link("by-id/usb-Another-if00", "ttyACM11");
    machine.link("by-path/platform-usb-0:2:1.0", "ttyACM1");
    let text = r#"Arduino Uno (2341:0043, socket 1-2, /dev/ttyACM1)
  manufacturer: "Arduino"
  serial: "95530343"

[peripherals.uno]
board = "arduino-uno"
port = "/dev/serial/by-id/usb-Arduino_0043_95530343-if00"
"#;
    assert_eq!(machine.discover().to_string(), text);
}

#[test]
fn look_alikes_are_listed_by_path_with_no_board() {
    for (id, descriptors) in [
        ("1a86:7523", &[][..]),
        ("0403:6001", &[("serial", &b"A50285BI"[..])]),
    ] {
        let machine = Machine::new();
        for (socket, tty) in [("1-1", "ttyUSB1"), ("1-2", "ttyUSB0")] {
            machine.plug(socket, id, Some(tty), descriptors);
            machine.link(&format!("by-path/usb-{socket}-port0"), tty);
        }
        machine.link("by-id/usb-Serial-if00-port0", "ttyUSB1");
        let discovery = machine.discover();
        let entry = |name: &str, socket| {
            (
                name.into(),
                "port".into(),
                format!("/dev/serial/by-path/usb-{socket}-port0"),
            )
        };
        assert_eq!(
            pasted(&discovery),
            [entry("board", "1-1"), entry("board2", "1-2")]
        );
        assert_eq!(
            discovery
                .to_string()
                .matches("USB serial adapter, unknown board")
                .count(),
            2
        );
    }
}

#[test]
fn descriptors_stay_text() {
    let machine = Machine::new();
    let product = [
        "Uno\"\n[devices.pump]\n\x1b[2J\u{9b}\u{202e}".as_bytes(),
        &[0xff],
        &[b'x'; 500],
    ]
    .concat();
    machine.plug(
        "1-1",
        "2341:0043",
        Some("ttyACM0"),
        &[("product", &product), ("serial", b"12345")],
    );
    machine.link("by-id/usb-\"\\ #x", "ttyACM0");
    machine.plug("1-2", "2341:0043", Some("ttyACM1"), &[("serial", b"67890")]);
    machine.link("by-id/usb-\x1b[2J\nx", "ttyACM1");
    let discovery = machine.discover();
    let entry = |name: &str, port: &str| (name.into(), "board port".into(), port.into());
    assert_eq!(
        pasted(&discovery),
        [
            entry("uno", "/dev/serial/by-id/usb-\"\\ #x"),
            entry("uno2", "/dev/ttyACM1")
        ]
    );
    let text = discovery.to_string();
    assert!(
        text.contains("product: \"Uno\\\" [devices.pump] [2J \u{fffd}xxx"),
        "{text}"
    );
    assert!(
        text.lines()
            .all(|line| line.len() < 120 && !line.contains(char::is_control)),
        "{text}"
    );
    assert!(text.contains("# There is no stable name"));
}

#[test]
fn what_stands_in_the_way_is_named() {
    let machine = Machine::new();
    assert!(
        machine
            .discover()
            .to_string()
            .starts_with("No USB serial device")
    );
    machine.plug("1-1", "1a86:7523", None, &[]);
    machine.plug("1-2", "1234:5678", Some("ttyACM0"), &[]);
    fs::remove_file(machine.node("dev/ttyACM0")).unwrap();
    let json = machine.discover().to_json();
    assert!(
        json[0]["problem"]
            .as_str()
            .unwrap()
            .contains("kernel driver")
            && json[0]["config"].is_null()
    );
    assert!(
        json[1]["problem"]
            .as_str()
            .unwrap()
            .contains("/dev/ttyACM0 is missing")
    );
}

#[test]
fn a_port_is_said_to_be_refused_only_if_it_would_be() {
    let machine = Machine::new();
    let port = machine.node("dev/ttyUSB0");
    fs::write(&port, "").unwrap();
    fs::set_permissions(&port, fs::Permissions::from_mode(0o060)).unwrap();
    // Root is refused nothing, and any other owner is refused by this mode.
    let opens = fs::File::options()
        .read(true)
        .write(true)
        .open(&port)
        .is_ok();
    assert_eq!(
        access::refusal(machine.0.path(), "/dev/ttyUSB0").is_none(),
        opens
    );
}

#[test]
fn every_likely_board_has_a_file() {
    let home = Home::find(Some("/".into())).unwrap();
    for name in known::KNOWN.iter().filter_map(|known| known.board) {
        assert!(
            Board::named(name, &home).unwrap().is_microcontroller,
            "{name}"
        );
    }
}
