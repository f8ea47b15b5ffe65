//! All the files at one moment. Only each note's id and place are held, and its text is read when it is needed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock};

use super::LAST_ID;
use super::format::{Piece, render};
use super::reader::{ReadError, Reader};
use crate::base::files;
use crate::base::text::NOT_UTF8;
use crate::memory::{Category, Note};
use crate::store::StoreError;

/// Room for 100,000 notes of a paragraph each.
const LARGEST_PAGE: u64 = 64 * 1024 * 1024;

/// One file. It stays open, so it reads the same after another call has replaced it.
struct Page {
    path: PathBuf,
    reader: Reader<File>,
}

/// Where a note is.
#[derive(Clone, Copy)]
pub struct Place {
    pub id: u32,
    page: u32,
    offset: u32,
}

/// What becomes of a note.
#[derive(Clone, Copy)]
pub enum Edit {
    Archive(bool),
    Remove,
}

#[derive(Default)]
pub struct Book {
    folder: PathBuf,
    pages: Vec<Page>,
    /// By id.
    pub places: Vec<Place>,
    pub last_id: u32,
    saved_id: u32,
    /// By page and offset.
    edits: BTreeMap<(u32, u32), Edit>,
    /// The pages that hold a note whose id is not the one that it has been given.
    misnumbered: BTreeSet<u32>,
    lock: Option<File>,
}

pub fn fault(path: &Path, error: io::Error) -> StoreError {
    StoreError::elsewhere(format!(
        "{} cannot be used: {error}; check it and its disk",
        path.display()
    ))
}

impl Page {
    fn open(path: PathBuf, category: Category) -> Result<Self, StoreError> {
        let open = || match fs::metadata(&path)? {
            // Opening a pipe could wait for ever.
            found if !found.is_file() => Err(io::Error::other("it is not a plain file")),
            found if found.len() > LARGEST_PAGE => {
                Err(io::Error::other("it is over the limit of 64 MiB"))
            }
            _ => Reader::new(File::open(&path)?, category),
        };
        Ok(Self {
            reader: open().map_err(|error| fault(&path, error))?,
            path,
        })
    }

    /// The piece that begins at `offset`.
    fn read(&mut self, offset: u32) -> Result<Option<Piece>, StoreError> {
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

    /// Every piece, with its offset.
    fn each(
        &mut self,
        visit: &mut dyn FnMut(u32, Piece) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let mut offset = 0;
        while let Some(piece) = self.read(offset)? {
            visit(offset, piece)?;
            offset = self.reader.position() as u32;
        }
        Ok(())
    }
}

impl Book {
    /// Under the folder's lock. Items that were written or copied by hand get ids of their own.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let mut book = Self::read(folder)?;
        // On a card that is full or read-only they can still be found, and the next change reports the fault.
        if (!book.misnumbered.is_empty() || book.last_id != book.saved_id) && book.save(&[]).is_ok()
        {
            drop(book);
            return Self::read(folder);
        }
        Ok(book)
    }

