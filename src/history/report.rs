//! One device's history over one period.
//!
//! The figures are exact, and the memory does not grow with the period.

use std::collections::VecDeque;
use std::time::Duration;

use super::chart::Chart;
use super::error::HistoryError;
use super::period::ReportPeriod;
use crate::base::clock::calendar_is_set;
use crate::base::zone::Zone;
use crate::devices::Device;
use crate::language::Period;
use crate::store::{History, OutputChange, Span, StoreError, fold};

/// The most changes that a report holds. Each may quote a whole rule.
const MOST_CHANGES: usize = 400;

/// What one device read or did over one period. Times are in milliseconds on the calendar.
pub struct Report {
    pub device: Box<Device>,
    pub zone: Zone,
    pub period: ReportPeriod,
    /// All of the readings as one. `None` if there are none.
    pub overall: Option<Span>,
    /// When the lowest value was first reached.
    pub lowest_at: i64,
    /// When the highest value was first reached.
    pub highest_at: i64,
    /// The readings, merged with their neighbours if there were too many.
    pub spans: Vec<Span>,
    /// The newest changes of an output.
    pub changes: VecDeque<OutputChange>,
    /// How many changes there were in all.
    pub change_count: usize,
    /// Why older rows could not be read.
    pub fault: Option<StoreError>,
}

/// Is given each row as it is read. An error ends the reading, as [`HistoryError::NotDelivered`].
type Visit<'a, T> = &'a mut dyn FnMut(&Report, &T) -> Result<(), String>;

/// The mean of `span`, with no more digits than a sensor gives.
pub fn mean_of(span: &Span) -> f64 {
    if span.is_steady() {
        return span.low;
    }
    let digits = if span.mean.abs() < 1.0 { 4 } else { 2 };
    format!("{:.digits$}", span.mean)
        .parse()
        .unwrap_or(span.mean)
}

impl Report {
    /// A report with nothing read yet. `text` is what an error calls the period.
    pub fn new(
        history: &History,
        device: &Device,
        asked: &Period,
        text: &str,
    ) -> Result<Self, HistoryError> {
        let zone = history.zone();
        let period = ReportPeriod::new(asked, text, &zone, history.now(), calendar_is_set())?;
        Ok(Self {
            device: Box::new(device.clone()),
            zone,
            period,
            overall: None,
            lowest_at: 0,
            highest_at: 0,
            spans: Vec::new(),
            changes: VecDeque::new(),
            change_count: 0,
            fault: None,
        })
    }

    /// Reads all of it. Beyond `most`, readings are merged with their neighbours, and the oldest changes left out.
    pub fn gather(mut self, history: &History, most: usize) -> Result<Self, HistoryError> {
        self.read_values(history, most, &mut |_, _| Ok(()))?;
        self.read_changes(history, most.min(MOST_CHANGES), &mut |_, _| Ok(()))?;
        Ok(self)
    }

    /// Reads the values, and keeps about `most` spans, which cover all of them.
    pub fn read_values(
        &mut self,
        history: &History,
        most: usize,
        visit: Visit<Span>,
    ) -> Result<(), HistoryError> {
        let mut spans = history.spans(&self.device.id, self.period.from, self.period.to);
        let most = most.max(1);
        let mut count = 0;
        for span in spans.by_ref() {
            visit(self, &span).map_err(HistoryError::NotDelivered)?;
            if self.overall.is_none_or(|all| span.low < all.low) {
                self.lowest_at = span.since;
            }
            if self.overall.is_none_or(|all| span.high > all.high) {
                self.highest_at = span.since;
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

    /// Reads the changes, and keeps the newest `most`.
    pub fn read_changes(
        &mut self,
        history: &History,
        most: usize,
        visit: Visit<OutputChange>,
    ) -> Result<(), HistoryError> {
        let mut changes = history.changes_until(&self.device.id, self.period.to);
        let from = self.period.from;
        for change in changes.by_ref().filter(|change| change.at >= from) {
            visit(self, &change).map_err(HistoryError::NotDelivered)?;
            self.change_count += 1;
            self.changes.push_back(change);
            if self.changes.len() > most {
                self.changes.pop_front();
            }
        }
        self.fault = self.fault.take().or(changes.fault);
        Ok(())
    }

    /// Whether the device has numbers for values, and not on and off.
    pub fn is_numeric(&self) -> bool {
        self.device.kind.is_numeric()
    }

    /// For how much of the period the value is known.
    pub fn recorded(&self) -> Duration {
        Duration::from_millis(
            self.overall
                .map_or(0, |all| all.known().max(0).unsigned_abs()),
        )
    }

    /// Whether more than a trifle of the period has no record.
    pub fn has_gaps(&self) -> bool {
        let known = self.overall.map_or(0, |all| all.known());
        known < (self.period.to - self.period.from) / 100 * 98
    }

    /// A time of this report in ISO 8601, in its zone.
    pub fn iso(&self, at: i64) -> String {
        self.zone.iso(at / 1000)
    }

    /// The values as a chart for a terminal of `width` columns. `None` if there are none.
    pub fn draw(&self, width: usize) -> Option<String> {
        let all = self.overall?;
        let chart = Chart {
            spans: &self.spans,
            from: all.since,
            to: all.until.max(all.since + 1),
            width: width.clamp(30, 200),
            local: &|at| self.iso(at),
        };
        if !self.device.options().is_empty() {
            // Options have no order to draw them in, so the changes say it all.
            Some(String::new())
        } else if self.is_numeric() {
            Some(chart.line(all.low, all.high))
        } else {
            Some(chart.bars())
        }
    }
}
