//! The daemon's end of the control socket. However short of threads, descriptors or room it is, it takes a stop.

use std::fs::File;
use std::future::poll_fn;
use std::io;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::task::Poll;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::WriteHalf;
use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore, mpsc};

use super::address::is_trusted;
use super::handler::Handler;
use super::listing::ListFormat;
use super::request::Request;
use super::reserve::{REMEDY, Reserve};
use super::visitors::Visitors;
use super::{SENDING_TIME, as_line};
use crate::base::cancel::Cancel;
use crate::base::message::{Outcome, Respond, Update};
use crate::base::sync::{spawn, spawn_with};
use crate::commands::{Command, Reply, Urgency};

/// Room for a Mega's whole flash.
const LARGEST_REQUEST: u64 = 2 * 1024 * 1024;
const MOST_COMMANDS: usize = 128;
/// Each holds a page of rows. Further ones wait for `LISTING_WAIT`.
const MOST_LISTINGS: usize = 4;
const LISTING_WAIT: Duration = Duration::from_secs(60);
/// Connections that have yet to send their request.
const MOST_SILENT: usize = 128;
const BUSY: &str = "the daemon is busy with other commands; try again shortly";
const RETRY: Duration = Duration::from_millis(100);
/// After so many failures in a row to accept a connection, the process ends.
const MOST_FAILURES: u32 = 20;

/// What the server needs of the process that it runs in.
pub struct ServerParts {
    pub handler: Arc<Handler>,
    /// The home folder, whose owner may connect.
    pub folder: Arc<File>,
    pub visitors: Visitors,
    /// Ends the process with this reason.
    pub fail: Box<dyn Fn(String) + Send + Sync>,
}

struct Server {
    parts: ServerParts,
    commands: Semaphore,
    listings: Semaphore,
    silent: AtomicUsize,
    /// Sends away the connection that has been silent longest. Refusing the newcomer could refuse a stop.
    crowded: Notify,
    reserve: Reserve,
    /// A thread that is already running, for a stop that can get none of its own.
    standby: SyncSender<Job>,
}

struct Job {
    request: Request,
    cancel: Cancel,
    respond: Respond,
}

impl Job {
    fn run(self, handler: &Handler) {
        handler.run(self.request, self.cancel, self.respond);
    }
}

/// Starts serving `sockets` on `reactor`, and returns.
pub fn serve(parts: ServerParts, sockets: Vec<UnixListener>, reactor: &Handle) -> io::Result<()> {
    let handler = parts.handler.clone();
    let (standby, jobs) = sync_channel::<Job>(MOST_COMMANDS);
    spawn("standby", move || {
        jobs.into_iter().for_each(|job| job.run(&handler))
    })?;
    let server = Arc::new(Server {
        parts,
        commands: Semaphore::new(MOST_COMMANDS),
        listings: Semaphore::new(MOST_LISTINGS),
        silent: AtomicUsize::new(0),
        crowded: Notify::new(),
        reserve: Reserve::default(),
        standby,
    });
    server.reserve.fill();
    let _inside = reactor.enter();
    for socket in sockets {
        socket.set_nonblocking(true)?;
        reactor.spawn(listen(
            server.clone(),
            tokio::net::UnixListener::from_std(socket)?,
        ));
    }
    Ok(())
}

fn failed(reason: impl Into<String>) -> Update {
    Update::Done(Reply::failed(reason).into())
}

async fn listen(server: Arc<Server>, socket: tokio::net::UnixListener) {
    let mut failures = 0;
    loop {
        let mut accepted = Poll::Ready(socket.accept().await);
        if let Poll::Ready(Err(_)) = accepted {
            // The reserve is freed and taken back in one step, so that no other socket on this thread can get it. With
            // no descriptor free, the kernel fails the call even when nobody is waiting.
            server.reserve.give_up();
            accepted = poll_fn(|context| Poll::Ready(socket.poll_accept(context))).await;
            server.reserve.fill();
        }
        failures = if let Poll::Ready(Err(_)) = accepted {
            failures + 1
        } else {
            0
        };
        match accepted {
            Poll::Pending => {}
            Poll::Ready(Ok((stream, _))) => {
                let server = server.clone();
                tokio::spawn(async move {
                    let _ = attend(&server, stream).await;
                    server.reserve.fill();
                });
                // This has each connection read before the next can displace it.
                tokio::task::yield_now().await;
            }
            // Ending makes the outputs safe, and lets a stop that is waiting take the hardware itself.
            Poll::Ready(Err(error)) if failures >= MOST_FAILURES => {
                return (server.parts.fail)(format!(
                    "no emergency stop could be taken any more: {error}; {REMEDY}"
                ));
            }
            Poll::Ready(Err(_)) => {
                server.crowded.notify_waiters();
                tokio::time::sleep(RETRY).await;
            }
        }
    }
}

