//! Where the control socket is, and who may be at its other end.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixListener};

use crate::config::Home;

const SOCKET: &str = "control.sock";

/// A socket's path is limited to about a hundred bytes, so a deep home is reached through `folder`, its descriptor.
pub fn in_home(home: &Home, folder: &File) -> io::Result<SocketAddr> {
    SocketAddr::from_pathname(home.file(SOCKET)).or_else(|_| {
        SocketAddr::from_pathname(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()))
    })
}

/// A second address, for a home that is full or read-only, or whose socket file was deleted. It has no permissions, so
/// both ends check who the other is.
pub fn without_a_file(folder: &File) -> io::Result<SocketAddr> {
    let metadata = folder.metadata()?;
    SocketAddr::from_abstract_name(format!("pinward/{}/{}", metadata.dev(), metadata.ino()))
}

/// Whether the other end is root, our own user or the home's owner.
pub fn is_trusted(peer: impl AsFd, folder: &File) -> io::Result<bool> {
    let user = rustix::net::sockopt::socket_peercred(peer)?.uid;
    Ok(user.is_root()
        || user == rustix::process::geteuid()
        || user.as_raw() == folder.metadata()?.uid())
}

/// Binds both addresses; one is enough. Only the holder of the home's lock calls this, so a socket file that is already
/// there is stale.
pub fn bind(home: &Home, folder: &File) -> io::Result<Vec<UnixListener>> {
    unbind(home);
    let bound = UnixListener::bind_addr(&in_home(home, folder)?);
    let private = bound.and_then(|socket| {
        fs::set_permissions(home.file(SOCKET), Permissions::from_mode(0o600)).map(|()| socket)
    });
    match (private, UnixListener::bind_addr(&without_a_file(folder)?)) {
        (Err(error), Err(_)) => Err(error),
        (private, spare) => Ok(private.into_iter().chain(spare).collect()),
    }
}

pub fn unbind(home: &Home) {
    let _ = fs::remove_file(home.file(SOCKET));
}
