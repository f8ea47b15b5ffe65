//! Working out a condition.

use super::{Condition, Day, GRACE, PartMemory, Past, Truth};
use crate::base::clock::Moment;
use crate::devices::Value;

/// One pass over a condition. Every part is visited in every pass, in the same order, so each finds its own memory in
/// `cells`.
pub struct Evaluation<'a> {
    pub values: &'a [Option<Value>],
    pub day: Option<Day>,
    pub past: &'a Past,
    pub now: Moment,
    pub cells: &'a mut Vec<PartMemory>,
    pub next_cell: usize,
    /// When a `for` is next up, or a `within` runs out.
    pub wake: Option<Moment>,
}

impl Evaluation<'_> {
    fn wake_by(&mut self, end: Moment) {
        self.wake = Some(self.wake.map_or(end, |wake| wake.min(end)));
    }

    pub fn judge(&mut self, condition: &Condition) -> Truth {
        let index = self.next_cell;
        self.next_cell += 1;
        if self.cells.len() == index {
            self.cells.push(PartMemory::default());
        }
        let mut cell = self.cells.get(index).copied().unwrap_or_default();
        let value = |device: usize| self.values.get(device).copied().flatten();
        let known = |holds: Option<bool>| holds.map_or(Truth::Unknown, Truth::from);
        let truth = match condition {
            Condition::Threshold(threshold) => match value(threshold.device) {
                Some(Value::Number(number)) => threshold.judge(number, &mut cell),
                _ => Truth::Unknown,
            },
            Condition::Due(threshold) => match value(threshold.device) {
                Some(Value::Number(number)) => threshold.judge(number, &mut cell),
                // At the start, the first forecast is waited for.
                _ => match *cell.since.get_or_insert(self.now) + GRACE {
                    end if cell.was.is_none() && end > self.now => {
                        self.wake_by(end);
                        Truth::Unknown
                    }
                    _ => Truth::False,
                },
            },
            Condition::Compares(comparison) => comparison
                .judge(self.values, &mut cell)
                .unwrap_or(Truth::Unknown),
            Condition::Was(question) => {
                let is_known = value(question.device).is_some();
                let (truth, end) = self.past.answer(question, is_known, self.day, self.now);
                if let Some(end) = end {
                    self.wake_by(end);
                }
                truth
            }
            Condition::On(dates) => known(self.day.map(|day| dates.contains(day.date))),
            Condition::Is(device, wanted) => known(value(*device).map(|value| value == *wanted)),
            Condition::Within(window) => known(self.day.map(|day| window.contains(day))),
            Condition::At(time) => known(self.day.map(|day| time.has_just_passed(day))),
            Condition::Turns(inner) => {
                // Coming back from unknown is no edge: nobody saw the door open.
                let is = Some(self.judge(inner))
                    .filter(|truth| *truth != Truth::Unknown)
                    .map(|is| is == Truth::True);
                let was = std::mem::replace(&mut cell.was, is);
                known(is.map(|is| is && was == Some(false)))
            }
            Condition::Lasts(inner, span) => {
                let truth = self.judge(inner);
                cell.since = match truth {
                    Truth::True => cell.since.or(Some(self.now)),
                    Truth::Lingering => cell.since,
                    Truth::False | Truth::Unknown => None,
                };
                match cell.since.map(|since| since + *span) {
                    Some(end) if end <= self.now => truth,
                    Some(end) => {
                        self.wake_by(end);
                        Truth::False
                    }
                    None if truth == Truth::Unknown => truth,
                    None => Truth::False,
                }
            }
            Condition::Not(inner) => !self.judge(inner),
            Condition::All(parts) => parts
                .iter()
                .fold(Truth::True, |all, part| all.min(self.judge(part))),
            Condition::Any(parts) => parts
                .iter()
                .fold(Truth::False, |any, part| any.max(self.judge(part))),
        };
        if let Some(stored) = self.cells.get_mut(index) {
            *stored = cell;
        }
        truth
    }
}
