//! Answers about what there is: the devices, the holds and the notes, and how to change the devices.

use super::devices::describe_reading;
use super::{ToJson, Words, all_of, say, titled};
use crate::devices::{Device, Devices, Reading, Refusal};
use crate::history::LastChange;
use crate::language::{DeviceSort, Setup};

/// The most names in one list. A longer one would not fit a chat message.
const MOST_NAMED: usize = 40;

fn names(devices: &mut dyn Iterator<Item = &Device>) -> Option<String> {
    let mut names: Vec<String> = devices.take(MOST_NAMED).map(Device::title).collect();
    if let count @ 1.. = devices.count() {
        names.push(say!("{count} more", count));
    }
    (!names.is_empty()).then(|| all_of(&names))
}

/// The answer to "what can you control?".
pub fn inventory(devices: &Devices) -> Vec<String> {
    let settable = names(&mut devices.settable());
    let readable = names(&mut devices.iter().filter(|device| !device.kind.is_settable()));
    let mut lines = Vec::from_iter(settable.map(|names| say!("I can control {names}.", names)));
    lines.extend(readable.map(|names| say!("I can read {names}.", names)));
    if lines.is_empty() {
        lines.push(say!(
            "There are no devices yet. The owner adds one with `pinward device add`."
        ));
    }
    lines
}

pub fn nothing_is_held() -> String {
    say!("Nothing is held.")
}

pub fn no_notes() -> String {
    say!("There are no notes.")
}

pub fn more_notes(count: usize) -> String {
    say!(
        "These are the newest {count}. `pinward memory list` has all.",
        count
    )
}

/// `text` with only what needs no escaping between double quotes in a shell.
fn harmless(text: &str) -> String {
    let kept = text.replace(
        |letter: char| !letter.is_alphanumeric() && !" -'".contains(letter),
        "",
    );
    kept.trim_matches([' ', '\'']).into()
}

/// How to make the change at the terminal.
impl Words for Setup<'_> {
    fn words(&self) -> String {
        let (advice, command) = match self {
            Self::Add { name, sort, pin } => {
                let id = harmless(name).replace([' ', '\''], "_");
                let id = if id.is_empty() || !id.is_ascii() {
                    "NAME"
                } else {
                    &id
                };
                let pin = pin.as_deref().unwrap_or("PIN");
                let (advice, keys) = match sort {
                    DeviceSort::Output => (
                        say!(
                            "Only the owner can add a device, at the terminal. Choose a max_on that is safe for it, and add active_low=true if its relay closes on a low pin:"
                        ),
                        format!("kind=switch pin={pin} max_on=10m"),
                    ),
                    DeviceSort::Input => (
                        say!("Only the owner can add a device, at the terminal:"),
                        format!("kind=input pin={pin}"),
                    ),
                    DeviceSort::Sensor => (
                        say!(
                            "Only the owner can add a device, at the terminal. The guide to sensors lists the drivers, and the keys that each needs:"
                        ),
                        "kind=sensor driver=DRIVER".into(),
                    ),
                };
                (advice, format!("add {id} {keys}"))
            }
            Self::Remove(device) => (
                say!("Only the owner can remove a device, at the terminal:"),
                format!("remove {}", device.id),
            ),
            Self::Rename(device, name) => {
                let name = Some(harmless(name)).filter(|name| !name.is_empty());
                let name = name.as_deref().unwrap_or("NAME");
                (
                    say!("Only the owner can rename a device, at the terminal:"),
                    format!("edit {} name=\"{name}\"", device.id),
                )
            }
        };
        format!("{advice}\n`pinward device {command}`")
    }
}

/// The answer to "why won't it start?".
pub struct Obstacles {
    pub reading: Reading,
    /// What the gate would answer a rule or a schedule that told it to start now.
    pub refusal: Option<Refusal>,
    pub is_running: bool,
    pub last: LastChange,
}

impl Words for Obstacles {
    fn words(&self) -> String {
        let device = &self.last.device;
        let name = device.title();
        let state = || {
            say!(
                "{text}.",
                text = titled(&name, &describe_reading(device, &self.reading))
            )
        };
        match &self.refusal {
            Some(reason) => say!(
                "{name} is blocked: {reason}.",
                name,
                reason = reason.words()
            ),
            None if self.is_running => format!(
                "{} {}",
                state(),
                say!("If it is not really working, check its wiring and its power.")
            ),
            None => format!(
                "{} {} {}",
                state(),
                say!("Nothing keeps it from starting."),
                self.last.words()
            ),
        }
    }
}

impl ToJson for Obstacles {
    fn to_json(&self) -> serde_json::Value {
        let mut json = self.last.to_json();
        json["obstacle"] = self.refusal.as_ref().map(Words::words).into();
        json["reply"] = self.words().into();
        json
    }
}
