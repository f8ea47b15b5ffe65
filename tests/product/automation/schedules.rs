//! Schedules that hold a device command, and the clock that they depend on.

use crate::support::*;

#[track_caller]
pub fn cron(home: &Home, arguments: &[&str]) -> RunResult {
    home.start(&[&["cron"], arguments].concat()).finish()
}

#[track_caller]
pub fn add(home: &Home, when: &str, text: &str) -> Json {
    cron(home, &["add", when, text, "--json"]).exits(0).json()
}

/// Waits for a run of the schedule with this outcome, and returns its text.
#[track_caller]
pub fn await_run(home: &Home, id: i64, outcome: &str) -> Json {
    let runs = || home.json("cron history");
    let find = || {
        runs()
            .as_array()?
            .iter()
            .find(|run| run["id"] == id && run["outcome"] == outcome)
            .cloned()
    };
    wait_for(|| format!("a {outcome} run of {id} in {}", runs()), find)["text"].clone()
}

fn count(home: &Home, line: &str) -> usize {
    home.json(line).as_array().unwrap().len()
}

/// A config section that makes the scheduler trust a false calendar on any machine.
pub const TRUSTING: &str = "[scheduler]\ntrust_clock = 'always'\n";

#[test]
fn a_schedule_added_with_no_daemon_warns_and_then_runs_and_survives_a_kill() {
    let home = Home::new(TRUSTING);
    add(&home, "* * * * * *", "fan 40% and bolt on")["warnings"].has("no daemon is running");
    home.run("cron list")
        .exits(0)
        .out
        .has("never run")
        .has("results go to")
        .has("no daemon is running");
    let daemon = home.daemon();
    home.await_value("fan", 40);
    home.await_value("bolt", "on");
    daemon.end(Signal::KILL);
    let _daemon = home.daemon();
    home.await_value("fan", 40);
    assert_eq!(home.json("cron pause 1")["state"], "paused");
    cron(
        &home,
        &["update", "1", "--text", "fan 70%", "--when", "every 1s"],
    )
    .exits(0)
    .out
    .has("paused");
    home.run("cron resume 1").exits(0);
    home.await_value("fan", 70);
    home.run("cron remove 1").exits(0);
    assert_eq!(home.json("cron list"), json!([]));
    home.run("cron history 1")
        .exits(0)
        .out
        .has("done  fan: 70%");
    home.run("cron remove 1")
        .exits(1)
        .err
        .has("there is no schedule 1");
    assert_eq!(add(&home, "in 1h", "fan off")["id"], 2);
}

#[test]
fn the_next_three_runs_are_in_the_schedules_zone_with_or_without_zone_files() {
    for folder in ["/usr/share/zoneinfo", "/nonexistent"] {
        let home = Home::new(&format!("timezone = 'Europe/Berlin'\n{TRUSTING}"));
        let home = home
            .with_false_calendar("2027-03-26 12:00:00")
            .with_variable("TZDIR", folder);
        let next = [
            "2027-03-27T02:30:00+01:00",
            "2027-03-28T03:00:00+02:00",
            "2027-03-29T02:30:00+02:00",
        ];
        assert_eq!(
            add(&home, "30 2 * * *", "pump on for 20s")["next"],
            json!(next)
        );
        let tokyo = cron(
            &home,
            &["add", "--tz", "Asia/Tokyo", "every day at 7", "fan on"],
        )
        .exits(0);
        tokyo
            .out
            .has("(Asia/Tokyo)")
            .has("Sat 2027-03-27 07:00, Sun 2027-03-28 07:00, Mon 2027-03-29 07:00");
        assert_eq!(
            home.json("cron list")[1]["next"][0],
            "2027-03-27T07:00:00+09:00"
        );
        cron(&home, &["add", "--tz", "Asia/Tokio", "0 7 * * *", "fan on"])
            .exits(1)
            .err
            .has("mean \"Asia/Tokyo\"");
    }
}

