//! As much of PostgreSQL's protocol (version 3) as runs one statement with text parameters at a time.
//!
//! The usual client brings a second set of hash crates and a runtime for each connection.

#[cfg(test)]
mod fuzz;
mod scram;

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use rustls::StreamOwned;

use super::address::{Address, resolve_local};
use super::{tcp, tls};
use crate::base::clock::Moment;
use scram::Scram;

const PROTOCOL: u32 = 3 << 16;
const TLS_REQUEST: u32 = 80_877_103;
const LARGEST_MESSAGE: usize = 1024 * 1024;
/// For a login or a statement, in bytes of our memory.
const LARGEST_ANSWER: usize = 32 * 1024 * 1024;
/// What a message or a cell counts as, besides its bytes.
const OVERHEAD: usize = 32;

pub struct Login {
    pub address: Address,
    pub tls: bool,
    pub ca_file: Option<PathBuf>,
    /// The longest silence. A whole answer may take ten times that.
    pub timeout: Duration,
}

pub enum PostgresError {
    TimedOut,
    /// A new connection may do better.
    Broken(String),
    /// With its remedy.
    Refused(String),
}

impl From<io::Error> for PostgresError {
    fn from(error: io::Error) -> Self {
        match (tls::cause(&error), error.kind()) {
            (Some(cause), _) => Self::Refused(tls::explain(cause)),
            (_, ErrorKind::TimedOut | ErrorKind::WouldBlock) => Self::TimedOut,
            _ => Self::Broken(error.to_string()),
        }
    }
}

fn garbled() -> PostgresError {
    PostgresError::Refused("it does not speak PostgreSQL's protocol; check the port".into())
}

/// Each column as text, with NULL as empty.
pub type Row = Vec<String>;

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

pub struct Client {
    stream: BufReader<Box<dyn Stream>>,
    timeout: Duration,
}

/// What is left for one answer.
struct Allowance {
    bytes: usize,
    deadline: Moment,
}

impl Allowance {
    fn spend(&mut self, bytes: usize) -> Result<(), PostgresError> {
        let too_large = || {
            PostgresError::Refused("its answer is over the limit of 32 MiB; check the url".into())
        };
        self.bytes = self
            .bytes
            .checked_sub(bytes + OVERHEAD)
            .ok_or_else(too_large)?;
        Ok(())
    }
}

/// The first messages of a connection have no `kind`.
fn message(kind: &str, body: &[&[u8]]) -> Vec<u8> {
    let body = body.concat();
    [
        kind.as_bytes(),
        &(body.len() as u32 + 4).to_be_bytes(),
        &body,
    ]
    .concat()
}

fn sized(value: &str) -> Vec<u8> {
    [&(value.len() as u32).to_be_bytes(), value.as_bytes()].concat()
}

fn read_row(body: &[u8]) -> Option<Row> {
    let (mut rest, mut row) = (body.get(2..)?, Vec::new());
    while let Some((length, after)) = rest.split_first_chunk() {
        let (value, after) = after.split_at_checked(i32::from_be_bytes(*length).max(0) as usize)?;
        row.push(String::from_utf8_lossy(value).into());
        rest = after;
    }
    Some(row)
}

fn read_error(body: &[u8]) -> PostgresError {
    let field = |name: u8| {
        body.split(|byte| *byte == 0)
            .find_map(|field| field.strip_prefix(&[name]))
    };
    let said = String::from_utf8_lossy(field(b'M').unwrap_or_default());
    let remedy = match field(b'C').unwrap_or_default() {
        // The server is going down, or the tables have been dropped.
        [b'5', b'7', b'P', ..] | b"42P01" => return PostgresError::Broken(said.into()),
        [b'2', b'8', ..] => "check the user, the password and pg_hba.conf",
        b"3D000" => "make that database, or name another in the url",
        b"42501" => "grant the user CREATE on the schema, and the use of the pinward_ tables",
        b"42883" => "use PostgreSQL 14 or later",
        _ => "see the server's log",
    };
    PostgresError::Refused(format!("it says \"{said}\"; {remedy}"))
}

impl Login {
    fn open(&self) -> Result<Box<dyn Stream>, PostgresError> {
        let host = resolve_local(&self.address.host).map_err(PostgresError::Refused)?;
        let mut socket = tcp::connect(
            &host,
            self.address.port.unwrap_or(5432),
            self.timeout,
            self.timeout,
        )?;
        if !self.tls {
            return Ok(Box::new(socket));
        }
        let mut answer = [0];
        socket
            .write_all(&message("", &[&TLS_REQUEST.to_be_bytes()]))
            .and_then(|()| socket.read_exact(&mut answer))?;
        if answer != *b"S" {
            return Err(PostgresError::Refused(
                "it offers no TLS; turn on its ssl, or set tls = false to send the notes in the clear".into(),
            ));
        }
        let session = tcp::tls_session(&self.address.host, self.ca_file.as_deref())
            .map_err(PostgresError::Refused)?;
        Ok(Box::new(StreamOwned::new(session, socket)))
    }

    pub fn connect(&self) -> Result<Client, PostgresError> {
        self.log_in(self.open()?)
    }

