//! The pins and buses of the Linux board itself.
//!
//! Each output is also handed to the [`guardian`], which makes it safe if this process is killed or hangs.

mod buses;
mod chips;
mod counter;
mod debounce;
mod guardian;
mod handle;
mod inputs;
mod output;
mod pi;
mod pwm;
mod safe_state;
mod select;
mod soft_pwm;
mod tally;
mod wave;

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use chips::ChipLine;
use guardian::Guardian;
pub use guardian::{GUARDIAN, run_guardian};
use inputs::InputWatcher;
use output::ClaimedOutput;

use super::pins::{Liveness, Pin, PinMode, PinReporter, PinSetup, Pins};
use crate::base::sync::lock;

/// How long to wait for a lock whose holder may be stuck in the kernel, or may be the thread that panicked.
const BRIEF_WAIT: Duration = Duration::from_millis(500);
/// How long a claim waits for a guardian to close its copy of the line.
const HANDOVER: Duration = Duration::from_secs(3);

/// Whether the kernel has the pin, and nobody holds it. It only reads the chips' lists.
pub fn check_pin(pin: &Pin) -> io::Result<()> {
    ChipLine::find(pin).and_then(|line| {
        if line.has_holder() {
            line.check_free()
        } else {
            Ok(())
        }
    })
}

/// What switches the GPIO lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GpioDriver {
    /// The kernel's character device, which every board has, and which keeps other programs off our lines.
    #[default]
    Chardev,
    /// A Raspberry Pi's registers. An output stays driven when the process ends, whatever the kernel.
    Rppal,
}

/// Each output has a lock of its own, so that one that is stuck keeps no other from going safe. Empty once released.
type Slot = Arc<Mutex<Option<ClaimedOutput>>>;

type Slots = Mutex<Vec<(String, Slot)>>;

/// The [`Pins`] of the Linux board that Pinward runs on.
pub struct LinuxPins {
    driver: GpioDriver,
    outputs: Arc<Slots>,
    inputs: InputWatcher,
    guardian: Arc<Guardian>,
    /// When a wait for a line last ran out. Another Pinward holds it then, and will not give up its other lines either,
    /// so those are not waited for.
    waited_in_vain: Mutex<Option<Instant>>,
}

impl LinuxPins {
    /// Opens nothing, and starts no thread or process, until a pin is claimed.
    pub fn new(driver: GpioDriver, reporter: PinReporter, is_working: Liveness) -> Self {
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
            inputs: InputWatcher::new(reporter),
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
        work: impl FnOnce(&mut ClaimedOutput) -> io::Result<T>,
    ) -> Option<io::Result<T>> {
        let slot = self.slot(pin)?;
        lock(&slot).as_mut().map(work)
    }

    /// Claims a pin. An output that can keep its line through the change does so, because a line that is let go floats.
    fn take(&self, setup: &PinSetup) -> io::Result<()> {
        let name = &setup.pin.name;
        let keep = |output: &mut ClaimedOutput| {
            if !output.can_become(setup) {
                return Ok(false);
            }
            output.reassign(setup)?;
            Ok(true)
        };
        if self.with_output(name, keep).transpose()? == Some(true) {
            self.guardian.is_safe_again(name);
            return Ok(());
        }
        if self.inputs.keep_counter(setup) {
            return Ok(());
        }
        self.vacate(&setup.pin)?;
        if let PinMode::Input { bias, debounce } | PinMode::Counter { bias, debounce } = setup.mode
        {
            return self.inputs.add(setup, bias, debounce, self.driver);
        }
        self.add_output(
            name,
            ClaimedOutput::open(setup, self.driver, self.channel_holder(setup))?,
        )
    }

    /// Claims a pin that has no device, and returns whether it was found high.
    fn take_raw(&self, pin: &Pin) -> io::Result<bool> {
        if let Some(high) = self
            .with_output(&pin.name, |output| Ok(output.become_raw()))
            .transpose()?
            .flatten()
        {
            return Ok(high);
        }
        self.vacate(pin)?;
        let mut output = ClaimedOutput::borrow(pin)?;
        let high = output.become_raw() == Some(true);
        self.add_output(&pin.name, output).map(|()| high)
    }

    fn add_output(&self, name: &str, output: ClaimedOutput) -> io::Result<()> {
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
        self.with_output(name, ClaimedOutput::make_safe)
            .transpose()?;
        let old = self.slot(name).and_then(|slot| lock(&slot).take());
        lock(&self.outputs).retain(|(other, _)| other != name);
        old.into_iter().for_each(ClaimedOutput::close);
        self.guardian.forget(name);
        Ok(())
    }

