//! What a model can do. Each tool enforces the sender's rights itself, whether or not it was offered.

mod arduino;
mod controls;
mod cron;
mod device;
#[cfg(feature = "files")]
pub mod files;
#[cfg(feature = "git")]
pub mod git;
pub mod history;
#[cfg(feature = "mcp")]
pub mod mcp;
mod memory;
mod permit;
pub mod pinned;
mod pins;
#[cfg(feature = "plans")]
pub mod plans;
#[cfg(feature = "push")]
pub mod push;
mod receipt;
mod requests;
mod rules;
#[cfg(feature = "sandbox")]
#[allow(dead_code, reason = "each feature that starts programs uses a part of it")]
pub mod sandbox;
#[cfg(feature = "shell")]
pub mod shell;
#[cfg(feature = "skills")]
pub mod skills;
#[cfg(feature = "weather")]
pub mod weather;
#[cfg(feature = "web")]
pub mod web;

use std::sync::Arc;

use serde_json::Value as Json;

pub use controls::{Controls, Wish};
pub use device::MOST_DESCRIBED;
pub use permit::Need;
pub use receipt::{Action, MARKS, Receipt};

use crate::automation::schedules::is_scheduled;
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::{Arguments, ToolSpec};
use crate::base::text::{json_text, quoted};
use crate::base::verdict::Check;
use crate::memory::Notebook;
use crate::policy::audit::Kind;
use crate::policy::{Manner, Sender};

/// As our first argument, it makes the process confine itself, and turn into a sandbox's job.
pub const CONFINER: &str = "--become-confined";

/// One message being served, and the record of what has been done about it.
pub struct Errand {
    pub sender: Sender,
    pub asked_at: Moment,
    pub manner: Manner,
    pub receipts: Vec<Receipt>,
    /// Stops a tool that takes long.
    pub cancel: Cancel,
    /// Where the latest untrusted content that the model has seen came from.
    pub untrusted_source: Option<String>,
    /// Grows whenever this turn itself reads some.
    pub untrusted_reads: usize,
    /// A one-time code has been accepted for it.
    pub has_shown_code: bool,
    pub call: Option<permit::Call>,
    /// While a nested turn runs, the only tools that it may use.
    pub tools: Option<Vec<String>>,
}

impl Errand {
    pub fn new(sender: Sender, asked_at: Moment, manner: Manner) -> Self {
        Self {
            sender,
            asked_at,
            manner,
            receipts: Vec::new(),
            cancel: Cancel::default(),
            untrusted_source: None,
            untrusted_reads: 0,
            has_shown_code: false,
            call: None,
            tools: None,
        }
    }

    /// Who asks, and how, for the history. Their words stay out of it, since others may read that.
    pub fn author(&self) -> String {
        if is_scheduled(&self.sender) {
            let id = self.sender.name();
            return format!("schedule {id}{}", if self.manner == Manner::Control { "" } else { ", through a model" });
        }
        let how = match self.manner {
            Manner::Control => "with set",
            Manner::Confirmed => "after a confirmation",
            _ => "in a chat",
        };
        format!("{}, {how}", self.sender.conversation)
    }

    pub fn actions(&self) -> impl DoubleEndedIterator<Item = &Action> {
        self.receipts.iter().filter_map(|receipt| match receipt {
            Receipt::Action(action) => Some(action),
            _ => None,
        })
    }

    /// Adds a receipt unless it repeats one, and returns its text.
    pub fn record(&mut self, receipt: Receipt) -> String {
        let text = receipt.text();
        if let Receipt::Deed { ok, .. } = receipt {
            self.sender.audit(if ok { Kind::Change } else { Kind::Refusal }, &text);
        }
        if let Receipt::Reading { device, .. } = &receipt {
            self.receipts.retain(|earlier| !matches!(earlier, Receipt::Reading { device: same, .. } if same == device));
        }
        if self.receipts.last().is_none_or(|last| last.line() != receipt.line()) {
            self.receipts.push(receipt);
        }
        text
    }
}

