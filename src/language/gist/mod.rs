//! Untidy orders, in which some word has no place in the grammar: "could you fix me some coffee", "lights turn off".
//!
//! A small learned model says what is asked for. All else is decided by code: the devices are found by the person's
//! words as for any order, the numbers are the person's, and the model is not asked about negation, questions, the past
//! or other times.

mod model;
mod nouns;

use super::clause::{Clause, ClauseKind, clauses};
use super::lexicon::Meaning::{self, *};
use super::order::{ParsedOrder, is_for_later};
use super::remarks::BARRING;
use super::resolver::Resolver;
use super::sentence::Sentence;
use super::tokens::{Term, Token, has};
use super::vocabulary::{AKIN, HEAD, PURPOSE};
use super::words::{has_digit, split};
use super::{Intent, Trust, Understanding};
use crate::devices::{Device, Nature};
use model::Action;
use nouns::Nouns;

/// The probability from which the model's action is carried out.
pub const SURE: f32 = 0.6;
/// That from which it is carried out if a local language model chooses the same.
pub const LIKELY: f32 = 0.5;
/// No order is longer, and the model has seen hardly any sentence that is.
const MOST_TOKENS: usize = 28;

impl<'a> Sentence<'a> {
    /// Reads the message by its gist, if the model is at least `least` sure of it. Nothing leans on the conversation.
    pub(super) fn read_gist(
        &self,
        answers: &[Sentence<'a>],
        least: f32,
    ) -> Option<Understanding<'a>> {
        if !self.may_be_an_untidy_order() {
            return None;
        }
        let mut clauses = self.classified(clauses(&self.tokens));
        let is_aside = |kind: &ClauseKind| matches!(kind, ClauseKind::Remark);
        let is_all_aside = clauses.iter().all(|(_, kind)| is_aside(kind));
        let is_order = |(_, kind): &(Clause, ClauseKind)| is_all_aside || !is_aside(kind);
        let parts: Vec<&Clause> = clauses
            .iter()
            .filter(|it| is_order(it))
            .map(|it| &it.0)
            .collect();
        let nouns = self.nouns(&parts)?;
        let action = self.action(&nouns, least)?;
        let tokens: Vec<Token> = parts.iter().flat_map(|it| it.tokens.clone()).collect();
        let order = self.gist_order(&tokens, nouns, action)?;

        // The order takes the place of its clauses, so that the remarks beside it are weighed as ever.
        let place = clauses.iter().position(is_order)?;
        let (clause, _) = clauses.remove(place);
        clauses.retain(|it| !is_order(it));
        clauses.insert(place, (clause, ClauseKind::Order(order)));
        self.share_places(&mut clauses);
        let mut resolver = Resolver::new(self, &[], answers);
        resolver.lower(Trust::Inferred);
        let reading = resolver.read(&clauses).unwrap_or_else(|halt| halt);
        match reading {
            _ if !resolver.answers.is_empty() => None,
            Understanding::Do { intents, trust } => Some(Understanding::Do {
                trust: trust.max(self.trust_in_guess(&intents)),
                intents,
            }),
            Understanding::Ask { .. } => Some(reading),
            _ => None,
        }
    }

    /// How far a guess at `intents` can be relied on. To open or unlock anything needs a yes.
    pub(super) fn trust_in_guess(&self, intents: &[Intent]) -> Trust {
        let opens_a_valve = |intent: &Intent| {
            matches!(intent, Intent::Set { device, value, .. }
                if self.vocabulary.nature(device) == Nature::Valve && value != "off")
        };
        let opens = |intent: &Intent| self.vocabulary.gives_access(intent) || opens_a_valve(intent);
        if intents.iter().any(opens) {
            Trust::Doubtful
        } else {
            Trust::Inferred
        }
    }

    fn may_be_an_untidy_order(&self) -> bool {
        let tokens = self.tokens.as_slice();
        let wishes = |place| has(tokens.get(..place).unwrap_or_default(), &[Want]);
        let is_barred = |(place, token): (usize, &Token)| match token {
            // "I want the light turned off" is not the past.
            Token::Word(Past) => {
                let is_participle = tokens.get(place + 1).is_some_and(|next| next.is(&[Claim]));
                !is_participle || !wishes(place) && !self.has_listed("passive")
            }
            // "Check whether it is on" asks, and "get me a coffee" does not.
            Token::Word(Show) => !tokens.get(place + 1).is_some_and(|next| next.is(&[Want])),
            Token::Term(term) => !term.known && self.vocabulary.is_among("colour", term),
            _ => {
                token.is(&BARRING)
                    || token.is(&[
                        Idiom, Keep, Pause, Remember, Except, But, Then, Everything, Ask,
                    ])
            }
        };
        // "Can I get a coffee" asks for no state.
        let is_question = self.is_question() && !has(tokens, &[Want]) && !self.opens_a_request();
        self.vocabulary.lexicon.list("learned").next().is_some()
            && tokens.len() <= MOST_TOKENS
            && !self.is_cut
            && !is_question
            && !is_for_later(tokens)
            && !tokens.iter().enumerate().any(is_barred)
            && !self.states_a_limit()
            && !self.is_twice_less()
            && !self.has_listed("errand")
    }

    /// Whether it begins like "have the pump run" or "can the light be dimmed", and so only looks like a question.
    fn opens_a_request(&self) -> bool {
        let vocabulary = self.vocabulary;
        let words = split(self.text);
        let mut opening = words.iter().take_while(|word| {
            !vocabulary.term(word, false).known && !vocabulary.lexicon.means(word, The)
        });
        opening.any(|word| vocabulary.lexicon.is_listed("requesting", word))
            && !has(&self.tokens, &[Subject])
            && (has(&self.tokens, &[Polite]) || !words.iter().any(|word| word == "?"))
    }

