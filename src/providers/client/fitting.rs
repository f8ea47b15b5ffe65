//! Making a conversation fit to send: whole turns only, every call with its result, and roles that alternate.

use crate::base::message::{Message, ToolSpec};
use crate::base::text::{shorten, truncate};
use crate::providers::Prompt;

const UNANSWERED: &str =
    "The outcome is unknown: Pinward stopped before it was recorded. Do not repeat the call.";
const INTERRUPTED: &str = "(This request was interrupted and is no longer wanted.)";
/// What is left of an old result when room is short.
const SHORT_RESULT: usize = 120;
/// What is left of a result that the model has yet to read.
const SHORTEST_NEW_RESULT: usize = 600;
const RESULT_CUT: &str = "\n[The rest did not fit the context.]";

/// In bytes, with an allowance for each message's framing.
pub fn size(messages: &[Message]) -> usize {
    let one = |message: &Message| match message {
        Message::Assistant { text, calls } if !calls.is_empty() => {
            text.len() + serde_json::to_string(calls).map_or(0, |calls| calls.len())
        }
        other => other.text().len(),
    };
    messages.iter().map(|message| one(message) + 16).sum()
}

/// The tools to offer, and the bytes that they take with the system prompt. If all of them would leave a small model no
/// room for a question and its answer, it gets only the first ones, which matter most. The messages play no part in the
/// choice, so the start of the prompt stays the same from turn to turn and can be cached.
pub fn tools_that_fit<'a>(prompt: &Prompt<'a>, room: usize) -> (&'a [ToolSpec], usize) {
    let (mut tools, mut fixed) = (
        prompt.tools,
        prompt.system.len() + prompt.tools.iter().map(ToolSpec::size).sum::<usize>(),
    );
    // The context beyond `room` is set aside for the answer. Few answers use all of it, so a little of it may be taken.
    if fixed > room.saturating_add(room / 6) {
        while fixed > room - room / 8
            && let [first @ .., last] = tools
        {
            tools = first;
            fixed -= last.size();
        }
    }
    (tools, fixed)
}

/// The messages to send, within `room` bytes. Old results are shortened first, and then old turns are dropped. The last
/// turn is the current one, and is kept even if it alone is too large. Opaque fields are kept only on the calls that
/// the model `reader` made itself.
pub fn prepare(messages: &[Message], room: usize, reader: &str) -> Vec<Message> {
    let starts_turn = |message: &Message| matches!(message, Message::User(_));
    let whole = messages
        .chunk_by(|_, next| !starts_turn(next))
        .filter(|turn| turn.first().is_some_and(starts_turn));
    let mut turns: Vec<Vec<Message>> = whole.map(|turn| pair_up(turn, reader)).collect();
    for earlier in turns.iter_mut().rev().skip(1) {
        // Left open, its request would run into the next one, and the model would act on both.
        if !matches!(earlier.last(), Some(Message::Assistant { .. })) {
            earlier.push(Message::assistant(INTERRUPTED));
        }
    }
    let mut excess = turns
        .iter()
        .map(|turn| size(turn))
        .sum::<usize>()
        .saturating_sub(room);
    let newest_results = turns.last().map_or(0, |turn| {
        turn.iter()
            .rev()
            .take_while(|m| matches!(m, Message::Result { .. }))
            .count()
    });
    let older = turns.iter().map(Vec::len).sum::<usize>() - newest_results;
    for message in turns.iter_mut().flatten().take(older) {
        if let Message::Result { text, .. } = message
            && excess > 0
        {
            let short = shorten(text, SHORT_RESULT);
            excess = excess.saturating_sub(text.len().saturating_sub(short.len()));
            *text = short;
        }
    }
    while excess > 0 && turns.len() > 1 {
        excess = excess.saturating_sub(size(&turns.remove(0)));
    }
    turns.into_iter().flatten().collect()
}

/// Takes `excess` bytes from the longest results, for a server that would else drop the request that they answer.
pub fn shorten_results(messages: &mut [Message], excess: usize) {
    let mut results: Vec<&mut String> = Vec::new();
    for message in messages {
        if let Message::Result { text, .. } = message {
            results.push(text);
        }
    }
    let mut room = results
        .iter()
        .map(|text| text.len())
        .sum::<usize>()
        .saturating_sub(excess);
    while let Some((shortest, _)) = results
        .iter()
        .enumerate()
        .min_by_key(|(_, text)| text.len())
    {
        let share = (room / results.len()).max(SHORTEST_NEW_RESULT);
        let text = results.swap_remove(shortest);
        if text.len() > share {
            *text = format!("{}{RESULT_CUT}", truncate(text, share - RESULT_CUT.len()));
        }
        room = room.saturating_sub(text.len());
    }
}

