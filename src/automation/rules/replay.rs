//! `rule test`: what one rule would have done, given the recorded values and the devices' limits.

use std::time::Duration;

use serde_json::json;

use super::engine::{Deed, Loaded};
use super::rehearsal::{Happening, Rehearsal};
use super::rule::Rule;
use super::settings::RuleSettings;
use crate::base::clock::Moment;
use crate::base::duration::show;
use crate::base::events::Event;
use crate::base::message::Outcome;
use crate::devices::{Device, Devices, Effect, Kind, Ledger, Marks, Value};
use crate::store::{History, Span};

const LINES_SHOWN: usize = 40;
const MOST_EVENTS: usize = 2000;
const MINUTE_MS: i64 = 60_000;

/// The recorded values, each with its time in milliseconds.
type Script<'a> = Vec<(i64, &'a Device, Option<Value>)>;

pub fn run(rule: Rule, settings: &RuleSettings, span: Duration, history: &History) -> Result<Outcome, String> {
    let devices = &settings.devices;
    let (to, mut script) = (history.now(), Script::new());
    let from = to - span.as_millis() as i64;
    let feedbacks = rule.changes().filter_map(|change| devices.get(change.device)?.feedback);
    // What the rule sets follows from the rule, and not from the record.
    let reads = rule.reads().into_iter().filter(|&read| rule.changes().all(|change| change.device != read));
    for device in reads.chain(feedbacks).filter_map(|index| devices.get(index)) {
        let (spans, fault) = history.spans(&device.id, from, to);
        if spans.is_empty() {
            let why = fault.map_or("the daemon records it as it runs".into(), |fault| fault.to_string());
            return Err(format!(
                "the rule is valid, but {} has no history in the last {}; {why}",
                device.id,
                show(span)
            ));
        }
        transcribe(device, &spans, &mut script);
    }
    script.sort_by_key(|(at, ..)| *at);
    let from = script.first().map_or(from, |(first, ..)| from.max(*first));
    let (read_back, needs_calendar) = (rule.read_back(devices), rule.needs_calendar());
    let moment = |at: i64| Moment::BOOT + Duration::from_millis(at.saturating_sub(from).try_into().unwrap_or(0));
    let ledger = Ledger::new(devices.clone(), &Marks::default(), Moment::BOOT);
    let mut stage = Rehearsal::new(devices.clone(), ledger, Moment::BOOT);
    stage.load(vec![Loaded { id: "test".into(), rule: rule.into(), fired: None }]);
    let unix = |at: Moment| (from + at.since(Moment::BOOT).as_millis() as i64) / 1000;
    // The log is emptied at each step, since a busy rule does millions of things in a year.
    let step = if needs_calendar { MINUTE_MS } else { 60 * MINUTE_MS };
    let (mut script, mut events, mut count, mut now) = (script.into_iter().peekable(), Vec::new(), 0, from);
    loop {
        stage.pass_until(moment(now));
        while let Some((_, device, value)) = script.next_if(|(at, ..)| *at <= now) {
            stage.feed(device, value);
        }
        if needs_calendar {
            stage.engine.set_day(Some(settings.day(now / 1000)), stage.now);
            stage.run();
        }
        for (at, happening) in stage.log.drain(..) {
            let line = line(&happening, devices);
            count += usize::from(line.is_some());
            events.extend(line.filter(|_| count <= MOST_EVENTS).map(|line| (unix(at), line)));
        }
        if now >= to {
            break;
        }
        now = script.peek().map_or(to, |(at, ..)| to.min(*at)).min((now / step + 1) * step);
    }
    let covered = show(moment(to).since(Moment::BOOT));
    let mut text = format!("{read_back}\nOver the last {covered}, with nothing else switching:");
    text.extend(events.iter().take(LINES_SHOWN).map(|(at, line)| format!("\n{}  {line}", settings.zone.show(*at))));
    match count {
        0 => text += " it would have done nothing.",
        _ if count > LINES_SHOWN => text += &format!("\n… and {} more", count - LINES_SHOWN),
        _ => {}
    }
    let listed = events.iter().map(|(at, line)| json!({"at": settings.zone.iso(*at), "text": line}));
    let listed: Vec<_> = listed.collect();
    Ok(Outcome::done(text, json!({"ok": true, "read_back": read_back, "count": count, "events": listed})))
}

/// A span that sums up several values is played as its mean; for an input, as its share of time on.
fn transcribe<'a>(device: &'a Device, spans: &[Span], script: &mut Script<'a>) {
    let mut add = |at: i64, value| script.push((at, device, value));
    for (place, span) in spans.iter().enumerate() {
        if matches!(device.kind, Kind::Sensor | Kind::Level) {
            add(span.since, Some(Value::Number(span.mean)));
        } else {
            add(span.since, Some(if span.high > 0.0 { Value::On } else { Value::Off }));
            if !span.is_steady() {
                add(span.since + (span.known() as f64 * span.mean) as i64, Some(Value::Off));
            }
        }
        if spans.get(place + 1).is_some_and(|next| next.since > span.until) {
            add(span.until, None);
        }
    }
}

fn line(happening: &Happening, devices: &Devices) -> Option<String> {
    Some(match happening {
        Happening::Effect(index, Effect::CutOff(_)) => {
            format!("{}: cut off by max_on", devices.get(*index)?.title())
        }
        Happening::Deed(Deed::Tell(Event::Publish { topic, payload })) => format!("publish \"{payload}\" to {topic}"),
        Happening::Deed(Deed::Tell(event)) => event.text().replace(" (rule test)", ""),
        Happening::Deed(Deed::Ask { text, .. }) => format!("ask the agent \"{text}\""),
        _ => return None,
    })
}
