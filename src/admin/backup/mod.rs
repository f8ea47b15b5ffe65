//! Which files a backup holds, for `backup` and `restore` alike.
//!
//! A backup holds only the owner's data. What must never go back to an earlier day is left out, and no restore
//! touches it: `gate.json` (the emergency stop, and how much of each limit is used), keys, tokens and the audit log.
//! Only the numbers, modes, setpoints and totals are taken out of `gate.json`.

mod restore;
mod save;

use std::fs::{self, File};

use rustix::fs::{FlockOperation, flock};

use crate::config::{Document, Home};
use crate::daemon::CONFIG;
use crate::daemon::GATE_FILE;
use crate::memory::{LAST_ID, MARKDOWN_FOLDER};
pub use restore::restore;
pub use save::backup;

/// Whether `name` is a path below the home with no hidden part. That rules out `..` and absolute paths too.
fn is_visible_in_home(name: &str) -> bool {
    !name
        .split('/')
        .any(|part| part.is_empty() || part.starts_with('.'))
}

/// The persona files that the config names. Those in the home are given relative to it. The rest of the config need
/// not be valid, as on a new card that still lacks the key to its secrets.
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

/// Whether a file belongs in every backup. `name` is relative to the home. Whatever a backup holds, a restore writes
/// only these files and the personas that the home's config names.
fn belongs_in_backup(name: &str) -> bool {
    let parts: Vec<&str> = name.split('/').collect();
    // The one hidden file that is saved is `.origin`, which says where a skill was installed from.
    let visible = name
        .strip_suffix("/.origin")
        .filter(|_| matches!(parts.as_slice(), ["skills", _, _]));
    is_visible_in_home(visible.unwrap_or(name))
        && match parts.as_slice() {
            [CONFIG | "identity.json"]
            | [MARKDOWN_FOLDER, LAST_ID]
            | ["skills", _, ..]
            | ["sops", _, "SOP.toml"] => true,
            [file] | [MARKDOWN_FOLDER | "bots" | "sops", file] | ["bots" | "sops", _, file] => {
                file.ends_with(".md")
            }
            _ => false,
        }
}

/// Adds to `names` the files at any depth under `folder` that belong in a backup. `folder` is empty or ends in `/`.
fn list_backed_up_files(home: &Home, folder: &str, names: &mut Vec<String>) {
    for entry in fs::read_dir(home.file(folder))
        .into_iter()
        .flatten()
        .flatten()
    {
        let name = format!("{folder}{}", entry.file_name().to_string_lossy());
        if belongs_in_backup(&name) && entry.path().is_file() {
            names.push(name);
        } else if belongs_in_backup(&format!("{name}/any.md")) {
            list_backed_up_files(home, &format!("{name}/"), names);
        }
    }
}

/// Takes the Markdown backend's own lock, so that no note is written while its files are saved or restored.
fn lock_notes(home: &Home) -> Option<File> {
    File::open(home.file(MARKDOWN_FOLDER))
        .ok()
        .filter(|folder| flock(folder, FlockOperation::LockExclusive).is_ok())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_owners_own_files_are_backed_up() {
        let names = "config.toml SOUL.md identity.json memory/core.md memory/last-id bots/ivy/AGENT.md skills/frost/a/b.txt sops/fill/SOP.toml sops/fill/SOP.md";
        for name in names.split(' ') {
            assert!(super::belongs_in_backup(name), "{name}");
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
            assert!(!super::belongs_in_backup(name), "{name}");
        }
    }
}
