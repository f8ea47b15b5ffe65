//! The gate's start and end, its timer, and its sign of life.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, OnceLock};
use std::time::Duration;

use super::Gate;
use super::state::{AbsentController, DeviceRecord, GateState, MessageAges, Orphan, RemoteState};
use super::state_file::{self, StateFile, StateWriter};
use crate::base::clock::Moment;
use crate::base::sync::{lock, spawn, wait_while};
use crate::devices::{Device, DeviceFault, Ledger, SavedState};
use crate::events::{AlertCause, Bus};
use crate::hardware::pins::PinReport;
use crate::hardware::sensors::Sample;
use crate::hardware::{Hardware, HardwareListener, Wiring};

/// A timer that is later than this is not being served.
const OVERDUE: Duration = Duration::from_secs(1);

/// Passes the hardware's reports to the gate. The pins are made safe before there is a gate, so their first reports
/// wait for it.
#[derive(Default)]
struct DeferredListener(OnceLock<Arc<Gate>>);

impl HardwareListener for DeferredListener {
    fn report(&self, controller: &str, report: PinReport) {
        self.0.wait().hear_report(controller, report);
    }

    fn sample(&self, device: &str, sample: Sample) {
        self.0.wait().hear_sample(device, sample);
    }

    /// Whether the gate's timer is being served. The watchdogs and the microcontrollers' leases depend on it. If the
    /// gate is stuck, this never returns.
    fn is_working(&self) -> bool {
        self.0.wait().is_working()
    }
}

/// The state that the last process saved. If it cannot be read, the emergency stop is on, in case it was before.
fn load(path: &Path, bus: &Bus) -> SavedState {
    let mut saved = match state_file::read(path) {
        Ok(saved) => saved,
        Err(error) => {
            let remedy = "the emergency stop is on in case it was before; lift it with `pinward estop resume`";
            let text = format!("{} cannot be read: {error}; {remedy}", path.display());
            bus.alert(AlertCause::Estop, text);
            SavedState {
                stopped: true,
                ..SavedState::default()
            }
        }
    };
    // The levels in a file that cannot be written may be older than the last orders.
    if !state_file::is_writable(path) {
        for output in saved.outputs.values_mut() {
            output.restore = None;
        }
    }
    saved
}

impl Gate {
    /// Opens the hardware and starts the gate's threads. The Linux board's outputs are put into their safe state first,
    /// before `file` is read.
    pub fn start(
        wiring: Wiring,
        file: StateFile,
        sim_file: PathBuf,
        bus: Bus,
    ) -> io::Result<Arc<Self>> {
        Self::start_with(
            |listener| Hardware::open(wiring, sim_file, listener),
            file,
            bus,
        )
    }

    /// As [`Self::start`], with the hardware that `open` gives.
    pub(super) fn start_with(
        open: impl FnOnce(Arc<dyn HardwareListener>) -> io::Result<Hardware>,
        file: StateFile,
        bus: Bus,
    ) -> io::Result<Arc<Self>> {
        let listener = Arc::new(DeferredListener::default());
        let hardware = Arc::new(open(listener.clone())?);
        let claim = |device| {
            hardware
                .claim(device)
                .err()
                .map(|error| DeviceFault::Reported(error.to_string()))
        };
        let refusals: Vec<Option<DeviceFault>> =
            hardware.wiring.devices.iter().map(claim).collect();
        let saved = load(&file.path, &bus);
        let devices = hardware.wiring.devices.clone();
        let now = Moment::now();
        let own = if file.latch_only {
            SavedState {
                stopped: saved.stopped,
                ..SavedState::default()
            }
        } else {
            saved.clone()
        };
        let state = GateState::new(Ledger::new(devices.clone(), &own, now), devices.len());
        let writer = StateWriter::start(file, saved, bus.clone())?;

        let gate = Arc::new_cyclic(|me| Self {
            me: me.clone(),
            hardware: Mutex::new(hardware.clone()),
            claiming: Mutex::default(),
            state: Mutex::new(state),
            changed: Condvar::new(),
            writer,
            bus,
        });
        {
            let mut state = lock(&gate.state);
            // A new ledger wants every output driven safe. `note_claim` does that for the pins, and a device on MQTT
            // must not be switched, so those effects are dropped.
            state.ledger.take_effects();
            state.ages = MessageAges::new(own.heard.clone());
            state.orphans = own
                .owed
                .iter()
                .filter_map(|record| Orphan::recall(record))
                .collect();
            for (_, controller) in hardware.wiring.peripherals() {
                state
                    .absent
                    .push(AbsentController::connecting(&controller.name));
            }
            for (device, refusal) in devices.iter().zip(refusals) {
                // The id may have been given to another plug since.
                let output = own
                    .outputs
                    .get(&device.id)
                    .filter(|it| it.address.is_none() || it.address == device.address);
                let is_owed = own.stopped && device.estop || output.is_some_and(|output| output.on);
                if is_owed && device.kind.is_output() && hardware.wiring.remote(device).is_some() {
                    state.edit(device, |record| {
                        record.remote_state = RemoteState::owing(device.safe, now)
                    });
                }
                gate.note_claim(&mut state, device, refusal, now);
            }
        }
        gate.update(|_, _| ());
        listener.0.get_or_init(|| gate.clone());
        hardware.start_sensors()?;
        let timer = gate.clone();
        spawn("gate", move || timer.run_timer())?;
        Ok(gate)
    }

