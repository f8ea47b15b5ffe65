//! `self-upgrade`, on releases that scripts/sign-release has signed. Each test upgrades a copy of the program.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::*;

const REAL: &str = env!("CARGO_BIN_EXE_pinward");

/// A home, and a copy of the program to upgrade.
struct Installation {
    home: Home,
    program: PathBuf,
}

fn sign_release(words: &[&str]) -> String {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/sign-release"));
    Process::start(script.args(words))
        .finish()
        .exits(0)
        .out
        .trim()
        .into()
}

impl Installation {
    fn new(sections: &str) -> Self {
        let home = Home::empty();
        let key = sign_release(&["key", home.file("signing.pem").to_str().unwrap()]);
        let upgrade = format!("[upgrade]\nurl = 'dist'\npublic_key = '{key}'\nsettle = '200ms'\n");
        home.write(
            "config.toml",
            format!("board = 'sim'\n{upgrade}{sections}{DEVICES}"),
        );
        fs::create_dir(home.file("bin")).unwrap();
        let program = home.file("bin/pinward");
        // Copy with `cp`. If this process did it, a child that another test forks meanwhile would hold the copy open for writing.
        assert!(
            Command::new("cp")
                .arg(REAL)
                .arg(&program)
                .status()
                .unwrap()
                .success()
        );
        Self { home, program }
    }

    /// A release whose program does `first`, and then runs the real one.
    fn publish(&self, version: &str, first: &str) {
        let target = std::env::consts::ARCH.replace("x86_64", "x86-64");
        let name = format!("pinward-{version}-{target}");
        let dist = self.home.file("dist");
        let _ = fs::remove_dir_all(&dist);
        for folder in [dist.clone(), self.home.file(&name)].iter() {
            fs::create_dir_all(folder).unwrap();
        }
        self.home.write(
            &format!("{name}/pinward"),
            format!("#!/bin/sh\n{first}\nexec {REAL} \"$@\"\n"),
        );
        let mut tar = Command::new("tar");
        tar.current_dir(self.home.file(""))
            .args(["-czf", &format!("dist/{name}.tar.gz"), &name]);
        assert!(tar.status().unwrap().success());
        sign_release(&[
            "sign",
            self.home.file("signing.pem").to_str().unwrap(),
            dist.to_str().unwrap(),
        ]);
    }

    fn start(&self, words: &[&str]) -> Process {
        let mut command = Command::new(&self.program);
        command
            .env_clear()
            .envs(self.home.variables.clone())
            .arg("--home")
            .arg(self.home.file(""))
            .args(words);
        Process::start(&mut command)
    }

    fn upgrade(&self) -> RunResult {
        self.start(&["self-upgrade"]).finish()
    }

    fn daemon(&self) -> Process {
        let daemon = self.start(&["daemon"]);
        self.home.await_status("\"daemon\":true");
        daemon
    }

    fn is_original(&self) -> bool {
        self.program.metadata().unwrap().len() == fs::metadata(REAL).unwrap().len()
    }
}

/// Ends the daemon that an upgrade has started, which is no child of the test and would outlive it.
impl Drop for Installation {
    fn drop(&mut self) {
        let pid = || {
            self.home.json("status")["pid"]
                .as_i64()
                .and_then(|pid| rustix::process::Pid::from_raw(pid as i32))
        };
        pid().map(|pid| rustix::process::kill_process(pid, Signal::KILL));
    }
}

#[test]
fn only_a_newer_release_with_the_right_signature_and_checksum_is_taken() {
    let installed = Installation::new("");
    installed.upgrade().exits(1).err.has("release.json");
    installed.publish("0.0.1", "");
    installed.upgrade().exits(0).out.has("no newer");
    installed.publish("99.0.0", "exit 1");
    installed
        .upgrade()
        .exits(1)
        .err
        .has("does not run on this board");
    installed.publish("99.0.0", "");
    installed
        .start(&["self-upgrade", "--check"])
        .finish()
        .exits(0)
        .out
        .has("99.0.0 is signed and available");
    let other = sign_release(&["key", installed.home.file("other.pem").to_str().unwrap()]);
    installed
        .start(&["self-upgrade", "--key", &other])
        .finish()
        .exits(1)
        .err
        .has("signature");
    let manifest = fs::read_to_string(installed.home.file("dist/release.json")).unwrap();
    installed
        .home
        .write("dist/release.json", manifest.replace("\"99.", "\"98."));
    installed.upgrade().exits(1).err.has("signature");
    installed.home.write("dist/release.json", &manifest);
    installed.home.write(
        &format!(
            "dist/{}",
            manifest
                .split('"')
                .find(|it| it.starts_with("pinward-"))
                .unwrap()
        ),
        "other",
    );
    installed
        .upgrade()
        .exits(1)
        .err
        .has("checksum")
        .has("Nothing was changed");
    assert!(
        installed.is_original() && fs::read_dir(installed.home.file("bin")).unwrap().count() == 1
    );
    installed
        .home
        .audited("refusal")
        .has("signature")
        .has("checksum");
}

#[test]
fn a_release_that_does_not_come_up_is_rolled_back_and_a_good_one_stays() {
    let installed = Installation::new("");
    let _daemon = installed.daemon();
    installed.home.run("set pump on").exits(0);
    installed.publish("99.0.0", "case $* in *daemon) exit 1 ;; esac");
    installed
        .upgrade()
        .exits(1)
        .err
        .has("rolled back, and the old program is running again");
    assert!(installed.is_original());
    assert_eq!(
        (
            installed.home.json("status")["daemon"].clone(),
            installed.home.value("pump")
        ),
        (json!(true), json!("off"))
    );

    installed.publish("99.0.1", "");
    let dist = installed.home.file("dist");
    let server = Model::scripted(move |request| {
        Answer::Http(
            200,
            "",
            fs::read_to_string(dist.join(request.path.trim_start_matches('/'))).unwrap(),
        )
    });
    installed
        .start(&["self-upgrade", "--from", &server.url()])
        .finish()
        .exits(0)
        .out
        .has("The daemon runs it");
    assert!(!installed.is_original() && installed.home.file("bin/pinward.old").exists());
    assert_eq!(
        installed.program.metadata().unwrap().permissions().mode() & 0o100,
        0o100
    );
    assert_eq!(installed.home.json("status")["daemon"], true);
}

#[test]
fn the_owner_can_ask_for_it_and_is_always_asked_back() {
    let model = Model::new([call("self_upgrade", "{}"), say("Waiting.")]);
    let installed = Installation::new(&format!(
        "[autonomy]\nlevel = 'full'\n{}",
        model.section("custom")
    ));
    let _daemon = installed.daemon();
    installed.publish("99.0.0", "");
    installed.home.ask("bring yourself up to date")["reply"]
        .has("Upgrading Pinward")
        .has("needs your confirmation");
    assert!(installed.is_original());
    installed.home.ask("yes");
    let log = || fs::read_to_string(installed.home.file("audit.log")).unwrap_or_default();
    wait_for(log, || {
        log().contains("is upgraded to 99.0.0").then_some(())
    });
    assert!(!installed.is_original());
}
