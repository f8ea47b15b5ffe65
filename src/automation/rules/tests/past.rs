//! Conditions on the recent past, across restarts and power cuts.

use super::*;
use crate::base::clock::Timestamp;
use crate::devices::condition::{Day, Evaluation, Truth};
use crate::messages::Words;
use crate::messages::read_back::read_back;

const GARDEN: &str = "
pump = { kind = 'switch' }
lamp = { kind = 'switch' }
fan = { kind = 'level' }
rain = { kind = 'input' }
gauge = { kind = 'sensor', unit = 'mm' }
soil = { kind = 'sensor', unit = '%' }";
/// A midnight in UTC.
const MIDNIGHT: i64 = 1_830_297_600;

/// A bench with a calendar, whose power can be cut.
struct Garden {
    bench: RuleBench,
    boot_time: i64,
}

impl Garden {
    /// It starts at 06:00.
    fn new(devices: &str, rules: &[&str]) -> Self {
        let mut garden = Self {
            bench: RuleBench::with(devices, rules),
            boot_time: MIDNIGHT + 6 * 3600,
        };
        garden.tell_the_time();
        garden
    }

    fn unix(&self) -> i64 {
        self.boot_time + self.bench.simulation.now.since(Moment::BOOT).as_secs() as i64
    }

    fn tell_the_time(&mut self) -> &mut RuleBench {
        let unix = self.unix();
        self.bench
            .simulation
            .set_calendar(unix, Day::at(unix, 0, None));
        &mut self.bench
    }

    fn pass(&mut self, time: &str) -> &mut RuleBench {
        for _ in 0..span(time).as_secs() / 60 {
            self.bench.pass("1m");
            self.tell_the_time();
        }
        &mut self.bench
    }

    /// The machine boots anew after `time`, with what was on its disk, and does not know the time yet.
    fn cut_the_power(&mut self, time: &str) -> &mut RuleBench {
        self.boot_time = self.unix() + span(time).as_secs() as i64;
        let simulation = &mut self.bench.simulation;
        let on_disk = serde_json::to_string(&simulation.ledger.saved_state(simulation.now));
        let mut saved: SavedState = serde_json::from_str(&on_disk.unwrap()).unwrap();
        let written = serde_json::json!({"boot": "earlier", "at": simulation.now, "unix": 0});
        saved.carry(&serde_json::from_value::<Timestamp>(written).unwrap());
        let devices = simulation.devices.clone();
        let inputs = simulation.inputs.clone();
        let ledger = Ledger::new(devices.clone(), &saved, Moment::BOOT);
        *simulation = Simulation::new(devices, ledger, Moment::BOOT);
        simulation.inputs = inputs;
        simulation.run();
        self.bench.sense_all();
        self.bench.load();
        &mut self.bench
    }

    fn saved(&self) -> SavedState {
        let simulation = &self.bench.simulation;
        simulation.ledger.saved_state(simulation.now)
    }
}

fn read(text: &str) -> Result<Rule, String> {
    Rule::parse(text, &Devices::from_toml(GARDEN), None).map_err(|error| error.to_string())
}

#[test]
fn the_past_is_read_back() {
    for (text, words) in [
        ("rain was on within 24h", "rain has been on in the last 1d"),
        (
            "rain was not on in the last hour",
            "rain has not been on in the last 1h",
        ),
        ("rain has been off today", "rain has been off today"),
        ("pump ran today", "pump has been on today"),
        (
            "not pump ran within 2 hours",
            "pump has not been on in the last 2h",
        ),
        ("pump has not run today", "pump has not been on today"),
        (
            "fan hasn't run for 3 days",
            "fan has not been on in the last 3d",
        ),
        ("fan was on today", "fan has been on today"),
        (
            "gauge > 2 within 12h",
            "gauge has been above 2 mm in the last 12h",
        ),
        (
            "soil was at most 30% today",
            "soil has been at most 30% today",
        ),
        (
            "lamp did not run today",
            "lamp has not been on today (not counting now)",
        ),
        ("rain has been on for 5m", "rain is on for 5m"),
    ] {
        let rule = read(&format!("when {text} then lamp on")).unwrap();
        let said = read_back(&rule, &Devices::from_toml(GARDEN));
        assert!(said.starts_with(&format!("While {words}:")), "{said}");
    }
    for (text, wanted) in [
        ("pump ran", "like \"today\" or \"within 2h\""),
        ("pump ran within 2", "has no unit"),
        ("pump ran today for 5m", "max_per_day"),
        ("soil ran today", "soil does not run"),
        ("gauge > 2 until 1 within 1h", "leave out \"until\""),
        ("rain turns on within 1h", "was open within 1h"),
    ] {
        let error = read(&format!("when {text} then lamp on")).unwrap_err();
        assert!(error.contains(wanted), "{text}: {error}");
    }
}

