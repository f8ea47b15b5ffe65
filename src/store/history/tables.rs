//! The history's rows. They are only appended, with no index, so that a batch touches few pages of the SD card; and
//! they are bounded by their number, so that no step of the calendar deletes any.

use rusqlite::{Connection, Row, params};

use super::batch::{DeviceSpans, MINUTE};
use super::span::{Span, fold};
use super::{CalendarOffset, OutputChange};
use crate::base::clock::START_OF_2026;
use crate::store::StoreError;
use crate::store::eviction::evict;
use crate::store::sql::measure;

type StoreResult<T = ()> = Result<T, StoreError>;

const MOST_READINGS: i64 = 100_000;
const MOST_CHANGES: usize = 10_000;
/// This many old rows go at a time.
const SWEEP: i64 = 2_000;
/// Rows that are read at a time.
const PAGE: usize = 512;
/// What to add to a row's time. One that was written on a doubtful calendar, in this boot, moves with the calendar.
const SHIFT: &str = "(CASE WHEN doubt IN (?1, ?2) THEN ?3 - base ELSE 0 END)";

fn span(row: &Row) -> StoreResult<Span> {
    let since = row.get(0)?;
    let until = row.get(1)?;
    let gap = row.get(5)?;
    Ok(Span {
        since,
        until,
        low: row.get(2)?,
        high: row.get(3)?,
        mean: row.get(4)?,
        gap,
    })
}

fn insert(
    connection: &Connection,
    table: &str,
    device: &str,
    spans: &[Span],
    (doubt, base): (i64, i64),
) -> StoreResult {
    let mut insert = connection.prepare(&format!(
        "INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
    ))?;
    for Span {
        since,
        until,
        low,
        high,
        mean,
        gap,
    } in spans
    {
        insert.execute(params![
            device, since, until, low, high, mean, gap, doubt, base
        ])?;
    }
    Ok(())
}

/// The last rowid to go, if the table is over its bound.
fn excess(connection: &Connection, table: &str, most: i64) -> StoreResult<Option<i64>> {
    let sql = format!(
        "SELECT ifnull((SELECT min(rowid) FROM {table}), 0), ifnull((SELECT max(rowid) FROM {table}), 0)"
    );
    let (first, last): (i64, i64) =
        connection.query_row(&sql, params![], |row| Ok((row.get(0)?, row.get(1)?)))?;
    Ok((last - first >= most + SWEEP).then_some(last - most))
}

pub fn append(
    connection: &Connection,
    dating: &CalendarOffset,
    tracks: &[DeviceSpans],
    changes: &[OutputChange],
) -> StoreResult {
    let (doubt, base) = dating.mark();
    for DeviceSpans { device, spans, .. } in tracks {
        let spans: Vec<Span> = spans
            .iter()
            .map(|span| span.shifted(dating.offset))
            .collect();
        insert(connection, "readings", device, &spans, (doubt, base))?;
    }
    for OutputChange {
        device,
        state,
        cause,
        by,
        at,
        ..
    } in changes
    {
        // A start that finds an output as it was left has changed nothing.
        let sql = "INSERT INTO changes SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7 WHERE ?4 != 'start'
                   OR ?3 IS NOT (SELECT state FROM changes WHERE device = ?1 ORDER BY rowid DESC LIMIT 1)";
        let added = connection.execute(
            sql,
            params![device, at + dating.offset, state, cause, by, doubt, base],
        )?;
        let newest = connection.last_insert_rowid();
        if added > 0 && newest % SWEEP == 0 {
            // The busiest outputs give way, so a quiet one keeps its changes and `why` always has its answer.
            let excess =
                measure(connection, "SELECT count(*) FROM changes")?.saturating_sub(MOST_CHANGES);
            let select = "SELECT rowid, device, 1 FROM changes ORDER BY rowid";
            evict(
                connection,
                select,
                "DELETE FROM changes WHERE rowid = ?",
                excess,
            )?;
        }
    }
    if let Some(last) = excess(connection, "readings", MOST_READINGS)? {
        fold_into_hours(connection, last)?;
    }
    Ok(())
}

/// Merges the readings up to the rowid `last` into hourly ones.
fn fold_into_hours(connection: &Connection, last: i64) -> StoreResult {
    let sql = "SELECT since, until, low, high, mean, gap, device, doubt, base FROM readings WHERE rowid <= ?";
    let mut select = connection.prepare(sql)?;
    let mut groups = Vec::<(_, Vec<Span>)>::new();
    let mut rows = select.query(params![last])?;
    while let Some(row) = rows.next()? {
        let key: (String, (i64, i64)) = (row.get(6)?, (row.get(7)?, row.get(8)?));
        match groups.iter_mut().find(|(other, _)| *other == key) {
            Some((_, spans)) => spans.push(span(row)?),
            None => groups.push((key, vec![span(row)?])),
        }
    }
    for ((device, mark), mut spans) in groups {
        fold(&mut spans, 60 * MINUTE);
        insert(connection, "hourly_readings", &device, &spans, mark)?;
    }
    connection.execute("DELETE FROM readings WHERE rowid <= ?", params![last])?;
    if let Some(last) = excess(connection, "hourly_readings", MOST_READINGS)? {
        connection.execute(
            "DELETE FROM hourly_readings WHERE rowid <= ?",
            params![last],
        )?;
    }
    Ok(())
}

