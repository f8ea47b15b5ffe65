//! Connecting to PostgreSQL: TLS, and then the password.

use std::io::{BufReader, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use bytes::BytesMut;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;
use rustls::StreamOwned;

use super::{PostgresConnection, PostgresError, Transport, garbled, refused};
use crate::net::address::{Address, resolve_local};
use crate::net::tcp;

const DEFAULT_PORT: u16 = 5432;

/// Where a PostgreSQL server is, and how to log in to it.
pub struct PostgresLogin {
    /// With the user, the password and, as its path, the database.
    pub address: Address,
    pub tls: bool,
    pub ca_file: Option<PathBuf>,
    /// The longest silence. A whole answer may take ten times that.
    pub timeout: Duration,
}

fn impostor() -> PostgresError {
    refused("it cannot prove that it knows the password; check the url")
}

impl PostgresLogin {
    pub fn connect(&self) -> Result<PostgresConnection, PostgresError> {
        self.log_in(self.open()?)
    }

    fn open(&self) -> Result<Box<dyn Transport>, PostgresError> {
        let host = resolve_local(&self.address.host).map_err(PostgresError::Refused)?;
        let port = self.address.port.unwrap_or(DEFAULT_PORT);
        let mut socket = tcp::connect(&host, port, self.timeout, self.timeout)?;
        if !self.tls {
            return Ok(Box::new(socket));
        }
        let mut request = BytesMut::new();
        frontend::ssl_request(&mut request);
        socket.write_all(&request)?;
        let mut answer = [0];
        socket.read_exact(&mut answer)?;
        if answer != *b"S" {
            return Err(refused(
                "it offers no TLS; turn on its ssl, or set tls = false to send the notes in the clear",
            ));
        }
        let session = tcp::tls_session(&self.address.host, self.ca_file.as_deref())
            .map_err(PostgresError::Refused)?;
        Ok(Box::new(StreamOwned::new(session, socket)))
    }

    fn password(&self) -> Result<&[u8], PostgresError> {
        match &self.address.password {
            Some(password) => Ok(password.expose().as_bytes()),
            None => Err(refused("it asks for a password; set password")),
        }
    }

    pub(super) fn log_in(
        &self,
        stream: Box<dyn Transport>,
    ) -> Result<PostgresConnection, PostgresError> {
        let mut connection = PostgresConnection {
            stream: BufReader::new(stream),
            timeout: self.timeout,
        };
        let parameters = [
            ("user", self.address.user.as_deref().unwrap_or_default()),
            ("database", self.address.path.trim_start_matches('/')),
            ("client_encoding", "UTF8"),
            ("application_name", "pinward"),
        ];
        connection.send(|out| frontend::startup_message(parameters, out))?;
        // A SCRAM exchange is under way until the server has proved that it knows the password too.
        let mut scram: Option<ScramSha256> = None;
        let mut budget = connection.budget();
        loop {
            match connection.receive(&mut budget)? {
                Message::AuthenticationOk | Message::ReadyForQuery(_) if scram.is_some() => {
                    return Err(impostor());
                }
                Message::ReadyForQuery(_) => return Ok(connection),
                Message::AuthenticationOk
                | Message::ParameterStatus(_)
                | Message::BackendKeyData(_)
                | Message::NoticeResponse(_) => {}
                Message::AuthenticationCleartextPassword if self.tls => {
                    let password = self.password()?;
                    connection.send(|out| frontend::password_message(password, out))?;
                }
                Message::AuthenticationSasl(_) => {
                    let scram = scram.insert(ScramSha256::new(
                        self.password()?,
                        ChannelBinding::unsupported(),
                    ));
                    connection.send(|out| {
                        frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), out)
                    })?;
                }
                Message::AuthenticationSaslContinue(challenge) => {
                    let scram = scram.as_mut().ok_or_else(garbled)?;
                    // `message` panics after a failed `update`, so nothing may come between these two.
                    scram.update(challenge.data()).map_err(|error| {
                        refused(&format!("its SCRAM challenge cannot be answered ({error}); check the port, and keep scram_iterations at 100000 or less"))
                    })?;
                    connection.send(|out| frontend::sasl_response(scram.message(), out))?;
                }
                Message::AuthenticationSaslFinal(proof) => {
                    let mut scram = scram.take().ok_or_else(impostor)?;
                    scram.finish(proof.data()).map_err(|_| impostor())?;
                }
                Message::AuthenticationCleartextPassword
                | Message::AuthenticationMd5Password(_)
                | Message::AuthenticationGss
                | Message::AuthenticationGssContinue(_)
                | Message::AuthenticationKerberosV5
                | Message::AuthenticationScmCredential
                | Message::AuthenticationSspi => {
                    return Err(refused(
                        "it asks for a kind of login that is not supported; use scram-sha-256 in pg_hba.conf",
                    ));
                }
                _ => return Err(garbled()),
            }
        }
    }
}
