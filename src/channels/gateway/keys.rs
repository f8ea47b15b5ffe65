//! Bearer tokens. Only their hashes are kept: in memory, so that a stop waits for no disk, and in a file of their own,
//! so that they work while the database does not.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde_json::{Value as Json, json};

use super::NAME;
use super::pairing_code::{Pairing, hash};
use crate::base::clock::{calendar_is_set, unix_time};
use crate::base::sync::lock;
use crate::base::text::{hex, one_line, quoted, random_id, shorten};
use crate::base::{files, random};
use crate::config::Home;
use crate::policy::{Role, Sender};

const FILE: &str = "gateway-tokens.json";
const MOST: usize = 100;

/// What is known of a paired client. Its secret is not kept.
#[derive(Clone)]
pub struct Token {
    /// No secret: it names the token in lists and logs.
    pub id: String,
    pub name: String,
    pub role: Role,
    /// In Unix seconds, unless the clock was not set.
    created: Option<i64>,
    hash: String,
}

/// All tokens, and the code by which a further one can be had.
pub struct Keys {
    /// Locked while the file is written.
    file: Mutex<PathBuf>,
    tokens: Mutex<Vec<Token>>,
    pub(super) pairing: Mutex<Pairing>,
}

impl Token {
    /// Each token has conversations of its own.
    pub(super) fn sender(&self, conversation: Option<&str>) -> Sender {
        let name =
            conversation.map_or_else(|| self.id.clone(), |name| format!("{}/{name}", self.id));
        Sender::new(NAME, Some(&name), self.role)
    }

    /// Whether `sender` is one of this token's conversations.
    pub fn is_behind(&self, sender: &Sender) -> bool {
        sender.channel() == NAME && sender.name().split('/').next() == Some(&self.id)
    }

    pub fn to_json(&self) -> Json {
        json!({"id": self.id, "name": self.name, "role": self.role.name(), "created": self.created})
    }

    fn from_saved(saved: &Json) -> Option<Self> {
        let text = |key: &str| saved.get(key)?.as_str().map(String::from);
        let role = Role::NAMES
            .iter()
            .find(|(name, _)| saved["role"] == *name)?
            .1;
        Some(Self {
            id: text("id")?,
            name: text("name")?,
            role,
            created: saved["created"].as_i64(),
            hash: text("sha256")?,
        })
    }
}

fn read_tokens(file: &Path) -> Vec<Token> {
    let parse = |bytes: &[u8]| {
        serde_json::from_slice::<Json>(bytes)
            .ok()?
            .as_array()?
            .iter()
            .map(Token::from_saved)
            .collect()
    };
    let cause = match files::read(file).map(|bytes| parse(&bytes)) {
        Ok(Some(tokens)) => return tokens,
        Err(error) if error.kind() == ErrorKind::NotFound => return Vec::new(),
        Ok(None) => "it is damaged".into(),
        Err(error) => error.to_string(),
    };
    let aside = file.with_extension("damaged");
    let _ = std::fs::rename(file, &aside);
    log::warn!(
        "{} cannot be read ({cause}), and is set aside as {}; pair again",
        file.display(),
        aside.display()
    );
    Vec::new()
}

impl Keys {
    /// Only the holder of the home's lock may read them, and only once.
    pub fn load(home: &Home) -> Self {
        let file = home.file(FILE);
        Self {
            tokens: read_tokens(&file).into(),
            file: file.into(),
            pairing: Mutex::default(),
        }
    }

    /// A code for the log, while nothing is paired. A reload makes none.
    pub(super) fn first_invitation(&self) -> Option<String> {
        let is_first = self.tokens().is_empty() && !lock(&self.pairing).has_invited;
        is_first.then(|| self.invite(None).ok()).flatten()
    }

    /// See [`Pairing::invite`].
    pub(super) fn invite(&self, role: Option<Role>) -> Result<String, String> {
        lock(&self.pairing).invite(role)
    }

    pub fn tokens(&self) -> Vec<Token> {
        lock(&self.tokens).clone()
    }

    pub(super) fn find(&self, secret: &str) -> Option<Token> {
        let hash = hash(secret);
        lock(&self.tokens)
            .iter()
            .find(|token| token.hash == hash)
            .cloned()
    }

    pub(super) fn is_valid(&self, id: &str) -> bool {
        lock(&self.tokens).iter().any(|token| token.id == id)
    }

    fn save(&self) -> Result<(), String> {
        let file = lock(&self.file);
        let saved = |token: &Token| {
            let mut saved = token.to_json();
            saved["sha256"] = token.hash.as_str().into();
            saved
        };
        let all: Json = self.tokens().iter().map(saved).collect();
        files::replace(&file, all.to_string().as_bytes()).map_err(|error| {
            format!(
                "{} cannot be written: {error}; check the disk",
                file.display()
            )
        })
    }

    /// A new token, and its secret.
    pub(super) fn issue(&self, name: &str, role: Role) -> Result<(Token, String), String> {
        if lock(&self.tokens).len() >= MOST {
            return Err(format!(
                "there are {MOST} tokens; drop one with `pinward gateway revoke ID`"
            ));
        }
        let secret = format!("pw_{}", hex(&random::bytes::<32>()?));
        let (name, created) = (
            one_line(&shorten(name, 60)),
            calendar_is_set().then(unix_time),
        );
        let token = Token {
            id: random_id(8),
            name,
            role,
            created,
            hash: hash(&secret),
        };
        lock(&self.tokens).push(token.clone());
        self.save()
            .inspect_err(|_| lock(&self.tokens).retain(|other| other.id != token.id))?;
        Ok((token, secret))
    }

    /// Takes an id or `all`, and returns the ids. They stop working even if the disk fails.
    pub fn revoke(&self, id: &str) -> Result<Vec<String>, String> {
        let id = id.trim().to_lowercase();
        let revoked: Vec<String> = lock(&self.tokens)
            .extract_if(.., |token| id == "all" || token.id == id)
            .map(|token| token.id)
            .collect();
        if revoked.is_empty() && id != "all" {
            return Err(format!(
                "there is no token {}; `pinward gateway tokens` lists their ids",
                quoted(&id)
            ));
        }
        self.save()
            .map_err(|problem| format!("it is revoked only until a restart, as {problem}"))?;
        Ok(revoked)
    }
}
