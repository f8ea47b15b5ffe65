//! Replays a trial, and checks each promise of the gate at each step. It shares no logic with the ledger.

use super::*;
use crate::events::Event;

/// For each output: `max_on`, `min_off` and `max_per_day`, in seconds.
const LIMITS: [(u64, u64, Option<u64>); 4] = [
    (8, 5, None),
    (6, 2, Some(15)),
    (20, 9, None),
    (7, 0, Some(60)),
];
const RIVALS: [&[usize]; 4] = [&[1], &[0, 2], &[1], &[]];
const DAY: Duration = Duration::from_secs(86_400);
/// The bench takes a millisecond over some of its steps.
const STEP: Duration = Duration::from_millis(10);

/// Something that the test did.
#[derive(Clone, Copy, Debug)]
pub enum TestAction {
    Sensed(usize, Option<Value>),
    Granted {
        index: usize,
        grant: Grant,
        source: OrderSource,
        overrides: bool,
    },
    Released(usize),
    CanReadPumpRules(bool),
    /// A stop, a crash, a reload or a fault. People are told of those, and they may end any run.
    Disruption,
}

/// How often the trials have met each thing that is judged.
#[derive(Default)]
pub struct Tally {
    pub runs: usize,
    pub ended_by_guards: usize,
    pub holds: usize,
    pub timers: usize,
}

#[derive(Default)]
struct JudgedOutput {
    on_since: Option<Moment>,
    runs: Vec<(Moment, Moment)>,
    held_until: Moment,
    is_tripped: bool,
    is_overridden: bool,
    /// The level that the latest receipt gave, and when it said that that ends.
    promise: Option<(u8, Option<Moment>)>,
}

#[derive(Default)]
struct Judge {
    outputs: [JudgedOutput; 4],
    values: [Option<Value>; TANK + 1],
    /// Since when the input has not been on.
    no_effect_since: Option<Moment>,
    has_lost_pump_rules: bool,
    seed: u64,
}

impl Judge {
    fn number(&self, index: usize) -> Option<f64> {
        if let Some(Value::Number(number)) = self.values[index] {
            Some(number)
        } else {
            None
        }
    }

