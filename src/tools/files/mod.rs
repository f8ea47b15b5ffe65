//! The tools for files in the workspace.

mod change;
mod media;
mod read;
mod search;

use std::io;
use std::path::PathBuf;

use super::family::{AddToolkit, Parameter, ToolAccess, ToolEntry, ToolFamily, add_toolkit};
use super::{Need, RequestContext, ToolError};
use crate::base::text::quoted;
use crate::config::{ConfigError, Home, Section};
use crate::sandbox::Sandbox;
use crate::sandbox::tree::ConfinedFolder;

/// In characters, for one result.
const MOST_SHOWN: usize = 16_384;
const PATH: Parameter = ("path", "string", "");
const FOLDER: Parameter = ("path?", "string", "A folder");

/// The tools of `[files]`.
pub struct FileTools {
    sandbox: Sandbox,
    outbox: PathBuf,
}

pub const EQUIP: AddToolkit = add_toolkit::<FileTools>;

impl ToolFamily for FileTools {
    const KEYS: &[&str] = &["files", "sandbox", "bots", "identity"];
    const TOOLS: &[ToolEntry<Self>] = &[
        ToolEntry {
            name: "file_read",
            about: "Read a text file. All paths are within the workspace.",
            parameters: &[
                PATH,
                ("offset?", "integer", "First line, from 1"),
                ("limit?", "integer", "Lines"),
            ],
            access: ToolAccess::Read,
            run: read::text,
        },
        ToolEntry {
            name: "file_write",
            about: "Create or replace a text file.",
            parameters: &[PATH, ("content", "string", ""), ("append?", "boolean", "")],
            access: ToolAccess::Change,
            run: change::write,
        },
        ToolEntry {
            name: "file_edit",
            about: "Replace exact text that occurs once in a file.",
            parameters: &[
                PATH,
                ("old_string", "string", ""),
                ("new_string", "string", ""),
                ("replace_all?", "boolean", ""),
            ],
            access: ToolAccess::Change,
            run: change::edit,
        },
        ToolEntry {
            name: "file_list",
            about: "List a folder.",
            parameters: &[FOLDER],
            access: ToolAccess::Read,
            run: read::list,
        },
        ToolEntry {
            name: "glob_search",
            about: "Find files by name.",
            parameters: &[("pattern", "string", "With * ? and **, like **/*.csv")],
            access: ToolAccess::Read,
            run: search::names,
        },
        ToolEntry {
            name: "content_search",
            about: "Find lines in files.",
            parameters: &[
                ("pattern", "string", "Plain text, in any case"),
                FOLDER,
                ("glob?", "string", "Like *.md"),
            ],
            access: ToolAccess::Read,
            run: search::contents,
        },
        ToolEntry {
            name: "file_send",
            about: "Attach a file to your reply.",
            parameters: &[PATH],
            access: ToolAccess::Send,
            run: media::send,
        },
        ToolEntry {
            name: "pdf_read",
            about: "Read a PDF's text.",
            parameters: &[
                PATH,
                ("first_page?", "integer", ""),
                ("last_page?", "integer", ""),
            ],
            access: ToolAccess::Read,
            run: media::pdf,
        },
        ToolEntry {
            name: "image_info",
            about: "An image's format and size.",
            parameters: &[PATH],
            access: ToolAccess::Read,
            run: media::image,
        },
    ];

    fn read(root: &Section, home: &Home) -> Result<Self, ConfigError> {
        root.section("files")?.allow(&["enabled"])?;
        Ok(Self {
            sandbox: Sandbox::read(root, home)?,
            outbox: home.file("outbox"),
        })
    }
}

/// A path that is known to be inside the workspace.
struct WorkspacePath {
    tree: ConfinedFolder,
    path: PathBuf,
    /// The real path as a person is shown it, which a link cannot disguise.
    name: String,
}

impl FileTools {
    fn check_path(
        &self,
        given: &str,
        context: &mut RequestContext,
    ) -> Result<WorkspacePath, ToolError> {
        let tree = ConfinedFolder(
            self.sandbox
                .workspace()
                .map_err(|why| context.refuse(why))?,
        );
        let path = tree.resolve(given).map_err(|why| context.refuse(why))?;
        let name = path.to_string_lossy().replace(char::is_control, " ");
        Ok(WorkspacePath {
            tree,
            path,
            name: if name.is_empty() {
                "the workspace".into()
            } else {
                name
            },
        })
    }

    /// Checks a path, and asks for leave to read it.
    fn to_read(
        &self,
        given: &str,
        context: &mut RequestContext,
    ) -> Result<WorkspacePath, ToolError> {
        let target = self.check_path(given, context)?;
        context.permit(Need::read(format!("Reading {}", target.name)))?;
        Ok(target)
    }
}

impl WorkspacePath {
    /// The result for an error on this path. A wrong name is the model's to mend, and anything else is told to the
    /// person too.
    fn fault(&self, error: io::Error, context: &mut RequestContext) -> ToolError {
        let name = quoted(&self.name);
        match error.kind() {
            io::ErrorKind::NotFound => {
                ToolError::Invalid(format!("{name} does not exist; see file_list"))
            }
            io::ErrorKind::IsADirectory => {
                ToolError::Invalid(format!("{name} is a folder; see file_list"))
            }
            io::ErrorKind::NotADirectory => {
                ToolError::Invalid(format!("{name} has a file where a folder should be"))
            }
            _ => context.refuse(format!("{name} cannot be used: {error}")),
        }
    }
}
