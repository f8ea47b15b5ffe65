//! What a test needs to run a real chat server: an address and a folder, and a proxy that can cut the bot off.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use tempfile::TempDir;

use crate::support::*;

/// The address, folder and certificate of one server.
pub struct ServerHost {
    /// A loopback address that no other test has, so that fixed ports will do.
    pub host: String,
    /// Open to all, as a server that root starts becomes another user. It has `cert.pem` and `key.pem` for `host`.
    pub folder: TempDir,
    pub authority: Authority,
}

impl ServerHost {
    pub fn new() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(1);
        let (process, count) = (std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let host = format!("127.{}.{}.{count}", 1 + process / 256 % 250, process % 256);
        let server_host = Self {
            host,
            folder: tempfile::tempdir_in("/tmp").unwrap(),
            authority: Authority::new("site"),
        };
        std::fs::set_permissions(server_host.folder.path(), PermissionsExt::from_mode(0o777))
            .unwrap();
        let (certificate, key) = server_host.authority.issue(&server_host.host);
        for (name, content) in [
            ("cert.pem", certificate),
            ("key.pem", key),
            ("ca.pem", server_host.authority.pem()),
        ] {
            server_host.write(name, &content);
        }
        server_host
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    pub fn write(&self, name: &str, content: &str) -> String {
        std::fs::write(self.path(name), content).unwrap();
        std::fs::set_permissions(self.path(name), PermissionsExt::from_mode(0o644)).unwrap();
        self.path(name)
    }

    /// Returns when `port` takes connections.
    pub fn run(&self, command: &mut Command, port: u16) -> Process {
        let process =
            Process::start(command.env("PATH", "/usr/local/sbin:/usr/sbin:/usr/bin:/bin"));
        let log = || format!("the server:\n{}{}", process.out(), process.err());
        wait_for(log, || TcpStream::connect((self.host.as_str(), port)).ok());
        process
    }
}

/// Passes the connections to one port on to another, until it is set down.
pub struct TcpProxy {
    /// The open connections, or `None` while it is down.
    open: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl TcpProxy {
    pub fn new(host: &str, port: u16, target: u16) -> Self {
        let (listener, host) = (TcpListener::bind((host, port)).unwrap(), host.to_string());
        let open = Arc::new(Mutex::new(Some(Vec::new())));
        let shared = open.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut open = shared.lock().unwrap();
                let Some(open) = open.as_mut() else { continue };
                let Ok(far) = TcpStream::connect((host.as_str(), target)) else {
                    continue;
                };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    to.set_nodelay(true).unwrap();
                    std::thread::spawn(move || {
                        let _ = std::io::copy(&mut from, &mut to);
                        let _ = to.shutdown(Shutdown::Both);
                    });
                }
                open.push(near);
            }
        });
        Self { open }
    }

    pub fn set_down(&self, down: bool) {
        let before = std::mem::replace(&mut *self.open.lock().unwrap(), (!down).then(Vec::new));
        for stream in before.iter().flatten() {
            drop(stream.shutdown(Shutdown::Both));
        }
    }
}
