//! Words that state a limit. "Cap the fan at 60%" gives a device and a level, and asks for neither now.

use super::clause::clauses;
use super::lexicon::Meaning::*;
use super::sentence::{LONGEST, Sentence};
use super::tokens::{Token, has};
use super::words::has_digit;
use super::{Intent, Understanding};
use crate::base::text::truncate;

impl Sentence<'_> {
    /// Whether the message sets a bound on an output. `reading` is what the grammar has made of it otherwise.
    pub(super) fn limits_an_output(&self, reading: &Understanding) -> bool {
        let starts = |intent: &Intent| match intent {
            Intent::Set { value, .. } => value != "off" && value != "0",
            Intent::WritePin { value, .. } => !matches!(*value, "off" | "low"),
            Intent::Get(_) | Intent::ReadPin(_) => false,
        };
        match reading {
            // "Pump off, the tank is at its limit" still stops the pump.
            Understanding::Do { intents, .. } => {
                intents.iter().any(starts) && self.states_a_limit()
            }
            Understanding::Ask { .. } => !has(&self.tokens, &[Off, Stop]) && self.states_a_limit(),
            Understanding::Talk | Understanding::Later | Understanding::Cannot(_) => {
                self.states_a_limit() && self.is_only_about_outputs()
            }
            _ => false,
        }
    }

    /// Whether the message is about outputs and nothing else. "Keep the air under 25" asks for a rule, and a longer
    /// message may ask for more, so those are left to a model.
    fn is_only_about_outputs(&self) -> bool {
        let devices = self.about(&|_| true);
        let unknown = self
            .tokens
            .iter()
            .filter(|it| it.term().is_some_and(|term| !term.known) && !self.is_a_bound(it))
            .count();
        let has_subject = !devices.is_empty() || unknown == 0 && has(&self.tokens, &[It, Them]);
        has_subject
            && devices.iter().all(|device| device.kind.is_output())
            && unknown <= 1
            && !self.is_question()
            && !has(&self.tokens, &[Later, Every, Hearsay, Past])
    }

    /// Whether `token` is a word like "under".
    fn is_a_bound(&self, token: &Token) -> bool {
        token
            .term()
            .is_some_and(|term| self.vocabulary.lexicon.is_listed("bound", &term.text))
    }

    /// Whether the words state a limit on anything, be it an output or not.
    pub(super) fn states_a_limit(&self) -> bool {
        let (lexicon, tokens) = (&self.vocabulary.lexicon, self.tokens.as_slice());
        if !tokens.iter().any(Token::is_quantity) {
            return self.opens_with(&[Limit]);
        }
        let mut words = self.vocabulary.words(truncate(self.text, LONGEST));
        words.retain(|word| !lexicon.means(word, Filler) && !lexicon.means(word, A));
        let is_number = |word: &String| {
            let meaning = lexicon.first_meaning(std::slice::from_ref(word));
            has_digit(word) || matches!(meaning, Some(Number(_) | Fraction(_) | Unit(_)))
        };
        let compares = words
            .iter()
            .zip(words.iter().skip(1))
            .any(|(word, next)| lexicon.is_listed("bound", word) && is_number(next));
        let names_an_extreme = self.has_listed("extreme");
        // In "the max fan speed" it has been taken for part of a name.
        let is_extreme = |token: &Token| {
            token.is(&[Maximum, Minimum])
                || token
                    .term()
                    .is_some_and(|it| !it.known && lexicon.is_listed("extreme", &it.text))
        };
        let in_clause = |tokens: &[Token]| {
            let mut rests = (0..tokens.len()).filter_map(|place| tokens.get(place..));
            let bounds = |rest: &[Token]| match rest {
                // "For up to five minutes".
                [Token::Word(Up), Token::Word(To), Token::Span(_), ..] => true,
                // "Let the fan go up to 60".
                [Token::Word(Up), Token::Word(To), ..] => self.has_listed("allowing"),
                // "Keep the fan to 60".
                [Token::Word(To), next, ..] => next.is_quantity() && has(tokens, &[Keep]),
                // "Pump max 5 minutes", but not "fan on max for 5 minutes".
                [Token::Word(Maximum | Minimum), Token::Span(_), ..]
                | [
                    Token::Word(Maximum | Minimum),
                    Token::Word(To | Of | At | Is),
                    Token::Span(_),
                    ..,
                ]
                | [Token::Span(_), Token::Word(Maximum | Minimum), ..] => names_an_extreme,
                _ => false,
            };
            let has_level = tokens.iter().any(|token| {
                matches!(
                    token,
                    Token::Percentage(_) | Token::Word(Number(_) | Fraction(_))
                )
            });
            // "It's under 5 degrees" is a reason. "Keep it under 50" and "fan on but under 50" are limits.
            let is_a_reason = has(tokens, &[Is]) && !has(tokens, &[Keep, Want, Not, Question]);
            let has_comparison = tokens.windows(2).any(|pair| {
                matches!(pair, [first, next] if (first.is(&[In]) || self.is_a_bound(first)) && next.is_quantity())
                    // "For over an hour" compares, and "to 20% over an hour" is a ramp.
                    || pair == [Token::Word(For), Token::Word(Across)]
            });
            // "Start the fan above 30" gives a condition, and "run it for under a minute" a limit.
            let is_a_condition = self.starts_as_an_order() && !has(tokens, &[Keep, Want, Not, For]);
            rests.any(bounds)
                || names_an_extreme && has_level && tokens.iter().any(is_extreme)
                || compares && has_comparison && !is_a_reason && !is_a_condition
        };
        has(tokens, &[Limit])
            || clauses(tokens)
                .iter()
                .any(|clause| in_clause(&clause.tokens))
    }
}
