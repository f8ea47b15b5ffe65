//! The grammar of one order. Every token must find a place in it, so a word that nobody foresaw switches nothing.
//!
//! ```text
//! order = [opener] { state | amount | duration | target }      turn the fan up to 40% for an hour
//! ```

use std::time::Duration;

use super::lexicon::Meaning::{self, *};
use super::measures::Measured;
use super::tokens::Token::{self, Percentage, RawPin, Span, Word};
use super::tokens::{Term, has};
use super::vocabulary::{AKIN, HEAD, OWN, PURPOSE, Vocabulary, WordRoles};

/// The level that an order gives.
#[derive(Clone, Copy, PartialEq)]
pub struct Amount {
    pub number: f64,
    /// It came with "percent", or is a word like "half".
    pub is_share: bool,
    /// It came with "to" or "at", so it is not a step up or down.
    pub is_goal: bool,
}

/// The size of a step, where the words give one.
#[derive(Clone, Copy, PartialEq)]
pub enum StepSize {
    By(f64),
    /// "By half": a share of the present value.
    Share(f64),
}

/// The words that say which devices are meant.
#[derive(Clone, Default)]
pub struct TargetWords {
    pub terms: Vec<Term>,
    /// Any of `It`, `Them`, `All`, `Everything`, `Here`, `Light` and `Warmth`.
    pub marks: Vec<Meaning>,
    /// The first term is a verb: "water the beans".
    pub by_purpose: bool,
    /// The words may name what is to be given out: "5 ml of calcium".
    pub is_dosed: bool,
    pub pin: Option<String>,
}

/// The parts of one order, before any device is looked up.
#[derive(Clone, Default)]
pub struct ParsedOrder {
    /// The verb. One that is a device's purpose counts as `Start`.
    pub opener: Option<Meaning>,
    /// Words like "on", "up" and "open".
    pub states: Vec<Meaning>,
    pub amount: Option<Amount>,
    /// The size of a step up or down.
    pub step: Option<StepSize>,
    /// A number with a unit, like "19 degrees" or "5 ml".
    pub measured: Option<Measured>,
    pub hold: Option<Duration>,
    /// How long a ramp to the value takes.
    pub over: Option<Duration>,
    pub target: TargetWords,
}

impl ParsedOrder {
    /// Whether it says what to do, and not only to what.
    pub fn has_value(&self) -> bool {
        !self.states.is_empty() || self.has_number() || self.hold.is_some() || self.is_implied()
    }

    /// Whether it gives a level, a setpoint or a dose.
    pub fn has_number(&self) -> bool {
        self.amount.is_some() || self.measured.is_some()
    }

    /// An order with just the level, the step and the times that `tokens` give. `None` if a number has no place in it.
    pub fn numbers_of(tokens: &[Token]) -> Option<Self> {
        let mut order = Self::default();
        // With a state, a number that stands alone is no level.
        order.states.push(On);
        for place in 0..tokens.len() {
            let (before, rest) = tokens.split_at_checked(place)?;
            let token = rest.first()?;
            let is_unmarked = token.is_span() && !before.last()?.is(&[For, Across]);
            if token.is_quantity() || token.is(&[Maximum, Minimum]) {
                fill(&mut order, before, rest).filter(|()| !is_unmarked)?;
            }
        }
        order.target.terms.is_empty().then_some(order)
    }

    /// Whether it only hints at what to do, like "I need some light" or "enough water". That is often the reason for
    /// another order.
    pub fn is_implied(&self) -> bool {
        self.opener == Some(Enough)
            || self.opener == Some(Want) && self.states.is_empty() && !self.has_number()
    }
}

