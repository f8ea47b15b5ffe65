//! `self-upgrade`, and the owner's tool that sets it going.

mod release;
mod swap;

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use crate::base::message::{Arguments, Outcome, ToolSpec};
use crate::base::sync::spawn;
use crate::base::text::from_hex;
use crate::commands::Executor;
use crate::config::{ConfigError, Home, Section};
use crate::daemon::CONFIG;
use crate::net::download;
use crate::policy::{Role, Sender};
use crate::tools::{Need, RequestContext, Tool, ToolError, Toolkit};
use release::Release;
use swap::Swap;

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone)]
pub struct Upgrade {
    home: Home,
    source: String,
    key: Vec<u8>,
    patience: Duration,
    settle: Duration,
}

impl Upgrade {
    /// A `source` or a `key` stands in for the config's.
    pub fn read(
        root: &Section,
        home: &Home,
        source: Option<&str>,
        key: Option<&str>,
    ) -> Result<Self, ConfigError> {
        let keys = root.section("upgrade")?;
        keys.allow(&["url", "public_key", "timeout", "settle"])?;
        let fault = |is_flag: bool, flag: &str, name: &str, problem: &str| match is_flag
            || !root.has("upgrade")
        {
            true => ConfigError::new(format!("{flag}, or upgrade.{name} in the config"), problem),
            false => keys.error(name, problem),
        };
        let bad_source = |problem: &str| fault(source.is_some(), "--from", "url", problem);
        let place = source
            .or(keys.text("url")?)
            .ok_or_else(|| bad_source("must name the folder of a release"))?;
        let place = match place.contains("://") {
            true => download::parse_address(place)
                .map(|_| place.into())
                .map_err(|problem| bad_source(&problem))?,
            false if source.is_some() => place.into(),
            false => home.file(place).to_string_lossy().into(),
        };
        let bytes = key
            .or(keys.text("public_key")?)
            .and_then(|key| from_hex(key.trim()))
            .filter(|key| key.len() == 32);
        let bad_key = "must be the 64 hex digits that `scripts/sign-release key` prints";
        Ok(Self {
            home: home.clone(),
            source: place,
            key: bytes.ok_or_else(|| fault(key.is_some(), "--key", "public_key", bad_key))?,
            patience: keys.duration("timeout")?.unwrap_or(Duration::from_secs(60)),
            settle: keys.duration("settle")?.unwrap_or(Duration::from_secs(5)),
        })
    }

    fn perform(&self, only_check: bool) -> Result<Outcome, String> {
        let release = Release::find(&self.source, &self.key)?;
        let (version, is_newer) = (&release.version, release.is_newer());
        let text = if !is_newer {
            format!("Pinward {VERSION} stays: the release is {version}, and no newer.")
        } else if only_check {
            format!("Pinward {version} is signed and available; this is {VERSION}.")
        } else {
            let program = std::env::current_exe()
                .map_err(|error| format!("this program cannot be found: {error}"))?;
            let swap = Swap {
                home: &self.home,
                program,
                patience: self.patience,
                settle: self.settle,
            };
            format!(
                "Pinward {VERSION} is upgraded to {version}. {}.",
                swap.run(&release)?
            )
        };
        let upgraded = is_newer && !only_check;
        let json = json!({"ok": true, "current": VERSION, "latest": version, "newer": is_newer, "upgraded": upgraded, "reply": text});
        Ok(Outcome::done(text, json))
    }
}

/// The words are `check` or `upgrade`, the source and the key; the last two may be empty.
pub fn command(root: &Section, home: &Home, words: &[String]) -> Result<Outcome, ConfigError> {
    let word = |place: usize| {
        words
            .get(place)
            .map(String::as_str)
            .filter(|word| !word.is_empty())
    };
    let (only_check, config) = (word(0) == Some("check"), home.file(CONFIG));
    // Else whoever can write the service's config could have root run a program of theirs.
    let is_anothers = rustix::process::geteuid().is_root()
        && [home.folder(), &config]
            .iter()
            .any(|path| path.metadata().is_ok_and(|file| file.uid() != 0));
    if is_anothers && !only_check && word(2).is_none() {
        return Err(ConfigError::new(
            config.display(),
            "is not root's, so root trusts no key in it; pass --key KEY",
        ));
    }
    let outcome = Upgrade::read(root, home, word(1), word(2))?
        .perform(only_check)
        .unwrap_or_else(Outcome::failed);
    if !only_check && outcome.json["newer"] != false {
        super::audit_as_owner(&Outcome {
            text: format!("self-upgrade: {}", outcome.text),
            ..outcome.clone()
        });
    }
    Ok(outcome)
}

impl Toolkit for Upgrade {
    fn keys(&self) -> &'static [&'static str] {
        &["upgrade"]
    }

    fn tools(&self, executor: &Arc<Executor>) -> Vec<Arc<dyn Tool>> {
        vec![Arc::new(UpgradeTool(self.clone(), executor.clone()))]
    }
}

struct UpgradeTool(Upgrade, Arc<Executor>);

fn need() -> Need {
    Need::system("Upgrading Pinward, which restarts it and makes the outputs safe")
        .by(Role::Owner)
        .confirmed()
}

impl Tool for UpgradeTool {
    fn spec(&self) -> ToolSpec {
        let description = "Upgrade Pinward to the newest signed release. Only when the user asks.";
        ToolSpec::new("self_upgrade", description, json!({}), &[])
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        need().is_possible(&self.1, sender)
    }

    fn run(&self, _: &Arguments, context: &mut RequestContext) -> Result<String, ToolError> {
        context.permit(need())?;
        let found = self
            .0
            .perform(true)
            .map_err(|problem| context.refuse(format!("No upgrade: {problem}")))?;
        if found.json["newer"] != true {
            return Ok(found.text);
        }
        // systemd ends all that a service has started, so nothing would be left to roll back.
        if std::env::var_os("NOTIFY_SOCKET").is_some() {
            return Err(context.refuse(format!(
                "{} Under systemd, run `pinward self-upgrade` yourself",
                found.text
            )));
        }
        let started = std::env::current_exe().and_then(|program| {
            let mut command = Command::new(program);
            command
                .arg("--home")
                .arg(self.0.home.folder())
                .arg("self-upgrade")
                .process_group(0);
            command
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
        });
        let mut child = started
            .map_err(|error| context.refuse(format!("The upgrade could not start: {error}")))?;
        let _ = spawn("upgrade", move || drop(child.wait()));
        Ok(context.did(format!(
            "{} The upgrade has begun, and `pinward audit` will tell how it ended",
            found.text
        )))
    }
}
