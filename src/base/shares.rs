//! Fair eviction from a store that several senders share. When it is full, whoever has the most loses their oldest
//! items, so a script that asks every few seconds pushes out only its own.
//!
//! The room is divided among the channels first, then among the people or tokens of each, and then among the
//! conversations of each of those. Senders that have the same small number of items count as one. Otherwise a script
//! could escape by taking a new name for every request or two.
//!
//! So a script that asks every few seconds pushes out only its own. The channels share the room first, then the people or
//! tokens of each, and then the conversations of each of those. Those that have the same few items count as one, or a script
//! could take a new name for every request or two.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

/// The hashes of the names of a channel, a person and a conversation, as there may be tens of thousands.
type Key = [u64; 3];
/// Senders with up to this many items are grouped by that number.
const FEW: u32 = 8;

/// `sender` is like `gateway/TOKEN/name`, `telegram@bot/42 in -100` or `mqtt/default (member)`.
fn key(sender: &str) -> Key {
    let channel = sender.split(['/', '@', ' ']).next().unwrap_or_default();
    let person = sender.split(['/', ' ']).nth(1).unwrap_or_default();
    // The top bit tells a hash from a count of few items, and from the 0 of `prefix`.
    [channel, person, sender].map(|name| FxBuildHasher.hash_one(name) | 1 << 63)
}

/// The key that stands for all those with the same first `parts`.
fn prefix(key: Key, parts: usize) -> Key {
    std::array::from_fn(|part| key.get(part).copied().filter(|_| part < parts).unwrap_or(0))
}

/// How many items must go from a store that holds `count` and may hold `most`. Choosing them reads the whole store, so a
/// large one loses a twentieth at a time.
pub fn excess(count: usize, most: usize) -> usize {
    let spare = if most > 1000 { most / 20 } else { 0 };
    if count > most {
        count - most + spare
    } else {
        0
    }
}

/// Which one item to evict. `senders` has the sender of each item, oldest first, and the result is an index into it.
pub fn first_to_go(senders: &[&str]) -> usize {
    let mut shares = Shares::default();
    senders.iter().for_each(|sender| shares.add(sender, 1));
    let mut eviction = shares.evict(1);
    senders
        .iter()
        .position(|sender| eviction.takes(sender, 1))
        .unwrap_or(0)
}

#[derive(Default)]
struct Share {
    items: u32,
    /// In all of its person's conversations.
    items_of_person: u32,
    size: usize,
}

impl Share {
    /// The key under which it counts, which is shared if it has few items.
    fn group(&self, [channel, person, conversation]: Key) -> Key {
        match (self.items_of_person, self.items) {
            (few @ ..=FEW, _) => [channel, few.into(), few.into()],
            (_, few @ ..=FEW) => [channel, person, few.into()],
            _ => [channel, person, conversation],
        }
    }
}

/// How much each sender has in a store. [`Self::add`] every item, call [`Self::evict`], and then ask the [`Eviction`]
/// about each item.
#[derive(Default)]
pub struct Shares(BTreeMap<Key, Share>);

/// A plan of how much to take from whom.
pub struct Eviction {
    shares: Shares,
    /// How much is still to be taken under each [`prefix`]: in all, from a channel, from a person, from a conversation.
    owed: BTreeMap<Key, usize>,
}

