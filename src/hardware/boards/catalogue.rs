//! Finding a board: by name, by a user's file, or from the device tree.

use std::fs;
use std::path::Path;

use super::Board;
use crate::base::text::{quoted, suggest};
use crate::config::{ConfigError, Document, Home};

macro_rules! built_in {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../../boards/", $name, ".toml")))),*] };
}

const BUILT_IN: &[(&str, &str)] = built_in! {
    "raspberry-pi-zero" "raspberry-pi-zero-2w" "raspberry-pi-3" "raspberry-pi-4" "raspberry-pi-5" "orange-pi-zero-3"
    "luckfox-pico" "milk-v-duo" "beaglebone-black" "linux" "arduino-uno" "arduino-nano" "arduino-mega" "esp32" "pico"
};

impl Board {
    /// The built-in boards.
    pub fn names() -> Vec<&'static str> {
        BUILT_IN.iter().map(|(name, _)| *name).collect()
    }

    /// A built-in board, or a `.toml` file, whose path starts from the home folder.
    pub fn named(name: &str, home: &Home) -> Result<Self, String> {
        if !name.ends_with(".toml") {
            return Self::built_in(name);
        }
        let path = home.file(name);
        let document = Document::load(&path).map_err(|error| error.to_string())?;
        let document = document
            .ok_or_else(|| format!("there is no file {}; check the path", path.display()))?;
        Self::read(name, &document.root()).map_err(|error| error.to_string())
    }

    /// The board that the device tree under `root` describes, else generic Linux.
    pub fn detect(root: &Path) -> Self {
        let strings =
            |file| fs::read_to_string(root.join("sys/firmware/devicetree/base").join(file));
        let (compatible, model) = (
            strings("compatible").unwrap_or_default(),
            strings("model").unwrap_or_default(),
        );
        // Only the first entry names the board. A relative lists others after it, and may have another header.
        let [compatible, model] =
            [&compatible, &model].map(|list| list.split('\0').next().unwrap_or_default());
        let mentions = |text: &str| {
            [compatible, model]
                .iter()
                .any(|word| !word.is_empty() && text.contains(word))
        };
        BUILT_IN
            .iter()
            .filter(|(_, text)| mentions(text))
            .filter_map(|(name, _)| Self::built_in(name).ok())
            .find(|board| {
                board.compatible.iter().any(|own| own == compatible)
                    || board.model.as_deref() == Some(model)
            })
            .unwrap_or_else(|| Self::built_in("linux").unwrap_or_default())
    }

    pub(super) fn built_in(name: &str) -> Result<Self, String> {
        let (name, text) = BUILT_IN
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                format!(
                    "{} is not a built-in board or a .toml file; {}",
                    quoted(name),
                    suggest(name, &Self::names())
                )
            })?;
        let read = |document: Document| Self::read(name, &document.root());
        Document::parse(name, text)
            .and_then(read)
            .map_err(|error: ConfigError| error.to_string())
    }
}
