//! `secrets encrypt` and `secrets otp`.

use std::fs;
use std::io::{self, IsTerminal, Read};
use std::os::unix::fs::{MetadataExt, chown};

use serde_json::json;

use crate::base::files;
use crate::base::message::Outcome;
use crate::config::{ConfigError, Document, Home, vault};
use crate::daemon::CONFIG;
use crate::daemon::Failure;
use crate::daemon::settings::host_name;
use crate::policy::BASE32;

const LONGEST_SECRET: usize = 16 * 1024;

/// A subcommand of `pinward secrets`.
#[derive(Clone, Copy)]
pub enum SecretsCommand {
    /// Encrypts each plain secret in the config file.
    EncryptConfig,
    /// Encrypts one value from standard input. An argument would not do, since other users can read those.
    EncryptValue,
    /// Makes a key for one-time codes.
    MakeOtp,
}

impl SecretsCommand {
    pub fn run(self, home: &Home) -> Result<Outcome, Failure> {
        match self {
            Self::EncryptConfig => encrypt_config(home),
            Self::EncryptValue => {
                let value = vault::encrypt(home, &piped_secret()?).map_err(Failure::Other)?;
                Ok(Outcome::done(
                    value.clone(),
                    json!({"ok": true, "value": value}),
                ))
            }
            Self::MakeOtp => make_otp(home).map_err(Failure::Other),
        }
    }
}

fn piped_secret() -> Result<String, ConfigError> {
    let mut text = String::new();
    let is_read = !io::stdin().is_terminal()
        && io::stdin()
            .take(LONGEST_SECRET as u64 + 1)
            .read_to_string(&mut text)
            .is_ok_and(|length| length <= LONGEST_SECRET);
    match text.trim_end_matches(['\r', '\n']) {
        secret if is_read && !secret.is_empty() => Ok(secret.into()),
        _ => Err(ConfigError::new(
            "--stdin",
            "needs up to 16 KiB of text from a pipe, like `echo \"$KEY\" | ...`",
        )),
    }
}

fn encrypt_config(home: &Home) -> Result<Outcome, Failure> {
    let path = home.file(CONFIG);
    Document::load(&path)?
        .ok_or_else(|| ConfigError::new(path.display(), "is missing; run `pinward onboard`"))?;
    let fault = |error: io::Error| {
        Failure::Other(format!(
            "{} is unchanged: {error}; check the file",
            path.display()
        ))
    };
    // If the config is a symbolic link, replace its target. Otherwise the target would keep the plain text.
    let real = path.canonicalize().map_err(fault)?;
    let before = files::read_text(&real).map_err(fault)?;
    let metadata = real.metadata().map_err(fault)?;
    let names: Vec<String> = vault::plain_secrets(&before)
        .into_iter()
        .map(|plain| plain.path)
        .collect();
    let key = home.file(vault::KEY_FILE);
    let mut text = format!("{} holds no plain secret.", path.display());
    if !names.is_empty() {
        let after = vault::encrypt_all(home, &before).map_err(Failure::Other)?;
        files::replace(&real, after.as_bytes()).map_err(fault)?;
        let _ = chown(&real, Some(metadata.uid()), Some(metadata.gid()));
        let _ = fs::set_permissions(&real, metadata.permissions());
        text = format!(
            "Encrypted {}. The config now needs {}. Older copies of it still hold the plain text.",
            names.join(", "),
            key.display()
        );
    }
    Ok(Outcome::done(
        text,
        json!({"ok": true, "encrypted": names, "key_file": key.to_string_lossy()}),
    ))
}

fn make_otp(home: &Home) -> Result<Outcome, String> {
    let letter = |byte: u8| {
        BASE32
            .get(usize::from(byte % 32))
            .map(|letter| char::from(*letter))
    };
    let secret: String = crate::base::random::bytes::<32>()?
        .into_iter()
        .filter_map(letter)
        .collect();
    let label = host_name().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let uri = format!("otpauth://totp/Pinward:{label}?secret={secret}&issuer=Pinward");
    let config = format!(
        "[security.otp]\nsecret = \"{}\"\n",
        vault::encrypt(home, &secret)?
    );
    let text = format!(
        "Give your authenticator app this key, or this address as a QR code:\n  {secret}\n  {uri}\n\
         Then add this to {}, and run `pinward reload`:\n\n{}",
        home.file(CONFIG).display(),
        config.trim_end()
    );
    Ok(Outcome::done(
        text,
        json!({"ok": true, "secret": secret, "uri": uri, "config": config}),
    ))
}
