//! The bench: one example's rules, routines and ledger, joined to a model of the world.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use crate::automation::routines::RoutineSettings;
use crate::automation::routines::simulation::SimulatedRuns;
use crate::automation::rules::simulation::{Simulation, SimulationEvent};
use crate::automation::rules::{EngineAction, LoadedRule, Rule};
use crate::base::clock::{Moment, Timestamp};
use crate::base::duration;
use crate::base::zone::Zone;
use crate::config::Document;
use crate::devices::condition::{Almanac, Day};
use crate::devices::{
    Device, DeviceKind, Devices, Effect, Ledger, Order, OrderSource, Refusal, SavedState, Value,
};
use crate::events::Event;
use crate::messages::ToJson;

/// Monday 3 May 2027, 00:00 in Berlin, as a Unix time. The sun rises there at about 05:30.
const START: i64 = 1_809_295_200;
/// The world takes the place of what these keys describe. The product tests check them with the real binary.
const WIRING_KEYS: [&str; 8] = [
    "pin",
    "bias",
    "debounce",
    "driver",
    "address",
    "interval",
    "range",
    "sim_value",
];
const DAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
pub const MINUTE: f64 = 60.0;
pub const HOUR: f64 = 3600.0;
pub const DAY: f64 = 86_400.0;

/// The seconds from the start of the week to a time like `Tue 06:30`.
pub fn at(time: &str) -> f64 {
    let day = DAYS.iter().position(|day| time.starts_with(day)).unwrap();
    let (_, clock) = time.split_once(' ').unwrap();
    let (hour, minute) = clock.split_once(':').unwrap();
    day as f64 * DAY + hour.parse::<f64>().unwrap() * HOUR + minute.parse::<f64>().unwrap() * MINUTE
}

fn show(time: f64) -> String {
    let (day, seconds) = (DAYS[(time / DAY) as usize % 7], (time % DAY) as u64);
    let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
    format!("{day} {hour:02}:{minute:02}:{second:02}")
}

#[track_caller]
pub fn assert_near(found: f64, wanted: f64, tolerance: f64) {
    assert!(
        (found - wanted).abs() <= tolerance,
        "{found} is not within {tolerance} of {wanted}"
    );
}

/// What an installation acts on.
pub trait World {
    /// Lets `seconds` pass. `is_on` tells whether the output with an id is on.
    fn pass(&mut self, seconds: f64, is_on: &dyn Fn(&str) -> bool);

    /// What each input and sensor reads now. A counter gives the pulses since it was last asked.
    fn read(&mut self) -> Vec<(&'static str, Value)>;

    /// The longest time in seconds that it can go unread.
    fn pace(&self, _is_on: &dyn Fn(&str) -> bool) -> u64 {
        60
    }
}

/// A time for which an output was on, in seconds of the week.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: f64,
    pub end: f64,
}

impl Span {
    pub fn length(self) -> f64 {
        self.end - self.start
    }
}

/// An example that is running. A test that fails prints all that has happened.
pub struct Week<W> {
    pub world: W,
    /// The id of a sensor that gives no value.
    pub dead: Option<&'static str>,
    routines: RoutineSettings,
    rules: Vec<(String, Arc<Rule>)>,
    simulation: Simulation,
    runs: SimulatedRuns,
    /// How much of the week had passed when the machine last booted.
    booted: Duration,
    /// The state on disk, and when it was written. As in the gate, only a change is written.
    disk: (SavedState, Moment),
    /// When each rule with a cooldown last fired, which is on disk too.
    firings: BTreeMap<String, f64>,
    /// For each output, every change of its level, with the time.
    levels: BTreeMap<String, Vec<(f64, u8)>>,
    /// The alerts that the test has not looked at yet.
    alerts: Vec<String>,
    diary: Vec<String>,
}

