use std::fs;
use std::path::Path;

use super::settings::Settings;
use crate::base::mutator;
use crate::config::{Document, Home, vault};

/// The examples in the docs, which have nearly every key between them.
fn examples() -> Vec<String> {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let entries = ["getting-started", "guides", "guides/chat", "reference"]
        .into_iter()
        .flat_map(|folder| fs::read_dir(docs.join(folder)).unwrap());
    let mut examples = Vec::new();
    for page in entries.filter_map(|entry| fs::read_to_string(entry.unwrap().path()).ok()) {
        examples.extend(
            page.split("```toml\n")
                .skip(1)
                .filter_map(|rest| Some(rest.split_once("```")?.0.to_string())),
        );
    }
    examples.sort();
    examples
}

#[test]
fn a_config_loads_or_its_fault_is_placed() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::find(Some(folder.path().into())).unwrap();
    let load = |text: &str| {
        let board = if text.contains("board = \"sim\"") {
            "sim"
        } else {
            "raspberry-pi-4"
        };
        let mut document = Document::parse("config.toml", text)?;
        document.override_from(
            [("PINWARD_BOARD".into(), board.into())].into_iter(),
            &["board"],
        )?;
        Settings::check(&document, &home)
    };
    let samples: Vec<String> = examples()
        .into_iter()
        .filter(|text| load(text).is_ok())
        .collect();
    mutator::text(400, &samples, |text| {
        vault::plain_secrets(text);
        let Err(error) = load(text).map_err(|error| error.to_string()) else {
            return true;
        };
        assert!(
            error.starts_with("config.toml") || error.starts_with("PINWARD_BOARD"),
            "{error}"
        );
        false
    });
}
