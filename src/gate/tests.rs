use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use super::*;
use crate::config::{Document, Home};
use crate::devices::{FULL, Setting, Value};
use crate::hardware::pins::{Pin, PinSetup, Pins};

/// Reports each write with what the marks file held at that instant, and fails on demand.
struct FakePins {
    file: PathBuf,
    broken: Arc<AtomicBool>,
    writes: Sender<(u8, bool)>,
}

impl Pins for FakePins {
    fn drive(&self, _: &str, level: u8, _: Option<Duration>) -> io::Result<()> {
        if self.broken.load(Ordering::SeqCst) {
            return Err(io::Error::other("the line is gone"));
        }
        let on_disk = self.file.is_file()
            && journal::read(&self.file)?
                .outputs
                .get("pump")
                .is_some_and(|mark| mark.on);
        let _ = self.writes.send((level, on_disk));
        Ok(())
    }

    fn release(&self) {
        println!("the pins were released");
    }

    fn claim(&self, _: PinSetup) -> io::Result<()> {
        Ok(())
    }

    fn confirm(&self, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn peek(&self, _: &Pin) -> io::Result<bool> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn analog(&self, _: &Pin) -> io::Result<f64> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn i2c(&self, _: u32, _: u8, _: &[u8], _: &mut [u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn spi(&self, _: u32, _: u32, _: &mut [u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

struct Rig {
    gate: Arc<Gate>,
    broken: Arc<AtomicBool>,
    writes: Receiver<(u8, bool)>,
    folder: tempfile::TempDir,
}

impl Rig {
    fn new(keys: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (file, broken, (sender, writes)) =
            (folder.path().join("gate.json"), Arc::default(), channel());
        let pins = FakePins {
            file: file.clone(),
            broken: Arc::clone(&broken),
            writes: sender,
        };
        let config = format!("board = 'linux'\n[devices.pump]\nkind = 'switch'\npin = 1\n{keys}");
        let home = Home::find(Some(folder.path().into())).unwrap();
        let wiring =
            Wiring::read(&Document::parse("test", &config).unwrap().root(), &home).unwrap();
        let gate = Gate::around(
            |ear| Ok(Hardware::open(wiring, PathBuf::new(), ear)?.faked(Arc::new(pins))),
            StateFile {
                path: file,
                latch_only: false,
            },
            Bus::default(),
        )
        .unwrap();
        assert!(writes.try_iter().all(|(level, _)| level == 0));
        Self {
            gate,
            broken,
            writes,
            folder,
        }
    }

    fn switch_on(&self, hold: Option<Duration>) -> Result<Grant, Refusal> {
        let order = Order::new(
            Setting::Level(FULL),
            hold,
            Moment::now(),
            OrderSource::Person,
        );
        self.gate.set(&self.gate.devices()[0], &order, "a test")
    }

    fn next_write(&self) -> (u8, bool) {
        self.writes.recv_timeout(Duration::from_secs(30)).unwrap()
    }
}

#[test]
fn the_mark_is_on_disk_before_the_output_is_energised() {
    let rig = Rig::new("min_off = '5m'");
    rig.switch_on(None).unwrap();
    assert_eq!(rig.next_write(), (FULL, true));

    let rig = Rig::new("min_off = '5m'\non_start = 'on'");
    rig.gate.apply_on_start();
    assert_eq!(rig.next_write(), (FULL, true));
}

#[test]
fn a_failed_write_is_unknown_raises_one_alert_and_is_retried_only_as_safe() {
    let rig = Rig::new("");
    rig.broken.store(true, Ordering::SeqCst);
    assert_eq!(
        rig.switch_on(None),
        Err(Refusal::Hardware(DeviceFault::Reported(
            "the line is gone".into()
        )))
    );
    assert_eq!(rig.gate.read(&rig.gate.devices()[0]).value, None);
    rig.gate.make_safe();
    assert_eq!(rig.gate.bus.alerts().len(), 1);
    rig.broken.store(false, Ordering::SeqCst);
    assert_eq!(rig.next_write().0, 0);
    assert_eq!(
        rig.gate.read(&rig.gate.devices()[0]).value,
        Some(Value::Off)
    );
}

#[test]
fn a_disk_that_hangs_stops_neither_a_timer_nor_the_emergency_stop() {
    let rig = Rig::new("min_off = '1ms'");
    // Opening a pipe that nobody reads never returns.
    rustix::fs::mkfifoat(
        rustix::fs::CWD,
        rig.folder.path().join("gate.tmp"),
        0o600.into(),
    )
    .unwrap();
    rig.switch_on(Some(Duration::from_millis(10))).unwrap();
    assert_eq!([rig.next_write().0, rig.next_write().0], [FULL, 0]);
    rig.gate.stop("a test");
    assert_eq!(rig.switch_on(None), Err(Refusal::Stopped));
    assert!(
        rig.gate
            .settle()
            .unwrap_err()
            .to_string()
            .contains("not saved")
    );
}

#[test]
fn a_gate_whose_timer_is_not_served_is_not_working() {
    let rig = Rig::new("");
    assert!(rig.gate.is_working());
    // Behind the timer thread's back, so that it sleeps on.
    rig.switch_on(Some(Duration::from_secs(3600))).unwrap();
    let is_overdue = || {
        lock(&rig.gate.core).deadline = Some(Moment::now() - Duration::from_secs(5));
        !rig.gate.is_working()
    };
    assert!((0..100).any(|_| is_overdue()));
}

/// The hook ends the process, so the test runs itself again to panic there.
#[test]
fn a_panic_under_the_gate_s_lock_releases_the_pins_and_aborts() {
    if std::env::var_os("PANIC_HERE").is_some() {
        let rig = Rig::new("");
        rig.gate.guard_against_panics();
        rig.gate.update(|_, _| panic!("on purpose"));
    }
    let folder = tempfile::tempdir().unwrap();
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command
        .args(["a_panic_under_the_gate", "--nocapture"])
        .env("PANIC_HERE", "1")
        .env("TMPDIR", folder.path());
    let output = command.current_dir(&folder).output().unwrap();
    assert_eq!(
        std::os::unix::process::ExitStatusExt::signal(&output.status),
        Some(6)
    );
    assert!(String::from_utf8_lossy(&output.stdout).contains("the pins were released"));
}
