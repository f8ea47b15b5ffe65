//! Intel HEX, checked whole before any of it is used.

use ihex::{ReaderError, Record};

const AGAIN: &str = "build or download it again";

/// The flash's contents from address 0 to the last byte that the file gives, with `0xff` in the gaps.
pub fn parse(file: &[u8], flash_bytes: usize) -> Result<Vec<u8>, String> {
    let text = decode(file);
    let mut flash: Vec<Option<u8>> = Vec::new();
    // 64 bits, so that no address in a file can wrap round on a 32-bit board.
    let (mut base, mut end) = (0_u64, 0_u64);
    let (mut first_too_high, mut started, mut ended) = (None, false, false);
    for (number, line) in (1_u32..).zip(text.split(['\n', '\r'])) {
        // Old editors end a file with Ctrl-Z.
        let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\x1a');
        if line.is_empty() {
            continue;
        }
        let record = Record::from_record_string(line).map_err(|error| match error {
            ReaderError::MissingStartCode if !started => {
                format!("line {number} does not start with ':', so this is not Intel HEX; give a .hex or an .ino file")
            }
            _ if line.contains('\0') => format!("line {number} has NUL bytes; save it as UTF-8, or {AGAIN}"),
            ReaderError::ChecksumMismatch(..) => format!("line {number} has a wrong checksum; {AGAIN}"),
            error => format!("line {number} is damaged ({error}); {AGAIN}"),
        })?;
        started = true;
        match record {
            Record::Data { .. } if ended => {
                return Err(format!(
                    "line {number} has data after the end-of-file record; give one program only"
                ));
            }
            Record::Data { offset, value } => {
                for (address, byte) in (base + u64::from(offset)..).zip(value) {
                    end = end.max(address + 1);
                    if address >= flash_bytes as u64 {
                        first_too_high.get_or_insert(number);
                        continue;
                    }
                    flash.resize(flash.len().max(address as usize + 1), None);
                    if flash
                        .get_mut(address as usize)
                        .and_then(|cell| cell.replace(byte))
                        .is_some()
                    {
                        return Err(format!(
                            "line {number} overlaps an earlier line at address {address:#x}; {AGAIN}"
                        ));
                    }
                }
            }
            Record::ExtendedSegmentAddress(segment) => base = u64::from(segment) << 4,
            Record::ExtendedLinearAddress(upper) => base = u64::from(upper) << 16,
            Record::EndOfFile => ended = true,
            // An AVR always starts at address 0.
            Record::StartSegmentAddress { .. } | Record::StartLinearAddress(_) => {}
        }
    }
    if let Some(number) = first_too_high {
        return Err(format!(
            "too large from line {number} on: it needs {end} bytes of flash, and the board has {flash_bytes}; \
             use a smaller program, built for this board and without a bootloader"
        ));
    }
    if flash.is_empty() {
        return Err(format!("it is empty, with no program in it; {AGAIN}"));
    }
    if !ended {
        return Err(format!(
            "it has no end-of-file record, so it was cut short; {AGAIN}"
        ));
    }
    Ok(flash.into_iter().map(|byte| byte.unwrap_or(0xff)).collect())
}

/// The text without its byte order mark, and with one character for each line's end.
fn decode(file: &[u8]) -> String {
    let ascii: Vec<u8> = match file {
        [0xef, 0xbb, 0xbf, rest @ ..] => rest.into(),
        // UTF-16, as PowerShell's `>` writes it.
        [0xff, 0xfe, rest @ ..] | [0xfe, 0xff, rest @ ..] => {
            rest.iter().copied().filter(|&byte| byte != 0).collect()
        }
        _ => file.into(),
    };
    String::from_utf8_lossy(&ascii).replace("\r\n", "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = ":02000000AB0C47";
    const SECOND: &str = ":01000400EE0D";
    const END: &str = ":00000001FF";

    #[test]
    fn a_file_is_read_however_it_was_saved() {
        let plain = format!("{FIRST}\n{SECOND}\n{END}\n");
        let utf16: Vec<u8> = format!("\u{feff}{plain}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for file in [
            plain.clone().into_bytes(),
            plain.to_lowercase().into(),
            plain.replace('\n', "\r").into(),
            format!("\u{feff}{FIRST}\r\n\r\n  {SECOND} \t\r\n{END}\r\n\x1a").into(),
            format!("{SECOND}\n:0400000300000000F9\n{FIRST}\n{END}").into(),
            utf16,
        ] {
            assert_eq!(
                parse(&file, 5),
                Ok(vec![0xab, 0x0c, 0xff, 0xff, 0xee]),
                "{file:?}"
            );
        }
    }

    #[test]
    fn both_kinds_of_extended_address_move_the_data() {
        for extension in [":020000021000EC", ":020000040001F9"] {
            let flash = parse(format!("{extension}\n{FIRST}\n{END}").as_bytes(), 0x2_0000).unwrap();
            assert_eq!(flash[0xffff..], [0xff, 0xab, 0x0c]);
        }
    }

    #[test]
    fn a_bad_file_is_refused_with_its_line_and_cause() {
        for (file, expected) in [
            (
                format!("{FIRST}\r\n\r\n:01000400EE0E\r\n{END}"),
                "line 3 has a wrong checksum",
            ),
            (
                format!("{FIRST}\n:01000400E"),
                "line 2 is damaged (too short)",
            ),
            (
                format!("{FIRST}\n:01000400é0D\n{END}"),
                "line 2 is damaged (invalid characters",
            ),
            (
                format!("{FIRST}\n:01000100EE10\n{END}"),
                "line 2 overlaps an earlier line at address 0x1",
            ),
            (
                format!("{FIRST}\n{END}\n{SECOND}"),
                "line 3 has data after the end",
            ),
            (
                format!("{FIRST}\n{SECOND}\n{END}"),
                "from line 2 on: it needs 5 bytes of flash, and the board has 4",
            ),
            (
                format!(":02000004FFFFFC\n:02FFFF00AB0C49\n{END}"),
                "it needs 4294967297 bytes",
            ),
            (FIRST.into(), "cut short"),
            (END.into(), "empty"),
            (String::new(), "empty"),
            ("\x7fELF\x01\0".into(), "not Intel HEX"),
        ] {
            let flaw = parse(file.as_bytes(), 4).unwrap_err();
            assert!(flaw.contains(expected), "{flaw}");
        }
    }
}
