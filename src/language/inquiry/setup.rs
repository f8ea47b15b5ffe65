//! Requests to add, remove or rename a device. They name pins and devices, and must not be taken for orders to those.

use super::{COURTESIES, DeviceSort, Inquiry, Reading, Setup, are_all};
use crate::devices::Device;
use crate::language::Trust;
use crate::language::lexicon::Meaning::{self, *};
use crate::language::order::TargetWords;
use crate::language::sentence::Sentence;
use crate::language::tokens::Token;
use crate::language::tokens::{Term, has};

/// Words that may stand around such a request: "how do I ...", "I need to ...".
const AROUND: [Meaning; 13] = [
    Polite, Hello, Thanks, Filler, Ask, Question, Subject, Want, Idiom, The, A, Gear, Hearsay,
];
/// The most words before the noun of a new device: "a DS18B20 temperature sensor".
const MOST_MODIFIERS: usize = 2;

impl<'a> Sentence<'a> {
    pub(super) fn read_setup(&self) -> Reading<'a> {
        let tokens = self.finer().tokens.as_slice();
        let (setup, trust) = if has(tokens, &[Rename]) {
            (self.read_renaming(tokens)?, Trust::Plain)
        } else if has(tokens, &[Add, Connect]) {
            (self.read_addition(tokens)?, Trust::Plain)
        } else if has(tokens, &[Delete]) && self.has_listed("removing") {
            (
                Setup::Remove(self.one_device(tokens, Delete)?),
                Trust::Inferred,
            )
        } else {
            return None;
        };
        Some((Inquiry::Setup(setup), trust))
    }

    /// The device that `tokens` name, if they hold no more than that and `verb`.
    fn one_device(&self, tokens: &[Token], verb: Meaning) -> Option<&'a Device> {
        let target = TargetWords {
            terms: tokens.iter().filter_map(Token::term).cloned().collect(),
            ..TargetWords::default()
        };
        let found = self.find(&target, &|_| true);
        let is_all = are_all(tokens, &[&AROUND[..], &[verb]].concat(), &|_| true);
        match found.devices.as_slice() {
            [device] if is_all && found.trust == Trust::Plain && !found.plural => Some(device),
            _ => None,
        }
    }

    fn read_renaming(&self, tokens: &[Token]) -> Option<Setup<'a>> {
        let verb = tokens.iter().position(|token| token.is(&[Rename]))?;
        let is_link = |place: &usize| tokens.get(*place).is_some_and(|it| it.is(&[To, Called]));
        let link = (verb..tokens.len()).find(is_link).unwrap_or(tokens.len());
        let device = self.one_device(tokens.get(..link)?, Rename)?;
        let closing = tokens
            .iter()
            .skip(link)
            .position(|token| token.is(&COURTESIES));
        let end = closing.map_or(tokens.len(), |length| link + length);
        let name = self.finer().written(self.text, link + 1..end);
        Some(Setup::Rename(device, name.into()))
    }

    fn read_addition(&self, tokens: &[Token]) -> Option<Setup<'a>> {
        let pin = tokens.iter().find_map(|token| match token {
            Token::RawPin(pin) => Some(pin.clone()),
            _ => None,
        });
        let called = tokens.iter().position(|token| token.is(&[Called]));
        let after_called = called.map(|place| self.finer().plain(place + 1..tokens.len()));
        let name: Vec<&Term> = (after_called.iter().flatten())
            .skip_while(|token| token.is(&[Hearsay, The]))
            .map_while(Token::term)
            .collect();
        let request = tokens.get(..called.unwrap_or(tokens.len()))?;
        let mut terms: Vec<&Term> = request.iter().filter_map(Token::term).collect();
        terms.retain(|term| {
            !self.is_site(term) && !self.vocabulary.lexicon.is_listed("any", &term.text)
        });
        let sort = terms.last().and_then(|noun| self.sort_of(noun));
        let is_placed = |token: &Token| {
            matches!(
                token,
                Token::Term(_) | Token::RawPin(_) | Token::Comma | Token::End { .. }
            ) || token.is(&AROUND)
                || token.is(&[Add, Connect, To, On, In, At, For, And, It, Is, Past, Claim])
        };
        // "Add the pump to my shopping list" ends in another noun, and "is the sensor connected?" asks for its state.
        let is_new = has(request, &[A])
            || called.is_some()
            || has(request, &[Add]) && pin.is_some()
            || self.has_listed("any");
        let is_gear = pin.is_some()
            || terms.len() <= MOST_MODIFIERS + 1
                && (sort.is_some() || terms.is_empty() && has(request, &[Gear]));
        let asks_for_state = request.first().is_some_and(|first| first.is(&[Is]));
        if !is_new || !is_gear || asks_for_state || !request.iter().all(is_placed) {
            return None;
        }
        let words = if name.is_empty() { terms } else { name };
        let words: Vec<&str> = words.iter().map(|term| term.text.as_str()).collect();
        Some(Setup::Add {
            name: words.join(" "),
            sort: sort.unwrap_or(DeviceSort::Output),
            pin,
        })
    }

    fn sort_of(&self, noun: &Term) -> Option<DeviceSort> {
        let lexicon = &self.vocabulary.lexicon;
        let singular = lexicon.strip("plural", &noun.text).unwrap_or(&noun.text);
        let lists = [
            ("measuring", DeviceSort::Sensor),
            ("contact", DeviceSort::Input),
            ("switched", DeviceSort::Output),
        ];
        let has_it =
            |list| lexicon.is_listed(list, &noun.text) || lexicon.is_listed(list, singular);
        lists
            .into_iter()
            .find(|(list, _)| has_it(list))
            .map(|(_, sort)| sort)
    }
}
