//! BM25, with FTS5's constants, for the back ends that have none of their own.

use std::collections::BTreeSet;

use crate::store::notes::{NoteScore, Stems, TopScores};

const K1: f32 = 1.2;
const B: f32 = 0.75;

/// The worse half goes whenever so many notes have matched, judged by how rare the words have been so far.
const MOST_MATCHES: usize = 4096;

struct Match {
    id: i64,
    length: f32,
    /// How often it has each of the query's stems.
    counts: Vec<u16>,
}

/// Takes notes one at a time, and holds only a few numbers for each of the best that have a word of the query.
pub struct Bm25<'a> {
    query: &'a [String],
    matches: Vec<Match>,
    /// For each of the query's stems, how many notes have it.
    with_stem: Vec<f32>,
    added: usize,
    /// How many notes have matched, and their total length in stems.
    matched: usize,
    total_length: usize,
}

impl<'a> Bm25<'a> {
    pub fn new(query: &'a [String]) -> Self {
        Self {
            query,
            matches: Vec::new(),
            with_stem: vec![0.0; query.len()],
            added: 0,
            matched: 0,
            total_length: 0,
        }
    }

    pub fn add(&mut self, id: i64, stems: &Stems) {
        self.added += 1;
        let times = |wanted| stems.iter().filter(|stem| *stem == wanted).count() as u16;
        let counts: Vec<u16> = self.query.iter().map(times).collect();
        if counts.iter().all(|count| *count == 0) {
            return;
        }
        for (with_it, count) in self.with_stem.iter_mut().zip(&counts) {
            if *count > 0 {
                *with_it += 1.0;
            }
        }
        self.matched += 1;
        self.total_length += stems.len();
        self.matches.push(Match {
            id,
            length: stems.len() as f32,
            counts,
        });
        if self.matches.len() == MOST_MATCHES {
            let mut best = TopScores::new(MOST_MATCHES / 2);
            for found in &self.matches {
                best.offer(found.id, self.score(found, self.added).words);
            }
            let kept: BTreeSet<i64> = best.finish().map(|(id, _)| id).collect();
            self.matches.retain(|found| kept.contains(&found.id));
        }
    }

    fn score(&self, found: &Match, notes: usize) -> NoteScore {
        let damping =
            K1 * (1.0 - B + B * found.length * self.matched as f32 / self.total_length as f32);
        let (mut words, mut covered, mut all) = (0.0, 0.0, 0.0);
        for (&with_it, &count) in self.with_stem.iter().zip(&found.counts) {
            let count = f32::from(count);
            let rarity = (1.0 + ((notes as f32 - with_it).max(0.0) + 0.5) / (with_it + 0.5)).ln();
            let weight = (1.0 + notes.max(1) as f32 / with_it.max(1.0)).ln();
            words += rarity * count * (K1 + 1.0) / (count + damping);
            covered += weight * count.min(1.0);
            all += weight;
        }
        NoteScore {
            id: found.id,
            words,
            coverage: covered / all,
            meaning: None,
        }
    }

    /// `notes` is the number that were searched, which says how rare a word is.
    pub fn finish(self, notes: usize) -> Vec<NoteScore> {
        self.matches
            .iter()
            .map(|found| self.score(found, notes))
            .collect()
    }
}
