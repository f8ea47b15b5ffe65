//! One claimed output, and the choice of what drives it.

use std::fs::File;
use std::io;
use std::sync::Arc;

use rppal::gpio::OutputPin;

use super::chips::ChipLine;
use super::guardian::SafeState;
use super::pwm::{self, Channel};
use super::soft_pwm::SoftPwm;
use super::wave::Wave;
use super::{Driver, handle, pi, select};
use crate::hardware::pins::{Pin, PinMode, PinSetup, Pwm};

enum Means {
    Chardev(Arc<File>),
    /// A raw pin that was found as an input. It is an output only between a `set` and the next `make_safe`.
    Borrowed(Arc<File>),
    Register(OutputPin),
    KernelPwm(Channel),
    SoftPwm(Arc<SoftPwm>),
}

pub struct Output {
    line: PinSetup,
    means: Means,
    level: u8,
}

impl Output {
    /// `channel_holder` is another of our pins that has this one's PWM channel.
    pub fn open(
        line: &PinSetup,
        driver: Driver,
        channel_holder: Option<String>,
    ) -> io::Result<Self> {
        let means = if line.signal == PinMode::Digital {
            let (place, high) = (ChipLine::find(&line.pin)?, is_high(line, line.safe));
            if pi::drives(driver, &place)? {
                Means::Register(pi::output(&place, high)?)
            } else {
                let file = place.output(high)?;
                select::run(line.pin.select_gpio.as_deref())?;
                Means::Chardev(file.into())
            }
        } else {
            modulate(line, channel_holder)?
        };
        Ok(Self {
            line: line.clone(),
            means,
            level: line.safe,
        })
    }

    /// Takes a raw pin without changing it. The state that it is in becomes its safe state.
    pub fn borrow(pin: &Pin) -> io::Result<Self> {
        let place = ChipLine::find(pin)?;
        let file = place.as_found()?;
        select::run(pin.select_gpio.as_deref())?;
        let high = handle::is_high(&file)?;
        let means = match handle::configure(&file, place.is_output().then_some(high)) {
            Ok(()) if place.is_output() => Means::Chardev(file.into()),
            Ok(()) => Means::Borrowed(file.into()),
            // Before Linux 5.5 a line that is held cannot change direction, so it is driven at the level that it had.
            Err(_) => {
                drop(file);
                Means::Chardev(place.output(high)?.into())
            }
        };
        let line = PinSetup::raw(pin, high);
        Ok(Self {
            level: line.safe,
            line,
            means,
        })
    }

    /// Makes a raw pin of a digital output, with the same safe state. Returns whether that state is high.
    pub fn become_raw(&mut self) -> Option<bool> {
        let high =
            (self.line.signal == PinMode::Digital).then(|| is_high(&self.line, self.line.safe))?;
        self.line = PinSetup::raw(&self.line.pin, high);
        Some(high)
    }

    pub fn is_borrowed(&self) -> bool {
        matches!(self.means, Means::Borrowed(_))
    }

    pub fn is_safe_level(&self, level: u8) -> bool {
        level == self.line.safe
    }

    /// What the guardian needs to make it safe.
    pub fn safe_state(&self) -> (SafeState, Option<Arc<File>>) {
        let high = is_high(&self.line, self.line.safe);
        match &self.means {
            Means::Chardev(file) => (SafeState::PinSetup { high }, Some(file.clone())),
            Means::Borrowed(file) => (SafeState::Undriven { was_high: high }, Some(file.clone())),
            Means::Register(pin) => (
                SafeState::Register {
                    pin: pin.pin().into(),
                    high,
                },
                None,
            ),
            Means::KernelPwm(channel) => (
                SafeState::Duty(channel.duty(self.line.safe)),
                Some(channel.duty_file.clone()),
            ),
            Means::SoftPwm(pwm) => (pwm.safe, None),
        }
    }

    /// Whether it can take on a new job without letting go of its line, which would float in between.
    pub fn can_become(&self, line: &PinSetup) -> bool {
        let old = &self.line;
        let both_digital = old.signal == PinMode::Digital && line.signal == PinMode::Digital;
        let same_rest = both_digital
            && old.pin == line.pin
            && is_high(old, old.safe) == is_high(line, line.safe);
        !self.is_borrowed() && (old == line || same_rest)
    }

