//! A flood gets "busy", and a timer and the emergency stop come before what is still queued. The gateway's case is in
//! `gateway/limits.rs`, and the chat services' in `chat/flood.rs`.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use rustix::fs::{Mode, OFlags};
use rustix::termios::{Action, tcflow};

use crate::reliability::limits::make_pipe;
use crate::support::*;

const VALVES: usize = 100;
/// More than any queue holds.
const FLOOD: usize = 400;

/// A home with valves whose state must be saved before they open. On a disk that hangs, that takes two seconds each,
/// so a queue of requests for them takes longer than any test waits, however fast the machine is.
pub fn with_slow_valves(sections: &str) -> Home {
    let valves: String = (0..VALVES)
        .map(|n| format!("valve{n} = {{ kind = 'switch', min_off = '1h' }}\n"))
        .collect();
    Home::simulated(&format!("{sections}{DEVICES}{valves}"))
}

/// Hangs the disk, and gives the devices to ask for.
pub fn begin_flood(home: &Home) -> impl Iterator<Item = String> + use<> {
    make_pipe(&home.file("gate.tmp"));
    (0..FLOOD).map(|n| format!("valve{}", n % VALVES))
}

/// The last valve was asked for before the timer began and before `stop`, and has never opened.
#[track_caller]
pub fn a_timer_and_the_stop_come_first(home: &Home, stop: impl FnOnce()) {
    home.run("set fan 50 --for 100ms").exits(0);
    home.await_value("fan", 0);
    home.run("set pump on").exits(0);
    stop();
    home.await_value("pump", "off");
    assert_eq!(home.json("status")["estop"], true);
    home.run("why valve0").out.has("by the emergency stop");
    home.run(&format!("why valve{}", VALVES - 1))
        .out
        .has("by the start of Pinward");
}

#[test]
fn on_mqtt() {
    let broker = Broker::new();
    let (home, heard) = (with_slow_valves(&broker.section()), broker.listen());
    let _daemon = home.daemon();
    heard.expect("status", "online");
    broker.publish_with(
        &["-l"],
        "ask",
        begin_flood(&home)
            .map(|valve| valve + " on\n")
            .collect::<String>(),
    );
    heard.expect("reply", "busy");
    home.await_value("valve0", "on");
    a_timer_and_the_stop_come_first(&home, || broker.publish("ask", "/estop"));
}

#[test]
fn on_mqtt_each_of_thousands_of_requests_gets_its_reply() {
    let broker = Broker::new();
    let model = Model::new([(); 4].map(|()| Answer::Hang));
    let flood = 6000;
    let home = Home::new(&(broker.section() + &model.section("custom")));
    let heard = broker.listen();
    let daemon = home.daemon();
    heard.expect("status", "online");
    let ask = |id| {
        format!(
            "{}\n",
            json!({"id": id, "text": "tell a story", "conversation": id})
        )
    };
    // Pause the daemon, so that it receives the whole flood at once.
    daemon.signal(Signal::STOP);
    broker.publish_with(&["-l"], "ask", (0..flood).map(ask).collect::<String>());
    broker.publish("ask", json!({"id": flood, "text": "/estop"}));
    daemon.signal(Signal::CONT);
    wait_for(
        || format!("more than {}", heard.all("reply").len()),
        || (heard.all("reply").len() > flood).then_some(()),
    );
    let mut ids: Vec<_> = heard
        .all("reply")
        .iter()
        .map(|it| it.parse::<Json>().unwrap()["id"].as_u64())
        .collect();
    ids.sort();
    assert!(ids.into_iter().eq((0..=flood as u64).map(Some)));
    let status = home.json("status");
    assert_eq!(
        (&status["estop"], &status["mqtt"]["dropped"]),
        (&json!(true), &Json::Null)
    );
}

