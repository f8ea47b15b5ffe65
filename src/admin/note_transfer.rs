//! `memory export` and `memory import`. They run in the command's own process, since the daemon may not see the file.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;

use crate::base::files;
use crate::base::message::Outcome;
use crate::base::text::{counted, random_id};
use crate::channels::control::{self, is_served};
use crate::commands::Command;
use crate::config::{ConfigError, Home};
use crate::daemon::alone::open_notes;
use crate::daemon::settings::Settings;
use crate::daemon::{Failure, registry};
use crate::memory::Notebook;
use crate::messages::Words;

const LARGEST_PIPED: u64 = 32 * 1024 * 1024;
/// How every export begins. No other file is overwritten.
const EXPORT_START: &[u8] = b"{\"archived\"";

/// The arguments of `memory export` or `memory import`.
#[derive(Clone)]
pub struct NoteTransfer {
    pub is_import: bool,
    /// The backend to use in place of the configured one.
    pub backend: Option<String>,
    /// `None` is the standard input or output.
    pub file: Option<PathBuf>,
}

impl NoteTransfer {
    /// Returns `None` when the notes went to `output` or to a pipe, where a report would be mixed with them.
    pub fn run(&self, home: &Home, output: &mut dyn Write) -> Result<Option<Outcome>, Failure> {
        let mut settings = Settings::load(home)?.memory;
        if let Some(wanted) = &self.backend {
            let optional = registry::memory_backends().map(|(name, _)| name);
            settings = settings
                .with_backend(wanted, &optional)
                .map_err(|problem| ConfigError::new("--backend", problem))?;
        }
        let (memory, database) = open_notes(home, settings);
        let file = self.file.as_deref().filter(|file| file.as_os_str() != "-");
        let result = match file {
            _ if self.is_import => import(home, &memory, file).map(Some),
            Some(file) if !file.exists() || file.is_file() => export(&memory, file).map(Some),
            Some(pipe) => File::create(pipe)
                .map_err(|error| {
                    format!("{} cannot be written: {error}; name a file", pipe.display())
                })
                .and_then(|pipe| memory.export(&mut BufWriter::new(pipe)))
                .map(|_| None),
            None => memory.export(&mut BufWriter::new(output)).map(|_| None),
        };
        memory.close();
        database.close();
        result.map_err(Failure::Other)
    }
}

fn export(memory: &Notebook, file: &Path) -> Result<Outcome, String> {
    let start = files::read_start(file, EXPORT_START.len()).unwrap_or_default();
    if !EXPORT_START.starts_with(&start) {
        return Err(format!(
            "{} is there and is not an export; choose another name",
            file.display()
        ));
    }
    let mut count = 0;
    files::replace_by(file, &mut |draft| {
        let mut out = BufWriter::new(File::create(draft)?);
        count = memory.export(&mut out).map_err(io::Error::other)?;
        Ok(())
    })
    .map_err(|error| format!("{} was not written: {error}", file.display()))?;
    let text = format!("Exported {} to {}.", counted(count, "note"), file.display());
    Ok(Outcome::done(text, json!({"ok": true, "exported": count})))
}

/// Copies a pipe into a file on the home's disk, so that it can be read twice. The file is unlinked at once, and so
/// goes away when it is closed.
fn copy_to_unnamed_file(home: &Home, name: &str, pipe: &mut dyn Read) -> Result<File, String> {
    let path = home.file(&format!("importing-{}", random_id(8)));
    let mut copy = || -> io::Result<(u64, File)> {
        let mut file = File::create_new(&path)?;
        fs::remove_file(&path)?;
        Ok((io::copy(&mut pipe.take(LARGEST_PIPED), &mut file)?, file))
    };
    match copy() {
        Ok((LARGEST_PIPED, _)) => Err(format!(
            "{name} is over the limit of 32 MiB for a pipe; save it as a file, and import that"
        )),
        Ok((_, file)) => Ok(file),
        Err(error) => Err(format!(
            "{name} cannot be read into the home: {error}; save it as a file, and import that"
        )),
    }
}

fn import(home: &Home, memory: &Notebook, file: Option<&Path>) -> Result<Outcome, String> {
    let name = file.map_or("the input".into(), |file| file.display().to_string());
    let unreadable =
        |error| format!("{name} cannot be read: {error}; give a file that `memory export` wrote");
    // It is read twice, so that a fault at its end is found before anything is added.
    let source = match file {
        Some(file) if file.is_file() => File::open(file).map_err(unreadable)?,
        Some(pipe) => {
            copy_to_unnamed_file(home, &name, &mut File::open(pipe).map_err(unreadable)?)?
        }
        None => copy_to_unnamed_file(home, &name, &mut io::stdin())?,
    };
    let read = || {
        (&source)
            .rewind()
            .map(|()| BufReader::new(&source))
            .map_err(unreadable)
    };
    Notebook::check_import(&mut read()?)
        .map_err(|error| error.words())
        .map_err(|problem| format!("{name}, {problem}. Nothing was imported"))?;
    let has_daemon = is_served(home);
    // Pause between batches, so that the daemon can write too. SQLite's lock has no queue: a waiting writer only
    // tries again, after 100 ms at most.
    let pause = Duration::from_millis(if has_daemon { 110 } else { 0 });
    let imported = memory
        .import(&mut read()?, &|| std::thread::sleep(pause))
        .map_err(|error| error.words())?;
    let mut text = format!(
        "Imported {}, of {} read.",
        counted(imported.added, "new note"),
        imported.read
    );
    if imported.dropped > 0 {
        text += &format!(
            " The oldest {} of the longest conversations were dropped, to stay within memory.max_saved_turns.",
            counted(imported.dropped, "saved turn")
        );
    }
    if is_served(home) {
        // Asking for the status makes the daemon embed the new notes.
        let _ = control::ask(home, Command::MemoryStatus);
    } else {
        memory.settle(false);
        if let Ok(Some(waiting @ 1..)) = memory.usage().map(|usage| usage.unembedded) {
            text += &format!(
                " {waiting} are still to embed; the daemon does that, or run `pinward memory embed`."
            );
        }
    }
    Ok(Outcome::done(
        text,
        json!({"ok": true, "read": imported.read, "imported": imported.added, "dropped": imported.dropped}),
    ))
}
