//! Alerts that a channel has yet to deliver. They are kept apart from all other traffic, so that nothing pushes them out.
//! Once they have waited they are saved to a file too, since the power and the network tend to fail together.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value as Json, json};
use tokio::sync::Notify;

use super::Services;
use crate::base::clock::{START_OF_2026, Timestamp, unix_millis};
use crate::base::files;
use crate::base::sync::{lock, spawn, wait_while};
use crate::base::text::{random_id, shorten};
use crate::events::Event;
use crate::messages::ToJson;
use crate::messages::events;

const MOST_ALERTS: usize = 200;
const LONGEST_TEXT: usize = 1000;
const LONGEST_REPORT: usize = 4096;
/// An alert that is delivered within this time never touches the disk. During an outage the wait doubles with each write.
const GRACE: Duration = Duration::from_secs(1);
const LONGEST_GRACE: Duration = Duration::from_secs(600);

struct BacklogEntry {
    /// The event as MQTT publishes it, and as the file holds it.
    alert: Json,
    raised: Timestamp,
    /// Its number among the messages of the present connection, once it has been sent.
    sent: Option<u64>,
}

#[derive(Default)]
struct BacklogState {
    kept: VecDeque<BacklogEntry>,
    /// Whether the file is behind.
    unsaved: bool,
    /// Whether the thread that writes the file is running.
    saving: bool,
}

/// An entry of the backlog, for a channel that shows it to people.
#[cfg(any(feature = "chat", feature = "push"))]
#[cfg_attr(
    not(feature = "chat"),
    allow(dead_code, reason = "only a chat is sent reports")
)]
pub struct PendingAlert {
    pub text: String,
    /// False for a rule's notification and a schedule's report.
    pub is_warning: bool,
    /// `None` if it is from an earlier boot whose clock was not set.
    pub age: Option<Duration>,
    /// How many earlier ones of its kind were dropped to make room.
    pub dropped: usize,
    /// For a report: the chat service or the conversation that it is for.
    pub report_to: Option<String>,
    /// For a report: whether an alert has said the same.
    pub repeats_an_alert: bool,
}

/// The undelivered alerts of one channel, the oldest first.
#[derive(Default)]
pub struct Backlog {
    file: PathBuf,
    state: Mutex<BacklogState>,
    /// Whether there is a file. Held while it is written.
    on_disk: Mutex<bool>,
    emptied: Condvar,
    /// Signalled for each new entry.
    pub added: Notify,
}

impl Backlog {
    fn open(file: PathBuf) -> Arc<Self> {
        let bytes = files::read(&file).ok();
        let saved: Vec<(Json, Timestamp)> = match bytes.as_deref().map(serde_json::from_slice) {
            Some(Ok(saved)) => saved,
            Some(Err(error)) => {
                log::warn!(
                    "{}: {error}; the alerts that waited in it are lost",
                    file.display()
                );
                Vec::new()
            }
            None => Vec::new(),
        };
        let kept = saved
            .into_iter()
            .filter(|(alert, _)| alert.is_object())
            .take(MOST_ALERTS);
        let kept = kept
            .map(|(alert, raised)| BacklogEntry {
                alert,
                raised,
                sent: None,
            })
            .collect();
        Arc::new(Self {
            file,
            state: Mutex::new(BacklogState {
                kept,
                unsaved: true,
                saving: false,
            }),
            on_disk: Mutex::new(bytes.is_some()),
            ..Self::default()
        })
    }

    /// Keeps `event` if it is an alert.
    fn add(self: &Arc<Self>, event: &Event) {
        if matches!(event, Event::Alert { .. }) {
            self.keep(event);
        }
    }

    /// Keeps `event` until it is delivered, whether it is an alert or not.
    pub fn keep(self: &Arc<Self>, event: &Event) {
        let mut state = lock(&self.state);
        let mut alert = event.to_json();
        let longest = if matches!(event, Event::Alert { .. }) {
            LONGEST_TEXT
        } else {
            LONGEST_REPORT
        };
        alert["text"] = shorten(&events::text(event), longest).into();
        alert["id"] = random_id(10).into();
        state.kept.push_back(BacklogEntry {
            alert,
            raised: Timestamp::now(),
            sent: None,
        });
        if state.kept.len() > MOST_ALERTS {
            make_room(&mut state.kept);
        }
        self.added.notify_one();
        self.save_soon(&mut state);
    }

