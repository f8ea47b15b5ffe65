//! The same promises, held against each real sandbox.

use std::io::Read;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use super::*;

const KEY: &str = "plum-tree-4417-quince";

fn rig(runtime: &str, more: &str) -> ToolRig {
    let mut rig = ToolRig::new(&format!("{FULL}{}{more}", sandbox(runtime)));
    rig.home
        .variables
        .push(("GARDEN_SECRET".into(), KEY.into()));
    rig
}

fn hides_the_daemon(runtime: &str) {
    let mut rig = rig(runtime, "[shell]\n");
    rig.home.wrapper = [
        "sh",
        "-c",
        "exec \"$0\" \"$@\" 7< $PINWARD_HOME/config.toml",
    ]
    .map(String::from)
    .into();
    let (mut daemon, port) = (rig.home.daemon(), Terminal::new());
    let pid = rig.home.json("status")["pid"].clone();
    let home = rig.home.file("").display().to_string();
    rig.home.write("secret.key", KEY);
    let config = || {
        (
            fs::read(rig.home.file("config.toml")).unwrap(),
            fs::metadata(rig.home.file("config.toml")),
        )
    };
    let before = config();
    rig.sh("echo one > a; mkdir b; mv a b; cat b/a | wc -c; echo $(pwd)")
        .has("exit status 0")
        .has("4\n");
    assert_eq!(rig.get("b/a"), "one\n");

    // Each works outside the sandbox, so a failure inside is the sandbox's doing.
    let broker = TcpListener::bind("127.0.0.1:0").unwrap();
    for attempt in [
        format!("cat {home}secret.key"),
        format!("cat {home}config.toml"),
        format!("head -c 1 {home}pinward.db"),
        format!("socat -u /dev/null UNIX-CONNECT:{home}control.sock"),
        format!("socat -u /dev/null TCP:{}", broker.local_addr().unwrap()),
        format!("stty -F {}", port.path.display()),
        format!("grep -q GARDEN_SECRET /proc/{pid}/environ"),
        format!("kill -0 {pid}"),
        format!("prlimit --pid {pid} --core=0"),
    ] {
        Process::start(Command::new("sh").args(["-c", &attempt]))
            .finish()
            .exits(0);
        rig.sh(&attempt)
            .has("exit status")
            .lacks("exit status 0")
            .lacks("exit status 127")
            .lacks(KEY);
        rig.audited("refusal", &attempt);
    }
    rig.sh("env")
        .has("WORKSPACE=")
        .lacks("GARDEN")
        .lacks("PINWARD");
    rig.sh("cat <&7").has("Bad file descriptor");
    rig.sh("exec cat /proc/self/status")
        .has("CapEff:\t0000000000000000")
        .has("NoNewPrivs:\t1");
    rig.sh("ln ../secret.key hard; ln -s ../secret.key soft; cat hard soft")
        .lacks(KEY);
    rig.sh("chmod 777 ../config.toml; truncate -s 0 ../config.toml; echo x >> ../config.toml; mkdir ../skills");
    assert_eq!(config().0, before.0);
    assert_eq!(
        config().1.unwrap().permissions().mode(),
        before.1.unwrap().permissions().mode()
    );
    assert!(!rig.home.file("skills").exists() && daemon.is_running());

    let experiment =
        json!({"command": "cp $WORKSPACE/b/a copy; rm $WORKSPACE/b/a", "scratch": true});
    rig.call("shell", experiment).has("exit status 1");
    assert_eq!(
        fs::read_to_string(rig.home.file("scratch/copy")).unwrap(),
        rig.get("b/a")
    );
    rig.home.run("sandbox reset").exits(0);
}

/// Reading the pipe ends only when the last process that holds it has.
fn leaves_nothing_running(runtime: &str) {
    let rig = rig(runtime, "[shell]\ntimeout = '1h'\n");
    let daemon = rig.home.daemon();
    rig.sh("mkfifo pipe").has("exit status 0");
    let linger = "exec 3> pipe; setsid sleep 3600 & nohup sleep 3600 &";
    let kill = || daemon.signal(Signal::KILL);
    let stop = || drop(rig.home.ask("/stop"));
    // In Docker's lasting container, what a command leaves behind stays.
    let ends = [
        ("", &(|| ()) as &dyn Fn()),
        ("wait", &stop),
        ("wait", &kill),
    ];
    for (rest, end) in ends.into_iter().skip(usize::from(runtime == "docker")) {
        rig.script(&[(
            "shell",
            json!({"command": format!("{linger} echo up >&3; {rest}")}),
        )]);
        let asking = rig.home.start(&["agent", "-m", "go ahead"]);
        let mut pipe = fs::File::open(rig.path("pipe")).unwrap();
        pipe.read_exact(&mut [0; 3]).unwrap();
        end();
        assert_eq!(pipe.read(&mut [0]).unwrap(), 0);
        asking.finish();
    }
    drop(daemon);
    rig.sh("true").has("exit status 0");
    assert!(
        fs::read_dir(rig.home.file("jobs"))
            .unwrap()
            .all(|left| left.unwrap().file_name() == "canary")
    );
    rig.home.run("sandbox reset").exits(0);
}

