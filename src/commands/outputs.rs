//! `set`, `hold` and `release`: the one road from a person or a model to the gate.

use std::time::Duration;

use serde_json::Value as Json;

use super::Command;
use super::access::{self, Switching};
use super::approvals::Agreement;
use super::consent::{Consent, Obstacles};
use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::questions::{self, Proposal};
use super::receipt::{Action, Subject};
use super::response::Response;
use crate::base::duration;
use crate::base::text::{json_text, one_line, shorten};
use crate::devices::{
    Device, Grant, Limit, OVERRIDE, OnStart, Order, OrderSource, Refusal, RunLimit, Setting, Value,
};
use crate::gate::Gate;
use crate::language::TOGGLE;
use crate::messages::Bilingual;
use crate::messages::approvals::Summary;
use crate::messages::outputs::{self as words, OutputProblem};
use crate::policy::{Activity, AskedBy, Decision};

/// Every output takes these two values, so every way of setting a device has holds.
pub const HOLD: &str = "hold";
pub const RELEASE: &str = "release";

/// A `set`'s value, once it is understood.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    To(Setting),
    Hold,
    Release,
}

impl Change {
    fn parse(device: &Device, value: &str) -> Result<Self, OutputProblem> {
        match value.trim() {
            word if word.eq_ignore_ascii_case(HOLD) => Ok(Self::Hold),
            word if word.eq_ignore_ascii_case(RELEASE) => Ok(Self::Release),
            _ => device
                .parse_setting(value)
                .map(Self::To)
                .map_err(OutputProblem::BadValue),
        }
    }

    fn to_json(self, device: &Device) -> Json {
        match self {
            Self::To(setting) => device.setting_to_json(setting),
            Self::Hold => HOLD.into(),
            Self::Release => RELEASE.into(),
        }
    }

    /// The definition of "towards safety": the change puts the output into its safe state, and leaves nothing to come
    /// back on.
    fn is_towards_safety(self, device: &Device, length: Option<Duration>) -> bool {
        match self {
            Self::To(setting) => {
                length.is_none() && device.is_safe_setting(setting) && !device.kind.is_momentary()
            }
            Self::Hold => true,
            Self::Release => false,
        }
    }
}

impl Command {
    /// A `set` that overrides no rule.
    pub fn set(device: &str, value: &str, length: Option<Duration>) -> Self {
        Self::Set {
            device: device.into(),
            value: value.into(),
            length,
            over: None,
            overrides: false,
        }
    }
}

impl Executor {
    /// Whether `command` only makes outputs safe. Such a command passes full queues, used-up caps and reused ids, and
    /// needs no one-time code.
    pub fn is_towards_safety(&self, command: &Command) -> bool {
        match command {
            Command::Stop
            | Command::Safe
            | Command::HoldUntil { .. }
            | Command::StopRoutine { .. } => true,
            Command::Set {
                device,
                value,
                length,
                over: None,
                ..
            } => is_safe(self, device, value, *length),
            _ => false,
        }
    }
}

/// Whether `command` puts an output into its safe state, for good or for a time.
pub fn sets_safe_state(executor: &Executor, command: &Command) -> bool {
    matches!(command, Command::Set { device, value, over: None, .. } if is_safe(executor, device, value, None))
}

fn is_safe(executor: &Executor, device: &str, value: &str, length: Option<Duration>) -> bool {
    let devices = executor.devices();
    let Ok(device) = devices.find(device) else {
        return false;
    };
    Change::parse(device, value).is_ok_and(|change| change.is_towards_safety(device, length))
}

/// A value with its `--over`, as [`Device::parse_setting`] reads it.
pub fn with_ramp(value: &str, over: Option<Duration>) -> String {
    match over {
        Some(over) => format!("{value} over {}", duration::show(over)),
        None => value.into(),
    }
}

