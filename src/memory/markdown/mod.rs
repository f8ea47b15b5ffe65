//! Notes as Markdown that a person can read and edit, with a file for each category.
//!
//! The files are the only truth, and are read afresh by each call.

mod format;
#[cfg(test)]
mod fuzz;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock};

use super::bm25::Bm25;
use super::{Category, Filter, Memory, Note};
use crate::base::files;
use crate::base::text::{NOT_UTF8, from_file};
use crate::store::StoreError;
use crate::store::notes::{End, Found, Meaning, Stemmer};
use format::{Piece, parse, render};

/// Room for 100,000 notes of a paragraph each.
const LARGEST_PAGE_MIB: usize = 64;
/// Holds the highest id ever given, so that a forgotten note's is not given again.
pub const LAST_ID: &str = "last-id";
/// In the home, and not in the workspace, where a tool could read one sender's conversation to another.
pub const MARKDOWN_FOLDER: &str = "memory";

pub struct Markdown(pub PathBuf);

/// One file.
struct Page {
    category: Category,
    pieces: Vec<Piece>,
    changed: bool,
}

/// All the files, under the folder's lock.
struct Book {
    pages: Vec<Page>,
    last_id: i64,
    saved_id: i64,
    _lock: Option<File>,
}

fn fault(path: &Path, error: io::Error) -> StoreError {
    StoreError::elsewhere(format!("{} cannot be used: {error}; check it and its disk", path.display()))
}

impl Book {
    fn notes(&self) -> impl Iterator<Item = &Note> {
        self.pages.iter().flat_map(|page| &page.pieces).filter_map(|piece| match piece {
            Piece::Note(note) => Some(note),
            Piece::Other(_) => None,
        })
    }

    /// `edit` says whether the note stays.
    fn edit(&mut self, edit: &mut dyn FnMut(&mut Note) -> bool) {
        for Page { pieces, changed, .. } in &mut self.pages {
            pieces.retain_mut(|piece| {
                let Piece::Note(note) = piece else { return true };
                let (before, stays) = ((note.id, note.archived), edit(note));
                *changed |= !stays || before != (note.id, note.archived);
                stays
            });
        }
    }

    fn add(&mut self, note: &Note) -> Note {
        let mut known = None;
        self.edit(&mut |old| {
            if old.key() == note.key() {
                old.archived &= note.archived;
                known = Some(old.clone());
            }
            true
        });
        known.unwrap_or_else(|| {
            self.last_id += 1;
            let note = Note { id: self.last_id, ..note.clone() };
            let place = self.pages.iter().position(|page| page.category == note.category).unwrap_or(self.pages.len());
            if place == self.pages.len() {
                self.pages.push(Page { category: note.category.clone(), pieces: Vec::new(), changed: true });
            }
            self.pages[place].pieces.push(Piece::Note(note.clone()));
            self.pages[place].changed = true;
            note
        })
    }
}

impl Markdown {
    fn open(&self) -> Result<Book, StoreError> {
        let mut book = Book { pages: Vec::new(), last_id: 0, saved_id: 0, _lock: None };
        let folder = match File::open(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(book),
            folder => folder.map_err(|error| fault(&self.0, error))?,
        };
        flock(&folder, FlockOperation::LockExclusive).map_err(|error| fault(&self.0, error.into()))?;
        book._lock = Some(folder);
        for entry in fs::read_dir(&self.0).map_err(|error| fault(&self.0, error))?.flatten() {
            let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
            let Some(Ok(category)) = name.strip_suffix(".md").map(Category::parse) else { continue };
            if path != self.path(&category) {
                return Err(StoreError::elsewhere(format!(
                    "{} must be named {}.md; rename it",
                    path.display(),
                    category.name()
                )));
            }
            let text = from_file(&files::read_up_to(&path, LARGEST_PAGE_MIB).map_err(|error| fault(&path, error))?);
            let text = text.map_err(|line| StoreError::elsewhere(format!("{}:{line} {NOT_UTF8}", path.display())))?;
            let pieces = parse(&text, &category);
            book.pages.push(Page { category, pieces, changed: false });
        }
        let saved = files::read_text(&self.0.join(LAST_ID)).ok().and_then(|id| id.trim().parse::<u32>().ok());
        book.saved_id = saved.map_or(0, i64::from);
        // Items that were written or copied by hand get ids of their own.
        let (mut last_id, mut seen) = (book.notes().map(|note| note.id).fold(book.saved_id, i64::max), HashSet::new());
        book.edit(&mut |note| {
            if note.id == 0 || !seen.insert(note.id) {
                last_id += 1;
                note.id = last_id;
            }
            true
        });
        book.last_id = last_id;
        // On a card that is full or read-only they can still be found, and the next change reports the fault.
        let _ = self.save(&mut book);
        Ok(book)
    }