    fn run_timer(&self) {
        loop {
            let state = lock(&self.state);
            let deadline = state.deadline;
            let sleep = deadline.map(|deadline| deadline.since(Moment::now()));
            drop(wait_while(&self.changed, state, sleep, |state| {
                state.deadline == deadline
            }));
            self.update(|_, _| ());
        }
    }

    /// What the watchdogs and the microcontrollers' leases depend on. If the gate is stuck, this never returns.
    pub fn is_working(&self) -> bool {
        lock(&self.state)
            .deadline
            .is_none_or(|deadline| Moment::now().since(deadline) < OVERDUE)
    }

    /// A line for each device whose pin could not be claimed, with the cause.
    pub fn unclaimed(&self) -> Vec<String> {
        let state = lock(&self.state);
        let line = |(device, record): (&Device, &DeviceRecord)| match &record.unclaimed {
            Some(DeviceFault::Reported(cause)) => Some(format!("{}: {cause}", device.id)),
            _ => None,
        };
        self.devices()
            .iter()
            .zip(&state.records)
            .filter_map(line)
            .collect()
    }

    /// Writes the saved state even if it is empty, so that its file exists before the disk fills.
    pub fn save_state(&self) {
        self.update(|state, now| self.writer.submit(self.saved_state(state, now), true));
    }

    /// Applies each device's `on_start`: now, and whenever its microcontroller returns.
    pub fn apply_on_start(&self) {
        lock(&self.state).ledger.want_starts(Moment::now());
        self.start_what_is_due();
    }

    /// Carries out each `on_start` that is due, once the saved state on disk says that those outputs may be on.
    pub(super) fn start_what_is_due(&self) {
        if self.update(|state, _| state.ledger.has_starts_due()) {
            let _ = self.writer.settle();
            self.update(|state, now| {
                for index in state.ledger.plan_starts(now) {
                    state.note_planned_start(index);
                }
                self.catch_up(state, now);
            });
        }
    }

    /// Makes everything safe and refuses all else from now on. It never blocks; follow it with [`Self::release`].
    pub fn close(&self) {
        self.update(|state, now| {
            state.ledger.close(now);
            self.carry_out(state, now);
            self.reset_raw_work(state, now);
            self.save_ages(state);
            // The file is written even if unchanged, with a fresh timestamp, so that the time already rested or held
            // still counts after a reboot.
            let saved = self.saved_state(state, now);
            let resting = saved.outputs.values().any(|output| output.is_pending(now));
            let has_past = !saved.past.is_empty();
            let has_ramp = saved.controls.iter().any(|control| control.ramp.is_some());
            self.writer.submit(saved, resting || has_past || has_ramp);
        });
    }

    /// Lets go of the pins, and saves the simulated inputs. Only that save can fail.
    pub fn release(&self) -> io::Result<()> {
        self.hardware().release();
        let _ = self.settle();
        self.hardware().save_simulated_inputs()
    }

    /// From now on a panic makes the outputs safe, and then ends the process: half a daemon is worse than none.
    pub fn guard_against_panics(self: &Arc<Self>) {
        let gate = self.clone();
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            // Past the gate's lock, which the panicking thread may hold; and before the report, which may block.
            gate.hardware().release();
            report(panic);
            std::process::abort();
        }));
    }
}
