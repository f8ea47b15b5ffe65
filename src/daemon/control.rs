//! The control socket: a greeting of one byte, one [`Command`] as a line of JSON, then [`Update`]s as lines until it is
//! done. A client that gets no greeting knows that nothing was run.
//!
//! In place of the command there may be a [`ListRequest`]. Its output comes ahead of the outcome, as JSON strings.

use std::fs::{self, File, Permissions};
use std::future::poll_fn;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::task::Poll;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::sync::{Notify, Semaphore, mpsc};

use super::Command;
use super::host::Host;
use super::listing::{ListRequest, Output};
use super::reserve::{REMEDY, Reserve};
use crate::agent::Reply;
use crate::base::cancel::Cancel;
use crate::base::message::{Outcome, Respond, Update};
use crate::base::sync::{spawn, spawn_with};
use crate::config::Home;

const SOCKET: &str = "control.sock";
/// Room for a Mega's whole flash as a list of numbers.
const LARGEST_COMMAND: u64 = 2 * 1024 * 1024;
const LARGEST_ANSWER: u64 = 32 * 1024 * 1024;
const MOST_COMMANDS: usize = 128;
/// Each holds a page of rows. Further ones wait for `LISTING_WAIT`.
const MOST_LISTINGS: usize = 4;
const LISTING_WAIT: Duration = Duration::from_secs(60);
/// Connections that have yet to send their command.
const MOST_SILENT: usize = 128;
const BUSY: &str = "the daemon is busy with other commands; try again shortly";
const SENDING_TIME: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(100);
/// After so many failures in a row to accept a connection, the process ends.
const MOST_FAILURES: u32 = 20;

/// A socket's path is limited to about a hundred bytes, so a deep home is reached through its descriptor.
fn in_home(home: &Home, folder: &File) -> io::Result<SocketAddr> {
    SocketAddr::from_pathname(home.file(SOCKET)).or_else(|_| {
        SocketAddr::from_pathname(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()))
    })
}

/// For a home that is full or read-only, or whose socket file was deleted. It has no permissions, so both ends check who
/// the other is.
fn without_a_file(folder: &File) -> io::Result<SocketAddr> {
    let place = folder.metadata()?;
    SocketAddr::from_abstract_name(format!("pinward/{}/{}", place.dev(), place.ino()))
}

fn is_trusted(peer: impl std::os::fd::AsFd, folder: &File) -> io::Result<bool> {
    let user = rustix::net::sockopt::socket_peercred(peer)?.uid;
    Ok(user.is_root()
        || user == rustix::process::geteuid()
        || user.as_raw() == folder.metadata()?.uid())
}

/// Only the holder of the lock binds, so a socket file that is already there is stale. One socket is enough.
pub fn bind(host: &Host) -> io::Result<Vec<UnixListener>> {
    unbind(&host.home);
    let bound = UnixListener::bind_addr(&in_home(&host.home, &host.folder)?);
    let private = bound.and_then(|socket| {
        fs::set_permissions(host.home.file(SOCKET), Permissions::from_mode(0o600)).map(|()| socket)
    });
    match (
        private,
        UnixListener::bind_addr(&without_a_file(&host.folder)?),
    ) {
        (Err(error), Err(_)) => Err(error),
        (private, spare) => Ok(private.into_iter().chain(spare).collect()),
    }
}

pub fn unbind(home: &Home) {
    let _ = fs::remove_file(home.file(SOCKET));
}

struct Door {
    slots: Semaphore,
    listings: Semaphore,
    silent: AtomicUsize,
    /// Sends away the connection that has been silent longest. Refusing the newcomer could refuse a stop.
    crowded: Notify,
    reserve: Reserve,
    /// A thread that is already running, for a stop that can get none of its own.
    standby: SyncSender<Job>,
}

type Job = (Command, Cancel, Respond);

impl Door {
    /// Sets `job` going, or answers it with the reason why not. It never blocks.
    fn dispatch(&self, host: &Arc<Host>, job: Job, is_urgent: bool) {
        let owner = host.clone();
        let run = move |(command, cancel, respond): Job| command.run(&owner, cancel, respond);
        let Err((job, error)) = spawn_with("command", job, run) else {
            return;
        };
        if job.0.is_emergency_stop() {
            // The standby thread may be busy, waiting for an output to confirm an earlier command.
            host.agent.emergency_stop("the terminal");
        }
        let (_, _, respond) = match is_urgent {
            true => match self.standby.try_send(job) {
                Ok(()) => return,
                Err(TrySendError::Full(job) | TrySendError::Disconnected(job)) => job,
            },
            false => job,
        };
        let reason = format!(
            "the daemon cannot start a thread: {error}; free some memory, or raise its limit on tasks"
        );
        respond(Update::Done(Reply::failed(reason).into()));
    }
}

