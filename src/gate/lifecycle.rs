//! The gate's start and end, its timer, and its sign of life.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::core::{Away, Core, Watch};
use super::remote::{Afar, Ages, Debt};
use super::{Gate, Journal, StateFile, journal};
use crate::base::clock::Moment;
use crate::base::sync::{lock, spawn, wait_while};
use crate::devices::{Device, DeviceFault, Ledger, SavedState};
use crate::events::AlertCause;
use crate::events::Bus;
use crate::hardware::pins::PinReport;
use crate::hardware::sensors::Sample;
use crate::hardware::{Hardware, HardwareListener, Wiring};

/// A timer that is later than this is not being served.
const OVERDUE: Duration = Duration::from_secs(1);

/// The pins are made safe before there is a gate, so what they report first has to wait for it.
#[derive(Default)]
struct Ear(OnceLock<Arc<Gate>>);

impl HardwareListener for Ear {
    fn report(&self, controller: &str, report: PinReport) {
        self.0.wait().hear_report(controller, report);
    }

    fn sample(&self, device: &str, sample: Sample) {
        self.0.wait().hear_sample(device, sample);
    }

    fn is_working(&self) -> bool {
        self.0.wait().is_working()
    }
}

impl Gate {
    /// Returns with the Linux board's outputs in their safe state. That comes before `file` is read.
    pub fn start(
        wiring: Wiring,
        file: StateFile,
        sim_file: PathBuf,
        bus: Bus,
    ) -> io::Result<Arc<Self>> {
        Self::around(|ear| Hardware::open(wiring, sim_file, ear), file, bus)
    }

    pub(super) fn around(
        open: impl FnOnce(Arc<dyn HardwareListener>) -> io::Result<Hardware>,
        file: StateFile,
        bus: Bus,
    ) -> io::Result<Arc<Self>> {
        let ear = Arc::new(Ear::default());
        let hardware = Arc::new(open(ear.clone())?);
        let claim = |device| {
            hardware
                .claim(device)
                .err()
                .map(|error| DeviceFault::Reported(error.to_string()))
        };
        let refusals: Vec<Option<DeviceFault>> =
            hardware.wiring.devices.iter().map(claim).collect();
        let mut marks = journal::read(&file.path).unwrap_or_else(|error| {
            let remedy = "the emergency stop is on in case it was before; lift it with `pinward estop resume`";
            bus.alert(AlertCause::Estop, format!("{} cannot be read: {error}; {remedy}", file.path.display()));
            SavedState { stopped: true, ..SavedState::default() }
        });
        if !journal::is_writable(&file.path) {
            marks
                .outputs
                .values_mut()
                .for_each(|mark| mark.restore = None);
        }
        let (devices, now) = (hardware.wiring.devices.clone(), Moment::now());
        let own = if file.latch_only {
            SavedState {
                stopped: marks.stopped,
                ..SavedState::default()
            }
        } else {
            marks.clone()
        };
        let core = Core::new(Ledger::new(devices.clone(), &own, now), devices.len());
        let journal = Journal::start(file, marks, bus.clone())?;
        let (claiming, changed) = Default::default();
        let gate = Arc::new_cyclic(|me| Self {
            me: me.clone(),
            hardware: Mutex::new(hardware.clone()),
            claiming,
            core: Mutex::new(core),
            changed,
            journal,
            bus,
        });
        {
            let mut core = lock(&gate.core);
            // Taking stock drives the pins safe, and must not switch a device on MQTT.
            core.ledger.take_effects();
            core.ages = Ages::new(own.heard.clone());
            core.debts = own
                .owed
                .iter()
                .filter_map(|record| Debt::recall(record))
                .collect();
            for (_, controller) in hardware.wiring.peripherals() {
                core.away.push(Away::connecting(&controller.name));
            }
            for (device, refusal) in devices.iter().zip(refusals) {
                // The id may have been given to another plug since.
                let mark = own
                    .outputs
                    .get(&device.id)
                    .filter(|it| it.address.is_none() || it.address == device.address);
                let is_owed = own.stopped && device.estop || mark.is_some_and(|mark| mark.on);
                if is_owed && device.kind.is_output() && hardware.wiring.remote(device).is_some() {
                    core.edit(device, |watch| watch.afar = Afar::owing(device.safe, now));
                }
                gate.take_stock(&mut core, device, refusal, now);
            }
        }
        gate.update(|_, _| ());
        ear.0.get_or_init(|| gate.clone());
        hardware.start_sensors()?;
        let timer = gate.clone();
        spawn("gate", move || timer.keep_time())?;
        Ok(gate)
    }

    fn keep_time(&self) {
        loop {
            let core = lock(&self.core);
            let deadline = core.deadline;
            let sleep = deadline.map(|deadline| deadline.since(Moment::now()));
            drop(wait_while(&self.changed, core, sleep, |core| {
                core.deadline == deadline
            }));
            self.update(|_, _| ());
        }
    }

    /// What the watchdogs and the microcontrollers' leases depend on. If the gate is stuck, this never returns.
    pub fn is_working(&self) -> bool {
        lock(&self.core)
            .deadline
            .is_none_or(|deadline| Moment::now().since(deadline) < OVERDUE)
    }

    /// Why some pins could not be had, a line for each.
    pub fn unclaimed(&self) -> Vec<String> {
        let core = lock(&self.core);
        let line = |(device, watch): (&Device, &Watch)| match &watch.unclaimed {
            Some(DeviceFault::Reported(cause)) => Some(format!("{}: {cause}", device.id)),
            _ => None,
        };
        self.devices()
            .iter()
            .zip(&core.watches)
            .filter_map(line)
            .collect()
    }

    /// Writes the marks even if there are none, so that their file has its place before the disk fills.
    pub fn save_state(&self) {
        self.update(|core, now| self.journal.submit(self.marks(core, now), true));
    }

    /// Applies each device's `on_start`: now, and whenever its microcontroller returns.
    pub fn apply_on_start(&self) {
        lock(&self.core).ledger.want_starts();
        self.start_what_is_due();
    }

    /// With the marks on disk first.
    pub(super) fn start_what_is_due(&self) {
        if self.update(|core, _| core.ledger.has_starts_due()) {
            let _ = self.journal.settle();
            self.update(|core, now| {
                core.ledger
                    .plan_starts(now)
                    .into_iter()
                    .for_each(|index| core.note_planned_start(index));
                self.catch_up(core, now);
            });
        }
    }

    /// Makes everything safe and refuses all else from now on. It never blocks; follow it with [`Self::release`].
    pub fn close(&self) {
        self.update(|core, now| {
            core.ledger.close(now);
            self.carry_out(core, now);
            self.drop_raw_work(core, now);
            self.save_ages(core);
            // A fresh stamp, so that the time already rested or held still counts after a reboot.
            let marks = self.marks(core, now);
            let resting = marks.outputs.values().any(|mark| mark.is_pending(now));
            self.journal.submit(marks, resting);
        });
    }

    /// Lets go of the pins. An error is about the simulated inputs' file.
    pub fn release(&self) -> io::Result<()> {
        self.hardware().release();
        let _ = self.settle();
        self.hardware().save_simulated_inputs()
    }

    /// From now on a panic makes the outputs safe, and then ends the process: half a daemon is worse than none.
    pub fn guard_against_panics(self: &Arc<Self>) {
        let (gate, report) = (self.clone(), std::panic::take_hook());
        std::panic::set_hook(Box::new(move |panic| {
            // Past the gate's lock, which the panicking thread may hold; and before the report, which may block.
            gate.hardware().release();
            report(panic);
            std::process::abort();
        }));
    }
}
