//! `flash` and `arduino_upload`, on simulated Arduinos with their real bootloaders.

use std::time::Duration;

use simboard::{Board, Kind, Level, Model as Chip};

use crate::devices::microcontroller::{LAMP, RELAY, WIRED, has_closed, home_with, uno};
use crate::support::*;

const SKETCH: &str =
    "void setup() {\n  pinMode(12, OUTPUT);\n  digitalWrite(12, HIGH);\n}\nvoid loop() {}\n";

fn upload(sketch: &str) -> Answer {
    call(
        "arduino_upload",
        json!({"peripheral": "uno", "sketch": sketch}),
    )
}

#[test]
fn the_daemon_lends_its_port_and_the_relay_never_closes() {
    let board = Board::blank(Chip::Uno);
    let home = home_with(&board, WIRED);
    let _daemon = home.daemon();
    home.await_status("run `pinward flash uno`");
    let terminal = Terminal::new();
    terminal
        .run(home.command(&["flash", "uno"]))
        .finish()
        .exits(0);
    terminal.expect("✓ uno").lacks("writing");
    assert!(!has_closed(&board, Duration::ZERO));

    home.run("set pump on").exits(0);
    let running = board.now();
    let flash = terminal.run(home.command(&["flash", "uno"]));
    terminal.expect("writing   [#");
    flash.finish().exits(0);
    let opened = board.wait_for_pin_since(running, RELAY, Level::High);
    assert!(
        opened < board.wait_for(running, |kind| kind == Kind::Reset).at
            && !has_closed(&board, opened)
    );
    assert_eq!(home.value("pump"), "off");
    board.wait_for_pin(LAMP, Level::High);
}

#[test]
fn a_bad_file_is_refused_before_the_port_is_opened() {
    let board = uno();
    let home = home_with(&board, WIRED);
    let cases = [
        ("bad.hex", ":020000000C9400\n:00000001FF\n", "line 1"),
        ("large.hex", ":017E0000FF82\n:00000001FF\n", "32256"),
        (
            "bad.ino",
            "void setup() { oops(); }\nvoid loop() {}",
            "oops",
        ),
    ];
    for (name, content, cause) in cases {
        home.write(name, content);
        home.run(&format!("flash uno {}", home.file(name).display()))
            .exits(1)
            .err
            .has(cause);
    }
    home.run("flash unno")
        .exits(1)
        .err
        .has("did you mean \"uno\"");
    assert_eq!(board.count(Kind::Opened), 0);
}

#[test]
fn a_sketch_file_is_compiled_and_uploaded_through_the_daemon() {
    let board = uno();
    let home = home_with(&board, WIRED);
    let _daemon = home.daemon();
    home.write("mine.ino", SKETCH);
    home.run(&format!("flash uno {}", home.file("mine.ino").display()))
        .exits(0)
        .out
        .has("pinward flash uno");
    board.wait_for_pin(12, Level::High);
    home.await_status("no Pinward firmware");
    assert_eq!(home.value("pump"), Json::Null);
}

#[test]
fn a_model_mends_its_sketch_and_the_owner_approves_what_is_shown() {
    let board = uno();
    let model = Model::new([
        upload("void setup() { oops(); }\nvoid loop() {}"),
        upload(SKETCH),
        say("Ready."),
    ]);
    let home = home_with(&board, &format!("{}{WIRED}", model.section("custom")));
    let _daemon = home.daemon();
    let reply = home.ask("write a program that lights the LED");
    model.requests()[1].last().has("'oops' was not declared");
    reply["reply"]
        .has("replaces Pinward's firmware")
        .has("|   digitalWrite(12, HIGH);");
    home.run("status").out.has("digitalWrite(12, HIGH)");
    assert_eq!(board.count(Kind::Opened), 1);
    home.run(&format!("approve {}", reply["pending"]["id"].text()))
        .exits(0)
        .out
        .has("uploaded and verified");
    board.wait_for_pin(12, Level::High);
}

#[test]
fn a_model_uploads_nothing_when_readonly_or_during_an_emergency_stop() {
    for (level, reason) in [("readonly", "readonly"), ("full", "emergency stop")] {
        let (board, model) = (uno(), Model::new([upload(SKETCH), say("Done.")]));
        let home = home_with(
            &board,
            &format!("[autonomy]\nlevel = '{level}'\n{}", model.section("custom")),
        );
        let _daemon = home.daemon();
        home.run("estop").exits(0);
        home.ask("write a program")["actions"][0]["reason"].has(reason);
        assert_eq!(board.count(Kind::Opened), 1);
    }
}

#[test]
fn with_no_daemon_an_emergency_stop_interrupts_an_upload_and_refuses_the_next() {
    let board = uno();
    let home = home_with(&board, WIRED);
    home.write("program.hex", crate::devices::microcontroller::FIRMWARE);
    let terminal = Terminal::new();
    let line = format!("flash uno {}", home.file("program.hex").display());
    let flash = terminal.run(home.command(&line.split(' ').collect::<Vec<_>>()));
    terminal.expect("writing");
    // Held still, so that the upload cannot end first.
    let frozen = board.freeze();
    let stop = home.start(&["estop"]);
    home.await_status("\"estop\":true");
    drop(frozen);
    flash.finish().exits(1);
    stop.finish().exits(1).err.has("NOT confirmed safe");
    home.run(&line).exits(1).err.has("emergency stop");
    home.run("flash uno").exits(0);
}
