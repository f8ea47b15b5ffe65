//! What the services that speak in lines have in common: where the server is, and a connection to it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::civil::Date;
use ring::digest::{SHA256, digest};

use super::ChatError;
use crate::base::secrets::register;
use crate::base::text::hex;
use crate::config::{ConfigError, Home, Secret, Section};
use crate::net::address::Address;
use crate::net::stream::{Stream, is_silence};

/// In bytes. IMAP lists all that a search has found on one line.
const LONGEST_LINE: usize = 256 * 1024;

pub struct LineServer {
    pub address: Address,
    port: u16,
    /// Whether TLS starts with the first byte.
    pub is_secure: bool,
    ca_file: Option<PathBuf>,
}

impl LineServer {
    /// `schemes` are the one with TLS and the one without, and `ports` are their usual ones.
    pub fn read(
        keys: &Section,
        home: &Home,
        key: &str,
        schemes: [&str; 2],
        ports: [u16; 2],
    ) -> Result<Self, ConfigError> {
        let ([secure, plain], [secure_port, plain_port]) = (schemes, ports);
        let example = format!("{secure}://{plain}.example.org");
        let address = keys.parsed(key, |url| Address::parse(url, &schemes, &example))?;
        let address = address
            .ok_or_else(|| keys.error(key, format!("is missing; add one like \"{example}\"")))?;
        if address.user.is_some() || address.password.is_some() || !address.path.is_empty() {
            return Err(keys.error(
                key,
                "takes a host and a port alone; the rest has keys of its own",
            ));
        }
        let (is_secure, ca_file) = (
            address.scheme == secure,
            keys.text("ca_file")?.map(|path| home.file(path)),
        );
        let port = address
            .port
            .unwrap_or(if is_secure { secure_port } else { plain_port });
        Ok(Self {
            address,
            port,
            is_secure,
            ca_file,
        })
    }

    /// Only a server on this machine may do without, and then only if no `ca_file` shows that TLS is wanted.
    pub fn needs_starttls(&self) -> bool {
        let host = self.address.host.trim_matches(['[', ']']);
        let is_here = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        !self.is_secure && (!is_here || self.ca_file.is_some())
    }

    pub fn connect(&self) -> Result<LineConnection, ChatError> {
        let stream = Stream::connect(&self.address.host, self.port).map_err(|error| {
            ChatError::Temporary(format!(
                "{} cannot be reached ({error}); check the network",
                self.address
            ))
        })?;
        let link = LineConnection::over(stream);
        if self.is_secure {
            self.secure(&link)
        } else {
            Ok(link)
        }
    }

    /// What `plain` has read ahead stays behind, so that nobody on the way can slip a line into the secure session.
    pub fn secure(&self, plain: &LineConnection) -> Result<LineConnection, ChatError> {
        let stream = plain
            .stream()
            .secure(&self.address.host, self.ca_file.as_deref());
        stream
            .map(LineConnection::over)
            .map_err(|error| ChatError::Temporary(format!("{}: {error}", self.address)))
    }
}

pub struct LineConnection {
    reader: BufReader<Stream>,
    /// The start of a line that a silence has interrupted.
    begun: Vec<u8>,
    /// In bytes.
    pub longest_line: usize,
}

fn broken(error: io::Error) -> ChatError {
    ChatError::Temporary(match is_silence(&error) {
        true => {
            "the server does not answer; check the network, and whether that port wants TLS".into()
        }
        false => format!("the connection broke ({error})"),
    })
}

pub fn write(mut stream: Stream, text: &str) -> Result<(), ChatError> {
    stream.write_all(text.as_bytes()).map_err(broken)
}

impl LineConnection {
    fn over(stream: Stream) -> Self {
        Self {
            reader: BufReader::new(stream),
            begun: Vec::new(),
            longest_line: LONGEST_LINE,
        }
    }

    pub fn stream(&self) -> Stream {
        self.reader.get_ref().clone()
    }

    pub fn say(&self, line: &str) -> Result<(), ChatError> {
        write(self.stream(), &format!("{line}\r\n"))
    }

    /// The next line without its end, or `None` after a silence of `patience`.
    pub fn line_within(&mut self, patience: Duration) -> Result<Option<String>, ChatError> {
        self.reader
            .get_ref()
            .set_timeout(patience)
            .map_err(broken)?;
        let room = self.longest_line.saturating_sub(self.begun.len()) as u64;
        match (&mut self.reader)
            .take(room)
            .read_until(b'\n', &mut self.begun)
        {
            Ok(_) if self.begun.ends_with(b"\n") => {
                let line = std::mem::take(&mut self.begun);
                Ok(Some(
                    String::from_utf8_lossy(&line)
                        .trim_end_matches(['\r', '\n'])
                        .into(),
                ))
            }
            Ok(_) if self.begun.len() >= self.longest_line => Err(ChatError::Temporary(format!(
                "the server sent a line of over {} KiB; check its URL",
                self.longest_line / 1024
            ))),
            Err(error) if is_silence(&error) => Ok(None),
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(broken(error)),
            _ => Err(ChatError::Temporary(
                "the server closed the connection".into(),
            )),
        }
    }

    pub fn line(&mut self, patience: Duration) -> Result<String, ChatError> {
        self.line_within(patience)?
            .ok_or_else(|| broken(io::ErrorKind::TimedOut.into()))
    }

    pub fn bytes(&mut self, count: usize) -> Result<Vec<u8>, ChatError> {
        let mut bytes = vec![0; count];
        self.reader
            .read_exact(&mut bytes)
            .map(|()| bytes)
            .map_err(broken)
    }
}

/// A value that goes into a line as it is.
pub fn setting<'a>(keys: &Section<'a>, key: &str) -> Result<Option<&'a str>, ConfigError> {
    match keys.text(key)? {
        Some(text) if text.contains(char::is_control) => Err(keys.error(
            key,
            "has a line break or another control character; take it out",
        )),
        text => Ok(text.filter(|text| !text.is_empty())),
    }
}

pub struct AccountLogin {
    pub user: String,
    pub password: Secret,
}

impl AccountLogin {
    /// The response of SASL PLAIN.
    pub fn plain(&self) -> String {
        encoded_secret(&format!("\0{}\0{}", self.user, self.password.expose()))
    }
}

/// Base64, which a server may repeat in an error.
pub fn encoded_secret(text: &str) -> String {
    let encoded = BASE64_STANDARD.encode(text);
    register(&encoded);
    encoded
}

/// A message's id, from what tells it apart.
pub fn fingerprint(text: &str) -> String {
    hex(digest(&SHA256, text.as_bytes())
        .as_ref()
        .get(..12)
        .unwrap_or_default())
}

/// The seconds from 1970 to a time in UTC.
pub fn unix_time_of([year, month, day, hour, minute, second]: [i16; 6]) -> Option<i64> {
    let date = Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    let midnight = date.duration_since(Date::new(1970, 1, 1).ok()?).as_secs();
    Some(midnight + i64::from(hour) * 3600 + i64::from(minute) * 60 + i64::from(second))
}
