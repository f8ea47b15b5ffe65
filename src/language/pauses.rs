//! Orders to keep something off for a time: "don't run the pump for 3 days", "stop watering until Friday".

use std::time::Duration;

use super::clause::{Clause, ClauseKind};
use super::lexicon::Meaning::*;
use super::order::{ParsedOrder, is_for_later};
use super::sentence::Sentence;
use super::tokens::{Token, has};
use super::vocabulary::Vocabulary;
use super::words::{joined, split};
use super::{Intent, Trust, Understanding};
use crate::devices::Device;

/// A duration that stands in for the end while the rest of the order is read. Nobody would say this one.
const SOME_TIME: Duration = Duration::from_millis(987_654_321);
/// How many words are tried as the start of an end.
const MOST_WORDS: usize = 40;

impl Vocabulary {
    /// Reads an order with a word like "suspend". It needs a duration, and "hold the fan at 40" is no pause.
    pub(super) fn pause(&self, tokens: &[Token]) -> Option<ParsedOrder> {
        let rest: Vec<Token> = tokens
            .iter()
            .filter(|token| !token.is(&[Pause]))
            .cloned()
            .collect();
        let order = self.order(&rest)?;
        let only_stops = order.amount.is_none() && order.states.iter().all(|state| *state == Off);
        match order.opener {
            None | Some(Verb | Keep) if only_stops && order.hold.is_some() => Some(stopping(order)),
            Some(Keep) => Some(order),
            _ => None,
        }
    }
}

fn stopping(order: ParsedOrder) -> ParsedOrder {
    ParsedOrder {
        opener: Some(Stop),
        states: vec![Stop],
        ..order
    }
}

impl<'a> Sentence<'a> {
    /// Turns "don't run the pump for 3 days" and "no watering for a week" into orders to stop. Returns whether it did.
    pub(super) fn read_ban(&self, clauses: &mut [(Clause, ClauseKind)]) -> bool {
        let is_bare = |order: &ParsedOrder| {
            order.opener.is_none() && order.states.is_empty() && order.amount.is_none()
        };
        // In "don't run the pump for an hour and start the fan", nobody knows how far the "don't" reaches.
        let adds_no_order = |(_, kind): &(Clause, ClauseKind)| match kind {
            ClauseKind::Order(order) | ClauseKind::Exception(order) => is_bare(order),
            _ => true,
        };
        let is_ban = |(clause, _): &(Clause, ClauseKind)| {
            clause.tokens.first().is_some_and(|first| first.is(&[Not]))
        };
        let Some(place) = clauses.iter().position(is_ban) else {
            return false;
        };
        let is_alone = clauses
            .iter()
            .enumerate()
            .all(|(other, clause)| other == place || adds_no_order(clause));
        let Some((clause, kind)) = clauses.get_mut(place) else {
            return false;
        };
        let ClauseKind::Exception(order) = kind else {
            return false;
        };
        let starts = order.amount.is_none()
            && !matches!(order.opener, Some(Keep | Want | Enough))
            && order
                .states
                .iter()
                .all(|state| matches!(state, On | Start | Open));
        // "No pump on for a minute" may only lack its comma.
        let forbids = starts && self.has_listed("ban") || is_bare(order) && self.has_listed("none");
        let is_only_negation = self.tokens.iter().filter(|token| token.is(&[Not])).count() == 1;
        let is_timed = self.tokens.iter().any(Token::is_span);
        if !(forbids && is_alone && is_only_negation && is_timed)
            || clause.asked
            || clause.joint == Some(Except)
        {
            return false;
        }
        *kind = ClauseKind::Order(stopping(order.clone()));
        true
    }

