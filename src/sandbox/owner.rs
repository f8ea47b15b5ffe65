//! What the owner can ask: `sandbox status`, `sandbox reset`, and `doctor`'s line.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value as Json, json};

use super::folders::remove_tree;
use super::grants::WORKSPACE;
use super::{AUTOMATIC, Runtime, Sandbox, confine, docker};
use crate::base::diagnosis::{Diagnosis, SlowCheck};
use crate::base::message::Outcome;
use crate::config::{ConfigError, Home, Section};
use crate::policy::audit::Kind;
use crate::policy::{Role, Sender};

/// The sections whose tools start programs.
const USERS: [&str; 4] = ["sandbox", "shell", "git", "mcp_servers"];

/// `pinward sandbox`, given its verb.
pub fn command(root: &Section, home: &Home, words: &[String]) -> Result<Outcome, ConfigError> {
    let sandbox = Sandbox::read(root, home)?;
    Ok(if words.first().is_some_and(|verb| verb == "reset") {
        audited(sandbox.reset())
    } else {
        sandbox.status()
    })
}

/// The answer to a change that was asked for at the terminal, which also goes to the audit log.
pub fn audited(change: Result<String, String>) -> Outcome {
    let outcome = change.map_or_else(Outcome::failed, |text| {
        Outcome::done(&text, json!({"ok": true, "reply": text}))
    });
    let kind = if outcome.ok {
        Kind::Change
    } else {
        Kind::Refusal
    };
    Sender::new("terminal", None, Role::Owner).audit(kind, &outcome.text);
    outcome
}

/// For `doctor`: the check that a sandbox works, if the config has a tool that needs one.
pub fn check(root: &Section, home: &Home) -> Option<SlowCheck> {
    let sandbox = Sandbox::read(root, home)
        .ok()
        .filter(|_| USERS.iter().any(|key| root.has(key)))?;
    Some(Box::new(move || sandbox.verdict()))
}

impl Sandbox {
    /// Empties the scratch area, and removes Docker's lasting container. The workspace stays.
    fn reset(&self) -> Result<String, String> {
        let scratch = self.scratch()?;
        if self.is_docker() {
            docker::remove_lasting(self)?;
        }
        // The folder itself stays, as it may be a mount point or the end of a link. A command may have locked it.
        let _ = fs::set_permissions(&scratch, fs::Permissions::from_mode(0o700));
        let emptied = fs::read_dir(&scratch)
            .and_then(|mut entries| entries.try_for_each(|entry| remove_tree(&entry?.path())));
        emptied.map_err(|error| {
            format!(
                "{} cannot be emptied: {error}; do it by hand",
                scratch.display()
            )
        })?;
        Ok(format!(
            "The scratch area is empty{}.",
            if self.is_docker() {
                ", and the container is removed"
            } else {
                ""
            }
        ))
    }

    fn verdict(&self) -> Diagnosis {
        // A workspace that does not exist yet is not checked, since that would make it.
        let workspace = self
            .home
            .file(WORKSPACE)
            .symlink_metadata()
            .map_or(Ok(()), |_| self.workspace().map(drop));
        match workspace.and(self.name()) {
            Err(fault) => Diagnosis::Fault(fault),
            Ok("none") => Diagnosis::Warning(
                "none, so commands can reach the devices and the keys; remove sandbox.runtime = \"none\"".into(),
            ),
            Ok(name) if !self.is_docker() && confine::can_limit_ports() => Diagnosis::Fine(format!("{name} works")),
            Ok(name) => Diagnosis::Fine(format!("{name} works, but a job with the network is not held to sandbox.ports")),
        }
    }

    fn status(&self) -> Outcome {
        let mut text = String::new();
        let mut tried = Vec::<Json>::new();
        for runtime in AUTOMATIC
            .into_iter()
            .chain(self.is_docker().then_some(&docker::Docker as &dyn Runtime))
        {
            let name = runtime.name();
            let fault = self.probe(runtime).err();
            text += &fault.as_ref().map_or_else(
                || format!("✓ {name}\n"),
                |fault| format!("✗ {name}: {fault}\n"),
            );
            tried.push(json!({"name": name, "works": fault.is_none(), "problem": fault}));
        }
        let used = self.name().ok();
        let (Diagnosis::Fine(detail) | Diagnosis::Warning(detail) | Diagnosis::Fault(detail)) =
            self.verdict();
        let json =
            json!({"ok": used.is_some(), "runtime": used, "detail": detail, "runtimes": tried});
        Outcome {
            ok: used.is_some(),
            text: format!("{text}In use: {detail}"),
            json,
        }
    }
}
