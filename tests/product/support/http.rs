//! Reading an HTTP request, for the servers that the tests script.

use std::collections::BTreeMap;
use std::io::{self, BufRead};

/// What comes before a request's body.
pub struct RequestHead {
    /// Like `GET /page HTTP/1.1`. It is empty if the client sent nothing.
    pub line: String,
    /// The names are in lower case.
    pub headers: BTreeMap<String, String>,
}

impl RequestHead {
    pub fn read(reader: &mut dyn BufRead) -> Self {
        let mut lines = reader
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        let line = lines.next().unwrap_or_default();
        let mut headers = BTreeMap::new();
        if !line.is_empty() {
            for header in lines {
                if let Some((name, value)) = header.split_once(": ") {
                    headers.insert(name.to_lowercase(), value.into());
                }
            }
        }
        Self { line, headers }
    }

    /// The method and the path, or `None` if what came is no HTTP request.
    pub fn method_and_path(&self) -> Option<(String, String)> {
        match self.line.split(' ').collect::<Vec<_>>()[..] {
            [method, path, _version] => Some((method.into(), path.into())),
            _ => None,
        }
    }

    pub fn body_length(&self) -> usize {
        self.headers
            .get("content-length")
            .map_or(0, |length| length.parse().unwrap())
    }

    pub fn read_body(&self, reader: &mut dyn BufRead) -> io::Result<Vec<u8>> {
        let mut body = vec![0; self.body_length()];
        reader.read_exact(&mut body)?;
        Ok(body)
    }
}
