//! Cutting a message into clauses, and telling what sort each one is.

use super::lexicon::Meaning::{self, *};
use super::order::ParsedOrder;
use super::tokens::{Token, has};
use super::vocabulary::Vocabulary;

/// A part of a message, between commas, full stops and words like "and".
pub struct Clause {
    /// The word that joins it to the one before; none after a comma or a full stop.
    pub joint: Option<Meaning>,
    /// Its tokens, without greetings and words like "please".
    pub tokens: Vec<Token>,
    /// Its sentence ends in a question mark, and is no polite request.
    pub asked: bool,
    /// Its duration was set off by a comma, and so may be meant for the other orders too.
    pub shares_hold: bool,
}

/// What a clause does in its message.
pub enum ClauseKind {
    Order(ParsedOrder),
    /// Devices to be left as they are: "but not the pump", "leave the fan on".
    Exception(ParsedOrder),
    /// A question about a state.
    Query,
    /// A statement or a reason, which leaves an order beside it as it is.
    Remark,
    /// Anything else. It may change what an order beside it means.
    Unclear,
}

/// Cuts `tokens` into clauses.
pub fn clauses(tokens: &[Token]) -> Vec<Clause> {
    let mut clauses: Vec<Clause> = Vec::new();
    for sentence in tokens.split_inclusive(|token| matches!(token, Token::End { .. })) {
        let asked =
            sentence.last() == Some(&Token::End { question: true }) && !has(sentence, &[Polite]);
        let words: Vec<&Token> = sentence
            .iter()
            .filter(|token| !token.is(&[Hello, Thanks, Claim]))
            .collect();
        let mut open = Clause {
            joint: None,
            tokens: Vec::new(),
            asked,
            shares_hold: false,
        };
        for (place, token) in words.iter().copied().enumerate() {
            let (joint, is_kept) = match token {
                Token::Comma | Token::End { .. } => (None, false),
                Token::Word(joint @ (And | Then | But | Except | So | Because)) => {
                    (Some(*joint), false)
                }
                _ => match unmarked_joint(&open.tokens, words.get(place..).unwrap_or_default()) {
                    Some(joint) => (joint, joint.is_none()),
                    None if token.is(&[Polite]) => continue,
                    None => {
                        open.tokens.push(token.clone());
                        continue;
                    }
                },
            };
            let joint = joint.or(open.joint.filter(|_| open.tokens.is_empty()));
            let tokens = (is_kept && !token.is(&[Polite]))
                .then(|| token.clone())
                .into_iter()
                .collect();
            close(open, &mut clauses);
            open = Clause {
                joint,
                tokens,
                asked,
                shares_hold: false,
            };
        }
        close(open, &mut clauses);
    }
    clauses
}

