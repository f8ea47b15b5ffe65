//! Opening a TCP connection and a TLS session, for protocols other than HTTP.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::time::Duration;

use rustls::ClientConnection;
use rustls::pki_types::ServerName;

use super::tls;

/// Tries each address of `host` for `connect_timeout`. A read or a write then waits for `io_timeout` at most.
pub fn connect(
    host: &str,
    port: u16,
    connect_timeout: Duration,
    io_timeout: Duration,
) -> io::Result<TcpStream> {
    let mut socket = Err(io::Error::other("the name has no address"));
    for address in (host.trim_matches(['[', ']']), port).to_socket_addrs()? {
        socket = socket.or_else(|_| TcpStream::connect_timeout(&address, connect_timeout));
    }
    let socket = socket?;
    socket.set_nodelay(true)?;
    socket
        .set_read_timeout(Some(io_timeout))
        .and(socket.set_write_timeout(Some(io_timeout)))?;
    Ok(socket)
}

/// A TLS session for `host` that has not begun its handshake. `authority` is trusted in place of the public ones.
pub fn tls_session(host: &str, authority: Option<&Path>) -> Result<ClientConnection, String> {
    let name = ServerName::try_from(host.trim_matches(['[', ']']).to_string());
    let name = name.map_err(|error| format!("{error}; check the url"))?;
    ClientConnection::new(tls::client(authority, None)?, name).map_err(|error| tls::explain(&error))
}
