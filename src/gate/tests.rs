use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use super::*;
use crate::config::{Document, Home};
use crate::devices::{DeviceFault, Grant, Order, OrderSource, Refusal};
use crate::devices::{FULL, Setting, Value};
use crate::hardware::pins::{Pin, PinSetup, Pins};

/// Reports each write with what the state file held at that instant, and fails on demand.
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
            && state_file::read(&self.file)?
                .outputs
                .get("pump")
                .is_some_and(|output| output.on);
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

struct TestGate {
    gate: Arc<Gate>,
    broken: Arc<AtomicBool>,
    writes: Receiver<(u8, bool)>,
    folder: tempfile::TempDir,
}

impl TestGate {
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
        let gate = Gate::start_with(
            |listener| Ok(Hardware::open(wiring, PathBuf::new(), listener)?.faked(Arc::new(pins))),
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
fn the_saved_state_is_on_disk_before_the_output_is_energised() {
    let test = TestGate::new("min_off = '5m'");
    test.switch_on(None).unwrap();
    assert_eq!(test.next_write(), (FULL, true));

    let test = TestGate::new("min_off = '5m'\non_start = 'on'");
    test.gate.apply_on_start();
    assert_eq!(test.next_write(), (FULL, true));
}

#[test]
fn a_failed_write_is_unknown_raises_one_alert_and_is_retried_only_as_safe() {
    let test = TestGate::new("");
    test.broken.store(true, Ordering::SeqCst);
    assert_eq!(
        test.switch_on(None),
        Err(Refusal::Hardware(DeviceFault::Reported(
            "the line is gone".into()
        )))
    );
    assert_eq!(test.gate.read(&test.gate.devices()[0]).value, None);
    test.gate.make_safe();
    assert_eq!(test.gate.bus.alerts().len(), 1);
    test.broken.store(false, Ordering::SeqCst);
    assert_eq!(test.next_write().0, 0);
    assert_eq!(
        test.gate.read(&test.gate.devices()[0]).value,
        Some(Value::Off)
    );
}

#[test]
fn a_disk_that_hangs_stops_neither_a_timer_nor_the_emergency_stop() {
    let test = TestGate::new("min_off = '1ms'");
    // Opening a pipe that nobody reads never returns.
    rustix::fs::mkfifoat(
        rustix::fs::CWD,
        test.folder.path().join("gate.tmp"),
        0o600.into(),
    )
    .unwrap();
    test.switch_on(Some(Duration::from_millis(10))).unwrap();
    assert_eq!([test.next_write().0, test.next_write().0], [FULL, 0]);
    test.gate.stop("a test");
    assert_eq!(test.switch_on(None), Err(Refusal::Stopped));
    assert!(
        test.gate
            .settle()
            .unwrap_err()
            .to_string()
            .contains("not saved")
    );
}

#[test]
fn a_gate_whose_timer_is_not_served_is_not_working() {
    let test = TestGate::new("");
    assert!(test.gate.is_working());
    // Behind the timer thread's back, so that it sleeps on.
    test.switch_on(Some(Duration::from_secs(3600))).unwrap();
    let is_overdue = || {
        lock(&test.gate.state).deadline = Some(Moment::now() - Duration::from_secs(5));
        !test.gate.is_working()
    };
    assert!((0..100).any(|_| is_overdue()));
}

/// The hook ends the process, so the test runs itself again to panic there.
#[test]
fn a_panic_under_the_gate_s_lock_releases_the_pins_and_aborts() {
    if std::env::var_os("PANIC_HERE").is_some() {
        let test = TestGate::new("");
        test.gate.guard_against_panics();
        test.gate.update(|_, _| panic!("on purpose"));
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
