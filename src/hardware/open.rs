//! The wiring, opened: the pins, links and sensors of every controller, addressed by device.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::link::{LinkStatus, SerialLink};
use super::linux::LinuxPins;
use super::pins::{Liveness, PinReport, PinReporter, PinSetup, Pins};
use super::sensors::{PendingSamples, Sample, Sampler};
use super::sim::SimBoard;
use super::wiring::{Controller, LINUX_BOARD, WireConnection, Wiring};
use crate::base::sync::lock;
use crate::devices::Device;

/// Longer than a link takes to give up on a board that does not answer.
const CONNECTING: Duration = Duration::from_secs(7);

/// How the hardware's threads report to the gate. Each call may wait for the gate's lock. Controllers and devices go by
/// name, because their indexes change when the config is reloaded.
pub trait HardwareListener: Send + Sync {
    fn report(&self, controller: &str, report: PinReport);

    fn sample(&self, device: &str, sample: Sample);

    /// The leases of the guardian and of the microcontrollers are renewed only while this is true.
    fn is_working(&self) -> bool;
}

/// One controller's pins, and its link if it is a microcontroller. A reload that leaves the controller as it was keeps
/// this open.
#[derive(Clone)]
struct OpenController {
    pins: Arc<dyn Pins>,
    link: Option<Arc<SerialLink>>,
}

/// All the pins and sensors of one [`Wiring`], ready for use. Only the gate holds one.
pub struct Hardware {
    pub wiring: Arc<Wiring>,
    /// One for each controller. So are the samplers, once they run.
    opened: Vec<OpenController>,
    samplers: Mutex<Vec<Sampler>>,
    sim: Option<Arc<SimBoard>>,
    listener: Arc<dyn HardwareListener>,
}

fn reporter(controller: &str, listener: &Arc<dyn HardwareListener>) -> PinReporter {
    let (controller, listener) = (controller.to_string(), listener.clone());
    Arc::new(move |report| listener.report(&controller, report))
}

fn liveness(listener: &Arc<dyn HardwareListener>) -> Liveness {
    let listener = listener.clone();
    Box::new(move || listener.is_working())
}

impl OpenController {
    fn link_to(controller: &Controller, listener: &Arc<dyn HardwareListener>) -> io::Result<Self> {
        let (port, alive) = (
            controller.port.as_deref().unwrap_or(Path::new("")),
            liveness(listener),
        );
        let link = Arc::new(SerialLink::start(
            &controller.name,
            port,
            &controller.board,
            reporter(&controller.name, listener),
            alive,
        )?);
        Ok(Self {
            pins: link.clone(),
            link: Some(link),
        })
    }
}

impl Hardware {
    /// Starts connecting to the microcontrollers. No pin is touched until it is claimed.
    pub fn open(
        wiring: Wiring,
        sim_file: PathBuf,
        listener: Arc<dyn HardwareListener>,
    ) -> io::Result<Self> {
        let sim = wiring
            .is_simulated()
            .then(|| Arc::new(SimBoard::open(sim_file)));
        let pins: Arc<dyn Pins> = match &sim {
            Some(sim) => sim.clone(),
            None => Arc::new(LinuxPins::new(
                wiring.driver,
                reporter("", &listener),
                liveness(&listener),
            )),
        };
        let mut opened = vec![OpenController { pins, link: None }];
        for (_, controller) in wiring.peripherals() {
            opened.push(OpenController::link_to(controller, &listener)?);
        }
        Ok(Self {
            wiring: wiring.into(),
            opened,
            samplers: Mutex::default(),
            sim,
            listener,
        })
    }

    /// The hardware for a reloaded wiring. Controllers that both wirings have stay open. Call [`Self::retire`] first.
    /// It does not block.
    pub fn reopen_for(&self, wiring: Wiring) -> io::Result<Self> {
        let open = |controller| match self
            .wiring
            .index_of(controller)
            .and_then(|index| self.opened.get(index))
        {
            Some(open) => Ok(open.clone()),
            None => OpenController::link_to(controller, &self.listener),
        };
        let opened = wiring
            .controllers
            .iter()
            .map(open)
            .collect::<io::Result<_>>()?;
        Ok(Self {
            wiring: wiring.into(),
            opened,
            samplers: Mutex::default(),
            sim: self.sim.clone(),
            listener: self.listener.clone(),
        })
    }

    /// Stops the sensors, and lets go of the microcontrollers that `next` does not keep.
    pub fn retire(&self, next: &Wiring) {
        lock(&self.samplers).clear();
        for (controller, open) in self.wiring.controllers.iter().zip(&self.opened) {
            if next.index_of(controller).is_none() {
                open.pins.release();
            }
        }
    }

    /// Takes a device's pin, with an output at its safe level. It may wait for a microcontroller that is connected.
    pub fn claim(&self, device: &Device) -> io::Result<()> {
        self.setup(device).map_or(Ok(()), |setup| {
            self.pins(self.controller_of(device))?.claim(setup.clone())
        })
    }

