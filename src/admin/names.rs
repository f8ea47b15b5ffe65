//! The names that a shell can offer. They come from the config alone, so asking touches nothing.

use crate::config::Home;
use crate::daemon::settings::Settings;
use crate::providers::gguf::MODELS;

/// `kind` is what `--help` calls the value.
pub fn names(kind: &str, home: &Home) -> Vec<String> {
    match (kind, Settings::load(home).map(|settings| settings.wiring)) {
        ("DEVICE", Ok(wiring)) => wiring
            .devices
            .iter()
            .map(|device| device.id.clone())
            .collect(),
        ("PERIPHERAL", Ok(wiring)) => wiring
            .peripherals()
            .map(|(_, controller)| controller.name.clone())
            .collect(),
        ("VALUE", _) => vec!["on".into(), "off".into()],
        ("MODEL", _) => MODELS.iter().map(|model| model.name.into()).collect(),
        _ => Vec::new(),
    }
}
