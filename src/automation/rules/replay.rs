//! `rule test`: what one rule would have done, given the recorded values and the devices' limits.

use std::iter::Peekable;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::engine::{Deed, Loaded};
use super::rehearsal::{Happening, Rehearsal};
use super::rule::Rule;
use super::settings::RuleSettings;
use crate::base::clock::Moment;
use crate::base::duration::show;
use crate::base::message::Outcome;
use crate::devices::{Device, Devices, Effect, Kind, Ledger, SavedState, Value};
use crate::events::Event;
use crate::messages::devices::{describe_level, explanation};
use crate::store::{History, Span};

const LINES_SHOWN: usize = 40;
const MOST_EVENTS: usize = 2000;
const MINUTE_MS: i64 = 60_000;

/// One device's recorded values, each with its time in milliseconds. They are read as they are played.
type Script<'a> = Peekable<Box<dyn Iterator<Item = (i64, Option<Value>)> + 'a>>;

fn next_time(scripts: &mut [(&Device, Script)]) -> Option<i64> {
    scripts
        .iter_mut()
        .filter_map(|(_, script)| Some(script.peek()?.0))
        .min()
}

pub fn run(
    rule: Rule,
    settings: &RuleSettings,
    span: Duration,
    history: &History,
) -> Result<Outcome, String> {
    let devices = &Arc::new(settings.devices.without_expectations());
    let (to, mut records) = (history.now(), Vec::new());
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
    for device in reads.into_iter().filter_map(|index| devices.get(index)) {
        let mut spans = history.spans(&device.id, from, to);
        let Some(first) = spans.next() else {
            let why = spans
                .fault
                .map_or("the daemon records it as it runs".into(), |fault| {
                    fault.to_string()
                });
            return Err(format!(
                "the rule is valid, but {} has no history in the last {}; {why}",
                device.id,
                show(span)
            ));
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
    let read_back = rule.read_back(devices);
    let needs_calendar =
        rule.needs_calendar() || outputs().any(|output| output.guards.needs_calendar());
    let moment = |at: i64| {
        Moment::BOOT + Duration::from_millis(at.saturating_sub(from).try_into().unwrap_or(0))
    };
    let ledger = Ledger::new(devices.clone(), &SavedState::default(), Moment::BOOT);
    let mut stage = Rehearsal::new(devices.clone(), ledger, Moment::BOOT);
    stage.load(vec![Loaded {
        id: "test".into(),
        rule: rule.into(),
        fired: None,
    }]);
    let unix = |at: Moment| (from + at.since(Moment::BOOT).as_millis() as i64) / 1000;
    // The log is emptied at each step, since a busy rule does millions of things in a year.
    let step = if needs_calendar {
        MINUTE_MS
    } else {
        60 * MINUTE_MS
    };
    let (mut events, mut count, mut now) = (Vec::new(), 0, from);
    loop {
        stage.pass_until(moment(now));
        for (device, script) in &mut scripts {
            if let Some((_, value)) = script.next_if(|(at, _)| *at <= now) {
                stage.feed(device, value);
            }
        }
        if needs_calendar {
            stage.set_calendar(now / 1000, settings.almanac.day(now / 1000));
        }
        for (at, happening) in stage.log.drain(..) {
            let line = line(&happening, devices);
            count += usize::from(line.is_some());
            events.extend(
                line.filter(|_| count <= MOST_EVENTS)
                    .map(|line| (unix(at), line)),
            );
        }
        let next = next_time(&mut scripts);
        if now >= to && next.is_none_or(|next| next > now) {
            break;
        }
        now = next
            .map_or(to, |next| next.min(to).max(now))
            .min((now / step + 1) * step);
    }
    drop(scripts);
    if let Some(fault) = records.into_iter().find_map(|(_, _, spans)| spans.fault) {
        return Err(format!(
            "the rule is valid, but the history could not be read whole: {fault}"
        ));
    }
    let covered = show(moment(to).since(Moment::BOOT));
    let mut text = format!("{read_back}\nOver the last {covered}, with nothing else switching:");
    text.extend(
        events
            .iter()
            .take(LINES_SHOWN)
            .map(|(at, line)| format!("\n{}  {line}", settings.almanac.zone.show(*at))),
    );
    match count {
        0 => text += " it would have done nothing.",
        _ if count > LINES_SHOWN => text += &format!("\n… and {} more", count - LINES_SHOWN),
        _ => {}
    }
    let listed = events
        .iter()
        .map(|(at, line)| json!({"at": settings.almanac.zone.iso(*at), "text": line}));
    let listed: Vec<_> = listed.collect();
    Ok(Outcome::done(
        text,
        json!({"ok": true, "read_back": read_back, "count": count, "events": listed}),
    ))
}

/// A span that sums up several values is played as its mean; for an input, as its share of time on.
fn transcribe<'a>(device: &Device, spans: impl Iterator<Item = Span> + 'a) -> Script<'a> {
    let (is_numeric, mut known_until) = (matches!(device.kind, Kind::Sensor | Kind::Level), None);
    let values = spans.flat_map(move |span| {
        let gap = known_until
            .replace(span.until)
            .filter(|until| span.since > *until)
            .map(|until| (until, None));
        let first = match is_numeric {
            true => Value::Number(span.mean),
            false if span.high > 0.0 => Value::On,
            false => Value::Off,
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

fn line(happening: &Happening, devices: &Devices) -> Option<String> {
    Some(match happening {
        Happening::Effect(index, Effect::CutOff(_)) => {
            format!("{}: cut off by max_on", devices.get(*index)?.title())
        }
        Happening::Effect(index, Effect::Guarded(refusal)) => {
            format!(
                "{}: stopped, because {}",
                devices.get(*index)?.title(),
                explanation(refusal)
            )
        }
        Happening::Effect(index, Effect::Ruled { .. }) => devices.get(*index).map(|device| {
            format!(
                "{}: {}",
                device.title(),
                describe_level(device, device.safe)
            )
        })?,
        Happening::Deed(Deed::Tell(Event::Publish { topic, payload })) => {
            format!("publish \"{payload}\" to {topic}")
        }
        Happening::Deed(Deed::Tell(event)) => event.text().replace(" (rule test)", ""),
        Happening::Deed(Deed::Ask { text, .. }) => format!("ask the agent \"{text}\""),
        _ => return None,
    })
}
