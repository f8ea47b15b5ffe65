//! From a sketch to its HEX, in a temporary folder.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::compiler::Compiler;
use super::folder::{self, BYTE_ORDER_MARK, Sketch, SourceFile};
use super::{UploadError, read};
use crate::base::cancel::Cancel;
use crate::base::text::{one_line, quoted, random_id, shorten, truncate};
use crate::hardware::boards::Board;

/// Later errors mostly follow from the first ones.
const MOST_COMPLAINTS: usize = 6;
const LONGEST_COMPLAINT: usize = 240;
/// Arduino's limit for a sketch's name.
const LONGEST_NAME: usize = 63;

pub fn is_sketch(path: &Path) -> bool {
    path.is_dir()
        || path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("ino"))
}

/// `path` is a sketch's folder, or any of its tabs.
pub fn compile_file(board: &Board, path: &Path, cancel: &Cancel) -> Result<Vec<u8>, UploadError> {
    let (sketch, scratch) = (folder::find(path)?, Scratch::new()?);
    let main = match sketch {
        Sketch::InPlace(main) => main,
        Sketch::Gathered { main, others } => scratch.sketch(&main, &others)?,
    };
    compile(board, &main, &scratch, cancel)
}

pub fn compile_text(board: &Board, text: &str, cancel: &Cancel) -> Result<Vec<u8>, UploadError> {
    // The compiler would quote such a file in its errors. This stops the plain case; it is no sandbox.
    let leaves_folder = |line: &&str| {
        line.trim_start()
            .strip_prefix('#')
            .is_some_and(|directive| directive.trim_start().starts_with("include"))
            && ["\"/", "</", "../"].iter().any(|path| line.contains(path))
    };
    if let Some(line) = text.lines().find(leaves_folder) {
        return Err(UploadError::Sketch(format!(
            "{}: include libraries by name, not files by path",
            quoted(line)
        )));
    }
    let scratch = Scratch::new()?;
    let main = SourceFile {
        path: "sketch.ino".into(),
        text: text.into(),
    };
    compile(board, &scratch.sketch(&main, &[])?, &scratch, cancel)
}

fn compile(
    board: &Board,
    sketch: &Path,
    scratch: &Scratch,
    cancel: &Cancel,
) -> Result<Vec<u8>, UploadError> {
    let no_fqbn = || {
        UploadError::Refused(format!(
            "the file for the {} has no `fqbn`; add it to compile",
            board.title
        ))
    };
    let fqbn = board.fqbn.as_deref().ok_or_else(no_fqbn)?;
    let build = scratch.folder("build")?;
    match Compiler::find()?.compile(fqbn, sketch, &build, cancel)? {
        Ok(()) => read(&build.join(format!(
            "{}.hex",
            sketch.file_name().unwrap_or_default().display()
        ))),
        Err(output) => Err(pick_complaints(&output)),
    }
}

/// Picks what helps to mend the sketch out of all that the tools printed.
fn pick_complaints(output: &str) -> UploadError {
    const SIGNS: [&str; 6] = [
        "error:",
        "undefined reference",
        "multiple definition",
        "too big",
        "Not enough memory",
        " region ",
    ];
    let mut complaints: Vec<String> = Vec::new();
    let mut lines = output.lines().peekable();
    while let Some(line) = lines.next() {
        if line.starts_with("collect2") || !SIGNS.iter().any(|sign| line.contains(sign)) {
            continue;
        }
        // The linker's words for these name only sections and addresses.
        let line = match line
            .split_once(" region ")
            .filter(|_| !line.contains("error:"))
        {
            Some((_, region)) if region.starts_with("`data'") => {
                "the variables need more RAM than the board has"
            }
            Some(_) => "the program needs more flash than the board has",
            None => line,
        };
        // The folders before the file's name are temporary, and the advice after a size error is a web address.
        let path = line
            .split(':')
            .next()
            .filter(|path| path.starts_with('/'))
            .unwrap_or_default();
        let line = line
            .get(path.rfind('/').map_or(0, |slash| slash + 1)..)
            .unwrap_or(line);
        let mut complaint = one_line(line.split("; see http").next().unwrap_or(line));
        // A model miscounts lines, so the source that the compiler quotes is worth its room.
        if let Some(source) = lines.next_if(|next| next.starts_with(' ')) {
            complaint = format!("{complaint} | {}", one_line(source));
        }
        let complaint = shorten(&complaint, LONGEST_COMPLAINT);
        if !complaints.contains(&complaint) {
            complaints.push(complaint);
        }
        if complaints.len() == MOST_COMPLAINTS {
            break;
        }
    }
    if complaints.is_empty() {
        let said = shorten(&one_line(output), 2 * LONGEST_COMPLAINT);
        return UploadError::Refused(format!(
            "the Arduino tools failed ({said}); check that the board's core is installed"
        ));
    }
    UploadError::Sketch(complaints.join("\n"))
}

/// A private folder that is removed with its contents.
struct Scratch(PathBuf);

impl Scratch {
    fn new() -> Result<Self, UploadError> {
        let path = std::env::temp_dir().join(format!("pinward-sketch-{}", random_id(12)));
        DirBuilder::new()
            .mode(0o700)
            .create(&path)
            .map_err(no_room)?;
        Ok(Self(path))
    }

    fn folder(&self, name: &str) -> Result<PathBuf, UploadError> {
        let path = self.0.join(name);
        fs::create_dir(&path).map_err(no_room)?;
        Ok(path)
    }

    /// Copies a sketch, and returns its main file. The tools want that to have a plain name, and its folder the same.
    fn sketch(&self, main: &SourceFile, others: &[SourceFile]) -> Result<PathBuf, UploadError> {
        let stem = main.path.file_stem().unwrap_or_default().to_string_lossy();
        let name = truncate(&stem, LONGEST_NAME)
            .replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let folder = self.folder("source")?.join(&name);
        let write = |path: &Path, source: &SourceFile| {
            let path = folder.join(if source.is_tab() {
                path.with_extension("ino")
            } else {
                path.into()
            });
            fs::create_dir_all(path.parent().unwrap_or(&folder))?;
            let text = source
                .text
                .strip_prefix(BYTE_ORDER_MARK)
                .unwrap_or(&source.text);
            fs::File::create_new(&path)?.write_all(text).map(|()| path)
        };
        for source in others {
            write(&source.path, source).map_err(no_room)?;
        }
        write(Path::new(&name), main).map_err(no_room)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

fn no_room(error: io::Error) -> UploadError {
    let folder = std::env::temp_dir();
    UploadError::Refused(format!(
        "cannot compile in {}: {error}; set TMPDIR to a folder with room",
        folder.display()
    ))
}
