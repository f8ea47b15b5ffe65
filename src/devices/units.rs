//! What sensors measure, the units for it, and which values can be real.

use std::collections::BTreeMap;
use std::mem::discriminant;

/// The units that a stored rule's numbers were written in, by the id of each sensor that it compares.
pub type WrittenUnits = BTreeMap<String, String>;

/// What a sensor measures. Each has a unit of its own, which conversions go through.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    /// In °C.
    Temperature,
    /// Relative, in %.
    Humidity,
    /// Any other percentage.
    Share,
    /// In hPa.
    Pressure,
    /// In volts. An ADC has the voltage of its full scale.
    Voltage(Option<f64>),
    /// In amperes.
    Current,
    /// In watts.
    Power,
    /// In millimetres.
    Length,
    /// In litres.
    Volume,
    /// In grams.
    Mass,
    Other,
}

/// A value in this unit is `factor` times the value in its quantity's own unit, plus `offset`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    pub quantity: Quantity,
    factor: f64,
    offset: f64,
}

/// Each unit, after its names. Those are in lower case and have no degree sign, so `mw` is always milliwatts.
const UNITS: [(&str, Unit); 28] = [
    ("c ℃ celsius", unit(Quantity::Temperature, 1.0, 0.0)),
    ("f ℉ fahrenheit", unit(Quantity::Temperature, 1.8, 32.0)),
    ("k", unit(Quantity::Temperature, 1.0, 273.15)),
    ("% %rh", unit(Quantity::Share, 1.0, 0.0)),
    ("hpa mbar", unit(Quantity::Pressure, 1.0, 0.0)),
    ("pa", unit(Quantity::Pressure, 100.0, 0.0)),
    ("kpa", unit(Quantity::Pressure, 0.1, 0.0)),
    ("bar", unit(Quantity::Pressure, 0.001, 0.0)),
    ("mmhg", unit(Quantity::Pressure, 0.750_061_6, 0.0)),
    ("inhg", unit(Quantity::Pressure, 0.029_529_98, 0.0)),
    ("psi", unit(Quantity::Pressure, 0.014_503_77, 0.0)),
    ("v", unit(Quantity::Voltage(None), 1.0, 0.0)),
    ("mv", unit(Quantity::Voltage(None), 1000.0, 0.0)),
    ("a", unit(Quantity::Current, 1.0, 0.0)),
    ("ma", unit(Quantity::Current, 1000.0, 0.0)),
    ("w", unit(Quantity::Power, 1.0, 0.0)),
    ("mw", unit(Quantity::Power, 1000.0, 0.0)),
    ("kw", unit(Quantity::Power, 0.001, 0.0)),
    ("mm", unit(Quantity::Length, 1.0, 0.0)),
    ("cm", unit(Quantity::Length, 0.1, 0.0)),
    ("m", unit(Quantity::Length, 0.001, 0.0)),
    ("in", unit(Quantity::Length, 1.0 / 25.4, 0.0)),
    (
        "l litre litres liter liters",
        unit(Quantity::Volume, 1.0, 0.0),
    ),
    ("ml", unit(Quantity::Volume, 1000.0, 0.0)),
    ("m³ m3", unit(Quantity::Volume, 0.001, 0.0)),
    ("gal", unit(Quantity::Volume, 1.0 / 3.785_411_784, 0.0)),
    ("g", unit(Quantity::Mass, 1.0, 0.0)),
    ("kg", unit(Quantity::Mass, 0.001, 0.0)),
];

const fn unit(quantity: Quantity, factor: f64, offset: f64) -> Unit {
    Unit {
        quantity,
        factor,
        offset,
    }
}

/// The range that has every number in it.
const ANY: [f64; 2] = [f64::MIN, f64::MAX];

impl Unit {
    /// For values that are taken as they are.
    pub const UNKNOWN: Self = Self::of(Quantity::Other);
    pub const CELSIUS: Self = Self::of(Quantity::Temperature);
    pub const HUMIDITY: Self = Self::of(Quantity::Humidity);
    pub const HECTOPASCAL: Self = Self::of(Quantity::Pressure);
    pub const AMPERE: Self = Self::of(Quantity::Current);
    pub const WATT: Self = Self::of(Quantity::Power);

    /// The quantity's own unit.
    pub const fn of(quantity: Quantity) -> Self {
        Self {
            quantity,
            factor: 1.0,
            offset: 0.0,
        }
    }

