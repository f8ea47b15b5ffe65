//! Questions that Pinward's own code answers: about the past, about why, about whether all is well, and about what there
//! is.
//!
//! Each reader takes a message only if every word has a place in it. "When was the pump last serviced?" is a question
//! for the notes, and must not get the time of the pump's last run. The order of the words hardly matters.

#[cfg(test)]
mod fuzz;
mod household;
mod past;
mod setup;
#[cfg(test)]
pub(super) mod tests;

use super::lexicon::Meaning::{self, *};
use super::period::Period;
use super::sentence::Sentence;
use super::tokens::Token::{self, Word};
use super::tokens::{Term, has};
use super::vocabulary::{OWN, PART, WordRoles};
use super::words::Typo;
use super::{Intent, Trust, Understanding};
use crate::devices::Device;

/// A message with more tokens is no short question, and is left to a model.
const MOST_TOKENS: usize = 60;

/// A question that needs no model.
#[derive(Clone, Debug)]
pub enum Inquiry<'a> {
    /// What the history has on each of these devices. With no period, that is the last 24 hours, and for
    /// [`Figure::LastRun`] all time.
    Past {
        figures: Vec<(&'a Device, Figure)>,
        period: Option<Period>,
    },
    /// Who changed these outputs last.
    Why(Vec<&'a Device>),
    /// What keeps these outputs from starting.
    WhyNot(Vec<&'a Device>),
    /// Whether all is well.
    Verdict,
    /// Which devices there are.
    Devices,
    /// Which outputs are held.
    Holds,
    /// Which notes there are.
    Notes,
    Forget(NoteMeant),
    /// A wish to change the config's devices, which only a command at the terminal can do.
    Setup(Setup<'a>),
}

/// What is asked of one device's history.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Figure {
    Lowest,
    Highest,
    Average,
    /// What its value was: one value, or the lowest, the highest and the mean.
    Values,
    /// How often and how long it was on, or off. With `is_yes_or_no`, the question is whether it was at all.
    Runs {
        is_on: bool,
        is_yes_or_no: bool,
    },
    /// When it was last on, or off, and for how long.
    LastRun {
        is_on: bool,
    },
    /// What a counter has counted, or an output has given.
    Quantity,
}

/// How a request picks out a note.
#[derive(Clone, Debug, PartialEq)]
pub enum NoteMeant {
    Id(i64),
    Newest,
    /// The one that best matches these words.
    About(String),
}

/// A change to the devices that somebody has asked for in words.
#[derive(Clone, Debug)]
pub enum Setup<'a> {
    Add {
        /// The words of its name, in lower case. It is empty if none was given.
        name: String,
        sort: DeviceSort,
        pin: Option<String>,
    },
    Remove(&'a Device),
    /// With the new name as it was written, which may be empty.
    Rename(&'a Device, String),
}

/// As much of a new device's kind as a person's word for it tells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeviceSort {
    Output,
    Input,
    Sensor,
}

impl<'a> Inquiry<'a> {
    /// The devices that it asks about, which a later "it" then means.
    pub fn devices(&self) -> Vec<&'a Device> {
        match self {
            Self::Past { figures, .. } => figures.iter().map(|(device, _)| *device).collect(),
            Self::Why(devices) | Self::WhyNot(devices) => devices.clone(),
            _ => Vec::new(),
        }
    }
}

/// An inquiry, and how far that reading can be relied on.
type Reading<'a> = Option<(Inquiry<'a>, Trust)>;

/// Words that any question may have, and that change nothing in it.
const COURTESIES: [Meaning; 4] = [Polite, Hello, Thanks, Filler];

