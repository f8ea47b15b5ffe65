//! How a language writes its words: accents that people leave out, irregular forms, and words that are written as one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::words::is_unspaced;

/// The most characters in one word of a script that has no spaces.
const LONGEST_UNSPACED: usize = 16;
/// The fewest bytes in the front part of a compound, and the most in a compound.
const SHORTEST_FRONT: usize = 3;
const LONGEST_COMPOUND: usize = 64;

/// What a `grammar` line can say of a language.
#[derive(Clone, Copy, PartialEq)]
pub enum Trait {
    /// A name begins with what the thing is: "bomba de agua".
    NounFirst,
    /// Nouns are written together: "Küchenlampe".
    Compounds,
    /// An apostrophe parts two words: "l'entrée".
    Elisions,
    /// A word may have several endings in a row.
    StackedEndings,
    /// There are no spaces between words.
    NoSpaces,
}

pub const TRAITS: &[(&str, Trait)] = &[
    ("noun first", Trait::NounFirst),
    ("compounds", Trait::Compounds),
    ("elisions", Trait::Elisions),
    ("stacked endings", Trait::StackedEndings),
    ("no spaces", Trait::NoSpaces),
];

/// What a word file says about spelling. For English nearly all of it is empty.
#[derive(Default)]
pub struct Spelling {
    pub traits: Vec<Trait>,
    /// From the `spell` lines: some letters, and the plain ones that they count as.
    pub letters: Vec<(String, String)>,
    /// From the `form` and `plural` lines: each form's base, and whether the form is a plural.
    pub forms: FxHashMap<String, (String, bool)>,
    /// Every word of the file.
    pub words: FxHashSet<String>,
    /// Those of `words` that have an accent, by their plain spelling.
    accented: FxHashMap<String, String>,
    /// The keys of the words that may be in a device's name. The flag is true for a word for the device itself.
    pub nouns: FxHashMap<String, bool>,
    /// The verbs of the `does` lines.
    pub jobs: FxHashSet<String>,
}

fn accents(word: &str) -> usize {
    word.chars().filter(|letter| !letter.is_ascii()).count()
}

impl Spelling {
    pub fn has(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }

    /// Whether words are taken just as they are written, so that no index of them is needed.
    pub fn is_plain(&self) -> bool {
        self.traits.is_empty() && self.letters.is_empty()
    }

    pub fn is_job(&self, word: &str) -> bool {
        self.jobs.contains(word)
    }

    /// `word` without its accents.
    pub fn fold(&self, word: &str) -> String {
        let mut plain = String::with_capacity(word.len());
        let mut rest = word;
        while let Some(first) = rest.chars().next() {
            // Comparing one byte first spares most of the longer comparisons.
            let mut pairs = self
                .letters
                .iter()
                .filter(|(letters, _)| letters.as_bytes().first() == rest.as_bytes().first());
            match pairs
                .find_map(|(letters, plain)| Some((rest.strip_prefix(letters.as_str())?, plain)))
            {
                Some((after, letters)) => {
                    plain += letters;
                    rest = after;
                }
                None => {
                    plain.push(first);
                    rest = rest.get(first.len_utf8()..).unwrap_or_default();
                }
            }
        }
        plain
    }

    /// Takes in the words of a phrase of the file.
    pub fn learn(&mut self, phrase: &str) {
        for word in phrase.split(' ') {
            if self.words.contains(word) {
                continue;
            }
            self.words.insert(word.into());
            let plain = self.fold(word);
            if plain != word {
                // A bare "arrete" is "arrête" sooner than "arrêté".
                let known = self.accented.entry(plain).or_insert_with(|| word.into());
                if (accents(word), word) < (accents(known), known.as_str()) {
                    *known = word.into();
                }
            }
        }
    }

