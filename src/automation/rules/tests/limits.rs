//! Random rules, requests, holds, faults, reloads, renames, restores and crashes. What the gate promises is judged from
//! what was driven and from what the test itself did, and by nothing else.

mod judge;

use fastrand::Rng;

use super::*;
use crate::devices::{Grant, Value};
use judge::TestAction;

/// The fourth output and the last sensor get renamed, and the output stays on its pin.
const DEVICES: &str = "
a = { kind = 'switch', max_on = '8s', min_off = '5s', min_on = '2s', not_with = ['b'], on_start = 'on', only_while = 's > 20' }
b = { kind = 'level', max_on = '6s', min_off = '2s', dead_time = '3s', on_start = 'restore', max_per_day = '15s' }
c = { kind = 'switch', max_on = '20s', min_off = '9s', not_with = ['b'], estop = false, expect = 'i is on within 4s' }
PUMP = { kind = 'switch', max_on = '7s', on_start = 'on', max_per_day = '1m' }
s = { kind = 'sensor' }
i = { kind = 'input' }
TANK = { kind = 'sensor' }";
const PUMP: usize = 3;
const TANK: usize = 6;
/// These come after the random rules, and stay. A rename leaves them unreadable.
const PUMP_RULES: [&str; 2] = [
    "when tank < 10 then pump off",
    "when s > 50 then pump on for 5s, at most once every 5s",
];
const RANDOM_RULES: usize = 5;