#[test]
fn mistakes_are_refused_and_nothing_is_saved() {
    let home = Home::new("");
    for (arguments, part) in [
        (&["add", "0 25 * * *", "pump on"][..], "not a valid hour"),
        (&["add", "*/120 * * * *", "pump on"], "every 120 minutes"),
        (&["add", "0 6 * * *", "fan 250%"], "100"),
        (&["add", "0 6 * * *", " "], "the text is empty"),
        (&["add", "at 2020-01-01 06:00", "pump on"], "has passed"),
        (
            &["add", "* * * * * *", "write a poem"],
            "scheduler.min_interval",
        ),
        (
            &["add", "--elapsed", "0 6 * * 1-5", "pump on"],
            "evenly spaced",
        ),
        (&["update", "4", "--text", "pump on"], "no schedule 4"),
        (&["history", "4"], "no schedule 4"),
    ] {
        cron(&home, arguments).exits(1).err.has(part);
    }
    assert_eq!(home.json("cron list"), json!([]));
    Home::new("[scheduler]\nrun_timeout = '59s'\n")
        .run("cron list")
        .exits(2)
        .err
        .has("at least 1m");
}

#[test]
fn a_failed_one_shot_is_reported_once_and_waits_to_be_run_by_hand() {
    let home = Home::new("");
    let daemon = home.daemon();
    home.run("set heater on").exits(0);
    add(&home, "in 1s", "pump on for 5m");
    await_run(&home, 1, "failed").has("not_with");
    home.await_status("pinward cron run 1");
    daemon.end(Signal::KILL);
    let _daemon = home.daemon();
    add(&home, "in 1s", "fan 10%");
    await_run(&home, 2, "done");
    assert_eq!(
        (count(&home, "cron history 1"), count(&home, "cron failed")),
        (1, 1)
    );
    assert_eq!(home.value("pump"), "off");
    home.run("cron run 1").exits(0).out.has("on for 5m");
    assert_eq!(
        (count(&home, "cron list"), count(&home, "cron failed")),
        (0, 0)
    );
}

#[test]
fn calendar_jobs_are_held_until_the_owner_vouches_while_intervals_go_on() {
    let home = Home::new("[scheduler]\ntrust_clock = 'owner'\n")
        .with_false_calendar("1970-01-02 00:00:00");
    let daemon = home.daemon();
    add(&home, "* * * * * *", "heater on")["warnings"].has("the clock is not trusted");
    cron(&home, &["add", "--elapsed", "* * * * * *", "bolt on"])
        .exits(0)
        .out
        .has("by elapsed time");
    add(&home, "every 1s", "fan 30%");
    home.await_status("\"cause\":\"clock\"");
    home.await_value("fan", 30);
    home.await_value("bolt", "on");
    home.run("cron trust-clock")
        .exits(1)
        .err
        .has("set it first");
    home.set_calendar("+0");
    assert_eq!(
        (
            home.json("cron list")[0]["state"].clone(),
            home.value("heater")
        ),
        (json!("held"), json!("off"))
    );
    home.run("cron trust-clock").exits(0);
    home.await_value("heater", "on");
    daemon.end(Signal::TERM);
    let _daemon = home.daemon();
    home.await_value("heater", "on");
    home.run("cron list").out.has("by the owner");
}

#[test]
fn a_jump_skips_and_reports_and_a_step_back_repeats_nothing() {
    let home = Home::new(&format!("timezone = 'UTC'\n{TRUSTING}"))
        .with_false_calendar("2027-01-04 05:00:00");
    let _daemon = home.daemon();
    add(&home, "0 6 * * *", "feeder press");
    // The kernel announces a real step of the clock. A faked one is only found when a command wakes the scheduler.
    home.set_calendar("2027-01-07 05:00:00");
    await_run(&home, 1, "skipped").has("3 runs were missed, from Mon 2027-01-04 06:00 on");
    home.await_status("3 runs were missed");
    home.set_calendar("2027-01-07 06:00:00");
    await_run(&home, 1, "done");
    home.set_calendar("2027-01-07 04:00:00");
    assert_eq!(
        home.json("cron list")[0]["next"][0],
        "2027-01-08T06:00:00+00:00"
    );
    home.set_calendar("2027-01-07 06:00:00");
    add(&home, "in 1s", "fan on");
    await_run(&home, 2, "done");
    assert_eq!(count(&home, "cron history 1"), 2);
}

fn on_a_monday_at(time: &str, devices: &str) -> Home {
    let home = Home::simulated(&format!("timezone = 'UTC'\n{TRUSTING}[devices]\n{devices}"));
    home.with_false_calendar(&format!("2027-01-04 {time}:00"))
}

