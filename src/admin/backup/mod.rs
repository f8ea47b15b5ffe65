//! Which files a backup holds, for `backup` and `restore` alike.
//!
//! Only the owner's data travels. `gate.json`, with the emergency stop and the limits' marks, is in no backup and no restore
//! touches it; nor do keys, tokens and the audit log, which must not go back to an earlier day.

mod restore;
mod save;

use std::fs::{self, File};

use rustix::fs::{FlockOperation, flock};

use crate::config::{Document, Home};
use crate::daemon::GATE_FILE;
use crate::daemon::settings::CONFIG;
use crate::memory::{LAST_ID, MARKDOWN_FOLDER};
pub use restore::restore;
pub use save::backup;

fn is_inside(name: &str) -> bool {
    !name
        .split('/')
        .any(|part| part.is_empty() || part.starts_with('.'))
}

/// The persona files that the config names, from the home if they are in it. The rest of the config need not load, as on a new
/// card that still lacks the key to its secrets.
fn named_personas(home: &Home) -> Vec<String> {
    let Ok(Some(document)) = Document::load(&home.file(CONFIG)) else {
        return Vec::new();
    };
    let config = document.extract(&["identity", "bots"]);
    let bots = config["bots"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|bot| &bot["persona"]);
    let from_home = |name: &str| {
        let path = home.file(name);
        path.strip_prefix(home.folder())
            .unwrap_or(&path)
            .display()
            .to_string()
    };
    let names = bots
        .chain([&config["identity"]["aieos_path"]])
        .filter_map(|name| name.as_str())
        .map(from_home);
    names.filter(|name| name != GATE_FILE).collect()
}

/// Whether a file, named from the home, belongs in every backup. A restore writes only these and the personas that the home's
/// config names, whatever a backup holds.
fn is_saved(name: &str) -> bool {
    let parts: Vec<&str> = name.split('/').collect();
    // Where a skill was installed from.
    let visible = name
        .strip_suffix("/.origin")
        .filter(|_| matches!(parts.as_slice(), ["skills", _, _]));
    is_inside(visible.unwrap_or(name))
        && match parts.as_slice() {
            [CONFIG | "identity.json"] | [MARKDOWN_FOLDER, LAST_ID] | ["skills", _, ..] => true,
            [file] | [MARKDOWN_FOLDER | "bots", file] | ["bots", _, file] => file.ends_with(".md"),
            _ => false,
        }
}

fn saved_names(home: &Home, folder: &str, names: &mut Vec<String>) {
    for entry in fs::read_dir(home.file(folder))
        .into_iter()
        .flatten()
        .flatten()
    {
        let name = format!("{folder}{}", entry.file_name().to_string_lossy());
        if is_saved(&name) && entry.path().is_file() {
            names.push(name);
        } else if is_saved(&format!("{name}/any.md")) {
            saved_names(home, &format!("{name}/"), names);
        }
    }
}

/// The Markdown back end's own lock, so that its files are from one moment.
fn lock_notes(home: &Home) -> Option<File> {
    File::open(home.file(MARKDOWN_FOLDER))
        .ok()
        .filter(|folder| flock(folder, FlockOperation::LockExclusive).is_ok())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_owners_own_files_travel() {
        let names = "config.toml SOUL.md identity.json memory/core.md memory/last-id bots/ivy/AGENT.md skills/frost/a/b.txt";
        for name in names.split(' ') {
            assert!(super::is_saved(name), "{name}");
        }
        for name in [
            "gate.json",
            "pins.json",
            "secret.key",
            "audit.log",
            "../a.md",
            "/a.md",
            "bots/../a.md",
            "workspace/a.md",
        ] {
            assert!(!super::is_saved(name), "{name}");
        }
    }
}
