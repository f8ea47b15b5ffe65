//! systemd's side, against real sockets. The board's watchdog is tested in the guests.

use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};

use super::*;
use crate::base::text::random_id;

const PID: u32 = 4242;
const LONG: Duration = Duration::from_secs(60);

/// Plays the service manager, and the gate.
struct Rig {
    watchdogs: Watchdogs,
    manager: UnixDatagram,
    /// Gets a message whenever the thread asks about progress. The thread then waits for an answer.
    asked: Receiver<()>,
    answer: SyncSender<bool>,
}

impl Rig {
    fn start(manager: UnixDatagram, name: &str, variables: &[(&str, &str)]) -> Self {
        let variables = [&[("NOTIFY_SOCKET", name)], variables].concat();
        let variable = |wanted: &str| {
            variables
                .iter()
                .find(|(name, _)| *name == wanted)
                .map(|(_, text)| text.into())
        };
        let ((ask, asked), (answer, answers)) = (sync_channel(1), sync_channel(1));
        let progress = move || ask.send(()).is_ok() && answers.recv().unwrap_or(false);
        let watchdogs = Watchdogs::start_with(
            None,
            Systemd::find(variable, PID).unwrap(),
            Box::new(progress),
        )
        .unwrap();
        manager.set_nonblocking(true).unwrap();
        Self {
            watchdogs,
            manager,
            asked,
            answer,
        }
    }

    fn with(variables: &[(&str, &str)]) -> Self {
        let name = format!("pinward-test-{}", random_id(12));
        let manager =
            UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
        Self::start(manager, &format!("@{name}"), variables)
    }

    /// Answers one question, and waits for the next: by then the thread has acted on the answer.
    fn round(&self, progress: bool) {
        self.answer.send(progress).unwrap();
        self.asked.recv_timeout(LONG).unwrap();
    }

    fn heard(&self) -> Vec<String> {
        let mut buffer = [0; 64];
        std::iter::from_fn(|| {
            let length = self.manager.recv(&mut buffer).ok()?;
            Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
        })
        .collect()
    }

    fn has_no_thread(&self) -> bool {
        self.asked.recv_timeout(LONG) == Err(RecvTimeoutError::Disconnected)
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.watchdogs.disarm();
    }
}

#[test]
fn it_is_fed_once_for_each_proof_of_progress_and_never_without() {
    let rig = Rig::with(&[("WATCHDOG_USEC", "3000"), ("WATCHDOG_PID", "4242")]);
    rig.asked.recv_timeout(LONG).unwrap();
    assert!(rig.heard().is_empty(), "the gate has not answered yet");
    for (progress, feeds) in [(true, 1), (false, 0), (false, 0), (true, 1)] {
        rig.round(progress);
        assert_eq!(rig.heard(), vec!["WATCHDOG=1"; feeds]);
    }
}

#[test]
fn a_stuck_gate_does_not_hold_up_a_stop() {
    let rig = Rig::with(&[("WATCHDOG_USEC", "3000")]);
    rig.asked.recv_timeout(LONG).unwrap();
    rig.watchdogs.stopping();
    rig.watchdogs.disarm();
    rig.answer.send(false).unwrap();
    assert!(rig.has_no_thread());
    assert_eq!(rig.heard(), ["STOPPING=1"]);
}

#[test]
fn a_manager_that_does_not_read_does_not_stall_the_thread() {
    let rig = Rig::with(&[("WATCHDOG_USEC", "3")]);
    rig.asked.recv_timeout(LONG).unwrap();
    (0..2000).for_each(|_| rig.round(true));
    assert!(
        (1..2000).contains(&rig.heard().len()),
        "the socket's queue never filled"
    );
}

#[test]
fn a_unit_with_no_watchdog_hears_of_start_and_stop_and_costs_no_thread() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notify");
    let rig = Rig::start(
        UnixDatagram::bind(&path).unwrap(),
        path.to_str().unwrap(),
        &[],
    );
    assert!(rig.has_no_thread());
    rig.watchdogs.ready();
    rig.watchdogs.stopping();
    assert_eq!(rig.heard(), ["READY=1", "STOPPING=1"]);
}

#[test]
fn a_watchdog_that_is_off_or_meant_for_another_process_is_not_fed() {
    for (microseconds, pid) in [
        ("3000", "1"),
        ("3000", "me"),
        ("0", "4242"),
        ("soon", "4242"),
    ] {
        assert!(
            Rig::with(&[("WATCHDOG_USEC", microseconds), ("WATCHDOG_PID", pid)]).has_no_thread()
        );
    }
}

#[test]
fn a_socket_or_a_device_that_is_none_is_refused() {
    let error = Systemd::find(|_| Some("notify".into()), PID).err().unwrap();
    assert!(
        error
            .to_string()
            .starts_with("NOTIFY_SOCKET names no Unix socket"),
        "{error}"
    );

    let file = tempfile::NamedTempFile::new().unwrap();
    let settings = WatchdogSettings {
        path: file.path().into(),
        timeout: None,
    };
    let error = Watchdogs::start_with(Some(&settings), None, Box::new(|| true))
        .err()
        .unwrap();
    assert!(
        error
            .to_string()
            .contains("is not a watchdog; use /dev/watchdog"),
        "{error}"
    );
}
