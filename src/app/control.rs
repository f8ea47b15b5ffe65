//! The control socket: a greeting of one byte, one [`Command`] as a line of JSON, then [`Update`]s as lines until it is
//! done. A client that gets no greeting knows that nothing was run.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::sync::{Notify, Semaphore, mpsc};

use super::Command;
use super::host::Host;
use crate::agent::Reply;
use crate::base::cancel::Cancel;
use crate::base::message::{Outcome, Update};
use crate::base::sync::spawn;
use crate::config::Home;

const SOCKET: &str = "control.sock";
/// Room for a Mega's whole flash as a list of numbers.
const LARGEST_COMMAND: u64 = 2 * 1024 * 1024;
const MOST_COMMANDS: usize = 128;
/// Connections that have yet to send their command.
const MOST_SILENT: usize = 128;
const BUSY: &str = "the daemon is busy with other commands; try again shortly";
const SENDING_TIME: Duration = Duration::from_secs(5);

/// A socket's path is limited to about a hundred bytes, so a deep home is reached through its descriptor.
fn in_home(home: &Home, folder: &File) -> io::Result<SocketAddr> {
    SocketAddr::from_pathname(home.file(SOCKET))
        .or_else(|_| SocketAddr::from_pathname(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd())))
}

/// For a home that is full or read-only, or whose socket file was deleted. It has no permissions, so both ends check who
/// the other is.
fn without_a_file(folder: &File) -> io::Result<SocketAddr> {
    let place = folder.metadata()?;
    SocketAddr::from_abstract_name(format!("pinward/{}/{}", place.dev(), place.ino()))
}

fn is_trusted(peer: impl std::os::fd::AsFd, folder: &File) -> io::Result<bool> {
    let user = rustix::net::sockopt::socket_peercred(peer)?.uid;
    Ok(user.is_root() || user == rustix::process::geteuid() || user.as_raw() == folder.metadata()?.uid())
}

/// Only the holder of the lock binds, so a socket file that is already there is stale. One socket is enough.
pub fn bind(host: &Host) -> io::Result<Vec<UnixListener>> {
    unbind(&host.home);
    let bound = UnixListener::bind_addr(&in_home(&host.home, &host.folder)?);
    let private = bound
        .and_then(|socket| fs::set_permissions(host.home.file(SOCKET), Permissions::from_mode(0o600)).map(|()| socket));
    match (private, UnixListener::bind_addr(&without_a_file(&host.folder)?)) {
        (Err(error), Err(_)) => Err(error),
        (private, spare) => Ok(private.into_iter().chain(spare).collect()),
    }
}

pub fn unbind(home: &Home) {
    let _ = fs::remove_file(home.file(SOCKET));
}

struct Door {
    slots: Semaphore,
    silent: AtomicUsize,
    /// Sends away the connection that has been silent longest. Refusing the newcomer could refuse a stop.
    crowded: Notify,
}

