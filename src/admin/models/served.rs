//! `models`: what the providers say that they serve.

use serde_json::{Value as Json, json};

use crate::base::message::Outcome;
use crate::config::{ConfigError, Document, Home};
use crate::daemon::Failure;
use crate::daemon::settings::Settings;
use crate::messages::providers::ProviderMessages;
use crate::providers::{ProviderSettings, catalogue_entry};

/// A provider from the catalogue with its defaults, so that its models can be listed before it is in the config.
fn unconfigured(name: &str, home: &Home) -> Result<ProviderSettings, ConfigError> {
    let document = Document::from_json(
        "models",
        &json!({"provider": {"name": name, "model": "any"}}),
    );
    let mut provider = ProviderSettings::read(&document.root().section("provider")?, false, home)?;
    provider.models.clear();
    Ok(provider)
}

/// Lists the models of the provider `name`, or of all configured ones. One that fails does not hide the others.
pub fn served(home: &Home, name: Option<&str>) -> Result<Outcome, Failure> {
    let mut providers = Settings::load(home)?.providers;
    if let Some(name) = name {
        let is_id = providers
            .iter()
            .any(|provider| provider.id.eq_ignore_ascii_case(name));
        providers.retain(|provider| {
            if is_id {
                provider.id.eq_ignore_ascii_case(name)
            } else {
                catalogue_entry(name).is_some_and(|entry| entry.name == provider.name)
            }
        });
        if providers.is_empty() {
            providers.push(unconfigured(name, home)?);
        }
    }
    if providers.is_empty() {
        return Err(Failure::Other(
            "no provider is configured; name one, like `pinward models openrouter`".into(),
        ));
    }
    let mut lines: Vec<String> = Vec::new();
    let mut entries: Vec<Json> = Vec::new();
    let mut ok = true;
    for provider in &providers {
        let id = &provider.id;
        match provider.list_models(&ProviderMessages) {
            Ok(models) if models.is_empty() => lines.push(format!("{id} lists no model")),
            Ok(models) => {
                for model in models {
                    let configured = provider.models.contains(&model);
                    lines.push(format!(
                        "{id}/{model}{}",
                        if configured { "  (configured)" } else { "" }
                    ));
                    entries.push(json!({"provider": id, "id": model, "configured": configured}));
                }
            }
            Err(problem) => {
                ok = false;
                lines.push(format!("✗ {id} {problem}"));
                entries.push(json!({"provider": id, "error": problem}));
            }
        }
    }
    Ok(Outcome {
        ok,
        text: lines.join("\n"),
        json: entries.into(),
    })
}
