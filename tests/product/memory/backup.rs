//! `backup` and `restore`.

use std::fs;

use super::stubs::Embedder;
use super::{found, store, texts};
use crate::support::*;

const LIMITED: &str = "[devices]\npump = { kind = 'switch', min_off = '1h' }\nfan = { kind = 'level' }\nsoil = { kind = 'sensor', sim_value = 50 }\n";

fn run(home: &Home, words: &[&str]) -> RunResult {
    home.start(words).finish().exits(0)
}

fn back_up(home: &Home) -> String {
    home.json("backup")["file"].text()
}

#[test]
fn a_running_daemon_goes_back_to_a_backup_and_keeps_its_stop_and_its_marks() {
    let embedder = Embedder::start();
    let home = Home::simulated(&format!("{}{LIMITED}", embedder.section()));
    let daemon = home.daemon();
    store(&home, "", "the car is in the barn");
    home.run("memory embed").exits(0);
    home.write("SOUL.md", "Be brief.");
    home.run("memory pin the well is deep").exits(0);
    run(&home, &["rule", "add", "when soil < 30 then fan 70"]);
    run(&home, &["cron", "add", "0 6 1 1 *", "fan 20"]);
    let backup = back_up(&home);

    home.run("memory forget 1").exits(0);
    store(&home, "", "our dog sleeps upstairs");
    assert_eq!(found(&home, "", "upstairs").len(), 1);
    home.write("SOUL.md", "Ramble.");
    for line in [
        "memory unpin 1",
        "rule remove 1",
        "cron remove 1",
        "set pump on",
        "set pump off",
    ] {
        home.run(line).exits(0);
    }
    run(&home, &["rule", "add", "when soil < 30 then fan 10"]);
    home.run("estop").exits(0);
    home.run(&format!("restore {backup}")).exits(0);

    assert_eq!(
        (
            found(&home, "", "barn").len(),
            found(&home, "", "automobile").len(),
            found(&home, "", "dog").len()
        ),
        (1, 1, 0)
    );
    assert_eq!(
        (
            embedder.times_asked("the car is in the barn"),
            &store(&home, "", "new")["id"]
        ),
        (1, &json!(3))
    );
    assert_eq!(
        fs::read_to_string(home.file("SOUL.md")).unwrap(),
        "Be brief."
    );
    home.run("memory pins").out.has("the well");
    home.run("cron list").out.has("fan 20");
    home.run("rule list").out.has("fan 70").lacks("fan 10");
    assert_eq!(home.json("status")["estop"], true);
    home.run("estop resume").exits(0);
    home.run("set pump on").exits(1).err.has("min_off");
    home.run("sim soil 10").exits(0);
    home.await_value("fan", 70);

    home.run("estop").exits(0);
    daemon.end(Signal::TERM).exits(0);
    let marks = fs::read(home.file("gate.json")).unwrap();
    home.run(&format!(
        "restore {}",
        home.file("before-restore.backup").display()
    ))
    .exits(0);
    assert_eq!(fs::read(home.file("gate.json")).unwrap(), marks);
    assert_eq!(
        texts(&home.json("memory list")),
        ["our dog sleeps upstairs"]
    );
}

#[test]
fn a_schedule_that_ran_after_the_backup_does_not_run_again() {
    let model = Model::new([say("Water the basil.")]);
    let home = Home::new(&model.section("custom"));
    run(&home, &["cron", "add", "in 1s", "remind me of the basil"]);
    let backup = back_up(&home);
    let _daemon = home.daemon();
    until("the run", || home.json("cron list") == json!([]));
    // The second restore finds it among the schedules again.
    for _ in 0..2 {
        home.run(&format!("restore {backup}")).exits(0);
        assert_eq!(
            (&home.json("cron list")[0]["state"], model.requests().len()),
            (&json!("finished"), 1)
        );
    }
}

#[test]
fn a_second_restore_keeps_what_the_first_one_replaced() {
    let home = Home::new("");
    store(&home, "", "the basil likes sun");
    let backup = back_up(&home);
    for note in [
        "the mint likes shade",
        "the sage likes sand",
        "the dill likes rain",
    ] {
        store(&home, "", note);
        home.run(&format!("restore {backup}")).exits(0);
    }
    home.run(&format!(
        "restore {}",
        home.file("before-restore.backup.1").display()
    ))
    .exits(0)
    .out
    .has(".backup.3");
    assert_eq!(
        texts(&home.json("memory list")),
        ["the basil likes sun", "the mint likes shade"]
    );
}

