//! The one road from a person or a model to the gate: find the device, check the value, ask the policy.

mod change;
mod consent;
mod holds;

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use serde_json::Value as Json;

use super::receipt::Fate;
use super::{Action, Errand, Receipt};
use crate::automation::rules::Rules;
use crate::automation::schedules::Scheduler;
use crate::base::events::{Bus, Event};
use crate::base::sync::lock;
use crate::base::text::{one_line, shorten};
use crate::devices::{Device, Devices, Kind, Setting};
use crate::gate::Gate;
use crate::policy::audit::Kind as Entry;
use crate::policy::{Approvals, Autonomy, Bots, Manner, Otp, Sender, Verdict, is_listed};
use crate::store::History;
use consent::Consent;

/// A change as it was asked for, not yet checked.
#[derive(Clone, Copy)]
pub struct Wish<'a> {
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
    pub fn permits(&self, errand: &Errand, tool: &str) -> Result<(), String> {
        match &errand.tools {
            Some(tools) if !is_listed(tools, tool) => {
                Err(format!("{tool} is not among the tools for this task"))
            }
            _ => self.bots().permit(&errand.sender, tool),
        }
    }

    /// As [`Self::permits`], with a refusal recorded in `errand`.
    pub fn admits(&self, errand: &mut Errand, tool: &str) -> bool {
        let refusal = self.permits(errand, tool).err();
        refusal
            .map(|reason| errand.failed(format!("Not done: {reason}")))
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

    /// Tries the change, and records the outcome in `errand`.
    pub fn change(&self, wish: Wish, errand: &mut Errand) -> Action {
        self.change_with(wish, &Consent::None, errand)
    }

    /// As [`Self::change`], for a person who has said that it is to override the rules that bind the output.
    pub fn change_overriding(&self, wish: Wish, errand: &mut Errand) -> Action {
        self.change_with(wish, &Consent::Override, errand)
    }

    /// As [`Self::change`], after a yes to the question about `action`.
    pub(super) fn change_as_agreed(
        &self,
        wish: Wish,
        action: &Json,
        errand: &mut Errand,
    ) -> Action {
        self.change_with(wish, &Consent::from_question(action), errand)
    }

    fn change_with(&self, wish: Wish, consent: &Consent, errand: &mut Errand) -> Action {
        let attempted = match holds::Verb::of(wish.value) {
            Some(verb) => self.attempt_hold(verb, wish, errand),
            None => self.understand(wish).map(|(device, setting)| {
                self.attempt(&device, setting, wish.hold, consent, errand)
            }),
        };
        match attempted {
            Ok(action) => self.record(action, errand),
            Err(reason) => self.reject(wish, reason, errand),
        }
    }

    /// Whether it only puts an output into its safe state, and leaves nothing to come back on.
    pub fn is_towards_safety(&self, wish: Wish) -> bool {
        let is_safe = |(device, setting): (Device, _)| {
            setting == Setting::Level(device.safe) && device.kind != Kind::Pulse
        };
        holds::Verb::of(wish.value) == Some(holds::Verb::Hold)
            || wish.hold.is_none() && self.understand(wish).is_ok_and(is_safe)
    }

    pub fn understand(&self, wish: Wish) -> Result<(Device, Setting), String> {
        let device = self.devices().find(wish.device)?.clone();
        let setting = device
            .parse_setting(wish.value)
            .map_err(|problem| format!("{}: {problem}", device.title()))?;
        Ok((device, setting))
    }

    /// Records a wish that makes no sense.
    pub fn reject(&self, wish: Wish, text: String, errand: &mut Errand) -> Action {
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
        self.record(action, errand)
    }

    pub(super) fn record(&self, action: Action, errand: &mut Errand) -> Action {
        match action.fate {
            Fate::Refused { .. } => self.bus.emit(Event::Refused {
                device: Some(action.device.clone()),
                reason: action.text.clone(),
            }),
            _ => log::info!("{} (for {})", action.text, errand.sender.conversation),
        }
        let kind = match action.fate {
            Fate::Done { .. } => Entry::Change,
            Fate::Refused { .. } => Entry::Refusal,
            Fate::Pending { .. } => Entry::Request,
        };
        errand.sender.audit(kind, &action.text);
        errand.record(Receipt::Action(action.clone()));
        action
    }
}
