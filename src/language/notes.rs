//! Requests to remember something. "Note the meeting in my calendar" begins like one, and is none.

use super::Understanding;
use super::lexicon::Meaning::*;
use super::sentence::Sentence;
use super::tokens::{Token, has};

impl<'a> Sentence<'a> {
    /// The message as a note. One that may be meant otherwise needs a yes.
    pub(super) fn read_note(&self) -> Option<Understanding<'a>> {
        let note = self.note()?;
        let tokens = self.vocabulary.tokenise(note);
        let opening = self.text.trim_end().strip_suffix(note).unwrap_or_default();
        let is_dictated = opening.trim_end().ends_with([':', '：']);
        let is_announced = has(&self.tokens, &[Fact]);
        // "Remember when we went there" asks.
        let mut finer = self
            .finer()
            .tokens
            .iter()
            .skip_while(|it| !it.is(&[Remember]))
            .skip(1);
        if !is_dictated
            && !is_announced
            && finer
                .next()
                .is_some_and(|next| next.is(&[Ask, Question, When]))
        {
            return None;
        }
        let names_another_place = tokens
            .iter()
            .filter_map(Token::term)
            .any(|term| !term.known && self.vocabulary.is_among("calendar", term));
        // "This song" is nothing that a note could say later.
        let points = tokens.windows(2).any(|pair| {
            matches!(pair, [Token::Word(It), Token::Term(noun)] if !noun.known && self.vocabulary.is_among("playing", noun))
        });
        let is_a_statement = has(&tokens, &[Is, Subject])
            || tokens.first().is_some_and(|first| first.is(&[The]))
            || tokens.iter().filter_map(Token::term).any(|term| term.known);
        // "Remember to call at six", "make a note please, and tell me the time".
        let asks_for_more = tokens.first().is_some_and(|first| first.is(&[To, Polite]))
            || has(&tokens, &[Polite]) && has(&tokens, &[Show]);
        let is_meant = is_dictated
            || !points
                && (is_announced || is_a_statement && !asks_for_more && !names_another_place);
        Some(if is_meant {
            Understanding::Note(note)
        } else {
            Understanding::MaybeNote(note)
        })
    }
}
