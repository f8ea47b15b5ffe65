//! What happens under the gate's lock: carrying out the ledger's effects, and telling listeners.

use super::Gate;

use super::raw::Held;
use super::remote::{Afar, Ages, Debt};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;

use crate::devices::{
    Device, DeviceFault, Effect, GuardKind, Ledger, Reading, Refusal, SavedState, Value,
};
use crate::events::{AlertCause, ChangeCause, DeviceNews, Event, GateNews, News};
use crate::hardware::LinkStatus;

/// What the gate knows of a device besides the ledger.
#[derive(Clone, Default)]
pub struct Watch {
    /// The value that listeners last heard, with `None` inside for unknown. It is `None` until they have heard one.
    pub told: Option<Option<Value>>,
    /// The level that was last written.
    pub driven: u8,
    /// An input's or a sensor's latest value, and when it was read.
    pub sample: Option<(Value, Moment)>,
    /// Why the last write or read failed.
    pub fault: Option<DeviceFault>,
    /// Why its microcontroller cannot be reached.
    pub absence: Option<DeviceFault>,
    /// Why its pin is not ours.
    pub unclaimed: Option<DeviceFault>,
    /// For a device on MQTT.
    pub afar: Afar,
    /// Likewise, the value of an output's last reported change. It is `None` until the output has been known once.
    pub reported_change: Option<Option<Value>>,
    /// The cause of the change that its next timer makes.
    pub timer_cause: Option<ChangeCause>,
    /// The guard that last raised an alert, and until when it only gives notices.
    pub guard_alert: Option<(GuardKind, Moment)>,
}

impl Watch {
    pub fn is_in_reach(&self) -> bool {
        self.absence.is_none() && self.unclaimed.is_none()
    }

    fn problem(&self) -> Option<DeviceFault> {
        self.unclaimed
            .as_ref()
            .or(self.absence.as_ref())
            .or(self.fault.as_ref())
            .cloned()
    }
}

/// A microcontroller that cannot be reached.
#[derive(Default)]
pub struct Away {
    pub name: String,
    pub cause: String,
    pub alerted: bool,
}

impl Away {
    pub fn connecting(name: &str) -> Self {
        Self {
            name: name.into(),
            cause: LinkStatus::Connecting.to_string(),
            alerted: false,
        }
    }
}

pub struct Core {
    pub ledger: Ledger,
    pub watches: Vec<Watch>,
    pub deadline: Option<Moment>,
    pub broker_is_up: bool,
    pub debts: Vec<Debt>,
    pub ages: Ages,
    /// The raw pins that have been written.
    pub raw: Vec<Held>,
    /// When the raw pins were last made safe. No older request may raise one.
    pub raw_dropped: Moment,
    /// The uploads in progress, by place.
    pub uploads: Vec<(usize, Cancel)>,
    pub away: Vec<Away>,
    /// What the changes being made are put down to.
    pub cause: Option<ChangeCause>,
    /// When the sensors that guard a running output are next read.
    pub next_guard_reading: Option<Moment>,
    pub has_calendar_thread: bool,
}

impl Core {
    pub fn new(ledger: Ledger, devices: usize) -> Self {
        let (raw, uploads, away) = Default::default();
        let watches = vec![Watch::default(); devices];
        Self {
            ledger,
            watches,
            deadline: None,
            broker_is_up: false,
            debts: Vec::new(),
            ages: Ages::default(),
            raw,
            raw_dropped: Moment::BOOT,
            uploads,
            away,
            cause: None,
            next_guard_reading: None,
            has_calendar_thread: false,
        }
    }

    pub fn edit(&mut self, device: &Device, change: impl FnOnce(&mut Watch)) {
        if let Some(watch) = self.watches.get_mut(device.index) {
            change(watch);
        }
    }

    pub fn take_away(&mut self, name: &str) -> Option<Away> {
        let index = self.away.iter().position(|away| away.name == name)?;
        Some(self.away.swap_remove(index))
    }

    pub fn guard_event(&self, device: &Device, now: Moment) -> Event {
        Event::Guard {
            device: device.id.clone(),
            status: self.ledger.guard_status(device, now),
        }
    }

    /// Why the device's own pin is unknown.
    pub fn fault(&self, device: &Device) -> Option<DeviceFault> {
        self.watches.get(device.index).and_then(Watch::problem)
    }

    pub fn reading(&self, device: &Device, now: Moment) -> Reading {
        if device.kind.is_output() && device.feedback.is_none() {
            let reading = Reading {
                problem: self.fault(device),
                ..self.ledger.reading(device, now)
            };
            // Only an output on MQTT has samples, and is shown as it reports itself.
            return match self
                .watches
                .get(device.index)
                .and_then(|watch| watch.sample)
            {
                Some((value, _)) => Reading {
                    value: Some(value),
                    ..reading
                },
                None => reading,
            };
        }
        let Some(watch) = self.watches.get(device.feedback.unwrap_or(device.index)) else {
            return Reading::default();
        };
        Reading {
            value: watch.sample.map(|(value, _)| value),
            age: watch
                .sample
                .filter(|_| device.kind.is_sampled() && !watch.afar.retained)
                .map(|(_, at)| now.since(at)),
            problem: watch.problem(),
            ..Reading::default()
        }
    }
}

