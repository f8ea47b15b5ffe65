//! An order for another time or with a condition. Its times and conditions are taken out in one pass, and what is left has
//! to be an order.

use std::ops::Range;
use std::time::Duration;

use super::conditions::{ConditionWords, TestWords, number_in};
use super::{Action, Automation, Condition, Gap, Halt, Reader, Reading, RuleWords, Test, Unread};
use crate::devices::Device;
use crate::devices::condition::{Daytime as RuleTime, Window};
use crate::language::lexicon::Meaning::{self, *};
use crate::language::order::{TargetWords, is_for_later};
use crate::language::times::clock;
use crate::language::tokens::Token::{self, Span, Word};
use crate::language::tokens::has;
use crate::language::when::{Days, TimeWords, When as Time};
use crate::language::{Clarification, Intent, StopEnd, TOGGLE, Trust, Understanding};

/// The words that give an order its value.
const STATES: [Meaning; 11] = [
    On, Off, Out, Open, Close, Start, Stop, Lock, Unlock, Press, Toggle,
];

/// A sentence, sorted into its parts.
#[derive(Default)]
pub struct Parts<'a> {
    pub time: TimeWords,
    when: Vec<ConditionWords<'a>>,
    /// Each exception has its own times.
    unless: Vec<(ConditionWords<'a>, TimeWords)>,
    cooldown: Option<Duration>,
    /// The places of the order's tokens.
    pub order: Vec<usize>,
    /// Those of the order that follows "otherwise".
    otherwise: Option<Vec<usize>>,
    /// A time or a condition came before the order, and so is for all of it.
    is_order_last: bool,
}

impl Parts<'_> {
    pub fn is_a_rule(&self) -> bool {
        !self.when.is_empty() || !self.unless.is_empty() || self.time.needs_a_rule()
    }
}

