//! A scripted web server, and a model that calls the tools that a test names.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use crate::support::*;

/// A request that the web server has received.
#[derive(Clone, Debug)]
pub struct Visit {
    /// Like `GET /page?a=b`.
    pub line: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

/// What the web server does with a request.
#[derive(Clone)]
pub enum WebResponse {
    /// The status, header lines and the body.
    Http(u16, String, Vec<u8>),
    /// A body that never ends, a byte at a time.
    Trickle,
    Close,
}

pub fn page(kind: &str, body: impl AsRef<[u8]>) -> WebResponse {
    WebResponse::Http(
        200,
        format!("content-type: {kind}\r\n"),
        body.as_ref().into(),
    )
}

pub fn data(status: u16, body: Json) -> WebResponse {
    WebResponse::Http(
        status,
        "content-type: application/json\r\n".into(),
        body.to_string().into(),
    )
}

pub fn redirect(status: u16, location: &str) -> WebResponse {
    WebResponse::Http(status, format!("location: {location}\r\n"), Vec::new())
}

#[derive(Default)]
struct State {
    /// By the start of the path. The newest that matches is served.
    routes: Vec<(String, WebResponse)>,
    visits: Vec<Visit>,
}

/// A web server on loopback that serves what the test gives it, and records each request.
pub struct WebServer {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

fn serve_connection(stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let (mut reader, mut stream) = (BufReader::new(&stream), &stream);
    let head = RequestHead::read(&mut reader);
    let line = head.line.trim_end_matches(" HTTP/1.1").to_string();
    let mut body = String::new();
    reader
        .take(head.body_length() as u64)
        .read_to_string(&mut body)?;
    let mut state = state.lock().unwrap();
    let route = state
        .routes
        .iter()
        .rfind(|(start, _)| line.contains(&format!(" {start}")))
        .map(|it| it.1.clone());
    state.visits.push(Visit {
        line,
        headers: head.headers,
        body,
    });
    drop(state);
    match route.unwrap_or(data(404, json!({}))) {
        WebResponse::Http(status, headers, body) => {
            write!(
                stream,
                "HTTP/1.1 {status} X\r\ncontent-length: {}\r\n{headers}\r\n",
                body.len()
            )?;
            stream.write_all(&body)
        }
        WebResponse::Trickle => {
            stream.write_all(b"HTTP/1.1 200 X\r\n\r\n")?;
            loop {
                stream.write_all(b" ")?;
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
        }
        WebResponse::Close => Ok(()),
    }
}

impl WebServer {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self {
            address: listener.local_addr().unwrap(),
            state: Arc::default(),
        };
        let state = site.state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || serve_connection(stream, &state));
            }
        });
        site
    }

    /// Serves this at each path that starts with `path`, and returns its URL.
    pub fn serve(&self, path: &str, served: WebResponse) -> String {
        self.state
            .lock()
            .unwrap()
            .routes
            .push((path.into(), served));
        self.url() + path
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn visits(&self) -> Vec<Visit> {
        self.state.lock().unwrap().visits.clone()
    }

    pub fn last(&self) -> Visit {
        self.visits().pop().unwrap()
    }
}

/// A home, and a scripted model that calls tools in it.
pub struct Assistant {
    pub home: Home,
    pub model: Model,
    turns: AtomicUsize,
}

/// What came of one turn.
pub struct Turn {
    pub conversation: String,
    pub reply: Json,
    /// What the model was told of its last call.
    pub result: String,
    /// The tools that the model was offered.
    pub offered: Vec<String>,
}

impl Assistant {
    pub fn new(sections: &str) -> Self {
        let assistant = Self {
            home: Home::empty(),
            model: Model::new([say("")]),
            turns: AtomicUsize::new(0),
        };
        assistant.configure(sections);
        assistant
    }

    /// `sections` comes last, so it may begin with more devices.
    pub fn configure(&self, sections: &str) {
        let top = "node = 'test'\nboard = 'sim'\nlocation = [52.52437, 13.41053]\n";
        self.home.write(
            "config.toml",
            format!(
                "{top}{NO_DIRECT}{}{DEVICES}{sections}",
                self.model.section("custom")
            ),
        );
    }

    /// Makes the calls one after another, in a new conversation.
    #[track_caller]
    pub fn turn(&self, calls: &[(&str, Json)]) -> Turn {
        let answers = calls.iter().map(|(name, arguments)| call(name, arguments));
        self.model
            .then(answers.chain([say("That is all.")]).collect::<Vec<_>>());
        let conversation = self.turns.fetch_add(1, Ordering::Relaxed).to_string();
        let reply = self.home.ask_in(&conversation, "see to it");
        let last = self
            .model
            .requests()
            .pop()
            .unwrap_or_else(|| panic!("{reply}"));
        let offered = last.tools().into_iter().map(String::from).collect();
        Turn {
            conversation,
            reply,
            result: last.last().text(),
            offered,
        }
    }

    #[track_caller]
    pub fn call(&self, name: &str, arguments: Json) -> String {
        self.turn(&[(name, arguments)]).result
    }

    /// The line of `doctor` with this name. `doctor` gives a check 6 s, which a loaded machine may need to start Python.
    #[track_caller]
    pub fn check(&self, name: &str) -> Json {
        let in_time = || {
            let report = self.home.json("doctor");
            let found = report["checks"]
                .as_array()
                .unwrap()
                .iter()
                .find(|check| check["name"] == name);
            Some(found.unwrap_or_else(|| panic!("{report}")).clone())
                .filter(|it| it["detail"] != "it is slow to answer")
        };
        wait_for(|| format!("doctor to finish checking {name}"), in_time)
    }
}

/// Each config is refused at its line, with these words.
#[track_caller]
pub fn refuses(cases: &[(&str, &str)]) {
    for (config, words) in cases {
        Home::simulated(config)
            .run("status")
            .exits(2)
            .err
            .has("config.toml:")
            .has(words);
    }
}

/// The Python that has the official MCP SDK.
pub static PYTHON: LazyLock<String> = LazyLock::new(|| installed("mcp-sdk"));

pub fn script(name: &str) -> String {
    format!("{}/tests/mcp/{name}.py", env!("CARGO_MANIFEST_DIR"))
}
