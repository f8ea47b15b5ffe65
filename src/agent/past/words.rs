//! A saved turn as a model may see it again.
//!
//! Text from outside must never come back looking like our own. A turn that saw some is shown whole only while a
//! follow-up is likely, and then the new turn is untrusted too. After that, and in every summary and search, the
//! person's own words are all that is left of it.

use std::borrow::Cow;

use crate::base::message::Message;
use crate::base::text::{one_line, truncate};
use crate::policy::untrusted;
use crate::store::SavedTurn;

/// For this many turns after one that read untrusted content.
const FOLLOW_UPS: usize = 2;
const WITHHELD: &str = "(Left out, as it drew on untrusted content.)";
/// About what a small embedding model reads.
const PASSAGE_BYTES: usize = 1000;
/// Providers cut old results to about this when room is short.
const RESULT_BYTES: usize = 200;

fn is_untrusted(message: &Message) -> bool {
    untrusted::source_in(message.text()).is_some()
}

/// Whether the content itself is in it, and not only what a model made of it.
fn has_read(turn: &SavedTurn) -> bool {
    turn.messages.iter().any(is_untrusted)
}

fn trusted(turn: &SavedTurn) -> Cow<'_, [Message]> {
    if !turn.was_exposed && !has_read(turn) {
        return Cow::Borrowed(&turn.messages);
    }
    let asked = turn
        .messages
        .first()
        .map(|asked| untrusted::before(asked.text()).trim());
    Cow::Owned(vec![
        Message::User(
            asked
                .filter(|asked| !asked.is_empty())
                .unwrap_or(WITHHELD)
                .into(),
        ),
        Message::assistant(WITHHELD),
    ])
}

/// The newest of `turns` that have `most` messages between them.
pub fn history(turns: &[SavedTurn], most: usize) -> Vec<Message> {
    let mut count = 0;
    let fits = |turn: &&SavedTurn| {
        count += turn.messages.len();
        count <= most
    };
    let shown: Vec<&SavedTurn> = turns.iter().rev().take_while(fits).collect();
    let is_follow_up = shown.iter().take(FOLLOW_UPS).any(|turn| has_read(turn));
    shown
        .iter()
        .rev()
        .flat_map(|turn| {
            if is_follow_up {
                turn.messages.clone()
            } else {
                trusted(turn).into_owned()
            }
        })
        .collect()
}

/// Who said what, on one line. Calls and their results are left out.
pub fn spoken(turn: &SavedTurn) -> String {
    let said = |message: &Message| match message {
        Message::User(text) => Some(format!("User: {text}")),
        Message::Assistant { text, .. } if !text.is_empty() => Some(format!("Assistant: {text}")),
        _ => None,
    };
    one_line(
        &trusted(turn)
            .iter()
            .filter_map(said)
            .collect::<Vec<_>>()
            .join(" | "),
    )
}

/// [`spoken`], cut between words where there are any.
pub fn passages(turn: &SavedTurn) -> Vec<String> {
    let (whole, mut passages) = (spoken(turn), Vec::new());
    let mut rest = whole.as_str();
    while !rest.is_empty() {
        let most = truncate(rest, PASSAGE_BYTES);
        let between = most
            .rsplit_once(' ')
            .filter(|(head, _)| most.len() < rest.len() && head.len() > PASSAGE_BYTES / 2);
        let passage = between.map_or(most, |(head, _)| head);
        passages.push(passage.trim_end().into());
        rest = rest.get(passage.len()..).unwrap_or_default().trim_start();
    }
    passages
}

/// The bytes that `messages` need at the least, with an allowance for each one's framing.
pub fn size(messages: &[Message]) -> usize {
    let one = |message: &Message| match message {
        Message::Result { text, .. } => text.len().min(RESULT_BYTES),
        Message::Assistant { text, calls } => text.len() + calls.len() * RESULT_BYTES / 2,
        Message::User(text) => text.len(),
    };
    messages.iter().map(|message| one(message) + 16).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passages_lose_no_letter_in_any_script() {
        for text in [
            "basil ".repeat(700),
            "温度".repeat(900),
            format!("a {}", "x".repeat(2500)),
        ] {
            let turn = SavedTurn {
                id: 1,
                created: 0,
                was_exposed: false,
                messages: vec![Message::User(text.clone())],
            };
            let passages = passages(&turn);
            assert!(
                passages.len() > 2
                    && passages
                        .iter()
                        .all(|passage| passage.len() <= PASSAGE_BYTES)
            );
            assert_eq!(
                passages.concat().replace(' ', ""),
                format!("User:{}", text.replace(' ', ""))
            );
        }
    }
}
