//! Inputs that are huge, endless or deeply nested, under a cap on memory and CPU time. docs/reference/limits.md lists the limits.

#[cfg(all(feature = "email", feature = "irc"))]
mod chat;
#[cfg(all(feature = "postgres", feature = "qdrant"))]
mod memory;
mod scale;
#[cfg(all(feature = "weather", feature = "web"))]
mod web;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{CWD, FileType, Mode, mknodat};

use crate::support::*;

/// For [`Home::wrapper`]. The memory includes 2 MiB of stack for each thread, and the time is a debug build's.
pub fn capped() -> Vec<String> {
    ["prlimit", "--data=100000000", "--cpu=20"]
        .map(String::from)
        .into()
}

fn capped_home(sections: &str) -> Home {
    let mut home = Home::new(sections);
    home.wrapper = capped();
    home
}

/// A server that sends `start` to each client, whatever it receives, and then `filler` for ever, if there is any.
pub fn endless_server(
    start: impl Into<Vec<u8>>,
    filler: impl Into<Vec<u8>>,
    pause: Duration,
) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let start = start.into();
    let filler = filler.into();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            // Read and discard the input. Closing a socket with unread input would reset the connection.
            let mut heard = stream.try_clone().unwrap();
            std::thread::spawn(move || std::io::copy(&mut heard, &mut std::io::sink()));
            let _ = stream.write_all(&start);
            while !filler.is_empty() && stream.write_all(&filler).is_ok() {
                std::thread::sleep(pause);
            }
            let _ = stream.shutdown(Shutdown::Write);
        }
    });
    address
}

pub fn make_pipe(path: &Path) {
    mknodat(CWD, path, FileType::Fifo, Mode::RWXU, 0).unwrap();
}

/// Each makes a file that is too large, endless or otherwise impossible to read whole.
const SHAPES: [fn(&Path); 4] = [
    |path| File::create(path).unwrap().set_len(1 << 32).unwrap(),
    |path| symlink("/dev/zero", path).unwrap(),
    make_pipe,
    |path| fs::write(path, format!("{{\"a\": {}", "[".repeat(30_000))).unwrap(),
];

#[test]
fn a_file_that_the_config_names_is_refused_by_name() {
    for shape in SHAPES {
        for (config, file) in [
            ("", "config.toml"),
            ("board = 'b.toml'", "b.toml"),
            ("[agent]\nwords = 'w.txt'", "w.txt"),
        ] {
            let mut home = if config.is_empty() {
                Home::empty()
            } else {
                Home::with_config(config)
            };
            home.wrapper = capped();
            shape(&home.file(file));
            home.run("get").exits(2).err.has(file);
            home.run("estop").exits(0);
        }
    }
}

#[test]
fn a_file_that_a_command_is_given_is_refused_by_name() {
    let home = capped_home("[peripherals.uno]\nboard = 'arduino-uno'\nport = 'tty'\n");
    for (number, shape) in SHAPES.into_iter().enumerate() {
        let path = home.file(&format!("given{number}.hex"));
        shape(&path);
        // These commands may be given a pipe, and rightly wait for its writer.
        let commands: &[&str] = if number == 2 {
            &["flash uno"]
        } else {
            &["flash uno", "memory import", "restore", "eval"]
        };
        for command in commands {
            let ran = home.run(&format!("{command} {}", path.display()));
            assert!(matches!(ran.code, 1 | 2), "{command} {number}: {}", ran.err);
            ran.err
                .has(&format!("given{number}.hex"))
                .lacks("out of memory");
        }
    }
}

#[test]
fn the_daemon_starts_latched_and_works_whatever_its_own_files_have_become() {
    let names = "gate.json sim.json usage.json pins.json clock.trusted mqtt-client-id mqtt-announced.json \
                 mqtt-alerts.json audit.log.1 SOUL.md";
    let (model, broker) = (Model::new([say("Hello.")]), Broker::stopped());
    for shape in SHAPES {
        let mqtt = broker.section().replace("mqtt://", "mqtts://") + "ca_file = 'ca.pem'\n";
        let home = capped_home(&(model.section("custom") + &mqtt));
        for name in names.split(' ') {
            shape(&home.file(name));
        }
        SHAPES[0](&home.file("ca.pem"));
        let _daemon = home.daemon();
        assert_eq!(
            home.await_status("ca.pem").has("gate.json cannot be read")["estop"],
            true
        );
        for command in ["estop resume", "set pump on", "audit"] {
            home.run(command).exits(0);
        }
        home.ask("think about it")["reply"].has("Hello.");
    }
}

