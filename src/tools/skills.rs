//! The tools for skills. Until a model reads a skill, it is told only its name and summary.

use std::sync::Mutex;
use std::time::SystemTime;

use crate::skills::SkillLibrary;
use crate::skills::manage::{self, is_url, name_from_source, render};

use crate::skills::skill::{self, MAIN, Skill};

use super::family::text::difference;
use super::family::{
    AddToolkit, Parameter, ToolAccess, ToolEntry, ToolFamily, ToolResult, add_toolkit, optional,
};
use super::{Need, RequestContext, ToolError, required};
use crate::base::message::Arguments;
use crate::base::sync::lock;
use crate::base::text::quoted;
use crate::config::{ConfigError, Home, Section};
use crate::policy::Role;

use crate::sandbox::tree::ConfinedFolder;

/// In bytes. Skills beyond it are found with `skill_list`.
const MOST_ANNOUNCED: usize = 6000;
const NAME: Parameter = ("name", "string", "");
const FILE: Parameter = ("file?", "string", "If not SKILL.md");

/// The `skill_` tools.
pub struct SkillTools {
    library: SkillLibrary,
    /// With `[skills]` in the config, the owner's model may change them too.
    is_managed: bool,
    /// The names and summaries, and when the skills had last changed as they were read.
    announced: Mutex<(Option<SystemTime>, String)>,
}

pub const EQUIP: AddToolkit = add_toolkit::<SkillTools>;

impl ToolFamily for SkillTools {
    const KEYS: &[&str] = &["skills", "sandbox", "bots", "identity"];
    const TOOLS: &[ToolEntry<Self>] = &[
        ToolEntry {
            name: "skill_read",
            about: "Read a skill's instructions before a task that it covers. The skills:",
            parameters: &[NAME, FILE],
            access: ToolAccess::Read,
            run: |skills, arguments, _| {
                let (text, others) = skills
                    .library
                    .text(&required(arguments, "name")?, &file(arguments))
                    .map_err(ToolError::Invalid)?;
                Ok(format!(
                    "{text}\n{}{}",
                    if others.is_empty() {
                        ""
                    } else {
                        "Other files: "
                    },
                    others.join(", ")
                ))
            },
        },
        ToolEntry {
            name: "skill_list",
            about: "List all skills.",
            parameters: &[],
            access: ToolAccess::Read,
            run: |skills, _, context| Ok(skills.listing(context)),
        },
        ToolEntry {
            name: "skill_write",
            about: "Create a skill, or replace one of its files. Its first paragraph is its summary.",
            parameters: &[NAME, ("content", "string", ""), FILE],
            access: ToolAccess::OwnerChange,
            run: |skills, arguments, context| {
                let text = required(arguments, "content")?;
                skills.change(arguments, &text, &text, context)
            },
        },
        ToolEntry {
            name: "skill_patch",
            about: "Replace exact text that occurs once in a skill.",
            parameters: &[
                NAME,
                ("old_string", "string", ""),
                ("new_string", "string", ""),
                FILE,
            ],
            access: ToolAccess::OwnerChange,
            run: |skills, arguments, context| {
                let old = required(arguments, "old_string")?;
                let new = required(arguments, "new_string")?;
                let text = skills.library.patched(
                    &required(arguments, "name")?,
                    &file(arguments),
                    &old,
                    &new,
                );
                skills.change(
                    arguments,
                    &text.map_err(ToolError::Invalid)?,
                    &difference(&old, &new),
                    context,
                )
            },
        },
        ToolEntry {
            name: "skill_install",
            about: "Install a skill.",
            parameters: &[(
                "source",
                "string",
                "An https git URL, or a folder in the workspace",
            )],
            access: ToolAccess::OwnerChange,
            run: Self::install_for_model,
        },
        ToolEntry {
            name: "skill_remove",
            about: "Delete a skill.",
            parameters: &[NAME],
            access: ToolAccess::OwnerChange,
            run: |skills, arguments, context| {
                let name = required(arguments, "name")?;
                skills
                    .library
                    .installed
                    .require(&name)
                    .map_err(ToolError::Invalid)?;
                context.permit(steering(format!("Removing the skill {name}")))?;
                conclude(skills.library.installed.remove(&name), context)
            },
        },
        ToolEntry {
            name: "skill_sync",
            about: "Update skills from their sources.",
            parameters: &[("name?", "string", "")],
            access: ToolAccess::OwnerChange,
            run: |skills, arguments, context| {
                let name = optional(arguments, "name");
                context.permit(steering(format!(
                    "Updating {}",
                    name.as_deref().map_or("all skills".into(), quoted)
                )))?;
                conclude_fetch(
                    skills.library.sync(name.as_deref(), &context.cancel),
                    context,
                )
            },
        },
        ToolEntry {
            name: "skill_reload",
            about: "Read the skills again after a change by hand.",
            parameters: &[],
            access: ToolAccess::OwnerChange,
            run: |skills, _, context| {
                skills.library.installed.touch();
                Ok(skills.listing(context))
            },
        },
    ];

