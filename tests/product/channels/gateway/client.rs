//! HTTP by hand, so that a test can also say what no library would.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use crate::support::*;

/// An HTTP client of the gateway, which opens a connection for each request.
#[derive(Clone)]
pub struct Client {
    address: String,
    headers: Vec<(String, String)>,
}

/// A response whose head has been read.
pub struct Response {
    pub status: u16,
    /// In lower case.
    pub head: String,
    reader: BufReader<TcpStream>,
}

impl Client {
    pub fn new(url: &str) -> Self {
        let address = url.trim_start_matches("http://").to_string();
        Self {
            headers: vec![("Host".into(), address.clone())],
            address,
        }
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.retain(|(other, _)| other != name);
        client.headers.push((name.into(), value.into()));
        client
    }

    pub fn with_token(&self, token: &str) -> Self {
        self.with("Authorization", &format!("Bearer {token}"))
    }

    pub fn connect(&self) -> TcpStream {
        let socket = TcpStream::connect(&self.address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket
    }

    /// Sends a request, and does not wait for the response.
    pub fn begin(&self, method: &str, path: &str, body: &str) -> TcpStream {
        let mut headers: String = self
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        if !headers.contains("Transfer-Encoding") && !headers.contains("Content-Length") {
            headers += &format!("Content-Length: {}\r\n", body.len());
        }
        let mut socket = self.connect();
        socket
            .write_all(format!("{method} {path} HTTP/1.1\r\n{headers}\r\n{body}").as_bytes())
            .unwrap();
        socket
    }

    pub fn send(&self, method: &str, path: &str, body: &str) -> Response {
        Response::read(self.begin(method, path, body))
    }

    pub fn get(&self, path: &str) -> Response {
        self.send("GET", path, "")
    }

    pub fn post(&self, path: &str, body: Json) -> Response {
        self.send("POST", path, &body.to_string())
    }

    pub fn say(&self, message: &str) -> Response {
        self.post("/webhook", json!({"message": message}))
    }
}

impl Response {
    pub fn read(socket: TcpStream) -> Self {
        let (mut reader, mut head) = (BufReader::new(socket), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert!(
                reader.read_line(&mut head).unwrap() > 0,
                "the connection ended after {head:?}"
            );
        }
        Self {
            status: head.split(' ').nth(1).unwrap().parse().unwrap(),
            head: head.to_lowercase(),
            reader,
        }
    }

    pub fn body(mut self) -> String {
        let length = self
            .head
            .split("content-length:")
            .nth(1)
            .unwrap()
            .lines()
            .next()
            .unwrap();
        let mut body = vec![0; length.trim().parse().unwrap()];
        self.reader.read_exact(&mut body).unwrap();
        String::from_utf8(body).unwrap()
    }

    /// Asserts the status, and returns the body.
    #[track_caller]
    pub fn is(self, wanted: u16) -> Json {
        let (status, body) = (self.status, self.body());
        assert_eq!(status, wanted, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    /// The next event of a stream that holds `text`, or `None` at its end.
    pub fn event(&mut self, text: &str) -> Option<Json> {
        let mut lines = self
            .reader
            .by_ref()
            .lines()
            .map(Result::unwrap)
            .take_while(|line| line != "0");
        let line = lines.find(|line| line.starts_with("data: ") && line.contains(text))?;
        Some(serde_json::from_str(line.trim_start_matches("data: ")).unwrap())
    }
}