    /// What forbids the output to be on at `at`.
    fn obstacle(&self, index: usize, at: Moment) -> Option<&'static str> {
        let output = &self.outputs[index];
        let is_dry = self.has_lost_pump_rules || self.number(TANK).is_none_or(|tank| tank < 10.0);
        let obstacles = [
            (
                index == 0 && self.number(4).is_none_or(|s| s <= 20.0),
                "only_while",
            ),
            (
                index == PUMP && is_dry && !output.is_overridden,
                "a rule that binds",
            ),
            (output.held_until > at, "a hold"),
            (output.is_tripped, "a failed expect"),
        ];
        obstacles
            .into_iter()
            .find(|(stands, _)| *stands)
            .map(|(_, name)| name)
    }

    /// Time passes from `from` to `to`, with the outputs as they are.
    fn pass(&self, from: Moment, to: Moment) {
        for (index, output) in self
            .outputs
            .iter()
            .enumerate()
            .filter(|_| to.since(from) > STEP)
        {
            let (seed, Some(since)) = (self.seed, output.on_since) else {
                continue;
            };
            assert_eq!(
                self.obstacle(index, from),
                None,
                "output {index} stayed on at {from:?}, seed {seed}"
            );
            assert!(
                output
                    .promise
                    .and_then(|(_, end)| end)
                    .is_none_or(|end| to <= end),
                "on too long, seed {seed}"
            );
            let without_effect = self
                .no_effect_since
                .filter(|_| index == 2)
                .map(|start| to.since(start.max(since)));
            assert!(without_effect <= Some(span("4s")), "expect, seed {seed}");
        }
    }

    fn note(&mut self, note: TestAction, at: Moment, tally: &mut Tally) {
        match note {
            TestAction::Sensed(index, value) => {
                self.values[index] = value;
                self.no_effect_since = self
                    .no_effect_since
                    .or(Some(at))
                    .filter(|_| self.values[5] != Some(Value::On));
            }
            TestAction::Granted {
                index,
                grant,
                source,
                overrides,
            } => {
                let output = &mut self.outputs[index];
                output.promise = match grant {
                    Grant::Untimed { level, limit } => {
                        Some((level, limit.map(|limit| at + limit.after)))
                    }
                    Grant::Timed { level, length, .. } => Some((level, Some(at + length))),
                    _ => None,
                };
                if let Grant::Held { length, .. } = grant {
                    assert!(
                        source == OrderSource::Person || at + length >= output.held_until,
                        "shortened, seed {}",
                        self.seed
                    );
                    output.held_until = at + length;
                    tally.holds += 1;
                } else if source == OrderSource::Person
                    && output.promise.is_some_and(|(level, _)| level > 0)
                {
                    (output.held_until, output.is_tripped, output.is_overridden) =
                        (at, false, overrides);
                }
            }
            TestAction::Released(index) => {
                (
                    self.outputs[index].held_until,
                    self.outputs[index].is_tripped,
                ) = (at, false)
            }
            TestAction::CanReadPumpRules(can) => self.has_lost_pump_rules = !can,
            TestAction::Disruption => {
                for output in &mut self.outputs {
                    output.promise = None;
                }
            }
        }
    }

    /// `is_explained` if a guard, a limit or a rule has said why the change came.
    fn drive(
        &mut self,
        index: usize,
        level: u8,
        at: Moment,
        is_explained: bool,
        tally: &mut Tally,
    ) {
        let (seed, (max_on, min_off, max_per_day)) = (self.seed, LIMITS[index]);
        if let Some((_, end)) = self.outputs[index]
            .promise
            .take_if(|(promised, _)| *promised != level || is_explained)
        {
            let may_start = level > 0 && self.outputs[index].on_since.is_none();
            assert!(
                is_explained || end == Some(at) || may_start,
                "output {index} left its receipt at {at:?}, seed {seed}"
            );
            tally.timers += usize::from(end == Some(at));
        }
        if level > 0 {
            assert_eq!(
                self.obstacle(index, at),
                None,
                "output {index} was energised at {at:?}, seed {seed}"
            );
        }
        let off_for =
            |output: &JudgedOutput| output.runs.last().map_or(DAY, |(_, end)| at.since(*end));
        if level > 0 && self.outputs[index].on_since.is_none() {
            tally.runs += 1;
            assert!(
                off_for(&self.outputs[index]) >= Duration::from_secs(min_off),
                "min_off, seed {seed}"
            );
            for rival in RIVALS[index].iter().map(|&rival| &self.outputs[rival]) {
                assert!(
                    rival.on_since.is_none() && off_for(rival) >= span("3s"),
                    "not_with, seed {seed}"
                );
            }
            self.outputs[index].on_since = Some(at);
        }
        let output = &mut self.outputs[index];
        let Some(since) = output.on_since.take_if(|_| level == 0) else {
            return;
        };
        output.runs.push((since, at));
        output.is_overridden = false;
        let (mut unbroken, mut next_start) = (Duration::ZERO, at);
        for (start, end) in output.runs.iter().rev() {
            if next_start.since(*end) >= span("1s") {
                break;
            }
            unbroken += end.since(*start);
            next_start = *start;
        }
        assert!(
            unbroken <= Duration::from_secs(max_on),
            "max_on of output {index} at {at:?}, seed {seed}"
        );
        let in_a_day: Duration = output
            .runs
            .iter()
            .map(|(start, end)| end.since((*start).max(at - DAY)))
            .sum();
        let is_within = max_per_day.is_none_or(|most| in_a_day <= Duration::from_secs(most));
        assert!(
            is_within,
            "max_per_day of output {index}: {in_a_day:?} in {:?}, seed {seed}",
            output.runs
        );
    }
}

pub fn judge(
    log: &[(Moment, SimulationEvent)],
    notes: &[(usize, Moment, TestAction)],
    seed: u64,
    tally: &mut Tally,
) {
    let mut judge = Judge {
        seed,
        no_effect_since: Some(Moment::BOOT),
        ..Judge::default()
    };
    let (mut notes, mut now) = (notes.iter().peekable(), Moment::BOOT);
    for (place, (at, event)) in log.iter().enumerate() {
        while let Some((_, noted_at, note)) = notes.next_if(|(before, ..)| *before <= place) {
            judge.pass(std::mem::replace(&mut now, *noted_at), *noted_at);
            judge.note(*note, now, tally);
        }
        judge.pass(std::mem::replace(&mut now, *at), *at);
        match event {
            SimulationEvent::Effect(index, Effect::Drive(level)) => {
                let explains = |(_, later): &(Moment, SimulationEvent)| match later {
                    SimulationEvent::Effect(
                        same,
                        Effect::CutOff(_) | Effect::Guarded(_) | Effect::Ruled { .. },
                    ) => same == index,
                    SimulationEvent::EngineAction(EngineAction::Emit(Event::Rule {
                        device: Some(id),
                        ..
                    })) => {
                        ["a", "b", "c"]
                            .iter()
                            .position(|other| other == id)
                            .unwrap_or(PUMP)
                            == *index
                    }
                    _ => false,
                };
                let is_explained = log[place..]
                    .iter()
                    .take_while(|(later, _)| later == at)
                    .any(explains);
                judge.drive(*index, *level, now, is_explained, tally);
            }
            SimulationEvent::Effect(index, Effect::Guarded(refusal)) => {
                judge.outputs[*index].is_tripped |=
                    refusal.guard() == Some(crate::devices::GuardKind::Expect);
                tally.ended_by_guards += 1;
            }
            _ => {}
        }
    }
}
