//! The `[[providers]]` list. Each entry has its own address, key, model and limits; none inherits from another.

use std::sync::Arc;
use std::time::Duration;

use super::catalogue::{self, CatalogueEntry};
use super::dialects::Dialect;
use super::dialects::anthropic::Anthropic;
use super::dialects::azure::Azure;
use super::dialects::gemini::Gemini;
use super::dialects::openai::OpenAi;
use super::launch::ServerLaunch;

use super::dialects::{bedrock, responses};
use super::supervisor::Supervisor;
use super::{HINT, ProviderError};
use crate::base::text::{quoted, suggest};
use crate::config::{ConfigError, Home, Secret, Section};
use crate::net::address::Address;
use crate::net::http::Server;

const KEYS: &[&str] = &[
    "name",
    "id",
    "url",
    "model",
    "models",
    "api_key",
    "api_keys",
    "local",
    "daily_tokens",
    "cache",
    "timeout",
    "cooldown",
    "retries",
    "max_tokens",
    "max_tokens_field",
    "context",
    "tools",
    "trusted",
    "ca_file",
    "serve",
    "keep",
    "server",
    "server_args",
];
const AZURE_KEYS: &[&str] = &["api_version"];
const BEDROCK_KEYS: &[&str] = &[
    "region",
    "access_key_id",
    "secret_access_key",
    "session_token",
];
/// Enough for a rule or a few sentences. A small model can run on until its limit, at a few tokens a second.
const CHECKED_ANSWER_TOKENS: usize = 128;
/// The largest daily cap that the config may set.
pub(super) const MOST_TOKENS: usize = 2_000_000_000;
pub(super) const MAX_TOKENS_FIELDS: [(&str, &str); 2] = [
    ("max_tokens", "max_tokens"),
    ("max_completion_tokens", "max_completion_tokens"),
];

/// One `[[providers]]` entry, checked, with the catalogue's defaults filled in.
#[derive(Clone)]
pub struct ProviderSettings {
    /// Its name in the catalogue.
    pub name: String,
    /// What routes, `/model` and the token counts call it. No two are the same.
    pub id: String,
    pub(super) entry: CatalogueEntry,
    pub(super) dialect: Arc<dyn Dialect>,
    pub(super) server: Server,
    /// The path in front of `/chat/completions` or its like.
    pub(super) base: String,
    /// Whether to begin in OpenAI's Responses format. Any other server is asked in it once it has said that it must be.
    pub(super) prefers_responses: bool,
    pub(super) keys: Vec<Secret>,
    /// The variable to set, when the vendor's own address is used without a key.
    pub(super) missing_key: Option<&'static str>,
    /// Its key or its login could not be decrypted.
    lacks_a_secret: bool,
    /// In the order to try them. With none, the server picks.
    pub models: Vec<String>,
    /// It costs nothing, so the shared daily cap does not hold for it.
    pub(super) is_local: bool,
    pub(super) daily_tokens: Option<usize>,
    pub(super) cache: bool,
    pub(super) cooldown: Duration,
    pub(super) retries: usize,
    pub(super) max_tokens: usize,
    pub(super) max_tokens_field: &'static str,
    pub(super) context: Option<usize>,
    pub(super) tools: Option<bool>,
    /// What the config says about leaving its models' calls unchecked.
    pub(super) trusted: Option<bool>,
    /// Present when we run the server ourselves.
    pub(super) supervisor: Option<Arc<Supervisor>>,
}

pub(super) fn missing(keys: &Section, key: &str, example: &str) -> ConfigError {
    keys.error(
        key,
        format!("is missing; add one like {key} = \"{example}\""),
    )
}

/// Checks a model's name from the config, and trims it.
pub(super) fn check_model(name: &str) -> Result<String, String> {
    match name.trim() {
        "" => Err("the model's name is empty; `pinward models` lists the names".into()),
        name if name.starts_with(HINT) => {
            Err("a hint is no model's name; give the hint a [[routes]] entry".into())
        }
        name => Ok(name.into()),
    }
}

fn read_entry(keys: &Section) -> Result<CatalogueEntry, ConfigError> {
    keys.allow(&[KEYS, AZURE_KEYS, BEDROCK_KEYS].concat())?;
    let find = |name: &str| {
        let names = || {
            catalogue::all()
                .iter()
                .map(|entry| entry.name)
                .collect::<Vec<_>>()
        };
        catalogue::find(name)
            .ok_or_else(|| format!("{} is not known; {}", quoted(name), suggest(name, &names())))
    };
    let entry = keys
        .parsed("name", find)?
        .ok_or_else(|| missing(keys, "name", "llamacpp"))?;
    for (owner, own) in [("azure", AZURE_KEYS), ("bedrock", BEDROCK_KEYS)] {
        if let Some(key) = own
            .iter()
            .find(|key| entry.dialect != owner && keys.has(key))
        {
            return Err(keys.error(key, format!("is only for {owner}; remove it")));
        }
    }
    Ok(entry)
}

