//! The real llama-server, run by Pinward itself.

use rustix::process::{Pid, kill_process};

use crate::support::*;

fn section(keys: &str) -> String {
    let (program, model) = Llama::paths();
    format!(
        "[[providers]]\nname = 'llamacpp'\nserve = '{model}'\nserver = '{program}'\nserver_args = ['-t', '1']\n{keys}\n"
    )
}

#[track_caller]
fn await_server(home: &Home, state: &str, crashes: u64) -> Json {
    let server = || home.json("status")["providers"][0]["server"].clone();
    let is_so =
        |server: &Json| server["state"] == state && server["crashes"].as_u64() >= Some(crashes);
    wait_for(
        || format!("{state}, and not {}", server()),
        || Some(server()).filter(is_so),
    )
}

/// An orphan that nobody collects stays listed, with no command line.
fn await_end(server: &Json) {
    let command = format!("/proc/{}/cmdline", server["pid"].as_u64().unwrap());
    until("the server's end", || {
        std::fs::read(&command).unwrap_or_default().is_empty()
    });
}

#[test]
fn a_warm_server_returns_after_a_crash_and_dies_with_the_daemon() {
    let (_turn, home) = (Llama::take_turn(), Home::new(&section("")));
    let daemon = home.daemon();
    let first = await_server(&home, "ready", 0);
    first["url"].has("http://127.0.0.1:");
    home.run("doctor").exits(0).out.has("llama-server is ready");
    home.run("reload").exits(0);
    assert_eq!(await_server(&home, "ready", 0)["pid"], first["pid"]);

    kill_process(
        Pid::from_raw(first["pid"].as_i64().unwrap() as i32).unwrap(),
        Signal::KILL,
    )
    .unwrap();
    let second = await_server(&home, "ready", 1);
    home.run("status").out.has("SIGKILL");
    daemon.end(Signal::KILL);
    await_end(&second);
}

#[test]
fn on_demand_it_starts_for_a_request_and_stops_when_idle_or_no_longer_wanted() {
    let _turn = Llama::take_turn();
    let home = Home::new(&format!("{NO_DIRECT}{}", section("keep = '2s'")));
    let _daemon = home.daemon();
    home.run("doctor").exits(0);
    assert!(await_server(&home, "stopped", 0)["pid"].is_null());
    // Small talk has a short prompt. The server runs at a low priority, and reading tools would take it minutes here.
    let asking = home.start(&["agent", "--json", "-m", "name a river in Spain"]);
    await_server(&home, "ready", 0);
    assert_eq!(asking.finish().json()["via"], "llamacpp");
    assert_eq!(await_server(&home, "stopped", 0)["crashes"], 0);

    home.write("config.toml", format!("board = 'sim'\n{}", section("")));
    home.run("reload").exits(0);
    let warm = await_server(&home, "ready", 0);
    home.write("config.toml", "board = 'sim'");
    home.run("reload").exits(0);
    await_end(&warm);
}

#[test]
fn a_server_that_cannot_start_leaves_its_last_words_and_the_devices_working() {
    let (program, _) = Llama::paths();
    let home = Home::new(&format!(
        "[[providers]]\nname = 'llamacpp'\nserve = 'broken.gguf'\nserver = '{program}'\n"
    ));
    home.run("doctor").exits(1).out.has("model pull");
    home.write("broken.gguf", "GGUF and nothing more");
    home.ask("tell me a joke")["reply"].has("llama-server ended");
    let _daemon = home.daemon();
    await_server(&home, "failed", 2)["last_fault"]
        .has("exit status")
        .has("model");
    home.run("set pump on").exits(0);
}

#[test]
fn mistaken_keys_are_refused() {
    for (keys, remedy) in [
        ("name = 'llamacpp'\nkeep = 'warm'", "serve"),
        ("name = 'openai'\nserve = 'a.gguf'", "llamacpp"),
        ("name = 'llamacpp'\nserve = 'a.gguf'\nkeep = 5", "\"5m\""),
        (
            "name = 'llamacpp'\nserve = 'a.gguf'\nurl = 'http://127.0.0.2:1/x'",
            "127.0.0.1",
        ),
    ] {
        Home::simulated(&format!("[[providers]]\n{keys}"))
            .run("status")
            .exits(2)
            .err
            .has(remedy);
    }
}

#[test]
fn a_server_that_hangs_is_a_fault_and_is_restarted_after_a_timeout() {
    let (_turn, home) = (Llama::take_turn(), Home::new(&section("timeout = '2s'")));
    let _daemon = home.daemon();
    let first = await_server(&home, "ready", 0);
    kill_process(
        Pid::from_raw(first["pid"].as_i64().unwrap() as i32).unwrap(),
        Signal::STOP,
    )
    .unwrap();
    home.run("doctor")
        .exits(1)
        .out
        .has("llama-server does not answer");
    home.ask("tell me a joke");
    await_end(&first);
    await_server(&home, "ready", 1)["last_fault"].has("did not answer");
}

#[test]
fn a_model_that_arrives_is_tried_at_once_and_a_server_with_no_port_is_given_up() {
    use std::os::unix::fs::PermissionsExt;
    let home = Home::new(
        "[[providers]]\nname = 'llamacpp'\nserve = './m.gguf'\nserver = './mute'\ntimeout = '1s'\n",
    );
    home.write("mute", "#!/bin/sh\nexec sleep 600\n");
    std::fs::set_permissions(home.file("mute"), PermissionsExt::from_mode(0o755)).unwrap();
    let _daemon = home.daemon();
    await_server(&home, "failed", 3);
    home.write("m.gguf", "GGUF");
    home.ask("tell me a joke")["reply"].has("loading");
    home.await_status("did not answer and was killed");
}
