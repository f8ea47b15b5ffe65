//! Forgetting a note everywhere. Its words are also in the turn that dictated it and in those that said it again, in their
//! searchable passages and summaries, and in the terminal's line history.

use std::path::Path;

use super::active::{ActiveBackend, saved_turns};
use super::{Category, Filter, Note, Notebook, Scope};
use crate::base::files;
use crate::store::notes::NoteMatcher;
use crate::store::{Conversations, NoteRefusal, StoreError};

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
            return Err(NoteRefusal::NotYourNote(id).into());
        }
        let active = self.active();
        let matcher = NoteMatcher::new(&note);
        let saved = Conversations(self.database.clone());
        let matching_turns = saved.matching_turns(&matcher)?;
        // Each step can be repeated, and the note goes last, so that after a failure it can be forgotten again.
        let mut gives_note_away = |passage: &Note| {
            let is_of_turn = |words: String| {
                passage.text.split(' ').all(|word| {
                    matches!(word, "User:" | "Assistant:" | "|") || words.contains(word)
                })
            };
            let same_time = matching_turns
                .iter()
                .filter(|it| it.created == passage.created && it.conversation == passage.scope);
            same_time
                .filter_map(|matching| saved.words_of(matching).ok())
                .any(is_of_turn)
                || matcher.is_quoted_in(&passage.text)
                || matcher.can_reach(&passage.scope, passage.created)
                    && matcher.is_told_in(&passage.text)
        };
        active.change(&saved_turns(), &mut gives_note_away, &|backend, ids| {
            backend.remove(ids)
        })?;
        cut_from_nightly_summaries(&active, &matcher)?;
        if let Some(erase) = self.on_forgetting.get() {
            erase(&matcher);
        }
        saved.erase(&matcher, &matching_turns)?;
        self.unsaved
            .erase(&matcher, &self.unsaved.matching_turns(&matcher)?)?;
        cut_from_line_history(&active.settings.line_history, &matcher);
        active.with(|backend| backend.remove(&[id]))?;
        saved.wipe()?;
        self.wake();
        Ok(note)
    }
}

fn cut_from_nightly_summaries(
    active: &ActiveBackend,
    matcher: &NoteMatcher,
) -> Result<(), StoreError> {
    let filter = Filter {
        category: Some(Category::Daily),
        since: Some(matcher.note.created),
        scope: Scope::Only(matcher.note.source.clone()),
        ..Filter::everything()
    };
    active.with(|backend| {
        backend.each(&filter, &mut |summary| {
            let rest = matcher.cut_from(&summary.text);
            if summary.id == matcher.note.id || summary.scope.is_empty() || rest == summary.text {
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
fn cut_from_line_history(file: &Path, matcher: &NoteMatcher) {
    if let Ok(lines) = files::read_text(file) {
        let rest: String = lines
            .split_inclusive('\n')
            .filter(|line| !matcher.is_hinted_at_in(line))
            .collect();
        let _ = files::update(file, rest.as_bytes());
    }
}