    /// Reads an order to stop whose end is no duration. `whole` is what the grammar has made of the message without
    /// this.
    pub(super) fn read_open_ended(
        &self,
        whole: &Understanding<'a>,
        topic: &[&'a Device],
        answers: &[Sentence<'a>],
    ) -> Option<Understanding<'a>> {
        if self.is_cut
            || self.is_question()
            || has(&self.tokens, &[Undo])
            || matches!(whole, Understanding::Note(_))
        {
            return None;
        }
        let mut cuts = self
            .text
            .match_indices(' ')
            .take(MOST_WORDS)
            .filter_map(|(at, _)| self.text.split_at_checked(at));
        let is_understood = matches!(
            whole,
            Understanding::Do {
                trust: Trust::Plain | Trust::Inferred,
                ..
            }
        );
        let ending = cuts.find_map(|(order, rest)| {
            Some((order, self.end_in(rest.trim_start(), is_understood)?))
        });
        let (order, end) = ending.or(self
            .opens_with(&[Pause])
            .then_some((self.text, ""))
            .filter(|_| !is_understood))?;

        let mut timed = Sentence::new(order, self.vocabulary, self.devices);
        while timed
            .tokens
            .pop_if(|last| matches!(last, Token::Comma | Token::End { .. }))
            .is_some()
        {}
        timed
            .tokens
            .extend([Token::Word(For), Token::Span(SOME_TIME)]);
        let stopped = |intent: &Intent<'a>| match intent {
            Intent::Set {
                device,
                value,
                hold: Some(SOME_TIME),
            } if value == "off" => Some(*device),
            _ => None,
        };
        match timed.read_whole(topic, answers)? {
            Understanding::Do { intents, trust } => Some(Understanding::StopUntil {
                devices: intents.iter().map(stopped).collect::<Option<_>>()?,
                trust,
                end,
            }),
            question @ Understanding::Ask { .. }
                if has(&timed.tokens, &[Stop, Off, Pause, Not, Enough]) =>
            {
                Some(question)
            }
            _ => None,
        }
    }

    /// The words of an end, if `rest` is one: "until Friday", "for today", "for a few days".
    fn end_in(&self, rest: &'a str, is_understood: bool) -> Option<&'a str> {
        let lexicon = &self.vocabulary.lexicon;
        let (word, after) = rest.split_once(' ').unwrap_or((rest, ""));
        let (word, is_mark) = (joined(word), |letter| {
            matches!(letter, ',' | ';' | '.' | '!' | ' ')
        });
        // A reason may follow the end, as in "until Friday, it's raining".
        let stop = [", ", "; ", ". ", "! "]
            .iter()
            .filter_map(|mark| rest.find(mark))
            .min();
        let aside = self
            .vocabulary
            .tokenise(stop.and_then(|at| rest.get(at..)).unwrap_or_default());
        if has(&aside, &[Hearsay, Not, Later, Verb, Start, On]) {
            return None;
        }
        let own_words = |text: &'a str| {
            let mut text = text.trim_end_matches(is_mark);
            if let Some(at) = stop.filter(|_| !aside.iter().any(Token::is_quantity)) {
                text = text
                    .get(..at.saturating_sub(rest.len() - after.len()))
                    .unwrap_or(text);
            }
            let polite = text
                .rsplit_once(' ')
                .filter(|(_, last)| lexicon.means(&joined(last), Polite));
            polite.map_or(text, |(end, _)| end).trim_matches(is_mark)
        };
        let end = own_words(after);
        if lexicon.is_listed("until", &word) {
            return Some(end);
        }
        let phrase = format!("{word} {}", joined(end));
        if lexicon.is_listed("today", phrase.trim_end()) {
            return Some("tomorrow");
        }
        if lexicon.is_listed("period", &phrase) {
            return Some("");
        }
        let tokens = self.vocabulary.tokenise(&phrase);
        let is_a_length = has(&tokens, &[Idiom])
            || tokens.iter().any(Token::is_quantity)
            || split(end)
                .iter()
                .any(|word| lexicon.is_listed("period", word));
        // "For the weekend" and "for an hour tomorrow" may not begin now.
        let is_vague = is_a_length && !is_for_later(&tokens) && !tokens.iter().any(Token::is_span);
        (lexicon.means(&word, For) && is_vague && !is_understood).then_some("")
    }
}
