//! Whether a provider would answer, learnt without spending a token or starting a server.

use std::io::Read;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::catalogue::{self, Entry};
use super::dialect::items;
use super::{ProviderError, ProviderSettings, bedrock, cutting, gguf};
use crate::base::cancel::Cancel;
use crate::base::diagnosis::Diagnosis;
use crate::base::json::parse_json;
use crate::base::text::json_text;
use crate::config::Secret;
use crate::net::address::{Address, escape};
use crate::net::http::{Request, Server};

/// Enough of a list to tell that it is one.
const GLANCE: u64 = 256 * 1024;
/// A router's list describes hundreds of models at length.
const LARGEST_LIST: u64 = 8 * 1024 * 1024;
const MOST_PAGES: usize = 20;

/// Each provider that is known by name, with its defaults.
pub fn catalogue() -> Vec<Json> {
    let describe = |entry: Entry| {
        json!({
            "name": entry.name,
            "dialect": entry.dialect,
            "url": entry.url,
            "model": entry.model,
            "key_variable": entry.key_variable(),
            "key_variables": entry.key_variables(),
            "has_key": entry.key_variables().iter().any(|name| std::env::var_os(name).is_some_and(|key| !key.is_empty())),
            "local": entry.local,
            "lacks_feature": (entry.dialect == "bedrock" && !bedrock::IS_BUILT).then_some("bedrock"),
        })
    };
    catalogue::all().into_iter().map(describe).collect()
}

/// The catalogue's spelling of a name like `llama.cpp`.
pub fn proper_name(name: &str) -> Option<&'static str> {
    catalogue::find(name).map(|entry| entry.name)
}

impl ProviderSettings {
    /// As an entry of [`catalogue`].
    pub fn describe(&self) -> Json {
        json!({
            "name": self.name,
            "id": self.id,
            "dialect": self.entry.dialect,
            "url": self.server.address.to_string(),
            "model": self.models.first(),
            "models": self.models,
            "key_variable": self.entry.key_variable(),
            "has_key": self.has_key(),
            "local": self.is_local,
        })
    }

    /// The names of its models, in the server's order. A server that we would have to start is not asked.
    pub fn list_models(&self) -> Result<Vec<String>, String> {
        if let Some(supervisor) = &self.supervisor {
            return Ok(vec![
                supervisor
                    .launch()
                    .model
                    .file_stem()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into(),
            ]);
        }
        let (address, first) = self.dialect.models(&self.server.address, &self.base);
        let (mut names, mut path) = (Vec::new(), first.clone());
        for _ in 0..MOST_PAGES {
            let page = self.page(
                &address,
                &path,
                self.keys.first(),
                self.server.timeout,
                LARGEST_LIST,
            );
            let page = page.map_err(|error| error.to_string())?.unwrap_or_default();
            let lists = [
                &page["data"],
                &page["models"],
                &page["modelSummaries"],
                &page,
            ];
            let list = lists.into_iter().find(|list| list.is_array());
            for model in items(
                list.ok_or("has no list of models, or none for this key; check its url, or see its vendor's pages")?,
            ) {
                let name = model["id"].as_str().or(model["modelId"].as_str()).or(model["name"].as_str());
                let methods = model["supportedGenerationMethods"].as_array();
                let chats = methods.is_none_or(|methods| methods.iter().any(|method| method == "generateContent"));
                let name =
                    name.filter(|_| chats).map(|it| it.trim_start_matches("models/").replace(char::is_control, ""));
                names.extend(name.filter(|name| !names.contains(name)));
            }
            path = match (page["nextPageToken"].as_str(), &page["last_id"]) {
                (Some(token), _) if !token.is_empty() => {
                    format!("{first}?pageToken={}", escape(token))
                }
                (_, last) if page["has_more"] == true => {
                    format!("{first}?after_id={}", escape(&json_text(last)))
                }
                _ => break,
            };
        }
        Ok(names)
    }

    /// `running` is this provider in the daemon's status, or null. The daemon's variables may not be this process's.
    pub fn check(mut self, running: &Json, patience: Duration) -> Diagnosis {
        if let Some(problem) = running["key_problem"].as_str() {
            return Diagnosis::Fault(format!(
                "in the daemon, which does not see this shell's variables, it {problem}"
            ));
        }
        self.keys.retain(|_| running["has_key"] != false);
        let served = &running["server"];
        let found = match (served["state"].as_str(), served["last_fault"].as_str()) {
            (Some("ready"), _) => self.check_served(served),
            (Some("failed"), Some(fault)) => Diagnosis::Fault(fault.into()),
            (Some("starting"), _) => {
                Diagnosis::Warning("llama-server is not ready yet; try again shortly".into())
            }
            _ if !self.has_key() && running["has_key"] == true => Diagnosis::Warning(
                "only the daemon has the key, so it is untested; try a chat".into(),
            ),
            _ => self.check_alone(patience),
        };
        match (found, running["problem"].as_str()) {
            (found @ Diagnosis::Fault(_), _) => found,
            (found, None) => running["capped"]
                .as_str()
                .map_or(found, |cap| Diagnosis::Warning(format!("it {cap}"))),
            (_, Some(problem)) if running["retry_in_s"].as_f64() > Some(0.0) => {
                Diagnosis::Fault(format!("the daemon passes it over for now: {problem}"))
            }
            (_, Some(problem)) => {
                Diagnosis::Warning(format!("the daemon's last request failed: {problem}"))
            }
        }
    }

