//! The pins and buses of the Linux board itself.
//!
//! Each output is also handed to the [`guardian`], which makes it safe if this process is killed or hangs.

mod buses;
mod chips;
mod debounce;
mod guardian;
mod handle;
mod inputs;
mod output;
mod pi;
mod pwm;
mod select;
mod soft_pwm;
mod wave;

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use chips::ChipLine;
use guardian::Guardian;
pub use guardian::{GUARDIAN, run_guardian};
use inputs::Inputs;
use output::Output;

use super::pins::{Liveness, Pin, PinMode, PinReporter, PinSetup, Pins};
use crate::base::sync::lock;

/// How long `release` waits for a lock whose holder may be stuck in the kernel, or be the thread that panicked.
const PATIENCE: Duration = Duration::from_millis(500);
/// How long a claim waits for a guardian to close its copy of the line.
const HANDOVER: Duration = Duration::from_secs(3);

/// Whether the kernel has the pin, and nobody holds it. It only reads the chips' lists.
pub fn check_pin(pin: &Pin) -> io::Result<()> {
    ChipLine::find(pin).and_then(|place| {
        if place.has_holder() {
            place.check_free()
        } else {
            Ok(())
        }
    })
}

/// What switches the GPIO lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Driver {
    /// The kernel's character device, which every board has, and which keeps other programs off our lines.
    #[default]
    Chardev,
    /// A Raspberry Pi's registers. An output stays driven when the process ends, whatever the kernel.
    Rppal,
}

/// Each output has a lock of its own, so that one that is stuck keeps no other from going safe. Empty once released.
type Slot = Arc<Mutex<Option<Output>>>;

type Slots = Mutex<Vec<(String, Slot)>>;

pub struct Header {
    driver: Driver,
    outputs: Arc<Slots>,
    inputs: Inputs,
    guardian: Arc<Guardian>,
    /// When a line was last waited for in vain. Another Pinward has it then, and will not give up its others either.
    waited_in_vain: Mutex<Option<Instant>>,
}

impl Header {
    /// Opens nothing, and starts no thread or process, until a pin is claimed.
    pub fn new(driver: Driver, reporter: PinReporter, is_working: Liveness) -> Self {
        let outputs = Arc::<Slots>::default();
        let slots = outputs.clone();
        let make_safe = move |pins: &[String]| {
            let wanted = lock(&slots)
                .iter()
                .filter(|(name, _)| pins.contains(name))
                .cloned()
                .collect();
            make_all_safe(wanted, &mut |_, _| ());
        };
        let guardian = Guardian::new(reporter.clone(), is_working, Box::new(make_safe));
        Self {
            driver,
            outputs,
            inputs: Inputs::new(reporter),
            guardian,
            waited_in_vain: Mutex::default(),
        }
    }

    fn slot(&self, pin: &str) -> Option<Slot> {
        lock(&self.outputs)
            .iter()
            .find(|(name, _)| name == pin)
            .map(|(_, slot)| slot.clone())
    }

    fn with_output<T>(
        &self,
        pin: &str,
        work: impl FnOnce(&mut Output) -> io::Result<T>,
    ) -> Option<io::Result<T>> {
        let slot = self.slot(pin)?;
        lock(&slot).as_mut().map(work)
    }

    fn take(&self, line: &PinSetup) -> io::Result<()> {
        let name = &line.pin.name;
        let keep = |output: &mut Output| {
            output
                .can_become(line)
                .then(|| output.reassign(line))
                .transpose()
        };
        if self
            .with_output(name, keep)
            .transpose()?
            .flatten()
            .is_some()
        {
            self.guardian.is_safe_again(name);
            return Ok(());
        }
        self.vacate(&line.pin)?;
        if let PinMode::Input { bias, debounce } = line.signal {
            return self.inputs.add(line, bias, debounce, self.driver);
        }
        self.add_output(
            name,
            Output::open(line, self.driver, self.channel_holder(line))?,
        )
    }