impl<W: World> Week<W> {
    pub fn new(example: &str, world: W) -> Self {
        let path = format!(
            "{}/examples/{example}/config.toml",
            env!("CARGO_MANIFEST_DIR")
        );
        let text = std::fs::read_to_string(path).unwrap();
        assert!(text.lines().count() < 80);
        let document = Document::parse(example, &text).unwrap();
        let root = document.root();
        let zone = root.parsed("timezone", Zone::named).unwrap();
        let almanac = Almanac::read(&root, zone.unwrap_or_else(Zone::utc)).unwrap();
        let section = root.section("devices").unwrap();
        let for_any_kind: fn(&DeviceKind) -> bool = |_| true;
        let mut devices =
            Devices::read(&section, &WIRING_KEYS.map(|key| (key, for_any_kind))).unwrap();
        devices.read_guards(&section, almanac.clone()).unwrap();
        let (devices, location) = (Arc::new(devices), almanac.location);
        let routines = RoutineSettings::read(&root, None, &devices, &json!({}), almanac).unwrap();
        let section = root.section("rules").unwrap();
        let mut rules = Vec::new();
        for name in section.keys() {
            let rule = Rule::parse(section.text(name).unwrap().unwrap(), &devices, location);
            rules.push((name.to_string(), Arc::new(rule.unwrap())));
        }
        let mut week = Self {
            world,
            dead: None,
            routines,
            rules,
            simulation: Simulation::new(devices, Ledger::default(), Moment::BOOT),
            runs: SimulatedRuns::default(),
            booted: Duration::ZERO,
            disk: (SavedState::default(), Moment::BOOT),
            firings: BTreeMap::new(),
            levels: BTreeMap::new(),
            alerts: Vec::new(),
            diary: Vec::new(),
        };
        week.boot(&SavedState::default());
        week
    }

    fn boot(&mut self, saved: &SavedState) {
        let (devices, now) = (self.simulation.devices.clone(), Moment::BOOT);
        let ledger = Ledger::new(devices.clone(), saved, now);
        self.simulation = Simulation::new(devices, ledger, now);
        self.runs = SimulatedRuns::default();
        let ago = |fired: &f64| now - Duration::from_secs_f64(self.now() - fired);
        let rules = self.rules.iter().map(|(id, rule)| LoadedRule {
            id: id.clone(),
            rule: rule.clone(),
            fired: self.firings.get(id).map(ago),
        });
        let rules = rules.collect();
        self.simulation.load(rules);
        self.simulation.ledger.want_starts(now);
        self.simulation.ledger.plan_starts(now);
        self.settle();
    }

    fn time_of(&self, moment: Moment) -> f64 {
        (self.booted + moment.since(Moment::BOOT)).as_secs_f64()
    }

    /// In seconds of the week.
    pub fn now(&self) -> f64 {
        self.time_of(self.simulation.now)
    }

    /// The sun's times on the day that `time` is in.
    pub fn day(&self, time: f64) -> Day {
        let almanac = self.simulation.devices.almanac.as_ref().unwrap();
        almanac.day(START + time as i64)
    }

    fn device(&self, id: &str) -> Device {
        self.simulation.devices.by_id(id).unwrap().clone()
    }

    /// Tells Pinward the time and what the world reads, and does all that follows.
    pub fn settle(&mut self) {
        let day = self.day(self.now());
        if self.runs.day.replace(day) != Some(day) {
            self.simulation.set_calendar(START + self.now() as i64, day);
        }
        let devices = self.simulation.devices.clone();
        for (id, read) in self.world.read() {
            let (device, simulation) = (devices.by_id(id).unwrap(), &mut self.simulation);
            let is_counter = device.kind.is_counted();
            let value = Some(if is_counter { Value::Number(0.0) } else { read });
            let value = value.filter(|_| self.dead != Some(id));
            if simulation.inputs[device.index] != value {
                simulation.feed(device, value);
            }
            if is_counter && value.is_some() {
                let pulses = read.number().unwrap();
                simulation.ledger.count(device, pulses, simulation.now);
            }
        }
        self.simulation.run();
        self.runs.run(&mut self.simulation);
        while !self.simulation.log.is_empty() {
            for (moment, event) in std::mem::take(&mut self.simulation.log) {
                self.follow(self.time_of(moment), event);
            }
        }
        let unexpected = self.runs.news().filter(|news| !news.is_expected());
        let unexpected: Vec<String> = unexpected.map(|news| format!("{news:?}")).collect();
        for news in unexpected {
            self.alert(self.now(), news);
        }
        self.runs.log.clear();
        let saved = self.simulation.ledger.saved_state(self.simulation.now);
        if saved != self.disk.0 {
            self.disk = (saved, self.simulation.now);
        }
    }

