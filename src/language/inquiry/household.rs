//! Questions about the whole installation: "is everything OK?", "what can you control?", "what is held?", and the notes.

use super::{Inquiry, NoteMeant, Reading, are_all, is_asked};
use crate::devices::Device;
use crate::language::Trust;
use crate::language::lexicon::Meaning::{self, *};
use crate::language::sentence::Sentence;
use crate::language::tokens::Token::{self, Word};
use crate::language::tokens::{Term, has};
use crate::language::vocabulary::OWN;

/// Words that may stand around the noun in a request for a list: "which notes do I have?".
const AROUND_A_LIST: [Meaning; 15] = [
    Ask, Show, Tell, Want, Question, Is, Subject, The, A, All, Them, Of, Here, State, In,
];

impl<'a> Sentence<'a> {
    pub(super) fn read_household(&self, tokens: &[Token]) -> Reading<'a> {
        let lists = |nouns: &[Meaning], fits: &dyn Fn(&Term) -> bool| {
            let meanings = [nouns, &AROUND_A_LIST].concat();
            is_asked(tokens) && are_all(tokens, &meanings, fits)
        };
        let is_for_sensors =
            |term: &Term| self.vocabulary.lexicon.is_listed("inventory", &term.text);
        let names_gear =
            has(tokens, &[Gear]) || tokens.iter().filter_map(Token::term).any(is_for_sensors);
        let is_gear = |term: &Term| is_for_sensors(term) || self.is_site(term);
        let inquiry = if self.asks_for_a_verdict(tokens) {
            Inquiry::Verdict
        } else if has(tokens, &[Held, Pause])
            && lists(&[Held, Pause, Gear, Everything], &is_gear)
            && (has(tokens, &[Held]) || names_gear)
        {
            Inquiry::Holds
        } else if names_gear
            && !has(tokens, &[State])
            && has(tokens, &[Ask, Show, Gear])
            && lists(&[Gear, Connect], &is_gear)
        {
            Inquiry::Devices
        } else if tokens
            .windows(2)
            .any(|pair| pair == [Word(Note), Word(Them)])
            && lists(&[Note], &|_| false)
        {
            Inquiry::Notes
        } else {
            // A search may wait for an embedder, which a plain command must not.
            return Some((
                Inquiry::Forget(self.note_to_forget(tokens)?),
                Trust::Inferred,
            ));
        };
        Some((inquiry, Trust::Plain))
    }

    fn asks_for_a_verdict(&self, tokens: &[Token]) -> bool {
        let is_site =
            |term: &Term| self.is_site(term) && self.vocabulary.called(&term.key, false).is_empty();
        let allowed = [
            Health, Trouble, Everything, All, Ask, Show, Want, Tell, Is, State, The, Of, In, At,
            Here, Aspect, Gear, A, It, If, Question,
        ];
        let is_running = |pair: &[Token]| pair == [Word(State), Word(On)];
        let mut words = tokens.to_vec();
        // "Is everything running fine?"
        let says_well = has(tokens, &[Health]) || self.has_listed("faring");
        if says_well && tokens.windows(2).any(is_running) {
            words.retain(|token| !token.is(&[On]));
        }
        // "Are we all good?"
        if says_well && has(tokens, &[All]) {
            words.retain(|token| !token.is(&[Subject]));
        }
        if !are_all(&words, &allowed, &is_site) {
            return false;
        }
        let asked = is_asked(tokens);
        let sites: Vec<&Term> = tokens.iter().filter_map(Token::term).collect();
        let is_whole = has(tokens, &[Everything, All, Gear]) || !sites.is_empty();
        // "Everything is fine" tells, and "tell me if anything is wrong" asks for an alert.
        if !asked && has(tokens, &[Is])
            || tokens.windows(2).any(|pair| pair == [Word(Tell), Word(If)])
        {
            return false;
        }
        if has(tokens, &[Trouble]) {
            let is_of_something_else = has(tokens, &[It]) && !is_whole;
            return !is_of_something_else && (asked || is_whole || self.has_listed("any"));
        }
        // "OK" and "well" are fillers, so the tokens do not show them.
        let is_faring =
            has(tokens, &[Health]) || says_well && (!has(tokens, &[Show]) || has(tokens, &[Is]));
        // "The status of the garden" asks for its devices, if that is an area.
        let is_area = |term: &&Term| self.vocabulary.is_area(std::slice::from_ref(&term.key));
        let is_status = !sites.is_empty()
            && !sites.iter().any(is_area)
            && has(tokens, &[State, Show])
            && !has(tokens, &[Everything, All, Gear, In, At, A]);
        let is_working =
            tokens.first().is_some_and(|first| first.is(&[Is])) && has(tokens, &[State]);
        is_whole && (is_faring || is_working)
            || is_status
            || tokens
                .windows(2)
                .any(|pair| pair == [Word(Health), Word(Show)])
    }

    /// "Forget the note about the basil", "delete note 3", "forget that the key is under the pot".
    fn note_to_forget(&self, tokens: &[Token]) -> Option<NoteMeant> {
        let is_of_many = tokens
            .windows(2)
            .any(|pair| pair == [Word(Note), Word(Them)]);
        let is_request = tokens.first()?.is(&[Delete]) && has(tokens, &[Note]) && !is_of_many;
        // "Forget that, start the pump" takes something back.
        if !is_request
            || self
                .tokens
                .windows(2)
                .any(|pair| matches!(pair, [Word(Undo | It), Token::Comma | Token::End { .. }]))
        {
            return None;
        }
        let words: Vec<&str> = tokens
            .iter()
            .filter_map(Token::term)
            .map(|term| term.text.as_str())
            .collect();
        let id = tokens.windows(2).find_map(|pair| match pair {
            [Word(Note), Word(Number(id))] => Some(*id as i64),
            _ => None,
        });
        match id {
            _ if !words.is_empty() => Some(NoteMeant::About(words.join(" "))),
            Some(id) => Some(NoteMeant::Id(id)),
            None => has(tokens, &[Last]).then_some(NoteMeant::Newest),
        }
    }

    /// Whether the device's name says that it measures a supply which can run out, like a tank or a battery.
    pub fn is_supply(&self, device: &Device) -> bool {
        let (vocabulary, lexicon) = (self.vocabulary, &self.vocabulary.lexicon);
        let is_called = |list| {
            let mut words = lexicon.list(list);
            words.any(|word| vocabulary.roles(&lexicon.key(word), device.index) & OWN != 0)
        };
        is_called("supply") && !is_called("unlike")
    }
}
