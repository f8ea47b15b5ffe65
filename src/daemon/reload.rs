//! Applying a changed config to the running daemon. What has not changed is left alone.

use std::sync::Arc;

use serde_json::json;

use super::Failure;
use super::host::Host;
use super::settings::{CONFIG, Settings, Source};
use crate::base::message::Outcome;
use crate::base::sync::lock;
use crate::config::ConfigError;
use crate::events::AlertCause;
use crate::messages::Words;
use crate::policy::audit;

/// A failure raises an alert too, since after a signal nobody waits for the answer.
pub fn run(host: &Arc<Host>) -> Outcome {
    match apply(host) {
        Ok(changed) => {
            let mut text = match changed.is_empty() {
                true => "The config is reloaded; nothing in it has changed.".into(),
                false => format!(
                    "The config is reloaded, with changes to: {}.",
                    changed.join(", ")
                ),
            };
            host.bus.notice(text.clone());
            let problems = host.agent.controls.rules.problems();
            let problems: Vec<String> = problems.iter().map(Words::words).collect();
            text.extend(problems.iter().map(|problem| format!("\nBut {problem}.")));
            audit::record(audit::Kind::Change, "reload", &text);
            let json = json!({"ok": true, "changed": changed, "problems": problems, "reply": text});
            Outcome::done(text, json)
        }
        Err(failure) => {
            let text = format!("{failure}. The old config is still running.");
            host.bus.alert(AlertCause::Config, text.clone());
            Outcome::failed(text)
        }
    }
}

/// The config as the file has it now.
pub fn read(host: &Host) -> Result<Settings, ConfigError> {
    let new = Settings::load(&host.home)?;
    if matches!(new.source, Source::BuiltIn) && !host.is_built_in() {
        return Err(ConfigError::new(
            host.home.file(CONFIG).display(),
            "is missing; put it back",
        ));
    }
    Ok(new)
}

fn apply(host: &Arc<Host>) -> Result<Vec<&'static str>, Failure> {
    let mut running = lock(&host.reloading);
    let new = read(host)?;
    let changed = new.changes_from(&running);
    let has_changed = |keys: &[&str]| keys.iter().any(|key| changed.contains(key));
    let (agent, controls) = (&host.agent, &host.agent.controls);
    // First, as it is the one step that can be refused. A board's own file may have changed with no key changing.
    if has_changed(&crate::hardware::Wiring::KEYS)
        || has_changed(&["location", "timezone"])
        || new
            .wiring
            .controllers
            .iter()
            .any(|controller| controller.board.name.ends_with(".toml"))
    {
        controls
            .gate
            .rewire(new.wiring, controls.rules.safety_rules_under(&new.rules))
            .map_err(Failure::Other)?;
        // A yes must not run on other wiring than was shown.
        controls.approvals.withdraw(None);
        new.source.save_pin_map(&host.home);
    }
    controls.history.set_zone(new.agent.zone.clone());
    agent.reconfigure(new.agent);
    agent.equip(new.toolkits, &changed);
    agent.start_toolkits();
    controls.reconfigure(new.autonomy);
    controls
        .otp
        .configure(Some(new.otp), host.home.file(super::OTP_FILE));
    crate::base::calendar::configure(new.scheduler.trust_clock, host.home.file(super::CLOCK_FILE));
    host.schedules.reconfigure(new.scheduler);
    controls.rules.reconfigure(new.rules);
    agent.providers.reroute(new.routing);
    if has_changed(&["memory", "node"]) {
        host.memory.reconfigure(new.memory);
    }
    if has_changed(&["providers"]) {
        agent.providers.reconfigure(new.providers);
    }
    if has_changed(&["providers", "devices"]) {
        agent.warm_up(host.closing.clone());
    }
    if has_changed(&["memory", "timezone"]) {
        agent.keep_nights();
    }
    host.rename(new.node, matches!(new.source, Source::BuiltIn));
    *running = new.document;
    host.run_channels(&new.channels, &|name| {
        // One of several accounts is named like `telegram.garden`.
        let section = name.split('.').next().unwrap_or(name);
        has_changed(&[section, "node"])
    })?;
    host.report_disabled(new.disabled);
    Ok(changed)
}
