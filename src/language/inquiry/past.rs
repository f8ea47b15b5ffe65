//! Questions for the history: "how cold was it last night?", "when did the pump last run?", "why is the fan off?".

use super::{Figure, Inquiry, Reading, is_asked, is_break, without_pauses};
use crate::devices::{Behaviour, Device, Nature};
use crate::language::Trust;
use crate::language::lexicon::Meaning::{self, *};
use crate::language::order::TargetWords;
use crate::language::period::{Period, take_period};
use crate::language::sentence::Sentence;
use crate::language::tokens::Token::{self, Word};
use crate::language::tokens::{Term, has};
use crate::language::words::Typo;

/// After so many follow-ups, the question has to be asked anew.
const MOST_FOLLOW_UPS: usize = 12;

/// Words that say what is asked, the strongest first: "when was it coldest?" asks for the lowest.
const FIGURES: [Meaning; 8] = [Why, Minimum, Maximum, Average, Count, Length, When, Amount];
/// Words for a state, the strongest first: the "on" of "off on Monday" is none.
const STATES: [Meaning; 8] = [Off, Stop, Unlock, Lock, Close, Open, Start, On];
/// Words that a question may have, and that say nothing about which figure or device it is for.
const NEUTRAL: [Meaning; 27] = [
    Ask, Show, Tell, Want, Is, Past, Subject, State, Aspect, Light, The, A, It, Them, All, Here,
    Of, In, At, For, Last, Since, Becomes, Reaches, Gear, Give, From,
];

/// Tells the devices that a search may find.
type Wanted<'w> = &'w dyn Fn(&Device) -> bool;

/// What the words of one question say, before any device is looked up.
#[derive(Clone, Default)]
struct PastQuestion {
    /// One of [`FIGURES`].
    figure: Option<Meaning>,
    /// `Minimum` for a word like "cold", and `Maximum` for one like "hot".
    leaning: Option<Meaning>,
    /// One of [`STATES`].
    state: Option<Meaning>,
    period: Option<Period>,
    terms: Vec<Term>,
    /// How many of `terms` say what was used: the "water" of "how much water".
    stuff: usize,
    /// It speaks of degrees or of frost, and so of a thermometer.
    is_of_degrees: bool,
    /// The tokens that are no part of the period.
    rest: Vec<Token>,
}

impl PastQuestion {
    fn has(&self, meanings: &[Meaning]) -> bool {
        has(&self.rest, meanings)
    }

    /// Whether it is about a measured value, and not about being on.
    fn is_of_a_value(&self) -> bool {
        matches!(self.figure, Some(Minimum | Maximum | Average))
            || self.leaning.is_some()
            || self.is_of_degrees
    }

    /// Takes over what a follow-up says.
    fn amend(&mut self, more: Self) {
        if more.figure.is_some() || !more.terms.is_empty() {
            self.leaning = more.leaning;
        }
        if !more.terms.is_empty() {
            (self.terms, self.stuff) = (more.terms, more.stuff);
            self.is_of_degrees = more.is_of_degrees;
        }
        self.figure = more.figure.or(self.figure);
        self.state = more.state.filter(|state| *state != On).or(self.state);
        self.period = more.period.or(self.period.take());
    }
}

/// Whether a verb in `tokens` is in the past tense. A participle is not: "is the pump switched on?"
fn has_past_tense(tokens: &[Token]) -> bool {
    let mut tails = (0..tokens.len()).filter_map(|place| tokens.get(place..));
    tails.any(|tail| match tail {
        [Word(Past), Word(Claim), ..] => false,
        [first, ..] => first.is(&[Past, Last, Since]),
        [] => false,
    })
}