impl<'a> Sentence<'a> {
    /// Reads the message as an inquiry. `follow_ups` are the later messages, like "and yesterday?".
    pub(super) fn read_inquiry(
        &self,
        topic: &[&'a Device],
        follow_ups: &[Sentence<'a>],
    ) -> Option<Understanding<'a>> {
        if self.is_stored || self.is_cut || self.tokens.len() > MOST_TOKENS {
            return None;
        }
        let (tokens, trust) = self.question_tokens();
        if has_an_order(&tokens) {
            return None;
        }
        let tokens = without_pauses(tokens);
        let mut reading = self.read_past(&tokens, topic, follow_ups);
        if follow_ups.is_empty() {
            reading = reading
                .or_else(|| self.read_household(&tokens))
                .or_else(|| self.read_setup());
        }
        if let Some((inquiry, own_trust)) = reading {
            let trust = trust.max(own_trust);
            return Some(Understanding::Inquiry { inquiry, trust });
        }
        // A present value would pass for the answer to a question about the past.
        let only_reads = |intents: &[Intent]| !intents.iter().any(Intent::is_change);
        let would_mislead = follow_ups.is_empty()
            && self.asks_about_the_past()
            && matches!(self.read_whole(topic, &[]), Some(Understanding::Do { intents, .. }) if only_reads(&intents));
        would_mislead.then_some(Understanding::Talk)
    }

    /// The finer tokens of the question itself, without what is only said around it. The trust is lower if a remark was
    /// passed over.
    fn question_tokens(&self) -> (Vec<Token>, Trust) {
        let mut tokens: Vec<Token> = Vec::new();
        for place in 0..self.finer().tokens.len() {
            self.add_question_token(place, &mut tokens);
        }
        let mut trust = Trust::Plain;
        // A name that is called first: "Jeeves, did the pump run?"
        if let [Token::Term(name), rest @ ..] = tokens.as_slice()
            && !name.known
            && !self.is_site(name)
            && rest
                .iter()
                .find(|token| **token != Token::Comma)
                .is_some_and(|next| next.is(&[Ask, Show, Tell, Question, Why, When, Is, Past]))
            && (rest.first() == Some(&Token::Comma) || has(rest, &[Ask, Question, Why]))
        {
            tokens.remove(0);
            trust = Trust::Inferred;
        }
        // A reason beside the question: "did the pump run today? the beans look dry".
        let parts = tokens.split_inclusive(is_break);
        if parts.clone().any(is_asked) && parts.clone().any(is_remark) {
            tokens = parts
                .filter(|part| !is_remark(part))
                .flatten()
                .cloned()
                .collect();
            trust = Trust::Inferred;
        }
        (tokens, trust)
    }

    /// Adds the finer token at `place` to `tokens`, as the readers here want it.
    fn add_question_token(&self, place: usize, tokens: &mut Vec<Token>) {
        let (finer, lexicon) = (self.finer(), &self.vocabulary.lexicon);
        let Some(token) = finer.tokens.get(place).filter(|it| !it.is(&COURTESIES)) else {
            return;
        };
        let next = finer.tokens.get(place + 1);
        // An order takes the "lowest" of "the lowest temperature" for a part of a name, even if no name has it.
        if let Token::Term(term) = token
            && !self.has_role(term, PART)
        {
            let ordinary = || Some(lexicon.phrase(std::slice::from_ref(&term.text))?.1);
            match lexicon.meaning_when("lone", &term.text).or_else(ordinary) {
                Some([Filler]) => return,
                Some([meaning @ (Minimum | Maximum | Low)]) => return tokens.push(Word(*meaning)),
                _ => {}
            }
        }
        let word = match token {
            Token::Term(term) if term.known && term.typo == Typo::None => None,
            Token::Term(term) => Some(term.text.clone()),
            Word(Past | Later) => finer
                .words_before(place)
                .and_then(|count| self.vocabulary.words(self.text).into_iter().nth(count)),
            _ => None,
        };
        if let Some(word) = word {
            if lexicon.is_listed("aside", &word) && !token.is(&[Past]) {
                return;
            }
            // "Watered" names the pump as "water" does. Its `Past` is followed by the `Claim` that marks a participle.
            if let Some(verb) = self.verb_of(&word) {
                tokens.extend([Token::Term(verb), Word(Past), Word(Claim)]);
                return;
            }
        }
        // "The sun" is a device if one is called so, and "the night lamp" is a part of a name.
        let plain = finer.plain(place..place + 1);
        if let [Word(The), Token::Term(term)] | [Token::Term(term)] = plain.as_slice()
            && (plain.len() > 1 || tokens.last() == Some(&Word(The)))
            && !self.vocabulary.called(&term.key, false).is_empty()
        {
            return tokens.push(Token::Term(term.clone()));
        }
        if let [Token::Term(term)] = plain.as_slice()
            && self.is_own_word(term)
            && next
                .and_then(Token::term)
                .is_some_and(|next| self.is_own_word(next))
            && !tokens.last().is_some_and(|last| last.is(&[Last]))
        {
            return tokens.push(Token::Term(term.clone()));
        }
        tokens.push(token.clone());
    }

    /// The word of some device that `word` is the past form of.
    fn verb_of(&self, word: &str) -> Option<Term> {
        let lexicon = &self.vocabulary.lexicon;
        let irregular = lexicon.list("irregular").filter_map(|pair| {
            let (past, verb) = pair.split_once(' ')?;
            (past == word).then_some(verb)
        });
        let stem = irregular.chain(lexicon.strip("bygone", word)).next()?;
        Some(self.vocabulary.term(stem, false)).filter(|verb| verb.known)
    }

    /// Whether some device has the word in its name or its area.
    fn is_own_word(&self, term: &Term) -> bool {
        self.has_role(term, OWN)
    }

    fn has_role(&self, term: &Term, wanted: WordRoles) -> bool {
        let mut owners = self.vocabulary.having(&term.key).iter();
        term.typo == Typo::None && owners.any(|(_, roles)| roles & wanted != 0)
    }

    /// Whether it is a word for the whole installation, like "greenhouse".
    fn is_site(&self, term: &Term) -> bool {
        self.vocabulary.lexicon.is_listed("site", &term.text)
    }
}

fn without_pauses(mut tokens: Vec<Token>) -> Vec<Token> {
    tokens.retain(|token| *token != Token::Comma && !token.is(&[Because]));
    tokens
}

/// Whether an order stands beside the question: "pump off, how long did it run?". An answer alone would drop it.
fn has_an_order(tokens: &[Token]) -> bool {
    let parts = tokens.split_inclusive(|token| is_break(token) || token.is(&[And, Then, But]));
    let is_order = |part: &[Token]| {
        let names_a_device = part.iter().filter_map(Token::term).any(|term| term.known);
        let has_value = has(
            part,
            &[Start, Stop, Off, Open, Close, Lock, Unlock, Up, Down],
        ) || has(part, &[On, Verb]) && (names_a_device || has(part, &[It]));
        has_value
            && !is_asked(part)
            && !has(
                part,
                &[Not, Past, Add, Connect, Called, Rename, Delete, Note],
            )
    };
    let opens_as_one = tokens
        .first()
        .is_some_and(|first| first.is(&[Verb, Start, Stop, Open, Close, Lock, Unlock]));
    opens_as_one || parts.clone().any(is_asked) && parts.clone().any(is_order)
}

fn is_break(token: &Token) -> bool {
    matches!(token, Token::Comma | Token::End { .. } | Word(Because))
}

/// Whether `tokens` have the form of a question.
fn is_asked(tokens: &[Token]) -> bool {
    let opens_so = match tokens {
        // "Turned the fan on" tells of something.
        [Word(Past), Word(Claim), ..] => false,
        [Word(Past), next, ..] => next.is(&[Is]),
        [Word(When), next, ..] => next.is(&[Is, Past, Question, Last]),
        [Word(Since), Word(When), ..] => true,
        [first, ..] => first.is(&[Is, Question, Show, Tell]),
        [] => false,
    };
    opens_so || has(tokens, &[Ask, Why]) || tokens.last() == Some(&Token::End { question: true })
}

/// Whether `tokens` only state something, like "the beans look dry".
fn is_remark(tokens: &[Token]) -> bool {
    let opens_so = |first: &Token| first.is(&[Subject, The, It]);
    tokens.first().is_some_and(opens_so)
        && has(tokens, &[Subject, Is])
        && !is_asked(tokens)
        && !has(tokens, &[Not])
}

/// Whether each of `tokens` has one of `meanings`, ends a sentence, or is a term that `fits`.
fn are_all(tokens: &[Token], meanings: &[Meaning], fits: &dyn Fn(&Term) -> bool) -> bool {
    tokens.iter().all(|token| {
        token.is(meanings) || matches!(token, Token::End { .. }) || token.term().is_some_and(fits)
    })
}
