//! A TCP connection, with or without TLS, that one thread can read while another writes to it or closes it.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustls::ClientConnection;

use super::address::resolve_local;
use super::{tcp, tls};
use crate::base::sync::lock;

const CONNECT: Duration = Duration::from_secs(5);
/// For writes, and for reads until [`Stream::set_timeout`] says otherwise.
const SILENCE: Duration = Duration::from_secs(20);

/// A connection to a server. Its clones share the connection.
#[derive(Clone)]
pub struct Stream {
    socket: Arc<TcpStream>,
    tls: Option<Arc<Mutex<ClientConnection>>>,
}

/// Whether a read only ran out of time. The connection is then as good as before.
pub fn is_silence(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted
    )
}

impl Stream {
    pub fn connect(host: &str, port: u16) -> io::Result<Self> {
        let host = resolve_local(host).map_err(io::Error::other)?;
        Ok(Self {
            socket: Arc::new(tcp::connect(&host, port, CONNECT, SILENCE)?),
            tls: None,
        })
    }

    /// Starts TLS, at once or after a STARTTLS. `authority` is trusted in place of the public ones.
    pub fn secure(self, host: &str, authority: Option<&Path>) -> io::Result<Self> {
        let mut session = tcp::tls_session(host, authority).map_err(io::Error::other)?;
        while session.is_handshaking() {
            session
                .complete_io(&mut &*self.socket)
                .map_err(|error| match tls::cause(&error) {
                    Some(cause) => io::Error::other(tls::explain(cause)),
                    None => error,
                })?;
        }
        Ok(Self {
            tls: Some(Arc::new(Mutex::new(session))),
            ..self
        })
    }

    /// The longest that a read waits.
    pub fn set_timeout(&self, limit: Duration) -> io::Result<()> {
        self.socket
            .set_read_timeout(Some(limit.max(Duration::from_millis(1))))
    }

    /// Ends a read in progress too. It never blocks.
    pub fn close(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }

    fn drain(&self, session: &mut ClientConnection) -> io::Result<()> {
        while session.wants_write() {
            session.write_tls(&mut &*self.socket)?;
        }
        Ok(())
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(tls) = &self.tls else {
            return (&*self.socket).read(buffer);
        };
        loop {
            let decrypted = lock(tls).reader().read(buffer);
            if !decrypted
                .as_ref()
                .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
            {
                return decrypted;
            }
            // The wait is outside the lock, so that writing goes on.
            self.socket.peek(&mut [0])?;
            let mut session = lock(tls);
            session.read_tls(&mut &*self.socket)?;
            session
                .process_new_packets()
                .map_err(|error| io::Error::other(tls::explain(&error)))?;
            self.drain(&mut session)?;
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(tls) = &self.tls else {
            return (&*self.socket).write(bytes);
        };
        let mut session = lock(tls);
        let taken = session.writer().write(bytes)?;
        self.drain(&mut session).map(|()| taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
