//! What happens under the gate's lock: running the timers that are due, and carrying out the ledger's effects.

use super::Gate;
use super::state::GateState;
use crate::base::clock::Moment;
use crate::devices::{Device, DeviceFault, Effect, Reading, Refusal, SavedState};
use crate::events::{AlertCause, ChangeCause, DeviceNews, Event, News};

impl Gate {
    /// Does all that has fallen due by `now`. Every update begins with this.
    pub(super) fn catch_up(&self, state: &mut GateState, now: Moment) {
        self.carry_out(state, now);
        for device in self.devices().outputs() {
            if state.ledger.is_lagging(device) {
                let lagging = !self.is_confirmed(state, device);
                state.ledger.set_lagging(device, lagging, now);
            }
        }
        self.check_remotes(state, now);
        self.advance(state, now);
    }

    /// Carries out all that the ledger has decided, or decides by itself by `now`.
    fn advance(&self, state: &mut GateState, now: Moment) {
        self.carry_out(state, now);
        while state.ledger.advance(now) {
            self.carry_out(state, now);
        }
        state.cause = None;
    }

    /// Carries out what an update has changed, hands the result to the state's writer, and sets the next deadline.
    pub(super) fn commit(&self, state: &mut GateState, now: Moment) {
        self.advance(state, now);
        self.watch_guarded_runs(state, now);
        self.writer.submit(self.saved_state(state, now), false);
        let orphans = state
            .orphans
            .iter()
            .filter(|_| state.broker_is_up)
            .map(|orphan| orphan.due);
        let own = [state.ledger.next_deadline(now), state.next_guard_reading]
            .into_iter()
            .flatten();
        state.deadline = state
            .records
            .iter()
            .filter_map(|record| record.remote_state.deadline())
            .chain(orphans)
            .chain(own)
            .min();
        self.changed.notify_all();
    }

    /// All that must survive a restart: what the ledger says, and what is known of devices on MQTT.
    pub(super) fn saved_state(&self, state: &GateState, now: Moment) -> SavedState {
        let mut saved = state.ledger.saved_state(now);
        for (device, _) in self
            .devices()
            .iter()
            .zip(&state.records)
            .filter(|(_, record)| record.remote_state.is_ours)
        {
            let output = saved.outputs.entry(device.id.clone()).or_default();
            output.on = true;
            output.address = device.address.clone();
        }
        SavedState {
            owed: state.owed(&self.wiring()),
            heard: state.ages.saved.clone(),
            ..saved
        }
    }

    /// Carries out the ledger's effects. One output's change can make a guard end another's run, so it goes on until
    /// none is left.
    pub(super) fn carry_out(&self, state: &mut GateState, now: Moment) {
        loop {
            let effects = state.ledger.take_effects();
            if effects.is_empty() {
                return;
            }
            self.apply(state, effects, now);
        }
    }

