//! Steps up and down from the present value: "darker", "a bit more", "two degrees warmer".

use std::time::Duration;

use super::lexicon::Meaning::*;
use super::order::{ParsedOrder, StepSize};
use super::sentence::Sentence;
use super::tokens::{Token, has};
use super::value::ValueGap;
use crate::devices::{Device, Nature, Range, Value};

/// The points that a level moves by if the words give no size. "A bit" is half of it.
const LEVEL_STEP: f64 = 20.0;
/// A larger number of degrees with no "by", as in "turn up the heating 22 degrees", may be meant as the goal.
const MOST_DEGREES: f64 = 5.0;
/// A number that is no temperature moves by this share of its range.
const SHARE_OF_RANGE: f64 = 0.05;

impl Sentence<'_> {
    /// Whether the order steps up. `None` if it is no step.
    pub(super) fn steps_up(&self, order: &ParsedOrder, device: &Device) -> Option<bool> {
        let says = |state| order.states.contains(&state);
        let opens = matches!(
            self.vocabulary.nature(device),
            Nature::Cover | Nature::Valve
        );
        let is_partial = says(Vague) || says(More) || says(Less) || order.step.is_some();
        let has_goal = order.amount.is_some()
            || order
                .measured
                .is_some_and(|it| it.is_a_dose() || matches!(it.after, Some(To | At)));
        // "Blind up" is all the way, and "less cold" is not down.
        if has_goal || self.is_twice_less() || order.over.is_some() || opens && !is_partial {
            return None;
        }
        let mut direction = None;
        for state in &order.states {
            match state {
                // The "bump" of "bump it down" goes up only by itself.
                Up | Down if direction != Some(false) => direction = Some(*state == Up),
                Open | Close if opens => direction = Some(*state == Open),
                // "On brighter" is just "on" for a light that is off.
                On if says(Up) && self.value_of(device).is_some_and(|it| it.level() > 0) => {}
                // "Cut the fan down."
                Stop if says(Down) && device.kind.is_percent() => {}
                Down | Vague | More | Less => {}
                _ => return None,
            }
        }
        // With nothing else, "a bit more" goes on with the step before.
        let is_bare = order.target.terms.is_empty() && !order.target.marks.contains(&Light);
        let goes_on_down = is_bare && self.follows_step_down;
        match direction {
            Some(true) => Some(!says(Less)),
            Some(false) => (!says(Less)).then_some(false),
            None if says(Less) => (!goes_on_down).then_some(false),
            None => says(More).then_some(!goes_on_down),
        }
    }

    /// Whether "more" or "less" stands beside a word that itself means less, as in "less dark".
    pub(super) fn is_twice_less(&self) -> bool {
        let is_scant = |token: &Token| {
            token
                .term()
                .is_some_and(|it| self.vocabulary.is_among("scant", it))
        };
        has(&self.tokens, &[More, Less]) && self.tokens.iter().any(is_scant)
            || has(&self.tokens, &[Less]) && has(&self.tokens, &[Down])
    }

    /// The value that a step of the order leads to.
    pub(super) fn stepped(
        &self,
        order: &ParsedOrder,
        device: &Device,
        is_up: bool,
    ) -> Result<String, ValueGap> {
        if !device.kind.is_numeric() {
            let is_light = device.kind.is_toggle() && self.vocabulary.is_light(device);
            return match (is_light, is_up) {
                (true, true) => Ok("on".into()),
                (true, false) => Err(ValueGap::NoLevels),
                _ => Err(ValueGap::Unfit),
            };
        }
        let is_slight = order.states.contains(&Vague);
        let usual = usual_step(device) * if is_slight { 0.5 } else { 1.0 };
        let given = match order.measured {
            Some(measured) => {
                let own = |number| measured.for_setpoint(number, device);
                let size = own(measured.number).zip(own(0.0));
                let size = size.map(|(size, zero)| size - zero);
                let is_a_size = measured.after == Some(By) || measured.number <= MOST_DEGREES;
                let size = size.filter(|_| is_a_size && device.range().is_some());
                Some(StepSize::By(size.ok_or(ValueGap::Unfit)?))
            }
            None => order.step,
        };
        let present = self.value_of(device).and_then(Value::number);
        let present = present.ok_or(ValueGap::Level)?;
        let size = match given {
            Some(StepSize::By(size)) if size > 0.0 => size,
            Some(StepSize::By(_)) => return Err(ValueGap::Unfit),
            Some(StepSize::Share(share)) => present.abs() * share,
            None => usual,
        };
        let range = device.range().unwrap_or(Range {
            min: 0.0,
            max: 100.0,
            step: Some(1.0),
        });
        let size = size.max(range.grain());
        let mut goal = present + if is_up { size } else { -size };
        // Whoever asks for less light does not want to stand in the dark.
        if device.kind.is_percent() && !is_up && given.is_none() {
            goal = goal.max((present / 2.0).ceil());
        }
        Ok(range.nearest(goal).to_string())
    }

    /// What is left of a timed run, which a step must not turn into one with no end.
    pub(super) fn time_left(&self, device: &Device) -> Option<Duration> {
        let reading = (self.present)(device).filter(|_| device.kind.is_output())?;
        let is_ramping = reading.details.is_some_and(|it| it.target.is_some());
        let is_running = reading.value.is_some_and(|value| value.level() > 0);
        let left = reading.remaining.filter(|_| is_running && !is_ramping)?;
        Some(Duration::from_secs(left.as_secs().max(1)))
    }

    /// Whether "a bit more" after this message means further down.
    pub fn is_a_step_down(&self) -> bool {
        let says = |meanings: &[_]| has(&self.tokens, meanings);
        let is_bare = !says(&[Up, Open, Light]) && self.tokens.iter().all(|it| it.term().is_none());
        says(&[Down, Close, Less]) || self.follows_step_down && says(&[More]) && is_bare
    }
}

fn usual_step(device: &Device) -> f64 {
    match device.range() {
        None => LEVEL_STEP,
        Some(range) if !device.is_temperature() && range.is_bounded() => {
            (range.max - range.min) * SHARE_OF_RANGE
        }
        Some(_) => 1.0,
    }
}
