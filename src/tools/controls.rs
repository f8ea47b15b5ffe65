//! The one road from a person or a model to the gate: find the device, check the value, ask the policy.

mod change;
mod consent;
mod holds;

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use serde_json::Value as Json;

use super::receipt::Fate;
use super::{Action, Receipt, RequestContext};
use crate::automation::rules::Rules;
use crate::automation::schedules::Scheduler;
use crate::base::sync::lock;
use crate::base::text::{one_line, shorten};
use crate::devices::{Device, Devices, Setting};
use crate::events::News;
use crate::events::{Bus, Event};
use crate::gate::Gate;
use crate::messages::Words;
use crate::policy::audit::Kind as Entry;
use crate::policy::{Approvals, Autonomy, Bots, Manner, Otp, Sender, Verdict, is_listed};
use crate::store::History;
use consent::Consent;

/// A change as it was asked for, not yet checked.
#[derive(Clone, Copy)]
pub struct SetRequest<'a> {
    pub device: &'a str,
    pub value: &'a str,
    pub hold: Option<Duration>,
}

pub struct Controls {
    pub gate: Arc<Gate>,
    autonomy: Mutex<Autonomy>,
    bots: Mutex<Arc<Bots>>,
    pub approvals: Approvals,
    pub otp: Otp,
    pub history: Arc<History>,
    pub rules: Arc<Rules>,
    pub bus: Bus,
    /// Set once the agent exists, which runs its prompts.
    pub schedules: OnceLock<Arc<Scheduler>>,
}

impl Controls {
    pub fn new(
        gate: Arc<Gate>,
        autonomy: Autonomy,
        approvals: Approvals,
        history: Arc<History>,
        rules: Arc<Rules>,
        bus: Bus,
    ) -> Self {
        Self {
            gate,
            autonomy: Mutex::new(autonomy),
            bots: Mutex::default(),
            approvals,
            otp: Otp::default(),
            history,
            rules,
            bus,
            schedules: OnceLock::new(),
        }
    }

    pub fn autonomy(&self) -> Autonomy {
        *lock(&self.autonomy)
    }

    pub fn reconfigure(&self, autonomy: Autonomy) {
        *lock(&self.autonomy) = autonomy;
        self.approvals.set_timeout(autonomy.approval_timeout);
    }

    pub fn bots(&self) -> Arc<Bots> {
        lock(&self.bots).clone()
    }

    pub fn set_bots(&self, bots: Bots) {
        *lock(&self.bots) = Arc::new(bots);
    }

    /// Whether the tool lists allow `tool`, or its work by another road, such as a direct command.
    pub fn permits(&self, context: &RequestContext, tool: &str) -> Result<(), String> {
        match &context.tools {
            Some(tools) if !is_listed(tools, tool) => {
                Err(format!("{tool} is not among the tools for this task"))
            }
            _ => self.bots().permit(&context.sender, tool),
        }
    }

    /// As [`Self::permits`], with a refusal recorded in `context`.
    pub fn admits(&self, context: &mut RequestContext, tool: &str) -> bool {
        let refusal = self.permits(context, tool).err();
        refusal
            .map(|reason| context.failed(format!("Not done: {reason}")))
            .is_none()
    }

    /// Whether the role and the autonomy level let `sender` switch anything in words.
    pub(super) fn may_switch(&self, sender: &Sender) -> bool {
        self.autonomy().judge(sender, Manner::Words, false) == Verdict::Allow
    }

    pub fn devices(&self) -> Arc<Devices> {
        self.gate.devices()
    }

    pub fn read(&self, device: &Device) -> Receipt {
        self.gate.freshen(&[device]);
        Receipt::reading(device, self.gate.read(device))
    }

    /// Has the gate enforce the rules that keep outputs safe. With no daemon, that waits until it matters, because it
    /// reads the database.
    pub fn enforce_rules(&self) {
        self.rules.enforce_in(&self.gate);
    }

    /// Tries the change, and records the outcome in `context`.
    pub fn change(&self, wish: SetRequest, context: &mut RequestContext) -> Action {
        self.change_with(wish, &Consent::None, context)
    }

    /// As [`Self::change`], for a person who has said that it is to override the rules that bind the output.
    pub fn change_overriding(&self, wish: SetRequest, context: &mut RequestContext) -> Action {
        self.change_with(wish, &Consent::Override, context)
    }

    /// As [`Self::change`], after a yes to the question about `action`.
    pub(super) fn change_as_agreed(
        &self,
        wish: SetRequest,
        action: &Json,
        context: &mut RequestContext,
    ) -> Action {
        self.change_with(wish, &Consent::from_question(action), context)
    }

    fn change_with(
        &self,
        wish: SetRequest,
        consent: &Consent,
        context: &mut RequestContext,
    ) -> Action {
        let attempted = match holds::Verb::of(wish.value) {
            Some(verb) => self.attempt_hold(verb, wish, context),
            None => self.understand(wish).map(|(device, setting)| {
                self.attempt(&device, setting, wish.hold, consent, context)
            }),
        };
        match attempted {
            Ok(action) => self.record(action, context),
            Err(reason) => self.reject(wish, reason, context),
        }
    }

    /// Whether it only puts an output into its safe state, and leaves nothing to come back on.
    pub fn is_towards_safety(&self, wish: SetRequest) -> bool {
        let is_safe = |(device, setting): (Device, _)| {
            setting == Setting::Level(device.safe) && !device.kind.is_momentary()
        };
        holds::Verb::of(wish.value) == Some(holds::Verb::Hold)
            || wish.hold.is_none() && self.understand(wish).is_ok_and(is_safe)
    }

    pub fn understand(&self, wish: SetRequest) -> Result<(Device, Setting), String> {
        let device = self
            .devices()
            .find(wish.device)
            .map_err(|problem| problem.words())?
            .clone();
        let setting = device
            .parse_setting(wish.value)
            .map_err(|problem| format!("{}: {problem}", device.title()))?;
        Ok((device, setting))
    }

    /// Records a wish that makes no sense.
    pub fn reject(&self, wish: SetRequest, text: String, context: &mut RequestContext) -> Action {
        let tidy = |text: &str| one_line(&shorten(text, 64));
        let value = serde_json::from_str(wish.value)
            .ok()
            .filter(Json::is_number)
            .unwrap_or_else(|| tidy(wish.value).into());
        let action = Action {
            device: tidy(wish.device),
            value,
            hold: wish.hold,
            fate: Fate::Refused { invalid: true },
            text,
        };
        self.record(action, context)
    }

    pub(super) fn record(&self, action: Action, context: &mut RequestContext) -> Action {
        match action.fate {
            Fate::Refused { .. } => self.bus.emit(Event::Refused {
                device: Some(action.device.clone()),
                news: News::Text(action.text.clone()),
            }),
            _ => log::info!("{} (for {})", action.text, context.sender.conversation),
        }
        let kind = match action.fate {
            Fate::Done { .. } => Entry::Change,
            Fate::Refused { .. } => Entry::Refusal,
            Fate::Pending { .. } => Entry::Request,
        };
        context.sender.audit(kind, &action.text);
        context.record(Receipt::Action(action.clone()));
        action
    }
}
