//! What a server has taught us about one of its models, mostly by refusing a request.
//!
//! A lesson that narrows what the model is given may come from one odd answer, so it lapses. If it was true, learning it
//! again costs one refused request, which is mended and sent again.

use std::time::Duration;

use super::retelling::CallsAsText;
use crate::base::clock::Moment;
use crate::providers::settings::MAX_TOKENS_FIELDS;
use crate::providers::{BYTES_PER_TOKEN, ProviderError, ProviderSettings};

/// For a model whose context is not known.
const DEFAULT_ROOM: usize = 256 * 1024;
const LESSON_LIFETIME: Duration = Duration::from_secs(3600);

/// How requests to one model must be written, as far as its server's refusals have shown.
#[derive(Clone, Copy)]
pub struct LearntQuirks {
    pub max_tokens_field: &'static str,
    /// False once it has shown that it calls tools only with its reasoning turned off.
    pub thinking: bool,
    /// How many of the catalogue's ways to limit thinking it has refused.
    pub refused_limits: usize,
    /// It takes `stream_options`, cache marks and encrypted reasoning.
    pub takes_extras: bool,
    /// Whether it takes a temperature.
    pub temperature: bool,
    pub retold: CallsAsText,
    pub size: ContextSize,
    toolless_until: Moment,
    wants_responses: bool,
    lacks_responses_until: Moment,
}

/// How much prompt the model can read: what the config and the server say, and what overflows have shown.
#[derive(Clone, Copy)]
pub struct ContextSize {
    /// In tokens, by the config.
    configured: Option<usize>,
    context: Option<usize>,
    bytes_per_token: f64,
    /// The most bytes to send, after an overflow that its figures did not explain.
    room: usize,
    /// `bytes_per_token` and `room` apply until then. They are remembered for longer, so that the next overflow leads
    /// straight back to a size that fits.
    valid_until: Moment,
}

impl ContextSize {
    fn new(configured: Option<usize>) -> Self {
        let (bytes_per_token, room) = (BYTES_PER_TOKEN, DEFAULT_ROOM);
        Self {
            configured,
            context: configured,
            bytes_per_token,
            room,
            valid_until: Moment::BOOT,
        }
    }

    /// A copy without the estimates, if they have lapsed by `now`.
    fn as_of(self, now: Moment) -> Self {
        if now < self.valid_until {
            self
        } else {
            Self {
                context: self.context,
                ..Self::new(self.configured)
            }
        }
    }

    fn tokens(&self, bytes: usize) -> usize {
        (bytes as f64 / self.bytes_per_token) as usize
    }

    /// How many of the `most` tokens to ask for after `sent` bytes. Some servers refuse a request whose longest answer
    /// would not fit.
    pub fn answer_tokens(&self, most: usize, sent: usize, now: Moment) -> usize {
        let used = self.as_of(now).tokens(sent);
        self.context.map_or(most, |context| {
            most.min(context.saturating_sub(used).max(context / 4))
        })
    }

    /// The bytes of prompt that fit, with `max_tokens` left for the answer.
    pub fn room_beside(&self, max_tokens: usize, now: Moment) -> usize {
        let Self {
            context,
            bytes_per_token,
            room,
            ..
        } = self.as_of(now);
        let in_context = |tokens: usize| {
            ((tokens - max_tokens.min(tokens / 4)) as f64 * bytes_per_token) as usize
        };
        context.map_or(usize::MAX, in_context).min(room)
    }

    /// Takes the context's size in tokens, if the server has reported one. A smaller one in the config wins.
    pub fn note_context(&mut self, context: Option<usize>) {
        self.context = context
            .into_iter()
            .chain(self.configured)
            .min()
            .or(self.context);
    }

    pub fn context(&self) -> Option<usize> {
        self.context
    }

    /// Whether `sent` bytes are too many for the context, even at a third more bytes to the token than we reckon with.
    pub fn surely_overflows(&self, sent: usize, now: Moment) -> bool {
        self.context
            .is_some_and(|context| self.as_of(now).tokens(sent) / 4 * 3 > context)
    }

    /// A server that refuses nothing has counted `tokens` in `sent` bytes. Figures and some languages take more tokens
    /// than English does. A short prompt is no guide, being mostly the server's own framing.
    pub fn note_token_count(&mut self, sent: usize, tokens: usize, now: Moment) {
        if tokens > self.as_of(now).tokens(sent)
            && self.context.is_some_and(|context| tokens > context / 2)
        {
            self.overflowed(None, Some(tokens), sent, 0, now);
        }
    }

    /// A prompt of `sent` bytes was answered.
    pub fn fitted(&mut self, sent: usize) {
        self.room = self.room.max(sent).min(DEFAULT_ROOM);
    }

    /// `context` and `tokens` are the refusal's own figures, and `most` is the longest answer that may be asked for.
    fn overflowed(
        &mut self,
        context: Option<usize>,
        tokens: Option<usize>,
        sent: usize,
        most: usize,
        now: Moment,
    ) {
        let asked = self.as_of(now).tokens(sent) + self.answer_tokens(most, sent, now);
        match tokens {
            Some(tokens) => {
                self.bytes_per_token = (sent as f64 / tokens as f64).clamp(0.5, BYTES_PER_TOKEN)
            }
            // By our estimate it did fit.
            None if context.is_none_or(|context| asked <= context) => {
                self.room = self.room.min(sent / 2)
            }
            None => {}
        }
        self.note_context(context);
        self.valid_until = now + LESSON_LIFETIME;
    }
}

