//! Watching inputs. One thread sleeps until any has an edge, and it exists only while there are inputs.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use gpiocdev::Request;
use gpiocdev::line::EdgeKind;
use rustix::buffer::spare_capacity;
use rustix::event::{Timespec, epoll};
use rustix::fs::inotify;

use super::chips::{self, ChipLine};
use super::debounce::Debounce;
use super::{GpioDriver, lock_briefly, pi, select};
use crate::base::access::explain_epoll;
use crate::base::bell::Doorbell;
use crate::base::sync::{lock, spawn};
use crate::hardware::pins::{Bias, PinReport, PinReporter, PinSetup};

/// How often a line that has no interrupt is read.
const SAMPLING: Duration = Duration::from_millis(20);
/// Keys in the epoll set that are no input's.
const BELL: u64 = 0;
const REMOVALS: u64 = u64::MAX;

struct Input {
    /// Its key in the epoll set. Never used twice, so that a stale event cannot make us wait on a quiet line.
    key: u64,
    name: String,
    active_low: bool,
    request: Request,
    /// With rppal, the request only brings the edges.
    register: Option<rppal::gpio::InputPin>,
    has_edges: bool,
    debounce: Debounce,
}

/// What the thread sleeps on. With epoll, unlike poll, a line can be closed meanwhile.
struct Waiter {
    epoll: OwnedFd,
    bell: Doorbell,
    /// Tells when a device leaves /dev. Older kernels unplug a chip without waking those who wait on its lines.
    removals: Option<OwnedFd>,
}

#[derive(Default)]
struct State {
    inputs: Vec<Input>,
    last_key: u64,
    /// Present while the thread runs.
    waiter: Option<Arc<Waiter>>,
}

/// The Linux board's claimed inputs, and the thread that reports their changes.
pub struct InputWatcher {
    state: Arc<Mutex<State>>,
    reporter: PinReporter,
}

impl InputWatcher {
    pub fn new(reporter: PinReporter) -> Self {
        Self {
            state: Arc::default(),
            reporter,
        }
    }

    pub fn add(
        &self,
        setup: &PinSetup,
        bias: Bias,
        period: Duration,
        driver: GpioDriver,
    ) -> io::Result<()> {
        let line = ChipLine::find(&setup.pin)?;
        let register = pi::drives(driver, &line)?
            .then(|| pi::input(&line, bias))
            .transpose()?;
        let (request, has_edges) = line.input(register.is_none().then_some(bias))?;
        select::run(setup.pin.select_gpio.as_deref())?;
        let name = setup.pin.name.clone();
        if !has_edges {
            log::info!(
                "{name} has no interrupt, so it is read every {} ms",
                SAMPLING.as_millis()
            );
        }
        let debounce = Debounce::new(period, Instant::now());

        let mut state = lock(&self.state);
        let waiter = match &state.waiter {
            Some(waiter) => waiter.clone(),
            None => state.waiter.insert(self.start()?).clone(),
        };
        // The thread looks once we give the lock back. If we fail below, that is when it ends.
        waiter.bell.ring();
        state.last_key += 1;
        let key = state.last_key;
        if has_edges {
            epoll::add(
                &waiter.epoll,
                &request,
                epoll::EventData::new_u64(key),
                epoll::EventFlags::IN,
            )?;
        }
        state.inputs.push(Input {
            key,
            name,
            active_low: setup.active_low,
            request,
            register,
            has_edges,
            debounce,
        });
        Ok(())
    }

    fn start(&self) -> io::Result<Arc<Waiter>> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)
            .map_err(|errno| explain_epoll(errno.into()))?;
        let bell = Doorbell::new()?;
        epoll::add(
            &epoll,
            &bell,
            epoll::EventData::new_u64(BELL),
            epoll::EventFlags::IN | epoll::EventFlags::ET,
        )?;
        let removals = watch_removals(&epoll).inspect_err(|error| {
            log::warn!("an unplugged GPIO chip may go unnoticed, as inotify failed: {error}")
        });
        let waiter = Arc::new(Waiter {
            epoll,
            bell,
            removals: removals.ok(),
        });
        let (state, ours, reporter) = (self.state.clone(), waiter.clone(), self.reporter.clone());
        spawn("inputs", move || watch(&state, &ours, &reporter))?;
        Ok(waiter)
    }

    pub fn remove(&self, name: &str) {
        lock(&self.state).retain(|input| input.name != name);
    }

    pub fn clear(&self) {
        if let Some(mut state) = lock_briefly(&self.state) {
            state.retain(|_| false);
        }
    }

    /// `None` if the pin is not one of the inputs.
    pub fn is_high(&self, name: &str) -> Option<io::Result<bool>> {
        lock(&self.state)
            .inputs
            .iter()
            .find(|input| input.name == name)
            .map(Input::is_high)
    }
}

