//! What is written down about a command once it has run: the audit entry, the receipt, and the news of a refusal.
//!
//! The audit entry is made from the command and its result, so it is the same whichever front end gave it.

use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::receipt::{Action, ActionStatus, Receipt, Subject};
use super::response::Response;
use super::spec::{Audit, Spec};
use super::{Command, outputs, pins};
use crate::base::text::{one_line, quoted};
use crate::events::{Event, News};
use crate::messages::receipts::Undone;
use crate::messages::{self, Bilingual, Words};
use crate::policy::Activity;
use crate::policy::audit::Kind;

impl Executor {
    /// For a command that changes an output, a pin or a board: what it is about, and that thing's title if it exists.
    pub fn subject_of(&self, command: &Command) -> Option<(Subject, Option<String>)> {
        outputs::subject(self, command).or_else(|| pins::subject(self, command))
    }

    /// Records a `set` that is so malformed that it never became a command, as any other refusal is recorded.
    pub fn reject_set(
        &self,
        context: &mut RequestContext,
        device: &str,
        value: &str,
        reason: &str,
    ) {
        let action = Action {
            subject: Subject::as_given(device, value, None),
            status: ActionStatus::Invalid,
            text: messages::outputs::titled(&quoted(device), reason).into(),
        };
        self.record_refusal(context, action);
    }

    /// Records that a sender who may not give a command has tried to, though too badly for it to become one.
    #[cfg(feature = "gateway")]
    pub fn reject_denied(&self, context: &RequestContext, spec: &Spec, error: &Error) {
        audit_refusal(context, spec, &error.words());
    }

    fn record_refusal(&self, context: &mut RequestContext, action: Action) {
        self.parts.bus.emit(Event::Refused {
            device: Some(action.device().into()),
            news: News::Text(action.text.english.clone()),
        });
        record_action(context, action, Audit::Change);
    }
}

pub fn record(
    executor: &Executor,
    context: &mut RequestContext,
    command: &Command,
    result: &Result<Response, Error>,
) {
    let audit = command.spec().audit;
    let is_change = matches!(audit, Audit::Change | Audit::ChangeToNotes);
    match result {
        Ok(Response::Action(action)) => record_action(context, action.clone(), audit),
        Ok(Response::Stopped) => context
            .sender
            .audit(Kind::Change, messages::safety::EMERGENCY_STOP),
        Ok(Response::Report(report)) if is_change => {
            let ok = report.is_ok();
            if let Some(entry) = report.audit_entry() {
                context
                    .sender
                    .audit(if ok { Kind::Change } else { Kind::Refusal }, &entry);
            }
            let text = Bilingual::new(&|| report.receipt());
            context.record(Receipt::Change { ok, text });
        }
        Ok(_) | Err(Error::Repeated(_)) => {}
        Err(error) => match refused_action(executor, command, error) {
            Some(action) => executor.record_refusal(context, action),
            None => record_failure(executor, context, command, error),
        },
    }
}

pub fn record_action(context: &mut RequestContext, action: Action, audit: Audit) {
    let kind = match action.status {
        ActionStatus::Done(_) => Kind::Change,
        ActionStatus::Refused | ActionStatus::Invalid => Kind::Refusal,
        ActionStatus::Pending { .. } => Kind::Request,
    };
    let entry = match audit {
        Audit::ChangeToNotes => messages::memory::A_CHANGE_TO_NOTES,
        _ => &action.text.english,
    };
    if kind != Kind::Refusal {
        log::info!("{entry} (for {})", context.sender.conversation);
    }
    context.sender.audit(kind, entry);
    context.record(Receipt::Action(action));
}

/// A command that changes an output has an action in its reply even when it fails. `None` for any other.
fn refused_action(executor: &Executor, command: &Command, error: &Error) -> Option<Action> {
    if let Error::BadEndOfHold(..) = error {
        return None;
    }
    let (subject, title) = executor.subject_of(command)?;
    Some(Action {
        subject,
        status: if error.is_mistake() {
            ActionStatus::Invalid
        } else {
            ActionStatus::Refused
        },
        text: Bilingual::new(&|| match &title {
            Some(title) => messages::outputs::titled(title, &error.words()),
            None => error.words(),
        }),
    })
}

/// The entry names the command, since a reason like "only the owner may do this" does not.
fn audit_refusal(context: &RequestContext, spec: &Spec, reason: &str) {
    let name = spec.cli.map_or(spec.name, |cli| cli.path);
    context
        .sender
        .audit(Kind::Refusal, &format!("{name}: {reason}"));
}

fn record_failure(
    executor: &Executor,
    context: &mut RequestContext,
    command: &Command,
    error: &Error,
) {
    let reason = error.words();
    let is_denied = matches!(error, Error::Denied(_));
    if is_denied || command.spec().audit != Audit::Nothing {
        audit_refusal(context, command.spec(), &reason);
    }
    let is_by_model = context.call.is_some();
    if is_denied && is_by_model {
        executor.parts.bus.emit(Event::Refused {
            device: None,
            news: News::Text(reason.clone()),
        });
    }
    let is_mistake = error.is_mistake();
    let undone = match command {
        // A model may answer "Done" after this mistake, and a rule that is missing is not noticed until it is needed.
        Command::AddRule { .. } if is_mistake && is_by_model => Undone::NoRuleAdded,
        Command::EditRule { .. } if is_mistake => Undone::NoRuleChanged,
        Command::AddRule { .. } | Command::ReadPin { .. } if is_mistake => Undone::Unsaid,
        // The model is told, and mends its call.
        _ if is_mistake && is_by_model => return,
        Command::AddSchedule { .. } if is_mistake => Undone::NothingScheduled,
        _ if command.spec().activity == Activity::ChangeRules => Undone::NoRuleChanged,
        Command::StoreNote { .. } => Undone::NoteNotSaved,
        Command::ForgetNote { .. } => Undone::NoteNotForgotten,
        Command::RecallNotes { .. } => Undone::NotesNotSearched,
        Command::AddSchedule { .. } | Command::UpdateSchedule { .. } => Undone::NoScheduleChanged,
        _ if is_denied && command.spec().activity == Activity::ChangeSchedules => {
            Undone::NoScheduleChanged
        }
        _ if is_denied => Undone::NotDone,
        _ => Undone::Unsaid,
    };
    context.record(Receipt::failure(Bilingual::new(&|| {
        let text = undone.because(&error.words());
        if is_mistake { text } else { one_line(&text) }
    })));
}
