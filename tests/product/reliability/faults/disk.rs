//! A real file system that is full or read-only: a small tmpfs over the home, in a user namespace.

use std::process::Command;

use super::{add_rule, devices_and_rules_work, for_each_seed};
use crate::support::*;

const FILL: &str = "! cat /dev/zero > filler";

/// The namespace lasts as long as `_holder`. The home's commands run inside it.
struct Disk {
    home: Home,
    _holder: Process,
}

impl Disk {
    /// With a rule and a note that a daemon has stored before it got `ending`.
    fn after(ending: Signal) -> Self {
        let mut home = Home::new("");
        let script = r#"exec < "$0/config.toml"; mount -t tmpfs -o size=2m disk "$0"; cat > "$0/config.toml"; echo $$ ready"#;
        let mut unshare = Command::new("unshare");
        let holder = Process::start(
            unshare
                .args(["-Urm", "sh", "-ec", &format!("{script}; exec sleep 1h")])
                .arg(home.file("")),
        );
        holder.expect("ready");
        let pid = holder.out().replace(" ready\n", "");
        home.wrapper = ["nsenter", "-U", "-m", "--preserve-credentials", "-t", &pid]
            .map(String::from)
            .into();
        let daemon = home.daemon();
        add_rule(&home);
        home.run("memory store the first note").exits(0);
        daemon.end(ending);
        Self {
            home,
            _holder: holder,
        }
    }

    #[track_caller]
    fn sh(&self, script: &str) {
        let mut command = Command::new("nsenter");
        command
            .args(&self.home.wrapper[1..])
            .args(["sh", "-ec", &format!("cd \"$0\"; {script}")]);
        Process::start(command.arg(self.home.file("")))
            .finish()
            .exits(0);
    }

    #[track_caller]
    fn has_recovered(&self) {
        self.home.run("memory store a later note").exits(0);
        self.home
            .json("memory list")
            .has("the first note")
            .has("a later note");
        self.home
            .run("estop")
            .exits(0)
            .out
            .lacks("cannot be written");
        assert_eq!(self.home.json("status")["problems"], json!([]));
    }
}

#[test]
fn a_disk_that_fills_under_a_running_daemon_loses_nothing_that_was_acknowledged() {
    for_each_seed(|rng| {
        let disk = Disk::after(Signal::TERM);
        let (home, _daemon) = (&disk.home, disk.home.daemon());
        disk.sh(&format!("{FILL}; truncate -s -{}k filler", rng.u8(..)));
        let stored = (0..)
            .take_while(|number| home.run(&format!("memory store note {number}")).code == 0)
            .count();
        home.json("status")["problems"].has("disk is full");
        // The database gives back what a failed write took, and something else takes that too.
        disk.sh("! cat /dev/zero >> filler");
        devices_and_rules_work(home, rng);
        disk.sh("rm filler");
        disk.has_recovered();
        assert_eq!(
            home.json("memory list").as_array().unwrap().len(),
            stored + 2
        );
    });
}

#[test]
fn the_stop_the_rests_and_the_levels_to_restore_outlast_a_kill_on_a_full_disk() {
    let disk = Disk::after(Signal::TERM);
    let more = "lamp = { kind = 'level', on_start = 'restore' }\nmister = { kind = 'switch', min_off = '1h' }";
    disk.sh(&format!("echo \"{more}\" >> config.toml; {FILL}"));
    let (home, daemon) = (&disk.home, disk.home.daemon());
    home.run("set lamp 70").exits(0);
    home.run("set mister on").exits(0);
    home.run("set lamp 5").exits(0);
    home.run("estop resume")
        .exits(0)
        .out
        .lacks("cannot be written");
    daemon.end(Signal::KILL);
    let daemon = home.daemon();
    home.await_value("lamp", 5);
    home.run("set mister on").exits(1).err.has("min_off");
    home.run("estop").exits(0).out.lacks("cannot be written");
    daemon.end(Signal::KILL);
    assert_eq!(home.json("status")["estop"], true);

    // With no gate.json to overwrite and no room for a new one, an empty file latches the stop.
    disk.sh("rm gate.json; ! cat /dev/zero >> filler");
    home.run("estop").exits(0);
    assert_eq!(home.json("status")["estop"], true);
    home.run("estop resume").exits(0);
    assert_eq!(home.json("status")["estop"], false);
}