    fn take_raw(&self, pin: &Pin) -> io::Result<bool> {
        if let Some(high) = self
            .with_output(&pin.name, |output| Ok(output.become_raw()))
            .transpose()?
            .flatten()
        {
            return Ok(high);
        }
        self.vacate(pin)?;
        let mut output = Output::borrow(pin)?;
        let high = output.become_raw() == Some(true);
        self.add_output(&pin.name, output).map(|()| high)
    }

    fn add_output(&self, name: &str, output: Output) -> io::Result<()> {
        let (safe, file) = output.safe_state();
        if let Err(error) = self.guardian.guard(name, safe, file) {
            self.guardian.forget(name);
            output.close();
            return Err(io::Error::new(
                error.kind(),
                format!("its guardian cannot be started: {error}"),
            ));
        }
        lock(&self.outputs).push((name.into(), Arc::new(Mutex::new(Some(output)))));
        Ok(())
    }

    /// Makes an output safe, and lets go of it.
    fn remove_output(&self, name: &str) -> io::Result<()> {
        self.with_output(name, Output::make_safe).transpose()?;
        let old = self.slot(name).and_then(|slot| lock(&slot).take());
        lock(&self.outputs).retain(|(other, _)| other != name);
        old.into_iter().for_each(Output::close);
        self.guardian.forget(name);
        Ok(())
    }

    /// Ends the job that a pin has, and waits until its line can be requested.
    fn vacate(&self, pin: &Pin) -> io::Result<()> {
        self.inputs.remove(&pin.name);
        self.remove_output(&pin.name)?;
        self.await_handover(pin);
        Ok(())
    }

    /// A guardian keeps a line for a moment after its Pinward has let go of it, or has been killed.
    fn await_handover(&self, pin: &Pin) {
        let is_free =
            || (!ChipLine::find(pin).is_ok_and(|place| place.is_held_by_pinward())).then_some(());
        let has_a_rival = lock(&self.waited_in_vain).is_some_and(|at| at.elapsed() < HANDOVER);
        if !has_a_rival && retry_for(HANDOVER, is_free).is_none() {
            *lock(&self.waited_in_vain) = Some(Instant::now());
        }
    }

    fn write(&self, pin: &str, output: &mut Output, level: u8) -> io::Result<()> {
        if output.is_safe_level(level) {
            output.set(level)?;
            self.guardian.is_safe_again(pin);
            return Ok(());
        }
        self.guardian.before_leaving_safe(pin)?;
        output.set(level)
    }

    /// The claimed pin that already has the kernel PWM channel of this line's pin. On a Pi, two pins share each.
    fn channel_holder(&self, line: &PinSetup) -> Option<String> {
        let wanted = line.pin.pwm.as_ref()?;
        let outputs = lock(&self.outputs).clone();
        let holds = |slot: &Slot| {
            lock(slot)
                .as_ref()
                .is_some_and(|output| output.channel() == Some(wanted))
        };
        outputs
            .into_iter()
            .find(|(_, slot)| holds(slot))
            .map(|(name, _)| name)
    }

    fn look(&self, pin: &Pin) -> io::Result<bool> {
        if let Some(level) = self.with_output(&pin.name, |output| output.is_high()) {
            return level;
        }
        if let Some(level) = self.inputs.is_high(&pin.name) {
            return level;
        }
        self.await_handover(pin);
        let place = ChipLine::find(pin)?;
        if place.is_on_pi() {
            // Its kernel makes an input of every line that is given back, be it an output or the console's UART.
            return pi::peek(&place);
        }
        if pin.pwm.as_ref().is_some_and(pwm::is_running) {
            return Err(io::Error::other(
                "it carries PWM, and reading it could stop that",
            ));
        }
        if pin.select_gpio.is_some() {
            return Err(io::Error::other(
                "it boots with another function; declare it as an input to read it",
            ));
        }
        place.peek()
    }
}

impl Pins for Header {
    fn claim(&self, line: PinSetup) -> io::Result<()> {
        self.take(&line).map_err(about(&line.pin.name))
    }

