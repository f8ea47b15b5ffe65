//! The record of changes, refusals and approvals: one for the process, like the log.
//!
//! Recording only queues, since the gate does it under its lock. It is a file of JSON lines and not a table, so that it
//! goes on while the database is locked or damaged, and an entry costs the SD card one page at most.

mod file;

use std::collections::VecDeque;
use std::io::{BufRead, Cursor};
use std::path::PathBuf;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::base::clock::{Moment, unix_time};
use crate::base::secrets::scrub;
use crate::base::shares::first_to_go;
use crate::base::sync::{lock, spawn, wait_while};
use crate::base::text::{one_line, shorten};
use crate::devices::state_word;
use crate::events::ChangeCause;
use crate::events::Event;

const LONGEST_TEXT: usize = 600;
const MOST_WAITING: usize = 512;
/// Room is made among so many of the oldest. It may happen under the gate's lock, and for every message of a flood.
const SAMPLE: usize = 64;
/// So many writes may come in quick succession, and then one in each `PAUSE`.
const BURST: u32 = 20;
const PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Change,
    Refusal,
    /// Something was left to wait for a yes.
    Request,
    Approval,
    Denial,
    /// Likely prompt injection, or a gap in this record.
    Flag,
}

pub const KINDS: [&str; 6] = ["change", "refusal", "request", "approval", "denial", "flag"];

#[derive(Clone)]
struct Entry {
    time: i64,
    kind: Kind,
    who: String,
    text: String,
    times: usize,
}

struct State {
    /// Until it is set, nothing is recorded.
    path: Option<PathBuf>,
    waiting: VecDeque<Entry>,
    dropped: usize,
    has_writer: bool,
}

static STATE: Mutex<State> = Mutex::new(State {
    path: None,
    waiting: VecDeque::new(),
    dropped: 0,
    has_writer: false,
});
static ARRIVED: Condvar = Condvar::new();
/// Held while entries move to the disk, so that a reader neither misses nor doubles them. True after a failed write.
static WRITING: Mutex<bool> = Mutex::new(false);

/// Touches no file.
pub fn open(path: PathBuf) {
    lock(&STATE).path = Some(path);
}

pub fn record(kind: Kind, who: &str, text: &str) {
    let tidy = |text: &str| shorten(&one_line(&scrub(text)), LONGEST_TEXT);
    let entry = Entry {
        time: unix_time(),
        kind,
        who: tidy(who),
        text: tidy(text),
        times: 1,
    };
    let mut state = lock(&STATE);
    if state.path.is_some() {
        state.push(entry);
        state.has_writer = state.has_writer || spawn("audit", keep_writing).is_ok();
        ARRIVED.notify_one();
    }
}

/// For the bus: the changes that no person or model asked for just now. Theirs are recorded with their role.
/// `describe` words the cause.
pub fn hear(event: &Event, describe: fn(&ChangeCause) -> String) {
    if let Event::Changed {
        device,
        value,
        cause,
    } = event
        && !matches!(
            cause,
            ChangeCause::Start { .. } | ChangeCause::Order { .. } | ChangeCause::Control { .. }
        )
    {
        record(
            Kind::Change,
            &describe(cause),
            &format!("{device}: {}", state_word(*value)),
        );
    }
}

impl State {
    fn push(&mut self, entry: Entry) {
        let is_same = |last: &&mut Entry| {
            (last.kind, &last.who, &last.text) == (entry.kind, &entry.who, &entry.text)
        };
        if let Some(last) = self
            .waiting
            .back_mut()
            .filter(is_same)
            .filter(|last| last.kind == Kind::Refusal)
        {
            return last.times += entry.times;
        }
        if self.waiting.len() >= MOST_WAITING {
            self.make_room();
        }
        self.waiting.push_back(entry);
    }

    /// Drops the oldest entry of whoever has the most. Anyone can cause refusals, so those go before all others.
    fn make_room(&mut self) {
        let has_refusals = self.waiting.iter().any(|entry| entry.kind == Kind::Refusal);
        let (places, senders): (Vec<usize>, Vec<&str>) = (self.waiting.iter().enumerate())
            .filter(|(_, entry)| entry.kind == Kind::Refusal || !has_refusals)
            .map(|(place, entry)| (place, entry.who.as_str()))
            .take(SAMPLE)
            .unzip();
        let place = places.get(first_to_go(&senders)).copied().unwrap_or(0);
        self.dropped += self.waiting.remove(place).map_or(0, |entry| entry.times);
    }

