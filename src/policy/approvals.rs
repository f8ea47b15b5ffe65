//! Actions that wait for a person's yes. Every channel uses this one flow.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::allowance::Allowance;
use super::{Role, Sender, codes};
use crate::base::clock::Timestamp;
use crate::base::duration::show;
use crate::base::shares::first_to_go;
use crate::base::sync::lock;
use crate::base::text::{quoted, random_id};
use crate::store::ExpiringStore;

const KEY: &str = "approvals";
const MOST: usize = 64;
/// An expired request is kept this much longer, so that a late yes is told what became of it.
const GRACE: Duration = Duration::from_secs(600);
/// In a request's text, it begins each line of a command or a file that is shown whole.
pub const MARGIN: &str = "\n  | ";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pending {
    pub id: String,
    /// The action in words, as the person was shown it.
    pub text: String,
    /// The exact action. Approving runs this, and never asks a model again.
    pub action: Json,
    pub asker: Sender,
    /// Whoever asked may withdraw it, but only the owner may approve it.
    #[serde(default)]
    pub for_owner: bool,
    /// A yes counts only with a one-time code.
    #[serde(default)]
    pub coded: bool,
    asked: Timestamp,
    /// Whether a bare yes or no in the conversation still means this one.
    topical: bool,
}

impl Pending {
    /// Whether it is a call of a tool, which may take long.
    pub fn is_call(&self) -> bool {
        self.action.get("tool").is_some()
    }

    /// What to call it in a later reply. That is saved as trusted, so it must not repeat what a page has dictated.
    pub fn subject(&self) -> String {
        match self.action.get("untrusted") {
            Some(_) => format!("Request {}", self.id),
            None => self
                .text
                .split(&format!(":{MARGIN}"))
                .next()
                .unwrap_or_default()
                .into(),
        }
    }

    pub fn is_topical_for(&self, sender: &Sender) -> bool {
        self.topical && self.asker == *sender
    }
}

/// What a yes must come with. See [`Pending`].
pub struct Terms {
    pub for_owner: bool,
    pub coded: bool,
}

pub struct Approvals {
    pub allowance: Allowance,
    /// Stored, because with no daemon the question and its answer are two processes.
    store: Arc<ExpiringStore>,
    /// Held from reading the list to writing it, so that two answers cannot both take one request.
    editing: Mutex<()>,
    timeout: Mutex<Duration>,
    watcher: Mutex<Option<Box<dyn Fn() + Send>>>,
}

impl Approvals {
    pub fn new(store: Arc<ExpiringStore>, timeout: Duration) -> Self {
        Self {
            allowance: Allowance::new(store.clone()),
            store,
            editing: Mutex::default(),
            timeout: Mutex::new(timeout),
            watcher: Mutex::default(),
        }
    }

