//! `model list`: the models that Pinward can run on this board.

use std::fs;

use serde_json::json;

use crate::base::message::Outcome;
use crate::config::Home;
use crate::providers::gguf::{self, FOLDER, Gguf, MODELS, OVERHEAD_MB};

/// Lists the known models and those in the home, and whether each fits. `ram_mb` replaces this board's own memory.
pub fn list(home: &Home, ram_mb: Option<u64>) -> Outcome {
    let ram = ram_mb.unwrap_or_else(gguf::memory_mb);
    let folder = home.file(FOLDER);
    let mut text = format!("{:<16} {:>8} {:>9}\n", "Model", "File", "RAM");
    let mut entries = Vec::new();
    let mut add = |name: &str, file: &str, size: u64, needs: u64, about: &str| {
        let (fits, pulled) = (needs <= ram, gguf::examine(&folder.join(file)).is_ok());
        let marks = format!(
            "{}{}",
            if fits { "fits" } else { "too large" },
            if pulled { ", pulled" } else { "" }
        );
        text += format!("{name:<16} {size:>5} MB {needs:>6} MB  {marks:<17}  {about}").trim_end();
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
        if name.ends_with(".gguf")
            && Gguf::named(&name).is_none()
            && let Ok(size) = gguf::examine(&entry.path())
        {
            add(&name, &name, size, size + OVERHEAD_MB, "");
        }
    }
    let advice = gguf::advice(ram);
    Outcome::done(
        format!("{text}\n{advice}"),
        json!({"ram_mb": ram, "advice": advice, "models": entries}),
    )
}
