//! The tools that work on this machine, as a scripted model uses them. All that it aims at is the test's own.

mod docker;
mod files;
mod git;
mod sandboxes;
mod shell;
mod skills;
mod users_text;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

const FULL: &str = "[autonomy]\nlevel = 'full'\n";

/// A `[sandbox]` section. Only Docker uses the image, which scripts/checks/docker makes.
fn sandbox(runtime: &str) -> String {
    format!("[sandbox]\nruntime = '{runtime}'\nimage = 'pinward-test'\n")
}

/// A home with a workspace, and a scripted model that calls tools in it.
struct ToolRig {
    model: Model,
    home: Home,
}

impl ToolRig {
    fn new(sections: &str) -> Self {
        let model = Model::new([say("Done.")]);
        let mut home = Home::new(&format!(
            "{sections}\n{NO_DIRECT}{}",
            model.section("custom")
        ));
        home.variables
            .extend(std::env::vars().filter(|(name, _)| name == "DOCKER_HOST"));
        fs::create_dir(home.file("workspace")).unwrap();
        Self { model, home }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.file("workspace").join(name)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        put(&self.path(name), content);
    }

    fn get(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Has the model make these calls as the owner, in a new conversation, and returns the reply.
    fn reply(&self, calls: &[(&str, Json)]) -> Json {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        self.script(calls);
        self.home.ask_in(
            &COUNT.fetch_add(1, Ordering::Relaxed).to_string(),
            "go ahead",
        )
    }

    fn script(&self, calls: &[(&str, Json)]) {
        let answers = calls.iter().map(|(tool, arguments)| call(tool, arguments));
        self.model
            .then(answers.chain([say("Done.")]).collect::<Vec<_>>());
    }

    /// What the model was told of its last call.
    fn result(&self) -> String {
        self.model.requests().last().unwrap().last().text()
    }

    fn call(&self, tool: &str, arguments: Json) -> String {
        self.reply(&[(tool, arguments)]);
        self.result()
    }

    fn sh(&self, command: &str) -> String {
        let result = self.call("shell", json!({"command": command}));
        // Without the command itself, which the first line repeats.
        result
            .rsplit_once("`: ")
            .map_or(result.clone(), |(_, rest)| rest.into())
    }

    /// As [`Self::call`], over MQTT, with the role that its section gives.
    fn call_over(
        &self,
        broker: &Broker,
        heard: &Subscriber,
        id: &str,
        tool: &str,
        arguments: Json,
    ) -> String {
        self.script(&[(tool, arguments)]);
        broker.publish(
            "ask",
            json!({"id": id, "conversation": id, "text": "go ahead"}),
        );
        heard.reply(id);
        self.result()
    }

    fn offered(&self) -> String {
        self.reply(&[]);
        self.model.requests()[0].tools().join(" ")
    }

    #[track_caller]
    fn audited(&self, kind: &str, text: &str) {
        let log = || fs::read_to_string(self.home.file("audit.log")).unwrap_or_default();
        let is_there = || {
            log()
                .lines()
                .any(|line| line.contains(kind) && line.contains(text))
                .then_some(())
        };
        wait_for(
            || format!("a {kind} with {text:?} in:\n{}", log()),
            is_there,
        );
    }
}

fn put(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// The test's own git.
#[track_caller]
fn run_git(folder: &Path, line: &str) -> String {
    let mut git = Command::new("git");
    git.env_clear()
        .env("PATH", std::env::var("PATH").unwrap())
        .current_dir(folder);
    git.args([
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@localhost",
        "-c",
        "init.defaultBranch=main",
    ]);
    Process::start(git.args(line.split(' ')))
        .finish()
        .exits(0)
        .out
}
