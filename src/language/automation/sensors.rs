//! The device and the limit that the words of a condition mean. A sensor may be known only by its unit, its class or its
//! description.

use super::conditions::{ConditionWords, DEGREES, TestWords, number_in};
use super::{Condition, Gap, Halt, Reader, Reading, Test, Unread};
use crate::devices::condition::{Daytime, Relation, Window};
use crate::devices::units::{restate, tidy};
use crate::devices::{Device, Value};
use crate::language::Clarification;
use crate::language::lexicon::Meaning::*;
use crate::language::tokens::{Term, Token, has};
use crate::language::vocabulary::DESCRIBED;

/// How far up a sensor's range "low" ends, and how far down "high" does.
const MARGIN: f64 = 0.2;
/// The same for a word like "dry" or "humid". A bed is dry long before its sensor is at the end of its range.
const FELT_MARGIN: f64 = 0.3;

/// Keeps the devices that are `wanted`, unless none is.
fn prefer(devices: &mut Vec<&Device>, wanted: &dyn Fn(&Device) -> bool) {
    if devices.iter().any(|device| wanted(device)) {
        devices.retain(|device| wanted(device));
    }
}

/// A `number` that was said in `unit`, in the unit of `device`. `None` if the device measures something else.
pub fn in_unit_of(device: &Device, number: f64, unit: &str) -> Option<f64> {
    match unit {
        DEGREES => (device.is_temperature() || device.number_unit().is_empty()).then_some(number),
        _ => restate(number, unit, device.number_unit()).map(|restated| {
            if restated == number {
                number
            } else {
                (restated * 100.0).round() / 100.0
            }
        }),
    }
}

