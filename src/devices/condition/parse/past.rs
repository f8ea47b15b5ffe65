//! The terms of a condition that are about the recent past, like `pump ran today` or `rain > 2 within 24h`.

use std::time::Duration;

use super::{Parsed, Parser, Within};
use crate::devices::condition::{Condition, Fact, Period, Question, WordError};
use crate::devices::{Device, Value};

const RAN: [&str; 2] = ["ran", "has run"];
const DID_NOT_RUN: [&str; 4] = ["has not run", "did not run", "hasn't run", "didn't run"];
const WAS: [&str; 2] = ["was", "has been"];
const WAS_NOT: [&str; 4] = ["was not", "has not been", "wasn't", "hasn't been"];
const WITHIN: [&str; 5] = [
    "within the last",
    "within the past",
    "within",
    "in the last",
    "in the past",
];

impl Parser<'_> {
    /// Reads what follows `device`, if that is in the past tense.
    pub(super) fn past_tense(&mut self, device: &Device) -> Result<Option<Condition>, WordError> {
        let start = self.words.at;
        let is_perfect = self.words.peek(0) == "has";
        let did_not_run = self.words.take(&DID_NOT_RUN);
        let is_about_a_run = did_not_run || self.words.take(&RAN);
        let was_not = !is_about_a_run && self.words.take(&WAS_NOT);
        if !is_about_a_run && !was_not && !self.words.take(&WAS) {
            return Ok(None);
        }
        let state = if !is_about_a_run {
            self.state(device)?
        } else if device.kind.is_on_off() || device.kind.is_percent() {
            Condition::Is(device.index, Value::On)
        } else {
            let problem = format!(
                "{0} does not run; ask for a value, like \"{0} was above 5 today\"",
                device.id
            );
            return Err(self.words.error_at(start, problem));
        };
        // "Has been open for 5m" is about the present.
        if is_perfect && !is_about_a_run && !was_not && self.words.peek(0) == "for" {
            return Ok(Some(state));
        }
        if self.within == Within::Callers {
            let problem = "no output brings the past about; put this in only_while";
            return Err(self.words.error_at(start, problem));
        }
        let period = if did_not_run
            && self
                .words
                .take(&["for", "in the last", "in the past", "in"])
        {
            Some(self.span()?)
        } else {
            self.period()?
        };
        let Some(period) = period else {
            let wanted = "when, like \"today\" or \"within 2h\"";
            return Err(self.words.expected(wanted, &["today", "within"]));
        };
        let question = self.question(state, period, start)?;
        Ok(Some(if did_not_run || was_not {
            Condition::Not(question.into())
        } else {
            question
        }))
    }

    /// Makes a question about the past of `state`, which began at the word `start`, if a period comes next.
    pub(super) fn with_any_period(&mut self, state: Condition, start: usize) -> Parsed {
        if self.within == Within::Ambiguous && self.words.peek(0) == "within" {
            let problem =
                "write \"for at most\" for a time limit, or use \"was\" to ask about the past";
            return Err(self.words.error(problem));
        }
        if self.within != Within::Callers
            && let Some(period) = self.period()?
        {
            return self.question(state, period, start);
        }
        Ok(state)
    }

    fn period(&mut self) -> Result<Option<Period>, WordError> {
        if self.words.take(&["today"]) {
            Ok(Some(Period::Today))
        } else if self.words.take(&WITHIN) {
            self.span().map(Some)
        } else {
            Ok(None)
        }
    }

    fn span(&mut self) -> Result<Period, WordError> {
        let span: Duration = match self.words.take_unit_of_time() {
            Some(span) => span,
            None => self.words.take_duration()?,
        };
        Ok(Period::Within(span))
    }

    fn question(&self, state: Condition, period: Period, start: usize) -> Parsed {
        let device_and_fact = match &state {
            Condition::Is(device, Value::On) => Some((*device, Fact::Active)),
            Condition::Is(device, value) => Some((*device, Fact::Is(*value))),
            // This is how a level that is on has been read.
            Condition::Not(inner) => match **inner {
                Condition::Is(device, Value::Number(0.0)) => Some((device, Fact::Active)),
                _ => None,
            },
            Condition::Threshold(threshold) if !threshold.stated => Some((
                threshold.device,
                Fact::Beyond(threshold.relation(), threshold.limit),
            )),
            _ => None,
        };
        let found =
            device_and_fact.and_then(|(index, fact)| Some((self.devices.get(index)?, fact)));
        let Some((device, fact)) = found else {
            let remedy = match state {
                Condition::Compares(_) => "declare a formula sensor, and ask about that",
                Condition::Threshold(_) => "leave out \"until\"",
                _ => "write it like \"door was open within 1h\"",
            };
            let problem = format!("the past is kept of one device and one fixed value; {remedy}");
            return Err(self.words.error_at(start, problem));
        };
        Ok(Condition::Was(Question {
            device: device.index,
            id: device.id.clone(),
            fact,
            period,
            skips_present: false,
        }))
    }
}
