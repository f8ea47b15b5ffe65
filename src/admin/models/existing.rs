//! Checks that a file which already has a model's name is that model. It is never replaced, since a server may be
//! using it.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::fetch::{self, ModelChecksum, OnProgress};
use crate::base::files;
use crate::net::download::{self, Download};
use crate::providers::gguf::{self, MAGIC};

/// Bytes to compare where the server gives no checksum. A model starts with its name and its settings.
const START: u64 = 64 * 1024;

fn origin_file(model: &Path) -> PathBuf {
    model.with_extension("gguf.origin")
}

fn address_without_secrets(url: &str) -> String {
    download::parse_address(url)
        .map(|place| place.to_string())
        .unwrap_or_default()
}

/// Saves the address that a model came from beside it; `url` is `None` for a model that Pinward knows by name. An
/// error is ignored, since [`check`] can still compare the file with the server's.
pub fn note_origin(model: &Path, url: Option<&str>) {
    let file = origin_file(model);
    let _ = match url {
        Some(url) => {
            fs::write(&file, address_without_secrets(url)).map(|()| files::inherit_owner(&file))
        }
        None => fs::remove_file(&file),
    };
}

/// Compares the file with the `expected` checksum, or else the server's. Without either, it goes by where the file
/// came from, its size and its first bytes.
pub fn check(
    url: &str,
    path: &Path,
    is_known: bool,
    expected: Option<String>,
    on_progress: OnProgress,
) -> Result<ModelChecksum, String> {
    gguf::examine(path)?;
    let sha256 = File::open(path)
        .and_then(|file| fetch::checksum(&file, on_progress))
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
        if expected != sha256 {
            return refuse(&format!(
                "it is damaged or another file, with the checksum {sha256} and not {expected}"
            ));
        }
        return Ok(ModelChecksum {
            sha256,
            verified: true,
        });
    }
    match (
        files::read_text(&origin_file(path)).ok(),
        offer.and_then(|offer| resembles(path, offer)),
    ) {
        (Some(origin), _) if origin != address_without_secrets(url) => {
            refuse(&format!("it came from {origin}"))
        }
        (_, Some(false)) => refuse("it is cut short, or is not the server's file"),
        (None, None) if !is_known => refuse("the server sent no model to compare it with"),
        _ => Ok(ModelChecksum {
            sha256,
            verified: false,
        }),
    }
}

/// Whether the file has the same size and start as the server's. `None` if the server sent something that is no model,
/// such as a login page.
fn resembles(path: &Path, offer: Download) -> Option<bool> {
    let file = File::open(path).ok()?;
    let (mut theirs, mut ours) = (Vec::new(), Vec::new());
    offer.body.take(START).read_to_end(&mut theirs).ok()?;
    (&file).take(START).read_to_end(&mut ours).ok()?;
    let size = file.metadata().ok()?.len();
    theirs
        .starts_with(MAGIC)
        .then(|| theirs == ours && offer.total.is_none_or(|total| total == size))
}
