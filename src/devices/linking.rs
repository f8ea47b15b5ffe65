//! The keys that tie devices together: a formula, a meter, and the parts of a climate or a cover. They are read once all
//! devices are known.

use std::sync::Arc;
use std::time::Duration;

use super::amounts::{Dosing, Measure, seconds_in, split_amount};
use super::daily::DAY;
use super::formula::Formula;
use super::kinds::Links;
use super::{Behaviour, DeviceKind, Devices};
use crate::base::duration;
use crate::config::{ConfigError, Section};

/// How many formulas may build on one another.
const DEEPEST: usize = 16;

impl Links<'_> {
    /// Reads an output's `flow` or `meter`, and a `max_per_day` that is a quantity.
    fn read_dosing(&mut self) -> Result<(), ConfigError> {
        let keys = &self.keys;
        let meter = self.named("meter", DeviceKind::is_counted, "a counter")?;
        let (unit, measure) = match (
            keys.parsed("flow", parse_flow)?,
            meter.and_then(|it| self.devices.get(it)),
        ) {
            (Some(_), Some(_)) => {
                return Err(keys.error("flow", "is not needed beside a meter; keep one of the two"));
            }
            (Some((unit, per_second)), None) => (unit, Measure::Flow(per_second)),
            (None, Some(counter)) if counter.unit.is_empty() => {
                return Err(keys.error(
                    "meter",
                    format!("{} has no unit; give it one, like unit = \"L\"", counter.id),
                ));
            }
            (None, Some(_)) if !keys.has("max_on") => {
                return Err(keys.error(
                    "meter",
                    "needs max_on too, which ends a run when the meter counts nothing",
                ));
            }
            (None, Some(counter)) => (counter.unit.clone(), Measure::Meter(counter.index)),
            (None, None) => return Ok(()),
        };
        let mut dosing = Dosing {
            unit,
            measure,
            max_per_day: None,
        };
        let mut in_time = None;
        if let Some(text) = keys
            .word("max_per_day")?
            .filter(|text| duration::parse(text).is_err())
        {
            let unit = &dosing.unit;
            let problem = || {
                keys.error(
                    "max_per_day",
                    format!("is neither a time like \"20m\" nor a quantity like \"30 {unit}\""),
                )
            };
            let limit = dosing.parse(&text).ok_or_else(problem)?;
            if let Measure::Flow(per_second) = measure {
                let time = Duration::try_from_secs_f64(limit / per_second)
                    .ok()
                    .filter(|time| *time < DAY);
                let problem =
                    "is more than its flow gives in a day, so it limits nothing; lower it";
                in_time = Some(time.ok_or_else(|| keys.error("max_per_day", problem))?);
            }
            dosing.max_per_day = Some(limit);
        }
        self.edit(self.index, |output| {
            output.limits.max_per_day = output.limits.max_per_day.or(in_time);
            output.dosing = Some(dosing);
        });
        Ok(())
    }
}

/// The unit of `60 ml/min`, and how many of it flow in a second.
fn parse_flow(text: &str) -> Result<(String, f64), String> {
    let flow = text.split_once('/').and_then(|(amount, time)| {
        let (number, unit) = split_amount(amount)?;
        Some((unit.trim().into(), number / seconds_in(time)?))
    });
    flow.ok_or_else(|| "must be a quantity in a time, like \"60 ml/min\" or \"2 L/h\"".into())
}

impl Devices {
    /// Reads the keys that name other devices and need no units. Those of a kind's own are read by its `link`.
    pub(super) fn link(&mut self, section: &Section) -> Result<(), ConfigError> {
        for index in 0..self.len() {
            let Some(device) = self.get(index) else {
                continue;
            };
            let (kind, keys) = (device.kind, section.section(&device.id)?);
            let mut links = Links {
                devices: self,
                index,
                keys,
            };
            (kind.link)(&mut links)?;
            links.read_dosing()?;
        }
        Ok(())
    }

    /// Reads each sensor's `formula`, after those that it builds on, and then what kinds have left to their `finish`.
    pub(super) fn finish_linking(&mut self, section: &Section) -> Result<(), ConfigError> {
        for index in 0..self.len() {
            self.read_formula(index, section, &mut Vec::new())?;
        }
        for index in 0..self.len() {
            if let Some(device) = self.get(index).filter(|device| device.is_virtual()) {
                let (kind, keys) = (device.kind, section.section(&device.id)?);
                (kind.finish)(&mut Links {
                    devices: self,
                    index,
                    keys,
                })?;
            }
        }
        Ok(())
    }

    /// `waiting` has the formulas that lead to this one.
    fn read_formula(
        &mut self,
        index: usize,
        section: &Section,
        waiting: &mut Vec<usize>,
    ) -> Result<(), ConfigError> {
        let Some(device) = self
            .get(index)
            .filter(|it| matches!(it.behaviour, Behaviour::Formula(None)))
        else {
            return Ok(());
        };
        let keys = section.section(&device.id)?;
        if let Some(start) = waiting.iter().position(|earlier| *earlier == index) {
            let circle = waiting
                .iter()
                .skip(start)
                .chain([&index])
                .filter_map(|it| self.get(*it));
            let ids: Vec<&str> = circle.map(|it| it.id.as_str()).collect();
            return Err(keys.error(
                "formula",
                format!(
                    "goes round in a loop, {}; take one of them out",
                    ids.join(" → ")
                ),
            ));
        }
        if waiting.len() == DEEPEST {
            return Err(keys.error(
                "formula",
                format!("is the last of over {DEEPEST} that build on one another; join some"),
            ));
        }
        let text = keys.word("formula")?.unwrap_or_default();
        let parse = |devices: &Self| {
            Formula::parse(&text, devices).map_err(|error| keys.error("formula", error.to_string()))
        };
        waiting.push(index);
        for read in parse(self)?.reads() {
            self.read_formula(read, section, waiting)?;
        }
        waiting.pop();
        // The formulas that it reads have their units only now.
        let formula = parse(self)?;
        self.default_unit(index, formula.unit());
        if let Some(device) = self.all.get_mut(index) {
            device.behaviour = Behaviour::Formula(Some(Arc::new(formula)));
        }
        Ok(())
    }
}
