//! `model pull`, from a stand-in for the hub: it redirects as the hub does, and can fail in each usual way.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, Mutex};

use crate::support::*;

const FILE: &str = "models/granite-4.0-350m-Q8_0.gguf";
const SIZE: usize = 300_000;

/// What the hub does with one request for the file.
#[derive(Clone, Copy)]
enum HubBehaviour {
    Serve,
    /// Hangs up after this many bytes.
    Cut(usize),
    IgnoreRange,
    Raw(&'static str),
}

#[derive(Default)]
struct State {
    file: Vec<u8>,
    sha256: String,
    /// One for each request in turn. The last is repeated.
    behaviours: Vec<HubBehaviour>,
    /// The offset at which each download began.
    starts: Vec<usize>,
}

struct Hub {
    url: String,
    state: Arc<Mutex<State>>,
}

impl Hub {
    fn new(behaviours: &[HubBehaviour]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hub = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        hub.publish(7);
        hub.then(behaviours);
        let state = hub.state.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let _ = stream.write_all(&state.lock().unwrap().answer(&head));
            }
        });
        hub
    }

    fn publish(&self, seed: usize) {
        let file: Vec<u8> = b"GGUF"
            .iter()
            .copied()
            .chain((4..SIZE).map(|at| (at * seed % 251) as u8))
            .collect();
        let mut sum = Process::start(&mut Command::new("sha256sum"));
        sum.send(&file);
        let mut state = self.state.lock().unwrap();
        state.sha256 = sum.finish().out.split(' ').next().unwrap().into();
        state.file = file;
    }

    fn then(&self, behaviours: &[HubBehaviour]) {
        let mut state = self.state.lock().unwrap();
        state.behaviours = behaviours.into();
        state.starts = Vec::new();
    }

    fn home(&self) -> Home {
        Home::empty().with_variable("HF_ENDPOINT", &self.url)
    }

    #[track_caller]
    fn pulls(&self, home: &Home) -> Vec<usize> {
        assert_eq!(
            home.run("model pull granite-4.0-350m --json")
                .exits(0)
                .json()["verified"],
            true
        );
        let state = self.state.lock().unwrap();
        assert!(std::fs::read(home.file(FILE)).unwrap() == state.file);
        assert_eq!(std::fs::read_dir(home.file("models")).unwrap().count(), 1);
        state.starts.clone()
    }
}

impl State {
    fn answer(&mut self, head: &[String]) -> Vec<u8> {
        if head[0].contains("/ibm-granite/granite-4.0-350m-GGUF/resolve/main/") {
            let link = format!(
                "X-Linked-Etag: \"{}\"\r\nLocation: /cdn/blob?signature=1",
                self.sha256
            );
            return format!("HTTP/1.1 302 Found\r\n{link}\r\nContent-Length: 0\r\n\r\n").into();
        }
        let range = head.iter().find_map(|line| {
            line.strip_prefix("range: bytes=")?
                .strip_suffix('-')?
                .parse()
                .ok()
        });
        self.starts.push(range.unwrap_or(0));
        let (from, most) = match if self.behaviours.len() > 1 {
            self.behaviours.remove(0)
        } else {
            self.behaviours[0]
        } {
            HubBehaviour::Raw(text) => return text.into(),
            HubBehaviour::IgnoreRange => (0, SIZE),
            HubBehaviour::Serve => (range.unwrap_or(0), SIZE),
            HubBehaviour::Cut(most) => (range.unwrap_or(0), most),
        };
        let status = match from {
            0 => "200 OK".into(),
            _ => format!(
                "206 Partial\r\nContent-Range: bytes {from}-{}/{SIZE}",
                SIZE - 1
            ),
        };
        let head = format!(
            "HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n",
            SIZE - from
        );
        head.bytes()
            .chain(self.file[from..].iter().copied().take(most))
            .collect()
    }
}

const LOGIN: HubBehaviour =
    HubBehaviour::Raw("HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\n<html>Log in");

#[test]
fn a_cut_connection_is_resumed_and_a_server_without_ranges_is_started_over() {
    let hub = Hub::new(&[
        HubBehaviour::Cut(100_001),
        HubBehaviour::Cut(100_001),
        HubBehaviour::Serve,
    ]);
    assert_eq!(hub.pulls(&hub.home()), [0, 100_000, 200_000]);
    hub.then(&[HubBehaviour::Cut(100_001), HubBehaviour::IgnoreRange]);
    let home = hub.home();
    assert_eq!(hub.pulls(&home), [0, 100_000]);
    hub.then(&[LOGIN]);
    home.run("model pull granite-4.0-350m")
        .exits(0)
        .out
        .has("there already");
    assert_eq!(home.json("model list")["models"][0]["pulled"], true);
}