impl<'a> Reader<'_, 'a> {
    /// Reads the whole message as a new rule or schedule.
    pub(super) fn plan(&mut self) -> Reading<'a, Automation<'a>> {
        let (start, end) = (self.opening_length(), self.tokens.len());
        let exact = self.finer.written(self.sentence.text, start..end);
        if start > 0 && self.sentence.automations.is_exact_rule(exact) {
            return Ok(Automation::AddRule(RuleWords::Exact(exact)));
        }
        let is_a_question = self.is_asked() || self.sentence.opens_with(&[Ask, Is, Question]);
        if is_a_question && !has(self.tokens, &[Tell, Alert]) {
            return Err(Unread);
        }
        let mut parts = self.parts(start..end).ok_or(Unread)?;
        // "Lights off for the night" and "fan on, it's a hot afternoon" are for now.
        let has_half = parts
            .time
            .clocks
            .iter()
            .any(|(time, _)| time.half().is_some());
        let is_for_later = is_for_later(&self.sentence.tokens) && !parts.time.is_empty()
            || has_half
            || parts.time.window.is_some()
            || parts.time.sun.is_some()
            || !parts.when.is_empty()
            || !parts.unless.is_empty();
        if !is_for_later {
            return Err(Unread);
        }
        if parts.is_a_rule() {
            return Ok(Automation::AddRule(self.rule(&parts)?));
        }

        self.infer();
        let mut second = None;
        if let Some(joint) = self.second_schedule(start) {
            parts = self.parts(start..joint).ok_or(Unread)?;
            second = Some(self.parts(joint + 1..end).ok_or(Unread)?);
        }
        let actions = self.steps(&parts, self.topic)?;
        let mut schedules = Vec::new();
        if let Some(mut second) = second {
            // In "lights on at 6 and off at 10 every day", the days are for both.
            let repeats = parts.time.repeats || second.time.repeats;
            (parts.time.repeats, second.time.repeats) = (repeats, repeats);
            match (parts.time.days, second.time.days) {
                (Days::Any, days) => parts.time.days = days,
                (days, Days::Any) => second.time.days = days,
                _ => {}
            }
            let later = self.steps(&second, &devices_of(&actions))?;
            schedules.push((second.time.when().ok_or(Unread)?, later));
        }
        schedules.insert(0, (self.time_of(&mut parts.time)?, actions));
        Ok(Automation::AddSchedules(schedules))
    }

    /// How many tokens an opening like "add a rule to" has.
    fn opening_length(&self) -> usize {
        let is_asking = |token: &&Token| {
            token.is_padding() || token.is(&[Add, Verb, Want, A]) || **token == Word(Show)
        };
        let asking = self.tokens.iter().take_while(is_asking).count();
        let is_noun = |token: &&Token| token.is(&[Rule, Schedule, Vague]);
        let noun = self.rest(asking).iter().take_while(is_noun).count();
        let is_link = |token: &&Token| {
            token.is(&[To, It, Hearsay, So, Because, For, Ask]) || **token == Token::Comma
        };
        let link = self.rest(asking + noun).iter().take_while(is_link).count();
        if noun == 0 { 0 } else { asking + noun + link }
    }

    /// The place of the "and" in "lights on at 6 and off at 10".
    fn second_schedule(&self, start: usize) -> Option<usize> {
        let has_clock = |part: Range<usize>| {
            self.parts(part).is_some_and(|parts| {
                !parts.time.clocks.is_empty() && has(&self.plain(&parts.order), &STATES)
            })
        };
        let joints = (start..self.tokens.len())
            .filter(|place| matches!(self.rest(*place), [Word(And | Then) | Token::Comma, ..]));
        joints
            .take(4)
            .find(|joint| has_clock(start..*joint) && has_clock(joint + 1..self.tokens.len()))
    }

    /// Sorts the tokens of `part`. `None` if it has a condition that cannot be read.
    pub(super) fn parts(&self, part: Range<usize>) -> Option<Parts<'a>> {
        let mut parts = Parts::default();
        let (mut place, mut follows_time, mut left_out) = (part.start, false, 0);
        while let Some(rest @ [token, after @ ..]) = self.tokens.get(place..part.end) {
            let has_order = parts.order.iter().any(|place| !self.is_padding_at(*place));
            let is_a_threshold = token.is(&[Above, Below])
                && number_in(after).is_some_and(|(.., unit)| unit.starts_with('°'))
                && !has(self.tokens, &[Is, Subject, Keep, Not, When, If]);
            let mut length = 1;
            match token {
                // What follows is a reason.
                Word(Because)
                    if has_order
                        && !has(after, &[When, If, Unless, Not])
                        && !(parts.time.is_empty() && parts.when.is_empty()) =>
                {
                    break;
                }
                _ if token.is(&[When, If, Unless]) || is_a_threshold => {
                    let first = place + usize::from(!is_a_threshold);
                    let mut own_time = TimeWords::default();
                    let is_exception = *token == Word(Unless);
                    let time = if is_exception {
                        &mut own_time
                    } else {
                        &mut parts.time
                    };
                    let (end, words) = self.condition(first, part.end, has_order, time)?;
                    if is_exception {
                        parts.unless.push((words, own_time));
                    } else {
                        parts.when.push(words);
                    }
                    length = end - place;
                }
                Word(Except | But | Not)
                    if has_order && self.excepts_a_time(place, follows_time) =>
                {
                    let (taken, days) = days_left_out(after)?;
                    (length, left_out) = (1 + taken, left_out | days);
                }
                Word(Cooldown) => {
                    let links = after
                        .iter()
                        .take_while(|it| it.is(&[Every, In, Of]) || it.term().is_some())
                        .count()
                        .min(1);
                    parts.cooldown = Some(match after.get(links)? {
                        Span(span) => *span,
                        Word(Unit(size)) => Duration::try_from_secs_f64(*size).ok()?,
                        _ => return None,
                    });
                    length = links + 2;
                }
                Word(Else) if has_order && parts.otherwise.is_none() => {
                    parts.otherwise = Some(Vec::new())
                }
                _ => match self.take_time(place, rest, follows_time, &mut parts.time) {
                    Some(taken) => {
                        parts.is_order_last |= !has_order;
                        (place, follows_time) = (place + taken, true);
                        continue;
                    }
                    None => parts
                        .otherwise
                        .as_mut()
                        .unwrap_or(&mut parts.order)
                        .push(place),
                },
            }
            (place, follows_time) = (place + length, false);
        }
        if left_out != 0 {
            parts.time.leave_out(left_out)?;
        }
        Some(parts)
    }

    /// Whether the word at `place` takes a time out, as in "every day but Sunday". That of "but only on Sundays" does not.
    fn excepts_a_time(&self, place: usize, follows_time: bool) -> bool {
        let (takes_out, rest) = match self.rest(place) {
            [Word(But), Word(Not), rest @ ..] | [Word(Except | Not), rest @ ..] => (true, rest),
            [_, rest @ ..] => (
                follows_time && rest.first().is_some_and(|next| !next.is(&[On, At, In])),
                rest,
            ),
            [] => return false,
        };
        takes_out && TimeWords::default().take_all(rest) > 0
    }

    /// Takes the piece of a time that `rest` begins with, at `place`, unless its words belong to the order.
    fn take_time(
        &self,
        place: usize,
        rest: &[Token],
        follows_time: bool,
        time: &mut TimeWords,
    ) -> Option<usize> {
        let before = self.tokens.get(..place)?;
        let follows_name = before.last().is_some_and(|last| last.term().is_some());
        let is_routine = |name: &String| self.finer.words.contains(name);
        let (joints, piece) = match rest {
            [Word(And) | Token::Comma, Word(On), piece @ ..] if follows_time => (2, piece),
            [Word(And) | Token::Comma, piece @ ..] if follows_time => (1, piece),
            // The "on" of "heater on Mondays at 6" is needed for the heater.
            [Word(On), piece @ ..] if has(before, &STATES) || !has_term(before) => {
                let is_a_day =
                    TimeWords::default().take_all(piece) > 0 && !has(piece.get(..1)?, &[At, In]);
                (usize::from(is_a_day), if is_a_day { piece } else { rest })
            }
            _ => (0, rest),
        };
        let is_the_orders = match piece {
            // "The night lamp", "run morning".
            [Word(The), Word(_), next, ..] | [Word(_), next, ..]
                if next.term().is_some() && !follows_time =>
            {
                let named = place + joints + usize::from(piece.first() == Some(&Word(The)));
                // "Dose 1.25 ml".
                let is_decimal = matches!(
                    self.finer.plain(named..named + 1).as_slice(),
                    [Word(Number(_))]
                );
                self.hidden_name(named).is_some() || is_decimal
            }
            // "Fan at 20 every day at 6".
            [Word(At), hour @ ..]
                if follows_name && clock(hour).is_some_and(|(_, it)| it.is_bare) =>
            {
                let later = hour.windows(2).position(|pair| {
                    matches!(
                        pair,
                        [Word(At), Word(Number(_) | Clock(_) | Noon | Midnight)]
                    )
                });
                !time.clocks.is_empty()
                    || later
                        .is_some_and(|later| !has(hour.get(..later).unwrap_or_default(), &[And]))
            }
            _ => false,
        };
        let names_a_routine = before.iter().rfind(|last| !last.is(&[The, Routine]))
            == Some(&Word(Start))
            && piece
                .iter()
                .find(|first| !first.is(&[The]))
                .is_some_and(|first| {
                    first.is(&[Morning, Afternoon, Evening, Night, Daytime, Weekend])
                })
            && self
                .sentence
                .automations
                .routine_list(false)
                .iter()
                .any(is_routine);
        let is_called_a_routine = matches!(
            piece,
            [Word(The), _, Word(Routine), ..] | [_, Word(Routine), ..]
        );
        if is_the_orders || names_a_routine || is_called_a_routine {
            return None;
        }
        let takes_bare = follows_time && (joints > 0 || time.clocks.is_empty() && piece.len() == 1);
        Some(joints + time.take(piece, takes_bare)?)
    }

    fn is_padding_at(&self, place: usize) -> bool {
        self.tokens.get(place).is_none_or(Token::is_padding)
    }

    /// The ordinary tokens at `places`.
    fn plain(&self, places: &[usize]) -> Vec<Token> {
        let mut tokens = Vec::new();
        for place in places {
            match self.rest(*place) {
                // The "over" of a ramp.
                [Word(Above), Span(_), ..] => tokens.push(Word(Across)),
                _ => tokens.extend(self.finer.plain(*place..place + 1)),
            }
        }
        tokens
    }

    /// The order at `places` as a plain one. "The heater should come on" and "keep the heater on" both ask for it on.
    fn order_tokens(&self, places: &[usize]) -> Vec<Token> {
        let lexicon = &self.sentence.vocabulary.lexicon;
        let is_ought = |place: &usize| {
            let word = self
                .finer
                .words_before(*place)
                .and_then(|word| self.finer.words.get(word));
            word.is_some_and(|word| lexicon.is_listed("ought", word))
        };
        let mut tokens = self.plain(places);
        let is_a_wish =
            has(&tokens, &[Want]) || places.iter().any(is_ought) || self.opening_length() > 0;
        let happens = |place: &usize| matches!(self.rest(*place), [Word(Becomes), ..]);
        let names_first = places
            .iter()
            .take_while(|place| !happens(place) && !is_ought(place));
        let subject: Vec<usize> = names_first.copied().collect();
        if is_a_wish && subject.len() < places.len() && has_term(&self.plain(&subject)) {
            tokens = self.plain(&subject);
            tokens.retain(|token| !token.is(&[Want, It, To, Show]) && !token.is_padding());
            tokens.insert(0, Word(Verb));
            for place in places.iter().skip(subject.len()) {
                match self.rest(*place) {
                    [Word(Becomes | Is | Verb), ..] => {}
                    [state, ..] if state.is(&STATES) => tokens.push(state.clone()),
                    _ if is_ought(place) => {}
                    _ => tokens.extend(self.plain(&[*place])),
                }
            }
        } else if has(&tokens, &[On, Off, Open, Close, Lock]) && !has(&tokens, &[Pause, Not]) {
            for token in tokens.iter_mut().filter(|token| token.is(&[Keep])).take(1) {
                *token = Word(Verb);
            }
        }
        tokens
    }

    /// The time of a schedule. It asks for the hour of "every morning".
    fn time_of(&mut self, time: &mut TimeWords) -> Reading<'a, Time> {
        let is_regular = time.repeats && time.interval.is_none();
        if time.clocks.is_empty() && is_regular {
            let answer = self.answer(Clarification::Automation(Gap::TimeOfDay))?;
            let tokens = answer.finer().tokens.as_slice();
            let left = tokens.get(time.take_all(tokens)..).unwrap_or_default();
            if !left.iter().all(Token::is_padding) {
                return Err(Unread);
            }
        }
        time.when().ok_or(Unread)
    }

    /// What a schedule is to do.
    pub(super) fn steps(
        &mut self,
        parts: &Parts,
        topic: &[&'a Device],
    ) -> Reading<'a, Vec<Action<'a>>> {
        if parts.otherwise.is_some() || parts.cooldown.is_some() {
            return Err(Unread);
        }
        let actions = self.actions(&parts.order, topic, false)?;
        let mut values = actions.iter().filter_map(|action| match action {
            Action::Set(Intent::Set { value, .. }) => Some(value),
            _ => None,
        });
        let first = values.clone().next();
        // In "pump on and fan off at 6", the time may be the fan's alone.
        let is_clear =
            values.all(|value| value != TOGGLE && (parts.is_order_last || Some(value) == first));
        if is_clear { Ok(actions) } else { Err(Unread) }
    }

    /// Reads the tokens at `places` as an order. However unsure that reading is, the person sees it before it counts. With
    /// `may_forbid`, "don't water" is read as "off".
    fn actions(
        &mut self,
        places: &[usize],
        topic: &[&'a Device],
        may_forbid: bool,
    ) -> Reading<'a, Vec<Action<'a>>> {
        if let Some(run) = self.routine_run(places).filter(|run| run.length.is_none()) {
            return Ok(vec![Action::Run(run)]);
        }
        let mut tokens = self.order_tokens(places);
        let is_loose = |token: &Token| token.is_padding() || token.is(&[Then, And, But, To]);
        while tokens.pop_if(|last| is_loose(last)).is_some() {}
        tokens.drain(..tokens.iter().take_while(|first| is_loose(first)).count());
        // In "lights off, I have to be up at 6" the time is no part of the order.
        if has(&tokens, &[Subject, Remember]) {
            return Err(Unread);
        }
        let is_all_known = tokens.iter().filter_map(Token::term).all(|term| term.known);
        // "Don't turn the fan on" forbids starting it, and does not say that it is to stop.
        let forbids = may_forbid
            && tokens.first().is_some_and(|first| first.is(&[Not, Pause]))
            && !has(&tokens, &[On]);
        let order = self.sentence.with_tokens(tokens).stored();
        let mut used = 0;
        loop {
            let answers = self.answers.get(..used).unwrap_or_default();
            let reading = order
                .read_mode()
                .or_else(|| order.read_whole(topic, answers))
                .or_else(|| {
                    order
                        .read_as_stop(order.tokens.clone(), StopEnd::Vague, topic, answers)
                        .filter(|_| forbids)
                });
            let (intents, trust) = match reading.ok_or(Unread)? {
                Understanding::Ask { .. } if used < self.answers.len() => {
                    used += 1;
                    continue;
                }
                // "Remind me of it at 6" names no device.
                Understanding::Ask { question, trust }
                    if is_all_known && (has_term(&order.tokens) || !topic.is_empty()) =>
                {
                    self.trust = self.trust.max(trust).min(Trust::Inferred);
                    return Err(Halt::Ask(question));
                }
                Understanding::Do { intents, trust } => (intents, trust),
                Understanding::StopUntil { devices, trust, .. } => {
                    let off = |device| Intent::Set {
                        device,
                        value: "off".into(),
                        hold: None,
                    };
                    (devices.into_iter().map(off).collect(), trust)
                }
                _ => return Err(Unread),
            };
            let only_sets = intents
                .iter()
                .all(|intent| matches!(intent, Intent::Set { .. }));
            if !only_sets || trust == Trust::Doubtful && !is_all_known {
                return Err(Unread);
            }
            if !is_all_known {
                self.infer();
            }
            self.answers = self.answers.get(used..).unwrap_or_default();
            return Ok(intents.into_iter().map(Action::Set).collect());
        }
    }

    pub(super) fn rule(&mut self, parts: &Parts<'a>) -> Reading<'a, RuleWords<'a>> {
        let is_telling = |place: &usize| {
            self.rest(*place)
                .first()
                .is_some_and(|it| it.is(&[Tell, Alert]))
        };
        let tells = parts.order.iter().any(is_telling);
        let mut order = parts.order.clone();
        order.retain(|place| !is_telling(place));
        // "I want to be told", "set up an alert".
        let is_empty = order.iter().all(|place| {
            self.is_padding_at(*place)
                || self
                    .rest(*place)
                    .first()
                    .is_some_and(|it| it.is(&[And, Then, Want, To]))
        });
        let is_an_alert = is_empty
            && self
                .tokens
                .windows(2)
                .any(|pair| pair == [Word(Rule), Word(Vague)]);
        if tells && !self.asks_for_a_message(parts, is_empty) {
            return Err(Unread);
        }

        // "It" in "if the door is left open, close it".
        let subject = parts.when.iter().flat_map(|words| &words.tests).next();
        let target = TargetWords {
            terms: subject.map(|test| test.subject.clone()).unwrap_or_default(),
            ..TargetWords::default()
        };
        let mut topic = self
            .sentence
            .find(&target, &|it| it.kind.is_settable())
            .devices;
        topic.retain(|device| device.kind.is_settable());
        let topic = if topic.is_empty() { self.topic } else { &topic };
        let mut then = Vec::new();
        if !(is_empty && (tells || is_an_alert)) {
            then = self.actions(&order, topic, true)?;
        }
        let outputs = devices_of(&then);
        let otherwise = match &parts.otherwise {
            Some(order) => self.actions(order, &outputs, false)?,
            None => Vec::new(),
        };

        let (mut when, mut unless) = (Vec::new(), Vec::new());
        for words in &parts.when {
            when.extend(self.conditions(words, &outputs, !otherwise.is_empty())?);
        }
        for (words, time) in &parts.unless {
            let mut exception = self.conditions(words, &outputs, true)?;
            add_times(time, &[], &mut exception)
                .filter(|()| time.clocks.is_empty())
                .ok_or(Unread)?;
            unless.push(exception);
        }
        // "If the fan is on, turn it off" is meant for now.
        let is_a_check = |condition: &Condition| {
            matches!(condition, Condition::Device { device, test: Test::Is(_) | Test::IsNot(_), lasting: None }
                if outputs.iter().any(|output| output.index == device.index))
        };
        if !when.is_empty() && when.iter().all(is_a_check) && parts.time.is_empty() {
            return Err(Unread);
        }
        if tells || is_an_alert {
            let mut sensors = Vec::new();
            add_devices(&when, &mut sensors);
            if sensors.is_empty() {
                return Err(Unread);
            }
            then.push(Action::Notify(sensors));
        }
        add_times(&parts.time, &then, &mut when).ok_or(Unread)?;
        if parts.when.is_empty() {
            self.infer();
        }
        if when.is_empty() || unless.iter().any(Vec::is_empty) {
            return Err(Unread);
        }
        Ok(RuleWords::Parts {
            when,
            unless: match unless.len() {
                0 | 1 => unless.pop().unwrap_or_default(),
                _ => vec![Condition::AnyOf(unless)],
            },
            then,
            otherwise,
            cooldown: parts.cooldown.or(parts.time.interval),
        })
    }

    /// Whether a "tell me" asks for a message to come. "Tell me if the pump is on" asks about now, and "tell me when the
    /// door opened" about the past. `is_alone` is false if there is an order beside it.
    fn asks_for_a_message(&self, parts: &Parts, is_alone: bool) -> bool {
        let mut tests = parts.when.iter().flat_map(|words| &words.tests);
        let is_for_now = has(self.tokens, &[Tell]) && has(self.tokens, &[If]);
        let is_telling = |token: &Token| token.is(&[Tell, Alert]);
        let follows_condition = self.tokens.iter().position(is_telling)
            > self.tokens.iter().position(|it| it.is(&[When, If]));
        let is_to_come = |test: &TestWords| {
            test.is_change
                || test.lasting.is_some()
                || (!is_for_now || follows_condition)
                    && (test.has_verb || test.compares() || has(self.tokens, &[Alert]))
        };
        // "Heater on, and tell me when it's 20" wants the heater now.
        (is_alone || follows_condition) && tests.any(is_to_come)
    }
}

/// The days of the week that `tokens` begin with: their count of tokens, and a bit for each. Any other time gives `None`.
fn days_left_out(tokens: &[Token]) -> Option<(usize, u8)> {
    let (mut time, mut taken) = (TimeWords::default(), 0);
    loop {
        let rest = tokens.get(taken..)?;
        let joints = rest
            .iter()
            .take_while(|it| it.is(&[Not, On, And, Or]) || **it == Token::Comma)
            .count();
        let mut more = time.clone();
        match more.take(rest.get(joints..)?, false) {
            Some(length)
                if more.clocks.is_empty() && more.part.is_none() && !more.needs_a_rule() =>
            {
                (time, taken) = (more, taken + joints + length)
            }
            _ => break,
        }
    }
    match time.days {
        Days::Week(days) => Some((taken, days)),
        _ => None,
    }
}

fn has_term(tokens: &[Token]) -> bool {
    tokens.iter().any(|token| token.term().is_some())
}

fn devices_of<'a>(actions: &[Action<'a>]) -> Vec<&'a Device> {
    let device = |action: &Action<'a>| match action {
        Action::Set(intent) => intent.device(),
        _ => None,
    };
    actions.iter().filter_map(device).collect()
}

