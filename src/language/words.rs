//! Splitting text into words.

/// Lower-case words, numbers and single marks. `20s` is two words and `pump2` is one; `-5`, `1.5`, `1,5`, `3/4` and
/// `6:30` stay whole. Every kind of quotation mark becomes `"`, and a dash or a line break becomes `;`.
pub fn split(text: &str) -> Vec<String> {
    if is_tidy(text) {
        return text.split(' ').map(String::from).collect();
    }
    let mut words: Vec<String> = Vec::new();
    let mut word = String::new();
    let mut letters = text
        .chars()
        .map(narrow)
        .flat_map(char::to_lowercase)
        .peekable();
    while let Some(letter) = letters.next() {
        let next = letters.peek().copied().unwrap_or(' ');
        let letter = match letter {
            '’' | '\'' if !word.is_empty() && next.is_alphabetic() => '\'',
            // "The kids' room". Had it closed a quotation, the opening mark would still show that.
            '’' | '\'' if word.ends_with('s') => ' ',
            '’' | '\'' | '‘' | '“' | '”' | '„' | '`' | '«' | '»' => '"',
            '−' | '–' if next.is_ascii_digit() => '-',
            '-' if word.is_empty() && next.is_whitespace() => ';',
            '—' | '–' | '…' | '\n' => ';',
            '¿' | '¡' => ' ',
            other => other,
        };
        let in_number =
            word.ends_with(|c: char| c.is_ascii_digit()) && !word.starts_with(char::is_alphabetic);
        let joins = match letter {
            '.' => next.is_ascii_digit() && (in_number || word.is_empty()),
            ',' | ':' | '/' => next.is_ascii_digit() && in_number,
            '-' => next.is_ascii_digit() && (in_number || word.is_empty()),
            '\'' => true,
            // A combining accent belongs to the letter before it.
            other => other.is_alphanumeric() || ('\u{300}'..='\u{36f}').contains(&other),
        };
        let unit_begins = in_number && letter.is_alphabetic();
        let after_number = || words.last().is_some_and(|last| number(last).is_some());
        let number_resumes =
            letter.is_ascii_digit() && matches!(word.as_str(), "h" | "m") && after_number();
        let script_changes = word.ends_with(is_unspaced) != is_unspaced(letter);
        if (!joins || unit_begins || number_resumes || script_changes) && !word.is_empty() {
            words.push(std::mem::take(&mut word));
        }
        if joins {
            word.push(letter);
        } else if !letter.is_whitespace() && !matches!(letter, '-' | '_' | '\u{feff}' | '\u{fe0f}')
        {
            words.push(letter.into());
        }
    }
    if !word.is_empty() {
        words.push(word);
    }
    words
}

/// The ordinary form of a full-width letter, digit or mark.
fn narrow(letter: char) -> char {
    match letter {
        '！'..='～' => char::from_u32(letter as u32 - '！' as u32 + '!' as u32).unwrap_or(letter),
        '。' => '.',
        '「' | '」' | '『' | '』' => '"',
        other => other,
    }
}

/// Whether `letter` is of a script that puts no spaces between words: Chinese characters, and the Japanese kana.
pub fn is_unspaced(letter: char) -> bool {
    matches!(letter, '〇' | '\u{3041}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}')
}

/// The words of `text`, with a space between each two.
pub fn joined(text: &str) -> String {
    if is_tidy(text) {
        text.into()
    } else {
        split(text).join(" ")
    }
}

/// Whether `text` is only lower-case letters, with single spaces or apostrophes between them, and so can be split
/// quickly. Nearly all of a word file is like this, and a command that has no daemon reads one each time.
fn is_tidy(text: &str) -> bool {
    let mut after_letter = false;
    for byte in text.as_bytes() {
        match byte {
            b'a'..=b'z' => after_letter = true,
            b' ' | b'\'' if after_letter => after_letter = false,
            _ => return false,
        }
    }
    after_letter
}

/// A number in digits. "nan", "inf" and "1e3" are none, though Rust would parse them.
pub fn number(word: &str) -> Option<f64> {
    word.parse()
        .ok()
        .filter(|_| !word.contains(char::is_alphabetic))
}

pub fn has_digit(word: &str) -> bool {
    word.contains(|letter: char| letter.is_ascii_digit())
}

/// How likely it is that a word is a typo for a known one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Typo {
    None,
    /// Letters swapped, doubled or dropped, which seldom makes another real word.
    Clear,
    /// A letter changed or added, as from "cooler" to "cooker".
    Doubtful,
}

/// How `typed` differs from `known`, if it may be a typo of it.
pub fn typo(typed: &str, known: &str) -> Option<Typo> {
    let near = known.len() >= 3 && typed.len() >= 3 && typed.len().abs_diff(known.len()) <= 1;
    if !near || typed.chars().next() != known.chars().next() || has_digit(typed) || has_digit(known)
    {
        return None;
    }
    // With one other character, a Chinese word is another word.
    if typed.starts_with(is_unspaced) || strsim::osa_distance(typed, known) != 1 {
        return None;
    }
    let squeezed = |word: &str| {
        let mut letters: Vec<char> = word.chars().collect();
        letters.dedup();
        letters
    };
    let swapped = typed.len() == known.len()
        && typed
            .chars()
            .zip(known.chars())
            .filter(|(a, b)| a != b)
            .count()
            == 2;
    let dropped = typed.len() < known.len() && !known.starts_with(typed);
    let clear = swapped || dropped || squeezed(typed) == squeezed(known) || known.len() >= 8;
    (clear || known.len() > 3).then_some(if clear { Typo::Clear } else { Typo::Doubtful })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_names_are_split_as_people_mean_them() {
        assert_eq!(
            split("Pump2 ON for 1h30m!").join("|"),
            "pump2|on|for|1|h|30|m|!"
        );
        assert_eq!(
            split("what’s grow_light, -5% 1,5 .5 5-10").join("|"),
            "what's|grow|light|,|-5|%|1,5|.5|5-10"
        );
        assert_eq!(
            split("'fan on' - the kids' room").join("|"),
            "\"|fan|on|\"|;|the|kids|room"
        );
    }

    #[test]
    fn tidy_text_is_split_like_any_other() {
        for text in [
            "",
            " ",
            "a",
            "don't go",
            "a  b",
            " a",
            "a ",
            "kids' room",
            "a 'b",
            "a''b",
            "rock'n'roll",
            "a'",
        ] {
            assert_eq!(
                joined(text),
                split(&text.to_uppercase()).join(" "),
                "{text:?}"
            );
            assert_eq!(split(text), split(&text.to_uppercase()), "{text:?}");
        }
    }

    #[test]
    fn a_slip_that_may_be_another_word_is_doubtful() {
        assert_eq!(
            [
                typo("pmup", "pump"),
                typo("heter", "heater"),
                typo("fann", "fan")
            ],
            [Some(Typo::Clear); 3]
        );
        assert_eq!(
            [typo("cooker", "cooler"), typo("broiler", "boiler")],
            [Some(Typo::Doubtful); 2]
        );
        assert_eq!(
            [
                typo("sump", "pump"),
                typo("fun", "fan"),
                typo("lamp2", "lamp1")
            ],
            [None; 3]
        );
    }
}
