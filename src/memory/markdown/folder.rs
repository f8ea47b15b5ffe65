//! All the files at one moment. Only each note's id and place are held, and its text is read when it is needed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock};

use super::LAST_ID;
use super::format::{Block, render};
use super::reader::{BlockReader, ReadError};
use crate::base::files;
use crate::base::text::NOT_UTF8;
use crate::memory::{Category, Note};
use crate::store::StoreError;

/// Room for 100,000 notes of a paragraph each.
const LARGEST_FILE: u64 = 64 * 1024 * 1024;

/// One file. It stays open, so it reads the same after another call has replaced it.
struct NoteFile {
    path: PathBuf,
    reader: BlockReader<File>,
}

/// A note's id, the index of its file, and its offset there.
#[derive(Clone, Copy)]
pub struct NoteLocation {
    pub id: u32,
    file: u32,
    offset: u32,
}

/// A change to one note.
#[derive(Clone, Copy)]
pub enum Edit {
    Archive(bool),
    Remove,
}

/// The folder of Markdown files, as it was when it was opened. It holds the folder's lock until it is dropped or
/// unlocked.
#[derive(Default)]
pub struct NoteFolder {
    path: PathBuf,
    files: Vec<NoteFile>,
    /// Sorted by id.
    pub locations: Vec<NoteLocation>,
    pub last_id: u32,
    saved_id: u32,
    /// The changes that the next save makes, by file and offset.
    edits: BTreeMap<(u32, u32), Edit>,
    /// The files that hold a note whose id is not the one that it has been given.
    misnumbered: BTreeSet<u32>,
    lock: Option<File>,
}

/// The error for a file or folder that cannot be read or written.
pub fn fault(path: &Path, error: io::Error) -> StoreError {
    StoreError::elsewhere(format!(
        "{} cannot be used: {error}; check it and its disk",
        path.display()
    ))
}

impl NoteFile {
    fn open(path: PathBuf, category: Category) -> Result<Self, StoreError> {
        let open = || match fs::metadata(&path)? {
            // Opening a pipe could wait for ever.
            found if !found.is_file() => Err(io::Error::other("it is not a plain file")),
            found if found.len() > LARGEST_FILE => {
                Err(io::Error::other("it is over the limit of 64 MiB"))
            }
            _ => BlockReader::new(File::open(&path)?, category),
        };
        Ok(Self {
            reader: open().map_err(|error| fault(&path, error))?,
            path,
        })
    }

    /// The block that begins at `offset`.
    fn read(&mut self, offset: u32) -> Result<Option<Block>, StoreError> {
        self.reader
            .seek(offset.into())
            .map_err(ReadError::from)
            .and_then(|()| self.reader.next())
            .map_err(|error| match error {
                ReadError::Io(error) => fault(&self.path, error),
                ReadError::NotText(line) => {
                    StoreError::elsewhere(format!("{}:{line} {NOT_UTF8}", self.path.display()))
                }
            })
    }

    /// Visits every block, with its offset.
    fn each(
        &mut self,
        visit: &mut dyn FnMut(u32, Block) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let mut offset = 0;
        while let Some(block) = self.read(offset)? {
            visit(offset, block)?;
            offset = self.reader.position() as u32;
        }
        Ok(())
    }
}

