//! What each device has read and done. Values gather in memory and are written in batches, which spares the SD card;
//! every answer joins the two. Times are milliseconds on the calendar.

mod batch;
mod records;
mod span;
mod tables;

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

pub use span::{Span, fold};

use super::database::Access;
use super::{Database, StoreError};
use crate::base::calendar;
use crate::base::clock::{Moment, boot_id, calendar_is_set, unix_millis};
use crate::base::sync::{lock, spawn, wait_while};
use crate::base::zone::Zone;
use crate::devices::state_word;
use crate::events::ChangeCause;
use crate::events::Event;
use batch::Batch;

/// One change of an output.
#[derive(Clone, Debug, PartialEq)]
pub struct OutputChange {
    pub device: String,
    pub at: i64,
    /// False if `at` is from an earlier boot whose clock was never set.
    pub dated: bool,
    pub state: String,
    pub cause: String,
    pub by: String,
}

impl OutputChange {
    /// Whether it only records that the daemon started and found the output as `earlier` had left it.
    fn repeats(&self, earlier: &Self) -> bool {
        self.cause == "start" && self.state == earlier.state
    }
}

/// How far the calendar is ahead of the monotonic clock now, and how rows are marked whose time may need correcting
/// later.
struct CalendarOffset {
    offset: i64,
    /// What the `doubt` column holds for a row written in this boot while the calendar is unset.
    boot: i64,
    /// What it holds for a row written by this process while the calendar is set but not trusted.
    run: i64,
}

impl CalendarOffset {
    /// The `doubt` and `base` of a row written now.
    fn mark(&self) -> (i64, i64) {
        if calendar::is_trusted() {
            (0, 0)
        } else if calendar_is_set() {
            (self.run, self.offset)
        } else {
            (self.boot, self.offset)
        }
    }
}

fn uptime() -> i64 {
    Moment::now().since(Moment::BOOT).as_millis() as i64
}

#[derive(Default)]
struct State {
    batch: Batch,
    has_writer: bool,
}

/// The record of every device's values and of every output's changes.
pub struct History {
    database: Arc<Database>,
    state: Mutex<State>,
    due: Condvar,
    /// The offset at the last write. Held while rows move from memory to disk, so no answer misses or doubles them.
    written: Mutex<Option<i64>>,
    /// Kept until the calendar steps, so that one batch's spans meet the next one's exactly.
    offset: Mutex<i64>,
    run: i64,
    zone: Mutex<Zone>,
}

impl History {
    pub fn new(database: Arc<Database>, zone: Zone) -> Arc<Self> {
        Arc::new(Self {
            database,
            state: Mutex::default(),
            due: Condvar::new(),
            written: Mutex::default(),
            offset: Mutex::new(unix_millis() - uptime()),
            run: fastrand::i32(..0).into(),
            zone: Mutex::new(zone),
        })
    }

    /// The time zone in which the history's times are shown.
    pub fn zone(&self) -> Zone {
        lock(&self.zone).clone()
    }

    pub fn set_zone(&self, zone: Zone) {
        *lock(&self.zone) = zone;
    }

    fn dating(&self) -> CalendarOffset {
        let mut offset = lock(&self.offset);
        let measured = unix_millis() - uptime();
        if offset.abs_diff(measured) > 1000 {
            *offset = measured;
        }
        let boot = boot_id()
            .get(..7)
            .and_then(|start| i64::from_str_radix(start, 16).ok());
        CalendarOffset {
            offset: *offset,
            boot: boot.map_or(self.run, |boot| boot + 1),
            run: self.run,
        }
    }

    /// The present time in Unix milliseconds, by the clock that dates the records.
    pub fn now(&self) -> i64 {
        self.dating().offset + uptime()
    }

    /// For the bus: it never waits for the disk. `describe` words the cause of a change.
    pub fn hear(self: &Arc<Self>, event: &Event, describe: fn(&ChangeCause) -> String) {
        let mut state = lock(&self.state);
        let at = uptime();
        let was_due = state.batch.due();
        match event {
            Event::State { device, figure, .. } => state.batch.observe(device, *figure, at),
            Event::Removed { device } => state.batch.observe(device, None, at),
            Event::Changed {
                device,
                value,
                cause,
            } => {
                state.batch.note(OutputChange {
                    device: device.clone(),
                    at,
                    dated: true,
                    state: state_word(*value),
                    cause: cause.key().into(),
                    by: describe(cause),
                });
            }
            _ => {}
        }
        if state.batch.due() != was_due {
            let history = self.clone();
            state.has_writer =
                state.has_writer || spawn("history", move || history.keep_writing()).is_ok();
            self.due.notify_all();
        }
    }

    /// The writer's thread: it sleeps until the batch is due, and then writes it.
    fn keep_writing(&self) {
        loop {
            let state = lock(&self.state);
            let due = state.batch.due();
            match due.map(|due| due - uptime()) {
                Some(..=0) => {
                    drop(state);
                    self.write(false, uptime());
                }
                wait => {
                    let sleep = wait.map(|wait| Duration::from_millis(wait.unsigned_abs()));
                    drop(wait_while(&self.due, state, sleep, |state| {
                        state.batch.due() == due
                    }));
                }
            }
        }
    }

    fn write(&self, all: bool, now: i64) {
        let mut written = lock(&self.written);
        let dating = self.dating();
        let (tracks, changes) = lock(&self.state).batch.take(now, all);
        if changes.is_empty() && tracks.iter().all(|track| track.spans.is_empty()) {
            return;
        }
        let result = self.database.with(Access::Write, |connection| {
            if *written != Some(dating.offset) {
                tables::redate(connection, &dating)?;
            }
            tables::append(connection, &dating, &tracks, &changes)
        });
        match result {
            Ok(()) => *written = Some(dating.offset),
            // The database has raised an alert, so the values only go back to wait for the next write.
            Err(_) => lock(&self.state).batch.put_back(tracks, changes, now),
        }
    }

    /// Writes what is left. A command that only looked writes nothing, unless `always`.
    pub fn close(&self, always: bool) {
        if always || lock(&self.state).has_writer {
            self.write(true, uptime());
        }
    }

    /// An output's newest changes, oldest first; and the database's fault, if they are only those in memory. A start that
    /// changed nothing is left out.
    pub fn changes(&self, device: &str, most: u32) -> (Vec<OutputChange>, Option<StoreError>) {
        let _no_write = lock(&self.written);
        let dating = self.dating();
        let stored = self.database.with(Access::Read, |sql| {
            tables::changes(sql, &dating, device, most)
        });
        let fault = stored.as_ref().err().cloned();
        let mut changes = stored.unwrap_or_default();
        changes.extend(lock(&self.state).batch.changes_of(device, dating.offset));
        changes.dedup_by(|next, last| next.repeats(last));
        (changes, fault)
    }
}

#[cfg(test)]
mod tests;
