//! The guardian's own process. It sleeps on a socket, and makes every output safe when the socket closes or a lease
//! runs out.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::process::ExitCode;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use log::LevelFilter;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::mm::{MlockAllFlags, mlockall};
use tokio::signal::unix::{SignalKind, signal};

use super::LEASE;
use super::message::GuardianMessage;
use crate::base::clock::Moment;
use crate::base::logger;
use crate::hardware::linux::safe_state::SafeState;
use crate::hardware::linux::{handle, pi, pwm, soft_pwm};

const STACK_BYTES: usize = 128 * 1024;

/// Each output has a thread, so that a write that is stuck in the kernel keeps no other output from going safe. The
/// thread is started in advance, because there may be no memory for one when it is needed.
struct Worker {
    id: u64,
    /// Each `()` makes the output safe. Dropping it ends the thread, which closes the line.
    trigger: SyncSender<()>,
    thread: JoinHandle<()>,
}

/// The guardian's `main`. Its standard input is the socket to Pinward.
pub fn run() -> ExitCode {
    logger::start(LevelFilter::Warn);
    let _ = ignore_sigterm();
    let _ = rustix::thread::set_name(c"pin-guardian");
    // When memory or the processor runs short, the guardian must be the last to suffer. Only root is granted all of
    // this. For any other user, what keeps the OOM killer away is that the guardian is far smaller than Pinward.
    let _ = std::fs::write("/proc/self/oom_score_adj", "-1000");
    let _ = rustix::process::setpriority_process(None, -10);
    let _ = mlockall(MlockAllFlags::CURRENT | MlockAllFlags::ONFAULT);
    let result = guard(io::stdin().as_fd());
    if let Err(error) = &result {
        log::error!("the guardian of the pins failed: {error}");
    }
    log::logger().flush();
    u8::from(result.is_err()).into()
}

/// When the daemon dies, systemd sends SIGTERM to whatever is left of the service, and that is just when we are needed.
fn ignore_sigterm() -> io::Result<()> {
    // The handler outlasts the runtime.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let _inside = runtime.enter();
    signal(SignalKind::terminate()).map(drop)
}

fn guard(socket: BorrowedFd) -> io::Result<()> {
    let (mut workers, mut lease_end, mut has_lapsed) = (Vec::<Worker>::new(), None, false);
    loop {
        if !wait_for_message(socket, lease_end)? {
            workers.iter().for_each(Worker::make_safe);
            if !has_lapsed {
                has_lapsed = true;
                log::warn!("Pinward hangs, so its guardian is making the board's own outputs safe");
            }
            // This repeats after each lease, in case Pinward wakes for long enough to finish a write that it had begun.
            lease_end = Some(Moment::now() + LEASE);
            continue;
        }
        match GuardianMessage::receive(socket)? {
            Some((GuardianMessage::Guard { id, safe }, file)) => {
                workers.push(Worker::start(id, safe, file)?)
            }
            Some((GuardianMessage::Forget { id }, _)) => workers.retain(|worker| worker.id != id),
            Some((GuardianMessage::Lease(end), _)) => lease_end = end,
            None => break,
        }
    }
    workers.iter().for_each(Worker::make_safe);
    let threads: Vec<_> = workers.into_iter().map(|worker| worker.thread).collect();
    threads.into_iter().for_each(|thread| drop(thread.join()));
    if lease_end.is_some() {
        log::warn!(
            "Pinward ended during a run, so its guardian has made the board's own outputs safe"
        );
    }
    Ok(())
}

/// False if `end` came first. A message that was sent before `end` is never missed.
fn wait_for_message(socket: BorrowedFd, end: Option<Moment>) -> io::Result<bool> {
    loop {
        let left = end.map(|end| end.since(Moment::now()));
        let timeout = left.and_then(|left| Timespec::try_from(left).ok());
        match poll(&mut [PollFd::new(&socket, PollFlags::IN)], timeout.as_ref()) {
            Ok(0) if left == Some(Duration::ZERO) => return Ok(false),
            Ok(0) | Err(Errno::INTR) => {}
            other => return Ok(other? > 0),
        }
    }
}

impl Worker {
    fn start(id: u64, safe: SafeState, file: Option<File>) -> io::Result<Self> {
        // Mapping the registers takes a while on a small board, and they stay mapped for as long as this is kept.
        let registers = matches!(safe, SafeState::Register { .. } | SafeState::Servo { .. })
            .then(pi::open)
            .transpose()?;
        let (trigger, triggers) = sync_channel(1);
        let work: Box<dyn FnOnce() + Send> = Box::new(move || {
            for () in triggers {
                if let Err(error) = apply(safe, file.as_ref()) {
                    log::error!(
                        "the guardian could not make an output safe: {error}; run `pinward safe`"
                    );
                }
            }
            drop(registers);
        });
        Ok(Self {
            id,
            trigger,
            thread: Builder::new().stack_size(STACK_BYTES).spawn(work)?,
        })
    }

    fn make_safe(&self) {
        // If the queue is full, the thread has the same order waiting.
        let _ = self.trigger.try_send(());
    }
}

fn apply(safe: SafeState, file: Option<&File>) -> io::Result<()> {
    let file = || file.ok_or(io::ErrorKind::NotFound);
    match safe {
        SafeState::Line { high } => handle::set(file()?, high),
        SafeState::Undriven { was_high } => handle::stop_driving(file()?, was_high),
        SafeState::Duty(nanoseconds) => pwm::write_duty(file()?, nanoseconds),
        SafeState::Register { pin, high } => pi::drive(pin, high).map(drop),
        SafeState::Servo { pin, period, pulse } => soft_pwm::move_servo(pin, period, pulse),
    }
}
