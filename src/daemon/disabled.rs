//! A secret that cannot be decrypted disables its own section and nothing else.
//!
//! A config that is restored on a new card has lost its key. The devices and the rules must still run.

use std::borrow::Cow;

use super::registry;
use crate::config::Document;

/// The config without the sections that lack a secret, and a problem to report for each such secret. One in a section that
/// cannot be done without stays, and is a mistake like any other.
pub fn without_unreadable(document: &Document) -> (Cow<'_, Document>, Vec<String>) {
    let (mut usable, mut problems, mut removed) = (Cow::Borrowed(document), Vec::new(), Vec::new());
    for secret in document.unreadable() {
        let keys: Vec<&str> = secret.path.iter().map(String::as_str).collect();
        let (depth, effect) = match keys.as_slice() {
            // These stay in the config and refuse all work. Without them, routes would name no provider, notes would go
            // to the database, and nothing would ask for a code.
            ["providers", _, key, ..] if *key != "url" => (None, "that provider is not used"),
            ["memory", "postgres" | "qdrant", _] => (None, "no note is saved or found there"),
            ["security", "otp", "secret"] => (None, "whatever needs a one-time code is refused"),
            ["gateway" | "memory" | "mcp_servers" | "agents", _, _, ..] => {
                (Some(2), "its section is disabled")
            }
            [section, _, ..]
                if *section == "mqtt"
                    || *section != "sandbox" && registry::keys().any(|key| key == *section) =>
            {
                (Some(1), "its section is disabled")
            }
            _ => continue,
        };
        match depth {
            Some(depth) => removed.extend(secret.path.get(..depth).map(Vec::from)),
            None => usable.to_mut().put_placeholder(&secret.path),
        }
        problems.push(format!("{}. Until then {effect}", secret.error));
    }
    removed.dedup();
    if removed.iter().any(|path| *path == ["gateway"]) {
        // It gets its messages through the gateway.
        removed.push(vec!["whatsapp".into()]);
    }
    // From the last, so that the entries of a list keep their numbers.
    removed
        .iter()
        .rev()
        .for_each(|path| usable.to_mut().remove(path));
    (usable, problems)
}
