//! Searching by words, in two steps: BM25 costs too much to work out for each of the many notes that share a common word.

use rusqlite::{Connection, Rows, params};

use crate::store::StoreError;
use crate::store::notes::ids::{IdSet, TopScores};
use crate::store::notes::{Filter, NoteScore};

/// How many notes BM25 ranks, unless more are asked for.
const SHORTLIST: usize = 256;
const LONGEST_SHORTLIST: usize = 1024;
/// What FTS5's BM25 makes of a word that is in more than half of the notes.
const COMMON_WORD: f32 = 1e-6;

/// A query's terms, sorted by how many notes have them.
#[derive(Default)]
pub struct QueryTerms<'a> {
    significant: Vec<&'a str>,
    /// How rare each of `significant` is among the notes.
    rarities: Vec<f32>,
    /// These count for next to nothing in BM25 and are the dearest to rank, so they only fill places that are left.
    common: Vec<&'a str>,
}

impl<'a> QueryTerms<'a> {
    pub fn weigh(connection: &Connection, terms: &'a [String]) -> Result<Self, StoreError> {
        let notes: f64 =
            connection.query_row("SELECT count(*) FROM notes", params![], |row| row.get(0))?;
        let mut count = connection.prepare("SELECT count(*) FROM note_terms(?)")?;
        let mut words = Self::default();
        for term in terms {
            let with_it: f64 = count.query_row(params![term], |row| row.get(0))?;
            if with_it > (notes / 2.0).max(SHORTLIST as f64) {
                words.common.push(term);
            } else {
                words.significant.push(term);
                words
                    .rarities
                    .push((1.0 + notes / with_it.max(1.0)).ln() as f32);
            }
        }
        Ok(words)
    }
}

fn next_id(rows: &mut Rows) -> Result<i64, StoreError> {
    Ok(rows
        .next()?
        .map(|row| row.get(0))
        .transpose()?
        .unwrap_or(i64::MAX))
}

/// The notes that have the most of `words`, counting a rare one for more.
pub fn shortlist(
    connection: &Connection,
    words: &QueryTerms,
    allowed: &IdSet,
    most: usize,
) -> Result<Vec<NoteScore>, StoreError> {
    let most = most.min(LONGEST_SHORTLIST);
    let mut statements = Vec::new();
    for (term, rarity) in words.significant.iter().zip(&words.rarities) {
        statements.push((
            term,
            *rarity,
            connection.prepare("SELECT rowid FROM note_terms(?) ORDER BY rowid")?,
        ));
    }
    let mut cursors = Vec::new();
    for (term, rarity, statement) in &mut statements {
        let mut rows = statement.query(params![*term])?;
        cursors.push((next_id(&mut rows)?, *rarity, rows));
    }
    // All the terms' lists are walked side by side, so that none is held in memory.
    let mut best = TopScores::new(most.max(SHORTLIST));
    let mut id = 0;
    while id < i64::MAX {
        let mut score = 0.0;
        let mut next = i64::MAX;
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
    let all: f32 = words.rarities.iter().sum();
    let mut found: Vec<_> = best
        .finish()
        .map(|(id, score)| NoteScore {
            id,
            coverage: score / all,
            ..NoteScore::default()
        })
        .collect();
    for (joint, score) in [(" AND ", 2.0 * COMMON_WORD), (" OR ", COMMON_WORD)] {
        if found.len() >= most || words.common.is_empty() {
            break;
        }
        let mut statement =
            connection.prepare("SELECT rowid FROM note_terms(?) ORDER BY rowid DESC")?;
        let mut rows = statement.query(params![words.common.join(joint)])?;
        while found.len() < most
            && let Some(row) = rows.next()?
        {
            let id = row.get(0)?;
            if allowed.contains(id) && !found.iter().any(|found| found.id == id) {
                found.push(NoteScore {
                    id,
                    words: score,
                    ..NoteScore::default()
                });
            }
        }
    }
    Ok(found)
}

/// Fills in the BM25 of each.
pub fn score(
    connection: &Connection,
    words: &QueryTerms,
    found: &mut [NoteScore],
) -> Result<(), StoreError> {
    if words.significant.is_empty() || found.is_empty() {
        return Ok(());
    }
    let ids = Filter::sql_list(&found.iter().map(|found| found.id).collect::<Vec<_>>());
    // Without the plus, FTS5 would start the query afresh for each id, and count each term's notes again.
    let sql = format!("SELECT rowid, -bm25(note_terms) FROM note_terms(?) WHERE +rowid IN {ids}");
    let mut statement = connection.prepare(&sql)?;
    let mut rows = statement.query(params![words.significant.join(" OR ")])?;
    while let Some(row) = rows.next()? {
        let id: i64 = row.get(0)?;
        if let Some(found) = found.iter_mut().find(|found| found.id == id) {
            found.words = row.get::<_, f64>(1)? as f32;
        }
    }
    Ok(())
}
