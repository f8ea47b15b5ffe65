//! What a turn is told of the past. It is never saved with the turn, or memory would feed on itself.

use super::{Past, prompting, words};
use crate::base::message::Message;
use crate::base::text::{one_line, shorten};
use crate::base::zone::Zone;
use crate::memory::{Category, Filter, Note, Scope};
use crate::policy::{Role, Sender};
use crate::providers::Requester;
use crate::store::notes::Stemmer;
use crate::store::{Bookmark, Fact, SavedTurn, StoreError};

const NOTES_RECALLED: usize = 5;
const NOTES_BYTES: usize = 2000;
/// A summary or the notes get this much even where nothing else fits.
const LEAST_BYTES: usize = 600;
const REWRITE: &str = "Rewrite the user's last message as a search query that stands alone, in the same language. \
                       Name what words like \"it\" refer to. Answer with the query only.";
const REFERRING: &str = "again also else he her him it its one ones same she that their them then there these they this those";

/// All that one turn is told of the past: pinned facts, notes, a summary, the latest turns and related ones.
#[derive(Default)]
pub struct RecalledContext {
    facts: Vec<Fact>,
    /// The facts as the prompt has them.
    pinned: String,
    summary: String,
    pub notes: Vec<Note>,
    /// The turns since the summary.
    turns: Vec<SavedTurn>,
    pub history: Vec<Message>,
    /// The most related first, and the latest turns' own passages among them.
    related: Vec<Note>,
    /// The passages of `history`.
    shown: Vec<String>,
}

impl Past {
    /// Where the store fails it has raised an alert, and the turn goes on without that part.
    pub fn recall(
        &self,
        sender: &Sender,
        text: &str,
        is_talk: bool,
        requester: Requester,
    ) -> RecalledContext {
        let (settings, conversation, mut recalled) = (
            self.limits(),
            &sender.conversation,
            RecalledContext::default(),
        );
        let marks = self
            .transcripts()
            .bookmarks(conversation)
            .unwrap_or_default();
        recalled.turns = self
            .transcripts()
            .turns(conversation, marks.summarised, settings.recent_turns)
            .unwrap_or_default();
        recalled.fold(
            marks.summarised,
            marks.summary,
            self.settings.get().max_history,
        );
        let bookmarks = self.finish_clearing(conversation);
        let rewrites = bookmarks
            .as_ref()
            .is_ok_and(|marks| marks.rewrite.unwrap_or(settings.query_rewrite));
        // An order for a device must not wait for one more request.
        let rewritten = (rewrites && is_talk && is_vague(text))
            .then(|| self.rewrite(sender, &recalled.turns, text, requester))
            .flatten();
        let query =
            rewritten.map_or_else(|| text.into(), |rewritten| format!("{rewritten} {text}"));
        let (own, is_member) = (
            || Scope::Only(conversation.clone()),
            sender.role >= Role::Member,
        );
        if is_member {
            recalled.facts = self.profile.facts().unwrap_or_default();
            recalled.pinned = recalled
                .facts
                .iter()
                .map(|fact| format!("[{}] {}\n", fact.id, fact.text))
                .collect();
        }
        let shares = is_member && self.policy.bots().permit(sender, "memory_recall").is_ok();
        let scope = match (shares, bookmarks.is_ok()) {
            (true, true) => Scope::SeenBy(conversation.clone()),
            (true, false) => Scope::Only(String::new()),
            (false, true) => own(),
            (false, false) => return recalled,
        };
        let notes = Filter {
            without: vec![Category::Conversation],
            ..Filter::new(scope)
        };
        recalled.notes = self
            .memory
            .recall(&query, &notes, &[], NOTES_RECALLED)
            .unwrap_or_default();
        if bookmarks.is_ok() && settings.related_turns > 0 && sender.is_in_person() {
            // Turns that no model answered may have left the history without being made searchable.
            let is_full = recalled.turns.len() >= settings.recent_turns;
            if is_talk
                && is_full
                && recalled
                    .turns
                    .first()
                    .is_none_or(|oldest| oldest.id > marks.indexed)
            {
                let _ = self.index(sender);
            }
            let turns = Filter {
                category: Some(Category::Conversation),
                ..Filter::new(own())
            };
            let most = settings.related_turns + recalled.shown.len();
            recalled.related = self
                .memory
                .recall(&query, &turns, &[], most)
                .unwrap_or_default();
        }
        recalled
    }

    /// For the `<context>` block.
    pub fn fitted(&self, recalled: &RecalledContext, room: usize) -> String {
        recalled.fitted(room, self.limits().related_turns, &self.settings.get().zone)
    }

