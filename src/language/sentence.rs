//! A message as tokens, and the simple things that can be told from those.

use std::cell::OnceCell;

use super::clause::{Clause, clauses};
use super::entries::{Automations, NoAutomations};
use super::finer::Finer;
use super::lexicon::Meaning::{self, *};
use super::order::{ParsedOrder, TargetWords};

use super::Intent;
use super::target::DeviceMatch;
use super::tokens::{Term, Token, has};
use super::vocabulary::{AREA, PART, Vocabulary};
use super::words::{Typo, is_unspaced};
use crate::base::text::truncate;
use crate::devices::{Device, Devices, Reading, Value};

/// How many bytes of a message are read. No order is longer, and reading a whole pasted file would be slow.
pub(super) const LONGEST: usize = 2000;

/// Gives a device's present state, or `None` if no state is known.
pub type PresentValues = dyn Fn(&Device) -> Option<Reading> + Send + Sync;

/// One message, split into tokens, with the devices that it may be about.
pub struct Sentence<'a> {
    pub(super) vocabulary: &'a Vocabulary,
    pub(super) devices: &'a Devices,
    pub(super) text: &'a str,
    pub(super) tokens: Vec<Token>,
    /// A part of the message was not read, since it is too long or mixes languages. It is then never an order, because
    /// that part may take it back.
    pub(super) is_cut: bool,
    /// It is the command of a schedule or a rule, in which "vent on" gives a value as `set` takes it.
    pub(super) is_stored: bool,
    /// What a step starts from, and what tells the one zone that is running from the others.
    pub(super) present: &'a PresentValues,
    /// The message before it was a step down, so that "a bit more" is another.
    pub(super) follows_step_down: bool,
    pub(super) automations: &'a dyn Automations,
    finer: OnceCell<Finer>,
}

impl<'a> Sentence<'a> {
    pub fn new(text: &'a str, vocabulary: &'a Vocabulary, devices: &'a Devices) -> Self {
        Self {
            vocabulary,
            devices,
            text,
            tokens: vocabulary.tokenise(truncate(text, LONGEST)),
            is_cut: text.len() > LONGEST,
            is_stored: false,
            follows_step_down: false,
            present: &|_| None,
            automations: &NoAutomations,
            finer: OnceCell::new(),
        }
    }

    /// The same words, to be read with the devices' present values in mind.
    pub fn knowing(self, present: &'a PresentValues) -> Self {
        Self { present, ..self }
    }

    /// The same words, to be read with the home's rules, schedules, routines and holds in mind.
    pub fn beside(self, automations: &'a dyn Automations) -> Self {
        Self {
            automations,
            ..self
        }
    }

    /// A part of the message, like the order that is left when its time has been taken out.
    pub(super) fn with_tokens(&self, tokens: Vec<Token>) -> Self {
        Self {
            tokens,
            finer: OnceCell::new(),
            ..*self
        }
    }

    /// The message with the meanings that only the readers of times, conditions and the past see.
    pub(super) fn finer(&self) -> &Finer {
        self.finer
            .get_or_init(|| self.vocabulary.finer(truncate(self.text, LONGEST)))
    }

    /// The same words, after a message that was a step down or was none.
    pub fn after_step_down(self, follows_step_down: bool) -> Self {
        Self {
            follows_step_down,
            ..self
        }
    }

    /// The device's present value, if that is known.
    pub(super) fn value_of(&self, device: &Device) -> Option<Value> {
        (self.present)(device)?.value
    }

    /// The same words as a command that was stored to be run later.
    pub fn stored(self) -> Self {
        Self {
            is_stored: true,
            present: &|_| None,
            ..self
        }
    }

