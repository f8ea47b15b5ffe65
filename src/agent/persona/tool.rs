//! `identity`: the owner has the agent read, rewrite or restore its own persona files, and no others.

use std::fs;
use std::io::{self, ErrorKind};

use serde_json::json;

use super::{Personas, for_prompt, short};
use crate::base::files;
use crate::base::message::{Arguments, ToolSpec};
use crate::base::text::{quoted, suggest};
use crate::policy::{Activity, Role, Sender};
use crate::store::Profile;
use crate::tools::{Need, RequestContext, Tool, ToolError, required};

/// The tool `identity`.
pub struct Editor {
    pub personas: Personas,
    pub profile: Profile,
}

/// It writes a file, which readonly autonomy refuses. As it can be reverted, supervised autonomy does not ask.
fn need(text: String) -> Need {
    Need::send(text).by(Role::Owner).steering()
}

impl Tool for Editor {
    fn spec(&self) -> ToolSpec {
        let text = || json!({"type": "string"});
        let action = json!({"type": "string", "enum": ["read", "update", "revert"]});
        let properties = json!({"action": action, "file": text(), "text": text()});
        let description = "Your persona files, like SOUL.md. Update replaces the whole text.";
        ToolSpec::new("identity", description, properties, &["action"])
    }

    fn name(&self) -> String {
        "identity".into()
    }

    fn is_offered(&self, sender: &Sender) -> bool {
        sender.role == Role::Owner && sender.is_in_person()
    }

    fn run(
        &self,
        arguments: &Arguments,
        context: &mut RequestContext,
    ) -> Result<String, ToolError> {
        context.require_owner_in_person(Activity::EditPersona)?;
        let (action, file) = (
            required(arguments, "action")?,
            required(arguments, "file").unwrap_or_default(),
        );
        let own = self.personas.files(context.sender.bot());
        if action == "read" && file.is_empty() {
            let section = |name: &&str| format!("# {}\n{}", short(name), self.read(name));
            return Ok(own.iter().map(section).collect::<Vec<_>>().join("\n\n"));
        }
        let Some(name) = own
            .iter()
            .find(|name| **name == file || short(name).eq_ignore_ascii_case(&file))
        else {
            let known: Vec<&str> = own.iter().map(|name| short(name)).collect();
            return Err(ToolError::Invalid(format!(
                "{} is not a file of yours; {}",
                quoted(&file),
                suggest(&file, &known)
            )));
        };
        let done = match action.as_str() {
            "read" => return Ok(self.read(name)),
            "update" => {
                let text = required(arguments, "text")?;
                for_prompt(name, text.as_bytes())
                    .map_err(|problem| ToolError::Invalid(format!("{name}: {problem}")))?;
                context.permit(need(format!("Rewriting {name}")).showing(&text))?;
                self.update(name, text.as_bytes())
            }
            "revert" => {
                context.permit(need(format!("Reverting {name}")))?;
                self.revert(name)
            }
            other => {
                return Err(ToolError::Invalid(format!(
                    "{} is no action; use read, update or revert",
                    quoted(other)
                )));
            }
        };
        match done {
            Ok(text) => Ok(context.did(text)),
            Err(problem) => Err(context.refuse(format!("{name} was not changed: {problem}"))),
        }
    }
}

impl Editor {
    fn read(&self, name: &str) -> String {
        match self.personas.bytes(name) {
            Ok(Some(bytes)) if !bytes.trim_ascii().is_empty() => {
                String::from_utf8_lossy(&bytes).into()
            }
            Ok(_) => "(empty)".into(),
            Err(problem) => format!("({problem})"),
        }
    }

    /// `None` removes it.
    fn write(&self, name: &str, contents: Option<&[u8]>) -> Result<(), String> {
        // Through a link, so that the owner's own copy elsewhere stays the real one.
        let path = self.personas.home.file(name);
        let path = path.canonicalize().unwrap_or(path);
        let written: io::Result<()> = match contents {
            Some(contents) => path
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| files::replace(&path, contents)),
            None => fs::remove_file(&path).or_else(|error| {
                if error.kind() == ErrorKind::NotFound {
                    Ok(())
                } else {
                    Err(error)
                }
            }),
        };
        written.map_err(|error| format!("{error}; check that its folder is writable"))
    }

    fn update(&self, name: &str, contents: &[u8]) -> Result<String, String> {
        let old = self.personas.bytes(name)?;
        // A repeated call must not bury the version that a revert is to bring back.
        if old.as_deref() != Some(contents) {
            self.profile
                .keep_version(name, old.as_deref())
                .map_err(|error| error.to_string())?;
            self.write(name, Some(contents))?;
        }
        Ok(format!(
            "{name} is updated, from the next message on. Ask to revert it to undo that."
        ))
    }

    fn revert(&self, name: &str) -> Result<String, String> {
        let kept = self
            .profile
            .last_version(name)
            .map_err(|error| error.to_string())?;
        let (id, earlier) =
            kept.ok_or("no earlier version is kept; only an update by this tool keeps one")?;
        // It may have been edited by hand since.
        let mut names = (1..).map(|number| {
            format!(
                "{name}.reverted{}",
                if number == 1 {
                    String::new()
                } else {
                    format!("-{number}")
                }
            )
        });
        let aside = names
            .find(|name| !self.personas.home.file(name).exists())
            .unwrap_or_default();
        self.write(&aside, self.personas.bytes(name)?.as_deref())?;
        self.write(name, earlier.as_deref())?;
        // A fault has raised its own alert, and costs one revert that changes nothing.
        let _ = self.profile.drop_version(id);
        Ok(format!(
            "{name} is back as it was before its last update. What it held is in {aside}."
        ))
    }
}
