//! The pattern that a reply must hold: the small part of regular expressions that a set needs, in any letter case.

use regex_lite::{Regex, escape};

/// In bytes.
const LONGEST: usize = 500;

/// A checked pattern.
///
/// `regex-lite` knows letter case and word boundaries only for ASCII. So the pattern and the reply are both put in lower
/// case, and each other letter is then replaced by an ASCII capital, which `\b` takes for a letter too.
pub struct Pattern {
    regex: Regex,
    /// The pattern's letters outside ASCII. The first is replaced by `A`, the second by `B`, and so on.
    letters: Vec<char>,
}

fn is_non_ascii_letter(letter: char) -> bool {
    letter.is_alphanumeric() && !letter.is_ascii()
}

/// What stands for `letter` in the search, given the pattern's own `letters`. All that it lacks share `Z`.
fn stand_in(letter: char, letters: &[char]) -> char {
    match letters.iter().position(|known| *known == letter) {
        // When the capitals run out, a letter stands for itself: it still matches, but is no part of a word.
        Some(index) => ('A'..='Y').nth(index).unwrap_or(letter),
        None if is_non_ascii_letter(letter) => 'Z',
        None => letter,
    }
}

fn unsupported(what: &str) -> String {
    format!(
        "{what} is not supported in a pattern; use text, |, ., \\b and (a|b), and put \\ before another mark"
    )
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > LONGEST {
            return Err(format!(
                "a pattern may have {LONGEST} bytes; give only the part of the reply that matters"
            ));
        }
        let text = text.replace("(?:", "(");
        let mut marks = text.chars();
        let mut expression = String::from("(?s)");
        let mut letters = Vec::new();
        let mut in_group = false;
        while let Some(mark) = marks.next() {
            match mark {
                '|' | '.' => expression.push(mark),
                '(' | ')' if in_group == (mark == ')') => {
                    in_group = !in_group;
                    expression.push(mark);
                }
                '\\' => match marks.next() {
                    Some('b') => expression += "\\b",
                    Some(mark) if !mark.is_alphanumeric() => {
                        expression += &escape(&mark.to_string())
                    }
                    other => return Err(unsupported(&format!("\\{}", other.unwrap_or(' ')))),
                },
                _ if "()[]{}*+?^$".contains(mark) => return Err(unsupported(&mark.to_string())),
                _ => {
                    for letter in mark.to_lowercase() {
                        if is_non_ascii_letter(letter) && !letters.contains(&letter) {
                            letters.push(letter);
                        }
                        expression.push(stand_in(letter, &letters));
                    }
                }
            }
        }
        if in_group {
            return Err(unsupported("an unclosed ("));
        }
        let regex = Regex::new(&expression).map_err(|error| error.to_string())?;
        Ok(Self { regex, letters })
    }

    pub fn is_in(&self, text: &str) -> bool {
        let lower = text.chars().flat_map(char::to_lowercase);
        let text: String = lower
            .map(|letter| stand_in(letter, &self.letters))
            .collect();
        self.regex.is_match(&text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_as_the_regular_expression_would() {
        let found = |pattern, text| Pattern::parse(pattern).unwrap().is_in(text);
        assert!(
            found(r"\boff\b|no", "Pump: OFF")
                && found("31.5", "31.5 °C")
                && found(r"1\.5", "1.5")
                && found("", "")
        );
        assert!(!found(r"\bon\b", "front door") && !found(r"1\.5", "125"));
        assert!(found("shut|(?:not|n't) open", "It isn't open") && !found("o(n|ff)", "open"));
        assert!(Pattern::parse("o(n").is_err() && Pattern::parse(r"\d").is_err());
    }

    #[test]
    fn letter_case_and_word_boundaries_hold_in_any_alphabet() {
        let found = |pattern, text| Pattern::parse(pattern).unwrap().is_in(text);
        assert!(found(r"\bвкл\b", "Насос: ВКЛ.") && found(r"\bl.fter\b", "Der LÜFTER läuft"));
        assert!(!found(r"\bвкл\b", "включён") && !found(r"\bfter", "Lüfter") && !found("ü", "A ö"));
    }
}