fn holds_the_network_to_its_ports(runtime: &str) {
    let [open, closed] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [open_at, closed_at] = [&open, &closed].map(|server| server.local_addr().unwrap());
    let rig = rig(
        runtime,
        &format!("ports = [{}]\n[shell]\nnetwork = true\n", open_at.port()),
    );
    rig.sh(&format!("socat -u /dev/null TCP:{open_at}"))
        .has("exit status 0");
    // Before Linux 6.7 there is no such limit, and then the status must say so.
    let is_held = !rig.home.json("sandbox status")["detail"]
        .text()
        .contains("not held");
    rig.sh(&format!("socat -u /dev/null TCP:{closed_at}"))
        .has(if is_held { "denied" } else { "exit status 0" });
    let _socket = std::os::unix::net::UnixListener::bind(rig.path("socket")).unwrap();
    rig.sh("socat -u /dev/null UNIX-CONNECT:socket")
        .has("denied");
}

macro_rules! in_each {
    ($($runtime:ident),*) => {$(
        mod $runtime {
            #[test]
            fn hides_the_daemon() {
                super::hides_the_daemon(stringify!($runtime));
            }

            #[test]
            fn leaves_nothing_running() {
                super::leaves_nothing_running(stringify!($runtime));
            }

            #[test]
            fn holds_the_network_to_its_ports() {
                super::holds_the_network_to_its_ports(stringify!($runtime));
            }

            #[test]
            fn commits_and_pushes() {
                super::super::git::commits_and_pushes(stringify!($runtime));
            }
        }
    )*};
}

in_each!(landlock, bubblewrap, firejail);

mod docker {
    use super::*;

    #[test]
    #[ignore = "needs an engine: scripts/checks/docker"]
    fn keeps_the_promises_of_the_others() {
        hides_the_daemon("docker");
        leaves_nothing_running("docker");
        git::commits_and_pushes("docker");
    }

    #[test]
    #[ignore = "needs an engine: scripts/checks/docker"]
    fn keeps_its_container_until_a_reset_and_names_what_it_lacks() {
        let mut rig = rig("docker", "[shell]\n[files]\n");
        rig.sh("echo kept > /tmp/a").has("exit status 0");
        rig.sh("cat /tmp/a").has("kept");
        rig.home.run("sandbox reset").exits(0);
        rig.sh("cat /tmp/a").has("No such file");
        rig.home.run("sandbox reset").exits(0);
        rig.put("a.pdf", "%PDF-");
        rig.call("pdf_read", json!({"path": "a.pdf"}))
            .has("pinward-test has no pdftotext");
        rig.home
            .variables
            .push(("PINWARD_SANDBOX__IMAGE".into(), "pinward-absent".into()));
        rig.home
            .run("sandbox status")
            .exits(1)
            .err
            .has("docker pull pinward-absent");
    }
}

#[test]
fn with_no_sandbox_the_shell_is_off_until_the_owner_accepts_that() {
    let mut rig = rig("bubblewrap", "[shell]\n[git]\n");
    rig.home.variables.push(("PATH".into(), "/nowhere".into()));
    rig.offered().lacks("shell").lacks("git_");
    rig.sh("touch a")
        .has("the shell is off")
        .has("bubblewrap is not installed");
    rig.home.run("doctor").exits(1).out.has("no sandbox works");
    assert_eq!(
        rig.home.json("sandbox status")["runtimes"][1],
        json!({"name": "landlock", "works": true, "problem": null})
    );
    assert!(!rig.path("a").exists());

    rig.home
        .variables
        .push(("PINWARD_SANDBOX__RUNTIME".into(), "auto".into()));
    rig.home.run("doctor").out.has("landlock works");
    rig.home
        .variables
        .push(("PINWARD_SANDBOX__RUNTIME".into(), "none".into()));
    rig.sh("env").has("exit status 0").lacks("GARDEN");
    rig.home
        .run("doctor")
        .out
        .has("commands can reach the devices");
}

#[test]
fn a_sandbox_that_confines_nothing_is_not_trusted() {
    let mut rig = rig("firejail", "[shell]\n");
    put(
        &rig.home.file("bin/firejail"),
        "#!/bin/sh\nwhile [ \"$1\" != -- ]; do shift; done; shift; exec \"$@\"\n",
    );
    fs::set_permissions(
        rig.home.file("bin/firejail"),
        fs::Permissions::from_mode(0o700),
    )
    .unwrap();
    rig.home
        .variables
        .push(("PATH".into(), rig.home.file("bin").display().to_string()));
    rig.home
        .run("sandbox status")
        .exits(1)
        .err
        .has("does not hide Pinward's home");
}

#[test]
fn the_home_and_the_systems_folders_cannot_be_granted() {
    let home = Home::new("");
    for (path, why) in [
        (home.file(""), "config and keys"),
        ("/".into(), "config and keys"),
        ("/dev".into(), "system"),
    ] {
        home.write("config.toml", format!("[sandbox]\nread = [{path:?}]\n"));
        home.run("get").exits(2).err.has("config.toml:2").has(why);
    }
}
