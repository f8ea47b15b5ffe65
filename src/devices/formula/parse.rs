//! Reading a formula, and checking its units on the way.
//!
//! It goes letter by letter, since spaces are optional and an id may have a `-` in it. Where `a-b` could be one device
//! or a difference, the longest id or name that fits is taken.

use std::ops::Range;
use std::time::Duration;

use super::{Formula, Step, Summary};
use crate::base::duration;
use crate::base::text::{one_line, quoted, suggest};
use crate::devices::units::{Quantity, Unit, WrittenUnits, is_same_unit};
use crate::devices::word_error::WordError;
use crate::devices::{Device, Devices};

const LONGEST: usize = 1000;
const DEEPEST: usize = 16;
/// No id is longer than this many bytes, and longer names are not looked for.
const LONGEST_NAME: usize = 64;
/// The words with which a condition most often goes on after a number.
const JOINTS: [&str; 6] = ["then", "and", "or", "for", "until", "unless"];
const FUNCTIONS: [&str; 7] = ["min", "max", "mean", "abs", "round", "dew_point", "vpd"];

/// What is known of a part of a formula, once its steps are written down.
#[derive(Clone)]
struct Part {
    /// Empty for a plain number, and where it cannot be told.
    unit: String,
    /// Where it is in the text, in bytes.
    place: Range<usize>,
    /// How many numbers it adds up, so that `(a + b) / 2` is known to keep its unit. It is 0 if it subtracts any.
    summands: usize,
}

type Parsed = Result<Part, WordError>;

struct Reader<'a> {
    source: &'a str,
    /// The next byte.
    at: usize,
    devices: &'a Devices,
    /// The units that the devices had when the text was written, where those are known.
    units: &'a WrittenUnits,
    steps: Vec<Step>,
    /// What [`Formula::text`] has in the place of some bytes.
    respelt: Vec<(Range<usize>, &'a str)>,
    /// How deep brackets, functions and signs are nested here. It is bounded, because reading them recurses.
    depth: usize,
}

pub fn whole(text: &str, devices: &Devices) -> Result<Formula, WordError> {
    if text.len() > LONGEST {
        return Err(WordError {
            problem: format!(
                "the formula has {} bytes, and the limit is {LONGEST}; split it between two sensors",
                text.len()
            ),
            pointer: String::new(),
        });
    }
    let source = one_line(text.trim_start_matches('\u{feff}'));
    let units = WrittenUnits::new();
    let mut reader = Reader::new(&source, devices, &units);
    let all = reader.sum()?;
    if !reader.rest().is_empty() {
        return Err(reader.expected("+, -, * or /"));
    }
    Ok(reader.finish(all))
}

pub fn front(
    source: &str,
    start: usize,
    devices: &Devices,
    units: &WrittenUnits,
) -> Result<(Formula, usize), WordError> {
    let mut reader = Reader::new(source, devices, units);
    reader.at = start;
    let all = reader.sum()?;
    let end = reader.at;
    Ok((reader.finish(all), end))
}

pub fn device(
    device: &Device,
    devices: &Devices,
    units: &WrittenUnits,
) -> Result<Formula, WordError> {
    let mut reader = Reader::new(&device.id, devices, units);
    reader.at = device.id.len();
    let all = reader.reading(device, 0)?;
    Ok(reader.finish(all))
}

impl<'a> Reader<'a> {
    fn new(source: &'a str, devices: &'a Devices, units: &'a WrittenUnits) -> Self {
        Self {
            source,
            at: 0,
            devices,
            units,
            steps: Vec::new(),
            respelt: Vec::new(),
            depth: 0,
        }
    }

    /// The formula, once `all` of it has been read.
    fn finish(self, all: Part) -> Formula {
        let mut text = String::new();
        let mut at = all.place.start;
        for (place, spelling) in &self.respelt {
            text += self.text(&(at..place.start));
            text += spelling;
            at = place.end;
        }
        text += self.text(&(at..all.place.end));
        Formula {
            steps: self.steps,
            unit: all.unit,
            text,
        }
    }