pub fn serve(host: &Arc<Host>, sockets: Vec<UnixListener>) -> io::Result<()> {
    let (owner, (standby, jobs)) = (host.clone(), sync_channel::<Job>(MOST_COMMANDS));
    spawn("standby", move || {
        jobs.into_iter()
            .for_each(|(command, cancel, respond)| command.run(&owner, cancel, respond));
    })?;
    let door = Arc::new(Door {
        slots: Semaphore::new(MOST_COMMANDS),
        listings: Semaphore::new(MOST_LISTINGS),
        silent: AtomicUsize::new(0),
        crowded: Notify::new(),
        reserve: Reserve::default(),
        standby,
    });
    door.reserve.fill();
    let _inside = host.reactor.enter();
    for socket in sockets {
        socket.set_nonblocking(true)?;
        host.reactor.spawn(listen(
            host.clone(),
            tokio::net::UnixListener::from_std(socket)?,
            door.clone(),
        ));
    }
    Ok(())
}

async fn listen(host: Arc<Host>, socket: tokio::net::UnixListener, door: Arc<Door>) {
    let mut failures = 0;
    loop {
        let mut accepted = Poll::Ready(socket.accept().await);
        if let Poll::Ready(Err(_)) = accepted {
            // All in one step, so that no other socket on this thread can take the descriptors. With none free, the
            // kernel fails the call even when nobody is waiting.
            door.reserve.give_up();
            accepted = poll_fn(|context| Poll::Ready(socket.poll_accept(context))).await;
            door.reserve.fill();
        }
        failures = if let Poll::Ready(Err(_)) = accepted {
            failures + 1
        } else {
            0
        };
        match accepted {
            Poll::Pending => {}
            Poll::Ready(Ok((stream, _))) => {
                let (host, door) = (host.clone(), door.clone());
                tokio::spawn(async move {
                    let _ = attend(host, stream, door.clone()).await;
                    door.reserve.fill();
                });
                // So that each is read before the next can displace it.
                tokio::task::yield_now().await;
            }
            // Ending makes the outputs safe, and lets a stop that is waiting take the hardware itself.
            Poll::Ready(Err(error)) if failures >= MOST_FAILURES => {
                return host.fail(format!(
                    "no emergency stop could be taken any more: {error}; {REMEDY}"
                ));
            }
            Poll::Ready(Err(_)) => {
                door.crowded.notify_waiters();
                tokio::time::sleep(RETRY).await;
            }
        }
    }
}

