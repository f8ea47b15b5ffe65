//! The first decision about a message: whether it is an order to act now, a question about a state, or neither.

use super::clause::{Clause, ClauseKind, clauses, is_exclamation};
use super::gist;
use super::lexicon::Meaning::*;
use super::order::is_for_later;
use super::resolver::Resolver;
use super::sentence::Sentence;
use super::tokens::{Token, has};
use super::{Intent, Trust, Understanding};
use crate::devices::Device;

/// A message with more clauses is not read, because each may be matched against a thousand devices.
const MOST_CLAUSES: usize = 16;

impl<'a> Sentence<'a> {
    /// Reads the message. `topic` is what the conversation was last about, and so what "it" means.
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
        if let Some(automation) = self.read_automation(topic, answers) {
            return Some(automation);
        }
        if let Some(inquiry) = self.read_inquiry(topic, answers) {
            return Some(inquiry);
        }
        let whole = self.read_whole(topic, answers);
        let reading = whole.as_ref().unwrap_or(&Understanding::Talk);
        if let Some(stop) = self.read_open_ended(reading, topic, answers) {
            return Some(stop);
        }
        if answers.is_empty() && self.limits_an_output(reading) {
            return Some(Understanding::Limit);
        }
        self.read_again(reading, topic, answers).or(whole)
    }

    /// A better reading than the grammar's, if that has left the message unread or in doubt.
    fn read_again(
        &self,
        reading: &Understanding<'a>,
        topic: &[&'a Device],
        answers: &[Sentence<'a>],
    ) -> Option<Understanding<'a>> {
        let is_doubtful = |reading: &Understanding| {
            matches!(
                reading,
                Understanding::Do {
                    trust: Trust::Doubtful,
                    ..
                } | Understanding::Ask {
                    trust: Trust::Doubtful,
                    ..
                }
            )
        };
        // "Coffee please" has been taken for a question.
        let is_unread = match reading {
            Understanding::Do { intents, .. } => !intents.iter().any(Intent::is_change),
            other => matches!(
                other,
                Understanding::Talk | Understanding::Later | Understanding::Cannot(_)
            ),
        };
        if !is_unread && !is_doubtful(reading) {
            return None;
        }
        let is_better = |better: &Understanding| {
            !is_doubtful(better)
                || matches!(reading, Understanding::Talk | Understanding::Cannot(_))
        };
        self.read_mode()
            .filter(|_| answers.is_empty())
            .or_else(|| self.read_without_name(topic, answers))
            .or_else(|| self.read_gist(answers, gist::SURE))
            .filter(is_better)
    }

    /// Each of `clauses` with what it does in the message.
    pub(super) fn classified(&self, clauses: Vec<Clause>) -> Vec<(Clause, ClauseKind)> {
        let with_kind = |(place, clause): (usize, Clause)| {
            let kind = self.vocabulary.classify(&clause, place == 0);
            (clause, kind)
        };
        clauses.into_iter().enumerate().map(with_kind).collect()
    }

    /// Reads all of the message by the grammar. `None` if it is mere talk, or if an answer is left over.
    pub(super) fn read_whole(
        &self,
        topic: &[&'a Device],
        answers: &[Sentence<'a>],
    ) -> Option<Understanding<'a>> {
        let mut resolver = Resolver::new(self, topic, answers);
        let understanding = self.read(&mut resolver, topic);
        (resolver.answers.is_empty() && !matches!(understanding, Understanding::Talk))
            .then_some(understanding)
    }

    fn read(&self, resolver: &mut Resolver<'_, 'a>, topic: &[&'a Device]) -> Understanding<'a> {
        let tokens = self.tokens.as_slice();
        if let Some(note) = self.read_note() {
            return note;
        }
        if self.is_cut || has(tokens, &[Hearsay, Undo]) {
            return Understanding::Talk;
        }
        // The 10 of "at 10 degrees" is no hour.
        let unmeasured = self.vocabulary.take_measure(tokens);
        if is_for_later(unmeasured.as_ref().map_or(tokens, |(_, rest)| rest)) {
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
        let mut clauses = self.classified(clauses);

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
        resolver.lower(Self::share_hold(&mut clauses));
        let is_explicit = |kind: &ClauseKind| matches!(kind, ClauseKind::Order(order) if order.has_value() && !order.is_implied());
        let has_explicit = clauses.iter().any(|(_, kind)| is_explicit(kind));
        let is_joined = clauses.iter().any(|(clause, _)| clause.joint == Some(And));
        for (place, (clause, kind)) in clauses.iter_mut().enumerate() {
            match kind {
                ClauseKind::Order(order)
                    if !order.has_value()
                        && has_explicit
                        && place == 0
                        && is_exclamation(&clause.tokens) =>
                {
                    *kind = ClauseKind::Remark
                }
                ClauseKind::Order(order) if !order.has_value() => {
                    *kind = if has_explicit || order.opener.is_some() {
                        ClauseKind::Unclear
                    } else {
                        ClauseKind::Query
                    }
                }
                // "I need some light, open the blinds" asks for no lamp.
                ClauseKind::Order(order) if order.is_implied() && has_explicit && !is_joined => {
                    *kind = ClauseKind::Remark
                }
                _ => {}
            }
        }
        if clauses
            .iter()
            .any(|(_, kind)| matches!(kind, ClauseKind::Order(_)))
        {
            // "Don't run the filter for an hour" is as likely a warning, if it is safest on.
            let is_hold = |intent: &Intent| {
                !intent.is_change()
                    || matches!(intent, Intent::Set { device, hold: Some(_), .. } if device.safe == 0)
            };
            return match resolver.read(&clauses).unwrap_or_else(|halt| halt) {
                Understanding::Do { intents, .. } if is_ban && !intents.iter().all(is_hold) => {
                    Understanding::Talk
                }
                understanding => understanding,
            };
        }
        self.query(&clauses, topic)
    }

    /// Reads a message that has no order in it as a question about states.
    fn query(&self, clauses: &[(Clause, ClauseKind)], topic: &[&'a Device]) -> Understanding<'a> {
        let (mut intents, mut trust) = (Vec::new(), Trust::Plain);
        for (clause, kind) in clauses {
            let pin = clause.tokens.iter().find_map(|token| {
                if let Token::RawPin(pin) = token {
                    Some(pin)
                } else {
                    None
                }
            });
            match (kind, pin) {
                (ClauseKind::Query, Some(pin)) => intents.push(Intent::ReadPin(pin.clone())),
                (ClauseKind::Query, None) => {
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
}
