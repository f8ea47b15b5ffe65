//! The calls of Qdrant's REST API that the back end makes, as of version 1.10.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::base::cancel::Cancel;
use crate::config::{ConfigError, Home, Secret, Section};
use crate::memory::embedder::{excerpt, read_answer, read_server};
use crate::net::http::{HttpError, Request, Server};
use crate::store::StoreError;

/// The suffixes of the collections' names. Each model's vectors have one more, with the model's key.
pub const NOTES: &str = "";
pub const MODELS: &str = "_models";

/// What a filter may name. Qdrant's strict mode refuses a filter on a field with no index.
pub const FILTERED: [(&str, &str); 5] = [
    ("id", "integer"),
    ("created", "integer"),
    ("audience", "keyword"),
    ("category", "keyword"),
    ("archived", "bool"),
];

const WRONG_SERVER: &str = "check that memory.qdrant.url is the REST port of Qdrant 1.10 or later";

/// A Qdrant server, and the name with which our collections there begin.
pub struct QdrantApi {
    server: Server,
    key: Option<Secret>,
    collection: String,
    /// The collections are known to be there.
    ready: AtomicBool,
}

impl QdrantApi {
    pub fn read(keys: &Section, home: &Home) -> Result<Self, ConfigError> {
        keys.allow(&["url", "api_key", "collection", "ca_file", "timeout"])?;
        let is_fit = |name: &str| {
            (1..=200).contains(&name.len())
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let collection = keys.text("collection")?.unwrap_or("pinward");
        if !is_fit(collection) {
            return Err(keys.error(
                "collection",
                "must be letters, digits, - and _, like \"pinward\"",
            ));
        }
        Ok(Self {
            server: read_server(keys, home, "http://127.0.0.1:6333", Duration::from_secs(5))?,
            key: keys
                .text("api_key")?
                .and_then(|key| Secret::new(key.trim())),
            collection: collection.into(),
            ready: AtomicBool::new(false),
        })
    }

    /// The error for a failed call. The next call checks again that the collections are there.
    pub fn fault(&self, cause: &str, silent: bool) -> StoreError {
        self.ready.store(false, Ordering::Relaxed);
        StoreError::Elsewhere {
            reason: format!("Qdrant at {} fails: {cause}", self.server.address),
            silent,
        }
    }

    /// Makes one call, and returns the `result` of its answer.
    fn send(
        &self,
        method: &str,
        suffix: &str,
        path: &str,
        body: Option<Json>,
    ) -> Result<Json, StoreError> {
        let path = &format!(
            "{}/collections/{}{suffix}{path}",
            self.server.address.path, self.collection
        );
        let headers: Vec<_> = self
            .key
            .iter()
            .map(|key| ("api-key", key.expose().to_owned()))
            .collect();
        let body = body.map(|body| body.to_string());
        let request = Request {
            path,
            headers: &headers,
            body: body.as_deref(),
        };
        let (status, text) = self
            .server
            .ask(method, &request, &Cancel::default())
            .map_err(|error| match error {
                HttpError::TimedOut | HttpError::Cancelled => {
                    self.fault("it does not answer in time; check it and the network", true)
                }
                HttpError::Tls(cause) => self.fault(&cause, false),
                HttpError::Unreachable(cause) | HttpError::Broken(cause) => self.fault(
                    &format!("{cause}; start it, or check memory.qdrant.url"),
                    false,
                ),
            })?;
        let mut answer = read_answer(status, &text)
            .map_err(|why| self.fault(&format!("{why}; {WRONG_SERVER}"), false))?;
        let said = answer["status"]["error"].as_str().unwrap_or(&text);
        let remedy = match status {
            200 if answer.get("result").is_some() => return Ok(answer["result"].take()),
            // Another node has just made the same collection.
            400 | 409 if said.contains("already exists") => return Ok(Json::Null),
            401 | 403 => "check memory.qdrant.api_key",
            _ => WRONG_SERVER,
        };
        let said = excerpt(said, self.key.as_ref());
        Err(self.fault(
            &format!("it answered {status}, \"{said}\"; {remedy}"),
            false,
        ))
    }

    pub fn create(
        &self,
        suffix: &str,
        vectors: Json,
        indexed: &[(&str, &str)],
    ) -> Result<(), StoreError> {
        self.send("PUT", suffix, "", Some(json!({"vectors": vectors})))?;
        indexed
            .iter()
            .try_for_each(|(field, kind)| self.index(suffix, field, kind))
    }

    pub fn index(&self, suffix: &str, field: &str, kind: &str) -> Result<(), StoreError> {
        self.send(
            "PUT",
            suffix,
            "/index?wait=true",
            Some(json!({"field_name": field, "field_schema": kind})),
        )
        .map(drop)
    }

    /// Makes a call on a collection's points, where `path` follows `/points`. The first call makes the collections if
    /// they are missing.
    pub fn points(
        &self,
        method: &str,
        suffix: &str,
        path: &str,
        body: Json,
    ) -> Result<Json, StoreError> {
        // The models' collection is made last, so it shows that the rest is whole.
        if !self.ready.load(Ordering::Relaxed)
            && self.send("GET", MODELS, "/exists", None)?["exists"] != true
        {
            let searched = [
                ("terms", "keyword"),
                ("digest", "keyword"),
                ("embedded", "bool"),
            ];
            self.create(NOTES, json!({}), &[FILTERED.as_slice(), &searched].concat())?;
            self.create(MODELS, json!({}), &[])?;
        }
        self.ready.store(true, Ordering::Relaxed);
        self.send(method, suffix, &format!("/points{path}"), Some(body))
    }

    /// The points that a search gives. `path` is `/scroll` or `/query`, and `body` has a `limit`.
    pub fn find(&self, suffix: &str, path: &str, body: Json) -> Result<Vec<Json>, StoreError> {
        let asked = body["limit"].as_u64().unwrap_or(0) as usize;
        match self
            .points("POST", suffix, path, body)?
            .get_mut("points")
            .map(Json::take)
        {
            Some(Json::Array(points)) => Ok(points.into_iter().take(asked).collect()),
            _ => Err(self.fault("its answer holds no points; check memory.qdrant.url", false)),
        }
    }

    pub fn upsert(&self, suffix: &str, points: Vec<Json>) -> Result<(), StoreError> {
        if points.is_empty() {
            Ok(())
        } else {
            self.points("PUT", suffix, "?wait=true", json!({"points": points}))
                .map(drop)
        }
    }

    /// Changes the payload of some points. They are named by a filter, since a list of points is refused whole if one
    /// has gone.
    pub fn set(&self, suffix: &str, ids: &[i64], payload: Json) -> Result<(), StoreError> {
        let body = json!({"payload": payload, "filter": {"must": [{"has_id": ids}]}});
        self.points("POST", suffix, "/payload?wait=true", body)
            .map(drop)
    }
}
