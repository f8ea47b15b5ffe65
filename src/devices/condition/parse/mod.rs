//! Reading a condition. `and` binds tighter than `or`, and `for` belongs to the one term before it.

mod dates;
mod numbers;
mod past;
mod times;

use super::{Condition, Coordinates, Threshold, WordError, WordReader, WrittenUnits};
use crate::devices::{Device, Devices, Nature, Setting, Value};

const DEEPEST: usize = 8;

type Parsed = Result<Condition, WordError>;

/// What the `within` in `tank > 50 within 10m` is taken for.
#[derive(Clone, Copy, PartialEq)]
pub enum Within {
    /// A question about the past.
    Past,
    /// The caller's own word, as in an `expect`. Nothing may then be asked about the past.
    Callers,
    /// A mistake, since in a wait it could as well be meant as a time limit. The past tense is still read.
    Ambiguous,
}

/// Reads a condition from the front of some words. What follows it is left to the caller.
pub struct Parser<'a> {
    pub words: WordReader,
    pub devices: &'a Devices,
    location: Option<Coordinates>,
    /// Whether a threshold that names no `until` gets a dead band against chatter.
    pub adds_dead_bands: bool,
    pub within: Within,
    /// The units that the numbers were written in, where that is known. Other numbers are in their sensor's present
    /// unit.
    pub units: WrittenUnits,
    /// How deep brackets and `not` are nested here. It is bounded, because reading them recurses.
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(words: WordReader, devices: &'a Devices, location: Option<Coordinates>) -> Self {
        Self {
            words,
            devices,
            location,
            adds_dead_bands: true,
            within: Within::Past,
            units: WrittenUnits::new(),
            depth: 0,
        }
    }

    pub fn condition(&mut self) -> Parsed {
        let mut any = Vec::new();
        loop {
            let mut all = vec![self.term()?];
            while self.words.peek(1) != "never" && self.words.take(&["and"])
                || self.is_at_calendar_term()
            {
                all.push(self.term()?);
            }
            any.push(joined(all, Condition::All));
            if !self.words.take(&["or"]) {
                return Ok(joined(any, Condition::Any));
            }
        }
    }

    /// Whether a device's id, name or alias comes next.
    fn is_at_device(&self) -> bool {
        self.words.clone().take_device(self.devices).is_ok()
    }

    fn term(&mut self) -> Parsed {
        let start = self.words.at;
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(self
                .words
                .error("this is nested too deeply; split the rule into two"));
        }
        let term = if self.words.take(&["not"]) {
            let inner = self.term()?;
            Condition::Not(self.lasting(inner, start)?)
        } else if self.is_at_bracketed_formula() {
            self.formula_comparison()?
        } else if self.words.take(&["("]) {
            let inner = self.condition()?;
            if !self.words.take(&[")"]) {
                return Err(self.words.expected("a closing bracket", &[]));
            }
            inner
        } else if let Some(time) = self.time()? {
            time
        } else if self.is_at_formula() {
            self.formula_comparison()?
        } else {
            self.comparison()?
        };
        self.depth -= 1;
        if self.words.peek(0) == "for" && matches!(term, Condition::Was(_)) {
            let problem = "how long it lasted is not kept; leave this out, or limit the output with max_per_day";
            return Err(self.words.error(problem));
        }
        if self.words.take(&["for"]) {
            return Ok(Condition::Lasts(
                self.lasting(term, start)?,
                self.words.take_duration()?,
            ));
        }
        Ok(term)
    }

    /// Refuses a condition that is true only for an instant, where one that lasts is needed.
    fn lasting(&self, condition: Condition, start: usize) -> Result<Box<Condition>, WordError> {
        if condition.has_edge() {
            return Err(self.words.error_at(
                start,
                "a moment does not last; use a state, like \"door is open\"",
            ));
        }
        Ok(condition.into())
    }

    fn comparison(&mut self) -> Parsed {
        let start = self.words.at;
        let device = self.words.take_device(self.devices)?;
        if let Some(question) = self.past_tense(device)? {
            return Ok(question);
        }
        if let Some(due) = self.due(device, None)? {
            return Ok(due);
        }
        if self.words.take(&["is not", "!=", "not"]) {
            return Ok(Condition::Not(self.state(device)?.into()));
        }
        for (verb, word) in [("opens", "open"), ("closes", "closed")] {
            if self.words.peek(0) == verb {
                let value = value_of(device, word).map_err(|problem| self.words.error(problem))?;
                self.words.at += 1;
                return Ok(Condition::Turns(Condition::Is(device.index, value).into()));
            }
        }
        if self.words.take(&["is pressed"]) {
            self.words.at -= 1;
            return Ok(Condition::Turns(self.state(device)?.into()));
        }
        // "Goes" makes an edge of a state, but not of a threshold: a number that goes under a limit stays there, and
        // should be acted on after a restart too.
        let is_edge = self.words.take(&["turns", "goes", "becomes"]);
        self.words
            .take(&["is", "==", "=", "drops", "falls", "rises", "stays"]);
        let state = match self.state(device)? {
            state @ Condition::Is(..) if is_edge => Condition::Turns(state.into()),
            Condition::Threshold(threshold) => self
                .due(device, Some(threshold))?
                .unwrap_or(Condition::Threshold(threshold)),
            state => state,
        };
        self.with_any_period(state, start)
    }

    /// Reads "is due", or returns `None` if that does not come next. With no threshold it means a millimetre of rain.
    fn due(
        &mut self,
        device: &Device,
        threshold: Option<Threshold>,
    ) -> Result<Option<Condition>, WordError> {
        let start = self.words.at;
        let is_denied = self.words.take(&["is not due", "is not expected"]);
        if !is_denied && !self.words.take(&["is due", "is expected", "is forecast"]) {
            return Ok(None);
        }
        let limit = [("mm", 1.0), ("in", 0.04)]
            .into_iter()
            .find(|(unit, _)| *unit == device.unit);
        let rain = limit.map(|(_, limit)| Threshold {
            device: device.index,
            below: false,
            or_equal: true,
            limit,
            release: limit,
            stated: false,
        });
        let due = threshold.or(rain).map(Condition::Due).ok_or_else(|| {
            self.words.error_at(
                start,
                format!("this needs a limit, like \"{} > 5 is due\"", device.id),
            )
        })?;
        Ok(Some(if is_denied {
            Condition::Not(due.into())
        } else {
            due
        }))
    }

    fn state(&mut self, device: &Device) -> Parsed {
        let start = self.words.at;
        let Some(relation) = self.relation() else {
            let word = self.words.peek(0);
            if device.kind.is_sampled() || device.kind.is_counted() {
                let wanted = format!("a comparison, like \"{0} < 30\" or \"{0} > 30\"", device.id);
                return Err(self
                    .words
                    .expected(&wanted, &["below", "above", "under", "over"]));
            }
            if word.is_empty() || word == "then" {
                return Err(self
                    .words
                    .expected(&format!("a state, like \"{} is on\"", device.id), &[]));
            }
            let condition = match word {
                "on" if device.is_safe_setting(Setting::To(Value::Off)) => {
                    Condition::Not(Condition::Is(device.index, Value::Off).into())
                }
                // A cover is open only at its end, so that a wait for that is not over as soon as it moves.
                "on" | "open" if device.kind.is_percent() && device.kind.is_output() => {
                    Condition::Not(Condition::Is(device.index, Value::Number(0.0)).into())
                }
                _ => Condition::Is(
                    device.index,
                    value_of(device, word).map_err(|problem| self.words.error(problem))?,
                ),
            };
            self.words.at += 1;
            return Ok(condition);
        };
        if !device.kind.is_numeric() {
            return Err(self.words.error_at(
                start,
                format!("{0} has no number; write \"{0} is on\"", device.id),
            ));
        }
        self.threshold(device, relation)
    }
}

