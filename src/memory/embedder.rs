//! A client for OpenAI's `/embeddings`, which llama-server, Ollama, vLLM and most vendors also speak.

use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::base::cancel::Cancel;
use crate::base::json::parse_json;
use crate::base::text::{json_text, one_line, shorten, truncate};
use crate::config::{ConfigError, Home, Secret, Section};
use crate::net::address::Address;
use crate::net::http::{HttpError, Request, Server};
use crate::store::notes::{EmbeddingModel, Vector};

/// Sent with every request, so that each answer shows which model made it. Changing it has all notes embedded again.
const PROBE: &str = "The quick brown fox.";
/// In bytes: about the 512 tokens that the small models can read.
pub const LONGEST_INPUT: usize = 2000;
/// A server that refuses a text as short as this refuses it for something else than its length.
const SHORTEST_INPUT: usize = 64;
pub const MODEL_KEEPS_CHANGING: &str =
    "its model keeps changing; serve one model at memory.embeddings.url";

/// The server that turns texts into vectors, from `[memory.embeddings]`.
#[derive(Clone)]
pub struct Embedder {
    /// Its timeout is the longest that a search waits.
    pub server: Server,
    path: String,
    model: Option<String>,
    key: Option<Secret>,
    /// How many queries' vectors are remembered.
    pub cache: usize,
}

/// Why the embedder gave no vectors.
#[derive(Clone, PartialEq)]
pub enum EmbedError {
    TimedOut,
    /// The server refused the request, perhaps for one of its texts. llama-server answers 500 to one that is too long.
    Refused(String),
    Failed(String),
}

impl From<HttpError> for EmbedError {
    fn from(error: HttpError) -> Self {
        match error {
            HttpError::TimedOut | HttpError::Cancelled => Self::TimedOut,
            HttpError::Tls(cause) => Self::Failed(cause),
            HttpError::Unreachable(cause) | HttpError::Broken(cause) => Self::Failed(format!(
                "it cannot be reached ({cause}); start it, or check memory.embeddings.url"
            )),
        }
    }
}

impl Embedder {
    pub fn read(keys: &Section, home: &Home) -> Result<Self, ConfigError> {
        keys.allow(&["url", "model", "api_key", "timeout", "cache", "ca_file"])?;
        let server = read_server(
            keys,
            home,
            "http://127.0.0.1:8081/v1",
            Duration::from_secs(2),
        )?;
        let base = match server.address.path.as_str() {
            "" => "/v1",
            path => path.strip_suffix("/embeddings").unwrap_or(path),
        };
        Ok(Self {
            path: format!("{base}/embeddings"),
            model: keys.text("model")?.map(String::from),
            key: keys
                .text("api_key")?
                .and_then(|key| Secret::new(key.trim())),
            cache: keys.count("cache", 0, 100_000)?.unwrap_or(128),
            server,
        })
    }

    pub fn explain(&self, error: &EmbedError) -> String {
        let cause = match error {
            EmbedError::TimedOut => {
                "it does not answer in time; check it, or raise memory.embeddings.timeout"
            }
            EmbedError::Refused(cause) | EmbedError::Failed(cause) => cause,
        };
        format!(
            "notes are found by keyword alone, as the embedder at {} fails: {cause}",
            self.server.address
        )
    }

