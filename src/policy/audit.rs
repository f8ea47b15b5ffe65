//! The record of changes, refusals and approvals: one for the process, like the log.
//!
//! Recording only queues, since the gate does it under its lock. It is a file of JSON lines and not a table, so that it
//! goes on while the database is locked or damaged, and an entry costs the SD card one page at most.

use std::collections::VecDeque;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::base::clock::{Moment, unix_time};
use crate::base::events::Event;
use crate::base::files;
use crate::base::secrets::scrub;
use crate::base::sync::{lock, spawn, wait_while};
use crate::base::text::{one_line, shorten};

/// At this size the file becomes `audit.log.1`, in place of the one before.
const LARGEST_FILE: u64 = 512 * 1024;
const LONGEST_TEXT: usize = 600;
const MOST_WAITING: usize = 512;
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

static STATE: Mutex<State> = Mutex::new(State { path: None, waiting: VecDeque::new(), dropped: 0, has_writer: false });
static ARRIVED: Condvar = Condvar::new();
/// Held while entries move to the disk, so that a reader neither misses nor doubles them. True after a failed write.
static WRITING: Mutex<bool> = Mutex::new(false);

/// Touches no file.
pub fn open(path: PathBuf) {
    lock(&STATE).path = Some(path);
}

pub fn record(kind: Kind, who: &str, text: &str) {
    // A note that is forgotten must not live on here.
    let text = text.split_once(": ").filter(|_| text.starts_with("Note ")).map_or(text, |(deed, _)| deed);
    let tidy = |text: &str| shorten(&one_line(&scrub(text)), LONGEST_TEXT);
    let entry = Entry { time: unix_time(), kind, who: tidy(who), text: tidy(text), times: 1 };
    let mut state = lock(&STATE);
    if state.path.is_some() {
        state.push(entry);
        state.has_writer = state.has_writer || spawn("audit", keep_writing).is_ok();
        ARRIVED.notify_one();
    }
}

/// For the bus: the changes that no person or model asked for just now. Theirs are recorded with their role.
pub fn hear(event: &Event) {
    if let Event::Changed { device, state, cause } = event
        && cause.kind != "start"
        && (cause.kind != "order" || cause.by.starts_with("rule "))
    {
        record(Kind::Change, &cause.by, &format!("{device}: {state}"));
    }
}

impl State {
    fn push(&mut self, entry: Entry) {
        let is_same = |last: &&mut Entry| (last.kind, &last.who, &last.text) == (entry.kind, &entry.who, &entry.text);
        if let Some(last) = self.waiting.back_mut().filter(is_same).filter(|last| last.kind == Kind::Refusal) {
            return last.times += entry.times;
        }
        if self.waiting.len() >= MOST_WAITING {
            // Anyone can cause refusals, so they must not crowd out the rest.
            let oldest = self.waiting.iter().position(|entry| entry.kind == Kind::Refusal);
            self.dropped += self.waiting.remove(oldest.unwrap_or(0)).map_or(0, |entry| entry.times);
        }
        self.waiting.push_back(entry);
    }

    fn lines(&self) -> String {
        let text = format!("{} entries came too fast to be kept", self.dropped);
        let time = self.waiting.front().map_or(0, |entry| entry.time);
        let gap = (self.dropped > 0).then(|| Entry { time, kind: Kind::Flag, who: "audit".into(), text, times: 1 });
        let line = |Entry { time, kind, who, text, times }: &Entry| {
            let mut json = json!({"time": time, "kind": KINDS.get(*kind as usize), "who": who, "text": text});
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
        drop(wait_while(&ARRIVED, lock(&STATE), None, |state| state.waiting.is_empty()));
        std::thread::sleep(earliest.since(Moment::now()));
        flush();
        earliest = earliest.max(Moment::now() - PAUSE * (BURST - 1)) + PAUSE;
    }
}

/// Writes what is waiting. If that fails, it goes on waiting.
pub fn flush() {
    let (mut has_failed, mut state) = (lock(&WRITING), lock(&STATE));
    let Some(path) = state.path.clone().filter(|_| !state.waiting.is_empty()) else { return };
    let taken = State { path: None, waiting: std::mem::take(&mut state.waiting), ..*state };
    state.dropped = 0;
    drop(state);
    let result = append(&path, &taken.lines());
    if let Err(error) = &result {
        if !*has_failed {
            log::warn!("{} cannot be written: {error}; the newest entries wait in memory", path.display());
        }
        let mut state = lock(&STATE);
        state.dropped += taken.dropped;
        std::mem::replace(&mut state.waiting, taken.waiting).into_iter().for_each(|newer| state.push(newer));
    }
    *has_failed = result.is_err();
}

fn older(path: &Path) -> PathBuf {
    path.with_extension("log.1")
}

/// Not synced: the kernel gathers the writes of some seconds into one, and a power cut may lose those.
fn append(path: &Path, lines: &str) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|file| file.len() + lines.len() as u64 > LARGEST_FILE) {
        fs::rename(path, older(path))?;
    }
    let mut file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
    let mut last = [b'\n'];
    match file.metadata()?.len().checked_sub(1) {
        Some(end) => file.read_exact_at(&mut last, end)?,
        None => files::inherit_owner(path),
    }
    // A line that a crash has torn must not take the next one with it.
    file.write_all([if last == [b'\n'] { "" } else { "\n" }, lines].concat().as_bytes())
}

/// The newest `limit` entries, of one kind or of all, oldest first. It waits for the disk.
pub fn latest(limit: usize, kind: Option<&str>) -> Vec<Json> {
    let _writing = lock(&WRITING);
    let (path, waiting) = {
        let state = lock(&STATE);
        (state.path.clone().unwrap_or_default(), state.lines())
    };
    let [old, new] = [older(&path), path].map(|path| files::read(&path).unwrap_or_default());
    let lines = [waiting.as_bytes(), &new, &old].into_iter().flat_map(|part| part.rsplit(|&byte| byte == b'\n'));
    let wanted = |entry: &Json| entry.is_object() && kind.is_none_or(|kind| entry["kind"] == kind);
    let mut entries: Vec<Json> =
        lines.filter_map(|line| serde_json::from_slice(line).ok()).filter(wanted).take(limit).collect();
    entries.reverse();
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(kind: Kind, text: &str) -> Entry {
        Entry { time: 1, kind, who: "test".into(), text: text.into(), times: 1 }
    }

    #[test]
    fn a_flood_of_refusals_is_counted_and_pushes_out_no_change() {
        let mut state = State { path: None, waiting: VecDeque::new(), dropped: 0, has_writer: false };
        state.push(entry(Kind::Change, "pump: on"));
        (0..2000).for_each(|number| state.push(entry(Kind::Refusal, &number.min(1000).to_string())));
        let lines = state.lines();
        assert_eq!(lines.lines().count(), MOST_WAITING + 1);
        assert!(lines.contains("pump: on") && lines.contains("\"times\":1000") && lines.contains("490 entries"));
    }

    #[test]
    fn the_files_stay_bounded_and_a_torn_line_spoils_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("audit.log");
        fs::write(&path, "{\"torn").unwrap();
        append(&path, "{}\n").unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "{\"torn\n{}\n");
        (0..50).for_each(|_| append(&path, &"{}\n".repeat(20_000)).unwrap());
        let sizes: Vec<u64> = fs::read_dir(&folder).unwrap().map(|it| it.unwrap().metadata().unwrap().len()).collect();
        assert!(sizes.len() == 2 && sizes.iter().all(|size| *size <= LARGEST_FILE), "{sizes:?}");
    }
}
