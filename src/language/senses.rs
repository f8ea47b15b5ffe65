//! Words whose sense depends on their neighbours: the "lock" of "lock the door", and that of "the door lock".

use super::lexicon::INSERTED;
use super::lexicon::Meaning::{self, *};
use super::tokens::Token;
use super::vocabulary::{DESCRIBED, Vocabulary};
use super::words::has_digit;

impl Vocabulary {
    /// Whether a word that has a meaning is here a part of what some device is called.
    pub(super) fn is_used_as_name(
        &self,
        word: &str,
        meaning: Meaning,
        before: &[Token],
        after: &[String],
    ) -> bool {
        let key = self.lexicon.key(word);
        let owners = self.having(&key);
        if word.starts_with(INSERTED)
            || matches!(
                meaning,
                On | Off | The | Not | And | For | From | To | At | Of | In | Is | Percent
            )
        {
            return false;
        }
        let shares = |other: &str| {
            owners
                .iter()
                .any(|(device, _)| self.roles(other, *device) != 0)
        };
        let next = self.lexicon.first_meaning(after);
        let last = before.last();
        let follows_name = last
            .and_then(Token::term)
            .is_some_and(|term| shares(&term.key));
        let leads_name = next.is_none()
            && after
                .first()
                .is_some_and(|next| shares(&self.lexicon.key(next)));
        let follows_article = last.is_some_and(|last| last.is(&[The]));
        // Even if no device has it: "the blast gate" is not just any gate.
        let leads_noun = next.is_none()
            && after
                .first()
                .is_some_and(|next| self.term(next, false).known);
        let is_modifier = self.lexicon.is_listed("modifier", word);
        if follows_article && (leads_noun && !matches!(meaning, Number(_) | Later) || is_modifier)
            || leads_noun && is_modifier
        {
            return true;
        }
        if owners.is_empty() {
            return false;
        }
        let is_whole = !self.called(&key, false).is_empty();
        let in_a_name = owners.iter().any(|(_, roles)| *roles != DESCRIBED);
        match meaning {
            Number(_) if matches!(next, Some(Percent | Unit(_) | Number(_))) => false,
            // "Valves 1 and 2".
            Number(_) if last.is_some_and(|last| last.is(&[And]) || *last == Token::Comma) => {
                in_a_name
                    && before
                        .iter()
                        .rev()
                        .nth(1)
                        .and_then(Token::term)
                        .is_some_and(|term| has_digit(&term.key))
            }
            Number(_) => in_a_name && (follows_name || leads_name && follows_article),
            Unit(_) | Fraction(_) => follows_article && next != Some(Of),
            A => {
                in_a_name
                    && follows_name
                    && !matches!(next, Some(Unit(_) | Fraction(_) | Number(_)))
            }
            Aspect => {
                in_a_name
                    && (follows_name
                        || leads_name
                        || next != Some(Of) && (follows_article || last.is_none() && is_whole))
            }
            Verb | Move | Start | Stop | Open | Close | Lock | Press | Show | Remember | Keep
            | Pause => {
                let stands_alone =
                    is_whole && !matches!(next, Some(The | It | Them | All)) && !leads_name;
                follows_article
                    || in_a_name
                        && (stands_alone || follows_name && matches!(meaning, Verb | Lock | Press))
            }
            // A cover's outputs are often called so, and "turn the fan up" is not about them.
            Up | Down if is_whole && !follows_article && !leads_name => {
                let is_alone = before
                    .iter()
                    .all(|it| it.term().is_none() && !it.is(&[It, Them, Light, Vague]));
                is_alone
                    && (matches!(next, Some(On | Off | For | Is | State))
                        || last.is_some_and(|it| it.is(&[On, Off, Is, Show, Start, Stop])))
            }
            Later | Hearsay | Undo | Past => {
                in_a_name && (follows_article && leads_name || is_whole)
            }
            _ => {
                follows_article && !matches!(meaning, Maximum | Minimum)
                    || in_a_name && (leads_name || is_whole)
                    || meaning == State && follows_name && in_a_name
            }
        }
    }

    /// The meaning that a single word takes from where it stands.
    pub(super) fn in_place(
        &self,
        word: &str,
        length: usize,
        before: &[Token],
        after: &[String],
    ) -> Option<&[Meaning]> {
        let next = self.lexicon.first_meaning(after);
        let ends = matches!(next, Some(Polite | Thanks | And))
            || after
                .first()
                .is_none_or(|next| !next.contains(char::is_alphanumeric));
        let is_counted = before
            .last()
            .is_some_and(|last| last.is_quantity() || last.is(&[A]));
        // "The left one".
        let phrase = before.iter().rev().position(|token| token.term().is_none());
        let is_pronoun = self.lexicon.key(word) == "1"
            && word != "1"
            && !matches!(next, Some(Percent | Unit(_) | Number(_) | Fraction(_)))
            && phrase
                .and_then(|length| before.iter().rev().nth(length))
                .is_some_and(|opening| opening.is(&[The]));
        let places = [
            (
                "opening",
                before
                    .iter()
                    .all(|token| token.is(&[Filler]) || *token == Token::Comma)
                    && after
                        .iter()
                        .find(|next| *next != word)
                        .is_some_and(|next| next == ","),
            ),
            (
                "medial",
                before
                    .iter()
                    .any(|token| token.term().is_some_and(|term| term.known))
                    && after
                        .iter()
                        .any(|word| word.contains(char::is_alphanumeric)),
            ),
            ("final", ends),
            (
                "counting",
                matches!(next, Some(Number(_) | Fraction(_) | A | Vague))
                    || after.first().is_some_and(|next| has_digit(next)),
            ),
            ("lone", !is_counted),
        ];
        let special = places
            .into_iter()
            .filter(|(_, applies)| *applies)
            .find_map(|(place, _)| self.lexicon.meaning_when(place, word));
        if is_pronoun {
            Some(&[Filler][..])
        } else {
            special
        }
        .filter(|_| length == 1)
    }
}
