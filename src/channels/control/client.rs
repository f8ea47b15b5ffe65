//! The command line's end of the control socket.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::{SocketAddr, UnixStream};
use std::time::Duration;

use super::address::{in_home, is_trusted, without_a_file};
use super::listing::Output;
use super::request::Request;
use super::{SENDING_TIME, as_line};
use crate::base::message::{Outcome, Update};
use crate::commands::{Command, Urgency};
use crate::config::Home;

const LARGEST_ANSWER: u64 = 32 * 1024 * 1024;
/// How long to wait for a process that is only asked what it knows.
pub const PATIENCE: Duration = Duration::from_secs(4);

/// `None` if no process owns the hardware, or if it was leaving and has not run the request. An error is worded for an
/// administrator.
type Answer = Result<Option<Outcome>, String>;

/// Whether some process owns the hardware and takes commands.
pub fn is_served(home: &Home) -> bool {
    connect(home).is_some()
}

/// For a command that only asks what the process knows, like `status`.
pub fn ask(home: &Home, command: Command) -> Answer {
    call(home, &Request::Run(command), PATIENCE, &drop)
}

/// `patience` limits each silence, except during a slow request.
pub fn call(
    home: &Home,
    request: &Request,
    patience: Duration,
    progress: &dyn Fn(Update),
) -> Answer {
    exchange(home, request, patience, progress, &mut |_| true)
}

/// For a [`Request::List`], whose pieces go to `output`.
pub fn list(home: &Home, request: &Request, output: Output) -> Answer {
    exchange(home, request, SENDING_TIME * 3, &drop, output)
}

fn connect(home: &Home) -> Option<UnixStream> {
    let folder = File::open(home.folder()).ok()?;
    let connect = |address: io::Result<SocketAddr>| UnixStream::connect_addr(&address.ok()?).ok();
    let second = || {
        connect(without_a_file(&folder))
            .filter(|stream| is_trusted(stream, &folder).unwrap_or(false))
    };
    connect(in_home(home, &folder)).or_else(second)
}

fn is_silence(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut
    )
}

fn exchange(
    home: &Home,
    request: &Request,
    patience: Duration,
    progress: &dyn Fn(Update),
    output: Output,
) -> Answer {
    let Some(stream) = connect(home) else {
        return Ok(None);
    };
    let mut reader = BufReader::new(&stream);
    let send = || (&stream).write_all(&as_line(&request.to_json()));
    // A stop is sent ahead of the greeting, so that it is left in the socket even if the daemon is frozen. Anything that
    // switches must not run late, and so waits to be greeted.
    let is_sent_early = request.is_urgent() || matches!(request, Request::Run(Command::Status));
    let mut greet = || {
        stream.set_read_timeout(Some(patience))?;
        stream.set_write_timeout(Some(patience))?;
        if is_sent_early {
            send()?;
        }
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
        if !is_sent_early {
            send()?;
        }
        stream.set_read_timeout(Some(patience).filter(|_| request.urgency() != Urgency::Slow))?;
        read_answer(&mut reader, progress, output)
    };
    converse().map(Some).map_err(|error| {
        let what = if is_silence(&error) {
            "does not answer"
        } else {
            "stopped before it answered"
        };
        format!("the daemon {what}, so the outcome is unknown; check with `pinward status`")
    })
}

fn read_answer(
    reader: &mut BufReader<&UnixStream>,
    progress: &dyn Fn(Update),
    output: Output,
) -> io::Result<Outcome> {
    loop {
        let mut line = Vec::new();
        reader
            .by_ref()
            .take(LARGEST_ANSWER)
            .read_until(b'\n', &mut line)?;
        if line.starts_with(b"\"") {
            if !output(&serde_json::from_slice::<String>(&line)?) {
                return Ok(Outcome::failed("the output was closed"));
            }
            continue;
        }
        match serde_json::from_slice(&line)? {
            Update::Done(outcome) => return Ok(outcome),
            update => progress(update),
        }
    }
}
