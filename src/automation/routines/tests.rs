use std::sync::Arc;
use std::time::Duration;

use super::routine::{Routine, StepTask};
use super::run::{RunAction, RunInput};
use super::scale::parse_scale;
use super::simulation::SimulatedRuns;
use super::sop::{Supervision, parse_steps};
use crate::automation::rules::simulation::Simulation;
use crate::base::clock::Moment;
use crate::base::duration::{parse, show};
use crate::devices::{Devices, Ledger, Order, OrderSource, SavedState, Value, state_word};
use crate::events::{Ending, StepFailure, StepNews, StopCause};

pub const GARDEN: &str = "
master = { kind = 'switch', max_on = '2h' }
z1 = { kind = 'switch', not_with = ['z2'], max_on = '15m' }
z2 = { kind = 'switch' }
pump = { kind = 'switch', min_off = '30s' }
filter = { kind = 'switch', estop = false }
wave = { kind = 'level' }
feeder = { kind = 'pulse', duration = '1s' }
tank = { kind = 'sensor', unit = '%' }
rain = { kind = 'input' }
doser = { kind = 'switch', flow = '60 ml/min' }
meter = { kind = 'counter', per_unit = 1, unit = 'L' }
tap = { kind = 'switch', meter = 'meter', max_on = '2h' }
light = { kind = 'level', max_on = '12h' }
adjust = { kind = 'number', min = 0, max = 200, initial = 50, unit = '%' }
season = { kind = 'mode', options = ['summer', 'winter'] }
up = { kind = 'switch' }
down = { kind = 'switch' }
hatch = { kind = 'cover', open = 'up', close = 'down', travel = '30s' }
beer = { kind = 'sensor', unit = '°C' }
mat = { kind = 'switch' }
fermenter = { kind = 'climate', sensor = 'beer', heat = 'mat' }
coil = { kind = 'switch' }
house = { kind = 'climate', sensor = 'beer', heat = 'coil', night = 10, night_when = 'rain is on' }";
const WATERING: &str = "master on; z1 on for 10m; z2 on for 5m; master off";
const FEEDING: &str = "scene pump off and filter off and wave 20 for 10m";

/// One routine at a time, over a ledger.
pub struct Bench {
    pub simulation: Simulation,
    pub runs: SimulatedRuns,
}

impl Bench {
    pub fn new() -> Self {
        let devices = Arc::new(Devices::from_toml(GARDEN));
        let ledger = Ledger::new(devices.clone(), &SavedState::default(), Moment::BOOT);
        let mut simulation = Simulation::new(devices, ledger, Moment::BOOT);
        simulation.load(Vec::new());
        Self {
            simulation,
            runs: SimulatedRuns::default(),
        }
    }

    pub fn parse(&self, text: &str) -> Result<Routine, String> {
        Routine::parse("test", text, &self.simulation.devices, None)
    }

    pub fn start(&mut self, routine: Routine, scale: f64) -> &mut Self {
        assert!(
            self.runs
                .start(&mut self.simulation, &Arc::new(routine), scale)
        );
        self
    }

    fn run(&mut self, text: &str) -> &mut Self {
        self.start(self.parse(text).unwrap(), 1.0)
    }

    fn run_folder(&mut self, text: &str, supervision: Supervision) -> &mut Self {
        let mut routine = Routine::new("test", &self.simulation.devices);
        routine.steps = parse_steps(text, supervision, &self.simulation.devices, None).unwrap();
        self.start(routine, 1.0)
    }

    pub fn pass(&mut self, time: &str) -> &mut Self {
        let end = self.simulation.now + parse(time).unwrap();
        self.runs.pass_until(&mut self.simulation, end);
        self
    }

