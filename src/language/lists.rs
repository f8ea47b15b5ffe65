//! Filling in what a list leaves out: "turn the pump and the fan off", "the hall and porch lights", "valves 1 and 2".

use super::Trust;
use super::clause::{Clause, ClauseKind};
use super::lexicon::Meaning::*;
use super::order::ParsedOrder;
use super::sentence::Sentence;
use super::tokens::{Term, Token};
use super::vocabulary::{AREA, HEAD, PART};
use super::words::has_digit;
use crate::devices::Device;

/// Gives the order `to` what `from` says to do.
fn share_value(from: &ParsedOrder, to: &mut ParsedOrder) {
    to.states = from.states.clone();
    to.amount = from.amount;
    to.step = from.step;
    to.measured = from.measured;
    to.over = to.over.or(from.over);
    to.hold = to.hold.or(from.hold);
    to.opener = to.opener.or(from.opener);
}

impl Sentence<'_> {
    /// Gives each entry of a list the verb, the value and the noun that only its neighbour has.
    pub(super) fn complete_lists(&self, clauses: &mut [(Clause, ClauseKind)]) {
        // A list has an "and" before its last entry. With a comma alone, "the fan, heater off" is two remarks.
        let mut in_list = false;
        for place in (1..clauses.len()).rev() {
            let Some([(_, first), (clause, second)]) = clauses.get_mut(place - 1..=place) else {
                continue;
            };
            let (
                ClauseKind::Order(order) | ClauseKind::Exception(order),
                ClauseKind::Order(next) | ClauseKind::Exception(next),
            ) = (first, second)
            else {
                in_list = false;
                continue;
            };
            in_list = next.opener.is_none()
                && (clause.joint.is_some() || in_list || order.opener.is_some());
            if in_list && matches!(clause.joint, None | Some(And)) {
                self.share_noun(order, next);
            }
            let is_bare = next.states.is_empty() && !next.has_number();
            if in_list && !order.has_value() {
                let opener = order.opener;
                share_value(next, order);
                order.opener = opener;
                // "Turn everything but the fan off."
                clause.joint = clause
                    .joint
                    .map(|joint| if joint == But { Except } else { joint });
            } else if in_list && is_bare && clause.joint != Some(But) {
                // "Run the pump and the fan for a minute."
                order.hold = order.hold.or(next.hold);
                order.over = order.over.or(next.over);
            }
        }
        for place in 1..clauses.len() {
            let Some([(_, first), (clause, second)]) = clauses.get_mut(place - 1..=place) else {
                continue;
            };
            let ClauseKind::Order(next) = second else {
                continue;
            };
            let is_bare = next.opener.is_none() && next.states.is_empty() && !next.has_number();
            match first {
                _ if clause.joint == Some(Except) || is_bare && clause.joint == Some(But) => {
                    *second = ClauseKind::Exception(next.clone())
                }
                ClauseKind::Exception(_) if is_bare => {
                    *second = ClauseKind::Exception(next.clone())
                }
                ClauseKind::Query if is_bare => *second = ClauseKind::Query,
                ClauseKind::Order(order)
                    if is_bare && order.has_value() && !next.target.terms.is_empty() =>
                {
                    share_value(order, next);
                    // "Water the beans and the peas."
                    if let Some(verb) = order
                        .target
                        .terms
                        .first()
                        .filter(|_| order.target.by_purpose)
                    {
                        next.target.terms.insert(0, verb.clone());
                        next.target.by_purpose = true;
                    }
                }
                _ => {}
            }
        }
    }

    /// "For five minutes, turn on the heater and turn on the fan": a duration that stands apart is for all like orders.
    pub(super) fn share_hold(clauses: &mut [(Clause, ClauseKind)]) -> Trust {
        let timed = clauses.iter().find_map(|(clause, kind)| match kind {
            ClauseKind::Order(order) if clause.shares_hold => {
                Some((order.hold, order.states.clone()))
            }
            _ => None,
        });
        let Some((hold, states)) = timed else {
            return Trust::Plain;
        };
        let is_one_list = clauses
            .last()
            .is_some_and(|(clause, _)| clause.joint == Some(And));
        let mut trust = Trust::Plain;
        for (_, kind) in clauses {
            if let ClauseKind::Order(order @ ParsedOrder { hold: None, .. }) = kind {
                order.hold = hold.filter(|_| order.states == states);
                if order.hold.is_none() || !is_one_list {
                    trust = Trust::Doubtful;
                }
            }
        }
        trust
    }

    /// A noun that fits several devices takes its place from a neighbour: "the bedroom fan and lights", "it's dark
    /// in the hall, lights on". Without this, those would be all the lights in the house.
    pub(super) fn share_places(&self, clauses: &mut [(Clause, ClauseKind)]) {
        for place in 0..clauses.len() {
            let Some((_, ClauseKind::Order(order))) = clauses.get(place) else {
                continue;
            };
            let rivals = self
                .find(&order.target, &|device| device.kind.is_output())
                .devices;
            let lends = |other: usize| match clauses.get(other)? {
                // "All lights but the garage" and "everything but the lights and the hall fan" narrow nothing.
                (clause, _) if other > place && clause.joint == Some(But) => None,
                _ if !order.has_value() && clauses.get(place)?.0.joint == Some(But) => None,
                // In "the lights and the garage", the place is an entry of its own.
                (_, ClauseKind::Order(listed))
                    if rivals
                        .iter()
                        .any(|device| self.is_within(&listed.target, device)) =>
                {
                    None
                }
                (clause, ClauseKind::Remark) if !order.target.marks.contains(&All) => Some(clause),
                (clause, ClauseKind::Order(listed))
                    if (if other > place { listed } else { order })
                        .opener
                        .is_none() =>
                {
                    Some(clause)
                }
                _ => None,
            };
            let is_a_place = |term: &&Term| {
                let roles = |device: &&Device| self.vocabulary.roles(&term.key, device.index);
                rivals.iter().any(|device| {
                    roles(device) & (if device.area.is_empty() { PART } else { AREA }) != 0
                }) && rivals.iter().all(|device| roles(device) & HEAD == 0)
            };
            let places = |clause: &Clause| {
                clause
                    .tokens
                    .iter()
                    .filter_map(Token::term)
                    .filter(is_a_place)
                    .cloned()
                    .collect()
            };
            let lent: Option<Vec<Term>> = [place.wrapping_sub(1), place + 1]
                .into_iter()
                .filter_map(lends)
                .map(places)
                .find(|terms: &Vec<Term>| !terms.is_empty());
            if let (Some(lent), Some((_, ClauseKind::Order(order)))) = (
                lent.filter(|_| rivals.len() > 1 && order.target.terms.len() == 1),
                clauses.get_mut(place),
            ) {
                order.target.terms.extend(lent);
            }
        }
    }

    /// Gives one of two neighbours in a list the noun of the other: "valves 1 and 2", "the hall and porch lights".
    fn share_noun(&self, first: &mut ParsedOrder, second: &mut ParsedOrder) {
        let finds = |order: &ParsedOrder| {
            let found = self.find(&order.target, &|device| device.kind.is_output());
            !found.devices.is_empty()
                && found.trust != Trust::Doubtful
                && found.devices.iter().all(|device| device.kind.is_output())
        };
        let is_a_place = |order: &ParsedOrder| {
            self.devices
                .iter()
                .any(|device| self.is_within(&order.target, device))
        };
        let is_number = |term: &Term| has_digit(&term.key);
        if !second.target.terms.is_empty() && second.target.terms.iter().all(is_number) {
            let nouns = first
                .target
                .terms
                .iter()
                .filter(|term| !is_number(term))
                .cloned();
            second.target.terms.splice(0..0, nouns);
        } else if let [_, .., noun] = second.target.terms.as_slice()
            && !first.target.terms.is_empty()
            && !finds(first)
        {
            first.target.terms.push(noun.clone());
        } else if let [noun, _, ..] = first.target.terms.as_slice()
            && !second.target.terms.is_empty()
            && !finds(second)
            && is_a_place(second)
        {
            // "The lights in the hall and the kitchen."
            second.target.terms.insert(0, noun.clone());
        }
    }
}