    /// Does the daemon's part for one entry of the simulation's log.
    fn follow(&mut self, time: f64, event: SimulationEvent) {
        match event {
            SimulationEvent::Effect(index, effect) => {
                let id = self.simulation.devices[index].id.clone();
                match effect {
                    Effect::Drive(level) => self.note_level(time, id, level),
                    Effect::Control(news) if !news.is_alert() => {}
                    Effect::Control(_)
                    | Effect::CutOff(_)
                    | Effect::Guarded(_)
                    | Effect::Dropped(_) => self.alert(time, format!("{id} {effect:?}")),
                    _ => {}
                }
            }
            SimulationEvent::EngineAction(EngineAction::Run { routine, .. }) => {
                let routine = self.routines.named(&routine);
                self.runs.start(&mut self.simulation, &routine, 1.0);
            }
            SimulationEvent::EngineAction(EngineAction::Remember { rule, fired }) => {
                match fired {
                    Some(fired) => self.firings.insert(rule, self.time_of(fired)),
                    None => self.firings.remove(&rule),
                };
            }
            SimulationEvent::EngineAction(EngineAction::Emit(event)) => {
                let text = event.to_json().to_string();
                match event {
                    Event::Alert { .. } => self.alert(time, text),
                    _ => self.diary.push(format!("{} {text}", show(time))),
                }
            }
            SimulationEvent::EngineAction(_) => {}
        }
    }

    fn note_level(&mut self, time: f64, id: String, level: u8) {
        if self.level(&id) != level {
            self.diary.push(format!("{} {id} {level}", show(time)));
            self.levels.entry(id).or_default().push((time, level));
        }
    }

    fn alert(&mut self, time: f64, text: String) {
        self.diary.push(format!("{} ALERT {text}", show(time)));
        self.alerts.push(text);
    }

    /// Goes on to the next thing that Pinward or the world has to do, and at most to `end`.
    fn step(&mut self, end: f64) {
        let (now, levels) = (self.simulation.now, &self.levels);
        let is_on = |id: &str| level_at(levels, id, f64::MAX) > 0;
        let next_minute = (self.now() / MINUTE).floor() * MINUTE + MINUTE;
        let longest = Duration::from_secs_f64(end.min(next_minute) - self.now()).clamp(
            Duration::from_micros(1),
            Duration::from_secs(self.world.pace(&is_on)),
        );
        let deadlines = [
            self.simulation.ledger.next_deadline(now),
            self.simulation.engine.next_wake(),
        ];
        let next = (deadlines.into_iter().flatten())
            .filter(|deadline| *deadline > now)
            .fold(now + longest, Moment::min);
        self.world.pass(next.since(now).as_secs_f64(), &is_on);
        self.runs.pass_until(&mut self.simulation, next);
        self.settle();
    }

    pub fn pass(&mut self, seconds: f64) -> &mut Self {
        let end = self.now() + seconds;
        self.settle();
        while self.now() < end {
            self.step(end);
        }
        self
    }

    #[track_caller]
    pub fn until(&mut self, time: &str) -> &mut Self {
        assert!(at(time) >= self.now(), "it is {}", show(self.now()));
        self.pass(at(time) - self.now())
    }

    /// Goes on until the output next comes on, which must be within a day.
    #[track_caller]
    pub fn until_on(&mut self, id: &str) -> &mut Self {
        let end = self.now() + DAY;
        for wanted in [false, true] {
            while (self.level(id) > 0) != wanted {
                assert!(self.now() < end, "{id} has not come on");
                self.step(end);
            }
        }
        self
    }

