//! Telling the ledger the time of day. Asking whether the clock is trusted can touch the disk, so it is never done
//! under the gate's lock, nor on the timer's thread.

use std::time::Duration;

use super::Gate;
use crate::base::calendar;
use crate::base::clock::{unix_millis, unix_time};
use crate::base::sync::{lock, spawn};
use crate::devices::OrderSource;
use crate::events::{AlertCause, GateNews};

const MINUTE_MS: i64 = 60_000;

impl Gate {
    /// Brings the ledger's calendar up to date if it has any use for one, and keeps it so. For a person's order it may
    /// wait briefly for the NTP client, because a command that runs with no daemon has only this one look.
    pub fn look_at_calendar(&self, source: OrderSource) {
        if !lock(&self.state).ledger.needs_calendar() {
            return;
        }
        if !self.update_calendar(source == OrderSource::Person) {
            return;
        }
        let Some(gate) = self.me.upgrade() else {
            return;
        };
        let had_thread = std::mem::replace(&mut lock(&self.state).has_calendar_thread, true);
        if !had_thread && let Err(error) = spawn("calendar", move || gate.follow_calendar()) {
            lock(&self.state).has_calendar_thread = false;
            self.general_alert(AlertCause::Clock, GateNews::NoCalendar(error.to_string()));
        }
    }

    /// Gives the ledger the time, or the news that the clock is not trusted. Returns whether the ledger will need that
    /// again.
    fn update_calendar(&self, is_patient: bool) -> bool {
        let is_trusted = calendar::time_source(is_patient).is_some();
        self.update(|state, now| {
            state.ledger.set_calendar(is_trusted.then(unix_time), now);
            state.ledger.needs_calendar() && !state.ledger.is_closed()
        })
    }

    /// Updates the ledger's calendar at the start of each minute, for as long as that is needed.
    fn follow_calendar(&self) {
        loop {
            std::thread::sleep(Duration::from_millis(
                (MINUTE_MS - unix_millis().rem_euclid(MINUTE_MS)).unsigned_abs(),
            ));
            self.update_calendar(false);
            let mut state = lock(&self.state);
            state.has_calendar_thread = state.ledger.needs_calendar() && !state.ledger.is_closed();
            if !state.has_calendar_thread {
                return;
            }
        }
    }
}