/// Whether the tokens give a time or a condition. "At 6" is a time of day, and "at 60" a level.
pub fn is_for_later(tokens: &[Token]) -> bool {
    // With nothing else to give a value, the 20 of "fan at 20" has to.
    let has_value = has(
        tokens,
        &[On, Off, Start, Stop, Open, Close, Lock, Unlock, To],
    );
    let last_hour = if has_value { 24.0 } else { 12.0 };
    let is_time = |rest: &[Token]| match rest {
        [Word(By), Word(Number(_)), ..] => !has(tokens, &[Up, Down, More, Less]),
        [Word(Later), ..] | [Word(In | Every), Span(_) | Word(Number(_) | Unit(_)), ..] => true,
        [Word(Every), next, ..] => next.term().is_none_or(|term| !term.known),
        [Word(At), Word(Number(number)), ..] => *number <= last_hour || *number > 100.0,
        [Word(At), next @ Token::Term(_), ..] => next.is_quantity(),
        _ => false,
    };
    (0..tokens.len())
        .filter_map(|place| tokens.get(place..))
        .any(is_time)
}

impl Vocabulary {
    /// Parses one clause as an order. `None` if any token has no place in it.
    pub(super) fn order(&self, tokens: &[Token]) -> Option<ParsedOrder> {
        if has(tokens, &[Pause]) {
            return self.pause(tokens);
        }
        if let Some((measured, rest)) = self.take_measure(tokens) {
            return self.measured_order(measured, &rest);
        }
        let mut order = ParsedOrder::default();
        let body = match tokens {
            // "Give the beans some water" is "water the beans".
            [Word(Give), object @ .., Token::Term(noun)]
                if self.does(noun, PURPOSE)
                    && !self.does(noun, HEAD)
                    && object.iter().any(|token| token.term().is_some()) =>
            {
                let order = self.order(
                    &[
                        &[Token::Term(noun.clone())],
                        object
                            .strip_suffix(&[Word(Of)])
                            .or(object.strip_suffix(&[Word(A)]))
                            .unwrap_or(object),
                    ]
                    .concat(),
                );
                return order.filter(|order| order.target.by_purpose);
            }

            // "Get the fan going" is an order, and "get the fan's speed" is not.
            [Word(Show), Word(Want), body @ ..] | [Word(Give), body @ ..] => {
                let order = self.order(&[&[Word(Want)], body].concat())?;
                return (!order.is_implied() || order.hold.is_some()).then_some(order);
            }
            // "With the fan on, it's loud."
            [Word(In), ..] => return None,
            // "Thanks for the heater on", "one second heater off".
            [Word(For), next, ..] if !next.is_span() => return None,
            [Span(_), next, ..] if !next.is(&[Of]) => return None,
            [
                Word(opener @ (Verb | Move | Want | Enough | Keep)),
                body @ ..,
            ] => {
                order.opener = Some(*opener);
                body
            }
            // "Stop by the pump", "close to the heater".
            [
                Word(Start | Stop | Open | Close | Lock | Press),
                Word(In | To | At),
                Word(The) | Token::Term(_),
                ..,
            ] => {
                return None;
            }
            [
                Word(
                    opener @ (Power | Start | Stop | Open | Close | Lock | Unlock | Press | Toggle),
                ),
                body @ ..,
            ] => {
                order.opener = Some(*opener);
                order.states.push(*opener);
                body
            }
            [Token::Term(verb), body @ ..] if self.is_purpose(verb, body) => {
                order.opener = Some(Start);
                order.target.by_purpose = true;
                order.states.push(Start);
                tokens
            }
            _ => tokens,
        };
        for place in 0..body.len() {
            let (before, rest) = body.split_at_checked(place)?;
            fill(&mut order, before, rest)?;
        }
        self.read_here(&mut order.target);
        // "The pump shut off" and "the lights out" report something.
        let reports = order.opener.is_none()
            && tokens.first()?.is(&[The, It, Them])
            && order.states.iter().any(|state| !matches!(state, On | Off))
            && !has(body, &[Vague, More, Less]);
        // "I need a heater" is shopping, and "I need the pump's state" a question.
        let is_a_wish = order.is_implied()
            && (has(body, &[State, Is]) || order.hold.is_none() && has(body, &[A, Aspect]));
        (!reports && !is_a_wish).then_some(order)
    }

