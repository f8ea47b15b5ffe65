//! Which devices a message is about when it is no clear order. Reading a device is harmless, so this is generous.

use super::Trust;
use super::clause::Clause;
use super::lexicon::Meaning::*;
use super::order::TargetWords;
use super::sentence::Sentence;
use super::tokens::{Term, Token, has};
use super::vocabulary::{AKIN, HEAD, LONGEST_NAME, OWN, PURPOSE};
use super::words::Typo;
use crate::devices::Device;

/// A long text shares some word with anything, so only its opening counts.
const MOST_TERMS: usize = 40;

fn terms(tokens: &[Token]) -> Vec<Term> {
    tokens
        .iter()
        .filter_map(Token::term)
        .take(MOST_TERMS)
        .cloned()
        .collect()
}

impl<'a> Sentence<'a> {
    /// The devices that share any word with `tokens`, in the order of the config, each with a score.
    fn scores(&self, tokens: &[Token]) -> Vec<(usize, &'a Device)> {
        let mut scores = vec![0; self.devices.len()];
        for term in terms(tokens)
            .iter()
            .filter(|term| term.typo != Typo::Doubtful)
        {
            for (index, roles) in self.vocabulary.having(&term.key) {
                let weights = [(HEAD | AKIN, 4), (OWN, 3), (PURPOSE, 2)];
                let weight = weights
                    .iter()
                    .find(|(role, _)| roles & role != 0)
                    .map_or(1, |(_, weight)| *weight);
                if let Some(score) = scores.get_mut(*index) {
                    *score += weight;
                }
            }
        }
        scores
            .into_iter()
            .zip(self.devices.iter())
            .filter(|(score, _)| *score > 0)
            .collect()
    }

    /// Those of the `wanted` devices that share the most with `tokens`.
    fn best(&self, tokens: &[Token], wanted: &dyn Fn(&Device) -> bool) -> Vec<&'a Device> {
        let mut scores = self.scores(tokens);
        scores.retain(|(_, device)| wanted(device));
        let best = scores.iter().map(|(score, _)| *score).max().unwrap_or(0);
        scores
            .into_iter()
            .filter(|(score, _)| *score == best)
            .map(|(_, device)| device)
            .collect()
    }

    /// The devices that it names in full, each once.
    pub fn named(&self) -> Vec<&'a Device> {
        let mut indexes: Vec<usize> = Vec::new();
        for run in self
            .tokens
            .split(|token| {
                token
                    .term()
                    .is_none_or(|term| !term.known || term.typo != Typo::None)
            })
            .take(MOST_TERMS * 4)
        {
            let keys: Vec<String> = terms(run).into_iter().map(|term| term.key).collect();
            let mut rest = keys.as_slice();
            while !rest.is_empty() {
                let called = |length| {
                    Some((
                        length,
                        self.vocabulary
                            .called(&rest.get(..length)?.join(" "), false),
                    ))
                };
                let longest = (1..=LONGEST_NAME)
                    .rev()
                    .filter_map(called)
                    .find(|(_, found)| !found.is_empty());
                let (length, found) = longest.unwrap_or((1, Vec::new()));
                indexes.extend(found);
                rest = rest.get(length..).unwrap_or_default();
            }
        }
        self.devices
            .iter()
            .filter(|device| indexes.contains(&device.index))
            .collect()
    }

    /// Of the devices that pass `wanted`: those named in full, else those that share the most with it.
    pub fn about(&self, wanted: &dyn Fn(&Device) -> bool) -> Vec<&'a Device> {
        let mut found = self.named();
        found.retain(|device| wanted(device));
        if found.is_empty() {
            self.best(&self.tokens, wanted)
        } else {
            found
        }
    }

    /// Up to `most` devices that share a word with it, the best first.
    pub fn shortlist(&self, most: usize) -> Vec<&'a Device> {
        let mut scores = self.scores(&self.tokens);
        let mut take_best = || {
            let best = scores.iter().map(|(score, _)| *score).max()?;
            Some(
                scores
                    .remove(scores.iter().position(|(score, _)| *score == best)?)
                    .1,
            )
        };
        (0..most).map_while(|_| take_best()).collect()
    }

    /// The devices whose state a question asks for.
    pub(super) fn queried(
        &self,
        clause: &Clause,
        topic: &[&'a Device],
    ) -> (Vec<&'a Device>, Trust) {
        let tokens = clause.tokens.as_slice();
        let is_plain = |token: &Token| {
            token.term().is_some()
                || token.is(&[
                    Ask, Show, Want, Is, State, Aspect, Light, The, It, Them, All, Everything,
                    Here, Of, In, At, For, On, Off, Open, Close, Lock, Unlock,
                ])
        };
        let plain = tokens.iter().all(is_plain);
        let target = TargetWords {
            terms: terms(tokens),
            ..TargetWords::default()
        };
        let asks_for_state = has(tokens, &[On, Off, Open, Close, Lock, Unlock]);
        if target.terms.is_empty() {
            let devices = if !plain {
                Vec::new()
            } else if has(tokens, &[It, Them]) {
                topic.into()
            } else if asks_for_state {
                self.devices
                    .iter()
                    .filter(|device| !device.kind.is_sampled())
                    .collect()
            } else if has(tokens, &[Everything, State]) {
                self.devices.iter().collect()
            } else {
                Vec::new()
            };
            return (devices, Trust::Plain);
        }
        let found = self.find(&target, &|_| true);
        let is_measured = found.devices.iter().all(|device| device.kind.is_sampled());
        if plain
            && !found.devices.is_empty()
            && (found.trust == Trust::Plain || found.trust == Trust::Inferred && is_measured)
        {
            let mut devices = found.devices;
            // "How bright is the hall light" needs no more, but "how is the light" may mean the light meter too.
            if !asks_for_state && !is_measured && target.terms.len() == 1 && self.named().is_empty()
            {
                devices.extend(self.best(tokens, &|device| device.kind.is_sampled()));
                devices.dedup_by_key(|device| device.index);
            }
            return (devices, Trust::Plain);
        }
        // The best of each sort: "is the water warm enough" is about the thermometer, and a little about the heater.
        let mut devices = self.best(tokens, &|device| !device.kind.is_output());
        let top = self.best(tokens, &|_| true);
        devices.extend(top.into_iter().filter(|device| device.kind.is_output()));
        (devices, Trust::Inferred)
    }

    /// What an "it" after this remark means: the one thing that the remark is about, if that is surely a device.
    pub(super) fn subject(&self, clause: &Clause) -> Vec<&'a Device> {
        let mut phrases = clause.tokens.split(|token| token.is(&[The, A]));
        let opening = phrases
            .next()
            .filter(|opening| opening.first().is_some_and(|first| first.term().is_some()));
        let phrases: Vec<&[Token]> = opening.into_iter().chain(phrases).collect();
        let [phrase] = phrases.as_slice() else {
            return Vec::new();
        };
        let terms = phrase.iter().map_while(Token::term).cloned().collect();
        let found = self.find(
            &TargetWords {
                terms,
                ..TargetWords::default()
            },
            &|_| true,
        );
        if found.trust == Trust::Doubtful {
            Vec::new()
        } else {
            found.devices
        }
    }

    /// The sensors for which it seems to give a value: by name beside any number, or by their unit after one.
    pub fn quoted_sensors(&self) -> Vec<&'a Device> {
        if !self
            .tokens
            .iter()
            .any(|token| matches!(token, Token::Percentage(_) | Token::Word(Number(_))))
        {
            return Vec::new();
        }
        self.about(&|device| device.kind.is_sampled())
    }
}
