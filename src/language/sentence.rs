//! A message, and the first decision about it: whether it is an order to act now at all.

use super::clause::{Clause, Mood, clauses, is_exclamation};
use super::lexicon::Meaning::{self, *};
use super::order::{Order, Target, is_for_later};
use super::request::Request;
use super::target::Found;
use super::tokens::{Term, Token, has};
use super::vocabulary::{AREA, PART, Vocabulary};
use super::words::{Slip, joined, split};
use super::{Intent, Trust, Understanding};
use crate::base::text::truncate;
use crate::devices::{Device, Devices};

/// In bytes. No order is longer, and reading a whole pasted file would be slow.
pub(super) const LONGEST: usize = 2000;
/// Each clause may be matched against a thousand devices.
const MOST_CLAUSES: usize = 16;

pub struct Sentence<'a> {
    pub(super) vocabulary: &'a Vocabulary,
    pub(super) devices: &'a Devices,
    pub(super) text: &'a str,
    pub(super) tokens: Vec<Token>,
    /// The unread rest may take it all back.
    pub(super) is_cut: bool,
    /// It is the command of a schedule or a rule, in which "vent on" gives a value as `set` takes it.
    pub(super) is_stored: bool,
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
        }
    }

    /// The same words as a command that was stored to be run later.
    pub fn stored(self) -> Self {
        Self {
            is_stored: true,
            ..self
        }
    }

    /// `topic` is what the conversation was last about.
    pub fn understand(&self, topic: &[&'a Device]) -> Understanding<'a> {
        self.complete(topic, &[]).unwrap_or(Understanding::Talk)
    }

    /// As [`Self::understand`], with the person's `answers` to the questions that it raised. `None` if the last is no
    /// answer to its question.
    pub fn complete(
        &self,
        topic: &[&'a Device],
        answers: &[Sentence<'a>],
    ) -> Option<Understanding<'a>> {
        let whole = self.read_whole(topic, answers);
        let reading = whole.as_ref().unwrap_or(&Understanding::Talk);
        if let Some(stop) = self.read_open_ended(reading, topic, answers) {
            return Some(stop);
        }
        if answers.is_empty() && self.limits_an_output(reading) {
            Some(Understanding::Limit)
        } else {
            whole
        }
    }

    pub(super) fn read_whole(
        &self,
        topic: &[&'a Device],
        answers: &[Sentence<'a>],
    ) -> Option<Understanding<'a>> {
        let mut request = Request::new(self, topic, answers);
        let understanding = self.read(&mut request, topic);
        (request.answers.is_empty() && !matches!(understanding, Understanding::Talk))
            .then_some(understanding)
    }

    fn read(&self, request: &mut Request<'_, 'a>, topic: &[&'a Device]) -> Understanding<'a> {
        let tokens = self.tokens.as_slice();
        if let Some(note) = self.note() {
            return Understanding::Note(note);
        }
        if self.is_cut || has(tokens, &[Hearsay, Undo]) {
            return Understanding::Talk;
        }
        if is_for_later(tokens) {
            let is_about_a_change = !self.is_question()
                && !has(tokens, &[Past, Not])
                && !self.about(&|device| device.kind.is_output()).is_empty();
            return if is_about_a_change {
                Understanding::Later
            } else {
                Understanding::Talk
            };
        }
        let clauses = clauses(tokens);
        let is_a_question = |clause: &Clause| {
            clause
                .tokens
                .first()
                .is_some_and(|first| first.is(&[Question]))
        };
        if clauses.len() > MOST_CLAUSES || clauses.iter().any(is_a_question) {
            return Understanding::Talk;
        }
        let with_mood = |(place, clause): (usize, Clause)| {
            let mood = self.vocabulary.mood(&clause, place == 0);
            (clause, mood)
        };
        let mut clauses: Vec<(Clause, Mood)> =
            clauses.into_iter().enumerate().map(with_mood).collect();

        if clauses.is_empty() && has(tokens, &[Hello, Thanks]) {
            return if has(tokens, &[Thanks]) {
                Understanding::Thanks
            } else {
                Understanding::Hello
            };
        }
        let is_ban = self.read_ban(&mut clauses);
        self.share_places(&mut clauses);
        self.complete_lists(&mut clauses);
        request.lower(Self::share_hold(&mut clauses));
        let is_explicit = |mood: &Mood| matches!(mood, Mood::Order(order) if order.has_value() && !order.is_implied());
        let has_explicit = clauses.iter().any(|(_, mood)| is_explicit(mood));
        let is_joined = clauses.iter().any(|(clause, _)| clause.joint == Some(And));
        for (place, (clause, mood)) in clauses.iter_mut().enumerate() {
            match mood {
                Mood::Order(order)
                    if !order.has_value()
                        && has_explicit
                        && place == 0
                        && is_exclamation(&clause.tokens) =>
                {
                    *mood = Mood::Remark
                }
                Mood::Order(order) if !order.has_value() => {
                    *mood = if has_explicit || order.opener.is_some() {
                        Mood::Murky
                    } else {
                        Mood::Query
                    }
                }
                // "I need some light, open the blinds" asks for no lamp.
                Mood::Order(order) if order.is_implied() && has_explicit && !is_joined => {
                    *mood = Mood::Remark
                }
                _ => {}
            }
        }
        if clauses
            .iter()
            .any(|(_, mood)| matches!(mood, Mood::Order(_)))
        {
            // "Don't run the filter for an hour" is as likely a warning, if it is safest on.
            let is_hold = |intent: &Intent| {
                !intent.is_change()
                    || matches!(intent, Intent::Set { device, hold: Some(_), .. } if device.safe == 0)
            };
            return match request.read(&clauses).unwrap_or_else(|halt| halt) {
                Understanding::Do { intents, .. } if is_ban && !intents.iter().all(is_hold) => {
                    Understanding::Talk
                }
                understanding => understanding,
            };
        }
        self.query(&clauses, topic)
    }

    /// A message with no order in it.
    fn query(&self, clauses: &[(Clause, Mood)], topic: &[&'a Device]) -> Understanding<'a> {
        let (mut intents, mut trust) = (Vec::new(), Trust::Plain);
        for (clause, mood) in clauses {
            let pin = clause.tokens.iter().find_map(|token| {
                if let Token::RawPin(pin) = token {
                    Some(pin)
                } else {
                    None
                }
            });
            match (mood, pin) {
                (Mood::Query, Some(pin)) => intents.push(Intent::ReadPin(pin.clone())),
                (Mood::Query, None) => {
                    let (devices, fit) = self.queried(clause, topic);
                    trust = trust.max(if devices.is_empty() {
                        Trust::Inferred
                    } else {
                        fit
                    });
                    intents.extend(devices.into_iter().map(Intent::Get));
                }
                _ => trust = Trust::Inferred,
            }
        }
        if intents.is_empty() {
            Understanding::Talk
        } else {
            Understanding::Do { intents, trust }
        }
    }

    pub(super) fn find(&self, target: &Target, wanted: &dyn Fn(&Device) -> bool) -> Found<'a> {
        self.vocabulary.find(target, self.devices, wanted)
    }

    /// Whether the words say only where the device is, as in "everything in the shed".
    pub(super) fn is_within(&self, target: &Target, device: &Device) -> bool {
        let place = if device.area.is_empty() { PART } else { AREA };
        target
            .terms
            .iter()
            .all(|term| self.vocabulary.ties(&term.key, device.index) & place != 0)
            && !self.vocabulary.is_elsewhere(target, device)
    }

    pub(super) fn has_stray_number(&self) -> bool {
        self.tokens
            .iter()
            .any(|token| token.term().is_some() && token.is_quantity())
    }

    /// "Turn on the LED on pin 13", "set pin 7 low".
    pub(super) fn pin_order(&self, order: &Order, pin: &str) -> Option<Intent<'a>> {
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
            && order.target.marks.is_empty()
            && order.target.terms.iter().all(is_a_load);
        is_plain.then(|| Intent::WritePin {
            pin: pin.into(),
            value,
        })
    }

    /// After any greeting and politeness.
    pub(super) fn opens_with(&self, meanings: &[Meaning]) -> bool {
        let opening = self
            .tokens
            .iter()
            .find(|token| !token.is(&[Polite, Hello]) && **token != Token::Comma);
        opening.is_some_and(|first| first.is(meanings))
    }

    /// Whether the message has a word or a phrase from that list of the word file.
    pub(super) fn has_listed(&self, list: &'static str) -> bool {
        let words = format!(" {} ", joined(truncate(self.text, LONGEST)));
        self.vocabulary
            .lexicon
            .list(list)
            .any(|phrase| words.contains(&format!(" {phrase} ")))
    }

    /// "Could you start the pump?" is not one.
    pub fn is_question(&self) -> bool {
        self.opens_with(&[Ask, Show, Is, Question]) && !self.starts_as_an_order()
            || self.tokens.last() == Some(&Token::End { question: true })
                && !has(&self.tokens, &[Polite])
    }

    /// "Don't open the door", with nothing after it that could ask for more.
    pub fn is_prohibition(&self) -> bool {
        let Ok([clause]) = <[Clause; 1]>::try_from(clauses(&self.tokens)) else {
            return false;
        };
        let [Token::Word(Not), rest @ ..] = clause.tokens.as_slice() else {
            return false;
        };
        let is_an_order =
            |order: Order| order.has_value() && !matches!(order.opener, None | Some(Keep | Want));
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
            .filter(|term| !term.known || term.slip != Slip::None)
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
            let mut words = split(opening);
            words.retain(|word| !matches!(word.as_str(), ":" | ","));
            let mut rest = words.as_slice();
            while let Some((length, meanings)) = lexicon.phrase(rest) {
                rest = rest.get(length..).unwrap_or_default();
                if !matches!(meanings, [Filler | Polite | Hello]) {
                    return meanings == [Remember] && rest.is_empty();
                }
            }
            false
        };
        let opening = Some(truncate(self.text, 100)).filter(|_| has(&self.tokens, &[Remember]))?;
        let mut cuts = opening
            .match_indices(' ')
            .filter_map(|(at, _)| self.text.split_at_checked(at));
        let (_, note) = cuts.rfind(|(opening, _)| is_the_request(opening))?;
        Some(note.trim()).filter(|note| !note.ends_with('?'))
    }

    /// Whether a model that wrote this says that it did something.
    pub fn claims_action(&self) -> bool {
        has(&self.tokens, &[Claim])
    }

    /// Whether a model that wrote this claims or promises an action, or gives a state or a reading.
    pub fn speaks_for_devices(&self) -> bool {
        let has_value = has(
            &self.tokens,
            &[Verb, Start, Stop, On, Off, Open, Close, Lock, Unlock],
        ) || self.tokens.iter().any(Token::is_quantity);
        let is_of_a_device = has_value && !self.about(&|_| true).is_empty();
        self.claims_action()
            || is_of_a_device
            || self
                .tokens
                .iter()
                .any(|token| matches!(token, Token::Percentage(_)))
    }
}