    /// Replaces the one that is told of each change to the list. It must not block. An expiry is no change.
    #[cfg_attr(
        not(feature = "full"),
        allow(dead_code, reason = "only the gateway watches")
    )]
    pub fn watch(&self, watcher: Box<dyn Fn() + Send>) {
        *lock(&self.watcher) = Some(watcher);
    }

    fn edit<T>(&self, change: impl FnOnce(&mut Vec<Pending>) -> T) -> T {
        let _editing = lock(&self.editing);
        let before = self.store.get(KEY).unwrap_or_else(|| "[]".into());
        let mut list: Vec<Pending> = serde_json::from_str(&before).unwrap_or_default();
        list.retain(|pending| pending.asked.age() < self.timeout() + GRACE);
        let result = change(&mut list);
        if let Some(after) = serde_json::to_string(&list)
            .ok()
            .filter(|after| *after != before)
        {
            self.store.put(KEY, &after, self.timeout() + GRACE);
            lock(&self.watcher).iter().for_each(|tell| tell());
        }
        result
    }

    pub fn timeout(&self) -> Duration {
        *lock(&self.timeout)
    }

    pub fn set_timeout(&self, timeout: Duration) {
        *lock(&self.timeout) = timeout;
    }

    /// `exchange` lists the requests that the same message has raised so far; a bare yes will answer them together.
    pub fn ask(
        &self,
        asker: &Sender,
        action: Json,
        text: String,
        terms: Terms,
        exchange: &[&str],
    ) -> Pending {
        let pending = Pending {
            id: random_id(5),
            text,
            action,
            asker: asker.clone(),
            for_owner: terms.for_owner,
            coded: terms.coded,
            asked: Timestamp::now(),
            topical: true,
        };
        self.edit(|list| {
            list.retain(|other| other.asker != *asker || other.action != pending.action);
            for other in list.iter_mut().filter(|other| other.asker == *asker) {
                other.topical = exchange.contains(&other.id.as_str());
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
        pending
    }

    pub fn any(&self, test: &dyn Fn(&Pending) -> bool) -> bool {
        self.edit(|list| list.iter().any(test))
    }

    /// For a request that was taken by someone who could not settle it.
    pub fn put_back(&self, pending: &Pending) {
        self.edit(|list| list.push(pending.clone()));
    }

    /// Gives the requests of a scheduled run to its author, who answers by id: a bare yes might mean something else.
    pub fn hand_over(&self, from: &Sender, to: &Sender) {
        self.edit(|list| {
            for pending in list.iter_mut().filter(|pending| pending.asker == *from) {
                (pending.asker, pending.topical) = (to.clone(), false);
            }
        });
    }

    /// The conversation has moved on, and a yes may now be the answer to something else.
    pub fn change_topic(&self, sender: &Sender) {
        self.set_topic(sender, &[]);
    }

    /// A bare yes or no from `sender` now answers these requests, and no others.
    pub fn set_topic(&self, sender: &Sender, ids: &[&str]) {
        self.edit(|list| {
            for pending in list.iter_mut().filter(|pending| pending.asker == *sender) {
                pending.topical = ids.contains(&pending.id.as_str());
            }
        });
    }

    /// Takes what a bare yes or no from `sender` answers. An entry is an error if it has expired.
    pub fn take_topical(&self, sender: &Sender) -> Vec<Result<Pending, String>> {
        let taken: Vec<Pending> = self.edit(|list| {
            list.extract_if(.., |pending| pending.is_topical_for(sender))
                .collect()
        });
        taken
            .into_iter()
            .map(|pending| self.unless_expired(pending))
            .collect()
    }

    /// Takes the request `id`, which the asker and the owner are entitled to answer.
    pub fn take(&self, sender: &Sender, id: &str) -> Result<Pending, String> {
        let entitled = |pending: &Pending| pending.asker == *sender || sender.role == Role::Owner;
        let taken = self.edit(|list| {
            list.extract_if(.., |pending| {
                pending.id.eq_ignore_ascii_case(id) && entitled(pending)
            })
            .next()
        });
        // Someone who left the id out has put a one-time code in its place.
        let shown = codes::mask(id, &mut |_| true);
        let missing = || {
            format!(
                "no request {} is waiting for your answer; it may have expired, so ask again",
                quoted(&shown)
            )
        };
        self.unless_expired(taken.ok_or_else(missing)?)
    }

    pub fn time_left(&self, pending: &Pending) -> Duration {
        self.timeout().saturating_sub(pending.asked.age())
    }

    fn unless_expired(&self, pending: Pending) -> Result<Pending, String> {
        if !self.time_left(&pending).is_zero() {
            return Ok(pending);
        }
        Err(format!(
            "{} was not done: the request expired after {}; ask again",
            pending.subject(),
            show(self.timeout())
        ))
    }

    /// Drops the requests of one sender, or of everyone, and counts them.
    pub fn withdraw(&self, sender: Option<&Sender>) -> usize {
        self.edit(|list| {
            list.extract_if(.., |pending| {
                sender.is_none_or(|sender| pending.asker == *sender)
            })
            .count()
        })
    }

    /// Never touches the disk, so `status` can call it whatever the database is doing.
    pub fn waiting(&self) -> Vec<Pending> {
        let mut list: Vec<Pending> = self
            .store
            .peek(KEY)
            .and_then(|list| serde_json::from_str(&list).ok())
            .unwrap_or_default();
        list.retain(|pending| !self.time_left(pending).is_zero());
        list
    }
}