async fn attend(
    host: Arc<Host>,
    mut stream: tokio::net::UnixStream,
    door: Arc<Door>,
) -> io::Result<()> {
    let mut visit = host.visitors.enter();
    if visit.is_none() || !is_trusted(&stream, &host.folder)? {
        return Ok(());
    }
    let (reader, mut writer) = stream.split();
    // Whoever sent a stop may have given up waiting, and it still counts.
    let _ = writer.write_all(b"\n").await;
    let (mut reader, mut line) = (
        tokio::io::BufReader::new(reader.take(LARGEST_COMMAND)),
        Vec::new(),
    );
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
        Some(length) => {
            (length as u64 == LARGEST_COMMAND).then_some("the command is over the limit of 2 MiB")
        }
    };
    if let Some(refusal) = refusal {
        return writer
            .write_all(&as_line(&Update::Done(Reply::failed(refusal).into())))
            .await;
    }
    let (slot, cancel, (sender, mut updates)) = (
        door.slots.try_acquire(),
        Cancel::default(),
        mpsc::channel(64),
    );
    if let Ok(request) = serde_json::from_slice::<ListRequest>(&line) {
        let wait = if slot.is_ok() {
            LISTING_WAIT
        } else {
            Duration::ZERO
        };
        let Ok(_turn) = tokio::time::timeout(wait, door.listings.acquire()).await else {
            return writer
                .write_all(&as_line(&Update::Done(Outcome::failed(BUSY))))
                .await;
        };
        let mut lines = start_listing(host, request)?;
        while let Some(line) = lines.recv().await {
            writer.write_all(&line).await?;
        }
        return Ok(());
    }
    let respond = move |update: Update| {
        // The last place in the queue is kept for the outcome.
        if matches!(update, Update::Done(_)) || sender.capacity() > 1 {
            let _ = sender.try_send(update);
        }
    };
    let command = serde_json::from_slice::<Command>(&line);
    let is_urgent = command
        .as_ref()
        .is_ok_and(|command| command.is_urgent() || command.is_towards_safety(&host));
    match command {
        // The last descriptors are for stops, and must not be held by a chat.
        Ok(command) if command.is_slow() && !is_urgent && !door.reserve.fill() => {
            let reason = format!("the daemon has run out of file descriptors; {REMEDY}");
            respond(Update::Done(Reply::failed(reason).into()));
        }
        Ok(command) if slot.is_ok() || is_urgent => {
            if is_urgent {
                // Saving the latch opens a file.
                door.reserve.give_up();
            }
            // A watch is no reason to stay: it goes on with the next owner.
            visit.take_if(|_| matches!(command, Command::Watch));
            door.dispatch(
                &host,
                (command, cancel.clone(), Box::new(respond)),
                is_urgent,
            );
        }
        Ok(_) => respond(Update::Done(Reply::failed(BUSY).into())),
        Err(_) => respond(Update::Done(Outcome::failed(
            "the daemon does not know this command; restart it after an upgrade",
        ))),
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

/// Its thread waits for each line to be taken, so a slow reader costs no memory. It ends when the receiver is dropped.
fn start_listing(host: Arc<Host>, request: ListRequest) -> io::Result<mpsc::Receiver<Vec<u8>>> {
    let (sender, lines) = mpsc::channel(1);
    spawn("listing", move || {
        let outcome = request.run_in(&host, &mut |piece| {
            sender.blocking_send(as_line(&piece)).is_ok()
        });
        let _ = sender.blocking_send(as_line(&Update::Done(outcome)));
    })?;
    Ok(lines)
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
    let Some(client) = Client::connect(home) else {
        return Ok(None);
    };
    let is_early = command.is_urgent() || matches!(command, Command::Status);
    let request = Request {
        line: as_line(command),
        is_early,
        is_slow: command.is_slow(),
    };
    client.call(&request, patience, progress, &mut |_| true)
}

/// As [`call`], for a listing.
pub fn list(home: &Home, listing: &ListRequest, output: Output) -> Result<Option<Outcome>, String> {
    let Some(client) = Client::connect(home) else {
        return Ok(None);
    };
    client.call(
        &Request {
            line: as_line(listing),
            is_early: false,
            is_slow: true,
        },
        SENDING_TIME * 3,
        &drop,
        output,
    )
}

struct Request {
    line: Vec<u8>,
    /// Sent ahead of the greeting, so that a stop is left in the socket even for an owner that is frozen. Anything else
    /// must not run late.
    is_early: bool,
    is_slow: bool,
}

/// A connection to whichever process owns the hardware, good for one command.
struct Client(UnixStream);

impl Client {
    fn connect(home: &Home) -> Option<Self> {
        let folder = File::open(home.folder()).ok()?;
        let connect =
            |address: io::Result<SocketAddr>| UnixStream::connect_addr(&address.ok()?).ok();
        let fallback = || {
            connect(without_a_file(&folder))
                .filter(|stream| is_trusted(stream, &folder).unwrap_or(false))
        };
        connect(in_home(home, &folder)).or_else(fallback).map(Self)
    }

    fn call(
        self,
        request: &Request,
        patience: Duration,
        progress: &dyn Fn(Update),
        output: Output,
    ) -> Result<Option<Outcome>, String> {
        let is_silence = |error: &io::Error| {
            matches!(
                error.kind(),
                io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut
            )
        };
        let mut reader = BufReader::new(&self.0);
        let (send, is_early) = (|| (&self.0).write_all(&request.line), request.is_early);
        let mut greet = || {
            self.0
                .set_read_timeout(Some(patience))
                .and(self.0.set_write_timeout(Some(patience)))?;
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
            self.0
                .set_read_timeout(Some(patience).filter(|_| !request.is_slow))?;
            loop {
                let mut line = Vec::new();
                reader
                    .by_ref()
                    .take(LARGEST_ANSWER)
                    .read_until(b'\n', &mut line)?;
                if line.starts_with(b"\"") {
                    if !output(&serde_json::from_slice::<String>(&line)?) {
                        return Ok(Some(Outcome::failed("the output was closed")));
                    }
                    continue;
                }
                match serde_json::from_slice(&line)? {
                    Update::Done(outcome) => return Ok(Some(outcome)),
                    update => progress(update),
                }
            }
        };
        converse().map_err(|error: io::Error| {
            let what = if is_silence(&error) {
                "does not answer"
            } else {
                "stopped before it answered"
            };
            format!("the daemon {what}, so the outcome is unknown; check with `pinward status`")
        })
    }
}
