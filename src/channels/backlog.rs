//! Alerts that a channel has yet to deliver. They are kept apart from all other traffic, so nothing pushes them out,
//! and in a file once they have waited, since the power and the network tend to fail together.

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

const MOST: usize = 200;
const LONGEST_TEXT: usize = 1000;
const LONGEST_REPORT: usize = 4096;
/// An alert that is delivered within this time never touches the disk. It doubles with each write of one outage.
const GRACE: Duration = Duration::from_secs(1);
const LONGEST_GRACE: Duration = Duration::from_secs(600);

struct Kept {
    alert: Json,
    raised: Timestamp,
    /// Its number among the messages of the present connection, once it has been sent.
    sent: Option<u64>,
}

#[derive(Default)]
struct State {
    kept: VecDeque<Kept>,
    unsaved: bool,
    saving: bool,
}

#[derive(Default)]
pub struct Backlog {
    file: PathBuf,
    state: Mutex<State>,
    /// Whether there is a file. Held while it is written.
    on_disk: Mutex<bool>,
    emptied: Condvar,
    pub added: Notify,
}

impl Backlog {
    fn open(file: PathBuf) -> Arc<Self> {
        let bytes = files::read(&file).ok();
        let saved: Vec<(Json, Timestamp)> = bytes
            .iter()
            .flat_map(|bytes| {
                let warn = |error| {
                    log::warn!(
                        "{}: {error}; the alerts that waited in it are lost",
                        file.display()
                    )
                };
                serde_json::from_slice(bytes).map_err(warn).ok()
            })
            .next()
            .unwrap_or_default();
        let kept = saved
            .into_iter()
            .filter(|(alert, _)| alert.is_object())
            .take(MOST);
        let kept = kept
            .map(|(alert, raised)| Kept {
                alert,
                raised,
                sent: None,
            })
            .collect();
        let (state, on_disk) = (
            Mutex::new(State {
                kept,
                unsaved: true,
                saving: false,
            }),
            Mutex::new(bytes.is_some()),
        );
        Arc::new(Self {
            file,
            state,
            on_disk,
            ..Self::default()
        })
    }

    fn add(self: &Arc<Self>, event: &Event) {
        if matches!(event, Event::Alert { .. }) {
            self.keep(event);
        }
    }

    /// Holds any event as it does an alert.
    pub fn keep(self: &Arc<Self>, event: &Event) {
        let (mut state, mut alert) = (lock(&self.state), event.to_json());
        let longest = if matches!(event, Event::Alert { .. }) {
            LONGEST_TEXT
        } else {
            LONGEST_REPORT
        };
        (alert["text"], alert["id"]) = (
            shorten(&events::text(event), longest).into(),
            random_id(10).into(),
        );
        state.kept.push_back(Kept {
            alert,
            raised: Timestamp::now(),
            sent: None,
        });
        if state.kept.len() > MOST {
            make_room(&mut state.kept);
        }
        self.added.notify_one();
        self.save_soon(&mut state);
    }

    /// The oldest alert that this connection has not sent, which goes out as its message `number`.
    pub fn next(&self, number: u64) -> Option<Json> {
        let mut state = lock(&self.state);
        let kept = state.kept.iter_mut().find(|kept| kept.sent.is_none())?;
        kept.sent = Some(number);
        let (mut alert, age) = (kept.alert.clone(), kept.raised.age());
        let raised = Duration::from_millis(unix_millis().unsigned_abs()).saturating_sub(age);
        let is_dated = raised.as_secs() >= START_OF_2026.unsigned_abs();
        alert["time"] = is_dated
            .then(|| humantime::format_rfc3339_seconds(UNIX_EPOCH + raised).to_string())
            .into();
        // Decades are the mark of a clock that was unset in an earlier boot.
        alert["age_s"] = Some(age.as_secs())
            .filter(|&seconds| seconds < 1_000_000_000)
            .into();
        Some(alert)
    }

    /// The other side has all messages up to `number`.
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

    /// A new connection sends again what the last one may have lost.
    pub fn rewind(&self) {
        lock(&self.state)
            .kept
            .iter_mut()
            .for_each(|kept| kept.sent = None);
    }

    fn save_soon(self: &Arc<Self>, state: &mut State) {
        let backlog = self.clone();
        state.unsaved = true;
        state.saving = state.saving || spawn("alerts", move || backlog.keep_saving()).is_ok();
        self.emptied.notify_all();
    }

    /// Lasts as long as the outage.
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
            let is_quiet = |state: &mut State| !state.unsaved && !state.kept.is_empty();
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
        let (mut on_disk, mut state) = (lock(&self.on_disk), lock(&self.state));
        let rows: Vec<Json> = state
            .kept
            .iter()
            .map(|kept| json!([kept.alert, kept.raised]))
            .collect();
        state.unsaved = false;
        drop(state);
        let result = match (
            rows.is_empty(),
            std::mem::replace(&mut *on_disk, !rows.is_empty()),
        ) {
            (true, false) => Ok(()),
            (true, true) => std::fs::remove_file(&self.file),
            (false, _) => files::update(&self.file, Json::from(rows).to_string().as_bytes()),
        };
        // Not an alert, which would call for another write.
        if let Err(error) = result {
            log::warn!(
                "{}: {error}; waiting alerts survive a restart only if it is writable",
                self.file.display()
            );
        }
    }
}

/// Drops the oldest alert of the commonest kind, and counts it in the next of that kind.
fn make_room(kept: &mut VecDeque<Kept>) {
    let kind = |kept: &Kept| format!("{}{}", kept.alert["cause"], kept.alert["device"]);
    let kinds: Vec<String> = kept.iter().map(kind).collect();
    let count = |wanted: &String| kinds.iter().filter(|other| *other == wanted).count();
    let place = kinds
        .iter()
        .enumerate()
        .rev()
        .max_by_key(|(_, kind)| count(kind))
        .map_or(0, |(place, _)| place);
    let Some(dropped) = kept.remove(place) else {
        return;
    };
    let heir = kept
        .iter()
        .position(|other| kind(other) == kind(&dropped))
        .unwrap_or(0);
    if let Some(heir) = kept.get_mut(heir) {
        let before = |kept: &Kept| kept.alert["dropped"].as_u64().unwrap_or(0);
        heir.alert["dropped"] = (before(heir) + before(&dropped) + 1).into();
    }
}

/// One for each channel that asks. They outlast a reload, which starts a channel anew.
#[derive(Default)]
pub struct Backlogs(Mutex<Vec<Arc<Backlog>>>);

impl Backlogs {
    pub fn of(&self, channel: &str, services: &Services) -> Arc<Backlog> {
        let mut all = lock(&self.0);
        let file = services.home.file(&format!("{channel}-alerts.json"));
        if let Some(backlog) = all.iter().find(|backlog| backlog.file == file) {
            return backlog.clone();
        }
        let backlog = Backlog::open(file);
        // Raised while the daemon started.
        services
            .bus
            .alerts()
            .iter()
            .for_each(|(alert, _)| backlog.add(alert));
        let listener = backlog.clone();
        services.bus.listen(move |event| {
            listener.add(event);
            true
        });
        all.push(backlog.clone());
        backlog
    }

    pub fn save(&self) {
        lock(&self.0).iter().for_each(|backlog| backlog.save());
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
        assert_eq!((sent.len(), &sent[0]["text"]), (MOST, &json!("stop")));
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