impl State {
    fn retain(&mut self, keep: impl FnMut(&Input) -> bool) {
        self.inputs.retain(keep);
        if let Some(waiter) = self.waiter.as_ref().filter(|_| self.inputs.is_empty()) {
            waiter.bell.ring();
        }
    }
}

impl Input {
    fn is_high(&self) -> io::Result<bool> {
        self.register
            .as_ref()
            .map_or_else(|| chips::is_high(&self.request), |pin| Ok(pin.is_high()))
    }

    /// Takes one edge if there is one, else reads the line if that is due.
    fn step(&mut self, has_edge: bool, waiter: &Waiter, now: Instant) -> Option<PinReport> {
        let news = match has_edge.then(|| self.request.read_edge_event()) {
            Some(Ok(edge)) => self.debounce.edge(edge.kind == EdgeKind::Rising, now),
            Some(Err(_)) => {
                // The chip was unplugged, and its descriptor would wake us for ever.
                let _ = epoll::delete(&waiter.epoll, &self.request);
                self.has_edges = false;
                self.debounce.sample(None, now)
            }
            None if self.debounce.due.is_some_and(|due| due <= now) => {
                let level = self.is_high().ok();
                let news = self.debounce.sample(level, now);
                if !self.has_edges && level.is_some() {
                    self.debounce.due = Some(now + SAMPLING);
                }
                news
            }
            None => None,
        };
        news.map(|level| PinReport::Input {
            pin: self.name.clone(),
            on: level.map(|high| high != self.active_low),
        })
    }
}

fn watch_removals(epoll: &OwnedFd) -> io::Result<OwnedFd> {
    let removals = inotify::init(inotify::CreateFlags::CLOEXEC | inotify::CreateFlags::NONBLOCK)?;
    inotify::add_watch(&removals, "/dev", inotify::WatchFlags::DELETE)?;
    epoll::add(
        epoll,
        &removals,
        epoll::EventData::new_u64(REMOVALS),
        epoll::EventFlags::IN,
    )?;
    Ok(removals)
}

fn watch(state: &Mutex<State>, waiter: &Waiter, reporter: &PinReporter) {
    let mut ready: Vec<epoll::Event> = Vec::with_capacity(64);
    loop {
        let mut state = lock(state);
        if state.inputs.is_empty() {
            state.waiter = None;
            return;
        }
        let now = Instant::now();
        let mut reports = Vec::new();
        let is_ready = |key| ready.iter().any(|event| { event.data }.u64() == key);
        if let Some(removals) = waiter.removals.as_ref().filter(|_| is_ready(REMOVALS)) {
            // It does not matter which device has gone: reading each line tells whether it is still there.
            let _ = rustix::io::read(removals, &mut [0; 1024]);
            state
                .inputs
                .iter_mut()
                .for_each(|input| input.debounce.due = Some(now));
        }
        for input in &mut state.inputs {
            reports.extend(input.step(is_ready(input.key), waiter, now));
        }
        let due = state
            .inputs
            .iter()
            .filter_map(|input| input.debounce.due)
            .min();
        // The reporter takes the gate's lock, and the gate may be claiming a pin.
        drop(state);
        reports.into_iter().for_each(|report| reporter(report));

        let sleep = due
            .and_then(|due| Timespec::try_from(due.saturating_duration_since(Instant::now())).ok());
        ready.clear();
        // With descriptors of our own it fails only for a signal, and then we go round again.
        let _ = epoll::wait(&waiter.epoll, spare_capacity(&mut ready), sleep.as_ref());
    }
}
