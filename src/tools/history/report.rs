//! One device's history over one period: in a sentence, as a chart, as CSV and as JSON.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::chart::Chart;
use super::period::Period;
use super::why;
use crate::base::clock::calendar_is_set;
use crate::base::duration;
use crate::base::text::json_number;
use crate::base::zone::Zone;
use crate::devices::{Device, Kind, Value};
use crate::store::{Change, History, Span, StoreError, fold};

const CHANGES_SHOWN: usize = 8;

pub struct Report<'a> {
    device: &'a Device,
    zone: Zone,
    period: Period,
    spans: Vec<Span>,
    changes: Vec<Change>,
    pub fault: Option<StoreError>,
}

fn length(milliseconds: f64) -> Duration {
    Duration::from_millis(milliseconds as u64)
}

/// A mean has more digits than any sensor.
fn rounded(number: f64) -> f64 {
    format!("{number:.*}", if number.abs() < 1.0 { 4 } else { 2 }).parse().unwrap_or(number)
}

/// In quotes; and behind an apostrophe if a spreadsheet would run it as a formula.
fn cell(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}

impl<'a> Report<'a> {
    /// Beyond `most`, readings are merged with their neighbours, and the oldest changes left out.
    pub fn gather(history: &History, device: &'a Device, span: &str, most: usize) -> Result<Self, String> {
        let zone = history.zone();
        let period = Period::parse(span, &zone, history.now(), calendar_is_set())?;
        let (mut spans, fault) = history.spans(&device.id, period.from, period.to);
        if let Some(since) = spans.first().filter(|_| spans.len() > most).map(|first| first.since) {
            fold(&mut spans, (period.to - since) / most as i64 + 1);
        }
        let mut changes = history.changes(&device.id, u32::MAX).0;
        changes.retain(|change| change.dated && (period.from..=period.to).contains(&change.at));
        changes.drain(..changes.len().saturating_sub(most));
        Ok(Self { device, zone, period, spans, changes, fault })
    }

    fn is_numeric(&self) -> bool {
        matches!(self.device.kind, Kind::Sensor | Kind::Level)
    }

    fn overall(&self) -> Option<Span> {
        self.spans.iter().copied().reduce(Span::joined)
    }

    /// When the least value and the greatest were first reached.
    fn peaks(&self, all: Span) -> [i64; 2] {
        let first = |found: Option<&Span>| found.map_or(all.since, |span| span.since);
        [
            first(self.spans.iter().find(|span| span.low == all.low)),
            first(self.spans.iter().find(|span| span.high == all.high)),
        ]
    }

    fn figures(&self) -> String {
        let Some(all) = self.overall() else { return "nothing was recorded".into() };
        let value = |number| self.device.describe(Value::Number(number));
        let [low_at, high_at] = self.peaks(all).map(|at| why::moment(&self.zone, at / 60_000 * 60_000));
        let mut text = match self.is_numeric() {
            true if all.is_steady() => format!("steady at {}", value(all.low)),
            true => format!(
                "lowest {} ({low_at}), highest {} ({high_at}), mean {}",
                value(all.low),
                value(all.high),
                value(rounded(all.mean))
            ),
            false if all.high == 0.0 => "never on".into(),
            false => format!("on for {} in all", duration::show(length(all.mean * all.known() as f64))),
        };
        // Figures for part of a night must not pass for the whole night's.
        if all.known() < (self.period.to - self.period.from) / 100 * 98 {
            text += &format!("; only {} of that time was recorded", duration::show(length(all.known() as f64)));
        }
        text
    }

    fn caveat(&self) -> String {
        self.fault.iter().map(|fault| format!(". Older values are missing: {fault}")).collect()
    }

    pub fn sentence(&self) -> String {
        format!("{}, {}: {}{}", self.device.title(), self.period.name, self.figures(), self.caveat())
    }

    pub fn chart(&self, width: usize) -> String {
        let Some(all) = self.overall() else { return self.sentence() };
        let (local, width) = (|at: i64| self.zone.iso(at / 1000), width.clamp(30, 200));
        let chart =
            Chart { spans: &self.spans, from: all.since, to: all.until.max(all.since + 1), width, local: &local };
        let drawing = if self.is_numeric() { chart.line(all.low, all.high) } else { chart.bars() };
        let figures = self.figures().replace("), ", ")\n").replace("; ", "\n") + &self.caveat();
        let mut text = format!("{}, {}\n\n{}\n\n{figures}", self.device.title(), self.period.name, drawing.trim_end());
        let earlier = self.changes.len().saturating_sub(CHANGES_SHOWN);
        if earlier > 0 {
            text += &format!("\n({earlier} earlier changes; --csv lists all)");
        }
        for Change { at, state, by, .. } in self.changes.iter().skip(earlier) {
            text += &format!("\n{:23}  {state:3}  {by}", why::moment(&self.zone, *at));
        }
        text
    }

    /// An output's changes, or any other device's values.
    pub fn csv(&self) -> String {
        let (time, id) = (|at: i64| self.zone.iso(at / 1000), cell(&self.device.id));
        if self.device.kind.is_output() {
            let row = |Change { at, state, cause, by, .. }: &Change| {
                format!("\n{},{id},{state},{cause},{}", time(*at), cell(by))
            };
            return "time,device,value,cause,by".to_string() + &self.changes.iter().map(row).collect::<String>();
        }
        let unit = cell(&self.device.unit);
        let row = |span: &Span| {
            let [value, low, high] = numbers(span);
            format!("\n{},{id},{value},{low},{high},{unit},{}", time(span.since), time(span.until))
        };
        "time,device,value,min,max,unit,until".to_string() + &self.spans.iter().map(row).collect::<String>()
    }

    pub fn to_json(&self) -> Json {
        let time = |at: i64| self.zone.iso(at / 1000);
        let reading = |span: &Span| {
            let [value, low, high] = numbers(span);
            json!({"time": time(span.since), "until": time(span.until), "value": value, "min": low, "max": high})
        };
        let all = self.overall();
        let [mean, low, high] = all.as_ref().map(numbers).unwrap_or_default();
        let [low_at, high_at] = all.map(|all| self.peaks(all).map(|at| Some(time(at)))).unwrap_or_default();
        json!({
            "device": self.device.id, "unit": self.device.unit, "from": time(self.period.from), "to": time(self.period.to),
            "min": low, "min_at": low_at, "max": high, "max_at": high_at, "mean": mean,
            "recorded_s": duration::to_json(length(all.map_or(0, |all| all.known()) as f64)),
            "readings": self.spans.iter().map(reading).collect::<Json>(),
            "changes": self.changes.iter().map(|change| why::to_json(&self.zone, change)).collect::<Json>(),
            "problem": self.fault.as_ref().map(StoreError::to_string),
        })
    }
}

/// The mean, the least and the greatest.
fn numbers(span: &Span) -> [Json; 3] {
    [if span.is_steady() { span.low } else { rounded(span.mean) }, span.low, span.high].map(json_number)
}
