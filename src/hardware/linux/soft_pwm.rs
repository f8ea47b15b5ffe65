//! rppal's software PWM, for a Raspberry Pi's pins that have no other.
//!
//! rppal makes the pulses on a thread of its own. That thread must be stopped for a level with no pulses, since it
//! would go on making a short low one, and stopping it takes up to a period. The gate cannot wait for that, so a
//! second thread does.

use std::io;
use std::ops::RangeInclusive;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use rppal::gpio::OutputPin;

use super::chips::ChipLine;
use super::pi;
use super::safe_state::SafeState;
use super::wave::Waveform;
use crate::base::sync::{lock, spawn, wait_while};
use crate::hardware::pins::{PinMode, PinSetup};

const USUAL_HERTZ: u32 = 100;
/// Slower, and going safe takes too long. Faster, and rppal's busy waiting takes most of a core.
const HERTZ: RangeInclusive<u64> = 10..=1000;
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(2);
/// A hobby servo crosses its whole range in about this time, and moves only while it gets pulses.
pub const SERVO_TRAVEL: Duration = Duration::from_millis(700);

struct State {
    /// `None` is the order to end.
    wanted: Option<u8>,
    done: Option<u8>,
    /// When `done` last changed.
    since: Instant,
}

/// One pin whose pulses are timed in software.
pub struct SoftPwm {
    pub wave: Waveform,
    /// What the guardian does in our place.
    pub safe: SafeState,
    servo: bool,
    state: Mutex<State>,
    changed: Condvar,
}

impl SoftPwm {
    pub fn start(line: &ChipLine, setup: &PinSetup) -> io::Result<Arc<Self>> {
        let wave = Waveform::of(setup, USUAL_HERTZ)?;
        let servo = matches!(setup.mode, PinMode::Servo { .. });
        if !HERTZ.contains(&wave.hertz()) {
            let (least, most) = HERTZ.into_inner();
            return Err(io::Error::other(format!(
                "software PWM runs at {least} to {most} Hz, not {}",
                wave.hertz()
            )));
        }
        if !servo && wave.steady(setup.safe).is_none() {
            return Err(io::Error::other(
                "software PWM ends with the program, so its safe level must be 0 or 100",
            ));
        }
        let rest = wave.steady(setup.safe).unwrap_or(false);
        let pin = pi::output(line, rest)?;
        // Any level but the wanted one, so that the thread's first act is to set that.
        let state = State {
            wanted: Some(setup.safe),
            done: Some(!setup.safe),
            since: Instant::now(),
        };
        let safe = if servo {
            SafeState::Servo {
                pin: line.offset(),
                period: wave.period,
                pulse: wave.high(setup.safe),
            }
        } else {
            SafeState::Register {
                pin: line.offset(),
                high: rest,
            }
        };
        let pwm = Arc::new(Self {
            wave,
            safe,
            servo,
            state: Mutex::new(state),
            changed: Condvar::new(),
        });
        let ours = pwm.clone();
        spawn("pwm", move || ours.run(pin, rest))?;
        Ok(pwm)
    }

    pub fn set(&self, level: u8) {
        self.order(Some(level));
    }

    /// Waits until the thread has carried out the last `set`.
    pub fn confirm(&self) -> io::Result<()> {
        let state = wait_while(
            &self.changed,
            lock(&self.state),
            Some(CONFIRM_TIMEOUT),
            |state| state.done != state.wanted,
        );
        if state.done == state.wanted {
            return Ok(());
        }
        Err(io::Error::new(
            io::ErrorKind::TimedOut,
            "its software PWM is not keeping up; the board may be overloaded",
        ))
    }

    /// Ends the pulses, once a servo has had them for long enough to get where it was sent.
    pub fn stop(&self) -> io::Result<()> {
        if self.servo && self.confirm().is_ok() {
            let moving_for = lock(&self.state).since.elapsed();
            std::thread::sleep(SERVO_TRAVEL.saturating_sub(moving_for));
        }
        self.order(None);
        self.confirm()
    }

    fn order(&self, wanted: Option<u8>) {
        lock(&self.state).wanted = wanted;
        self.changed.notify_all();
    }

    fn run(&self, mut pin: OutputPin, rest: bool) {
        let next = || {
            wait_while(&self.changed, lock(&self.state), None, |state| {
                state.done == state.wanted
            })
            .wanted
        };
        while let Some(level) = next() {
            match self.wave.steady(level) {
                Some(high) => hold(&mut pin, high),
                None => start_pulses(&mut pin, self.wave.period, self.wave.high(level)),
            }
            self.finish(Some(level));
        }
        hold(&mut pin, rest);
        // The pin is dropped before the end is announced, because it may be claimed again at once.
        drop(pin);
        self.finish(None);
    }

    fn finish(&self, done: Option<u8>) {
        let mut state = lock(&self.state);
        state.done = done;
        state.since = Instant::now();
        self.changed.notify_all();
    }
}

/// Sends a servo to one position, and returns when it has had the time to get there.
pub fn move_servo(number: u32, period: u64, pulse: u64) -> io::Result<()> {
    let mut pin = pi::drive(number, false)?;
    start_pulses(&mut pin, period, pulse);
    std::thread::sleep(SERVO_TRAVEL);
    hold(&mut pin, false);
    Ok(())
}

fn start_pulses(pin: &mut OutputPin, period: u64, pulse: u64) {
    // It has no way to fail.
    let _ = pin.set_pwm(Duration::from_nanos(period), Duration::from_nanos(pulse));
}

fn hold(pin: &mut OutputPin, high: bool) {
    // It fails only if rppal's thread panicked, and then that has stopped too.
    let _ = pin.clear_pwm();
    pin.write(high.into());
}
