//! Telling listeners of new values, and raising alerts and notices.

use std::sync::Arc;
use std::time::Duration;

use super::Gate;
use super::state::GateState;
use crate::base::clock::Moment;
use crate::base::sync::lock;
use crate::devices::{Device, GuardKind, Refusal};
use crate::events::{AlertCause, DeviceNews, Event, GateNews, News};

/// An output's guard raises one alert in this time, and gives notices in between.
const BETWEEN_ALERTS: Duration = Duration::from_secs(600);

impl Gate {
    /// Gives the ledger the device's value, and tells listeners if that has changed.
    pub(super) fn report_value(&self, state: &mut GateState, device: &Device, now: Moment) {
        self.report_change(state, device, now);
        let raw = state.raw_reading(device, now).value;
        state.ledger.sense(device, raw, now);
        self.announce_value(state, device, now);
    }

    /// Tells listeners the device's value, if they have not heard it yet.
    pub(super) fn announce_value(&self, state: &mut GateState, device: &Device, now: Moment) {
        let value = state.reading(device, now).value;
        if let Some(record) = state.records.get_mut(device.index)
            && record.reported_value != Some(value)
        {
            record.reported_value = Some(value);
            self.bus.emit(Event::State {
                device: device.id.clone(),
                value,
                figure: device.figure(value),
            });
        }
    }

    /// As [`Self::report_value`], and for an input also for the pulses whose feedback it is.
    pub(super) fn report_value_and_feedback(
        &self,
        state: &mut GateState,
        device: &Device,
        now: Moment,
    ) {
        self.report_value(state, device, now);
        if device.kind.is_watched() {
            for pulse in self
                .devices()
                .iter()
                .filter(|other| other.feedback == Some(device.index))
            {
                self.report_value(state, pulse, now);
            }
        }
    }

    /// Gives `listener` every device's state. Nothing can change meanwhile, so a replayed state never overwrites a
    /// newer event.
    pub fn replay_states(&self, mut listener: impl FnMut(&Event)) {
        let state = lock(&self.state);
        for device in self.devices().iter() {
            let reading = state.reading(device, Moment::now());
            listener(&Event::State {
                device: device.id.clone(),
                value: reading.value,
                figure: device.figure(reading.value),
            });
            if let Some(motion) = reading.details.and_then(|details| details.motion) {
                listener(&Event::Motion {
                    device: device.id.clone(),
                    motion,
                });
            }
            if device.safe_setting().is_some() {
                listener(&state.guard_event(device, Moment::now()));
            }
        }
    }

    /// A guard or a hold has ended the output's run. If that `is_expected`, it gets a notice and no alert.
    pub(super) fn report_guard(
        &self,
        state: &mut GateState,
        device: &Device,
        refusal: Arc<Refusal>,
        is_expected: bool,
        now: Moment,
    ) {
        let Some((guard, record)) = refusal.guard().zip(state.records.get_mut(device.index)) else {
            return;
        };
        // A float switch in moving water must not ring a phone at each wave, nor a plug at each press of its button.
        let is_repeated = record
            .guard_alert
            .is_some_and(|(last, until)| last == guard && until > now);
        let what = DeviceNews::Guarded {
            safe: device.show_level(device.safe),
            refusal,
        };
        if is_expected || is_repeated && guard != GuardKind::Expect {
            self.notice(device, what);
        } else {
            record.guard_alert = Some((guard, now + BETWEEN_ALERTS));
            self.alert(AlertCause::Guard(guard), device, what);
        }
    }

    pub(super) fn alert(&self, cause: AlertCause, device: &Device, what: DeviceNews) {
        self.bus.emit(Event::Alert {
            cause,
            device: Some(device.id.clone()),
            news: News::of(device, what),
        });
    }

    pub(super) fn notice(&self, device: &Device, what: DeviceNews) {
        self.bus.emit(Event::Notice {
            device: Some(device.id.clone()),
            news: News::of(device, what),
        });
    }

    /// Raises an alert that is about no one device.
    pub(super) fn general_alert(&self, cause: AlertCause, news: GateNews) {
        self.bus.emit(Event::Alert {
            cause,
            device: None,
            news: News::Gate(news),
        });
    }

    pub(super) fn general_notice(&self, news: GateNews) {
        self.bus.emit(Event::Notice {
            device: None,
            news: News::Gate(news),
        });
    }
}
