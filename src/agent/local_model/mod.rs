//! Getting help from a model that is not trusted, which is what a local model is unless the config says otherwise.
//!
//! Left alone, a small model switches the wrong device, does the opposite of what was asked, and invents rules and
//! readings. So the grammar's reading comes first, and the model gets only what is left, in one of three ways:
//!
//! | | |
//! |---|---|
//! | `pick` | The words could support a few changes. The model picks one of them, or none |
//! | `calls` | The words call for a tool. The model makes real calls, and each is checked against the words |
//! | `small_talk` | The message is about nothing of ours. The model answers in a sentence |
//!
//! Whatever it writes is dropped if it speaks for the household, so all facts about that come from receipts.

mod calls;
mod pick;
mod small_talk;

pub use calls::CallCheck;
pub use pick::warm;

use super::reader::SentenceReader;
use super::settings::AgentSettings;
use super::truth;
use crate::base::message::Message;
use crate::language::{Intent, Support, Trust, Understanding};
use crate::providers::{Provider, ProviderError, Requester};
use pick::Pick;

/// How much of a message a pick or small talk is shown. A small board takes seconds for each hundred tokens.
const MESSAGE_BYTES: usize = 600;

/// What a local model changed about the grammar's reading.
pub enum Opinion<'a> {
    /// It was not asked.
    Unasked,
    Agrees,
    Prefers(Understanding<'a>),
    /// Words that have been checked.
    Says(String),
    /// Its words failed the check, or could not have passed it.
    CannotTell,
}

/// One message, as it is put to a local model.
pub struct LocalTurn<'a, 't> {
    pub settings: &'t AgentSettings,
    pub reader: &'a SentenceReader,
    /// The person's own words, without any attachment.
    pub text: &'a str,
    pub earlier: &'t [Message],
    /// A saved note answers the message, or the grammar has made a schedule of it.
    pub is_answered: bool,
    /// The model can call tools, and the words call for at least one.
    pub has_use_for_tools: bool,
    /// The message has untrusted content, so no choice of a model's runs without a yes.
    pub is_exposed: bool,
}

