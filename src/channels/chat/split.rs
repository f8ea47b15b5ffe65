//! Cutting a reply into messages that a service accepts.

use super::Capabilities;

const FENCE: &str = "```";
/// How each line of a listing under a receipt begins.
const LISTED: &str = "  | ";
const JOINER: char = '\u{200d}';

/// Cuts `text` into messages that the service accepts. None is blank, and only white space at a cut is lost.
pub fn split(text: &str, capabilities: &Capabilities) -> Vec<String> {
    let text = if capabilities.markdown {
        with_listings_fenced(text)
    } else {
        text.into()
    };
    let mut parts = Vec::new();
    for piece in text.split(|c| !capabilities.multiline && matches!(c, '\n' | '\r')) {
        split_to_length(piece.trim_end(), capabilities, &mut parts);
    }
    parts
}

/// Adds `rest` to `parts`. A code block that is cut is closed at the end of one part, and opened again in the next.
fn split_to_length(mut rest: &str, capabilities: &Capabilities, parts: &mut Vec<String>) {
    let mut in_code = false;
    while !rest.is_empty() {
        let opening = if in_code { "```\n" } else { "" };
        let room = capabilities.longest.saturating_sub(opening.len());
        let mut end = fitting_length(rest, room, capabilities);
        if end < rest.len() {
            let for_closing = if capabilities.markdown {
                FENCE.len() + 1
            } else {
                0
            };
            end = best_cut(
                rest,
                fitting_length(rest, room.saturating_sub(for_closing), capabilities),
            );
        }
        let (part, after) = rest.split_at(end);
        if capabilities.markdown && part.matches(FENCE).count() % 2 == 1 {
            in_code = !in_code;
        }
        let closing = if in_code && !after.is_empty() {
            "\n```"
        } else {
            ""
        };
        if !part.trim().is_empty() {
            parts.push(format!("{opening}{}{closing}", part.trim_end()));
        }
        rest = after;
    }
}

/// Puts each listing in a code block. A command or a file that awaits approval must be seen as it is, and Markdown would
/// hide parts of `a || b || c`.
fn with_listings_fenced(text: &str) -> String {
    let (mut whole, mut in_listing) = (String::new(), false);
    for line in text.split_inclusive('\n') {
        let is_listed = line.starts_with(LISTED);
        // A block that the text before has left open would end where ours begins.
        if is_listed && !in_listing && whole.matches(FENCE).count() % 2 == 1 {
            whole += "```\n";
        }
        if in_listing != is_listed {
            whole += "```\n";
            in_listing = is_listed;
        }
        whole += &if is_listed {
            line.replace("``", "`\u{200b}`\u{200b}")
        } else {
            line.into()
        };
    }
    if in_listing { whole + "\n```" } else { whole }
}

/// How many bytes of `text` fit in `room`. It is at least one character, so that a split always makes progress.
fn fitting_length(text: &str, room: usize, capabilities: &Capabilities) -> usize {
    let mut used = 0;
    let overflows = |&(at, c): &(usize, char)| {
        used += (capabilities.width)(c);
        used > room && at > 0
    };
    text.char_indices()
        .find(overflows)
        .map_or(text.len(), |(at, _)| at)
}

/// The best cut up to `limit`: after a paragraph, a line or a word if that leaves the part half full, else between two
/// characters that do not make one symbol.
fn best_cut(text: &str, limit: usize) -> usize {
    let head = text.get(..limit).unwrap_or(text);
    let after = |gap: &str| {
        head.rfind(gap)
            .map(|at| at + gap.len())
            .filter(|&end| end > limit / 2)
    };
    let is_clean = |&end: &usize| {
        let Some((before, after)) = text.split_at_checked(end) else {
            return false;
        };
        let is_in_fence = before.ends_with('`') && after.starts_with('`');
        let is_in_flag = after.starts_with(is_regional)
            && before.chars().rev().take_while(|c| is_regional(*c)).count() % 2 == 1;
        !(before.ends_with(JOINER)
            || after.starts_with(joins_previous)
            || is_in_fence
            || is_in_flag)
    };
    ["\n\n", "\n", " "]
        .into_iter()
        .find_map(after)
        .or_else(|| (limit / 2 + 1..=limit).rev().find(is_clean))
        .unwrap_or(limit)
}

/// Whether `c` is part of the symbol before it, as accents, variation selectors and skin tones are.
fn joins_previous(c: char) -> bool {
    matches!(c, JOINER | '\u{300}'..='\u{36f}' | '\u{20e3}' | '\u{fe00}'..='\u{fe0f}' | '\u{1f3fb}'..='\u{1f3ff}')
}

/// Whether `c` is one of the two letters that make a flag.
fn is_regional(c: char) -> bool {
    ('\u{1f1e6}'..='\u{1f1ff}').contains(&c)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn within(longest: usize) -> Capabilities {
        Capabilities {
            longest,
            ..Capabilities::PLAIN
        }
    }

    #[test]
    fn a_symbol_of_several_characters_stays_whole() {
        for symbol in ["🌱", "👩🏽‍🌾", "🇩🇪", "e\u{301}"] {
            for longest in 16..32 {
                let parts = split(&symbol.repeat(50), &within(longest));
                assert_eq!(parts.concat(), symbol.repeat(50));
                assert!(
                    parts
                        .iter()
                        .all(|part| part.encode_utf16().count() <= longest
                            && part.replace(symbol, "").is_empty())
                );
            }
        }
    }

    #[test]
    fn a_line_is_a_better_cut_than_a_word() {
        assert_eq!(
            split("the pump is on\nthe fan is off", &within(20)),
            ["the pump is on", "the fan is off"]
        );
        assert_eq!(
            split("the pump is on and so on", &within(16)),
            ["the pump is on", "and so on"]
        );
        assert_eq!(split(" \n ", &within(16)), [""; 0]);
    }

    #[test]
    fn a_code_block_is_closed_and_opened_again() {
        let text = format!("Here:\n```\n{}```\nDone.", "  line of code\n".repeat(9));
        for longest in 30..60 {
            let parts = split(
                &text,
                &Capabilities {
                    markdown: true,
                    ..within(longest)
                },
            );
            assert!(
                parts
                    .iter()
                    .all(|part| part.len() <= longest && part.matches(FENCE).count() % 2 == 0),
                "{parts:?}"
            );
            assert_eq!(parts.concat().matches("of").count(), 9);
        }
    }

    #[test]
    fn markdown_cannot_change_a_listing() {
        let shown = |text| {
            split(
                text,
                &Capabilities {
                    markdown: true,
                    ..within(99)
                },
            )
            .concat()
        };
        assert_eq!(
            shown("? Run:\n  | a || b\n  | *c*\n  This"),
            "? Run:\n```\n  | a || b\n  | *c*\n```\n  This"
        );
        assert_eq!(
            shown("```\n  | ````a").replace('\u{200b}', "_"),
            "```\n```\n```\n  | `_`_`_`_a\n```"
        );
    }

    #[test]
    fn where_a_message_is_one_line_no_break_gets_through() {
        let capabilities = Capabilities {
            multiline: false,
            width: char::len_utf8,
            ..within(6)
        };
        assert_eq!(
            split("a\r\n\nQUIT\rüüüü", &capabilities),
            ["a", "QUIT", "üüü", "ü"]
        );
    }
}
