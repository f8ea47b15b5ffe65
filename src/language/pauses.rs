//! Orders to keep something off for a time: "don't run the pump for 3 days", "stop watering until Friday".

use std::ops::Range;
use std::time::Duration;

use super::clause::{Clause, ClauseKind};
use super::lexicon::Meaning::*;
use super::order::{ParsedOrder, is_for_later};
use super::sentence::Sentence;
use super::tokens::{Term, Token, has};
use super::vocabulary::{HEAD, PURPOSE, Vocabulary};
use super::when::{Days, TimeWords, WEEK, When};
use super::{Clarification, Intent, StopEnd, Trust, Understanding};
use crate::devices::Device;

/// A duration that stands in for the end while the rest of the order is read. Nobody would say this one.
const SOME_TIME: Duration = Duration::from_millis(987_654_321);
/// The day on which a week begins.
const MONDAY: Days = Days::Week(1 << 1);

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
        let is_understood = matches!(
            whole,
            Understanding::Do {
                trust: Trust::Plain | Trust::Inferred,
                ..
            }
        );
        let finer = self.finer();
        let count = finer.tokens.len();
        let has_no_end = self.opens_with(&[Pause]) && !is_understood;
        let (part, end) = (0..count)
            .find_map(|start| self.end_at(start, is_understood))
            .or(has_no_end.then_some((count..count, StopEnd::Vague)))?;

        let mut order = finer.plain(0..part.start);
        if order.iter().all(Token::is_padding) {
            order = finer.plain(part.end..count);
        } else {
            // A reason may follow the end, as in "until Friday, it's raining".
            let clause_end = clause_end(&finer.tokens, part.end);
            let aside = finer.plain(clause_end..count);
            let is_an_order = has(&aside, &[Hearsay, Not, Later, Verb, Start, On]);
            if is_an_order || aside.iter().any(Token::is_quantity) {
                return None;
            }
            order.extend(finer.plain(part.end..clause_end));
        }
        // "Not until Friday" is about what was last spoken of.
        let mut words = order.iter().filter(|token| !token.is_padding());
        if words.next() == Some(&Token::Word(Not)) && words.all(|token| token.is(&[Not])) {
            let is_an_end = matches!(end, StopEnd::At(_)) && has(&finer.tokens, &[Until]);
            order = is_an_end.then(|| vec![Token::Word(Stop), Token::Word(Them)])?;
        }
        self.read_as_stop(order, end, topic, answers)
    }

    /// Reads `order` as one to switch off until `end`. It gives [`Understanding::StopUntil`], a question, or nothing.
    pub(super) fn read_as_stop(
        &self,
        mut order: Vec<Token>,
        end: StopEnd<'a>,
        topic: &[&'a Device],
        answers: &[Sentence<'a>],
    ) -> Option<Understanding<'a>> {
        while order.pop_if(|last| last.is_padding()).is_some() {}
        order.extend([Token::Word(For), Token::Span(SOME_TIME)]);
        let stops = has(&order, &[Stop, Off, Pause, Not, Enough]);
        let timed = self.with_tokens(order).knowing(&|_| None);
        let mut reading = timed.read_whole(topic, answers)?;
        // "No watering until Friday" is for every zone, whichever of them is running now.
        let terms: Vec<&Term> = timed.tokens.iter().filter_map(Token::term).collect();
        let does_it = |device: &&Device| {
            let roles = |term: &&Term| self.vocabulary.roles(&term.key, device.index);
            let is_its_job = |term| roles(term) & (PURPOSE | HEAD) == PURPOSE;
            device.is_part_of_everything()
                && terms.first().is_some_and(is_its_job)
                && terms.iter().all(|term| roles(term) != 0)
        };
        let doers: Vec<&Device> = self.devices.iter().filter(does_it).collect();
        let is_a_doer = |device: &Device| doers.iter().any(|doer| doer.index == device.index);
        if let Understanding::Ask {
            question: Clarification::Which { devices, .. },
            trust,
        } = &reading
        {
            let only_stops =
                has(&timed.tokens, &[Stop, Off, Pause, Enough]) != has(&timed.tokens, &[Not]);
            if only_stops && devices.iter().all(|device| is_a_doer(device)) {
                let (devices, trust) = (doers, *trust);
                return Some(Understanding::StopUntil {
                    devices,
                    trust,
                    end,
                });
            }
            reading = self
                .with_tokens(timed.tokens.clone())
                .read_whole(topic, answers)?;
        }
        let stopped = |intent: &Intent<'a>| match intent {
            Intent::Set {
                device,
                value,
                hold: Some(SOME_TIME),
            } if value == "off" => Some(*device),
            _ => None,
        };
        match reading {
            Understanding::Do { intents, trust } => {
                let mut devices: Vec<&Device> =
                    intents.iter().map(stopped).collect::<Option<_>>()?;
                if terms.len() == 1
                    && self.named().is_empty()
                    && devices.iter().all(|it| is_a_doer(it))
                {
                    devices = doers;
                }
                Some(Understanding::StopUntil {
                    devices,
                    trust,
                    end,
                })
            }
            question @ Understanding::Ask { .. } if stops => Some(question),
            _ => None,
        }
    }

    /// The end that begins at the finer token `start`, if one does, and the tokens that it has: "until Friday", "for
    /// today", "for a few days".
    pub(super) fn end_at(
        &self,
        start: usize,
        is_understood: bool,
    ) -> Option<(Range<usize>, StopEnd<'a>)> {
        use Token::Word;
        let finer = self.finer();
        let tokens = finer.tokens.as_slice();
        let (length, days) = match tokens.get(start..)? {
            [Word(Until), Word(Next), Word(Unit(WEEK)), ..]
            | [Word(For), Word(This), Word(Unit(WEEK)), ..] => (3, MONDAY),
            [Word(This), Word(Unit(WEEK)), ..] => (2, MONDAY),
            [
                Word(For),
                Word(Today),
                Word(Morning | Afternoon | Evening | Night),
                ..,
            ]
            | [Word(Today), Word(Morning | Afternoon | Evening | Night), ..] => return None,
            [Word(For), Word(Today), ..] => (2, Days::Tomorrow),
            [Word(Today), ..] => (1, Days::Tomorrow),
            [Word(Until), rest @ ..] => {
                let mut time = TimeWords::default();
                let read = start + 1 + time.take_all(rest);
                let last = clause_end(tokens, read);
                let end = match time.end().filter(|_| read == last) {
                    Some(when) => StopEnd::At(when),
                    None => StopEnd::Unread(finer.written(self.text, start + 1..last)),
                };
                return Some((start..last, end));
            }
            [Word(This), Word(Unit(_)), ..] => return Some((start..start + 2, StopEnd::Vague)),
            [Word(For | Awhile), ..] if !is_understood => {
                let part = start..clause_end(tokens, start);
                let words = tokens.get(part.clone())?;
                let is_a_period =
                    |term: &Term| self.vocabulary.lexicon.is_listed("period", &term.text);
                let is_a_length = has(words, &[Awhile, Idiom])
                    || words.iter().any(Token::is_quantity)
                    || words.iter().filter_map(Token::term).any(is_a_period);
                // "For the weekend" and "for an hour tomorrow" may not begin now.
                let is_vague = is_a_length
                    && !is_for_later(&finer.plain(part.clone()))
                    && !words.iter().any(Token::is_span)
                    // "Back the fan off a bit" is no length of time.
                    && finer.plain(start..start + 1) != [Word(Vague)];
                return is_vague.then_some((part, StopEnd::Vague));
            }
            _ => return None,
        };
        Some((start..start + length, StopEnd::At(When::start_of(days))))
    }
}

/// Where the clause that has the token `from` ends. A closing "please" is no part of it.
fn clause_end(tokens: &[Token], from: usize) -> usize {
    let rest = tokens.iter().skip(from);
    from + rest
        .take_while(|token| !token.is_padding() && !token.is(&[Because]))
        .count()
}
