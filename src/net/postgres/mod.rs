//! A blocking PostgreSQL client that runs one statement with text parameters at a time.
//!
//! `postgres-protocol` encodes the messages and does SCRAM. The connection is ours, so that every answer has a limit on
//! its size and its time, and no async runtime is needed.

#[cfg(test)]
mod fuzz;
mod login;

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::time::Duration;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::IsNull;
use postgres_protocol::message::backend::{DataRowBody, ErrorResponseBody, Message};
use postgres_protocol::message::frontend;

pub use login::PostgresLogin;

use super::tls;
use crate::base::clock::Moment;

/// In bytes.
const LARGEST_MESSAGE: usize = 1024 * 1024;
/// The most of our memory, in bytes, that the answer to a login or a statement may take.
const LARGEST_ANSWER: usize = 32 * 1024 * 1024;
/// What a message or a cell counts as, besides its bytes.
const OVERHEAD: usize = 32;

/// Why a login or a statement failed.
pub enum PostgresError {
    TimedOut,
    /// The connection is lost, and a new one may do better.
    Broken(String),
    /// Trying again would not help. The text has the remedy.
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

fn refused(reason: &str) -> PostgresError {
    PostgresError::Refused(reason.into())
}

fn garbled() -> PostgresError {
    refused("it does not speak PostgreSQL's protocol; check the port")
}

/// Each column as text, with NULL as empty.
pub type Row = Vec<String>;

/// A socket, with or without TLS.
trait Transport: Read + Write + Send {}
impl<T: Read + Write + Send> Transport for T {}

/// A connection that has logged in.
pub struct PostgresConnection {
    stream: BufReader<Box<dyn Transport>>,
    timeout: Duration,
}

/// The memory and the time that are left for one answer.
struct AnswerBudget {
    bytes: usize,
    deadline: Moment,
}

impl AnswerBudget {
    fn spend(&mut self, bytes: usize) -> Result<(), PostgresError> {
        let too_large = || refused("its answer is over the limit of 32 MiB; check the url");
        self.bytes = self
            .bytes
            .checked_sub(bytes + OVERHEAD)
            .ok_or_else(too_large)?;
        Ok(())
    }
}

fn read_row(body: &DataRowBody, budget: &mut AnswerBudget) -> Result<Row, PostgresError> {
    let mut row = Row::new();
    let mut ranges = body.ranges();
    while let Some(range) = ranges.next().map_err(|_| garbled())? {
        let bytes = range
            .and_then(|range| body.buffer().get(range))
            .unwrap_or_default();
        let cell = String::from_utf8_lossy(bytes).into_owned();
        budget.spend(cell.capacity())?;
        row.push(cell);
    }
    Ok(row)
}

fn read_error(body: &ErrorResponseBody) -> PostgresError {
    let field = |name: u8| match body.fields().find(|field| Ok(field.type_() == name)) {
        Ok(Some(field)) => String::from_utf8_lossy(field.value_bytes()).into_owned(),
        _ => String::new(),
    };
    let said = field(b'M');
    let remedy = match field(b'C').as_bytes() {
        // The server is going down, or the tables have been dropped.
        [b'5', b'7', b'P', ..] | b"42P01" => return PostgresError::Broken(said),
        [b'2', b'8', ..] => "check the user, the password and pg_hba.conf",
        b"3D000" => "make that database, or name another in the url",
        b"42501" => "grant the user CREATE on the schema, and the use of the pinward_ tables",
        b"42883" => "use PostgreSQL 14 or later",
        _ => "see the server's log",
    };
    PostgresError::Refused(format!("it says \"{said}\"; {remedy}"))
}

/// The messages that run one statement: unnamed, with no declared types, text throughout and no limit on rows.
fn encode_statement(sql: &str, values: &[&str], out: &mut BytesMut) -> io::Result<()> {
    let as_text = |value: &&str, out: &mut BytesMut| {
        out.extend_from_slice(value.as_bytes());
        Ok(IsNull::No)
    };
    frontend::parse("", sql, [], out)?;
    frontend::bind("", "", [], values, as_text, [], out)
        .map_err(|_| io::Error::other("the statement's values are too large"))?;
    frontend::execute("", 0, out)?;
    frontend::sync(out);
    Ok(())
}

impl PostgresConnection {
    /// Sends the messages that `encode` writes.
    fn send(&mut self, encode: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> io::Result<()> {
        let mut bytes = BytesMut::new();
        encode(&mut bytes)?;
        self.stream.get_mut().write_all(&bytes)?;
        self.stream.get_mut().flush()
    }

    fn budget(&self) -> AnswerBudget {
        AnswerBudget {
            bytes: LARGEST_ANSWER,
            deadline: Moment::now() + self.timeout.saturating_mul(10),
        }
    }

    /// As `read_exact`, but with a deadline: a server could keep that going for days with a byte now and then.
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

    /// The next message, or the error that it reports. Its length is checked here, since the parser would allocate
    /// whatever the server asked for.
    fn receive(&mut self, budget: &mut AnswerBudget) -> Result<Message, PostgresError> {
        let mut header = [0; 5];
        self.fill(&mut header, budget.deadline)?;
        let [_, length @ ..] = header;
        let length = (u32::from_be_bytes(length) as usize)
            .checked_sub(4)
            .ok_or_else(garbled)?;
        if length > LARGEST_MESSAGE {
            // Any other protocol's first bytes read as such a length too.
            return Err(refused(
                "it does not speak PostgreSQL's protocol, or its message is over the limit of 1 MiB; check the port",
            ));
        }
        let mut bytes = BytesMut::from(header.as_slice());
        bytes.resize(header.len() + length, 0);
        self.fill(
            bytes.get_mut(header.len()..).unwrap_or_default(),
            budget.deadline,
        )?;
        let message = Message::parse(&mut bytes)
            .ok()
            .flatten()
            .ok_or_else(garbled)?;
        match &message {
            Message::ErrorResponse(body) => return Err(read_error(body)),
            // A row's bytes are counted cell by cell, as it is read.
            Message::DataRow(_) => budget.spend(0)?,
            _ => budget.spend(length)?,
        }
        Ok(message)
    }

    /// Runs one statement. After an error the connection is in no known state, and must be dropped.
    pub fn query(&mut self, sql: &str, values: &[&str]) -> Result<Vec<Row>, PostgresError> {
        self.send(|out| encode_statement(sql, values, out))?;
        let mut budget = self.budget();
        let mut rows = Vec::new();
        loop {
            match self.receive(&mut budget)? {
                Message::DataRow(body) => rows.push(read_row(&body, &mut budget)?),
                Message::ReadyForQuery(_) => return Ok(rows),
                _ => {}
            }
        }
    }
}
