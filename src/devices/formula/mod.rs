//! Arithmetic on the values of devices, like `inside - outside` or `dew_point(air, humidity)`. A sensor can be worked
//! out by a formula, and a condition can compare two.
//!
//! Devices are named by their index, so a formula is read anew when the devices change.

mod air;
mod parse;
#[cfg(test)]
mod tests;

use std::time::Duration;

use super::units::{Unit, WrittenUnits};
use super::word_error::WordError;
use super::{Device, Devices, Value};

/// A formula as it was read.
#[derive(Clone, Debug)]
pub struct Formula {
    /// In postfix order: each step takes its operands from a stack, and leaves its result there.
    steps: Vec<Step>,
    unit: String,
    text: String,
}

/// What a device's values came to over the span of one function over time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WindowFigures {
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}

/// A way to make one number of several.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Summary {
    Mean,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Number(f64),
    /// The number of the device with this index.
    Reading(usize),
    /// 1 while the device with this index is on, and 0 while it is off.
    State(usize),
    OverTime(Summary, usize, Duration),
    /// Converts a reading from its device's present unit to the one that the formula was written for.
    Convert(Unit, Unit),
    /// The summary of this many operands.
    Summarise(Summary, usize),
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    Abs,
    /// Its second operand is the number of decimals.
    Round,
    /// With the unit of the temperature, which the result has too.
    DewPoint(Unit),
    /// With the unit of the temperature.
    Vpd(Unit),
}

impl Formula {
    /// Reads all of `text`. The devices must have their units already.
    pub fn parse(text: &str, devices: &Devices) -> Result<Self, WordError> {
        parse::whole(text, devices)
    }

    /// Reads the longest formula at the byte `start` of a condition's text, and gives the byte after it. It is worked
    /// out in `units`, which its devices had when it was written.
    pub(super) fn parse_from(
        source: &str,
        start: usize,
        devices: &Devices,
        units: &WrittenUnits,
    ) -> Result<(Self, usize), WordError> {
        parse::front(source, start, devices, units)
    }

    /// The formula that is just the number of `device`.
    pub(super) fn of_device(
        device: &Device,
        devices: &Devices,
        units: &WrittenUnits,
    ) -> Result<Self, WordError> {
        parse::device(device, devices, units)
    }

    /// The problem with two parts that ought to have one unit.
    pub(super) fn mixed_units([left, right]: [&str; 2], [first, second]: [&str; 2]) -> String {
        format!(
            "mixed units: {left} is in {first}, and {right} is in {second}; give both the same unit"
        )
    }

    /// As it was written, but with ids for names, and with spaces around each minus that could be part of an id.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The index of its device, if it is no more than one device's value.
    pub fn only_device(&self) -> Option<usize> {
        match *self.steps {
            [Step::Reading(device) | Step::State(device)]
            | [Step::Reading(device), Step::Convert(..)] => Some(device),
            _ => None,
        }
    }

    /// The indexes of the devices that it reads, each once. That includes those of its functions over time.
    pub fn reads(&self) -> Vec<usize> {
        let mut devices = Vec::new();
        for step in &self.steps {
            if let Step::Reading(device) | Step::State(device) | Step::OverTime(_, device, _) = step
                && !devices.contains(device)
            {
                devices.push(*device);
            }
        }
        devices
    }

    /// The unit of its result. It is empty if that cannot be told: `air * 1.8 + 32` is no longer in °C.
    pub fn unit(&self) -> &str {
        &self.unit
    }

    /// The device and the span of each function over time, in the order in which they are written.
    pub fn windows(&self) -> Vec<(usize, Duration)> {
        let mut windows = Vec::new();
        for step in &self.steps {
            if let Step::OverTime(_, device, span) = step {
                windows.push((*device, *span));
            }
        }
        windows
    }

    /// Works it out from the devices' `values`, and from the figures for each of [`Self::windows`]. The result is
    /// `None` if something that it reads is unknown, or if any part is no finite number, as after a division by zero.
    pub fn evaluate(
        &self,
        values: &[Option<Value>],
        windows: &[Option<WindowFigures>],
    ) -> Option<f64> {
        let mut windows = windows.iter();
        let mut stack = Vec::<f64>::new();
        for step in &self.steps {
            let result = match *step {
                Step::Number(number) => number,
                Step::Reading(device) => match (*values.get(device)?)? {
                    Value::Number(number) => number,
                    _ => return None,
                },
                Step::State(device) => f64::from((*values.get(device)?)? == Value::On),
                Step::OverTime(summary, ..) => {
                    let figures = (*windows.next()?)?;
                    match summary {
                        Summary::Mean => figures.mean,
                        Summary::Min => figures.min,
                        Summary::Max => figures.max,
                    }
                }
                Step::Summarise(summary, count) => {
                    let operands = stack.drain(stack.len().checked_sub(count)?..);
                    match summary {
                        Summary::Mean => operands.sum::<f64>() / count as f64,
                        Summary::Min => operands.fold(f64::INFINITY, f64::min),
                        Summary::Max => operands.fold(f64::NEG_INFINITY, f64::max),
                    }
                }
                Step::Add => pop_two(&mut stack).map(|(left, right)| left + right)?,
                Step::Subtract => pop_two(&mut stack).map(|(left, right)| left - right)?,
                Step::Multiply => pop_two(&mut stack).map(|(left, right)| left * right)?,
                Step::Divide => pop_two(&mut stack).map(|(left, right)| left / right)?,
                Step::Convert(from, to) => from.convert(stack.pop()?, to),
                Step::Negate => -stack.pop()?,
                Step::Abs => stack.pop()?.abs(),
                Step::Round => {
                    let (number, decimals) = pop_two(&mut stack)?;
                    let scale = 10_f64.powi(decimals as i32);
                    (number * scale).round() / scale
                }
                Step::DewPoint(unit) => {
                    let (temperature, humidity) = pop_two(&mut stack)?;
                    let celsius = air::dew_point(unit.in_own_unit(temperature), humidity)?;
                    Unit::CELSIUS.convert(celsius, unit)
                }
                Step::Vpd(unit) => {
                    let (temperature, humidity) = pop_two(&mut stack)?;
                    air::vapour_pressure_deficit(unit.in_own_unit(temperature), humidity)?
                }
            };
            if !result.is_finite() {
                return None;
            }
            stack.push(result);
        }
        // Adding zero turns -0 into 0.
        stack.pop().map(|result| result + 0.0)
    }
}

/// The two operands on top of the stack, in the order in which they were written.
fn pop_two(stack: &mut Vec<f64>) -> Option<(f64, f64)> {
    let right = stack.pop()?;
    Some((stack.pop()?, right))
}
