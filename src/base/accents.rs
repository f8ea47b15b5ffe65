//! Text that is copied on a Mac, or out of a PDF, can spell `ü` as `u` and an accent. No keyboard does, so a name that is
//! saved that way would never be recognised. A crate for all of Unicode's normalisation has far larger tables.

/// Each accent, with pairs of a letter and what the two make.
const ACCENTS: [(char, &str); 13] = [
    ('\u{300}', "aàeèiìoòuù"),
    ('\u{301}', "aáeéiíoóuúyýcćnńsśzź"),
    ('\u{302}', "aâeêiîoôuû"),
    ('\u{303}', "aãnñoõ"),
    ('\u{304}', "aāeēiīoōuū"),
    ('\u{306}', "aăgğий"),
    ('\u{307}', "zżeė"),
    ('\u{308}', "aäeëiïoöuüyÿеёії"),
    ('\u{30a}', "aåuů"),
    ('\u{30b}', "oőuű"),
    ('\u{30c}', "cčdďeěnňrřsštťzž"),
    ('\u{327}', "cçsş"),
    ('\u{328}', "aąeęiįuų"),
];

/// With the accented letters of European languages as one character each.
pub fn composed(text: &str) -> String {
    let mut whole = String::new();
    for next in text.chars() {
        match whole
            .chars()
            .next_back()
            .and_then(|last| with_accent(last, next))
        {
            Some(joined) => {
                whole.pop();
                whole.push(joined);
            }
            None => whole.push(next),
        }
    }
    whole
}

/// The one character for `letter` followed by the combining `accent`, if the table has it.
fn with_accent(letter: char, accent: char) -> Option<char> {
    let (_, pairs) = ACCENTS.iter().find(|(known, _)| *known == accent)?;
    let mut pairs = pairs.chars();
    while let (Some(plain), Some(joined)) = (pairs.next(), pairs.next()) {
        if letter.to_lowercase().eq([plain]) {
            return if letter.is_uppercase() {
                joined.to_uppercase().next()
            } else {
                Some(joined)
            };
        }
    }
    None
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_accent_joins_its_letter_or_stays() {
        let text = "U\u{308}ber c\u{30c}aj и\u{306} x\u{301} ü\u{308}";
        assert_eq!(super::composed(text), "Über čaj й x\u{301} ü\u{308}");
    }
}
