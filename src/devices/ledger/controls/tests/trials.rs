//! Random orders, readings, holds, stops, faults, reloads and crashes on every kind at once. The promises are judged from
//! what was driven, and from what the test itself did.

use fastrand::Rng;

use super::*;

const DEVICES: &str = "
air = { kind = 'sensor', unit = '°C' }
calm = { kind = 'sensor', formula = 'air + 0' }
limit = { kind = 'number', min = 0, max = 40, initial = 30, unit = '°C' }
season = { kind = 'mode', options = ['summer', 'winter'], initial = 'winter' }
mat = { kind = 'switch', max_on = '40s', min_off = '3s', only_while = 'season is winter and calm < limit' }
fridge = { kind = 'switch', min_off = '9s', min_on = '4s' }
room = { kind = 'climate', sensor = 'calm', heat = 'mat', cool = 'fridge', initial = 20 CONTROL }
up.kind = 'switch'
down.kind = 'switch'
top.kind = 'input'
bottom.kind = 'input'
knob.kind = 'input'
beam.kind = 'input'
hatch = { kind = 'cover', open = 'up', close = 'down', open_stop = 'top', closed_stop = 'bottom', travel = '8s', dead_time = '1s', button = 'knob', obstruction = 'beam' }
meter = { kind = 'counter', unit = 'L' }
valve = { kind = 'switch', meter = 'meter', max_on = '30s', min_off = '1s', max_per_day = '150 L' }
doser = { kind = 'switch', flow = '1 ml/s', max_per_day = '40 ml' }
lamp = { kind = 'level', max_on = '25s', min_off = '2s' }";
const OUTPUTS: [&str; 7] = ["mat", "fridge", "up", "down", "valve", "doser", "lamp"];
const ORDERS: [&str; 30] = [
    "room 18",
    "room 25",
    "room off",
    "room on",
    "room 12 over 1m",
    "room autotune",
    "room hold for 20s",
    "mat on",
    "fridge on",
    "fridge off",
    "mat off for 5s",
    "hatch open",
    "hatch close",
    "hatch open",
    "hatch close",
    "hatch 40",
    "hatch stop",
    "hatch hold for 10s",
    "down on",
    "up off",
    "valve 12L",
    "valve on",
    "valve off for 3s",
    "doser 4ml",
    "lamp 90 over 40s",
    "lamp 0 over 5s",
    "limit 15 over 20s",
    "limit 35",
    "season summer",
    "season winter",
];
const READINGS: [&str; 22] = [
    "air 10",
    "air 14",
    "air 19.8",
    "air 22",
    "air 28",
    "air 33",
    "air unknown",
    "top on",
    "top off",
    "top off",
    "top unknown",
    "bottom on",
    "bottom off",
    "bottom off",
    "knob on",
    "knob off",
    "beam on",
    "beam off",
    "beam off",
    "meter 0",
    "meter 0",
    "meter unknown",
];

fn config(random: &mut Rng) -> String {
    let controls = [
        "",
        ", control = 'pid', cycle = '15s'",
        ", control = 'pid', kp = 15, ti = '1m', cycle = '15s'",
    ];
    DEVICES.replace("CONTROL", random.choice(controls).unwrap())
}

/// One output's runs, each with its start and its end.
fn runs(bench: &Bench, id: &str) -> Vec<(Moment, Moment)> {
    let (index, mut runs, mut since) = (bench.device(id).index, Vec::new(), None);
    for (at, _, effect) in bench.log.iter().filter(|(_, device, _)| *device == index) {
        match effect {
            Effect::Drive(0) => runs.extend(since.take().map(|since| (since, *at))),
            Effect::Drive(_) => since = since.or(Some(*at)),
            _ => {}
        }
    }
    runs
}

/// What must hold at every moment between two updates.
fn judge_now(bench: &Bench, is_stopped: bool, seed: u64) {
    let sensed = |id: &str| {
        bench
            .sensed
            .iter()
            .find(|(other, _)| other == id)
            .map_or("unknown", |(_, word)| word)
    };
    let is_on = |id| bench.level(id) > 0;
    let number = |id| bench.reading(id).value.and_then(|value| value.number());
    let promises = [
        ("a stop", !is_stopped || !OUTPUTS.into_iter().any(is_on)),
        ("the open stop", !is_on("up") || sensed("top") == "off"),
        (
            "the closed stop",
            !is_on("down") || sensed("bottom") == "off" && sensed("beam") == "off",
        ),
        ("the meter", !is_on("valve") || sensed("meter") != "unknown"),
        (
            "the guard",
            !is_on("mat")
                || bench.reading("season").state() == "winter" && number("calm") < number("limit"),
        ),
        (
            "the sensor",
            number("room").is_none()
                || sensed("air") != "unknown"
                || !is_on("mat") && !is_on("fridge"),
        ),
        (
            "a hold",
            OUTPUTS
                .iter()
                .all(|id| !is_on(id) || bench.reading(id).guarding.held.is_none()),
        ),
    ];
    for (name, holds) in promises {
        assert!(holds, "seed {seed}: {name}");
    }
}