    /// The oldest alert that this connection has not sent, as MQTT publishes it. It is noted as that connection's message
    /// `number`, and stays here until [`Self::delivered`].
    pub fn next(&self, number: u64) -> Option<Json> {
        let mut state = lock(&self.state);
        let kept = state.kept.iter_mut().find(|kept| kept.sent.is_none())?;
        kept.sent = Some(number);
        let mut alert = kept.alert.clone();
        let age = kept.raised.age();
        let raised = Duration::from_millis(unix_millis().unsigned_abs()).saturating_sub(age);
        let is_dated = raised.as_secs() >= START_OF_2026.unsigned_abs();
        alert["time"] = is_dated
            .then(|| humantime::format_rfc3339_seconds(UNIX_EPOCH + raised).to_string())
            .into();
        // An age of decades means that the clock was not set in the boot that raised it, so the true age is unknown.
        alert["age_s"] = Some(age.as_secs())
            .filter(|&seconds| seconds < 1_000_000_000)
            .into();
        Some(alert)
    }

    /// As [`Self::next`], for a channel that words the alert itself.
    #[cfg(any(feature = "chat", feature = "push"))]
    pub fn next_pending(&self, number: u64) -> Option<PendingAlert> {
        let stored = self.next(number)?;
        Some(PendingAlert {
            text: stored["text"].as_str().unwrap_or_default().into(),
            is_warning: stored["type"] == "alert",
            age: stored["age_s"].as_u64().map(Duration::from_secs),
            dropped: stored["dropped"].as_u64().unwrap_or(0) as usize,
            report_to: stored["to"].as_str().map(String::from),
            repeats_an_alert: stored["alerted"] == true,
        })
    }

    /// Removes the alerts that went out as messages up to `number`, which the other side has confirmed.
    pub fn delivered(self: &Arc<Self>, number: u64) {
        let mut state = lock(&self.state);
        let before = state.kept.len();
        state
            .kept
            .retain(|kept| kept.sent.is_none_or(|sent| sent > number));
        if state.kept.len() < before {
            self.save_soon(&mut state);
        }
    }

    /// Marks every alert as not sent, so that a new connection repeats what the last one may have lost.
    pub fn rewind(&self) {
        for kept in &mut lock(&self.state).kept {
            kept.sent = None;
        }
    }

    fn save_soon(self: &Arc<Self>, state: &mut BacklogState) {
        let backlog = self.clone();
        state.unsaved = true;
        if !state.saving {
            state.saving = spawn("alerts", move || backlog.keep_saving()).is_ok();
        }
        self.emptied.notify_all();
    }

    /// The thread that writes the file. It ends when the file is up to date, and has needed no change for a while.
    fn keep_saving(&self) {
        let mut grace = GRACE;
        loop {
            drop(wait_while(
                &self.emptied,
                lock(&self.state),
                Some(grace),
                |state| !state.kept.is_empty(),
            ));
            self.save();
            let is_quiet = |state: &mut BacklogState| !state.unsaved && !state.kept.is_empty();
            let mut state = wait_while(
                &self.emptied,
                lock(&self.state),
                Some(LONGEST_GRACE),
                is_quiet,
            );
            if !state.unsaved {
                state.saving = false;
                return;
            }
            grace = LONGEST_GRACE.min(grace * 2);
        }
    }

    fn save(&self) {
        let mut on_disk = lock(&self.on_disk);
        let mut state = lock(&self.state);
        let rows: Vec<Json> = state
            .kept
            .iter()
            .map(|kept| json!([kept.alert, kept.raised]))
            .collect();
        state.unsaved = false;
        drop(state);
        let had_file = std::mem::replace(&mut *on_disk, !rows.is_empty());
        let result = if !rows.is_empty() {
            files::update(&self.file, Json::from(rows).to_string().as_bytes())
        } else if had_file {
            std::fs::remove_file(&self.file)
        } else {
            Ok(())
        };
        // This is only logged. An alert about it would call for yet another write.
        if let Err(error) = result {
            log::warn!(
                "{}: {error}; waiting alerts survive a restart only if it is writable",
                self.file.display()
            );
        }
    }
}