/// What a `set` or a `hold` is about, and the device's title if there is such a device.
pub fn subject(executor: &Executor, command: &Command) -> Option<(Subject, Option<String>)> {
    let (name, value, length) = match command {
        Command::Set {
            device,
            value,
            length,
            over,
            ..
        } => (device, with_ramp(value, *over), *length),
        Command::HoldUntil { device, .. } => (device, HOLD.into(), None),
        _ => return None,
    };
    let (devices, value) = (executor.devices(), value.as_str());
    let device = devices.find(name).ok();
    let subject = match device.and_then(|device| Some((device, Change::parse(device, value).ok()?)))
    {
        Some((device, change)) => Subject::new(&device.id, change.to_json(device), length),
        None => Subject::as_given(name, value, length),
    };
    Some((subject, device.map(Device::title)))
}

pub fn set(
    executor: &Executor,
    context: &mut RequestContext,
    device: &str,
    value: &str,
    length: Option<Duration>,
    overrides: bool,
) -> Result<Response, Error> {
    let gate = executor.gate()?;
    let devices = gate.devices();
    let device = devices.find(device)?;
    // A sentence's "toggle" is resolved before it gets here, unless there is no state to turn round.
    if value == TOGGLE && context.is_in_words() && gate.read(device).value.is_none() {
        return Err(OutputProblem::StateUnknown.into());
    }
    let change = Change::parse(device, value)?;
    let request = SetRequest {
        executor,
        gate,
        device,
        change,
        length,
    };
    match (change, length) {
        (Change::To(setting), _) => request.switch(context, setting, overrides),
        _ if !device.kind.is_settable() => Err(OutputProblem::OnlyRead(device.kind).into()),
        _ if device.safe_setting().is_none() => {
            Err(OutputProblem::NothingToHold(device.kind).into())
        }
        (Change::Hold, Some(length)) => request.hold(context, length),
        (Change::Hold, None) => Err(OutputProblem::HoldNeedsEnd.into()),
        (Change::Release, None) => request.release(context),
        (Change::Release, Some(_)) => Err(OutputProblem::ReleaseTakesNoTime.into()),
    }
}

pub fn hold_until(
    executor: &Executor,
    context: &mut RequestContext,
    device: &str,
    until: &str,
) -> Result<Response, Error> {
    let length = executor.time_until(until).map_err(|error| match error {
        Error::Schedule(problem) => Error::BadEndOfHold(one_line(&shorten(device, 64)), problem),
        other => other,
    })?;
    set(executor, context, device, HOLD, Some(length), false)
}

/// Who the gate is told that an order is from.
fn source_of(context: &RequestContext) -> OrderSource {
    if !context.sender.is_in_person() {
        OrderSource::Unattended
    } else if context.call.is_some() {
        OrderSource::Model
    } else {
        OrderSource::Person
    }
}

/// One change to one output, with its device found and its value understood.
struct SetRequest<'a> {
    executor: &'a Executor,
    gate: &'a Gate,
    device: &'a Device,
    change: Change,
    length: Option<Duration>,
}