    fn log_in(&self, stream: Box<dyn Stream>) -> Result<Client, PostgresError> {
        let mut client = Client {
            stream: BufReader::new(stream),
            timeout: self.timeout,
        };
        let address = &self.address;
        let (user, database) = (
            address.user.as_deref().unwrap_or_default(),
            address.path.trim_start_matches('/'),
        );
        let options = format!(
            "user\0{user}\0database\0{database}\0client_encoding\0UTF8\0application_name\0pinward\0\0"
        );
        client.send(&message("", &[&PROTOCOL.to_be_bytes(), options.as_bytes()]))?;
        let no_password = || PostgresError::Refused("it asks for a password; set password".into());
        let password = || {
            address
                .password
                .as_ref()
                .map(|secret| secret.expose())
                .ok_or_else(no_password)
        };
        let impostor = || {
            PostgresError::Refused(
                "it cannot prove that it knows the password; check the url".into(),
            )
        };
        // Kept until the server has proved itself.
        let mut scram: Option<Scram> = None;
        let mut allowance = client.allowance();
        loop {
            let (kind, body) = client.receive(&mut allowance)?;
            let request = body
                .split_first_chunk()
                .map(|(code, data)| (u32::from_be_bytes(*code), String::from_utf8_lossy(data)));
            match (kind, request) {
                (b'Z', _) | (b'R', Some((0, _))) if scram.is_some() => return Err(impostor()),
                (b'Z', _) => return Ok(client),
                (b'R', Some((0, _))) | (b'S' | b'K' | b'N' | b'v', _) => {}
                (b'R', Some((3, _))) if self.tls => {
                    client.send(&message("p", &[password()?.as_bytes(), b"\0"]))?
                }
                (b'R', Some((10, _))) => {
                    let first = scram.insert(Scram::new().ok_or_else(garbled)?).first();
                    client.send(&message("p", &[b"SCRAM-SHA-256\0", &sized(&first)]))?;
                }
                (b'R', Some((11, challenge))) => {
                    let password = password()?;
                    let proof = scram
                        .as_mut()
                        .and_then(|scram| scram.answer(&challenge, password))
                        .ok_or_else(garbled)?;
                    client.send(&message("p", &[proof.as_bytes()]))?;
                }
                (b'R', Some((12, proof))) => drop(
                    scram
                        .take()
                        .filter(|it| it.is_proved(&proof))
                        .ok_or_else(impostor)?,
                ),
                (b'R', _) => {
                    let text = "it asks for a kind of login that is not supported; use scram-sha-256 in pg_hba.conf";
                    return Err(PostgresError::Refused(text.into()));
                }
                _ => return Err(garbled()),
            }
        }
    }
}

impl Client {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream
            .get_mut()
            .write_all(bytes)
            .and_then(|()| self.stream.get_mut().flush())
    }

    fn allowance(&self) -> Allowance {
        Allowance {
            bytes: LARGEST_ANSWER,
            deadline: Moment::now() + self.timeout.saturating_mul(10),
        }
    }

    /// As `read_exact`, which a server could keep going for days with a byte now and then.
    fn fill(&mut self, mut buffer: &mut [u8], deadline: Moment) -> Result<(), PostgresError> {
        while !buffer.is_empty() {
            match self.stream.read(buffer) {
                _ if Moment::now() > deadline => return Err(PostgresError::TimedOut),
                Ok(0) => return Err(PostgresError::Broken("it closed the connection".into())),
                Ok(count) => buffer = buffer.get_mut(count..).unwrap_or_default(),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn receive(&mut self, allowance: &mut Allowance) -> Result<(u8, Vec<u8>), PostgresError> {
        let mut head = [0; 5];
        self.fill(&mut head, allowance.deadline)?;
        let [kind, length @ ..] = head;
        let length = (u32::from_be_bytes(length) as usize)
            .checked_sub(4)
            .ok_or_else(garbled)?;
        if length > LARGEST_MESSAGE {
            // Any other protocol's first bytes read as such a length too.
            let text = "it does not speak PostgreSQL's protocol, or its message is over the limit of 1 MiB; check the port";
            return Err(PostgresError::Refused(text.into()));
        }
        // A row is counted by its cells.
        allowance.spend(if kind == b'D' { 0 } else { length })?;
        let mut body = vec![0; length];
        self.fill(&mut body, allowance.deadline)?;
        if kind == b'E' {
            Err(read_error(&body))
        } else {
            Ok((kind, body))
        }
    }

    /// After an error the connection is in no known state, and must be dropped.
    pub fn query(&mut self, sql: &str, values: &[&str]) -> Result<Vec<Row>, PostgresError> {
        let parameters: Vec<u8> = values.iter().flat_map(|value| sized(value)).collect();
        // Parse, bind, execute and sync, with no names, no declared types, text throughout and no limit on rows.
        let messages = [
            message("P", &[b"\0", sql.as_bytes(), b"\0\0\0"]),
            message(
                "B",
                &[
                    b"\0\0\0\0",
                    &(values.len() as u16).to_be_bytes(),
                    &parameters,
                    b"\0\0",
                ],
            ),
            message("E", &[b"\0\0\0\0\0"]),
            message("S", &[]),
        ];
        self.send(&messages.concat())?;
        let (mut rows, mut allowance) = (Vec::new(), self.allowance());
        loop {
            match self.receive(&mut allowance)? {
                (b'D', body) => {
                    let row = read_row(&body).ok_or_else(garbled)?;
                    row.iter()
                        .try_for_each(|cell| allowance.spend(cell.capacity()))?;
                    rows.push(row);
                }
                (b'Z', _) => return Ok(rows),
                _ => {}
            }
        }
    }
}