#[test]
fn a_window_wakes_once_when_it_runs_out() {
    for (rule, wet, dry) in [
        (
            "when rain was on within 2h then lamp on",
            "rain on",
            "rain off",
        ),
        (
            "when gauge > 2 within 2h then lamp on",
            "gauge 2.1",
            "gauge 2",
        ),
    ] {
        let mut bench = RuleBench::with(GARDEN, &[rule]);
        bench.set(dry).shows("lamp off");
        bench.set(wet).pass("5h").shows("lamp on").set(dry);
        let simulation = &bench.simulation;
        assert_eq!(
            simulation.engine.next_wake(),
            Some(simulation.now + span("2h"))
        );
        assert_eq!(simulation.ledger.next_deadline(simulation.now), None);
        bench.pass("1h").crash().pass("59m").shows("lamp on");
        bench.pass("1m").shows("lamp off");
        assert_eq!(bench.simulation.engine.next_wake(), None);
    }
}

#[test]
fn a_dead_sensor_never_says_that_it_did_not_rain() {
    let mut bench = RuleBench::with(GARDEN, &["when rain was on within 1h then pump off"]);
    bench.set("rain off").set("pump on").shows("pump on");
    bench.set("rain unknown").shows("pump off");
    bench.set("rain on").set("rain off").pass("59m");
    bench.set("pump on").shows("pump off");
    bench.pass("1m").set("pump on").shows("pump on");
}

#[test]
fn a_pump_runs_its_whole_time_once_a_day_whatever_cuts_it_short() {
    for rule in [
        "when soil < 30 and pump has not run today then pump on for 10m",
        "when soil < 30 then pump on for 10m unless pump ran today",
    ] {
        let mut garden = Garden::new(GARDEN, &[rule]);
        garden.bench.set("soil 20");
        garden.pass("9m").shows("pump on");
        assert_eq!(garden.pass("17h").runs("pump"), 1, "{rule}");
        garden.pass("52m").shows("pump on");

        garden.cut_the_power("3h").pass("1m").shows("pump off");
        assert_eq!(garden.pass("1h").crash().runs("pump"), 0, "{rule}");
        assert_eq!(garden.pass("1h").runs("pump"), 0, "{rule}");

        garden.cut_the_power("1d");
        garden.pass("2m").shows("pump on");
        // The run that this cuts short was on the day before the power returns.
        garden.cut_the_power("1d");
        garden.pass("1m").shows("pump on");
    }
}

#[test]
fn a_power_cut_counts_towards_a_window_once_the_clock_is_trusted() {
    let mut garden = Garden::new(GARDEN, &["when rain was on within 24h then lamp on"]);
    garden.bench.set("rain on").set("rain off");
    garden.pass("1h");
    garden.cut_the_power("22h").pass("30m").shows("lamp on");
    assert!(
        garden
            .bench
            .simulation
            .ledger
            .past()
            .undated_until
            .is_some()
    );
    garden.bench.crash();
    garden.pass("29m").shows("lamp on");
    garden.pass("2m").shows("lamp off");
}

