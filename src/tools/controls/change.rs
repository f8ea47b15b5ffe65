//! One order for one output: who may give it, whether it waits for a yes, and its receipt.

use std::time::Duration;

use serde_json::json;

use super::Controls;
use super::consent::{Consent, Obstacles};
use crate::automation::schedules::is_scheduled;
use crate::base::duration;
use crate::devices::RunLimit;
use crate::devices::{Device, Grant, Limit, OnStart, Order, OrderSource, Refusal, Setting};
use crate::messages::Words;
use crate::messages::devices::{describe_grant, describe_level, explanation};
use crate::policy::{Manner, Terms, Verdict};
use crate::tools::receipt::Fate;
use crate::tools::{Action, RequestContext, is_in_person};

pub fn source_of(context: &RequestContext) -> OrderSource {
    match context.call {
        _ if !is_in_person(&context.sender) => OrderSource::Unattended,
        Some(_) => OrderSource::Model,
        None => OrderSource::Person,
    }
}

pub fn refused(device: &Device, reason: impl std::fmt::Display) -> (Fate, String) {
    (
        Fate::Refused { invalid: false },
        format!("{}: {reason}", device.title()),
    )
}

impl Controls {
    pub(super) fn attempt(
        &self,
        device: &Device,
        setting: Setting,
        length: Option<Duration>,
        consent: &Consent,
        context: &mut RequestContext,
    ) -> Action {
        let order = Order::new(setting, length, context.asked_at, source_of(context));
        let (fate, text) = self
            .decide(device, order, consent, context)
            .unwrap_or_else(|reason| refused(device, reason));
        Action {
            device: device.id.clone(),
            value: device.setting_to_json(setting),
            hold: length,
            fate,
            text,
        }
    }

    /// An error is the reason for a refusal.
    fn decide(
        &self,
        device: &Device,
        mut order: Order,
        consent: &Consent,
        context: &mut RequestContext,
    ) -> Result<(Fate, String), String> {
        let is_safe = order.length.is_none()
            && order.setting == Setting::Level(device.safe)
            && !device.kind.is_momentary();
        let mut needs_yes = self.authorise(
            device.needs_confirming(order.setting, order.length),
            is_safe,
            context,
        )?;
        // A scheduled command was given its code when it was made.
        let is_agreed = context.has_shown_code
            || is_scheduled(&context.sender) && context.manner == Manner::Control;
        let coded = !is_safe && !is_agreed && self.otp.guards_device(&device.id);
        // Looked up first: a rule that this very change sets off does not give way to it.
        let (obstacles, refusal) = self.obstacles(device, &order)?;
        order.overrides = obstacles.passed_by(consent)?;
        let is_overridden =
            matches!(refusal, Some(Refusal::Ruled { .. })) && !matches!(consent, Consent::None);
        if let Some(refusal) = refusal.filter(|refusal| refusal.guard().is_some() && !is_overridden)
        {
            let can_be_asked =
                order.source != OrderSource::Unattended && context.manner != Manner::Control;
            if refusal.needs_a_person() && can_be_asked {
                context.failed(format!("{}: {}", device.title(), explanation(&refusal)));
                needs_yes = true;
            } else if needs_yes || coded {
                // No yes could get it through.
                return Err(refusal.words());
            }
        }
        if needs_yes || coded {
            return Ok(self.ask_first(device, &order, &obstacles, coded, context));
        }
        let granted = self.gate.set(device, &order, &context.author());
        let must_last =
            device.on_start == OnStart::Restore || order.is_hold(device) || obstacles.has_hold();
        let (fate, mut text) = self.receipt(device, &granted, order.is_hold(device), must_last);
        if let Ok(grant) = granted {
            text.extend(
                obstacles
                    .effects_of(grant, device)
                    .iter()
                    .map(|effect| format!("; {effect}")),
            );
        }
        Ok((fate, text))
    }

    /// Applies the tool lists, the role, the autonomy level and the hourly cap. Whether it has to wait for a yes.
    pub(super) fn authorise(
        &self,
        confirm: bool,
        is_safe: bool,
        context: &RequestContext,
    ) -> Result<bool, String> {
        self.permits(context, "device_set")?;
        match self.vet(
            self.autonomy()
                .judge(&context.sender, context.manner, confirm),
            is_safe,
            context,
        ) {
            Verdict::Refuse(reason) => Err(reason),
            verdict => Ok(verdict == Verdict::Confirm),
        }
    }

