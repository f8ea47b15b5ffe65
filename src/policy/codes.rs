//! Finding one-time codes in what a person writes, so that they are neither kept nor shown to a model.

use std::ops::Range;

const MASK: &str = "[one-time code]";
/// A message that has only these words beside a number is about a code, if it has one of the first four.
const WORDS: [&str; 20] = [
    "code", "otp", "totp", "2fa", "a", "here", "is", "it", "my", "now", "ok", "one", "please", "s",
    "the", "time", "use", "with", "yes", "thanks",
];

/// Phones' keyboards also give Arabic, Persian, Devanagari, Bengali, Thai and full-width digits.
fn digit(letter: char) -> Option<u32> {
    let zeros = [0x30, 0x660, 0x6F0, 0x966, 0x9E6, 0xE50, 0xFF10];
    zeros.into_iter().find_map(|zero| {
        u32::from(letter)
            .checked_sub(zero)
            .filter(|digit| *digit < 10)
    })
}

/// The length in bytes and the value of the code that `text` begins with. Its digits stand in groups of one size.
fn code_at_start(text: &str) -> Option<(usize, u32)> {
    [6, 3, 2, 1].into_iter().find_map(|group| {
        let (mut letters, mut code) = (text.chars(), 0);
        for place in 0..6 {
            if place > 0 && place % group == 0 {
                letters
                    .next()
                    .filter(|gap| gap.is_whitespace() || "-‑–".contains(*gap))?;
            }
            code = code * 10 + digit(letters.next()?)?;
        }
        let length = text.len() - letters.as_str().len();
        letters
            .next()
            .and_then(digit)
            .is_none()
            .then_some((length, code))
    })
}

/// Each run of six digits, like `123456`, `123 456` or `12 34 56`, that is no part of a longer number.
pub fn candidates(text: &str) -> impl Iterator<Item = (Range<usize>, u32)> {
    let (mut free_from, mut in_number) = (0, false);
    text.char_indices().filter_map(move |(start, letter)| {
        let was_in_number = std::mem::replace(&mut in_number, digit(letter).is_some());
        let (length, code) = code_at_start(
            text.get(start..)
                .filter(|_| in_number && !was_in_number && start >= free_from)?,
        )?;
        free_from = start + length;
        Some((start..free_from, code))
    })
}

/// The code in a message like "123456", "code 123456" or "my code is 123 456", and whether the message calls it one.
pub fn given_alone(text: &str) -> Option<(u32, bool)> {
    let (place, code) = candidates(text).next()?;
    let rest = format!("{} {}", text.get(..place.start)?, text.get(place.end..)?).to_lowercase();
    let mut is_named = false;
    for word in rest
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
    {
        is_named |= WORDS.iter().position(|known| *known == word)? < 4;
    }
    Some((code, is_named))
}

/// `text` with a mark in the place of each number that `is_code`.
pub fn mask(text: &str, is_code: &mut dyn FnMut(u32) -> bool) -> String {
    let (mut masked, mut end) = (String::new(), 0);
    for (place, _) in candidates(text).filter(|(_, number)| is_code(*number)) {
        masked.extend([text.get(end..place.start).unwrap_or_default(), MASK]);
        end = place.end;
    }
    masked + text.get(end..).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_six_digits_are_a_code() {
        assert_eq!(
            mask("é123456, 123 456 789 and 123-456.", &mut |_| true),
            "é#, # 789 and #.".replace('#', MASK)
        );
        for text in [
            "12345",
            "1234567",
            "123 4567",
            "12 3456",
            "123  456",
            "123€456",
        ] {
            assert_eq!(mask(text, &mut |_| true), text);
        }
    }

    #[test]
    fn a_code_is_found_as_keyboards_and_apps_give_it() {
        for text in [
            "214\u{a0}848",
            "214\u{2009}848",
            "21 48 48",
            "2 1 4 8 4 8",
            "２１４８４８",
            "٢١٤٨٤٨",
        ] {
            assert_eq!(given_alone(text), Some((214_848, false)), "{text}");
        }
    }

    #[test]
    fn a_message_that_only_gives_a_code_is_told_from_one_about_a_number() {
        assert_eq!(
            given_alone("Here's my one-time code: 012 345"),
            Some((12_345, true))
        );
        assert_eq!(given_alone("yes 123456"), Some((123_456, false)));
        for text in [
            "the gate code is 123456",
            "code 123456 654321",
            "no 123456",
            "code",
        ] {
            assert_eq!(given_alone(text), None, "{text}");
        }
    }
}
