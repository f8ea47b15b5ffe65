//! A database that is damaged, deleted, full, read-only, locked or from the future.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const PUMP: &str = "[devices.pump]\nkind = 'switch'\nmin_off = '1h'";

fn with_a_note() -> Home {
    let home = Home::simulated(PUMP);
    home.run("memory store the first note").exits(0);
    home
}

fn devices_and_limits_work(home: &Home) {
    assert_eq!(home.ask("pump on for 100ms")["actions"][0]["ok"], true);
    home.await_value("pump", "off");
    home.run("set pump on").exits(1).err.has("min_off");
    home.run("estop").exits(0);
    assert_eq!(home.json("status")["estop"], true);
}

#[test]
fn a_damaged_database_is_set_aside_whole_and_reported() {
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.truncate(5000),
        |bytes| bytes[..40].fill(7),
        |bytes| bytes.truncate(1),
    ];
    for damage in damages {
        let home = with_a_note();
        let mut bytes = fs::read(home.file("pinward.db")).unwrap();
        damage(&mut bytes);
        home.write("pinward.db", &bytes);
        home.write("pinward.db.damaged-1", "an earlier one");
        let _daemon = home.daemon();
        home.await_status("set aside as pinward.db.damaged-2");
        assert_eq!(fs::read(home.file("pinward.db.damaged-2")).unwrap(), bytes);
        home.run("memory store a new note").exits(0);
        devices_and_limits_work(&home);
    }
}

/// With a rule, a schedule and a second note, and with the first note forgotten.
fn with_a_little_of_everything() -> Home {
    let home = with_a_note();
    home.start(&["rule", "add", "when pump is on then notify \"wet\""])
        .finish()
        .exits(0);
    home.start(&["cron", "add", "0 6 * * *", "pump on for 20s"])
        .finish()
        .exits(0);
    home.run("memory store the key is under the pot").exits(0);
    home.run("memory forget 1").exits(0);
    home
}

#[track_caller]
fn has_a_little_of_everything(home: &Home) {
    home.run("rule list").out.has("wet");
    home.run("cron list").out.has("pump on for 20s");
    assert_eq!(home.json("memory recall keys")[0]["id"], 2);
    home.run("doctor").out.has("sound");
}

#[test]
fn a_damaged_page_costs_only_its_own_table() {
    let home = with_a_little_of_everything();
    home.zero_page(home.root_page("messages"));
    let daemon = home.daemon();
    home.ask("pump off");
    home.await_status("but the conversations could not be read whole;");
    daemon.end(Signal::KILL);
    has_a_little_of_everything(&home);
}

#[test]
fn the_rows_on_both_sides_of_a_damaged_page_are_carried() {
    let home = Home::new("");
    let notes: String = (0..100)
        .map(|n| json!({"text": format!("tray {n} {}", "of basil ".repeat(40))}).to_string() + "\n")
        .collect();
    home.write("notes.jsonl", notes);
    home.run(&format!(
        "memory import {}",
        home.file("notes.jsonl").display()
    ))
    .exits(0);
    let bytes = fs::read(home.file("pinward.db")).unwrap();
    // In SQLite's format, a leaf page of a table begins with the byte 13.
    let has_it = |page: &[u8]| page[0] == 13 && page.windows(8).any(|bytes| bytes == b"tray 50 ");
    home.zero_page(bytes.chunks(4096).position(has_it).unwrap() as u32 + 1);
    let listed = home.run("--json memory list").exits(0);
    listed.err.has("but the notes could not be read whole");
    listed.out.has("tray 0 ").has("tray 99 ").lacks("tray 50 ");
    assert!(listed.json().as_array().unwrap().len() >= 85);
}

#[test]
fn a_database_that_is_deleted_in_use_is_written_again_and_one_that_is_replaced_is_taken_up() {
    for deleted in [
        &["pinward.db"][..],
        &["pinward.db", "pinward.db-wal", "pinward.db-shm"],
    ] {
        let home = with_a_little_of_everything();
        let daemon = home.daemon();
        home.run("memory store before the loss").exits(0);
        for name in deleted.iter() {
            fs::remove_file(home.file(name)).unwrap();
        }
        home.run("memory store after the loss").exits(0);
        home.await_status("deleted while in use, and is written again with all of its data");
        daemon.end(Signal::KILL);
        has_a_little_of_everything(&home);
        home.json("memory list")
            .has("before the loss")
            .has("after the loss");

        let daemon = home.daemon();
        home.run("memory store in the old log").exits(0);
        fs::rename(with_a_note().file("pinward.db"), home.file("pinward.db")).unwrap();
        home.await_status("replaced while in use");
        home.run("memory store in the new file").exits(0);
        daemon.end(Signal::KILL);
        home.json("memory list")
            .has("the first note")
            .has("in the new file")
            .lacks("old log");
    }
}