/// The model's own mistake, worded for it to read. A refusal by a limit or a role is a result and not one of these.
pub enum Mistake {
    Invalid(String),
    /// The change was made, or refused, earlier in this turn.
    Repeated(String),
    /// No mistake, but the result of a call that was refused or waits for a yes, so that `?` can end it.
    Held(String),
}

impl Mistake {
    fn repeated(first_result: &str) -> Self {
        Self::Repeated(format!("not run again; the first result stands: {first_result}"))
    }
}

pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// Whether telling a model about it is worth the tokens.
    fn is_offered(&self, sender: &Sender) -> bool;

    /// The text is never empty, which some vendors would refuse.
    fn run(&self, arguments: &Arguments, errand: &mut Errand) -> Result<String, Mistake>;
}

/// A family of tools that the config has turned on.
pub trait Toolkit: Send + Sync {
    /// The top-level config keys that it was read from. A reload keeps it running unless one of them has changed.
    fn keys(&self) -> &'static [&'static str];

    /// Asked at the start of each turn with a model, on that turn's thread.
    fn tools(&self, controls: &Arc<Controls>) -> Vec<Arc<dyn Tool>>;

    /// Sets its background work going in the daemon, without blocking. It is called again after each reload.
    fn start(&self, _: &Arc<Controls>) {}

    /// For `status`: what it already knows to be wrong.
    fn problems(&self) -> Vec<String> {
        Vec::new()
    }

    /// For `doctor`, each with its name.
    fn checks(&self) -> Vec<(String, Check)> {
        Vec::new()
    }
}

/// Whether a person is there, as opposed to a turn that a schedule or a rule began.
pub fn is_in_person(sender: &Sender) -> bool {
    !is_scheduled(sender) && sender.channel() != "rule"
}

pub fn built_in(controls: &Arc<Controls>, memory: &Arc<Notebook>) -> Vec<Arc<dyn Tool>> {
    vec![
        Arc::new(device::Get(controls.clone())),
        Arc::new(device::Set(controls.clone())),
        Arc::new(history::Recall(controls.clone())),
        Arc::new(pins::Read(controls.clone())),
        Arc::new(pins::Write(controls.clone())),
        Arc::new(arduino::Upload(controls.clone())),
        Arc::new(arduino::Discover),
        Arc::new(cron::Add(controls.clone())),
        Arc::new(cron::Manage(controls.clone())),
        Arc::new(rules::Add(controls.clone())),
        Arc::new(rules::List(controls.clone())),
        Arc::new(rules::Remove(controls.clone())),
        Arc::new(memory::Store(memory.clone())),
        Arc::new(memory::Recall(memory.clone())),
        Arc::new(memory::Forget(memory.clone())),
    ]
}

/// Models fill the fields that they do not use with whatever is nearest to nothing.
fn is_unused(value: &Json) -> bool {
    value.is_null() || value.as_f64() == Some(0.0) || matches!(value.as_str().map(str::trim), Some("" | "0" | "0s"))
}

/// Refuses an unknown field: if `"seconds": 20` were ignored, the pump would stay on.
fn only(arguments: &Arguments, known: &[&str]) -> Result<(), String> {
    match arguments.iter().find(|(name, value)| !is_unused(value) && !known.contains(&name.as_str())) {
        Some((name, _)) => Err(format!("{} is not an argument; there are only: {}", quoted(name), known.join(", "))),
        None => Ok(()),
    }
}

/// As text, unless it is missing or only filled in.
fn given(arguments: &Arguments, name: &str) -> Option<String> {
    arguments.get(name).filter(|value| !is_unused(value)).map(json_text)
}

/// A string, number or boolean, as text.
pub fn required(arguments: &Arguments, name: &str) -> Result<String, Mistake> {
    let value = arguments.get(name).filter(|value| !value.is_null());
    value.map(json_text).ok_or_else(|| Mistake::Invalid(format!("the argument \"{name}\" is missing")))
}
