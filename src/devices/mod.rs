//! What is wired to the board, and the rules that its outputs obey. Nothing here does I/O or reads a clock.

mod amounts;
mod behaviour;
pub mod condition;
mod control;
mod daily;
mod details;
pub mod formula;

mod guards;
mod kinds;
mod ledger;

mod linking;
mod lookup;
mod order;
mod parsing;
mod refusal;
mod saved;
mod settings;
mod status;
pub mod units;
mod value;
mod word_error;

use std::collections::BTreeMap;
use std::time::Duration;

pub use amounts::Measure;
pub use behaviour::{Behaviour, Range, UNBOUNDED};
pub use control::{Gains, Ramp};
pub use details::{ControlNews, Details, Motion};
pub use guards::{Guards, SafetyRule, SafetyRules};
pub use kinds::{DeviceKind, Entity, PinUse, Values};
pub use ledger::{Asker, Effect, Ledger, ManualChange, OVERRIDE, OutputView, SafetyRuleAction};
pub use lookup::NoSuchDevice;
pub use order::{Grant, Limit, Order, OrderSource, RunLimit};
pub use parsing::BadValue;
pub use refusal::{BarringRule, GuardKind, Halted, Observation, Refusal, Rest};
pub use saved::{LastMessage, SavedControl, SavedSighting, SavedState};
pub use settings::DeviceKey;
pub use status::{Guard, GuardStatus, Reading};
pub use units::{Quantity, Unit, tidy};
pub use value::{
    DeviceFault, FULL, ModeOption, Setting, ShownValue, Value, ValueProblem, part_of_day,
    state_word,
};

/// What on and off do to a device, by its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    Plain,
    /// On is open.
    Cover,
    /// On is open.
    Valve,
    /// On is locked.
    Lock,
}

impl Nature {
    /// The word for it in JSON.
    #[cfg(feature = "gateway")]
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Cover => "cover",
            Self::Valve => "valve",
            Self::Lock => "lock",
        }
    }
}

/// What an output does when the daemon starts, and when its board returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnStart {
    Safe,
    On,
    /// It goes back to the level that it was last left at.
    Restore,
}

/// An output's limits on how long and how often it runs, and on what it runs with. Each has the name of its key in the
/// config.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    pub max_on: Option<Duration>,
    /// The most time on, in any 24 hours.
    pub max_per_day: Option<Duration>,
    pub min_off: Option<Duration>,
    pub min_on: Option<Duration>,
    pub dead_time: Option<Duration>,
    /// Indexes of the outputs that may not be on with this one, whichever of the two declared it.
    pub not_with: Vec<usize>,
}

/// One entry of `[devices]`: an output, an input or a sensor, without how it is wired.
#[derive(Clone, Debug)]
pub struct Device {
    /// Its position in [`Devices`].
    pub index: usize,
    pub id: String,
    pub kind: &'static DeviceKind,
    pub active_low: bool,
    pub name: String,
    pub aliases: Vec<String>,
    pub area: String,
    pub description: String,
    pub class: String,
    pub unit: String,
    pub limits: Limits,
    pub guards: Guards,
    /// A change to it waits for a yes.
    pub confirm: bool,
    /// The level of its safe state, from 0 to [`FULL`].
    pub safe: u8,
    pub on_start: OnStart,
    /// False if the emergency stop leaves it alone.
    pub estop: bool,
    /// How long a pulse closes its contact. It is zero for other kinds.
    pub duration: Duration,
    /// The index of the input that gives a pulse its state.
    pub feedback: Option<usize>,
    /// What the simulated board reads until it is told otherwise.
    pub sim_value: Option<Value>,
    /// Its pin or its topic. What an output owes, such as a rest, stays with this when its id changes.
    pub address: Option<String>,
    pub behaviour: Behaviour,
    /// The least and the most that a sensor is believed to read, if the config gives its `range`.
    pub believed: Option<[f64; 2]>,
    /// A sensor's value is the mean over this time.
    pub smooth: Option<Duration>,
    /// How the quantity that an output gives is known.
    pub dosing: Option<amounts::Dosing>,
    /// The index of the climate or the cover that runs this output.
    pub owner: Option<usize>,
}

impl Device {
    /// The name for receipts, with the id where the name does not give it away.
    pub fn title(&self) -> String {
        let plain = |text: &str| text.to_lowercase().replace(['_', '-'], " ");
        if plain(&self.name).contains(&plain(&self.id)) {
            self.name.clone()
        } else {
            format!("{} ({})", self.name, self.id)
        }
    }

    /// What on and off do to it, which follows from its class.
    pub fn nature(&self) -> Nature {
        match self.class.as_str() {
            "lock" => Nature::Lock,
            "valve" => Nature::Valve,
            "cover" | "awning" | "blind" | "curtain" | "damper" | "door" | "garage"
            | "garage_door" | "gate" | "opening" | "shade" | "shutter" | "window" => Nature::Cover,
            _ => Nature::Plain,
        }
    }

