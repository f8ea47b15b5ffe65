//! Small collections of ids for the loops that visit every note, whose memory must not grow with the notes' size.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// How many ids share a row of `note_vectors`. A write replaces a whole row, so larger rows would wear the card for
/// little gain.
pub const BLOCK: i64 = 32;

/// A set of note ids, with one bit for each id, and so one word for each block.
#[derive(Default)]
pub struct IdSet {
    words: Vec<u32>,
    /// It holds every id but those that were inserted.
    pub is_inverse: bool,
}

impl IdSet {
    pub fn insert(&mut self, id: i64) {
        // No id that Pinward gave is out of this range, and one written by hand must not take all the memory.
        let Ok(id) = u32::try_from(id) else { return };
        let block = (id / u32::BITS) as usize;
        if block >= self.words.len() {
            self.words.resize(block + 1, 0);
        }
        self.words[block] |= 1 << (id % u32::BITS);
    }

    /// The bits of the ids in one block.
    pub fn block(&self, block: i64) -> u32 {
        let word = self.words.get(block as usize).copied().unwrap_or(0);
        if self.is_inverse { !word } else { word }
    }

    /// The blocks that hold its ids, unless there are more than `most`.
    pub fn blocks(&self, most: usize) -> Option<Vec<i64>> {
        let blocks: Vec<i64> = (0..)
            .zip(&self.words)
            .filter(|(_, word)| **word != 0)
            .map(|(block, _)| block)
            .collect();
        (!self.is_inverse && blocks.len() <= most).then_some(blocks)
    }

    pub fn contains(&self, id: i64) -> bool {
        self.block(id / BLOCK) >> (id as u32 % u32::BITS) & 1 == 1
    }
}

/// The ids with the highest scores, and among equals the newest. Scores must not be negative.
pub struct TopScores {
    most: usize,
    /// Each score as its bits, which for floats that are not negative sort as the values do.
    kept: BinaryHeap<Reverse<(u32, i64)>>,
    floor: f32,
}

impl TopScores {
    pub fn new(most: usize) -> Self {
        Self {
            most,
            kept: BinaryHeap::new(),
            floor: 0.0,
        }
    }

    pub fn offer(&mut self, id: i64, score: f32) {
        if score >= self.floor {
            let entry = Reverse((score.to_bits(), id));
            if self.kept.len() < self.most {
                self.kept.push(entry);
            } else if let Some(mut worst) = self.kept.peek_mut() {
                self.floor = f32::from_bits(worst.0.0);
                *worst = entry.min(*worst);
            }
        }
    }

    pub fn finish(self) -> impl Iterator<Item = (i64, f32)> {
        self.kept
            .into_iter()
            .map(|Reverse((bits, id))| (id, f32::from_bits(bits)))
    }
}
