//! The nightly summary: a daily note for each conversation in which a model has answered since the last one.

use std::sync::Arc;
use std::time::Duration;

use jiff::civil::{Date, DateTime};

use super::Past;
use super::summary::{HINT, MOST_BEHIND, summarise};
use crate::base::cancel::Cancel;
use crate::base::clock::{calendar_is_set, unix_time};
use crate::base::sync::{lock, spawn};
use crate::base::zone::Zone;
use crate::events::AlertCause;
use crate::memory::{Category, NewNote};
use crate::policy::{Role, Sender};
use crate::providers::{Provider, Requester};
use crate::store::Bookmark;

/// In seconds. The calendar may be stepped, and a sleep does not notice that.
const LONGEST_SLEEP: i64 = 3600;

/// The first time after `now` that the clocks show `hour` and `minute`.
fn next(zone: &Zone, now: i64, (hour, minute): (i8, i8)) -> Option<i64> {
    let today = zone.zoned(now)?.date();
    let on = |day: Date| {
        zone.to_unix(DateTime::new(day.year(), day.month(), day.day(), hour, minute, 0, 0).ok()?)
    };
    on(today)
        .filter(|time| *time > now)
        .or_else(|| on(today.tomorrow().ok()?))
}

impl Past {
    pub fn stop_nightly_summaries(&self) {
        lock(&self.nightly).cancel();
    }

    /// For the daemon, at its start and after a reload. There is a thread only while the config asks for the summary.
    pub fn start_nightly_summaries(self: &Arc<Self>) {
        let cancel = Cancel::default();
        std::mem::replace(&mut *lock(&self.nightly), cancel.clone()).cancel();
        let settings = self.limits();
        let Some(time) = settings.nightly_summary.filter(|_| settings.auto_save) else {
            return;
        };
        let (past, zone) = (self.clone(), self.settings.get().zone.clone());
        let upcoming = move || next(&zone, unix_time(), time).unwrap_or(i64::MAX);
        let mut due = upcoming();
        let keep = move || {
            let wait = |due: i64| {
                Duration::from_secs(due.saturating_sub(unix_time()).clamp(1, LONGEST_SLEEP) as u64)
            };
            while cancel.sleep(wait(due)).is_ok() {
                if unix_time() < due {
                    // Earlier, if the calendar was put back.
                    due = due.min(upcoming());
                    continue;
                }
                // What fails tonight is part of tomorrow's.
                for conversation in past
                    .conversations
                    .undigested()
                    .into_iter()
                    .flatten()
                    .filter(|_| calendar_is_set())
                {
                    past.digest(
                        &conversation,
                        Requester {
                            cancel: &cancel,
                            progress: &drop,
                        },
                    );
                }
                due = upcoming();
            }
        };
        if let Err(error) = spawn("nightly", keep) {
            self.bus.alert(
                AlertCause::Memory,
                format!("No nightly summary will be written: {error}. Restart the daemon."),
            );
        }
    }

    fn digest(&self, conversation: &str, requester: Requester) -> Option<()> {
        let (mut last, mut summary) = (
            self.conversations.bookmarks(conversation).ok()?.digested,
            String::new(),
        );
        let mut turns = self
            .conversations
            .turns(conversation, last, MOST_BEHIND)
            .ok()?;
        let choice = self.models.for_job(
            HINT,
            &Sender {
                conversation: conversation.into(),
                role: Role::Guest,
            },
        );
        while !turns.is_empty() {
            let ask = |model: &dyn Provider| summarise(model, &summary, &turns, requester);
            (summary, last) = self
                .providers
                .ask(choice.as_deref(), requester, ask)
                .ok()?
                .1?;
            turns.retain(|turn| turn.id > last);
        }
        // It may have been cleared meanwhile.
        self.conversations
            .bookmarks(conversation)
            .ok()
            .filter(|marks| marks.indexed > 0 && !summary.is_empty())?;
        let text = format!(
            "The day up to {}: {summary}",
            self.settings.get().zone.now()
        );
        self.memory
            .store(&NewNote {
                text: &text,
                source: conversation,
                category: Category::Daily,
                scope: conversation,
            })
            .ok()?;
        self.conversations
            .set(conversation, Bookmark::Digested(last))
            .ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_night_has_one_summary_even_when_the_clocks_change() {
        let zone = Zone::named("Europe/Berlin").unwrap();
        for (month, day) in [(3, 27), (10, 30)] {
            let noon = zone
                .to_unix(DateTime::new(2027, month, day, 12, 0, 0, 0).unwrap())
                .unwrap();
            let first = next(&zone, noon, (2, 30)).unwrap();
            let hours = (next(&zone, first, (2, 30)).unwrap() - first) / 3600;
            assert!(
                first - noon < 16 * 3600 && (23..=25).contains(&hours),
                "{month}: {hours}"
            );
        }
    }
}
