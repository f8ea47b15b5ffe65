//! The HTTP and WebSocket server under the mocks of web services.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tungstenite::protocol::{CloseFrame, Role};
use tungstenite::{Error, Message, WebSocket};

use crate::support::{Json, RequestHead};

/// An HTTP request from the bot.
pub struct Call {
    pub method: String,
    /// With the query.
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub bytes: Vec<u8>,
    /// Null unless it was sent as JSON.
    pub json: Json,
}

impl Call {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// A field of a multipart form: its file name, which may be empty, and its content.
    pub fn part(&self, name: &str) -> Option<(String, Vec<u8>)> {
        let boundary = self
            .header("content-type")
            .strip_prefix("multipart/form-data; boundary=")?;
        // Latin-1, so that any byte is a character.
        let body: String = b"\r\n"
            .iter()
            .chain(&self.bytes)
            .map(|&byte| char::from(byte))
            .collect();
        let mut parts = body
            .strip_suffix(&format!("\r\n--{boundary}--\r\n"))?
            .split(&format!("\r\n--{boundary}\r\n"))
            .filter_map(|part| part.split_once("\r\n\r\n"))
            .collect::<Vec<_>>()
            .into_iter();
        let (head, content) =
            parts.find(|(head, _)| head.contains(&format!("form-data; name=\"{name}\"")))?;
        let file = head
            .split("filename=\"")
            .nth(1)
            .and_then(|rest| rest.split('"').next());
        Some((
            file.unwrap_or_default().into(),
            content.chars().map(|c| c as u8).collect(),
        ))
    }

    pub fn field(&self, name: &str) -> Option<String> {
        String::from_utf8(self.part(name)?.1).ok()
    }
}

/// What a mock does with a request.
pub enum Reply {
    /// The status, more header lines, and the body.
    Http(u16, String, Vec<u8>),
    /// Accepts a WebSocket, and serves it with this.
    Socket(Box<dyn FnOnce(Socket) + Send>),
    /// Hands the connection to this function, which writes the whole response.
    Stream(Box<dyn FnOnce(TcpStream) + Send>),
}

impl Reply {
    pub fn json(status: u16, body: Json) -> Self {
        Self::Http(
            status,
            "content-type: application/json\r\n".into(),
            body.to_string().into(),
        )
    }
}

/// Makes a handler that returns `Result<_, String>` report a violation unless the condition holds.
pub fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.into()) }
}

/// Fails on a key that the documentation does not list.
pub fn only(object: &Json, known: &[&str]) -> Result<(), String> {
    let unknown = object
        .as_object()
        .ok_or("the body is no JSON object")?
        .keys()
        .find(|key| !known.contains(&key.as_str()));
    unknown.map_or(Ok(()), |key| Err(format!("there is no parameter {key}")))
}

#[derive(Default)]
struct ServerState {
    down: AtomicBool,
    ended: AtomicBool,
    connections: Mutex<Vec<TcpStream>>,
    violations: Mutex<Vec<String>>,
}

/// A server on loopback. When it is dropped, it fails the test if its handler refused a request.
pub struct MockServer {
    pub address: SocketAddr,
    shared: Arc<ServerState>,
}

type Handler = dyn Fn(&Call) -> Result<Reply, String> + Send + Sync;

impl MockServer {
    /// An error from `handler` is something that the service would refuse, and fails the test.
    pub fn serve(handler: impl Fn(&Call) -> Result<Reply, String> + Send + Sync + 'static) -> Self {
        let (listener, handler): (_, Arc<Handler>) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(handler));
        let web = Self {
            address: listener.local_addr().unwrap(),
            shared: Arc::default(),
        };
        let shared = web.shared.clone();
        std::thread::spawn(move || {
            for stream in listener
                .incoming()
                .flatten()
                .take_while(|_| !shared.ended.load(Ordering::SeqCst))
            {
                let mut connections = shared.connections.lock().unwrap();
                if !shared.down.load(Ordering::SeqCst) {
                    connections.push(stream.try_clone().unwrap());
                    let (shared, handler) = (shared.clone(), handler.clone());
                    std::thread::spawn(move || {
                        let _ = serve_connection(&stream, &*handler, &shared);
                        let _ = stream.shutdown(Shutdown::Both);
                    });
                }
            }
        });
        web
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Starts a TLS proxy in front of this server, and returns its URL.
    pub fn behind_tls(&self, tls: Arc<rustls::ServerConfig>) -> String {
        fn pass(from: &mut dyn Read, to: &mut dyn Write) -> bool {
            let mut buffer = [0; 32 * 1024];
            match from.read(&mut buffer) {
                Ok(length) => length > 0 && to.write_all(&buffer[..length]).and(to.flush()).is_ok(),
                Err(error) => matches!(
                    error.kind(),
                    io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
                ),
            }
        }
        let (listener, address) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.address);
        let url = format!("https://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for outer in listener.incoming().flatten() {
                let (Ok(mut inner), session) = (
                    TcpStream::connect(address),
                    rustls::ServerConnection::new(tls.clone()),
                ) else {
                    return;
                };
                for stream in [&outer, &inner] {
                    stream
                        .set_read_timeout(Some(Duration::from_millis(10)))
                        .unwrap();
                }
                let mut outer = rustls::StreamOwned::new(session.unwrap(), outer);
                std::thread::spawn(move || {
                    while pass(&mut outer, &mut inner) && pass(&mut inner, &mut outer) {}
                });
            }
        });
        url
    }

    pub fn set_down(&self, down: bool) {
        self.shared.down.store(down, Ordering::SeqCst);
        if down {
            for stream in self.shared.connections.lock().unwrap().drain(..) {
                drop(stream.shutdown(Shutdown::Both));
            }
        }
    }
}

