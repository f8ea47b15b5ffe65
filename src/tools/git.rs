//! `git_status`, `git_diff`, `git_log`, `git_commit` and `git_push`, on one repository in the workspace.

use std::path::{Path, PathBuf};

use super::family::text::capped;
use super::family::{
    AddToolkit, Parameter, ToolAccess, ToolEntry, ToolFamily, ToolResult, add_toolkit, number,
    optional,
};
use super::{Need, RequestContext, ToolError, required};
use crate::base::cancel::Cancel;
use crate::base::message::Arguments;
use crate::base::text::{one_line, quoted, shorten};
use crate::config::{ConfigError, Home, Secret, Section};
use crate::net::address::Address;
use crate::sandbox::tree::ConfinedFolder;
use crate::sandbox::{Sandbox, SandboxJob};

const MOST_SHOWN: usize = 16_384;
/// Keys that name programs, and that no flag turns off.
const RUNNING_KEYS: [&str; 4] = ["filter.", "hook.", "trailer.", "gc.recentobjectshook"];
const CREDENTIALS: &str = "credential.helper=!f() { printf 'username=%s\\npassword=%s\\n' \"$PUSH_USER\" \"$PUSH_TOKEN\"; }; f";
const NO_REPOSITORY: &str = "there is no repository yet; the first commit makes it";
const PATH: Parameter = ("path?", "string", "Only this file or folder");

/// Where `git_push` sends commits.
enum GitRemote {
    Server(Address),
    Folder(PathBuf),
}

/// The tools of `[git]`.
pub struct GitTools {
    sandbox: Sandbox,
    /// The repository's path within the workspace.
    folder: String,
    name: String,
    email: String,
    remote: Option<GitRemote>,
    user: String,
    token: Option<Secret>,
}

pub const EQUIP: AddToolkit = add_toolkit::<GitTools>;

impl ToolFamily for GitTools {
    const KEYS: &[&str] = &["git", "sandbox", "bots", "identity"];
    const TOOLS: &[ToolEntry<Self>] = &[
        ToolEntry {
            name: "git_status",
            about: "The workspace's uncommitted files.",
            parameters: &[],
            access: ToolAccess::Read,
            run: |git, _, context| {
                git.show(
                    &["status", "--short", "--branch", "--ignore-submodules=all"],
                    None,
                    context,
                )
            },
        },
        ToolEntry {
            name: "git_diff",
            about: "Changes to tracked files since the last commit.",
            parameters: &[PATH],
            access: ToolAccess::Read,
            run: |git, arguments, context| {
                let words = [
                    "diff",
                    "--no-ext-diff",
                    "--no-textconv",
                    "--ignore-submodules=all",
                    "HEAD",
                ];
                git.show(&words, optional(arguments, "path"), context)
            },
        },
        ToolEntry {
            name: "git_log",
            about: "The latest commits.",
            parameters: &[("limit?", "integer", ""), PATH],
            access: ToolAccess::Read,
            run: |git, arguments, context| {
                let limit = format!("-{}", number(arguments, "limit")?.unwrap_or(20).min(200));
                git.show(
                    &["log", &limit, "--format=%h %as %an: %s"],
                    optional(arguments, "path"),
                    context,
                )
            },
        },
        ToolEntry {
            name: "git_commit",
            about: "Commit all changes in the workspace.",
            parameters: &[("message", "string", ""), PATH],
            access: ToolAccess::Change,
            run: Self::commit,
        },
        ToolEntry {
            name: "git_push",
            about: "Push the current branch to the owner's remote.",
            parameters: &[],
            access: ToolAccess::Change,
            run: Self::push,
        },
    ];

    fn read(root: &Section, home: &Home) -> Result<Self, ConfigError> {
        let keys = root.section("git")?;
        keys.allow(&[
            "enabled", "folder", "name", "email", "remote", "user", "token",
        ])?;
        let remote = keys.parsed("remote", |word| {
            if word.starts_with('/') {
                return Ok(GitRemote::Folder(word.into()));
            }
            Address::parse(word, &["https", "http"], "https://example.org/me/notes.git")
                .map(GitRemote::Server)
        })?;
        let token = keys.text("token")?.and_then(Secret::new);
        match &remote {
            Some(GitRemote::Server(server))
                if server.user.is_some() || server.password.is_some() =>
            {
                return Err(keys.error("remote", "holds a login; give it as user and token"));
            }
            Some(GitRemote::Server(server))
                if token.is_some() && server.scheme == "http" && !server.is_local() =>
            {
                return Err(keys.error("remote", "would send the token in the clear; use https://"));
            }
            _ => {}
        }
        let text = |key, default: &str| {
            Ok::<_, ConfigError>(keys.text(key)?.unwrap_or(default).to_string())
        };
        Ok(Self {
            sandbox: Sandbox::read(root, home)?,
            folder: text("folder", "")?,
            name: text("name", "Pinward")?,
            email: text("email", "pinward@localhost")?,
            user: text("user", "git")?,
            remote,
            token,
        })
    }