    pub fn reassign(&mut self, line: &PinSetup) -> io::Result<()> {
        self.line = line.clone();
        self.make_safe()
    }

    pub fn channel(&self) -> Option<&Pwm> {
        self.line
            .pin
            .pwm
            .as_ref()
            .filter(|_| matches!(self.means, Means::KernelPwm(_)))
    }

    pub fn set(&mut self, level: u8) -> io::Result<()> {
        let high = is_high(&self.line, level);
        match &mut self.means {
            Means::Chardev(file) => handle::set(file, high)?,
            Means::Borrowed(file) => handle::configure(file, Some(high))?,
            Means::Register(pin) => pin.write(high.into()),
            Means::KernelPwm(channel) => channel.set(level)?,
            Means::SoftPwm(pwm) => pwm.set(level),
        }
        self.level = level;
        Ok(())
    }

    pub fn make_safe(&mut self) -> io::Result<()> {
        match &self.means {
            Means::Borrowed(file) => handle::stop_driving(file, self.line.safe > 0),
            _ => self.set(self.line.safe),
        }
    }

    /// What may still be carrying out the last `set`. All other means are done when that returns.
    pub fn pending(&self) -> Option<Arc<SoftPwm>> {
        if let Means::SoftPwm(pwm) = &self.means {
            Some(pwm.clone())
        } else {
            None
        }
    }

    pub fn is_high(&self) -> io::Result<bool> {
        let wave = match &self.means {
            Means::Chardev(file) | Means::Borrowed(file) => return handle::is_high(file),
            Means::Register(pin) => return Ok(pin.is_set_high()),
            Means::KernelPwm(channel) => channel.wave,
            Means::SoftPwm(pwm) => pwm.wave,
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
            log::error!("{} may not be safe: {error}", self.line.pin.name);
        }
    }
}

fn is_high(line: &PinSetup, level: u8) -> bool {
    (level > 0) != line.active_low
}

/// The kernel's PWM where the pin has it, else software on a Pi.
fn modulate(line: &PinSetup, channel_holder: Option<String>) -> io::Result<Means> {
    let name = &line.pin.name;
    // Other boards need no GPIO chip for this.
    let place = ChipLine::find(&line.pin).ok();
    if let Some(place) = place.as_ref().filter(|place| place.has_holder()) {
        place.check_free()?;
    }
    let on_pi = place.filter(ChipLine::is_on_pi);
    let twin = channel_holder.or_else(|| {
        on_pi
            .as_ref()
            .and_then(pi::pwm_twin)
            .map(|number| format!("GPIO{number}"))
    });
    let cause = match (line.pin.pwm.as_ref().map(|pwm| (pwm, pwm::find(pwm))), twin) {
        (None, _) => "it has no hardware PWM".into(),
        (Some((pwm, None)), _) => format!(
            "the kernel has no PWM chip called {}",
            pwm.chips.join(" or ")
        ),
        (Some(_), Some(twin)) => format!("its PWM channel is in use on {twin}"),
        (Some((pwm, Some(chip))), None) => {
            let channel = Channel::open(
                &chip,
                pwm.channel,
                Wave::of(line, pwm::USUAL_HERTZ)?,
                line.safe,
            )?;
            // Only now, so that the pin sees none of the steps by which the channel got to the safe level.
            if let Some(Err(error)) = on_pi.as_ref().map(pi::connect_pwm) {
                log::warn!("{name}: cannot check that the PWM overlay names this pin: {error}");
            }
            select::run(line.pin.select_pwm.as_deref())?;
            return Ok(Means::KernelPwm(channel));
        }
    };
    let Some(place) = on_pi else {
        let remedy =
            "use a pin whose PWM is free and enabled in the device tree, by an overlay if need be";
        return Err(io::Error::other(format!(
            "{cause}; {remedy}, or make the device a switch"
        )));
    };
    let remedy = pi::pwm_remedy(&place);
    let pwm = SoftPwm::start(&place, line)
        .map_err(|error| io::Error::new(error.kind(), format!("{cause}, and {error}; {remedy}")))?;
    log::info!("{name}: {cause}, so its pulses are timed in software and will jitter; {remedy}");
    Ok(Means::SoftPwm(pwm))
}
