//! BM25, with FTS5's constants, for the back ends that have none of their own.

use crate::store::notes::{Found, Stems};

const K1: f32 = 1.2;
const B: f32 = 0.75;

/// Takes notes one at a time, and holds only a few numbers for each that has a word of the query.
pub struct Bm25<'a> {
    query: &'a [String],
    /// An id, the note's length, and how often it has each of the query's stems.
    matches: Vec<(i64, f32, Vec<f32>)>,
}

impl<'a> Bm25<'a> {
    pub fn new(query: &'a [String]) -> Self {
        Self { query, matches: Vec::new() }
    }

    pub fn add(&mut self, id: i64, stems: &Stems) {
        let times = |wanted| stems.iter().filter(|stem| *stem == wanted).count() as f32;
        let counts: Vec<f32> = self.query.iter().map(times).collect();
        if counts.iter().any(|count| *count > 0.0) {
            self.matches.push((id, stems.len() as f32, counts));
        }
    }

    /// `notes` is the number that were searched, which says how rare a word is.
    pub fn finish(self, notes: usize) -> Vec<Found> {
        let mean_length = self.matches.iter().map(|(_, length, _)| length).sum::<f32>() / self.matches.len() as f32;
        let mut found: Vec<Found> = self.matches.iter().map(|(id, ..)| Found { id: *id, ..Found::default() }).collect();
        let mut all = 0.0;
        for stem in 0..self.query.len() {
            let with_it = self.matches.iter().filter(|(.., counts)| counts[stem] > 0.0).count() as f32;
            let rarity = (1.0 + ((notes as f32 - with_it).max(0.0) + 0.5) / (with_it + 0.5)).ln();
            let weight = (1.0 + notes.max(1) as f32 / with_it.max(1.0)).ln();
            all += weight;
            for (found, (_, length, counts)) in found.iter_mut().zip(&self.matches) {
                found.coverage += weight * counts[stem].min(1.0);
                found.words +=
                    rarity * counts[stem] * (K1 + 1.0) / (counts[stem] + K1 * (1.0 - B + B * length / mean_length));
            }
        }
        found.iter_mut().for_each(|found| found.coverage /= all);
        found
    }
}
