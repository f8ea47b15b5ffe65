//! News about a request or a provider, and how it gets its words.

use super::ProviderError;

/// Something that a person is told about a request or a provider. Each `&str` names the provider, and
/// also the model if there are several.
pub enum ProviderNotice<'a> {
    /// The request has been sent.
    Asking(&'a str),
    /// The request waits for a local server to load its model.
    Loading(&'a str),
    /// The request waits for a local server to finish another one.
    Queued(&'a str),
    /// The model spent all its tokens on reasoning, and is asked again with less of that.
    ThinkingLess(&'a str),
    /// The model is passed over: the one that a person chose has failed, or a daily cap is reached.
    PassedOver(&'a str, &'a ProviderError),
    Failed(&'a str, &'a ProviderError),
    /// It answers again after an outage.
    Recovered(&'a str),
    /// Follows an answer that ended at the token limit.
    CutOff,
}

/// Turns this module's errors and notices into sentences. It is passed in, because `messages`
/// holds the sentences and depends on this module.
pub trait ProviderWording: Sync {
    /// The sentence has no subject, so that the provider's name can stand before it.
    fn error(&self, error: &ProviderError) -> String;

    fn notice(&self, notice: ProviderNotice) -> String;
}
