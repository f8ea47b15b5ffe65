//! The serial console, on a pseudo-terminal.

use std::os::unix::fs::symlink;

use crate::support::*;

fn plug_in(home: &Home) -> Terminal {
    let terminal = Terminal::new();
    let _ = std::fs::remove_file(home.file("tty"));
    symlink(&terminal.path, home.file("tty")).unwrap();
    terminal.expect("/help shows examples");
    terminal
}

#[test]
fn it_echoes_edits_takes_any_line_ending_and_survives_noise() {
    let home = Home::new("[serial]\nport = 'tty'\n");
    let _daemon = home.daemon();
    home.await_status("does not exist");
    let terminal = plug_in(&home);
    terminal.press(b"\xff\x00\x9c\r\xfe\x10fan 19\x7f0%");
    terminal.expect("> fan 10%");
    terminal.press("\rfan 20%\nfan 30%\r\n");
    terminal
        .expect("✓ fan: 30%")
        .has("\n✓ fan: 10%\n")
        .has("✓ fan: 20%");
    terminal.press([vec![b'x'; 70_000], b"\rpump on for 100ms\r".into()].concat());
    terminal.expect("· Water pump: now off").has("64 KiB");
    terminal.press("/estop\r/estop resume\r");
    terminal.expect("only the owner");
}

#[test]
fn ctrl_c_stops_a_hung_model_and_a_guest_cannot_switch() {
    let model = Model::new([Answer::Hang]);
    let home = Home::new(&format!(
        "[serial]\nport = 'tty'\nrole = 'guest'\n{}",
        model.section("custom")
    ));
    let _daemon = home.daemon();
    let terminal = plug_in(&home);
    terminal.press("think about it\r");
    model.await_requests(1);
    terminal.press("\x03pump on\r");
    terminal.expect("stopped before it was finished");
    terminal.expect("a guest may not");
}

#[cfg(feature = "languages")]
#[test]
fn a_stop_in_another_language_passes_a_hung_model() {
    let model = Model::new([Answer::Hang]);
    let home = Home::new(&format!(
        "[agent]\nlanguages = ['en', 'de']\n[serial]\nport = 'tty'\n{}",
        model.section("custom")
    ));
    let _daemon = home.daemon();
    let terminal = plug_in(&home);
    terminal.press("think about it\r");
    model.await_requests(1);
    terminal.press("Notaus\r");
    terminal.expect("stopped before it was finished");
    assert_eq!(home.json("status")["estop"], true);
}
