//! The words that the config gives the devices, indexed once so that a message is quick to read with a thousand of
//! them.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::lexicon::{Lexicon, Meaning};
use super::words::{Typo, has_digit, split, typo};
use crate::devices::{Device, Devices, Nature};

/// The ways in which a word belongs to a device, as a set of the bits below.
pub type WordRoles = u8;
/// What the device is: the last word of a name, or its class.
pub const HEAD: WordRoles = 1;
/// Any word of a name, an alias or the id.
pub const PART: WordRoles = 2;
/// A word of its area, or its unit.
pub const AREA: WordRoles = 4;
/// A synonym of a [`HEAD`] word.
pub const AKIN: WordRoles = 8;
/// What it does, as a verb.
pub const PURPOSE: WordRoles = 16;
/// A word of its description, or a synonym of a word that is no [`HEAD`].
pub const DESCRIBED: WordRoles = 32;
/// The words that the owner chose to call it by.
pub const OWN: WordRoles = HEAD | PART | AREA;

/// The most words in a device's name that are matched as one.
pub const LONGEST_NAME: usize = 8;

/// For each key, the devices' indexes in rising order.
type WordIndex = BTreeMap<String, Vec<(usize, WordRoles)>>;

/// A language's words together with those that the config gives the devices.
pub struct Vocabulary {
    pub(super) lexicon: Arc<Lexicon>,
    words: WordIndex,
    /// Whole names, by their keys joined with spaces. The bits say whether a name is itself a plural.
    names: WordIndex,
    /// Whole areas, likewise.
    areas: WordIndex,
    /// For a language with no spaces: the devices' words, and their names and areas as they are written.
    pub(super) unspaced: FxHashSet<String>,
}

/// A word of this many letters is seldom one letter away from another, so a typo of it is looked for in descriptions too.
const LONG_WORD: usize = 9;

const SINGULAR: WordRoles = 1;
const PLURAL: WordRoles = 2;