    fn check_served(&self, served: &Json) -> Diagnosis {
        let (mut server, pid) = (self.server.clone(), &served["pid"]);
        server.address.port = served["url"]
            .as_str()
            .and_then(|url| url.rsplit(':').next()?.parse().ok());
        match server
            .address
            .port
            .and_then(|_| super::supervisor::health(&server))
        {
            Some(200) => Diagnosis::Fine(format!("llama-server is ready, pid {pid}")),
            _ => Diagnosis::Fault(format!(
                "llama-server does not answer; `kill -9 {pid}` has the daemon restart it now"
            )),
        }
    }

    fn check_alone(&self, patience: Duration) -> Diagnosis {
        if let Some(supervisor) = &self.supervisor {
            let ram = gguf::memory_mb();
            return match supervisor.launch().parts() {
                Ok((_, size)) if size + gguf::OVERHEAD_MB > ram => Diagnosis::Warning(format!(
                    "a model of {size} MB does not fit in {ram} MB of RAM; see `pinward model list`"
                )),
                Ok((program, size)) => Diagnosis::Fine(format!(
                    "{} can serve its model of {size} MB",
                    program.display()
                )),
                Err(problem) => Diagnosis::Fault(problem),
            };
        }
        let all = self.keys.len();
        let verdict = self.check_key(self.keys.first(), patience);
        // A spare key that is bad would show only on the day that it is needed.
        for (at, key) in self
            .keys
            .iter()
            .enumerate()
            .skip(1)
            .filter(|_| matches!(verdict, Diagnosis::Fine(_)))
        {
            if let Diagnosis::Fault(problem) = self.check_key(Some(key), patience) {
                return Diagnosis::Fault(format!("with key {} of {all}, {problem}", at + 1));
            }
        }
        verdict
    }

    fn check_key(&self, key: Option<&Secret>, patience: Duration) -> Diagnosis {
        let (address, (lister, models)) = (
            &self.server.address,
            self.dialect.models(&self.server.address, &self.base),
        );
        // These two list their models to anyone, so the key is tried on another page.
        let guarded = match self.name.as_str() {
            "openrouter" => Some(format!("{}/key", self.base)),
            "llamacpp" => Some(format!("{}/props", self.base.trim_end_matches("/v1"))),
            _ => None,
        };
        let mut answers = guarded
            .iter()
            .chain([&models])
            .map(|path| self.page(&lister, path, key, patience, GLANCE));
        match answers.find_map(Result::transpose) {
            Some(Ok(page)) => match self
                .models
                .iter()
                .find(|model| self.name == "ollama" && lacks(&page, model))
            {
                Some(model) => Diagnosis::Fault(format!(
                    "{address} lacks {model}; fetch it with `ollama pull {model}`"
                )),
                None if self.entry.open_list => {
                    Diagnosis::Fine(format!("{address} answers; only a chat tests the key"))
                }
                None if self.has_key() => {
                    Diagnosis::Fine(format!("{address} answers, and takes the key"))
                }
                None => Diagnosis::Fine(format!("{address} answers")),
            },
            None => Diagnosis::Warning(format!(
                "{address} answers but has no list of models, so the url and the key are untested; try a chat"
            )),
            Some(Err(error @ (ProviderError::Loading | ProviderError::RateLimited { .. }))) => {
                Diagnosis::Warning(format!("{address} {error}"))
            }
            Some(Err(error)) => Diagnosis::Fault(format!("{address}: {error}")),
        }
    }

    /// `None` if the server has no such page.
    fn page(
        &self,
        address: &Address,
        path: &str,
        key: Option<&Secret>,
        patience: Duration,
        most: u64,
    ) -> Result<Option<Json>, ProviderError> {
        self.check_sendable(key)?;
        let server = Server {
            address: address.clone(),
            timeout: self.server.timeout.min(patience),
            ..self.server.clone()
        };
        let headers = self.dialect.headers(
            key,
            address,
            &Request {
                path,
                headers: &[],
                body: None,
            },
        );
        server.exchange(
            &Request {
                path,
                headers: &headers,
                body: None,
            },
            &Cancel::default(),
            |response| {
                let mut body = Vec::new();
                response.body.take(most).read_to_end(&mut body)?;
                let body = String::from_utf8_lossy(&body);
                match response.status {
                    200 if body.trim_start().starts_with(['{', '[']) => {
                        Ok(Some(parse_json(body.as_bytes()).unwrap_or_default()))
                    }
                    200 | 300..400 => Err(ProviderError::Malformed(
                        "a web page in place of an answer".into(),
                    )),
                    404 | 405 | 501 => Ok(None),
                    status => match ProviderError::from_answer(status, None, &body, key) {
                        // A key that may chat, and may not list.
                        ProviderError::Rejected(_) if status == 403 => Ok(None),
                        error => Err(error),
                    },
                }
            },
        )
    }
}

fn lacks(page: &Json, model: &str) -> bool {
    let is_it = |entry: &Json| {
        entry["id"]
            .as_str()
            .is_some_and(|listed| cutting::is_same(listed, model))
    };
    page.get("data")
        .is_some_and(|list| !items(list).iter().any(is_it))
}
