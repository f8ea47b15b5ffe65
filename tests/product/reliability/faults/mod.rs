//! Devices and rules go on through a fault, and `status` names it. `SEEDS=50` runs each case with that many seeds.

mod disk;
mod line;
mod providers;

use fastrand::Rng;

use crate::support::*;

/// The seed is printed, and so shown if the case fails.
fn for_each_seed(mut case: impl FnMut(&mut Rng)) {
    for seed in 0..std::env::var("SEEDS").map_or(1, |seeds| seeds.parse().unwrap()) {
        println!("seed {seed}");
        case(&mut Rng::with_seed(seed));
    }
}

/// It is kept in the database, so that it depends on more than the config.
fn add_rule(home: &Home) {
    home.start(&["rule", "add", "when air > 30 then fan 40"])
        .finish()
        .exits(0);
}

/// The rule of [`add_rule`], a timer, an interlock and the emergency stop.
#[track_caller]
fn devices_and_rules_work(home: &Home, rng: &mut Rng) {
    home.run(&format!("sim air {}", rng.u8(31..60))).exits(0);
    home.await_value("fan", 40);
    home.run(&format!("sim air {}", rng.u8(..25))).exits(0);
    home.await_value("fan", 0);
    assert_eq!(
        home.ask(&format!("heater on for {}ms", rng.u8(10..)))["actions"][0]["ok"],
        true
    );
    home.await_value("heater", "off");
    home.run("set pump on").exits(0);
    home.run("set heater on").exits(1).err.has("pump");
    // It fails only if an output on a dead line cannot confirm the stop.
    let stop = home.json("estop");
    assert_eq!(stop["ok"], stop["unconfirmed"] == json!([]), "{stop}");
    stop["unconfirmed"].lacks("pump");
    assert_eq!(home.value("pump"), "off");
    home.run("estop resume").exits(0);
}

#[test]
fn a_clock_that_jumps_neither_ends_nor_stretches_a_run() {
    for_each_seed(|rng| {
        let home = Home::simulated(&format!("{DEVICES}lamp = {{ kind = 'switch' }}"))
            .with_false_calendar("+0");
        add_rule(&home);
        let _daemon = home.daemon();
        assert_eq!(home.json("status")["clock"], Json::Null);
        let mut jumps = [
            (format!("+{}h", rng.u32(2..90_000)), "jumped forward"),
            (format!("-{}m", rng.u32(2..600)), "jumped back"),
            ("@1970-01-02 00:00:00".into(), "is not set"),
        ];
        rng.shuffle(&mut jumps);
        for (time, news) in jumps {
            home.run("set heater on --for 300ms").exits(0);
            home.set_calendar(&time);
            home.await_value("heater", "off");
            home.run("status").out.has(news);
            devices_and_rules_work(&home, rng);
            home.run("set lamp on --for 1h").exits(0);
            home.set_calendar("+0");
            let remaining = home.json("get lamp")["lamp"]["remaining_s"]
                .as_f64()
                .unwrap();
            assert!((3500.0..=3600.0).contains(&remaining), "{remaining}");
        }
    });
}

#[test]
fn a_flapping_broker_disturbs_no_output_and_hears_the_present_state_at_last() {
    for_each_seed(|rng| {
        let mut broker = Broker::new();
        let home = Home::simulated(&format!(
            "{}{DEVICES}lamp = {{ kind = 'level', estop = false }}",
            broker.section()
        ));
        add_rule(&home);
        let _daemon = home.daemon();
        home.run("set lamp 70").exits(0);
        for _ in 0..3 {
            // Sometimes it is gone again before it has been found.
            if rng.bool() {
                home.await_status("\"connected\":true");
            }
            broker.stop();
            home.await_status("\"connected\":false");
            until("the broker to be named", || {
                home.json("status")["problems"]
                    .text()
                    .contains(&broker.host)
            });
            broker.start("");
            devices_and_rules_work(&home, rng);
        }
        home.await_status("\"problems\":[]");
        let heard = broker.listen();
        heard.expect("device/lamp/state", "70");
        broker.publish("device/lamp/set", json!({"id": "last", "value": 5}));
        assert_eq!(heard.reply("last")["actions"][0]["ok"], true);
    });
}
