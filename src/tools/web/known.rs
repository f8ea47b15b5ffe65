//! Which URLs a model has only copied. One that it has put together may carry what it knows to whoever wrote a page.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::{LazyLock, Mutex};

use crate::base::sync::lock;
use crate::net::url::Url;

/// At eight bytes each.
const MOST_KEPT: usize = 8192;

/// The latest URLs that were fetched, or that a page or a search gave. Asking for one again tells nothing new.
static SEEN: Mutex<VecDeque<u64>> = Mutex::new(VecDeque::new());
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// People leave out the scheme and the last slash.
fn fingerprint(url: &Url) -> u64 {
    HASHER.hash_one((
        url.origin.host.to_lowercase(),
        url.origin.port,
        url.target.trim_end_matches('/'),
    ))
}

/// Each word that can be read as a URL, with and without the punctuation at its end.
fn urls_in(text: &str) -> impl Iterator<Item = u64> {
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
    spellings.filter_map(parse).map(|url| fingerprint(&url))
}

/// Notes the URLs in text that came from the web.
pub fn note(text: &str) {
    let mut seen = lock(&SEEN);
    for url in urls_in(text) {
        if !seen.contains(&url) {
            seen.truncate(MOST_KEPT - 1);
            seen.push_front(url);
        }
    }
}

/// Whether the web has given `url`, or the person has, in `their_words`.
pub fn is_known(url: &Url, their_words: &str) -> bool {
    let url = fingerprint(url);
    lock(&SEEN).contains(&url) || urls_in(their_words).any(|own| own == url)
}
