//! Searching by words, in two steps: BM25 costs too much to work out for each of the many notes that share a common word.

use rusqlite::{Connection, Rows, params};

use super::ids::{Best, IdSet};
use super::{Filter, Found};
use crate::store::StoreError;

/// How many notes BM25 ranks.
const SHORTLIST: usize = 256;

fn next_id(rows: &mut Rows) -> Result<i64, StoreError> {
    Ok(rows.next()?.map(|row| row.get(0)).transpose()?.unwrap_or(i64::MAX))
}

/// The notes that have the most of `terms`, counting a rare one for more.
pub fn shortlist(connection: &Connection, terms: &[String], allowed: &IdSet) -> Result<Vec<Found>, StoreError> {
    let notes: f64 = connection.query_row("SELECT count(*) FROM notes", params![], |row| row.get(0))?;
    let mut statements = Vec::new();
    for term in terms {
        let sql = "SELECT count(*) FROM note_terms WHERE note_terms MATCH ?";
        let with_it: f64 = connection.query_row(sql, params![term], |row| row.get(0))?;
        let rarity = (1.0 + notes / with_it.max(1.0)).ln() as f32;
        statements.push((term, rarity, connection.prepare("SELECT rowid FROM note_terms(?) ORDER BY rowid")?));
    }
    let mut cursors = Vec::new();
    for (term, rarity, statement) in &mut statements {
        let mut rows = statement.query(params![*term])?;
        cursors.push((next_id(&mut rows)?, *rarity, rows));
    }
    // All the terms' lists are walked side by side, so that none is held in memory.
    let (mut best, mut id) = (Best::new(SHORTLIST), 0);
    while id < i64::MAX {
        let (mut score, mut next) = (0.0, i64::MAX);
        for (at, rarity, rows) in &mut cursors {
            if *at == id {
                score += *rarity;
                *at = next_id(rows)?;
            }
            next = next.min(*at);
        }
        if score > 0.0 && allowed.contains(id) {
            best.offer(id, score);
        }
        id = next;
    }
    let all: f32 = cursors.iter().map(|(_, rarity, _)| rarity).sum();
    Ok(best.finish().map(|(id, score)| Found { id, coverage: score / all, ..Found::default() }).collect())
}

/// Fills in the BM25 of each.
pub fn score(connection: &Connection, terms: &[String], found: &mut [Found]) -> Result<(), StoreError> {
    if terms.is_empty() || found.is_empty() {
        return Ok(());
    }
    let ids = Filter::sql_list(&found.iter().map(|found| found.id).collect::<Vec<_>>());
    // Without the plus, FTS5 would start the query afresh for each id, and count each term's notes again.
    let sql = format!("SELECT rowid, -bm25(note_terms) FROM note_terms(?) WHERE +rowid IN {ids}");
    let mut statement = connection.prepare(&sql)?;
    let mut rows = statement.query(params![terms.join(" OR ")])?;
    while let Some(row) = rows.next()? {
        let id: i64 = row.get(0)?;
        if let Some(found) = found.iter_mut().find(|found| found.id == id) {
            found.words = row.get::<_, f64>(1)? as f32;
        }
    }
    Ok(())
}