#[test]
fn what_makes_safe_runs_late_after_a_step_unless_a_later_slot_stands() {
    let names = ["pump", "lamp", "mister", "heater", "fan"];
    let devices = names
        .map(|name| format!("{name} = {{ kind = 'switch' }}\n"))
        .concat();
    let home = on_a_monday_at(
        "17:00",
        &format!("{devices}filter = {{ kind = 'switch', safe = 'on' }}"),
    );
    let _daemon = home.daemon();
    for (when, text) in [
        ("0 18 * * *", "pump off"),
        ("0 6 * * *", "pump on"),
        ("0 18 * * *", "lamp off"),
        ("0 19 * * *", "lamp on"),
        ("0 18 * * *", "mister off"),
        ("0 19 * * *", "mister on for 20s"),
        ("at 18:00", "heater off and fan on"),
        ("0 18 * * *", "filter on"),
    ] {
        add(&home, when, text);
    }
    for order in ["pump on", "lamp on", "mister on", "heater on", "filter off"] {
        home.run(&format!("set {order}")).exits(0);
    }
    home.set_calendar("2027-01-04 20:00:00");
    await_run(&home, 1, "done").has("(late; it was due on Mon 2027-01-04 18:00)");
    await_run(&home, 7, "skipped");
    await_run(&home, 3, "skipped");
    assert_eq!(
        names.map(|name| home.value(name)),
        ["off", "on", "off", "off", "off"]
    );
    assert_eq!(
        (
            home.value("filter"),
            count(&home, "cron history 1"),
            count(&home, "cron list")
        ),
        (json!("on"), 1, 8)
    );
}

#[test]
fn what_makes_safe_runs_late_after_the_daemon_was_down() {
    let home = on_a_monday_at("17:00", "pump = { kind = 'switch', on_start = 'restore' }");
    let daemon = home.daemon();
    add(&home, "0 6 * * *", "pump on");
    add(&home, "0 18 * * *", "pump off");
    home.run("set pump on").exits(0);
    daemon.end(Signal::KILL);
    home.set_calendar("2027-01-06 20:00:00");
    let _daemon = home.daemon();
    await_run(&home, 2, "done").has("(late; it was due on Wed 2027-01-06 18:00)");
    await_run(&home, 2, "skipped").has("2 runs were missed");
    assert_eq!(home.value("pump"), "off");
}

/// How often the thread that waits for schedules has gone to sleep.
fn scheduler_sleeps(pid: &Json) -> u64 {
    let tasks = std::fs::read_dir(format!("/proc/{pid}/task"))
        .unwrap()
        .flatten();
    let mut statuses =
        tasks.filter_map(|task| std::fs::read_to_string(task.path().join("status")).ok());
    let status = statuses
        .find(|status| status.starts_with("Name:\tschedules\n"))
        .unwrap_or_default();
    let count = status
        .lines()
        .find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
    count.map_or(0, |count| count.trim().parse().unwrap())
}

#[test]
fn a_kernel_without_timerfd_runs_schedules_and_finds_steps_and_only_it_is_polled() {
    let [usual, without_timerfd] = [false, true].map(|lacks| {
        let home = on_a_monday_at("05:00", "fan = { kind = 'level' }");
        let home = if lacks {
            home.on_a_kernel_without("timerfd")
        } else {
            home
        };
        let daemon = home.daemon();
        add(&home, "0 6 * * *", "fan 40");
        add(&home, "in 1s", "fan 10");
        await_run(&home, 2, "done");
        (daemon, home.json("status")["pid"].clone(), home)
    });
    let woken = |pid, before| scheduler_sleeps(pid) - before;
    let before = (
        scheduler_sleeps(&usual.1),
        scheduler_sleeps(&without_timerfd.1),
    );
    until("five glances at the clock", || {
        woken(&without_timerfd.1, before.1) >= 5
    });
    // The last command may still have been waking it.
    assert!(woken(&usual.1, before.0) <= 2);
    // No command is given from here on, as that would wake the runner.
    let (daemon, _, home) = without_timerfd;
    home.set_calendar("2027-01-04 06:00:00");
    daemon.expect("Schedule 1: fan: 40%");
}

#[test]
fn a_decimal_comma_is_read_wherever_a_duration_is() {
    let home = Home::simulated(
        "[devices]\npump = { kind = 'switch', max_on = '0,5h' }\ndoor = { kind = 'input' }",
    );
    let _daemon = home.daemon();
    home.run("set pump on --for 1,5h")
        .exits(0)
        .out
        .has("on for 30m");
    home.run("set pump on --for 1,500s")
        .exits(2)
        .err
        .has("its comma");
    cron(&home, &["add", "every 1,5h", "pump on for 0,5m"])
        .exits(0)
        .out
        .has("every 1h30m: pump on for 30s");
    let rule = "when door turns on then pump on for 1,5m, at most once every 0,5h";
    home.start(&["rule", "add", rule])
        .finish()
        .exits(0)
        .out
        .has("90s")
        .has("30m");
}

