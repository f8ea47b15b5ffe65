//! The list of commands that wait for a person's yes.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::Command;
use crate::base::clock::Timestamp;
use crate::base::shares::first_to_go;
use crate::base::sync::lock;
use crate::messages::Bilingual;
use crate::messages::approvals::ApprovalProblem;
use crate::policy::{Role, Sender, codes};
use crate::store::ExpiringStore;

const KEY: &str = "approvals";
const MOST: usize = 64;
/// An expired request is kept this much longer, so that a late yes is told what became of it.
const GRACE: Duration = Duration::from_secs(600);

/// What a question about an output has named. A yes passes these, and nothing that has come up since.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Agreement {
    /// The ids of the rules that keep the output safe.
    pub rules: Vec<String>,
    pub ends_hold: bool,
}

/// A command that waits for a yes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pending {
    pub id: String,
    /// The command in words, as the person was shown it.
    pub text: String,
    /// What a later reply calls it.
    pub title: String,
    /// Those two in the asker's language, if that is not English.
    #[serde(default)]
    pub(super) translated_text: Option<String>,
    #[serde(default)]
    pub(super) translated_title: Option<String>,
    pub command: Command,
    pub asker: Sender,
    /// Whoever asked may withdraw it, but only the owner may approve it.
    pub is_for_owner: bool,
    /// A yes counts only with a one-time code.
    pub needs_code: bool,
    /// It came as an exact command, like `set`, and waits only for its code.
    pub(super) was_exact: bool,
    /// The untrusted content that may have led to it.
    pub(super) untrusted_source: Option<String>,
    pub(super) agreement: Option<Agreement>,
    pub(super) asked: Timestamp,
    /// Whether a bare yes or no in the conversation still means this one.
    pub(super) is_topical: bool,
}

impl Pending {
    #[cfg(feature = "chat")]
    pub fn text_for_asker(&self) -> &str {
        self.translated_text.as_ref().unwrap_or(&self.text)
    }

    #[cfg(feature = "chat")]
    pub fn text(&self) -> Bilingual {
        Bilingual {
            english: self.text.clone(),
            translated: self.translated_text.clone(),
        }
    }

    pub fn title(&self) -> Bilingual {
        Bilingual {
            english: self.title.clone(),
            translated: self.translated_title.clone(),
        }
    }

    pub fn is_topical_for(&self, sender: &Sender) -> bool {
        self.is_topical && self.asker == *sender
    }

    /// The command's arguments and its name, as `status --json` and the portal show them.
    pub fn action_json(&self) -> Json {
        let mut action = Json::Object(self.command.arguments());
        action["command"] = self.command.spec().name.into();
        action
    }
}

/// The waiting requests of all senders.
pub struct Approvals {
    /// They are stored, because with no daemon the question and its answer are two processes.
    store: Arc<ExpiringStore>,
    /// Held from reading the list to writing it, so that two answers cannot both take one request.
    editing: Mutex<()>,
    timeout: Mutex<Duration>,
    watcher: Mutex<Option<Box<dyn Fn() + Send>>>,
}

impl Approvals {
    pub fn new(store: Arc<ExpiringStore>, timeout: Duration) -> Self {
        Self {
            store,
            editing: Mutex::default(),
            timeout: Mutex::new(timeout),
            watcher: Mutex::default(),
        }
    }

    /// Has `watcher` called after each change to the list, in place of any earlier one. It must not block. An expiry is
    /// no change.
    #[cfg(feature = "gateway")]
    pub fn watch(&self, watcher: Box<dyn Fn() + Send>) {
        *lock(&self.watcher) = Some(watcher);
    }

    fn edit(&self, change: &mut dyn FnMut(&mut Vec<Pending>)) {
        let _editing = lock(&self.editing);
        let before = self.store.get(KEY).unwrap_or_else(|| "[]".into());
        let mut list = parse(&before);
        list.retain(|pending| pending.asked.age() < self.timeout() + GRACE);
        change(&mut list);
        if let Some(after) = serde_json::to_string(&list)
            .ok()
            .filter(|after| *after != before)
        {
            self.store.put(KEY, &after, self.timeout() + GRACE);
            if let Some(watcher) = &*lock(&self.watcher) {
                watcher();
            }
        }
    }

    /// Takes the requests that are `wanted` off the list.
    fn remove(&self, wanted: &dyn Fn(&Pending) -> bool) -> Vec<Pending> {
        let mut taken = Vec::new();
        self.edit(&mut |list| taken.extend(list.extract_if(.., |pending| wanted(pending))));
        taken
    }