    /// The unit with this name, or [`Self::UNKNOWN`].
    pub fn named(name: &str) -> Self {
        let name = name.trim().trim_start_matches(['°', 'º']).to_lowercase();
        let name = name
            .trim_start_matches("degrees")
            .trim_start_matches("deg")
            .trim_start_matches([' ', '_']);
        let known = UNITS
            .iter()
            .find(|(names, _)| names.split(' ').any(|known| known == name));
        known.map_or(Self::UNKNOWN, |(_, unit)| *unit)
    }

    pub fn converts_to(self, other: Self) -> bool {
        self != Self::UNKNOWN && discriminant(&self.quantity) == discriminant(&other.quantity)
    }

    /// `value`, which is in this unit, in `other`.
    pub fn convert(self, value: f64, other: Self) -> f64 {
        self.in_own_unit(value) * other.factor + other.offset
    }

    pub fn in_own_unit(self, value: f64) -> f64 {
        (value - self.offset) / self.factor
    }

    /// The lowest and highest values that are believed in a message on MQTT, in the quantity's own unit. A message does
    /// not say which chip it is from, so the chip's limits are not known. These leave out the numbers that firmwares
    /// send for a failed read, like 999 °C or a barometer's 0 hPa.
    pub fn usual(self) -> [f64; 2] {
        match self.quantity {
            // A lamp's colour is given in kelvins too.
            Quantity::Temperature if self.offset > 273.0 => [-90.0, f64::MAX],
            Quantity::Temperature => [-90.0, 450.0],
            // A wet sensor reads a little over 100.
            Quantity::Humidity => [0.0, 105.0],
            Quantity::Share => [-25.0, 150.0],
            Quantity::Pressure if self == Self::HECTOPASCAL => [1.0, f64::MAX],
            _ => ANY,
        }
    }

    /// Whether a failed probe gives this value, though a sound one may pass through it: a DS18B20's power-on and error
    /// values, and a byte or a count of hundredths with all its bits set.
    pub fn is_error_code(self, value: f64) -> bool {
        let is_near = |code: &f64| (self.in_own_unit(value) - code).abs() < 0.045;
        self.quantity == Quantity::Temperature
            && [85.0, 127.9375, 255.0, 327.67].iter().any(is_near)
    }
}

/// Converts a rule's `number` from the unit that it was written in to its sensor's present one. `None` if those measure
/// different things. A sensor that had no unit, or has none now, is taken to give the same numbers as before.
pub fn restate(number: f64, written: &str, present: &str) -> Option<f64> {
    if written.eq_ignore_ascii_case(present) || written.is_empty() || present.is_empty() {
        return Some(number);
    }
    let from = Unit::named(written);
    let to = Unit::named(present);
    from.converts_to(to)
        .then(|| (from.convert(number, to) * 1e6).round() / 1e6)
}

/// Whether two names are for one unit, like `°C` and `c`.
pub fn is_same_unit(first: &str, second: &str) -> bool {
    let known = Unit::named(first);
    first.eq_ignore_ascii_case(second) || known != Unit::UNKNOWN && known == Unit::named(second)
}

/// Drops the noise of binary fractions, so that 0.1 + 0.2 is shown as 0.3.
pub fn tidy(number: f64) -> f64 {
    // Adding zero turns -0 into 0.
    (number * 1e6).round() / 1e6 + 0.0
}

impl Quantity {
    pub fn unit(self) -> &'static str {
        match self {
            Self::Temperature => "°C",
            Self::Humidity | Self::Share => "%",
            Self::Pressure => "hPa",
            Self::Voltage(_) => "V",
            Self::Current => "A",
            Self::Power => "W",
            Self::Length => "mm",
            Self::Volume => "L",
            Self::Mass => "g",
            Self::Other => "",
        }
    }

    /// Raw values outside these are error codes, like -127 °C, whatever the config allows.
    pub fn possible(self) -> [f64; 2] {
        match self {
            Self::Temperature => [-100.0, 2000.0],
            Self::Humidity => [0.0, 100.0],
            _ => ANY,
        }
    }

    /// The largest change in the raw value that one sample is believed for.
    pub fn usual_step(self) -> f64 {
        match self {
            Self::Temperature | Self::Pressure => 5.0,
            Self::Humidity => 10.0,
            Self::Voltage(Some(full_scale)) => full_scale / 10.0,
            _ => f64::MAX,
        }
    }
}
