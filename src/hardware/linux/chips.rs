//! Finding a pin among the kernel's GPIO chips, and requesting its line. Levels here are electrical.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use gpiocdev::line::{self, Direction, EdgeDetection, Value};
use gpiocdev::request::Builder;
use gpiocdev::{Chip, Request};

use super::handle;
use crate::base::access::explain;
use crate::hardware::pins::{Bias, Pin};

/// How `gpioinfo` and other programs' errors name us.
const CONSUMER: &str = "pinward";

/// One line of a kernel GPIO chip, with its state at the time that it was found.
pub struct ChipLine {
    path: PathBuf,
    label: String,
    info: line::Info,
}

struct OpenChip {
    chip: Chip,
    label: String,
    lines: u32,
}

impl OpenChip {
    /// Whether `name` is this chip's label, its device's name, or its `gpiochipN`.
    fn answers_to(&self, name: &str) -> bool {
        let device =
            fs::canonicalize(Path::new("/sys/bus/gpio/devices").join(self.chip.name())).ok();
        let device = device
            .as_deref()
            .and_then(Path::parent)
            .and_then(Path::file_name);
        self.label == name
            || self.chip.name() == name
            || device.is_some_and(|device| device == name)
    }
}

/// The chips that can be opened, and why the first of the others cannot. Their numbers can start anywhere.
fn open_chips() -> (Vec<OpenChip>, Option<io::Error>) {
    let (mut found, mut failure) = (Vec::new(), None);
    for entry in fs::read_dir("/dev").into_iter().flatten().flatten() {
        // Raspberry Pi OS links the header's old number to its new one.
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        if is_link
            || !entry
                .file_name()
                .as_encoded_bytes()
                .starts_with(b"gpiochip")
        {
            continue;
        }
        match Chip::from_path(entry.path()).and_then(|chip| Ok((chip.info()?, chip))) {
            Ok((info, chip)) => found.push(OpenChip {
                chip,
                label: info.label,
                lines: info.num_lines,
            }),
            Err(error) => failure = failure.or_else(|| Some(explain(&entry.path(), to_io(error)))),
        }
    }
    (found, failure)
}

impl ChipLine {
    pub fn find(pin: &Pin) -> io::Result<Self> {
        let (chips, failure) = open_chips();
        let matches: Vec<(&OpenChip, u32)> = if pin.chips.is_empty() {
            chips
                .iter()
                .filter_map(|found| Some((found, found.chip.find_line_info(&pin.name)?.offset)))
                .collect()
        } else {
            let named = |found: &&OpenChip| pin.chips.iter().any(|name| found.answers_to(name));
            chips
                .iter()
                .filter(named)
                .map(|found| (found, pin.number))
                .collect()
        };
        let problem = match matches[..] {
            [(found, offset)] if offset < found.lines => {
                let info = found.chip.line_info(offset).map_err(to_io)?;
                return Ok(Self {
                    path: found.chip.path().into(),
                    label: found.label.clone(),
                    info,
                });
            }
            [(found, offset)] => {
                format!(
                    "{} has {} lines, so no line {offset}; check the board's file",
                    found.label, found.lines
                )
            }
            [] => return Err(failure.unwrap_or_else(|| missing(pin, &chips))),
            _ => {
                let chips = list(matches.iter().map(|(found, _)| *found));
                format!(
                    "it could be on any of {chips}; name one of them in a board file of your own"
                )
            }
        };
        Err(io::Error::other(problem))
    }

    pub fn offset(&self) -> u32 {
        self.info.offset
    }

    pub fn is_on_pi(&self) -> bool {
        self.is_on_pi_5() || matches!(self.label.as_str(), "pinctrl-bcm2835" | "pinctrl-bcm2711")
    }

    pub fn is_on_pi_5(&self) -> bool {
        self.label == "pinctrl-rp1"
    }

    /// Whether a program or a driver has the line as a GPIO. A pin with another function is busy, but has no holder.
    pub fn has_holder(&self) -> bool {
        self.info.used && !self.info.consumer.is_empty()
    }

    /// Whether the holder is a Pinward, or the guardian of one.
    pub fn is_held_by_pinward(&self) -> bool {
        self.info.used && self.info.consumer == CONSUMER
    }

    pub fn check_free(&self) -> io::Result<()> {
        let cause = match self.info.consumer.as_str() {
            _ if !self.info.used => return Ok(()),
            "" => {
                "the kernel has given it another function; turn that off in the device tree".into()
            }
            CONSUMER => "another pinward holds it; stop that one".into(),
            "sysfs" => "it is exported in /sys/class/gpio; unexport it".into(),
            holder => format!("\"{holder}\" holds it; stop that program or remove that overlay"),
        };
        let text = format!(
            "line {} of {} is busy: {cause}, or use another pin",
            self.offset(),
            self.path.display()
        );
        Err(io::Error::new(io::ErrorKind::ResourceBusy, text))
    }

