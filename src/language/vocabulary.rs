//! The words that the config gives the devices, indexed once so that a message is quick to read with a thousand of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::lexicon::{Lexicon, Meaning};
use super::words::{Slip, has_digit, slip, split};
use crate::devices::{Device, Devices, Nature};

/// How a word belongs to a device, as bits.
pub type Ties = u8;
/// What the device is: the last word of a name, or its class.
pub const HEAD: Ties = 1;
/// Any word of a name, an alias or the id.
pub const PART: Ties = 2;
pub const AREA: Ties = 4;
/// Stands in for a head.
pub const AKIN: Ties = 8;
/// What it does, as a verb.
pub const PURPOSE: Ties = 16;
/// In the description, or stands in for a word that is no head.
pub const DESCRIBED: Ties = 32;
/// The words that the owner chose to call it by.
pub const OWN: Ties = HEAD | PART | AREA;

/// In words.
pub const LONGEST_NAME: usize = 8;

/// For each key, the devices' indexes in rising order.
type Index = BTreeMap<String, Vec<(usize, Ties)>>;

pub struct Vocabulary {
    pub(super) lexicon: Arc<Lexicon>,
    words: Index,
    /// Whole names, by their keys joined with spaces. The ties say whether a name is itself a plural.
    names: Index,
    /// Whole areas, likewise.
    areas: Index,
}

const SINGULAR: Ties = 1;
const PLURAL: Ties = 2;

fn insert(index: &mut Index, key: &str, device: usize, ties: Ties) {
    let devices = index.entry(key.into()).or_default();
    match devices.last_mut() {
        Some((last, earlier)) if *last == device => *earlier |= ties,
        _ => devices.push((device, ties)),
    }
}

/// "pump2" as "pump 2".
fn part_digits(name: &str) -> Option<String> {
    let letters = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    name.strip_prefix(letters)
        .filter(|digits| !digits.is_empty())
        .map(|digits| format!("{letters} {digits}"))
}

impl Vocabulary {
    pub fn new(lexicon: Arc<Lexicon>, devices: &Devices) -> Self {
        let mut vocabulary = Self {
            lexicon: lexicon.clone(),
            words: Index::new(),
            names: Index::new(),
            areas: Index::new(),
        };
        let keys = |words: &[String]| {
            words
                .iter()
                .map(|word| lexicon.key(word))
                .collect::<Vec<_>>()
        };
        let related = |name| {
            lexicon
                .relations(name)
                .map(|line| (keys(&line.subjects), keys(&line.words)))
                .collect()
        };
        let related: [Vec<(Vec<String>, Vec<String>)>; 4] =
            ["kind", "same", "does", "about"].map(related);
        for device in devices.iter() {
            let mut own = vocabulary.own_words(device);
            insert(
                &mut vocabulary.areas,
                &keys(&split(&device.area)).join(" "),
                device.index,
                AREA,
            );
            let [kinds, synonyms, purposes, measures] = &related;
            let mut derive = |lines: &[(Vec<String>, Vec<String>)], rule: Rule| {
                let more: Words = lines
                    .iter()
                    .flat_map(|(subjects, words)| rule(subjects, words, &own))
                    .collect();
                own.extend(more);
            };
            derive(kinds, &|kind, members, own| {
                tie(kind, HEAD, ties_of(members, own) & HEAD != 0)
            });
            derive(synonyms, &|_, same, own| {
                let ties = ties_of(same, own);
                tie(
                    same,
                    if ties & HEAD != 0 { AKIN } else { DESCRIBED },
                    ties != 0,
                )
            });
            if device.kind.is_output() {
                derive(purposes, &|verbs, doers, own| {
                    tie(
                        verbs,
                        PURPOSE,
                        ties_of(doers, own) & (HEAD | AKIN) | ties_of(verbs, own) & PURPOSE != 0,
                    )
                });
            } else {
                derive(measures, &|measure, words, own| {
                    tie(words, AKIN, ties_of(measure, own) & OWN != 0)
                });
            }
            for (key, ties) in own {
                insert(&mut vocabulary.words, &key, device.index, ties);
            }
        }
        vocabulary
    }

