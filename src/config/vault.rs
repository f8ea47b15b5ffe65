//! Secrets at rest: any text in the config may be `enc:v1:` and then, in hex, a nonce and ChaCha20-Poly1305's output.
//!
//! The key lies beside the config, since a board must start with nobody there. So this protects a config that is copied,
//! shared or committed, and not one whose whole home is taken.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use toml::de::{DeTable, DeValue};

use super::Home;
use super::tree::{Node, NodeValue};
use crate::base::text::{from_hex, hex};
use crate::base::{files, random, secrets};

pub const KEY_FILE: &str = "secret.key";
const PREFIX: &str = "enc:v1:";
/// Sections in which a `key` is a field of some payload, and no secret.
const WITHOUT_SECRETS: [&str; 2] = ["devices", "peripherals"];
/// The keys of this section are names that the owner has chosen, like `lost_key`, and say nothing of their values.
const FREELY_NAMED: &str = "rules";
/// Stands in for a value that could not be decrypted. No readable value is this, as it would itself be decrypted.
pub(super) const PLACEHOLDER: &str = PREFIX;

fn is_named_as_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    [
        "key",
        "api_keys",
        "token",
        "password",
        "secret",
        "authorization",
    ]
    .iter()
    .any(|end| name.ends_with(end))
        && !name.ends_with("public_key")
}

fn has_login(url: &str) -> bool {
    let authority = url
        .split_once("://")
        .and_then(|(_, rest)| rest.split(['/', ' ']).next());
    authority
        .and_then(|it| it.rsplit_once('@'))
        .is_some_and(|(login, _)| login.contains(':'))
}

fn read_key(home: &Home) -> Result<LessSafeKey, String> {
    let path = home.file(KEY_FILE);
    let text = files::read_text(&path)
        .map_err(|error| format!("{} cannot be read: {error}", path.display()))?;
    let key =
        from_hex(text.trim()).and_then(|bytes| UnboundKey::new(&CHACHA20_POLY1305, &bytes).ok());
    secrets::register(&text);
    key.map(LessSafeKey::new)
        .ok_or_else(|| format!("{} is damaged", path.display()))
}

/// Makes the key file if there is none. It never replaces one, because all that it has encrypted would be lost.
fn make_key(home: &Home) -> Result<(), String> {
    let (path, key) = (home.file(KEY_FILE), hex(&random::bytes::<32>()?));
    let _ = fs::create_dir_all(home.folder());
    let written = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&path)
        .and_then(|mut file| {
            files::inherit_owner(&path);
            file.write_all(key.as_bytes())
                .and_then(|()| file.sync_all())
                .inspect_err(|_| drop(fs::remove_file(&path)))
        });
    match written {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(format!(
            "{} cannot be written: {error}; check the folder and the disk",
            path.display()
        )),
        _ => Ok(()),
    }
}

/// `text` as an `enc:v1:` value. It makes the key file if there is none.
pub fn encrypt(home: &Home, text: &str) -> Result<String, String> {
    make_key(home)?;
    let key = read_key(home)
        .map_err(|problem| format!("{problem}; restore it, or remove it to start afresh"))?;
    let (nonce, mut bytes) = (random::bytes::<NONCE_LEN>()?, text.as_bytes().to_vec());
    key.seal_in_place_append_tag(
        Nonce::assume_unique_for_key(nonce),
        Aad::empty(),
        &mut bytes,
    )
    .map_err(|_| "the text is too long")?;
    Ok(format!("{PREFIX}{}{}", hex(&nonce), hex(&bytes)))
}

fn decrypt(home: &Home, sealed: &str) -> Result<String, String> {
    let key = read_key(home)?;
    let open = || {
        let mut bytes = from_hex(sealed)?;
        let (nonce, rest) = bytes.split_first_chunk_mut()?;
        String::from_utf8(
            key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), rest)
                .ok()?
                .into(),
        )
        .ok()
    };
    open().ok_or_else(|| {
        format!(
            "it was altered, or made with another key than {}",
            home.file(KEY_FILE).display()
        )
    })
}

/// Decrypts all under `node`, and has every secret there scrubbed from now on. A value that fails is an error only for
/// whoever reads it, so that a provider's key cannot hold up a stop.
pub(super) fn open(node: &mut Node, name: &str, home: &Home) {
    match &mut node.item {
        NodeValue::Text(text) | NodeValue::Loose(text) => match text
            .strip_prefix(PREFIX)
            .map(|sealed| decrypt(home, sealed))
        {
            Some(Ok(plain)) => {
                secrets::register(&plain);
                *text = plain;
            }
            Some(Err(problem)) => {
                let remedy = "restore the key file, or write the secret here again and run `pinward secrets encrypt`";
                node.item =
                    NodeValue::Unreadable(format!("cannot be decrypted: {problem}; {remedy}"));
            }
            None if is_named_as_secret(name) => secrets::register(text),
            None => {}
        },
        NodeValue::List(nodes) => nodes.iter_mut().for_each(|node| open(node, name, home)),
        NodeValue::Table(_) if WITHOUT_SECRETS.contains(&name) => {}
        NodeValue::Table(entries) if name == FREELY_NAMED => entries
            .iter_mut()
            .for_each(|(_, node)| open(node, "", home)),
        NodeValue::Table(entries) => entries
            .iter_mut()
            .for_each(|(name, node)| open(node, name, home)),
        _ => {}
    }
}

/// A secret that stands unencrypted in the config file.
pub struct PlainSecret {
    /// Like `mqtt.password`.
    pub path: String,
    span: Range<usize>,
    text: String,
}

fn find(path: &str, span: Range<usize>, value: &DeValue, found: &mut Vec<PlainSecret>) {
    match value {
        DeValue::String(text) if text.is_empty() || text.starts_with(PREFIX) => {}
        DeValue::String(text) if is_named_as_secret(path) || has_login(text) => {
            let index = found.partition_point(|earlier| earlier.span.start < span.start);
            found.insert(
                index,
                PlainSecret {
                    path: path.into(),
                    span,
                    text: text.to_string(),
                },
            );
        }
        DeValue::Array(values) => values
            .iter()
            .for_each(|value| find(path, value.span(), value.get_ref(), found)),
        DeValue::Table(table) if !WITHOUT_SECRETS.contains(&path) && path != FREELY_NAMED => {
            for (key, value) in table {
                let inner = format!("{path}.{}", key.get_ref());
                find(
                    inner.trim_start_matches('.'),
                    value.span(),
                    value.get_ref(),
                    found,
                );
            }
        }
        _ => {}
    }
}

/// The unencrypted secrets of a config, in the order of the file. There are none in a text that is not TOML.
pub fn plain_secrets(config: &str) -> Vec<PlainSecret> {
    let mut found = Vec::new();
    if let Ok(table) = DeTable::parse(config) {
        find("", 0..0, &DeValue::Table(table.into_inner()), &mut found);
    }
    found
}

/// `config` with its plain secrets encrypted, and every other byte as it was.
pub fn encrypt_all(home: &Home, config: &str) -> Result<String, String> {
    let mut config = config.to_string();
    for PlainSecret { span, text, .. } in plain_secrets(&config).into_iter().rev() {
        config.replace_range(span, &format!("\"{}\"", encrypt(home, &text)?));
    }
    Ok(config)
}