#[test]
fn a_cooldown_a_schedules_progress_and_a_removal_outlast_a_kill_on_a_full_disk() {
    let disk = Disk::after(Signal::TERM);
    let home = &disk.home;
    let run = |words: &[&str]| drop(home.start(words).finish().exits(0));
    run(&[
        "rule",
        "add",
        "when door is on then heater on for 10m, at most once a day",
    ]);
    run(&["rule", "add", "when soil < 5 then fan 10"]);
    run(&["rule", "add", "when soil < 10 then pump on"]);
    for when in ["every 1h", "every 2h"] {
        run(&["cron", "add", when, "fan 20"]);
    }
    run(&["cron", "add", "in 1s", "feeder on"]);
    disk.sh(FILL);
    let daemon = home.daemon();
    home.run("sim door on").exits(0);
    home.await_value("heater", "on");
    until("the one-shot", || {
        home.json("cron list")[2]["last"] != Json::Null || home.json("cron list")[2].is_null()
    });
    for line in ["rule remove 4", "cron pause 1", "cron remove 2"] {
        home.run(line).exits(0);
    }
    let states = || {
        home.json("cron list")
            .as_array()
            .unwrap()
            .iter()
            .map(|job| job["state"].clone())
            .collect::<Vec<_>>()
    };
    let before = states();
    daemon.end(Signal::KILL);
    for is_full in [true, false] {
        let daemon = home.daemon();
        home.run("sim door on").exits(0);
        home.run("sim soil 1").exits(0);
        home.await_value("fan", 10);
        assert_eq!(
            (home.value("heater"), home.value("pump"), states()),
            (json!("off"), json!("off"), before.clone())
        );
        if is_full {
            disk.sh("rm filler");
            run(&["rule", "add", "when air < 0 then fan 0"]);
            disk.sh("! grep -q { progress.json");
        }
        daemon.end(Signal::KILL);
    }
}

#[test]
fn a_database_that_is_damaged_or_deleted_on_a_full_disk_is_carried_over_once_there_is_room() {
    let damage = "dd if=/dev/zero of=pinward.db bs=4096 seek=PAGE count=1 conv=notrunc";
    for is_deleted in [false, true] {
        let disk = Disk::after(Signal::TERM);
        if !is_deleted {
            disk.sh(&damage.replace("PAGE", &(root_page("messages") - 1).to_string()));
        }
        let (home, daemon) = (&disk.home, disk.home.daemon());
        home.run("memory store a second note").exits(0);
        disk.sh(&format!(
            "{FILL}; {}",
            if is_deleted { "rm pinward.db" } else { "true" }
        ));
        home.ask("fan 20");
        home.json("status")["problems"].has("free");
        disk.sh("rm filler");
        home.ask("fan 30");
        daemon.end(Signal::KILL);
        home.run("rule list").out.has("when air > 30");
        home.json("memory list")
            .has("the first note")
            .has("a second note");
    }
}

/// The page at which `table` begins, which is the same in any database that this version has made.
fn root_page(table: &str) -> u32 {
    let home = Home::new("");
    home.run("memory store a note").exits(0);
    home.root_page(table)
}

#[test]
fn a_read_only_home_restores_no_level_since_it_may_be_out_of_date() {
    let disk = Disk::after(Signal::TERM);
    disk.sh("echo \"lamp = { kind = 'level', on_start = 'restore' }\" >> config.toml");
    let (home, daemon) = (&disk.home, disk.home.daemon());
    home.run("set lamp 70").exits(0);
    home.run("estop resume").exits(0);
    daemon.end(Signal::KILL);
    disk.sh("mount -o remount,bind,ro \"$0\"");
    let _daemon = home.daemon();
    home.await_status("read-only");
    assert_eq!(home.value("lamp"), 0);
    home.run("estop")
        .exits(0)
        .out
        .has("gate.json cannot be written");
}

#[test]
fn stored_rules_run_from_a_disk_that_is_full_or_read_only_at_the_start() {
    let read_only = "mount -o remount,bind,ro /; mount -o remount,bind,ro \"$0\"";
    let faults = [
        (FILL, "disk is full", "rm filler"),
        (read_only, "read-only", "mount -o remount,bind,rw \"$0\""),
    ];
    for_each_seed(|rng| {
        // After a kill, the rule is in the database's log alone.
        for (ending, loss) in [
            (Signal::TERM, ""),
            (Signal::KILL, ""),
            (Signal::KILL, "rm pinward.db-shm;"),
        ] {
            for (fault, name, cure) in faults {
                println!("{name} after {ending:?} {loss}");
                let disk = Disk::after(ending);
                disk.sh(&format!("{loss} {fault}"));
                let _daemon = disk.home.daemon();
                devices_and_rules_work(&disk.home, rng);
                disk.home.json("memory list").has("the first note");
                disk.home
                    .run("memory store too much")
                    .exits(1)
                    .err
                    .has(name);
                disk.home.json("status")["problems"]
                    .has(name)
                    .lacks("rules are not running");
                disk.sh(cure);
                disk.has_recovered();
            }
        }
    });
}

#[test]
fn a_read_only_root_is_no_fault_while_the_home_can_be_written() {
    let disk = Disk::after(Signal::TERM);
    disk.sh("mount -o remount,bind,ro /; test ! -w /");
    let _daemon = disk.home.daemon();
    for_each_seed(|rng| devices_and_rules_work(&disk.home, rng));
    disk.has_recovered();
}