    /// A vector for each text. One that is too long for the model is cut until it fits, so that it cannot block the rest.
    pub fn embed(
        &self,
        texts: &[&str],
        timeout: Duration,
        cancel: &Cancel,
    ) -> Result<(EmbeddingModel, Vec<Vector>), EmbedError> {
        let ask = |texts: &[&str]| self.ask(texts, timeout, cancel);
        let texts: Vec<&str> = texts
            .iter()
            .map(|text| truncate(text, LONGEST_INPUT))
            .collect();
        match ask(&texts) {
            Err(EmbedError::Refused(_)) if !texts.is_empty() => {}
            answer => return answer,
        }
        let (model, mut vectors) = ask(&[])?;
        for mut text in texts {
            loop {
                match ask(&[text]) {
                    Ok((same, vector)) if same.is(&model) => {
                        vectors.extend(vector);
                        break;
                    }
                    Ok(_) => return Err(EmbedError::Failed(MODEL_KEEPS_CHANGING.into())),
                    Err(EmbedError::Refused(_)) if text.len() > SHORTEST_INPUT => {
                        text = truncate(text, text.len() / 2)
                    }
                    Err(EmbedError::Refused(_)) => {
                        // If it is the server that has begun to fail, the text must be tried again later.
                        ask(&[])?;
                        vectors.push(Vector(vec![0; model.probe.0.len()]));
                        break;
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        Ok((model, vectors))
    }

    fn ask(
        &self,
        texts: &[&str],
        timeout: Duration,
        cancel: &Cancel,
    ) -> Result<(EmbeddingModel, Vec<Vector>), EmbedError> {
        let mut body = json!({"input": ([texts, &[PROBE]].concat())});
        if let Some(model) = &self.model {
            body["model"] = model.as_str().into();
        }
        let headers: Vec<_> = self
            .key
            .iter()
            .map(|key| ("authorization", format!("Bearer {}", key.expose())))
            .collect();
        let request = Request {
            path: &self.path,
            headers: &headers,
            body: Some(&body.to_string()),
        };
        let server = Server {
            timeout,
            ..self.server.clone()
        };
        let (status, text) = server.ask("POST", &request, cancel)?;
        let answer = read_answer(status, &text)
            .map_err(|why| EmbedError::Failed(format!("{why}; check memory.embeddings.url")))?;
        if status != 200 {
            let said = [&answer["error"]["message"], &answer["error"]]
                .into_iter()
                .find(|said| !said.is_null());
            let said = excerpt(&said.map_or(text, json_text), self.key.as_ref());
            let remedy = match status {
                401 | 403 => "check memory.embeddings.api_key",
                429 | 502..=504 => "it is tried again with the next note or search",
                _ => {
                    "check memory.embeddings.url and model, and start llama-server with --embedding"
                }
            };
            let kind = if matches!(status, 400 | 413 | 422 | 500) {
                EmbedError::Refused
            } else {
                EmbedError::Failed
            };
            return Err(kind(format!("it answered {status}, \"{said}\"; {remedy}")));
        }
        let unfit = "its answer is not one vector for each text, all of one length; check memory.embeddings.url and model";
        let (dimensions, mut vectors) =
            read_vectors(&answer, texts.len() + 1).ok_or(EmbedError::Failed(unfit.into()))?;
        let name = format!(
            "{} ({dimensions} dimensions)",
            self.model.as_deref().unwrap_or("the server's model")
        );
        Ok((
            EmbeddingModel {
                name,
                probe: vectors.remove(texts.len()),
            },
            vectors,
        ))
    }
}

/// The `url`, `ca_file` and `timeout` of a section.
pub(super) fn read_server(
    keys: &Section,
    home: &Home,
    example: &str,
    timeout: Duration,
) -> Result<Server, ConfigError> {
    let address = keys.parsed("url", |url| {
        Address::parse(url, &["http", "https"], example)
    })?;
    let address = address.ok_or_else(|| {
        keys.error(
            "url",
            format!("is missing; add one like url = \"{example}\""),
        )
    })?;
    if address.user.is_some() {
        return Err(keys.error(
            "url",
            "cannot hold a user or password; put the key in api_key",
        ));
    }
    let ca_file = keys.text("ca_file")?.map(|name| home.file(name));
    Ok(Server {
        address,
        ca_file,
        timeout: keys.duration("timeout")?.unwrap_or(timeout),
    })
}

/// A response's body as JSON. An error status may come with any body, which then reads as null.
pub(super) fn read_answer(status: u16, text: &str) -> Result<Json, String> {
    match parse_json(text.as_bytes()) {
        Err(error) if status == 200 => Err(format!("its answer cannot be read as JSON ({error})")),
        answer => Ok(answer.unwrap_or_default()),
    }
}

/// The start of a server's own words, fit for the log.
pub(super) fn excerpt(said: &str, key: Option<&Secret>) -> String {
    let said = truncate(said, 64 * 1024);
    shorten(
        &one_line(&key.map_or(said.into(), |key| key.scrub(said))),
        200,
    )
}

/// The number of dimensions, and the vectors in the order of their `index`, which some servers leave out.
fn read_vectors(answer: &Json, count: usize) -> Option<(usize, Vec<Vector>)> {
    let data = answer["data"]
        .as_array()
        .filter(|data| data.len() == count)?;
    let dimensions = data.first()?["embedding"].as_array()?.len();
    let is_numbered = data.iter().any(|item| item["index"].as_u64() > Some(0));
    let mut vectors = Vec::new();
    for place in 0..count {
        let item = if is_numbered {
            data.iter()
                .find(|item| item["index"].as_u64().unwrap_or(0) == place as u64)
        } else {
            data.get(place)
        };
        let values = item?["embedding"]
            .as_array()?
            .iter()
            .filter_map(Json::as_f64)
            .map(|value| value as f32);
        let values: Vec<f32> = values.filter(|value| value.is_finite()).collect();
        if values.len() != dimensions || !(1..=Vector::MOST_DIMENSIONS).contains(&dimensions) {
            return None;
        }
        vectors.push(Vector::new(&values));
    }
    Some((dimensions, vectors))
}
