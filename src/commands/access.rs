//! Whether a sender may give a command, and whether it has to wait for a yes.

use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::spec::{Offer, Spec};
use crate::devices::Device;
use crate::policy::{Activity, AskedBy, Decision, Denial, Role, Sender};

impl Executor {
    /// Applies the table: the role, whether a person is there, and the tool lists of the bot and the sub-agent. It
    /// records nothing, so a front end may also ask it what to show.
    pub fn authorise(&self, context: &RequestContext, spec: &Spec) -> Result<(), Denial> {
        context.sender.require(spec.role, spec.activity)?;
        if spec.needs_a_person {
            context.sender.require_person(spec.activity)?;
        }
        spec.tool_name
            .map_or(Ok(()), |tool| self.permits_tool(context, tool))
    }

    /// Whether the tool lists allow `tool`, or the same work by another front end.
    pub fn permits_tool(&self, context: &RequestContext, tool: &str) -> Result<(), Denial> {
        context.permits_tool(&self.parts.policy, tool)
    }

    /// Whether telling a model of the command in `spec` is worth the tokens.
    pub fn is_worth_offering(&self, sender: &Sender, spec: &Spec) -> bool {
        let (Some(tool), Some(gate)) = (&spec.tool, &self.parts.gate) else {
            return false;
        };
        if sender.role < spec.role || spec.needs_a_person && !sender.is_in_person() {
            return false;
        }
        let switches = matches!(
            spec.activity,
            Activity::SwitchDevices | Activity::WritePins | Activity::FlashBoards
        );
        if switches && self.parts.policy.autonomy().is_readonly() {
            return false;
        }
        match tool.offer {
            Offer::Always => true,
            Offer::WithDevices => !gate.devices().is_empty(),
            Offer::WithOutputs => gate.devices().settable().next().is_some(),
            Offer::WithPins => gate.wiring().has_pins(),
            Offer::WithBoards => gate.wiring().flashable().next().is_some(),
            Offer::WithRoutines => !self.routine_names().is_empty(),
            Offer::WithRules => self.parts.rules.has_any(),
            Offer::WithSchedules => self.scheduler().is_ok_and(|scheduler| scheduler.has_any()),
        }
    }
}

/// A change to a real output, as far as the autonomy level and the hourly cap are concerned.
pub struct Switching {
    pub activity: Activity,
    /// In words it needs a yes, for instance because the device has `confirm = true`.
    pub needs_confirming: bool,
    /// The hourly cap never stands in the way of making an output safe.
    pub is_towards_safety: bool,
}

/// Applies the autonomy level, and for a model's call also the hourly cap and the rule for untrusted content.
pub fn decide(
    executor: &Executor,
    context: &RequestContext,
    switching: Switching,
) -> Result<Decision, Denial> {
    let policy = &executor.parts.policy;
    let decision = policy.autonomy().decide(
        context.asked_by,
        switching.activity,
        switching.needs_confirming,
    )?;
    if !context.is_unconfirmed_call() {
        return Ok(decision);
    }
    if !switching.is_towards_safety {
        policy.count_action()?;
    }
    Ok(if context.untrusted_source.is_some() {
        Decision::Confirm
    } else {
        decision
    })
}

/// What a change to a rule or a schedule would switch.
pub struct Automating<'a> {
    pub activity: Activity,
    /// It gives device commands, as opposed to only notifying or prompting.
    pub switches: bool,
    /// One of those commands sets an output, and does not just read.
    pub sets_outputs: bool,
    /// The ids of the outputs that it may lead to being set, also by way of a prompt that names them.
    pub outputs: &'a [String],
}

/// Whoever may not switch an output may not have a rule or a schedule switch it either. Returns the title of an output
/// among them that needs a one-time code.
pub fn check_automation(
    executor: &Executor,
    context: &RequestContext,
    automating: &Automating,
) -> Result<Option<String>, Denial> {
    let policy = &executor.parts.policy;
    if automating.switches {
        policy
            .autonomy()
            .decide(context.asked_by, automating.activity, false)?;
    }
    if automating.sets_outputs {
        executor.permits_tool(context, "device_set")?;
    }
    let devices = executor.devices();
    let mut outputs = automating.outputs.iter().filter_map(|id| devices.by_id(id));
    Ok(outputs
        .find(|device| needs_code(executor, device))
        .map(Device::title))
}

/// Whether setting `device` takes a one-time code. A climate or a cover is no way round the code of one of its outputs.
pub fn needs_code(executor: &Executor, device: &Device) -> bool {
    let (otp, devices) = (&executor.parts.policy.otp, executor.devices());
    let mut outputs = device
        .drives()
        .into_iter()
        .filter_map(|index| devices.get(index));
    otp.guards_device(&device.id) || outputs.any(|output| otp.guards_device(&output.id))
}

/// For a rule or a schedule that comes as an exact command, and so is not read back with a request for a code. The
/// terminal's user can edit the config, and needs none; a token alone must not get round it.
pub fn refuse_without_code(
    context: &RequestContext,
    coded_output: Option<String>,
) -> Result<(), Error> {
    match coded_output {
        Some(title) if context.asked_by == AskedBy::Command && !context.sender.is_at_terminal() => {
            Err(Error::NeedsCode(title))
        }
        _ => Ok(()),
    }
}

/// A gateway token's conversation is named by the token's id.
pub fn require_own_token(context: &RequestContext, id: &str) -> Result<(), Error> {
    let sender = &context.sender;
    if sender.channel() == "gateway" && sender.name() == id {
        return Ok(());
    }
    Ok(sender.require(Role::Owner, Activity::RevokeOthersTokens)?)
}
