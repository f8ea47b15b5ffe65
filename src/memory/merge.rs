//! Ranking notes by one score, made from how well their words and their meaning match.

use crate::store::notes::NoteScore;

/// How much a note's meaning and its words each count in a search.
#[derive(Clone, Copy)]
pub struct RankingWeights {
    pub vector: f32,
    pub keyword: f32,
    /// The least cosine at which a note that shares no word with the query is related to it.
    pub min_similarity: f32,
}

impl RankingWeights {
    /// The ids of the best `most`, best first and the newer of equals first. BM25 has no scale of its own and each model has
    /// another for cosines, so each measure counts as a share of the best that was found.
    pub fn merge(&self, found: &[NoteScore], most: usize) -> Vec<i64> {
        let best_words = found
            .iter()
            .fold(f32::MIN_POSITIVE, |best, found| found.words.max(best));
        // The best match by words is a poor one if it has only one of several, as happens when a question is reworded.
        let coverage = found
            .iter()
            .fold(0.0, |best, found| found.coverage.max(best));
        // If nothing is near, the least far must not count as a perfect match.
        let least_best = self.min_similarity.max(0.01);
        let best_meaning = found
            .iter()
            .filter_map(|found| found.meaning)
            .fold(least_best, f32::max);
        let mut ranked: Vec<(f32, i64)> = Vec::new();
        for found in found {
            let words = found.words / best_words;
            let (score, is_related) = match found.meaning {
                // A note that still waits for its vector must not lose to every note that has one.
                None => (words * (self.vector + self.keyword), words > 0.0),
                Some(cosine) => (
                    self.vector * cosine.max(0.0) / best_meaning + self.keyword * words * coverage,
                    words * self.keyword > 0.0 || cosine > 0.0 && cosine >= self.min_similarity,
                ),
            };
            if is_related {
                let place = ranked.partition_point(|other| *other > (score, found.id));
                ranked.insert(place, (score, found.id));
                ranked.truncate(most);
            }
        }
        ranked.iter().map(|(_, id)| *id).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(vector: f32, keyword: f32, scores: &[(f32, Option<f32>)]) -> Vec<i64> {
        let found: Vec<_> = (1..)
            .zip(scores)
            .map(|(id, &(words, meaning))| NoteScore {
                id,
                words,
                coverage: 1.0,
                meaning,
            })
            .collect();
        RankingWeights {
            vector,
            keyword,
            min_similarity: 0.25,
        }
        .merge(&found, 5)
    }

    #[test]
    fn the_weights_decide_between_words_and_meaning() {
        let scores = [(9.0, Some(0.1)), (0.0, Some(0.8)), (0.0, Some(0.2))];
        assert_eq!(order(0.7, 0.3, &scores), [2, 1]);
        assert_eq!(order(0.3, 0.7, &scores), [1, 2]);
        assert_eq!(order(1.0, 0.0, &scores), [2]);
    }

    #[test]
    fn one_word_of_several_does_not_outweigh_a_nearer_meaning() {
        let near = NoteScore {
            id: 1,
            meaning: Some(0.6),
            ..NoteScore::default()
        };
        let weights = RankingWeights {
            vector: 0.7,
            keyword: 0.3,
            min_similarity: 0.25,
        };
        let first = |coverage| {
            weights.merge(
                &[
                    near,
                    NoteScore {
                        id: 2,
                        words: 3.0,
                        coverage,
                        meaning: Some(0.45),
                    },
                ],
                1,
            )
        };
        assert_eq!((first(0.3), first(1.0)), (vec![1], vec![2]));
    }

    #[test]
    fn a_note_with_no_vector_yet_is_ranked_by_its_words_alone() {
        assert_eq!(
            order(
                0.7,
                0.3,
                &[(0.0, Some(0.6)), (4.0, None), (1.0, None), (0.0, None)]
            ),
            [2, 1, 3]
        );
    }
}
