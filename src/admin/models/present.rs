//! Whether the file that has a model's name is that model. It is never replaced: a server may be running on it.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::fetch::{self, Fetched, Meter};
use crate::base::files;
use crate::net::download::{self, Download};
use crate::providers::gguf::{self, MAGIC};

/// Bytes to compare where the server gives no checksum. A model starts with its name and its settings.
const START: u64 = 64 * 1024;

fn origin_file(model: &Path) -> PathBuf {
    model.with_extension("gguf.origin")
}

fn place(url: &str) -> String {
    download::place(url)
        .map(|place| place.to_string())
        .unwrap_or_default()
}

/// `url` is `None` for a known model. Losing the note only leaves the server as the one witness.
pub fn note_origin(model: &Path, url: Option<&str>) {
    let file = origin_file(model);
    let _ = match url {
        Some(url) => fs::write(&file, place(url)).map(|()| files::inherit_owner(&file)),
        None => fs::remove_file(&file),
    };
}

pub fn check(
    url: &str,
    path: &Path,
    is_known: bool,
    expected: Option<String>,
    meter: Meter,
) -> Result<Fetched, String> {
    gguf::examine(path)?;
    let sha256 = File::open(path)
        .and_then(|file| fetch::checksum(&file, meter))
        .map_err(|error| error.to_string())?;
    let refuse = |why: &str| {
        Err(format!(
            "{} is there, but {why}; delete or rename it, and run this again",
            path.display()
        ))
    };
    let offer = if expected.is_some() {
        None
    } else {
        download::open(url, 0).ok()
    };
    if let Some(expected) = expected.or_else(|| offer.as_ref()?.sha256.clone()) {
        return match expected == sha256 {
            true => Ok(Fetched {
                sha256,
                verified: true,
            }),
            false => refuse(&format!(
                "it is damaged or another file, with the checksum {sha256} and not {expected}"
            )),
        };
    }
    match (
        files::read_text(&origin_file(path)).ok(),
        offer.and_then(|offer| resembles(path, offer)),
    ) {
        (Some(origin), _) if origin != place(url) => refuse(&format!("it came from {origin}")),
        (_, Some(false)) => refuse("it is cut short, or is not the server's file"),
        (None, None) if !is_known => refuse("the server sent no model to compare it with"),
        _ => Ok(Fetched {
            sha256,
            verified: false,
        }),
    }
}

/// In its size and its start. `None` if the server sent no model, as a login page does not.
fn resembles(path: &Path, offer: Download) -> Option<bool> {
    let (mut theirs, mut ours, file) = (Vec::new(), Vec::new(), File::open(path).ok()?);
    offer.body.take(START).read_to_end(&mut theirs).ok()?;
    (&file).take(START).read_to_end(&mut ours).ok()?;
    let size = file.metadata().ok()?.len();
    theirs
        .starts_with(MAGIC)
        .then(|| theirs == ours && offer.total.is_none_or(|total| total == size))
}
