//! Which files make up a sketch. Its folder may have any name, as after a ZIP is unpacked, or be somebody's downloads.
//!
//! A program can compile with a tab left out, if that holds an interrupt handler or `serialEvent`. So no source file is
//! left out unless it is plainly another program.

use std::fs;
use std::path::{Path, PathBuf};

use super::{UploadError, read};
use crate::base::sort::sort;

const TABS: &str = "ino pde";
const COMPILED: &str = "c cc cpp cxx s";
const INCLUDED: &str = "h hh hpp tpp ipp inc";
/// arduino-cli reads the versions of the libraries from it.
const PROJECT_FILE: &str = "sketch.yaml";
/// Some editors begin a file with it, and the compilers take it for code.
pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// More than this is no sketch's folder.
const MOST_FILES: usize = 500;
const DEEPEST: usize = 8;

/// One file of a sketch, with its contents.
pub struct SourceFile {
    /// From the sketch's folder.
    pub path: PathBuf,
    pub text: Vec<u8>,
}

/// A sketch that is ready to compile, or the files to make one from.
pub enum Sketch {
    /// Its main file, in a folder of the same name, as the compilers want it.
    InPlace(PathBuf),
    /// To be copied into such a folder.
    Gathered {
        main: SourceFile,
        others: Vec<SourceFile>,
    },
}

fn has_ending(path: &Path, endings: &str) -> bool {
    path.extension().is_some_and(|own| {
        endings
            .split(' ')
            .any(|ending| own.eq_ignore_ascii_case(ending))
    })
}

impl SourceFile {
    /// Whether it is an `.ino` or `.pde` file. The Arduino IDE shows each as a tab, and compiles them as one.
    pub fn is_tab(&self) -> bool {
        has_ending(&self.path, TABS)
    }

    fn is_compiled(&self) -> bool {
        self.is_tab() || has_ending(&self.path, COMPILED)
    }

    fn has_setup(&self) -> bool {
        self.is_tab() && defines(&bare_code(&self.text), "voidsetup")
    }

    /// Whether it is a whole program, and so cannot be part of another.
    fn is_program(&self) -> bool {
        let code = outside_conditions(&bare_code(&self.text));
        self.is_compiled()
            && (defines(&code, "voidsetup") && defines(&code, "voidloop")
                || defines(&code, "intmain"))
    }
}

/// C++ with no comments, strings or spaces.
fn bare_code(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text)
        .replace("\\\\", "")
        .replace("\\\"", "")
        .replace("'\"'", "");
    let (mut code, mut letters) = (String::new(), text.chars());
    loop {
        let rest = letters.as_str();
        let skipped = [("//", "\n"), ("/*", "*/"), ("\"", "\"")]
            .into_iter()
            .find_map(|(start, end)| {
                rest.strip_prefix(start)
                    .map(|inside| inside.split_once(end).unwrap_or_default().1)
            });
        match (skipped, letters.next()) {
            (Some(after), _) => letters = after.chars(),
            (None, Some(letter)) => {
                if !letter.is_whitespace() {
                    code.push(letter);
                }
            }
            (None, None) => return code,
        }
    }
}

/// `code` without what stands between an `#if` and its `#endif`, such as a `main` for tests.
fn outside_conditions(code: &str) -> String {
    let mut depth = 0;
    let is_outside = |part: &&str| {
        depth += i32::from(part.starts_with("if")) - i32::from(part.starts_with("endif"));
        depth <= 0
    };
    code.split('#').filter(is_outside).collect()
}

fn defines(code: &str, function: &str) -> bool {
    let has_body = |rest: &str| {
        rest.split_once(')')
            .is_some_and(|(_, after)| after.starts_with('{'))
    };
    code.split(&format!("{function}(")).skip(1).any(has_body)
}

/// In the order of their names, without the hidden ones.
fn entries(folder: &Path) -> Result<Vec<PathBuf>, UploadError> {
    let unreadable = |error| {
        UploadError::Refused(format!(
            "cannot read {}: {error}; check the path",
            folder.display()
        ))
    };
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let name = entry.map_err(unreadable)?.file_name();
        if !name.as_encoded_bytes().starts_with(b".") {
            paths.push(name.into());
        }
    }
    sort(&mut paths);
    Ok(paths)
}

/// Adds the source files of `inner`, a folder within `root`, and of the folders up to `depth` below it.
fn gather(
    root: &Path,
    inner: &Path,
    depth: usize,
    sources: &mut Vec<SourceFile>,
) -> Result<(), UploadError> {
    for name in entries(&root.join(inner))? {
        let path = inner.join(name);
        let whole = root.join(&path);
        let is_wanted = path == Path::new(PROJECT_FILE)
            || [TABS, COMPILED, INCLUDED]
                .iter()
                .any(|it| has_ending(&path, it));
        if whole.is_dir() && depth > 0 {
            gather(root, &path, depth - 1, sources)?;
        } else if whole.is_file() && is_wanted {
            sources.push(SourceFile {
                text: read(&whole)?,
                path,
            });
        }
        if sources.len() > MOST_FILES {
            return Err(shared_folder(
                root,
                &format!("over {MOST_FILES} source files"),
            ));
        }
    }
    Ok(())
}

