//! What a tiny model is allowed to make of a message that the grammar could not read.
//!
//! Left alone, such a model switches the pump on when told not to, and turns 250 into 25. So code lists the changes
//! that the person's words could support, the model picks one or none, and the person has to confirm it.

use super::lexicon::Meaning::*;
use super::order::is_for_later;
use super::sentence::Sentence;
use super::tokens::{Token, has};
use super::{Intent, Trust, Understanding, gist};
use crate::devices::Device;

/// A message that fits more devices than this is not understood at all.
const MOST_DEVICES: usize = 4;
/// In another language no word may match, and then every device of a small place is a candidate.
const MOST_FOREIGN: usize = 12;

/// How far a person's words bear out a change that a model has chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Support {
    /// They ground it so well that it may be carried out.
    Enough,
    /// They could mean it, so it may be proposed.
    NeedsYes,
    None,
}

impl<'a> Sentence<'a> {
    /// How far the words bear out `intent`.
    pub fn supports(&self, intent: &Intent) -> Support {
        let is_same = |guess: &Intent| guess.to_string() == intent.to_string();
        let is_borne_out = |reading| matches!(reading, Understanding::Do { intents, trust } if trust < Trust::Doubtful && intents.iter().any(is_same));
        if is_borne_out(self.understand(&[]))
            || self.read_gist(&[], gist::LIKELY).is_some_and(is_borne_out)
        {
            Support::Enough
        } else if self.guesses().iter().any(is_same) {
            Support::NeedsYes
        } else {
            Support::None
        }
    }

    /// The changes that the words could support, for a tiny model to pick from. It is empty if they ask for none.
    pub fn guesses(&self) -> Vec<Intent<'a>> {
        if let Some(Understanding::Do { intents, .. }) = self.read_gist(&[], gist::LIKELY)
            && intents.len() == 1
        {
            return intents;
        }
        let tokens = self.tokens.as_slice();
        let foreign = self.is_foreign();
        let is_no_order = has(
            tokens,
            &[
                Not, Hearsay, Undo, Idiom, Past, Question, Keep, Pause, Remember,
            ],
        ) || self.states_a_limit()
            || is_for_later(tokens)
            || self.is_question();
        // Such a model hardly ever picks none, so a remark that asks for nothing is not put to it.
        let is_a_complaint = tokens.iter().any(|token| self.vocabulary.is_felt(token));
        let may_ask = is_a_complaint
            || has(
                tokens,
                &[
                    Polite, Verb, Move, Want, Give, On, Off, Start, Stop, Open, Close, Lock, Unlock,
                ],
            )
            || matches!(tokens, [Token::Term(_), Token::Word(The), ..]);
        if (is_no_order || !may_ask) && !foreign || self.is_cut {
            return Vec::new();
        }
        let mut devices = self.about(&|device| foreign || device.kind.is_output());
        if foreign && devices.is_empty() && self.devices.len() <= MOST_FOREIGN {
            devices = self.devices.iter().collect();
        } else if devices.len() > MOST_DEVICES {
            return Vec::new();
        }
        let (mut levels, mut holds) = (Vec::new(), Vec::new());
        for token in tokens.iter().filter(|token| token.is_quantity()) {
            match token {
                Token::Percentage(number) => levels.push(number.to_string()),
                Token::Word(Fraction(part)) => levels.push((part * 100.0).round().to_string()),
                Token::Span(span) => holds.push(*span),
                Token::Word(Number(number)) => levels.push(number.to_string()),
                _ => return Vec::new(),
            }
        }
        if levels.len() > 1 || holds.len() > 1 {
            return Vec::new();
        }
        let said = |states: &[_]| has(tokens, states);
        let values = |device: &Device| match (device.kind, levels.first()) {
            (kind, Some(level)) if kind.is_percent() => vec![level.as_str()],
            // The number may be a duration in a unit that is not known, and to drop it would leave a pump on.
            (_, Some(_)) => Vec::new(),
            (kind, _) if !kind.is_output() => Vec::new(),
            (kind, _) if kind.is_momentary() => vec!["press"],
            // "The pump is on" asks for nothing that is already so.
            _ if said(&[Is]) && said(&[On, Off, Open, Close, Lock, Unlock]) => Vec::new(),
            _ if said(&[Off]) && !said(&[On]) => vec!["off"],
            _ => vec!["on", "off"],
        };
        let mut guesses = Vec::new();
        for device in devices {
            let set = |value: &str| Intent::Set {
                device,
                value: value.into(),
                hold: holds.first().copied(),
            };
            guesses.extend(values(device).into_iter().map(set));
            if foreign {
                guesses.push(Intent::Get(device));
            }
        }
        guesses
    }
}
