//! What IRC, IMAP and SMTP have in common, as protocols of text lines: where the server is, and a connection to it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::digest::{SHA256, digest};

use super::ChatError;
use crate::base::secrets::register;
use crate::base::text::hex;
use crate::config::{ConfigError, Home, Secret, Section};
use crate::net::address::Address;
use crate::net::stream::{Stream, is_silence};

/// In bytes. IMAP lists all that a search has found on one line.
const LONGEST_LINE: usize = 256 * 1024;

/// The address of such a server, and how its connection is secured.
pub struct LineServer {
    pub address: Address,
    port: u16,
    /// Whether TLS starts with the first byte.
    pub is_secure: bool,
    ca_file: Option<PathBuf>,
}

impl LineServer {
    /// Reads the URL under `key`. `schemes` are the one with TLS and the one without, and `ports` are their defaults.
    pub fn read(
        keys: &Section,
        home: &Home,
        key: &str,
        schemes: [&str; 2],
        ports: [u16; 2],
    ) -> Result<Self, ConfigError> {
        let [secure, plain] = schemes;
        let [secure_port, plain_port] = ports;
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
        let is_secure = address.scheme == secure;
        let ca_file = keys.text("ca_file")?.map(|path| home.file(path));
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

    /// Whether a plain connection must be upgraded to TLS. Only one to this machine may stay plain, and then only if no
    /// `ca_file` shows that TLS is wanted.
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
        let connection = LineConnection::over(stream);
        if self.is_secure {
            self.secure(&connection)
        } else {
            Ok(connection)
        }
    }

    /// Starts TLS on `plain`. Whatever that has buffered is discarded, so that nobody on the way can slip a line into the
    /// secure session.
    pub fn secure(&self, plain: &LineConnection) -> Result<LineConnection, ChatError> {
        let stream = plain
            .stream()
            .secure(&self.address.host, self.ca_file.as_deref());
        stream
            .map(LineConnection::over)
            .map_err(|error| ChatError::Temporary(format!("{}: {error}", self.address)))
    }
}

/// A connection that is read line by line, with a limit on each line's length.
pub struct LineConnection {
    reader: BufReader<Stream>,
    /// What had arrived of a line when the last read timed out.
    partial_line: Vec<u8>,
    /// In bytes.
    pub longest_line: usize,
}

pub fn io_error(error: io::Error) -> ChatError {
    ChatError::Temporary(if is_silence(&error) {
        "the server does not answer; check the network, and whether that port wants TLS".into()
    } else {
        format!("the connection broke ({error})")
    })
}

/// Writes `text` as it is. It takes a stream, so that one thread can write while another reads the connection.
pub fn write(mut stream: Stream, text: &str) -> Result<(), ChatError> {
    stream.write_all(text.as_bytes()).map_err(io_error)
}

impl LineConnection {
    fn over(stream: Stream) -> Self {
        Self {
            reader: BufReader::new(stream),
            partial_line: Vec::new(),
            longest_line: LONGEST_LINE,
        }
    }

    pub fn stream(&self) -> Stream {
        self.reader.get_ref().clone()
    }

    pub fn send_line(&self, line: &str) -> Result<(), ChatError> {
        write(self.stream(), &format!("{line}\r\n"))
    }

    /// The next line without its end, or `None` if the server was silent for `timeout`.
    pub fn read_line_within(&mut self, timeout: Duration) -> Result<Option<String>, ChatError> {
        self.reader
            .get_ref()
            .set_timeout(timeout)
            .map_err(io_error)?;
        let room = self.longest_line.saturating_sub(self.partial_line.len()) as u64;
        match (&mut self.reader)
            .take(room)
            .read_until(b'\n', &mut self.partial_line)
        {
            Ok(_) if self.partial_line.ends_with(b"\n") => {
                let line = std::mem::take(&mut self.partial_line);
                Ok(Some(
                    String::from_utf8_lossy(&line)
                        .trim_end_matches(['\r', '\n'])
                        .into(),
                ))
            }
            Ok(_) if self.partial_line.len() >= self.longest_line => {
                Err(ChatError::Temporary(format!(
                    "the server sent a line of over {} KiB; check its URL",
                    self.longest_line / 1024
                )))
            }
            Err(error) if is_silence(&error) => Ok(None),
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(io_error(error)),
            _ => Err(ChatError::Temporary(
                "the server closed the connection".into(),
            )),
        }
    }

    /// The next line without its end. A silence of `timeout` is an error.
    pub fn read_line(&mut self, timeout: Duration) -> Result<String, ChatError> {
        self.read_line_within(timeout)?
            .ok_or_else(|| io_error(io::ErrorKind::TimedOut.into()))
    }

    pub fn read_bytes(&mut self, count: usize) -> Result<Vec<u8>, ChatError> {
        let mut bytes = vec![0; count];
        self.reader
            .read_exact(&mut bytes)
            .map(|()| bytes)
            .map_err(io_error)
    }
}

/// Reads a setting that goes into a line of the protocol unescaped, and so may hold no control character.
pub fn line_setting<'a>(keys: &Section<'a>, key: &str) -> Result<Option<&'a str>, ConfigError> {
    match keys.text(key)? {
        Some(text) if text.contains(char::is_control) => Err(keys.error(
            key,
            "has a line break or another control character; take it out",
        )),
        text => Ok(text.filter(|text| !text.is_empty())),
    }
}

/// A user name and a password for a server.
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

/// Encodes a secret as Base64, and has that form scrubbed from the log too, since a server may repeat it in an error.
pub fn encoded_secret(text: &str) -> String {
    let encoded = BASE64_STANDARD.encode(text);
    register(&encoded);
    encoded
}

/// A short id for a message, made from a text that tells it apart from all others.
pub fn fingerprint(text: &str) -> String {
    hex(digest(&SHA256, text.as_bytes())
        .as_ref()
        .get(..12)
        .unwrap_or_default())
}