#[test]
fn a_rule_that_has_fired_does_not_fire_again_however_it_comes_back() {
    const RULE: &str = "when soil < 30 then pump on for 100ms, at most once a day";
    // When the second rule has fired, the first has been evaluated too.
    let home_with_rules = || {
        let home = Home::new("");
        run(&home, &["rule", "add", RULE]);
        run(
            &home,
            &["rule", "add", "when door is on then fan 70 else fan 0"],
        );
        home
    };
    let stays_off = |home: &Home| {
        let runs = || home.run("history pump --csv").out.matches(",on,").count();
        home.run("sim soil 50").exits(0);
        home.run("sim soil 10").exits(0);
        home.run("sim door on").exits(0);
        home.await_value("fan", 70);
        assert_eq!(runs(), 1);
    };
    for is_added_again in [false, true] {
        let home = home_with_rules();
        let early = home.file("early.backup").display().to_string();
        home.run(&format!("backup {early}")).exits(0);
        if is_added_again {
            home.run("rule remove 1").exits(0);
            run(&home, &["rule", "add", RULE]);
        }
        let _daemon = home.daemon();
        until("the firing", || home.json("why pump")["cause"] == "timer");
        let late = home.file("late.backup").display().to_string();
        until("its record", || {
            home.run(&format!("backup {late}")).exits(0);
            let count = |row: &rusqlite::Row| row.get::<_, u32>(0);
            let sql = "SELECT count(*) FROM changes WHERE cause = 'timer'";
            rusqlite::Connection::open(&late)
                .unwrap()
                .query_row(sql, [], count)
                .unwrap()
                == 1
        });
        home.run(if is_added_again {
            "rule remove 3"
        } else {
            "rule remove 1"
        })
        .exits(0);
        home.run(&format!("restore {early}")).exits(0);
        home.run("why pump").out.has("went off");
        home.run("rule list").out.has("at most once");
        stays_off(&home);

        let new_card = Home::empty();
        new_card.run(&format!("restore {late}")).exits(0);
        let _daemon = new_card.daemon();
        stays_off(&new_card);
    }
}

#[test]
fn a_one_shot_that_was_reworded_before_it_ran_does_not_run_again() {
    let model = Model::new([fail(400, "no")]);
    let home = Home::new(&model.section("custom"));
    run(&home, &["cron", "add", "in 1s", "remind me of the basil"]);
    let backup = back_up(&home);
    run(
        &home,
        &["cron", "update", "1", "--text", "remind me of the mint"],
    );
    let _daemon = home.daemon();
    until("the run", || {
        home.json("cron history")[0]["outcome"] == "failed"
    });
    home.run(&format!("restore {backup}")).exits(0);
    assert_eq!(home.json("cron list")[0]["state"], "finished");
}

#[test]
fn a_backup_sets_up_a_new_card_and_never_replaces_a_config() {
    let home = Home::new("[memory]\nbackend = 'markdown'\n");
    store(&home, "", "the basil likes sun");
    let skill = [
        "skills/frost/SKILL.md",
        "skills/frost/more/fleece.txt",
        "skills/frost/.origin",
    ];
    std::fs::create_dir_all(home.file("skills/frost/more")).unwrap();
    for file in skill {
        home.write(file, "Cover the beds.");
    }
    let (backup, fresh, other) = (back_up(&home), Home::empty(), Home::simulated(LIMITED));
    fresh.run(&format!("restore {backup}")).exits(0);
    assert_eq!(
        (found(&fresh, "", "basil").len(), fresh.value("soil")),
        (1, json!(23))
    );
    assert!(skill.iter().all(|file| fresh.file(file).is_file()));
    store(&fresh, "--category recipes", "pesto");
    fresh.run(&format!("restore {backup}")).exits(0);
    assert_eq!(
        (
            texts(&fresh.json("memory list")).len(),
            &store(&fresh, "", "new")["id"]
        ),
        (1, &json!(3))
    );
    other
        .run(&format!("restore {backup}"))
        .exits(0)
        .out
        .has("config.from-backup.toml");
    assert_eq!(other.value("soil"), 50);
}