/// Gives each call of one turn exactly one result, straight after it.
fn pair_up(turn: &[Message], reader: &str) -> Vec<Message> {
    let mut paired: Vec<Message> = Vec::new();
    for message in turn {
        match message {
            Message::User(_) => paired.push(message.clone()),
            Message::Result { .. } => {}
            Message::Assistant { text, calls } if calls.is_empty() && text.trim().is_empty() => {}
            Message::Assistant { text, calls } => {
                let text = match paired.pop_if(|last| matches!(last, Message::Assistant { .. })) {
                    Some(neighbour) => format!("{}\n{text}", neighbour.text()),
                    None => text.clone(),
                };
                let mut shown = calls.clone();
                for call in shown.iter_mut().filter(|call| call.opaque["by"] != reader) {
                    call.opaque = serde_json::Value::Null;
                }
                paired.push(Message::Assistant { text, calls: shown });
                for call in calls {
                    let result = turn
                        .iter()
                        .find(|other| matches!(other, Message::Result { call_id, .. } if *call_id == call.id));
                    let unanswered = || Message::Result {
                        call_id: call.id.clone(),
                        text: UNANSWERED.into(),
                    };
                    paired.push(result.cloned().unwrap_or_else(unanswered));
                }
            }
        }
    }
    paired
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::message::ToolCall;

    fn calls(ids: &[&str]) -> Message {
        let call = |id: &&str| ToolCall {
            id: id.to_string(),
            name: "t".into(),
            ..ToolCall::default()
        };
        Message::Assistant {
            text: String::new(),
            calls: ids.iter().map(call).collect(),
        }
    }

    fn result(id: &str) -> Message {
        Message::Result {
            call_id: id.into(),
            text: "r".repeat(1000),
        }
    }

    fn shape(messages: &[Message]) -> String {
        let letter = |message: &Message| match message {
            Message::User(_) => 'u',
            Message::Assistant { calls, .. } => {
                if calls.is_empty() {
                    'a'
                } else {
                    'c'
                }
            }
            Message::Result { .. } => 'r',
        };
        messages.iter().map(letter).collect()
    }

    fn earlier_turn() -> Vec<Message> {
        vec![
            Message::User("old".into()),
            calls(&["1", "2"]),
            result("1"),
            result("2"),
            Message::assistant("ok"),
        ]
    }

    #[test]
    fn a_cut_at_the_front_drops_the_whole_turn() {
        for cut in 1..=5 {
            let messages = [&earlier_turn()[cut..], &[Message::User("new".into())]].concat();
            assert_eq!(shape(&prepare(&messages, usize::MAX, "")), "u");
        }
    }

    #[test]
    fn a_turn_that_was_cut_short_is_closed() {
        for (cut, expected) in [(1, "uau"), (2, "ucrrau"), (3, "ucrrau"), (4, "ucrrau")] {
            let messages = [&earlier_turn()[..cut], &[Message::User("new".into())]].concat();
            let prepared = prepare(&messages, usize::MAX, "");
            assert_eq!(shape(&prepared), expected);
            assert_eq!(
                prepared.iter().any(|message| message.text() == UNANSWERED),
                cut == 2 || cut == 3
            );
        }
    }

    #[test]
    fn old_results_shrink_first_then_old_turns_go_and_the_current_one_stays() {
        let current = vec![
            Message::User("new".into()),
            calls(&["3"]),
            result("3"),
            calls(&["4"]),
            result("4"),
        ];
        let messages = [earlier_turn(), current].concat();
        let roomy = prepare(&messages, 3000, "");
        assert_eq!(
            (shape(&roomy).as_str(), size(&roomy) <= 3000),
            ("ucrraucrcr", true)
        );
        let tight = prepare(&messages, 0, "");
        assert_eq!(
            (shape(&tight).as_str(), tight[0].text(), &tight[4]),
            ("ucrcr", "new", &result("4"))
        );
    }
}
