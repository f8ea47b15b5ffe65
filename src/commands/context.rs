//! Who gives a command and how, and what their message has led to so far.

use std::sync::Arc;

use super::approvals::{Agreement, Approvals};
use super::receipt::{Action, Receipt};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::{Arguments, Progress, Respond, Update};
use crate::base::text::one_line;
use crate::events::{Bus, StepRef};
use crate::messages::{self, Bilingual, Words};
use crate::policy::audit::Kind;
use crate::policy::{AskedBy, Denial, Policy, Sender, is_listed, untrusted};

/// One request that is being served. It lives for one command, or for a whole turn with all of a model's calls.
pub struct RequestContext {
    pub sender: Sender,
    /// When it reached the channel. A request cannot undo what was ordered after it.
    pub asked_at: Moment,
    pub asked_by: AskedBy,
    /// What has been done, refused or read for it.
    pub receipts: Vec<Receipt>,
    /// Stops a command or a tool that takes long.
    pub cancel: Cancel,
    /// Where a slow command reports how far it has got.
    pub respond: Option<Respond>,
    /// Where the latest untrusted content that the model has seen came from.
    pub untrusted_source: Option<String>,
    /// How often this turn has itself read such content.
    pub untrusted_reads: usize,
    /// What the person has written, in this turn and in those that the model sees. A URL in it is their own choice.
    #[cfg_attr(
        not(feature = "web"),
        allow(dead_code, reason = "only the web tools read it")
    )]
    pub own_words: String,
    /// While a local model's call runs, the words that it was checked against. A sub-agent that it starts is held to them.
    pub checked_against: Option<String>,
    /// While a sub-agent works, the only tools that it may use.
    pub tools: Option<Vec<String>>,
    /// The sub-agents that it has passed through, outermost first.
    #[cfg_attr(not(feature = "delegation"), allow(dead_code))]
    pub sub_agents: Vec<String>,
    /// A note was forgotten for it. The turn names that note, so it must not be saved.
    pub has_forgotten_a_note: bool,
    /// The step of a routine that it comes from.
    pub routine_step: Option<StepRef>,
    /// A one-time code has been accepted for it.
    pub(super) has_shown_code: bool,
    /// After a yes, what the question had named.
    pub(super) agreement: Option<Agreement>,
    /// Set while a model's call of a tool runs.
    pub(super) call: Option<ToolInvocation>,
}

/// A model's call of a tool, with what is needed to judge it and to leave it waiting for a yes.
#[derive(Clone)]
pub(super) struct ToolInvocation {
    pub name: String,
    pub arguments: Arguments,
    pub policy: Arc<Policy>,
    pub approvals: Arc<Approvals>,
    pub bus: Bus,
}

impl RequestContext {
    pub fn new(sender: Sender, asked_at: Moment, asked_by: AskedBy) -> Self {
        Self {
            sender,
            asked_at,
            asked_by,
            receipts: Vec::new(),
            cancel: Cancel::default(),
            respond: None,
            untrusted_source: None,
            untrusted_reads: 0,
            own_words: String::new(),
            checked_against: None,
            tools: None,
            sub_agents: Vec::new(),
            has_forgotten_a_note: false,
            routine_step: None,
            has_shown_code: false,
            agreement: None,
            call: None,
        }
    }

    /// For an exact command that has just come, like `pinward set`.
    pub fn for_command(sender: Sender) -> Self {
        Self::new(sender, Moment::now(), AskedBy::Command)
    }

    /// Whether the request is in words, and so has not been shown to the person as Pinward understood it.
    pub(super) fn is_in_words(&self) -> bool {
        matches!(self.asked_by, AskedBy::Words | AskedBy::Guess)
    }

    /// Whether a model is calling a tool, and no person has agreed to that.
    pub(super) fn is_unconfirmed_call(&self) -> bool {
        self.call.is_some() && self.asked_by != AskedBy::Confirmation
    }

    /// Whether a model that has read untrusted content is calling a tool, or one whose call is only a guess. What it
    /// changes then waits for a yes.
    pub(super) fn may_be_dictated(&self) -> bool {
        self.is_unconfirmed_call()
            && (self.untrusted_source.is_some() || self.asked_by == AskedBy::Guess)
    }