#[test]
fn an_output_can_be_guarded_by_its_own_past() {
    let doser = "doser = { kind = 'switch', only_while = 'not doser ran within 6h' }";
    let mut garden = Garden::new(&format!("{GARDEN}\n{doser}"), &[]);
    garden.bench.set("doser on 5m").pass("4m").shows("doser on");
    garden.pass("61m");
    let simulation = &garden.cut_the_power("1m").simulation;
    let doser = simulation.devices.find("doser").unwrap();
    let order = Order::new(
        doser.parse_setting("on").unwrap(),
        None,
        simulation.now,
        OrderSource::Person,
    );
    let refusal = simulation
        .ledger
        .preview(doser, &order, simulation.now)
        .unwrap_err()
        .words();
    assert!(refusal.contains("doser was last on 1h ago"), "{refusal}");
    garden.pass("5h").set("doser on").shows("doser on");
}

#[test]
fn a_new_rule_knows_of_an_earlier_run_though_that_was_not_saved() {
    let mut garden = Garden::new(GARDEN, &[]);
    garden
        .bench
        .set("pump on 1m")
        .set("rain on")
        .set("rain off");
    garden.pass("3h");
    assert_eq!(garden.saved(), SavedState::default());
    garden
        .bench
        .rules
        .push("when pump ran today then lamp on".into());
    garden.bench.load();
    garden.tell_the_time().shows("lamp on");
    assert_eq!(garden.saved().past.len(), 1);
    garden.bench.rules.clear();
    garden.bench.load();
    garden.pass("1d");
    assert!(garden.saved().past.is_empty());
}

#[test]
fn a_busy_input_is_not_saved_at_every_change() {
    let rule = "when rain turns on and rain was not on within 10m then notify 'first'";
    let mut garden = Garden::new(GARDEN, &[rule]);
    garden.bench.set("rain off");
    let mut states = Vec::new();
    for reading in ["rain on", "rain off"].repeat(50) {
        garden.bench.set(reading).pass("5s");
        states.push(garden.saved());
    }
    states.dedup();
    assert_eq!((states.len(), garden.bench.told("first")), (3, 1));
    garden.bench.pass("9m").crash().pass("1m").set("rain on");
    assert_eq!(garden.bench.told("first"), 2);
}

/// The model is a plain note of when the rain and the pump were last on. Power cuts come while both are off, since
/// nobody can know how long the rain went on otherwise.
#[test]
fn the_record_agrees_with_a_plain_model_through_random_days() {
    let questions = [
        "rain was on within 3h",
        "pump ran within 3h",
        "rain was on today",
        "pump ran today",
    ];
    let rules = questions.map(|question| format!("when {question} then fan 10"));
    let mut answers = [0; 2];
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut garden = Garden::new(GARDEN, &rules.each_ref().map(String::as_str));
        garden.bench.set("rain off");
        let mut last_on = [None::<i64>; 2];
        for _ in 0..60 {
            let minutes = format!("{}m", random.u32(1..200));
            match random.usize(..7) {
                which @ 0..2 => {
                    let id = ["rain", "pump"][which];
                    garden.bench.set(&format!("{id} on"));
                    garden.pass(&minutes).set(&format!("{id} off"));
                    last_on[which] = Some(garden.unix());
                }
                2 => _ = garden.bench.crash(),
                3 => _ = garden.cut_the_power(&minutes),
                _ => _ = garden.pass(&minutes),
            }
            garden.pass("2m");
            let (unix, simulation) = (garden.unix(), &garden.bench.simulation);
            for (index, rule) in rules.iter().enumerate() {
                let start = if index < 2 {
                    unix - 3 * 3600
                } else {
                    unix - unix % 86_400
                };
                let last = last_on[index % 2];
                // Each power cut is dated to within a few seconds.
                if last.is_some_and(|last| last.abs_diff(start) < 60) {
                    continue;
                }
                let truth = Evaluation {
                    values: &[Some(false.into()); 6],
                    day: Some(Day::at(unix, 0, None)),
                    past: &simulation.ledger.past(),
                    now: simulation.now,
                    cells: &mut Vec::new(),
                    next_cell: 0,
                    wake: None,
                }
                .judge(&read(rule).unwrap().when);
                let expected = last > Some(start);
                assert_eq!(truth, Truth::from(expected), "seed {seed}: {rule}");
                answers[usize::from(expected)] += 1;
            }
        }
    }
    assert!(answers.iter().all(|count| *count > 500), "{answers:?}");
}
