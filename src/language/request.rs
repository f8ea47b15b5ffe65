//! From a message's orders to what should be done. All of it is done or none: half a request can be worse than either.

use super::clause::{Clause, Mood};
use super::lexicon::Meaning::*;
use super::order::{Order, Target};
use super::referents::list;
use super::sentence::Sentence;
use super::tokens::{Token, has};
use super::value::{Gap, value};
use super::{Intent, Trust, Understanding};
use crate::devices::{Device, Nature};

/// Nobody reads a longer list before saying yes.
const MOST_CONFIRMED: usize = 16;

/// Ends the reading early, with what is to be said in its place.
pub type Halt<'a> = Understanding<'a>;

pub(super) struct Request<'s, 'a> {
    pub sentence: &'s Sentence<'a>,
    /// What "it" and "them" mean at this point.
    pub topic: Vec<&'a Device>,
    /// The person's answers to our questions so far, which fill the gaps in order.
    pub answers: &'s [Sentence<'a>],
    trust: Trust,
    /// Each with whether it comes from a group, and so gives way to what is said of its device by name.
    intents: Vec<(Intent<'a>, bool)>,
    spared: Vec<&'a Device>,
    /// The words of each exception.
    exceptions: Vec<Target>,
}

impl<'s, 'a> Request<'s, 'a> {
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

    pub fn lower(&mut self, trust: Trust) {
        self.trust = self.trust.max(trust);
    }

    pub fn read(&mut self, clauses: &[(Clause, Mood)]) -> Result<Understanding<'a>, Halt<'a>> {
        let mut before: Option<&(Clause, Mood)> = None;
        for this @ (clause, mood) in clauses {
            match mood {
                Mood::Order(order) | Mood::Spare(order)
                    if before.is_some_and(|(_, first)| adds_nothing(clause, order, first)) => {}
                Mood::Order(order) => {
                    self.check_place(clause, order, before)?;
                    self.obey(order)?;
                }
                Mood::Spare(order) => {
                    let found = self
                        .sentence
                        .find(&order.target, &|device| device.kind.is_output());
                    if found.devices.is_empty() {
                        return Err(Understanding::Talk);
                    }
                    self.spared.extend(found.devices);
                    self.exceptions.push(order.target.clone());
                }
                Mood::Query => {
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
                Mood::Remark | Mood::Murky if clause.tokens.iter().any(Token::is_span) => {
                    return Err(Understanding::Talk);
                }
                Mood::Remark => {
                    self.lower(Trust::Inferred);
                    self.topic = self.sentence.subject(clause);
                    if self.intents.is_empty() && clauses.len() > 2 && opens_a_story(&clause.tokens)
                    {
                        self.lower(Trust::Doubtful);
                    }
                }
                Mood::Murky if has(&clause.tokens, &[Not]) => return Err(Understanding::Talk),
                Mood::Murky => self.lower(Trust::Doubtful),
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

    /// What comes before an order can make it part of something else.
    fn check_place(
        &mut self,
        clause: &Clause,
        order: &Order,
        before: Option<&(Clause, Mood)>,
    ) -> Result<(), Halt<'a>> {
        match (clause.joint, before) {
            // "Run the pump for a minute, then start the fan."
            (Some(Then), Some((_, Mood::Order(first)))) if first.hold.is_some() => {
                return Err(Understanding::Later);
            }
            // "Don't open the vent and start the fan", "I get up and open the blinds".
            (Some(And | Then), Some((first, mood))) if !matches!(mood, Mood::Order(_)) => {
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
            (_, Some((_, Mood::Query))) if !order.target.terms.is_empty() => {
                self.lower(Trust::Doubtful)
            }
            _ => {}
        }
        if clause.asked {
            self.lower(Trust::Doubtful);
        }
        Ok(())
    }

    fn obey(&mut self, order: &Order) -> Result<(), Halt<'a>> {
        if let Some(pin) = &order.target.pin {
            let intent = self
                .sentence
                .pin_order(order, pin)
                .ok_or(Understanding::Talk)?;
            self.intents.push((intent, false));
            return Ok(());
        }
        if order.is_implied() || order.states.is_empty() && order.amount.is_none() {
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
        let mut order = order.clone();
        for device in &devices {
            let mut found = value(&order, device, self.sentence.vocabulary);
            if found == Err(Gap::Level) {
                let question = || {
                    format!(
                        "To what level should {} go? Say a number from 0 to 100.",
                        list(&devices, "and")
                    )
                };
                order.amount = Some(
                    self.answer(&question)?
                        .amount()
                        .ok_or(Understanding::Talk)?,
                );
                found = value(&order, device, self.sentence.vocabulary);
            }
            match found {
                // A switch among dimmers takes no level.
                Ok(value) if is_group && value.ends_with('%') => {}
                Ok(value) => self.intents.push((
                    Intent::Set {
                        device,
                        value,
                        hold: order.hold,
                    },
                    is_group,
                )),
                Err(_) if is_group => {}
                Err(_) => return Err(Understanding::Talk),
            }
        }
        self.topic = devices;
        Ok(())
    }

    fn changed(&self) -> Vec<&'a Device> {
        self.intents
            .iter()
            .filter(|(intent, _)| intent.is_change())
            .filter_map(|(intent, _)| intent.device())
            .collect()
    }

    /// The next answer, or else the question to ask.
    pub fn answer(&mut self, question: &dyn Fn() -> String) -> Result<&'s Sentence<'a>, Halt<'a>> {
        let (answer, rest) = self
            .answers
            .split_first()
            .ok_or_else(|| Understanding::Ask {
                question: question(),
                trust: self.trust,
            })?;
        self.answers = rest;
        Ok(answer)
    }

    fn finish(&mut self) -> Result<Understanding<'a>, Halt<'a>> {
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
            let is_same = |(other, _): &&mut (Intent, bool)| matches!(other, Intent::Set { device: same, .. } if same.index == device.index);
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
                    intents
                        .iter_mut()
                        .filter(is_same)
                        .for_each(|(earlier, _)| *earlier = merged.clone());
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
            return Err(Understanding::Cannot(
                "That may mean many devices. Name them, or say \"all\" with no other words.".into(),
            ));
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

/// "Run the pump for a minute, then stop it" and "start the fan and leave it on".
fn adds_nothing(clause: &Clause, order: &Order, before: &Mood) -> bool {
    let Mood::Order(first) = before else {
        return false;
    };
    let is_bare = order.target.terms.is_empty()
        && order
            .target
            .marks
            .iter()
            .all(|mark| matches!(mark, It | Them))
        && order.hold.is_none()
        && order.amount.is_none();
    let ends = |order: &Order| {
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