pub fn serve(host: &Arc<Host>, sockets: Vec<UnixListener>) -> io::Result<()> {
    let door = Door { slots: Semaphore::new(MOST_COMMANDS), silent: AtomicUsize::new(0), crowded: Notify::new() };
    let (_inside, door) = (host.reactor.enter(), Arc::new(door));
    for socket in sockets {
        socket.set_nonblocking(true)?;
        let (socket, owner, door) = (tokio::net::UnixListener::from_std(socket)?, host.clone(), door.clone());
        host.reactor.spawn(async move {
            loop {
                match socket.accept().await {
                    Ok((stream, _)) => {
                        tokio::spawn(attend(owner.clone(), stream, door.clone()));
                        // So that each is read before the next can displace it.
                        tokio::task::yield_now().await;
                    }
                    // Out of descriptors, until some connection ends.
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        });
    }
    Ok(())
}

async fn attend(host: Arc<Host>, mut stream: tokio::net::UnixStream, door: Arc<Door>) -> io::Result<()> {
    let mut visit = host.visitors.enter();
    if visit.is_none() || !is_trusted(&stream, &host.folder)? {
        return Ok(());
    }
    let (reader, mut writer) = stream.split();
    // Whoever sent a stop may have given up waiting, and it still counts.
    let _ = writer.write_all(b"\n").await;
    let (mut reader, mut line) = (tokio::io::BufReader::new(reader.take(LARGEST_COMMAND)), Vec::new());
    if door.silent.fetch_add(1, Ordering::Relaxed) >= MOST_SILENT {
        door.crowded.notify_one();
    }
    let heard = tokio::select! {
        biased;
        read = tokio::time::timeout(SENDING_TIME, reader.read_until(b'\n', &mut line)) => Some(read),
        () = door.crowded.notified() => None,
    };
    door.silent.fetch_sub(1, Ordering::Relaxed);
    let refusal = match heard.transpose()?.transpose()? {
        None => Some(BUSY),
        Some(length) => (length as u64 == LARGEST_COMMAND).then_some("the command is over the limit of 2 MiB"),
    };
    if let Some(refusal) = refusal {
        return writer.write_all(&as_line(&Update::Done(Reply::failed(refusal).into()))).await;
    }
    let (slot, cancel, (sender, mut updates)) = (door.slots.try_acquire(), Cancel::default(), mpsc::channel(64));
    let respond = move |update: Update| {
        // The last place in the queue is kept for the outcome.
        if matches!(update, Update::Done(_)) || sender.capacity() > 1 {
            let _ = sender.try_send(update);
        }
    };
    match serde_json::from_slice::<Command>(&line) {
        Ok(command) if slot.is_ok() || command.is_urgent() || command.is_towards_safety(&host) => {
            // A watch is no reason to stay: it goes on with the next owner.
            visit.take_if(|_| matches!(command, Command::Watch));
            let cancel = cancel.clone();
            spawn("command", move || command.run(&host, cancel, Box::new(respond)))?;
        }
        Ok(_) => respond(Update::Done(Reply::failed(BUSY).into())),
        Err(_) => {
            respond(Update::Done(Outcome::failed("the daemon does not know this command; restart it after an upgrade")))
        }
    }
    let relay = async {
        while let Some(update) = updates.recv().await {
            writer.write_all(&as_line(&update)).await?;
        }
        Ok(())
    };
    // Whoever hangs up, with Ctrl-C say, no longer wants the turn.
    let result = tokio::select! {
        result = relay => result,
        _ = reader.read_u8() => Ok(()),
    };
    cancel.cancel();
    result
}

fn as_line(message: &impl serde::Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    line
}

/// For an owner that is only asked what it knows.
pub const PATIENCE: Duration = Duration::from_secs(4);

/// Whether some process owns the hardware and takes commands.
pub fn is_served(home: &Home) -> bool {
    Client::connect(home).is_some()
}

/// `None` if there is no owner, or it was leaving and has not run the command. `patience` limits each silence, except
/// during a slow command. An error is worded for a person.
pub fn call(
    home: &Home,
    command: &Command,
    patience: Duration,
    progress: &dyn Fn(Update),
) -> Result<Option<Outcome>, String> {
    Client::connect(home).map_or(Ok(None), |client| client.call(command, patience, progress))
}

/// A connection to whichever process owns the hardware, good for one command.
struct Client(UnixStream);

impl Client {
    fn connect(home: &Home) -> Option<Self> {
        let folder = File::open(home.folder()).ok()?;
        let connect = |address: io::Result<SocketAddr>| UnixStream::connect_addr(&address.ok()?).ok();
        let fallback =
            || connect(without_a_file(&folder)).filter(|stream| is_trusted(stream, &folder).unwrap_or(false));
        connect(in_home(home, &folder)).or_else(fallback).map(Self)
    }

    fn call(self, command: &Command, patience: Duration, progress: &dyn Fn(Update)) -> Result<Option<Outcome>, String> {
        let is_silence =
            |error: &io::Error| matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut);
        let mut reader = BufReader::new(&self.0);
        let send = || (&self.0).write_all(&as_line(command));
        // A stop is left in the socket even for an owner that is frozen. Anything else must not run late.
        let is_early = command.is_urgent() || matches!(command, Command::Status);
        let mut greet = || {
            self.0.set_read_timeout(Some(patience)).and(self.0.set_write_timeout(Some(patience)))?;
            is_early.then(send).transpose()?;
            reader.read_exact(&mut [0])
        };
        match greet() {
            Err(error) if is_silence(&error) => {
                return Err("the daemon does not answer; check with `pinward status`".into());
            }
            Err(_) => return Ok(None),
            Ok(()) => {}
        }
        let mut converse = || {
            (!is_early).then(send).transpose()?;
            self.0.set_read_timeout(Some(patience).filter(|_| !command.is_slow()))?;
            loop {
                let mut line = Vec::new();
                // Large enough for `memory list` at the limit on notes of a usual length.
                reader.by_ref().take(256 * 1024 * 1024).read_until(b'\n', &mut line)?;
                match serde_json::from_slice(&line)? {
                    Update::Done(outcome) => return Ok(Some(outcome)),
                    update => progress(update),
                }
            }
        };
        converse().map_err(|error: io::Error| {
            let what = if is_silence(&error) { "does not answer" } else { "stopped before it answered" };
            format!("the daemon {what}, so the outcome is unknown; check with `pinward status`")
        })
    }
}
