//! Names and messages reach git and the shell as data: no option, pattern or substitution in them takes effect.

use super::*;

#[test]
fn in_the_arguments_of_git() {
    let rig = ToolRig::new(&format!("{FULL}[git]\nname = '--author=$(touch ran)'\n"));
    let _daemon = rig.home.daemon();
    rig.put("other", "stays");
    let message = "--amend $(touch ran) `touch ran` \"; touch ran";
    for name in ["--all", "*", ":(top)other", "a b'; touch ran"] {
        rig.put(name, "text");
        rig.call("git_commit", json!({"message": message, "path": name}))
            .has("Committed");
        let last = run_git(&rig.path(""), "log -1 --name-only --format=%an|%s");
        assert_eq!(last, format!("--author=$(touch ran)|{message}\n\n{name}\n"));
    }
    rig.call("git_diff", json!({"path": "--output=ran"}))
        .has("nothing to show");
    assert!(!rig.path("ran").exists());
}

#[test]
fn in_the_name_of_the_shells_folder() {
    let name = "a b'\"$(touch ran);-c";
    let mut rig = ToolRig::new(&format!("{FULL}[shell]\n"));
    let inner = rig.home.file(name);
    put(
        &inner.join("config.toml"),
        fs::read(rig.home.file("config.toml")).unwrap(),
    );
    rig.home
        .variables
        .push(("PINWARD_HOME".into(), inner.display().to_string()));
    rig.sh("printf %s \"$WORKSPACE\" > here; ls")
        .has("here")
        .lacks("ran");
    assert_eq!(
        fs::read_to_string(inner.join("workspace/here")).unwrap(),
        inner.join("workspace").display().to_string()
    );
}
