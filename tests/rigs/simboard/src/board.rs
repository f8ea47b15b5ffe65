//! A running simulator: commands go to its stdin, and a thread records what it prints.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use crate::event::byte;
use crate::{Event, Kind, Level, Model, Setup};

/// In wall-clock time. It is long because only a failing test, or a starved machine, gets near it.
const PATIENCE: Duration = Duration::from_secs(120);

type History = (Mutex<Vec<Event>>, Condvar);

/// A simulated board that is plugged in. Pins go by their Arduino numbers: A0 is 14, or 54 on a Mega.
/// Dropping it pulls the cable.
pub struct Board {
    // Fields are dropped in order, so the process ends before the setup's folder is removed.
    process: Mutex<Process>,
    history: Arc<History>,
    setup: Setup,
}

struct Process {
    child: Child,
    replies: Receiver<String>,
}

impl Drop for Process {
    fn drop(&mut self) {
        // `wait` closes its stdin, at which it removes the symlink and ends.
        let _ = self.child.wait();
    }
}

fn signal(name: &str, process: &str) {
    let sent = Command::new("sh")
        .args(["-c", &format!("kill -{name} {process}")])
        .status();
    assert!(
        sent.is_ok_and(|status| status.success()),
        "the simulator took no {name}"
    );
}

impl Board {
    /// A board with only its bootloader.
    pub fn blank(model: Model) -> Self {
        Setup::new(model).plug_in()
    }

    /// A board with its bootloader and a program. `hex` is the text of an Intel HEX file.
    pub fn running(model: Model, hex: &str) -> Self {
        Setup::new(model).application(hex).plug_in()
    }

    pub(crate) fn start(setup: Setup, mut command: Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("the simulator to start");
        let output = BufReader::new(child.stdout.take().expect("a piped stdout"));
        let (reply, replies) = channel();
        let history = Arc::<History>::default();
        let (recorded, model) = (history.clone(), setup.model);
        thread::spawn(move || {
            for line in output.lines().map_while(Result::ok) {
                if line.starts_with("ok") || line.starts_with("err") {
                    let _ = reply.send(line);
                } else if let Some(event) = Event::parse(&line, model) {
                    recorded.0.lock().unwrap().push(event);
                    recorded.1.notify_all();
                }
            }
        });
        let board = Self {
            process: Mutex::new(Process { child, replies }),
            history,
            setup,
        };
        // It answers only once the port exists.
        board.now();
        board
    }

    /// A symlink to the pty, which stays the same across [`Self::unplug`].
    pub fn port(&self) -> &Path {
        self.setup.port()
    }

    /// Pulls the cable. [`Setup::plug_in`] brings the board back with the same flash, a new pty and a new history.
    pub fn unplug(self) -> Setup {
        let flash = self.flash();
        drop(self.process);
        self.setup.with_flash(&flash)
    }

    /// Sends one of the commands that `simboard.c` lists, and returns what follows its `ok`.
    pub fn command(&self, line: &str) -> String {
        let reply = {
            let mut process = self.process.lock().unwrap();
            let _ = writeln!(
                process.child.stdin.as_mut().expect("a piped stdin"),
                "{line}"
            );
            process.replies.recv_timeout(PATIENCE)
        };
        match reply.as_deref().map(|reply| reply.strip_prefix("ok")) {
            Ok(Some(answer)) => answer.trim().into(),
            _ => panic!("the simulator answered `{line}` with {reply:?}"),
        }
    }

    /// The simulated time. Every earlier event is in the history when this returns.
    pub fn now(&self) -> Duration {
        let micros = self
            .command("time")
            .split(' ')
            .next()
            .and_then(|micros| micros.parse().ok());
        Duration::from_micros(micros.expect("a time"))
    }

    /// Lets `span` of simulated time pass.
    pub fn run_for(&self, span: Duration) {
        let end = self.now() + span;
        // The simulator keeps to the wall clock or falls behind it, so what is left is never too long a sleep.
        while let Some(left) = end.checked_sub(self.now()) {
            thread::sleep(left);
        }
    }

    /// Runs for `span` as fast as it can, and stops the clock. From the first step on, time passes in steps only, so a
    /// test that plays the host cannot be late. [`Self::run_for`] and the waits are then of no use.
    pub fn step(&self, span: Duration) {
        self.command(&format!("step {}", span.as_micros()));
    }

    /// Sends the program into an endless loop, as a bug might.
    pub fn hang(&self, interrupts_on: bool) {
        self.command(&format!("hang {}", u8::from(interrupts_on)));
    }

    /// Stops the whole simulator, its clock too, until the result is dropped. Ask it nothing meanwhile.
    pub fn freeze(&self) -> impl Drop + use<> {
        struct Frozen(String);
        impl Drop for Frozen {
            fn drop(&mut self) {
                signal("CONT", &self.0);
            }
        }
        let id = self.process.lock().unwrap().child.id().to_string();
        signal("STOP", &id);
        Frozen(id)
    }

    pub fn press_reset(&self) {
        self.command("reset");
    }

    /// Drives an input from outside; `Floating` lets go of it.
    pub fn set_input(&self, pin: u8, level: Level) {
        let level = match level {
            Level::Low => '0',
            Level::High => '1',
            Level::Floating => 'z',
        };
        self.command(&format!("in {} {level}", self.setup.model.pin_name(pin)));
    }

