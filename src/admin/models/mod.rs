//! `model list` and `model pull`. They need no config, since a model may be fetched before there is one.

mod fetch;
mod present;
mod served;

use std::fs;
use std::path::Path;

use serde_json::{Value as Json, json};

pub use served::served;

use crate::base::files;
use crate::base::message::Outcome;
use crate::base::text::{progress_bar, quoted, suggest};
use crate::config::{ConfigError, Home};
use crate::daemon::Failure;
use crate::net::download;
use crate::providers::gguf::{self, FOLDER, Gguf, MB, MODELS, OVERHEAD_MB};
use fetch::Fetched;

const HUB: &str = "https://huggingface.co";

/// `ram_mb` stands in for this board's memory.
pub fn list(home: &Home, ram_mb: Option<u64>) -> Outcome {
    let (ram, folder) = (ram_mb.unwrap_or_else(gguf::memory_mb), home.file(FOLDER));
    let (mut text, mut entries) = (
        format!("{:<14} {:>8} {:>9}\n", "Model", "File", "RAM"),
        Vec::new(),
    );
    let mut add = |name: &str, file: &str, size: u64, needs: u64, about: &str| {
        let (fits, pulled) = (needs <= ram, gguf::examine(&folder.join(file)).is_ok());
        let marks = format!(
            "{}{}",
            if fits { "fits" } else { "too large" },
            if pulled { ", pulled" } else { "" }
        );
        text += format!("{name:<14} {size:>5} MB {needs:>6} MB  {marks:<17}  {about}").trim_end();
        text.push('\n');
        entries
            .push(json!({"name": name, "file": file, "mb": size, "needs_mb": needs, "fits": fits, "pulled": pulled}));
    };
    for model in &MODELS {
        add(
            model.name,
            model.file,
            model.file_mb,
            model.needs_mb(),
            model.about,
        );
    }
    for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if let (true, None, Ok(size)) = (
            name.ends_with(".gguf"),
            Gguf::named(&name),
            gguf::examine(&entry.path()),
        ) {
            add(&name, &name, size, size + OVERHEAD_MB, "");
        }
    }
    let advice = gguf::advice(ram);
    Outcome::done(
        format!("{text}\n{advice}"),
        json!({"ram_mb": ram, "advice": advice, "models": entries}),
    )
}

/// With no `source`, the smallest known model, if it fits. `progress` is given each new state of a progress bar.
pub fn pull(
    home: &Home,
    source: Option<&str>,
    sha256: Option<&str>,
    ram_mb: Option<u64>,
    progress: &dyn Fn(&str),
) -> Result<Outcome, Failure> {
    let (ram, [smallest, ..]) = (ram_mb.unwrap_or_else(gguf::memory_mb), &MODELS);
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
    let (folder, mut shown) = (home.file(FOLDER), String::new());
    let path = folder.join(&file);
    let (was_there, known) = (
        path.exists(),
        source.map_or(Some(smallest), |name| Gguf::named(name.trim())),
    );
    let mut is_judged = was_there;
    let mut judge = |needs: Option<u64>| {
        if needs.is_some() && !std::mem::replace(&mut is_judged, true) && needs > Some(ram) {
            log::warn!(
                "{file} is too large for {ram} MB of RAM; Ctrl-C stops this, and `pinward model list` shows what fits"
            );
        }
    };
    judge(known.map(Gguf::needs_mb));
    let mut meter = |stage: &str, done: u64, total: Option<u64>| {
        judge(total.map(|total| total / MB + OVERHEAD_MB));
        let text = match total {
            Some(total) => format!("{stage} {} of {} MB", progress_bar(done, total), total / MB),
            None => format!("{stage} {} MB", done / MB),
        };
        if std::mem::replace(&mut shown, text.clone()) != text {
            progress(&text);
        }
    };
    let result = if was_there {
        present::check(&url, &path, known.is_some(), expected, &mut meter)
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
                let fetched = fetch::fetch(&url, &path, expected, &mut meter)?;
                present::note_origin(&path, known.is_none().then_some(url.as_str()));
                Ok(fetched)
            })
    };
    Ok(match result {
        Ok(fetched) => report(&path, &file, &fetched, was_there, ram),
        Err(problem) => Outcome::failed(format!("{file}: {problem}")),
    })
}

/// The address, and the name of the file in the home.
fn resolve(source: &str) -> Result<(String, String), ConfigError> {
    if let Some(model) = Gguf::named(source) {
        let hub = std::env::var("HF_ENDPOINT")
            .ok()
            .filter(|hub| !hub.is_empty())
            .unwrap_or_else(|| HUB.into());
        download::place(&hub).map_err(|problem| ConfigError::new("HF_ENDPOINT", problem))?;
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
    let place = download::place(source)
        .map_err(|problem| ConfigError::new("the model's address", problem))?;
    let plain = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    let name = place
        .path
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .replace(|letter| !plain(letter), "_");
    let stem = Some(name.trim_end_matches(".gguf").trim_start_matches('.'))
        .filter(|stem| !stem.is_empty());
    // A browser's address bar shows the hub's page about the file.
    let url = if place.host == "huggingface.co" {
        source.replacen("/blob/", "/resolve/", 1)
    } else {
        source.into()
    };
    Ok((url, format!("{}.gguf", stem.unwrap_or("model"))))
}

fn report(
    path: &Path,
    file: &str,
    Fetched { sha256, verified }: &Fetched,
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
