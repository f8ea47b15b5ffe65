use super::Abilities;
use super::split::split;
use crate::base::mutator;

#[test]
fn a_split_reply_fits_and_loses_nothing() {
    let words = |text: &str| text.replace(|c: char| c.is_whitespace() || matches!(c, '`' | '\u{200b}'), "");
    mutator::text(
        300,
        &["One.\n\nTwo words 🇩🇪🇫🇷 e\u{301} 👩\u{200d}🌾\n```\nlet a = 1;\nlet b = 2;\nlet c = 3;\n```\nEnd."],
        |text| {
            for (markdown, multiline) in [(true, true), (false, false)] {
                let parts = split(text, &Abilities { longest: 40, markdown, multiline, ..Abilities::PLAIN });
                assert!(
                    parts.iter().all(|part| part.encode_utf16().count() <= 40 && !part.trim().is_empty()),
                    "{parts:?}"
                );
                assert!(multiline || !parts.concat().contains(['\r', '\n']));
                assert_eq!(words(&parts.concat()), words(text));
            }
            true
        },
    );
}
