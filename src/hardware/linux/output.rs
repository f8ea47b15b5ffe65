//! One claimed output, and the choice of what drives it.

use std::fs::File;
use std::io;
use std::sync::Arc;

use rppal::gpio::OutputPin;

use super::chips::ChipLine;
use super::pwm::{self, PwmChannel};
use super::safe_state::SafeState;
use super::soft_pwm::SoftPwm;
use super::wave::Waveform;
use super::{GpioDriver, handle, pi, select};
use crate::hardware::pins::{Pin, PinMode, PinSetup, Pwm};

/// What an output's level is written to.
enum OutputBackend {
    Chardev(Arc<File>),
    /// A raw pin that was found as an input. It is an output only between a `set` and the next `make_safe`.
    Borrowed(Arc<File>),
    Register(OutputPin),
    KernelPwm(PwmChannel),
    SoftPwm(Arc<SoftPwm>),
}

/// An output pin that this process holds.
pub struct ClaimedOutput {
    setup: PinSetup,
    backend: OutputBackend,
    level: u8,
}

impl ClaimedOutput {
    /// `channel_holder` is another of our pins that has this one's PWM channel.
    pub fn open(
        setup: &PinSetup,
        driver: GpioDriver,
        channel_holder: Option<String>,
    ) -> io::Result<Self> {
        let backend = if setup.mode == PinMode::Digital {
            let (line, high) = (ChipLine::find(&setup.pin)?, is_high(setup, setup.safe));
            if pi::drives(driver, &line)? {
                OutputBackend::Register(pi::output(&line, high)?)
            } else {
                let file = line.output(high)?;
                select::run(setup.pin.select_gpio.as_deref())?;
                OutputBackend::Chardev(file.into())
            }
        } else {
            modulate(setup, channel_holder)?
        };
        Ok(Self {
            setup: setup.clone(),
            backend,
            level: setup.safe,
        })
    }

    /// Takes a raw pin without changing it. The state that it is in becomes its safe state.
    pub fn borrow(pin: &Pin) -> io::Result<Self> {
        let line = ChipLine::find(pin)?;
        let file = line.as_found()?;
        select::run(pin.select_gpio.as_deref())?;
        let high = handle::is_high(&file)?;
        let backend = match handle::configure(&file, line.is_output().then_some(high)) {
            Ok(()) if line.is_output() => OutputBackend::Chardev(file.into()),
            Ok(()) => OutputBackend::Borrowed(file.into()),
            // Before Linux 5.5 a line that is held cannot change direction, so it is driven at the level that it had.
            Err(_) => {
                drop(file);
                OutputBackend::Chardev(line.output(high)?.into())
            }
        };
        let setup = PinSetup::raw(pin, high);
        Ok(Self {
            level: setup.safe,
            setup,
            backend,
        })
    }

    /// Makes a raw pin of a digital output, with the same safe state. Returns whether that state is high.
    pub fn become_raw(&mut self) -> Option<bool> {
        let high =
            (self.setup.mode == PinMode::Digital).then(|| is_high(&self.setup, self.setup.safe))?;
        self.setup = PinSetup::raw(&self.setup.pin, high);
        Some(high)
    }

    pub fn is_borrowed(&self) -> bool {
        matches!(self.backend, OutputBackend::Borrowed(_))
    }

    pub fn is_safe_level(&self, level: u8) -> bool {
        level == self.setup.safe
    }

    /// What the guardian needs to make it safe.
    pub fn safe_state(&self) -> (SafeState, Option<Arc<File>>) {
        let high = is_high(&self.setup, self.setup.safe);
        match &self.backend {
            OutputBackend::Chardev(file) => (SafeState::Line { high }, Some(file.clone())),
            OutputBackend::Borrowed(file) => {
                (SafeState::Undriven { was_high: high }, Some(file.clone()))
            }
            OutputBackend::Register(pin) => (
                SafeState::Register {
                    pin: pin.pin().into(),
                    high,
                },
                None,
            ),
            OutputBackend::KernelPwm(channel) => (
                SafeState::Duty(channel.duty(self.setup.safe)),
                Some(channel.duty_file.clone()),
            ),
            OutputBackend::SoftPwm(pwm) => (pwm.safe, None),
        }
    }

    /// Whether it can take on a new setup without letting go of its line, which would float in between.
    pub fn can_become(&self, setup: &PinSetup) -> bool {
        let old = &self.setup;
        let both_digital = old.mode == PinMode::Digital && setup.mode == PinMode::Digital;
        let same_rest = both_digital
            && old.pin == setup.pin
            && is_high(old, old.safe) == is_high(setup, setup.safe);
        !self.is_borrowed() && (old == setup || same_rest)
    }

    pub fn reassign(&mut self, setup: &PinSetup) -> io::Result<()> {
        self.setup = setup.clone();
        self.make_safe()
    }

