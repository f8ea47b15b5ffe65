//! `providers`, and the same checks for `doctor` and `onboard`.

use serde_json::Value as Json;

use super::ask;
use super::findings::{self, Findings, PATIENCE};
use crate::base::diagnosis::Diagnosis::Fault;
use crate::base::message::Outcome;
use crate::base::text::json_text;
use crate::commands::Command;
use crate::config::{Home, Section};
use crate::daemon::Failure;
use crate::daemon::settings::Settings;
use crate::messages::providers::ProviderMessages;
use crate::providers::{self, ProviderSettings};

/// Starts a check of each provider in the config, and returns whether the config has any.
pub(in crate::admin) fn check_providers(
    findings: &mut Findings,
    root: &Section,
    home: &Home,
    daemon: &Json,
) -> bool {
    let sections = root.sections("providers").unwrap_or_default();
    for (index, keys) in sections.iter().enumerate() {
        if let Ok(provider) = ProviderSettings::read(keys, index == 0, home) {
            check_provider(findings, provider, &daemon["providers"][index]);
        }
    }
    !sections.is_empty()
}

/// `running` is the daemon's status of the provider at the same index. It is ignored if the config has been edited
/// since, and that index now means another provider.
fn check_provider(findings: &mut Findings, provider: ProviderSettings, running: &Json) {
    let name = provider.name.clone();
    let url = json_text(&provider.describe()["url"]);
    let running = if running["name"] == name && running["url"] == url {
        running.clone()
    } else {
        Json::Null
    };
    let late = Fault(format!("{url} does not answer; check the network"));
    findings.start(
        &provider.id.clone(),
        late,
        Box::new(move || provider.check(&running, PATIENCE, &ProviderMessages)),
    );
}

/// `providers`: the configured providers in their order, each checked, and then the rest of the catalogue.
pub fn providers(home: &Home) -> Result<Outcome, Failure> {
    let configured = Settings::load(home)?.providers;
    let mut findings = Findings::default();
    let mut entries: Vec<Json> = configured.iter().map(ProviderSettings::describe).collect();
    let mut others = providers::catalogue();
    others.retain(|entry| {
        configured
            .iter()
            .all(|provider| provider.name != entry.name)
    });
    let daemon = ask(home, Command::Status).unwrap_or_default();
    for (index, provider) in configured.into_iter().enumerate() {
        check_provider(&mut findings, provider, &daemon["providers"][index]);
    }
    let checks = findings.finish();
    let mut text = findings::render(&checks);
    for other in &others {
        let note = match (other.missing_feature(), other.key_variable()) {
            (Some(feature), _) => format!(", in a build with the feature `{feature}`"),
            (None, Some(_)) if other.has_key() => ", and its key is set".into(),
            (None, Some(variable)) => format!(", with the key in {variable}"),
            (None, None) => String::new(),
        };
        let url = other.url.unwrap_or("a url that you give");
        text += &format!("· {:<11} not configured: {url}{note}\n", other.name);
        let mut entry = other.to_json();
        entry["configured"] = false.into();
        entry["healthy"] = Json::Null;
        entries.push(entry);
    }
    for (entry, check) in entries.iter_mut().zip(&checks) {
        entry["configured"] = true.into();
        entry["healthy"] = check.passed().into();
        entry["detail"] = check.detail.as_str().into();
        entry["remedy"] = check.remedy.as_deref().into();
    }
    Ok(Outcome::done(text.trim_end(), entries.into()))
}
