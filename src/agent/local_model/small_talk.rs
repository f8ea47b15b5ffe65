//! A local model's short answer to a message that is about nothing of ours.

use super::{LocalTurn, MESSAGE_BYTES};
use crate::base::message::Message;
use crate::base::text::truncate;
use crate::messages::conversation::may_hold_a_receipt;
use crate::providers::{Prompt, Provider, ProviderError, Requester};

const EARLIER_EXCHANGES: usize = 3;
const ANSWER_TOKENS: usize = 48;

/// The model's words, which are still to be checked.
pub fn answer(
    turn: &LocalTurn,
    model: &dyn Provider,
    requester: Requester,
) -> Result<String, ProviderError> {
    let mut messages = earlier_talk(turn);
    messages.push(Message::User(truncate(turn.text, MESSAGE_BYTES).into()));
    let prompt = Prompt {
        system: "You are Pinward, a friendly assistant. Answer in one short sentence.",
        messages: &messages,
        tools: &[],
        grammar: None,
        max_tokens: Some(ANSWER_TOKENS),
        temperature: Some(0.2),
    };
    Ok(model.complete(&prompt, requester)?.text)
}

/// The latest exchanges that were words alone. Shown a receipt, a small model answers with one of its own making.
fn earlier_talk(turn: &LocalTurn) -> Vec<Message> {
    let is_words_alone = |pair: &&[Message]| match pair {
        [Message::User(asked), Message::Assistant { text, calls }] => {
            calls.is_empty()
                && turn.settings.signal(asked).is_none()
                && asked.len() <= MESSAGE_BYTES
                && !may_hold_a_receipt(text)
        }
        _ => false,
    };
    let exchanges: Vec<&[Message]> = turn.earlier.windows(2).filter(is_words_alone).collect();
    exchanges
        .get(exchanges.len().saturating_sub(EARLIER_EXCHANGES)..)
        .unwrap_or_default()
        .concat()
}