/// Gives the rows in doubt the times that the calendar now implies, for later boots to read.
pub fn redate(connection: &Connection, dating: &CalendarOffset) -> StoreResult {
    let spans = "since = since + ?3 - base, until = until + ?3 - base";
    let (doubt, base) = dating.mark();
    for (table, times) in [
        ("readings", spans),
        ("hourly_readings", spans),
        ("changes", "at = at + ?3 - base"),
    ] {
        let sql = format!(
            "UPDATE {table} SET {times}, doubt = ?4, base = ?5 WHERE doubt IN (?1, ?2) AND abs(?3 - base) > 1000"
        );
        connection.execute(
            &sql,
            params![dating.boot, dating.run, dating.offset, doubt, base],
        )?;
    }
    Ok(())
}

/// An SQL test of whether a row's time means anything. It does not if the row is from another boot whose calendar was
/// never set.
fn is_dated(time: &str) -> String {
    format!("(doubt IN (?1, ?2) OR {time} >= {START_OF_2026}000)")
}

/// One device's rows between two times, and how far the reading of them has come.
#[derive(Clone)]
pub struct Cursor {
    pub device: String,
    pub from: i64,
    pub to: i64,
    /// Counts the tables that have been read to their end.
    table: usize,
    /// The last row that was read: its rowid, and a number that tells it from another row under that rowid.
    last: Option<(i64, i64)>,
    pub is_at_end: bool,
}

impl Cursor {
    pub fn new(device: &str, from: i64, to: i64) -> Self {
        Self {
            device: device.into(),
            from,
            to,
            table: 0,
            last: None,
            is_at_end: false,
        }
    }
}

/// A kind of row that can be read in pages.
pub trait Record: Sized {
    /// Oldest first.
    const TABLES: &[&str];
    /// The columns with the time of a row's start and of its end.
    const TIMES: [&str; 2];
    /// The columns that follow those two in a row that is given to [`Self::read`].
    const COLUMNS: &str;

    fn read(device: &str, row: &Row) -> StoreResult<Self>;
}

impl Record for Span {
    const TABLES: &[&str] = &["hourly_readings", "readings"];
    const TIMES: [&str; 2] = ["since", "until"];
    const COLUMNS: &str = "low, high, mean, gap";

    fn read(_: &str, row: &Row) -> StoreResult<Self> {
        span(row)
    }
}

impl Record for OutputChange {
    const TABLES: &[&str] = &["changes"];
    const TIMES: [&str; 2] = ["at", "at"];
    const COLUMNS: &str = "state, cause, author";

    fn read(device: &str, row: &Row) -> StoreResult<Self> {
        let at = row.get(0)?;
        let state = row.get(2)?;
        let cause = row.get(3)?;
        let by = row.get(4)?;
        Ok(Self {
            device: device.into(),
            at,
            state,
            cause,
            by,
            dated: true,
        })
    }
}

/// The next rows, in the order in which they were written, and the cursor after them.
pub fn page<T: Record>(
    connection: &Connection,
    dating: &CalendarOffset,
    cursor: &Cursor,
) -> StoreResult<(Vec<T>, Cursor)> {
    let mut cursor = cursor.clone();
    let mut page = Vec::new();
    let [start, end] = T::TIMES;
    // This identifies a row even after its time is corrected, since that changes its base by as much.
    let mark = format!("{start} - base");
    while let Some(table) = T::TABLES.get(cursor.table) {
        if let Some((rowid, marked)) = cursor.last
            && measure(
                connection,
                &format!(
                    "SELECT count(*) FROM {table} WHERE rowid = {rowid} AND {mark} = {marked}"
                ),
            )? == 0
        {
            return Err(StoreError::Aborted(
                "the history was rearranged while it was being read; try again".into(),
            ));
        }
        let mut select = connection.prepare(&format!(
            "SELECT {start} + {SHIFT}, {end} + {SHIFT}, {}, rowid, {mark} FROM {table} WHERE rowid > ?7 AND device = ?4
             AND {end} + {SHIFT} >= ?5 AND {start} + {SHIFT} <= ?6 AND {} ORDER BY rowid",
            T::COLUMNS,
            is_dated(start)
        ))?;
        let after = cursor.last.map_or(0, |(rowid, _)| rowid);
        let columns = select.column_count();
        let Cursor {
            device, from, to, ..
        } = &cursor;
        let mut rows = select.query(params![
            dating.boot,
            dating.run,
            dating.offset,
            device,
            from,
            to,
            after
        ])?;
        while let Some(row) = rows.next()? {
            page.push(T::read(&cursor.device, row)?);
            if page.len() == PAGE {
                cursor.last = Some((row.get(columns - 2)?, row.get(columns - 1)?));
                return Ok((page, cursor));
            }
        }
        cursor.table += 1;
        cursor.last = None;
    }
    cursor.is_at_end = true;
    Ok((page, cursor))
}

/// The newest `most`, oldest first.
pub fn changes(
    connection: &Connection,
    dating: &CalendarOffset,
    device: &str,
    most: u32,
) -> StoreResult<Vec<OutputChange>> {
    let mut select = connection.prepare(&format!(
        "SELECT at + {SHIFT}, {}, {} FROM changes WHERE device = ?4 ORDER BY rowid DESC LIMIT ?5",
        is_dated("at"),
        OutputChange::COLUMNS
    ))?;
    let mut rows = select.query(params![
        dating.boot,
        dating.run,
        dating.offset,
        device,
        most
    ])?;
    let mut changes = Vec::new();
    while let Some(row) = rows.next()? {
        changes.push(OutputChange {
            dated: row.get(1)?,
            ..OutputChange::read(device, row)?
        });
    }
    changes.reverse();
    Ok(changes)
}
