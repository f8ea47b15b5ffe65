//! A scripted model server, for the faults and the vendors that a real one cannot give us.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rustix::net::{AddressFamily, SocketFlags, SocketType};

use super::{Json, RequestHead, json, strict, until};

/// A request that the scripted model has received.
#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: Json,
    /// The body as it was sent, which a signature covers.
    pub bytes: Vec<u8>,
}

impl Request {
    pub fn messages(&self) -> &[Json] {
        self.body["messages"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The content of the last message.
    pub fn last(&self) -> &Json {
        &self.messages().last().unwrap()["content"]
    }

    /// The names of the tools that were offered.
    pub fn tools(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools
            .map(|tool| {
                tool["function"]["name"]
                    .as_str()
                    .or(tool["name"].as_str())
                    .unwrap()
            })
            .collect()
    }
}

/// What the scripted model does with a request.
#[derive(Clone)]
pub enum Answer {
    /// Streamed in the request's dialect, a few characters at a time. Calls are names with arguments.
    Message {
        text: String,
        calls: Vec<(String, String)>,
    },
    /// A chat completion's message, not streamed, with its finish reason.
    Whole(Json, &'static str),
    /// The status, more header lines, and the body.
    Http(u16, &'static str, String),
    /// A body that is not text, with the status 200.
    Bytes(Vec<u8>),
    /// Streams this text and then hangs.
    Stall(&'static str),
    /// Streams this text and then closes the connection.
    Break(&'static str),
    /// Sends this, and nothing else, for ever.
    Drip(&'static str),
    Hang,
    Close,
}

pub fn say(text: &str) -> Answer {
    Answer::Message {
        text: text.into(),
        calls: Vec::new(),
    }
}

pub fn call(name: &str, arguments: impl ToString) -> Answer {
    Answer::Message {
        text: String::new(),
        calls: vec![(name.into(), arguments.to_string())],
    }
}

pub fn set(device: &str, value: impl Into<Json>) -> Answer {
    call(
        "device_set",
        json!({"device": device, "value": value.into()}),
    )
}

pub fn fail(status: u16, message: &str) -> Answer {
    Answer::Http(
        status,
        "",
        json!({"error": {"message": message}}).to_string(),
    )
}

type Script = Box<dyn FnMut(&Request) -> Answer + Send>;

struct ServerState {
    script: Mutex<Script>,
    requests: Mutex<Vec<Request>>,
    violations: Mutex<Vec<String>>,
    ended: AtomicBool,
}

/// A model server on loopback that follows a script. When it is dropped, it fails the test if a request broke a rule
/// of its format.
pub struct Model {
    address: SocketAddr,
    scheme: &'static str,
    shared: Arc<ServerState>,
}

/// Gives the answers in order, and the last one for ever. A GET finds nothing.
fn in_order(answers: impl Into<Vec<Answer>>) -> Script {
    let mut answers = answers.into();
    Box::new(move |request| match answers.len() {
        _ if request.body.is_null() => fail(404, "not found"),
        1 => answers[0].clone(),
        _ => answers.remove(0),
    })
}

impl Model {
    pub fn new(answers: impl Into<Vec<Answer>>) -> Self {
        Self::serve(in_order(answers), None)
    }

    pub fn scripted(script: impl FnMut(&Request) -> Answer + Send + 'static) -> Self {
        Self::serve(Box::new(script), None)
    }

    pub fn secure(tls: Arc<rustls::ServerConfig>, answer: Answer) -> Self {
        Self::serve(in_order([answer]), Some(tls))
    }

    fn serve(script: Script, tls: Option<Arc<rustls::ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (requests, violations, ended) = Default::default();
        let shared = Arc::new(ServerState {
            script: Mutex::new(script),
            requests,
            violations,
            ended,
        });
        let scheme = if tls.is_some() { "https" } else { "http" };
        let model = Self {
            address: listener.local_addr().unwrap(),
            scheme,
            shared: shared.clone(),
        };
        std::thread::spawn(move || {
            for stream in listener
                .incoming()
                .flatten()
                .take_while(|_| !shared.ended.load(Ordering::SeqCst))
            {
                let (shared, tls) = (shared.clone(), tls.clone());
                std::thread::spawn(move || match tls {
                    Some(tls) => shared.serve_connection(rustls::StreamOwned::new(
                        rustls::ServerConnection::new(tls).unwrap(),
                        stream,
                    )),
                    None => shared.serve_connection(stream),
                });
            }
        });
        model
    }

    /// Replaces the script, and forgets the requests so far.
    pub fn then(&self, answers: impl Into<Vec<Answer>>) {
        *self.shared.script.lock().unwrap() = in_order(answers);
        self.shared.requests.lock().unwrap().clear();
    }

    pub fn url(&self) -> String {
        format!("{}://{}", self.scheme, self.address)
    }

    /// Its `[[providers]]` entry, to which more keys can be added.
    pub fn section(&self, name: &str) -> String {
        format!("[[providers]]\nname = '{name}'\nurl = '{}'\n", self.url())
    }

    /// As [`Self::section`], for a local server whose model is to be treated like one in the cloud.
    pub fn trusted_section(&self, name: &str) -> String {
        self.section(name) + "trusted = true\n"
    }

    /// The requests for a completion.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn await_requests(&self, count: usize) {
        until("the model to be asked", || self.requests().len() >= count);
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.shared.ended.store(true, Ordering::SeqCst);
        let _ = std::net::TcpStream::connect(self.address);
        if !std::thread::panicking() {
            assert_eq!(
                *self.shared.violations.lock().unwrap(),
                [""; 0],
                "a vendor would have refused a request"
            );
        }
    }
}

impl ServerState {
    fn serve_connection(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        let head = RequestHead::read(&mut stream);
        let Some((_, path)) = head.method_and_path() else {
            return Ok(());
        };
        let body = head.read_body(&mut stream)?;
        let request = Request {
            path,
            headers: head.headers,
            body: serde_json::from_slice(&body).unwrap_or_default(),
            bytes: body.clone(),
        };
        let answer = self.script.lock().unwrap()(&request);
        if !body.is_empty() {
            self.violations.lock().unwrap().extend(
                strict::check(&request)
                    .err()
                    .map(|fault| format!("{fault}: {}", request.body)),
            );
            self.requests.lock().unwrap().push(request.clone());
        }
        let streamed = |text: &str, calls: &[(String, String)], whole| {
            (200, "", strict::stream(&request, text, calls, whole))
        };
        let response = match &answer {
            Answer::Message { text, calls } => Some(streamed(text, calls, true)),
            Answer::Stall(text) | Answer::Break(text) => Some(streamed(text, &[], false)),
            Answer::Whole(message, reason) => Some((
                200,
                "",
                json!({"choices": [{"message": message, "finish_reason": reason}]}).to_string(),
            )),
            Answer::Http(status, headers, body) => Some((*status, *headers, body.clone())),
            Answer::Drip(filler) => {
                stream.get_mut().write_all(b"HTTP/1.1 200 X\r\n\r\n")?;
                loop {
                    stream.get_mut().write_all(filler.as_bytes())?;
                    std::thread::sleep(std::time::Duration::from_millis(50));
                }
            }
            Answer::Bytes(body) => {
                let head = format!(
                    "HTTP/1.1 200 X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
                    body.len()
                );
                return stream
                    .get_mut()
                    .write_all(&[head.as_bytes(), body].concat());
            }
            Answer::Hang | Answer::Close => None,
        };
        if let Some((status, headers, body)) = response {
            let end = if matches!(answer, Answer::Stall(_)) {
                ""
            } else {
                "0\r\n\r\n"
            };
            let head = format!(
                "HTTP/1.1 {status} X\r\nconnection: close\r\ntransfer-encoding: chunked\r\n{headers}"
            );
            stream
                .get_mut()
                .write_all(format!("{head}\r\n{:x}\r\n{body}\r\n{end}", body.len()).as_bytes())?;
            stream.get_mut().flush()?;
        }
        if matches!(answer, Answer::Stall(_) | Answer::Hang) {
            stream.read_to_end(&mut Vec::new())?;
        }
        Ok(())
    }
}

/// A port that is bound and not listening, so it refuses connections and no other test can take it.
pub struct RefusingPort(OwnedFd);

impl RefusingPort {
    pub fn new() -> Self {
        let socket = rustix::net::socket_with(
            AddressFamily::INET,
            SocketType::STREAM,
            SocketFlags::CLOEXEC,
            None,
        )
        .unwrap();
        rustix::net::bind(&socket, &SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
        Self(socket)
    }

    pub fn section(&self, name: &str) -> String {
        let address = SocketAddr::try_from(rustix::net::getsockname(&self.0).unwrap()).unwrap();
        format!("[[providers]]\nname = '{name}'\nurl = 'http://{address}'\n")
    }
}