    fn read(root: &Section, home: &Home) -> Result<Self, ConfigError> {
        Ok(Self {
            library: SkillLibrary::read(root, home)?,
            is_managed: root.has("skills"),
            announced: Mutex::default(),
        })
    }

    fn is_configured(&self, tool: &ToolEntry<Self>) -> bool {
        self.is_managed || tool.access == ToolAccess::Read
    }

    fn offers(&self, tool: &ToolEntry<Self>) -> bool {
        match tool.name {
            "skill_read" => !self.announcement().is_empty(),
            "skill_list" => self.is_managed || self.announcement().len() > MOST_ANNOUNCED,
            _ => true,
        }
    }

    fn detail(&self, tool: &ToolEntry<Self>) -> String {
        if tool.name == "skill_read" {
            self.announcement()
        } else {
            String::new()
        }
    }
}

fn file(arguments: &Arguments) -> String {
    optional(arguments, "file").unwrap_or_else(|| MAIN.into())
}

/// What a change to a skill needs. A skill is in every later prompt, as a persona is, so only the owner may change one.
fn steering(text: String) -> Need {
    Need::system(text).by(Role::Owner).steering()
}

/// Writes the receipt for a change, or for its refusal.
fn conclude(outcome: Result<String, String>, context: &mut RequestContext) -> ToolResult {
    outcome
        .map_err(|why| context.refuse(why))
        .map(|text| context.did(text))
}

/// As [`conclude`], where an error quotes a stranger's files or server.
fn conclude_fetch(outcome: Result<String, String>, context: &mut RequestContext) -> ToolResult {
    if outcome.is_err() {
        context.distrust("a skill that was refused");
    }
    conclude(outcome, context)
}

impl SkillTools {
    fn announcement(&self) -> String {
        let mut announced = lock(&self.announced);
        let changed_at = self.library.installed.changed_at();
        if announced.0 != changed_at {
            let mut text = String::new();
            for name in self.library.installed.names() {
                match self.library.installed.load(&name) {
                    Ok(_) if text.len() > MOST_ANNOUNCED => break,
                    Ok(skill) => text += &format!("\n{name}: {}", skill.summary),
                    Err(why) => log::warn!("the skill {} is not in use: {why}", quoted(&name)),
                }
            }
            *announced = (changed_at, text);
        }
        announced.1.clone()
    }

    /// All skills, one a line. The list is marked as untrusted if a skill fails the audit, since the finding quotes
    /// that skill.
    fn listing(&self, context: &mut RequestContext) -> String {
        let skills = self.library.list();
        let is_clean = skills.iter().all(|skill| skill.audited.is_ok());
        if is_clean {
            render(&skills)
        } else {
            context.untrusted("a skill that fails the audit", &render(&skills))
        }
    }

    fn change(
        &self,
        arguments: &Arguments,
        text: &str,
        shown: &str,
        context: &mut RequestContext,
    ) -> ToolResult {
        let name = required(arguments, "name")?;
        let file = file(arguments);
        self.library
            .draft(&name, &file, text)
            .map_err(|why| context.refuse(format!("The skill was not written: {why}")))?;
        context.permit(steering(format!("Writing {file} of the skill {name}")).showing(shown))?;
        conclude(self.library.write(&name, &file, text), context)
    }

    /// Installs a skill. It always asks for a yes, because what it installs was written by a stranger or by a command.
    fn install_for_model(&self, arguments: &Arguments, context: &mut RequestContext) -> ToolResult {
        let source = required(arguments, "source")?;
        let refusal = |why: String| format!("The skill was not installed: {why}");
        let need = steering("Installing a skill from".into())
            .showing(&source)
            .confirmed();
        let installed = if is_url(&source) {
            if manage::server(&source, &["https"])
                .map_err(|why| context.refuse(refusal(why)))?
                .is_local()
            {
                return Err(context.refuse(refusal(manage::ON_THIS_NETWORK.into())));
            }
            context.permit(need)?;
            self.library
                .fetch_public(&source, &context.cancel)
                .and_then(|skill| {
                    self.library
                        .install(&skill, name_from_source(&source), Some(&source))
                })
        } else {
            let skill = self.workspace_skill(&source);
            if skill.is_ok() {
                context.permit(need)?;
            }
            skill.and_then(|skill| {
                self.library
                    .install(&skill, name_from_source(&source), None)
            })
        };
        conclude_fetch(installed.map_err(refusal), context)
    }

    fn workspace_skill(&self, path: &str) -> Result<Skill, String> {
        let workspace = ConfinedFolder(self.library.sandbox.workspace()?);
        Skill::new(skill::gather(&workspace, &workspace.resolve(path)?)?)
    }
}