    fn path(&self, category: &Category) -> PathBuf {
        self.0.join(format!("{}.md", category.name()))
    }

    fn save(&self, book: &mut Book) -> Result<(), StoreError> {
        let write =
            |path: &Path, text: String| files::replace(path, text.as_bytes()).map_err(|error| fault(path, error));
        if book.last_id != book.saved_id {
            write(&self.0.join(LAST_ID), format!("{}\n", book.last_id))?;
            book.saved_id = book.last_id;
        }
        for page in book.pages.iter_mut().filter(|page| page.changed) {
            write(&self.path(&page.category), page.pieces.iter().map(render).collect())?;
            page.changed = false;
        }
        Ok(())
    }

    fn edit(&self, edit: &mut dyn FnMut(&mut Note) -> bool) -> Result<(), StoreError> {
        let mut book = self.open()?;
        book.edit(edit);
        self.save(&mut book)
    }
}

impl Memory for Markdown {
    fn add(&self, notes: &[Note]) -> Result<Vec<Note>, StoreError> {
        fs::create_dir_all(&self.0).map_err(|error| fault(&self.0, error))?;
        let mut book = self.open()?;
        let added = notes.iter().map(|note| book.add(note)).collect();
        self.save(&mut book).map(|()| added)
    }

    fn search(&self, query: &str, _: Option<&Meaning>, filter: &Filter, _: usize) -> Result<Vec<Found>, StoreError> {
        let (book, stemmer) = (self.open()?, Stemmer::new()?);
        let query = stemmer.of_query(query)?;
        let (mut ranking, mut searched) = (Bm25::new(&query), 0);
        for note in book.notes().filter(|note| filter.admits(note)) {
            ranking.add(note.id, &stemmer.of_note(&note.text)?);
            searched += 1;
        }
        Ok(ranking.finish(searched))
    }

    fn list(&self, filter: &Filter, end: End, most: usize) -> Result<Vec<Note>, StoreError> {
        let (book, mut notes) = (self.open()?, Vec::<&Note>::new());
        // They are nearly in order already.
        for note in book.notes().filter(|note| filter.admits(note)) {
            notes.insert(notes.partition_point(|other| other.id < note.id), note);
        }
        let skipped = if end == End::Newest { notes.len().saturating_sub(most) } else { 0 };
        Ok(notes.into_iter().skip(skipped).take(most).cloned().collect())
    }

    fn count(&self, filter: &Filter) -> Result<usize, StoreError> {
        Ok(self.open()?.notes().filter(|note| filter.admits(note)).count())
    }

    fn archive(&self, ids: &[i64], archived: bool) -> Result<(), StoreError> {
        self.edit(&mut |note| {
            if ids.contains(&note.id) {
                note.archived = archived;
            }
            true
        })
    }

    fn remove(&self, ids: &[i64]) -> Result<(), StoreError> {
        self.edit(&mut |note| !ids.contains(&note.id))
    }
}