    /// Ends the present use of a pin, and waits until its line can be requested.
    fn vacate(&self, pin: &Pin) -> io::Result<()> {
        self.inputs.remove(&pin.name);
        self.remove_output(&pin.name)?;
        self.await_handover(pin);
        Ok(())
    }

    /// A guardian keeps a line for a moment after its Pinward has let go of it, or has been killed.
    fn await_handover(&self, pin: &Pin) {
        let is_free =
            || (!ChipLine::find(pin).is_ok_and(|line| line.is_held_by_pinward())).then_some(());
        let has_rival = lock(&self.waited_in_vain).is_some_and(|at| at.elapsed() < HANDOVER);
        if !has_rival && retry_for(HANDOVER, is_free).is_none() {
            *lock(&self.waited_in_vain) = Some(Instant::now());
        }
    }

    fn write(&self, pin: &str, output: &mut ClaimedOutput, level: u8) -> io::Result<()> {
        if output.is_safe_level(level) {
            output.set(level)?;
            self.guardian.is_safe_again(pin);
            return Ok(());
        }
        self.guardian.before_leaving_safe(pin)?;
        output.set(level)
    }

    /// The claimed pin that already has the kernel PWM channel of this line's pin. On a Pi, two pins share each.
    fn channel_holder(&self, setup: &PinSetup) -> Option<String> {
        let wanted = setup.pin.pwm.as_ref()?;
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

    fn read_level(&self, pin: &Pin) -> io::Result<bool> {
        if let Some(level) = self.with_output(&pin.name, |output| output.is_high()) {
            return level;
        }
        if let Some(level) = self.inputs.is_high(&pin.name) {
            return level;
        }
        self.await_handover(pin);
        let line = ChipLine::find(pin)?;
        if line.is_on_pi() {
            // Its kernel makes an input of every line that is given back, be it an output or the console's UART.
            return pi::peek(&line);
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
        line.peek()
    }
}

impl Pins for LinuxPins {
    fn claim(&self, setup: PinSetup) -> io::Result<()> {
        self.take(&setup).map_err(naming_pin(&setup.pin.name))
    }

    fn drive(&self, pin: &str, level: u8, _ends_in: Option<Duration>) -> io::Result<()> {
        let written = self.with_output(pin, |output| self.write(pin, output, level));
        written
            .unwrap_or_else(|| Err(not_held()))
            .map_err(naming_pin(pin))
    }

    fn borrow(&self, pin: &Pin) -> io::Result<bool> {
        self.take_raw(pin).map_err(naming_pin(&pin.name))
    }

    fn put_back(&self, pin: &str) -> io::Result<()> {
        let make_safe = |output: &mut ClaimedOutput| {
            output.make_safe()?;
            Ok(output.is_borrowed())
        };
        let was_input = self
            .with_output(pin, make_safe)
            .transpose()
            .map_err(naming_pin(pin))?;
        if was_input == Some(true) {
            return self.remove_output(pin).map_err(naming_pin(pin));
        }
        // A line that was found as an output stays ours, since a driver may reset one that is given back.
        self.guardian.is_safe_again(pin);
        Ok(())
    }

    fn confirm(&self, pin: &str) -> io::Result<()> {
        // A raw pin that was put back is held no longer, and has nothing under way.
        let pending = self
            .with_output(pin, |output| Ok(output.pending()))
            .unwrap_or(Ok(None));
        // This waits without the output's lock, or the gate's next `drive` would wait too.
        pending
            .and_then(|pending| pending.map_or(Ok(()), |pwm| pwm.confirm()))
            .map_err(naming_pin(pin))
    }

    fn is_confirmed(&self, pin: &str) -> bool {
        !self.guardian.was_cut_short(pin)
    }

    fn peek(&self, pin: &Pin) -> io::Result<bool> {
        self.read_level(pin).map_err(naming_pin(&pin.name))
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
            if let Some(output) = held.take() {
                safe.push((name.to_string(), output));
            }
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
    then: &mut dyn FnMut(&str, &mut Option<ClaimedOutput>),
) {
    // In rounds, so that every output whose lock is free is safe before any other is waited for.
    retry_briefly(|| {
        waiting.retain(|(name, slot)| {
            let Some(mut held) = try_lock(slot) else {
                return true;
            };
            match held.as_mut().map_or(Ok(()), ClaimedOutput::make_safe) {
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

fn naming_pin(pin: &str) -> impl FnOnce(io::Error) -> io::Error + '_ {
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
    retry_briefly(|| try_lock(mutex))
}

fn retry_briefly<T>(attempt: impl FnMut() -> Option<T>) -> Option<T> {
    retry_for(BRIEF_WAIT, attempt)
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
