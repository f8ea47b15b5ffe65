//! Help, typos, completions in the real shells, and `RUST_LOG`.

use std::path::Path;
use std::process::Command;

use crate::support::*;

/// Returns how many pages there are under `path`, its own included.
fn walk(home: &Home, path: &str) -> usize {
    let page = home.run(format!("{path} --help").trim()).exits(0).out;
    page.has(format!("Example: pinward {path}").trim());
    let commands = page
        .split_once("Available commands:\n")
        .map_or("", |(_, list)| list);
    let lines = commands
        .lines()
        .take_while(|line| !line.is_empty())
        .filter(|line| !line.starts_with("     "));
    let names = lines.map(|line| line.split_whitespace().next().unwrap());
    1 + names
        .map(|name| walk(home, format!("{path} {name}").trim()))
        .sum::<usize>()
}

#[test]
fn every_command_has_an_example() {
    let home = Home::empty();
    assert!(walk(&home, "") > 30);
    assert_eq!(
        home.run("help model pull").exits(0).out,
        home.run("model pull --help").out
    );
    assert_eq!(
        home.run("--home help --json help set").exits(0).out,
        home.run("set --help").out
    );
}

#[test]
fn a_typo_gets_a_suggestion() {
    let home = Home::empty();
    for (line, remedy) in [
        ("statsu", "did you mean \"status\""),
        ("--json model pul", "did you mean \"pull\""),
        ("estop resum", "did you mean \"resume\""),
        ("completions zhs", "did you mean \"zsh\""),
        ("set pump on --fro 3s", "did you mean \"--for\""),
        ("status --jsno", "did you mean \"--json\""),
        ("--hoem x status", "did you mean \"--home\""),
        ("onboard --apikey=sk-12345", "did you mean \"--api-key\""),
        ("model pull smolm2-360m", "did you mean \"smollm2-360m\""),
        ("memory", "store, recall"),
        ("set pump on --for 3", "has no unit"),
    ] {
        home.run(line).exits(2).err.has(remedy).lacks("sk-12345");
    }
}

#[test]
fn each_shell_completes_commands_flags_devices_and_files() {
    let folder = Path::new(env!("CARGO_BIN_EXE_pinward")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let shells = [
        (
            "bash",
            ["--norc", "-i"],
            "source <(pinward completions bash)",
        ),
        (
            "zsh",
            ["-f", "-i"],
            "autoload compinit; compinit -u -D; source <(pinward completions zsh)",
        ),
        (
            "fish",
            ["--no-config", "-i"],
            "set fish_autosuggestion_enabled 0; pinward completions fish | source",
        ),
    ];
    for (shell, flags, setup) in shells {
        let home = Home::new("");
        let terminal = Terminal::new();
        let mut command = Command::new("setsid");
        command
            .arg("--ctty")
            .arg(shell)
            .args(flags)
            .env_clear()
            .env("PATH", &path)
            .current_dir(home.file(""));
        command
            .env("HOME", home.file(""))
            .env("PINWARD_HOME", home.file(""))
            .env("LANG", "C.UTF-8");
        home.write("blink.hex", "");
        let _shell = terminal.run(command);
        terminal.press(format!("{setup}; echo is' 'set\n"));
        terminal.expect("is set");
        for (typed, whole) in [
            ("pinward hardw\t", "pinward hardware"),
            ("pinward --json model pul\t", "pinward --json model pull"),
            ("pinward set hea\t", "pinward set heater"),
            ("pinward set pump on --f\t", "pinward set pump on --for"),
            ("pinward flash uno bli\t", "pinward flash uno blink.hex"),
        ] {
            // Ctrl-U clears the line, so nothing is run.
            terminal.press(format!("\x15{typed}"));
            terminal.expect(whole);
        }
    }
}

#[test]
fn rust_log_chooses_levels_by_module() {
    for (value, states, start) in [
        ("debug", true, true),
        ("pinward=debug", true, true),
        ("pinward::providers=trace,info", false, true),
        ("warn,pinward::daemon::components=debug", true, false),
    ] {
        let home = Home::new("").with_variable("RUST_LOG", value);
        let daemon = home.daemon();
        home.run("set pump on").exits(0);
        let log = daemon.end(Signal::TERM).err;
        assert_eq!(
            (
                log.contains("debug: pump is on"),
                log.contains("is running as")
            ),
            (states, start),
            "{value}"
        );
    }
}

#[test]
fn bash_expands_a_tilde_in_the_home_and_the_program() {
    let person = Home::simulated("[devices.kettle]\nkind = 'switch'\npin = '1'\n");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_pinward"), person.file("program")).unwrap();
    let script = "source <(~/program completions bash); COMP_WORDS=('~/program' --home '~' set ket); COMP_CWORD=4
        _pinward; echo $COMPREPLY";
    let mut bash = Command::new("bash");
    bash.args(["--norc", "-c", script])
        .env_clear()
        .env("HOME", person.file(""));
    Process::start(&mut bash).finish().out.has("kettle");
    person.run("doctor").out.has("with 1 device\n");
}