/// The daemon is frozen, so that the whole flood is in the broker when the stop is sent.
#[test]
fn on_mqtt_a_stop_overtakes_what_waits_in_the_broker_and_runs_once() {
    let (broker, flood) = (Broker::new(), 3000);
    let home = Home::new(&(broker.section() + "role = 'owner'\n"));
    let heard = broker.listen();
    let daemon = home.daemon();
    heard.expect("status", "online");
    for (round, topic) in ["estop", "^pinward-group/all/estop"]
        .into_iter()
        .enumerate()
    {
        home.run("set pump on").exits(0);
        daemon.signal(Signal::STOP);
        broker.publish_with(&["-l"], "device/nothing/set", "{}\n".repeat(flood));
        broker.publish("device/marker/set", "{}");
        broker.publish(
            "ask",
            json!({"id": format!("resume{round}"), "text": "/estop resume"}),
        );
        broker.publish(topic, json!({"id": format!("stop{round}")}));
        broker.publish(
            "ask",
            json!({"id": format!("last{round}"), "text": "/devices"}),
        );
        daemon.signal(Signal::CONT);
        heard.reply(&format!("stop{round}"))["reply"].has("outputs are in their safe state");
        heard.reply(&format!("resume{round}"))["error"].has("was used after this was sent");
        heard.reply(&format!("last{round}"))["reply"].has("pump: off");
        heard.nth(round, "event", "marker");
        heard.nth(round, "event", "Emergency stop, from");
        let events = heard.all("event");
        let stops: Vec<usize> = (0..events.len())
            .filter(|&at| events[at].contains("Emergency stop, from"))
            .collect();
        assert!(
            stops.len() == round + 1 && stops[round] < round * flood + flood / 2,
            "{stops:?}"
        );
        broker.publish(
            "ask",
            json!({"id": format!("lift{round}"), "text": "/estop resume"}),
        );
        heard.reply(&format!("lift{round}"))["reply"].has("lifted");
        wait_for(
            || "the refusals".into(),
            || (heard.all("event").len() > (round + 1) * flood).then_some(()),
        );
    }
}

#[test]
fn on_the_serial_console_even_if_its_output_is_stalled() {
    let terminal = Terminal::new();
    let line = File::from(
        rustix::fs::open(
            &terminal.path,
            OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC,
            Mode::empty(),
        )
        .unwrap(),
    );
    let home = with_slow_valves(&format!(
        "[serial]\nport = {:?}\nrole = 'owner'\n",
        terminal.path
    ));
    let _daemon = home.daemon();
    terminal.expect("/help shows examples");
    let mut lines: Vec<String> = begin_flood(&home).map(|valve| valve + " on\r").collect();
    lines.insert(VALVES, "/estop resume\r".into());
    terminal.press(lines.concat());
    terminal.expect("Pinward is busy, and has dropped \"valve");
    home.await_value("valve0", "on");
    tcflow(&line, Action::OOff).unwrap();
    a_timer_and_the_stop_come_first(&home, || terminal.press("\r".repeat(40_000) + "/estop\r"));
    // What the stop has overtaken must not lift it.
    until("the queue to be worked off", || {
        home.audited("refusal")
            .contains("was used after this was sent")
    });
    assert_eq!(home.json("status")["estop"], true);
    tcflow(&line, Action::OOn).unwrap();
    until("an answer", || {
        terminal.press("soil moisture?\r");
        terminal.screen().contains("23%")
    });
}

#[cfg(feature = "mcp")]
#[test]
fn on_the_mcp_server() {
    let home = with_slow_valves("[autonomy]\nmax_actions_per_hour = 1000\n");
    let (_daemon, mut server) = (home.daemon(), home.start(&["mcp"]));
    let call = |name: &str, arguments: Json| {
        format!(
            "{}\n",
            json!({"id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}})
        )
    };
    for valve in begin_flood(&home) {
        server.send(call("device_set", json!({"device": valve, "value": "on"})));
    }
    server.expect("Pinward is busy");
    home.await_value("valve0", "on");
    a_timer_and_the_stop_come_first(&home, || server.send(call("emergency_stop", json!({}))));
}

#[test]
fn on_the_control_socket() {
    let home = Home::new("");
    let daemon = home.daemon();
    let connect = |command: &str| {
        let mut socket = UnixStream::connect(home.file("control.sock")).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(command.as_bytes()).unwrap();
        BufReader::new(socket).lines().map(Result::unwrap)
    };
    for order in ["set pump on", "set bolt on", "set fan 50 --for 2s"] {
        home.run(order).exits(0);
    }
    let watching: Vec<_> = (0..130).map(|_| connect("\"Watch\"\n")).collect();
    until("no room", || home.run("get").err.contains("busy"));
    // These clients connect and send nothing.
    let mut silent: Vec<_> = (0..140).map(|_| connect("")).collect();
    silent[0].nth(1).unwrap().has("busy");
    daemon.expect("fan: now 0%");
    home.run("set bolt off").exits(0);
    home.run("estop").exits(0);
    home.run("get").exits(1).err.has("busy");
    drop((watching, silent));
    until("room", || home.run("get pump").out.contains("off"));
}
