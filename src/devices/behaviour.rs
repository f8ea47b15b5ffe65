//! What a device does besides being a pin: the settings of the kinds that Pinward itself gives a value.

use std::sync::Arc;
use std::time::Duration;

use super::condition::Condition;
use super::control::Gains;
use super::formula::Formula;
use super::{Device, Devices, ModeOption, tidy};

/// Where a device's value comes from. Other devices are named by their index.
#[derive(Clone, Debug, Default)]
pub enum Behaviour {
    /// From a pin, a bus, a topic or the forecast.
    #[default]
    Wired,
    /// It is whatever it was last set to.
    Number {
        range: Range,
        initial: f64,
    },
    /// It is the option that it was last set to.
    Mode {
        options: Vec<ModeOption>,
        initial: ModeOption,
    },
    Climate(Arc<Climate>),
    Cover(Arc<Cover>),
    Counter(Counter),
    /// One of the two sensors that come with a counter.
    CounterFigure {
        counter: usize,
    },
    /// There is no formula until all sensors have their units, and none when only the pin map is read.
    Formula(Option<Arc<Formula>>),
}

/// The numbers that a number device or a setpoint takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub min: f64,
    pub max: f64,
    /// A value lies a whole number of steps above `min`.
    pub step: Option<f64>,
}

/// The limit of a range that the config leaves open.
pub const UNBOUNDED: f64 = 1e9;

impl Range {
    /// The value in the range that is closest to `number`.
    pub fn nearest(self, number: f64) -> f64 {
        let number = number.clamp(self.min, self.max);
        let Some(step) = self.step else {
            return tidy(number);
        };
        let origin = if self.min > -UNBOUNDED { self.min } else { 0.0 };
        let stepped = tidy(origin + ((number - origin) / step).round() * step);
        if stepped > self.max {
            tidy(stepped - step)
        } else {
            stepped
        }
    }

    pub fn holds(self, number: f64) -> bool {
        self.nearest(number) == tidy(number)
    }

    /// Whether the config gives both of its ends.
    pub fn is_bounded(self) -> bool {
        self.min > -UNBOUNDED && self.max < UNBOUNDED
    }

    /// The smallest change that a ramp makes.
    pub fn grain(self) -> f64 {
        self.step.unwrap_or(0.01)
    }
}

/// A controller that keeps a sensor at a setpoint.
#[derive(Clone, Debug)]
pub struct Climate {
    pub sensor: usize,
    /// The output that raises the sensor's value, and the one that lowers it.
    pub heat: Option<usize>,
    pub cool: Option<usize>,
    pub range: Range,
    /// With none, it is off until it is first set.
    pub initial: Option<f64>,
    /// How far the value strays from the setpoint before an output starts.
    pub band: f64,
    /// `None` if it always goes by the band.
    pub pid: Option<PidSettings>,
    pub night: Option<Night>,
    /// An output at full power must move the sensor within this time.
    pub effect_within: Duration,
}

/// The settings of `control = "pid"`.
#[derive(Clone, Copy, Debug)]
pub struct PidSettings {
    /// With none, they come from an autotune.
    pub gains: Option<Gains>,
    /// A relay is switched on and off at most once in this time.
    pub cycle: Duration,
}

/// A climate's second setpoint.
#[derive(Clone, Debug)]
pub struct Night {
    pub setpoint: f64,
    pub when: Condition,
}

/// A door, a vent or a shade with a motor.
#[derive(Clone, Debug)]
pub struct Cover {
    pub opening: Travel,
    pub closing: Travel,
    pub button: Option<usize>,
    /// The input that is on while something is in the way of closing.
    pub obstruction: Option<usize>,
}

/// How a cover goes one way.
#[derive(Clone, Copy, Debug)]
pub struct Travel {
    pub output: usize,
    /// The input that is on at the end of the way.
    pub end_stop: Option<usize>,
    /// For the whole way.
    pub time: Duration,
}

impl Cover {
    pub fn travel(&self, opens: bool) -> Travel {
        if opens { self.opening } else { self.closing }
    }
}

/// A meter that gives pulses.
#[derive(Clone, Copy, Debug)]
pub struct Counter {
    /// The pulses in one of its units.
    pub per_unit: f64,
    pub initial: f64,
    /// Its rate is in units for this many seconds.
    pub rate_per_s: f64,
    /// The sensors that show its rate and today's share.
    pub rate: usize,
    pub today: usize,
}

impl Device {
    /// Whether no pin, bus or topic belongs to it.
    pub fn is_virtual(&self) -> bool {
        !matches!(self.behaviour, Behaviour::Wired | Behaviour::Counter(_))
    }

    /// Whether the ledger works out its value, and does not just take what is reported.
    pub fn is_derived(&self) -> bool {
        !matches!(self.behaviour, Behaviour::Wired) || self.smooth.is_some()
    }

    /// The outputs that a climate or a cover switches.
    pub fn drives(&self) -> Vec<usize> {
        match &self.behaviour {
            Behaviour::Climate(climate) => climate.heat.into_iter().chain(climate.cool).collect(),
            Behaviour::Cover(cover) => vec![cover.opening.output, cover.closing.output],
            _ => Vec::new(),
        }
    }

    /// The devices whose values its own value, or what it does, depends on.
    pub fn follows(&self) -> Vec<usize> {
        match &self.behaviour {
            Behaviour::Climate(climate) => {
                let mut reads = vec![climate.sensor];
                reads.extend(climate.night.iter().flat_map(|night| night.when.reads()));
                reads
            }
            Behaviour::Cover(cover) => {
                let stops = [cover.opening.end_stop, cover.closing.end_stop];
                let inputs = stops.into_iter().chain([cover.button, cover.obstruction]);
                inputs.flatten().collect()
            }
            Behaviour::CounterFigure { counter } => vec![*counter],
            Behaviour::Formula(Some(formula)) => formula.reads(),
            _ => self.dosing.iter().filter_map(|it| it.meter()).collect(),
        }
    }

    /// A climate's second setpoint.
    pub fn night(&self) -> Option<&Night> {
        match &self.behaviour {
            Behaviour::Climate(climate) => climate.night.as_ref(),
            _ => None,
        }
    }

    /// Whether it is a climate whose night goes by the time of day.
    pub fn has_timed_night(&self) -> bool {
        self.night()
            .is_some_and(|night| night.when.needs_calendar())
    }

    /// The numbers that it can be set to, if it is a number or a climate.
    pub fn range(&self) -> Option<Range> {
        match &self.behaviour {
            Behaviour::Number { range, .. } => Some(*range),
            Behaviour::Climate(climate) => Some(climate.range),
            _ => None,
        }
    }

    /// A mode's options. Any other device has none.
    pub fn options(&self) -> &[ModeOption] {
        match &self.behaviour {
            Behaviour::Mode { options, .. } => options,
            _ => &[],
        }
    }
}

impl Devices {
    /// Puts, in the place of each virtual device among `indexes`, the real inputs and sensors that it follows.
    pub fn sources_of(&self, mut indexes: Vec<usize>) -> Vec<usize> {
        let mut next = 0;
        while let Some(device) = indexes.get(next).and_then(|index| self.get(*index)) {
            next += 1;
            if device.is_virtual() {
                for source in device.follows() {
                    if !indexes.contains(&source) {
                        indexes.push(source);
                    }
                }
            }
        }
        let is_real = |device: &Device| !device.is_virtual() && !device.kind.is_output();
        indexes.retain(|index| self.get(*index).is_some_and(is_real));
        indexes
    }
}
