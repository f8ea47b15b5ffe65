//! One real Synapse for all tests. Each test has accounts of its own on it.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::support::*;

/// An application service's token. It acts for whoever `user_id` names, at the time in `ts`.
const SERVICE_TOKEN: &str = "made-up-service-token";

/// The server, and a client for it.
pub struct Synapse {
    url: String,
    agent: ureq::Agent,
    /// It ends when its input closes, which is when this process does.
    _server: Child,
}

pub static SYNAPSE: LazyLock<Synapse> = LazyLock::new(|| {
    let python = installed("synapse");
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let mut command = Command::new(python);
    command.args([
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/matrix/server.py"),
        &address.port().to_string(),
    ]);
    let mut server = command
        .arg(SERVICE_TOKEN)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    until("Synapse to listen", || {
        assert_eq!(server.try_wait().unwrap(), None, "Synapse has ended");
        TcpStream::connect(address).is_ok()
    });
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .proxy(None)
        .max_idle_connections(0);
    Synapse {
        url: format!("http://{address}"),
        agent: config.build().into(),
        _server: server,
    }
});

pub fn unique_number() -> u32 {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    COUNT.fetch_add(1, Ordering::SeqCst)
}

impl Synapse {
    /// The status and the body.
    pub fn exchange(
        &self,
        method: &str,
        path: &str,
        authorization: &str,
        kind: &str,
        body: &[u8],
    ) -> (u16, Vec<u8>) {
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url));
        for (name, value) in [("authorization", authorization), ("content-type", kind)] {
            request = if value.is_empty() {
                request
            } else {
                request.header(name, value)
            };
        }
        let response = match method {
            "GET" => self.agent.run(request.body(()).unwrap()),
            _ => self.agent.run(request.body(body).unwrap()),
        };
        let mut response = response.unwrap();
        (
            response.status().as_u16(),
            response.body_mut().read_to_vec().unwrap(),
        )
    }

    #[track_caller]
    pub fn call(&self, token: &str, method: &str, path: &str, body: &Json) -> Json {
        let authorization = if token.is_empty() {
            String::new()
        } else {
            format!("Bearer {token}")
        };
        let (path, body) = (format!("/_matrix/{path}"), body.to_string());
        let (status, answer) = self.exchange(
            method,
            &path,
            &authorization,
            "application/json",
            body.as_bytes(),
        );
        assert_eq!(status, 200, "{path}: {}", answer.escape_ascii());
        serde_json::from_slice(&answer).unwrap()
    }

    #[track_caller]
    pub fn act(&self, user: &str, method: &str, path: &str, body: &Json) -> Json {
        let joiner = if path.contains('?') { '&' } else { '?' };
        self.call(
            SERVICE_TOKEN,
            method,
            &format!("{path}{joiner}user_id={user}"),
            body,
        )
    }

    /// Returns the new account's token.
    pub fn register(&self, name: &str) -> String {
        let request =
            json!({"username": name, "password": "made-up", "auth": {"type": "m.login.dummy"}});
        self.call("", "POST", "client/v3/register", &request)["access_token"].text()
    }
}