impl<'a> Sentence<'a> {
    pub(super) fn read_past(
        &self,
        tokens: &[Token],
        topic: &[&'a Device],
        follow_ups: &[Sentence<'a>],
    ) -> Reading<'a> {
        let mut question = self.past_question(tokens)?;
        if question.figure == Some(Why) {
            return self
                .read_why(&question, topic)
                .filter(|_| follow_ups.is_empty());
        }
        let mut trust = self.tense(&question, is_asked(tokens))?;
        for follow_up in follow_ups {
            question.amend(
                follow_up
                    .follow_up()
                    .filter(|_| follow_ups.len() <= MOST_FOLLOW_UPS)?,
            );
        }
        let (devices, fit) = self.asked_about(&question, topic)?;
        let mut figures: Vec<(&Device, Figure)> = Vec::new();
        for device in devices
            .into_iter()
            .flat_map(|it| self.recorders(it, &question))
        {
            let is_new = !figures.iter().any(|(other, _)| other.index == device.index);
            let figure = self.figure_for(device, &question).filter(|_| is_new);
            figures.extend(figure.map(|figure| (device, figure)));
        }
        // "Is the pump's maximum set?" and "fan max today" are not about the record.
        let is_told = is_asked(tokens) || matches!(question.figure, Some(Count | Length));
        let is_settable = figures.iter().any(|(device, _)| device.kind.is_settable());
        if figures.is_empty()
            || is_settable && (!is_told || trust > Trust::Plain && question.is_of_a_value())
        {
            return None;
        }
        let is_counted = |(_, figure): &(_, Figure)| *figure == Figure::Quantity;
        if question.figure == Some(Amount) && trust > Trust::Plain {
            // "How much water is there today?" asks for the level.
            if !figures.iter().all(is_counted) {
                return None;
            }
            trust = Trust::Plain;
        }
        // "Was it cold?" leans on something that was said before.
        let is_vague = |(_, figure): &(_, Figure)| !matches!(figure, Figure::LastRun { .. });
        if question.figure.is_none() && question.period.is_none() && figures.iter().any(is_vague) {
            trust = Trust::Inferred;
        }
        let period = question.period;
        Some((Inquiry::Past { figures, period }, trust.max(fit)))
    }

    /// Sorts `tokens` into the parts of a question. `None` if one of them has no place in it.
    fn past_question(&self, tokens: &[Token]) -> Option<PastQuestion> {
        let (period, rest) = take_period(tokens)?;
        let rest: Vec<Token> = rest.into_iter().map(|(_, token)| token.clone()).collect();
        let mut cues: Vec<Meaning> = rest.iter().filter_map(Token::meaning).collect();
        let mut question = PastQuestion {
            period,
            ..PastQuestion::default()
        };
        // "The pump won't start" asks why not.
        if cues.contains(&Not) && self.has_listed("failing") {
            cues.push(Why);
        }
        let is_why = cues.contains(&Why);
        let has_state = has(&rest, &STATES) || has(&rest, &[Up, Down]);
        let mut is_stuff = false;
        for (place, token) in rest.iter().enumerate() {
            let (before, next) = (rest.get(place.wrapping_sub(1)), rest.get(place + 1));
            let follows = |meanings: &[Meaning]| before.is_some_and(|it| it.is(meanings));
            is_stuff = token.term().is_some() && (is_stuff || follows(&[Amount]));
            match token {
                Token::Term(term) => {
                    let is_listed = |list| self.vocabulary.lexicon.is_listed(list, &term.text);
                    for (extreme, superlatives, adjectives) in
                        [(Minimum, "least", "scant"), (Maximum, "most", "ample")]
                    {
                        if is_listed(superlatives) {
                            cues.push(extreme);
                        } else if is_listed(adjectives)
                            && !self.is_own_word(term)
                            && !cues.contains(&Claim)
                        {
                            question.leaning = Some(extreme);
                        }
                    }
                    question.stuff +=
                        usize::from(is_stuff && question.stuff == question.terms.len());
                    question.terms.push(term.clone());
                }
                Word(Low | Down) if !is_why => question.leaning = Some(Minimum),
                Word(High | Up) if !is_why => question.leaning = Some(Maximum),
                Word(Freezing) => {
                    question.leaning = Some(Minimum);
                    question.is_of_degrees = true;
                }
                Word(Degrees | Celsius | Fahrenheit) => question.is_of_degrees = true,
                // The lowest value answers "did it get below 5?".
                Word(Number(_) | Minus) | Token::Percentage(_) if follows(&[Below]) => {
                    question.leaning = Some(Minimum)
                }
                Word(Number(_)) | Token::Percentage(_) if follows(&[Above]) => {
                    question.leaning = Some(Maximum)
                }
                Word(Number(_)) if follows(&[Minus]) => {}
                Word(Above | Below) | Token::End { .. } => {}
                // "Did" and "when", but not "will" or "should".
                Word(Question) if is_why || next.is_some_and(|next| next.is(&[Past])) => {}
                Word(Not) if is_why => {}
                Word(Claim) if follows(&[Past, Claim]) => {}
                Word(Verb) if has_state && (is_why || cues.contains(&Past)) => {}
                Word(Power | Press) if is_why || cues.contains(&Past) => {}
                Word(If) if follows(&[Tell]) => {}
                Word(And | But | So) if place == 0 => {}
                Word(To) if next.is_none_or(is_break) => {}
                Word(Unit(_)) if follows(&[All]) => {}
                _ if token.is(&NEUTRAL) || token.is(&FIGURES) || token.is(&STATES) => {}
                _ => return None,
            }
        }
        let strongest = |ranked: &[Meaning]| ranked.iter().copied().find(|it| cues.contains(it));
        question.figure = strongest(&FIGURES);
        question.state = strongest(&STATES);
        // "The last time that the pump ran."
        if cues.contains(&Last) && matches!(question.figure, None | Some(Amount)) {
            question.figure = Some(When);
        }
        // The record does not say how long it was cold, or when it was last dry.
        let is_of_runs = matches!(question.figure, Some(Count | Length | When));
        let is_mixed = is_of_runs && question.is_of_a_value()
            || cues.contains(&Average) && has(&rest, &[Count, Length, Amount])
            || has(&rest, &[Count, Length]) && matches!(question.figure, Some(Minimum | Maximum));
        // "The lowest and the highest."
        if cues.contains(&Minimum) && cues.contains(&Maximum) {
            question.figure = None;
        }
        question.rest = rest;
        (!is_mixed).then_some(question)
    }

    /// How sure it is that `question` asks about the past. `None` if it does not.
    fn tense(&self, question: &PastQuestion, is_asked: bool) -> Option<Trust> {
        let period = question.period.as_ref();
        // "Lowest temperature last night" asks with no verb, but "it was cold last night" tells.
        if !is_asked && question.has(&[Subject, Is, Past, Verb, Want, Becomes]) {
            return None;
        }
        let is_perfect = self.has_listed("perfect")
            && (question.has(&[Past])
                || question.has(&[Start]) && !has(&self.tokens, &[Polite])
                || question.state.is_some() && question.has(&[State])
                || period.is_some());
        if has_past_tense(&question.rest)
            || is_perfect
            || period.is_some_and(Period::is_surely_past)
        {
            return Some(Trust::Plain);
        }
        let is_likely = match question.figure {
            Some(Minimum | Maximum | Average) => true,
            Some(Count | Length | Amount) => {
                period.is_some() && !question.has(&[Is])
                    || question.figure == Some(Amount) && period.is_some()
            }
            None => period.is_some() && !question.has(&[Is]) && question.has(&[Claim]),
            _ => false,
        };
        is_likely.then_some(Trust::Inferred)
    }

    /// Reads the message as an amendment to the question before it: "and yesterday?", "what about the fan?".
    fn follow_up(&self) -> Option<PastQuestion> {
        let tokens = without_pauses(self.question_tokens().0);
        let more = self.past_question(&tokens).filter(|_| !self.is_cut)?;
        let is_linked = tokens.first().is_some_and(|first| first.is(&[And]));
        let says_more = more.figure.is_some() || more.period.is_some();
        // "And the fan on" is an order, and so is "max" with no question mark.
        let is_a_question = is_asked(&tokens)
            || more.period.is_some()
            || is_linked && more.figure != Some(Maximum) && more.figure != Some(Minimum)
            || more.has(&[The]);
        let is_a_fragment = !more.has(&[
            Is, Past, Verb, Want, Why, Start, Stop, Off, Open, Close, Lock, Unlock, Up, Down, Low,
            High,
        ]) && (more.terms.is_empty() || is_linked && more.state.is_none());
        (is_a_fragment && is_a_question && (says_more || !more.terms.is_empty())).then_some(more)
    }

    /// The devices that `question` is about, and how well its words fit them.
    fn asked_about(
        &self,
        question: &PastQuestion,
        topic: &[&'a Device],
    ) -> Option<(Vec<&'a Device>, Trust)> {
        let is_preferred = |device: &Device| match question.figure {
            _ if question.is_of_a_value() => device.kind.is_sampled(),
            Some(Amount) => device.kind.is_counted() || device.dosing.is_some(),
            Some(Why) => device.kind.is_settable(),
            None if question.state.is_none() && !question.has(&[Claim]) => device.kind.is_sampled(),
            _ => has_runs(device),
        };
        let all = question.terms.as_slice();
        let mut specific = all.to_vec();
        let is_aside = |term: &Term| self.vocabulary.lexicon.is_listed("aside", &term.text);
        specific.retain(|term| !self.is_site(term) && !is_aside(term) || self.is_own_word(term));
        if specific.is_empty() && !all.iter().any(is_aside) {
            let mut devices = topic.to_vec();
            // "Did it go below zero?"
            let is_of_weather =
                topic.is_empty() && question.leaning == Some(Minimum) && question.has(&[It]);
            if question.is_of_degrees || is_of_weather {
                devices.retain(|device| device.is_temperature());
                if devices.is_empty() {
                    let measures = |it: &&Device| it.is_temperature() && it.kind.is_sampled();
                    devices.extend(self.devices.iter().filter(measures));
                }
            }
            // "How long did I sleep?" and "why not?" are not about the last device.
            let needs_no_pronoun = match question.figure {
                Some(Why) => question.state.is_some(),
                figure => figure.is_some() && !question.has(&[Subject]),
            };
            let is_of_it = all.is_empty() && (question.has(&[It, Them]) || needs_no_pronoun)
                || question.is_of_degrees;
            return is_of_it.then_some((devices, Trust::Plain));
        }
        let without_stuff = all.get(question.stuff..).filter(|_| question.stuff > 0);
        let tries: [(&[Term], Wanted); 5] = [
            (all, &is_preferred),
            (&specific, &is_preferred),
            (without_stuff.unwrap_or_default(), &is_preferred),
            (all, &|_| true),
            (&specific, &|_| true),
        ];
        tries.into_iter().find_map(|(terms, wanted)| {
            let target = TargetWords {
                terms: terms.into(),
                ..TargetWords::default()
            };
            let mut found = self.find(&target, wanted);
            found.devices.retain(|device| wanted(device));
            let worst_typo = terms.iter().map(|term| term.typo).max()?;
            // "When was I last in the kitchen?" names only the place of a lamp.
            let is_beside = found.trust == Trust::Doubtful && worst_typo == Typo::None;
            let says_what = question.state.is_some()
                || question.is_of_a_value()
                || question.figure == Some(Amount);
            if found.devices.is_empty() || worst_typo == Typo::Doubtful || is_beside && !says_what {
                return None;
            }
            let is_exact =
                worst_typo == Typo::None && (!is_beside || question.figure == Some(Amount));
            Some((
                found.devices,
                if is_exact {
                    Trust::Plain
                } else {
                    Trust::Inferred
                },
            ))
        })
    }

    /// The devices whose records answer a question about `device`. A climate has only its setpoint on record.
    fn recorders(&self, device: &'a Device, question: &PastQuestion) -> Vec<&'a Device> {
        let meter = device.dosing.as_ref().and_then(|dosing| dosing.meter());
        let is_of_runs =
            !question.is_of_a_value() && (question.figure.is_some() || question.state.is_some());
        let indexes = match (&device.behaviour, meter) {
            (Behaviour::Climate(_), _) if is_of_runs => device.drives(),
            (Behaviour::Climate(climate), _) => vec![climate.sensor],
            (_, Some(meter)) if question.figure == Some(Amount) => vec![meter],
            _ => vec![device.index],
        };
        let devices = indexes.into_iter();
        devices
            .filter_map(|index| self.devices.get(index))
            .collect()
    }

    /// What `question` asks of `device`. `None` if its record cannot tell that.
    fn figure_for(&self, device: &Device, question: &PastQuestion) -> Option<Figure> {
        // A lock is on when it is closed.
        let is_lock = self.vocabulary.nature(device) == Nature::Lock;
        let is_on = match question.state {
            Some(Open) => !is_lock,
            Some(Close) => is_lock,
            state => !matches!(state, Some(Off | Stop | Unlock)),
        };
        let is_moment = matches!(&question.period, Some(Period::Of(point)) if point.is_moment());
        let is_counted = device.kind.is_counted();
        let runs = |is_yes_or_no| match question.period {
            None if question.figure != Some(Count) && question.figure != Some(Amount) => {
                Figure::LastRun { is_on }
            }
            _ => Figure::Runs {
                is_on,
                is_yes_or_no,
            },
        };
        Some(match question.figure {
            Some(Minimum | Maximum | Average) if !device.kind.is_numeric() || is_counted => {
                return None;
            }
            Some(When | Count | Length) if !has_runs(device) => return None,
            _ if is_moment => Figure::Values,
            Some(Minimum) => Figure::Lowest,
            Some(Maximum) => Figure::Highest,
            Some(Average) => Figure::Average,
            Some(When) => Figure::LastRun { is_on },
            Some(Amount) if device.dosing.is_some() => Figure::Quantity,
            _ if is_counted => Figure::Quantity,
            _ if question.leaning == Some(Minimum) && device.kind.is_numeric() => Figure::Lowest,
            _ if question.leaning == Some(Maximum) && device.kind.is_numeric() => Figure::Highest,
            Some(_) if has_runs(device) => runs(false),
            None if has_runs(device) && !question.has(&[Ask]) => runs(true),
            None if has_runs(device) && !device.kind.is_numeric() => runs(false),
            _ => Figure::Values,
        })
    }

    /// "Why is the pump on?", "why won't it start?". What is known now does not explain another day.
    fn read_why(&self, question: &PastQuestion, topic: &[&'a Device]) -> Reading<'a> {
        let (mut devices, trust) = self.asked_about(question, topic)?;
        devices.retain(|device| device.kind.is_settable());
        let is_today =
            |period: &Period| matches!(period, Period::Of(_)) && !period.is_surely_past();
        let is_dated = question.period.is_some();
        if devices.is_empty() || question.is_of_a_value() || question.has(&[Count, Length]) {
            return None;
        }
        if !question.has(&[Not]) || matches!(question.state, Some(Off | Stop)) {
            return (!is_dated).then_some((Inquiry::Why(devices), trust));
        }
        let is_sure = !is_dated && question.has(&[Why]);
        let trust = if is_sure { trust } else { Trust::Inferred };
        (question.period.iter().all(is_today)).then_some((Inquiry::WhyNot(devices), trust))
    }

    /// Whether some part of the message is a question about the past, be it one that can be read or not.
    pub fn asks_about_the_past(&self) -> bool {
        let is_superlative = |term: &Term| {
            let lexicon = &self.vocabulary.lexicon;
            lexicon.is_listed("least", &term.text) || lexicon.is_listed("most", &term.text)
        };
        let mut parts = self.finer().tokens.split_inclusive(is_break);
        parts.any(|part| {
            let is_past = has_past_tense(part)
                || has(part, &[Yesterday, Ago, Average, Count])
                || part.iter().filter_map(Token::term).any(is_superlative);
            is_past && is_asked(part)
        })
    }
}

/// Whether it makes sense to ask how long the device was on, or open.
fn has_runs(device: &Device) -> bool {
    device.kind.is_output() || device.kind.is_on_off() || device.kind.is_steering()
}
