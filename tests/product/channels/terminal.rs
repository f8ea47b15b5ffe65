//! The chat, on a real pseudo-terminal and through pipes.

use crate::support::*;

const UP: &str = "\x1b[A";
const LEFT: &str = "\x1b[D";
const BACKSPACE: &str = "\x7f";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";

fn open(home: &Home) -> (Terminal, Process) {
    let terminal = Terminal::new();
    let chat = terminal.run(home.command(&["agent"]));
    terminal.expect("\n>");
    (terminal, chat)
}

#[test]
fn a_line_can_be_edited_and_comes_back_from_the_history_of_an_earlier_chat() {
    let home = Home::new("");
    let _daemon = home.daemon();
    let (terminal, chat) = open(&home);
    terminal.press(format!("fan 4é%{LEFT}{BACKSPACE}5\r"));
    terminal.expect("✓ fan: 45%");
    assert!(terminal.is_coloured("✓"));
    terminal.press(CTRL_D);
    chat.finish().exits(0);
    assert!(terminal.is_cooked());

    home.run("safe").exits(0);
    let (terminal, _chat) = open(&home);
    terminal.press(format!("{UP}\r"));
    terminal.expect("✓ fan: 45%");
}

#[test]
fn a_reply_streams_under_a_spinner_and_can_be_stopped() {
    let model = Model::new([Answer::Stall("The first half")]);
    let home = Home::new(&model.section("custom"));
    let (terminal, _chat) = open(&home);
    for (number, stop) in ["/stop\r", CTRL_C].into_iter().enumerate() {
        terminal.press("tell me a story\r");
        model.await_requests(number + 1);
        terminal.expect("The first half\n").has("asking custom");
        terminal.press(stop);
        terminal.expect_times(number + 1, "stopped before it was finished");
        terminal
            .expect_times(number + 1, "Stopped.")
            .lacks("asking custom");
    }
}

#[test]
fn slash_commands_never_reach_a_model() {
    let model = Model::new([say("A model's answer.")]);
    let home = Home::new(&model.section("custom"));
    let (terminal, chat) = open(&home);
    for (line, answer) in [
        ("/help", "/devices"),
        ("/devices", "Soil moisture: 23%"),
        ("/clear", "cleared"),
        ("/hlep", "did you mean"),
    ] {
        terminal.press(format!("{line}\r"));
        terminal.expect(answer);
    }
    terminal.press("/quit\r");
    chat.finish().exits(0);
    assert!(model.requests().is_empty());
}

#[test]
fn an_open_chat_shows_the_end_of_a_run_and_an_emergency_stop_from_elsewhere() {
    let home = Home::new("");
    let (terminal, chat) = open(&home);
    terminal.press("pump on for 500ms\r");
    terminal.expect("Water pump: now off");
    home.run("estop").exits(0);
    terminal.expect("! Emergency stop");
    chat.end(Signal::TERM).exits(0);
    assert!(terminal.is_cooked());
}

#[test]
fn piped_input_is_answered_line_by_line_in_plain_text() {
    let model = Model::new([say("Good morning.")]);
    let home = Home::new(&model.section("custom"));
    let _daemon = home.daemon();
    let mut chat = home.start(&["agent"]);
    chat.send(format!(
        "\u{feff}fan 10%\r\n\r\nhello\r\n{}\nfan 20%",
        "x".repeat(1_000_000)
    ));
    let out = chat.finish().exits(0).out;
    let lines: Vec<&str> = out.lines().collect();
    assert_eq!(
        [lines[0], lines[1], lines[3]],
        ["✓ fan: 10%", "Good morning.", "✓ fan: 20%"]
    );
    out.has("64 KiB").lacks("\x1b");
}

#[test]
fn a_piped_stop_overtakes_a_hung_model() {
    let model = Model::new([Answer::Hang]);
    let home = Home::new(&model.section("custom"));
    let mut chat = home.start(&["agent", "--json"]);
    chat.send("think about it\n");
    model.await_requests(1);
    chat.send("/stop\n");
    chat.finish()
        .exits(0)
        .out
        .has("Stopped.")
        .has("stopped before it was finished");
}
