//! What both ends of the Model Context Protocol share: revisions, error codes and the framing on a pipe.

use std::io::{self, BufRead, Read};

use serde_json::{Value as Json, json};

/// The newest revision. It has no handshake: every request names it.
pub const CURRENT: &str = "2026-07-28";
/// The revisions that begin with `initialize`, newest first.
pub const OLDER: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

pub const UNKNOWN_METHOD: i64 = -32601;
pub const UNSUPPORTED_VERSION: i64 = -32022;

/// In bytes. A message is held in memory several times over once it is parsed.
pub const LARGEST_MESSAGE: usize = 2 * 1024 * 1024;

/// How Pinward names itself to the other end.
pub fn identity() -> Json {
    json!({"name": "pinward", "version": env!("CARGO_PKG_VERSION")})
}

/// The answer to the request `id`.
pub fn response(id: &Json, result: Result<Json, Json>) -> Json {
    match result {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
    }
}

pub fn error(code: i64, message: &str) -> Json {
    json!({"code": code, "message": message})
}

/// One line from a pipe, which holds one message.
pub enum Line {
    Whole(Vec<u8>),
    /// Its beginning. The rest has been skipped.
    TooLong(Vec<u8>),
}

/// Reads a line of up to `most` bytes. `None` at the end of the stream.
pub fn read_line(stream: &mut dyn BufRead, most: usize) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    let length = Read::take(&mut *stream, most as u64).read_until(b'\n', &mut line)?;
    if length == 0 {
        return Ok(None);
    }
    if length == most && !line.ends_with(b"\n") {
        stream.skip_until(b'\n')?;
        return Ok(Some(Line::TooLong(line)));
    }
    Ok(Some(Line::Whole(line)))
}