/// Finds where people start a new clause with no comma: "fan on it's hot", "the fan not the pump", "fan on to cool the
/// shed". If one starts at `rest`, this gives its [`Clause::joint`].
fn unmarked_joint(before: &[Token], rest: &[&Token]) -> Option<Option<Meaning>> {
    let is_whole_statement = has(before, &[Is])
        && matches!(
            before,
            [
                Token::Word(Subject | The) | Token::Term(_),
                ..,
                Token::Term(_) | Token::Word(Here | Low | Maximum)
            ]
        );
    // "Make coffee" has no word like "on".
    let is_asked_for =
        matches!(before, [Token::Word(Verb | Want), .., Token::Term(last)] if last.known);
    let is_whole_order = (is_asked_for
        || has(
            before,
            &[On, Off, Up, Down, Start, Stop, Open, Close, Lock, Unlock],
        ))
        && before.iter().any(|token| token.term().is_some())
        && !has(before, &[Ask, Show, Is, Subject, Question]);
    let ends_an_order = before
        .last()
        .is_some_and(|last| last.term().is_some() || last.is(&[On, Off, Up, Down]));
    match rest {
        // "It's dark in here turn on the light."
        [
            Token::Word(Verb | Start | Stop | Open | Close | Polite),
            Token::Word(_) | Token::Term(_),
            ..,
        ] if is_whole_statement => Some(None),
        // "I need the floor cleaned can you start the vacuum."
        [Token::Word(Polite), Token::Word(Verb | Start | Stop), ..]
            if matches!(before, [Token::Word(Want), .., Token::Term(_)]) =>
        {
            Some(None)
        }
        _ if !is_whole_order => None,
        [Token::Word(Subject), Token::Word(Is | Not), ..] => Some(None),
        // "Turn off the fan turn on the heater."
        [
            Token::Word(Verb),
            Token::Word(On | Off),
            Token::Word(The) | Token::Term(_),
            ..,
        ]
        | [Token::Word(Start | Stop), Token::Word(The), ..]
            if has(before, &[On, Off, Start, Stop])
                && before
                    .first()
                    .is_some_and(|first| first.is(&[Verb, Start, Stop]))
                && ends_an_order =>
        {
            Some(None)
        }
        // "Start the vacuum the floor is dirty."
        [Token::Word(The), Token::Term(_), Token::Word(Is), _, ..]
            if before.last().is_some_and(|last| last.term().is_some()) =>
        {
            Some(None)
        }
        // "Lights off I want to sleep."
        [Token::Word(Polite), Token::Term(verb), ..] if !verb.known && ends_an_order => {
            Some(Some(Because))
        }
        // "Heater off fan on."
        [Token::Term(_), ..]
            if before.last().is_some_and(|last| last.is(&[On, Off]))
                && rest
                    .iter()
                    .find(|token| token.term().is_none())
                    .is_some_and(|next| next.is(&[On, Off])) =>
        {
            Some(None)
        }
        [Token::Word(Not), Token::Word(The), ..] => Some(Some(Except)),
        [
            Token::Word(To),
            Token::Term(_) | Token::Word(Keep | Show),
            Token::Word(The | It | Them | Up | Down | In) | Token::Term(_),
            ..,
        ] if !rest.iter().any(|token| token.is_quantity()) => Some(Some(Because)),
        _ => None,
    }
}

/// "Feeding time", "all done": a few words ahead of an order, which set no time or place for it.
pub fn is_exclamation(tokens: &[Token]) -> bool {
    let opens_well = tokens
        .first()
        .is_some_and(|first| first.term().is_some() || first.is(&[The, All, State]));
    opens_well
        && (2..=4).contains(&tokens.len())
        && !has(tokens, &[Not, It, Past])
        && !tokens.iter().any(Token::is_quantity)
}

/// Adds a finished clause to `clauses`. If it or the one before holds only details, the two become one.
fn close(mut clause: Clause, clauses: &mut Vec<Clause>) {
    // "Heater and fan on, both for five minutes."
    let is_each = |token: &Token| token.is(&[All, Them, Every]);
    let rest: Vec<&Token> = clause
        .tokens
        .iter()
        .filter(|token| !is_each(token))
        .collect();
    if !clauses.is_empty()
        && rest.len() < clause.tokens.len()
        && matches!(rest.as_slice(), [Token::Word(For), Token::Span(_)])
    {
        clause.tokens.retain(|token| !is_each(token));
        clause.joint = clause.joint.filter(|joint| *joint != And);
    }
    // "Just a second, heater off" and "heater off, one minute" ask for patience.
    let is_a_pause = matches!(clause.tokens.as_slice(), [Token::Span(span)] if matches!(span.as_secs(), 1 | 2 | 60))
        || clauses
            .last()
            .is_some_and(|last| matches!(last.tokens.as_slice(), [Token::Span(_)]));
    // "Pump on, for ten seconds" is one clause.
    let is_detail = |token: &Token| {
        token.is_quantity()
            || token.is(&[
                For, To, At, By, Across, Aspect, Light, Maximum, Minimum, Fully,
            ])
    };
    let is_known = |name: &Token| name.term().is_some_and(|term| term.known);
    let is_place = |tokens: &[Token]| match tokens {
        [Token::Word(In), Token::Word(The), names @ ..] => names.iter().all(is_known),
        _ => false,
    };
    let only_details =
        |clause: &Clause| clause.tokens.iter().all(is_detail) || is_place(&clause.tokens);
    match clauses.last_mut() {
        _ if clause.tokens.is_empty() && clause.joint != Some(Except) => {}
        Some(last)
            if matches!(clause.joint, None | Some(But))
                && !last.tokens.is_empty()
                && !is_a_pause
                && (only_details(&clause) || only_details(last)) =>
        {
            last.asked |= clause.asked;
            let is_timed =
                |part: &Clause| only_details(part) && part.tokens.iter().any(Token::is_span);
            last.shares_hold |= is_timed(last) || is_timed(&clause);
            // The verb has to stay in front.
            let place = if only_details(last) && !only_details(&clause) {
                0
            } else {
                last.tokens.len()
            };
            last.tokens.splice(place..place, clause.tokens);
        }
        _ => clauses.push(clause),
    }
}

