//! What a message has led to so far: its receipts, and whether it has met untrusted content.

use super::permit::Call;
use super::receipt::Fate;
use super::{Action, Receipt};
use crate::automation::schedules::is_scheduled;
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::text::one_line;
use crate::policy::audit::Kind;
use crate::policy::{Manner, Sender, untrusted};

/// One message being served, and the record of what has been done about it.
pub struct RequestContext {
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
    /// What the person has written in this turn and in those that the model sees. A URL in it is theirs.
    #[cfg_attr(
        not(feature = "web"),
        allow(dead_code, reason = "only the web tools read it")
    )]
    pub own_words: String,
    /// A one-time code has been accepted for it.
    pub has_shown_code: bool,
    pub call: Option<Call>,
    /// While a nested turn runs, the only tools that it may use.
    pub tools: Option<Vec<String>>,
}

impl RequestContext {
    pub fn new(sender: Sender, asked_at: Moment, manner: Manner) -> Self {
        Self {
            sender,
            asked_at,
            manner,
            receipts: Vec::new(),
            cancel: Cancel::default(),
            untrusted_source: None,
            untrusted_reads: 0,
            own_words: String::new(),
            has_shown_code: false,
            call: None,
            tools: None,
        }
    }

    /// Who asks, and how, for the history. Their words stay out of it, since others may read that.
    pub fn author(&self) -> String {
        if is_scheduled(&self.sender) {
            let id = self.sender.name();
            return format!(
                "schedule {id}{}",
                if self.manner == Manner::Control {
                    ""
                } else {
                    ", through a model"
                }
            );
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

    /// The ids of the requests that it has raised.
    pub fn waiting_requests(&self) -> Vec<&str> {
        self.actions()
            .filter_map(|action| match &action.fate {
                Fate::Pending { id, .. } => Some(id.as_str()),
                _ => None,
            })
            .collect()
    }

    /// Adds a receipt unless it repeats one, and returns its text.
    pub fn record(&mut self, receipt: Receipt) -> String {
        let text = receipt.text();
        if let Receipt::Deed { ok, .. } = receipt {
            self.sender
                .audit(if ok { Kind::Change } else { Kind::Refusal }, &text);
        }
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
        text
    }

    /// Records a change, and returns its text.
    pub fn did(&mut self, text: impl Into<String>) -> String {
        self.record(Receipt::Deed {
            ok: true,
            text: one_line(&text.into()),
        })
    }

    /// Records a change that was tried and has failed, and returns its text.
    pub fn failed(&mut self, text: impl Into<String>) -> String {
        self.record(Receipt::Deed {
            ok: false,
            text: one_line(&text.into()),
        })
    }

    /// Fences `text` off as data for the model, and marks the turn as having read it. Cut `text` to size first.
    pub fn untrusted(&mut self, source: &str, text: &str) -> String {
        let fenced = untrusted::fence(source, text);
        self.inspect(&fenced);
        fenced
    }

    /// As [`Self::notice_untrusted`], for text that is new: a likely injection in it is told to the person, and audited.
    pub fn inspect(&mut self, text: &str) {
        self.notice_untrusted(text);
        if let Some((source, words)) = untrusted::injection(text) {
            let text = format!("Likely prompt injection in {source}: \"{words}\"");
            self.sender.audit(Kind::Flag, &text);
            self.record(Receipt::Remark(text));
        }
    }

    /// Marks the turn if `text` holds anything that was fenced.
    pub fn notice_untrusted(&mut self, text: &str) {
        untrusted::source_in(text)
            .into_iter()
            .for_each(|source| self.distrust(source));
    }

    /// Marks the turn, for a stranger's words that cannot be fenced: a name or a complaint that our own error repeats.
    pub fn distrust(&mut self, source: &str) {
        self.untrusted_source = Some(one_line(source));
        self.untrusted_reads += 1;
    }
}
