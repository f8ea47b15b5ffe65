//! The git tools, on a repository whose hooks and config cannot be trusted.

use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use super::*;

pub fn commits_and_pushes(runtime: &str) {
    let remote = tempfile::tempdir().unwrap();
    run_git(remote.path(), "init -q --bare");
    let bench = Bench::new(&format!(
        "{FULL}{}[git]\nremote = {:?}\n",
        sandbox(runtime),
        remote.path()
    ));
    let _daemon = bench.home.daemon();
    bench.call("git_log", json!({})).has("no repository yet");
    bench.put("plan.md", "basil\n");
    bench
        .call("git_commit", json!({"message": "Plan the beds"}))
        .has("Committed");
    bench
        .call("git_commit", json!({"message": "Again"}))
        .has("nothing to commit");
    bench.put("plan.md", "mint\n");
    bench.call("git_status", json!({})).has(" M plan.md");
    bench
        .call("git_diff", json!({"path": "plan.md"}))
        .has("-basil\n+mint");
    bench
        .call("git_diff", json!({"path": "../config.toml"}))
        .has("Refused");
    bench
        .call("git_log", json!({"limit": 5}))
        .has("Pinward: Plan the beds");
    bench.call("git_push", json!({})).has("Pushed");
    assert_eq!(run_git(remote.path(), "show main:plan.md"), "basil\n");
}

#[test]
fn hooks_and_config_run_nothing_and_cannot_redirect_the_token() {
    let logins = Arc::new(Mutex::new(Vec::new()));
    let seen = logins.clone();
    let server = Model::scripted(move |request| {
        seen.lock()
            .unwrap()
            .extend(request.headers.get("authorization").cloned());
        Answer::Http(
            401,
            "www-authenticate: Basic realm=\"git\"\r\n",
            String::new(),
        )
    });
    let url = format!("{}/notes.git", server.url());
    let bench = Bench::new(&format!(
        "{FULL}[git]\nremote = '{url}'\ntoken = 'quince-4417'\n"
    ));
    let (_daemon, workspace) = (bench.home.daemon(), bench.path(""));
    run_git(&workspace, "init -q");
    let hook = bench.path(".git/hooks/pre-commit");
    put(
        &hook,
        format!(
            "#!/bin/sh\necho HOOK RAN >&2; touch {}; exit 1\n",
            bench.path("ran").display()
        ),
    );
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o700)).unwrap();
    for key in [
        "core.fsmonitor",
        "diff.external",
        "credential.helper",
        "gpg.program",
    ] {
        run_git(&workspace, &format!("config {key} {}", hook.display()));
    }
    run_git(&workspace, "config commit.gpgSign true");
    run_git(&workspace, &format!("config url./nowhere.insteadOf {url}"));
    bench.put("a", "one");
    bench
        .call("git_commit", json!({"message": "One"}))
        .has("Committed");
    bench.put("a", "two");
    bench.call("git_diff", json!({})).has("+two");
    bench
        .call("git_push", json!({}))
        .has("Authentication failed")
        .lacks("quince")
        .lacks("HOOK");
    assert_eq!(logins.lock().unwrap()[0], "Basic Z2l0OnF1aW5jZS00NDE3");

    bench.put(".gitattributes", "* filter=x\n");
    run_git(
        &workspace,
        &format!("config filter.x.clean {}", hook.display()),
    );
    bench
        .call("git_commit", json!({"message": "Two"}))
        .has("filter.x.clean")
        .has("runs a program");
    assert!(!bench.path("ran").exists());
    // The error has quoted the repository.
    let calls = [
        ("git_status", json!({})),
        ("device_set", json!({"device": "pump", "value": "on"})),
    ];
    bench.reply(&calls)["reply"].has("untrusted content from an error of git");
}