#[test]
fn schedules_go_on_from_memory_while_the_database_is_locked() {
    let home = Home::new("");
    let daemon = home.daemon();
    add(&home, "every 1s", "fan 30%");
    let lock = home.lock_database();
    home.await_status("locked");
    home.run("set fan 0").exits(0);
    home.await_value("fan", 30);
    cron(&home, &["add", "in 1h", "fan off"])
        .exits(1)
        .err
        .has("was not saved");
    home.run("cron pause 1").exits(0);
    assert_eq!(home.json("cron list")[0]["state"], "paused");
    daemon.end(Signal::KILL);
    drop(lock);
    assert_eq!(home.json("cron list")[0]["state"], "paused");
}

#[test]
fn the_runner_has_a_thread_only_while_there_is_a_schedule() {
    let home = Home::new("");
    let _daemon = home.daemon();
    let tasks = format!("/proc/{}/task", home.json("status")["pid"]);
    let is_runner = |task: std::fs::DirEntry| {
        std::fs::read(task.path().join("comm")).is_ok_and(|name| name == b"schedules\n")
    };
    let has_runner = || std::fs::read_dir(&tasks).unwrap().flatten().any(is_runner);
    assert!(!has_runner());
    add(&home, "in 1h", "fan on");
    until("the runner to start", has_runner);
    home.run("cron remove 1").exits(0);
    until("the runner to end", || !has_runner());
}

#[test]
fn a_sentence_with_another_time_is_read_back_and_waits_for_a_yes_with_no_model() {
    let home = Home::new("timezone = 'Asia/Tokyo'\n");
    for (sentence, meaning) in [
        (
            "pump on for 20s every day at 6",
            "every day at 06:00 (Asia/Tokyo): pump on for 20s",
        ),
        (
            "Every weekday at 6:30 pm, turn the heater on.",
            "every weekday at 18:30 (Asia/Tokyo): heater on",
        ),
        (
            "turn on the pump tomorrow at 7 for 5 minutes",
            " 07:00 (Asia/Tokyo): pump on for 5m",
        ),
        ("set the fan to 40% every 15 minutes", "every 15m: fan 40"),
        (
            "turn off the fan and the heater in half an hour",
            "once, in 30m: fan off, heater off",
        ),
        (
            "heater on daily at 7",
            "every day at 07:00 (Asia/Tokyo): heater on",
        ),
        (
            "turn on the heater at 6pm",
            " 18:00 (Asia/Tokyo): heater on",
        ),
        (
            "heater on at 6:30 on Mondays",
            "every Monday at 06:30 (Asia/Tokyo): heater on",
        ),
        ("turn on the pmup in 10 minutes", "once, in 10m: pump on"),
        ("fan off in two hours", "once, in 2h: fan off"),
    ] {
        let reply = home.ask(sentence);
        assert!(
            reply["pending"]["text"].text().contains(meaning),
            "{sentence}: {reply}"
        );
    }
    assert_eq!(home.json("cron list"), json!([]));
    home.ask("yes")["reply"]
        .has("✓ Schedule 1 added, once, in 2h: fan off")
        .has("no daemon is running");
    home.ask("fan 250% in two hours")["reply"].has("Nothing was scheduled");
    for sentence in [
        "don't turn the pump on every day at 6",
        "did the pump turn on at 6?",
        "pump on every day at 6 unless it rains",
        "pump on and fan off in two hours",
        "pump on every other day at 6",
        "pump on tomorrow",
    ] {
        assert_eq!(home.ask(sentence)["actions"], json!([]), "{sentence}");
    }
    assert_eq!(count(&home, "cron list"), 1);
}

#[test]
fn a_time_over_max_on_and_a_device_that_has_gone_are_pointed_out() {
    let home = Home::new("");
    add(&home, "every 2h", "pump on for 1h")["warnings"].has("only 10m at a time, by its max_on");
    assert!(
        !add(&home, "every 2h", "pump on for 10m and fan 40")
            .to_string()
            .contains("max_on")
    );
    let config = home.config();
    home.write("config.toml", config.replace("fan = ", "vent = "));
    home.run("cron list")
        .exits(0)
        .out
        .has("Warning: fan is no longer in the config");
    home.json("cron list")[1]["warnings"].has("fan is no longer");
}
