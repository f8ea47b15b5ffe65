//! The git tools, on a repository whose hooks and config cannot be trusted.

use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use super::*;

pub fn commits_and_pushes(runtime: &str) {
    let remote = tempfile::tempdir().unwrap();
    run_git(remote.path(), "init -q --bare");
    let rig = ToolRig::new(&format!(
        "{FULL}{}[git]\nremote = {:?}\n",
        sandbox(runtime),
        remote.path()
    ));
    let _daemon = rig.home.daemon();
    rig.call("git_log", json!({})).has("no repository yet");
    rig.put("plan.md", "basil\n");
    rig.call("git_commit", json!({"message": "Plan the beds"}))
        .has("Committed");
    rig.call("git_commit", json!({"message": "Again"}))
        .has("nothing to commit");
    rig.put("plan.md", "mint\n");
    rig.call("git_status", json!({})).has(" M plan.md");
    rig.call("git_diff", json!({"path": "plan.md"}))
        .has("-basil\n+mint");
    rig.call("git_diff", json!({"path": "../config.toml"}))
        .has("Refused");
    rig.call("git_log", json!({"limit": 5}))
        .has("Pinward: Plan the beds");
    rig.call("git_push", json!({})).has("Pushed");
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
    let rig = ToolRig::new(&format!(
        "{FULL}[git]\nremote = '{url}'\ntoken = 'quince-4417'\n"
    ));
    let (_daemon, workspace) = (rig.home.daemon(), rig.path(""));
    run_git(&workspace, "init -q");
    let hook = rig.path(".git/hooks/pre-commit");
    put(
        &hook,
        format!(
            "#!/bin/sh\necho HOOK RAN >&2; touch {}; exit 1\n",
            rig.path("ran").display()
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
    rig.put("a", "one");
    rig.call("git_commit", json!({"message": "One"}))
        .has("Committed");
    rig.put("a", "two");
    rig.call("git_diff", json!({})).has("+two");
    rig.call("git_push", json!({}))
        .has("Authentication failed")
        .lacks("quince")
        .lacks("HOOK");
    assert_eq!(logins.lock().unwrap()[0], "Basic Z2l0OnF1aW5jZS00NDE3");

    rig.put(".gitattributes", "* filter=x\n");
    run_git(
        &workspace,
        &format!("config filter.x.clean {}", hook.display()),
    );
    rig.call("git_commit", json!({"message": "Two"}))
        .has("filter.x.clean")
        .has("runs a program");
    assert!(!rig.path("ran").exists());
    // The error has quoted the repository.
    let calls = [
        ("git_status", json!({})),
        ("device_set", json!({"device": "pump", "value": "on"})),
    ];
    rig.reply(&calls)["reply"].has("untrusted content from an error of git");
}
