//! `self-upgrade`, on releases that scripts/sign-release has signed. Each test upgrades a copy of the program.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::*;

const REAL: &str = env!("CARGO_BIN_EXE_pinward");

struct Site {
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

impl Site {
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
        // Not by this process: a child that another test forks meanwhile would hold the copy open for writing.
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
        let (name, dist) = (
            format!("pinward-{version}-{target}"),
            self.home.file("dist"),
        );
        let _ = fs::remove_dir_all(&dist);
        [dist.clone(), self.home.file(&name)]
            .iter()
            .for_each(|folder| fs::create_dir_all(folder).unwrap());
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

    fn upgrade(&self) -> Ran {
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

/// The daemon that an upgrade starts is no child of the test.
impl Drop for Site {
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
    let site = Site::new("");
    site.upgrade().exits(1).err.has("release.json");
    site.publish("0.0.1", "");
    site.upgrade().exits(0).out.has("no newer");
    site.publish("99.0.0", "exit 1");
    site.upgrade()
        .exits(1)
        .err
        .has("does not run on this board");
    site.publish("99.0.0", "");
    site.start(&["self-upgrade", "--check"])
        .finish()
        .exits(0)
        .out
        .has("99.0.0 is signed and available");
    let other = sign_release(&["key", site.home.file("other.pem").to_str().unwrap()]);
    site.start(&["self-upgrade", "--key", &other])
        .finish()
        .exits(1)
        .err
        .has("signature");
    let manifest = fs::read_to_string(site.home.file("dist/release.json")).unwrap();
    site.home
        .write("dist/release.json", manifest.replace("\"99.", "\"98."));
    site.upgrade().exits(1).err.has("signature");
    site.home.write("dist/release.json", &manifest);
    site.home.write(
        &format!(
            "dist/{}",
            manifest
                .split('"')
                .find(|it| it.starts_with("pinward-"))
                .unwrap()
        ),
        "other",
    );
    site.upgrade()
        .exits(1)
        .err
        .has("checksum")
        .has("Nothing was changed");
    assert!(site.is_original() && fs::read_dir(site.home.file("bin")).unwrap().count() == 1);
    site.home
        .audited("refusal")
        .has("signature")
        .has("checksum");
}

#[test]
fn a_release_that_does_not_come_up_is_rolled_back_and_a_good_one_stays() {
    let site = Site::new("");
    let _daemon = site.daemon();
    site.home.run("set pump on").exits(0);
    site.publish("99.0.0", "case $* in *daemon) exit 1 ;; esac");
    site.upgrade()
        .exits(1)
        .err
        .has("rolled back, and the old program is running again");
    assert!(site.is_original());
    assert_eq!(
        (
            site.home.json("status")["daemon"].clone(),
            site.home.value("pump")
        ),
        (json!(true), json!("off"))
    );

    site.publish("99.0.1", "");
    let dist = site.home.file("dist");
    let server = Model::scripted(move |request| {
        Answer::Http(
            200,
            "",
            fs::read_to_string(dist.join(request.path.trim_start_matches('/'))).unwrap(),
        )
    });
    site.start(&["self-upgrade", "--from", &server.url()])
        .finish()
        .exits(0)
        .out
        .has("The daemon runs it");
    assert!(!site.is_original() && site.home.file("bin/pinward.old").exists());
    assert_eq!(
        site.program.metadata().unwrap().permissions().mode() & 0o100,
        0o100
    );
    assert_eq!(site.home.json("status")["daemon"], true);
}

#[test]
fn the_owner_can_ask_for_it_and_is_always_asked_back() {
    let model = Model::new([call("self_upgrade", "{}"), say("Waiting.")]);
    let site = Site::new(&format!(
        "[autonomy]\nlevel = 'full'\n{}",
        model.section("custom")
    ));
    let _daemon = site.daemon();
    site.publish("99.0.0", "");
    site.home.ask("bring yourself up to date")["reply"]
        .has("Upgrading Pinward")
        .has("needs your confirmation");
    assert!(site.is_original());
    site.home.ask("yes");
    let log = || fs::read_to_string(site.home.file("audit.log")).unwrap_or_default();
    wait_for(log, || {
        log().contains("is upgraded to 99.0.0").then_some(())
    });
    assert!(!site.is_original());
}