    fn apply(&self, state: &mut GateState, effects: Vec<(usize, Effect)>, now: Moment) {
        let devices = self.devices();
        let mut effects = effects.into_iter().peekable();
        while let Some((index, effect)) = effects.next() {
            let Some(device) = devices.get(index) else {
                continue;
            };

            match effect {
                Effect::Drive(level) => {
                    state.take_cause_from(device, effects.peek(), &devices);
                    if effects.peek() == Some(&(index, Effect::Adjusted)) {
                        state.edit(device, |record| {
                            record.reported_change = Some(Some(device.value_at(level)))
                        });
                    }
                    self.write(state, device, level, now);
                }
                Effect::CutOff(rest) => {
                    let max_on = device.limits.max_on.unwrap_or_default();
                    self.alert(
                        AlertCause::MaxOn,
                        device,
                        DeviceNews::CutOff { max_on, rest },
                    );
                }
                Effect::TimeUp => {
                    let Reading {
                        value, remaining, ..
                    } = state.ledger.reading(device, now);
                    if let Some(value) = value
                        && !device.kind.is_momentary()
                    {
                        self.notice(
                            device,
                            DeviceNews::TimeUp {
                                value: device.show(value),
                                remaining,
                            },
                        );
                    }
                }
                Effect::Guarded(refusal) => self.report_guard(state, device, refusal, false, now),
                Effect::Arrived(refusal) => self.report_guard(state, device, refusal, true, now),
                Effect::Ruled(action) => {
                    let what = DeviceNews::Ruled {
                        safe: device.show_level(device.safe),
                        rule: action.id.clone(),
                    };
                    self.bus.emit(Event::Rule {
                        rule: action.id.clone(),
                        device: Some(device.id.clone()),
                        channel: None,
                        news: News::of(device, what),
                    });
                }
                Effect::HoldEnded => self.notice(device, DeviceNews::HoldEnded),
                // These only give the cause of the change before them.
                Effect::Steered(_) | Effect::Adjusted | Effect::DoseGiven => {}
                Effect::NewValue => self.announce_value(state, device, now),
                Effect::Ordered(value) => self.bus.emit(Event::Changed {
                    device: device.id.clone(),
                    value,
                    cause: state.cause.clone().unwrap_or(ChangeCause::Reload),
                }),
                Effect::MovedBy(input, value) => {
                    let by = devices
                        .get(input)
                        .map(|input| input.id.clone())
                        .unwrap_or_default();
                    self.bus.emit(Event::Changed {
                        device: device.id.clone(),
                        value,
                        cause: ChangeCause::Input { by },
                    });
                }
                Effect::Moves(motion) => self.bus.emit(Event::Motion {
                    device: device.id.clone(),
                    motion,
                }),
                Effect::Control(news) if news.is_alert() => {
                    self.alert(AlertCause::Control, device, DeviceNews::Control(news))
                }
                Effect::Control(news) => self.notice(device, DeviceNews::Control(news)),
                Effect::GuardsChanged => self.bus.emit(state.guard_event(device, now)),
                Effect::Dropped(refusal) => self.bus.emit(Event::Refused {
                    device: Some(device.id.clone()),
                    news: News::of(device, DeviceNews::NotChanged(refusal)),
                }),
            }
        }
    }

    /// Writes a level to the output's pin, or sends it to its topic.
    fn write(&self, state: &mut GateState, device: &Device, level: u8, now: Moment) {
        let written = self
            .hardware()
            .drive(device, level, state.ledger.safe_in(device, now));
        if let Some(remote) = self.wiring().remote(device) {
            self.command(state, device, remote, level, now);
        }
        let before = state
            .records
            .get_mut(device.index)
            .map(|record| std::mem::replace(&mut record.driven, level));
        if level == 0 && before > Some(0) && !device.limits.not_with.is_empty() {
            let lagging = !self.is_confirmed(state, device);
            state.ledger.set_lagging(device, lagging, now);
        }
        self.note_write(
            state,
            device,
            written
                .err()
                .map(|error| DeviceFault::Reported(error.to_string())),
            now,
        );
    }

    fn is_confirmed(&self, state: &GateState, device: &Device) -> bool {
        self.hardware().is_confirmed(device)
            && state
                .records
                .get(device.index)
                .is_none_or(|record| record.remote_state.is_confirmed())
    }

    /// Records how a write to a pin went, and raises an alert at its first failure. A pin that is out of reach gets no
    /// alert here, because the loss of its board or the failure to claim it has been reported already.
    pub(super) fn note_write(
        &self,
        state: &mut GateState,
        device: &Device,
        fault: Option<DeviceFault>,
        now: Moment,
    ) {
        let is_on_a_pin = self.wiring().remote(device).is_none();
        if let Some(record) = state
            .records
            .get_mut(device.index)
            .filter(|record| record.is_in_reach() && is_on_a_pin)
        {
            let earlier = std::mem::replace(&mut record.fault, fault.clone());
            if let Some(fault) = fault {
                state.ledger.failed(device, now);
                if earlier.is_none() {
                    let what = DeviceNews::NotChanged(Refusal::Hardware(fault).into());
                    self.alert(AlertCause::Hardware, device, what);
                }
            }
        }
        self.report_value(state, device, now);
    }
}
