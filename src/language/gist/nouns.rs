//! Which words of an untidy order say what it is for. Only a verb may be left to the model. Every other word that the
//! grammar does not know goes with the device's, where it has to fit.

use super::model::Sort;
use crate::devices::{Device, Nature};
use crate::language::clause::Clause;
use crate::language::lexicon::Meaning::*;
use crate::language::order::TargetWords;
use crate::language::sentence::Sentence;
use crate::language::tokens::{Term, Token, has};
use crate::language::vocabulary::{AKIN, HEAD};

/// How many unknown verbs an order may have, as in "commence to operate the pump".
const MOST_VERBS: usize = 2;

/// The words of an untidy order that are not for the model.
pub struct Nouns {
    pub target: TargetWords,
    pub sort: Sort,
    /// It names no light, and only says that it is dark or bright.
    pub is_a_complaint: bool,
    /// It names something that opens or locks.
    pub opens: bool,
}

impl Sentence<'_> {
    /// `None` if the clauses name nothing that can be set, or may ask for two things.
    pub(super) fn nouns(&self, clauses: &[&Clause]) -> Option<Nouns> {
        let vocabulary = self.vocabulary;
        // Several clauses have to be about one device: "start the vacuum and clean the floor".
        let is_in_each = |device: &Device| {
            let is_its = |token: &Token| {
                token
                    .term()
                    .is_some_and(|it| vocabulary.stands_for(it, device))
            };
            clauses
                .iter()
                .all(|clause| clause.tokens.iter().any(is_its))
        };
        let is_one_order = clauses
            .iter()
            .skip(1)
            .all(|clause| clause.joint == Some(And));
        if clauses.len() > 1 && !(is_one_order && self.devices.settable().any(is_in_each)) {
            return None;
        }
        let (mut target, mut verbs, mut is_felt) = (TargetWords::default(), 0, false);
        let mut has_lead = false;
        for clause in clauses {
            let tokens = clause.tokens.as_slice();
            let lead = self.lead(tokens);
            has_lead |= lead > 0;
            for (place, token) in tokens.iter().enumerate() {
                match token {
                    Token::Word(mark @ (All | Light | Here)) => target.marks.push(*mark),
                    Token::Word(Every) => target.marks.push(All),
                    Token::RawPin(_) => return None,
                    // "Stop by the pump", "close to the heater".
                    Token::Word(Start | Stop | Open | Close | Lock)
                        if matches!(
                            tokens.get(place + 1..),
                            Some([Token::Word(In | To | At), Token::Word(The), ..])
                        ) && place == 0 =>
                    {
                        return None;
                    }
                    // "Coffee with you."
                    Token::Word(Subject) if place > 0 && tokens.get(place - 1)?.is(&[In, On]) => {
                        return None;
                    }
                    // Neither the "is" of "the pump is on" nor the "sounds" of "stop making sounds" may get lost.
                    Token::Word(Is)
                        if place > 0
                            && (self.starts_as_an_order() || !target.terms.is_empty())
                            && !self.has_listed("passive") =>
                    {
                        return None;
                    }
                    Token::Term(term)
                        if vocabulary.is_among("chatter", term)
                            || place < lead
                                && !term.known
                                && !vocabulary.is_among("place", term) => {}
                    Token::Term(term) if vocabulary.is_among("lighting", term) => is_felt = true,
                    Token::Term(term) if self.is_an_unknown_verb(term, tokens, place) => {
                        verbs += 1;
                        if verbs > MOST_VERBS || vocabulary.may_call_off(term) {
                            return None;
                        }
                    }
                    Token::Term(term) => target.terms.push(term.after(tokens.get(..place)?)),
                    _ => {}
                }
            }
        }
        let is_any = |fits: &dyn Fn(&Term, &Device) -> bool| {
            let is_its = |term: &Term| {
                let mut owners = vocabulary.having(&term.key).iter();
                owners.any(|(index, _)| {
                    let device = self.devices.get(*index);
                    device.is_some_and(|device| device.kind.is_settable() && fits(term, device))
                })
            };
            target.terms.iter().any(is_its)
        };
        let is_named = is_any(&|term, device| vocabulary.stands_for(term, device));
        let is_lit = target.marks.contains(&Light);
        // In "the coffee machine", the machine is spoken of and not its product.
        let is_asked_for = |term: &Term, device: &Device| {
            let mut places = target
                .terms
                .iter()
                .enumerate()
                .filter(|(_, it)| *it == term);
            let is_a_noun = |next: &Term| {
                next.preposition == term.preposition
                    && vocabulary.is_among("padding", next)
                    && vocabulary.stands_for(next, device)
            };
            vocabulary.is_its_product(term, device)
                && places.any(|(place, _)| !target.terms.get(place + 1).is_some_and(is_a_noun))
        };
        let sort = if is_any(&is_asked_for) {
            Sort::Product
        } else if is_any(&|term, it| vocabulary.stands_for(term, it) && vocabulary.is_light(it))
            || !is_named && (is_lit || is_felt)
        {
            Sort::Light
        } else {
            is_named.then_some(Sort::Other)?
        };
        let opens = is_any(&|term, it| {
            vocabulary.stands_for(term, it) && vocabulary.nature(it) != Nature::Plain
        });
        // "Guests coming start the vacuum" may be a condition that lacks its "if", so it starts no pump.
        let roams = || {
            is_any(&|term, it| vocabulary.stands_for(term, it) && vocabulary.is_a("roaming", it))
        };
        // "Make room for the heater" is about something else.
        let noun = target.terms.iter().find(|term| {
            self.devices
                .settable()
                .any(|it| vocabulary.stands_for(term, it))
        });
        if sort != Sort::Product
            && noun.is_some_and(|it| matches!(it.preposition, Some(For | In | At)))
        {
            return None;
        }
        if has_lead && sort == Sort::Other && !roams() {
            return None;
        }
        if !is_named {
            target.marks.push(Light);
        }
        // "The pump is on" and "we started the pump" report something.
        let tokens = self.tokens.as_slice();
        let is_a_statement = clauses.iter().any(|it| has(&it.tokens, &[Is, State]))
            && !has(tokens, &[Want, Polite])
            && !self.starts_as_an_order()
            && !self.opens_a_request();
        let is_a_complaint = is_a_statement && !is_named && is_felt;
        (!is_a_statement || is_a_complaint || sort == Sort::Product).then_some(Nouns {
            target,
            sort,
            is_a_complaint,
            opens,
        })
    }

    /// How many of `tokens` are a reason ahead of the order's verb, like the first two of "movie time dim the light".
    fn lead(&self, tokens: &[Token]) -> usize {
        let vocabulary = self.vocabulary;
        let verb = tokens
            .iter()
            .position(|it| it.is(&[Verb, Start, Stop]))
            .unwrap_or(0);
        let is_idle = |token: &Token| match token.term() {
            Some(term) => !vocabulary.does(term, HEAD | AKIN) && !vocabulary.may_call_off(term),
            None => token.is(&[In, The, Here, Up, Out]),
        };
        let lead = tokens.get(..verb).unwrap_or_default();
        // In "the kids turn on the light", those words are the subject.
        let is_a_subject = lead
            .last()
            .and_then(Token::term)
            .is_some_and(|it| vocabulary.lexicon.is_plural(&it.text));
        if lead.len() > 1 && !is_a_subject && lead.iter().all(is_idle) {
            verb
        } else {
            0
        }
    }

    /// Whether an unknown `term` stands where a verb would, and no word after it says what to do.
    fn is_an_unknown_verb(&self, term: &Term, tokens: &[Token], place: usize) -> bool {
        let vocabulary = self.vocabulary;
        let is_noun = term.known
            && self
                .devices
                .settable()
                .any(|it| vocabulary.stands_for(term, it))
            || vocabulary.is_among("place", term);
        let before = tokens.get(..place).unwrap_or_default();
        let leads = before
            .last()
            .is_none_or(|last| last.is(&[Subject, To, Want]));
        // In "pool pump on" the first word says which pump, and "wipe the lamp off" is not "off".
        let has_state = has(
            tokens.get(place..).unwrap_or_default(),
            &[
                On, Off, Out, Up, Down, Start, Stop, Open, Close, Lock, Unlock,
            ],
        );
        leads && !is_noun && !has_state && (!term.known || before.is_empty())
    }
}
