//! The file that carries the emergency stop, the holds and what the limits remember across a restart.
//!
//! A thread of its own writes it, so a slow SD card delays no timer. It is not in SQLite, which can be locked or
//! damaged.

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
use crate::events::{AlertCause, Bus};

const VERSION: u32 = 1;
/// The longest that a caller waits for the disk.
const DISK_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
struct FileContents {
    version: u32,
    written: Timestamp,
    #[serde(rename = "marks")]
    saved: SavedState,
}

/// Reads the saved state. A missing file is a fresh start. After an error, the emergency stop may have been on.
pub fn read(path: &Path) -> io::Result<SavedState> {
    let bytes = match files::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(SavedState::default()),
        other => other?,
    };
    let FileContents {
        version,
        written,
        mut saved,
    } = serde_json::from_slice(&bytes)?;
    if version != VERSION {
        return Err(io::Error::other("a newer Pinward wrote it"));
    }
    saved.carry(&written);
    Ok(saved)
}

/// Replaces the file in one step, or else writes it in place.
pub fn write(path: &Path, saved: SavedState) -> io::Result<()> {
    let stopped = saved.stopped;
    let bytes = serde_json::to_vec(&FileContents {
        version: VERSION,
        written: Timestamp::now(),
        saved,
    })?;
    files::replace(path, &bytes).or_else(|error| overwrite(path, bytes, stopped).map_err(|_| error))
}

/// Writes the file in place, which works on a full disk because the file still has its own block. A file that cannot be
/// read counts as a stop. So a write that is cut short is safe, and a stop can be saved as an empty file, which needs
/// no block.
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

/// Whether the file or its folder can be written.
pub fn is_writable(path: &Path) -> bool {
    [Some(path), path.parent()]
        .into_iter()
        .flatten()
        .any(|path| access(path, Access::WRITE_OK).is_ok())
}

/// Where the gate saves what must survive a restart.
pub struct StateFile {
    pub path: PathBuf,
    /// The file belongs to another config, so only the emergency stop is read and written. What it says of outputs
    /// stays as it is.
    pub latch_only: bool,
}

/// What callers and the writing thread share. Only the newest state is written.
struct Queue {
    latch_only: bool,
    saved: SavedState,
    /// How many states have been submitted, and the number of the last one that the thread has tried to write.
    submitted: u64,
    attempted: u64,
    problem: Option<SaveError>,
}

/// A handle to the thread that writes the file.
#[derive(Clone)]
pub struct StateWriter(Arc<(Mutex<Queue>, Condvar)>);

impl StateWriter {
    /// `on_disk` is what the file is known to hold.
    pub fn start(
        StateFile { path, latch_only }: StateFile,
        on_disk: SavedState,
        bus: Bus,
    ) -> io::Result<Self> {
        let queue = Queue {
            latch_only,
            saved: on_disk,
            submitted: 0,
            attempted: 0,
            problem: None,
        };
        let writer = Self(Arc::new((Mutex::new(queue), Condvar::new())));
        let handle = writer.clone();
        spawn("journal", move || handle.keep_writing(&path, &bus))?;
        Ok(writer)
    }

    fn keep_writing(&self, path: &Path, bus: &Bus) {
        let (queue, signal) = &*self.0;
        let mut failing = false;
        loop {
            let (saved, number) = {
                let idle = |queue: &mut Queue| queue.attempted == queue.submitted;
                let queue = wait_while(signal, lock(queue), failing.then_some(RETRY), idle);
                (queue.saved.clone(), queue.submitted)
            };
            let problem = write(path, saved).err().map(|error| SaveError::Unwritable {
                path: path.into(),
                cause: error.to_string(),
            });
            if let Some(problem) = problem.as_ref().filter(|_| !failing) {
                bus.alert(AlertCause::Storage, problem.to_string());
            }
            failing = problem.is_some();
            let mut queue = lock(queue);
            queue.attempted = number;
            queue.problem = problem;
            signal.notify_all();
        }
    }

    /// Has `saved` written. It never blocks. A state that is unchanged is not written again, unless `always`.
    pub fn submit(&self, mut saved: SavedState, always: bool) {
        let mut queue = lock(&self.0.0);
        if queue.latch_only {
            saved = SavedState {
                stopped: saved.stopped,
                ..queue.saved.clone()
            };
        }
        if always || queue.saved != saved {
            queue.saved = saved;
            queue.submitted += 1;
            self.0.1.notify_all();
        }
    }

    /// Waits until all that was submitted is on disk, or says why it is not.
    pub fn settle(&self) -> Result<(), SaveError> {
        let queue = lock(&self.0.0);
        let wanted = queue.submitted;
        let queue = wait_while(&self.0.1, queue, Some(DISK_TIMEOUT), |queue| {
            queue.attempted < wanted
        });
        if queue.attempted < wanted {
            return Err(SaveError::Slow);
        }
        queue.problem.clone().map_or(Ok(()), Err)
    }

    /// Why the last write failed, if it did.
    pub fn problem(&self) -> Option<SaveError> {
        lock(&self.0.0).problem.clone()
    }
}