    pub fn channel(&self) -> Option<&Pwm> {
        self.setup
            .pin
            .pwm
            .as_ref()
            .filter(|_| matches!(self.backend, OutputBackend::KernelPwm(_)))
    }

    pub fn set(&mut self, level: u8) -> io::Result<()> {
        let high = is_high(&self.setup, level);
        match &mut self.backend {
            OutputBackend::Chardev(file) => handle::set(file, high)?,
            OutputBackend::Borrowed(file) => handle::configure(file, Some(high))?,
            OutputBackend::Register(pin) => pin.write(high.into()),
            OutputBackend::KernelPwm(channel) => channel.set(level)?,
            OutputBackend::SoftPwm(pwm) => pwm.set(level),
        }
        self.level = level;
        Ok(())
    }

    pub fn make_safe(&mut self) -> io::Result<()> {
        match &self.backend {
            OutputBackend::Borrowed(file) => handle::stop_driving(file, self.setup.safe > 0),
            _ => self.set(self.setup.safe),
        }
    }

    /// The software PWM that may still be carrying out the last `set`. All other back ends are done when `set` returns.
    pub fn pending(&self) -> Option<Arc<SoftPwm>> {
        if let OutputBackend::SoftPwm(pwm) = &self.backend {
            Some(pwm.clone())
        } else {
            None
        }
    }

    pub fn is_high(&self) -> io::Result<bool> {
        let wave = match &self.backend {
            OutputBackend::Chardev(file) | OutputBackend::Borrowed(file) => {
                return handle::is_high(file);
            }
            OutputBackend::Register(pin) => return Ok(pin.is_set_high()),
            OutputBackend::KernelPwm(channel) => channel.wave,
            OutputBackend::SoftPwm(pwm) => pwm.wave,
        };
        let pulsing = || {
            io::Error::other(format!(
                "it is pulsing at level {}, so neither high nor low",
                self.level
            ))
        };
        wave.steady(self.level).ok_or_else(pulsing)
    }

    /// Lets go. It may block briefly.
    pub fn close(self) {
        if let Some(Err(error)) = self.pending().map(|pwm| pwm.stop()) {
            log::error!("{} may not be safe: {error}", self.setup.pin.name);
        }
    }
}

fn is_high(setup: &PinSetup, level: u8) -> bool {
    (level > 0) != setup.active_low
}

/// The kernel's PWM where the pin has it, else software on a Pi.
fn modulate(setup: &PinSetup, channel_holder: Option<String>) -> io::Result<OutputBackend> {
    let name = &setup.pin.name;
    // Other boards need no GPIO chip for this.
    let line = ChipLine::find(&setup.pin).ok();
    if let Some(line) = line.as_ref().filter(|line| line.has_holder()) {
        line.check_free()?;
    }
    let on_pi = line.filter(ChipLine::is_on_pi);
    let twin = channel_holder.or_else(|| {
        on_pi
            .as_ref()
            .and_then(pi::pwm_twin)
            .map(|number| format!("GPIO{number}"))
    });
    let cause = match (
        setup.pin.pwm.as_ref().map(|pwm| (pwm, pwm::find(pwm))),
        twin,
    ) {
        (None, _) => "it has no hardware PWM".into(),
        (Some((pwm, None)), _) => format!(
            "the kernel has no PWM chip called {}",
            pwm.chips.join(" or ")
        ),
        (Some(_), Some(twin)) => format!("its PWM channel is in use on {twin}"),
        (Some((pwm, Some(chip))), None) => {
            let channel = PwmChannel::open(
                &chip,
                pwm.channel,
                Waveform::of(setup, pwm::USUAL_HERTZ)?,
                setup.safe,
            )?;
            // The pin is connected only now, so that it sees none of the steps by which the channel got to the safe
            // level.
            if let Some(Err(error)) = on_pi.as_ref().map(pi::connect_pwm) {
                log::warn!("{name}: cannot check that the PWM overlay names this pin: {error}");
            }
            select::run(setup.pin.select_pwm.as_deref())?;
            return Ok(OutputBackend::KernelPwm(channel));
        }
    };
    let Some(line) = on_pi else {
        let remedy =
            "use a pin whose PWM is free and enabled in the device tree, by an overlay if need be";
        return Err(io::Error::other(format!(
            "{cause}; {remedy}, or make the device a switch"
        )));
    };
    let remedy = pi::pwm_remedy(&line);
    let pwm = SoftPwm::start(&line, setup)
        .map_err(|error| io::Error::new(error.kind(), format!("{cause}, and {error}; {remedy}")))?;
    log::info!("{name}: {cause}, so its pulses are timed in software and will jitter; {remedy}");
    Ok(OutputBackend::SoftPwm(pwm))
}
