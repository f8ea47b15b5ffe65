//! The sentences that start and stop a routine: "run morning", "start the feed mode routine at 120%", "stop morning".

use super::{Automation, Reader, Reading, RoutineRun, Unread};
use crate::language::lexicon::Meaning::{self, *};
use crate::language::tokens::Token::{self, Percentage, Span, Word};
use crate::language::tokens::has;
use crate::language::{Trust, Understanding};

/// What the words around a routine's name say.
struct RoutineWords {
    run: RoutineRun,
    /// `Start` or `Stop`. There is none in "feed mode, please".
    verb: Option<Meaning>,
}

impl<'a> Reader<'_, 'a> {
    /// Reads the whole message as one that starts, stops or lists routines.
    pub(super) fn routine(&mut self) -> Reading<'a, Automation<'a>> {
        let places: Vec<usize> = (0..self.tokens.len()).collect();
        let Some(RoutineWords { run, verb }) = self.routine_words(&places) else {
            return self.unnamed_routines();
        };
        let has_more = run.scale.is_some() || run.length.is_some();
        match verb {
            _ if self.is_asked() => return Err(Unread),
            Some(Stop) if has_more => return Err(Unread),
            Some(Stop) => return Ok(Automation::StopRoutines(vec![run.name])),
            Some(_) => {}
            None => {
                // A routine may be called "lights out" or "morning", which people also say for other reasons.
                let ordinary = self.sentence.read_whole(self.topic, &[]);
                let is_called_so = has(self.tokens, &[Routine]);
                let is_one_word = !run.name.contains(['_', '-', ' ']);
                if matches!(
                    ordinary,
                    Some(Understanding::Do {
                        trust: Trust::Plain,
                        ..
                    })
                ) || is_one_word && !is_called_so && !has_more
                {
                    return Err(Unread);
                }
                if run.length.is_none() {
                    self.trust = Trust::Doubtful;
                }
            }
        }
        Ok(Automation::RunRoutine(run))
    }

    /// Reads the tokens at `places` as an order to start a routine.
    pub(super) fn routine_run(&self, places: &[usize]) -> Option<RoutineRun> {
        let words = self.routine_words(places)?;
        (words.verb == Some(Start)).then_some(words.run)
    }

    /// "What routines are there?" and "stop the routine".
    fn unnamed_routines(&self) -> Reading<'a, Automation<'a>> {
        if !has(self.tokens, &[Routine]) {
            return Err(Unread);
        }
        let automations = self.sentence.automations;
        let is_all = |wanted: &dyn Fn(&Token) -> bool| {
            let is_small =
                |token: &Token| token.is_padding() || token.is(&[Routine, Them, The, All]);
            self.tokens
                .iter()
                .all(|token| is_small(token) || wanted(token))
        };
        if has(self.tokens, &[Stop, Cancel])
            && is_all(&|token| token.is(&[Stop, Cancel, State, On]))
        {
            let running = automations.routine_list(true);
            if !running.is_empty() && !self.is_asked() {
                return Ok(Automation::StopRoutines(running));
            }
        } else if is_all(&|token| self.is_listing_word(token))
            && (has(self.tokens, &[Them]) || self.is_a_question())
            && !automations.routine_list(false).is_empty()
        {
            return Ok(Automation::ListRoutines);
        }
        Err(Unread)
    }

    /// Finds a routine's name among the tokens at `places`, with nothing around it but what is said of a routine. A name
    /// may have any words, so it is looked for before they have a meaning.
    fn routine_words(&self, places: &[usize]) -> Option<RoutineWords> {
        let vocabulary = self.sentence.vocabulary;
        let mut found: Option<RoutineWords> = None;
        for name in self.sentence.automations.routine_list(false) {
            let own = vocabulary.words(&name);
            let said = self.finer.words.windows(own.len().max(1)).enumerate();
            for (start, _) in said.filter(|(_, words)| *words == own) {
                let part = self.finer.tokens_of(start..start + own.len());
                let around = places.iter().filter(|place| !part.contains(place));
                let around = around.filter_map(|place| self.tokens.get(*place).cloned());
                let around: Vec<Token> = around.collect();
                let keys: Vec<String> = own.iter().map(|it| vocabulary.lexicon.key(it)).collect();
                // Where a device has the same name, the sentence has to say "routine".
                let is_clear = has(&around, &[Routine])
                    || vocabulary.called(&keys.join(" "), false).is_empty();
                // Of "zone_1" and "zone-1", the one that is spelt as it was said.
                let is_better = found.is_none() || self.sentence.text.contains(&name);
                if is_clear && is_better && places.contains(&part.start) {
                    found = read_around(&name, &around).or(found);
                }
            }
        }
        found
    }
}

fn read_around(name: &str, tokens: &[Token]) -> Option<RoutineWords> {
    let (mut verb, mut scale, mut length) = (None, None, None);
    for token in tokens {
        let is_second = match token {
            Word(Start | On) => verb.replace(Start) == Some(Stop),
            Word(Stop | Cancel | Off) => verb.replace(Stop) == Some(Start),
            Percentage(percent) => scale.replace(*percent).is_some(),
            Word(Fraction(part)) => scale.replace((part * 100.0).round()).is_some(),
            Span(span) if has(tokens, &[For]) => length.replace(*span).is_some(),
            Word(The | A | Routine | Verb | At | For | To | Then) => false,
            _ => !token.is_padding(),
        };
        if is_second {
            return None;
        }
    }
    let run = RoutineRun {
        name: name.into(),
        scale,
        length,
    };
    Some(RoutineWords { run, verb })
}
