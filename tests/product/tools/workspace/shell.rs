//! The shell's limits, its allowlist and who may use it.

use super::*;

#[test]
fn supervised_it_waits_for_the_owner_and_then_shows_its_output() {
    let rig = ToolRig::new("[shell]\n");
    let reply = rig.reply(&[("shell", json!({"command": "echo $((6 * 7)) | tee a"}))]);
    reply["reply"].has("echo $((6 * 7)) | tee a");
    assert!(!rig.path("a").exists());
    rig.home
        .run(&format!("approve {}", reply["pending"]["id"].text()))
        .exits(0)
        .out
        .has("42");
    assert_eq!(rig.get("a"), "42\n");
}

#[test]
fn the_model_learns_of_a_failure_or_a_no_that_came_by_id() {
    let rig = ToolRig::new("[shell]\n");
    for (verb, outcome) in [("approve", "exit status 3"), ("deny", "was denied")] {
        rig.script(&[("shell", json!({"command": "echo jammed; exit 3"}))]);
        let id = rig.home.ask_in(verb, "go ahead")["pending"]["id"].text();
        let answered = rig.home.run(&format!("{verb} {id}"));
        assert_eq!((answered.out + &answered.err).matches(outcome).count(), 1);
        rig.script(&[]);
        rig.home.ask_in(verb, "how did it go");
        rig.model.requests()[0].body.has(outcome);
    }
}

#[test]
fn readonly_has_no_shell() {
    let rig = ToolRig::new("[shell]\n[autonomy]\nlevel = 'readonly'\n");
    rig.offered().lacks("shell");
    rig.sh("touch a").has("readonly");
    assert!(!rig.path("a").exists());
}

#[test]
fn time_and_memory_are_limited() {
    let rig = ToolRig::new(&format!("{FULL}[shell]\ntimeout = '300ms'\n"));
    rig.sh("yes").has("killed at the time limit of 300ms");
    let rig = ToolRig::new(&format!("{FULL}[shell]\n[sandbox]\nmemory_mb = 32\n"));
    rig.sh("dd if=/dev/zero of=/dev/null bs=64M count=1")
        .has("memory exhausted");
}

#[test]
fn output_is_capped_by_role_and_a_guest_has_no_shell() {
    let broker = Broker::new();
    let rig = ToolRig::new(&format!("{FULL}[shell]\n{}", broker.section()));
    let (heard, flood) = (broker.listen(), "yes 温 | tr -d '\\n' | head -c 3000000");
    let _daemon = rig.home.daemon();
    heard.expect("status", "online");
    assert_eq!(
        rig.sh(flood).has("[truncated").matches('温').count(),
        16_384
    );
    let result = rig.call_over(&broker, &heard, "1", "shell", json!({"command": flood}));
    assert_eq!(
        result.split_once('\n').unwrap().1.matches('温').count(),
        4096
    );

    let config = rig.home.config();
    rig.home.write(
        "config.toml",
        config.replace("[mqtt]\n", "[mqtt]\nrole = 'guest'\n"),
    );
    rig.home.run("reload").exits(0);
    heard.nth(1, "status", "online");
    rig.call_over(&broker, &heard, "2", "shell", json!({"command": "touch a"}))
        .has("a guest may not");
    assert!(!rig.model.requests()[0].tools().contains(&"shell") && !rig.path("a").exists());
    rig.audited("refusal", "a guest may not use shell");
}

#[test]
fn the_allowlist_holds_and_follows_a_reload() {
    let rig = ToolRig::new(&format!(
        "{FULL}[shell]\nallowed_commands = ['echo', 'wc']\n"
    ));
    let _daemon = rig.home.daemon();
    rig.sh("echo one two | wc -w").has("2\n");
    for command in ["echo; touch a", "echo $(touch a)", "echo \0"] {
        rig.sh(command).has("was not run");
    }
    assert!(!rig.path("a").exists());
    rig.audited("refusal", "not in shell.allowed_commands");
    let config = rig.home.config();
    rig.home
        .write("config.toml", config.replace("'wc'", "'touch'"));
    rig.home.run("reload").exits(0);
    rig.sh("touch a").has("exit status 0");
}

#[test]
fn the_owner_resets_the_scratch_area_and_the_workspace_stays() {
    let rig = ToolRig::new(&format!("{FULL}[shell]\n"));
    let disk = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(disk.path(), rig.home.file("scratch")).unwrap();
    rig.sh("ln -s $WORKSPACE $SCRATCH/link; touch $SCRATCH/file")
        .has("status 0");
    rig.sh("echo kept > a; mkdir $SCRATCH/b; ln -s $WORKSPACE $SCRATCH/b/c; chmod 0 $SCRATCH/b")
        .has("status 0");
    rig.home.run("sandbox reset").exits(0);
    rig.audited("change", "scratch area is empty");
    rig.sh("ls -A $SCRATCH").has("with no output");
    assert_eq!(rig.get("a"), "kept\n");
}
