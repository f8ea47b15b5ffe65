//! The `cron` commands that only read.

use serde_json::{Value as Json, json};

use super::edits::missing;
use super::runner::remedy;
use super::{Scheduler, now};
use crate::base::calendar;
use crate::base::message::Outcome;
use crate::base::text::{one_line, shorten};
use crate::policy::Sender;
use crate::store::{ScheduleRun, StoreError};

impl Scheduler {
    pub fn has_any(&self) -> bool {
        self.state().is_ok_and(|state| !state.jobs.is_empty())
    }

    pub(super) fn list(&self, sender: &Sender) -> Result<Outcome, String> {
        let (time, state) = (now(true), self.state()?);
        let (mut lines, mut objects) = (Vec::new(), Vec::new());
        for job in state.jobs.iter().filter(|job| job.is_known_to(sender)) {
            let (warnings, mut object) = (job.warnings(&self.hands.devices()), job.to_json(time));
            lines.push(job.entry(time));
            lines.extend(
                warnings
                    .iter()
                    .map(|warning| format!("    Warning: {warning}.")),
            );
            object["warnings"] = warnings.into();
            objects.push(object);
        }
        if lines.is_empty() {
            lines.push("There are no schedules.".into());
        } else if !self.is_daemon {
            lines.push(
                "Warning: no daemon is running, so none of them will run; start `pinward daemon`."
                    .into(),
            );
        }
        lines.push(match calendar::time_source(false) {
            Some(time_source) => format!(
                "The time is {}, by {}.",
                self.settings().zone.now(),
                time_source.name()
            ),
            None => format!("The clock is not trusted: {}.", remedy()),
        });
        Ok(Outcome::done(lines.join("\n"), Json::Array(objects)))
    }

    pub(super) fn history(
        &self,
        id: Option<i64>,
        skip: u32,
        sender: &Sender,
    ) -> Result<Outcome, String> {
        let known: Vec<i64> = self
            .state()?
            .jobs
            .iter()
            .filter(|job| job.is_known_to(sender))
            .map(|job| job.id)
            .collect();
        let mut runs = self.store.runs(id, false, skip);
        if let (Ok((runs, _)), Some(_)) = (&mut runs, sender.bot()) {
            runs.retain(|run| known.contains(&run.schedule));
        }
        match (id, runs) {
            (Some(id), Ok((runs, _))) if runs.is_empty() && !known.contains(&id) => {
                Err(missing(id))
            }
            (_, runs) => self.table(runs, skip, "Nothing has run yet.", ""),
        }
    }

    pub(super) fn dead_letters(&self, skip: u32) -> Result<Outcome, String> {
        // Loading finds the runs that a crash cut short.
        drop(self.state()?);
        let closing =
            "\n`pinward cron run ID` runs one again, and takes it off this list if it succeeds.";
        self.table(
            self.store.runs(None, true, skip),
            skip,
            "No failed run is waiting.",
            closing,
        )
    }

    fn table(
        &self,
        runs: Result<(Vec<ScheduleRun>, i64), StoreError>,
        skip: u32,
        none: &str,
        closing: &str,
    ) -> Result<Outcome, String> {
        let ((runs, earlier), zone) = (
            runs.map_err(|error| error.to_string())?,
            self.settings().zone,
        );
        let line = |run: &ScheduleRun| {
            format!(
                "[{}] {}  {}  {}",
                run.schedule,
                zone.show(run.at),
                run.outcome,
                one_line(&shorten(&run.text, 300))
            )
        };
        let mut text = if runs.is_empty() {
            none.into()
        } else {
            runs.iter().map(line).collect::<Vec<_>>().join("\n") + closing
        };
        let entry = |run: &ScheduleRun| json!({"id": run.schedule, "at": zone.iso(run.at), "outcome": run.outcome, "text": run.text});
        let mut entries: Vec<Json> = runs.iter().map(entry).collect();
        if let Some(last) = entries.last_mut().filter(|_| earlier > 0) {
            last["earlier"] = earlier.into();
            text += &format!(
                "\n{earlier} more came earlier; --skip {} shows the next.",
                skip as usize + runs.len()
            );
        }
        Ok(Outcome::done(text, entries.into()))
    }
}
