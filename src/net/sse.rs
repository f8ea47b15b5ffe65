//! Server-sent events.

use std::io::{self, BufRead, Read};

const LARGEST_EVENT: usize = 1024 * 1024;

/// The data of the next event, or `None` at the end of the stream. Other fields are skipped. A comment between events is
/// given as empty data, so that the caller can tell a stream that only keeps itself alive.
pub fn next_data(stream: &mut dyn BufRead) -> io::Result<Option<String>> {
    let mut data: Option<Vec<u8>> = None;
    loop {
        let mut line = Vec::new();
        let room = LARGEST_EVENT.saturating_sub(data.as_ref().map_or(0, Vec::len));
        let length = Read::take(&mut *stream, room as u64).read_until(b'\n', &mut line)?;
        if length == room {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "an event is over the limit of 1 MiB",
            ));
        }
        let line = line.trim_ascii_end();
        if let Some(more) = line.strip_prefix(b"data:") {
            let data = data.get_or_insert_default();
            data.extend(more.trim_ascii_start());
            data.push(b'\n');
        } else if length > 0 && data.is_none() && (line.is_empty() || line.starts_with(b":")) {
            return Ok(Some(String::new()));
        } else if length == 0 || line.is_empty() && data.is_some() {
            return Ok(data.map(|data| String::from_utf8_lossy(data.trim_ascii_end()).into()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_read_whatever_the_chunks_and_line_ends() {
        let text = ": ping\r\n\r\nevent: a\r\ndata: 21°\r\ndata:C\r\n\r\n\ndata: last";
        let mut stream = io::BufReader::with_capacity(1, text.as_bytes());
        let events: Vec<String> = std::iter::from_fn(|| next_data(&mut stream).unwrap())
            .filter(|data| !data.is_empty())
            .collect();
        assert_eq!(events, ["21°\nC", "last"]);
    }

    #[test]
    fn an_endless_line_is_an_error() {
        assert!(next_data(&mut io::BufReader::new(io::repeat(b'x'))).is_err());
    }
}
