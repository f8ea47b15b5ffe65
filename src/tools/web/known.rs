//! Which URLs a model has only copied. One that it has put together may carry what it knows to whoever wrote a page.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;

use crate::base::sync::lock;
use crate::net::url::Url;

/// Each takes eight bytes.
const MOST_KEPT: usize = 8192;

/// The latest URLs that were fetched, or that a page or a search gave. Asking for one of them tells its server nothing new.
#[derive(Default)]
pub struct KnownUrls {
    /// The newest is first.
    fingerprints: Mutex<VecDeque<u64>>,
    hasher: RandomState,
}

/// Each word that can be read as a URL, with and without the punctuation at its end.
fn urls_in(text: &str) -> impl Iterator<Item = Url> {
    let words = text.split(|letter: char| letter.is_whitespace() || "\"<>`".contains(letter));
    let words = words
        .filter(|word| word.contains(['.', ':']))
        .map(|word| word.rsplit("](").next().unwrap_or(word));
    let spellings = words
        .map(|word| word.trim_start_matches(['(', '[', '\'']))
        .flat_map(|word| {
            let unpunctuated = word.trim_end_matches(['.', ',', ';', ':', '!', '?', '\'']);
            [
                word,
                unpunctuated,
                unpunctuated
                    .strip_suffix([')', ']'])
                    .unwrap_or(unpunctuated),
            ]
        });
    let parse = |word: &str| {
        Url::parse(word)
            .or_else(|_| Url::parse(&format!("https://{word}")))
            .ok()
    };
    spellings.filter_map(parse)
}

impl KnownUrls {
    /// The scheme and the last slash do not count, since people leave them out.
    fn fingerprint(&self, url: &Url) -> u64 {
        self.hasher.hash_one((
            &url.origin.host,
            url.origin.port,
            url.target().trim_end_matches('/'),
        ))
    }

    /// Notes the URLs in text that came from the web.
    pub fn note(&self, text: &str) {
        let mut known = lock(&self.fingerprints);
        for fingerprint in urls_in(text).map(|url| self.fingerprint(&url)) {
            if !known.contains(&fingerprint) {
                known.truncate(MOST_KEPT - 1);
                known.push_front(fingerprint);
            }
        }
    }

    /// Whether the web has given `url`, or the person has, in `their_words`.
    pub fn contains(&self, url: &Url, their_words: &str) -> bool {
        let wanted = self.fingerprint(url);
        lock(&self.fingerprints).contains(&wanted)
            || urls_in(their_words).any(|own| self.fingerprint(&own) == wanted)
    }
}