impl SetRequest<'_> {
    fn switch(
        &self,
        context: &mut RequestContext,
        setting: Setting,
        overrides: bool,
    ) -> Result<Response, Error> {
        let device = self.device;
        let mut order = Order::new(setting, self.length, context.asked_at, source_of(context));
        let mut needs_yes =
            self.needs_yes(context, device.needs_confirming(setting, self.length))?;
        let needs_code = self.needs_code(context);
        // Looked up before the change, because a rule that this very change sets off does not give way to it.
        let (obstacles, refusal) = self.obstacles(&order)?;
        let consent = match &context.agreement {
            Some(agreement) => Consent::Answer(agreement),
            None if overrides => Consent::Override,
            None => Consent::Nothing,
        };
        order.overrides = obstacles.passed_by(&consent)?;
        let is_overridden =
            matches!(refusal, Some(Refusal::Ruled { .. })) && !matches!(consent, Consent::Nothing);
        if let Some(refusal) = refusal.filter(|refusal| refusal.guard().is_some() && !is_overridden)
        {
            let can_be_asked =
                order.source != OrderSource::Unattended && context.asked_by != AskedBy::Command;
            if refusal.needs_a_person() && can_be_asked {
                context.failed(Bilingual::new(&|| {
                    words::why_a_yes_is_needed(device, &refusal)
                }));
                needs_yes = true;
            } else if needs_yes || needs_code {
                // No yes could get it through, so none is asked for.
                return Err(OutputProblem::refused(refusal).into());
            }
        }
        if needs_yes || needs_code {
            let passing = || obstacles.passing(likely_grant(&order, device), device);
            let summary = Summary::plain(&|| {
                words::proposed_setting(device, setting, self.length, passing())
            });
            return self.ask(context, summary, needs_code, obstacles.agreement());
        }
        let granted = self.gate.set(device, &order, &context.author());
        self.report(granted, order.is_hold(device), &obstacles)
    }

    fn hold(&self, context: &RequestContext, length: Duration) -> Result<Response, Error> {
        let device = self.device;
        if self.needs_yes(
            context,
            device
                .safe_setting()
                .is_some_and(|safe| device.needs_confirming(safe, None)),
        )? {
            return self.ask(
                context,
                Summary::plain(&|| words::proposed_hold(device, length)),
                false,
                Agreement::default(),
            );
        }
        let granted = self
            .gate
            .hold(device, length, source_of(context), &context.author());
        self.report(granted, true, &Obstacles::default())
    }

    fn release(&self, context: &RequestContext) -> Result<Response, Error> {
        let (gate, device) = (self.gate, self.device);
        let needs_yes = self.needs_yes(context, false)?;
        // Only a person ends a hold, so what a model asks for is put to one.
        match source_of(context) {
            OrderSource::Unattended => return Err(OutputProblem::OnlyAPersonReleases.into()),
            source if needs_yes || source == OrderSource::Model => {
                return self.ask(
                    context,
                    Summary::plain(&|| words::proposed_release(device)),
                    false,
                    Agreement::default(),
                );
            }
            _ => {}
        }
        // An `on_start` that was waiting may go ahead now, and must meet the rules.
        self.executor.enforce_rules();
        let was_held = gate.end_hold(device);
        // A fault of the disk raises its own alert.
        let _ = gate.settle();
        let reading = gate.read(device);
        let text = Bilingual::new(&|| words::released(device, was_held, &reading));
        Ok(Response::Action(Action::done(self.subject(), None, text)))
    }

    fn subject(&self) -> Subject {
        Subject::new(
            &self.device.id,
            self.change.to_json(self.device),
            self.length,
        )
    }

    fn is_towards_safety(&self) -> bool {
        self.change.is_towards_safety(self.device, self.length)
    }

    fn needs_yes(&self, context: &RequestContext, needs_confirming: bool) -> Result<bool, Error> {
        let switching = Switching {
            activity: Activity::SwitchDevices,
            needs_confirming,
            is_towards_safety: self.is_towards_safety(),
        };
        Ok(access::decide(self.executor, context, switching)? == Decision::Confirm)
    }

    fn needs_code(&self, context: &RequestContext) -> bool {
        // A schedule's own command was given its code when the schedule was made, and a routine's when it was started.
        let is_automatic = context.sender.is_scheduled() || context.sender.is_routine();
        let is_scheduled = is_automatic && context.asked_by == AskedBy::Command;
        let is_exempt = self.is_towards_safety() || context.has_shown_code || is_scheduled;
        !is_exempt && access::needs_code(self.executor, self.device)
    }

    /// What the order would have to pass, and the gate's refusal if it were given as it stands.
    fn obstacles(&self, order: &Order) -> Result<(Obstacles, Option<Refusal>), OutputProblem> {
        let (device, rules) = (self.device, &self.executor.parts.rules);
        let mut obstacles = Obstacles::default();
        let mut refusal = None;
        if !order.needs_no_admission(device) {
            self.executor.enforce_rules();
            (obstacles.rules, refusal) = self.gate.preview(device, order);
            obstacles.rules_keep_safe = !obstacles.rules.is_empty();
        }
        // With feedback, even the safe state can take a press to reach.
        let leaves_it_at_rest = device.is_safe_setting(order.setting) && device.feedback.is_none();
        if !leaves_it_at_rest {
            obstacles.guarding = self.gate.read(device).guarding;
            // A person may overrule a rule, but nobody is watching when a schedule runs.
            if let Some(rule) = rules
                .guard_of(&device.id)
                .filter(|_| order.source == OrderSource::Unattended)
            {
                return Err(OutputProblem::KeptSafeBy(rule));
            }
        }
        if let Some(keeper) = rules.keeper_of(&device.id)
            && order.setting != Setting::Level(keeper.level)
            && (obstacles.rules.is_empty() || keeper.level == device.safe)
        {
            obstacles.rules_keep_safe = keeper.level == device.safe;
            for rule in keeper.rules {
                if obstacles.rules.iter().all(|known| known.id != rule.id) {
                    obstacles.rules.push(rule);
                }
            }
        }
        Ok((obstacles, refusal))
    }

    fn ask(
        &self,
        context: &RequestContext,
        summary: Summary,
        needs_code: bool,
        agreement: Agreement,
    ) -> Result<Response, Error> {
        let subject = self.subject();
        let command = Command::set(&self.device.id, &json_text(&subject.value), self.length);
        let proposal = Proposal {
            command,
            subject,
            summary,
            is_for_owner: false,
            needs_code,
            agreement: Some(agreement),
        };
        questions::ask(self.executor, context, proposal)
    }

    /// Adds to the `receipt` what a climate will do, or cannot, that the grant itself does not say.
    fn with_what_follows(&self, receipt: String, grant: Grant) -> String {
        let (devices, is_daemon) = (self.gate.devices(), self.executor.parts.is_daemon);
        let is_steering = |device: &&Device| {
            device.range().is_some()
                && device.kind.is_steering()
                && self.gate.read(device).value != Some(Value::Off)
        };
        match (
            grant,
            self.device
                .owner
                .and_then(|owner| devices.get(owner))
                .filter(is_steering),
        ) {
            (Grant::Set(_), _) if !is_daemon && is_steering(&self.device) => {
                words::needs_the_daemon(&receipt)
            }
            (Grant::Untimed { .. }, Some(owner)) if is_daemon => {
                words::left_off_by(&receipt, owner, OVERRIDE)
            }
            _ => receipt,
        }
    }

    /// Words what the gate has done. What must outlast a restart is on disk before that is said.
    fn report(
        &self,
        granted: Result<Grant, Refusal>,
        is_hold: bool,
        obstacles: &Obstacles,
    ) -> Result<Response, Error> {
        let device = self.device;
        let must_last = is_hold
            || !device.kind.is_output()
            || device.on_start == OnStart::Restore
            || obstacles.has_hold();
        let saved = if must_last {
            self.gate.settle()
        } else {
            Ok(())
        };
        // For anything but a hold or a value to keep, the alert that a fault of the disk raises is enough.
        let unsaved = saved
            .err()
            .filter(|_| is_hold || device.range().is_some() || !device.options().is_empty());
        match granted {
            Ok(grant) => {
                let text = Bilingual::new(&|| {
                    let receipt = words::granted(
                        device,
                        grant,
                        unsaved.as_ref(),
                        obstacles.passing(grant, device),
                    );
                    self.with_what_follows(receipt, grant)
                });
                Ok(Response::Action(Action::done(
                    self.subject(),
                    grant.length(),
                    text,
                )))
            }
            Err(refusal) => {
                let held = if is_hold {
                    self.gate.read(device).guarding.held
                } else {
                    None
                };
                Err(OutputProblem::Refused {
                    refusal: Box::new(refusal),
                    held,
                    unsaved,
                }
                .into())
            }
        }
    }
}

/// What the gate will make of an order that is not yet granted, as far as `max_on` decides that.
fn likely_grant(order: &Order, device: &Device) -> Grant {
    let level = match order.setting {
        Setting::Level(level) if !device.kind.is_momentary() => level,
        _ if device.kind.is_momentary() => return Grant::Pressed,
        other => return Grant::Set(other),
    };
    let limit = device
        .limits
        .max_on
        .filter(|_| level > 0)
        .map(|after| Limit {
            after,
            by: RunLimit::MaxOn,
        });
    match order.length {
        Some(length) if order.is_hold(device) => Grant::Held {
            length,
            resumes: None,
        },
        Some(asked) => Grant::Timed {
            level,
            length: limit.map_or(asked, |it| it.after.min(asked)),
            asked,
            cut_by: Some(RunLimit::MaxOn),
        },
        None => Grant::Untimed { level, limit },
    }
}
