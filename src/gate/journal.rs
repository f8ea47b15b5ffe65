//! The file that carries the stop's latch, the holds and the limits' marks across a restart.
//!
//! A thread of its own writes it, so a slow SD card delays no timer. It is not in SQLite, which can be locked or damaged.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};

use super::errors::SaveError;
use crate::base::clock::Timestamp;
use crate::base::files;
use crate::base::sync::{lock, spawn, wait_while};
use crate::devices::SavedState;
use crate::events::AlertCause;
use crate::events::Bus;

const VERSION: u32 = 1;
/// The longest that a caller waits for the disk.
const PATIENCE: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
struct File {
    version: u32,
    written: Timestamp,
    marks: SavedState,
}

/// A missing file is a fresh start. An error means that the latch may have been set.
pub fn read(path: &Path) -> io::Result<SavedState> {
    let bytes = match files::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(SavedState::default()),
        other => other?,
    };
    let File {
        version,
        written,
        mut marks,
    } = serde_json::from_slice(&bytes)?;
    if version != VERSION {
        return Err(io::Error::other("a newer Pinward wrote it"));
    }
    marks.carry(&written);
    Ok(marks)
}

pub fn write(path: &Path, marks: SavedState) -> io::Result<()> {
    let stopped = marks.stopped;
    let bytes = serde_json::to_vec(&File {
        version: VERSION,
        written: Timestamp::now(),
        marks,
    })?;
    files::replace(path, &bytes).or_else(|error| overwrite(path, bytes, stopped).map_err(|_| error))
}

/// On a full disk the file still has its own block. What is unreadable counts as latched: a write that is cut short,
/// and an empty file, which needs no block.
fn overwrite(path: &Path, mut bytes: Vec<u8>, stopped: bool) -> io::Result<()> {
    if path.exists() && !path.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut file = OpenOptions::new()
        .write(true)
        .create(stopped)
        .truncate(false)
        .open(path)?;
    bytes.resize(bytes.len().max(file.metadata()?.len() as usize), b' ');
    let written = file.write_all(&bytes);
    match (file.metadata()?.len(), stopped) {
        (0, true) => file.sync_all(),
        (0, false) => fs::remove_file(path).and(written),
        _ => written.and_then(|()| file.sync_all()),
    }
}

/// If not, the marks may be older than the last run's orders.
pub fn is_writable(path: &Path) -> bool {
    [Some(path), path.parent()]
        .into_iter()
        .flatten()
        .any(|path| access(path, Access::WRITE_OK).is_ok())
}

pub struct StateFile {
    pub path: PathBuf,
    /// The outputs' marks in it belong to other devices, and stay as they are.
    pub latch_only: bool,
}

struct State {
    latch_only: bool,
    marks: SavedState,
    submitted: u64,
    attempted: u64,
    problem: Option<SaveError>,
}

#[derive(Clone)]
pub struct Journal(Arc<(Mutex<State>, Condvar)>);

impl Journal {
    /// `on_disk` is what the file is known to hold.
    pub fn start(
        StateFile { path, latch_only }: StateFile,
        on_disk: SavedState,
        bus: Bus,
    ) -> io::Result<Self> {
        let state = State {
            latch_only,
            marks: on_disk,
            submitted: 0,
            attempted: 0,
            problem: None,
        };
        let journal = Self(Arc::new((Mutex::new(state), Condvar::new())));
        let writer = journal.clone();
        spawn("journal", move || writer.keep_writing(&path, &bus))?;
        Ok(journal)
    }

    fn keep_writing(&self, path: &Path, bus: &Bus) {
        let (state, signal) = &*self.0;
        let mut failing = false;
        loop {
            let (marks, number) = {
                let idle = |state: &mut State| state.attempted == state.submitted;
                let state = wait_while(signal, lock(state), failing.then_some(RETRY), idle);
                (state.marks.clone(), state.submitted)
            };
            let problem = write(path, marks).err().map(|error| SaveError::Unwritable {
                path: path.into(),
                cause: error.to_string(),
            });
            if let Some(problem) = problem.as_ref().filter(|_| !failing) {
                bus.alert(AlertCause::Storage, problem.to_string());
            }
            failing = problem.is_some();
            let mut state = lock(state);
            (state.attempted, state.problem) = (number, problem);
            signal.notify_all();
        }
    }

    /// Never blocks. Unchanged marks are not written again, unless `always`.
    pub fn submit(&self, mut marks: SavedState, always: bool) {
        let mut state = lock(&self.0.0);
        if state.latch_only {
            marks = SavedState {
                stopped: marks.stopped,
                ..state.marks.clone()
            };
        }
        if always || state.marks != marks {
            state.marks = marks;
            state.submitted += 1;
            self.0.1.notify_all();
        }
    }

    /// Waits until all that was submitted is on disk, or says why it is not.
    pub fn settle(&self) -> Result<(), SaveError> {
        let state = lock(&self.0.0);
        let wanted = state.submitted;
        let state = wait_while(&self.0.1, state, Some(PATIENCE), |state| {
            state.attempted < wanted
        });
        if state.attempted < wanted {
            return Err(SaveError::Slow);
        }
        state.problem.clone().map_or(Ok(()), Err)
    }

    pub fn problem(&self) -> Option<SaveError> {
        lock(&self.0.0).problem.clone()
    }
}
