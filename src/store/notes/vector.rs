//! Embeddings at one byte a dimension, and the loop that compares them.

use bytemuck::cast;
use wide::{i16x8, i32x4};

const LANES: usize = 16;
/// The least cosine between two probes from one model. The same weights give a little under 1 from one batch or
/// processor to the next, and other weights give far less.
const SAME_MODEL: f32 = 0.99;

/// A text's embedding, as it is saved: an `f32` that scales the rest to length 1, then one signed byte for each
/// dimension, padded with zeros to whole lanes.
#[derive(Clone, Debug, PartialEq)]
pub struct Vector(pub Vec<u8>);

impl Vector {
    /// With more, the sum in [`QueryVector::cosine`] would overflow.
    pub const MOST_DIMENSIONS: usize = 65_536;

    pub fn new(values: &[f32]) -> Self {
        let largest = values
            .iter()
            .fold(f32::MIN_POSITIVE, |largest, value| value.abs().max(largest));
        let mut bytes = vec![0; 4 + values.len().next_multiple_of(LANES)];
        let mut squares = 0.0_f32;
        for (byte, value) in bytes.iter_mut().skip(4).zip(values) {
            let part = (value / largest * 127.0).round() as i8;
            squares += f32::from(part) * f32::from(part);
            *byte = part as u8;
        }
        let scale = if squares > 0.0 {
            1.0 / squares.sqrt()
        } else {
            0.0
        };
        bytes[..4].copy_from_slice(&scale.to_le_bytes());
        Self(bytes)
    }

    /// The vector's components, without the scale.
    pub fn parts(&self) -> impl Iterator<Item = i8> {
        self.0.iter().skip(4).map(|byte| *byte as i8)
    }
}

/// What tells one embedding model from another. The name is not enough: llama-server answers to any.
#[derive(Clone, Debug)]
pub struct EmbeddingModel {
    /// As configured, with the number of dimensions.
    pub name: String,
    /// Its vector for a fixed sentence.
    pub probe: Vector,
}

impl EmbeddingModel {
    pub fn is(&self, other: &Self) -> bool {
        self.name == other.name
            && (self.probe == other.probe
                || QueryVector::new(self.clone(), &self.probe).cosine(&other.probe.0) > SAME_MODEL)
    }
}

/// A query's vector, laid out to be compared with many.
pub struct QueryVector {
    pub model: EmbeddingModel,
    pub vector: Vector,
    scale: f32,
    lanes: Vec<[i16x8; 2]>,
}

/// Widens bytes to 16 bits, as those in even places and those in odd ones. Widening them in order compiles, on x86-64,
/// to a loop in which each round waits for the last.
#[inline(always)]
fn widen(parts: [u8; LANES]) -> [i16x8; 2] {
    let pairs: i16x8 = cast(parts);
    [(pairs << 8) >> 8, pairs >> 8]
}

impl QueryVector {
    pub fn new(model: EmbeddingModel, vector: &Vector) -> Self {
        let parts: Vec<i8> = vector.parts().collect();
        let lanes = parts
            .as_chunks::<LANES>()
            .0
            .iter()
            .map(|lane| widen(cast(*lane)))
            .collect();
        let scale = vector
            .0
            .first_chunk()
            .map_or(0.0, |scale| f32::from_le_bytes(*scale));
        Self {
            model,
            vector: vector.clone(),
            scale,
            lanes,
        }
    }

    /// The cosine between the query and a saved vector. The SIMD is explicit because a build for size, linked as a
    /// whole, vectorises no loop of any crate in it.
    pub fn cosine(&self, saved: &[u8]) -> f32 {
        let Some((scale, parts)) = saved.split_first_chunk() else {
            return 0.0;
        };
        let mut sum = i32x4::ZERO;
        for (ours, theirs) in self.lanes.iter().zip(parts.as_chunks().0) {
            let [even, odd] = widen(*theirs);
            sum += even.dot(ours[0]) + odd.dot(ours[1]);
        }
        sum.reduce_add() as f32 * self.scale * f32::from_le_bytes(*scale)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cosine(one: &[f32], other: &[f32]) -> f32 {
        let vector = Vector::new(one);
        QueryVector::new(
            EmbeddingModel {
                name: String::new(),
                probe: vector.clone(),
            },
            &vector,
        )
        .cosine(&Vector::new(other).0)
    }

    #[test]
    fn a_byte_a_dimension_keeps_the_cosine_to_a_hundredth_at_any_length_and_scale() {
        let mut random = fastrand::Rng::with_seed(1);
        for (length, scale) in [(3, 1.0), (16, 1e-6), (17, 1e6), (384, 1.0), (3072, 0.01)] {
            let one: Vec<f32> = (0..length).map(|_| (random.f32() - 0.5) * scale).collect();
            let other: Vec<f32> = one
                .iter()
                .map(|value| value + (random.f32() - 0.5) * scale)
                .collect();
            let dot =
                |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>();
            let exact = dot(&one, &other) / (dot(&one, &one) * dot(&other, &other)).sqrt();
            assert!(
                (f64::from(cosine(&one, &other)) - exact).abs() < 0.01,
                "{length}"
            );
        }
    }

    #[test]
    fn the_extremes_stay_finite() {
        assert_eq!(cosine(&[0.0; 8], &[1.0; 8]), 0.0);
        let most = vec![f32::MAX; Vector::MOST_DIMENSIONS];
        assert!((cosine(&most, &most) - 1.0).abs() < 0.01);
    }
}
