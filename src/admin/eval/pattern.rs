//! The pattern that a reply must hold: the small part of regular expressions that a set needs, in any letter case.

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Letter(char),
    Any,
    Boundary,
}

/// Its alternatives.
pub struct Pattern(Vec<Vec<Piece>>);

/// Groups multiply them.
const MOST_ALTERNATIVES: usize = 256;
/// In bytes. Each letter copies all the alternatives so far.
const LONGEST: usize = 500;

/// Reads to the end of the text, or of the group, and spells out what each group allows.
fn alternatives(letters: &mut std::str::Chars, in_group: bool) -> Result<Vec<Vec<Piece>>, String> {
    let unsupported = |what: &str| {
        format!(
            "{what} is not supported in a pattern; use text, |, ., \\b and (a|b), and put \\ before another mark"
        )
    };
    let mut done = Vec::new();
    let mut open = vec![Vec::new()];
    loop {
        let endings = match letters.next() {
            Some(')') if in_group => return Ok([done, open].concat()),
            None if in_group => return Err(unsupported("an unclosed (")),
            None => return Ok([done, open].concat()),
            Some('|') => {
                done.append(&mut open);
                open.push(Vec::new());
                continue;
            }
            Some('(') if !in_group => alternatives(letters, true)?,
            Some('.') => vec![vec![Piece::Any]],
            Some('\\') => match letters.next() {
                Some('b') => vec![vec![Piece::Boundary]],
                Some(mark) if !mark.is_alphanumeric() => vec![vec![Piece::Letter(mark)]],
                other => return Err(unsupported(&format!("\\{}", other.unwrap_or(' ')))),
            },
            Some(mark) if "()[]{}*+?^$".contains(mark) => {
                return Err(unsupported(&mark.to_string()));
            }
            Some(letter) => vec![letter.to_lowercase().map(Piece::Letter).collect()],
        };
        if open.len() * endings.len() > MOST_ALTERNATIVES {
            return Err(format!(
                "a pattern may have {MOST_ALTERNATIVES} alternatives; use fewer groups"
            ));
        }
        open = open
            .iter()
            .flat_map(|start| {
                endings
                    .iter()
                    .map(move |end| [start.as_slice(), end].concat())
            })
            .collect();
    }
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > LONGEST {
            return Err(format!(
                "a pattern may have {LONGEST} bytes; give only the part of the reply that matters"
            ));
        }
        alternatives(&mut text.replace("(?:", "(").chars(), false).map(Self)
    }

    pub fn is_in(&self, text: &str) -> bool {
        let letters: Vec<char> = text.chars().flat_map(char::to_lowercase).collect();
        let is_word = |place: Option<usize>| {
            place
                .and_then(|place| letters.get(place))
                .is_some_and(|letter| letter.is_alphanumeric() || *letter == '_')
        };
        let step = |place: usize, piece: &Piece| match piece {
            Piece::Boundary => {
                (is_word(place.checked_sub(1)) != is_word(Some(place))).then_some(place)
            }
            Piece::Any => letters.get(place).map(|_| place + 1),
            Piece::Letter(letter) => (letters.get(place) == Some(letter)).then_some(place + 1),
        };
        self.0.iter().any(|pieces| {
            (0..=letters.len()).any(|start| pieces.iter().try_fold(start, step).is_some())
        })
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
}
