//! The audit log, and the hourly cap on a model's actions.

use crate::support::*;

#[test]
fn changes_refusals_and_answers_are_on_record_with_and_without_a_daemon() {
    let home = Home::new("");
    home.run("audit").exits(0).out.has("Nothing is on record");
    home.run("get").exits(0);
    assert!(!home.file("audit.log").exists(), "reading is not recorded");
    home.run("rule add when soil < 10 then fan 40").exits(0);
    let daemon = home.daemon();
    home.run("set pump on").exits(0);
    home.run("set heater on").exits(1);
    home.run("sim soil 5").exits(0);
    home.await_value("fan", 40);
    for answer in ["no", "yes"] {
        home.ask("bolt on");
        home.ask(answer);
    }
    home.run("estop").exits(0);
    let live = home.audited("change");
    daemon.end(Signal::TERM).exits(0);

    assert_eq!(home.audited("change"), live);
    live.has("terminal/default (owner): Water pump: on")
        .has("rule 1: when soil")
        .has("fan: 40")
        .has("Emergency stop");
    assert_eq!(
        live.matches("terminal/default (owner): Rule 1").count(),
        1,
        "{live}"
    );
    home.audited("refusal").has("heater").lacks("bolt");
    for kind in ["request", "denial", "approval"] {
        home.audited(kind).has("bolt: on");
    }
    home.write("config.toml", "broken");
    assert_eq!(home.run("audit -n 2").exits(0).out.lines().count(), 2);
    home.run("audit --kind refused").exits(2).err.has("refusal");
}

#[test]
fn a_log_that_cannot_be_written_holds_nothing_up() {
    let home = Home::new("");
    std::fs::create_dir(home.file("audit.log")).unwrap();
    let daemon = home.daemon();
    home.run("set pump on").exits(0);
    daemon.expect("audit.log cannot be written");
    home.audited("change").has("Water pump: on");
    std::fs::remove_dir(home.file("audit.log")).unwrap();
    daemon.end(Signal::TERM).exits(0);
    home.audited("change").has("Water pump: on");
}

#[test]
fn the_hourly_cap_outlasts_a_restart_and_spares_people_and_the_safe_state() {
    let model = Model::new([set("fan", 10), set("fan", 20), say("Done.")]);
    let home = Home::new(&format!(
        "[autonomy]\nmax_actions_per_hour = 2\n{}",
        model.section("custom")
    ));
    let daemon = home.daemon();
    assert_eq!(
        home.ask("make it a little breezy")["actions"][1]["ok"],
        true
    );
    daemon.end(Signal::TERM).exits(0);
    let _daemon = home.daemon();
    assert_eq!(home.ask("fan 50%")["actions"][0]["ok"], true);
    model.then([set("fan", 30), set("fan", 0), say("Done.")]);
    let reply = home.ask("surprise me");
    reply["actions"][0]["reason"].has("max_actions_per_hour");
    assert_eq!(
        (&reply["actions"][1]["ok"], home.value("fan")),
        (&json!(true), json!(0))
    );
    home.audited("refusal").has("2 actions an hour");
}
