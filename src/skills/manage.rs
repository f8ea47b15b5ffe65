//! What can be done with skills, for the commands and the tools alike. Each returns what to tell the person.

use std::net::SocketAddr;
use std::path::Path;

use super::skill::{self, MAIN, Skill, SkillFiles};
use super::{LARGEST_FILE, SkillLibrary};
use crate::base::cancel::Cancel;
use crate::base::text::{quoted, suggest};
use crate::net::address::Address;
use crate::net::allowed_hosts::{AddressScope, look_up, scope};
use crate::net::url::Url;
use crate::sandbox::SandboxJob;
use crate::sandbox::edit::replaced;
use crate::sandbox::tree::ConfinedFolder;

pub const ON_THIS_NETWORK: &str = "its server is on this network; use `pinward skill install`";
const EXAMPLE: &str = "https://example.org/me/frost.git";

/// An installed skill, as a list shows it.
pub struct ListedSkill {
    pub name: String,
    pub source: Option<String>,
    /// The skill without its files, or why it is not in use.
    pub audited: Result<Skill, String>,
}

/// Whether a source is a git URL, and not a folder.
pub fn is_url(source: &str) -> bool {
    source.contains("://") || source.starts_with("git@")
}

/// The server of a git URL, which may end in `#folder`.
pub fn server(source: &str, schemes: &[&str]) -> Result<Address, String> {
    let url = source.split('#').next().unwrap_or_default();
    let server =
        Address::parse(url, schemes, EXAMPLE).map_err(|why| format!("the source {why}"))?;
    if server.user.is_some() || server.password.is_some() {
        return Err("the URL holds a login, which would be stored; clone it yourself, and install the folder".into());
    }
    Ok(server)
}

/// The name for a skill that gives itself none: the last part of its source.
pub fn name_from_source(source: &str) -> &str {
    source
        .trim_end_matches(['/', '#'])
        .rsplit(['/', '#'])
        .next()
        .unwrap_or_default()
        .trim_end_matches(".git")
}

impl SkillLibrary {
    /// Reads a skill from a git URL, or from a folder's real path.
    pub fn fetch(&self, source: &str, cancel: &Cancel) -> Result<Skill, String> {
        self.fetch_with(source, &[], cancel)
    }

    /// Reads a skill from a URL that a model chose. git connects only to the addresses that were checked, and follows
    /// no redirect.
    pub fn fetch_public(&self, source: &str, cancel: &Cancel) -> Result<Skill, String> {
        let url = Url::parse(source)?;
        let addresses = look_up(&url)?;
        if addresses
            .iter()
            .any(|address| scope(address.ip()) != AddressScope::Public)
        {
            return Err(ON_THIS_NETWORK.into());
        }
        let spell = |address: &SocketAddr| {
            if address.is_ipv6() {
                format!("[{}]", address.ip())
            } else {
                address.ip().to_string()
            }
        };
        let addresses = addresses.iter().map(spell).collect::<Vec<_>>().join(",");
        let resolve = format!(
            "http.curloptResolve={}:{}:{addresses}",
            url.origin.host,
            url.port()
        );
        self.fetch_with(
            source,
            &["-c", &resolve, "-c", "http.followRedirects=false"],
            cancel,
        )
    }

    fn fetch_with(
        &self,
        source: &str,
        git_options: &[&str],
        cancel: &Cancel,
    ) -> Result<Skill, String> {
        if !is_url(source) {
            return Skill::new(skill::gather(
                &ConfinedFolder(source.into()),
                Path::new(""),
            )?);
        }
        let (url, folder) = source.split_once('#').unwrap_or((source, ""));
        let local = url.strip_prefix("file://");
        let server = local
            .is_none()
            .then(|| server(url, &["https", "http", "git"]))
            .transpose()?;
        self.sandbox
            .name()
            .map_err(|why| format!("clone it yourself and install the folder, since {why}"))?;
        let stage = self.sandbox.private_folder()?;
        let mut job = SandboxJob::git(
            &[
                git_options,
                &["clone", "-q", "--depth=1", "--template=", "--", url, "."],
            ]
            .concat(),
        );
        job.allow_remote(server.as_ref());
        job.read.extend(local.map(Into::into));
        job.write = vec![stage.0.clone()];
        job.folder = Some(stage.0.clone());
        self.sandbox.git(job, cancel)?;
        let clone = ConfinedFolder(stage.0.clone());
        let folder = clone
            .resolve(folder)
            .map_err(|_| format!("{} is not a folder of the repository", quoted(folder)))?;
        Skill::new(skill::gather(&clone, &folder)?)
    }