impl<'a> Reader<'_, 'a> {
    /// The conditions that `words` mean. `hints` are the devices that the rule sets, and `are_states` is true where a
    /// moment will not do.
    pub(super) fn conditions(
        &mut self,
        words: &ConditionWords<'a>,
        hints: &[&Device],
        are_states: bool,
    ) -> Reading<'a, Vec<Condition<'a>>> {
        let mut alternatives: Vec<Vec<Condition>> = Vec::new();
        let mut earlier: Option<&'a Device> = None;
        let has_alternatives = words.tests.iter().any(|test| test.is_alternative);
        for test in &words.tests {
            let condition = match self.resolve(test, hints, earlier, are_states || has_alternatives)
            {
                Err(Halt::Unread | Halt::Ask(_)) if words.exact.is_some() => {
                    alternatives.clear();
                    break;
                }
                resolved => resolved?,
            };
            if let Condition::Device { device, .. } = condition {
                earlier = Some(device);
            }
            match alternatives.last_mut().filter(|_| !test.is_alternative) {
                Some(all) => all.push(condition),
                None => alternatives.push(vec![condition]),
            }
        }
        Ok(match alternatives.len() {
            0 => words.exact.map(Condition::Exact).into_iter().collect(),
            1 => alternatives.pop().unwrap_or_default(),
            _ => vec![Condition::AnyOf(alternatives)],
        })
    }

    /// `earlier` is the device of the test before this one.
    fn resolve(
        &mut self,
        words: &TestWords,
        hints: &[&Device],
        earlier: Option<&'a Device>,
        is_a_state: bool,
    ) -> Reading<'a, Condition<'a>> {
        let lexicon = &self.sentence.vocabulary.lexicon;
        let is_nightly = |term: &Term| lexicon.is_listed("nightly", &term.text);
        let device = match self.candidates(words, hints, earlier).as_slice() {
            [] if words.adjective.as_ref().is_some_and(is_nightly)
                && words.number.is_none()
                && !words.is_negated =>
            {
                return Ok(Condition::Within(Window(
                    Daytime::Sunset(0),
                    Daytime::Sunrise(0),
                )));
            }
            [] => return Err(Unread),
            // "When it is ten" may be a time.
            _ if words.subject.is_empty()
                && words.unit.is_empty()
                && words.below.is_none()
                && !words.is_change =>
            {
                return Err(Unread);
            }
            [one] => *one,
            several => {
                self.infer();
                let question = Clarification::Which {
                    noun: None,
                    devices: several.into(),
                };
                match self.answer(question)?.choose(several).as_deref() {
                    Some([one]) => *one,
                    _ => return Err(Unread),
                }
            }
        };
        let test = if words.compares() && device.kind.is_numeric() {
            self.comparison(words, device)?
        } else {
            let state = match words.state {
                Some(On | Start) => "on",
                Some(Open) => "open",
                Some(Close) => "closed",
                Some(Lock) => "locked",
                Some(Unlock) => "unlocked",
                Some(_) => "off",
                None if words.below == Some(self.is_on_when_low(device)) => "on",
                None => "off",
            };
            let is_a_moment = words.is_change && !words.compares() && words.lasting.is_none();
            if words.is_negated {
                Test::IsNot(state)
            } else if is_a_moment && !is_a_state {
                Test::Turns(state)
            } else {
                Test::Is(state)
            }
        };
        Ok(Condition::Device {
            device,
            test,
            lasting: words.lasting,
        })
    }

    /// Whether an input is called something like "tank low".
    fn is_on_when_low(&self, device: &Device) -> bool {
        let vocabulary = self.sentence.vocabulary;
        let words = vocabulary
            .lexicon
            .name_words(&format!("{} {}", device.id, device.name));
        let rests = (0..words.len()).filter_map(|place| words.get(place..));
        rests.into_iter().any(|rest| {
            let phrase = vocabulary.lexicon.finer_phrase(rest);
            let meanings = phrase.or(vocabulary.lexicon.phrase(rest));
            matches!(meanings, Some((_, [Low])))
                || rest
                    .first()
                    .is_some_and(|word| vocabulary.lexicon.is_listed("scant", word))
        })
    }

    fn comparison(&mut self, words: &TestWords, device: &'a Device) -> Reading<'a, Test> {
        let said = words
            .number
            .and_then(|number| in_unit_of(device, number, &words.unit));
        let present = (self.sentence.present)(device).and_then(|reading| reading.value);
        let below = match (words.below, said, present) {
            (Some(below), ..) => below,
            // "When it reaches 30" is meant from where it is now.
            (_, Some(limit), Some(Value::Number(now))) if now != limit => now > limit,
            _ => return Err(Unread),
        };
        if said.is_none() || words.below.is_none() {
            self.infer();
        }
        let limit = match said.or_else(|| usual_limit(device, below, words.adjective.is_some())) {
            Some(limit) => limit,
            None => {
                let answer =
                    self.answer(Clarification::Automation(Gap::Limit { device, below }))?;
                let is_small =
                    |token: &&Token| token.is_padding() || token.is(&[Above, Below, At, Than]);
                let tokens = answer
                    .finer()
                    .tokens
                    .iter()
                    .filter(|token| !is_small(token));
                let tokens: Vec<Token> = tokens.cloned().collect();
                let (length, number, unit) = number_in(&tokens).ok_or(Unread)?;
                let unit = match tokens.get(length..) {
                    Some([]) => unit,
                    Some([Token::Term(unit)]) => &unit.text,
                    _ => return Err(Unread),
                };
                let is_contrary = has(&answer.finer().tokens, &[if below { Above } else { Below }]);
                in_unit_of(device, number, unit)
                    .filter(|_| !is_contrary)
                    .ok_or(Unread)?
            }
        };
        let or_equal = words.or_equal || words.below.is_none();
        let relation = Relation {
            below: below != words.is_negated,
            or_equal: or_equal != words.is_negated,
        };
        let release = words
            .release
            .and_then(|number| in_unit_of(device, number, &words.unit));
        Ok(Test::Beyond {
            relation,
            limit,
            release,
        })
    }

    /// The devices that the test may be about, as far as they can be told apart.
    fn candidates(
        &self,
        words: &TestWords,
        hints: &[&Device],
        earlier: Option<&'a Device>,
    ) -> Vec<&'a Device> {
        let (vocabulary, lexicon) = (self.sentence.vocabulary, &self.sentence.vocabulary.lexicon);
        let roles = |term: &Term, device: &Device| vocabulary.roles(&term.key, device.index);
        let is_in_degrees = words.unit.starts_with(DEGREES);
        let is_nameless = words.subject.is_empty();
        let fits = |device: &&Device| match words.number {
            Some(number) => {
                // A sensor with no unit takes any number, but no unit points to it.
                let is_pointed_to = !is_nameless
                    || words.unit.is_empty()
                    || !device.number_unit().is_empty()
                    || is_in_degrees && device.is_temperature();
                device.kind.is_numeric()
                    && is_pointed_to
                    && in_unit_of(device, number, &words.unit).is_some()
            }
            None if words.compares() => !device.kind.is_settable(),
            None => !device.kind.is_sampled() && !device.kind.is_counted(),
        };
        let mut found: Vec<&Device> = self.sentence.devices.iter().filter(fits).collect();

        let is_felt_by =
            |device: &Device| words.adjective.iter().any(|term| roles(term, device) != 0);
        let is_felt = found.iter().any(|device| is_felt_by(device));
        prefer(&mut found, &is_felt_by);
        let mut is_named = false;
        for term in &words.subject {
            if found.iter().any(|device| roles(term, device) != 0) {
                found.retain(|device| roles(term, device) != 0);
                is_named = true;
                continue;
            }
            // The sensor of "the tomatoes are dry" or "the room is cold" need not have that word.
            let is_a_place = lexicon.is_listed("anywhere", &term.text)
                && (is_in_degrees || !lexicon.is_listed("specific", &term.text));
            let has_other_sensor = self
                .sentence
                .devices
                .iter()
                .any(|it| it.kind.is_sampled() && roles(term, it) != 0);
            if !(term.known || is_a_place)
                || has_other_sensor && !is_felt
                || !(is_felt || is_in_degrees || is_named)
            {
                return Vec::new();
            }
        }
        if !is_named {
            let is_meant = |device: &Device| {
                let spoken_of = earlier
                    .iter()
                    .chain(self.topic.iter().filter(|_| earlier.is_none()));
                spoken_of
                    .into_iter()
                    .any(|other| other.index == device.index)
            };
            let needs_a_topic = !words.compares() || words.number.is_none() && !is_felt;
            found.retain(|device| {
                if needs_a_topic {
                    words.adjective.is_none() && is_meant(device)
                } else {
                    !device.kind.is_settable()
                }
            });
            prefer(&mut found, &is_meant);
            // A bare "it" is the weather or the room, but in "fill the tank when it is below 20" it may be the tank.
            let is_spoken_of = |device: &Device| {
                let mut terms = self.tokens.iter().filter_map(Token::term);
                terms.any(|term| roles(term, device) & !DESCRIBED != 0)
            };
            prefer(&mut found, &|device| {
                !is_felt && (device.is_temperature() || is_spoken_of(device))
            });
        }

        let keys: Vec<&str> = words.subject.iter().map(|term| term.key.as_str()).collect();
        let called = vocabulary.called(&keys.join(" "), false);
        prefer(&mut found, &|device| called.contains(&device.index));
        prefer(&mut found, &|device| !device.kind.is_settable());
        prefer(&mut found, &|device| {
            words
                .subject
                .iter()
                .all(|term| roles(term, device) & !DESCRIBED != 0)
        });
        // In "water the tomatoes when the soil is dry", it is the tomatoes' soil.
        for term in self.tokens.iter().filter_map(Token::term) {
            let is_of_an_output = hints.iter().any(|hint| roles(term, hint) != 0);
            prefer(&mut found, &|device| {
                is_of_an_output && roles(term, device) != 0
            });
        }
        prefer(&mut found, &|device| {
            hints
                .iter()
                .any(|hint| !hint.area.is_empty() && hint.area == device.area)
        });
        found
    }
}

/// What is low, or else high, for a sensor whose range is known. What is cold depends on what lives there, so a
/// temperature has no such limit.
fn usual_limit(device: &Device, below: bool, is_felt: bool) -> Option<f64> {
    let whole_share = (device.unit == "%").then_some([0.0, 100.0]);
    let [least, most] = whole_share
        .or(device.believed)
        .filter(|_| !device.is_temperature())?;
    let margin = (most - least) * if is_felt { FELT_MARGIN } else { MARGIN };
    Some(tidy(if below { least + margin } else { most - margin }))
}
