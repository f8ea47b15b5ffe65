//! Turning a message into tokens. A device's whole name goes before any meaning that its words may have.

use super::lexicon::Meaning::*;
use super::quantities;
use super::tokens::{Term, Token};
use super::vocabulary::{LONGEST_NAME, Vocabulary};
use super::words::{Typo, has_digit, number};
use crate::base::duration::with_decimal_points;

/// Typos are looked for only in messages of up to this many words. It is slow, and no order is longer.
pub(super) const MOST_MENDED: usize = 40;

impl Vocabulary {
    pub(super) fn tokenise(&self, text: &str) -> Vec<Token> {
        let words = self.words(text);
        let mut tokens: Vec<Token> = Vec::new();
        let mut rest = words.as_slice();
        while !rest.is_empty() {
            let length = self.take(rest, &mut tokens, words.len() <= MOST_MENDED);
            rest = rest.get(length..).unwrap_or_default();
        }
        quantities::join(tokens)
    }

    /// Adds the tokens that `words` begin with, and returns how many words they took.
    pub(super) fn take(&self, words: &[String], tokens: &mut Vec<Token>, mend: bool) -> usize {
        let [word, after @ ..] = words else { return 1 };
        let (name, phrase) = (self.name_length(words), self.lexicon.phrase(words));
        if name > 1 && phrase.is_none_or(|(length, _)| length <= name) {
            tokens.extend(
                words
                    .iter()
                    .take(name)
                    .filter(|word| !self.lexicon.is_link(word))
                    .map(|word| Token::Term(self.term(word, false))),
            );
            return name;
        }
        if let Some((length, pin)) = self.raw_pin(words).filter(|_| name == 0) {
            tokens.push(Token::RawPin(pin));
            return length;
        }
        // The quotes in `turn on the "big lamp"` quote nobody.
        let quoted = self.name_length(after);
        if word == "\"" && quoted > 0 && after.get(quoted) == Some(word) {
            tokens.extend(
                after
                    .iter()
                    .take(quoted)
                    .map(|word| Token::Term(self.term(word, false))),
            );
            return quoted + 2;
        }
        // "1,5" is a number before a unit, and elsewhere may be a list.
        let is_measure =
            || word.contains(',') && matches!(self.lexicon.first_meaning(after), Some(Unit(_)));
        let with_comma = || number(&with_decimal_points(word).filter(|_| is_measure())?);
        let digits = number(word)
            .or_else(with_comma)
            .map(|number| [Number(number)]);
        match phrase.or(digits.as_ref().map(|meanings| (1, meanings.as_slice()))) {
            Some((1, [meaning, ..])) if self.is_used_as_name(word, *meaning, tokens, after) => {
                tokens.push(Token::Term(self.term(word, false)))
            }
            Some((length, meanings)) => {
                let meanings = self
                    .in_place(word, length, tokens, after)
                    .unwrap_or(meanings);
                tokens.extend(meanings.iter().copied().map(Token::Word));
                return length;
            }
            None => match word.as_str() {
                "," | ";" | "(" | ")" => tokens.push(Token::Comma),
                "." | "!" | "?" => tokens.push(Token::End {
                    question: word == "?",
                }),
                // After a name it is only a pause, and after anything else it introduces somebody's words.
                ":" if tokens.iter().all(|token| {
                    token.term().is_some_and(|term| term.known) || token.is(&[Filler])
                }) => {}
                ":" => tokens.push(Token::Word(Hearsay)),
                _ => return self.take_term(word, after, tokens, mend),
            },
        }
        1
    }

    /// As [`Self::take`], for a word that is not in the word file.
    fn take_term(
        &self,
        word: &str,
        after: &[String],
        tokens: &mut Vec<Token>,
        mend: bool,
    ) -> usize {
        // "Flood light" for a floodlight.
        let joined = after
            .first()
            .map(|next| self.term(&format!("{word}{next}"), false));
        // A next word that looks like an ending, as the "s" of "s'il" does, is a word of its own.
        if let Some(joined) = joined.filter(|joined| {
            joined.known
                && joined.key != self.lexicon.key(word)
                && (!self.called(&joined.key, false).is_empty() || !self.term(word, false).known)
        }) {
            tokens.push(Token::Term(joined));
            return 2;
        }
        let term = self.term(word, mend);
        match self.lexicon.mend(word).filter(|_| mend && !term.known) {
            Some(meanings) => tokens.extend(meanings.iter().copied().map(Token::Word)),
            None => tokens.push(Token::Term(term)),
        }
        // "The pump's on" is no order, and "the pump's speed" no statement.
        if word.contains('\'')
            && self
                .lexicon
                .phrase(after)
                .is_some_and(|(_, meanings)| !meanings.contains(&Aspect))
        {
            tokens.push(Token::Word(Is));
        }
        1
    }

    /// Looks `word` up among the devices' words. With `mend`, a typo of one counts too.
    pub(super) fn term(&self, word: &str, mend: bool) -> Term {
        let is_known = |key: &String| !self.having(key).is_empty();
        let key = self.lexicon.key(word);
        let activity = || Some(self.lexicon.key(self.lexicon.strip("activity", word)?));
        let found = Some(key.clone())
            .filter(is_known)
            .or_else(|| activity().filter(is_known));
        let found = found
            .map(|key| (key, Typo::None))
            .or_else(|| mend.then(|| self.mend(word))?);
        let known = found.is_some();
        let (key, typo) = found.unwrap_or((key, Typo::None));
        Term {
            text: word.into(),
            key,
            known,
            typo,
            preposition: None,
        }
    }

    /// How many words the longest whole name that `words` begin with has. It may have "of" or "of the" inside it.
    pub(super) fn name_length(&self, words: &[String]) -> usize {
        let (mut joined, mut longest) = (String::new(), 0);
        let mut follows_of = false;
        for (index, word) in words.iter().take(LONGEST_NAME).enumerate() {
            let is_of = index > 0 && self.lexicon.means(word, Of);
            if std::mem::replace(&mut follows_of, is_of) && self.lexicon.means(word, The) || is_of {
                continue;
            }
            let key = self.lexicon.key(word);
            if self.having(&key).is_empty() {
                break;
            }
            joined += &key;
            if !self.called(&joined, false).is_empty() {
                longest = index + 1;
            }
            joined.push(' ');
        }
        longest
    }

    /// "pin 13", "pin A0", "GPIO17", "uno:13": how many words it has, and the pin.
    fn raw_pin(&self, words: &[String]) -> Option<(usize, String)> {
        let opening = self
            .lexicon
            .phrase(words)
            .filter(|(_, meanings)| *meanings == [Pin])
            .map_or(0, |(length, _)| length);
        let is_pin = |word: &str| {
            has_digit(word) && word.chars().all(|letter| letter.is_ascii_alphanumeric())
        };
        match words.get(opening..)? {
            [board, colon, pin, ..]
                if colon == ":"
                    && is_pin(pin)
                    && (opening > 0 || !self.term(board, false).known) =>
            {
                Some((opening + 3, format!("{board}:{}", pin.to_uppercase())))
            }
            [pin, ..] if is_pin(pin) => {
                let letters = pin.trim_end_matches(|letter: char| letter.is_ascii_digit());
                let is_marked = self.lexicon.means(letters, Pin)
                    || matches!(letters, "a" | "d") && !self.term(pin, false).known;
                let pin = pin.strip_prefix("pin").unwrap_or(pin);
                (opening > 0 || is_marked).then(|| (opening + 1, pin.to_uppercase()))
            }
            _ => None,
        }
    }
}