    /// A reading like `"tank 20"`, or a person's `"pump on"` or `"pump on 20s"`. A `_` is a space in the value.
    pub fn set(&mut self, words: &str) -> &mut Self {
        let (words, devices): (Vec<&str>, _) =
            (words.split(' ').collect(), self.simulation.devices.clone());
        let (device, simulation) = (devices.by_id(words[0]).unwrap(), &mut self.simulation);
        if device.kind.is_settable() {
            let length = words.get(2).map(|time| parse(time).unwrap());
            let setting = device
                .parse_setting(&words[1].replace('_', " "))
                .ok()
                .unwrap();
            let order = Order::new(setting, length, simulation.now, OrderSource::Person);
            simulation
                .ledger
                .order(device, &order, simulation.now)
                .unwrap();
            simulation.run();
        } else {
            let value = match words[1] {
                "unknown" => None,
                word => Some(word.parse().map_or((word == "on").into(), Value::Number)),
            };
            simulation.feed(device, value);
        }
        self.runs.run(simulation);
        self
    }

    pub fn stop(&mut self, cause: StopCause) -> &mut Self {
        self.runs.stop_all(&mut self.simulation, cause);
        self
    }

    fn tell(&mut self, input: impl Fn(usize) -> RunInput) -> &mut Self {
        self.runs.tell_all(&mut self.simulation, &input);
        self
    }

    fn reply(&mut self, result: Result<&str, &str>) -> &mut Self {
        self.tell(|visit| RunInput::Finished {
            visit,
            result: result.map(String::from).map_err(String::from),
        })
    }

