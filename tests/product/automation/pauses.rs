//! Skipping a schedule's next run, and pausing it until a date.

use super::schedules::{TRUSTING, add, await_run};
use crate::support::*;

fn home() -> Home {
    Home::new(&format!("timezone = 'UTC'\n{TRUSTING}")).with_false_calendar("2030-01-01 12:00:00")
}

#[test]
fn a_skip_names_its_run_outlives_a_kill_and_takes_only_that_run() {
    let home = home();
    add(&home, "0 6 * * *", "fan 40");
    let skipping = "Next: Thu 2030-01-03 06:00, Fri 2030-01-04 06:00, Sat 2030-01-05 06:00 \
                    (the run of Wed 2030-01-02 06:00 is skipped)";
    home.run("cron skip 1").exits(0).out.has(skipping);
    home.run("cron resume 1")
        .exits(0)
        .out
        .has("Next: Wed 2030-01-02")
        .lacks("skipped");
    for _ in 0..2 {
        home.run("cron skip 1").exits(0).out.has(skipping);
    }
    let backup = home.json("backup")["file"].text();
    let other = self::home();
    other.run(&format!("restore {backup}")).exits(0);
    other
        .run("cron list")
        .out
        .has("2030-01-02 06:00 is skipped");

    home.daemon().end(Signal::KILL);
    let _daemon = home.daemon();
    home.set_calendar("2030-01-02 06:00:00");
    await_run(&home, 1, "skipped").has("on request");
    assert_eq!(home.value("fan"), 0);
    assert_eq!(home.json("status")["alerts"], json!([]));
    home.set_calendar("2030-01-03 06:00:00");
    await_run(&home, 1, "done");
    assert_eq!(home.value("fan"), 40);

    home.run("cron pause 1").exits(0);
    home.run("cron skip 1").exits(1).err.has("no next run");
}

#[test]
fn a_pause_until_a_date_outlives_a_kill_and_ends_with_the_run_of_that_moment() {
    let home = home();
    add(&home, "0 0 * * *", "fan 40");
    let daemon = home.daemon();
    home.run("cron pause 1 --until 2029-12-24")
        .exits(1)
        .err
        .has("has passed");
    home.run("cron pause 1 --until friday")
        .exits(0)
        .out
        .has("paused until Fri 2030-01-04 00:00");
    daemon.end(Signal::KILL);

    home.set_calendar("2030-01-03 00:00:00");
    let _daemon = home.daemon();
    assert_eq!(home.json("cron list")[0]["state"], "paused");
    home.set_calendar("2030-01-04 00:00:00");
    await_run(&home, 1, "done");
    assert_eq!(home.json("cron history").as_array().unwrap().len(), 1);
    assert_eq!(home.json("cron list")[0]["state"], "active");
}

#[test]
fn a_pause_for_a_time_and_a_skip_of_an_interval_need_no_trusted_clock() {
    let home = Home::new("[scheduler]\ntrust_clock = 'owner'\n");
    add(&home, "every 1s", "fan 40");
    home.run("cron pause 1 --until friday")
        .exits(1)
        .err
        .has("not trusted");
    home.run("cron pause 1 --for 1s").exits(0);
    let _daemon = home.daemon();
    home.await_value("fan", 40);
    home.run("cron skip 1").exits(0);
    await_run(&home, 1, "skipped").has("on request");
    home.run("set fan 0").exits(0);
    home.await_value("fan", 40);
}