    fn rewrite(
        &self,
        sender: &Sender,
        turns: &[SavedTurn],
        text: &str,
        requester: Requester,
    ) -> Option<String> {
        let latest = turns
            .get(turns.len().saturating_sub(3)..)
            .filter(|latest| !latest.is_empty())?;
        let earlier: String = latest
            .iter()
            .map(|turn| shorten(&words::spoken(turn), LEAST_BYTES) + "\n")
            .collect();
        let (request, quiet) = (
            format!("{earlier}Last message: {text}"),
            Requester {
                progress: &drop,
                ..requester
            },
        );
        let asked = self.providers.ask(
            self.models.for_job("hint:fast", sender).as_deref(),
            quiet,
            |model| prompting::write(model, REWRITE, &request, quiet),
        );
        Some(shorten(&asked.ok()?.1?, LEAST_BYTES))
    }

    /// `/queryrewrite`. It switches the rewriting if `on` is given, and returns whether it is on.
    pub fn query_rewriting(
        &self,
        conversation: &str,
        on: Option<bool>,
    ) -> Result<bool, StoreError> {
        match on {
            Some(on) => self
                .conversations
                .set(conversation, Bookmark::Rewrite(on))
                .map(|()| on),
            None => Ok(self
                .conversations
                .bookmarks(conversation)?
                .rewrite
                .unwrap_or(self.limits().query_rewrite)),
        }
    }
}

/// Too short to search for, or leaning on what was said before.
fn is_vague(text: &str) -> bool {
    let words: Vec<&str> = text
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let refers = |word: &&str| {
        REFERRING
            .split(' ')
            .any(|known| known.eq_ignore_ascii_case(word))
    };
    text.len() <= 200 && (words.len() <= 5 || words.iter().any(refers))
}

impl RecalledContext {
    /// Puts `summary` in the place of the turns up to `last`.
    pub(super) fn fold(&mut self, last: i64, summary: String, most_messages: usize) {
        self.turns.retain(|turn| turn.id > last);
        (self.summary, self.history) = (summary, words::history(&self.turns, most_messages));
        let count = self
            .history
            .iter()
            .filter(|message| matches!(message, Message::User(_)))
            .count();
        self.shown = self
            .turns
            .iter()
            .rev()
            .take(count)
            .flat_map(words::passages)
            .collect();
    }

    /// The pinned fact that shares the most words with `question`, for when no capable model can be shown them all.
    pub fn fact_about(&self, question: &str) -> Option<&Fact> {
        self.facts.first()?;
        let stemmer = Stemmer::new().ok()?;
        let asked = stemmer.of_query(question).ok()?;
        let (mut best, mut most_shared) = (None, 0);
        for fact in &self.facts {
            let own = stemmer.of_note(&fact.text).ok()?;
            let shared = asked.iter().filter(|stem| own.contains(stem)).count();
            if shared > most_shared {
                (best, most_shared) = (Some(fact), shared);
            }
        }
        best
    }

    /// What the turns and the summary have of `room`.
    pub fn room_for_turns(&self, room: usize) -> usize {
        room.saturating_sub(self.pinned.len())
    }

    pub fn overflows(&self, room: usize) -> bool {
        self.summary.len() + words::size(&self.history) > self.room_for_turns(room)
    }

    /// Pinned facts are never cut, and related turns get what the latest ones leave.
    fn fitted(&self, room: usize, most_related: usize, zone: &Zone) -> String {
        let share = LEAST_BYTES.max(self.room_for_turns(room) / 3);
        let mut notes = String::new();
        for note in &self.notes {
            let left = NOTES_BYTES.min(share).saturating_sub(notes.len());
            if left >= note.text.len().min(200) {
                notes += &format!("{}\n", shorten(&note.line(), left));
            }
        }
        let summary = if self.summary.is_empty() {
            String::new()
        } else {
            shorten(&self.summary, share) + "\n"
        };
        let mut left = self
            .room_for_turns(room)
            .saturating_sub(notes.len() + summary.len() + words::size(&self.history));
        let mut related = String::new();
        for note in self
            .related
            .iter()
            .filter(|note| !self.shown.contains(&note.text))
            .take(most_related)
        {
            let line = format!(
                "{}: {}\n",
                zone.show(note.created / 60 * 60),
                one_line(&note.text)
            );
            if let Some(rest) = left.checked_sub(line.len()) {
                (left, related) = (rest, related + &line);
            }
        }
        let parts = [
            ("The owner's pinned facts", &self.pinned),
            ("Summary of this conversation's earlier turns", &summary),
            ("Related earlier turns, all dealt with", &related),
            ("Notes", &notes),
        ];
        parts
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(title, text)| format!("{title}:\n{text}"))
            .collect()
    }
}
