//! The words of a condition, before any device is looked up: "the soil is below 30", "it gets cold", "the door opens".

use std::time::Duration;

use super::Reader;
use crate::devices::units::Unit as Measure;
use crate::language::lexicon::Meaning::{self, *};
use crate::language::tokens::Token::{self, Percentage, Span, Word};
use crate::language::tokens::{Term, has};
use crate::language::vocabulary::{AREA, PURPOSE};
use crate::language::when::TimeWords;
use crate::language::words::Typo;

/// The unit of a number that came with "degrees" and no more.
pub const DEGREES: &str = "°";

/// One comparison, or one state.
#[derive(Default)]
pub struct TestWords {
    /// What it is about. There is nothing in "it's below 5".
    pub subject: Vec<Term>,
    /// A word like "cold", which gives a side and points to a sensor.
    pub adjective: Option<Term>,
    /// Whether the value is to be below a limit, or above it.
    pub below: Option<bool>,
    pub or_equal: bool,
    pub number: Option<f64>,
    /// Empty if the number came with none.
    pub unit: String,
    /// The number after "until".
    pub release: Option<f64>,
    /// A word like "on" or "open".
    pub state: Option<Meaning>,
    pub is_negated: bool,
    pub has_verb: bool,
    /// The verb is one like "gets" or "opens", and not "is".
    pub is_change: bool,
    pub lasting: Option<Duration>,
    /// It follows an "or".
    pub is_alternative: bool,
}

impl TestWords {
    pub fn compares(&self) -> bool {
        self.below.is_some() || self.number.is_some()
    }
}

/// All that follows a "when" or an "unless".
#[derive(Default)]
pub struct ConditionWords<'a> {
    pub tests: Vec<TestWords>,
    /// The same words, if they are also a condition in the exact syntax.
    pub exact: Option<&'a str>,
}

/// The number that `tokens` begin with: its count of tokens, its value, and its unit if that has a meaning.
pub fn number_in(tokens: &[Token]) -> Option<(usize, f64, &'static str)> {
    let (number, rest) = match tokens {
        [Word(Minus), rest @ ..] => {
            let (length, number, unit) = number_in(rest)?;
            return Some((length + 1, -number, unit));
        }
        [Percentage(number), ..] => return Some((1, *number, "%")),
        [Word(Fraction(part)), ..] => return Some((1, (part * 100.0).round(), "%")),
        [Word(Freezing), ..] => return Some((1, 0.0, "°C")),
        [Word(Number(number)), rest @ ..] => (*number, rest),
        // "Below 6.30" was taken for a time of day.
        [Word(Clock(minutes)), rest @ ..] => {
            (f64::from(minutes / 60 * 100 + minutes % 60) / 100.0, rest)
        }
        _ => return None,
    };
    Some(match rest {
        [Word(Degrees), Word(Celsius), ..] => (3, number, "°C"),
        [Word(Degrees), Word(Fahrenheit), ..] => (3, number, "°F"),
        [Word(Degrees), ..] => (2, number, DEGREES),
        _ => (1, number, ""),
    })
}

