//! Forgetting a note everywhere. Its words are also in the turn that dictated it and in those that said it again, in their
//! searchable passages and summaries, and in the terminal's line history.

use std::path::Path;

use super::parts::{Parts, talk};
use super::{Category, Filter, Note, Notebook, Scope};
use crate::base::files;
use crate::store::notes::NoteMatcher;
use crate::store::{Conversations, StoreError};

impl Notebook {
    /// Returns what was deleted. With `only_from`, a note from another source is refused.
    pub fn forget(
        &self,
        id: i64,
        filter: &Filter,
        only_from: Option<&str>,
    ) -> Result<Note, StoreError> {
        let note = self.get(id, filter)?;
        if only_from.is_some_and(|source| source != note.source) {
            return Err(StoreError::Refused(format!(
                "note {id} is someone else's; ask the owner to forget it"
            )));
        }
        let (parts, trace, saved) = (
            self.parts(),
            NoteMatcher::new(&note),
            Conversations(self.database.clone()),
        );
        let tellings = saved.tellings(&trace)?;
        // Each step can be repeated, and the note goes last, so that after a failure it can be forgotten again.
        let mut is_traced = |passage: &Note| {
            let is_of_turn = |words: String| {
                passage.text.split(' ').all(|word| {
                    matches!(word, "User:" | "Assistant:" | "|") || words.contains(word)
                })
            };
            let same_time = tellings
                .iter()
                .filter(|it| it.created == passage.created && it.conversation == passage.scope);
            same_time
                .filter_map(|telling| saved.words_of(telling).ok())
                .any(is_of_turn)
                || trace.is_quoted_in(&passage.text)
                || trace.can_reach(&passage.scope, passage.created)
                    && trace.is_told_in(&passage.text)
        };
        parts.change(&talk(), &mut is_traced, &|backend, ids| backend.remove(ids))?;
        cut_from_nightly_summaries(&parts, &trace)?;
        self.on_forgetting.get().inspect(|erase| erase(&trace));
        saved.erase(&trace, &tellings)?;
        self.unsaved
            .erase(&trace, &self.unsaved.tellings(&trace)?)?;
        cut_from_line_history(&parts.settings.line_history, &trace);
        parts.with(|backend| backend.remove(&[id]))?;
        saved.wipe()?;
        self.wake();
        Ok(note)
    }
}

fn cut_from_nightly_summaries(parts: &Parts, trace: &NoteMatcher) -> Result<(), StoreError> {
    let filter = Filter {
        category: Some(Category::Daily),
        since: Some(trace.note.created),
        ..Filter::everything()
    };
    let filter = Filter {
        scope: Scope::Only(trace.note.source.clone()),
        ..filter
    };
    parts.with(|backend| {
        backend.each(&filter, &mut |summary| {
            let rest = trace.cut_from(&summary.text);
            if summary.id == trace.note.id || summary.scope.is_empty() || rest == summary.text {
                return Ok(());
            }
            if !rest.trim().is_empty() {
                backend.add(&[Note {
                    text: rest.trim().into(),
                    ..summary.clone()
                }])?;
            }
            backend.remove(&[summary.id])
        })
    })
}

/// The history is a convenience, and a fault in it must not keep a note from being forgotten.
fn cut_from_line_history(file: &Path, trace: &NoteMatcher) {
    if let Ok(lines) = files::read_text(file) {
        let rest: String = lines
            .split_inclusive('\n')
            .filter(|line| !trace.is_hinted_at_in(line))
            .collect();
        let _ = files::update(file, rest.as_bytes());
    }
}
