//! `rule test`: what one rule would have done, given the recorded values and the devices' limits.

use std::iter::Peekable;
use std::sync::Arc;
use std::time::Duration;

use super::engine::{EngineAction, LoadedRule};
use super::error::RuleError;
use super::rule::Rule;
use super::settings::RuleSettings;
use super::simulation::{Simulation, SimulationEvent};
use crate::base::clock::Moment;
use crate::base::zone::Zone;
use crate::devices::condition::{LastSeen, Question};
use crate::devices::{
    Device, Devices, Effect, Ledger, Refusal, SavedSighting, SavedState, Value, Values,
};
use crate::events::Event;

use crate::store::{History, Span};

/// The most steps that a replay keeps. The rest are only counted.
const MOST_STEPS: usize = 2000;
const MINUTE_MS: i64 = 60_000;

/// What a rule would have done over a stretch of the history.
pub struct RuleReplay {
    pub rule: Arc<Rule>,
    /// The devices that the indices in `rule` and `steps` refer to.
    pub devices: Arc<Devices>,
    pub zone: Zone,
    /// The length of the history that was played, which can be less than was asked for.
    pub covered: Duration,
    /// The first things that would have happened, each with its Unix time.
    pub steps: Vec<(i64, ReplayStep)>,
    /// How many there were in all.
    pub count: usize,
}

/// One thing that would have happened. An output is named by its index.
pub enum ReplayStep {
    /// The output reached its `max_on`.
    CutOff(usize),
    /// A guard stopped the output.
    Stopped(usize, Arc<Refusal>),
    /// The gate put the output in its safe state, as the rule demands.
    MadeSafe(usize),
    /// The rule would have reported this.
    Event(Event),
    /// The rule would have put this question to the agent.
    Asked(String),
    /// It would have started the routine with this name.
    Ran(String),
}

/// One device's recorded values, each with its time in milliseconds. They are read as they are played.
type Script<'a> = Peekable<Box<dyn Iterator<Item = (i64, Option<Value>)> + 'a>>;

/// The time of the earliest value that has not been played yet.
fn next_time(scripts: &mut [(&Device, Script)]) -> Option<i64> {
    scripts
        .iter_mut()
        .filter_map(|(_, script)| Some(script.peek()?.0))
        .min()
}

/// Plays the last `span` of the history through `rule`, in a simulation.
pub fn run(
    rule: Arc<Rule>,
    settings: &RuleSettings,
    span: Duration,
    history: &History,
) -> Result<RuleReplay, RuleError> {
    let devices = &Arc::new(settings.devices.without_expectations());
    let to = history.now();
    let from = to - span.as_millis() as i64;
    let outputs = || {
        rule.changes()
            .filter_map(|change| devices.get(change.device))
    };
    let mut reads = rule.reads();
    reads.extend(
        outputs().flat_map(|output| output.guards.reads().into_iter().chain(output.feedback)),
    );
    reads.sort_unstable();
    reads.dedup();
    // What the rule sets follows from the rule, and not from the record.
    reads.retain(|&read| rule.changes().all(|change| change.device != read));
    let mut records = Vec::new();
    for device in reads.into_iter().filter_map(|index| devices.get(index)) {
        let mut spans = history.spans(&device.id, from, to);
        let Some(first) = spans.next() else {
            return Err(RuleError::NoHistory {
                device: device.id.clone(),
                span,
                fault: spans.fault,
            });
        };
        records.push((device, first, spans));
    }
    let mut scripts: Vec<(&Device, Script)> = Vec::new();
    for (device, first, rest) in &mut records {
        scripts.push((
            device,
            transcribe(device, std::iter::once(*first).chain(rest)),
        ));
    }
    let from = next_time(&mut scripts).map_or(from, |first| from.max(first));

    let needs_calendar =
        rule.needs_calendar() || outputs().any(|output| output.guards.needs_calendar());
    let moment = |at: i64| {
        Moment::BOOT + Duration::from_millis(at.saturating_sub(from).try_into().unwrap_or(0))
    };
    let mut questions = rule.questions();
    questions.extend(outputs().flat_map(|output| output.guards.questions()));
    let before = SavedState {
        past: recall(&questions, devices, history, from)?,
        ..SavedState::default()
    };
    let ledger = Ledger::new(devices.clone(), &before, Moment::BOOT);
    let mut simulation = Simulation::new(devices.clone(), ledger, Moment::BOOT);
    simulation.load(vec![LoadedRule {
        id: "test".into(),
        rule: rule.clone(),
        fired: None,
    }]);
    let unix = |at: Moment| (from + at.since(Moment::BOOT).as_millis() as i64) / 1000;
    // The log is emptied at least once in each stride, since a busy rule does millions of things in a year.
    let stride = if needs_calendar {
        MINUTE_MS
    } else {
        60 * MINUTE_MS
    };
    let mut steps = Vec::new();
    let mut count = 0;
    let mut now = from;
    loop {
        simulation.pass_until(moment(now));
        for (device, script) in &mut scripts {
            if let Some((_, value)) = script.next_if(|(at, _)| *at <= now) {
                simulation.feed(device, value);
            }
        }
        if needs_calendar {
            simulation.set_calendar(now / 1000, settings.almanac.day(now / 1000));
        }
        for (at, event) in simulation.log.drain(..) {
            let Some(step) = ReplayStep::of(event) else {
                continue;
            };
            count += 1;
            if count <= MOST_STEPS {
                steps.push((unix(at), step));
            }
        }
        let next = next_time(&mut scripts);
        if now >= to && next.is_none_or(|next| next > now) {
            break;
        }
        now = next
            .map_or(to, |next| next.min(to).max(now))
            .min((now / stride + 1) * stride);
    }
    drop(scripts);
    if let Some(fault) = records.into_iter().find_map(|(_, _, spans)| spans.fault) {
        return Err(RuleError::HistoryIncomplete(fault));
    }
    Ok(RuleReplay {
        rule: rule.clone(),
        devices: devices.clone(),
        zone: settings.almanac.zone.clone(),
        covered: moment(to).since(Moment::BOOT),
        steps,
        count,
    })
}

