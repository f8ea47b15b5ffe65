//! JSON from outside. Parsed, an object of seven bytes takes seven hundred, so a limit on bytes alone protects no memory.

use std::io;

use serde_json::{Error, Value as Json};

/// A parsed value takes about 70 bytes.
const MOST_VALUES: usize = 300_000;
const MOST_IN_A_MESSAGE: usize = 20_000;
/// An object takes as much memory as this many values.
const OBJECT: usize = 10;

/// For the answer of a service that Pinward has asked, which may hold vectors.
pub fn parse_json(bytes: &[u8]) -> Result<Json, Error> {
    parse_up_to(bytes, MOST_VALUES, "it is over the limit of 300,000 values")
}

/// For what comes unasked, from anyone who can reach the broker or the gateway.
pub fn parse_message(bytes: &[u8]) -> Result<Json, Error> {
    parse_up_to(
        bytes,
        MOST_IN_A_MESSAGE,
        "it is over the limit of 20,000 values",
    )
}

/// Refuses what would take too much memory, before it takes any. serde_json itself refuses nesting past 127 levels.
fn parse_up_to(bytes: &[u8], most: usize, refusal: &'static str) -> Result<Json, Error> {
    let (mut values, mut in_text, mut escaped) = (0, false, false);
    for byte in bytes {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_text = !in_text,
            _ if in_text => {}
            b'{' => values += OBJECT,
            b'[' | b',' => values += 1,
            _ => {}
        }
    }
    if values > most {
        return Err(Error::io(io::Error::other(refusal)));
    }
    serde_json::from_slice(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn structure_counts_and_text_does_not() {
        let crowd = format!("[{}{{}}]", "{\"a\":0},".repeat(30_000));
        assert!(
            parse_json(crowd.as_bytes())
                .unwrap_err()
                .to_string()
                .contains("limit")
        );
        let quoted = serde_json::json!(["\\", crowd]);
        assert_eq!(parse_json(quoted.to_string().as_bytes()).unwrap(), quoted);
        let nested = |depth| parse_json(("[".repeat(depth) + &"]".repeat(depth)).as_bytes());
        assert!(nested(127).is_ok() && nested(128).is_err());
    }
}
