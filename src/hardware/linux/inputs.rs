//! Watching inputs and counters. One thread sleeps until any has an edge, and it exists only while there are some.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use gpiocdev::Request;
use gpiocdev::line::{EdgeDetection, EdgeKind};
use rustix::buffer::spare_capacity;
use rustix::event::{Timespec, epoll};
use rustix::fs::inotify;

use super::chips::{self, ChipLine};
use super::counter::LineCounter;
use super::debounce::Debounce;
use super::{GpioDriver, lock_briefly, pi, select};
use crate::base::access::explain_epoll;
use crate::base::bell::Doorbell;
use crate::base::sync::{lock, spawn};
use crate::hardware::pins::{Bias, PinMode, PinReport, PinReporter, PinSetup};

/// How often a line that has no interrupt is read.
const SAMPLING: Duration = Duration::from_millis(20);
/// Keys in the epoll set that are no input's.
const BELL: u64 = 0;
const REMOVALS: u64 = u64::MAX;

struct Input {
    /// Its key in the epoll set. Never used twice, so that a stale event cannot make us wait on a quiet line.
    key: u64,
    setup: PinSetup,
    request: Request,
    /// With rppal, the request only brings the edges.
    register: Option<rppal::gpio::InputPin>,
    has_edges: bool,
    purpose: Purpose,
}

/// What a line's edges are watched for.
enum Purpose {
    Level(Debounce),
    Pulses(LineCounter),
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
        let bias = register.is_none().then_some(bias);
        let (request, has_edges, purpose) = if let PinMode::Counter { .. } = setup.mode {
            let (request, counter) = LineCounter::open(&line, bias, setup.active_low, period)?;
            (request, true, Purpose::Pulses(counter))
        } else {
            let (request, has_edges) = line.input(bias, EdgeDetection::BothEdges, 0)?;
            (
                request,
                has_edges,
                Purpose::Level(Debounce::new(period, Instant::now())),
            )
        };
        select::run(setup.pin.select_gpio.as_deref())?;
        let name = &setup.pin.name;
        if !has_edges {
            log::info!(
                "{name} has no interrupt, so it is read every {} ms",
                SAMPLING.as_millis()
            );
        }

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
            setup: setup.clone(),
            request,
            register,
            has_edges,
            purpose,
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

    /// Whether the pin already counts with this setup. It then goes on, since giving up its line would lose pulses.
    pub fn keep_counter(&self, setup: &PinSetup) -> bool {
        let mut state = lock(&self.state);
        let same = state
            .inputs
            .iter_mut()
            .find(|input| input.setup == *setup && input.has_edges);
        let Some(Input {
            purpose: Purpose::Pulses(counter),
            ..
        }) = same
        else {
            return false;
        };
        counter.tally.begin_again();
        if let Some(waiter) = &state.waiter {
            waiter.bell.ring();
        }
        true
    }

    pub fn remove(&self, name: &str) {
        lock(&self.state).retain(|input| input.setup.pin.name != name);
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
            .find(|input| input.setup.pin.name == name)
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
        read_level(self.register.as_ref(), &self.request)
    }

    /// When it must be looked at, if no edge comes first.
    fn due(&self) -> Option<Instant> {
        match &self.purpose {
            Purpose::Level(debounce) => debounce.due,
            Purpose::Pulses(counter) => counter.tally.due().filter(|_| self.has_edges),
        }
    }

    /// For a line whose chip was unplugged. Its descriptor would wake us for ever.
    fn stop_watching(&mut self, waiter: &Waiter) {
        let _ = epoll::delete(&waiter.epoll, &self.request);
        self.has_edges = false;
    }

    /// For an input, takes one edge if there is one, else reads the line if that is due.
    fn follow_level(
        &mut self,
        has_edge: bool,
        may_be_gone: bool,
        waiter: &Waiter,
        now: Instant,
    ) -> Option<PinReport> {
        let Purpose::Level(debounce) = &mut self.purpose else {
            return None;
        };
        let news = match has_edge.then(|| self.request.read_edge_event()) {
            Some(Ok(edge)) => debounce.edge(edge.kind == EdgeKind::Rising, now),
            Some(Err(_)) => {
                let news = debounce.sample(None, now);
                self.stop_watching(waiter);
                news
            }
            None if may_be_gone || debounce.due.is_some_and(|due| due <= now) => {
                let level = read_level(self.register.as_ref(), &self.request).ok();
                let news = debounce.sample(level, now);
                if !self.has_edges && level.is_some() {
                    debounce.due = Some(now + SAMPLING);
                }
                news
            }
            None => None,
        };
        news.map(|level| PinReport::Input {
            pin: self.setup.pin.name.clone(),
            on: level.map(|high| high != self.setup.active_low),
        })
    }

    /// For a counter, takes the edges that are waiting, and returns what the gate must be told.
    fn count(
        &mut self,
        may_be_gone: bool,
        waiter: &Waiter,
        now: Instant,
    ) -> Vec<Result<u32, String>> {
        let (Purpose::Pulses(counter), true) = (&mut self.purpose, self.has_edges) else {
            return Vec::new();
        };
        let was_listening = counter.tally.needs_each_edge();
        let is_gone = may_be_gone && chips::is_high(&self.request).is_err();
        if is_gone
            || counter
                .take_edges(&self.setup.pin.name, &self.request, now)
                .is_err()
        {
            self.stop_watching(waiter);
            return vec![Err(
                "its GPIO chip has gone; plug it in again, and run `pinward reload`".into(),
            )];
        }
        let news = counter.tally.news(now);
        // A fast meter then wakes the thread ten times a second, and not at each pulse.
        if counter.tally.needs_each_edge() != was_listening {
            let events = if was_listening {
                epoll::EventFlags::empty()
            } else {
                epoll::EventFlags::IN
            };
            let _ = epoll::modify(
                &waiter.epoll,
                &self.request,
                epoll::EventData::new_u64(self.key),
                events,
            );
        }
        news
    }
}

fn read_level(register: Option<&rppal::gpio::InputPin>, request: &Request) -> io::Result<bool> {
    register.map_or_else(|| chips::is_high(request), |pin| Ok(pin.is_high()))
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
        let removals = waiter.removals.as_ref().filter(|_| is_ready(REMOVALS));
        if let Some(removals) = removals {
            // It does not matter which device has gone: reading each line tells whether it is still there.
            let _ = rustix::io::read(removals, &mut [0; 1024]);
        }
        let may_be_gone = removals.is_some();
        for input in &mut state.inputs {
            reports.extend(input.follow_level(is_ready(input.key), may_be_gone, waiter, now));
            for count in input.count(may_be_gone, waiter, now) {
                reports.push(PinReport::Pulses {
                    pin: input.setup.pin.name.clone(),
                    count,
                });
            }
        }
        let due = state.inputs.iter().filter_map(Input::due).min();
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