impl<'a> LocalTurn<'a, '_> {
    /// Whether the grammar's reading stands whatever a model might say, so that none is asked.
    pub fn is_settled(&self, understanding: &Understanding<'a>) -> bool {
        let sentence = self.reader.sentence(self.text);
        self.is_answered
            || match understanding {
                Understanding::Talk => sentence.is_prohibition(),
                Understanding::Later => false,
                Understanding::Do { intents, trust } if intents.iter().any(Intent::is_change) => {
                    self.settings.direct && !self.could_do_without_yes(intents, *trust)
                }
                // A message that merely mentions a device is read as a question about it, and may yet be an order.
                Understanding::Do { trust, .. } => {
                    *trust == Trust::Plain || calls::best_supported(&sentence).is_empty()
                }
                _ => true,
            }
    }

    /// Whether a doubtful order is grounded well enough to run if the model picks it too.
    fn could_do_without_yes(&self, intents: &[Intent<'a>], trust: Trust) -> bool {
        trust == Trust::Doubtful
            && matches!(intents, [only] if self.trust_in(only) == Trust::Inferred)
    }

    /// `None` if the model is to be asked with its tools.
    pub fn opinion(
        &self,
        understanding: &Understanding<'a>,
        model: &dyn Provider,
        requester: Requester,
    ) -> Result<Option<Opinion<'a>>, ProviderError> {
        let opinion = match understanding {
            _ if self.is_settled(understanding) => Opinion::Unasked,
            Understanding::Talk => return self.on_what_is_unread(model, requester),
            Understanding::Later if self.has_use_for_tools => return Ok(None),
            Understanding::Do { intents, trust } if intents.iter().any(Intent::is_change) => {
                if !self.settings.direct && self.has_use_for_tools {
                    return Ok(None);
                }
                self.on_an_order(intents, *trust, model, requester)?
            }
            Understanding::Do { .. } => {
                let guesses = calls::best_supported(&self.reader.sentence(self.text));
                self.on_guesses(&guesses, model, requester)?
                    .unwrap_or(Opinion::Unasked)
            }
            _ => Opinion::Unasked,
        };
        Ok(Some(opinion))
    }

    /// The order stands whatever the model says. The model can only settle whether it needs a yes.
    fn on_an_order(
        &self,
        intents: &[Intent<'a>],
        trust: Trust,
        model: &dyn Provider,
        requester: Requester,
    ) -> Result<Opinion<'a>, ProviderError> {
        // The model's choice is made with the first line, and each further one would cost a second.
        let first = intents.get(..1).unwrap_or_default();
        if self.could_do_without_yes(intents, trust) {
            let choices = self.with_opposite(first);
            return Ok(
                match pick::among(&choices, self.text, &self.reader.devices, model, requester)? {
                    Pick::One(picked) if self.trust_in(&picked) == Trust::Inferred => {
                        Opinion::Prefers(Understanding::Do {
                            intents: vec![picked],
                            trust: Trust::Inferred,
                        })
                    }
                    _ => Opinion::Agrees,
                },
            );
        }
        let trust = match pick::among(first, self.text, &self.reader.devices, model, requester)? {
            Pick::Nothing => Trust::Doubtful,
            Pick::One(_) | Pick::Unreadable => return Ok(Opinion::Agrees),
        };
        Ok(Opinion::Prefers(Understanding::Do {
            intents: intents.to_vec(),
            trust,
        }))
    }

    fn on_what_is_unread(
        &self,
        model: &dyn Provider,
        requester: Requester,
    ) -> Result<Option<Opinion<'a>>, ProviderError> {
        let sentence = self.reader.sentence(self.text);
        let guesses = calls::best_supported(&sentence);
        // With no grammar to hold it to the lines, a model does better with the tools that it was trained on.
        if (model.takes_grammars() || !self.has_use_for_tools)
            && let Some(opinion) = self.on_guesses(&guesses, model, requester)?
        {
            return Ok(Some(opinion));
        }
        if self.has_use_for_tools {
            return Ok(None);
        }
        // The device's real state, or that nothing was switched, is added to the reply in any case.
        if !sentence.named().is_empty()
            || sentence.starts_as_an_order() && !self.reader.devices.is_empty()
        {
            return Ok(Some(Opinion::Unasked));
        }
        let mut words = None;
        if sentence.admits_a_free_answer() {
            let answer = small_talk::answer(self, model, requester)?;
            words = fit_to_show(self.reader, self.text, &answer);
        }
        Ok(Some(words.map_or(Opinion::CannotTell, Opinion::Says)))
    }

    /// `None` if there are no guesses, or the model's answer cannot be read.
    fn on_guesses(
        &self,
        guesses: &[Intent<'a>],
        model: &dyn Provider,
        requester: Requester,
    ) -> Result<Option<Opinion<'a>>, ProviderError> {
        if guesses.is_empty() {
            return Ok(None);
        }
        Ok(
            match pick::among(
                &self.with_opposite(guesses),
                self.text,
                &self.reader.devices,
                model,
                requester,
            )? {
                Pick::One(guess) => {
                    let trust = self.trust_in(&guess);
                    Some(Opinion::Prefers(Understanding::Do {
                        intents: vec![guess],
                        trust,
                    }))
                }
                Pick::Nothing => Some(Opinion::Agrees),
                Pick::Unreadable => None,
            },
        )
    }

    /// Adds the other direction to a lone guess that could run with no yes. A small model accepts nearly any single line,
    /// so only a choice between the two is a second opinion.
    fn with_opposite(&self, guesses: &[Intent<'a>]) -> Vec<Intent<'a>> {
        let mut choices = guesses.to_vec();
        if let [
            guess @ Intent::Set {
                device,
                value,
                hold,
            },
        ] = guesses
            && matches!(value.as_str(), "on" | "off")
            && self.trust_in(guess) == Trust::Inferred
        {
            let value = if value == "on" { "off" } else { "on" }.into();
            let opposite = Intent::Set {
                device,
                value,
                hold: *hold,
            };
            if !self.reader.sentence(self.text).goes_against(&opposite) {
                choices.push(opposite);
            }
        }
        choices
    }

    /// How far `intent` can be relied on once the model has picked it.
    fn trust_in(&self, intent: &Intent<'a>) -> Trust {
        let sentence = self.reader.sentence(self.text);
        // The model cannot tell a step up from a step down by its number, so the words have to.
        let is_blind_step = matches!(intent, Intent::Set { value, .. }
            if value.parse().is_ok_and(|level| !sentence.gives_number(level) && !sentence.says_up_or_down()));
        match sentence.supports(intent) {
            Support::Enough if !self.is_exposed && !is_blind_step => Trust::Inferred,
            _ => Trust::Doubtful,
        }
    }
}

/// A local model's `answer` to `request`, unless it is empty or may state something about the household.
pub fn fit_to_show(reader: &SentenceReader, request: &str, answer: &str) -> Option<String> {
    let answer = truth::sanitise(answer);
    let (asked, said) = (reader.sentence(request), reader.sentence(&answer));
    // "Keine" is a whole answer to a question about rules in a language that is not listed.
    let may_be_foreign = asked.is_foreign() && said.is_a_mere_name();
    let is_unfit = answer.is_empty() || may_be_foreign || said.speaks_for_the_household();
    let is_fit = asked.admits_a_free_answer() && !is_unfit;
    is_fit.then_some(answer)
}