fn shared_folder(folder: &Path, holds: &str) -> UploadError {
    UploadError::Refused(format!(
        "{} holds {holds}, so it is not clear which files belong to the sketch; put it in a folder of its own, with its tabs",
        folder.display()
    ))
}

/// `Coop.ino` in `Coop`, `Coop-main` or `coop (1)`.
fn is_named_after(folder: &Path, file: &Path) -> bool {
    let [folder, stem] = [folder.file_name(), file.file_stem()]
        .map(|it| it.unwrap_or_default().to_string_lossy().to_lowercase());
    folder
        .strip_prefix(&stem)
        .is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
}

/// The index in `sources` of the tab that the program starts from. The file that was `given` may be any of its tabs.
fn main_tab(
    folder: &Path,
    given: Option<&Path>,
    sources: &[SourceFile],
) -> Result<usize, UploadError> {
    let indexes = |wanted: &dyn Fn(&SourceFile) -> bool| -> Vec<usize> {
        sources
            .iter()
            .enumerate()
            .filter(|(_, source)| source.is_tab() && wanted(source))
            .map(|(at, _)| at)
            .collect()
    };
    let is_given = |source: &SourceFile| Some(source.path.as_path()) == given;
    let candidates = [
        indexes(&|source| is_given(source) && source.has_setup()),
        indexes(&|source| source.path.file_stem() == folder.file_name()),
        indexes(&|source| is_named_after(folder, &source.path)),
        indexes(&SourceFile::has_setup),
        indexes(&is_given),
        indexes(&|_| true),
    ];
    candidates
        .iter()
        .find_map(|found| found.first().filter(|_| found.len() == 1).copied())
        .ok_or_else(|| {
            let count = if sources.iter().any(SourceFile::is_tab) {
                "several sketches"
            } else {
                "no .ino file"
            };
            UploadError::Refused(format!(
                "{} holds {count}; give the path of the sketch's main .ino file",
                folder.display()
            ))
        })
}

/// `path` is a sketch's folder, or one of its tabs.
pub fn find(path: &Path) -> Result<Sketch, UploadError> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let (folder, given) = match (path.is_dir(), path.parent(), path.file_name()) {
        (false, Some(folder), Some(name)) => {
            // A file that cannot be read is reported before anything about its folder.
            read(&path)?;
            (folder, Some(Path::new(name)))
        }
        _ => (path.as_path(), None),
    };
    let mut others = Vec::new();
    gather(folder, Path::new(""), 0, &mut others)?;
    if let Some(name) = given.filter(|name| others.iter().all(|source| source.path != *name)) {
        others.push(SourceFile {
            path: name.into(),
            text: read(&path)?,
        });
    }
    let main = others.remove(main_tab(folder, given, &others)?);
    let needs_mending = |source: &SourceFile| {
        source.is_tab()
            && (source.text.starts_with(BYTE_ORDER_MARK)
                || source.path.extension().is_some_and(|it| it != "ino"))
    };
    if main.path.file_stem() == folder.file_name()
        && ![&main].into_iter().chain(&others).any(needs_mending)
    {
        return Ok(Sketch::InPlace(folder.join(main.path)));
    }
    // In its own folder, a second program is an old copy. Elsewhere it shows that the folder is shared.
    let is_own = is_named_after(folder, &main.path);
    let programs: Vec<SourceFile> = others
        .extract_if(.., |source| source.is_program())
        .collect();
    if let (false, Some(program), Some(part)) = (
        is_own,
        programs.first(),
        others.iter().find(|it| it.is_compiled()),
    ) {
        return Err(shared_folder(
            folder,
            &format!("{} and {} too", program.path.display(), part.path.display()),
        ));
    }
    for inner in entries(folder)?
        .into_iter()
        .filter(|inner| folder.join(inner).is_dir())
    {
        let include = format!("\"{}/", inner.display());
        let is_included = [&main]
            .into_iter()
            .chain(&others)
            .any(|it| String::from_utf8_lossy(&it.text).contains(&include));
        // The compilers take all of `src`. But in somebody's home, or among other programs, it holds other projects.
        let is_shared =
            !programs.is_empty() || std::env::home_dir().is_some_and(|home| home == folder);
        let holds_code = || {
            Ok::<_, UploadError>(
                entries(&folder.join(&inner))?
                    .iter()
                    .any(|name| has_ending(name, COMPILED)),
            )
        };
        if is_included
            || inner == Path::new("src")
                && (is_own || given.is_none() || !is_shared || holds_code()?)
        {
            gather(folder, &inner, DEEPEST, &mut others)?;
        }
    }
    Ok(Sketch::Gathered { main, others })
}
