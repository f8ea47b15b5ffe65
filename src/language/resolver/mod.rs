//! From a message's orders to what should be done. All of it is done or none: half a request can be worse than either.

mod loosely;
mod referents;
mod settling;

use super::clause::{Clause, ClauseKind};
use super::lexicon::Meaning::*;
use super::order::{Amount, ParsedOrder, TargetWords};

use super::sentence::Sentence;
use super::tokens::{Token, has};
use super::value::{ValueGap, value};
use super::{Clarification, Impossible, Intent, Trust, Understanding};
use crate::devices::{Device, Nature, Value};

/// The most devices that a doubtful order may be for. Nobody reads a longer list before saying yes.
const MOST_CONFIRMED: usize = 16;
/// Dials and remote controls count up to this.
const TOP_OF_A_DIAL: f64 = 10.0;

/// Works out which devices and values the clauses of one message mean.
///
/// Its methods return `Err` to end the reading early, with the understanding that the message gets in its place.
pub(super) struct Resolver<'s, 'a> {
    pub sentence: &'s Sentence<'a>,
    /// What "it" and "them" mean at this point.
    pub topic: Vec<&'a Device>,
    /// The person's answers to our questions so far, which fill the gaps in order.
    pub answers: &'s [Sentence<'a>],
    trust: Trust,
    /// What is to be done so far. The flag is true for an intent that comes from a group, like "all lights". That gives
    /// way to what is said of its device by name.
    intents: Vec<(Intent<'a>, bool)>,
    /// The devices that the message says to leave alone.
    spared: Vec<&'a Device>,
    /// The words of each exception.
    exceptions: Vec<TargetWords>,
}

impl<'s, 'a> Resolver<'s, 'a> {
    pub fn new(
        sentence: &'s Sentence<'a>,
        topic: &[&'a Device],
        answers: &'s [Sentence<'a>],
    ) -> Self {
        Self {
            sentence,
            topic: topic.into(),
            answers,
            trust: Trust::Plain,
            intents: Vec::new(),
            spared: Vec::new(),
            exceptions: Vec::new(),
        }
    }

    /// Lowers the trust in the whole reading to `trust`, unless it is lower already.
    pub fn lower(&mut self, trust: Trust) {
        self.trust = self.trust.max(trust);
    }

    pub fn read(
        &mut self,
        clauses: &[(Clause, ClauseKind)],
    ) -> Result<Understanding<'a>, Understanding<'a>> {
        let mut before: Option<&(Clause, ClauseKind)> = None;
        for this @ (clause, kind) in clauses {
            match kind {
                ClauseKind::Order(order) | ClauseKind::Exception(order)
                    if before.is_some_and(|(_, first)| adds_nothing(clause, order, first)) => {}
                ClauseKind::Order(order) => {
                    self.check_context(clause, order, before)?;
                    self.resolve_order(order)?;
                }
                ClauseKind::Exception(order) => {
                    let found = self
                        .sentence
                        .find(&order.target, &|device| device.kind.is_output());
                    if found.devices.is_empty() {
                        return Err(Understanding::Talk);
                    }
                    self.spared.extend(found.devices);
                    self.exceptions.push(order.target.clone());
                }
                ClauseKind::Query => {
                    let (devices, trust) = self.sentence.queried(clause, &self.topic);
                    self.lower(if devices.is_empty() {
                        Trust::Doubtful
                    } else {
                        trust
                    });
                    self.intents
                        .extend(devices.iter().map(|device| (Intent::Get(device), true)));
                    self.topic = devices;
                }
                // A duration that stands apart may be one that the order needs.
                ClauseKind::Remark | ClauseKind::Unclear
                    if clause.tokens.iter().any(Token::is_span) =>
                {
                    return Err(Understanding::Talk);
                }
                ClauseKind::Remark => {
                    self.lower(Trust::Inferred);
                    self.topic = self.sentence.subject(clause);
                    if self.intents.is_empty() && clauses.len() > 2 && opens_a_story(&clause.tokens)
                    {
                        self.lower(Trust::Doubtful);
                    }
                }
                ClauseKind::Unclear if has(&clause.tokens, &[Not]) => {
                    return Err(Understanding::Talk);
                }
                ClauseKind::Unclear => self.lower(Trust::Doubtful),
            }
            before = Some(this);
        }
        self.lower(
            self.sentence
                .vocabulary
                .weigh_remarks(clauses, &self.intents),
        );
        self.finish()
    }

