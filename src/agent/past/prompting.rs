//! Asking a model for a piece of text of our own, like a summary or a search query.

use crate::base::message::Message;
use crate::base::text::one_line;
use crate::providers::{Prompt, Provider, ProviderError, Requester};

const ANSWER_TOKENS: usize = 600;

/// `None` from a model that is not trusted, or has no tools. It cannot be believed, and would lose its cached prefix.
pub(super) fn write(
    model: &dyn Provider,
    system: &str,
    request: &str,
    requester: Requester,
) -> Result<Option<String>, ProviderError> {
    if !model.is_trusted() || !model.has_tools(requester)? {
        return Ok(None);
    }
    let messages = [Message::User(request.into())];
    let prompt = Prompt {
        system,
        messages: &messages,
        max_tokens: Some(ANSWER_TOKENS),
        ..Prompt::default()
    };
    Ok(Some(one_line(&model.complete(&prompt, requester)?.text)).filter(|text| !text.is_empty()))
}
