//! Who or what changed an output. Every change is reported with its cause, which is what `why` tells.

use super::Gate;
use super::state::GateState;
use crate::base::clock::Moment;
use crate::devices::{Device, Devices, Effect, OrderSource};
use crate::events::{ChangeCause, Event};

impl GateState {
    /// An order from `by` was granted. It is the cause of this update's changes, and of a timer that runs from now.
    pub fn note_order(&mut self, device: &Device, source: OrderSource, by: &str) {
        self.cause = Some(match source {
            OrderSource::Rule { .. } | OrderSource::MissedRule => {
                ChangeCause::Rule { by: by.into() }
            }
            _ => ChangeCause::Order { by: by.into() },
        });
        if let Some(record) = self.records.get_mut(device.index) {
            record.timer_cause = Some(ChangeCause::Timer { by: by.into() });
        }
    }

    /// The next timer of the output with this index carries out its `on_start`.
    pub fn note_planned_start(&mut self, index: usize) {
        if let Some(record) = self.records.get_mut(index) {
            record.timer_cause = Some(ChangeCause::OnStart);
        }
    }

    /// Takes the cause of a write from the `next` effect. The ledger follows each change that it makes by itself with
    /// an effect that says why.
    pub fn take_cause_from(
        &mut self,
        device: &Device,
        next: Option<&(usize, Effect)>,
        devices: &Devices,
    ) {
        let Some((_, effect)) = next.filter(|(index, _)| *index == device.index) else {
            return;
        };
        self.cause = match effect {
            Effect::CutOff(_) => Some(ChangeCause::MaxOn),
            Effect::Ruled(action) => Some(ChangeCause::SafetyRule(action.clone())),
            Effect::Guarded(refusal) | Effect::Arrived(refusal) => {
                Some(ChangeCause::Guard(refusal.clone()))
            }
            Effect::Steered(owner) => devices.get(*owner).map(|owner| ChangeCause::Control {
                by: owner.id.clone(),
            }),
            Effect::TimeUp | Effect::DoseGiven => self
                .records
                .get(device.index)
                .and_then(|record| record.timer_cause.clone()),
            _ => return,
        };
    }
}

impl Gate {
    /// Reports an output's change, if there was one. For a pulse that is its contact, and not its feedback.
    pub(super) fn report_change(&self, state: &mut GateState, device: &Device, now: Moment) {
        let Some(record) = state
            .records
            .get(device.index)
            .filter(|_| device.kind.is_output())
        else {
            return;
        };
        let value = state.ledger.reading(device, now).value;
        if record.reported_change == Some(value) {
            return;
        }
        let is_remote = self.wiring().remote(device).is_some();
        let is_closed = state.ledger.is_closed();
        let cause = match (record.reported_change, value) {
            // A board that is still connecting, or is let go at the end, has not been lost.
            (before, None) if before.is_none() || is_closed => return,
            (_, None) => ChangeCause::Lost(state.fault(device)),
            (None, _) => ChangeCause::Start { is_remote },
            (Some(None), _) => ChangeCause::Returned { is_remote },
            _ if is_closed => ChangeCause::Shutdown,
            _ => match &state.cause {
                Some(cause) => cause.clone(),
                // Others can switch a device on MQTT too.
                None if is_remote => match state.fault(device) {
                    None => ChangeCause::Elsewhere,
                    fault => ChangeCause::Lost(fault),
                },
                // Nothing else changes an output on a pin unasked.
                None => ChangeCause::Reload,
            },
        };
        state.edit(device, |record| record.reported_change = Some(value));
        self.bus.emit(Event::Changed {
            device: device.id.clone(),
            value,
            cause,
        });
    }
}
