//! `model pull`: gets a model into the home, and says how to use it.

use std::fs;
use std::path::Path;

use serde_json::{Value as Json, json};

use super::existing;
use super::fetch::{self, ModelChecksum};
use crate::base::files;
use crate::base::message::Outcome;
use crate::base::text::{progress_bar, quoted, suggest};
use crate::config::{ConfigError, Home};
use crate::daemon::Failure;
use crate::net::download;
use crate::providers::gguf::{self, FOLDER, Gguf, MB, MODELS, OVERHEAD_MB};

const HUB: &str = "https://huggingface.co";

/// Fetches the model that `source` names, or else the smallest known one if it fits. `progress` is called whenever the
/// progress bar changes.
pub fn pull(
    home: &Home,
    source: Option<&str>,
    sha256: Option<&str>,
    ram_mb: Option<u64>,
    progress: &dyn Fn(&str),
) -> Result<Outcome, Failure> {
    let ram = ram_mb.unwrap_or_else(gguf::memory_mb);
    let [smallest, ..] = &MODELS;
    if source.is_none() && smallest.needs_mb() > ram {
        return Ok(Outcome::failed(gguf::advice(ram)));
    }
    let invalid = || {
        ConfigError::new(
            "--sha256",
            "must be 64 hexadecimal digits, as sha256sum prints them",
        )
    };
    let expected = sha256
        .map(|text| download::as_sha256(text).ok_or_else(invalid))
        .transpose()?;
    let (url, file) = resolve(source.unwrap_or(smallest.name).trim())?;
    let folder = home.file(FOLDER);
    let path = folder.join(&file);
    let was_there = path.exists();
    let known = source.map_or(Some(smallest), |name| Gguf::named(name.trim()));
    // The size is checked once, as soon as it is known. For an address, that is when the server has answered.
    let mut is_size_checked = was_there;
    let mut warn_if_too_large = |needs_mb: u64| {
        if !is_size_checked && needs_mb > ram {
            log::warn!(
                "{file} is too large for {ram} MB of RAM; Ctrl-C stops this, and `pinward model list` shows what fits"
            );
        }
        is_size_checked = true;
    };
    if let Some(model) = known {
        warn_if_too_large(model.needs_mb());
    }
    let mut shown = String::new();
    let mut on_progress = |stage: &str, done: u64, total: Option<u64>| {
        if let Some(total) = total {
            warn_if_too_large(total / MB + OVERHEAD_MB);
        }
        let text = match total {
            Some(total) => format!("{stage} {} of {} MB", progress_bar(done, total), total / MB),
            None => format!("{stage} {} MB", done / MB),
        };
        if text != shown {
            progress(&text);
            shown = text;
        }
    };
    let result = if was_there {
        existing::check(&url, &path, known.is_some(), expected, &mut on_progress)
    } else {
        let unusable = |error| {
            format!(
                "{} cannot be made ({error}); check the home folder",
                folder.display()
            )
        };
        fs::create_dir_all(&folder)
            .map_err(unusable)
            .and_then(|()| {
                files::inherit_owner(&folder);
                let fetched = fetch::fetch(&url, &path, expected, &mut on_progress)?;
                existing::note_origin(&path, known.is_none().then_some(url.as_str()));
                Ok(fetched)
            })
    };
    Ok(match result {
        Ok(fetched) => report(&path, &file, &fetched, was_there, ram),
        Err(problem) => Outcome::failed(format!("{file}: {problem}")),
    })
}

/// Turns a model's name or URL into the address to fetch and the name of its file in the home.
fn resolve(source: &str) -> Result<(String, String), ConfigError> {
    if let Some(model) = Gguf::named(source) {
        let hub = std::env::var("HF_ENDPOINT")
            .ok()
            .filter(|hub| !hub.is_empty())
            .unwrap_or_else(|| HUB.into());
        download::parse_address(&hub)
            .map_err(|problem| ConfigError::new("HF_ENDPOINT", problem))?;
        let url = format!(
            "{}/{}/resolve/main/{}",
            hub.trim_end_matches('/'),
            model.repository,
            model.file
        );
        return Ok((url, model.file.into()));
    }
    if !source.contains("://") {
        let names = MODELS.each_ref().map(|model| model.name);
        return Err(ConfigError::new(
            quoted(source),
            format!("is no URL or known model; {}", suggest(source, &names)),
        ));
    }
    let address = download::parse_address(source)
        .map_err(|problem| ConfigError::new("the model's address", problem))?;
    let plain = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    let name = address
        .path
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .replace(|letter| !plain(letter), "_");
    let stem = Some(name.trim_end_matches(".gguf").trim_start_matches('.'))
        .filter(|stem| !stem.is_empty());
    // An address copied from a browser is the hub's page about the file, and not the file.
    let url = if address.host == "huggingface.co" {
        source.replacen("/blob/", "/resolve/", 1)
    } else {
        source.into()
    };
    Ok((url, format!("{}.gguf", stem.unwrap_or("model"))))
}

fn report(
    path: &Path,
    file: &str,
    ModelChecksum { sha256, verified }: &ModelChecksum,
    was_there: bool,
    ram: u64,
) -> Outcome {
    let (known, size) = (Gguf::named(file), gguf::examine(path).unwrap_or(0));
    let (name, needs) = known.map_or((file, size + OVERHEAD_MB), |model| {
        (model.name, model.needs_mb())
    });
    let proof = match (verified, was_there) {
        (true, _) => "which is as it should be",
        (false, true) => "and --sha256 would compare it",
        (false, false) => {
            "and NOT verified, as the server gave none; compare it with the publisher's"
        }
    };
    let fit = if needs > ram {
        format!("It needs about {needs} MB of RAM, so it is too large here. ")
    } else {
        "".into()
    };
    let text = format!(
        "✓ {} {} ({size} MB).\nIts SHA-256 is {sha256}, {proof}.\n{fit}{}\n\n\
         To have Pinward run it, install llama.cpp and end config.toml with:\n\n\
         [[providers]]\nname = \"llamacpp\"\nserve = \"{name}\"",
        path.display(),
        if was_there {
            "is there already"
        } else {
            "is saved"
        },
        gguf::advice(ram),
    );
    let path = Json::from(path.to_string_lossy());
    let json = json!({"ok": true, "path": path, "serve": name, "sha256": sha256, "verified": verified, "fits": needs <= ram});
    Outcome::done(text, json)
}
