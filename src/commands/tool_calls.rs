//! How a model's call of any tool meets roles, the autonomy level, the hourly cap, codes and approval.
//!
//! The built-in tools only translate to commands. A feature's tool, like `shell`, does its own work, and first says
//! what that needs with [`RequestContext::permit`]. A call that has to wait is kept as [`Command::CallTool`].

use serde_json::Value as Json;

use super::context::{RequestContext, ToolInvocation};
use super::error::Error;
use super::executor::Executor;
use super::questions::{self, Proposal};
use super::receipt::{Action, ActionStatus, Subject};
use super::record::record_action;
use super::spec::{Audit, Spec};
use super::{Command, TABLE};
use crate::base::message::Arguments;
use crate::base::secrets::scrub;
use crate::events::{Event, News};
use crate::messages::approvals::{self, ApprovalProblem, Summary};
use crate::messages::receipts::Undone;
use crate::messages::{self, Bilingual, Words, in_english};
use crate::policy::{Activity, AskedBy, Autonomy, AutonomyLevel, Denial, Role, Sender};

/// Why a tool's call gave no result, worded for the model to read.
pub enum ToolError {
    /// The model's own mistake, which it may mend.
    Invalid(String),
    /// The same change was made, or refused, earlier in this turn.
    Repeated(String),
    /// The call was refused, or waits for a yes. That is no mistake: it is an error only so that `?` can end the tool.
    Held(String),
}

impl ToolError {
    pub fn repeated(first_result: &str) -> Self {
        Self::Repeated(format!(
            "not run again; the first result stands: {first_result}"
        ))
    }
}

impl Action {
    /// The result of the call that asked for it.
    pub fn for_model(&self) -> Result<String, ToolError> {
        match &self.status {
            ActionStatus::Done(_) => Ok(format!("Done. {}", self.text.english)),
            ActionStatus::Invalid => Err(ToolError::Invalid(self.text.english.clone())),
            ActionStatus::Refused => Ok(format!("Refused. {}", self.text.english)),
            ActionStatus::Pending { summary, .. } => Ok(format!(
                "Not done yet. This waits for confirmation: {summary}."
            )),
        }
    }
}

/// How far a call's effects go.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Effect {
    /// It reads, or changes only Pinward's own store.
    Internal,
    /// It acts on something elsewhere, like a phone or a web server.
    Outward,
    /// It changes this machine, where no device's limits hold.
    System,
}

/// What a call of a feature's tool would do. Its text is a noun phrase, like "Running a command".
pub struct Need {
    text: String,
    detail: String,
    effect: Effect,
    least: Role,
    steers: bool,
    always_asks: bool,
}

#[cfg_attr(
    not(feature = "full"),
    allow(
        dead_code,
        reason = "which of these are called depends on the features"
    )
)]
impl Need {
    pub fn read(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            detail: String::new(),
            effect: Effect::Internal,
            least: Role::Member,
            steers: false,
            always_asks: false,
        }
    }

    /// A change to our own store, which the autonomy level does not limit.
    pub fn note(text: impl Into<String>) -> Self {
        Self::read(text)
    }

    /// Refused when autonomy is readonly.
    pub fn send(text: impl Into<String>) -> Self {
        Self {
            effect: Effect::Outward,
            ..Self::read(text)
        }
    }

    /// Refused when autonomy is readonly, and approved by the owner when it is supervised.
    pub fn system(text: impl Into<String>) -> Self {
        Self {
            effect: Effect::System,
            ..Self::read(text)
        }
    }

    /// The least role, where that is not a member.
    pub fn by(self, least: Role) -> Self {
        Self { least, ..self }
    }

    /// It actuates something or steers later turns, so it waits for a yes once the turn has read untrusted content.
    pub fn steering(self) -> Self {
        Self {
            steers: true,
            ..self
        }
    }

    /// It always waits for a yes.
    pub fn confirmed(self) -> Self {
        Self {
            always_asks: true,
            ..self
        }
    }

    /// The exact command or content, to be listed under the question.
    pub fn showing(self, detail: &str) -> Self {
        Self {
            detail: detail.into(),
            ..self
        }
    }

    /// Whether `sender` could have it done, with approval or without.
    pub fn is_possible(&self, executor: &Executor, sender: &Sender) -> bool {
        self.check(executor.parts.policy.autonomy(), sender).is_ok()
    }

    fn check(&self, autonomy: Autonomy, sender: &Sender) -> Result<(), Denial> {
        sender.require(self.least, Activity::UseTools)?;
        if self.effect > Effect::Internal && autonomy.is_readonly() {
            return Err(Denial::Readonly(Activity::UseTools));
        }
        Ok(())
    }
}

impl RequestContext {
    /// Passes if the call may go on now. A tool does nothing before it but check its arguments. After a yes the tool
    /// runs again, and this passes.
    pub fn permit(&mut self, need: Need) -> Result<(), ToolError> {
        let Some(call) = self.call.clone() else {
            return Err(self.refuse(Bilingual::of(&Error::NotRunning)));
        };
        let autonomy = call.policy.autonomy();
        let mut allowed = need.check(autonomy, &self.sender);
        let is_confirmed = self.asked_by == AskedBy::Confirmation;
        if need.effect > Effect::Internal && !is_confirmed {
            allowed = allowed.and_then(|()| call.policy.count_action());
        }
        if let Err(denial) = allowed {
            return Err(self.refuse(Bilingual::new(&|| {
                messages::outputs::titled(&need.text, &denial.words())
            })));
        }
        let is_supervised =
            need.effect == Effect::System && autonomy.level == AutonomyLevel::Supervised;
        let is_guessed_change =
            self.asked_by == AskedBy::Guess && (need.effect > Effect::Internal || need.steers);
        let must_wait = is_supervised
            || is_guessed_change
            || need.always_asks
            || need.steers && self.untrusted_source.is_some();
        if must_wait && !is_confirmed {
            return Err(self.hold(&call, &need, need.effect == Effect::System));
        }
        Ok(())
    }