fn pick(random: &mut Rng, options: &[&'static str]) -> &'static str {
    options[random.usize(..options.len())]
}

fn devices(pump: &str, tank: &str) -> Arc<Devices> {
    let mut devices = Devices::from_toml(&DEVICES.replace("PUMP", pump).replace("TANK", tank));
    devices.set_address(PUMP, Some("pin 17".into()));
    devices.into()
}

fn rule(random: &mut Rng) -> String {
    let states = [
        "s < 30",
        "s > 50 until 20",
        "s < 60 for 3s",
        "i is on",
        "i is off",
        "a is on",
        "b > 0",
        "c is off",
        "s > b + 10",
        "i was on within 5s",
        "not c ran within 10s",
    ];
    let first = if random.u8(..4) == 0 {
        pick(random, &["i turns on", "a turns off"])
    } else {
        pick(random, &states)
    };
    let mut optional = |words: &[&'static str], options: &[&'static str]| match random.u8(..3) {
        0 => format!(" {} {}", pick(random, words), pick(random, options)),
        _ => String::new(),
    };
    let (second, unless) = (
        optional(&["and", "or"], &states),
        optional(&["unless"], &states),
    );
    let (otherwise, cooldown) = (
        optional(&["else"], &["a on", "b 10", "c off"]),
        optional(&["cooldown"], &["1s", "15s"]),
    );
    let overridable = optional(&[","], &["overridable"]);
    let change = pick(
        random,
        &["a on", "a off", "b 30", "b on", "b off", "c on", "c off"],
    );
    let time = if random.bool() {
        format!(" for {}s", random.u8(1..30))
    } else {
        String::new()
    };
    format!("when {first}{second} then {change}{time}{otherwise}{unless}{cooldown}{overridable}")
}

struct Trial {
    bench: RuleBench,
    random: Rng,
    /// What the test did, each with the time and the length of the log just before.
    notes: Vec<(usize, Moment, TestAction)>,
    /// The random rules as they were at the start.
    backup: Vec<String>,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let backup: Vec<String> = (0..RANDOM_RULES).map(|_| rule(&mut random)).collect();
        let mut bench = RuleBench::with("", &[]);
        bench.rules = backup
            .iter()
            .cloned()
            .chain(PUMP_RULES.map(String::from))
            .collect();
        bench.simulation.devices = devices("pump", "tank");
        bench.simulation.inputs = vec![None; TANK + 1];
        bench.crash();
        Self {
            bench,
            random,
            notes: Vec::new(),
            backup,
        }
    }

    fn note(&mut self, note: TestAction) -> &mut RuleBench {
        self.notes.push((
            self.bench.simulation.log.len(),
            self.bench.simulation.now,
            note,
        ));
        &mut self.bench
    }

    fn sense(&mut self, index: usize, words: &[&'static str]) {
        let device = self.bench.simulation.devices[index].clone();
        let value: Option<Value> = device.parse_sample(pick(&mut self.random, words)).unwrap();
        self.note(TestAction::Sensed(index, value))
            .simulation
            .feed(&device, value);
    }

    fn order(&mut self, index: usize) {
        let (device, random) = (
            self.bench.simulation.devices[index].clone(),
            &mut self.random,
        );
        let setting = device
            .parse_setting(pick(random, &["on", "on", "on", "off"]))
            .unwrap();
        let length = random
            .bool()
            .then(|| span(pick(random, &["1ms", "1s", "3s", "7s", "25s", "1m"])));
        let source = [
            OrderSource::Person,
            OrderSource::Person,
            OrderSource::Model,
            OrderSource::Unattended,
        ][random.usize(..4)];
        let simulation = &mut self.bench.simulation;
        let mut order = Order::new(setting, length, simulation.now, source);
        if random.u8(..3) == 0 {
            order.overrides = simulation
                .ledger
                .rules_against(&device, &order, simulation.now)
                .into_iter()
                .map(|it| it.id)
                .collect();
        }
        if let Ok(grant) = simulation.ledger.order(&device, &order, simulation.now) {
            self.note(TestAction::Granted {
                index,
                grant,
                source,
                overrides: !order.overrides.is_empty(),
            });
        }
    }

    fn hold(&mut self, index: usize) {
        let (device, simulation) = (
            self.bench.simulation.devices[index].clone(),
            &mut self.bench.simulation,
        );
        if self.random.bool() {
            simulation.ledger.release(&device, simulation.now);
            self.note(TestAction::Released(index));
        } else {
            let grant: Grant =
                simulation
                    .ledger
                    .hold(&device, span("40s"), OrderSource::Person, simulation.now);
            self.note(TestAction::Granted {
                index,
                grant,
                source: OrderSource::Person,
                overrides: false,
            });
        }
    }

    fn rename(&mut self) {
        let (pump, tank) = [
            ("pump", "tank"),
            ("pump", "tank"),
            ("well", "tank"),
            ("pump", "barrel"),
        ][self.random.usize(..4)];
        self.note(TestAction::Disruption);
        self.note(TestAction::CanReadPumpRules(
            (pump, tank) == ("pump", "tank"),
        ));
        if self.random.bool() {
            self.bench.reload(devices(pump, tank));
        } else {
            self.bench.simulation.devices = devices(pump, tank);
            self.bench.crash();
        }
    }

    /// While a backup is put in place, the stored rules cannot be read.
    fn restore(&mut self) {
        let simulation = &mut self.note(TestAction::Disruption).simulation;
        let unread = SafetyRules {
            devices: simulation.devices.clone(),
            incomplete: Some("locked".into()),
            ..SafetyRules::default()
        };
        simulation.ledger.set_rules(unread, simulation.now);
        simulation.run();
        self.order(PUMP);
        self.bench.simulation.run();
        self.note(TestAction::Disruption);
        self.bench.rules[..RANDOM_RULES].clone_from_slice(&self.backup);
        self.bench.load();
    }

    /// A microcontroller that is cut off makes its pins safe by itself.
    fn unplug(&mut self, index: usize) {
        let simulation = &mut self.note(TestAction::Disruption).simulation;
        let output = simulation.devices[index].clone();
        simulation.ledger.lose(&output, simulation.now);
        simulation.log.push((
            simulation.now,
            SimulationEvent::Effect(index, Effect::Drive(0)),
        ));
        simulation.observe(&output, None);
        self.order(index);
        self.bench.simulation.run();
        self.bench.pass("2s");
        let simulation = &mut self.note(TestAction::Disruption).simulation;
        simulation.ledger.regain(&output, simulation.now);
        simulation.ledger.plan_starts(simulation.now);
    }

    fn disturb(&mut self) {
        let index = self.random.usize(..=PUMP);
        match self.random.u8(..40) {
            0 => _ = self.note(TestAction::Disruption).crash(),
            1 => _ = self.note(TestAction::Disruption).stop(true),
            2..7 => _ = self.bench.stop(false),
            7..18 => self.order(index),
            18..23 => self.sense(4, &["10", "29.9", "30.1", "55", "90", "unknown"]),
            23..27 => self.sense(5, &["on", "off", "on", "on", "unknown"]),
            27..30 => self.sense(TANK, &["50", "50", "50", "3", "unknown"]),
            30 => {
                self.bench.rules[self.random.usize(..RANDOM_RULES)] = rule(&mut self.random);
                self.bench.load();
            }
            // A write that fails leaves the pin as it was, until the ledger drives it safe.
            31 if self
                .bench
                .simulation
                .ledger
                .view(&self.bench.simulation.devices[index])
                .level
                == Some(0) =>
            {
                let simulation = &mut self.note(TestAction::Disruption).simulation;
                simulation
                    .ledger
                    .failed(&simulation.devices[index], simulation.now);
            }
            32 => self.unplug(index),
            33 | 34 => self.hold(index),
            35 => self.rename(),
            36 => self.restore(),
            37 => _ = self.note(TestAction::Disruption).everything_off(),
            // Most of a day goes by, with nothing for the rules to do.
            38 if self.random.u8(..3) == 0 => {
                self.sense(4, &["unknown"]);
                self.note(TestAction::Disruption)
                    .stop(true)
                    .pass("17h")
                    .stop(false);
            }
            _ => {}
        }
        self.bench.simulation.run();
        self.bench.pass(&format!("{}ms", self.random.u32(1..4000)));
    }
}

#[test]
fn no_output_ever_breaks_a_limit_a_guard_a_hold_or_a_receipt() {
    let seeds = std::env::var("SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
    let (mut tally, mut by_rules) = (judge::Tally::default(), 0);
    let first = std::env::var("FIRST_SEED").map_or(0, |seed| seed.parse().unwrap());
    for seed in first..first + seeds {
        let mut trial = Trial::new(seed);
        for _ in 0..300 {
            trial.disturb();
        }
        judge::judge(&trial.bench.simulation.log, &trial.notes, seed, &mut tally);
        by_rules += trial.bench.told("\"type\":\"rule\"");
        // With the rules gone, nothing of theirs is left running or waiting.
        trial.bench.rules.clear();
        trial.bench.load();
        trial.bench.pass("2h");
        assert_eq!(
            trial.bench.simulation.engine.next_wake(),
            None,
            "seed {seed}"
        );
    }
    // The trials must really have tried what is judged.
    let seeds = seeds as usize;
    let judge::Tally {
        runs,
        ended_by_guards,
        holds,
        timers,
    } = tally;
    assert!(
        runs > 20 * seeds && by_rules > 20 * seeds,
        "{runs} runs, {by_rules} orders by rules"
    );
    assert!(
        ended_by_guards.min(holds).min(timers) > 2 * seeds,
        "{ended_by_guards}, {holds}, {timers}"
    );
}