/// Serves one connection, from its greeting to its outcome.
async fn attend(server: &Server, mut stream: tokio::net::UnixStream) -> io::Result<()> {
    let mut visit = server.parts.visitors.enter();
    if visit.is_none() || !is_trusted(&stream, &server.parts.folder)? {
        return Ok(());
    }
    let (reader, mut writer) = stream.split();
    // Whoever sent a stop may have given up waiting and gone, and the stop still counts.
    let _ = writer.write_all(b"\n").await;
    let mut reader = tokio::io::BufReader::new(reader.take(LARGEST_REQUEST));
    let mut line = Vec::new();
    if server.silent.fetch_add(1, Ordering::Relaxed) >= MOST_SILENT {
        server.crowded.notify_one();
    }
    let heard = tokio::select! {
        biased;
        read = tokio::time::timeout(SENDING_TIME, reader.read_until(b'\n', &mut line)) => Some(read),
        () = server.crowded.notified() => None,
    };
    server.silent.fetch_sub(1, Ordering::Relaxed);
    let request = match heard.transpose()?.transpose()? {
        None => Err(BUSY),
        Some(length) if length as u64 == LARGEST_REQUEST => {
            Err("the command is over the limit of 2 MiB")
        }
        Some(_) => {
            parse(&line).ok_or("the daemon does not know this command; restart it after an upgrade")
        }
    };
    drop(line);
    let slot = server.commands.try_acquire();
    let request = match request {
        Err(refusal) => return writer.write_all(&as_line(&failed(refusal))).await,
        Ok(Request::List(command, format)) => {
            return send_listing(server, command, format, slot.is_ok(), writer).await;
        }
        Ok(request) => request,
    };
    if matches!(request, Request::Watch) {
        // A watch is no reason for this process to stay: it goes on with the next one.
        visit.take();
    }
    let (sender, mut updates) = mpsc::channel(64);
    let respond = move |update: Update| {
        // The last place in the queue is kept for the outcome.
        if matches!(update, Update::Done(_)) || sender.capacity() > 1 {
            let _ = sender.try_send(update);
        }
    };
    let cancel = Cancel::default();
    server.admit(
        Job {
            request,
            cancel: cancel.clone(),
            respond: Box::new(respond),
        },
        slot.is_ok(),
    );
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

fn parse(line: &[u8]) -> Option<Request> {
    Request::from_json(&crate::base::json::parse_message(line).ok()?)
}

impl Server {
    /// Sets `job` going, or answers it with the reason why not. It never blocks.
    fn admit(&self, mut job: Job, has_slot: bool) {
        let handler = self.parts.handler.clone();
        if let Request::Ask { text, stop, .. } = &mut job.request {
            *stop = handler.agent.stop_request(text);
        }
        let is_urgent = handler.is_urgent(&job.request);
        if is_urgent {
            // Saving the stop opens a file.
            self.reserve.give_up();
        } else if job.request.urgency() == Urgency::Slow && !self.reserve.fill() {
            // The last descriptors are for stops, and must not be held by a chat.
            return (job.respond)(failed(format!(
                "the daemon has run out of file descriptors; {REMEDY}"
            )));
        } else if !has_slot {
            return (job.respond)(failed(BUSY));
        }
        let Err((mut job, error)) = spawn_with("command", job, move |job| job.run(&handler)) else {
            return;
        };
        if job.request.is_emergency_stop() {
            // The standby thread may be busy, waiting for an output to confirm an earlier command.
            self.parts.handler.stop_at_once();
        }
        if is_urgent {
            match self.standby.try_send(job) {
                Ok(()) => return,
                Err(TrySendError::Full(returned) | TrySendError::Disconnected(returned)) => {
                    job = returned
                }
            }
        }
        let reason = format!(
            "the daemon cannot start a thread: {error}; free some memory, or raise its limit on tasks"
        );
        (job.respond)(failed(reason));
    }
}

/// The listing's thread waits for each line to be taken, so a slow reader costs no memory.
async fn send_listing(
    server: &Server,
    command: Command,
    format: ListFormat,
    has_slot: bool,
    mut writer: WriteHalf<'_>,
) -> io::Result<()> {
    let wait = if has_slot {
        LISTING_WAIT
    } else {
        Duration::ZERO
    };
    let Ok(_turn) = tokio::time::timeout(wait, server.listings.acquire()).await else {
        return writer
            .write_all(&as_line(&Update::Done(Outcome::failed(BUSY))))
            .await;
    };
    let handler = server.parts.handler.clone();
    let (sender, mut lines) = mpsc::channel(1);
    spawn("listing", move || {
        let outcome = handler.list(&command, format, &mut |piece| {
            sender.blocking_send(as_line(&piece)).is_ok()
        });
        let _ = sender.blocking_send(as_line(&Update::Done(outcome)));
    })?;
    while let Some(line) = lines.recv().await {
        writer.write_all(&line).await?;
    }
    Ok(())
}
