//! The PID and its autotune, on simulated tanks and rooms with lag and noise. `--nocapture` prints the figures.

use std::collections::VecDeque;

use super::*;

/// Something that is heated, in a room at 15 °C.
struct Plant {
    name: &'static str,
    /// How far above the room it ends up at full power.
    rise: f64,
    /// Its own time constant and its heater's, the probe's delay, and the time between samples. All are in seconds.
    seconds: [f64; 4],
    /// The probe's noise, as a standard deviation. It also rounds to sixteenths of a degree.
    noise: f64,
    /// The kind of the heater, and further keys of the climate.
    keys: [&'static str; 2],
}

const PLANTS: [Plant; 4] = [
    Plant {
        name: "water bath, relay",
        rise: 35.0,
        seconds: [3000.0, 100.0, 30.0, 5.0],
        noise: 0.03,
        keys: ["switch", ""],
    },
    Plant {
        name: "fermenter, relay",
        rise: 28.0,
        seconds: [12_000.0, 500.0, 90.0, 30.0],
        noise: 0.03,
        keys: ["switch", ", cycle = '2m'"],
    },
    Plant {
        name: "incubator, level",
        rise: 45.0,
        seconds: [1000.0, 70.0, 20.0, 2.0],
        noise: 0.05,
        keys: ["level", ""],
    },
    Plant {
        name: "oversized heater, relay",
        rise: 70.0,
        seconds: [6000.0, 240.0, 20.0, 10.0],
        noise: 0.05,
        keys: ["switch", ", cycle = '30s'"],
    },
];

struct Heated<'a> {
    plant: &'a Plant,
    bench: Bench,
    random: fastrand::Rng,
    temperature: f64,
    heat: f64,
    on_its_way: VecDeque<f64>,
}

impl<'a> Heated<'a> {
    fn new(plant: &'a Plant, climate: &str) -> Self {
        let config = format!(
            "probe = {{ kind = 'sensor', unit = '°C' }}\nheater.kind = '{}'\nit = {{ kind = 'climate', sensor = 'probe', heat = 'heater'{climate} }}",
            plant.keys[0]
        );
        let on_its_way = vec![15.0; plant.seconds[2] as usize].into();
        let mut bench = Bench::new(&config);
        bench.sense("probe 15").set("it 20", "✓");
        Self {
            plant,
            bench,
            random: fastrand::Rng::with_seed(7),
            temperature: 15.0,
            heat: 0.0,
            on_its_way,
        }
    }

    /// The true temperature in each second.
    fn run(&mut self, seconds: f64) -> Vec<f64> {
        let [own, lag, _, interval] = self.plant.seconds;
        let heater = self.bench.device("heater");
        let mut trace = Vec::new();
        for second in 0..seconds as usize {
            let power = f64::from(self.bench.ledger.view(&heater).level.unwrap()) / 100.0;
            self.heat += (power - self.heat) / lag;
            self.temperature += (self.plant.rise * self.heat - (self.temperature - 15.0)) / own;
            self.on_its_way.push_back(self.temperature);
            let felt = self.on_its_way.pop_front().unwrap();
            self.bench.pass_for(Duration::from_secs(1));
            if second % interval as usize == 0 {
                let noise =
                    ((0..12).map(|_| self.random.f64()).sum::<f64>() - 6.0) * self.plant.noise;
                self.bench
                    .sense(&format!("probe {}", ((felt + noise) * 16.0).round() / 16.0));
            }
            trace.push(self.temperature);
        }
        trace
    }

    /// The overshoot of a step from 20 to 30 °C, and the largest error at either setpoint once it has settled.
    fn figures(&mut self) -> (f64, f64) {
        let time = 4.0 * self.plant.seconds[0];
        let worst = |trace: &[f64], setpoint: f64| {
            trace[trace.len() / 2..]
                .iter()
                .map(|it| (it - setpoint).abs())
                .fold(0.0, f64::max)
        };
        let before = worst(&self.run(time), 20.0);
        self.bench.set("it 30", "✓");
        let trace = self.run(time);
        (
            trace.iter().fold(0.0, |most: f64, it| most.max(it - 30.0)),
            before.max(worst(&trace, 30.0)),
        )
    }
}

#[test]
fn after_an_autotune_a_pid_holds_a_fifth_of_a_degree_and_hardly_overshoots() {
    for plant in &PLANTS {
        let mut heated = Heated::new(plant, &format!(", control = 'pid'{}", plant.keys[1]));
        heated
            .bench
            .says("it", "by its band until an autotune")
            .set("it autotune", "✓")
            .says("it", "tuning");
        let mut minutes = 0;
        while heated.bench.told("tuned, with kp") == 0 {
            heated.run(60.0);
            minutes += 1;
            assert!(minutes < 1440, "{}", plant.name);
        }
        heated.bench.crash();
        let (overshoot, error) = heated.figures();
        let (band_overshoot, band_error) = Heated::new(plant, "").figures();
        println!(
            "| {} | {minutes} min | ±{error:.2} | {overshoot:.2} | ±{band_error:.2} | {band_overshoot:.2} |",
            plant.name
        );
        assert!(
            error <= 0.2 && overshoot < 1.0 && error < band_error,
            "{}: {error}, {overshoot}",
            plant.name
        );
    }
}

#[test]
fn a_pid_does_not_wind_up_while_its_heater_is_held() {
    let mut heated = Heated::new(
        &PLANTS[0],
        ", control = 'pid', kp = 30, ti = '20m', td = '90s'",
    );
    heated.run(20_000.0);
    heated.bench.set("heater hold for 4h", "✓");
    let highest = heated.run(40_000.0).into_iter().fold(0.0, f64::max);
    assert!(
        highest < 21.0 && (heated.temperature - 20.0).abs() < 0.2,
        "{highest}"
    );
}

#[test]
fn an_autotune_that_cannot_reach_its_setpoint_is_given_up() {
    let mut heated = Heated::new(&PLANTS[1], ", control = 'pid'");
    heated.bench.set("it 60", "✓").set("it autotune", "✓");
    heated.run(45_000.0);
    assert_eq!(heated.bench.told("did not cross the setpoint"), 1);
    heated.bench.says("it", "by its band");
    Heated::new(&PLANTS[1], "")
        .bench
        .set("it autotune", "✗ an autotune needs control");
}

#[test]
fn a_pid_with_both_outputs_cools_and_heats_and_never_with_both() {
    let mut bench = Bench::new(
        "air = { kind = 'sensor', unit = '°C' }\nheater.kind = 'level'\nfan.kind = 'level'
         it = { kind = 'climate', sensor = 'air', heat = 'heater', cool = 'fan', control = 'pid', kp = 20, initial = 20 }",
    );
    for (air, outputs) in [
        ("18", "heater 40, fan 0"),
        ("20.2", "heater 0, fan 0"),
        ("23", "heater 0, fan 60"),
        ("19.8", "heater 0, fan 0"),
        ("10", "heater 100, fan 0"),
    ] {
        bench.pass("1m").sense(&format!("air {air}")).shows(outputs);
    }
}
