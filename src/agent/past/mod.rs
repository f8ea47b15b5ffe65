//! A conversation's past: the latest turns as they were, a summary of those before, and a search through all of them.

mod nightly;
mod recall;
mod settings;
mod summary;
mod words;

use std::sync::Arc;

pub use recall::Backdrop;
pub use settings::PastSettings;

use super::Agent;
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::Message;
use crate::memory::{Category, Filter, NewNote, Scope};
use crate::policy::Sender;
use crate::store::{Bookmark, Bookmarks, Conversations, StoreError, TurnId};
use crate::tools::{is_in_person, reports_forgetting};

/// After a long run of direct commands, only this many become searchable.
const MOST_INDEXED_AT_ONCE: usize = 100;

impl Agent {
    /// Where turns are kept: on the disk, or with `auto_save` off in RAM.
    pub(super) fn transcripts(&self) -> &Conversations {
        if self.past().auto_save {
            &self.conversations
        } else {
            &self.memory.unsaved
        }
    }

    /// As [`Conversations::append`]. The database reports its own failures, and a turn goes on without it.
    pub(super) fn transcribe(
        &self,
        conversation: &str,
        turn: Option<TurnId>,
        messages: &[Message],
        is_exposed: bool,
    ) -> Option<TurnId> {
        // A turn that forgets a note names it, and a model may go on to repeat it.
        if messages.iter().any(|message| {
            !matches!(message, Message::User(_)) && reports_forgetting(message.text())
        }) {
            let _ = turn.map(|turn| {
                self.transcripts()
                    .delete(conversation, turn)
                    .and_then(|()| self.transcripts().wipe())
            });
            return None;
        }
        self.transcripts()
            .append(
                conversation,
                turn,
                messages,
                is_exposed,
                self.past().messages_kept,
            )
            .ok()
    }

    /// The route for `hint`, else the conversation's own model. A conversation that chose a local model stays local.
    fn model_for(&self, hint: &str, sender: &Sender) -> Option<String> {
        let own = self.model_of(sender);
        let would_leave = own.as_ref().is_some_and(|own| self.providers.is_local(own))
            && !self.providers.is_local(hint);
        if self.providers.resolve(hint).is_ok() && !would_leave {
            Some(hint.into())
        } else {
            own
        }
    }

    /// Makes the turns so far searchable. Direct commands wait for this, as the memory may be across a network.
    pub(super) fn index(&self, sender: &Sender) -> Result<(), StoreError> {
        let (settings, conversation) = (self.past(), &sender.conversation);
        self.transcripts().prune()?;
        // Schedules and rules repeat one prompt for ever, and would push people's turns out of the memory.
        if !settings.auto_save || !is_in_person(sender) {
            return Ok(());
        }
        let indexed = self.finish_clearing(conversation)?.indexed;
        let turns = self
            .conversations
            .turns(conversation, indexed, MOST_INDEXED_AT_ONCE)?;
        for turn in &turns {
            for text in words::passages(turn) {
                let draft = NewNote {
                    text: &text,
                    source: conversation,
                    category: Category::Conversation,
                    scope: conversation,
                };
                self.memory.store_as_of(&draft, turn.created)?;
            }
        }
        turns.last().map_or(Ok(()), |last| {
            self.conversations
                .set(conversation, Bookmark::Indexed(last.id))
        })
    }

    /// Drops the history and the summary at once. The searchable turns follow in the conversation's own lane, which
    /// puts that after a running turn, before the next one, and out of the way of direct commands.
    pub(super) fn clear(
        self: &Arc<Self>,
        conversation: &str,
        erase: bool,
    ) -> Result<(), StoreError> {
        if !self.past().auto_save {
            self.memory.unsaved.clear(conversation, Some(erase))?;
        }
        self.conversations.clear(conversation, Some(erase))?;
        let (agent, name) = (self.clone(), conversation.to_string());
        let job =
            move |ready: Result<&Cancel, &str>| drop(ready.map(|_| agent.finish_clearing(&name)));
        self.lanes.push(
            conversation.into(),
            Moment::now(),
            Cancel::default(),
            Box::new(job),
        );
        Ok(())
    }

    /// The bookmarks, once nothing of a `/clear` is left to do. Until then the searchable turns must be left alone.
    fn finish_clearing(&self, conversation: &str) -> Result<Bookmarks, StoreError> {
        let bookmarks = self.conversations.bookmarks(conversation)?;
        let Some(erase) = bookmarks.erasing else {
            return Ok(bookmarks);
        };
        for category in [Category::Conversation, Category::Daily] {
            let filter = Filter {
                category: Some(category),
                ..Filter::new(Scope::Only(conversation.into()))
            };
            match erase {
                true => self.memory.clear(&Filter {
                    archived: None,
                    ..filter
                })?,
                false => self.memory.archive(&filter, true)?,
            };
        }
        self.conversations.set(conversation, Bookmark::Cleared)?;
        if erase {
            self.conversations.wipe()?;
        }
        self.conversations.bookmarks(conversation)
    }
}
