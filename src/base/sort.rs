//! A stable sort that the binary holds once.
//!
//! The standard one is compiled anew for each type and comparison, at about 4 kB each. Here it only ever sorts indexes,
//! through a `dyn` comparison. That is slower, so a long list on a hot path should still use the standard one.

use std::cmp::Ordering;

/// As `slice::sort`.
pub fn sort<T: Ord>(items: &mut [T]) {
    sort_by(items, T::cmp);
}

/// As `slice::sort_by`.
pub fn sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let swaps = swaps_that_sort(items.len(), &|one, other| {
        compare(&items[one], &items[other])
    });
    for (position, other) in swaps.into_iter().enumerate() {
        items.swap(position, other);
    }
}

/// For each position in turn, the position to swap it with.
fn swaps_that_sort(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut sources: Vec<usize> = (0..length).collect();
    sources.sort_by(|one, other| compare(*one, *other));
    for position in 0..length {
        // An item that began at an earlier position has been swapped away since, perhaps several times.
        while sources[position] < position {
            sources[position] = sources[sources[position]];
        }
    }
    sources
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_the_standard_sort_and_keeps_equal_items_in_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in 0..200 {
            let mut ours: Vec<(u8, usize)> =
                (0..length).map(|tag| (random.u8(..20), tag)).collect();
            let mut standard = ours.clone();
            super::sort_by(&mut ours, |one, other| one.0.cmp(&other.0));
            standard.sort_by_key(|item| item.0);
            assert_eq!(ours, standard);
        }
    }
}
