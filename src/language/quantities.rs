//! Joining number words to each other and to their units: "seventy five percent", "an hour and a half".

use std::time::Duration;

use super::lexicon::Meaning::{
    A, Across, And, By, Filler, Fraction, From, In, Later, Number, Of, Percent, To, Unit,
};
use super::tokens::Token::{self, Percentage, Span, Word};
use crate::base::duration;

/// Joins each run of tokens that makes one quantity, and drops the filler words.
pub fn join(tokens: Vec<Token>) -> Vec<Token> {
    // Numbers first, or "a minute and twenty five seconds" would stop at the twenty.
    let tokens = reduce(tokens, numbers);
    let tokens = reduce(tokens, units);
    let tokens = reduce(tokens, sums);
    let mut tokens = reduce(tokens, origins);
    // Any other "from" gives a place, and the "over" of "over 30" and the "by" of "by an hour" are no different.
    let mut next = None;
    for token in tokens.iter_mut().rev() {
        let is_a_place = match (&*token, next) {
            (Word(Across), Some(&Span(_))) => false,
            (Word(By), Some(&Span(_)) | None) => true,
            (word, _) => word.is(&[From, Across]),
        };
        if is_a_place {
            *token = Word(In);
        }
        next = Some(&*token);
    }
    tokens
}

/// Looks at the end of some tokens. If the last few make one token, it gives their count and that token.
type Reduction = fn(&[Token]) -> Option<(usize, Token)>;

/// Applies `rule` after each token, for as long as it joins something.
fn reduce(tokens: Vec<Token>, rule: Reduction) -> Vec<Token> {
    let mut joined: Vec<Token> = Vec::new();
    for token in tokens.into_iter().filter(|token| !token.is(&[Filler])) {
        joined.push(token);
        while let Some((length, token)) = rule(&joined) {
            joined.truncate(joined.len() - length);
            joined.push(token);
        }
    }
    joined
}

/// Joins number words: "seventy five", "two and a half".
fn numbers(tokens: &[Token]) -> Option<(usize, Token)> {
    let adds = |large: f64, small: f64| {
        let round = |step: f64| large % step == 0.0 && (1.0..step).contains(&small);
        large >= 20.0 && round(10.0) || large >= 100.0 && round(100.0)
    };
    let (length, meaning) = match tokens {
        [.., Word(A), Word(Number(100.0))] => (2, Number(100.0)),
        [.., Word(Number(count)), Word(Number(100.0))] if *count < 10.0 => {
            (2, Number(count * 100.0))
        }
        [.., Word(Number(large)), Word(Number(small))] if adds(*large, *small) => {
            (2, Number(large + small))
        }
        [.., Word(Number(large)), Word(And), Word(Number(small))]
            if *large >= 100.0 && adds(*large, *small) =>
        {
            (3, Number(large + small))
        }
        [.., Word(A), Word(Fraction(part))] => (2, Fraction(*part)),
        [.., Word(Number(count)), Word(Fraction(part))] if *part < 0.5 && count * part < 1.0 => {
            (2, Fraction(count * part))
        }
        [.., Word(Number(whole)), Word(And), Word(Fraction(part))] => (3, Number(whole + part)),
        _ => return None,
    };
    Some((length, Word(meaning)))
}

/// A duration as a token. One that no timer can hold must not get lost, so it becomes a word that stops the order.
fn span(seconds: f64) -> Token {
    duration::from_seconds(seconds).map_or(Word(Later), Span)
}

/// Joins a number to its unit: "75 percent", "half an hour".
fn units(tokens: &[Token]) -> Option<(usize, Token)> {
    Some(match tokens {
        [.., Word(Number(number)), Word(Percent)] => (2, Percentage(*number)),
        [
            ..,
            Word(Fraction(part)),
            Word(Of),
            Word(A),
            Word(Unit(size)),
        ] => (4, span(part * size)),
        [.., Word(Fraction(part)), Word(A), Word(Unit(size))] => (3, span(part * size)),
        [.., Word(Number(count) | Fraction(count)), Word(Unit(size))] => (2, span(count * size)),
        [.., Word(A), Word(Unit(size))] => (2, span(*size)),
        _ => return None,
    })
}

/// Drops where a level starts: "from 80 to 70" is "to 70". "From 6 to 7" is kept, as it may be hours of the day.
fn origins(tokens: &[Token]) -> Option<(usize, Token)> {
    matches!(
        tokens,
        [
            ..,
            Word(From),
            Percentage(_) | Word(Number(25.0..=100.0)),
            Word(To)
        ]
    )
    .then_some((3, Word(To)))
}

/// Joins durations: "a minute and twenty seconds".
fn sums(tokens: &[Token]) -> Option<(usize, Token)> {
    let sum = |long: &Duration, short: &Duration| span((*long + *short).as_secs_f64());
    Some(match tokens {
        [.., Span(long), Span(short)] if long > short => (2, sum(long, short)),
        [.., Span(long), Word(And), Span(short)] if long > short => (3, sum(long, short)),
        [.., Span(long), Word(And), Word(Fraction(part))] => {
            let unit = [86_400, 3600, 60]
                .into_iter()
                .find(|unit| long.as_secs() % unit == 0)
                .unwrap_or(1);
            (3, span(long.as_secs_f64() + part * unit as f64))
        }
        _ => return None,
    })
}
