//! Numbers with a unit in an order: "to 19.5 degrees", "half a degree warmer", "5 ml".

use super::lexicon::Meaning::{self, *};
use super::tokens::{Term, Token};
use super::vocabulary::Vocabulary;
use crate::devices::{Device, Quantity, Unit, tidy};

/// A number with its unit, and the words beside it that say what it is for.
#[derive(Clone, Copy)]
pub struct Measured {
    pub number: f64,
    /// [`Unit::UNKNOWN`] stands for degrees of whichever scale the device has.
    pub unit: Unit,
    /// The meaning of the word before it, like the "to" of "to 19 degrees".
    pub after: Option<Meaning>,
}

impl Measured {
    /// Whether it is something to be given out, like "5 ml".
    pub fn is_a_dose(self) -> bool {
        matches!(self.unit.quantity, Quantity::Volume | Quantity::Mass)
    }

    /// `number`, which is in this unit, in the unit of the device's setpoint.
    pub fn for_setpoint(self, number: f64, device: &Device) -> Option<f64> {
        let own = Unit::named(&device.unit);
        if self.unit == Unit::UNKNOWN {
            return device.is_temperature().then_some(number);
        }
        let is_convertible = self.unit.converts_to(own);
        is_convertible.then(|| self.unit.convert(number, own))
    }

    /// The dose as `set` takes it, in the output's own unit if it has one.
    pub fn as_dose(self, device: &Device) -> String {
        let usual = if self.unit.quantity == Quantity::Mass {
            "g"
        } else {
            "L"
        };
        let own = device.dosing.as_ref().map(|dosing| dosing.unit.as_str());
        let unit = own
            .filter(|own| self.unit.converts_to(Unit::named(own)))
            .unwrap_or(usual);
        let number = self.unit.convert(self.number, Unit::named(unit));
        format!("{} {unit}", tidy(number))
    }
}

impl Vocabulary {
    fn unit_of(&self, term: &Term) -> Option<Unit> {
        let mut lines = self.lexicon.relations("measure");
        let line = lines.find(|line| line.words.contains(&term.text))?;
        Some(Unit::named(line.subjects.first()?))
    }

    /// Takes the first number with a unit out of `tokens`, along with the small words that belong to it.
    pub(super) fn take_measure(&self, tokens: &[Token]) -> Option<(Measured, Vec<Token>)> {
        let unit_at = |place: usize| self.unit_of(tokens.get(place)?.term()?);
        let (first, length, number) = (1..tokens.len()).find_map(|place| {
            let (length, number) = match tokens.get(..place)? {
                [.., Token::Word(Fraction(part)), Token::Word(A)] => (2, *part),
                [.., Token::Word(Number(number) | Fraction(number))] => (1, *number),
                [.., Token::Word(A)] => (1, 1.0),
                _ => return None,
            };
            unit_at(place).map(|_| (place, length, number))
        })?;
        // Of "degrees Celsius", the last word says the most.
        let last = (first..).take_while(|it| unit_at(*it).is_some()).last()?;
        let (before, rest) = (tokens.get(..first - length)?, tokens.get(last + 1..)?);
        let after = before.last().and_then(Token::meaning);
        let is_its_own = matches!(after, Some(To | At | By | In | For));
        let before = before.get(..before.len() - usize::from(is_its_own))?;
        let rest = rest.strip_prefix(&[Token::Word(Of)]).unwrap_or(rest);
        let measured = Measured {
            number,
            unit: unit_at(last)?,
            after,
        };
        Some((measured, [before, rest].concat()))
    }
}