impl<'a> Reader<'_, 'a> {
    /// Reads the condition that begins at `start`, and returns it with the place of the token after it. It has to end by
    /// `limit`. Its times are added to `time`. `has_order` is true if the order came before it.
    pub(super) fn condition(
        &self,
        start: usize,
        limit: usize,
        has_order: bool,
        time: &mut TimeWords,
    ) -> Option<(usize, ConditionWords<'a>)> {
        let (mut tests, mut end, mut times) = (Vec::new(), start, time.clone());
        let (mut next, mut has_time) = (start, false);
        while let Some(rest) = self.tokens.get(next..limit) {
            let is_alternative = next > start && self.tokens.get(end) == Some(&Word(Or));
            // "It's night", "it is between 6 and 8".
            let opening = rest
                .iter()
                .take_while(|it| it.is(&[Subject, It, Is, Becomes, A]));
            let opening = opening.count();
            let mut with_this = times.clone();
            let of_time = with_this.take(rest.get(opening..)?, false);
            if let Some((length, test)) = self.test(next, limit) {
                end = next + length;
                tests.push(TestWords {
                    is_alternative,
                    ..test
                });
            } else if let Some(length) = of_time.filter(|_| !is_alternative) {
                (end, times, has_time) = (next + opening + length, with_this, true);
            } else {
                break;
            }
            match self.rest(end) {
                [Word(And | Or), Word(When | If), ..] => next = end + 2,
                [Word(And | Or), ..] => next = end + 1,
                _ => break,
            }
        }

        // The exact syntax can say more than is read here, like arithmetic and the past.
        let is_past_it = |token: &Token| {
            token.is(&[Then, Unless, Else, Cooldown, Polite])
                || matches!(token, Token::End { .. })
                || !has_order && token.is(&[Verb, Start, Stop, Tell, Alert])
        };
        let clause = self.tokens.get(start..limit)?;
        let mut longest = start + clause.iter().take_while(|it| !is_past_it(it)).count();
        let is_exact = |last: usize| {
            let written = self.finer.written(self.sentence.text, start..last);
            let is_one = self.sentence.automations.is_exact_condition(written);
            is_one.then_some(written)
        };
        let mut exact = is_exact(longest);
        if exact.is_none()
            && let Some(comma) = clause.iter().position(|token| *token == Token::Comma)
        {
            longest = start + comma;
            exact = is_exact(longest);
        }
        let is_all_read = self
            .tokens
            .get(end..longest)
            .is_some_and(|left| left.iter().all(Token::is_padding));
        if exact.is_some() && longest > end && !is_all_read {
            let tests = Vec::new();
            return Some((longest, ConditionWords { tests, exact }));
        }
        *time = times;
        let exact = exact.filter(|_| is_all_read && !has_time);
        (end > start).then_some((end, ConditionWords { tests, exact }))
    }

    /// Reads the test that begins at `start`, and returns its length too.
    pub(super) fn test(&self, start: usize, limit: usize) -> Option<(usize, TestWords)> {
        let lexicon = &self.sentence.vocabulary.lexicon;
        let mut test = TestWords::default();
        let mut place = start;
        while let Some(rest @ [token, after @ ..]) = self.tokens.get(place..limit) {
            let is_open = test.below.is_none() && test.state.is_none();
            let is_in_subject = !test.has_verb && is_open;
            if let Some((length, number, unit)) = number_in(rest) {
                test.below = test.below.or((*token == Word(Freezing)).then_some(true));
                (test.number, test.unit) = (Some(number), unit.into());
                place += length;
                break;
            }
            // "The night light" and "the high tank" are names.
            let leads_noun =
                is_in_subject && after.first().is_some_and(|next| next.term().is_some());
            let term = token
                .term()
                .cloned()
                .or_else(|| self.hidden_name(place).filter(|_| leads_noun));
            // "Colder" is also an order's word for a step, which may have several meanings.
            let term = term.or_else(|| {
                let at = self.finer.words_before(place)?;
                let word = self.finer.words.get(at)?;
                let own = self.finer.tokens_of(at..at + 1);
                let is_felt = lexicon.is_listed("scant", word) || lexicon.is_listed("ample", word);
                is_felt.then(|| {
                    place = own.end.saturating_sub(1).max(place);
                    self.sentence.vocabulary.term(word, false)
                })
            });
            let next = self.tokens.get(place + 1);
            let next_is = |meanings: &[Meaning]| next.is_some_and(|next| next.is(meanings));
            // "Room" is no typo of "roof".
            let term = term.map(|term| match term.typo {
                Typo::Doubtful => self.sentence.vocabulary.term(&term.text, false),
                _ => term,
            });
            let mut is_complete = false;
            match (term, token) {
                (Some(term), _) => {
                    let is_scant = lexicon.is_listed("scant", &term.text);
                    if (is_scant || lexicon.is_listed("ample", &term.text))
                        && !(leads_noun && term.known)
                    {
                        (test.below, test.adjective) = (Some(is_scant), Some(term));
                        is_complete = !next_is(&[Than, Above, Below]);
                    } else if is_in_subject {
                        test.subject.push(term);
                    } else if test.subject.is_empty() {
                        // "There's motion", "someone opens the back door".
                        place += self.take_name(place, limit, &mut test.subject);
                        break;
                    } else {
                        break;
                    }
                }
                (_, Word(Is | Claim)) => test.has_verb = true,
                // "Has been open", "is detected".
                (_, Word(Past)) if test.has_verb => {}
                (_, Word(verb @ (Becomes | Reaches))) => {
                    (test.has_verb, test.is_change) = (true, true);
                    test.or_equal |= *verb == Reaches;
                }
                (_, Word(Not)) => test.is_negated = true,
                (_, Word(side @ (Above | Below | Up | Down))) => {
                    test.below = Some(matches!(side, Below | Down));
                    // "Drops to 5" is true at 5.
                    test.or_equal |= next_is(&[To]);
                }
                (_, Word(side @ (Low | High))) => {
                    test.below = Some(*side == Low);
                    is_complete = true;
                }
                (_, Word(On)) if is_in_subject && next_is(&[The]) => {}
                (
                    _,
                    Word(state @ (On | Off | Out | Open | Close | Lock | Unlock | Start | Stop)),
                ) if is_open => {
                    test.state = Some(*state);
                    is_complete = !test.subject.is_empty() || !next_is(&[The]);
                }
                (
                    _,
                    Word(
                        The | A | It | Them | Subject | Here | Of | In | Aspect | Light | Vague
                        | State | To | At | Than | So | Fully,
                    ),
                ) => {}
                _ => break,
            }
            place += 1;
            if is_complete {
                break;
            }
        }
        // In "the pump starts" and "it's raining" the verb or the name is all there is.
        let ends_with_verb = self.tokens.get(place.checked_sub(1)?) == Some(&Word(Becomes));
        let ends_with_name = self
            .tokens
            .get(place - 1)
            .is_some_and(|last| last.term().is_some());
        if !test.compares() && test.state.is_none() {
            let is_enough = !test.subject.is_empty() && (ends_with_verb || ends_with_name);
            test.state = Some(is_enough.then_some(On)?);
            test.has_verb |= has(self.tokens.get(start..place)?, &[It]);
        }
        let end = self.take_details(place, limit, &mut test);
        Some((end - start, test))
    }

    /// The word of a device's name that a finer meaning has hidden at `place`.
    pub(super) fn hidden_name(&self, place: usize) -> Option<Term> {
        match self.finer.plain(place..place + 1).as_slice() {
            [Token::Term(term)] if term.known => Some(term.clone()),
            _ => None,
        }
    }

    /// Adds to `subject` the terms from `start` on that one device has all of, and returns their count. The first is
    /// taken in any case.
    fn take_name(&self, start: usize, limit: usize, subject: &mut Vec<Term>) -> usize {
        let vocabulary = self.sentence.vocabulary;
        let tokens = self.tokens.get(start..limit).unwrap_or_default();
        let mut owners: Vec<usize> = Vec::new();
        let mut count = 0;
        for term in tokens.iter().map_while(Token::term) {
            if count == 0 {
                owners.extend(
                    vocabulary
                        .having(&term.key)
                        .iter()
                        .map(|(device, _)| *device),
                );
            }
            owners.retain(|device| vocabulary.roles(&term.key, *device) & !PURPOSE != 0);
            if count > 0 && owners.is_empty() {
                break;
            }
            subject.push(term.clone());
            count += 1;
        }
        count
    }

    /// Takes what may follow a test: a unit, a place, how long it has lasted, and where it ends. Returns the place
    /// after those.
    fn take_details(&self, mut place: usize, limit: usize, test: &mut TestWords) -> usize {
        let (vocabulary, devices) = (self.sentence.vocabulary, self.sentence.devices);
        let is_of_a_sensor = |term: &Term, wanted| {
            vocabulary.having(&term.key).iter().any(|(index, roles)| {
                roles & wanted != 0 && devices.get(*index).is_some_and(|it| !it.kind.is_settable())
            })
        };
        while let Some(rest) = self.tokens.get(place..limit) {
            // A name that goes on, or that is followed by a value, begins the order.
            let stands_alone = rest.get(1).is_none_or(|next| {
                next.is_padding()
                    || next.is(&[
                        Then, And, Or, Verb, Start, Stop, Unless, Until, Tell, Alert, For,
                    ])
            });
            let lacks_unit = test.number.is_some() && matches!(test.unit.as_str(), "" | DEGREES);
            place += match rest {
                [Token::Term(unit), ..]
                    if lacks_unit && Measure::named(&unit.text) != Measure::UNKNOWN =>
                {
                    test.unit = unit.text.clone();
                    1
                }
                [Token::Term(term), ..]
                    if is_of_a_sensor(term, AREA)
                        && lacks_unit
                        && devices
                            .iter()
                            .any(|it| it.unit.eq_ignore_ascii_case(&term.text))
                        || is_of_a_sensor(term, !0) && stands_alone && test.subject.is_empty() =>
                {
                    test.subject.push(term.clone());
                    1
                }
                [Word(In), Word(The), Token::Term(_), ..] => {
                    2 + self.take_name(place + 2, limit, &mut test.subject)
                }
                [Word(Here), ..] => 1,
                // "Less than 10% full".
                [Word(High), ..] if test.unit == "%" => 1,
                [Word(For), Span(span), ..] | [Word(For), Word(Above), Span(span), ..] => {
                    test.lasting = Some(*span);
                    2 + usize::from(has(rest.get(..2).unwrap_or_default(), &[Above]))
                }
                [Word(Until), end @ ..] if test.number.is_some() => {
                    let is_small = |it: &&Token| {
                        it.is(&[
                            Subject, It, Is, Becomes, Reaches, At, To, Above, Below, Up, Down,
                        ])
                    };
                    let opening = end.iter().take_while(is_small).count();
                    let Some((length, number, _)) = end.get(opening..).and_then(number_in) else {
                        break;
                    };
                    test.release = Some(number);
                    1 + opening + length
                }
                _ => break,
            };
        }
        place
    }
}