    fn drive(&self, pin: &str, level: u8, _ends_in: Option<Duration>) -> io::Result<()> {
        let written = self.with_output(pin, |output| self.write(pin, output, level));
        written
            .unwrap_or_else(|| Err(not_held()))
            .map_err(about(pin))
    }

    fn borrow(&self, pin: &Pin) -> io::Result<bool> {
        self.take_raw(pin).map_err(about(&pin.name))
    }

    fn put_back(&self, pin: &str) -> io::Result<()> {
        match self
            .with_output(pin, |output| {
                output.make_safe().map(|()| output.is_borrowed())
            })
            .transpose()
        {
            Ok(Some(true)) => self.remove_output(pin),
            // A line that was found as an output stays ours, since a driver may reset one that is given back.
            other => other.map(|_| self.guardian.is_safe_again(pin)),
        }
        .map_err(about(pin))
    }

    fn confirm(&self, pin: &str) -> io::Result<()> {
        // A raw pin that was put back is held no longer, and has nothing under way.
        let pending = self
            .with_output(pin, |output| Ok(output.pending()))
            .unwrap_or(Ok(None));
        // With the output's lock given back, or the gate's next `drive` would wait too.
        pending
            .and_then(|pending| pending.map_or(Ok(()), |pwm| pwm.confirm()))
            .map_err(about(pin))
    }

    fn is_confirmed(&self, pin: &str) -> bool {
        !self.guardian.was_cut_short(pin)
    }

    fn peek(&self, pin: &Pin) -> io::Result<bool> {
        self.look(pin).map_err(about(&pin.name))
    }

    fn analog(&self, pin: &Pin) -> io::Result<f64> {
        let remedy = "use the kernel's IIO device if the board has an ADC, else an ADS1115, an MCP3008 or an Arduino";
        Err(io::Error::new(
            io::ErrorKind::Unsupported,
            format!("{} is not an analog pin; {remedy}", pin.name),
        ))
    }

    fn i2c(&self, bus: u32, address: u8, write: &[u8], read: &mut [u8]) -> io::Result<()> {
        buses::i2c(bus, address, write, read)
    }

    fn spi(&self, bus: u32, chip_select: u32, data: &mut [u8]) -> io::Result<()> {
        buses::spi(bus, chip_select, data)
    }

    fn release(&self) {
        let slots = lock_briefly(&self.outputs)
            .map(|mut outputs| std::mem::take(&mut *outputs))
            .unwrap_or_default();
        let mut safe = Vec::new();
        make_all_safe(slots, &mut |name, held| {
            safe.extend(held.take().map(|output| (name.to_string(), output)))
        });
        for (name, output) in safe {
            output.close();
            self.guardian.forget(&name);
        }
        self.guardian.close();
        self.inputs.clear();
    }
}

/// Calls `then` for each output that has been made safe, and logs the others.
fn make_all_safe(
    mut waiting: Vec<(String, Slot)>,
    then: &mut dyn FnMut(&str, &mut Option<Output>),
) {
    // Round after round, so that every output that can be had is safe before any is waited for.
    patiently(|| {
        waiting.retain(|(name, slot)| {
            let Some(mut held) = try_lock(slot) else {
                return true;
            };
            match held.as_mut().map_or(Ok(()), Output::make_safe) {
                Ok(()) => then(name, &mut held),
                Err(error) => log::error!("{name} may not be safe: {error}"),
            }
            false
        });
        waiting.is_empty().then_some(())
    });
    for (name, _) in waiting {
        log::error!("{name} may not be safe: an earlier write to it has not returned");
    }
}

fn about(pin: &str) -> impl FnOnce(io::Error) -> io::Error + '_ {
    move |error| io::Error::new(error.kind(), format!("{pin}: {error}"))
}

fn not_held() -> io::Error {
    io::Error::other("it is not held as an output")
}

fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

fn lock_briefly<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    patiently(|| try_lock(mutex))
}

fn patiently<T>(attempt: impl FnMut() -> Option<T>) -> Option<T> {
    retry_for(PATIENCE, attempt)
}

fn retry_for<T>(limit: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let result = attempt();
        if result.is_some() || start.elapsed() > limit {
            return result;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}