    /// Stores a new skill, under its own name or else `fallback`. With no `source`, it is never synced.
    pub fn install(
        &self,
        skill: &Skill,
        fallback: &str,
        source: Option<&str>,
    ) -> Result<String, String> {
        let name = skill
            .title
            .as_deref()
            .unwrap_or(fallback)
            .trim()
            .replace([' ', '.'], "-");
        skill::check_name(&name)?;
        let _lock = self.installed.lock()?;
        if self.installed.has(&name) {
            return Err(format!(
                "{name} is already installed; update it with `pinward skill sync`, or remove it first"
            ));
        }
        self.installed.put(&name, skill, source)?;
        Ok(format!("Skill {name} is installed: {}", skill.summary))
    }

    /// Fetches one skill again, or all that have a source. An error tells of those that went well too.
    pub fn sync(&self, only: Option<&str>, cancel: &Cancel) -> Result<String, String> {
        if let Some(name) = only {
            self.installed.require(name)?;
        }
        let mut lines = Vec::new();
        let mut is_fine = true;
        for name in self
            .installed
            .names()
            .iter()
            .filter(|name| only.is_none_or(|only| only == *name))
        {
            let outcome = self.sync_one(name, cancel);
            is_fine &= outcome.is_ok();
            lines.push(format!(
                "{name}: {}",
                outcome.map_or_else(|why| format!("left as it is: {why}"), String::from)
            ));
        }
        let text = if lines.is_empty() {
            "No skill is installed.".into()
        } else {
            lines.join("\n")
        };
        if is_fine { Ok(text) } else { Err(text) }
    }

    fn sync_one(&self, name: &str, cancel: &Cancel) -> Result<&'static str, String> {
        let Some(origin) = self.installed.origin(name) else {
            return Ok("has no source");
        };
        let new = self.fetch(&origin.source, cancel)?;
        let _lock = self.installed.lock()?;
        if new.digest() == origin.digest {
            return Ok("up to date");
        }
        if !self
            .installed
            .load(name)
            .is_ok_and(|old| old.digest() == origin.digest)
        {
            return Err(
                "it was changed here too; to drop those changes, remove it and install it again"
                    .into(),
            );
        }
        self.installed
            .put(name, &new, Some(&origin.source))
            .map(|()| "updated")
    }

    /// The skill as it would be with this file.
    pub fn draft(&self, name: &str, file: &str, text: &str) -> Result<Skill, String> {
        skill::check_name(name)?;
        let mut files = if self.installed.has(name) {
            self.installed.texts(name)?
        } else {
            SkillFiles::new()
        };
        files.insert(file.into(), text.into());
        Skill::new(files)
    }

    pub fn write(&self, name: &str, file: &str, text: &str) -> Result<String, String> {
        let _lock = self.installed.lock()?;
        let skill = self.draft(name, file, text)?;
        if self.installed.has(name) {
            self.installed.put_file(name, file, text)?;
        } else {
            self.installed.put(name, &skill, None)?;
        }
        Ok(format!("Skill {name}: {file} is written"))
    }

    /// The file's new text. It need not pass the audit now, so that a patch can mend it.
    pub fn patched(&self, name: &str, file: &str, old: &str, new: &str) -> Result<String, String> {
        replaced(
            pick(&self.installed.texts(name)?, file)?,
            old,
            new,
            false,
            LARGEST_FILE,
        )
    }

    /// One file's text, and the names of the others.
    pub fn text(&self, name: &str, file: &str) -> Result<(String, Vec<String>), String> {
        let files = self.installed.load(name)?.files;
        Ok((
            pick(&files, file)?.into(),
            files
                .into_keys()
                .filter(|other| other != file && other != MAIN)
                .collect(),
        ))
    }

    /// Every installed skill, each audited anew.
    pub fn list(&self) -> Vec<ListedSkill> {
        let describe = |name: String| ListedSkill {
            source: self.installed.origin(&name).map(|origin| origin.source),
            audited: self.installed.load(&name).map(|skill| Skill {
                files: SkillFiles::new(),
                ..skill
            }),
            name,
        };
        self.installed.names().into_iter().map(describe).collect()
    }
}

fn pick<'a>(files: &'a SkillFiles, file: &str) -> Result<&'a str, String> {
    let names: Vec<&str> = files.keys().map(String::as_str).collect();
    files
        .get(file)
        .map(String::as_str)
        .ok_or_else(|| format!("it has no {}; {}", quoted(file), suggest(file, &names)))
}

/// One line for each skill.
pub fn render(skills: &[ListedSkill]) -> String {
    let line = |ListedSkill { name, audited, .. }: &ListedSkill| match audited {
        Ok(skill) => format!("{name}: {}", skill.summary),
        Err(problem) => format!("{name}: not in use: {problem}"),
    };
    if skills.is_empty() {
        "No skill is installed.".into()
    } else {
        skills.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}