impl Drop for MockServer {
    fn drop(&mut self) {
        self.shared.ended.store(true, Ordering::SeqCst);
        self.set_down(true);
        let _ = TcpStream::connect(self.address);
        let violations = self.shared.violations.lock().unwrap().clone();
        if std::thread::panicking() {
            eprintln!("violations: {violations:#?}")
        } else {
            assert_eq!(
                violations, [""; 0],
                "the service would have refused a request"
            )
        }
    }
}

fn serve_connection(
    mut stream: &TcpStream,
    handler: &Handler,
    shared: &Arc<ServerState>,
) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let head = RequestHead::read(&mut reader);
        let Some((method, path)) = head.method_and_path() else {
            return Ok(());
        };
        let bytes = head.read_body(&mut reader)?;
        let headers = head.headers;
        let is_json = headers
            .get("content-type")
            .is_some_and(|kind| kind.starts_with("application/json"));
        let json = serde_json::from_slice(&bytes)
            .ok()
            .filter(|_| is_json)
            .unwrap_or_default();
        let call = Call {
            method,
            path,
            headers,
            bytes,
            json,
        };
        let (status, headers, body) = match handler(&call) {
            Ok(Reply::Http(status, headers, body)) => (status, headers, body),
            Err(rule) => {
                shared.violations.lock().unwrap().push(format!(
                    "{rule}: {} {} {}",
                    call.method, call.path, call.json
                ));
                (400, String::new(), Vec::new())
            }
            Ok(Reply::Stream(serve)) => return stream.try_clone().map(serve),
            Ok(Reply::Socket(serve)) => {
                let accept = tungstenite::handshake::derive_accept_key(
                    call.header("sec-websocket-key").as_bytes(),
                );
                let head = "HTTP/1.1 101 X\r\nconnection: Upgrade\r\nupgrade: websocket\r\nsec-websocket-accept";
                stream.write_all(format!("{head}: {accept}\r\n\r\n").as_bytes())?;
                stream.set_read_timeout(Some(Duration::from_millis(20)))?;
                serve(Socket(
                    WebSocket::from_raw_socket(stream.try_clone()?, Role::Server, None),
                    shared.clone(),
                ));
                return Ok(());
            }
        };
        let date = httpdate::fmt_http_date(SystemTime::now());
        let head = format!(
            "HTTP/1.1 {status} X\r\ndate: {date}\r\ncontent-length: {}\r\n{headers}\r\n",
            body.len()
        );
        stream.write_all(&[head.as_bytes(), &body].concat())?;
    }
}

/// The server's end of a WebSocket.
pub struct Socket(WebSocket<TcpStream>, Arc<ServerState>);

impl Socket {
    /// Waits briefly for a message. Returns `Some(None)` if none came, and `None` if the client has gone.
    pub fn receive(&mut self) -> Option<Option<Json>> {
        match self.0.read() {
            Ok(Message::Text(text)) => Some(Some(serde_json::from_str(&text).unwrap_or_default())),
            Ok(_) => Some(None),
            Err(Error::Io(error))
                if matches!(
                    error.kind(),
                    io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
                ) =>
            {
                Some(None)
            }
            Err(_) => None,
        }
    }

    pub fn send(&mut self, message: &Json) {
        let _ = self.0.send(Message::text(message.to_string()));
    }

    pub fn close(&mut self, code: u16) {
        let _ = self.0.close(Some(CloseFrame {
            code: code.into(),
            reason: "".into(),
        }));
        while self.receive().is_some() {}
    }

    /// Makes the test fail.
    pub fn violation(&self, rule: String) {
        self.1.violations.lock().unwrap().push(rule);
    }
}