    /// What is left to read, with no space before it.
    fn rest(&self) -> &'a str {
        self.source.get(self.at..).unwrap_or_default().trim_start()
    }

    /// Where [`Self::rest`] begins.
    fn start(&self) -> usize {
        self.source.len() - self.rest().len()
    }

    fn text(&self, place: &Range<usize>) -> &'a str {
        self.source.get(place.clone()).unwrap_or_default()
    }

    /// Takes the next letter if it is one of `signs`, and returns whether it was.
    fn take(&mut self, signs: &str) -> bool {
        let after = self.rest().strip_prefix(|c| signs.contains(c));
        if let Some(after) = after {
            self.at = self.source.len() - after.len();
        }
        after.is_some()
    }

    fn error(&self, place: Range<usize>, problem: impl Into<String>) -> WordError {
        WordError::pointing_at(self.source, place, problem.into())
    }

    fn expected(&self, wanted: &str) -> WordError {
        let (start, rest) = (self.start(), self.rest());
        let Some(first) = rest.chars().next() else {
            return self.error(
                start..start,
                format!("the formula ends too early; add {wanted}"),
            );
        };
        let place = start..start + leading(rest, is_in_word).len().max(first.len_utf8());
        let word = quoted(self.text(&place));
        self.error(
            place,
            format!("{word} does not belong here; write {wanted}"),
        )
    }

    /// The part that began at `start`, and ends here.
    fn part(&self, start: usize, unit: &str) -> Part {
        Part {
            unit: unit.into(),
            place: start..self.at,
            summands: 1,
        }
    }

    /// `left` and `right` as one part, where they must be in the same unit.
    fn alike(&self, left: &Part, right: &Part) -> Parsed {
        let unit = match (left.unit.as_str(), right.unit.as_str()) {
            ("", unit) | (unit, "") => unit,
            (first, second) if is_same_unit(first, second) => first,
            (first, second) => {
                let texts = [self.text(&left.place), self.text(&right.place)];
                let problem = Formula::mixed_units(texts, [first, second]);
                return Err(self.error(right.place.clone(), problem));
            }
        };
        Ok(Part {
            place: left.place.start..right.place.end,
            ..self.part(0, unit)
        })
    }

    fn sum(&mut self) -> Parsed {
        let mut left = self.product()?;
        loop {
            let end = self.at;
            let adds = self.take("+");
            if !adds && !self.take("-−") {
                return Ok(left);
            }
            // With spaces, it stays a difference even if a device gets all of it as its id.
            if self.text(&(end..self.start())) == "-" {
                self.respelt.push((end..self.at, " - "));
            }
            let right = self.product()?;
            self.steps
                .push(if adds { Step::Add } else { Step::Subtract });
            let only_adds = adds && left.summands > 0 && right.summands > 0;
            left = Part {
                summands: usize::from(only_adds) * (left.summands + right.summands),
                ..self.alike(&left, &right)?
            };
        }
    }

    fn product(&mut self) -> Parsed {
        let mut left = self.factor()?;
        loop {
            let multiplies = self.take("*×");
            if !multiplies && !self.take("/÷") {
                return Ok(left);
            }
            let before = self.steps.len();
            let right = self.factor()?;
            // A factor may well convert to another unit, so the unit is only kept by a mean.
            let unit = match self.steps.get(before..) {
                Some([Step::Number(divisor)]) if !multiplies && *divisor == 0.0 => {
                    return Err(self.error(right.place, "this divides by zero; use another number"));
                }
                Some([Step::Number(divisor)])
                    if !multiplies && right.unit.is_empty() && *divisor == left.summands as f64 =>
                {
                    left.unit.as_str()
                }
                _ => "",
            };
            self.steps.push(if multiplies {
                Step::Multiply
            } else {
                Step::Divide
            });
            left = self.part(left.place.start, unit);
        }
    }

    fn factor(&mut self) -> Parsed {
        let (start, rest) = (self.start(), self.rest());
        self.depth += 1;
        if self.depth > DEEPEST {
            let problem = "this is nested too deeply; work a part of it out in a sensor of its own";
            return Err(self.error(start..start + 1, problem));
        }
        let word = leading(rest, is_in_word);
        let digits = leading(rest, |c| c.is_ascii_digit() || c == '.');
        let is_call = rest
            .strip_prefix(word)
            .is_some_and(|after| after.trim_start().starts_with('('));
        let id = leading(rest, |c| is_in_word(c) || c == '-').trim_end_matches('-');
        // An id like `air-2` that has left the config must not be read as a difference.
        let has_left = self.units.contains_key(id) && self.devices.by_id(id).is_none();
        let device =
            device_at(rest, self.devices).filter(|(_, length)| *length > digits.len() && !has_left);
        let part = if is_call
            && digits.is_empty()
            && !word.is_empty()
            && device.is_none_or(|(_, length)| length == word.len())
        {
            self.call(word)?
        } else if let Some((device, length)) = device {
            self.at = start + length;
            self.reading(device, start)?
        } else if !digits.is_empty() {
            self.number(digits)?
        } else if self.take("(") {
            let inner = self.sum()?;
            self.close()?;
            inner
        } else if self.take("-−") {
            let inner = self.factor()?;
            self.steps.push(Step::Negate);
            inner
        } else if self.take("+") {
            self.factor()?
        } else if word.is_empty() {
            return Err(self.expected("a number or a device"));
        } else {
            let problem = self.devices.find(id).err().map(|none| none.to_string());
            return Err(self.error(start..start + id.len(), problem.unwrap_or_default()));
        };
        self.depth -= 1;
        Ok(Part {
            place: start..self.at,
            ..part
        })
    }

    fn close(&mut self) -> Result<(), WordError> {
        if self.take(")") {
            Ok(())
        } else {
            Err(self.expected("a closing bracket"))
        }
    }

    /// Writes down the step for `device`, whose name began at `start` and has been taken.
    fn reading(&mut self, device: &'a Device, start: usize) -> Parsed {
        let step = if device.kind.is_on_off() {
            Step::State(device.index)
        } else if device.kind.is_numeric() {
            Step::Reading(device.index)
        } else {
            let problem = format!("{} has no number to work with", device.id);
            return Err(self.error(start..self.at, problem));
        };
        self.steps.push(step);
        self.respelt.push((start..self.at, &device.id));
        let present = device.number_unit();
        let written = self.units.get(&device.id).map(String::as_str);
        let Some(written) = written.filter(|it| !present.is_empty() && !is_same_unit(it, present))
        else {
            return Ok(self.part(start, present));
        };
        let (from, to) = (Unit::named(present), Unit::named(written));
        if !from.converts_to(to) {
            let problem = format!(
                "it was written for {} in {written}, which is now in {present}",
                device.id
            );
            return Err(self.error(start..self.at, problem));
        }
        self.steps.push(Step::Convert(from, to));
        Ok(self.part(start, written))
    }

    /// Takes `digits`, which come next, and any unit after them.
    fn number(&mut self, digits: &str) -> Parsed {
        let start = self.start();
        let number = digits.parse().ok().filter(|number: &f64| *number < 1e12);
        let number = number.ok_or_else(|| {
            let problem = format!(
                "{} is no number that can be used; write it like 30 or 21.5",
                quoted(digits)
            );
            self.error(start..start + digits.len(), problem)
        })?;
        self.steps.push(Step::Number(number));
        self.at = start + digits.len();
        let written = self.unit_after_number();
        if !written.is_empty() {
            self.at = self.start() + written.len();
        }
        let unit = match written.to_lowercase().as_str() {
            "°" | "degrees" => "",
            "percent" => "%",
            _ => written,
        };
        Ok(self.part(start, unit))
    }

    /// The unit that comes next, or nothing. After a space, a word is only taken for a unit if a device has that unit.
    fn unit_after_number(&self) -> &'a str {
        let rest = self.rest();
        let letters = leading(rest, |c| c.is_alphanumeric() || "°%℃℉".contains(c));
        let is_used = |unit: &str| {
            let mut units = self.devices.iter().map(Device::number_unit);
            !unit.is_empty() && units.any(|used| is_same_unit(used, unit))
        };
        // A unit like L/min has a sign in it that would otherwise divide.
        let compound = leading(rest, |c| c.is_alphanumeric() || "°%/".contains(c));
        let is_attached = self.start() == self.at && device_at(rest, self.devices).is_none();
        // In `target + 1 in december`, "in" is no inch.
        let after_in = rest
            .strip_prefix("in ")
            .map(|after| leading(after, is_in_word));
        if after_in.is_some_and(|word| !is_attached && !word.is_empty() && !JOINTS.contains(&word))
        {
            ""
        } else if is_used(compound) {
            compound
        } else if is_attached
            || is_used(letters)
            || letters.starts_with(['°', '%'])
            || matches!(letters, "degrees" | "percent")
        {
            // The exponent of 1e3 is no unit.
            leading(letters, |c| !c.is_ascii_digit())
        } else {
            ""
        }
    }

    /// Takes the function `written`, which comes next, with its brackets and all that is in them.
    fn call(&mut self, written: &str) -> Parsed {
        let start = self.start();
        let name = written.to_lowercase();
        self.at = start + written.len();
        let place = start..self.at;
        let summary = match name.as_str() {
            "mean" => Some(Summary::Mean),
            "min" => Some(Summary::Min),
            "max" => Some(Summary::Max),
            name if FUNCTIONS.contains(&name) => None,
            _ => {
                let remedy = suggest(&name, &FUNCTIONS);
                return Err(self.error(
                    place,
                    format!("unknown function {}; {remedy}", quoted(&name)),
                ));
            }
        };
        self.take("(");
        let before = self.steps.len();
        let mut operands = vec![self.sum()?];
        while self.take(",") {
            if let Some(summary) = summary
                && let Some(span) = self.span(&operands)?
            {
                let Some(&[Step::Reading(device) | Step::State(device)]) = self.steps.get(before..)
                else {
                    let problem = format!(
                        "over time, {name} takes one device, like {name}(air, 5m); work the rest out in a sensor of its own"
                    );
                    return Err(self.error(start..self.at, problem));
                };
                self.steps.truncate(before);
                self.steps.push(Step::OverTime(summary, device, span));
                self.close()?;
                return Ok(operands.remove(0));
            }
            operands.push(self.sum()?);
        }
        self.close()?;
        let (step, unit) = match (name.as_str(), summary, operands.as_slice()) {
            (_, Some(summary), [first, others @ ..]) if !others.is_empty() => {
                let mut all = first.clone();
                for other in others {
                    all = self.alike(&all, other)?;
                }
                (Step::Summarise(summary, operands.len()), all.unit)
            }
            ("abs", _, [number]) => (Step::Abs, number.unit.clone()),
            ("round", _, [number]) => {
                self.steps.push(Step::Number(0.0));
                (Step::Round, number.unit.clone())
            }
            ("round", _, [number, _]) => (Step::Round, number.unit.clone()),
            ("dew_point", _, [temperature, humidity]) => {
                let (unit, shown) = self.air(&name, temperature, humidity)?;
                (Step::DewPoint(unit), shown)
            }
            ("vpd", _, [temperature, humidity]) => {
                let (unit, _) = self.air(&name, temperature, humidity)?;
                (Step::Vpd(unit), "kPa".into())
            }
            _ => {
                let wanted = match name.as_str() {
                    "abs" => "one number",
                    "round" => "one number, and if you like how many decimals to keep",
                    "dew_point" | "vpd" => "a temperature and a humidity",
                    _ => "two numbers or more, or a device and a duration like 5m",
                };
                return Err(self.error(place, format!("{name} takes {wanted}")));
            }
        };
        self.steps.push(step);
        Ok(self.part(start, &unit))
    }

    /// Takes the duration of a function over time, if that is all that is left in the brackets after `operands`.
    fn span(&mut self, operands: &[Part]) -> Result<Option<Duration>, WordError> {
        let text = leading(self.rest(), |c| c != ')').trim_end();
        let place = self.start()..self.start() + text.len();
        let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || ". ".contains(c));
        // A comma here parts two operands, and is no decimal point.
        let is_duration = !text.contains(',')
            && !unit.is_empty()
            && self.devices.named(text).is_none()
            && duration::parse_any_length(&text.to_lowercase()).is_some();
        if !is_duration {
            return Ok(None);
        }
        if operands.iter().any(|operand| operand.unit == unit) {
            let problem = format!(
                "{} could be a span of time or a number in {unit}; leave the unit out for a number, or spell it out like \"5 minutes\"",
                quoted(text)
            );
            return Err(self.error(place, problem));
        }
        self.at = place.end;
        duration::parse(text)
            .map(Some)
            .map_err(|problem| self.error(place, problem))
    }

    /// Checks the operands of `function`, and returns the temperature's unit and its name. With none it is in °C.
    fn air(
        &self,
        function: &str,
        temperature: &Part,
        humidity: &Part,
    ) -> Result<(Unit, String), WordError> {
        for (part, quantity, wanted) in [
            (
                temperature,
                Quantity::Temperature,
                "a temperature in °C or °F first",
            ),
            (humidity, Quantity::Share, "a humidity in % second"),
        ] {
            let text = self.text(&part.place);
            let is_switch = self
                .devices
                .named(text)
                .is_some_and(|device| !device.kind.is_numeric());
            let actual = match part.unit.as_str() {
                "" if is_switch => "on or off".into(),
                "" => continue,
                unit if Unit::named(unit).quantity == quantity => continue,
                unit => format!("in {unit}"),
            };
            let problem = format!("{function} takes {wanted}, and {text} is {actual}");
            return Err(self.error(part.place.clone(), problem));
        }
        let name = match temperature.unit.as_str() {
            "" => "°C",
            name => name,
        };
        Ok((Unit::named(name), name.into()))
    }
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The letters at the start of `text` that `belongs` is true for.
fn leading(text: &str, belongs: fn(char) -> bool) -> &str {
    text.split(|c| !belongs(c)).next().unwrap_or_default()
}

/// The device with the longest id, name or alias that `text` begins with, and that word's length in bytes.
fn device_at<'a>(text: &str, devices: &'a Devices) -> Option<(&'a Device, usize)> {
    (1..=text.len().min(LONGEST_NAME)).rev().find_map(|length| {
        let (name, after) = text.split_at_checked(length)?;
        if after.starts_with(is_in_word) || name.ends_with(' ') {
            return None;
        }
        Some((devices.named(name)?, length))
    })
}