/// The size to cut the larger of the `sizes` down to: the highest at which `excess` or more is cut off in all.
fn level(sizes: &[usize], excess: usize) -> usize {
    let (mut low, mut high) = (0, sizes.iter().copied().max().unwrap_or(0));
    while low < high {
        let middle = low + (high - low).div_ceil(2);
        if sizes
            .iter()
            .map(|size| size.saturating_sub(middle))
            .sum::<usize>()
            >= excess
        {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    low
}

impl Shares {
    pub fn add(&mut self, sender: &str, size: usize) {
        let share = self.0.entry(key(sender)).or_default();
        share.items += 1;
        share.size += size;
    }

    pub fn total(&self) -> usize {
        self.0.values().map(|share| share.size).sum()
    }

    /// Plans the removal of at least `excess`, in the unit of the sizes.
    pub fn evict(mut self, excess: usize) -> Eviction {
        let mut senders: Vec<(&Key, &mut Share)> = self.0.iter_mut().collect();
        for person in senders.chunk_by_mut(|one, other| prefix(*one.0, 2) == prefix(*other.0, 2)) {
            let items = person.iter().map(|(_, share)| share.items).sum();
            person
                .iter_mut()
                .for_each(|(_, share)| share.items_of_person = items);
        }
        let mut owed = BTreeMap::<Key, usize>::new();
        owed.insert(Key::default(), excess);
        for parts in 0..3 {
            let mut sizes = BTreeMap::<Key, usize>::new();
            for (key, share) in &self.0 {
                *sizes
                    .entry(prefix(share.group(*key), parts + 1))
                    .or_default() += share.size;
            }
            let sizes: Vec<(Key, usize)> = sizes.into_iter().collect();
            for peers in sizes.chunk_by(|one, other| prefix(one.0, parts) == prefix(other.0, parts))
            {
                let due = peers
                    .first()
                    .and_then(|(key, _)| owed.get(&prefix(*key, parts)))
                    .copied()
                    .unwrap_or(0);
                let kept = level(
                    &peers.iter().map(|(_, size)| *size).collect::<Vec<_>>(),
                    due,
                );
                owed.extend(
                    peers
                        .iter()
                        .filter(|(_, size)| *size > kept)
                        .map(|(key, size)| (*key, size - kept)),
                );
            }
        }
        Eviction { shares: self, owed }
    }
}

impl Eviction {
    /// Whether this item goes. Ask about each in turn, oldest first.
    pub fn takes(&mut self, sender: &str, size: usize) -> bool {
        let own = key(sender);
        let Some(group) = self.shares.0.get(&own).map(|share| share.group(own)) else {
            return false;
        };
        let groups = [0, 1, 2, 3].map(|parts| prefix(group, parts));
        let is_taken = groups
            .iter()
            .all(|group_key| self.owed.get(group_key).is_some_and(|owed| *owed > 0));
        if is_taken {
            for group_key in groups {
                if let Some(owed) = self.owed.get_mut(&group_key) {
                    *owed = owed.saturating_sub(size);
                }
            }
        }
        is_taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_pushes_out_only_its_own_whatever_names_it_takes() {
        let floods: [fn(usize) -> String; 6] = [
            |_| "terminal/script".into(),
            |number| format!("terminal/{number}"),
            |number| format!("terminal/{}", number / 2),
            |number| format!("terminal/token/{}", number / 9),
            |number| format!("mqtt/{}", number / 2),
            |number| format!("mqtt@bot{number}/default"),
        ];
        for flood in floods {
            let mut kept = vec!["terminal/default".to_string(); 10];
            for number in 0..300 {
                kept.push(flood(number));
                if kept.len() > 50 {
                    kept.remove(first_to_go(
                        &kept.iter().map(String::as_str).collect::<Vec<_>>(),
                    ));
                }
            }
            assert_eq!(
                kept.iter()
                    .filter(|sender| *sender == "terminal/default")
                    .count(),
                10,
                "{kept:?}"
            );
        }
    }

    #[test]
    fn enough_is_taken_and_no_item_more() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let item = |_| {
                (
                    format!("{}/{}", random.u8(..3), random.u8(..9)),
                    random.usize(1..20),
                )
            };
            let (items, mut shares): (Vec<_>, _) = ((0..40).map(item).collect(), Shares::default());
            items
                .iter()
                .for_each(|(sender, size)| shares.add(sender, *size));
            let excess = random.usize(1..=shares.total());
            let mut eviction = shares.evict(excess);
            let taken: Vec<usize> = items
                .iter()
                .filter(|it| eviction.takes(&it.0, it.1))
                .map(|it| it.1)
                .collect();
            let sum: usize = taken.iter().sum();
            assert!(
                sum >= excess && sum - taken.last().unwrap() < excess,
                "{items:?} {excess}"
            );
        }
    }
}