    /// What the order would have to pass, and the gate's refusal if it were given as it stands.
    fn obstacles(
        &self,
        device: &Device,
        order: &Order,
    ) -> Result<(Obstacles, Option<Refusal>), String> {
        let is_safe = order.setting == Setting::Level(device.safe) && device.feedback.is_none();
        let (mut obstacles, mut refusal) = (Obstacles::default(), None);
        if !order.is_towards_safety(device) {
            self.enforce_rules();
            (obstacles.rules, refusal) = self.gate.preview(device, order);
            obstacles.rules_keep_safe = !obstacles.rules.is_empty();
        }
        if !is_safe {
            obstacles.guarding = self.gate.read(device).guarding;
            // A person may overrule a rule, but nobody is watching when a schedule runs.
            if let Some(rule) = self
                .rules
                .guard_of(&device.id)
                .filter(|_| order.source == OrderSource::Unattended)
            {
                return Err(format!(
                    "rule {} ({}) keeps it in its safe state; see `pinward rule list`",
                    rule.id, rule.text
                ));
            }
        }
        if let Some(keeper) = self
            .rules
            .keeper_of(&device.id)
            .filter(|keeper| order.setting != Setting::Level(keeper.level))
            && (obstacles.rules.is_empty() || keeper.level == device.safe)
        {
            obstacles.rules_keep_safe = keeper.level == device.safe;
            let others: Vec<_> = keeper
                .rules
                .into_iter()
                .filter(|rule| obstacles.rules.iter().all(|it| it.id != rule.id))
                .collect();
            obstacles.rules.extend(others);
        }
        Ok((obstacles, refusal))
    }

    /// What the gate has done, in words. What `must_last` through a restart is on disk before that is said.
    pub(super) fn receipt(
        &self,
        device: &Device,
        granted: &Result<Grant, Refusal>,
        is_hold: bool,
        must_last: bool,
    ) -> (Fate, String) {
        let unsaved = must_last.then(|| self.gate.settle().err()).flatten();
        let (fate, mut text) = match granted {
            Ok(grant) => (
                Fate::Done {
                    hold: grant.length(),
                },
                format!("{}: {}", device.title(), describe_grant(device, *grant)),
            ),
            Err(refusal) => refused(device, refusal.words()),
        };
        if is_hold && granted.is_err() {
            let held = self.gate.read(device).guarding.held;
            text.extend(
                held.map(|left| format!(". It is held for {} all the same", duration::show(left))),
            );
        }
        // For anything but a hold, the alert that a fault of the disk has raised is enough.
        text.extend(
            unsaved
                .filter(|_| is_hold)
                .map(|problem| format!(". But {problem}")),
        );
        (fate, text)
    }

    fn ask_first(
        &self,
        device: &Device,
        order: &Order,
        obstacles: &Obstacles,
        coded: bool,
        context: &RequestContext,
    ) -> (Fate, String) {
        let mut change = match (order.setting, order.length) {
            (Setting::Press, _) => "press".into(),
            (Setting::Level(level), None) => describe_level(device, level),
            (Setting::Level(level), Some(length)) => {
                format!(
                    "{} for {}",
                    describe_level(device, level),
                    duration::show(length)
                )
            }
        };
        let effects = obstacles.effects_of(likely_grant(order, device), device);
        if !effects.is_empty() {
            change += &format!(" ({})", effects.join("; "));
        }
        let value = device.setting_to_json(order.setting);
        let mut action = json!({"device": device.id, "value": value, "for": order.length.map(duration::to_json)});
        obstacles.note_in(&mut action);
        if context.manner == Manner::Control {
            action["control"] = true.into();
        }
        self.ask_on(
            Terms {
                for_owner: false,
                coded,
            },
            action,
            format!("{}: {change}", device.title()),
            context,
        )
    }
}

/// What the gate will make of an order that is not yet granted, as far as `max_on` decides that.
fn likely_grant(order: &Order, device: &Device) -> Grant {
    let level = match order.setting {
        Setting::Level(level) if !device.kind.is_momentary() => level,
        _ => return Grant::Pressed,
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
