//! What the reader is told about the rules, schedules, routines and holds that a home has.

use super::when::ComingRun;
use crate::devices::Device;
use crate::devices::condition::Threshold;

/// What the reader may ask about the rules, schedules, routines and holds that there are. By default there are none.
pub trait Automations {
    /// The names of all the routines, or of those that are running.
    fn routine_list(&self, _only_running: bool) -> Vec<String> {
        Vec::new()
    }

    /// It may read the database, so it is asked only of a sentence that is about these.
    fn entries(&self, _kind: EntryKind) -> Vec<Entry> {
        Vec::new()
    }

    /// Whether `device` is on hold.
    fn is_held(&self, _device: &Device) -> bool {
        false
    }

    /// Whether a guard has switched `device` off, and keeps it so until it is released.
    fn is_tripped(&self, _device: &Device) -> bool {
        false
    }

    /// Whether `text` is a rule in the exact syntax.
    fn is_exact_rule(&self, _text: &str) -> bool {
        false
    }

    /// Whether `text` is a condition in the exact syntax.
    fn is_exact_condition(&self, _text: &str) -> bool {
        false
    }
}

/// A home with no rules, schedules, routines or holds.
pub struct NoAutomations;

impl Automations for NoAutomations {}

/// The two things that act by themselves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EntryKind {
    Rule,
    Schedule,
}

/// A rule or a schedule, with what a person may call it by.
#[derive(Clone, Debug)]
pub struct Entry {
    pub kind: EntryKind,
    pub id: String,
    /// As it is stored.
    pub text: String,
    /// The indexes of the devices that it reads or sets.
    pub devices: Vec<usize>,
    /// A rule's first comparison with a fixed number.
    pub threshold: Option<Threshold>,
    /// A schedule's coming runs, for about a week.
    pub runs: Vec<ComingRun>,
    pub is_paused: bool,
    /// All that it does is to make outputs safe.
    pub only_makes_safe: bool,
}
