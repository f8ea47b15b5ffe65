//! What Docker's client is told. A script stands in for it, so this needs no engine, and nothing here is confined.

use std::os::unix::fs::PermissionsExt;

use super::*;

const CLIENT: &str = r#"#!/bin/sh
cd "$(dirname "$0")"
echo "$*" >> calls
case "$*" in
  start*) test -e made ;;
  'run --detach'*) touch made ;;
  ps*) echo c0ffee ;;
  'rm --force c0ffee') rm made ;;
  *'sleep 3600') exec sleep 3600 ;;
  *) echo confined ;;
esac
"#;

#[test]
fn the_shell_keeps_one_locked_down_container_until_it_is_reset() {
    let mut rig = ToolRig::new(&format!(
        "{FULL}[shell]\n[sandbox]\nruntime = 'docker'\nimage = 'tools:1'\n"
    ));
    put(&rig.home.file("bin/docker"), CLIENT);
    fs::set_permissions(
        rig.home.file("bin/docker"),
        fs::Permissions::from_mode(0o700),
    )
    .unwrap();
    rig.home
        .variables
        .push(("PATH".into(), rig.home.file("bin").display().to_string()));
    let log = rig.home.file("bin/calls");
    let calls = |start: &str| -> Vec<String> {
        fs::read_to_string(&log)
            .unwrap()
            .lines()
            .filter(|line| line.starts_with(start))
            .map(String::from)
            .collect()
    };
    rig.sh("ls");
    rig.sh("ls");
    assert_eq!(
        (
            calls("run --detach").len(),
            calls("exec").len(),
            calls("kill").len()
        ),
        (1, 2, 0)
    );
    let made = &calls("run --detach")[0];
    made.has("--network none")
        .has("--cap-drop ALL")
        .has("no-new-privileges")
        .has("tools:1")
        .lacks("--device");
    let mounted: Vec<&str> = made
        .split("\"source=")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap())
        .collect();
    assert_eq!(
        mounted,
        ["workspace", "scratch"].map(|name| rig.home.file(name).display().to_string())
    );

    rig.home
        .run("sandbox reset")
        .exits(0)
        .out
        .has("container is removed");
    rig.home
        .variables
        .push(("PINWARD_SHELL__TIMEOUT".into(), "100ms".into()));
    rig.sh("sleep 3600").has("time limit");
    assert_eq!(
        (calls("run --detach").len(), calls("kill pinward-").len()),
        (2, 1)
    );
}
