//! The gateway's side of the application: its commands, and the API that it serves.

mod api;
mod devices;
mod metrics;
mod records;

use std::net::TcpListener;

use serde_json::{Value as Json, json};

use super::access::{Access, deliver};
use super::command::owner;
use super::host::Host;
use super::registry::Extras;
use super::settings::{COMMAND_LINE, Settings};
use super::{Command, Failure, GatewayCommand, LAUNCHER};
use crate::base::diagnosis::Diagnosis;
use crate::base::message::Outcome;
use crate::base::text::{counted, json_text, quoted, suggest};
use crate::channels::gateway::{Gateway, GatewaySettings, Keys, Token, invitation};
use crate::config::{ConfigError, Home, Section};
use crate::events::Bus;
use crate::policy::{Role, Sender, audit};

const VARIABLES: &str = "PINWARD_GATEWAY__";
const NOT_RUNNING: &str =
    "the gateway is not running; start `pinward gateway`, or add [gateway] to the daemon's config";

fn settings(root: &Section, home: &Home) -> Result<Option<GatewaySettings>, ConfigError> {
    GatewaySettings::read(&root.section("gateway")?, home)
}

pub fn read(root: &Section, home: &Home, extras: &mut Extras) -> Result<(), ConfigError> {
    if let Some(settings) = settings(root, home)? {
        extras.channels.push(Box::new(Gateway {
            settings,
            api: api::ROUTES,
            launcher: LAUNCHER,
        }));
    }
    Ok(())
}

/// `pinward gateway`: the daemon, with the gateway on whatever the config says.
pub fn serve(home: &Home, host: Option<String>, port: Option<String>) -> Result<(), Failure> {
    let flags = [
        ("ENABLED", Some("true".into())),
        ("HOST", host),
        ("PORT", port),
    ];
    let variables = flags
        .into_iter()
        .filter_map(|(key, value)| Some((format!("{VARIABLES}{key}"), value?)));
    let variables = COMMAND_LINE.get_or_init(|| variables.collect());
    let settings = settings(&Settings::document(home)?.0.root(), home)
        .map_err(|error| blame_flag(error, variables))?;
    // The daemon would go on without it. If one is running, it will say so itself.
    if let Some(settings) = settings
        && matches!(deliver(home, &Command::Status, &drop)?, Access::Lock(_))
    {
        TcpListener::bind(settings.address)
            .map_err(|error| Failure::Other(settings.explain(&error)))?;
    }
    super::run_daemon(home)
}

/// A flag reaches the config as a variable, which its user never set.
fn blame_flag(error: ConfigError, flags: &[(String, String)]) -> ConfigError {
    let text = error.to_string();
    match text
        .split_once(": ")
        .filter(|(origin, _)| flags.iter().any(|(name, _)| name == origin))
    {
        Some((name, message)) => {
            ConfigError::new(name.replace(VARIABLES, "--").to_lowercase(), message)
        }
        None => error,
    }
}

/// With no `host`, the caller holds the home's lock.
pub fn run(command: &GatewayCommand, home: &Home, host: Option<&Host>) -> Outcome {
    let outcome = match command {
        GatewayCommand::Pair(role) => pair(role.as_deref(), home, host),
        GatewayCommand::Tokens => Ok(tokens(home)),
        GatewayCommand::Revoke(id) => revoke(id, &owner(None), home, host.map(|host| &host.bus)),
    };
    outcome.unwrap_or_else(Outcome::failed)
}

fn pair(role: Option<&str>, home: &Home, host: Option<&Host>) -> Result<Outcome, String> {
    let find = |word: &str| {
        let role = Role::NAMES
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(word))
            .map(|(_, role)| *role);
        role.ok_or_else(|| {
            format!(
                "{} is not a role; {}",
                quoted(word),
                suggest(word, &Role::NAMES.map(|it| it.0))
            )
        })
    };
    let (role, status) = (
        role.map(find).transpose()?,
        super::status::of(host.ok_or(NOT_RUNNING)?).json,
    );
    let gateway = &status["gateway"];
    let url = gateway["tunnel"]["url"]
        .as_str()
        .or(gateway["url"].as_str());
    let url = url.ok_or(gateway["problem"].as_str().unwrap_or(NOT_RUNNING))?;
    let code = Keys::of(home).invite(role)?;
    Ok(Outcome::done(
        format!("{}\nEnter it at {url}", invitation(&code)),
        json!({"ok": true, "code": code, "url": url}),
    ))
}

fn tokens(home: &Home) -> Outcome {
    let tokens: Vec<Json> = Keys::of(home).tokens().iter().map(Token::to_json).collect();
    let line = |token: &Json| {
        let [id, role, name] = ["id", "role", "name"].map(|key| json_text(&token[key]));
        format!("{id}  {role:6}  {name}").trim_end().to_string()
    };
    let text = match tokens.is_empty() {
        true => "Nothing is paired. `pinward gateway pair` makes a code.".into(),
        false => tokens.iter().map(line).collect::<Vec<_>>().join("\n"),
    };
    Outcome::done(text, tokens.into())
}

fn revoke(id: &str, sender: &Sender, home: &Home, bus: Option<&Bus>) -> Result<Outcome, String> {
    let revoked = Keys::of(home).revoke(id)?;
    let text = format!(
        "Revoked {} of the gateway. {}",
        counted(revoked.len(), "token"),
        revoked.join(" ")
    );
    sender.audit(audit::Kind::Change, text.trim_end());
    // Any news makes a stream look at its token, so this also ends theirs.
    bus.inspect(|bus| bus.notice(text.trim_end().into()));
    Ok(Outcome::done(
        text.trim_end(),
        json!({"ok": true, "revoked": revoked}),
    ))
}

/// For `doctor`. `running` is the daemon's word on its gateway; its problems are reported with the daemon's.
pub fn check(root: &Section, home: &Home, running: &Json) -> Option<Diagnosis> {
    if !running.is_null() {
        return running["url"]
            .as_str()
            .map(|url| Diagnosis::Fine(format!("listening on {url}")));
    }
    let settings = settings(root, home)
        .ok()
        .filter(|_| root.has("gateway"))??;
    Some(settings.check(home))
}
