//! What a turn is told of the past. It is never saved with the turn, or memory would feed on itself.

use super::{Agent, summary, words};
use crate::base::message::Message;
use crate::base::text::{one_line, shorten};
use crate::base::zone::Zone;
use crate::memory::{Category, Filter, Note, Scope};
use crate::policy::{Role, Sender};
use crate::providers::Requester;
use crate::store::notes::Stemmer;
use crate::store::{Bookmark, SavedTurn};
use crate::tools::is_in_person;

const NOTES_RECALLED: usize = 5;
const NOTES_BYTES: usize = 2000;
/// A summary or the notes get this much even where nothing else fits.
const LEAST_BYTES: usize = 600;
const REWRITE: &str = "Rewrite the user's last message as a search query that stands alone, in the same language. \
                       Name what words like \"it\" refer to. Answer with the query only.";
const REFERRING: &str = "again also else he her him it its one ones same she that their them then there these they this those";

#[derive(Default)]
pub struct Backdrop {
    pinned: String,
    summary: String,
    pub notes: Vec<Note>,
    /// Those since the summary.
    turns: Vec<SavedTurn>,
    pub history: Vec<Message>,
    /// The most related first, and the latest turns' own passages among them.
    related: Vec<Note>,
    /// The passages of `history`.
    shown: Vec<String>,
}

impl Agent {
    /// Where the store fails it has raised an alert, and the turn goes on without that part.
    pub(in crate::agent) fn backdrop(
        &self,
        sender: &Sender,
        text: &str,
        is_talk: bool,
        caller: Requester,
    ) -> Backdrop {
        let (settings, conversation, mut backdrop) =
            (self.past(), &sender.conversation, Backdrop::default());
        let marks = self
            .transcripts()
            .bookmarks(conversation)
            .unwrap_or_default();
        backdrop.turns = self
            .transcripts()
            .turns(conversation, marks.summarised, settings.recent_turns)
            .unwrap_or_default();
        backdrop.fold(marks.summarised, marks.summary, self.settings().max_history);
        let bookmarks = self.finish_clearing(conversation);
        let rewrites = bookmarks
            .as_ref()
            .is_ok_and(|marks| marks.rewrite.unwrap_or(settings.query_rewrite));
        // An order for a device must not wait for one more request.
        let rewritten = (rewrites && is_talk && is_vague(text))
            .then(|| self.rewrite(sender, &backdrop.turns, text, caller))
            .flatten();
        let query =
            rewritten.map_or_else(|| text.into(), |rewritten| format!("{rewritten} {text}"));
        let (own, is_member) = (
            || Scope::Only(conversation.clone()),
            sender.role >= Role::Member,
        );
        if is_member {
            let pins = self.profile().facts().unwrap_or_default();
            backdrop.pinned = pins
                .iter()
                .map(|pin| format!("[{}] {}\n", pin.id, pin.text))
                .collect();
        }
        let shares = is_member && self.controls.bots().permit(sender, "memory_recall").is_ok();
        let scope = match (shares, bookmarks.is_ok()) {
            (true, true) => Scope::SeenBy(conversation.clone()),
            (true, false) => Scope::Only(String::new()),
            (false, true) => own(),
            (false, false) => return backdrop,
        };
        let notes = Filter {
            without: vec![Category::Conversation],
            ..Filter::new(scope)
        };
        backdrop.notes = self
            .memory
            .recall(&query, &notes, &[], NOTES_RECALLED)
            .unwrap_or_default();
        if bookmarks.is_ok() && settings.related_turns > 0 && is_in_person(sender) {
            // Turns that no model answered, or that an older version saved, have left the history and are not searchable.
            let is_full = backdrop.turns.len() >= settings.recent_turns;
            if is_talk
                && is_full
                && backdrop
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
            let most = settings.related_turns + backdrop.shown.len();
            backdrop.related = self
                .memory
                .recall(&query, &turns, &[], most)
                .unwrap_or_default();
        }
        backdrop
    }

    /// For the `<context>` block.
    pub(in crate::agent) fn fitted(&self, backdrop: &Backdrop, room: usize) -> String {
        backdrop.fitted(room, self.past().related_turns, &self.settings().zone)
    }

    fn rewrite(
        &self,
        sender: &Sender,
        turns: &[SavedTurn],
        text: &str,
        caller: Requester,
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
                ..caller
            },
        );
        let asked = self.providers.ask(
            self.model_for("hint:fast", sender).as_deref(),
            quiet,
            |model| summary::write(model, REWRITE, &request, quiet),
        );
        Some(shorten(&asked.ok()?.1?, LEAST_BYTES))
    }

    /// `/queryrewrite`.
    pub(in crate::agent) fn choose_rewriting(
        &self,
        sender: &Sender,
        choice: &str,
    ) -> Result<String, String> {
        let conversation = &sender.conversation;
        let chosen = match choice.to_lowercase().as_str() {
            "" | "status" => self
                .conversations
                .bookmarks(conversation)
                .map(|marks| marks.rewrite),
            choice @ ("on" | "off") => {
                sender.require(Role::Member, "change query rewriting")?;
                self.conversations
                    .set(conversation, Bookmark::Rewrite(choice == "on"))
                    .map(|()| Some(choice == "on"))
            }
            _ => return Err("use /queryrewrite on, or /queryrewrite off".into()),
        };
        Ok(match chosen.map_err(|error| error.to_string())?.unwrap_or(self.past().query_rewrite) {
            true => "Query rewriting is on: a model spells out a vague follow-up before the memory is searched.".into(),
            false => "Query rewriting is off: the memory is searched for the message as it stands.".into(),
        })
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

impl Backdrop {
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
    pub fn pinned_about(&self, question: &str) -> Option<&str> {
        self.pinned.lines().next()?;
        let (stemmer, mut best) = (Stemmer::new().ok()?, (0, None));
        let asked = stemmer.of_query(question).ok()?;
        for line in self.pinned.lines() {
            let own = stemmer.of_note(line.split_once(' ')?.1).ok()?;
            let shared = asked.iter().filter(|stem| own.contains(stem)).count();
            if shared > best.0 {
                best = (shared, Some(line));
            }
        }
        best.1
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
