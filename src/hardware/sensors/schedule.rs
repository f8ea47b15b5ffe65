//! When to read which chip, and what to report. It is given the time and does no I/O.

use std::time::Duration;

use super::filter::SampleFilter;
use super::{Chip, Measure, RawResult, Sample, Sensor};
use crate::base::clock::Moment;
use crate::base::duration;

/// Samples in one round, before a failure or an unconfirmed jump is reported as unknown.
const TRIES: u8 = 3;
/// Chips are read one at a time, to spare a serial link. A read that takes longer than this stops holding up the rest.
const SLOW_READ: Duration = Duration::from_millis(250);

/// The timing of the reads of one controller's sensors.
pub struct ReadSchedule {
    groups: Vec<Group>,
    /// In the order that they are to be delivered.
    pub reports: Vec<(String, Sample)>,
}

/// A chip and its sensors. A round gives each of them one report.
struct Group {
    chip: Chip,
    members: Vec<Member>,
    interval: Duration,
    next_round: Moment,
    /// The next read: a retry, a request for a fresh value, or the next round.
    due: Moment,
    reading_since: Option<Moment>,
    /// Reads begun in this round; 0 between rounds.
    tries: u8,
    rounds_done: u64,
    rounds_wanted: u64,
}

struct Member {
    id: String,
    sensor: Sensor,
    filter: SampleFilter,
    /// It has had no report in this round.
    waiting: bool,
    /// When its value goes stale; `None` once it is reported as unknown.
    expires: Option<Moment>,
}

/// One read of one chip, which is to begin now.
pub struct ReadJob {
    pub group: usize,
    pub chip: Chip,
    pub measures: Vec<Measure>,
}

impl ReadSchedule {
    pub fn new(sensors: Vec<(String, Sensor)>, now: Moment) -> Self {
        let mut groups: Vec<Group> = Vec::new();
        for (id, sensor) in sensors {
            let (chip, interval, expires) = (
                sensor.chip.clone(),
                sensor.interval,
                Some(now + sensor.max_age),
            );
            let member = Member {
                id,
                sensor,
                filter: SampleFilter::default(),
                waiting: false,
                expires,
            };
            match groups.iter_mut().find(|group| group.chip == chip) {
                Some(group) => {
                    group.interval = group.interval.min(interval);
                    group.members.push(member);
                }
                None => groups.push(Group {
                    chip,
                    members: vec![member],
                    interval,
                    next_round: now,
                    due: now,
                    reading_since: None,
                    tries: 0,
                    rounds_done: 0,
                    rounds_wanted: 0,
                }),
            }
        }
        Self {
            groups,
            reports: Vec::new(),
        }
    }

    /// Reports the values that have gone stale, and gives the read to begin now.
    pub fn advance(&mut self, now: Moment) -> Option<ReadJob> {
        for member in self.groups.iter_mut().flat_map(|group| &mut group.members) {
            if member.expires.is_some_and(|expires| expires <= now) {
                member.expires = None;
                self.reports.push((
                    member.id.clone(),
                    Sample {
                        value: Err(stale(&member.sensor)),
                        at: now,
                    },
                ));
            }
        }
        let (index, _) = self.next_read().filter(|(_, at)| *at <= now)?;
        let group = self.groups.get_mut(index)?;
        if group.tries == 0 {
            group
                .members
                .iter_mut()
                .for_each(|member| member.waiting = true);
            if group.next_round <= now {
                // Counted from the plan, so that sensors with one interval keep sharing a wake-up.
                let planned = group.next_round + group.interval;
                group.next_round = if planned > now {
                    planned
                } else {
                    now + group.interval
                };
            }
        }
        group.tries += 1;
        group.reading_since = Some(now);
        let waiting = group.members.iter().filter(|member| member.waiting);
        let measures = waiting
            .map(|member| member.sensor.measure.clone())
            .collect();
        Some(ReadJob {
            group: index,
            chip: group.chip.clone(),
            measures,
        })
    }

    /// Takes an outcome for each of a job's measures.
    pub fn finish(&mut self, group: usize, outcomes: Vec<RawResult>, now: Moment) {
        let Some(group) = self.groups.get_mut(group) else {
            return;
        };
        let Some(at) = group.reading_since.take() else {
            return;
        };
        for (member, outcome) in group
            .members
            .iter_mut()
            .filter(|member| member.waiting)
            .zip(outcomes)
        {
            let expires = at + member.sensor.max_age;
            let outcome = if expires <= now {
                Err(stale(&member.sensor))
            } else {
                outcome
            };
            let value =
                member
                    .filter
                    .accept(&member.sensor.scale, member.sensor.max_age, outcome, at);
            if value.is_ok() || group.tries == TRIES {
                member.waiting = false;
                member.expires = value.is_ok().then_some(expires);
                self.reports.push((member.id.clone(), Sample { value, at }));
            }
        }
        if group.members.iter().any(|member| member.waiting) {
            group.due = now + group.chip.rest();
        } else {
            group.tries = 0;
            group.rounds_done += 1;
            group.due = if group.rounds_wanted > group.rounds_done {
                now
            } else {
                group.next_round.max(now)
            };
        }
    }

    /// Brings forward the sensors that are `wanted`. Gives the count that each group's `rounds_done` has to reach.
    pub fn read_soon(&mut self, wanted: &dyn Fn(&str) -> bool, now: Moment) -> Vec<u64> {
        let goal = |group: &mut Group| {
            if !group.members.iter().any(|member| wanted(&member.id)) {
                return 0;
            }
            if group.tries == 0 {
                group.due = group.due.min(now);
            }
            // A round under way may have sampled already. Only a one-shot command's very first read is fresh enough.
            let first_read =
                group.rounds_done == 0 && group.tries == 1 && group.reading_since.is_some();
            let goal = group.rounds_done + if group.tries == 0 || first_read { 1 } else { 2 };
            group.rounds_wanted = group.rounds_wanted.max(goal);
            goal
        };
        self.groups.iter_mut().map(goal).collect()
    }

    pub fn rounds_done(&self) -> Vec<u64> {
        self.groups.iter().map(|group| group.rounds_done).collect()
    }

    /// When `advance` next has something to do, if no read finishes first.
    pub fn next_wake(&self) -> Option<Moment> {
        let expiries = self
            .groups
            .iter()
            .flat_map(|group| &group.members)
            .filter_map(|member| member.expires);
        expiries.chain(self.next_read().map(|(_, at)| at)).min()
    }

    /// A chip whose read hangs is not read again, so it costs one thread and no more.
    fn next_read(&self) -> Option<(usize, Moment)> {
        let idle = self
            .groups
            .iter()
            .enumerate()
            .filter(|(_, group)| group.reading_since.is_none());
        let (index, group) = idle.min_by_key(|(_, group)| group.due)?;
        let turns = self
            .groups
            .iter()
            .filter_map(|group| Some(group.reading_since? + SLOW_READ));
        Some((index, turns.fold(group.due, Moment::max)))
    }
}

fn stale(sensor: &Sensor) -> String {
    format!(
        "no reading within {} (max_age); check the sensor's wiring",
        duration::show(sensor.max_age)
    )
}