    fn read(path: &Path) -> Result<Self, StoreError> {
        let mut book = Self {
            folder: path.into(),
            ..Self::default()
        };
        let folder = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(book),
            folder => folder.map_err(|error| fault(path, error))?,
        };
        flock(&folder, FlockOperation::LockExclusive).map_err(|error| fault(path, error.into()))?;
        book.lock = Some(folder);
        for entry in fs::read_dir(path)
            .map_err(|error| fault(path, error))?
            .flatten()
        {
            let (name, path) = (
                entry.file_name().to_string_lossy().into_owned(),
                entry.path(),
            );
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
            let (mut page, number) = (Page::open(path, category)?, book.pages.len() as u32);
            page.each(&mut |offset, piece| {
                if let Piece::Note(note) = piece {
                    book.places.push(Place {
                        id: note.id as u32,
                        page: number,
                        offset,
                    });
                }
                Ok(())
            })?;
            book.pages.push(page);
        }
        book.saved_id = files::read_text(&path.join(LAST_ID))
            .ok()
            .and_then(|id| id.trim().parse().ok())
            .unwrap_or(0);
        book.last_id = book
            .places
            .iter()
            .map(|place| place.id)
            .fold(book.saved_id, u32::max);
        book.sort();
        let mut previous = 0;
        for place in &mut book.places {
            if std::mem::replace(&mut previous, place.id) == place.id {
                book.last_id = book.last_id.saturating_add(1);
                place.id = book.last_id;
                book.misnumbered.insert(place.page);
            }
        }
        book.sort();
        Ok(book)
    }

    fn sort(&mut self) {
        self.places
            .sort_unstable_by_key(|place| (place.id, place.page, place.offset));
    }

    /// Lets other calls in. The book can still be read, and must not be saved.
    pub fn unlock(&mut self) {
        self.lock = None;
    }

    pub fn note(&mut self, place: Place) -> Result<Note, StoreError> {
        match self
            .pages
            .get_mut(place.page as usize)
            .map(|page| page.read(place.offset))
            .transpose()?
        {
            Some(Some(Piece::Note(note))) => Ok(Note {
                id: place.id.into(),
                ..note
            }),
            _ => Err(StoreError::Refused(format!(
                "a file in {} changed as it was read; try again",
                self.folder.display()
            ))),
        }
    }

    pub fn edit(&mut self, id: i64, edit: Edit) {
        let found = self
            .places
            .binary_search_by_key(&id, |place| place.id.into())
            .ok();
        if let Some(place) = found.and_then(|index| self.places.get(index)) {
            self.edits.insert((place.page, place.offset), edit);
        }
    }

    /// Writes the files that the edits or the `added` notes change.
    pub fn save(&mut self, added: &[Note]) -> Result<(), StoreError> {
        if self.last_id != self.saved_id {
            let path = self.folder.join(LAST_ID);
            files::replace(&path, format!("{}\n", self.last_id).as_bytes())
                .map_err(|error| fault(&path, error))?;
            self.saved_id = self.last_id;
        }
        let mut added: Vec<&Note> = added.iter().collect();
        for (number, page) in (0..).zip(&mut self.pages) {
            let new: Vec<&Note> = added
                .extract_if(.., |note| note.category == page.reader.category)
                .collect();
            let is_edited = self
                .edits
                .range((number, 0)..(number + 1, 0))
                .next()
                .is_some();
            if new.is_empty() && !is_edited && !self.misnumbered.contains(&number) {
                continue;
            }
            let own = self.places.iter().filter(|place| place.page == number);
            let mut ids: Vec<(u32, u32)> = own.map(|place| (place.offset, place.id)).collect();
            ids.sort_unstable();
            let mut ids = ids.into_iter().map(|(_, id)| id);
            write(&page.path.clone(), &new, &mut |keep| {
                page.each(&mut |offset, mut piece| {
                    if let Piece::Note(note) = &mut piece {
                        note.id = ids.next().map_or(note.id, i64::from);
                        match self.edits.get(&(number, offset)) {
                            Some(Edit::Remove) => return Ok(()),
                            Some(Edit::Archive(archived)) => note.archived = *archived,
                            None => {}
                        }
                    }
                    keep(&piece)
                })
            })?;
        }
        while let Some(category) = added.first().map(|note| note.category.clone()) {
            let new: Vec<&Note> = added
                .extract_if(.., |note| note.category == category)
                .collect();
            write(
                &self.folder.join(format!("{}.md", category.name())),
                &new,
                &mut |_| Ok(()),
            )?;
        }
        Ok(())
    }
}

type Keep<'a> = &'a mut dyn FnMut(&Piece) -> Result<(), StoreError>;

/// Replaces a file by the pieces that `earlier` keeps, and then the `new` notes.
fn write(
    path: &Path,
    new: &[&Note],
    earlier: &mut dyn FnMut(Keep) -> Result<(), StoreError>,
) -> Result<(), StoreError> {
    let mut failure = None;
    let written = files::replace_by(path, &mut |draft| {
        let mut file = BufWriter::new(File::create(draft)?);
        let mut keep = |piece: &Piece| {
            file.write_all(render(piece).as_bytes())
                .map_err(|error| fault(path, error))
        };
        let all = earlier(&mut keep).and_then(|()| {
            new.iter()
                .try_for_each(|&note| keep(&Piece::Note(note.clone())))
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