    /// Indexes the device's whole names, and returns the words that the config gives it.
    fn own_words(&mut self, device: &Device) -> Words {
        let lexicon = self.lexicon.clone();
        let means = |word: &String, meaning| lexicon.means(word, meaning);
        let mut own = Words::new();
        let mut add = |word: &str, ties| own.push((lexicon.key(word), ties));
        let area = split(&device.area);
        for name in [&device.id, &device.name]
            .into_iter()
            .chain(&device.aliases)
        {
            for mut words in [split(name)]
                .into_iter()
                .chain(part_digits(name).as_deref().map(split))
            {
                words.retain(|word| {
                    word.contains(char::is_alphanumeric) && !means(word, Meaning::The)
                });
                self.add_name(&words, device);
                words.iter().for_each(|word| add(word, PART));
                // An id like `light_hall` may be in any order, so a name says better what the thing is.
                if *name == device.id && device.name != device.id {
                    continue;
                }
                let phrase = words
                    .iter()
                    .take_while(|word| !means(word, Meaning::In) && !means(word, Meaning::From));
                let nouns: Vec<&String> = phrase
                    .filter(|word| lexicon.key(word).parse::<u32>().is_err())
                    .collect();
                let Some((head, before)) =
                    nouns.split_last().filter(|(head, _)| !area.contains(head))
                else {
                    continue;
                };
                add(head, HEAD);
                if let Some(carried) = before.last().filter(|word| !area.contains(word))
                    && (lexicon.is_listed("carrier", head) || lexicon.is_listed("short", carried))
                {
                    add(carried, AKIN);
                }
                let singular = lexicon.strip("plural", head).unwrap_or(head);
                if let Some(verb) = lexicon
                    .strip("doer", singular)
                    .or(lexicon.strip("activity", singular))
                {
                    add(verb, PURPOSE);
                }
            }
        }
        area.iter().for_each(|word| add(word, AREA));
        split(&device.class).iter().for_each(|word| add(word, HEAD));
        split(&device.unit)
            .iter()
            .filter(|word| word.starts_with(char::is_alphabetic))
            .for_each(|word| add(word, AREA));
        let description = split(&device.description);
        description
            .iter()
            .filter(|word| word.contains(char::is_alphanumeric))
            .for_each(|word| add(word, DESCRIBED));
        // "Waters the beans and cools the roots", but not "lights over the bench".
        for part in description.split(|word| means(word, Meaning::And) || word == ",") {
            if let [verb, next, ..] = part
                && device.kind.is_output()
                && lexicon.is_plural(verb)
                && ![
                    Meaning::In,
                    Meaning::From,
                    Meaning::For,
                    Meaning::On,
                    Meaning::Of,
                ]
                .into_iter()
                .any(|link| means(next, link))
            {
                add(verb, PURPOSE);
            }
        }
        own
    }

    fn add_name(&mut self, words: &[String], device: &Device) {
        let plural = words.iter().any(|word| self.lexicon.is_plural(word));
        let keys: Vec<String> = words.iter().map(|word| self.lexicon.key(word)).collect();
        insert(
            &mut self.names,
            &keys.join(" "),
            device.index,
            if plural { PLURAL } else { SINGULAR },
        );
        if let [_, _] = words {
            // "Nightlight" for a night light.
            let joined = self.lexicon.key(&words.concat());
            insert(&mut self.names, &joined, device.index, SINGULAR | PLURAL);
            insert(&mut self.words, &joined, device.index, AKIN | PART);
        }
    }

    /// The devices that have the word, by index.
    pub(super) fn having(&self, key: &str) -> &[(usize, Ties)] {
        self.words.get(key).map_or(&[], Vec::as_slice)
    }

    pub(super) fn ties(&self, key: &str, device: usize) -> Ties {
        let devices = self.having(key);
        let place = devices.binary_search_by_key(&device, |(index, _)| *index);
        place
            .ok()
            .and_then(|place| devices.get(place))
            .map_or(0, |(_, ties)| *ties)
    }

    /// The devices with exactly this name. Said in the `plural`, a singular name may mean more than its one device.
    pub(super) fn called(&self, keys: &str, plural: bool) -> Vec<usize> {
        let devices = self.names.get(keys).into_iter().flatten();
        devices
            .filter(|(_, forms)| !plural || forms & PLURAL != 0)
            .map(|(index, _)| *index)
            .collect()
    }

    pub(super) fn is_area(&self, keys: &[String]) -> bool {
        !keys.is_empty() && self.areas.contains_key(&keys.join(" "))
    }

    /// The one word of a name that `word` may be a typo of.
    pub(super) fn mend(&self, word: &str) -> Option<(String, Slip)> {
        let key = self.lexicon.key(word);
        let naming = self
            .words
            .iter()
            .filter(|(_, devices)| devices.iter().any(|(_, ties)| ties & OWN != 0));
        // A key may have lost an ending that the typo has moved.
        let near = |known: &String| {
            let slips = [
                slip(&key, known),
                slip(word, known),
                slip(word, &format!("{known}e")),
            ];
            Some((known.clone(), slips.into_iter().flatten().min()?))
        };
        let mut found = naming
            .filter(|(known, _)| known.chars().next() == key.chars().next())
            .filter_map(|(known, _)| near(known));
        found
            .next()
            .filter(|_| !has_digit(word) && found.next().is_none())
    }

    pub(super) fn is_light(&self, device: &Device) -> bool {
        self.ties(&self.lexicon.key("light"), device.index) & HEAD != 0
    }

    /// As [`Device::nature`], but a device with no class that is called a valve or a blind can be opened too.
    pub(super) fn nature(&self, device: &Device) -> Nature {
        let is = |class| {
            device.class.is_empty() && self.ties(&self.lexicon.key(class), device.index) & HEAD != 0
        };
        match device.nature() {
            Nature::Plain if is("valve") => Nature::Valve,
            Nature::Plain if is("cover") => Nature::Cover,
            declared => declared,
        }
    }
}

/// From the two sides of a line of the word file and a device's words so far, the words that it gains.
type Rule<'r> = &'r dyn Fn(&[String], &[String], &Words) -> Words;

/// One device's words.
type Words = Vec<(String, Ties)>;

fn ties_of(keys: &[String], own: &Words) -> Ties {
    own.iter()
        .filter(|(key, _)| keys.contains(key))
        .fold(0, |all, (_, ties)| all | ties)
}

fn tie(keys: &[String], ties: Ties, applies: bool) -> Words {
    keys.iter()
        .filter(|_| applies)
        .map(|key| (key.clone(), ties))
        .collect()
}