/// Adds the devices that `conditions` read, each once.
fn add_devices<'a>(conditions: &[Condition<'a>], devices: &mut Vec<&'a Device>) {
    for condition in conditions {
        match condition {
            Condition::Device { device, .. }
                if !devices.iter().any(|it| it.index == device.index) =>
            {
                devices.push(device)
            }
            Condition::AnyOf(lists) => lists.iter().for_each(|list| add_devices(list, devices)),
            _ => {}
        }
    }
}

/// Adds `time` to the conditions of a rule that has these `actions`. `None` if a rule cannot keep to it, as to "tomorrow".
fn add_times(time: &TimeWords, actions: &[Action], conditions: &mut Vec<Condition>) -> Option<()> {
    let between =
        |start: u16, end: u16| Window(RuleTime::Clock(start.into()), RuleTime::Clock(end.into()));
    let (rise, set) = (RuleTime::Sunrise(0), RuleTime::Sunset(0));
    let window = match (time.clocks.as_slice(), time.part) {
        _ if time.delay.is_some() => return None,
        ([], _) if time.window.is_some() || time.sun.is_some() => time.window,
        ([], None) => None,
        ([], Some(Night)) => Some(Window(set, rise)),
        ([], Some(Daytime)) => Some(Window(rise, set)),
        ([], Some(_)) => time
            .hours()
            .map(|(start, end)| between(start * 60, end * 60)),
        // "Water for 20 seconds every day at 6 if the soil is dry" looks at the soil during that minute. A level that
        // the rule kept would end with it.
        ([(clock, part)], _)
            if time.repeats && time.window.is_none() && time.interval.is_none() =>
        {
            let is_kept = |action: &Action| matches!(action, Action::Set(Intent::Set { device, hold: None, .. }) if !device.kind.is_momentary());
            let minute = clock
                .minutes(part.or(time.part))
                .filter(|_| !actions.iter().any(is_kept))?;
            Some(between(minute, minute + 1))
        }
        _ => return None,
    };
    conditions.extend(time.sun.map(Condition::At));
    conditions.extend(window.map(Condition::Within));
    match time.days {
        Days::Any => {}
        Days::Week(days) if time.repeats || days.count_ones() > 1 => {
            conditions.push(Condition::On(days))
        }
        _ => return None,
    }
    Some(())
}