impl Vocabulary {
    pub(super) fn classify(&self, clause: &Clause, is_first: bool) -> ClauseKind {
        let tokens = clause.tokens.as_slice();
        let spare = |tokens| {
            self.order(tokens)
                .map_or(ClauseKind::Unclear, ClauseKind::Exception)
        };
        match (clause.joint, tokens) {
            (Some(Because), _) => return ClauseKind::Remark,
            (Some(Except), _) => return spare(tokens),
            // "Just a second", "pump 2 and a half hours", "fan plus 20%".
            (_, [Token::Span(_)])
            | (Some(And), [Token::Percentage(_) | Token::Word(Number(_) | Fraction(_))]) => {
                return ClauseKind::Unclear;
            }
            (_, [Token::Word(Not), rest @ ..]) if !has(rest, &[Is]) => return spare(rest),
            _ => {}
        }
        match self.order(tokens) {
            Some(order)
                if order.opener == Some(Keep) && order.hold.is_none() && !order.has_number() =>
            {
                ClauseKind::Exception(order)
            }
            // "Pump on?" asks whether it is.
            Some(order) if clause.asked && order.opener.is_none() => ClauseKind::Query,
            Some(order) if !self.is_feeling(tokens) => ClauseKind::Order(order),
            _ if !clause.asked && self.is_feeling(tokens) => ClauseKind::Remark,
            _ if tokens
                .first()
                .is_some_and(|first| first.is(&[Ask, Show, Is]))
                || clause.asked =>
            {
                ClauseKind::Query
            }
            _ if has(tokens, &[State])
                && tokens.iter().all(|token| {
                    token.term().is_some_and(|term| term.known)
                        || token.is(&[State, The, Of, Aspect, Everything])
                }) =>
            {
                ClauseKind::Query
            }
            _ if self.is_statement(tokens) || clause.joint == Some(So) => ClauseKind::Remark,
            _ if is_first && is_exclamation(tokens) => ClauseKind::Remark,
            _ => ClauseKind::Unclear,
        }
    }

    /// Whether `token` is a word like "hot" or "dark".
    pub(super) fn is_felt(&self, token: &Token) -> bool {
        token
            .term()
            .is_some_and(|term| self.lexicon.is_listed("feeling", &term.text))
    }

    fn is_feeling(&self, tokens: &[Token]) -> bool {
        tokens
            .iter()
            .all(|token| self.is_felt(token) || token.is(&[Here, Vague, Is, So]))
    }

    /// A subject and something said of it. "In an emergency" and "the one in the shed" are not.
    fn is_statement(&self, tokens: &[Token]) -> bool {
        let opens_well = tokens.first().is_some_and(|first| {
            first.term().is_some() || first.is(&[Subject, The, It, Them, Everything, Not])
        });
        // "What I would never do is, ..." goes on in the next clause.
        let dangles = tokens
            .last()
            .is_some_and(|last| last.is(&[Is, Not, Subject, To]));
        opens_well && !dangles && has(tokens, &[Subject, Is]) || self.is_feeling(tokens)
    }
}