impl NoteFolder {
    /// Locks the folder and reads it. Items that were written or copied by hand get ids of their own.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let mut folder = Self::read(path)?;
        // If the new ids cannot be saved, the notes can still be found, and the next change reports the fault.
        if (!folder.misnumbered.is_empty() || folder.last_id != folder.saved_id)
            && folder.save(&[]).is_ok()
        {
            drop(folder);
            return Self::read(path);
        }
        Ok(folder)
    }

    fn read(path: &Path) -> Result<Self, StoreError> {
        let mut folder = Self {
            path: path.into(),
            ..Self::default()
        };
        let handle = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(folder),
            opened => opened.map_err(|error| fault(path, error))?,
        };
        flock(&handle, FlockOperation::LockExclusive).map_err(|error| fault(path, error.into()))?;
        folder.lock = Some(handle);
        for entry in fs::read_dir(path)
            .map_err(|error| fault(path, error))?
            .flatten()
        {
            let name = entry.file_name().to_string_lossy().into_owned();
            let path = entry.path();
            let Some(stem) = name.strip_suffix(".md") else {
                continue;
            };
            let Ok(category) = Category::parse(stem) else {
                continue;
            };
            if stem != stem.trim().to_lowercase() {
                let problem = format!(
                    "{} must be named {}.md; rename it",
                    path.display(),
                    category.name()
                );
                return Err(StoreError::elsewhere(problem));
            }
            let mut file = NoteFile::open(path, category)?;
            let number = folder.files.len() as u32;
            file.each(&mut |offset, block| {
                if let Block::Note(note) = block {
                    folder.locations.push(NoteLocation {
                        id: note.id as u32,
                        file: number,
                        offset,
                    });
                }
                Ok(())
            })?;
            folder.files.push(file);
        }
        folder.saved_id = files::read_text(&path.join(LAST_ID))
            .ok()
            .and_then(|id| id.trim().parse().ok())
            .unwrap_or(0);
        folder.last_id = folder
            .locations
            .iter()
            .map(|location| location.id)
            .fold(folder.saved_id, u32::max);
        folder.sort();
        let mut previous = 0;
        for location in &mut folder.locations {
            if std::mem::replace(&mut previous, location.id) == location.id {
                folder.last_id = folder.last_id.saturating_add(1);
                location.id = folder.last_id;
                folder.misnumbered.insert(location.file);
            }
        }
        folder.sort();
        Ok(folder)
    }

    fn sort(&mut self) {
        self.locations
            .sort_unstable_by_key(|location| (location.id, location.file, location.offset));
    }

    /// Lets other calls in. The notes can still be read, but must not be saved.
    pub fn unlock(&mut self) {
        self.lock = None;
    }

    pub fn note(&mut self, location: NoteLocation) -> Result<Note, StoreError> {
        match self
            .files
            .get_mut(location.file as usize)
            .map(|file| file.read(location.offset))
            .transpose()?
        {
            Some(Some(Block::Note(note))) => Ok(Note {
                id: location.id.into(),
                ..note
            }),
            _ => Err(StoreError::Aborted(format!(
                "a file in {} changed as it was read; try again",
                self.path.display()
            ))),
        }
    }

    pub fn edit(&mut self, id: i64, edit: Edit) {
        let found = self
            .locations
            .binary_search_by_key(&id, |location| location.id.into())
            .ok();
        if let Some(location) = found.and_then(|index| self.locations.get(index)) {
            self.edits.insert((location.file, location.offset), edit);
        }
    }

    /// Writes the files that the edits or the `added` notes change.
    pub fn save(&mut self, added: &[Note]) -> Result<(), StoreError> {
        if self.last_id != self.saved_id {
            let path = self.path.join(LAST_ID);
            files::replace(&path, format!("{}\n", self.last_id).as_bytes())
                .map_err(|error| fault(&path, error))?;
            self.saved_id = self.last_id;
        }
        let mut added: Vec<&Note> = added.iter().collect();
        for (number, file) in (0..).zip(&mut self.files) {
            let new: Vec<&Note> = added
                .extract_if(.., |note| note.category == file.reader.category)
                .collect();
            let is_edited = self
                .edits
                .range((number, 0)..(number + 1, 0))
                .next()
                .is_some();
            if new.is_empty() && !is_edited && !self.misnumbered.contains(&number) {
                continue;
            }
            let own = self
                .locations
                .iter()
                .filter(|location| location.file == number);
            let mut ids: Vec<(u32, u32)> =
                own.map(|location| (location.offset, location.id)).collect();
            ids.sort_unstable();
            let mut ids = ids.into_iter().map(|(_, id)| id);
            write(&file.path.clone(), &new, &mut |keep| {
                file.each(&mut |offset, mut block| {
                    if let Block::Note(note) = &mut block {
                        note.id = ids.next().map_or(note.id, i64::from);
                        match self.edits.get(&(number, offset)) {
                            Some(Edit::Remove) => return Ok(()),
                            Some(Edit::Archive(archived)) => note.archived = *archived,
                            None => {}
                        }
                    }
                    keep(&block)
                })
            })?;
        }
        while let Some(category) = added.first().map(|note| note.category.clone()) {
            let new: Vec<&Note> = added
                .extract_if(.., |note| note.category == category)
                .collect();
            write(
                &self.path.join(format!("{}.md", category.name())),
                &new,
                &mut |_| Ok(()),
            )?;
        }
        Ok(())
    }
}

type Keep<'a> = &'a mut dyn FnMut(&Block) -> Result<(), StoreError>;

/// Replaces a file by the blocks that `earlier` keeps, and then the `new` notes.
fn write(
    path: &Path,
    new: &[&Note],
    earlier: &mut dyn FnMut(Keep) -> Result<(), StoreError>,
) -> Result<(), StoreError> {
    let mut failure = None;
    let written = files::replace_by(path, &mut |draft| {
        let mut file = BufWriter::new(File::create(draft)?);
        let mut keep = |block: &Block| {
            file.write_all(render(block).as_bytes())
                .map_err(|error| fault(path, error))
        };
        let all = earlier(&mut keep).and_then(|()| {
            new.iter()
                .try_for_each(|&note| keep(&Block::Note(note.clone())))
        });
        failure = all.err();
        if failure.is_some() {
            Err(ErrorKind::Other.into())
        } else {
            file.flush()
        }
    });
    written.map_err(|error| failure.unwrap_or_else(|| fault(path, error)))
}