    pub(super) fn timeout(&self) -> Duration {
        *lock(&self.timeout)
    }

    pub fn set_timeout(&self, timeout: Duration) {
        *lock(&self.timeout) = timeout;
    }

    /// `siblings` are the requests that the same message has raised so far. A bare yes will answer them together.
    pub(super) fn add(&self, pending: Pending, siblings: &[&str]) {
        let command = pending.command.to_json();
        self.edit(&mut |list| {
            list.retain(|other| other.asker != pending.asker || other.command.to_json() != command);
            for other in list.iter_mut().filter(|other| other.asker == pending.asker) {
                other.is_topical = siblings.contains(&other.id.as_str());
            }
            if list.len() >= MOST {
                let askers: Vec<&str> = list
                    .iter()
                    .map(|other| other.asker.conversation.as_str())
                    .collect();
                list.remove(first_to_go(&askers));
            }
            list.push(pending.clone());
        });
    }

    pub fn any(&self, test: &dyn Fn(&Pending) -> bool) -> bool {
        let mut is_found = false;
        self.edit(&mut |list| is_found = list.iter().any(test));
        is_found
    }

    /// For a request that was taken by someone who could not settle it.
    pub(super) fn put_back(&self, pending: &Pending) {
        self.edit(&mut |list| list.push(pending.clone()));
    }

    /// Gives the requests of a scheduled run to its author, who answers by id: a bare yes might mean something else.
    pub fn hand_over(&self, from: &Sender, to: &Sender) {
        self.edit(&mut |list| {
            for pending in list.iter_mut().filter(|pending| pending.asker == *from) {
                pending.asker = to.clone();
                pending.is_topical = false;
            }
        });
    }

    /// The conversation has moved on, and a yes may now be the answer to something else.
    pub fn change_topic(&self, sender: &Sender) {
        self.set_topic(sender, &[]);
    }

    /// A bare yes or no from `sender` now answers these requests, and no others.
    pub fn set_topic(&self, sender: &Sender, ids: &[&str]) {
        self.edit(&mut |list| {
            for pending in list.iter_mut().filter(|pending| pending.asker == *sender) {
                pending.is_topical = ids.contains(&pending.id.as_str());
            }
        });
    }

    /// Takes what a bare yes or no from `sender` answers. Some may have expired.
    pub(super) fn take_topical(&self, sender: &Sender) -> Vec<Pending> {
        self.remove(&|pending| pending.is_topical_for(sender))
    }

    /// Takes the request `id`, which its asker and the owner are entitled to answer.
    pub(super) fn take(&self, sender: &Sender, id: &str) -> Result<Pending, ApprovalProblem> {
        let is_entitled =
            |pending: &Pending| pending.asker == *sender || sender.role == Role::Owner;
        let taken = self
            .remove(&|pending| pending.id.eq_ignore_ascii_case(id) && is_entitled(pending))
            .pop();
        // Someone who left the id out may have put a one-time code in its place.
        let pending =
            taken.ok_or_else(|| ApprovalProblem::NoSuchRequest(codes::mask(id, &mut |_| true)))?;
        self.check_in_time(&pending).map(|()| pending)
    }

    pub fn time_left(&self, pending: &Pending) -> Duration {
        self.timeout().saturating_sub(pending.asked.age())
    }

    pub(super) fn check_in_time(&self, pending: &Pending) -> Result<(), ApprovalProblem> {
        if self.time_left(pending).is_zero() {
            return Err(ApprovalProblem::Expired {
                title: pending.title(),
                after: self.timeout(),
            });
        }
        Ok(())
    }

    /// Drops the requests of one sender, or of everyone, and counts them.
    pub fn withdraw(&self, sender: Option<&Sender>) -> usize {
        self.remove(&|pending| sender.is_none_or(|sender| pending.asker == *sender))
            .len()
    }

    /// Those that have not expired. It never touches the disk, so `status` can call it whatever the database is doing.
    pub fn waiting(&self) -> Vec<Pending> {
        let mut list = parse(&self.store.peek(KEY).unwrap_or_default());
        list.retain(|pending| !self.time_left(pending).is_zero());
        list
    }
}

/// A list that cannot be read is empty, and whoever answers one of its requests is told to ask again.
fn parse(stored: &str) -> Vec<Pending> {
    serde_json::from_str(stored).unwrap_or_default()
}