/// What the ledger would have known of `questions` at the time `from`, which is the simulation's [`Moment::BOOT`].
fn recall(
    questions: &[Question],
    devices: &Devices,
    history: &History,
    from: i64,
) -> Result<Vec<SavedSighting>, RuleError> {
    let mut past = Vec::<SavedSighting>::new();
    for question in questions {
        let Some(device) = devices.get(question.device) else {
            continue;
        };
        let keep = question.period.length();
        let mut spans = history.spans(&device.id, from - keep.as_millis() as i64, from);
        let mut last_true = None;
        let mut is_true = false;
        for (at, value) in transcribe(device, spans.by_ref()).take_while(|(at, _)| *at < from) {
            if std::mem::replace(&mut is_true, question.fact.is_true_of(value)) {
                last_true = Some(at);
            }
        }
        if let Some(fault) = spans.fault {
            return Err(RuleError::HistoryIncomplete(fault));
        }
        let Some(at) = is_true.then_some(from).or(last_true) else {
            continue;
        };
        let fact = question.fact.name();
        past.retain(|other| other.id != device.id || other.fact != fact);
        past.push(SavedSighting {
            id: device.id.clone(),
            fact,
            keep,
            last: LastSeen::at(Moment::BOOT - Duration::from_millis(from.abs_diff(at))),
        });
    }
    Ok(past)
}

/// Turns a device's spans into values. A span that sums up several values is played as its mean, or for an input, as
/// its share of time on. A gap between spans is played as unknown.
fn transcribe<'a>(device: &Device, spans: impl Iterator<Item = Span> + 'a) -> Script<'a> {
    let mut known_until = None;
    let is_numeric = device.kind.values != Values::OnOff;
    let options = device.options().to_vec();
    let values = spans.flat_map(move |span| {
        let gap = known_until
            .replace(span.until)
            .filter(|until| span.since > *until)
            .map(|until| (until, None));
        let first = if let Some(option) = options.get(span.high as usize) {
            Value::Option(*option)
        } else if is_numeric {
            Value::Number(span.mean)
        } else if span.high > 0.0 {
            Value::On
        } else {
            Value::Off
        };
        let end_of_on = (
            span.since + (span.known() as f64 * span.mean) as i64,
            Some(Value::Off),
        );
        [
            gap,
            Some((span.since, Some(first))),
            (!is_numeric && !span.is_steady()).then_some(end_of_on),
        ]
        .into_iter()
        .flatten()
    });
    (Box::new(values) as Box<dyn Iterator<Item = _>>).peekable()
}

impl ReplayStep {
    /// `None` for what is not worth showing.
    fn of(event: SimulationEvent) -> Option<Self> {
        Some(match event {
            SimulationEvent::Effect(output, Effect::CutOff(_)) => Self::CutOff(output),
            SimulationEvent::Effect(output, Effect::Guarded(refusal)) => {
                Self::Stopped(output, refusal)
            }
            SimulationEvent::Effect(output, Effect::Ruled { .. }) => Self::MadeSafe(output),
            SimulationEvent::EngineAction(EngineAction::Emit(event)) => Self::Event(event),
            SimulationEvent::EngineAction(EngineAction::Ask { text, .. }) => Self::Asked(text),
            SimulationEvent::EngineAction(EngineAction::Run { routine, .. }) => Self::Ran(routine),
            _ => return None,
        })
    }
}
