//! The hardware passing from one process to another.

use crate::support::*;

#[test]
fn commands_at_once_with_no_daemon_all_get_their_answer() {
    let model = Model::new([say("Hello.")]);
    let home = Home::new(&model.section("custom"));
    let commands = ["hello", "soil"]
        .repeat(6)
        .into_iter()
        .map(|text| home.start(&["agent", "-m", text]));
    for command in commands.collect::<Vec<_>>() {
        command.finish().exits(0);
    }
}

#[test]
fn a_command_that_holds_an_output_sees_a_visitor_s_turn_through() {
    let (release, released) = std::sync::mpsc::channel();
    let (asked, was_asked) = std::sync::mpsc::channel();
    let model = Model::scripted(move |_| {
        asked
            .send(())
            .ok()
            .and_then(|()| released.recv().ok())
            .map_or(Answer::Close, |()| say("At last."))
    });
    let home = Home::new(&model.section("custom"));
    let holder = home.start(&["set", "fan", "30"]);
    holder.expect("holds the output");
    let visitor = home.start(&["agent", "-m", "hello"]);
    was_asked.recv_timeout(PATIENCE).unwrap();
    home.run("set fan off").exits(0);
    release.send(()).unwrap();
    visitor.finish().exits(0).out.has("At last.");
    holder.finish().exits(0);
}

#[test]
fn an_open_chat_follows_a_restarted_daemon_and_takes_over_from_a_dead_one() {
    let (home, terminal) = (Home::new(""), Terminal::new());
    let daemon = home.daemon();
    let _chat = terminal.run(home.command(&["agent"]));
    terminal.expect("\n>");
    daemon.end(Signal::TERM);
    let daemon = home.daemon();
    until("news from the new daemon", || {
        home.run("set fan 5 --for 1ms").exits(0);
        terminal.screen().contains("fan: now 0%")
    });
    daemon.end(Signal::KILL);
    terminal.press("/estop\r");
    terminal.expect("outputs are in their safe state");
    assert_eq!(home.json("status")["estop"], true);
}

#[test]
fn a_frozen_daemon_runs_a_stop_late_and_nothing_else() {
    let home = Home::simulated("devices.siren = { kind = 'switch', estop = false }");
    let daemon = home.daemon();
    daemon.signal(Signal::STOP);
    let (set, stop) = (home.start(&["set", "siren", "on"]), home.start(&["estop"]));
    home.json("status")["problems"].has("does not answer");
    set.finish().exits(1).err.has("does not answer");
    stop.finish().exits(1).err.has("may still be ON");
    daemon.signal(Signal::CONT);
    home.await_status("\"estop\":true");
    assert_eq!(home.value("siren"), "off");
}

#[test]
fn a_stop_is_latched_before_its_sender_gives_up_on_a_frozen_daemon() {
    let home = Home::new("");
    for words in [&["estop"][..], &["agent", "-m", "/estop"]] {
        let daemon = home.daemon();
        daemon.signal(Signal::STOP);
        let stop = home.start(words);
        stop.expect(
            "no answer yet. The stop is latched for the next start, but outputs may still be ON",
        );
        drop((stop, daemon));
        assert_eq!(home.json("status")["estop"], true);
        home.run("estop resume").exits(0);
    }
    // A stop that the daemon answers late can be lifted, and stays lifted.
    let daemon = home.daemon();
    daemon.signal(Signal::STOP);
    let stop = home.start(&["estop"]);
    stop.expect("no answer yet");
    daemon.signal(Signal::CONT);
    stop.finish().exits(0);
    home.run("estop resume").exits(0).out.has("is lifted");
    drop(daemon);
    assert_eq!(home.json("status")["estop"], false);
}

#[test]
fn the_daemon_is_reached_after_its_socket_file_is_deleted() {
    let home = Home::new("");
    let _daemon = home.daemon();
    home.run("set fan 10").exits(0);
    std::fs::remove_file(home.file("control.sock")).unwrap();
    assert_eq!(home.value("fan"), 10);
    home.run("estop").exits(0);
}

#[test]
fn the_built_in_greenhouse_leaves_a_missing_config_s_marks_alone() {
    let home = Home::simulated("devices.pump = { kind = 'switch', min_off = '1h' }");
    home.run("set pump on --for 1ms").exits(0);
    std::fs::rename(home.file("config.toml"), home.file("aside")).unwrap();
    home.run("set pump on --for 1ms")
        .exits(0)
        .err
        .has("built-in");
    std::fs::rename(home.file("aside"), home.file("config.toml")).unwrap();
    home.run("set pump on").exits(1).err.has("min_off");
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let full = std::fs::File::create("/dev/full").unwrap();
    let home = Home::new("");
    let process = Process::adjusted(&mut home.command(&["get"]), |command| {
        command.stdout(full);
    });
    process.finish().exits(1).err.has("could not be written");
}