#[test]
fn a_config_that_is_too_deep_or_too_crowded_is_refused_and_the_largest_sane_one_loads() {
    let devices = |count| -> String {
        let keys = "kind = 'switch', name = 'A lamp', area = 'hall', max_on = '1h', min_off = '1s', confirm = false";
        (0..count)
            .map(|n| format!("lamp{n} = {{ {keys}, description = 'It is bright, and old.' }}\n"))
            .collect()
    };
    let rules = |count| {
        (0..count)
            .map(|n| format!("r{n} = 'when lamp0 is on then lamp1 on'\n"))
            .collect::<String>()
    };
    let deep_rule = format!(
        "when {}lamp0 is on{} then lamp1 on",
        "(".repeat(400),
        ")".repeat(400)
    );
    for (config, problem) in [
        (format!("a = {}", "[".repeat(50_000)), "config.toml:1"),
        (format!("{}a = 1", "a.".repeat(50_000)), "config.toml"),
        (format!("a = [{}]", "{a=1},".repeat(170_000)), "60,000 keys"),
        (
            (0..59_000).rev().map(|n| format!("k{n:05}=1\n")).collect(),
            "unknown key",
        ),
        (
            format!("board = 'sim'\n[devices]\n{}", devices(1001)),
            "1000 devices",
        ),
        (
            format!(
                "board = 'sim'\n[devices]\n{}[rules]\n{}",
                devices(2),
                rules(2001)
            ),
            "2000 rules",
        ),
        (
            format!(
                "board = 'sim'\n[devices]\n{}[rules]\ndeep = '{deep_rule}'",
                devices(2)
            ),
            "rules.deep",
        ),
    ] {
        let home = capped_home("");
        home.write("config.toml", config);
        home.run("status").exits(2).err.has(problem);
    }
    let home = capped_home("");
    home.write(
        "config.toml",
        format!(
            "board = 'sim'\n[devices]\n{}[rules]\n{}",
            devices(1000),
            rules(2000)
        ),
    );
    assert_eq!(home.json("status")["devices"], 1000);
    let name = format!("PINWARD_A{}", "__A".repeat(40_000));
    home.with_variable(&name, "1")
        .run("status")
        .exits(2)
        .err
        .has("16 levels");
}

#[test]
fn a_huge_or_nested_message_is_refused_and_the_next_is_served() {
    let broker = Broker::new();
    let (home, heard) = (capped_home(&broker.section()), broker.listen());
    let _daemon = home.daemon();
    heard.expect("status", "online");
    let crowded = format!("{{\"text\": [{}0]}}", "{\"\":0},".repeat(290_000));
    let nested = format!("{{\"text\": {}", "[".repeat(6000));
    let listed = format!("{{\"id\": [{}0]}}", "0,".repeat(290_000));
    for (payload, problem) in [
        (&listed, "64 KiB"),
        (&crowded, "64 KiB"),
        (&nested, "recursion limit"),
    ] {
        broker.publish("ask", payload);
        heard.expect("reply", problem);
    }
    for (command, problem) in [
        ("[".repeat(2 << 20), "limit of 2 MiB"),
        (nested + "\n", "does not know"),
    ] {
        let mut socket = UnixStream::connect(home.file("control.sock")).unwrap();
        socket.write_all(command.as_bytes()).unwrap();
        BufReader::new(socket)
            .lines()
            .nth(1)
            .unwrap()
            .unwrap()
            .has(problem);
    }
    let mut chat = home.start(&["agent"]);
    for _ in 0..8 {
        chat.send(vec![b'a'; 1 << 20]);
    }
    chat.send(format!(
        "\n{}\n{}\nfan 5%\n",
        "(".repeat(60_000),
        "pump and ".repeat(7000)
    ));
    chat.finish().exits(0).out.has("64 KiB").has("✓ fan: 5%");
}