/// Drops the oldest alert of the commonest kind, and counts it in the next of that kind.
fn make_room(kept: &mut VecDeque<BacklogEntry>) {
    let kind = |kept: &BacklogEntry| format!("{}{}", kept.alert["cause"], kept.alert["device"]);
    let kinds: Vec<String> = kept.iter().map(kind).collect();
    let count = |wanted: &String| kinds.iter().filter(|other| *other == wanted).count();
    let index = kinds
        .iter()
        .enumerate()
        .rev()
        .max_by_key(|(_, kind)| count(kind))
        .map_or(0, |(index, _)| index);
    let Some(dropped) = kept.remove(index) else {
        return;
    };
    let next_of_kind = kept
        .iter()
        .position(|other| kind(other) == kind(&dropped))
        .unwrap_or(0);
    if let Some(next_of_kind) = kept.get_mut(next_of_kind) {
        let before = |kept: &BacklogEntry| kept.alert["dropped"].as_u64().unwrap_or(0);
        next_of_kind.alert["dropped"] = (before(next_of_kind) + before(&dropped) + 1).into();
    }
}

/// The backlogs of all channels. They outlast a reload, which starts a channel anew.
#[derive(Default)]
pub struct Backlogs(Mutex<Vec<Arc<Backlog>>>);

impl Backlogs {
    /// The backlog of `channel`. At the first call it is read from its file, and begins to collect alerts.
    pub fn of(&self, channel: &str, services: &Services) -> Arc<Backlog> {
        let mut all = lock(&self.0);
        let file = services.home.file(&format!("{channel}-alerts.json"));
        if let Some(backlog) = all.iter().find(|backlog| backlog.file == file) {
            return backlog.clone();
        }
        let backlog = Backlog::open(file);
        // These were raised while the daemon started, before anything listened.
        for (alert, _) in &services.bus.alerts() {
            backlog.add(alert);
        }
        let listener = backlog.clone();
        services.bus.listen(move |event| {
            listener.add(event);
            true
        });
        all.push(backlog.clone());
        backlog
    }

    pub fn save(&self) {
        for backlog in lock(&self.0).iter() {
            backlog.save();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::{AlertCause, News};

    fn alert(cause: AlertCause, text: &str) -> Event {
        Event::Alert {
            cause,
            device: None,
            news: News::Text(text.into()),
        }
    }

    #[test]
    fn a_flood_of_one_kind_spares_the_others_and_is_counted() {
        let folder = tempfile::tempdir().unwrap();
        let backlog = Backlog::open(folder.path().join("alerts.json"));
        backlog.add(&alert(AlertCause::Estop, "stop"));
        (0..300).for_each(|count| backlog.add(&alert(AlertCause::Hardware, &count.to_string())));
        let sent: Vec<Json> = std::iter::from_fn(|| backlog.next(1)).collect();
        assert_eq!(
            (sent.len(), &sent[0]["text"]),
            (MOST_ALERTS, &json!("stop"))
        );
        assert_eq!(
            (&sent[1]["text"], &sent[1]["dropped"]),
            (&json!("101"), &json!(101))
        );
    }

    #[test]
    fn only_what_was_not_acknowledged_is_sent_again() {
        let folder = tempfile::tempdir().unwrap();
        let backlog = Backlog::open(folder.path().join("alerts.json"));
        ["first", "second"]
            .into_iter()
            .for_each(|text| backlog.add(&alert(AlertCause::MaxOn, text)));
        let sent = [5, 6].map(|number| backlog.next(number).unwrap());
        backlog.delivered(5);
        backlog.rewind();
        assert_eq!(
            (&backlog.next(1).unwrap()["id"], backlog.next(2)),
            (&sent[1]["id"], None)
        );
    }
}
