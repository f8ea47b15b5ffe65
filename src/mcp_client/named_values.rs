//! Reading the `env` or the `headers` of a server's entry.

use crate::base::secrets::register;
use crate::config::{ConfigError, Section};

/// Environment variables or HTTP headers, each with its name.
pub type NamedValues = Vec<(String, String)>;

/// The values that are named like secrets are registered, so that they are scrubbed wherever they come back.
pub fn read(keys: &Section) -> Result<NamedValues, ConfigError> {
    let pair = |name: &str| {
        let value = keys.word(name)?.unwrap_or_default();
        let lower = name.to_lowercase();
        if name.is_empty()
            || !name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        {
            return Err(keys.error(name, "a name has only letters, digits, _ and -"));
        }
        if ["key", "token", "pass", "secret", "auth", "cookie"]
            .iter()
            .any(|word| lower.contains(word))
        {
            register(value.strip_prefix("Bearer ").unwrap_or(&value));
        }
        Ok((name.to_string(), value))
    };
    keys.keys().map(pair).collect()
}