/// The dialect, its server, and whether that is the vendor's own.
fn read_endpoint(
    keys: &Section,
    entry: &CatalogueEntry,
) -> Result<(Arc<dyn Dialect>, Address, bool), ConfigError> {
    let (mut url, mut usual) = (
        keys.text("url")?.map(|url| url.trim().to_string()),
        entry.url.map(String::from),
    );
    let mut example = entry.url.unwrap_or("http://127.0.0.1:8000/v1");
    let dialect: Arc<dyn Dialect> = match entry.dialect {
        "anthropic" => Arc::new(Anthropic),
        "gemini" => Arc::new(Gemini),
        "azure" => {
            example = "https://my-resource.openai.azure.com";
            let whole = url
                .or_else(|| std::env::var("AZURE_OPENAI_ENDPOINT").ok())
                .unwrap_or_default();
            let (azure, bare) = Azure::new(whole.trim(), keys.text("api_version")?.map(str::trim));
            url = (!bare.is_empty()).then(|| bare.into());
            Arc::new(azure)
        }
        "bedrock" => {
            let (dialect, regional_url) = bedrock::read(keys)?;
            usual = Some(regional_url);
            dialect
        }
        _ => Arc::new(OpenAi),
    };
    let url = url
        .or(usual.clone())
        .ok_or_else(|| missing(keys, "url", example))?;
    let address = Address::parse(&url, &["http", "https"], example)
        .map_err(|problem| keys.error("url", problem))?;
    if address.user.is_some() {
        return Err(keys.error(
            "url",
            "cannot hold a user or password; put the key in api_key",
        ));
    }
    let is_vendors = usual.map_or(address.host.ends_with(".azure.com"), |usual| {
        usual == address.to_string()
    });
    Ok((dialect, address, is_vendors))
}

fn read_models(
    keys: &Section,
    entry: &CatalogueEntry,
    address: &Address,
) -> Result<Vec<String>, ConfigError> {
    let mut models: Vec<String> = Vec::new();
    for (key, names) in [
        ("model", Vec::from_iter(keys.text("model")?)),
        ("models", keys.list("models")?),
    ] {
        // An empty variable is how an environment unsets one.
        for name in names
            .into_iter()
            .filter(|name| key == "models" || !name.is_empty())
        {
            let name = check_model(name).map_err(|problem| keys.error(key, problem))?;
            if !models.contains(&name) {
                models.push(name);
            }
        }
    }
    let usual = entry
        .model
        .or(Azure::deployment(&address.path).filter(|_| entry.dialect == "azure"));
    if models.is_empty()
        && let Some(usual) = usual
    {
        models.push(usual.into());
    }
    let example = match entry.dialect {
        "azure" => "the-deployment",
        "anthropic" => "claude-haiku-4-5",
        _ => "llama3.2",
    };
    if models.is_empty() && entry.needs_model {
        Err(missing(keys, "model", example))
    } else {
        Ok(models)
    }
}

/// A variable, or an item of `api_keys`, may hold several, between commas.
fn read_keys(keys: &Section, variables: &[&str]) -> Result<Vec<Secret>, ConfigError> {
    let secrets = |texts: Vec<&str>| {
        texts
            .iter()
            .filter_map(|key| Secret::new(key.trim()))
            .collect::<Vec<_>>()
    };
    let listed = keys.list("api_keys")?.join(",");
    let mut found = secrets(
        keys.text("api_key")?
            .into_iter()
            .chain(listed.split(','))
            .collect(),
    );
    for name in variables {
        if found.is_empty() {
            found = secrets(std::env::var(name).unwrap_or_default().split(',').collect());
        }
    }
    Ok(found)
}

/// Also its regional addresses, like `eu.api.openai.com`.
fn is_openai(address: &Address) -> bool {
    format!(".{}", address.host).ends_with(".api.openai.com")
}

fn check_id(id: &str) -> Result<String, String> {
    let is_plain = id
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    match id.to_lowercase() {
        id if ["default", "reset", "list"].contains(&id.as_str()) => {
            Err("is a word of /model; choose another".into())
        }
        id if is_plain && (1..=40).contains(&id.len()) => Ok(id),
        _ => Err("must be up to 40 letters, digits, - or _, like \"shed\"".into()),
    }
}