    pub(super) fn find(
        &self,
        target: &TargetWords,
        wanted: &dyn Fn(&Device) -> bool,
    ) -> DeviceMatch<'a> {
        self.vocabulary.find(target, self.devices, wanted)
    }

    /// Whether the words say only where the device is, as in "everything in the shed".
    pub(super) fn is_within(&self, target: &TargetWords, device: &Device) -> bool {
        let place = if device.area.is_empty() { PART } else { AREA };
        target
            .terms
            .iter()
            .all(|term| self.vocabulary.roles(&term.key, device.index) & place != 0)
            && !self.vocabulary.is_elsewhere(target, device)
    }

    /// Whether it has a number that is neither a quantity nor a part of some device's name.
    pub(super) fn has_stray_number(&self) -> bool {
        self.tokens
            .iter()
            .any(|token| token.term().is_some() && token.is_quantity())
    }

    /// The order as one for a raw pin, like "turn on the LED on pin 13" or "set pin 7 low".
    pub(super) fn pin_order(&self, order: &ParsedOrder, pin: &str) -> Option<Intent<'a>> {
        let is_a_load = |term: &Term| self.vocabulary.lexicon.is_listed("load", &term.text);
        let level = order.amount.map(|amount| amount.number);
        let value = match (order.states.as_slice(), level) {
            ([On | Start], None) => "on",
            ([Off | Stop], None) => "off",
            ([], Some(100.0 | 1.0))
                if order
                    .amount
                    .is_some_and(|amount| amount.is_share == (amount.number == 100.0)) =>
            {
                "high"
            }
            ([Low], None) | ([], Some(0.0)) => "low",
            _ => return None,
        };
        let is_plain = order.hold.is_none()
            && order.over.is_none()
            && order.measured.is_none()
            && order.target.marks.is_empty()
            && order.target.terms.iter().all(is_a_load);
        is_plain.then(|| Intent::WritePin {
            pin: pin.into(),
            value,
        })
    }

    /// Whether the first word, after any greeting and politeness, has one of `meanings`.
    pub(super) fn opens_with(&self, meanings: &[Meaning]) -> bool {
        let opening = self
            .tokens
            .iter()
            .find(|token| !token.is(&[Polite, Hello]) && **token != Token::Comma);
        opening.is_some_and(|first| first.is(meanings))
    }

    /// Whether the message has a word or a phrase from that list of the word file.
    pub(super) fn has_listed(&self, list: &'static str) -> bool {
        let words = format!(
            " {} ",
            self.vocabulary
                .words(truncate(self.text, LONGEST))
                .join(" ")
        );
        self.vocabulary
            .lexicon
            .list(list)
            .any(|phrase| words.contains(&format!(" {phrase} ")))
    }

    /// Whether it asks for information. "Could you start the pump?" does not.
    pub fn is_question(&self) -> bool {
        self.opens_with(&[Ask, Show, Is, Question]) && !self.starts_as_an_order()
            || self.tokens.last() == Some(&Token::End { question: true })
                && !has(&self.tokens, &[Polite])
    }

    /// Whether it is like "don't open the door", with nothing after it that could ask for more.
    pub fn is_prohibition(&self) -> bool {
        let Ok([clause]) = <[Clause; 1]>::try_from(clauses(&self.tokens)) else {
            return false;
        };
        let [Token::Word(Not), rest @ ..] = clause.tokens.as_slice() else {
            return false;
        };
        let is_an_order = |order: ParsedOrder| {
            order.has_value() && !matches!(order.opener, None | Some(Keep | Want))
        };
        self.vocabulary.order(rest).is_some_and(is_an_order)
    }

    pub fn starts_as_an_order(&self) -> bool {
        self.opens_with(&[
            Verb, Power, Start, Stop, Open, Close, Lock, Unlock, Press, Toggle,
        ])
    }

    /// Whether hardly a word of it is in the word file.
    pub fn is_foreign(&self) -> bool {
        let unknown = self
            .tokens
            .iter()
            .filter_map(Token::term)
            .filter(|term| !term.known || term.typo != Typo::None)
            .count();
        let known = self
            .tokens
            .iter()
            .filter(|token| token.meaning().is_some() && !token.is_quantity())
            .count();
        unknown > 2 * known
            && (unknown > 1 || !self.text.is_ascii() || !self.shortlist(1).is_empty())
    }

    /// What follows "remember that", as it was written.
    pub fn note(&self) -> Option<&'a str> {
        let lexicon = &self.vocabulary.lexicon;
        let is_the_request = |opening: &str| {
            let mut words = self.vocabulary.words(opening);
            words.retain(|word| !matches!(word.as_str(), ":" | ","));
            let mut rest = words.as_slice();
            while let Some((length, meanings)) = lexicon.phrase(rest) {
                rest = rest.get(length..).unwrap_or_default();
                if !matches!(meanings, [Filler | Polite | Hello]) {
                    return meanings.first() == Some(&Remember) && rest.is_empty();
                }
            }
            false
        };
        let opening = Some(truncate(self.text, 100)).filter(|_| has(&self.tokens, &[Remember]))?;
        let mut cuts = opening
            .match_indices(|letter| letter == ' ' || is_unspaced(letter))
            .filter_map(|(at, _)| self.text.split_at_checked(at));
        let (_, note) = cuts.rfind(|(opening, _)| is_the_request(opening))?;
        Some(note.trim()).filter(|note| !note.ends_with(['?', '？']))
    }

    /// Whether a model that wrote this says that it did something.
    pub fn claims_action(&self) -> bool {
        has(&self.tokens, &[Claim])
    }
}
