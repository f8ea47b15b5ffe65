//! One device's history over one period: in a sentence, as a chart, as CSV and as JSON.
//!
//! The figures are exact, and the memory does not grow with the period.

use std::collections::VecDeque;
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
use crate::messages::devices::describe_value;
use crate::store::{History, OutputChange, Span, StoreError, fold};

const CHANGES_SHOWN: usize = 8;
/// That a report holds. Each may quote a whole rule.
const MOST_CHANGES: usize = 400;

pub struct Report<'a> {
    device: &'a Device,
    zone: Zone,
    period: Period,
    /// All of the readings as one.
    overall: Option<Span>,
    /// When the least value and the greatest were first reached.
    peaks: [i64; 2],
    /// Merged with their neighbours, if there were too many.
    spans: Vec<Span>,
    /// The newest, and how many there were in all.
    changes: VecDeque<OutputChange>,
    change_count: usize,
    pub fault: Option<StoreError>,
}

/// Is given each row as it is read. An error ends the reading.
type Visit<'a, T> = &'a mut dyn FnMut(&Report, &T) -> Result<(), String>;

fn length(milliseconds: f64) -> Duration {
    Duration::from_millis(milliseconds as u64)
}

/// A mean has more digits than any sensor.
fn rounded(number: f64) -> f64 {
    format!("{number:.*}", if number.abs() < 1.0 { 4 } else { 2 })
        .parse()
        .unwrap_or(number)
}

/// In quotes; and behind an apostrophe if a spreadsheet would run it as a formula.
fn cell(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) {
        "'"
    } else {
        ""
    };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}

impl<'a> Report<'a> {
    /// With nothing read yet.
    pub fn new(history: &History, device: &'a Device, span: &str) -> Result<Self, String> {
        let zone = history.zone();
        let period = Period::parse(span, &zone, history.now(), calendar_is_set())?;
        let (overall, peaks, spans, changes, change_count, fault) = Default::default();
        Ok(Self {
            device,
            zone,
            period,
            overall,
            peaks,
            spans,
            changes,
            change_count,
            fault,
        })
    }

    /// Beyond `most`, readings are merged with their neighbours, and the oldest changes left out.
    pub fn gather(
        history: &History,
        device: &'a Device,
        span: &str,
        most: usize,
    ) -> Result<Self, String> {
        let mut report = Self::new(history, device, span)?;
        report.read_values(history, most, &mut |_, _| Ok(()))?;
        report.read_changes(history, most.min(MOST_CHANGES), &mut |_, _| Ok(()))?;
        Ok(report)
    }

    /// Keeps about `most` spans, which cover all of the values.
    pub fn read_values(
        &mut self,
        history: &History,
        most: usize,
        visit: Visit<Span>,
    ) -> Result<(), String> {
        let mut spans = history.spans(&self.device.id, self.period.from, self.period.to);
        let (most, mut count) = (most.max(1), 0);
        for span in spans.by_ref() {
            visit(self, &span)?;
            if self.overall.is_none_or(|all| span.low < all.low) {
                self.peaks[0] = span.since;
            }
            if self.overall.is_none_or(|all| span.high > all.high) {
                self.peaks[1] = span.since;
            }
            self.overall = Some(self.overall.map_or(span, |all| all.joined(span)));
            self.spans.push(span);
            count += 1;
            if count % (4 * most) == 0 {
                self.merge_to(most);
            }
        }
        if count > most {
            self.merge_to(most);
        }
        self.fault = self.fault.take().or(spans.fault);
        Ok(())
    }

    /// Leaves about `most` spans.
    fn merge_to(&mut self, most: usize) {
        if let Some(all) = self.overall {
            // They are in order already, unless a trusted calendar was stepped back.
            self.spans.sort_by_key(|span| span.since);
            fold(&mut self.spans, (all.until - all.since) / most as i64 + 1);
        }
    }

    /// Keeps the newest `most`.
    pub fn read_changes(
        &mut self,
        history: &History,
        most: usize,
        visit: Visit<OutputChange>,
    ) -> Result<(), String> {
        let (mut changes, from) = (
            history.changes_until(&self.device.id, self.period.to),
            self.period.from,
        );
        for change in changes.by_ref().filter(|change| change.at >= from) {
            visit(self, &change)?;
            self.change_count += 1;
            self.changes.push_back(change);
            if self.changes.len() > most {
                self.changes.pop_front();
            }
        }
        self.fault = self.fault.take().or(changes.fault);
        Ok(())
    }

    fn is_numeric(&self) -> bool {
        matches!(self.device.kind, Kind::Sensor | Kind::Level)
    }

    fn figures(&self) -> String {
        let Some(all) = self.overall else {
            return "nothing was recorded".into();
        };
        let value = |number| describe_value(self.device, Value::Number(number));
        let [low_at, high_at] = self
            .peaks
            .map(|at| why::moment(&self.zone, at / 60_000 * 60_000));
        let mut text = match self.is_numeric() {
            true if all.is_steady() => format!("steady at {}", value(all.low)),
            true => format!(
                "lowest {} ({low_at}), highest {} ({high_at}), mean {}",
                value(all.low),
                value(all.high),
                value(rounded(all.mean))
            ),
            false if all.high == 0.0 => "never on".into(),
            false => format!(
                "on for {} in all",
                duration::show(length(all.mean * all.known() as f64))
            ),
        };
        // Figures for part of a night must not pass for the whole night's.
        if all.known() < (self.period.to - self.period.from) / 100 * 98 {
            text += &format!(
                "; only {} of that time was recorded",
                duration::show(length(all.known() as f64))
            );
        }
        text
    }