impl ProviderSettings {
    pub fn read_all(sections: &[Section], home: &Home) -> Result<Vec<Self>, ConfigError> {
        let mut all: Vec<Self> = Vec::new();
        for keys in sections {
            let mut provider = Self::read(keys, all.is_empty(), home)?;
            let mut number = 1;
            while all.iter().any(|earlier| earlier.id == provider.id) {
                if keys.has("id") {
                    return Err(keys.error("id", "is an earlier provider's too; give each its own"));
                }
                number += 1;
                provider.id = format!("{}-{number}", provider.name);
            }
            all.push(provider);
        }
        Ok(all)
    }

    /// Whether it is a server that people run themselves, wherever that is. Nothing tells how small its model is.
    pub(super) fn is_self_hosted(&self) -> bool {
        self.entry.local || self.is_local
    }

    pub(super) fn has_key(&self) -> bool {
        !self.keys.is_empty() || self.dialect.has_login()
    }

    /// Finds the faults of `key` that show without asking the server.
    pub(super) fn check_sendable(&self, key: Option<&Secret>) -> Result<(), ProviderError> {
        if self.lacks_a_secret {
            return Err(ProviderError::KeyRefused("it cannot be decrypted".into()));
        }
        if let Some(variable) = self.missing_key {
            return Err(ProviderError::NoKey(variable));
        }
        let is_printable = |byte: u8| (b' '..=b'~').contains(&byte);
        if key.is_some_and(|key| !key.expose().bytes().all(is_printable)) {
            return Err(ProviderError::KeyRefused(
                "it has a character that no key has, perhaps from pasting".into(),
            ));
        }
        Ok(())
    }

    /// Reads one entry. Only the `first` provider may take its key from `PINWARD_API_KEY`.
    pub fn read(keys: &Section, first: bool, home: &Home) -> Result<Self, ConfigError> {
        let entry = read_entry(keys)?;
        let (dialect, address, is_vendors) = read_endpoint(keys, &entry)?;
        let mut variables = if keys.has("secret_access_key") {
            Vec::new()
        } else {
            entry.key_variables()
        };
        if first && !dialect.has_login() {
            variables.push("PINWARD_API_KEY");
        }
        let secrets = read_keys(keys, &variables)?;
        let usual_field = if entry.completion_tokens {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };
        // A small board reads a prompt for a long time before it writes anything.
        let slow = entry.local || address.is_local() && entry.key_variable().is_none();
        let ca_file = keys.text("ca_file")?.map(|name| home.file(name));
        let trusted = keys.flag("trusted")?;
        // A `custom` server on this network may well be a proxy to one that is paid for.
        let is_local = keys
            .flag("local")?
            .unwrap_or(entry.local && address.is_local());
        let usual_tokens = match trusted.unwrap_or(!entry.local && !is_local) {
            false => CHECKED_ANSWER_TOKENS,
            true if entry.serial => 512,
            true => 2048,
        };
        let mut settings = Self {
            name: entry.name.into(),
            id: keys.parsed("id", check_id)?.unwrap_or(entry.name.into()),
            base: dialect.base(&address.path),
            prefers_responses: is_openai(&address) || address.path.ends_with(responses::ENDPOINT),
            missing_key: entry
                .key_variable()
                .filter(|_| is_vendors && secrets.is_empty() && !dialect.has_login()),
            lacks_a_secret: keys.lacks_a_secret(),
            models: read_models(keys, &entry, &address)?,
            is_local,
            daily_tokens: keys.count("daily_tokens", 0, MOST_TOKENS)?,
            cache: keys.flag("cache")?.unwrap_or(true),
            server: Server {
                address,
                ca_file,
                timeout: keys
                    .duration("timeout")?
                    .unwrap_or(Duration::from_secs(if slow { 120 } else { 30 })),
            },
            entry,
            dialect,
            keys: secrets,
            cooldown: keys
                .duration("cooldown")?
                .unwrap_or(Duration::from_secs(15)),
            retries: keys.count("retries", 0, 10)?.unwrap_or(2),
            max_tokens: keys
                .count("max_tokens", 1, 1_000_000)?
                .unwrap_or(usual_tokens),
            max_tokens_field: keys
                .choice("max_tokens_field", &MAX_TOKENS_FIELDS)?
                .unwrap_or(usual_field),
            context: keys.count("context", 256, 100_000_000)?,
            tools: keys.flag("tools")?,
            trusted,
            supervisor: None,
        };
        let launch = ServerLaunch::read(keys, entry.llama_server, &mut settings.server, home)?;
        settings.supervisor = launch.map(|launch| Arc::new(Supervisor::new(launch)));
        Ok(settings)
    }
}
