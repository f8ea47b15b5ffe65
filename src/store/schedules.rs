//! Schedules and their runs. What a schedule holds is its own module's business, and is kept here as JSON.

use std::sync::Arc;

use rusqlite::params;

use super::database::Access;
use super::sql::all_rows;
use super::{Database, StoreError};
use crate::base::clock::unix_time;

/// How many runs are kept for each schedule. Failures that wait for a rerun are counted apart, so that later runs never
/// push them out.
const RUNS_KEPT: i64 = 100;
const ALL_RUNS_KEPT: i64 = 5000;
const RUNS_SHOWN: i64 = 100;

/// How a run of a schedule ended, or that it has not ended yet.
#[derive(Clone, Copy, PartialEq)]
pub enum RunStatus {
    Running,
    Done,
    Failed,
    Cancelled,
    Skipped,
}

impl RunStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Skipped => "skipped",
        }
    }
}

/// The record of one run of a schedule.
pub struct ScheduleRun {
    pub schedule: i64,
    /// Unix time.
    pub at: i64,
    pub outcome: String,
    pub text: String,
}

/// The stored schedules, and the record of their runs.
pub struct ScheduleStore(pub Arc<Database>);

impl ScheduleStore {
    /// Each schedule's id and JSON, with the changes that wait for the database.
    pub fn all(&self) -> Result<Vec<(i64, String)>, StoreError> {
        let mut waiting = self.0.waiting_progress().schedules;
        let stored = self
            .0
            .query("SELECT id, body FROM schedules ORDER BY id", &[], |row| {
                Ok((row.get(0)?, row.get(1)?))
            })?;
        Ok(stored
            .into_iter()
            .filter_map(|(id, body)| Some((id, waiting.remove(&id).unwrap_or(Some(body))?)))
            .collect())
    }

    /// The new id is above `highest`, since a database that has replaced a damaged one counts from the start.
    pub fn add(&self, highest: i64, body: &str) -> Result<i64, StoreError> {
        // A change that still waits must not hit this schedule, if the database is a new one.
        self.0.save_progress(Access::Write, false, &|_| {})?;
        self.0.with(Access::DurableWrite, |connection| {
            let sql = "INSERT INTO schedules SELECT max(?, ifnull(max(seq), 0)) + 1, ? FROM sqlite_sequence \
                       WHERE name = 'schedules'";
            connection.execute(sql, params![highest, body])?;
            Ok(connection.last_insert_rowid())
        })
    }

    pub fn save(&self, id: i64, body: &str, durably: bool) -> Result<(), StoreError> {
        let access = if durably {
            Access::DurableWrite
        } else {
            Access::Write
        };
        self.0.save_progress(access, true, &|progress| {
            progress.schedules.insert(id, Some(body.into()));
        })
    }

    /// Removes a schedule, and returns whether there was one. Its runs stay in the history.
    pub fn remove(&self, id: i64) -> Result<bool, StoreError> {
        let was_there = self
            .all()
            .map(|all| all.iter().any(|(other, _)| *other == id));
        self.0
            .save_progress(Access::DurableWrite, true, &|progress| {
                progress.schedules.insert(id, None);
            })?;
        Ok(was_there.unwrap_or(true))
    }

    /// Records the start of a run, and returns the run's id. `counts` says whether it counts towards the day's limit on
    /// prompts.
    pub fn begin_run(
        &self,
        schedule: i64,
        status: RunStatus,
        text: &str,
        counts: bool,
    ) -> Result<i64, StoreError> {
        self.0.with(Access::Write, |connection| {
            let sql = "INSERT INTO schedule_runs (schedule, at, outcome, text, counts) VALUES (?, ?, ?, ?, ?)";
            connection.execute(sql, params![schedule, unix_time(), status.name(), text, counts])?;
            let id = connection.last_insert_rowid();
            // A prompt of the last day stays, so that a restart does not reset the count.
            let sql = "DELETE FROM schedule_runs WHERE NOT (counts AND at BETWEEN ?5 - 86400 AND ?5) AND id IN \
                       (SELECT id FROM schedule_runs WHERE schedule = ?1 AND waiting = ?2 ORDER BY id DESC LIMIT -1 OFFSET ?3) \
                       OR id <= ?4 AND schedule NOT IN (SELECT id FROM schedules)";
            for waiting in [false, true] {
                connection.execute(sql, params![schedule, waiting, RUNS_KEPT, id - ALL_RUNS_KEPT, unix_time()])?;
            }
            Ok(id)
        })
    }

    pub fn end_run(&self, id: i64, status: RunStatus, text: &str) -> Result<(), StoreError> {
        let sql = "UPDATE schedule_runs SET outcome = ?, text = ?, \
                   waiting = ? AND schedule IN (SELECT id FROM schedules) WHERE id = ?";
        self.0.execute(
            Access::Write,
            sql,
            params![status.name(), text, status == RunStatus::Failed, id],
        )
    }

    /// Marks as failed the runs that never ended, and returns their schedules.
    pub fn fail_unfinished(&self, text: &str) -> Result<Vec<i64>, StoreError> {
        let found = self.0.query(
            "SELECT schedule FROM schedule_runs WHERE outcome = 'running'",
            &[],
            |row| row.get(0),
        )?;
        if !found.is_empty() {
            let sql = "UPDATE schedule_runs SET outcome = 'failed', text = ?, \
                       waiting = schedule IN (SELECT id FROM schedules) WHERE outcome = 'running'";
            self.0.execute(Access::Write, sql, params![text])?;
        }
        Ok(found)
    }

    /// Marks a schedule's failed runs as no longer waiting for a rerun.
    pub fn settle_failures(&self, schedule: i64) -> Result<(), StoreError> {
        let sql = "UPDATE schedule_runs SET waiting = 0 WHERE schedule = ? AND waiting";
        self.0.execute(Access::Write, sql, params![schedule])
    }

    /// When each scheduled prompt after `time` began.
    pub fn prompts_since(&self, time: i64) -> Result<Vec<i64>, StoreError> {
        self.0.query(
            "SELECT at FROM schedule_runs WHERE counts AND at > ?",
            params![time],
            |row| row.get(0),
        )
    }

    /// A page of the runs of one schedule or of all, newest first and after the newest `skip`; and how many are earlier.
    pub fn runs(
        &self,
        schedule: Option<i64>,
        only_waiting: bool,
        skip: u32,
    ) -> Result<(Vec<ScheduleRun>, i64), StoreError> {
        let chosen = "FROM schedule_runs WHERE schedule = ifnull(?, schedule) AND waiting >= ?";
        self.0.with(Access::Read, |connection| {
            let sql = format!(
                "SELECT schedule, at, outcome, text {chosen} ORDER BY id DESC LIMIT ? OFFSET ?"
            );
            let runs = all_rows(
                connection,
                &sql,
                params![schedule, only_waiting, RUNS_SHOWN, skip],
                |row| {
                    Ok(ScheduleRun {
                        schedule: row.get(0)?,
                        at: row.get(1)?,
                        outcome: row.get(2)?,
                        text: row.get(3)?,
                    })
                },
            )?;
            let sql = format!("SELECT count(*) {chosen}");
            let all: i64 =
                connection.query_row(&sql, params![schedule, only_waiting], |row| row.get(0))?;
            Ok((runs, (all - i64::from(skip) - RUNS_SHOWN).max(0)))
        })
    }
}
