//! What follows from the gate's answer to a rule's order: a report, and after a refusal, whether and when to try again.

use std::sync::Arc;
use std::time::Duration;

use super::{Engine, EngineAction, RuleOrder};
use crate::automation::rules::state::ObstacleKind;
use crate::base::clock::Moment;
use crate::devices::{Device, Grant, GuardKind, ManualChange, Refusal};
use crate::events::{Event, RuleNews};

/// The wait before an order that the hardware failed is tried again.
const AFTER_A_FAULT: Duration = Duration::from_secs(30);
/// The least time between two reports of a refusal for one output.
const BETWEEN_COMPLAINTS: Duration = Duration::from_secs(600);

impl Engine {
    /// Takes the gate's answer to an [`EngineAction::Set`].
    pub fn outcome(&mut self, order: RuleOrder, result: Result<Grant, Refusal>, now: Moment) {
        let devices = self.devices.clone();
        let Some(device) = devices.get(order.device) else {
            return;
        };
        match result {
            Ok(grant) => self.on_grant(order, device, grant, now),
            Err(refusal) => self.on_refusal(order, device, Arc::new(refusal), now),
        }
    }

    fn on_grant(&mut self, order: RuleOrder, device: &Device, grant: Grant, now: Moment) {
        let news = RuleNews::Switched {
            rule: order.rule.clone(),
            output: self.device_ref(order.device),
            grant,
        };
        self.emit(Event::Rule {
            rule: order.rule.clone(),
            device: Some(device.id.clone()),
            channel: None,
            news: news.into(),
        });
        let Some(output) = self.outputs.get_mut(order.device) else {
            return;
        };
        if order.is_one_off {
            // The gate keeps a hold by itself, so that is no run of the rule's.
            if !matches!(grant, Grant::Held { .. }) {
                let until = grant.length().map(|length| now + length);
                output.run = Some((order.rule.clone(), ManualChange { at: now, until }));
            }
            self.finish_pending(&order, now);
        } else {
            output.due = false;
            output.urgent = false;
            output.ordered = Some(now);
            output.run = None;
            self.revisit(order.device, false);
        }
    }

    fn on_refusal(
        &mut self,
        order: RuleOrder,
        device: &Device,
        refusal: Arc<Refusal>,
        now: Moment,
    ) {
        let Some(output) = self.outputs.get_mut(order.device) else {
            return;
        };
        // An edge waits only for a gap that is known to end in time. Any other obstacle may go at a moment when nobody
        // expects the output to move.
        let expires = output
            .pending
            .iter()
            .find(|pending| order.is_one_off && pending.rule == order.rule)
            .and_then(|pending| pending.expires);
        let gap = match *refusal {
            Refusal::DeadTime { .. } | Refusal::TooSoonOff { .. } => refusal.wait(),
            _ => None,
        };
        let gives_up = expires.is_some_and(|expires| gap.is_none_or(|gap| now + gap >= expires));

        output.obstacle = Some(ObstacleKind::Refused(refusal.clone()));
        let has_failed = matches!(*refusal, Refusal::Hardware(_) | Refusal::Unconfirmed(_));
        output.not_before = has_failed.then_some(now + AFTER_A_FAULT);
        let is_passing = matches!(*refusal, Refusal::Overtaken | Refusal::Removed);
        let retry_at = match refusal.wait() {
            Some(wait) => Some(now + wait.max(Duration::from_millis(1))),
            // A cover's inputs are no guards, so nothing tells of a change in them.
            None if !device.kind.is_output()
                && refusal
                    .guard()
                    .is_none_or(|guard| guard == GuardKind::Input)
                && *refusal != Refusal::Stopped =>
            {
                Some(now + AFTER_A_FAULT)
            }
            None if is_passing => Some(now + Duration::from_secs(1)),
            // Apart from a fault, any other refusal ends with an event: an output or its guards change, or a stop is
            // lifted.
            None => output.not_before,
        };
        if let Some(at) = retry_at {
            output.wake_at(at);
        }

        // A change that may have happened is never tried again.
        let may_be_done = matches!(*refusal, Refusal::Unconfirmed(_) | Refusal::StillPressed)
            || has_failed && device.kind.is_momentary();
        if gives_up {
            self.give_up(&order, device, Some(refusal));
        } else if output.quiet_until.is_none_or(|until| until <= now) {
            output.quiet_until = Some(now + BETWEEN_COMPLAINTS);
            self.report_refusal(&order, device, Some(refusal), false);
        }
        if order.is_one_off && may_be_done {
            self.finish_pending(&order, now);
        } else if order.is_one_off && order.after_saving {
            // The firing was saved ahead of the order, and has not happened, so the earlier one is saved again.
            let running = self.rules.iter().find(|running| running.id == order.rule);
            let fired = running.and_then(|running| running.fired);
            self.actions_due.push_back(EngineAction::Remember {
                rule: order.rule,
                fired,
            });
        }
    }

    /// Drops what an edge asked for, and says so each time: somebody may be standing at the button. With no `refusal`,
    /// another rule keeps the output safe.
    pub(super) fn give_up(
        &mut self,
        order: &RuleOrder,
        device: &Device,
        refusal: Option<Arc<Refusal>>,
    ) {
        if let Some(output) = self.outputs.get_mut(order.device) {
            output.drop_pending(&order.rule);
        }
        self.report_refusal(order, device, refusal, true);
        self.revisit(order.device, false);
    }

    fn report_refusal(
        &mut self,
        order: &RuleOrder,
        device: &Device,
        refusal: Option<Arc<Refusal>>,
        gives_up: bool,
    ) {
        let news = RuleNews::NotSwitched {
            rule: order.rule.clone(),
            output: self.device_ref(order.device),
            refusal,
            gives_up,
        };
        self.emit(Event::Refused {
            device: Some(device.id.clone()),
            news: news.into(),
        });
    }
}