    fn caveat(&self) -> String {
        self.fault
            .iter()
            .map(|fault| format!(". Older values are missing: {fault}"))
            .collect()
    }

    pub fn sentence(&self) -> String {
        format!(
            "{}, {}: {}{}",
            self.device.title(),
            self.period.name,
            self.figures(),
            self.caveat()
        )
    }

    pub fn chart(&self, width: usize) -> String {
        let Some(all) = self.overall else {
            return self.sentence();
        };
        let (local, width) = (|at: i64| self.zone.iso(at / 1000), width.clamp(30, 200));
        let chart = Chart {
            spans: &self.spans,
            from: all.since,
            to: all.until.max(all.since + 1),
            width,
            local: &local,
        };
        let drawing = if self.is_numeric() {
            chart.line(all.low, all.high)
        } else {
            chart.bars()
        };
        let figures = self.figures().replace("), ", ")\n").replace("; ", "\n") + &self.caveat();
        let mut text = format!(
            "{}, {}\n\n{}\n\n{figures}",
            self.device.title(),
            self.period.name,
            drawing.trim_end()
        );
        let earlier = self.change_count.saturating_sub(CHANGES_SHOWN);
        if earlier > 0 {
            text += &format!("\n({earlier} earlier changes; --csv lists all)");
        }
        for OutputChange { at, state, by, .. } in self
            .changes
            .iter()
            .skip(self.changes.len().saturating_sub(CHANGES_SHOWN))
        {
            text += &format!("\n{:23}  {state:3}  {by}", why::moment(&self.zone, *at));
        }
        text
    }

    fn time(&self, at: i64) -> String {
        self.zone.iso(at / 1000)
    }

    /// Gives `line` an output's changes, or any other device's values.
    pub fn csv(
        &mut self,
        history: &History,
        line: &mut dyn FnMut(&str) -> Result<(), String>,
    ) -> Result<(), String> {
        let (id, unit) = (cell(&self.device.id), cell(&self.device.unit));
        if self.device.kind.is_output() {
            line("time,device,value,cause,by")?;
            self.read_changes(
                history,
                0,
                &mut |report,
                      OutputChange {
                          at,
                          state,
                          cause,
                          by,
                          ..
                      }| {
                    line(&format!(
                        "{},{id},{state},{cause},{}",
                        report.time(*at),
                        cell(by)
                    ))
                },
            )?;
        } else {
            line("time,device,value,min,max,unit,until")?;
            self.read_values(history, 1, &mut |report, span| {
                let ([value, low, high], [since, until]) = (
                    numbers(span),
                    [span.since, span.until].map(|at| report.time(at)),
                );
                line(&format!("{since},{id},{value},{low},{high},{unit},{until}"))
            })?;
        }
        // A file has no place for a warning.
        self.fault
            .as_ref()
            .map_or(Ok(()), |fault| Err(fault.to_string()))
    }

    pub fn reading_json(&self, span: &Span) -> Json {
        let [value, low, high] = numbers(span);
        json!({"time": self.time(span.since), "until": self.time(span.until), "value": value, "min": low, "max": high})
    }

    pub fn change_json(&self, change: &OutputChange) -> Json {
        why::to_json(&self.zone, change)
    }

    /// All but the rows.
    pub fn summary_json(&self) -> Json {
        let (all, Period { from, to, .. }) = (self.overall, &self.period);
        let [mean, low, high] = all.as_ref().map(numbers).unwrap_or_default();
        let [low_at, high_at] = self.peaks.map(|at| all.map(|_| self.time(at)));
        json!({
            "device": self.device.id, "unit": self.device.unit, "from": self.time(*from), "to": self.time(*to),
            "min": low, "min_at": low_at, "max": high, "max_at": high_at, "mean": mean,
            "recorded_s": duration::to_json(length(all.map_or(0, |all| all.known()) as f64)),
            "problem": self.fault.as_ref().map(StoreError::to_string),
        })
    }

    /// With the rows that were kept, and the number of changes that were not.
    #[cfg_attr(
        not(feature = "gateway"),
        allow(dead_code, reason = "the command prints every row")
    )]
    pub fn to_json(&self) -> Json {
        let mut json = self.summary_json();
        json["readings"] = self
            .spans
            .iter()
            .map(|span| self.reading_json(span))
            .collect();
        json["changes"] = self
            .changes
            .iter()
            .map(|change| self.change_json(change))
            .collect();
        json["earlier_changes"] = (self.change_count - self.changes.len()).into();
        json
    }
}

/// The mean, the least and the greatest.
fn numbers(span: &Span) -> [Json; 3] {
    [
        if span.is_steady() {
            span.low
        } else {
            rounded(span.mean)
        },
        span.low,
        span.high,
    ]
    .map(json_number)
}