    fn offers(&self, tool: &ToolEntry<Self>) -> bool {
        (tool.name != "git_push" || self.remote.is_some()) && self.sandbox.name().is_ok()
    }
}

/// Refuses the call, and marks the turn as having seen untrusted content: git's errors, and ours about its config,
/// quote the repository or its server.
fn refuse_untrusted(why: String, context: &mut RequestContext) -> ToolError {
    context.distrust("an error of git");
    context.refuse(why)
}

fn is_repository(folder: &Path) -> bool {
    folder.join(".git").exists()
}

impl GitTools {
    /// The repository's real path, and `path` as a path within it.
    fn locate(&self, path: Option<String>) -> Result<(PathBuf, String), String> {
        self.sandbox
            .name()
            .map_err(|why| format!("git is off, since {why}"))?;
        let workspace = ConfinedFolder(self.sandbox.workspace()?);
        let repository = ConfinedFolder(workspace.0.join(workspace.resolve(&self.folder)?));
        if !repository.0.is_dir() {
            return Err(format!(
                "git.folder, {}, is not in the workspace; make it",
                quoted(&self.folder)
            ));
        }
        let path = Path::new(".").join(repository.resolve(&path.unwrap_or_default())?);
        Ok((repository.0, path.to_string_lossy().into()))
    }

    /// Runs git with no network and no token. The whole workspace is granted, since a command cannot swap that for a
    /// link.
    fn run(
        &self,
        repository: &Path,
        words: &[&str],
        writes: bool,
        cancel: &Cancel,
    ) -> Result<String, String> {
        let mut job = SandboxJob::git(words);
        job.set("GIT_DIR", &repository.join(".git").to_string_lossy());
        job.set("GIT_WORK_TREE", &repository.to_string_lossy());
        for role in ["AUTHOR", "COMMITTER"] {
            job.set(&format!("GIT_{role}_NAME"), &self.name);
            job.set(&format!("GIT_{role}_EMAIL"), &self.email);
        }
        let workspace = self.sandbox.workspace()?;
        if writes {
            job.write.push(workspace);
        } else {
            job.read.push(workspace);
        }
        job.folder = Some(repository.into());
        self.sandbox.git(job, cancel)
    }

    /// Refuses a repository whose own config would have git run a program.
    fn check_config(&self, repository: &Path, cancel: &Cancel) -> Result<(), String> {
        if !is_repository(repository) {
            return Err(NO_REPOSITORY.into());
        }
        let keys = self.run(
            repository,
            &["config", "--list", "--name-only"],
            false,
            cancel,
        )?;
        // The last key is always one from our own command line, so a list that lacks it was cut short.
        if !keys.trim_end().ends_with("init.defaultbranch") {
            return Err("the repository's config is too long to check; shorten .git/config".into());
        }
        match keys
            .lines()
            .find(|key| RUNNING_KEYS.iter().any(|start| key.starts_with(start)))
        {
            Some(key) => Err(format!(
                "the repository's config has {}, which runs a program; remove it",
                quoted(key)
            )),
            None => Ok(()),
        }
    }

    fn show(
        &self,
        words: &[&str],
        path: Option<String>,
        context: &mut RequestContext,
    ) -> ToolResult {
        let is_whole = path.is_none();
        let (repository, path) = self.locate(path).map_err(|why| context.refuse(why))?;
        context.permit(Need::read("Reading the repository"))?;
        if !is_repository(&repository) {
            return Err(context.refuse(NO_REPOSITORY));
        }
        let words = if is_whole {
            words.into()
        } else {
            [words, &["--", &path]].concat()
        };
        let cancel = context.cancel.clone();
        let shown = self
            .check_config(&repository, &cancel)
            .and_then(|()| self.run(&repository, &words, false, &cancel));
        Ok(match shown.map_err(|why| refuse_untrusted(why, context))? {
            text if text.trim().is_empty() => "There is nothing to show.".into(),
            text => context.untrusted("the repository", &capped(&text, MOST_SHOWN, false)),
        })
    }

