//! The words that a shell can offer when Tab is pressed. They come from the config alone, so no hardware is touched.

use crate::config::Home;
use crate::daemon::settings::Settings;
use crate::providers::gguf::MODELS;

/// The possible values of an argument. `kind` is the argument's name in `--help`, like `DEVICE`.
pub fn completions(kind: &str, home: &Home) -> Vec<String> {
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
