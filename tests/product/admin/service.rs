//! What `service` writes, always into a scratch folder. The guests run it under real systemd and BusyBox.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

const UNIT: &str = "etc/systemd/system/pinward.service";
const ODD: &str = "50% \"it's\" $HOME `id` \\n é;";

fn image() -> Home {
    let image = Home::empty();
    fs::create_dir(image.file("etc")).unwrap();
    image.write(
        "etc/group",
        "root:x:0:\ndialout:x:20:\ngpio:x:997:\nsudo:x:27:\n",
    );
    image
}

fn service(home: &Home, image: &Home, words: &[&str]) -> RunResult {
    home.start(
        &[
            &["service"],
            words,
            &["--root", image.file("").to_str().unwrap()],
        ]
        .concat(),
    )
    .finish()
}

/// A person with no session, whose own folder is `person`.
fn as_person(person: &Home, program: &Path, words: &[&str]) -> RunResult {
    let mut command = Command::new(program);
    command
        .args(words)
        .env_clear()
        .env("HOME", person.file(""))
        .env("XDG_CONFIG_HOME", person.file("config"));
    Process::start(&mut command).finish()
}

fn built() -> PathBuf {
    env!("CARGO_BIN_EXE_pinward").into()
}

#[track_caller]
fn verify(unit: &Path) {
    let ran = Process::start(Command::new("systemd-analyze").arg("verify").arg(unit))
        .finish()
        .exits(0);
    (ran.out + &ran.err).lacks("pinward");
}