    /// What the model makes of the message with its device masked.
    fn action(&self, nouns: &Nouns, least: f32) -> Option<Action> {
        let (vocabulary, words) = (self.vocabulary, split(self.text));
        let mut masked: Vec<&str> = Vec::new();
        for word in words
            .iter()
            .filter(|it| it.contains(char::is_alphanumeric) || *it == "%")
        {
            let meaning = vocabulary.lexicon.first_meaning(std::slice::from_ref(word));
            let named = nouns.target.terms.iter().find(|term| term.text == *word);
            // "Vacuum" is a verb in "please vacuum".
            let is_a_job = |term: &Term| {
                let follows = |meaning| {
                    masked
                        .last()
                        .is_some_and(|last| vocabulary.lexicon.means(last, meaning))
                };
                let is_a_noun =
                    vocabulary.does(term, HEAD | AKIN) || nouns.sort == model::Sort::Product;
                vocabulary.does(term, PURPOSE)
                    && (!is_a_noun
                        || Some(word) == words.last() && (follows(Polite) || follows(To)))
            };
            let word = match meaning {
                _ if named.is_some_and(is_a_job) => model::JOB,
                _ if named.is_some() => model::DEVICE,
                Some(Number(_)) => model::NUMBER,
                _ if has_digit(word) => model::NUMBER,
                _ => word,
            };
            if masked.last() != Some(&word) {
                masked.push(word);
            }
        }
        let (action, probability) = model::likeliest(&masked, nouns.sort);
        (probability >= least).then_some(action)
    }

    /// The order for `action`. `None` if a word of `tokens` says otherwise, or a number finds no place.
    fn gist_order(&self, tokens: &[Token], nouns: Nouns, action: Action) -> Option<ParsedOrder> {
        let says = |meanings: &[Meaning]| has(tokens, meanings);
        // The "on" of "the light on the porch" is no state.
        let says_on = tokens.iter().enumerate().any(|(place, token)| {
            // Nor is the stray one of "turn off on the pump".
            token.is(&[On])
                && !tokens.get(place + 1).is_some_and(|next| next.is(&[The]))
                && !matches!(
                    tokens.get(..place),
                    Some([Token::Word(Verb), Token::Word(Off)])
                )
        });
        let is_opposed = match action {
            Action::On => says(&[Off, Out, Stop, Close, Unlock, Enough, Down, Less]),
            Action::Off => says_on || says(&[Start, Open, Lock, Up, More]),
            Action::Up => says(&[Off, Stop, Close, Enough, Less, Down]),
            Action::Down => says(&[Off, Stop, Open]) || says(&[Up]) && !says(&[Less]),
            Action::Set => says(&[Off, Stop, Close, Enough]),
        };
        let mut order = ParsedOrder::numbers_of(tokens)?;
        // "On for a bit" is not for good.
        let is_vague = says(&[Vague, More, Less])
            && !matches!(action, Action::Up | Action::Down)
            && nouns.sort != model::Sort::Product;
        // "Ease off the fan" and "turn the lamp over" are no orders to switch.
        let has_state = says(&[
            On, Off, Out, Up, Down, More, Less, Start, Stop, Open, Close, Lock, Unlock, Power,
            Enough, State, Claim, Past,
        ]);
        let is_by_hand = says(&[Move]) && says(&[On, Off, Out])
            || tokens
                .last()
                .is_some_and(|last| last.is(&[In, To, At, For, Of]));
        // With no such word, an unknown one may say what sort of light is wanted.
        let is_unclear = !has_state
            && nouns.sort == model::Sort::Light
            && nouns.target.terms.iter().any(|it| {
                !it.known
                    && !self.vocabulary.is_among("place", it)
                    && !self.vocabulary.is_among("here", it)
            });
        if is_opposed || is_vague || is_by_hand || is_unclear || says(&[Toggle, Press, Low, Partly])
        {
            return None;
        }
        // Only a thing that opens or locks takes the very word. "Close the light" is off.
        let own_word = [Open, Close, Lock, Unlock]
            .into_iter()
            .find(|word| says(&[*word]));
        let own_word = own_word
            .filter(|word| nouns.opens || *word != Close && nouns.sort != model::Sort::Light);
        order.states = match action {
            Action::On => vec![own_word.unwrap_or(On)],
            Action::Off => vec![own_word.unwrap_or(Off)],
            Action::Up => vec![Up],
            Action::Down => vec![Down],
            Action::Set => order.amount.map(|_| Vec::new())?,
        };
        if matches!(action, Action::Up | Action::Down) {
            order
                .states
                .extend([Vague, Fully].into_iter().filter(|it| says(&[*it])));
        }
        // "It's dark in here" asks for the light, and only then for more of it.
        let is_off = |light: &Device| self.value_of(light).is_some_and(|it| it.level() == 0);
        if nouns.is_a_complaint && action != Action::Down {
            let mut lights = self
                .devices
                .outputs()
                .filter(|it| self.vocabulary.is_light(it));
            order.states = vec![if lights.all(is_off) { On } else { Up }];
        }
        // With no verb, a remark beside the order weighs more: "heater on since breakfast".
        order.opener = says(&[
            Verb, Move, Power, Start, Stop, Open, Close, Lock, Unlock, Want,
        ])
        .then_some(Verb);
        order.target = nouns.target;
        self.vocabulary.read_here(&mut order.target);
        Some(order)
    }
}
