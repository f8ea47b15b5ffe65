//! What USB ids say about a board. Arduino's are from the `boards.txt` of its AVR core.

/// A board or a serial adapter that is recognised by its USB ids.
pub struct KnownUsbDevice {
    vendor_id: u16,
    product_ids: &'static [u16],
    pub title: &'static str,
    /// Its board file. An adapter chip has none: it is soldered to Unos, Nanos, Megas and ESP32s alike.
    pub board: Option<&'static str>,
}

const fn known(
    vendor_id: u16,
    product_ids: &'static [u16],
    title: &'static str,
    board: Option<&'static str>,
) -> KnownUsbDevice {
    KnownUsbDevice {
        vendor_id,
        product_ids,
        title,
        board,
    }
}

pub static KNOWN: [KnownUsbDevice; 11] = [
    known(
        0x2341,
        &[0x0001, 0x0043, 0x006a, 0x0243],
        "Arduino Uno",
        Some("arduino-uno"),
    ),
    known(0x2a03, &[0x0043], "Arduino Uno", Some("arduino-uno")),
    known(
        0x2341,
        &[0x0010, 0x0042, 0x0210, 0x0242],
        "Arduino Mega 2560",
        Some("arduino-mega"),
    ),
    known(
        0x2a03,
        &[0x0010, 0x0042],
        "Arduino Mega 2560",
        Some("arduino-mega"),
    ),
    known(0x2e8a, &[0x0005, 0x000a], "Raspberry Pi Pico", Some("pico")),
    known(
        0x2e8a,
        &[0x0003],
        "Raspberry Pi Pico in BOOTSEL mode",
        Some("pico"),
    ),
    known(
        0x1a86,
        &[0x5523, 0x7522, 0x7523],
        "CH340 USB serial adapter",
        None,
    ),
    known(
        0x1a86,
        &[0x55d3, 0x55d4],
        "CH343 or CH9102 USB serial adapter",
        None,
    ),
    known(
        0x0403,
        &[0x6001, 0x6010, 0x6011, 0x6014, 0x6015],
        "FTDI USB serial adapter",
        None,
    ),
    known(0x10c4, &[0xea60], "CP210x USB serial adapter", None),
    known(0x067b, &[0x2303], "PL2303 USB serial adapter", None),
];

pub fn find(vendor_id: u16, product_id: u16) -> Option<&'static KnownUsbDevice> {
    KNOWN
        .iter()
        .find(|known| known.vendor_id == vendor_id && known.product_ids.contains(&product_id))
}
