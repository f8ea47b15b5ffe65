//! Orders that choose one of a mode's options: "set the season to winter", "switch to winter", "away mode".

use super::lexicon::Meaning::*;
use super::sentence::Sentence;
use super::tokens::{Term, Token, has};
use super::vocabulary::OWN;
use super::{Intent, Trust, Understanding};
use crate::devices::Device;

impl<'a> Sentence<'a> {
    /// `None` unless all of the message is such an order, for just one device.
    pub(super) fn read_mode(&self) -> Option<Understanding<'a>> {
        if self.is_cut || self.is_question() {
            return None;
        }
        let mut intents = Vec::new();
        for device in self.devices.iter() {
            for option in device.options() {
                if self.chooses(device, option.word()) {
                    intents.push(Intent::Set {
                        device,
                        value: option.word().into(),
                        hold: None,
                    });
                }
            }
        }
        (intents.len() == 1).then_some(Understanding::Do {
            intents,
            trust: Trust::Plain,
        })
    }

    fn chooses(&self, device: &Device, option: &str) -> bool {
        // An option may be any word, like "night" or "low", so it is looked for as the tokens that it makes.
        let option = self.vocabulary.tokenise(option);
        let is_spelt = |part: &[Token]| part == option && !has(part, &[Later, Not, Past, Undo]);
        let mut parts = self.tokens.windows(option.len().max(1));
        let Some(start) = parts.position(is_spelt) else {
            return false;
        };
        let places = self.tokens.iter().enumerate();
        let others = places.filter(|(place, _)| !(start..start + option.len()).contains(place));
        let is_its_name = |term: &Term| {
            self.vocabulary.roles(&term.key, device.index) & OWN != 0
                || self.vocabulary.lexicon.is_listed("mode", &term.text)
        };
        let (mut is_named, mut has_verb, mut has_to) = (false, false, false);
        for (_, token) in others {
            match token {
                Token::Term(term) if is_its_name(term) => is_named = true,
                Token::Word(Verb | Move | Start) => has_verb = true,
                Token::Word(To) => has_to = true,
                Token::Word(Polite | Hello | Thanks | The | In | On | It)
                | Token::Comma
                | Token::End { .. } => {}
                _ => return false,
            }
        }
        // "Set it to low" is about whatever was last spoken of.
        is_named || has_verb && has_to && option.iter().all(|token| token.term().is_some())
    }
}
