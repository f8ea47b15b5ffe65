//! `device add`, `edit` and `remove`.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use crate::support::*;

const SHED: &str = "\
# The shed.
board = 'sim'

[devices.pump] # By the door.
kind = 'switch'
max_on = '1m'  # The hose is thin.
only_while = 'tank > 10'

[devices.tank]
kind = 'sensor'
sim_value = 50

[rules]
low = 'when tank < 20 then notify \"low\"'
";

#[track_caller]
fn device(home: &Home, arguments: &[&str]) -> RunResult {
    home.start(&[&["device"], arguments].concat()).finish()
}

#[test]
fn values_are_written_in_the_type_that_their_key_takes() {
    let home = Home::with_config(SHED);
    let keys = [
        "kind=switch",
        "pin=17",
        "active_low=true",
        "name=42",
        "aliases=fog,spray",
        "description=north, by the tap",
    ];
    device(&home, &[&["add", "mister"], &keys[..]].concat())
        .exits(0)
        .out
        .has("no daemon is running");
    home.run("device add soil kind=sensor sim_value=0.50")
        .exits(0);
    home.run("device edit pump max_on=10m only_while=").exits(0);
    let added = "[devices.mister]\nkind = \"switch\"\npin = 17\nactive_low = true\nname = \"42\"\n\
                 aliases = [\"fog\", \"spray\"]\ndescription = \"north, by the tap\"\n\n\
                 [devices.soil]\nkind = \"sensor\"\nsim_value = \"0.50\"\n\n[rules]";
    let edited = SHED
        .replace("'1m'", "\"10m\"")
        .replace("only_while = 'tank > 10'\n", "");
    assert_eq!(home.config(), edited.replace("[rules]", added));
    assert_eq!(home.value("soil"), 0.5);
    home.run("get spray").exits(0).out.has("off");
    for id in ["mister", "soil"] {
        device(&home, &["remove", id]).exits(0);
    }
    assert_eq!(home.config(), edited);
    home.audited("change")
        .has("Device pump changed: max_on=10m");
}

#[test]
fn a_change_that_would_not_load_is_explained_and_leaves_the_file_alone() {
    let home = Home::with_config(SHED).with_variable("PINWARD_DEVICES__PUMP__MIN_OFF", "1s");
    for (line, reason) in [
        ("add pump kind=switch", "there already"),
        ("add fan pin=3", "devices.fan.kind"),
        ("edit pmup max_on=1m", "did you mean \"pump\"?"),
        ("edit pump maxon=1m", "did you mean \"max_on\"?"),
        ("edit pump max_on=soon", "devices.pump.max_on"),
        ("edit pump active_low=maybe", "true or false"),
        ("edit pump max_on", "not KEY=VALUE"),
        ("edit pump name=a name=b", "twice"),
        ("edit pump maxon=", "is not set"),
        (
            "edit pump min_off=5m",
            "PINWARD_DEVICES__PUMP__MIN_OFF overrides",
        ),
        ("edit pump name=a\n[mqtt]", "one line"),
        ("remove tank", "devices.pump.only_while, rules.low"),
    ] {
        home.run(&format!("device {line}")).exits(1).err.has(reason);
        assert_eq!(home.config(), SHED);
    }

    // A broken config is named by its line, and can be mended.
    home.edit_config("'1m'", "'soon'");
    home.run("device edit tank unit=%")
        .exits(1)
        .err
        .has("config.toml:6");
    home.run("device edit pump max_on=1m").exits(0);
}

#[test]
fn the_daemon_takes_the_change_and_what_it_breaks_is_named() {
    for has_daemon in [false, true] {
        let home = Home::with_config(SHED);
        let _daemon = has_daemon.then(|| home.daemon());
        home.run("device add fan kind=level").exits(0);
        home.run("set fan 40 --for 10ms").exits(0);
        home.run("rule add when tank > 90 then fan 40").exits(0);
        home.start(&["cron", "add", "every 1h", "fan 20"])
            .finish()
            .exits(0);
        home.run("device remove fan")
            .exits(0)
            .out
            .has("rule 1 is not running")
            .has("schedule 1 needs fan");
        home.run("get fan").exits(1);
    }
}

#[test]
fn a_reload_that_fails_puts_the_old_file_back() {
    let home = Home::with_config(SHED);
    let _daemon = home.daemon();
    let config = format!("{SHED}[hardware]\ngpio = 'rppal'\n");
    home.write("config.toml", &config);
    home.run("device add fan kind=level")
        .exits(1)
        .err
        .has("needs a restart")
        .has("The old config stands");
    assert_eq!(home.config(), config);
    home.run("get fan").exits(1);
}

#[test]
fn a_link_the_mode_the_owner_a_secret_and_windows_habits_are_kept() {
    let home = Home::with_config(format!(
        "{SHED}[mqtt]\nurl = 'mqtt://127.0.0.1:9'\nusername = 'shed'\npassword = 'open sesame'\n"
    ));
    home.run("secrets encrypt").exits(0);
    let config = format!(
        "\u{feff}{}",
        home.config().has("enc:v1:").replace('\n', "\r\n")
    );
    let (link, real) = (home.file("config.toml"), home.file("real.toml"));
    home.write("real.toml", &config);
    fs::remove_file(&link).unwrap();
    symlink("real.toml", &link).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    // Only root can give a file away. For anyone else it stays their own, which must be kept just the same.
    let _ = chown(&real, Some(1234), Some(4321));
    let facts = || {
        real.metadata()
            .map(|it| (it.mode(), it.uid(), it.gid()))
            .unwrap()
    };
    let before = facts();

    home.run("device edit tank unit=%").exits(0);
    assert_eq!(
        home.config(),
        config.replace("= 50\r\n", "= 50\r\nunit = \"%\"\r\n")
    );
    assert!(link.is_symlink());
    assert_eq!(facts(), before);
}

#[test]
fn with_no_config_one_is_written() {
    let home = Home::empty();
    home.run("device edit pump max_on=5s")
        .exits(0)
        .out
        .has("copy of the simulated greenhouse");
    assert_eq!(home.value("soil"), 23);

    let home = Home::empty();
    let _daemon = home.daemon();
    home.run("device add pump kind=switch pin=17")
        .exits(0)
        .out
        .has("There was no config");
    home.run("set pump on").exits(0);
    home.run("get soil").exits(1);
    home.run("device remove pump").exits(0);
    assert_eq!(home.json("status")["devices"], 0);
}