    /// `word` as the file spells it, if it only lacks accents. An accent is never taken away, since "apagué" is the past
    /// and "apague" an order. Chinese characters are simply replaced.
    pub fn restore(&self, word: String) -> String {
        if word.starts_with(is_unspaced) {
            return self.fold(&word);
        }
        if self.accented.is_empty() || self.words.contains(&word) {
            return word;
        }
        let known = self.accented.get(&self.fold(&word));
        known
            .filter(|known| accents(known) > accents(&word))
            .cloned()
            .unwrap_or(word)
    }
}

/// Cuts a run of a script that has no spaces into words. It leaves the fewest characters unknown, and then makes the
/// fewest cuts. Unknown characters in a row stay together.
pub fn segment(run: &str, is_word: &dyn Fn(&str) -> bool) -> Vec<String> {
    /// The best way found to cut the run up to some character.
    #[derive(Clone, Copy)]
    struct Cut {
        offset: usize,
        /// The unknown characters, and the pieces.
        cost: (usize, usize),
        /// The index of the cut before this one.
        previous: usize,
        is_known: bool,
    }
    if !run.starts_with(is_unspaced) {
        return vec![run.into()];
    }
    let mut last = Cut {
        offset: 0,
        cost: (0, 0),
        previous: 0,
        is_known: true,
    };
    let mut cuts = vec![last];
    for letter in run.chars() {
        let offset = last.offset + letter.len_utf8();
        let cost = (last.cost.0 + 1, last.cost.1 + 1);
        last = Cut {
            offset,
            cost,
            previous: cuts.len() - 1,
            is_known: false,
        };
        // Of two equal ways the one with the longer last word wins, since a name tends to follow its verb.
        for (previous, from) in cuts.iter().enumerate().rev().take(LONGEST_UNSPACED) {
            let cost = (from.cost.0, from.cost.1 + 1);
            if cost <= last.cost && run.get(from.offset..offset).is_some_and(is_word) {
                last = Cut {
                    offset,
                    cost,
                    previous,
                    is_known: true,
                };
            }
        }
        cuts.push(last);
    }
    let mut words = Vec::new();
    let mut end = run.len();
    while let Some(from) = cuts.get(last.previous).filter(|_| last.offset > 0) {
        if last.is_known || from.is_known {
            words.push(run.get(from.offset..end).unwrap_or_default().into());
            end = from.offset;
        }
        last = *from;
    }
    words.reverse();
    words
}

/// Cuts a compound into its parts, from the end. `parts` says whether a word may be cut into that front and that end.
pub fn divide(
    word: &str,
    parts: &dyn Fn(&str, &str) -> bool,
    is_whole: &dyn Fn(&str) -> bool,
) -> Vec<String> {
    let may_be_cut = word.len() <= LONGEST_COMPOUND && !is_whole(word);
    let cut = (SHORTEST_FRONT..word.len())
        .take_while(|_| may_be_cut)
        .filter_map(|at| word.split_at_checked(at))
        .find(|(front, end)| parts(front, end));
    let Some((front, end)) = cut else {
        return vec![word.into()];
    };
    let mut words = divide(front, parts, is_whole);
    words.push(end.into());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_cut_where_the_least_is_left_unknown() {
        let is_word = |word: &str| ["关", "关大", "大门", "门", "打开", "灯"].contains(&word);
        assert_eq!(segment("关大门", &is_word), ["关", "大门"]);
        assert_eq!(
            segment("打开鸡舍灯吧", &is_word),
            ["打开", "鸡舍", "灯", "吧"]
        );
        assert_eq!(segment("鸡舍", &is_word), ["鸡舍"]);
    }

    #[test]
    fn an_accent_is_put_back_and_never_taken_away() {
        let mut spelling = Spelling {
            letters: vec![("é".into(), "e".into()), ("ê".into(), "e".into())],
            ..Spelling::default()
        };
        spelling.learn("arrêté arrête ferme");
        let restored = ["arrete", "arrêté", "fermé"].map(|word| spelling.restore(word.into()));
        assert_eq!(restored, ["arrête", "arrêté", "fermé"]);
    }
}
