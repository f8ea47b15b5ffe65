//! Whether secrets are stored in plain text or can be read by others, and whether one-time codes can work.

use std::os::unix::fs::MetadataExt;

use crate::base::clock::calendar_is_set;
use crate::base::diagnosis::Diagnosis::{self, Fault, Fine, Warning};
use crate::base::files;
use crate::config::{Home, Section, vault};
use crate::daemon::CONFIG;
use crate::daemon::settings::Settings;

/// Returns `None` if the home has no secrets.
pub fn check(root: &Section, home: &Home) -> Option<Diagnosis> {
    let key = home.file(vault::KEY_FILE);
    let config = files::read_text(&home.file(CONFIG)).unwrap_or_default();
    let mode = key.metadata().ok().map(|file| file.mode());
    let plain: Vec<String> = vault::plain_secrets(&config)
        .into_iter()
        .map(|plain| plain.path)
        .collect();
    if let Some(disabled) = Settings::load(home)
        .ok()
        .map(|settings| settings.disabled)
        .filter(|all| !all.is_empty())
    {
        Some(Fault(disabled.join("; ")))
    } else if root
        .section("security")
        .is_ok_and(|security| security.has("otp"))
        && !calendar_is_set()
    {
        Some(Fault(
            "one-time codes cannot be checked; set the clock".into(),
        ))
    } else if mode.is_some_and(|mode| mode & 0o077 != 0) {
        Some(Warning(format!(
            "others can read the key; run `chmod 600 {}`",
            key.display()
        )))
    } else if !plain.is_empty() {
        Some(Fine(format!(
            "{} in plain text, which `pinward secrets encrypt` changes",
            plain.join(", ")
        )))
    } else {
        mode.map(|_| Fine("none is in plain text".into()))
    }
}