#[test]
fn a_full_disk_is_reported_and_loses_no_earlier_note() {
    let mut home = with_a_note();
    // No file may grow past this, which leaves room for the log that the test reads.
    home.wrapper = vec!["prlimit".into(), "--fsize=40000".into()];
    let daemon = home.daemon();
    let mut stored = 1;
    while home
        .run(&format!(
            "memory store {stored} {}",
            "filler ".repeat(500).trim_end()
        ))
        .code
        == 0
    {
        stored += 1;
        assert!(stored < 100, "the disk never filled");
    }
    home.json("status")["problems"].has("full");
    devices_and_limits_work(&home);
    daemon.end(Signal::TERM).exits(0);
    home.wrapper.clear();
    assert_eq!(home.json("memory list").as_array().unwrap().len(), stored);
}

#[test]
fn a_read_only_home_is_reported_and_still_has_a_daemon() {
    let mut home = with_a_note();
    if rustix::process::geteuid().is_root() {
        home.wrapper = vec![
            "setpriv".into(),
            "--bounding-set=-dac_override".into(),
            "--inh-caps=-all".into(),
        ];
    }
    fs::set_permissions(home.file("pinward.db"), Permissions::from_mode(0o400)).unwrap();
    fs::set_permissions(home.file(""), Permissions::from_mode(0o500)).unwrap();
    let _daemon = home.daemon();
    home.await_status("read-only");
    home.run("memory store another")
        .exits(1)
        .err
        .has("writable");
    devices_and_limits_work(&home);
    fs::set_permissions(home.file(""), Permissions::from_mode(0o700)).unwrap();
    fs::set_permissions(home.file("pinward.db"), Permissions::from_mode(0o600)).unwrap();
    home.run("memory store another").exits(0);
    home.json("memory list").has("the first note");
}

#[test]
fn a_database_from_a_later_version_is_left_alone() {
    let home = with_a_note();
    home.lock_database()
        .execute_batch("PRAGMA user_version = 999; COMMIT")
        .unwrap();
    let before = fs::read(home.file("pinward.db")).unwrap();
    let _daemon = home.daemon();
    home.run("memory list").exits(1).err.has("upgrade Pinward");
    devices_and_limits_work(&home);
    assert_eq!(fs::read(home.file("pinward.db")).unwrap(), before);
}

#[test]
fn with_the_model_hung_sqlite_locked_and_the_broker_down_timers_and_the_stop_still_work() {
    let (model, mut broker) = (Model::new([Answer::Hang]), Broker::new());
    let home = Home::new(&format!(
        "{}timeout = '1h'\n{}",
        model.section("custom"),
        broker.section()
    ));
    let _daemon = home.daemon();
    home.await_status("\"connected\":true");
    let lock = home.lock_database();
    broker.stop();
    let hung = home.start(&["agent", "-m", "think about it"]);
    model.await_requests(1);
    home.await_status("\"connected\":false")["problems"].has("locked");

    assert_eq!(home.ask("pump on for 1s")["actions"][0]["ok"], true);
    home.await_value("pump", "off");
    home.run("set fan 80").exits(0);
    home.run("estop").exits(0);
    assert_eq!(home.value("fan"), 0);
    hung.finish().exits(1).out.has("stopped");
    drop(lock);
    home.run("memory store it is over").exits(0);
}

#[test]
fn an_idle_daemon_asks_no_model_and_writes_nothing() {
    let (model, broker) = (Model::new([say("Hello.")]), Broker::new());
    let home = Home::new(&(model.section("custom") + &broker.section())).with_false_calendar("+0");
    let _daemon = home.daemon();
    home.await_status("\"connected\":true");
    let files = || {
        let entries = fs::read_dir(home.file(""))
            .unwrap()
            .map(Result::unwrap)
            .filter(|entry| entry.file_name() != "calendar");
        entries
            .map(|entry| {
                (
                    entry.file_name(),
                    entry.metadata().unwrap().modified().unwrap(),
                )
            })
            .collect::<std::collections::BTreeMap<_, _>>()
    };
    let before = files();
    for hour in 1..=24 {
        home.set_calendar(&format!("+{hour}h"));
        home.run("get").exits(0);
    }
    assert_eq!((files(), model.requests().len()), (before, 0));
}