    pub(super) fn permits_tool(&self, policy: &Policy, tool: &str) -> Result<(), Denial> {
        match &self.tools {
            Some(tools) if !is_listed(tools, tool) => Err(Denial::NotForThisTask(tool.into())),
            _ => policy.bots().permit(&self.sender, tool),
        }
    }

    /// Who asks and how, as the history stores it. Their words stay out of it, since others may read the history.
    pub(super) fn author(&self) -> String {
        let sender = &self.sender;
        if let Some(step) = &self.routine_step {
            return format!(
                "routine {}, step {}: {}",
                sender.name(),
                step.number,
                step.text
            );
        }
        match self.asked_by {
            AskedBy::Command if sender.is_scheduled() => format!("schedule {}", sender.name()),
            _ if sender.is_scheduled() => format!("schedule {}, through a model", sender.name()),
            AskedBy::Command => format!("{}, with set", sender.conversation),
            AskedBy::Confirmation => format!("{}, after a confirmation", sender.conversation),
            AskedBy::Words | AskedBy::Guess => format!("{}, in a chat", sender.conversation),
        }
    }

    pub fn report_progress(&self, progress: Progress) {
        if let Some(respond) = &self.respond {
            respond(Update::Progress(progress));
        }
    }

    pub fn actions(&self) -> impl DoubleEndedIterator<Item = &Action> {
        self.receipts.iter().filter_map(Receipt::action)
    }

    /// The ids of the requests for a yes that it has raised.
    pub fn waiting_requests(&self) -> Vec<&str> {
        self.actions().filter_map(Action::request_id).collect()
    }

    /// Adds a receipt, unless it repeats the last. A reading replaces an earlier one of the same device.
    pub fn record(&mut self, receipt: Receipt) {
        if let Receipt::Reading { device, .. } = &receipt {
            self.receipts.retain(|earlier| !matches!(earlier, Receipt::Reading { device: same, .. } if same == device));
        }
        if self
            .receipts
            .last()
            .is_none_or(|last| last.line() != receipt.line())
        {
            self.receipts.push(receipt);
        }
    }

    pub fn remark(&mut self, text: impl Into<Bilingual>) {
        self.record(Receipt::Remark(text.into()));
    }

    /// For a feature's tool: records a change in a receipt and in the audit log, and returns its English.
    pub fn did(&mut self, text: impl Into<Bilingual>) -> String {
        self.record_change(true, text.into())
    }

    /// As [`Self::did`], for a change that was tried and has failed.
    pub fn failed(&mut self, text: impl Into<Bilingual>) -> String {
        self.record_change(false, text.into())
    }

    fn record_change(&mut self, ok: bool, text: Bilingual) -> String {
        let text = Bilingual::new(&|| one_line(&text.words()));
        let english = text.english.clone();
        self.sender
            .audit(if ok { Kind::Change } else { Kind::Refusal }, &english);
        self.record(Receipt::Change { ok, text });
        english
    }

    /// Fences `text` off as data for the model, and marks the turn as having read it. Cut `text` to size first.
    pub fn untrusted(&mut self, source: &str, text: &str) -> String {
        let fenced = untrusted::fence(source, text);
        self.inspect(&fenced);
        fenced
    }

    /// As [`Self::notice_untrusted`], for text that is new. A likely injection in it is told to the person, and audited.
    pub fn inspect(&mut self, text: &str) {
        self.notice_untrusted(text);
        if let Some((source, words)) = untrusted::injection(text) {
            let text = Bilingual::new(&|| messages::receipts::likely_injection(source, &words));
            self.sender.audit(Kind::Flag, &text.english);
            self.remark(text);
        }
    }

    /// Marks the turn if `text` holds anything that was fenced.
    pub fn notice_untrusted(&mut self, text: &str) {
        if let Some(source) = untrusted::source_in(text) {
            self.distrust(source);
        }
    }

    /// Marks the turn, for a stranger's words that cannot be fenced: a name or a complaint that our own error repeats.
    pub fn distrust(&mut self, source: &str) {
        self.untrusted_source = Some(one_line(source));
        self.untrusted_reads += 1;
    }
}
