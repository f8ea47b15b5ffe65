//! What a command that was carried out gives back.

use std::sync::Arc;

use serde_json::Value as Json;

use super::listings::{AuditQuery, HistoryQuery, NoteQuery};
use super::receipt::Action;
use crate::base::message::Outcome;
use crate::devices::{Device, Devices, Reading};
use crate::gate::Gate;
use crate::messages::conversation::Interrupted;
use crate::messages::devices::reading_json;
use crate::messages::pins::RawPinReading;
use crate::messages::{self, ToJson, Words};

/// The answer to a command. Most are a [`Report`]; the other variants are those that front ends show in ways of their
/// own.
pub enum Response {
    Report(Box<dyn Report>),
    /// An output was changed, or the command waits for a yes.
    Action(Action),
    Readings(Readings),
    PinReading(RawPinReading),
    /// The outputs have been told to stop. `Executor::present` waits to learn whether they have.
    Stopped,
    Interrupted(Interrupted),
    /// Other commands ran on its behalf, and have left their receipts in the context.
    Receipts {
        all_done: bool,
    },
    Notes(NoteQuery),
    History(Box<HistoryQuery>),
    Audit(AuditQuery),
}

impl Response {
    pub(super) fn report(report: impl Report + 'static) -> Self {
        Self::Report(Box::new(report))
    }
}

/// A typed answer that every front end shows in the same way: by its words, or as its JSON.
pub trait Report: Words + ToJson + Send {
    /// False if the command ran and did not achieve its aim, like a schedule's run that failed.
    fn is_ok(&self) -> bool {
        true
    }

    /// Its line under a reply, which is saved with the conversation.
    fn receipt(&self) -> String {
        self.words()
    }

    /// Its entry in the audit log. `None` if it turned out to change nothing.
    fn audit_entry(&self) -> Option<String> {
        Some(self.words())
    }

    /// If it repeats what a model wrote, which may come from a web page: what to call that text's source.
    fn untrusted_source(&self) -> Option<&'static str> {
        None
    }
}

// An administrator's answer is worded where it arises.

impl Words for Outcome {
    fn words(&self) -> String {
        self.text.clone()
    }
}

impl ToJson for Outcome {
    fn to_json(&self) -> Json {
        self.json.clone()
    }
}

impl Report for Outcome {
    fn is_ok(&self) -> bool {
        self.ok
    }
}

/// Some devices, each with its reading.
pub struct Readings {
    pub devices: Arc<Devices>,
    /// By the device's index.
    readings: Vec<(usize, Reading)>,
}

impl Readings {
    /// Asks those of the `wanted` sensors whose value is old for a new one, and waits for it.
    pub(super) fn fresh(gate: &Gate, devices: &Arc<Devices>, wanted: &[&Device]) -> Self {
        gate.freshen(wanted);
        Self::cached(gate, devices, wanted)
    }

    /// What the gate already knows. It touches no bus.
    pub(super) fn cached(gate: &Gate, devices: &Arc<Devices>, wanted: &[&Device]) -> Self {
        Self {
            devices: devices.clone(),
            readings: wanted
                .iter()
                .map(|device| (device.index, gate.read(device)))
                .collect(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Device, &Reading)> {
        self.readings
            .iter()
            .filter_map(|(index, reading)| Some((self.devices.get(*index)?, reading)))
    }

    /// A table for a person, and an object by id for a program.
    pub(super) fn to_outcome(&self) -> Outcome {
        let rows: Vec<_> = self.iter().collect();
        let by_id = rows
            .iter()
            .map(|(device, reading)| (device.id.as_str(), reading_json(device, reading)));
        Outcome::done(messages::outputs::table_of_readings(&rows), by_id.collect())
    }
}
