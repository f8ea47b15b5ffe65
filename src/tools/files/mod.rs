//! The tools for files in the workspace.

mod change;
mod media;
mod read;
mod search;

use std::io;
use std::path::PathBuf;

use super::family::{Entry, Equip, Family, Parameter, Reach, equip};
use super::{Mistake, Need, RequestContext};
use crate::base::text::quoted;
use crate::config::{ConfigError, Home, Section};
use crate::sandbox::Sandbox;
use crate::sandbox::tree::Tree;

/// In characters, for one result.
const MOST_SHOWN: usize = 16_384;
const PATH: Parameter = ("path", "string", "");
const FOLDER: Parameter = ("path?", "string", "A folder");

pub struct Files {
    sandbox: Sandbox,
    outbox: PathBuf,
}

pub const EQUIP: Equip = equip::<Files>;

impl Family for Files {
    const KEYS: &[&str] = &["files", "sandbox", "bots", "identity"];
    const TOOLS: &[Entry<Self>] = &[
        Entry {
            name: "file_read",
            about: "Read a text file. All paths are within the workspace.",
            parameters: &[
                PATH,
                ("offset?", "integer", "First line, from 1"),
                ("limit?", "integer", "Lines"),
            ],
            reach: Reach::Read,
            run: read::text,
        },
        Entry {
            name: "file_write",
            about: "Create or replace a text file.",
            parameters: &[PATH, ("content", "string", ""), ("append?", "boolean", "")],
            reach: Reach::Change,
            run: change::write,
        },
        Entry {
            name: "file_edit",
            about: "Replace exact text that occurs once in a file.",
            parameters: &[
                PATH,
                ("old_string", "string", ""),
                ("new_string", "string", ""),
                ("replace_all?", "boolean", ""),
            ],
            reach: Reach::Change,
            run: change::edit,
        },
        Entry {
            name: "file_list",
            about: "List a folder.",
            parameters: &[FOLDER],
            reach: Reach::Read,
            run: read::list,
        },
        Entry {
            name: "glob_search",
            about: "Find files by name.",
            parameters: &[("pattern", "string", "With * ? and **, like **/*.csv")],
            reach: Reach::Read,
            run: search::names,
        },
        Entry {
            name: "content_search",
            about: "Find lines in files.",
            parameters: &[
                ("pattern", "string", "Plain text, in any case"),
                FOLDER,
                ("glob?", "string", "Like *.md"),
            ],
            reach: Reach::Read,
            run: search::contents,
        },
        Entry {
            name: "file_send",
            about: "Attach a file to your reply.",
            parameters: &[PATH],
            reach: Reach::Send,
            run: media::send,
        },
        Entry {
            name: "pdf_read",
            about: "Read a PDF's text.",
            parameters: &[
                PATH,
                ("first_page?", "integer", ""),
                ("last_page?", "integer", ""),
            ],
            reach: Reach::Read,
            run: media::pdf,
        },
        Entry {
            name: "image_info",
            about: "An image's format and size.",
            parameters: &[PATH],
            reach: Reach::Read,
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

/// A path that has passed the check.
struct Place {
    tree: Tree,
    path: PathBuf,
    /// The real path as a person is shown it, which a link cannot disguise.
    name: String,
}

impl Files {
    fn place(&self, given: &str, context: &mut RequestContext) -> Result<Place, Mistake> {
        let tree = Tree(
            self.sandbox
                .workspace()
                .map_err(|why| context.refuse(why))?,
        );
        let path = tree.resolve(given).map_err(|why| context.refuse(why))?;
        let name = path.to_string_lossy().replace(char::is_control, " ");
        Ok(Place {
            tree,
            path,
            name: if name.is_empty() {
                "the workspace".into()
            } else {
                name
            },
        })
    }

    fn to_read(&self, given: &str, context: &mut RequestContext) -> Result<Place, Mistake> {
        let place = self.place(given, context)?;
        context.permit(Need::read(format!("Reading {}", place.name)))?;
        Ok(place)
    }
}

impl Place {
    /// A wrong name is the model's to mend. Anything else is told to the person too.
    fn fault(&self, error: io::Error, context: &mut RequestContext) -> Mistake {
        let name = quoted(&self.name);
        match error.kind() {
            io::ErrorKind::NotFound => {
                Mistake::Invalid(format!("{name} does not exist; see file_list"))
            }
            io::ErrorKind::IsADirectory => {
                Mistake::Invalid(format!("{name} is a folder; see file_list"))
            }
            io::ErrorKind::NotADirectory => {
                Mistake::Invalid(format!("{name} has a file where a folder should be"))
            }
            _ => context.refuse(format!("{name} cannot be used: {error}")),
        }
    }
}
