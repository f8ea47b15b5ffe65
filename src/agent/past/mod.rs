//! A conversation's past: the latest turns as they were, a summary of those before, and a search through all of them.

mod nightly;
mod prompting;
mod recall;
mod summary;
mod words;

use std::sync::{Arc, Mutex};

pub use recall::RecalledContext;

use super::AgentParts;
use super::models::ModelChooser;
use super::past_settings::PastSettings;
use super::settings::LiveSettings;
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::Message;
use crate::commands::TurnQueue;
use crate::events::Bus;
use crate::memory::{Category, Filter, NewNote, Notebook, Scope};
use crate::policy::{Policy, Sender};
use crate::providers::ReliableProvider;
use crate::store::{Bookmark, Bookmarks, Conversations, Profile, StoreError, TurnId};

/// After a long run of plain commands, only this many become searchable.
const MOST_INDEXED_AT_ONCE: usize = 100;

/// Saves, summarises and recalls the turns of all conversations.
pub struct Past {
    settings: LiveSettings,
    conversations: Conversations,
    memory: Arc<Notebook>,
    profile: Profile,
    policy: Arc<Policy>,
    providers: Arc<ReliableProvider>,
    models: Arc<ModelChooser>,
    turns: Arc<TurnQueue>,
    bus: Bus,
    /// Ends the thread of the nightly summary.
    nightly: Mutex<Cancel>,
}

impl Past {
    pub fn new(parts: &AgentParts, settings: LiveSettings, models: Arc<ModelChooser>) -> Self {
        Self {
            settings,
            conversations: parts.conversations.clone(),
            memory: parts.memory.clone(),
            profile: parts.profile.clone(),
            policy: parts.policy.clone(),
            providers: parts.providers.clone(),
            models,
            turns: parts.turns.clone(),
            bus: parts.bus.clone(),
            nightly: Mutex::default(),
        }
    }

    fn limits(&self) -> PastSettings {
        self.settings.get().past
    }

    /// Where turns are kept: on the disk, or with `auto_save` off in RAM.
    pub fn transcripts(&self) -> &Conversations {
        if self.limits().auto_save {
            &self.conversations
        } else {
            &self.memory.unsaved
        }
    }

    /// As [`Conversations::append`]. The database reports its own failures, and a turn goes on without it.
    pub fn transcribe(
        &self,
        conversation: &str,
        turn: Option<TurnId>,
        messages: &[Message],
        is_exposed: bool,
    ) -> Option<TurnId> {
        self.transcripts()
            .append(
                conversation,
                turn,
                messages,
                is_exposed,
                self.limits().messages_kept,
            )
            .ok()
    }

    /// Deletes what has been saved of a turn, and overwrites it on the disk.
    pub fn discard(&self, conversation: &str, turn: TurnId) {
        let transcripts = self.transcripts();
        let _ = transcripts
            .delete(conversation, turn)
            .and_then(|()| transcripts.wipe());
    }

    /// Makes the turns so far searchable. A plain command leaves that to a later turn, as the memory may be across a network.
    pub fn index(&self, sender: &Sender) -> Result<(), StoreError> {
        let (settings, conversation) = (self.limits(), &sender.conversation);
        self.transcripts().prune()?;
        // Schedules and rules repeat one prompt for ever, and would push people's turns out of the memory.
        if !settings.auto_save || !sender.is_in_person() {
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

    /// Drops the history and the summary at once. The searchable turns follow as a job in the turn queue, which
    /// puts that after a running turn, before the next one, and out of the way of plain commands.
    pub fn clear(self: &Arc<Self>, conversation: &str, erase: bool) -> Result<(), StoreError> {
        if !self.limits().auto_save {
            self.memory.unsaved.clear(conversation, Some(erase))?;
        }
        self.conversations.clear(conversation, Some(erase))?;
        let (past, name) = (self.clone(), conversation.to_string());
        let job = move |ready: Option<&Cancel>| drop(ready.map(|_| past.finish_clearing(&name)));
        self.turns.push(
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
            if erase {
                self.memory.clear(&Filter {
                    archived: None,
                    ..filter
                })?;
            } else {
                self.memory.archive(&filter, true)?;
            }
        }
        self.conversations.set(conversation, Bookmark::Cleared)?;
        if erase {
            self.conversations.wipe()?;
        }
        self.conversations.bookmarks(conversation)
    }
}