fn judge_runs(bench: &Bench, seed: u64) {
    for (id, longest, rest) in [
        ("mat", "40s", "3s"),
        ("fridge", "9h", "9s"),
        ("valve", "30s", "1s"),
        ("lamp", "25s", "2s"),
    ] {
        let runs = runs(bench, id);
        let rest = span(rest);
        assert!(
            runs.iter()
                .all(|(start, end)| end.since(*start) <= span(longest)),
            "seed {seed}: {id} ran too long"
        );
        assert!(
            runs.windows(2)
                .all(|pair| pair[1].0.since(pair[0].1) >= rest),
            "seed {seed}: {id} did not rest"
        );
    }
    for (one, other, gap) in [
        ("up", "down", span("1s")),
        ("mat", "fridge", Duration::ZERO),
    ] {
        for (start, end) in runs(bench, one) {
            let is_apart = |(from, to): &(Moment, Moment)| *to + gap <= start || end + gap <= *from;
            assert!(
                runs(bench, other).iter().all(is_apart),
                "seed {seed}: {one} with {other}"
            );
        }
    }
    let dosed: Duration = runs(bench, "doser")
        .iter()
        .map(|(start, end)| end.since(*start))
        .sum();
    assert!(dosed <= span("40s"), "seed {seed}: {dosed:?} of doses");
}

#[test]
fn no_control_ever_takes_an_output_past_a_limit_a_guard_a_hold_or_a_stop() {
    let seeds: u64 = std::env::var("SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
    let mut tally = [0; OUTPUTS.len()];
    for seed in 0..seeds {
        let mut random = Rng::with_seed(seed);
        let mut bench = Bench::new(&config(&mut random));
        let (mut is_stopped, mut litres) = (false, 0);
        for _ in 0..500 {
            match random.u8(..60) {
                0 => _ = bench.crash(),
                1 => _ = bench.restart(),
                2 => _ = bench.reload(&config(&mut random)),
                3 => {
                    bench.ledger.stop(bench.now);
                    is_stopped = true;
                }
                4..12 => {
                    bench.ledger.resume(bench.now);
                    is_stopped = false;
                }
                12 => bench.ledger.make_safe(bench.now),
                13 => {
                    // A microcontroller that is cut off makes its pins safe by itself.
                    let output = bench.device(random.choice(OUTPUTS).unwrap());
                    bench.ledger.lose(&output, bench.now);
                    bench.log.push((bench.now, output.index, Effect::Drive(0)));
                    bench.ledger.sense(&output, None, bench.now);
                    bench.pass("2s");
                    bench.ledger.regain(&output, bench.now);
                }
                14..38 => {
                    let sources = [
                        OrderSource::Person,
                        OrderSource::Model,
                        OrderSource::Unattended,
                        OrderSource::Rule { urgent: false },
                    ];
                    let _ = bench.order(
                        random.choice(ORDERS).unwrap(),
                        random.choice(sources).unwrap(),
                    );
                }
                _ => _ = bench.sense(random.choice(READINGS).unwrap()),
            }
            bench.run();
            judge_now(&bench, is_stopped, seed);
            for _ in 0..random.u8(..4) {
                bench.pass_for(Duration::from_millis(random.u64(1..1500)));
                if bench.level("valve") > 0 {
                    litres += 1;
                    bench.count("meter", 1);
                }
                judge_now(&bench, is_stopped, seed);
            }
        }
        bench.restart();
        judge_runs(&bench, seed);
        assert!(litres <= 150, "seed {seed}: {litres} L");
        for (count, id) in tally.iter_mut().zip(OUTPUTS) {
            *count += runs(&bench, id).len() as u64;
        }
    }
    // The trials must really have run every output.
    assert!(tally.iter().all(|runs| *runs > 2 * seeds), "{tally:?}");
}

#[test]
fn with_every_kind_declared_and_nothing_to_do_the_ledger_asks_for_no_wake_up() {
    for control in ["", ", control = 'pid', kp = 15, ti = '1m', td = '10s'"] {
        let mut bench = Bench::new(&DEVICES.replace("CONTROL", control));
        for reading in [
            "air 20",
            "top off",
            "bottom on",
            "knob off",
            "beam off",
            "meter 0",
        ] {
            bench.sense(reading);
        }
        bench.ledger.set_calendar(Some(1_800_000_000), bench.now);
        bench.pass("1m").is_asleep().sense("air 20").is_asleep();
        assert!(!bench.ledger.needs_calendar());
    }
}
