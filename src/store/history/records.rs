//! Reading a stretch of the history a page at a time, so that a year takes no more memory than an hour.

use super::batch::Batch;
use super::tables::{self, Cursor, Record};
use super::{History, OutputChange, Span, fold, uptime};
use crate::base::sync::lock;
use crate::store::StoreError;
use crate::store::database::Access;

/// Adds what is still in memory to the last page, given the calendar's offset from the monotonic clock.
type Unwritten<T> = fn(&Batch, &Cursor, i64, &mut Vec<T>);

/// One device's values or changes, in the order of their recording. That is oldest first, unless a trusted calendar was
/// stepped back. No lock is held between two of them.
pub struct Records<'a, T> {
    history: &'a History,
    cursor: Cursor,
    /// In reverse order, so that the next record can be popped.
    page: Vec<T>,
    unwritten: Unwritten<T>,
    /// Trims and merges neighbours.
    tidy: fn(&mut Vec<T>, &Cursor),
    /// Why the database's rows are missing from some point on. What is in memory is still given.
    pub fault: Option<StoreError>,
}

impl History {
    /// A device's values between two times.
    pub fn spans(&self, device: &str, from: i64, to: i64) -> Records<'_, Span> {
        let unwritten: Unwritten<Span> = |batch, cursor, offset, page| {
            for track in batch
                .tracks
                .iter()
                .filter(|track| track.device == cursor.device)
            {
                page.extend(track.until(uptime() + 1).map(|span| span.shifted(offset)));
            }
        };
        let tidy = |page: &mut Vec<Span>, cursor: &Cursor| {
            page.retain_mut(|span| {
                let Some(part) = span.within(cursor.from, cursor.to) else {
                    return false;
                };
                *span = part;
                true
            });
            fold(page, 1);
        };
        Records {
            history: self,
            cursor: Cursor::new(device, from, to),
            page: Vec::new(),
            unwritten,
            tidy,
            fault: None,
        }
    }

    /// An output's changes up to a time. A start that changed nothing is left out.
    pub fn changes_until(&self, device: &str, to: i64) -> Records<'_, OutputChange> {
        let unwritten: Unwritten<OutputChange> = |batch, cursor, offset, page| {
            page.extend(
                batch
                    .changes_of(&cursor.device, offset)
                    .filter(|change| change.at <= cursor.to),
            );
        };
        let tidy = |page: &mut Vec<OutputChange>, _: &Cursor| {
            page.dedup_by(|next, last| next.repeats(last));
        };
        Records {
            history: self,
            cursor: Cursor::new(device, i64::MIN, to),
            page: Vec::new(),
            unwritten,
            tidy,
            fault: None,
        }
    }
}

impl<T: Record> Iterator for Records<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        // The last of a page waits for the next page, as the two may merge.
        while self.page.len() <= 1 && !self.cursor.is_at_end {
            let _no_write = lock(&self.history.written);
            let dating = self.history.dating();
            match self
                .history
                .database
                .with(Access::Read, |sql| tables::page(sql, &dating, &self.cursor))
            {
                Ok((rows, cursor)) => {
                    self.page.extend::<Vec<T>>(rows);
                    self.cursor = cursor;
                }
                Err(fault) => {
                    self.fault = Some(fault);
                    self.cursor.is_at_end = true;
                }
            }
            if self.cursor.is_at_end {
                (self.unwritten)(
                    &lock(&self.history.state).batch,
                    &self.cursor,
                    dating.offset,
                    &mut self.page,
                );
            }
            (self.tidy)(&mut self.page, &self.cursor);
            self.page.reverse();
        }
        self.page.pop()
    }
}
