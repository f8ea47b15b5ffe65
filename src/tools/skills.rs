//! Skills: instructions that a model reads when it needs them. Until then it is told only their names and summaries.

use std::sync::Mutex;
use std::time::SystemTime;

use crate::skills::SkillLibrary;
use crate::skills::manage::{self, is_url, last_name, render};

use crate::skills::skill::{self, MAIN, Skill};

use super::family::text::difference;
use super::family::{Answer, Entry, Equip, Family, Parameter, Reach, equip, optional};
use super::{Mistake, Need, RequestContext, required};
use crate::base::message::Arguments;
use crate::base::sync::lock;
use crate::base::text::quoted;
use crate::config::{ConfigError, Home, Section};
use crate::policy::Role;

use crate::sandbox::tree::Tree;

/// In bytes. Skills beyond it are found with `skill_list`.
const MOST_ANNOUNCED: usize = 6000;
const NAME: Parameter = ("name", "string", "");
const FILE: Parameter = ("file?", "string", "If not SKILL.md");

pub struct SkillTools {
    library: SkillLibrary,
    /// With `[skills]` in the config, the owner's model may change them too.
    is_managed: bool,
    /// The names and summaries, and the shelf's stamp when they were read.
    announced: Mutex<(Option<SystemTime>, String)>,
}

pub const EQUIP: Equip = equip::<SkillTools>;

impl Family for SkillTools {
    const KEYS: &[&str] = &["skills", "sandbox", "bots", "identity"];
    const TOOLS: &[Entry<Self>] = &[
        Entry {
            name: "skill_read",
            about: "Read a skill's instructions before a task that it covers. The skills:",
            parameters: &[NAME, FILE],
            reach: Reach::Read,
            run: |skills, arguments, _| {
                let (text, others) = skills
                    .library
                    .text(&required(arguments, "name")?, &file(arguments))
                    .map_err(Mistake::Invalid)?;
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
        Entry {
            name: "skill_list",
            about: "List all skills.",
            parameters: &[],
            reach: Reach::Read,
            run: |skills, _, context| Ok(skills.listing(context)),
        },
        Entry {
            name: "skill_write",
            about: "Create a skill, or replace one of its files. Its first paragraph is its summary.",
            parameters: &[NAME, ("content", "string", ""), FILE],
            reach: Reach::Own,
            run: |skills, arguments, context| {
                let text = required(arguments, "content")?;
                skills.change(arguments, &text, &text, context)
            },
        },
        Entry {
            name: "skill_patch",
            about: "Replace exact text that occurs once in a skill.",
            parameters: &[
                NAME,
                ("old_string", "string", ""),
                ("new_string", "string", ""),
                FILE,
            ],
            reach: Reach::Own,
            run: |skills, arguments, context| {
                let (old, new) = (
                    required(arguments, "old_string")?,
                    required(arguments, "new_string")?,
                );
                let text = skills.library.patched(
                    &required(arguments, "name")?,
                    &file(arguments),
                    &old,
                    &new,
                );
                skills.change(
                    arguments,
                    &text.map_err(Mistake::Invalid)?,
                    &difference(&old, &new),
                    context,
                )
            },
        },
        Entry {
            name: "skill_install",
            about: "Install a skill.",
            parameters: &[(
                "source",
                "string",
                "An https git URL, or a folder in the workspace",
            )],
            reach: Reach::Own,
            run: Self::install_for_model,
        },
        Entry {
            name: "skill_remove",
            about: "Delete a skill.",
            parameters: &[NAME],
            reach: Reach::Own,
            run: |skills, arguments, context| {
                let name = required(arguments, "name")?;
                skills
                    .library
                    .shelf
                    .require(&name)
                    .map_err(Mistake::Invalid)?;
                context.permit(steering(format!("Removing the skill {name}")))?;
                conclude(skills.library.shelf.remove(&name), context)
            },
        },
        Entry {
            name: "skill_sync",
            about: "Update skills from their sources.",
            parameters: &[("name?", "string", "")],
            reach: Reach::Own,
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
        Entry {
            name: "skill_reload",
            about: "Read the skills again after a change by hand.",
            parameters: &[],
            reach: Reach::Own,
            run: |skills, _, context| {
                skills.library.shelf.touch();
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

    fn is_configured(&self, tool: &Entry<Self>) -> bool {
        self.is_managed || tool.reach == Reach::Read
    }

    fn offers(&self, tool: &Entry<Self>) -> bool {
        match tool.name {
            "skill_read" => !self.announcement().is_empty(),
            "skill_list" => self.is_managed || self.announcement().len() > MOST_ANNOUNCED,
            _ => true,
        }
    }

    fn detail(&self, tool: &Entry<Self>) -> String {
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

/// A skill is in every later prompt, as a persona is.
fn steering(text: String) -> Need {
    Need::system(text).by(Role::Owner).steering()
}

fn conclude(outcome: Result<String, String>, context: &mut RequestContext) -> Answer {
    outcome
        .map_err(|why| context.refuse(why))
        .map(|text| context.did(text))
}

/// As [`conclude`], where an error quotes a stranger's files or server.
fn conclude_fetch(outcome: Result<String, String>, context: &mut RequestContext) -> Answer {
    conclude(
        outcome.inspect_err(|_| context.distrust("a skill that was refused")),
        context,
    )
}

impl SkillTools {
    fn announcement(&self) -> String {
        let (mut announced, stamp) = (lock(&self.announced), self.library.shelf.stamp());
        if announced.0 != stamp {
            let mut text = String::new();
            for name in self.library.shelf.names() {
                match self.library.shelf.load(&name) {
                    Ok(_) if text.len() > MOST_ANNOUNCED => break,
                    Ok(skill) => text += &format!("\n{name}: {}", skill.summary),
                    Err(why) => log::warn!("the skill {} is not in use: {why}", quoted(&name)),
                }
            }
            *announced = (stamp, text);
        }
        announced.1.clone()
    }

    /// A finding quotes the skill that it is about.
    fn listing(&self, context: &mut RequestContext) -> String {
        let skills = self.library.list();
        let is_clean = skills.iter().all(|skill| skill["problem"].is_null());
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
    ) -> Answer {
        let (name, file) = (required(arguments, "name")?, file(arguments));
        self.library
            .draft(&name, &file, text)
            .map_err(|why| context.refuse(format!("The skill was not written: {why}")))?;
        context.permit(steering(format!("Writing {file} of the skill {name}")).showing(shown))?;
        conclude(self.library.write(&name, &file, text), context)
    }

    /// It always asks, because what it installs is a stranger's words, or a command's.
    fn install_for_model(&self, arguments: &Arguments, context: &mut RequestContext) -> Answer {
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
                        .install(&skill, last_name(&source), Some(&source))
                })
        } else {
            let skill = self.workspace_skill(&source);
            if skill.is_ok() {
                context.permit(need)?;
            }
            skill.and_then(|skill| self.library.install(&skill, last_name(&source), None))
        };
        conclude_fetch(installed.map_err(refusal), context)
    }

    fn workspace_skill(&self, path: &str) -> Result<Skill, String> {
        let workspace = Tree(self.library.sandbox.workspace()?);
        Skill::new(skill::gather(&workspace, &workspace.resolve(path)?)?)
    }
}