#[test]
fn the_personas_that_the_config_names_travel_if_they_are_in_the_home() {
    let (elsewhere, fresh) = (Home::empty(), Home::empty());
    let outside = elsewhere.file("ivy.md");
    let bots = format!(
        "[[bots]]\nname = 'ash'\npersona = './people/ash.txt'\n[[bots]]\nname = 'ivy'\npersona = {outside:?}\n"
    );
    let home = Home::new(&format!("[identity]\naieos_path = 'me.json'\n{bots}"));
    fs::create_dir(home.file("people")).unwrap();
    let files = [("me.json", "{}"), ("people/ash.txt", "Be calm.")];
    for (name, text) in files {
        home.write(name, text);
    }
    elsewhere.write("ivy.md", "Be kind.");
    let backup = home.file("one.backup").display().to_string();
    home.run(&format!("backup {backup}"))
        .exits(0)
        .out
        .has("ivy.md is not in it");
    fresh.run(&format!("restore {backup}")).exits(0);
    for (name, text) in files {
        assert_eq!(fs::read_to_string(fresh.file(name)).unwrap(), text);
    }
    let other = Home::new("");
    other.run(&format!("restore {backup}")).exits(0);
    assert!(
        !other.file("me.json").exists(),
        "its own config does not name it"
    );
}

#[test]
fn what_is_not_a_whole_backup_changes_nothing_and_a_damaged_database_can_be_restored() {
    let home = Home::new("");
    store(&home, "", "the basil likes sun");
    let (backup, bad) = (back_up(&home), home.file("bad").display().to_string());
    store(&home, "", "the mint likes shade");
    let whole = fs::read(&backup).unwrap();
    let mut newer = whole.clone();
    newer[60] = 1;
    for (contents, remedy) in [
        (&b""[..], "not a whole"),
        (b"text", "not a whole"),
        (&whole[..whole.len() / 2], "not a whole"),
        (&newer, "upgrade"),
    ] {
        home.write("bad", contents);
        home.run(&format!("restore {bad}"))
            .exits(1)
            .err
            .has("nothing was restored")
            .has(remedy);
    }
    for name in ["pinward.db", "config.toml"] {
        home.run(&format!("backup {}", home.file(name).display()))
            .exits(1)
            .err
            .has("is not a backup");
    }
    home.run(&format!("backup {bad}/in/no/folder"))
        .exits(1)
        .err
        .has("no backup was made");
    assert_eq!(texts(&home.json("memory list")).len(), 2);

    home.write("pinward.db", "not a database at all");
    let _ = fs::remove_file(home.file("pinward.db-wal"));
    home.run(&format!("backup {backup}"))
        .exits(1)
        .err
        .has("damaged");
    home.run(&format!("restore {backup}")).exits(0);
    assert_eq!(texts(&home.json("memory list")), ["the basil likes sun"]);
    assert!(home.file("pinward.db.damaged-1").exists());
}

#[test]
fn the_last_backup_before_a_loss_is_not_written_over() {
    let losses: [fn(&Home); 5] = [
        |home| home.write("config.toml", ""),
        |home| home.write("pinward.db", ""),
        |home| {
            fs::remove_file(home.file("pinward.db")).unwrap();
            home.ask("pump off");
        },
        |home| fs::remove_file(home.file("pinward.db")).unwrap(),
        |home| {
            home.write("pinward.db", "not a database at all");
            store(home, "", "the mint likes shade");
        },
    ];
    for lose in losses {
        let home = Home::new("");
        store(&home, "", "the basil likes sun");
        let backup = back_up(&home);
        home.run(&format!("backup {backup}"))
            .exits(0)
            .out
            .lacks("before-loss");
        for name in ["pinward.db-wal", "pinward.db-shm"] {
            drop(fs::remove_file(home.file(name)));
        }
        lose(&home);
        home.run(&format!("backup {backup}"))
            .exits(0)
            .out
            .has(".before-loss-1");
        home.run(&format!("backup {backup}"))
            .exits(0)
            .out
            .lacks("before-loss");
        home.write("config.toml", "board = 'sim'");
        home.run(&format!("restore {backup}.before-loss-1"))
            .exits(0);
        assert_eq!(texts(&home.json("memory list")), ["the basil likes sun"]);
    }
}

#[test]
fn backups_made_during_writes_are_each_whole() {
    let (home, copy) = (Home::new(""), Home::new(""));
    let _daemon = home.daemon();
    std::thread::scope(|threads| {
        let writer = threads.spawn(|| {
            (0..30).for_each(|number| drop(store(&home, "", &format!("seedling {number}"))))
        });
        loop {
            let was_done = writer.is_finished();
            let file = copy.file("copy.backup").display().to_string();
            home.run(&format!("backup {file}")).exits(0);
            copy.run(&format!("restore {file}")).exits(0);
            let kept = texts(&copy.json("memory list")).len();
            assert_eq!(found(&copy, "--limit 99", "seedling").len(), kept);
            if was_done {
                break assert_eq!(kept, 30);
            }
        }
    });
}
