//! `status` names what has stopped working, and what would fail at the next start.

use crate::support::*;

#[test]
fn a_dead_sensor_is_named_with_the_rules_that_it_holds() {
    let home = Home::new(
        "[rules]\nwater = 'when soil < 10 then pump on for 20s'\n[devices.spare]\nkind = 'sensor'\n",
    );
    let daemon = home.daemon();
    assert_eq!(home.json("status")["problems"], json!([]));
    home.run("sim door unknown").exits(0);
    home.run("sim soil unknown").exits(0);
    let problems = &home.await_status("which holds rule water")["problems"];
    problems[0]
        .has("Soil moisture: unknown")
        .has("which holds rule water");
    problems[1].has("door: unknown").lacks("holds");
    problems.lacks("spare");
    home.run("doctor").exits(0).out.has("no value for");

    let age = || home.json("status")["alerts"][0]["age_s"].as_u64();
    until("the alert to age", || age() >= Some(1));
    let text = home.run("status").exits(0).out;
    assert!(
        text.lines()
            .any(|line| line.starts_with("earlier") && line.contains("s ago: Soil moisture")),
        "{text}"
    );

    daemon.end(Signal::TERM);
    assert_eq!(home.json("status")["problems"], json!([]));
    let _daemon = home.daemon();
    home.await_status("which holds rule water");
    home.run("sim door on").exits(0);
    home.run("sim soil 50").exits(0);
    home.await_status("\"problems\":[]");
}

#[test]
fn stale_sensors_take_a_few_lines_however_many_they_are() {
    let broker = Broker::new();
    let sensor =
        |n| format!("s{n} = {{ kind = 'sensor', state_topic = 'yard/t', max_age = '1s' }}\n");
    let waiting = "slow = { kind = 'sensor', state_topic = 'yard/slow' }";
    let sensors: String = (0..200).map(sensor).collect();
    let home = Home::simulated(&format!(
        "{}[devices]\n{waiting}\n{sensors}",
        broker.section()
    ));
    let _daemon = home.daemon();
    let problems =
        &home.await_status("196 more devices unknown (s4, s5, s6, s7, s8 and more)")["problems"];
    assert_eq!(problems.as_array().unwrap().len(), 5);
    problems[0].has("s0: unknown: nothing has come on yard/t");
}

#[test]
fn a_config_that_would_not_start_is_a_problem_and_one_that_only_differs_is_not() {
    let home = Home::new("");
    let daemon = home.daemon();
    let good = home.config();
    let problems = || home.run("--json status").exits(0).json()["problems"].clone();
    for (config, cause) in [
        (format!("{good}typo = \n"), "config.toml:13"),
        (good.replace("max_on", "max_no"), "unknown key"),
        (String::new(), "is empty"),
    ] {
        home.write("config.toml", config);
        problems()[0].has("would fail at the next start").has(cause);
        home.run("status")
            .exits(0)
            .out
            .has(cause)
            .lacks("pinward reload");
    }
    std::fs::remove_file(home.file("config.toml")).unwrap();
    problems()[0]
        .has("only the built-in simulated greenhouse")
        .has("is missing");
    home.write("config.toml", good.replace("10m", "9m"));
    assert_eq!(problems(), json!([]));
    home.run("status")
        .out
        .has("the file differs from what runs");
    home.write("config.toml", format!("# a remark\n{good}"));
    home.run("status").out.lacks("differs").lacks("problem");
    daemon.end(Signal::TERM);
    home.write("config.toml", "typo = ");
    home.run("status").exits(2);
    std::fs::remove_file(home.file("config.toml")).unwrap();
    let _daemon = home.daemon();
    problems()[0].has("config.toml is missing, so none of its devices");
}
