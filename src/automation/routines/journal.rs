//! The file that says which routines are running and at which step, so that the next start can tell after a crash.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Map, Value as Json, json};

use super::run::{RunProgress, StepOrder};
use crate::base::files;
use crate::base::sync::{lock, spawn};
use crate::base::text::json_text;
use crate::events::StepRef;

/// How long a step waits for its record. A disk that hangs must not keep a valve open.
const PATIENCE: Duration = Duration::from_secs(1);

/// A run that an earlier process has left unfinished.
pub struct Unfinished {
    pub routine: String,
    pub step: StepRef,
    pub orders: Vec<StepOrder>,
}

/// The records of the runs in progress. The file exists only while there is one.
pub struct Journal {
    path: PathBuf,
    /// By the routine's name.
    records: Mutex<Map<String, Json>>,
    /// What the file holds. It is locked for the length of a write.
    written: Mutex<Option<String>>,
}

impl Journal {
    pub fn new(path: PathBuf) -> Arc<Self> {
        Arc::new(Self {
            path,
            records: Mutex::default(),
            written: Mutex::default(),
        })
    }

    /// What the file says. A damaged one says nothing, and the outputs have started safe all the same.
    pub fn read(&self) -> Vec<Unfinished> {
        let saved: Json = serde_json::from_slice(&files::read(&self.path).unwrap_or_default())
            .unwrap_or_default();
        let mut runs = Vec::new();
        for (name, record) in saved.as_object().into_iter().flatten() {
            let number = |key: &str| record[key].as_u64().unwrap_or(0) as usize;
            let order = |pair: &Json| StepOrder {
                device: json_text(&pair[0]),
                value: json_text(&pair[1]),
                is_undoing: true,
                ..StepOrder::default()
            };
            runs.push(Unfinished {
                routine: name.clone(),
                step: StepRef {
                    number: number("step"),
                    of: number("of"),
                    text: json_text(&record["text"]),
                },
                orders: record["set"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(order)
                    .collect(),
            });
        }
        runs
    }

    /// With no `progress`, the run is over.
    pub fn record(self: &Arc<Self>, routine: &str, progress: Option<&RunProgress>) {
        match progress {
            Some(RunProgress {
                step,
                after_a_crash,
                ..
            }) => {
                let orders = after_a_crash
                    .iter()
                    .map(|order| json!([order.device, order.value]));
                let record = json!({"step": step.number, "of": step.of, "text": step.text, "set": orders.collect::<Json>()});
                lock(&self.records).insert(routine.into(), record);
            }
            None => drop(lock(&self.records).remove(routine)),
        }
        let (journal, (done, is_done)) = (self.clone(), std::sync::mpsc::channel::<()>());
        let write = move || {
            journal.write();
            drop(done);
        };
        if spawn("routine-record", write).is_ok() {
            let _ = is_done.recv_timeout(PATIENCE);
        }
    }

    fn write(&self) {
        let mut written = lock(&self.written);
        let records = lock(&self.records).clone();
        let is_empty = records.is_empty();
        let text = Json::Object(records).to_string();
        if written.as_ref() == Some(&text) {
            return;
        }
        let result = match is_empty {
            true if !self.path.exists() => Ok(()),
            true => std::fs::remove_file(&self.path),
            false => files::replace(&self.path, text.as_bytes()),
        };
        match result {
            Ok(()) => *written = Some(text),
            Err(error) => log::warn!(
                "{} cannot be written: {error}; after a crash, the step of a routine would not be known",
                self.path.display()
            ),
        }
    }
}
