//! The learned model: a linear one over hashed words, pairs of words and letters. `scripts/train-gist` makes its weights,
//! and has to hash the same features.

/// For each bucket, one signed byte for each of [`ACTIONS`]. "No order" always scores zero.
static WEIGHTS: &[u8] = include_bytes!("weights.bin");
/// What one unit of a weight adds to a score.
const SCALE: f32 = 1.0 / 32.0;
/// What stands for the words of a device, for the verb of its job, and for a number.
pub const DEVICE: &str = "@";
pub const JOB: &str = "&";
pub const NUMBER: &str = "#";

/// What an order asks to be done.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    On,
    Off,
    Up,
    Down,
    /// To the level that the words give.
    Set,
}

const ACTIONS: [Action; 5] = [
    Action::On,
    Action::Off,
    Action::Up,
    Action::Down,
    Action::Set,
];

/// The sorts of device for which the same words mean different things: "I need coffee" and "I need a pump".
#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Light,
    Product,
    Other,
}

/// 32-bit FNV-1a of the parts, each with a space after it.
fn hash(parts: &[&[u8]]) -> u32 {
    let bytes = parts.iter().flat_map(|part| part.iter().chain(b" "));
    bytes.fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193)
    })
}

/// The likeliest action of `words`, and its probability against the others and against no order at all.
pub fn likeliest(words: &[&str], sort: Sort) -> (Action, f32) {
    let (rows, _) = WEIGHTS.as_chunks::<{ ACTIONS.len() }>();
    let mut scores = [0.0_f32; ACTIONS.len()];
    let mut add = |parts: &[&[u8]]| {
        let row = rows.get(hash(parts) as usize % rows.len().max(1));
        for (score, weight) in scores.iter_mut().zip(row.into_iter().flatten()) {
            *score += f32::from(weight.cast_signed()) * SCALE;
        }
    };
    let sort: &[u8] = match sort {
        Sort::Light => b"L",
        Sort::Product => b"P",
        Sort::Other => b"O",
    };
    add(&[sort]);
    let (mut before, mut last): (&[u8], &[u8]) = (b"", b"^");
    for word in words.iter().chain(&["$"]).map(|word| word.as_bytes()) {
        add(&[b"W", word]);
        add(&[sort, word]);
        add(&[b"B", last, word]);
        add(&[b"T", before, last, word]);
        add(&[sort, last, word]);
        add(&[sort, before, last, word]);
        for letters in word.windows(4) {
            add(&[b"C", letters]);
        }
        (before, last) = (last, word);
    }
    let total = 1.0 + scores.iter().map(|score| score.exp()).sum::<f32>();
    let mut best = (Action::On, 0.0);
    for (action, score) in ACTIONS.into_iter().zip(scores) {
        if score.exp() / total > best.1 {
            best = (action, score.exp() / total);
        }
    }
    best
}
