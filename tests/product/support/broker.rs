//! A real Mosquitto, and its own clients.

use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;

use super::{Json, Process, until, wait_for};

const PREFIX: &str = "pinward/test/";
/// Outside the range that the kernel hands out. Each broker has a loopback address of its own, so one can be stopped
/// and started again without another test taking its place.
const PORT: u16 = 18830;

/// A Mosquitto of the test's own.
pub struct Broker {
    pub host: String,
    folder: TempDir,
    process: Option<Process>,
}

/// Puts the prefix of the node `test` before a topic. One that starts with `^` is taken as it is, without the `^`.
fn full_topic(topic: &str) -> String {
    topic
        .strip_prefix('^')
        .map_or_else(|| format!("{PREFIX}{topic}"), String::from)
}

impl Broker {
    /// A broker that has its address, and has not been started.
    pub fn stopped() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(1);
        let (process, count) = (std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let host = format!("127.{}.{}.{count}", 1 + process / 256 % 250, process % 256);
        Self {
            host,
            folder: tempfile::tempdir().unwrap(),
            process: None,
        }
    }

    pub fn new() -> Self {
        let mut broker = Self::stopped();
        broker.start("");
        broker
    }

    /// `guarded` configures a second listener, at [`Self::guarded_address`]. The test's own clients use the open one.
    pub fn start(&mut self, guarded: &str) {
        let host = &self.host;
        // As root it would become the user `mosquitto`, who cannot read this folder.
        let mut config =
            "per_listener_settings true\nuser root\nmax_queued_messages 100000\n".to_string();
        config += &format!("listener {PORT} {host}\nallow_anonymous true\n");
        if !guarded.is_empty() {
            config += &format!("listener {} {host}\n{guarded}\n", PORT + 1);
        }
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
        let mut command = Command::new("mosquitto");
        let process = Process::start(
            command
                .env("PATH", path)
                .arg("-c")
                .arg(self.write("broker.conf", &config)),
        );
        wait_for(
            || format!("Mosquitto:\n{}", process.err()),
            || TcpStream::connect((host.as_str(), PORT)).ok(),
        );
        self.process = Some(process);
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    pub fn log(&self) -> String {
        self.process.as_ref().unwrap().err()
    }

    pub fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        path
    }

    /// The `[mqtt]` section for it.
    pub fn section(&self) -> String {
        format!("[mqtt]\nurl = 'mqtt://{}:{PORT}'\n", self.host)
    }

    pub fn guarded_address(&self) -> String {
        format!("{}:{}", self.host, PORT + 1)
    }

    fn client(&self, program: &str, topic: &str, flags: &[&str]) -> Process {
        let destination = [
            "-h",
            &self.host,
            "-p",
            &PORT.to_string(),
            "-q",
            "1",
            "-t",
            &full_topic(topic),
        ];
        Process::start(Command::new(program).args(destination).args(flags))
    }

    /// `flags` say how `mosquitto_pub` is to take `input`.
    pub fn publish_with(&self, flags: &[&str], topic: &str, input: impl AsRef<[u8]>) {
        let mut client = self.client("mosquitto_pub", topic, flags);
        client.send(input);
        client.finish().exits(0);
    }

    pub fn publish(&self, topic: &str, payload: impl ToString) {
        self.publish_with(&["-s"], topic, payload.to_string());
    }

    pub fn retained(&self, topic: &str) -> String {
        self.client("mosquitto_sub", topic, &["-C", "1", "--retained-only"])
            .finish()
            .exits(0)
            .out
            .trim()
            .into()
    }

    /// Returns when it is subscribed to all topics.
    pub fn listen(&self) -> Subscriber {
        let listener = Subscriber(self.client(
            "mosquitto_sub",
            "^#",
            &["-v", "-T", &format!("{PREFIX}ask")],
        ));
        until("the subscription", || {
            self.publish("probe", "x");
            !listener.all("probe").is_empty()
        });
        listener
    }
}

/// A `mosquitto_sub` that records what is published.
pub struct Subscriber(Process);

impl Subscriber {
    /// The payloads so far.
    pub fn all(&self, topic: &str) -> Vec<String> {
        let (out, start) = (self.0.out(), format!("{} ", full_topic(topic)));
        out.split_inclusive('\n')
            .filter_map(|line| Some(line.strip_prefix(&start)?.strip_suffix('\n')?.into()))
            .collect()
    }

    /// Waits for message number `index` among those on `topic` that hold `text`.
    #[track_caller]
    pub fn nth(&self, index: usize, topic: &str, text: &str) -> Json {
        let find = || {
            self.all(topic)
                .into_iter()
                .filter(|payload| payload.contains(text))
                .nth(index)
        };
        let payload = wait_for(
            || format!("{text:?} on {topic} in:\n{}", self.0.out()),
            find,
        );
        serde_json::from_str(&payload).unwrap_or(payload.into())
    }

    #[track_caller]
    pub fn expect(&self, topic: &str, text: &str) -> Json {
        self.nth(0, topic, text)
    }

    #[track_caller]
    pub fn reply(&self, id: &str) -> Json {
        self.expect("reply", &format!("\"id\":\"{id}\""))
    }
}
