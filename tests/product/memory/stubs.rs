//! A JSON server, and on it an embedder that knows a few synonyms.

use std::io::{BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::support::*;

/// A request to the JSON server.
pub struct Call {
    pub method: String,
    pub path: String,
    /// In lower case.
    pub headers: Vec<String>,
    pub body: Json,
}

/// Gives the status and the body, or `None` to hang until the client gives up.
type Handler = Arc<dyn Fn(Call) -> Option<(u16, Json)> + Send + Sync>;

fn serve_connection(stream: TcpStream, handler: Handler) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    let head = RequestHead::read(&mut stream);
    let Some((method, path)) = head.method_and_path() else {
        return Ok(());
    };
    let body = head.read_body(&mut stream)?;
    let headers = head
        .headers
        .iter()
        .map(|(name, value)| format!("{name}: {value}").to_lowercase())
        .collect();
    let body = serde_json::from_slice(&body).unwrap_or_default();
    let Some((status, answer)) = handler(Call {
        method,
        path,
        headers,
        body,
    }) else {
        return stream.read_to_end(&mut Vec::new()).map(drop);
    };
    let answer = answer.to_string();
    stream.get_mut().write_all(
        format!(
            "HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{answer}",
            answer.len()
        )
        .as_bytes(),
    )
}

/// Starts a server, and returns its URL.
pub fn serve(handler: Handler) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let handler = handler.clone();
            std::thread::spawn(move || serve_connection(stream, handler));
        }
    });
    url
}

const SYNONYMS: [&str; 4] = [
    "car automobile vehicle",
    "dog puppy hound",
    "basil herb",
    "doctor physician",
];

/// How the embedder answers.
#[derive(Clone, Default)]
pub enum EmbedderMode {
    #[default]
    Healthy,
    Hung,
    Answers(u16, Json),
}

#[derive(Default)]
struct State {
    mode: EmbedderMode,
    /// Imitates another model under the same name and size, by moving each meaning this many axes on.
    shift: usize,
    /// The texts of each request.
    asked: Vec<Vec<String>>,
}

/// A mock of an embeddings server.
pub struct Embedder {
    url: String,
    state: Arc<Mutex<State>>,
}

fn embed(text: &str, shift: usize) -> Vec<f32> {
    let mut vector = vec![0.0; 60];
    for word in text
        .to_lowercase()
        .split(|letter: char| !letter.is_alphanumeric())
    {
        match SYNONYMS
            .iter()
            .position(|group| group.split(' ').any(|known| known == word))
        {
            Some(axis) => vector[(axis + shift) % 4] += 1.0,
            None => {
                vector[4 + word
                    .bytes()
                    .fold(shift, |hash, byte| (hash * 31 + usize::from(byte)) % 56)] += 0.01
            }
        }
    }
    vector
}

impl Embedder {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let url = serve(Arc::new(move |call| {
            if (call.method.as_str(), call.path.as_str()) != ("POST", "/v1/embeddings") {
                return Some((404, json!({"error": "not found"})));
            }
            if !call
                .headers
                .contains(&"authorization: bearer embedding-key".into())
                || call.body["model"] != "tiny"
            {
                return Some((401, json!({"error": {"message": "who are you"}})));
            }
            let mut state = shared.lock().unwrap();
            let texts = call.body["input"].as_array()?.iter().map(Text::text);
            let texts: Vec<String> = texts.collect();
            state.asked.push(texts.clone());
            match state.mode.clone() {
                EmbedderMode::Hung => None,
                EmbedderMode::Answers(status, answer) => Some((status, answer)),
                // As llama-server does.
                EmbedderMode::Healthy if texts.iter().any(|text| text.len() > 600) => Some((
                    500,
                    json!({"error": {"message": "input is too large to process"}}),
                )),
                EmbedderMode::Healthy => {
                    let item = |(index, text): (usize, &String)| json!({"index": index, "embedding": embed(text, state.shift)});
                    Some((
                        200,
                        json!({"data": texts.iter().enumerate().rev().map(item).collect::<Json>()}),
                    ))
                }
            }
        }));
        Self { url, state }
    }

    pub fn section_with(&self, timeout: &str) -> String {
        format!(
            "[memory.embeddings]\nurl = '{}'\nmodel = 'tiny'\napi_key = 'embedding-key'\ntimeout = '{timeout}'\n",
            self.url
        )
    }

    /// With a timeout that a loaded machine does not reach.
    pub fn section(&self) -> String {
        self.section_with("60s")
    }

    pub fn set(&self, mode: EmbedderMode) {
        self.state.lock().unwrap().mode = mode;
    }

    pub fn swap_model(&self) {
        self.state.lock().unwrap().shift += 1;
    }

    pub fn times_asked(&self, text: &str) -> usize {
        self.state
            .lock()
            .unwrap()
            .asked
            .iter()
            .flatten()
            .filter(|asked| *asked == text)
            .count()
    }
}
