//! The terms of a condition that compare numbers, like `tank < 10 until 20` or `inside - outside > 5`.

use super::{Parsed, Parser};
use crate::base::text::{did_you_mean, quoted};
use crate::devices::condition::{Comparison, Condition, DeadBand, Relation, Threshold, WordError};
use crate::devices::formula::Formula;
use crate::devices::units::{is_same_unit, restate};
use crate::devices::{Device, Value};

/// The words, whether they mean below, and whether the limit itself counts.
const RELATIONS: [(&[&str], bool, bool); 4] = [
    (&["<", "below", "under", "less than"], true, false),
    (&["<=", "≤", "at most"], true, true),
    (&[">", "above", "over", "more than"], false, false),
    (&[">=", "≥", "at least"], false, true),
];
/// The letters that only arithmetic has after a number or a device.
const OPERATORS: [char; 8] = ['+', '-', '−', '*', '×', '/', '÷', '('];

impl Parser<'_> {
    pub(super) fn relation(&mut self) -> Option<Relation> {
        let mut all = RELATIONS.into_iter();
        let (_, below, or_equal) = all.find(|(words, ..)| self.words.take(words))?;
        Some(Relation { below, or_equal })
    }

    /// Reads the limit and any `until` that follow `device` and `relation`.
    pub(super) fn threshold(&mut self, device: &Device, relation: Relation) -> Parsed {
        let before = self.words.clone();
        if let Some(threshold) = self.fixed_threshold(device, relation)? {
            return Ok(Condition::Threshold(threshold));
        }
        self.words = before;
        let value = Formula::of_device(device, self.devices, &self.units)
            .map_err(|error| self.words.error(error.problem))?;
        self.limits_of(value, relation)
    }

    /// `None` if the limit or the `until` is more than a number.
    fn fixed_threshold(
        &mut self,
        device: &Device,
        relation: Relation,
    ) -> Result<Option<Threshold>, WordError> {
        let Some(limit) = self.fixed_number(device)? else {
            return Ok(None);
        };
        let Relation { below, or_equal } = relation;
        let mut threshold = Threshold {
            device: device.index,
            below,
            or_equal,
            limit,
            release: self
                .dead_band(&device.unit, &[device])
                .release(limit, below),
            stated: false,
        };
        if self.words.take(&["until"]) {
            let start = self.words.at;
            let Some(release) = self.fixed_number(device)? else {
                return Ok(None);
            };
            threshold.release = release;
            threshold.stated = true;
            if release != limit && (release > limit) != below {
                return Err(self.wrong_side(start, below, &limit.to_string()));
            }
        }
        Ok(Some(threshold))
    }

    fn wrong_side(&self, start: usize, below: bool, limit: &str) -> WordError {
        let side = if below { "above" } else { "below" };
        let problem = format!("this is where it ends, so it must be {side} {limit}");
        self.words.error_at(start, problem)
    }

    fn dead_band(&self, unit: &str, devices: &[&Device]) -> DeadBand {
        if self.adds_dead_bands {
            DeadBand::of(unit, devices)
        } else {
            DeadBand::None
        }
    }

    /// As [`Self::number`], but `None` if a device or arithmetic comes next.
    fn fixed_number(&mut self, device: &Device) -> Result<Option<f64>, WordError> {
        match self.number(device) {
            Ok(number) => Ok(Some(number).filter(|_| !self.words.peek(0).starts_with(OPERATORS))),
            Err(_) if self.is_at_device() || self.is_at_arithmetic() => Ok(None),
            Err(_) if self.words.peek(0).starts_with(char::is_alphabetic) => {
                let ids: Vec<&str> = self
                    .devices
                    .iter()
                    .map(|device| device.id.as_str())
                    .collect();
                let word = self.words.peek(0);
                let remedy =
                    did_you_mean(word, &ids).unwrap_or_else(|| "write one, like 30 or 21.5".into());
                let problem = format!("{} is not a number or a device; {remedy}", quoted(word));
                Err(self.words.error(problem))
            }
            Err(error) => Err(error),
        }
    }

    /// Whether the next word has an operator in it, or after it. The sign of a number does not count.
    fn is_at_arithmetic(&self) -> bool {
        let word = self.words.peek(0);
        let unsigned = word
            .strip_prefix(['+', '-', '−'])
            .filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        unsigned.unwrap_or(word).contains(OPERATORS) || self.words.peek(1).starts_with(OPERATORS)
    }

    /// Whether the term that comes next begins with a formula, and not with just a device.
    pub(super) fn is_at_formula(&self) -> bool {
        let mut words = self.words.clone();
        if words.take_device(self.devices).is_ok() {
            return words.peek(0).starts_with(OPERATORS);
        }
        // `zone-1` is taken for a device that is missing, even if there is a `zone` to take 1 from.
        let word = self.words.peek(0);
        let is_numbered = word.rsplit_once('-').is_some_and(|(name, number)| {
            !name.contains(OPERATORS) && number.parse::<u32>().is_ok()
        });
        !is_numbered && (self.is_at_arithmetic() || word.starts_with(|c: char| c.is_ascii_digit()))
    }

    /// Whether the bracket that comes next has just a formula in it.
    pub(super) fn is_at_bracketed_formula(&self) -> bool {
        let mut words = self.words.clone();
        words.take(&["("])
            && words.take_formula(self.devices, &self.units).is_ok()
            && words.peek(0) == ")"
    }

    /// Reads a comparison that begins with a formula.
    pub(super) fn formula_comparison(&mut self) -> Parsed {
        let start = self.words.at;
        let value = self.formula()?;
        let is_denied = self.words.take(&["is not"]);
        self.words.take(&["goes", "becomes"]);
        self.words
            .take(&["is", "drops", "falls", "rises", "stays", "was"]);
        let Some(relation) = self.relation() else {
            let wanted = "a comparison, like \"> 5\" or \"< 5\"";
            return Err(self
                .words
                .expected(wanted, &["below", "above", "under", "over"]));
        };
        let comparison = self.limits_of(value, relation)?;
        if comparison.reads().is_empty() {
            let problem = "this compares fixed numbers; name a device in it";
            return Err(self.words.error_at(start, problem));
        }
        let comparison = self.with_any_period(comparison, start)?;
        Ok(if is_denied {
            Condition::Not(comparison.into())
        } else {
            comparison
        })
    }

    fn formula(&mut self) -> Result<Formula, WordError> {
        if self.devices.by_id("the").is_none() {
            self.words.take(&["the"]);
        }
        let start = self.words.at;
        let formula = self.words.take_formula(self.devices, &self.units)?;
        let only = formula
            .only_device()
            .and_then(|index| self.devices.get(index));
        let problem = if let Some(device) = only.filter(|device| !device.kind.is_numeric()) {
            format!("{0} has no number; write \"{0} is on\"", device.id)
        } else if formula.windows().is_empty() {
            return Ok(formula);
        } else {
            "a condition keeps no values over time; declare a formula sensor, and compare that"
                .into()
        };
        Err(self.words.error_at(start, problem))
    }

    /// Reads a formula that must be in the same unit as each of `others`.
    fn formula_like(&mut self, others: &[&Formula]) -> Result<Formula, WordError> {
        let start = self.words.at;
        let formula = self.formula()?;
        let unit = formula.unit();
        let differs = |other: &&&Formula| {
            !unit.is_empty() && !other.unit().is_empty() && !is_same_unit(unit, other.unit())
        };
        match others.iter().find(differs) {
            Some(other) => {
                let problem =
                    Formula::mixed_units([other.text(), formula.text()], [other.unit(), unit]);
                Err(self.words.error_at(start, problem))
            }
            None => Ok(formula),
        }
    }

    /// Reads the limit and any `until` that follow `value` and `relation`.
    fn limits_of(&mut self, value: Formula, relation: Relation) -> Parsed {
        let limit = self.formula_like(&[&value])?;
        let mut release = None;
        if self.words.take(&["until"]) {
            let start = self.words.at;
            let formula = self.formula_like(&[&value, &limit])?;
            if self.is_always_beyond(&formula, relation, &limit) {
                return Err(self.wrong_side(start, relation.below, limit.text()));
            }
            release = Some(formula);
        }
        if self.words.peek(0) == "is"
            && matches!(self.words.peek(1), "due" | "expected" | "forecast")
        {
            let problem = "\"is due\" takes one forecast and a fixed number; leave it out";
            return Err(self.words.error(problem));
        }
        let reads = [value.reads(), limit.reads()].concat();
        let devices: Vec<&Device> = reads
            .iter()
            .filter_map(|read| self.devices.get(*read))
            .collect();
        let unit = if value.unit().is_empty() {
            limit.unit()
        } else {
            value.unit()
        };
        let dead_band = self.dead_band(unit, &devices);
        Ok(Condition::Compares(Box::new(Comparison {
            value,
            relation,
            limit,
            release,
            dead_band,
        })))
    }

    /// Whether `release` is plainly on the side of `limit` where the condition holds anyway. That can only be told if
    /// both follow from the same one device, which is then tried at a few values.
    fn is_always_beyond(&self, release: &Formula, relation: Relation, limit: &Formula) -> bool {
        let strictly = Relation {
            or_equal: false,
            ..relation
        };
        let is_beyond_at = |sample: f64| {
            let values = vec![Some(Value::Number(sample)); self.devices.len()];
            let numbers = release
                .evaluate(&values, &[])
                .zip(limit.evaluate(&values, &[]));
            numbers.is_some_and(|(release, limit)| strictly.holds(release, limit))
        };
        release.reads() == limit.reads()
            && limit.reads().len() <= 1
            && [1.0, 20.0, 1000.0].into_iter().all(is_beyond_at)
    }

    /// Reads a number, with the device's own unit or none. Another unit is refused, since 70 °F is not 70 °C.
    pub fn number(&mut self, device: &Device) -> Result<f64, WordError> {
        let word = self.words.peek(0).replace('−', "-");
        let unit = word.trim_start_matches(|c: char| c.is_ascii_digit() || "+-.".contains(c));
        let number = word
            .strip_suffix(unit)
            .and_then(|digits| digits.parse().ok())
            .filter(|n: &f64| n.abs() < 1e12);
        let number = number.ok_or_else(|| self.words.expected("a number, like 30 or 21.5", &[]))?;
        let written = self.units.get(&device.id).unwrap_or(&device.unit);
        let own = if device.kind.is_percent() {
            "%".into()
        } else {
            written.to_lowercase()
        };
        let fits = |unit: &str| match unit {
            "percent" => own == "%",
            "°" | "degrees" => own.starts_with('°'),
            _ => !unit.is_empty() && unit.trim_start_matches('°') == own.trim_start_matches('°'),
        };
        if unit
            .strip_prefix(',')
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        {
            return Err(self
                .words
                .error("a number takes no comma; write it like 2.5 or 1500".to_string()));
        }
        if !unit.is_empty() && !fits(unit) {
            let own = if device.unit.is_empty() {
                "plain numbers"
            } else {
                &device.unit
            };
            return Err(self.words.error(format!(
                "{} is read in {own}; give the number in that",
                device.id
            )));
        }
        let number = restate(number, written, &device.unit).ok_or_else(|| {
            self.words.error(format!(
                "it was written for {} in {written}, which is now in {}",
                device.id, device.unit
            ))
        })?;
        self.words.at += 1 + usize::from(unit.is_empty() && fits(self.words.peek(1)));
        Ok(number)
    }
}