    /// Starts a train of pulses on an input that [`Self::set_input`] drives, in place of any earlier train. Each pulse
    /// leaves that level for `width`, and one begins every `period`.
    pub fn pulse(&self, pin: u8, count: u32, width: Duration, period: Duration) {
        let (away, back) = (width.as_nanos(), (period - width).as_nanos());
        self.command(&format!(
            "pulses {} {count} {away} {back}",
            self.setup.model.pin_name(pin)
        ));
    }

    /// How many pulses of the pin's train have yet to end.
    pub fn pulses_left(&self, pin: u8) -> u32 {
        let edges = self.command(&format!("pulses {}", self.setup.model.pin_name(pin)));
        edges.parse::<u32>().expect("a number").div_ceil(2)
    }

    /// Channel 0 is A0. The supply is 5000 mV.
    pub fn set_analog(&self, channel: u8, millivolts: u16) {
        self.command(&format!("adc {channel} {millivolts}"));
    }

    /// Whether the pin's changes are recorded, as they are at first. PWM makes a thousand or two a second.
    pub fn watch(&self, pin: u8, on: bool) {
        self.command(&format!(
            "watch {} {}",
            self.setup.model.pin_name(pin),
            u8::from(on)
        ));
    }

    /// Attaches an I2C device of 256 registers, or refills it, from register 0.
    pub fn attach_i2c(&self, address: u8, registers: &[u8]) {
        let hex: String = registers
            .iter()
            .map(|register| format!("{register:02x}"))
            .collect();
        self.command(&format!(
            "i2c {address} {}",
            if hex.is_empty() { "00" } else { &hex }
        ));
    }

    /// From now on the device refuses writes, as a write-protected EEPROM does.
    pub fn protect_i2c(&self, address: u8) {
        self.command(&format!("protect {address}"));
    }

    /// A byte of data space. Phase-correct PWM, which `analogWrite` mostly uses, shows no edges: read its registers.
    pub fn peek(&self, address: u16) -> u8 {
        byte(&self.command(&format!("peek {address}"))).expect("a byte")
    }

    /// The whole flash, bootloader included.
    pub fn flash(&self) -> Vec<u8> {
        let file = tempfile::NamedTempFile::new_in(&self.setup.folder).expect("a temporary file");
        self.command(&format!("dump {}", file.path().display()));
        fs::read(file.path()).expect("the dump")
    }

    /// Everything that has happened up to now.
    pub fn events(&self) -> Vec<Event> {
        self.now();
        self.history.0.lock().unwrap().clone()
    }

    /// How many times `kind` has happened.
    pub fn count(&self, kind: Kind) -> usize {
        self.events()
            .iter()
            .filter(|event| event.kind == kind)
            .count()
    }

    /// Each change of what the board drives on `pin`. Before the first, it was floating.
    pub fn history(&self, pin: u8) -> Vec<(Duration, Level)> {
        self.events()
            .iter()
            .filter_map(|event| Some((event.at, event.level_of(pin)?)))
            .collect()
    }

    /// What the board drives on `pin` now.
    pub fn level(&self, pin: u8) -> Level {
        self.history(pin)
            .last()
            .map_or(Level::Floating, |&(_, level)| level)
    }

    /// The first event at or after `since` that is `wanted`, whether it has already happened or has yet to.
    #[track_caller]
    pub fn wait_for(&self, since: Duration, wanted: impl Fn(Kind) -> bool) -> Event {
        let mut seen = 0;
        self.wait(|events| {
            let fresh = &events[std::mem::replace(&mut seen, events.len())..];
            fresh
                .iter()
                .find(|event| event.at >= since && wanted(event.kind))
                .copied()
        })
    }

    /// When `pin` first changes to `level` at or after `since`. It does not miss a short pulse.
    #[track_caller]
    pub fn wait_for_pin_since(&self, since: Duration, pin: u8, level: Level) -> Duration {
        self.wait_for(since, |kind| kind == Kind::Pin { pin, level })
            .at
    }

    /// Waits until `pin` is at `level`, as it may be already, and returns when it got there.
    #[track_caller]
    pub fn wait_for_pin(&self, pin: u8, level: Level) -> Duration {
        match self
            .history(pin)
            .last()
            .copied()
            .unwrap_or((Duration::ZERO, Level::Floating))
        {
            (at, present) if present == level => at,
            (at, _) => self.wait_for_pin_since(at, pin, level),
        }
    }

    #[track_caller]
    fn wait<T>(&self, mut find: impl FnMut(&[Event]) -> Option<T>) -> T {
        let (events, signal) = &*self.history;
        let mut found = None;
        let missing = |events: &mut Vec<Event>| {
            found = find(events);
            found.is_none()
        };
        let (events, _) = signal
            .wait_timeout_while(events.lock().unwrap(), PATIENCE, missing)
            .unwrap();
        let latest = events[events.len().saturating_sub(20)..].to_vec();
        drop(events);
        let Some(found) = found else {
            panic!("it did not happen within {PATIENCE:?}; the last events: {latest:?}")
        };
        found
    }
}
