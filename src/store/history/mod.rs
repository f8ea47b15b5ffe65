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
    /// Whether it is a start that found the output as `earlier` had left it.
    fn repeats(&self, earlier: &Self) -> bool {
        self.cause == "start" && self.state == earlier.state
    }
}

/// How monotonic times become the calendar's, as of now.
struct Dating {
    offset: i64,
    /// The `doubt` of rows written in this boot with the calendar unset, and by this process with it unconfirmed.
    boot: i64,
    run: i64,
}

impl Dating {
    /// The `doubt` and `base` of a row written now.
    fn mark(&self) -> (i64, i64) {
        match calendar::is_trusted() {
            true => (0, 0),
            false => (
                if calendar_is_set() {
                    self.run
                } else {
                    self.boot
                },
                self.offset,
            ),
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
        let (state, due, written) = Default::default();
        let (offset, run) = (
            Mutex::new(unix_millis() - uptime()),
            fastrand::i32(..0).into(),
        );
        Arc::new(Self {
            database,
            state,
            due,
            written,
            offset,
            run,
            zone: Mutex::new(zone),
        })
    }

    /// The one that its times are told in.
    pub fn zone(&self) -> Zone {
        lock(&self.zone).clone()
    }

    pub fn set_zone(&self, zone: Zone) {
        *lock(&self.zone) = zone;
    }

    fn dating(&self) -> Dating {
        let (mut offset, measured) = (lock(&self.offset), unix_millis() - uptime());
        if offset.abs_diff(measured) > 1000 {
            *offset = measured;
        }
        let boot = boot_id()
            .get(..7)
            .and_then(|start| i64::from_str_radix(start, 16).ok());
        Dating {
            offset: *offset,
            boot: boot.map_or(self.run, |boot| boot + 1),
            run: self.run,
        }
    }

    pub fn now(&self) -> i64 {
        self.dating().offset + uptime()
    }

    /// For the bus: it never waits for the disk.
    pub fn hear(self: &Arc<Self>, event: &Event) {
        let (mut state, at) = (lock(&self.state), uptime());
        let was_due = state.batch.due();
        match event {
            Event::State {
                device,
                state: text,
            } => {
                let value = match text.as_str() {
                    "on" => Some(1.0),
                    "off" => Some(0.0),
                    number => number
                        .parse()
                        .ok()
                        .filter(|number: &f64| number.is_finite()),
                };
                state.batch.observe(device, value, at);
            }
            Event::Removed { device } => state.batch.observe(device, None, at),
            Event::Changed {
                device,
                state: text,
                cause,
            } => {
                let (device, by, cause) = (device.clone(), cause.by.clone(), cause.kind.into());
                state.batch.note(OutputChange {
                    device,
                    at,
                    dated: true,
                    state: text.clone(),
                    cause,
                    by,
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
        let (mut written, dating) = (lock(&self.written), self.dating());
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
            // The fault has raised its own alert.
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
        let (_no_write, dating) = (lock(&self.written), self.dating());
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