    /// Refuses the call unless its sender has the role `least`.
    pub fn require(&mut self, least: Role, activity: Activity) -> Result<(), ToolError> {
        let allowed = self.sender.require(least, activity);
        allowed.map_err(|denial| self.refuse(Bilingual::of(&denial)))
    }

    /// For what steers every later turn: only the owner changes that, and only while they are there to see it.
    pub fn require_owner_in_person(&mut self, activity: Activity) -> Result<(), ToolError> {
        self.require(Role::Owner, activity)?;
        let allowed = self.sender.require_person(activity);
        allowed.map_err(|denial| self.refuse(Bilingual::of(&denial)))
    }

    /// Records that a guard has stopped the call. That is a result for the model, and no mistake of its own.
    pub fn refuse(&mut self, reason: impl Into<Bilingual>) -> ToolError {
        let reason = self.failed(reason);
        let for_model = format!("Refused. {reason}");
        if let Some(call) = &self.call {
            call.bus.emit(Event::Refused {
                device: None,
                news: News::Text(reason),
            });
        }
        ToolError::Held(for_model)
    }

    /// Leaves `call` to wait for a yes.
    fn hold(&mut self, call: &ToolInvocation, need: &Need, is_for_owner: bool) -> ToolError {
        let arguments = Json::Object(call.arguments.clone());
        if arguments.to_string().len() > approvals::LONGEST_SHOWN {
            return self.refuse(Bilingual::of(&ApprovalProblem::TooLong(
                need.text.as_str().into(),
            )));
        }
        let proposal = Proposal {
            subject: Subject::new(&call.name, arguments.clone(), None),
            command: Command::CallTool {
                tool: call.name.clone(),
                arguments,
            },
            summary: Summary::showing(&|| need.text.clone(), &need.detail),
            is_for_owner,
            needs_code: call.policy.otp.guards_tool(&call.name),
            agreement: None,
        };
        match questions::raise(&call.approvals, &call.bus, self, proposal) {
            Ok(action) => {
                let for_model = action.for_model();
                record_action(self, action, audit_of_tool(&call.name));
                for_model.map_or_else(|error| error, ToolError::Held)
            }
            Err(Error::Repeated(first)) => ToolError::repeated(&first),
            Err(error) => self.refuse(Bilingual::of(&error)),
        }
    }
}

/// What is audited of a tool's call that waits. For a tool of the table it is what its command would leave.
pub(super) fn audit_of_tool(name: &str) -> Audit {
    let is_of_notes =
        |row: &&Spec| row.tool_name == Some(name) && row.audit == Audit::ChangeToNotes;
    if TABLE.iter().any(is_of_notes) {
        Audit::ChangeToNotes
    } else {
        Audit::Change
    }
}

/// A call of a tool as a model has made it.
pub struct ModelCall<'a> {
    pub name: &'a str,
    pub arguments: &'a Arguments,
    /// The tool only translates to commands, each of which checks the tool lists itself.
    pub is_command: bool,
    /// Whether the sender's role and the autonomy level allow the tool at all.
    pub is_offered: &'a dyn Fn(&Sender) -> bool,
}

impl Executor {
    /// Has `run` do the work of a model's call, with the checks that all tools share. The result is in English, and free of secrets.
    pub fn call_tool(
        &self,
        context: &mut RequestContext,
        call: ModelCall,
        run: &dyn Fn(&mut RequestContext) -> Result<String, ToolError>,
    ) -> Result<String, ToolError> {
        let _english = in_english();
        let parts = &self.parts;
        let is_guarded = parts.policy.otp.guards_tool(call.name);
        // Checked at each call, so that it also holds for a yes that comes after the list has changed.
        if let Err(denial) = self.permits_tool(context, call.name)
            && (is_guarded || !call.is_command)
        {
            return Err(
                context.refuse(Bilingual::new(&|| Undone::NotDone.because(&denial.words())))
            );
        }
        let invocation = ToolInvocation {
            name: call.name.into(),
            arguments: call.arguments.clone(),
            policy: parts.policy.clone(),
            approvals: parts.approvals.clone(),
            bus: parts.bus.clone(),
        };
        let outer_call = context.call.replace(invocation.clone());
        let (asked_by, has_shown_code) = (context.asked_by, context.has_shown_code);
        if outer_call.is_some() {
            // A yes to one call is none to the calls that it makes.
            context.asked_by = AskedBy::Words;
            context.has_shown_code = false;
        }
        let mut result = if !is_guarded || context.has_shown_code {
            run(context)
        } else if (call.is_offered)(&context.sender) {
            // It is for the owner, since this yes stands for every approval that the tool itself would ask for.
            let need =
                Need::read(call.name).showing(&Json::Object(call.arguments.clone()).to_string());
            Err(context.hold(&invocation, &need, true))
        } else {
            Err(context.refuse(Bilingual::new(&|| {
                messages::access::tool_not_offered(call.name)
            })))
        };
        context.call = outer_call;
        context.asked_by = asked_by;
        context.has_shown_code = has_shown_code;

        let (Ok(text)
        | Err(ToolError::Held(text) | ToolError::Invalid(text) | ToolError::Repeated(text))) =
            &mut result;
        // Stored text, like a plan or a schedule's report, may have been written in a turn that read untrusted content.
        context.notice_untrusted(text);
        *text = scrub(text);
        result
    }
}