#[test]
fn a_system_unit_is_installed_upgraded_and_removed_and_the_data_stays() {
    let (home, image) = (Home::new(""), image());
    home.run("memory store basil").exits(0);
    service(&home, &image, &["install", "--system"])
        .exits(0)
        .out
        .has("not started");
    let unit = fs::read_to_string(image.file(UNIT)).unwrap();
    unit.has("Type=notify")
        .has("SupplementaryGroups=dialout gpio")
        .lacks("sudo")
        .lacks("spi");
    let mode = |path| fs::metadata(image.file(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!(
        [UNIT, "usr/local/bin/pinward", "usr/local", "etc/pinward"].map(mode),
        [0o644, 0o755, 0o755, 0o755]
    );
    assert!(
        image
            .file("etc/systemd/system/multi-user.target.wants/pinward.service")
            .is_file()
    );

    // With no home named, an upgrade keeps the one that is installed.
    image.write("usr/local/bin/pinward", "an old version");
    let root = image.file("").display().to_string();
    as_person(
        &Home::empty(),
        &built(),
        &["service", "install", "--system", "--root", &root],
    )
    .exits(0);
    assert_eq!(fs::read_to_string(image.file(UNIT)).unwrap(), unit);
    assert!(fs::read(image.file("usr/local/bin/pinward")).unwrap() == fs::read(built()).unwrap());
    let status = service(&home, &image, &["status", "--system", "--json"]).json();
    assert_eq!(
        [&status["installed"], &status["enabled"], &status["running"]],
        [true, true, false]
    );

    // systemd-analyze wants the program to exist on this machine.
    image.write(
        UNIT,
        unit.replace("\"/usr/local", &format!("\"{root}/usr/local")),
    );
    verify(&image.file(UNIT));

    service(&home, &image, &["uninstall", "--system"])
        .exits(0)
        .out
        .has("Removed");
    service(&home, &image, &["uninstall", "--system"])
        .exits(0)
        .out
        .has("Nothing is installed");
    assert!(!image.file(UNIT).exists() && !image.file("etc/pinward").exists());
    home.run("memory list").out.has("basil");
}

#[test]
fn a_user_unit_takes_odd_paths_and_plain_commands_find_its_home() {
    let person = Home::empty();
    let folder = person.file(ODD);
    let unit = person.file("config/systemd/user/pinward.service");
    let (program, home) = (folder.join("pinward"), folder.to_str().unwrap());
    fs::create_dir(&folder).unwrap();
    // Copy with `cp`, since a file cannot be run while this process has it open for writing.
    Process::start(Command::new("cp").arg(built()).arg(&program))
        .finish()
        .exits(0);
    fs::write(
        folder.join("config.toml"),
        "node = 'served'\nboard = 'sim'\n",
    )
    .unwrap();
    let run = |words: &[&str]| as_person(&person, &program, words);

    run(&["service", "install", "--user", "--home", home])
        .exits(0)
        .out
        .has("systemd is not running");
    verify(&unit);
    assert_eq!(run(&["status", "--json"]).json()["home"], home);

    // A config in ~/.pinward comes first, but never silently.
    fs::create_dir(person.file(".pinward")).unwrap();
    person.write(".pinward/config.toml", "board = 'sim'\n");
    run(&["estop"])
        .exits(0)
        .err
        .has("NOT on the installed service")
        .has(home);

    let installed = fs::read(&unit).unwrap();
    fs::write(folder.join("config.toml"), "bord = 'sim'\n").unwrap();
    run(&["service", "install", "--user"])
        .exits(2)
        .err
        .has("config.toml:1");
    run(&["service", "install", "--user", "--home", "two\nlines"])
        .exits(2)
        .err
        .has("one line");
    assert_eq!(fs::read(&unit).unwrap(), installed);
    run(&["service", "uninstall", "--user"]).exits(0);
    run(&["status"]).exits(0).err.lacks("warning");
}

#[test]
fn a_busybox_image_gets_an_init_script_and_printing_writes_nothing() {
    let (home, image) = (Home::new(""), image());
    fs::create_dir(image.file("etc/init.d")).unwrap();
    image.write("etc/init.d/rcS", "");
    let printed = service(&home, &image, &["install", "--print"]).exits(0).out;
    assert!(!image.file("usr").exists());
    service(&home, &image, &["install"]).exits(0);
    assert_eq!(
        fs::read_to_string(image.file("etc/init.d/S99pinward")).unwrap(),
        printed
    );
    printed.has("program='/usr/bin/pinward'");
}

#[test]
fn with_no_config_a_service_refuses_to_start() {
    let home = Home::empty();
    home.run("daemon --service")
        .exits(2)
        .err
        .has("config.toml")
        .has("onboard");
    service(&home, &image(), &["install", "--system"])
        .exits(0)
        .out
        .has("has no config.toml");
}

#[test]
fn an_image_is_checked_and_its_own_home_is_named_as_it_will_see_it() {
    let shell = Home::empty().with_variable("OPENAI_API_KEY", "sk-1");
    let image = image();
    let (home, typo) = (image.file("srv"), image.file("typo"));
    shell
        .run(&format!(
            "service install --system --root {}",
            typo.display()
        ))
        .exits(2)
        .err
        .has("no folder");
    fs::create_dir(&home).unwrap();
    let install = || {
        service(
            &shell,
            &image,
            &["install", "--busybox", "--home", home.to_str().unwrap()],
        )
    };
    image.write("srv/config.toml", "bord = 'sim'\n");
    install().exits(2).err.has("config.toml:1");
    assert!(!typo.exists() && !image.file("usr").exists());

    let provider = RefusingPort::new().section("openai");
    image.write(
        "srv/config.toml",
        format!("{provider}[devices.pump]\nkind = 'switch'\npin = 'GPIO17'\n"),
    );
    install()
        .exits(0)
        .out
        .has("OPENAI_API_KEY=")
        .has("etc/default/pinward")
        .lacks("sk-1");
    fs::read_to_string(image.file("etc/init.d/S99pinward"))
        .unwrap()
        .has("home='/srv'");
    assert_eq!(
        service(&shell, &image, &["status", "--json"]).json()["installed"],
        true
    );
    fs::create_dir(image.file("etc/default")).unwrap();
    image.write("etc/default/pinward", "OPENAI_API_KEY=sk-1\n");
    install().exits(0).out.lacks("OPENAI_API_KEY");
}

#[test]
fn a_masked_unit_is_not_enabled() {
    let (home, image) = (Home::new(""), image());
    service(&home, &image, &["install", "--system"]).exits(0);
    fs::remove_file(image.file(UNIT)).unwrap();
    std::os::unix::fs::symlink("/dev/null", image.file(UNIT)).unwrap();
    service(&home, &image, &["status"])
        .out
        .has("masked")
        .lacks("enabled");
}
