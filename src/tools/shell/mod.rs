//! `shell`: a command line in the sandbox.

mod allowlist;
#[cfg(test)]
mod fuzz;

use std::process::Stdio;
use std::time::Duration;

use super::family::text::{bytes_for, capped};
use super::family::{AddToolkit, ToolAccess, ToolEntry, ToolFamily, ToolResult, add_toolkit, flag};
use super::{Need, RequestContext, ToolError, required};
use crate::base::duration;
use crate::base::message::Arguments;
use crate::base::secrets::scrub;
use crate::base::text::{one_line, shorten};
use crate::config::{ConfigError, Home, Section};
use crate::policy::Role;
use crate::sandbox::{JobEnd, Sandbox, SandboxJob};

/// In bytes. It is kept this short because the owner is shown all of a command before approving it.
const LONGEST_COMMAND: usize = 16 * 1024;
/// The most output, in characters, that anyone but the owner is given.
const MEMBERS_OUTPUT: usize = 4096;

/// The tool of `[shell]`.
pub struct ShellTool {
    sandbox: Sandbox,
    /// The programs that a command may run. `None` allows any.
    allowed: Option<Vec<String>>,
    timeout: Duration,
    max_output: usize,
    has_network: bool,
}

pub const EQUIP: AddToolkit = add_toolkit::<ShellTool>;

impl ToolFamily for ShellTool {
    const KEYS: &[&str] = &["shell", "sandbox", "bots", "identity"];
    const TOOLS: &[ToolEntry<Self>] = &[ToolEntry {
        name: "shell",
        about: "Run an sh command in the workspace. It cannot switch devices, and nothing stays running after it.",
        parameters: &[
            ("command", "string", ""),
            (
                "scratch?",
                "boolean",
                "For experiments: run in the scratch folder; $WORKSPACE is then read-only",
            ),
        ],
        access: ToolAccess::Change,
        run: Self::run,
    }];

    fn read(root: &Section, home: &Home) -> Result<Self, ConfigError> {
        let keys = root.section("shell")?;
        keys.allow(&[
            "enabled",
            "allowed_commands",
            "timeout",
            "max_output",
            "network",
        ])?;
        let allowed = keys.list("allowed_commands")?;
        if let Some(odd) = allowed
            .iter()
            .find(|name| name.is_empty() || name.contains(char::is_whitespace))
        {
            return Err(keys.error(
                "allowed_commands",
                format!("{odd:?} is not one word; list programs, like \"ls\""),
            ));
        }
        let is_limited = keys.has("allowed_commands") && !allowed.contains(&"*");
        Ok(Self {
            sandbox: Sandbox::read(root, home)?,
            allowed: is_limited.then(|| allowed.into_iter().map(String::from).collect()),
            timeout: keys.duration("timeout")?.unwrap_or(Duration::from_secs(60)),
            max_output: keys.count("max_output", 100, 1_000_000)?.unwrap_or(16_384),
            has_network: keys.flag("network")?.unwrap_or(false),
        })
    }

    fn offers(&self, _: &ToolEntry<Self>) -> bool {
        self.sandbox.name().is_ok()
    }

    fn detail(&self, _: &ToolEntry<Self>) -> String {
        let network = if self.has_network { "" } else { " No network." };
        let allowed = self
            .allowed
            .as_ref()
            .map(|names| format!(" Only these programs: {}.", names.join(", ")));
        let modes = if !self.sandbox.allows_chmod() {
            " chmod does nothing, so use sh FILE."
        } else {
            ""
        };
        format!(
            " Time limit {}.{network}{modes}{}",
            duration::show(self.timeout),
            allowed.unwrap_or_default()
        )
    }
}

impl ShellTool {
    fn run(&self, arguments: &Arguments, context: &mut RequestContext) -> ToolResult {
        let command = required(arguments, "command")?;
        let in_scratch = flag(arguments, "scratch")?;
        if command.trim().is_empty() || command.len() > LONGEST_COMMAND {
            return Err(ToolError::Invalid(
                "the command is empty, or over 16 KiB; write a long one to a file".into(),
            ));
        }
        let brief = one_line(&shorten(&scrub(&command), 200));
        let refusal = |why: String| format!("`{brief}` was not run: {why}");
        let job = self
            .job(&command, in_scratch)
            .map_err(|why| context.refuse(refusal(why)))?;
        let place = if in_scratch {
            "scratch area"
        } else {
            "workspace"
        };
        let need = Need::system(format!("Running a command in the {place}")).showing(&command);
        // With the network, or with no sandbox, a command might reach something that switches a device.
        let can_actuate = self.has_network || self.sandbox.is_unconfined();
        context.permit(if can_actuate { need.steering() } else { need })?;

        let most = if context.sender.role == Role::Owner {
            self.max_output
        } else {
            self.max_output.min(MEMBERS_OUTPUT)
        };
        let finished = self.sandbox.run(
            job,
            Stdio::null(),
            self.timeout,
            bytes_for(most),
            &context.cancel,
        );
        let finished = finished.map_err(|why| context.refuse(refusal(why)))?;
        let output = capped(&(finished.errors + &finished.output), most, finished.is_cut);
        let summary = format!("Ran `{brief}`: {}", finished.ending);
        let summary = match finished.ending {
            JobEnd::Status(0) => context.did(summary),
            // What the sandbox stops shows only as a command that failed, so that is audited as a refusal.
            _ => context.failed(summary),
        };
        if output.trim().is_empty() {
            return Ok(format!("{summary}, with no output"));
        }
        Ok(format!(
            "{summary}\n{}",
            context.untrusted("a command's output", &output)
        ))
    }

    fn job(&self, command: &str, in_scratch: bool) -> Result<SandboxJob, String> {
        if command.contains(|c: char| c.is_control() && c != '\n' && c != '\t') {
            return Err(
                "it holds a NUL byte or another control character; write it as an escape".into(),
            );
        }
        self.sandbox
            .name()
            .map_err(|why| format!("the shell is off, since {why}"))?;
        if let Some(allowed) = &self.allowed {
            allowlist::check(command, allowed)?;
        }
        let workspace = self.sandbox.workspace()?;
        let scratch = self.sandbox.scratch()?;
        // One stream, so that errors stand where they happened.
        let mut job = SandboxJob::new("sh", &["-c", &format!("exec 2>&1; {command}")]);
        job.set("WORKSPACE", &workspace.to_string_lossy());
        for name in ["SCRATCH", "HOME", "TMPDIR"] {
            job.set(name, &scratch.to_string_lossy());
        }
        if in_scratch {
            job.folder = Some(scratch.clone());
            job.read.push(workspace);
        } else {
            job.folder = Some(workspace.clone());
            job.write.push(workspace);
        }
        job.write.push(scratch);
        job.is_lasting = !in_scratch;
        if self.has_network {
            job.ports = self.sandbox.ports();
        }
        Ok(job)
    }
}
