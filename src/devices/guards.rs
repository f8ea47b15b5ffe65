//! What keeps an output safe because of other devices: its own `only_while` and `expect`, and rules.

use std::sync::Arc;
use std::time::Duration;

use super::condition::{Almanac, Condition, Parser, Question, Within, WordError, WordReader};
use super::{Device, Devices};
use crate::base::duration::show;
use crate::config::{ConfigError, Section};

/// The guards that an output has in the config.
#[derive(Clone, Debug, Default)]
pub struct Guards {
    pub only_while: Option<OnlyWhile>,
    pub expect: Option<Expectation>,
}

/// The output is on only while this is known to hold.
#[derive(Clone, Debug)]
pub struct OnlyWhile {
    pub text: String,
    pub condition: Condition,
}

/// What the output brings about when it works. It is stopped once that has been missing for `within`.
#[derive(Clone, Debug)]
pub struct Expectation {
    pub text: String,
    pub goal: Goal,
    pub within: Duration,
}

/// The effect that an [`Expectation`] waits for.
#[derive(Clone, Debug)]
pub enum Goal {
    Holds(Condition),
    /// The sensor has moved this far from its value at the start of the run. A fall is negative.
    Moves {
        sensor: usize,
        by: f64,
    },
}

impl Goal {
    pub fn reads(&self) -> Vec<usize> {
        match self {
            Self::Holds(condition) => condition.reads(),
            Self::Moves { sensor, .. } => vec![*sensor],
        }
    }
}

impl Guards {
    /// The indexes of the devices that they read.
    pub fn reads(&self) -> Vec<usize> {
        let mut devices: Vec<usize> = self
            .only_while
            .iter()
            .flat_map(|guard| guard.condition.reads())
            .collect();
        devices.extend(self.expect.iter().flat_map(|expect| expect.goal.reads()));
        devices
    }

    /// What they ask about the past.
    pub fn questions(&self) -> Vec<Question> {
        let guard = self.only_while.as_ref();
        guard.map_or_else(Vec::new, |guard| guard.condition.questions())
    }

    /// Whether they read the time of day or the date.
    pub fn needs_calendar(&self) -> bool {
        self.only_while
            .as_ref()
            .is_some_and(|guard| guard.condition.needs_calendar())
    }
}

/// A rule that keeps outputs in their safe state, like `when tank < 10 then pump off`. The gate enforces it, so it
/// holds before an order moves a pin, and with no daemon too.
#[derive(Clone, Debug)]
pub struct SafetyRule {
    pub id: String,
    pub text: String,
    /// The indexes of those that it keeps safe.
    pub outputs: Vec<usize>,
    /// It acts while this is true or unknown. An error says why the rule cannot be read, and then it always acts.
    pub condition: Result<Condition, String>,
    /// A person has to override it knowingly. Otherwise it gives way to any order that a person gives.
    pub binds: bool,
    /// Its action is "off for a time". That pause is the rule engine's to begin, so the gate only bars a start.
    pub pauses: bool,
    /// It is in the database, and not in the config.
    pub is_stored: bool,
}

/// All such rules, as they were read against `devices`.
#[derive(Clone, Default)]
pub struct SafetyRules {
    pub devices: Arc<Devices>,
    pub rules: Vec<SafetyRule>,
    /// Why stored rules may be missing from them: the database cannot be read, or has been damaged.
    pub incomplete: Option<String>,
    /// The texts of those that are missing because somebody has removed them.
    pub removed: Vec<String>,
    /// What any rule asks about the past, whether it keeps an output safe or not.
    pub questions: Vec<Question>,
}

