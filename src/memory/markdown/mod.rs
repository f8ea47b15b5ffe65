//! Notes as Markdown that a person can read and edit, with a file for each category.
//!
//! The files are the only truth, and are read afresh by each call.

mod book;
mod format;
#[cfg(test)]
mod fuzz;
mod reader;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use super::bm25::Bm25;
use super::{Filter, Note, NoteBackend};
use crate::store::StoreError;
use crate::store::notes::{End, Found, Meaning, Stemmer, Visit};
use book::{Book, Edit, fault};

/// Holds the highest id ever given, so that a forgotten note's is not given again.
pub const LAST_ID: &str = "last-id";
/// In the home, and not in the workspace, where a tool could read one sender's conversation to another.
pub const MARKDOWN_FOLDER: &str = "memory";
/// Every change reads all the files and writes one anew, so changes are best made many at a time.
const BATCH: usize = 4096;

pub struct Markdown(pub PathBuf);

impl Markdown {
    /// Gives `visit` the first `most` notes that match, from that `end`.
    fn read(&self, filter: &Filter, end: End, most: usize, visit: Visit) -> Result<(), StoreError> {
        let (mut book, mut left) = (Book::open(&self.0)?, most);
        book.unlock();
        let mut places = std::mem::take(&mut book.places);
        places.retain(|place| {
            filter
                .ids
                .as_ref()
                .is_none_or(|ids| ids.contains(&place.id.into()))
        });
        if end == End::Newest {
            places.reverse();
        }
        for place in places {
            if left == 0 {
                break;
            }
            let note = book.note(place)?;
            if filter.admits(&note) {
                left -= 1;
                visit(note)?;
            }
        }
        Ok(())
    }

    fn edit(&self, ids: &[i64], edit: Edit) -> Result<(), StoreError> {
        let mut book = Book::open(&self.0)?;
        ids.iter().for_each(|id| book.edit(*id, edit));
        book.save(&[])
    }
}

impl NoteBackend for Markdown {
    fn add(&self, notes: &[Note]) -> Result<Vec<Note>, StoreError> {
        fs::create_dir_all(&self.0).map_err(|error| fault(&self.0, error))?;
        let mut book = Book::open(&self.0)?;
        let mut by_text = BTreeMap::<&str, Vec<&Note>>::new();
        notes
            .iter()
            .for_each(|note| by_text.entry(&note.text).or_default().push(note));
        // For each of `notes`, the one in the files that stands for it.
        let mut kept = BTreeMap::new();
        for place in book.places.clone() {
            let old = book.note(place)?;
            if let Some(twin) = by_text
                .get(old.text.as_str())
                .into_iter()
                .flatten()
                .find(|it| it.key() == old.key())
            {
                kept.insert(twin.key(), old);
            }
        }
        let (mut new, mut answers) = (Vec::<Note>::new(), Vec::new());
        for note in notes {
            let known = kept.entry(note.key()).or_insert_with(|| {
                book.last_id = book.last_id.saturating_add(1);
                let note = Note {
                    id: book.last_id.into(),
                    ..note.clone()
                };
                new.push(note.clone());
                note
            });
            if known.archived && !note.archived {
                known.archived = false;
                book.edit(known.id, Edit::Archive(false));
                new.iter_mut()
                    .filter(|new| new.id == known.id)
                    .for_each(|new| new.archived = false);
            }
            answers.push(known.clone());
        }
        book.save(&new).map(|()| answers)
    }

    fn search(
        &self,
        query: &str,
        _: Option<&Meaning>,
        filter: &Filter,
        _: usize,
    ) -> Result<Vec<Found>, StoreError> {
        let stemmer = Stemmer::new()?;
        let query = stemmer.of_query(query)?;
        let (mut ranking, mut searched) = (Bm25::new(&query), 0);
        self.each(filter, &mut |note| {
            searched += 1;
            stemmer
                .of_note(&note.text)
                .map(|stems| ranking.add(note.id, &stems))
        })?;
        Ok(ranking.finish(searched))
    }

    fn list(&self, filter: &Filter, end: End, most: usize) -> Result<Vec<Note>, StoreError> {
        let mut notes = Vec::new();
        self.read(filter, end, most, &mut |note| {
            notes.push(note);
            Ok(())
        })?;
        if end == End::Newest {
            notes.reverse();
        }
        Ok(notes)
    }

    fn each(&self, filter: &Filter, visit: Visit) -> Result<(), StoreError> {
        self.read(filter, End::Oldest, usize::MAX, visit)
    }

    fn batch(&self) -> usize {
        BATCH
    }

    fn count(&self, filter: &Filter) -> Result<usize, StoreError> {
        let mut count = 0;
        self.each(filter, &mut |_| {
            count += 1;
            Ok(())
        })?;
        Ok(count)
    }

    fn archive(&self, ids: &[i64], archived: bool) -> Result<(), StoreError> {
        self.edit(ids, Edit::Archive(archived))
    }

    fn remove(&self, ids: &[i64]) -> Result<(), StoreError> {
        self.edit(ids, Edit::Remove)
    }
}
