//! Whether a provider would answer, learnt without spending a token or starting a server.

use std::io::Read;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::catalogue::{self, CatalogueEntry};
use super::dialects::{bedrock, items};
use super::{Malformation, ProviderError, ProviderSettings, ProviderWording, gguf};

use super::client::truncating;
use crate::base::cancel::Cancel;
use crate::base::diagnosis::Diagnosis;
use crate::base::json::parse_json;
use crate::base::text::json_text;
use crate::config::Secret;
use crate::net::address::{Address, escape};
use crate::net::http::{Request, Server};

/// Enough of a list to tell that it is one.
const LIST_START: u64 = 256 * 1024;
/// A router's list describes hundreds of models at length.
const LARGEST_LIST: u64 = 8 * 1024 * 1024;
const MOST_PAGES: usize = 20;
const NO_LIST: &str =
    "has no list of models, or none for this key; check its url, or see its vendor's pages";

/// Each provider that is known by name, with its defaults.
pub fn catalogue() -> Vec<CatalogueEntry> {
    catalogue::all()
}

impl CatalogueEntry {
    /// Whether one of its key variables is set in this process's environment.
    pub fn has_key(&self) -> bool {
        let is_set = |name| std::env::var_os(name).is_some_and(|key| !key.is_empty());
        self.key_variables().into_iter().any(is_set)
    }

    /// The cargo feature that it needs and that this build lacks.
    pub fn missing_feature(&self) -> Option<&'static str> {
        (self.dialect == "bedrock" && !bedrock::IS_BUILT).then_some("bedrock")
    }

    pub fn to_json(self) -> Json {
        json!({
            "name": self.name,
            "dialect": self.dialect,
            "url": self.url,
            "model": self.model,
            "key_variable": self.key_variable(),
            "key_variables": self.key_variables(),
            "has_key": self.has_key(),
            "local": self.local,
            "lacks_feature": self.missing_feature(),
        })
    }
}

/// The entry for a name like `llama.cpp`, however it is spelt.
pub fn catalogue_entry(name: &str) -> Option<CatalogueEntry> {
    catalogue::find(name)
}

impl ProviderSettings {
    /// In the form of [`CatalogueEntry::to_json`].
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
    pub fn list_models(&self, wording: &dyn ProviderWording) -> Result<Vec<String>, String> {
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
            let page = page
                .map_err(|error| wording.error(&error))?
                .unwrap_or_default();
            let lists = [
                &page["data"],
                &page["models"],
                &page["modelSummaries"],
                &page,
            ];
            let list = lists.into_iter().find(|list| list.is_array());
            let list = list.ok_or(NO_LIST)?;
            for name in items(list).iter().filter_map(chat_model_name) {
                if !names.contains(&name) {
                    names.push(name);
                }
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

    /// Checks the provider for `doctor`. `running` is its entry in the daemon's status, or null. That is preferred
    /// where it can tell, because the daemon's environment variables may differ from this process's.
    pub fn check(
        mut self,
        running: &Json,
        timeout: Duration,
        wording: &dyn ProviderWording,
    ) -> Diagnosis {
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
            _ => self.check_alone(timeout, wording),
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

    /// Checks the llama-server that the daemon runs. `served` is its entry in the daemon's status.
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

    /// For when no daemon can tell us about the provider's server.
    fn check_alone(&self, timeout: Duration, wording: &dyn ProviderWording) -> Diagnosis {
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
        let diagnosis = self.check_key(self.keys.first(), timeout, wording);
        if !matches!(diagnosis, Diagnosis::Fine(_)) {
            return diagnosis;
        }
        // A spare key that is bad would show only on the day that it is needed.
        for (at, key) in self.keys.iter().enumerate().skip(1) {
            if let Diagnosis::Fault(problem) = self.check_key(Some(key), timeout, wording) {
                return Diagnosis::Fault(format!("with key {} of {all}, {problem}", at + 1));
            }
        }
        diagnosis
    }

    fn check_key(
        &self,
        key: Option<&Secret>,
        timeout: Duration,
        wording: &dyn ProviderWording,
    ) -> Diagnosis {
        let address = &self.server.address;
        let (lister, models) = self.dialect.models(address, &self.base);
        // These two list their models to anyone, so the key is tried on another page.
        let guarded = match self.name.as_str() {
            "openrouter" => Some(format!("{}/key", self.base)),
            "llamacpp" => Some(format!("{}/props", self.base.trim_end_matches("/v1"))),
            _ => None,
        };
        let mut answers = guarded
            .iter()
            .chain([&models])
            .map(|path| self.page(&lister, path, key, timeout, LIST_START));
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
                Diagnosis::Warning(format!("{address} {}", wording.error(&error)))
            }
            Some(Err(error)) => Diagnosis::Fault(format!("{address}: {}", wording.error(&error))),
        }
    }

    /// `None` if the server has no such page.
    fn page(
        &self,
        address: &Address,
        path: &str,
        key: Option<&Secret>,
        timeout: Duration,
        most: u64,
    ) -> Result<Option<Json>, ProviderError> {
        self.check_sendable(key)?;
        let server = Server {
            address: address.clone(),
            timeout: self.server.timeout.min(timeout),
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
                    200 | 300..400 => Err(ProviderError::Malformed(Malformation::WebPage)),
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

/// Whether `page` is a list of models, and `model` is not in it.
fn lacks(page: &Json, model: &str) -> bool {
    let is_it = |entry: &Json| {
        entry["id"]
            .as_str()
            .is_some_and(|listed| truncating::is_same(listed, model))
    };
    page.get("data")
        .is_some_and(|list| !items(list).iter().any(is_it))
}

/// The name in one entry of a vendor's list, unless that says that the model cannot chat.
fn chat_model_name(model: &Json) -> Option<String> {
    if let Some(methods) = model["supportedGenerationMethods"].as_array()
        && !methods.iter().any(|method| method == "generateContent")
    {
        return None;
    }
    let name = model["id"]
        .as_str()
        .or(model["modelId"].as_str())
        .or(model["name"].as_str())?;
    Some(
        name.trim_start_matches("models/")
            .replace(char::is_control, ""),
    )
}