    fn lines(&self) -> String {
        let text = format!("{} entries came too fast to be kept", self.dropped);
        let time = self.waiting.front().map_or(0, |entry| entry.time);
        let gap = (self.dropped > 0).then(|| Entry {
            time,
            kind: Kind::Flag,
            who: "audit".into(),
            text,
            times: 1,
        });
        let line = |Entry {
                        time,
                        kind,
                        who,
                        text,
                        times,
                    }: &Entry| {
            let mut json =
                json!({"time": time, "kind": KINDS.get(*kind as usize), "who": who, "text": text});
            if *times > 1 {
                json["times"] = (*times).into();
            }
            format!("{json}\n")
        };
        gap.iter().chain(&self.waiting).map(line).collect()
    }
}

fn keep_writing() {
    // Each write moves this on by a pause, and may happen only once it has passed.
    let mut earliest = Moment::BOOT - PAUSE * BURST;
    loop {
        drop(wait_while(&ARRIVED, lock(&STATE), None, |state| {
            state.waiting.is_empty()
        }));
        std::thread::sleep(earliest.since(Moment::now()));
        flush();
        earliest = earliest.max(Moment::now() - PAUSE * (BURST - 1)) + PAUSE;
    }
}

/// Writes what is waiting. If that fails, it goes on waiting.
pub fn flush() {
    let (mut has_failed, mut state) = (lock(&WRITING), lock(&STATE));
    let Some(path) = state.path.clone().filter(|_| !state.waiting.is_empty()) else {
        return;
    };
    let taken = State {
        path: None,
        waiting: std::mem::take(&mut state.waiting),
        ..*state
    };
    state.dropped = 0;
    drop(state);
    let result = file::append(&path, &taken.lines());
    if let Err(error) = &result {
        if !*has_failed {
            log::warn!(
                "{} cannot be written: {error}; the newest entries wait in memory",
                path.display()
            );
        }
        let mut state = lock(&STATE);
        state.dropped += taken.dropped;
        std::mem::replace(&mut state.waiting, taken.waiting)
            .into_iter()
            .for_each(|newer| state.push(newer));
    }
    *has_failed = result.is_err();
}

/// Gives `visit` the newest `limit` entries, of one kind or of all, oldest first and after leaving out the newest `skip`.
/// Returns how many earlier ones there are. It waits for the disk, and holds up no writer while `visit` runs.
pub fn latest(
    limit: usize,
    skip: usize,
    kind: Option<&str>,
    visit: &mut dyn FnMut(Json) -> Result<(), String>,
) -> Result<usize, String> {
    let writing = lock(&WRITING);
    let (path, waiting) = {
        let state = lock(&STATE);
        (state.path.clone().unwrap_or_default(), state.lines())
    };
    let files = file::Snapshot::of(&path);
    drop(writing);
    let entries = || {
        let lines = files
            .lines()
            .chain(Cursor::new(&waiting).split(b'\n').map_while(Result::ok));
        let wanted =
            |entry: &Json| entry.is_object() && kind.is_none_or(|kind| entry["kind"] == kind);
        lines
            .filter_map(|line| serde_json::from_slice(&line).ok())
            .filter(wanted)
    };
    let end = entries().count().saturating_sub(skip);
    let earlier = end.saturating_sub(limit);
    entries()
        .take(end)
        .skip(earlier)
        .try_for_each(visit)
        .map(|()| earlier)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(kind: Kind, text: &str) -> Entry {
        Entry {
            time: 1,
            kind,
            who: "test".into(),
            text: text.into(),
            times: 1,
        }
    }

    #[test]
    fn a_flood_of_refusals_is_counted_and_pushes_out_no_change() {
        let mut state = State {
            path: None,
            waiting: VecDeque::new(),
            dropped: 0,
            has_writer: false,
        };
        state.push(entry(Kind::Change, "pump: on"));
        (0..2000)
            .for_each(|number| state.push(entry(Kind::Refusal, &number.min(1000).to_string())));
        let lines = state.lines();
        assert_eq!(lines.lines().count(), MOST_WAITING + 1);
        assert!(
            lines.contains("pump: on")
                && lines.contains("\"times\":1000")
                && lines.contains("490 entries")
        );
    }

    #[test]
    fn one_senders_changes_push_out_no_other_senders() {
        let mut state = State {
            path: None,
            waiting: VecDeque::new(),
            dropped: 0,
            has_writer: false,
        };
        state.push(Entry {
            who: "terminal/default (owner)".into(),
            ..entry(Kind::Change, "bolt: on")
        });
        (0..2000).for_each(|_| state.push(entry(Kind::Change, "fan: 40")));
        assert!(state.lines().contains("bolt: on"));
    }
}