impl Gate {
    pub(super) fn catch_up(&self, core: &mut Core, now: Moment) {
        self.carry_out(core, now);
        for device in self.devices().outputs() {
            if core.ledger.is_lagging(device) {
                let lagging = !self.is_confirmed(core, device);
                core.ledger.set_lagging(device, lagging, now);
            }
        }
        self.check_remotes(core, now);
        self.advance(core, now);
    }

    /// Carries out all that the ledger has decided, or decides by itself by `now`.
    fn advance(&self, core: &mut Core, now: Moment) {
        self.carry_out(core, now);
        while core.ledger.advance(now) {
            self.carry_out(core, now);
        }
        core.cause = None;
    }

    pub(super) fn commit(&self, core: &mut Core, now: Moment) {
        self.advance(core, now);
        self.watch_guarded_runs(core, now);
        self.journal.submit(self.marks(core, now), false);
        let debts = core
            .debts
            .iter()
            .filter(|_| core.broker_is_up)
            .map(|debt| debt.due);
        let own = [core.ledger.next_deadline(now), core.next_guard_reading]
            .into_iter()
            .flatten();
        core.deadline = core
            .watches
            .iter()
            .filter_map(|watch| watch.afar.deadline())
            .chain(debts)
            .chain(own)
            .min();
        self.changed.notify_all();
    }

    /// The ledger's marks, with what is known of devices on MQTT.
    pub(super) fn marks(&self, core: &Core, now: Moment) -> SavedState {
        let mut marks = core.ledger.marks(now);
        for (device, _) in self
            .devices()
            .iter()
            .zip(&core.watches)
            .filter(|(_, watch)| watch.afar.ours)
        {
            let mark = marks.outputs.entry(device.id.clone()).or_default();
            (mark.on, mark.address) = (true, device.address.clone());
        }
        SavedState {
            owed: core.owed(&self.wiring()),
            heard: core.ages.saved.clone(),
            ..marks
        }
    }

    /// One output's change can make a guard end another's run, so it goes on until nothing is left.
    pub(super) fn carry_out(&self, core: &mut Core, now: Moment) {
        loop {
            match core.ledger.take_effects() {
                effects if effects.is_empty() => return,
                effects => self.apply(core, effects, now),
            }
        }
    }

    fn apply(&self, core: &mut Core, effects: Vec<(usize, Effect)>, now: Moment) {
        let (devices, mut effects) = (self.devices(), effects.into_iter().peekable());
        while let Some((index, effect)) = effects.next() {
            let Some(device) = devices.get(index) else {
                continue;
            };

            match effect {
                Effect::Drive(level) => {
                    core.take_cause_from(device, effects.peek());
                    let written =
                        self.hardware()
                            .drive(device, level, core.ledger.safe_in(device, now));
                    if let Some(remote) = self.wiring().remote(device) {
                        self.command(core, device, remote, level, now);
                    }
                    let before = core
                        .watches
                        .get_mut(index)
                        .map(|watch| std::mem::replace(&mut watch.driven, level));
                    if level == 0 && before > Some(0) && !device.limits.not_with.is_empty() {
                        let lagging = !self.is_confirmed(core, device);
                        core.ledger.set_lagging(device, lagging, now);
                    }
                    self.note_write(
                        core,
                        device,
                        written
                            .err()
                            .map(|error| DeviceFault::Reported(error.to_string())),
                        now,
                    );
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
                    } = core.ledger.reading(device, now);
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
                Effect::Guarded(refusal) => self.report_guard(core, device, refusal, false, now),
                Effect::Arrived(refusal) => self.report_guard(core, device, refusal, true, now),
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
                Effect::GuardsChanged => self.bus.emit(core.guard_event(device, now)),
                Effect::Dropped(refusal) => self.bus.emit(Event::Refused {
                    device: Some(device.id.clone()),
                    news: News::of(device, DeviceNews::NotChanged(refusal)),
                }),
            }
        }
    }

    fn is_confirmed(&self, core: &Core, device: &Device) -> bool {
        self.hardware().is_confirmed(device)
            && core
                .watches
                .get(device.index)
                .is_none_or(|watch| watch.afar.is_confirmed())
    }

    /// Records how a write went. Of a pin that is out of reach, all has been said.
    pub(super) fn note_write(
        &self,
        core: &mut Core,
        device: &Device,
        fault: Option<DeviceFault>,
        now: Moment,
    ) {
        let is_on_a_pin = self.wiring().remote(device).is_none();
        if let Some(watch) = core
            .watches
            .get_mut(device.index)
            .filter(|watch| watch.is_in_reach() && is_on_a_pin)
        {
            let earlier = std::mem::replace(&mut watch.fault, fault.clone());
            if let Some(fault) = fault {
                core.ledger.failed(device, now);
                if earlier.is_none() {
                    let what = DeviceNews::NotChanged(Refusal::Hardware(fault).into());
                    self.alert(AlertCause::Hardware, device, what);
                }
            }
        }
        self.tell(core, device, now);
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

    /// Tells the ledger the device's value, and listeners its state if that has changed.
    pub(super) fn tell(&self, core: &mut Core, device: &Device, now: Moment) {
        self.report_change(core, device, now);
        let value = core.reading(device, now).value;
        core.ledger.sense(device, value, now);
        if let Some(watch) = core.watches.get_mut(device.index)
            && watch.told != Some(value)
        {
            watch.told = Some(value);
            self.bus.emit(Event::State {
                device: device.id.clone(),
                value,
            });
        }
    }
}
