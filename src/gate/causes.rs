//! Who or what changed an output. Every change is reported with its cause, which is what `why` tells.

use super::Gate;
use super::core::Core;
use crate::base::clock::Moment;
use crate::devices::{Device, Effect};
use crate::events::{Cause, Event};
use crate::messages::Words;
use crate::messages::devices::explanation;

#[derive(Clone, Default)]
pub struct Account {
    /// The state of its pin as last reported. Empty until it has been known once.
    state: String,
    /// What its next timer is to be put down to.
    timer: Option<Cause>,
}

impl Core {
    /// Puts the changes of this update down to `by`.
    pub fn because(&mut self, kind: &'static str, by: &str) {
        self.cause = Some(Cause::new(kind, by));
    }

    /// An order was granted, so a timer that runs now is its doing.
    pub fn ordered(&mut self, device: &Device, by: &str) {
        self.because("order", by);
        let timer = Cause::new("timer", &format!("the end of the time set by {by}"));
        self.edit(device, |watch| watch.account.timer = Some(timer));
    }

    pub fn starting(&mut self, index: usize) {
        if let Some(watch) = self.watches.get_mut(index) {
            watch.account.timer = Some(Cause::new("on_start", "its on_start setting"));
        }
    }

    /// The ledger follows a change that it makes by itself with an effect that says why.
    pub fn explain(&mut self, device: &Device, next: Option<&(usize, Effect)>) {
        self.cause = match next.filter(|(index, _)| *index == device.index) {
            Some((_, Effect::CutOff(_))) => Some(Cause::new("max_on", "its max_on limit")),
            Some((_, Effect::Ruled { why, .. })) => Some(Cause::new("order", why)),
            Some((_, Effect::Guarded(refusal) | Effect::Arrived(refusal))) => refusal
                .guard()
                .map(|key| Cause::new(key.key(), &format!("a guard: {}", explanation(refusal)))),
            Some((_, Effect::TimeUp)) => self
                .watches
                .get(device.index)
                .and_then(|watch| watch.account.timer.clone()),
            _ => return,
        };
    }
}

impl Gate {
    /// Reports an output's change, if there was one. For a pulse that is its contact, and not its feedback.
    pub(super) fn account_for(&self, core: &mut Core, device: &Device, now: Moment) {
        let Some(watch) = core
            .watches
            .get(device.index)
            .filter(|_| device.kind.is_output())
        else {
            return;
        };
        let state = core.ledger.reading(device, now).state();
        let is_remote = self.wiring().remote(device).is_some();
        let cause = match (watch.account.state.as_str(), state.as_str()) {
            (before, after) if before == after => return,
            // A board that is still connecting, or is let go at the end, has not been lost.
            (before, "unknown") if before.is_empty() || core.ledger.is_closed() => return,
            (_, "unknown") => Cause::new(
                "lost",
                &format!(
                    "a fault ({})",
                    core.fault(device).map(|it| it.words()).unwrap_or_default()
                ),
            ),
            // Others switch a device on MQTT too, and its first report says nothing of who did.
            ("", _) if is_remote => Cause::new("start", "something else, before Pinward's start"),
            ("unknown", _) if is_remote => Cause::new("returned", "its return after a fault"),
            _ if is_remote && core.cause.is_none() && !core.ledger.is_closed() => {
                match core.fault(device) {
                    Some(fault) => Cause::new("lost", &format!("a fault ({})", fault.words())),
                    None => Cause::new(
                        "elsewhere",
                        "something other than Pinward, such as its own button",
                    ),
                }
            }
            ("", _) => Cause::new("start", "the start of Pinward, which makes outputs safe"),
            ("unknown", _) => {
                Cause::new("returned", "its return after a fault, which makes it safe")
            }
            _ if core.ledger.is_closed() => {
                Cause::new("shutdown", "the end of Pinward, which makes outputs safe")
            }
            // Nothing else changes an output unasked.
            _ => core
                .cause
                .clone()
                .unwrap_or_else(|| Cause::new("reload", "a reload of the config")),
        };
        core.edit(device, |watch| watch.account.state.clone_from(&state));
        self.bus.emit(Event::Changed {
            device: device.id.clone(),
            state,
            cause,
        });
    }
}