    fn commit(&self, arguments: &Arguments, context: &mut RequestContext) -> ToolResult {
        let message = required(arguments, "message")?;
        if message.trim().is_empty() || message.len() > 4096 {
            return Err(ToolError::Invalid(
                "the message is empty, or over 4 KiB".into(),
            ));
        }
        let (repository, path) = self
            .locate(optional(arguments, "path"))
            .map_err(|why| context.refuse(why))?;
        context
            .permit(Need::system(format!("Committing the changes in {path}")).showing(&message))?;
        let cancel = context.cancel.clone();
        let run = |words: &[&str]| self.run(&repository, words, true, &cancel);
        let work = || {
            if !is_repository(&repository) {
                run(&["init", "--quiet", "--template="])?;
            }
            self.check_config(&repository, &cancel)?;
            run(&["add", "--all", "--", &path])?;
            if run(&["diff", "--cached", "--name-only", "--", &path])?.is_empty() {
                return Ok(None);
            }
            run(&["commit", "--quiet", "--message", &message, "--", &path])?;
            run(&["rev-parse", "--short", "HEAD"]).map(Some)
        };
        Ok(
            match work().map_err(|why: String| {
                refuse_untrusted(format!("Nothing was committed: {why}"), context)
            })? {
                Some(id) => context.did(format!(
                    "Committed {}: {}",
                    id.trim(),
                    one_line(&shorten(&message, 100))
                )),
                None => "There is nothing to commit.".into(),
            },
        )
    }

    fn push(&self, _: &Arguments, context: &mut RequestContext) -> ToolResult {
        let url = match &self.remote {
            Some(GitRemote::Server(server)) => server.to_string(),
            Some(GitRemote::Folder(folder)) => folder.to_string_lossy().into(),
            None => {
                return Err(
                    context.refuse("there is nowhere to push; set git.remote in the config")
                );
            }
        };
        let (repository, _) = self.locate(None).map_err(|why| context.refuse(why))?;
        context.permit(Need::system(format!("Pushing to {url}")))?;
        let pushed = self.send(&repository, &url, &context.cancel);
        let branch = pushed
            .map_err(|why| refuse_untrusted(format!("Nothing was pushed: {why}"), context))?;
        Ok(context.did(format!("Pushed {} to {url}", quoted(&branch))))
    }

    /// Pushes the current branch, and returns its name. It pushes from an empty repository of our own that borrows the
    /// objects, so that the workspace's config never meets the token.
    fn send(&self, repository: &Path, url: &str, cancel: &Cancel) -> Result<String, String> {
        self.check_config(repository, cancel)?;
        let branch = self
            .run(
                repository,
                &["symbolic-ref", "--short", "HEAD"],
                false,
                cancel,
            )?
            .trim()
            .to_string();
        let commit = self.run(
            repository,
            &["rev-parse", "--verify", "HEAD"],
            false,
            cancel,
        )?;
        let stage = self.sandbox.private_folder()?;
        let objects = format!("{}\n", repository.join(".git/objects").display());
        for (file, text) in [
            ("HEAD", "ref: refs/heads/main\n"),
            ("refs/.keep", ""),
            ("objects/info/alternates", &objects),
        ] {
            let written = ConfinedFolder(stage.0.clone()).write(Path::new(file), text.as_bytes());
            written.map_err(|error| format!("{error}; check the disk"))?;
        }
        let what = format!("{}:refs/heads/{branch}", commit.trim());
        let mut job = SandboxJob::git(&[
            "-c",
            CREDENTIALS,
            "-c",
            "http.followRedirects=false",
            "push",
            "-q",
            "--",
            url,
            &what,
        ]);
        job.set("GIT_DIR", &stage.0.to_string_lossy());
        job.set("PUSH_USER", &self.user);
        job.set("PUSH_TOKEN", self.token.as_ref().map_or("", Secret::expose));
        job.read = vec![self.sandbox.workspace()?, stage.0.clone()];
        match &self.remote {
            Some(GitRemote::Server(server)) => job.allow_remote(Some(server)),
            _ => {
                job.allow_remote(None);
                job.write.push(url.into());
            }
        }
        self.sandbox.git(job, cancel).map(|_| branch)
    }
}