    /// Reads an order from which `measured` has been taken.
    fn measured_order(&self, measured: Measured, rest: &[Token]) -> Option<ParsedOrder> {
        let is_a_verb = |term: &Term| self.lexicon.is_listed("dosing", &term.text);
        let mut order = match rest {
            // "Give the beans 20 litres of water."
            [Token::Word(Give), body @ ..] if measured.is_a_dose() => self
                .order(rest)
                .or_else(|| self.order(&[&[Token::Word(Verb)], body].concat())),
            [Token::Term(verb), body @ ..] if measured.is_a_dose() && is_a_verb(verb) => {
                let body = if verb.known { rest } else { body };
                self.order(&[&[Token::Word(Verb)], body].concat())
            }
            _ => self.order(rest),
        }?;
        // "Above 25 degrees" is a condition, and "water them with 20 litres" is none.
        let is_a_bound = matches!(measured.after, Some(In | For)) && !measured.is_a_dose();
        // "Take a 5 ml dose."
        if is_a_bound
            || measured.is_a_dose() && order.opener == Some(Move)
            || order.amount.is_some()
            || order.step.is_some()
            || order.measured.is_some()
        {
            return None;
        }
        order.measured = Some(measured);
        order.target.is_dosed = measured.is_a_dose();
        Some(order)
    }

    /// Takes the "room" of "the room light" and "brighten this room" for "here", though some device is in a living room.
    pub(super) fn read_here(&self, target: &mut TargetWords) {
        let keys: Vec<&str> = target.terms.iter().map(|term| term.key.as_str()).collect();
        let is_a_name = !self.called(&keys.join(" "), false).is_empty();
        let is_here = |term: &Term| {
            self.is_among("here", term) && !self.is_area(std::slice::from_ref(&term.key))
        };
        let is_plain = |term: &Term| is_here(term) || self.does(term, HEAD | AKIN);
        if !is_a_name
            && !target.by_purpose
            && target.terms.iter().any(is_here)
            && target.terms.iter().all(is_plain)
        {
            target.terms.retain(|term| !is_here(term));
            target.marks.push(Here);
        }
    }

    /// Whether `term` has one of the `wanted` roles for any device.
    pub(super) fn does(&self, term: &Term, wanted: WordRoles) -> bool {
        self.having(&term.key)
            .iter()
            .any(|(_, roles)| roles & wanted != 0)
    }

    /// Whether `verb`, at the start of a clause, tells some device to do its job.
    fn is_purpose(&self, verb: &Term, body: &[Token]) -> bool {
        let lexicon = &self.lexicon;
        let is_bare = lexicon.key(&verb.text) == verb.key
            && !lexicon.is_plural(&verb.text)
            && !verb.text.contains('\'');
        let does = |wanted| self.does(verb, wanted);
        let has_object = body
            .iter()
            .any(|token| token.term().is_some() || token.is(&[It, Them, Here, Everything]));
        let has_value = body
            .iter()
            .any(|token| token.is(&[On, Off, Out, Open, Close, Start, Stop, Lock, Unlock]));
        is_bare
            && match body {
                [Word(The | Them | All), ..] => {
                    does(PURPOSE) || does(HEAD | AKIN) && !has(body, &[Up, Down])
                }
                [Word(It | Up | Down | Everything), ..] => does(PURPOSE) && has_object,
                // "Feed fish", but not "water level" or "light hall off".
                [Token::Term(object), ..] => {
                    let names_both = |(device, roles): &(usize, WordRoles)| {
                        roles & OWN != 0 && self.roles(&object.key, *device) & OWN != 0
                    };
                    let has_amount = body
                        .iter()
                        .any(|token| token.is_quantity() && !matches!(token, Span(_)));
                    does(PURPOSE)
                        && !has_value
                        && !has_amount
                        && !self.having(&verb.key).iter().any(names_both)
                        && (object.known
                            || lexicon.is_listed("anywhere", &object.text)
                            || self.is_among("place", object))
                }
                _ => false,
            }
    }
}

