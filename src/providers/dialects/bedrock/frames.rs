//! AWS's binary event stream. A frame is two lengths, their checksum, the headers, the payload, and a checksum of it all.

use std::io::BufRead;

use serde_json::{Value as Json, json};

use crate::base::json::parse_json;
use crate::providers::{Malformation, ProviderError};

const PRELUDE: usize = 12;
const LARGEST_FRAME: usize = 1024 * 1024;

/// CRC-32 as in gzip, bit by bit: frames are small, and a table is 1 kB.
pub fn checksum(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| (crc >> 1) ^ (0xEDB8_8320 * (crc & 1));
    !bytes
        .iter()
        .fold(!0, |crc, byte| (0..8).fold(crc ^ u32::from(*byte), shift))
}

/// What stands before the checksum at the end, if that is right.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (content, sum) = bytes.split_last_chunk()?;
    (checksum(content) == u32::from_be_bytes(*sum)).then_some(content)
}

fn lengths(prelude: &[u8]) -> Option<(usize, usize)> {
    let (whole, headers) = checked(prelude)?.split_first_chunk()?;
    let [whole, headers] =
        [*whole, *headers.first_chunk()?].map(|length| u32::from_be_bytes(length) as usize);
    (PRELUDE..=LARGEST_FRAME)
        .contains(&whole)
        .then_some((whole, headers))
}

fn read_headers(mut rest: &[u8]) -> Option<Json> {
    let mut headers = json!({});
    while let Some((length, after)) = rest.split_first() {
        let (name, after) = after.split_at_checked(usize::from(*length))?;
        let (length, after) = match after.split_first()? {
            // Bytes and text.
            (6 | 7, after) => after
                .split_first_chunk()
                .map(|(length, after)| (u16::from_be_bytes(*length), after))?,
            // True, false, four sizes of integer, the two above, a time and a UUID.
            (kind, after) => (
                *[0, 0, 1, 2, 4, 8, 0, 0, 8, 16].get(usize::from(*kind))?,
                after,
            ),
        };
        let (value, after) = after.split_at_checked(length.into())?;
        headers[&*String::from_utf8_lossy(name)] = String::from_utf8_lossy(value).into();
        rest = after;
    }
    Some(headers)
}

fn as_event(frame: &[u8], headers_length: usize) -> Option<Json> {
    let (headers, payload) = checked(frame)?
        .get(PRELUDE..)?
        .split_at_checked(headers_length)?;
    let (headers, payload) = (read_headers(headers)?, parse_json(payload));
    let Some(kind) = headers[":exception-type"]
        .as_str()
        .or(headers[":error-code"].as_str())
    else {
        return Some(json!({headers[":event-type"].as_str()?: payload.ok()?}));
    };
    // The status that the same fault has before a stream begins.
    let code = match kind.to_lowercase().as_str() {
        "throttlingexception" => 429,
        "validationexception" => 400,
        _ => 500,
    };
    let payload = payload.unwrap_or_default();
    let message = payload["message"]
        .as_str()
        .or(headers[":error-message"].as_str())
        .unwrap_or(kind);
    Some(json!({"error": {"code": code, "message": message}}))
}

/// The next event as `{"its type": payload}` or `{"error": ...}`, and `None` at the end.
pub fn next(stream: &mut dyn BufRead) -> Result<Option<Json>, ProviderError> {
    if stream.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let damaged = || ProviderError::Malformed(Malformation::DamagedStream);
    let mut frame = vec![0; PRELUDE];
    stream.read_exact(&mut frame)?;
    let (whole, headers) = lengths(&frame).ok_or_else(damaged)?;
    frame.resize(whole, 0);
    stream.read_exact(frame.get_mut(PRELUDE..).unwrap_or_default())?;
    as_event(&frame, headers).map(Some).ok_or_else(damaged)
}