impl LearntQuirks {
    pub fn new(settings: &ProviderSettings) -> Self {
        Self {
            max_tokens_field: settings.max_tokens_field,
            thinking: true,
            refused_limits: 0,
            takes_extras: true,
            temperature: true,
            retold: if settings.entry.signed {
                CallsAsText::Foreign
            } else {
                CallsAsText::None
            },
            size: ContextSize::new(settings.context),
            toolless_until: Moment::BOOT,
            wants_responses: settings.prefers_responses,
            lacks_responses_until: Moment::BOOT,
        }
    }

    pub fn takes_tools(&self, now: Moment) -> bool {
        now >= self.toolless_until
    }

    /// Whether to ask in OpenAI's Responses format.
    pub fn uses_responses(&self, now: Moment) -> bool {
        self.wants_responses && !self.lacks_responses(now)
    }

    pub fn lacks_responses(&self, now: Moment) -> bool {
        now < self.lacks_responses_until
    }

    /// Adapts to `fault`, and returns whether the request is now worth sending again. It had `sent` bytes of prompt,
    /// and asked for `most` tokens of answer. `again` says that the same request has met this kind of fault before.
    pub fn learn(
        &mut self,
        fault: &ProviderError,
        sent: usize,
        most: usize,
        again: bool,
        now: Moment,
    ) -> bool {
        match *fault {
            // A second refusal swaps the name back: the fault was not in the name.
            ProviderError::WrongMaxTokensField => {
                let other = MAX_TOKENS_FIELDS
                    .iter()
                    .find(|(name, _)| *name != self.max_tokens_field);
                self.max_tokens_field = other.map_or(self.max_tokens_field, |(name, _)| name);
            }
            ProviderError::Overflow { context, tokens } => {
                self.size.overflowed(context, tokens, sent, most, now)
            }
            ProviderError::Empty {
                out_of_tokens: true,
            } if !again => {}
            ProviderError::ToolsWhileThinking => self.thinking = again,
            ProviderError::WantsResponses(_) => {
                self.wants_responses = true;
                self.thinking = true;
            }
            ProviderError::NoResponses(_) => self.lacks_responses_until = now + LESSON_LIFETIME,
            ProviderError::FixedTemperature => self.temperature = false,
            ProviderError::RefusesExtras(_) => self.takes_extras = false,
            ProviderError::Unsigned(_) => self.retold = CallsAsText::Stale,
            ProviderError::NoTools => {
                self.toolless_until = now + LESSON_LIFETIME;
                return false;
            }
            _ => return false,
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn at(minutes: u32) -> Moment {
        Moment::BOOT + minutes * MINUTE
    }

    #[test]
    fn one_odd_overflow_narrows_the_room_for_an_hour() {
        let mut size = ContextSize::new(None);
        size.overflowed(None, None, 6000, 2048, at(0));
        size.fitted(2900);
        assert_eq!(
            [59, 60].map(|minute| size.room_beside(2048, at(minute))),
            [3000, DEFAULT_ROOM]
        );
        // It has been proved wrong, and so a later overflow does not bring it back.
        size.fitted(50_000);
        size.overflowed(None, None, 80_000, 2048, at(70));
        assert_eq!(size.room_beside(2048, at(70)), 40_000);
    }

    #[test]
    fn a_count_of_tokens_lapses_and_a_named_context_stays() {
        let mut size = ContextSize::new(None);
        size.overflowed(Some(4000), Some(8000), 8000, 1000, at(0));
        assert_eq!(
            [59, 60].map(|minute| size.room_beside(1000, at(minute))),
            [3000, 9000]
        );
    }

    #[test]
    fn a_count_that_shows_dense_text_narrows_the_room() {
        let mut size = ContextSize::new(Some(4000));
        size.note_token_count(100, 90, at(0));
        size.note_token_count(9000, 2100, at(0));
        assert_eq!(size.room_beside(1000, at(0)), 9000);
        size.note_token_count(6000, 3000, at(0));
        assert_eq!(size.room_beside(1000, at(0)), 6000);
    }

    #[test]
    fn openai_s_own_servers_are_asked_in_the_responses_format_from_the_start() {
        let home = crate::config::Home::find(Some("/unused".into())).unwrap();
        for (keys, expected) in [
            ("name = 'openai'", true),
            (
                "name = 'custom'\nurl = 'https://eu.api.openai.com/v1'",
                true,
            ),
            ("name = 'openai'\nurl = 'https://proxy.example/v1'", false),
            ("name = 'groq'", false),
        ] {
            let document = crate::config::Document::parse("test", keys).unwrap();
            let learnt =
                LearntQuirks::new(&ProviderSettings::read(&document.root(), true, &home).unwrap());
            assert_eq!(learnt.uses_responses(at(0)), expected, "{keys}");
        }
    }

    #[test]
    fn a_true_limit_costs_one_refusal_an_hour() {
        let (mut size, mut refusals) = (ContextSize::new(None), Vec::new());
        for minute in 0..200 {
            while let sent @ 10_001.. = size.room_beside(2048, at(minute)).min(100_000) {
                size.overflowed(None, None, sent, 2048, at(minute));
                refusals.push(minute);
            }
            size.fitted(size.room_beside(2048, at(minute)));
        }
        assert_eq!(refusals, [0, 0, 0, 0, 60, 120, 180]);
    }

    #[test]
    fn tools_are_offered_again_after_an_hour() {
        let document = crate::config::Document::parse(
            "test",
            "name = 'custom'\nurl = 'http://127.0.0.1:1'\nmodel = 'm'",
        );
        let home = crate::config::Home::find(Some("/unused".into())).unwrap();
        let mut learnt = LearntQuirks::new(
            &ProviderSettings::read(&document.unwrap().root(), true, &home).unwrap(),
        );
        assert!(!learnt.learn(&ProviderError::NoTools, 100, 2048, false, at(1)));
        assert_eq!(
            [60, 61].map(|minute| learnt.takes_tools(at(minute))),
            [false, true]
        );
    }
}