#[test]
fn a_login_page_costs_nothing_of_the_part_unless_the_file_has_changed() {
    for (seed, starts) in [(7, &[100_000][..]), (11, &[100_000, 0])] {
        let hub = Hub::new(&[HubBehaviour::Cut(100_001), LOGIN]);
        let home = hub.home();
        home.run("model pull granite-4.0-350m")
            .exits(1)
            .err
            .has("login page");
        assert!(!home.file(FILE).exists());
        hub.publish(seed);
        hub.then(&[HubBehaviour::Serve]);
        assert_eq!(hub.pulls(&home), starts);
    }
}

#[test]
fn a_fault_leaves_no_model_and_names_its_remedy() {
    for (answer, remedy) in [
        (
            "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n",
            "need a login",
        ),
        (
            "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n",
            "check the address",
        ),
        (
            "HTTP/1.1 200 OK\r\nContent-Length: 900000000000000000\r\n\r\nGGUF",
            "free some space",
        ),
        (
            "HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nGGUFelse",
            "checksum",
        ),
        (
            "HTTP/1.1 302 Found\r\nLocation: again\r\nContent-Length: 0\r\n\r\n",
            "redirects without end",
        ),
    ] {
        let home = Hub::new(&[HubBehaviour::Raw(answer)]).home();
        home.run("model pull granite-4.0-350m")
            .exits(1)
            .err
            .has(remedy);
        assert_eq!(std::fs::read_dir(home.file("models")).unwrap().count(), 0);
    }
}

#[test]
fn a_url_is_verified_only_with_a_checksum_and_shows_a_bar() {
    let (hub, home, terminal) = (
        Hub::new(&[HubBehaviour::Serve]),
        Home::empty(),
        Terminal::new(),
    );
    let url = format!("{}/own.gguf?download=true", hub.url);
    let sum = hub.state.lock().unwrap().sha256.clone();
    home.run(&format!("model pull {url} --sha256 {}", "0".repeat(64)))
        .exits(1)
        .err
        .has(&sum);
    home.run(&format!("model pull {url} --sha256 12")).exits(2);
    hub.then(&[HubBehaviour::Cut(SIZE / 2), HubBehaviour::Cut(0)]);
    let pull = terminal.run(home.command(&["model", "pull", &url]));
    terminal.expect("] ");
    terminal.expect("goes on where it stopped");
    pull.finish().exits(1);
    hub.then(&[HubBehaviour::Serve]);
    home.run(&format!("model pull {url}"))
        .exits(0)
        .out
        .has("NOT verified")
        .has("serve = \"own.gguf\"");
    assert_eq!(
        home.json(&format!("model pull {url} --sha256 {sum}"))["verified"],
        true
    );
}

#[test]
fn the_advice_follows_the_ram() {
    let home = Hub::new(&[LOGIN]).home();
    home.run("model pull --ram 64")
        .exits(1)
        .err
        .has("LAN")
        .has("direct commands");
    home.run("model pull granite-4.0-350m --ram 64")
        .exits(1)
        .err
        .has("too large");
    home.run("model list --ram 1GB").exits(2).err.has("1000");
    for (ram, advice) in [
        (64, "no model fits"),
        (512, "no model fits"),
        (950, "granite-4.0-350m"),
        (1900, "qwen2.5-1.5b"),
    ] {
        home.json(&format!("model list --ram {ram}"))["advice"].has(advice);
    }
}

#[test]
fn a_file_that_only_has_the_name_is_not_taken_for_the_model() {
    let hub = Hub::new(&[HubBehaviour::Serve]);
    let (home, url) = (hub.home(), format!("{}/a/own.gguf", hub.url));
    hub.pulls(&home);
    home.write(FILE, "GGUF cut short");
    home.run("model pull granite-4.0-350m")
        .exits(1)
        .err
        .has("damaged")
        .has("delete");
    home.run(&format!("model pull {url}")).exits(0);
    home.run(&format!("model pull {url}"))
        .exits(0)
        .out
        .has("there already");
    home.run(&format!("model pull {}/b/own.gguf", hub.url))
        .exits(1)
        .err
        .has(&url);
    home.write("models/own.gguf", "GGUF");
    home.run(&format!("model pull {url}"))
        .exits(1)
        .err
        .has("cut short");
}

#[test]
fn a_part_that_nothing_vouches_for_is_started_over() {
    let (hub, home) = (
        Hub::new(&[HubBehaviour::Cut(100_001), LOGIN]),
        Home::empty(),
    );
    let line = format!("model pull {}/own.gguf", hub.url);
    home.run(&line).exits(1);
    hub.publish(11);
    hub.then(&[HubBehaviour::Serve]);
    home.run(&line).exits(0);
    assert!(std::fs::read(home.file("models/own.gguf")).unwrap() == hub.state.lock().unwrap().file);
}