    /// The outputs that are not off, like `master wave=20`.
    pub fn on(&self) -> String {
        let Simulation {
            devices,
            ledger,
            now,
            ..
        } = &self.simulation;
        let show = |device| match state_word(ledger.reading(device, *now).value).as_str() {
            "off" | "0" => None,
            "on" => Some(device.id.clone()),
            level => Some(format!("{}={level}", device.id)),
        };
        devices
            .outputs()
            .filter_map(show)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[track_caller]
    fn has(&mut self, id: &str, state: &str) -> &mut Self {
        let device = self.simulation.devices.by_id(id).unwrap();
        assert_eq!(state_word(self.simulation.value_of(device)), state);
        self
    }

    #[track_caller]
    fn has_on(&mut self, outputs: &str) -> &mut Self {
        assert_eq!(self.on(), outputs);
        self
    }

    #[track_caller]
    fn has_ended(&mut self, step: usize, ending: Ending) -> &mut Self {
        assert_eq!(self.runs.endings().pop(), Some((step, ending)));
        self
    }

    #[track_caller]
    fn is_running(&mut self) -> &mut Self {
        assert!(self.runs.is_running("test"), "{:?}", self.runs.endings());
        self
    }

    /// Each order, after the second at which it was given.
    fn orders(&self) -> Vec<String> {
        let line = |(at, action): &(Moment, RunAction)| {
            let RunAction::Order(order) = action else {
                return None;
            };
            let length = order
                .length
                .map(|length| format!(" {}", show(length)))
                .unwrap_or_default();
            Some(format!(
                "{} {} {}{length}",
                at.since(Moment::BOOT).as_secs(),
                order.device,
                order.value
            ))
        };
        self.runs.log.iter().filter_map(line).collect()
    }
}

fn by_request() -> StopCause {
    StopCause::Request("terminal/default".into())
}

#[test]
fn each_step_ends_before_the_next_begins() {
    let mut bench = Bench::new();
    bench
        .run(WATERING)
        .has_on("master z1")
        .pass("12m")
        .has_on("master z2")
        .pass("1h")
        .has_on("");
    bench.has_ended(4, Ending::Done);
    assert_eq!(
        bench.orders(),
        [
            "0 master on",
            "0 z1 on 10m",
            "600 z2 on 5m",
            "900 master off"
        ]
    );
}

#[test]
fn joined_changes_start_together_and_the_longest_is_waited_for() {
    let mut bench = Bench::new();
    bench
        .run("z1 on for 1m and wave 40 for 3m; feeder press; feeder press; wait 1m; z2 on")
        .pass("1h");
    let expected = [
        "0 z1 on 60s",
        "0 wave 40 3m",
        "180 feeder press",
        "181 feeder press",
        "242 z2 on",
    ];
    assert_eq!(bench.orders(), expected);
    bench.has_on("z2").has_ended(5, Ending::Done);
}

#[test]
fn a_scale_changes_runs_but_no_wait_and_max_on_still_holds() {
    let mut bench = Bench::new();
    let routine = bench
        .parse("z1 on for 10m; wait 1m; scale by tank; z2 on for 5m")
        .unwrap();
    bench
        .set("tank 25")
        .start(routine, 2.0)
        .pass("1h")
        .has_ended(4, Ending::Done);
    assert_eq!(bench.orders(), ["0 z1 on 20m", "960 z2 on 2m30s"]);

    let mut bench = Bench::new();
    bench
        .set("tank 0")
        .run("scale by tank; z1 on for 10m")
        .has_ended(2, Ending::Done);
    assert!(bench.orders().is_empty());

    assert_eq!(
        ["120%", "50", "0%", "500 %"].map(parse_scale),
        [1.2, 0.5, 0.0, 5.0].map(Some)
    );
    assert_eq!(
        ["1.2", "-5%", "501%", "NaN%", ""].map(parse_scale),
        [None; 5]
    );
}

#[test]
fn a_stop_makes_safe_what_is_on_and_the_latest_first() {
    let mut bench = Bench::new();
    bench
        .set("wave 50")
        .run(WATERING)
        .pass("11m")
        .stop(by_request())
        .has_on("wave=50");
    bench.has_ended(3, Ending::Stopped(by_request()));
    assert_eq!(bench.orders()[3..], ["660 z2 off", "660 master off"]);
}

#[test]
fn a_refusal_fails_the_run_and_leaves_alone_what_it_did_not_change() {
    let mut bench = Bench::new();
    bench
        .set("z2 on")
        .set("wave 50")
        .run("master on; z1 on for 1m and wave 10")
        .has_on("z2 wave=50");
    assert!(matches!(
        bench.runs.endings()[..],
        [(2, Ending::Failed(StepFailure::Reported(_)))]
    ));
}

#[test]
fn a_run_that_is_switched_off_early_fails_the_routine() {
    let mut bench = Bench::new();
    bench.run(WATERING).pass("1m").set("z1 off").has_on("");
    bench.has_ended(2, Ending::Failed(StepFailure::CutShort("z1".into())));
}

#[test]
fn a_held_zone_is_skipped_but_a_held_master_valve_is_not() {
    for is_held_at_first in [true, false] {
        let mut bench = Bench::new();
        if is_held_at_first {
            bench.set("z1 off 1d").run(WATERING);
        } else {
            bench.run(WATERING).pass("1m").set("z1 off 1d");
        }
        bench
            .has_on("master z2")
            .pass("1h")
            .has_ended(4, Ending::Done);
        assert_eq!(
            bench.runs.news().next().unwrap().what,
            StepNews::Skipped("z1".into())
        );
    }
    let failure = Ending::Failed(StepFailure::Held("master".into()));
    Bench::new()
        .set("master off 1d")
        .run(WATERING)
        .has_on("")
        .has_ended(1, failure);
}

#[test]
fn a_wait_ends_with_its_condition_or_fails_at_its_limit() {
    let mut bench = Bench::new();
    bench
        .set("tank 20")
        .run("pump on; wait until tank > 50; pump off")
        .pass("30m")
        .set("tank unknown");
    bench
        .pass("5m")
        .has_on("pump")
        .set("tank 51")
        .has_on("")
        .has_ended(3, Ending::Done);

    for (text, limit) in [
        ("wait until tank > 50", "1h"),
        ("wait until tank > 50 for 1m for at most 5m", "5m"),
    ] {
        let failure = StepFailure::TimedOut(parse(limit).unwrap());
        let mut bench = Bench::new();
        bench
            .set("tank 20")
            .run(&format!("pump on; {text}"))
            .pass(limit)
            .has_on("");
        bench.has_ended(2, Ending::Failed(failure));
    }
    let mut bench = Bench::new();
    bench
        .set("rain on")
        .run("wait until rain turns on")
        .set("rain off")
        .is_running();
    bench.set("rain on").has_ended(1, Ending::Done);
}

#[test]
fn conditions_choose_steps_and_end_a_run_early() {
    let text = "stop if rain is on; if tank < 30 then z1 on for 1m; stop when tank < 10; master on; wait 1h";
    Bench::new()
        .set("rain on")
        .run(text)
        .has_ended(1, Ending::Early);
    let mut bench = Bench::new();
    bench
        .set("rain off")
        .set("tank 50")
        .run(text)
        .has_on("master");
    bench.set("tank 5").has_on("").has_ended(5, Ending::Early);
    Bench::new()
        .set("rain off")
        .set("tank 20")
        .run(text)
        .has_on("z1");
}

#[test]
fn a_condition_that_stays_unknown_is_a_failure() {
    let failure = || Ending::Failed(StepFailure::Undecided);
    let mut bench = Bench::new();
    bench
        .run("master on; stop if rain is on; z1 on")
        .pass("29s")
        .is_running();
    bench.pass("1s").has_on("").has_ended(2, failure());
    let mut bench = Bench::new();
    bench
        .set("tank 50")
        .run("stop when tank < 10; z1 on for 10m")
        .set("tank unknown");
    bench.pass("30s").has_on("").has_ended(2, failure());
    Bench::new()
        .run("stop if rain is on, on failure continue; z1 on")
        .pass("30s")
        .has_on("z1");
}

#[test]
fn a_dose_a_ramp_and_a_cover_s_travel_are_waited_for() {
    let mut bench = Bench::new();
    let text = "scale by adjust; doser 10 ml; light 80 over 10m; hatch open; adjust 60 over 1m; season winter; z2 on";
    bench
        .run(text)
        .pass("1h")
        .has_on("z2 light=80")
        .has_ended(7, Ending::Done);
    let times: Vec<String> = bench
        .orders()
        .iter()
        .map(|order| order.split(' ').next().unwrap().into())
        .collect();
    assert_eq!(bench.orders()[0], "0 doser 5ml");
    // A ramp ends with its last step, which comes a little early.
    let [dosed, ramped, opened, adjusted] =
        [1, 2, 3, 4].map(|place| times[place].parse::<u32>().unwrap());
    assert_eq!((dosed, opened - ramped), (5, 33));
    assert!(
        (595..=605).contains(&ramped) && (55..=60).contains(&(adjusted - opened)),
        "{times:?}"
    );
}

#[test]
fn a_metered_dose_lasts_until_its_meter_has_counted_it() {
    let mut bench = Bench::new();
    bench
        .set("meter 0")
        .run("tap 20 L; z1 on")
        .pass("1h")
        .has_on("tap");
    let Simulation {
        devices,
        ledger,
        now,
        ..
    } = &mut bench.simulation;
    ledger.count(devices.by_id("meter").unwrap(), 20.0, *now);
    bench.simulation.run();
    bench.pass("1s").has_on("z1");

    let mut dry = Bench::new();
    dry.set("meter 0")
        .run("tap 20 L; z1 on")
        .pass("3h")
        .has_on("");
    dry.has_ended(1, Ending::Failed(StepFailure::CutShort("tap".into())));
}

#[test]
fn a_stop_halts_a_cover_a_ramp_and_a_climate_and_keeps_a_mode() {
    let mut bench = Bench::new();
    bench.set("beer 10").set("hatch close").pass("1m");
    bench.run(
        "season winter; fermenter 20; hatch open and adjust 150 over 100s and light 80 over 10m",
    );
    bench.pass("15s").stop(by_request()).pass("1h").has_on("");
    bench
        .has("hatch", "50")
        .has("adjust", "65")
        .has("fermenter", "off")
        .has("season", "winter");
}

#[test]
fn a_cover_that_does_not_get_there_fails_the_step() {
    let mut bench = Bench::new();
    bench
        .set("hatch close")
        .pass("1m")
        .run("hatch open; z1 on")
        .pass("10s")
        .set("hatch stop")
        .has_on("");
    bench.has_ended(1, Ending::Failed(StepFailure::CutShort("hatch".into())));
}

#[test]
fn a_scene_puts_back_values_and_lets_a_ramp_go_on() {
    let mut bench = Bench::new();
    bench
        .set("beer 25")
        .set("fermenter 18")
        .set("light 100_over_100m")
        .pass("10m");
    bench
        .run("scene light 0 and season winter and adjust 10 and fermenter 22 for 10m")
        .has("fermenter", "22");
    bench
        .pass("10m")
        .has("season", "summer")
        .has("adjust", "50")
        .has("fermenter", "18");
    bench
        .pass("40m")
        .has("light", "50")
        .pass("40m")
        .has("light", "100");
}

#[test]
fn a_scene_that_lasts_into_the_night_puts_back_the_setpoint_of_the_day() {
    for scene in ["scene house 30 for 10m", "scene house off for 10m"] {
        let mut bench = Bench::new();
        bench.set("beer 25").set("rain off").set("house 22");
        bench
            .run(scene)
            .set("rain on")
            .pass("10m")
            .has("house", "10");
        bench.set("rain off").has("house", "22");
    }
    let mut bench = Bench::new();
    bench
        .set("beer 25")
        .set("rain off")
        .run("scene house 30 for 10m");
    bench.set("rain on").pass("10m").has("house", "off");
}

#[test]
fn losing_a_valve_fails_the_run_if_a_later_change_may_need_it() {
    let lost = Ending::Failed(StepFailure::CutShort("master".into()));
    let mut bench = Bench::new();
    bench.run("master on; pump on; wait 3h").pass("2h");
    bench.has_on("").has_ended(3, lost.clone());
    let mut bench = Bench::new();
    bench.run("master on; wait 3h; pump on").pass("3h");
    bench.has_ended(3, lost);
    assert_eq!(bench.orders(), ["0 master on"]);
    let mut bench = Bench::new();
    bench
        .run("master on; wait 3h; z2 off; master off")
        .pass("3h");
    bench.has_ended(4, Ending::Done);
}

fn aquarium() -> Bench {
    let mut bench = Bench::new();
    bench
        .set("pump on")
        .set("filter on")
        .set("wave 70")
        .pass("1m");
    bench
}

#[test]
fn a_scene_is_put_back_at_its_end_and_after_a_stop() {
    let before = "pump filter wave=70";
    aquarium()
        .run(FEEDING)
        .has_on("wave=20")
        .pass("10m")
        .has_on(before)
        .has_ended(1, Ending::Done);
    aquarium()
        .run(FEEDING)
        .pass("2m")
        .stop(by_request())
        .has_on(before);
    let mut bench = aquarium();
    bench
        .run("scene wave 20; wait 1m; wave 5; wait 1m")
        .pass("90s")
        .has_on("pump filter wave=5");
    bench.pass("30s").has_on(before);
}

#[test]
fn an_output_that_has_to_rest_is_put_back_when_it_may() {
    let mut bench = aquarium();
    bench
        .run(FEEDING)
        .pass("10s")
        .stop(by_request())
        .has_on("filter wave=70")
        .is_running();
    bench
        .pass("20s")
        .has_on("pump filter wave=70")
        .has_ended(1, Ending::Stopped(by_request()));
}

#[test]
fn a_scene_undoes_neither_a_person_s_change_nor_a_timer() {
    aquarium()
        .run(FEEDING)
        .set("wave 90")
        .set("pump off 1d")
        .pass("10m")
        .has_on("filter wave=90");
    let mut bench = Bench::new();
    bench
        .set("z2 on 15m")
        .set("wave 70 5m")
        .run("scene z2 off and wave 20 for 10m");
    bench.pass("10m").has_on("z2").pass("5m").has_on("");
}

#[test]
fn an_emergency_puts_back_only_what_is_exempt_and_safe_puts_back_nothing() {
    aquarium()
        .run(FEEDING)
        .pass("1m")
        .stop(StopCause::EmergencyStop)
        .has_on("filter");
    aquarium()
        .run(FEEDING)
        .pass("1m")
        .stop(StopCause::Safe)
        .has_on("");
}

#[test]
fn a_failed_step_is_retried_and_then_jumps() {
    let mut bench = Bench::new();
    bench
        .set("z2 on 90s")
        .run("z1 on for 1m, on failure retry 2 times after 1m")
        .pass("1h");
    assert_eq!(
        bench.orders(),
        ["0 z1 on 60s", "60 z1 on 60s", "120 z1 on 60s"]
    );
    bench.has_ended(1, Ending::Done);

    let mut bench = Bench::new();
    bench
        .set("z2 on")
        .run("wave 10 and z1 on, on failure retry once then go to 3; stop; master on");
    bench
        .pass("1m")
        .has_on("master z2")
        .has_ended(3, Ending::Done);
    let looping = Ending::Failed(StepFailure::Looping(100));
    Bench::new()
        .run("master on; go to 1")
        .has_on("")
        .has_ended(1, looping);
}

#[test]
fn only_a_yes_to_this_very_step_gets_past_a_confirmation() {
    let text = "confirm 'Ready?' for at most 5m; pump on";
    let mut bench = Bench::new();
    bench
        .run(text)
        .reply(Ok(""))
        .tell(|visit| RunInput::Yes { visit: visit - 1 })
        .has_on("");
    bench.tell(|visit| RunInput::Yes { visit }).has_on("pump");
    let silence = Ending::Failed(StepFailure::NoAnswer(Duration::from_secs(300)));
    Bench::new()
        .run(text)
        .pass("5m")
        .has_on("")
        .has_ended(1, silence);
}

#[test]
fn a_stop_cancels_a_prompt_and_undoes_what_earlier_ones_switched() {
    let mut bench = Bench::new();
    bench
        .set("tank 40")
        .run("ask 'Is {tank} enough?' with device_get, device_set; ask 'And now?' with no tools");
    bench
        .set("pump on")
        .tell(|_| RunInput::Switched("pump".into()))
        .reply(Ok("No."));
    bench.stop(by_request()).has_on("");
    let prompts = bench
        .runs
        .log
        .iter()
        .filter_map(|(_, action)| match action {
            RunAction::Prompt(prompt) => Some(format!("{} {:?}", prompt.text, prompt.tools)),
            RunAction::CancelPrompt => Some("cancelled".into()),
            _ => None,
        });
    assert_eq!(
        prompts.collect::<Vec<_>>(),
        [
            r#"Is 40 enough? ["device_get", "device_set"]"#,
            "cancelled",
            "And now?\n\nThe result of step 1:\nNo. []",
            "cancelled"
        ]
    );
}

#[test]
fn steps_are_split_outside_quotes_and_at_line_ends() {
    let routine = Bench::new()
        .parse("notify \"it's 5; go\"\n Turn Z1 ON for 2 minutes.;; notify 'a; b';")
        .unwrap();
    assert_eq!(routine.steps.len(), 3);
    assert!(matches!(&routine.steps[0].task, StepTask::Notify(None, text) if text == "it's 5; go"));
}

#[test]
fn each_mistake_names_its_step_and_a_remedy() {
    for (text, expected) in [
        (" ; ", "has no steps"),
        ("z1 on; z9 on", "step 2: "),
        ("z1 on z2 on", "write a semicolon"),
        ("tank 5", "can be read, not set"),
        ("wait", "add a duration"),
        ("z1 on and z1 off", "make it two steps"),
        ("if rain turns on then stop", "use \"wait until\""),
        ("if tank > 5 for 1m then stop", "use \"wait until\""),
        ("scene feeder press", "cannot be put back"),
        ("scene doser 5ml for 1m", "cannot be put back"),
        ("scene z1 on for 1m and z2 on for 2m", "one length"),
        ("z1 on, on failure go to 3; stop", "there is no step 3"),
        ("z1 on, on failure retry 99 times", "from 1 to 10"),
        ("go to 0", "the number of a step"),
        ("scale by rain", "no number to scale by"),
        ("notify 'open", "never closed"),
        (&"stop;".repeat(101), "limit of 100 steps"),
    ] {
        let problem = Bench::new()
            .parse(text)
            .err()
            .unwrap_or_else(|| panic!("{text} was accepted"));
        assert!(problem.contains(expected), "{text}: {problem}");
    }
}

pub const PROCEDURE: &str = "# Low tank
1. This is no step.

## Steps

1. **Judge** — Is the tank low?
   1. Read it.
   - tools: device_get
   - output: {\"type\":\"object\"}
   - when: $.steps.1.level == \"low\"
2. **Check the hose**
   - kind: checkpoint
3. Fill it.
   - do: `pump on for 5m`
   - if: tank < 50
   - depends_on: 1, 2
   - on_failure: goto:4
4. **Report** — Say how it went.
   - deny-tools: shell
   - on_failure: retry:1

## Notes
5. Nor is this.
";

#[test]
fn a_folder_s_steps_run_on_the_same_engine() {
    let yes = |visit| RunInput::Yes { visit };
    let mut bench = Bench::new();
    bench
        .set("tank 20")
        .run_folder(PROCEDURE, Supervision::FirstStep)
        .tell(yes);
    bench
        .reply(Ok("```json\n{\"level\": \"low\"}\n```"))
        .has_on("")
        .tell(yes)
        .has_on("pump");
    bench
        .pass("5m")
        .reply(Err("no model"))
        .pass("5s")
        .reply(Ok("Filled."))
        .has_ended(4, Ending::Done);
    let asked = bench
        .runs
        .news()
        .filter(|news| matches!(news.what, StepNews::Asking(_)));
    assert_eq!(
        asked
            .map(|news| news.step.text.as_str())
            .collect::<Vec<_>>(),
        ["Judge", "Check the hose"]
    );

    for reply in ["{\"level\": \"high\"}", "It is low."] {
        Bench::new()
            .run_folder(PROCEDURE, Supervision::Never)
            .reply(Ok(reply))
            .has_ended(1, Ending::Done);
    }
}

#[test]
fn a_mistake_in_a_folder_s_steps_has_its_line() {
    for (setting, line, expected) in [
        ("- do: z9 on", 3, "z9"),
        (
            "- requires_confirmaton: true",
            3,
            "did you mean \"requires_confirmation\"",
        ),
        ("- requires_confirmation: maybe", 3, "true or false"),
        ("- on_failure: panic", 3, "retry:COUNT"),
        ("- when: tank > 5", 3, "- if:"),
        ("- next: 7", 2, "there is no step 7"),
    ] {
        let text = format!("## Steps\n1. Do it.\n   {setting}\n");
        let (at, problem) =
            parse_steps(&text, Supervision::Never, &Devices::from_toml(GARDEN), None)
                .err()
                .unwrap();
        assert!(
            at == line && problem.contains(expected),
            "{setting}: {at}: {problem}"
        );
    }
}