impl Devices {
    /// Reads from the `[devices]` section what needs the sensors' units: formulas, setpoints, and each output's
    /// `only_while` and `expect`.
    pub fn read_guards(&mut self, section: &Section, almanac: Almanac) -> Result<(), ConfigError> {
        self.almanac = Some(almanac.clone());
        self.finish_linking(section)?;
        let mut all = Vec::new();
        for device in self.outputs() {
            let keys = section.section(&device.id)?;
            let parser = |text: &str| {
                let mut parser = Parser::new(
                    WordReader::split(text, "condition")?,
                    self,
                    almanac.location,
                );
                // A guard means just what it says: with `tank > 10`, a tank at 10 stops the pump.
                parser.adds_dead_bands = false;
                Ok::<_, WordError>(parser)
            };
            let only_while =
                |text: &str| parser(text).and_then(|parser| read_only_while(parser, device));
            let expect =
                |text: &str| parser(text).and_then(|parser| read_expectation(parser, device));
            let guards = Guards {
                only_while: keys.parsed("only_while", |text| {
                    only_while(text).map_err(|error| error.to_string())
                })?,
                expect: keys.parsed("expect", |text| {
                    expect(text).map_err(|error| error.to_string())
                })?,
            };
            all.push((device.index, guards));
        }
        for (index, guards) in all {
            if let Some(device) = self.all.get_mut(index) {
                device.guards = guards;
            }
        }
        Ok(())
    }
}

/// Reads a condition that lasts, on anything but the present state of the guarded output.
fn read_state(parser: &mut Parser, output: &Device) -> Result<Condition, WordError> {
    let mut condition = parser.condition()?;
    condition.skip_present_of(&[output.index]);
    if condition.has_edge() {
        return Err(parser.words.error_at(
            0,
            "a moment does not last; use a state, like \"lid is closed\"",
        ));
    }
    let reads = condition.reads_where(|part| !matches!(part, Condition::Was(_)));
    if output.feedback.is_none() && reads.contains(&output.index) {
        return Err(parser.words.error_at(
            0,
            format!(
                "{} cannot guard itself; name a sensor or an input",
                output.id
            ),
        ));
    }
    Ok(condition)
}

fn read_only_while(mut parser: Parser, output: &Device) -> Result<OnlyWhile, WordError> {
    let condition = read_state(&mut parser, output)?;
    if !parser.words.is_done() {
        return Err(parser
            .words
            .expected("\"and\" or \"or\"", &["and", "or", "for", "until"]));
    }
    Ok(OnlyWhile {
        text: parser.words.canonical(),
        condition,
    })
}

fn read_expectation(mut parser: Parser, output: &Device) -> Result<Expectation, WordError> {
    parser.within = Within::Callers;
    let goal = match read_movement(&mut parser)? {
        Some(movement) => movement,
        None => Goal::Holds(read_state(&mut parser, output)?),
    };
    if matches!(&goal, Goal::Holds(condition) if condition.needs_calendar()) {
        return Err(parser
            .words
            .error_at(0, "no output brings a time about; put this in only_while"));
    }
    if !parser.words.take(&["within", "in"]) {
        return Err(parser
            .words
            .expected("how soon, like \"within 10s\"", &["within"]));
    }
    let start = parser.words.at;
    let within = parser.words.take_duration()?;
    if let Some(max_on) = output.limits.max_on.filter(|max_on| within > *max_on) {
        let problem = format!(
            "max_on ends every run after {}, before this is up; shorten it",
            show(max_on)
        );
        return Err(parser.words.error_at(start, problem));
    }
    if !parser.words.is_done() {
        return Err(parser
            .words
            .error("the time comes last; move this in front of \"within\""));
    }
    Ok(Expectation {
        text: parser.words.canonical(),
        goal,
        within,
    })
}

/// Reads a goal like `air rises by 1`. For any other words it takes nothing, and returns `None`.
fn read_movement(parser: &mut Parser) -> Result<Option<Goal>, WordError> {
    let mut words = parser.words.clone();
    let Ok(sensor) = words.take_device(parser.devices) else {
        return Ok(None);
    };
    let sign = if words.take(&["rises by", "goes up by"]) {
        1.0
    } else if words.take(&["falls by", "drops by", "goes down by"]) {
        -1.0
    } else {
        return Ok(None);
    };
    if !sensor.kind.is_sampled() && !sensor.kind.is_counted() {
        return Err(words.error_at(
            0,
            format!("{0} is no sensor; write \"{0} is on\"", sensor.id),
        ));
    }
    parser.words = words;
    let start = parser.words.at;
    let by = parser.number(sensor)?;
    if by <= 0.0 {
        return Err(parser.words.error_at(
            start,
            "this must be above 0; write \"rises by\" or \"falls by\"",
        ));
    }
    Ok(Some(Goal::Moves {
        sensor: sensor.index,
        by: sign * by,
    }))
}