    /// Whether `setting` waits for a yes. Making a plain output safe never does. For a lock, a door or a pulse it does,
    /// because that could open something.
    pub fn needs_confirming(&self, setting: Setting, length: Option<Duration>) -> bool {
        let is_plain =
            !self.kind.is_momentary() && self.nature() == Nature::Plain || setting == Setting::Stop;
        self.confirm && !(is_plain && length.is_none() && self.is_safe_setting(setting))
    }

    /// What makes it safe: an output's safe level, off for a climate, and a stop for a cover.
    pub fn safe_setting(&self) -> Option<Setting> {
        match self.behaviour {
            Behaviour::Climate(_) => Some(Setting::To(Value::Off)),
            Behaviour::Cover(_) => Some(Setting::Stop),
            _ => self.kind.is_output().then_some(Setting::Level(self.safe)),
        }
    }

    pub fn is_safe_setting(&self, setting: Setting) -> bool {
        self.safe_setting() == Some(setting)
    }

    /// The unit of its number, which for a level is always %.
    pub fn number_unit(&self) -> &str {
        if self.kind.is_percent() {
            "%"
        } else {
            &self.unit
        }
    }

    pub fn is_temperature(&self) -> bool {
        self.unit.starts_with('°') || self.class == "temperature"
    }

    /// Whether "everything off" means this one too. Off would unlock a door, or stop an aquarium's filter.
    pub fn is_part_of_everything(&self) -> bool {
        self.kind.is_held()
            && matches!(self.nature(), Nature::Plain | Nature::Valve)
            && self.safe == 0
    }
}

/// All devices, in the order of the config.
#[derive(Clone, Default)]
pub struct Devices {
    all: Vec<Device>,
    /// For the times of day in guards and rules.
    pub almanac: Option<condition::Almanac>,
    /// Ids, names and aliases in lower case, each with its device's index. A word that several devices share has an
    /// index that does not exist.
    words: BTreeMap<String, usize>,
}

impl std::ops::Deref for Devices {
    type Target = [Device];

    fn deref(&self) -> &[Device] {
        &self.all
    }
}

impl Devices {
    pub fn outputs(&self) -> impl Iterator<Item = &Device> {
        self.iter().filter(|device| device.kind.is_output())
    }

    /// The devices that `set` can change.
    pub fn settable(&self) -> impl Iterator<Item = &Device> {
        self.iter().filter(|device| device.kind.is_settable())
    }

    /// Adds a device at the end, and returns its index. `None` if its id is taken.
    fn add(&mut self, device: Device) -> Option<usize> {
        let index = self.len();
        if self
            .named(&device.id)
            .is_some_and(|other| other.id.eq_ignore_ascii_case(&device.id))
        {
            return None;
        }
        self.words.insert(device.id.to_lowercase(), index);
        for name in device.aliases.iter().chain([&device.name]) {
            self.words.entry(name.to_lowercase()).or_insert(index);
        }
        self.all.push(Device { index, ..device });
        Some(index)
    }

    /// Gives a device `unit`, unless the config has given it one.
    pub fn default_unit(&mut self, index: usize, unit: &str) {
        if let Some(device) = self
            .all
            .get_mut(index)
            .filter(|device| device.unit.is_empty())
        {
            device.unit = unit.into();
        }
    }

    /// A copy for playing back the history, in which no sensor follows what the outputs do. It has no `expect`, and
    /// what was worked out is taken as it was recorded.
    pub fn without_expectations(&self) -> Self {
        let mut devices = self.clone();
        for device in &mut devices.all {
            device.guards.expect = None;
            device.smooth = None;
            device.owner = None;
            device.dosing.take_if(|dosing| dosing.meter().is_some());
            device.behaviour = Behaviour::Wired;
        }
        devices
    }

    pub fn set_address(&mut self, index: usize, address: Option<String>) {
        if let Some(device) = self.all.get_mut(index) {
            device.address = address;
        }
    }

    /// The device here that stands for one from before a reload: it has the same id and kind.
    pub fn counterpart(&self, device: &Device) -> Option<&Device> {
        let in_place = self.get(device.index).filter(|same| same.id == device.id);
        in_place
            .or_else(|| self.by_id(&device.id))
            .filter(|same| same.kind == device.kind)
    }
}

#[cfg(test)]
impl Devices {
    /// Reads the lines of a `[devices]` section.
    pub fn from_toml(text: &str) -> Self {
        let document = crate::config::Document::parse("test", text).unwrap();
        let mut devices = Self::read(&document.root(), &[]).unwrap();
        let almanac = condition::Almanac {
            zone: crate::base::zone::Zone::named("UTC").unwrap(),
            location: None,
        };
        devices.read_guards(&document.root(), almanac).unwrap();
        devices
    }
}
