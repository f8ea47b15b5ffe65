//! Pinward's own firmware for the ATmega328P, as it is kept inside this binary.
//!
//! Its HEX file's digits are packed into bytes at compile time, which halves their size. The records stay whole, so the
//! firmware passes the same checks as any other file.

use crate::base::text::hex;

const HEX_FILE: &str = include_str!("../../../firmware/atmega328p.hex");
/// A record has its length, two bytes of address, its type and its checksum besides its data.
const RECORD_OVERHEAD: usize = 5;

static RECORDS: [u8; count_digits(HEX_FILE.as_bytes()) / 2] = pack(HEX_FILE.as_bytes());

const fn count_digits(mut text: &[u8]) -> usize {
    let mut count = 0;
    while let [letter, rest @ ..] = text {
        if letter.is_ascii_hexdigit() {
            count += 1;
        }
        text = rest;
    }
    count
}

const fn pack<const N: usize>(mut text: &[u8]) -> [u8; N] {
    let (mut bytes, mut digits) = ([0; N], 0);
    while let [letter, rest @ ..] = text {
        if let Some(digit) = (*letter as char).to_digit(16) {
            bytes[digits / 2] = bytes[digits / 2] << 4 | digit as u8;
            digits += 1;
        }
        text = rest;
    }
    bytes
}

/// The firmware as Intel HEX.
pub fn hex_file() -> String {
    let (mut text, mut rest) = (String::new(), RECORDS.as_slice());
    while let Some(&length) = rest.first()
        && let Some((record, after)) = rest.split_at_checked(usize::from(length) + RECORD_OVERHEAD)
    {
        text += &format!(":{}\n", hex(record));
        rest = after;
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn unpacking_gives_the_file_back() {
        assert!(
            super::hex_file()
                .to_uppercase()
                .lines()
                .eq(super::HEX_FILE.lines())
        );
    }
}