    /// Starts a sampler for each controller, which reads its sensors at their intervals.
    pub fn start_sensors(&self) -> io::Result<()> {
        for (index, (controller, open)) in
            self.wiring.controllers.iter().zip(&self.opened).enumerate()
        {
            let wired = self
                .wiring
                .wired()
                .filter(|(_, wire)| wire.controller == index);
            let sensors = wired.filter_map(|(device, wire)| match &wire.connection {
                WireConnection::Sensor(sensor) if !controller.simulated => {
                    Some((device.id.clone(), (**sensor).clone()))
                }
                _ => None,
            });
            let listener = self.listener.clone();
            let report = Box::new(move |device: &str, sample| listener.sample(device, sample));
            let sampler = Sampler::start(open.pins.clone(), sensors.collect(), report)?;
            lock(&self.samplers).push(sampler);
        }
        Ok(())
    }

    /// The index of the controller that `device` is wired to.
    pub fn controller_of(&self, device: &Device) -> usize {
        self.wiring
            .wires
            .get(device.index)
            .map_or(LINUX_BOARD, |wire| wire.controller)
    }

    pub fn devices_at(&self, controller: usize) -> impl Iterator<Item = &Device> {
        self.wiring
            .devices
            .iter()
            .filter(move |device| self.controller_of(device) == controller)
    }

    pub fn pins(&self, controller: usize) -> io::Result<&dyn Pins> {
        self.opened
            .get(controller)
            .map(|open| &*open.pins)
            .ok_or(io::ErrorKind::NotFound.into())
    }

    fn link(&self, controller: usize) -> Option<&SerialLink> {
        self.opened.get(controller)?.link.as_deref()
    }

    fn setup(&self, device: &Device) -> Option<&PinSetup> {
        self.wiring.wires.get(device.index)?.setup()
    }

    /// As [`Pins::drive`], and so it returns at once.
    pub fn drive(&self, device: &Device, level: u8, ends_in: Option<Duration>) -> io::Result<()> {
        self.setup(device).map_or(Ok(()), |setup| {
            self.pins(self.controller_of(device))?
                .drive(&setup.pin.name, level, ends_in)
        })
    }

    /// As [`Pins::confirm`], and so it may wait.
    pub fn confirm(&self, device: &Device) -> io::Result<()> {
        self.setup(device).map_or(Ok(()), |setup| {
            self.pins(self.controller_of(device))?
                .confirm(&setup.pin.name)
        })
    }

    pub fn is_confirmed(&self, device: &Device) -> bool {
        self.setup(device).is_none_or(|setup| {
            self.pins(self.controller_of(device))
                .is_ok_and(|pins| pins.is_confirmed(&setup.pin.name))
        })
    }

    /// The simulated board, if `device` is on it.
    pub fn simulator(&self, device: &Device) -> Option<&SimBoard> {
        let is_elsewhere = device.is_virtual()
            || self.wiring.remote(device).is_some()
            || self.wiring.is_forecast(device);
        self.sim
            .as_deref()
            .filter(|_| self.controller_of(device) == LINUX_BOARD && !is_elsewhere)
    }

    /// The state of a microcontroller's link. `None` for the Linux board.
    pub fn status(&self, controller: usize) -> Option<LinkStatus> {
        self.link(controller).map(SerialLink::status)
    }

    /// Waits for a microcontroller that is connecting, after the start or an upload, until it works or has failed.
    pub fn await_controller(&self, controller: usize) {
        if let Some(link) = self.link(controller) {
            link.wait_until_settled(CONNECTING);
        }
    }

    /// Has a controller's sensors read now, if their ids are `wanted`. It does not block.
    pub fn refresh(
        &self,
        controller: usize,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Option<PendingSamples> {
        Some(lock(&self.samplers).get(controller)?.refresh(wanted))
    }

    /// Makes a microcontroller's outputs safe, and gives `work` its port.
    pub fn lend_port<T>(&self, controller: usize, work: impl FnOnce(&Path) -> T) -> io::Result<T> {
        self.link(controller)
            .ok_or(io::ErrorKind::NotFound)?
            .lend_port(work)
    }

    /// Drives every output safe, and lets go for good. It needs no lock of the gate's, so a panic hook can call it.
    pub fn release(&self) {
        if let Ok(mut samplers) = self.samplers.try_lock() {
            samplers.clear();
        }
        self.opened.iter().for_each(|open| open.pins.release());
    }

    pub fn save_simulated_inputs(&self) -> io::Result<()> {
        self.sim.as_deref().map_or(Ok(()), SimBoard::save)
    }
}

#[cfg(test)]
impl Hardware {
    /// With `pins` in place of the Linux board's.
    pub fn faked(self, pins: Arc<dyn Pins>) -> Self {
        Self {
            opened: vec![OpenController { pins, link: None }],
            ..self
        }
    }
}