    /// Weighs the clause before an order, which can make the order a part of something else.
    fn check_context(
        &mut self,
        clause: &Clause,
        order: &ParsedOrder,
        before: Option<&(Clause, ClauseKind)>,
    ) -> Result<(), Understanding<'a>> {
        match (clause.joint, before) {
            // "Run the pump for a minute, then start the fan."
            (Some(Then), Some((_, ClauseKind::Order(first)))) if first.hold.is_some() => {
                return Err(Understanding::Later);
            }
            // "Don't open the vent and start the fan", "I get up and open the blinds".
            (Some(And | Then), Some((first, kind))) if !matches!(kind, ClauseKind::Order(_)) => {
                let is_imperative = first
                    .tokens
                    .first()
                    .is_some_and(|opening| opening.is(&[Show, Keep]));
                self.lower(if is_imperative {
                    Trust::Plain
                } else {
                    Trust::Doubtful
                });
            }
            // "Is the soil dry? Water the beans."
            (_, Some((_, ClauseKind::Query))) if !order.target.terms.is_empty() => {
                self.lower(Trust::Doubtful)
            }
            _ => {}
        }
        if clause.asked {
            self.lower(Trust::Doubtful);
        }
        Ok(())
    }

    /// Adds an intent for each device that `order` is for.
    fn resolve_order(&mut self, order: &ParsedOrder) -> Result<(), Understanding<'a>> {
        if let Some(pin) = &order.target.pin {
            let intent = self
                .sentence
                .pin_order(order, pin)
                .ok_or(Understanding::Talk)?;
            self.intents.push((intent, false));
            return Ok(());
        }
        if order.is_implied() || order.states.is_empty() && !order.has_number() {
            self.lower(Trust::Inferred);
        }
        // "Start the pump and the fan and run them for a minute" is about both.
        let refers_back = order.target.marks.contains(&Them)
            && self.changed().len() > 1
            && self.intents.iter().all(|(_, is_group)| !is_group);
        if refers_back {
            self.topic = self.changed();
        }
        let (devices, is_group) = self.devices(order)?;
        let is_group = is_group && !refers_back;
        // Whoever says "turn on the garage" or "front door off" may be thinking of a light.
        let says = |states: &[_]| order.states.iter().any(|state| states.contains(state));
        let moves = |device: &&Device| {
            matches!(
                self.sentence.vocabulary.nature(device),
                Nature::Lock | Nature::Cover
            )
        };
        let is_stored = self.sentence.is_stored && order.opener.is_none();
        if says(&[On, Off, Out])
            && !says(&[Open, Lock, Unlock])
            && !is_stored
            && devices.iter().any(moves)
        {
            self.lower(Trust::Doubtful);
        }
        if devices
            .iter()
            .any(|device| self.may_run_too_long(order, device))
        {
            self.lower(Trust::Doubtful);
        }
        let mut order = order.clone();
        for device in &devices {
            let mut found = value(&order, device, self.sentence);
            if found == Err(ValueGap::Level) {
                let question = Clarification::WhatLevel(devices.clone());
                order.amount = Some(self.answer(question)?.amount().ok_or(Understanding::Talk)?);
                (order.step, order.measured) = (None, None);
                found = value(&order, device, self.sentence);
            }
            let is_a_step = self.sentence.steps_up(&order, device).is_some();
            let hold = order
                .hold
                .or_else(|| self.sentence.time_left(device).filter(|_| is_a_step));
            // "Up to seven" is not meant in percent, where that would be down.
            let falls = |amount: Amount| {
                let present = self.sentence.value_of(device).and_then(Value::number);
                !amount.is_share
                    && amount.number <= TOP_OF_A_DIAL
                    && present.is_some_and(|it| it > amount.number)
            };
            if order.states == [Up]
                && order.over.is_none()
                && device.kind.is_percent()
                && order.amount.is_some_and(falls)
            {
                self.lower(Trust::Doubtful);
            }
            match found {
                // A switch among dimmers takes no level.
                Ok(value) if is_group && value.ends_with('%') => {}
                Ok(value) => self.intents.push((
                    Intent::Set {
                        device,
                        value,
                        hold,
                    },
                    is_group,
                )),
                Err(_) if is_group => {}
                Err(ValueGap::NoLevels) => {
                    return Err(Understanding::Cannot(Impossible::NoLevels(device)));
                }
                Err(_) => return Err(Understanding::Talk),
            }
        }
        self.topic = devices;
        Ok(())
    }

    /// The devices that the intents so far would set.
    fn changed(&self) -> Vec<&'a Device> {
        self.intents
            .iter()
            .filter(|(intent, _)| intent.is_change())
            .filter_map(|(intent, _)| intent.device())
            .collect()
    }

    /// Takes the person's next answer. If there is none yet, the reading ends with `question`.
    fn answer(
        &mut self,
        question: Clarification<'a>,
    ) -> Result<&'s Sentence<'a>, Understanding<'a>> {
        let Some((answer, rest)) = self.answers.split_first() else {
            return Err(Understanding::Ask {
                question,
                trust: self.trust,
            });
        };
        self.answers = rest;
        Ok(answer)
    }

    /// Takes out the exceptions, and merges what is said twice of one device. A contradiction makes it all mere talk.
    fn finish(&mut self) -> Result<Understanding<'a>, Understanding<'a>> {
        let changed = self.changed();
        let excepted: Vec<&Device> = self
            .exceptions
            .iter()
            .flat_map(|target| self.excepted(target, &changed))
            .collect();
        let mut intents: Vec<(Intent, bool)> = Vec::new();
        for (intent, is_group) in std::mem::take(&mut self.intents) {
            let Intent::Set {
                device,
                value,
                hold,
            } = &intent
            else {
                intents.push((intent, is_group));
                continue;
            };
            if is_group && excepted.iter().any(|spared| spared.index == device.index) {
                continue;
            }
            if self
                .spared
                .iter()
                .any(|spared| spared.index == device.index)
            {
                if is_group {
                    continue;
                }
                return Err(Understanding::Talk);
            }
            let is_same = |(other, _): &&mut (Intent, bool)| {
                other.is_change()
                    && other
                        .device()
                        .is_some_and(|same| same.index == device.index)
            };
            match intents.iter_mut().find(is_same) {
                None => intents.push((intent, is_group)),
                Some((_, false)) if is_group => {}
                Some(earlier @ (_, true)) if !is_group => *earlier = (intent, false),
                // "Turn on the fan and set it to 40."
                Some((
                    Intent::Set {
                        value: first,
                        hold: None,
                        ..
                    },
                    _,
                )) if first == "on" && (value == "on" || value.parse::<f64>().is_ok()) => {
                    let merged = Intent::Set {
                        device,
                        value: value.clone(),
                        hold: *hold,
                    };
                    if let Some((earlier, _)) = intents.iter_mut().find(is_same) {
                        *earlier = merged;
                    }
                }
                Some((
                    Intent::Set {
                        value: first,
                        hold: same,
                        ..
                    },
                    _,
                )) if first == value && same == hold => {}
                Some(_) => return Err(Understanding::Talk),
            }
        }
        let intents: Vec<Intent> = intents.into_iter().map(|(intent, _)| intent).collect();
        if self.trust == Trust::Doubtful && intents.len() > MOST_CONFIRMED {
            return Err(Understanding::Cannot(Impossible::TooManyDevices));
        }
        if intents.is_empty() {
            Err(Understanding::Talk)
        } else {
            Ok(Understanding::Do {
                intents,
                trust: self.trust,
            })
        }
    }
}

/// Whether `order` only repeats the one before, as in "run the pump for a minute, then stop it" and "start the fan and
/// leave it on".
fn adds_nothing(clause: &Clause, order: &ParsedOrder, before: &ClauseKind) -> bool {
    let ClauseKind::Order(first) = before else {
        return false;
    };
    let is_bare = order.target.terms.is_empty()
        && order
            .target
            .marks
            .iter()
            .all(|mark| matches!(mark, It | Them))
        && order.hold.is_none()
        && !order.has_number();
    let ends = |order: &ParsedOrder| {
        order
            .states
            .iter()
            .any(|state| matches!(state, Off | Stop | Close))
    };
    is_bare
        && (order.opener == Some(Keep) && ends(order) == ends(first)
            || clause.joint == Some(Then) && first.hold.is_some() && ends(order) && !ends(first))
}

/// Whether the orders after this remark may go on with it: "I get up, open the vent and start the fan".
fn opens_a_story(tokens: &[Token]) -> bool {
    has(tokens, &[Subject]) && !has(tokens, &[Is, Past])
        || has(tokens, &[Verb, Show, Start, Stop, Open, Close, Lock]) && has(tokens, &[Subject, To])
}
