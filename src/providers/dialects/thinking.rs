//! Removing a model's reasoning from its answer, before anything is shown or taken for a call.

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// A block that is never closed runs to the end. One that is never opened began at the start, which is what a chat
/// template that writes the opening tag itself leaves.
pub fn strip(text: &str) -> String {
    let text = text
        .replace("<thinking>", OPEN)
        .replace("</thinking>", CLOSE);
    let mut kept = String::new();
    let mut pieces = text.split(CLOSE).peekable();
    while let Some(piece) = pieces.next() {
        match piece.split_once(OPEN) {
            Some((before, _)) => kept += before,
            None if pieces.peek().is_some() => kept.clear(),
            None => kept += piece,
        }
    }
    kept.trim().into()
}

/// As [`strip`], for text that is still arriving: what may be the start of a tag is held back.
pub fn strip_so_far(text: &str) -> String {
    let starts_a_tag = |tail: &str| {
        ["thinking>", "/thinking>"]
            .iter()
            .any(|tag| tag.starts_with(tail))
    };
    strip(
        text.rsplit_once('<')
            .filter(|(_, tail)| starts_a_tag(tail) && !tail.ends_with('>'))
            .map_or(text, |(before, _)| before),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_removed_however_it_is_marked() {
        assert_eq!(
            strip("<think>maybe set pump on</think>It is 21 C."),
            "It is 21 C."
        );
        assert_eq!(
            strip("maybe set pump on</think>\nIt is 21 C."),
            "It is 21 C."
        );
        assert_eq!(
            strip("It is<thinking>hm</thinking> 21 C.<think>maybe set pump on"),
            "It is 21 C."
        );
        assert_eq!(strip("2 < 3"), "2 < 3");
    }

    #[test]
    fn no_prefix_of_a_stream_shows_reasoning_or_half_a_tag() {
        let text = "<think>maybe set pump on</think>It is 21 C.";
        for end in 0..=text.len() {
            let shown = strip_so_far(text.get(..end).unwrap());
            assert!("It is 21 C.".starts_with(&shown), "{shown}");
        }
    }
}