/// Finds a place in `order` for the first token of `rest`.
fn fill(order: &mut ParsedOrder, before: &[Token], rest: &[Token]) -> Option<()> {
    let is_a_number = rest
        .first()
        .is_some_and(|next| next.is_quantity() && !next.is_span());
    // "To level two" is a goal.
    let last = before
        .iter()
        .rfind(|token| !(token.is(&[The, A]) || is_a_number && token.is(&[Aspect])));
    let follows = |meanings: &[Meaning]| last.is_some_and(|last| last.is(meanings));
    let follows_verb = order.target.by_purpose && before.len() == 1;
    let follows_name = before
        .last()
        .is_some_and(|last| last.term().is_some() || matches!(last, RawPin(_)))
        && !follows_verb;
    // "Make sure that the door is locked."
    let describes = matches!(order.opener, Some(Want | Keep));
    let has_state = !order.states.is_empty();
    // "Up 20%", "by 20" and "20% more" are steps. In "dim it 20%" nobody knows.
    let is_a_step = follows(&[By])
        || !follows(&[To, At])
            && (before.len() > 1 && follows(&[Up, Down])
                || rest
                    .get(1)
                    .is_some_and(|next| next.is(&[Up, Down, More, Less])));
    let size = match rest {
        [Word(Fraction(part)), ..] if follows(&[By]) => Some(StepSize::Share(*part)),
        [Percentage(size) | Word(Number(size)), ..] if is_a_step && *size != 100.0 => {
            Some(StepSize::By(*size))
        }
        _ => None,
    };
    if let Some(size) = size {
        return order.step.replace(size).is_none().then_some(());
    }
    let mut amount = |number: f64, is_share| {
        order
            .amount
            .replace(Amount {
                number,
                is_share,
                is_goal: follows(&[To, At]),
            })
            .is_none()
            .then_some(())
    };
    match rest {
        [Percentage(_) | Word(Number(_) | Fraction(_)), ..] if follows(&[In, For, Of]) => {
            return None;
        }
        [Percentage(number), ..] => amount(*number, true)?,
        [Word(Fraction(part)), ..] => amount((part * 100.0).round(), true)?,
        [Word(Maximum), ..] => amount(100.0, true)?,
        [Word(Minimum), ..] => amount(1.0, true)?,
        // "To 30 degrees" is no level.
        [Word(Number(_)), Token::Term(_), ..] => return None,
        [Word(Number(number)), ..] if follows(&[To, At]) => amount(*number, false)?,
        // The 2 of "fan 2 on" and "start fan 2" may be a name.
        [Word(Number(number))] | [Word(Number(number)), Word(For), ..]
            if !has_state && !before.is_empty() =>
        {
            amount(*number, false)?
        }
        [Span(span), ..] if follows(&[Across]) => {
            order.over.replace(*span).is_none().then_some(())?
        }
        [Span(_), ..] if before.last() == Some(&Word(The)) && !follows(&[For]) => return None,
        [Span(span), ..] if !follows(&[In, At, To]) => {
            order.hold.replace(*span).is_none().then_some(())?
        }
        [Token::Term(term), ..] => order.target.terms.push(term.after(before)),
        [RawPin(pin), ..] => order
            .target
            .pin
            .replace(pin.clone())
            .is_none()
            .then_some(())?,
        [Word(Every), ..] => order.target.marks.push(All),
        [
            Word(mark @ (It | Them | All | Everything | Here | Light | Warmth)),
            ..,
        ] => order.target.marks.push(*mark),
        // "The lamp on the desk", "the LED on pin 13".
        [Word(On), Word(The) | RawPin(_), ..] if follows_name => {}
        [Word(Off | Out | Up | Down), Word(The | Of), ..] if follows_name => return None,
        [
            Word(
                state @ (On | Off | Out | Up | Down | Fully | Low | Vague | Partly | More | Less
                | Open | Close | Start | Stop | Lock | Unlock),
            ),
            ..,
        ] => order.states.push(*state),
        [Word(The | Aspect), ..] | [Word(A), _, ..] => {}
        [Word(For), next, ..] if !next.is(&[A]) => {}
        [Word(To | At | Of | In | By | Across), _, ..] => {}
        [Word(State | Is), _, ..] | [Word(Past), Word(On | Off | Up | Down), ..] if describes => {}
        _ => return None,
    }
    Some(())
}