    fn builder(&self) -> io::Result<Builder> {
        self.check_free()?;
        let mut builder = Request::builder();
        builder
            .on_chip(&self.path)
            .with_consumer(CONSUMER)
            .with_line(self.offset());
        Ok(builder)
    }

    /// Requests the line as an output. The level is part of the request, so the line is never an output at the other
    /// one.
    pub fn output(&self, high: bool) -> io::Result<File> {
        let mut builder = self.builder()?;
        // Many drivers make an input of a line whose holder has gone, however it went. The pull then keeps this level.
        let pull = if high {
            line::Bias::PullUp
        } else {
            line::Bias::PullDown
        };
        let request = builder
            .as_output(Value::from(high))
            .with_bias(pull)
            .request();
        // Before Linux 5.5 there is no bias.
        handle::of(
            request
                .or_else(|_| builder.with_bias(None).request())
                .map_err(|error| self.refused(error, ""))?,
        )
    }

    pub fn is_output(&self) -> bool {
        self.info.direction == Direction::Output
    }

    /// Requests the line with the direction, the level and the pull that it has.
    pub fn as_found(&self) -> io::Result<File> {
        let mut builder = self.builder()?;
        // Asking for an input is what turns on a Pi 5's input buffer.
        let builder = if self.is_output() {
            builder.as_is()
        } else {
            builder.as_input()
        };
        handle::of(builder.request().map_err(|error| self.refused(error, ""))?)
    }

    /// Requests the line as an input, and returns whether it reports its edges; many expanders have no interrupt. With
    /// no `bias`, the pin's pull stays as it is. `queue` is how many edges the kernel should keep, or 0 for its usual number.
    ///
    /// The kernel is never asked to debounce, because some drivers accept any period and apply one of their own.
    pub fn input(
        &self,
        bias: Option<Bias>,
        edges: EdgeDetection,
        queue: u32,
    ) -> io::Result<(Request, bool)> {
        let pull = bias.map(|bias| match bias {
            Bias::None => line::Bias::Disabled,
            Bias::PullUp => line::Bias::PullUp,
            Bias::PullDown => line::Bias::PullDown,
        });
        let mut plain = self.builder()?;
        plain.as_input().with_bias(pull);
        let mut watched = plain.clone();
        watched.with_edge_detection(edges);
        let result = watched
            .with_kernel_event_buffer_size(queue)
            .request()
            // Before Linux 5.10 the queue's length is fixed.
            .or_else(|_| watched.with_kernel_event_buffer_size(0).request())
            .map(|line| (line, true))
            .or_else(|_| plain.request().map(|line| (line, false)));
        result.or_else(|error| match bias {
            None => Err(self.refused(error, "")),
            Some(Bias::None) => self.input(None, edges, queue),
            Some(_) => Err(self.refused(
                error,
                "; if it has no pull resistors, fit one and set bias = \"external\"",
            )),
        })
    }

    /// Reads a line that we do not hold.
    pub fn peek(&self) -> io::Result<bool> {
        let mut builder = self.builder()?;
        if self.is_output() {
            // Reading means requesting the line and giving it back, and a driver may reset a line that is given back.
            let remedy = "declare it as a device, or write to it first";
            return Err(io::Error::other(format!(
                "it was left as an output, and reading it could change it; {remedy}"
            )));
        }
        is_high(
            &builder
                .as_is()
                .request()
                .map_err(|error| self.refused(error, ""))?,
        )
    }

    fn refused(&self, error: gpiocdev::Error, remedy: &str) -> io::Error {
        io::Error::other(format!(
            "{} refuses line {}: {error}{remedy}",
            self.path.display(),
            self.offset()
        ))
    }
}

pub fn is_high(request: &Request) -> io::Result<bool> {
    request
        .lone_value()
        .map(|value| value == Value::Active)
        .map_err(to_io)
}

fn to_io(error: gpiocdev::Error) -> io::Error {
    match error {
        gpiocdev::Error::Os(errno) => io::Error::from_raw_os_error(errno.0),
        other => io::Error::other(format!("its GPIO chip failed: {other}")),
    }
}

fn missing(pin: &Pin, chips: &[OpenChip]) -> io::Error {
    let wanted = if pin.chips.is_empty() {
        "no GPIO chip has a line of that name".into()
    } else {
        format!("there is no GPIO chip called {}", pin.chips.join(" or "))
    };
    let text = if chips.is_empty() {
        "this machine has no /dev/gpiochip; pass it in if this is a container, or simulate with board = \"sim\"".into()
    } else {
        format!(
            "{wanted}; this machine has {}; check `board` in the config against `gpioinfo`",
            list(chips.iter())
        )
    };
    io::Error::new(io::ErrorKind::NotFound, text)
}

fn list<'a>(chips: impl Iterator<Item = &'a OpenChip>) -> String {
    chips
        .map(|found| format!("{} ({})", found.label, found.chip.name()))
        .collect::<Vec<_>>()
        .join(", ")
}
