//! The kernel's PWM, through sysfs.
//!
//! A channel is never disabled or unexported: what a stopped channel puts on its pin is up to the chip, and is often
//! low, which for an active-low load is full power. It is left running at the safe level, and may be found so.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::wave::Waveform;
use crate::base::access::explain;
use crate::base::files::entries;
use crate::hardware::pins::Pwm;

/// Too fast for a lamp to flicker, and slow enough for any MOSFET module.
pub const USUAL_HERTZ: u32 = 1000;
/// A new channel's files are root's until udev has run its rules, which takes a while on a small board.
const UDEV_TIMEOUT: Duration = Duration::from_secs(5);

/// The folder of the chip, if the kernel has it. Chip numbers follow the order in which drivers were loaded.
pub fn find(pwm: &Pwm) -> Option<PathBuf> {
    entries(Path::new("/sys/class/pwm"))
        .into_iter()
        .find(|chip| {
            let device = fs::read_link(chip.join("device")).unwrap_or_default();
            pwm.chips
                .iter()
                .any(|name| chip.ends_with(name) || device.ends_with(name))
        })
}

pub fn is_running(pwm: &Pwm) -> bool {
    find(pwm).is_some_and(|chip| {
        read(&chip.join(format!("pwm{}/enable", pwm.channel))).is_ok_and(|text| text == "1")
    })
}

/// One running channel of a kernel PWM chip.
pub struct PwmChannel {
    pub wave: Waveform,
    /// The kernel's polarity: whether its duty cycle is the time spent low.
    inversed: bool,
    /// Kept open, so that setting a level is one system call.
    pub duty_file: Arc<File>,
}

impl PwmChannel {
    /// Returns with the channel running at the level `safe`.
    pub fn open(chip: &Path, number: u32, wave: Waveform, safe: u8) -> io::Result<Self> {
        let folder = export(chip, number)?;
        let file = |name| folder.join(name);
        let running = read(&file("enable"))? == "1";
        let old_period = read(&file("period"))?.parse::<u64>().unwrap_or(0);
        let inversed = read(&file("polarity")).is_ok_and(|text| text == "inversed");
        let duty = File::options().write(true).open(file("duty_cycle"));
        let duty_file = Arc::new(duty.map_err(|error| explain(&file("duty_cycle"), error))?);
        let mut channel = Self {
            wave,
            inversed,
            duty_file,
        };

        // The kernel takes no duty cycle longer than the period, and nothing at all while there is no period. Where
        // it can, the duty cycle goes first: a dead process may have left it at full power.
        if old_period > 0 {
            write_duty(&channel.duty_file, channel.duty(safe).min(old_period))?;
        }
        if old_period != wave.period {
            write(&file("period"), &wave.period.to_string()).map_err(|error| {
                let remedy =
                    "choose another frequency; channels of one chip may have to share theirs";
                io::Error::new(
                    error.kind(),
                    format!("{} Hz was refused ({error}); {remedy}", wave.hertz()),
                )
            })?;
        }
        // With the polarity of the load, "off" is a duty cycle of 0, which is exact on every chip and at any period.
        // Most chips change polarity only while stopped, and some never; then `duty` does the inverting.
        let polarity = if wave.inverted { "inversed" } else { "normal" };
        if !running && inversed != wave.inverted && write(&file("polarity"), polarity).is_ok() {
            channel.inversed = wave.inverted;
        }
        channel.set(safe)?;
        write(&file("enable"), "1")?;
        Ok(channel)
    }

    pub fn set(&self, level: u8) -> io::Result<()> {
        write_duty(&self.duty_file, self.duty(level))
    }

    pub fn duty(&self, level: u8) -> u64 {
        let high = self.wave.high(level);
        if self.inversed {
            self.wave.period - high
        } else {
            high
        }
    }
}

pub fn write_duty(file: &File, nanoseconds: u64) -> io::Result<()> {
    let written = file.write_all_at(nanoseconds.to_string().as_bytes(), 0);
    written.map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("its PWM chip refused a duty cycle: {error}"),
        )
    })
}

/// Returns the channel's folder, once we may write to it.
fn export(chip: &Path, number: u32) -> io::Result<PathBuf> {
    let folder = chip.join(format!("pwm{number}"));
    if !folder.exists() {
        let count = read(&chip.join("npwm"))?;
        if count.parse().is_ok_and(|count: u32| number >= count) {
            let text = format!(
                "{} has {count} channels, so no channel {number}; check the board's file",
                chip.display()
            );
            return Err(io::Error::other(text));
        }
        write(&chip.join("export"), &number.to_string()).map_err(|error| {
            if error.kind() != io::ErrorKind::ResourceBusy {
                return error;
            }
            let remedy = "/sys/kernel/debug/pwm names it; remove its overlay, or use another pin";
            io::Error::new(
                error.kind(),
                format!(
                    "a kernel driver holds channel {number} of {}: {remedy}",
                    chip.display()
                ),
            )
        })?;
    }
    let start = Instant::now();
    // udev changes one file at a time. Not every chip has a polarity.
    for path in ["period", "duty_cycle", "polarity", "enable"].map(|name| folder.join(name)) {
        while let Err(error) = File::options().write(true).open(&path) {
            if error.kind() != io::ErrorKind::PermissionDenied {
                break;
            }
            if start.elapsed() > UDEV_TIMEOUT {
                return Err(explain(&path, error));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }
    Ok(folder)
}

fn read(path: &Path) -> io::Result<String> {
    fs::read_to_string(path)
        .map(|text| text.trim().into())
        .map_err(|error| explain(path, error))
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    let written = File::options()
        .write(true)
        .open(path)
        .and_then(|file| file.write_all_at(text.as_bytes(), 0));
    written.map_err(|error| explain(path, error))
}