    /// Everything is off for this long, with no warning. Then the machine boots, with only what was on its disk.
    pub fn cut_power(&mut self, seconds: f64) -> &mut Self {
        let now = self.now();
        self.diary.push(format!("{} power cut", show(now)));
        for id in self.levels.keys().cloned().collect::<Vec<_>>() {
            self.note_level(now, id, 0);
        }
        let steps = (seconds / MINUTE).ceil();
        for _ in 0..steps as usize {
            self.world.pass(seconds / steps, &|_| false);
        }
        // Nothing has counted the pulses of that time.
        self.world.read();
        let (saved, written) = &self.disk;
        let unix = START + self.time_of(*written) as i64;
        let written = json!({"boot": "an earlier one", "at": written, "unix": unix});
        let mut saved: SavedState = serde_json::from_str(&json!(saved).to_string()).unwrap();
        saved.carry(&serde_json::from_value::<Timestamp>(written).unwrap());
        self.booted = Duration::from_secs((now + seconds).ceil() as u64);
        self.boot(&saved);
        self
    }

    /// A person's `set`.
    pub fn try_set(&mut self, id: &str, value: &str) -> Result<(), Refusal> {
        let (device, now) = (self.device(id), self.simulation.now);
        let setting = device.parse_setting(value).unwrap();
        let order = Order::new(setting, None, now, OrderSource::Person);
        let result = self.simulation.ledger.order(&device, &order, now);
        self.settle();
        result.map(drop)
    }

    #[track_caller]
    pub fn set(&mut self, id: &str, value: &str) -> &mut Self {
        self.try_set(id, value).unwrap();
        self
    }

    /// A person's `hold`.
    pub fn hold(&mut self, id: &str, length: &str) -> &mut Self {
        let (device, length) = (self.device(id), duration::parse(length).unwrap());
        let now = self.simulation.now;
        (self.simulation.ledger).hold(&device, length, OrderSource::Person, now);
        self.settle();
        self
    }

    /// The value of a device that the ledger works out.
    pub fn number(&self, id: &str) -> Option<f64> {
        self.simulation.value_of(&self.device(id))?.number()
    }

    pub fn level(&self, id: &str) -> u8 {
        level_at(&self.levels, id, f64::MAX)
    }

    pub fn level_at(&self, id: &str, time: f64) -> u8 {
        level_at(&self.levels, id, time)
    }

    /// The output's runs so far.
    pub fn spans(&self, id: &str) -> Vec<Span> {
        let mut spans: Vec<Span> = Vec::new();
        let mut was_on = false;
        for &(time, level) in self.levels.get(id).into_iter().flatten() {
            if level == 0 {
                spans.last_mut().unwrap().end = time;
            } else if !was_on {
                let end = self.now();
                spans.push(Span { start: time, end });
            }
            was_on = level > 0;
        }
        spans
    }

    /// Those of the output's runs that began on a day like `Tue`.
    pub fn spans_on(&self, day: &str, id: &str) -> Vec<Span> {
        let midnight = at(&format!("{day} 00:00"));
        let mut spans = self.spans(id);
        spans.retain(|span| (midnight..midnight + DAY).contains(&span.start));
        spans
    }

    /// Checks the alerts since the last check. Each of `parts` must be in one, and each must have one of `parts`.
    #[track_caller]
    pub fn has_alerted(&mut self, parts: &[&str]) -> &mut Self {
        let alerts = std::mem::take(&mut self.alerts);
        let is_raised = |part: &&str| alerts.iter().any(|alert| alert.contains(part));
        let is_expected = |alert: &String| parts.iter().any(|part| alert.contains(part));
        assert!(
            parts.iter().all(is_raised) && alerts.iter().all(is_expected),
            "expected {parts:?}, and had {alerts:#?}"
        );
        self
    }
}

fn level_at(levels: &BTreeMap<String, Vec<(f64, u8)>>, id: &str, time: f64) -> u8 {
    let mut changes = levels.get(id).into_iter().flatten();
    changes.rfind(|(at, _)| *at <= time).map_or(0, |it| it.1)
}

impl<W> Drop for Week<W> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.diary.join("\n"));
        }
    }
}
