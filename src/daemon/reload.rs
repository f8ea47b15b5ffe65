//! Applying a changed config to the running daemon. What has not changed is left alone.

use serde_json::json;

use super::host::{Host, Identity};
use super::settings::{Settings, Source};
use super::{CLOCK_FILE, Failure, OTP_FILE};
use crate::base::calendar;
use crate::base::message::Outcome;
use crate::base::sync::lock;
use crate::events::AlertCause;
use crate::hardware::Wiring;
use crate::messages::Words;

pub const NO_DAEMON: &str =
    "the config is valid, but no daemon is running to reload it; start `pinward daemon`";

/// A failure raises an alert too, since after a signal nobody waits for the answer.
pub fn run(host: &Host) -> Result<Outcome, String> {
    let components = &host.components;
    let changed =
        apply(host).map_err(|failure| format!("{failure}. The old config is still running."));
    let changed =
        changed.inspect_err(|text| components.bus.alert(AlertCause::Config, text.clone()))?;
    let mut text = if changed.is_empty() {
        "The config is reloaded; nothing in it has changed.".into()
    } else {
        format!(
            "The config is reloaded, with changes to: {}.",
            changed.join(", ")
        )
    };
    components.bus.notice(text.clone());
    let problems: Vec<String> = components
        .rules
        .problems()
        .iter()
        .map(Words::words)
        .collect();
    text.extend(problems.iter().map(|problem| format!("\nBut {problem}.")));
    let json = json!({"ok": true, "changed": changed, "problems": problems, "reply": text});
    Ok(Outcome::done(text, json))
}

/// Returns the top-level keys that have changed.
pub fn apply(host: &Host) -> Result<Vec<&'static str>, Failure> {
    let mut running = lock(&host.running_config);
    let new = Settings::load_again(&host.home, host.identity().is_built_in)?;
    let mut changed = new.changes_from(&running);
    let has_changed = |keys: &[&str]| keys.iter().any(|key| changed.contains(key));
    let (agent, components) = (&host.agent, &host.components);
    // The wiring comes first, as it is the one step that can be refused. A board's own file may have changed with no key
    // changing.
    if has_changed(&Wiring::KEYS)
        || has_changed(&["location", "timezone"])
        || new
            .wiring
            .controllers
            .iter()
            .any(|controller| controller.board.name.ends_with(".toml"))
    {
        host.gate
            .rewire(new.wiring, components.rules.safety_rules_under(&new.rules))
            .map_err(Failure::Other)?;
        // A yes must not run on other wiring than was shown.
        components.approvals.withdraw(None);
        new.source.save_pin_map(&host.home);
    }
    components.history.set_zone(new.agent.zone.clone());
    components
        .policy
        .reconfigure(new.autonomy, new.agent.bots.clone());
    components
        .policy
        .otp
        .configure(Some(new.otp), host.home.file(OTP_FILE));
    components
        .approvals
        .set_timeout(new.autonomy.approval_timeout);
    agent.reconfigure(new.agent);
    agent.equip(new.toolkits, &changed);
    host.start_toolkits();
    calendar::configure(new.scheduler.trust_clock, host.home.file(CLOCK_FILE));
    host.scheduler.reconfigure(new.scheduler);
    let has_other_routines = host.routines.reconfigure(new.routines);
    components.rules.reconfigure(new.rules);
    host.providers.reroute(new.routing);
    if has_changed(&["memory", "node"]) {
        components.memory.reconfigure(new.memory);
    }
    if has_changed(&["providers"]) {
        host.providers.reconfigure(new.providers);
    }
    if has_changed(&["providers", "devices"]) {
        agent.warm_up(host.closing.clone());
    }
    if has_changed(&["memory", "timezone"]) {
        agent.start_nightly_summaries();
    }
    let is_built_in = matches!(new.source, Source::BuiltIn);
    host.set_identity(
        Identity {
            node: new.node,
            is_built_in,
        },
        new.mcp_role,
    );
    *running = new.document;
    host.run_channels(&new.channels, &|name| {
        // One of several accounts is named like `telegram.garden`.
        let section = name.split('.').next().unwrap_or(name);
        has_changed(&[section, "node"])
    })?;
    host.report_disabled(new.disabled);
    // A routine's folder can change with no key changing.
    if has_other_routines && !changed.contains(&"routines") && !changed.contains(&"devices") {
        changed.push("routines");
    }
    Ok(changed)
}
