//! What else a message says may be a condition, an exception or a retraction, in words that the grammar cannot read.

use super::clause::{Clause, ClauseKind};
use super::lexicon::Meaning::{self, *};
use super::order::ParsedOrder;
use super::tokens::{Term, Token, has};
use super::vocabulary::Vocabulary;
use super::{Intent, Trust};
use crate::devices::Nature;

/// The meanings that make a message no order to act now.
pub const BARRING: [Meaning; 7] = [Not, Later, Hearsay, Undo, Question, Past, Limit];

impl Vocabulary {
    /// How far `intents`, each with whether it comes from a group, can be relied on beside the rest of `clauses`.
    pub(super) fn weigh_remarks(
        &self,
        clauses: &[(Clause, ClauseKind)],
        intents: &[(Intent, bool)],
    ) -> Trust {
        let opens = clauses
            .iter()
            .any(|(_, kind)| matches!(kind, ClauseKind::Order(order) if opens(order)))
            || intents.iter().any(|(intent, _)| self.gives_access(intent));
        let has_group = intents
            .iter()
            .any(|(intent, is_group)| *is_group && intent.is_change());
        let has_verb = |(_, kind): &(Clause, ClauseKind)| matches!(kind, ClauseKind::Order(order) if order.opener.is_some());
        let mut follows_order = false;
        for (place, (clause, kind)) in clauses.iter().enumerate() {
            let tokens = clause.tokens.as_slice();
            let opens_with =
                |meanings: &[_]| tokens.first().is_some_and(|first| first.is(meanings));
            let is_doubtful = match kind {
                // "Garage door open, turn on the light" begins with a report.
                ClauseKind::Order(order) if order.opener.is_none() => {
                    let leads = |next: &(Clause, ClauseKind)| {
                        has_verb(next) && matches!(next.0.joint, None | Some(So))
                    };
                    clauses.get(place + 1).is_some_and(leads)
                        || self::opens(order)
                            && clause.joint.is_none()
                            && clauses.iter().any(has_verb)
                }
                // "It's too hot in here" is read in full.
                ClauseKind::Remark
                    if tokens.iter().all(|token| {
                        self.is_felt(token) || token.is(&[Subject, Is, Here, Vague, So])
                    }) =>
                {
                    false
                }
                ClauseKind::Remark => {
                    // "All lights off, the baby needs hers", but not "I'm off to bed, all lights off".
                    let may_except = has_group && (follows_order || !opens_with(&[Subject]));
                    // "I only need a moment", "I was joking", "heater on since 5".
                    let may_limit = has(tokens, &[Idiom]) && !opens_with(&[Idiom])
                        || follows_order
                            && (has(tokens, &[Past])
                                || tokens.iter().any(Token::is_quantity) && !has(tokens, &[Is]));
                    // "This is a test."
                    let is_about_itself = matches!(
                        tokens,
                        [Token::Word(It), Token::Word(Is), Token::Word(A), ..]
                    );
                    let is_reason = clause.joint.is_some() && clauses.iter().any(has_verb)
                        || opens_with(&[Want, Enough]);
                    // "Pump on please tomorow."
                    let may_call_off = matches!(tokens, [Token::Term(term)] if !term.known && self.may_call_off(term));
                    opens
                        || may_call_off
                        || may_except
                        || may_limit
                        || is_about_itself
                        || !is_reason && self.is_event(tokens)
                }
                _ => false,
            };
            if is_doubtful {
                return Trust::Doubtful;
            }
            follows_order |= matches!(kind, ClauseKind::Order(_));
        }
        Trust::Plain
    }

    /// Whether a word that the grammar does not know may be a time, or a misspelt "never" or "tomorrow".
    pub(super) fn may_call_off(&self, term: &Term) -> bool {
        let finer = self.lexicon.finer_phrase(std::slice::from_ref(&term.text));
        let is_barring = |meanings: &[Meaning]| meanings.iter().any(|it| BARRING.contains(it));
        finer.is_some_and(|(_, meanings)| !meanings.contains(&Add) && !meanings.contains(&Becomes))
            || self.is_among("period", term)
            || self.lexicon.has_near(&term.text, &is_barring)
    }

    /// Whether `intent` unlocks or opens something, now or when its time is up.
    pub(super) fn gives_access(&self, intent: &Intent) -> bool {
        let Intent::Set {
            device,
            value,
            hold,
        } = intent
        else {
            return false;
        };
        match self.nature(device) {
            Nature::Lock => value != "on" || hold.is_some(),
            Nature::Cover => !matches!(value.as_str(), "off" | "close" | "stop") || hold.is_some(),
            Nature::Plain | Nature::Valve => false,
        }
    }

    /// "Someone knocks" and "the temperature drops" are conditions without their "if". "Feeding time" is none.
    fn is_event(&self, tokens: &[Token]) -> bool {
        let is_inflected = |token: &Token| {
            token
                .term()
                .is_some_and(|term| self.lexicon.is_plural(&term.text))
        };
        let is_occasion = tokens
            .last()
            .is_some_and(|last| self.is_felt(last) || last.is(&[State]))
            && !tokens.iter().any(is_inflected);
        !has(tokens, &[Is]) && !is_occasion
    }
}

fn opens(order: &ParsedOrder) -> bool {
    order
        .states
        .iter()
        .any(|state| matches!(state, Open | Unlock))
}