fn joined(mut parts: Vec<Condition>, join: fn(Vec<Condition>) -> Condition) -> Condition {
    if parts.len() == 1 {
        parts.remove(0)
    } else {
        join(parts)
    }
}

/// The state of `device` that `word` names.
fn value_of(device: &Device, word: &str) -> Result<Value, String> {
    let is_input = device.kind.is_watched();
    let value = match word {
        "pressed" if is_input => Some(Value::On),
        // A contact with no class is a door's as often as not, and the read-back says that open was taken as on.
        "open" if is_input && device.nature() == Nature::Plain => Some(Value::On),
        "closed" if is_input && device.nature() == Nature::Plain => Some(Value::Off),
        _ if is_input => device.parse_sample(word).ok().flatten(),
        _ if device.kind.is_sampled() || device.kind.is_counted() => {
            return Err(format!("{0} is a number; write \"{0} < 30\"", device.id));
        }
        _ => match device
            .parse_setting(word)
            .map_err(|problem| problem.to_string())?
        {
            Setting::Level(level) => Some(device.value_at(level)),
            Setting::To(value) => Some(value),
            _ => None,
        },
    };
    value.ok_or_else(|| {
        format!(
            "{} is not a state of {}; use on or off",
            crate::base::text::quoted(word),
            device.id
        )
    })
}
