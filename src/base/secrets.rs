//! Keeping keys out of whatever is shown, logged or sent to a model: those that we hold, and words shaped like one.

use std::sync::Mutex;

use serde_json::Value as Json;

use super::sync::lock;

const MASK: &str = "[secret]";
/// Anything shorter is too likely to be an ordinary word or number.
const SHORTEST: usize = 8;
/// This much of a secret is withheld from the end of a draft. Less would hold back ordinary words.
const TELLING_START: usize = 4;
/// How well-known keys begin. At least `SHORTEST_TAIL` more characters follow, with a digit or a capital among them.
const STARTS: [&str; 16] = [
    "sk-",
    "sk_live_",
    "gsk_",
    "xai-",
    "hf_",
    "pw_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "xapp-",
    "AKIA",
    "AIza",
];
const SHORTEST_TAIL: usize = 16;

/// The secrets to scrub. The list is one for the process, like the log, so that no way out for text can be left without
/// it. The longest come first, so that a secret that holds another is removed whole. None is ever dropped, because a
/// key that a reload has replaced is still a secret.
static KNOWN: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Has `secret` scrubbed from now on.
pub fn register(secret: &str) {
    let (mut known, secret) = (lock(&KNOWN), secret.trim());
    if secret.len() >= SHORTEST && !known.iter().any(|other| other == secret) {
        let place = known.partition_point(|other| other.len() > secret.len());
        known.insert(place, secret.into());
    }
}

fn is_in_key(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_')
}

fn after_start(word: &str) -> Option<&str> {
    STARTS.iter().find_map(|start| word.strip_prefix(start))
}

fn is_key(word: &str) -> bool {
    let is_mixed = |tail: &str| {
        tail.contains(|letter: char| letter.is_ascii_digit() || letter.is_ascii_uppercase())
    };
    after_start(word).is_some_and(|tail| tail.len() >= SHORTEST_TAIL && is_mixed(tail))
}

/// Replaces each registered secret, and each word that is shaped like a key, with `[secret]`.
pub fn scrub(text: &str) -> String {
    scrub_with(text, &|_| true)
}

/// As [`scrub`], for what a person writes. A password of plain words like "greenhouse" stays, or nobody could ask about
/// the greenhouse.
pub fn scrub_message(text: &str) -> String {
    scrub_with(text, &|secret| {
        secret.contains(|letter: char| !letter.is_alphabetic() && letter != ' ')
    })
}

fn scrub_with(text: &str, is_wanted: &dyn Fn(&str) -> bool) -> String {
    let text = lock(&KNOWN)
        .iter()
        .filter(|secret| is_wanted(secret))
        .fold(text.to_string(), |text, secret| text.replace(secret, MASK));
    // A shortcut, as every reply and refusal comes through here, and few have a word that is long enough for a key.
    if text
        .as_bytes()
        .split(|byte| !is_in_key(char::from(*byte)))
        .all(|word| word.len() <= SHORTEST_TAIL)
    {
        return text;
    }
    let mut clean = String::with_capacity(text.len());
    for piece in text.split_inclusive(|letter| !is_in_key(letter)) {
        let word = piece.trim_end_matches(|letter| !is_in_key(letter));
        clean.extend([
            if is_key(word) { MASK } else { word },
            piece.get(word.len()..).unwrap_or_default(),
        ]);
    }
    clean
}

/// For text that is still arriving: an end that may grow into a secret is left off.
pub fn scrub_draft(text: &str) -> String {
    let mut text = scrub(text);
    let begun = |secret: &String| {
        (TELLING_START..secret.len())
            .rev()
            .find(|&end| secret.get(..end).is_some_and(|start| text.ends_with(start)))
    };
    let last_word = text
        .rsplit(|letter| !is_in_key(letter))
        .next()
        .filter(|word| after_start(word).is_some());
    let withheld = lock(&KNOWN)
        .iter()
        .filter_map(begun)
        .chain(last_word.map(str::len))
        .max()
        .unwrap_or(0);
    text.truncate(text.len() - withheld);
    text
}

/// Scrubs every string in `json`.
pub fn scrub_json(json: &mut Json) {
    match json {
        Json::String(text) => *text = scrub(text),
        Json::Array(values) => values.iter_mut().for_each(scrub_json),
        Json::Object(fields) => fields.values_mut().for_each(scrub_json),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_secrets_and_words_shaped_like_keys_go_and_the_rest_stays() {
        ["hunter2-inner", "outer-hunter2-inner-end", "short"]
            .into_iter()
            .for_each(register);
        assert_eq!(
            scrub("a outer-hunter2-inner-end, hunter2-inner; short"),
            "a [secret], [secret]; short"
        );
        assert_eq!(
            scrub("key=sk-ant-api03-Abc123Abc123Abc1。温"),
            "key=[secret]。温"
        );
        for plain in [
            "task-0123456789abcdef0123",
            "sk-learn-is-a-python-library",
            "sk-1",
            "",
        ] {
            assert_eq!(scrub(plain), plain);
        }
    }

    #[test]
    fn no_draft_shows_more_than_the_first_letters_of_a_secret() {
        register("pässwörd of the broker");
        for secret in [
            "pässwörd of the broker",
            "ghp_0123456789abcdefghijABCDEFGHIJ",
        ] {
            let whole = format!("It is {secret}");
            for draft in (0..=whole.len())
                .filter_map(|end| whole.get(..end))
                .map(scrub_draft)
            {
                assert!(
                    draft.len() < "It is ".len() + TELLING_START || draft == "It is [secret]",
                    "{draft}"
                );
            }
        }
    }
}
