//! Changing the config file by a command: checking a new text, and putting it in the old one's place.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;
use std::sync::Mutex;

use super::CONFIG;
use super::settings::Settings;
use crate::base::files;
use crate::config::edit::{spellings, with_value};
use crate::config::{ConfigError, Document, Home};

/// Held from reading the file until it is in force, so that each edit starts from the result of the one before. With no
/// daemon, the lock on the home does that.
pub static EDITING: Mutex<()> = Mutex::new(());

/// A key's path, and its value as a person has typed it.
pub type TypedKey<'a> = (Vec<&'a str>, &'a str);

/// Checks all of a config that is not in its file yet.
pub fn check(text: &str, home: &Home) -> Result<Settings, ConfigError> {
    let mut document = Document::parse(&home.file(CONFIG).display().to_string(), text)?;
    Settings::complete(&mut document, home)?;
    Settings::check(&document, home)
}

/// For a key that [`crate::config::edit`] cannot change.
pub fn not_editable(path: &[&str]) -> ConfigError {
    let problem = "the config has it in a form that commands cannot change; edit the file";
    ConfigError::new("", format!("{}: {problem}", path.join(".")))
}

/// Refuses a key that a variable sets, since a change to the file would have no effect.
pub fn refuse_overridden(path: &[&str]) -> Result<(), ConfigError> {
    let variable = format!("PINWARD_{}", path.join("__").to_uppercase());
    match std::env::var_os(&variable) {
        Some(_) => Err(ConfigError::new(
            "",
            format!("{variable} overrides the config; change that on the board"),
        )),
        None => Ok(()),
    }
}

/// `text` with these keys set, and its settings, if the whole config then loads. Each value is written in the first of
/// its [`spellings`] that has the type which its key takes.
pub fn with_keys(
    text: &str,
    keys: &[TypedKey],
    home: &Home,
) -> Result<(String, Settings), ConfigError> {
    let mut text = text.to_string();
    let mut untried = Vec::new();
    for (path, typed) in keys {
        refuse_overridden(path)?;
        let mut values = spellings(typed).into_iter();
        let first = values
            .next()
            .and_then(|value| with_value(&text, path, &value));
        text = first.ok_or_else(|| not_editable(path))?;
        untried.push((path, values));
    }
    loop {
        let error = match check(&text, home) {
            Ok(settings) => return Ok((text, settings)),
            Err(error) => error,
        };
        let at_fault = untried
            .iter_mut()
            .find(|(path, _)| error.is_wrong_type() && error.key() == path.join("."));
        text = at_fault
            .and_then(|(path, values)| with_value(&text, path, &values.next()?))
            .ok_or(error)?;
    }
}

/// Replaces the file whole or not at all. It follows a symbolic link, and keeps the file's mode and owner. A new file is
/// for its owner alone.
pub fn save(path: &Path, text: &str) -> io::Result<()> {
    let (path, old) = match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => (path.into(), None),
        // It is opened for writing, since a rename would also replace a file that we may not write.
        _ => (
            path.canonicalize()?,
            Some(OpenOptions::new().append(true).open(path)?.metadata()?),
        ),
    };
    files::replace_by(&path, &mut |draft| {
        let mut file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(draft)?;
        file.write_all(text.as_bytes())?;
        let Some(old) = &old else {
            files::inherit_owner(draft);
            return Ok(());
        };
        let new = file.metadata()?;
        if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
            fchown(&file, Some(old.uid()), Some(old.gid()))?;
        }
        file.set_permissions(old.permissions())
    })
}