fn insert(index: &mut WordIndex, key: &str, device: usize, roles: WordRoles) {
    let devices = index.entry(key.into()).or_default();
    match devices.last_mut() {
        Some((last, earlier)) if *last == device => *earlier |= roles,
        _ => devices.push((device, roles)),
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
            words: WordIndex::new(),
            names: WordIndex::new(),
            areas: WordIndex::new(),
            unspaced: FxHashSet::default(),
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
                &keys(&lexicon.name_words(&device.area)).join(" "),
                device.index,
                AREA,
            );
            let [kinds, synonyms, purposes, measures] = &related;
            let mut derive = |lines: &[(Vec<String>, Vec<String>)], rule: Derivation| {
                let more: DeviceWords = lines
                    .iter()
                    .flat_map(|(subjects, words)| rule(subjects, words, &own))
                    .collect();
                own.extend(more);
            };
            derive(kinds, &|kind, members, own| {
                with_roles(kind, HEAD, roles_of(members, own) & HEAD != 0)
            });
            derive(synonyms, &|_, same, own| {
                let roles = roles_of(same, own);
                with_roles(
                    same,
                    if roles & HEAD != 0 { AKIN } else { DESCRIBED },
                    roles != 0,
                )
            });
            if device.kind.is_output() {
                derive(purposes, &|verbs, doers, own| {
                    with_roles(
                        verbs,
                        PURPOSE,
                        roles_of(doers, own) & (HEAD | AKIN) | roles_of(verbs, own) & PURPOSE != 0,
                    )
                });
            } else {
                derive(measures, &|measure, words, own| {
                    with_roles(words, AKIN, roles_of(measure, own) & OWN != 0)
                });
            }
            for (key, roles) in own {
                insert(&mut vocabulary.words, &key, device.index, roles);
            }
        }
        vocabulary
    }

    /// Indexes the device's whole names, and returns the words that the config gives it.
    fn own_words(&mut self, device: &Device) -> DeviceWords {
        let lexicon = self.lexicon.clone();
        let means = |word: &String, meaning| lexicon.means(word, meaning);
        let mut own = DeviceWords::new();
        let mut add = |word: &str, roles| own.push((lexicon.key(word), roles));
        let area = lexicon.name_words(&device.area);
        self.note_unspaced(&device.area);
        for name in [&device.id, &device.name]
            .into_iter()
            .chain(&device.aliases)
        {
            self.note_unspaced(name);
            for spelling in [Some(name), part_digits(name).as_ref()]
                .into_iter()
                .flatten()
            {
                let words = lexicon.name_words(spelling);
                // In French the "d" of `d2` is a word like "of", and the 2 alone is no name.
                if spelling != name && words.len() < 2 {
                    continue;
                }
                self.add_name(&words, device);
                for word in &words {
                    add(word, PART);
                }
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
                let around_head = lexicon
                    .head_of(&nouns)
                    .and_then(|place| nouns.split_at_checked(place));
                let Some((before, [head, ..])) = around_head else {
                    continue;
                };
                if area.contains(head) {
                    continue;
                }
                add(head, HEAD);
                if let Some(carried) = before.last().filter(|word| !area.contains(word))
                    && (lexicon.is_listed("carrier", head) || lexicon.is_listed("short", carried))
                {
                    add(carried, AKIN);
                }
                // A vacuum cleaner is a vacuum.
                if let Some(word) = before.last().filter(|word| !area.contains(word))
                    && lexicon.is_listed("padding", head)
                {
                    add(word, HEAD);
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
        for word in &area {
            add(word, AREA);
        }
        for word in &split(&device.class) {
            add(word, HEAD);
        }
        for word in &split(&device.unit) {
            if word.starts_with(char::is_alphabetic) {
                add(word, AREA);
            }
        }
        let description = lexicon.description_words(&device.description);
        for word in &description {
            self.note_unspaced(word);
            if device.kind.is_output() && lexicon.spelling.is_job(word) {
                add(word, PURPOSE);
            }
            if word.contains(char::is_alphanumeric) {
                add(word, DESCRIBED);
            }
        }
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
    pub(super) fn having(&self, key: &str) -> &[(usize, WordRoles)] {
        self.words.get(key).map_or(&[], Vec::as_slice)
    }

    /// How the word `key` belongs to the device with this index.
    pub(super) fn roles(&self, key: &str, device: usize) -> WordRoles {
        let devices = self.having(key);
        let place = devices.binary_search_by_key(&device, |(index, _)| *index);
        place
            .ok()
            .and_then(|place| devices.get(place))
            .map_or(0, |(_, roles)| *roles)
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
    pub(super) fn mend(&self, word: &str) -> Option<(String, Typo)> {
        let key = self.lexicon.key(word);
        let naming = self.words.iter().filter(|(known, devices)| {
            known.len() >= LONG_WORD || devices.iter().any(|(_, roles)| roles & OWN != 0)
        });
        // A key may have lost an ending that the typo has moved.
        let near = |known: &String| {
            let typos = [
                typo(&key, known),
                typo(word, known),
                typo(word, &format!("{known}e")),
            ];
            Some((known.clone(), typos.into_iter().flatten().min()?))
        };
        let mut found = naming
            .filter(|(known, _)| known.chars().next() == key.chars().next())
            .filter_map(|(known, _)| near(known));
        found
            .next()
            .filter(|_| !has_digit(word) && found.next().is_none())
    }

    pub(super) fn is_light(&self, device: &Device) -> bool {
        self.roles(&self.lexicon.key("light"), device.index) & HEAD != 0
    }

    /// As [`Device::nature`], but a device with no class that is called a valve or a blind can be opened too.
    pub(super) fn nature(&self, device: &Device) -> Nature {
        let is = |class| {
            device.class.is_empty()
                && self.roles(&self.lexicon.key(class), device.index) & HEAD != 0
        };
        match device.nature() {
            Nature::Plain if is("valve") => Nature::Valve,
            Nature::Plain if is("cover") => Nature::Cover,
            declared => declared,
        }
    }
}

/// From the two sides of a line of the word file and a device's words so far, the words that it gains.
type Derivation<'r> = &'r dyn Fn(&[String], &[String], &DeviceWords) -> DeviceWords;

/// One device's words.
type DeviceWords = Vec<(String, WordRoles)>;

/// All the roles that any of `keys` has among a device's words.
fn roles_of(keys: &[String], own: &DeviceWords) -> WordRoles {
    own.iter()
        .filter(|(key, _)| keys.contains(key))
        .fold(0, |all, (_, roles)| all | roles)
}

/// Each of `keys` with `roles`, if the line `applies`; otherwise nothing.
fn with_roles(keys: &[String], roles: WordRoles, applies: bool) -> DeviceWords {
    keys.iter()
        .filter(|_| applies)
        .map(|key| (key.clone(), roles))
        .collect()
}
