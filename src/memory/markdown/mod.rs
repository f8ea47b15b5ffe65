//! Notes as Markdown that a person can read and edit, with a file for each category.
//!
//! The files are the only truth, and are read afresh by each call.

mod folder;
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
use crate::store::notes::{ListFrom, NoteScore, NoteVisitor, QueryVector, Stemmer};
use folder::{Edit, NoteFolder, fault};

/// Holds the highest id ever given, so that a forgotten note's is not given again.
pub const LAST_ID: &str = "last-id";
/// In the home, and not in the workspace, where a tool could read one sender's conversation to another.
pub const MARKDOWN_FOLDER: &str = "memory";
/// Every change reads all the files and writes one anew, so changes are best made many at a time.
const BATCH: usize = 4096;

/// The back end that keeps notes as Markdown files in this folder.
pub struct MarkdownNotes(pub PathBuf);

impl MarkdownNotes {
    /// Gives `visit` the first `most` notes that match, from that `end`.
    fn read(
        &self,
        filter: &Filter,
        end: ListFrom,
        most: usize,
        visit: NoteVisitor,
    ) -> Result<(), StoreError> {
        let mut folder = NoteFolder::open(&self.0)?;
        let mut left = most;
        folder.unlock();
        let mut locations = std::mem::take(&mut folder.locations);
        locations.retain(|location| {
            filter
                .ids
                .as_ref()
                .is_none_or(|ids| ids.contains(&location.id.into()))
        });
        if end == ListFrom::Newest {
            locations.reverse();
        }
        for location in locations {
            if left == 0 {
                break;
            }
            let note = folder.note(location)?;
            if filter.admits(&note) {
                left -= 1;
                visit(note)?;
            }
        }
        Ok(())
    }

    fn edit(&self, ids: &[i64], edit: Edit) -> Result<(), StoreError> {
        let mut folder = NoteFolder::open(&self.0)?;
        for id in ids {
            folder.edit(*id, edit);
        }
        folder.save(&[])
    }
}

impl NoteBackend for MarkdownNotes {
    fn add(&self, notes: &[Note]) -> Result<Vec<Note>, StoreError> {
        fs::create_dir_all(&self.0).map_err(|error| fault(&self.0, error))?;
        let mut folder = NoteFolder::open(&self.0)?;
        let mut by_text = BTreeMap::<&str, Vec<&Note>>::new();
        for note in notes {
            by_text.entry(&note.text).or_default().push(note);
        }
        // For each of `notes`, the one in the files that stands for it.
        let mut kept = BTreeMap::new();
        for location in folder.locations.clone() {
            let old = folder.note(location)?;
            let mut same_text = by_text.get(old.text.as_str()).into_iter().flatten();
            if let Some(twin) = same_text.find(|it| it.key() == old.key()) {
                kept.insert(twin.key(), old);
            }
        }
        let (mut new, mut answers) = (Vec::<Note>::new(), Vec::new());
        for note in notes {
            let known = kept.entry(note.key()).or_insert_with(|| {
                folder.last_id = folder.last_id.saturating_add(1);
                let note = Note {
                    id: folder.last_id.into(),
                    ..note.clone()
                };
                new.push(note.clone());
                note
            });
            if known.archived && !note.archived {
                known.archived = false;
                folder.edit(known.id, Edit::Archive(false));
                if let Some(new) = new.iter_mut().find(|new| new.id == known.id) {
                    new.archived = false;
                }
            }
            answers.push(known.clone());
        }
        folder.save(&new).map(|()| answers)
    }

    fn search(
        &self,
        query: &str,
        _: Option<&QueryVector>,
        filter: &Filter,
        _: usize,
    ) -> Result<Vec<NoteScore>, StoreError> {
        let stemmer = Stemmer::new()?;
        let query = stemmer.of_query(query)?;
        let mut ranking = Bm25::new(&query);
        let mut searched = 0;
        self.each(filter, &mut |note| {
            searched += 1;
            ranking.add(note.id, &stemmer.of_note(&note.text)?);
            Ok(())
        })?;
        Ok(ranking.finish(searched))
    }

    fn list(&self, filter: &Filter, end: ListFrom, most: usize) -> Result<Vec<Note>, StoreError> {
        let mut notes = Vec::new();
        self.read(filter, end, most, &mut |note| {
            notes.push(note);
            Ok(())
        })?;
        if end == ListFrom::Newest {
            notes.reverse();
        }
        Ok(notes)
    }

    fn each(&self, filter: &Filter, visit: NoteVisitor) -> Result<(), StoreError> {
        self.read(filter, ListFrom::Oldest, usize::MAX, visit)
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
