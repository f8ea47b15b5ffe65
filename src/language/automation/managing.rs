//! Listing, changing, pausing, resuming, skipping and deleting the rules and schedules that there are, and ending holds.
//!
//! One is picked by its number, or by words that single it out: "the frost rule", "the 6 am schedule".

use super::conditions::number_in;
use super::sensors::in_unit_of;
use super::{Amendment, Automation, Entry, EntryKind, Gap, Reader, Reading, RuleWords, Unread};
use crate::devices::{Device, Nature};
use crate::language::lexicon::Meaning::{self, *};
use crate::language::tokens::Token::{self, Span, Word};
use crate::language::tokens::{Term, has};
use crate::language::when::{Days, TimeWords, When as Time};
use crate::language::{Clarification, StopEnd, Trust};

/// The most rules or schedules that one sentence may delete, since each needs reading before the yes.
const MOST_DELETED: usize = 8;

/// What a sentence says before it says what something is to become.
#[derive(Default)]
struct Selection {
    /// `Show` for a question, and otherwise `Delete`, `Pause`, `Resume`, `Start`, `Skip`, `Change` or `Release`.
    verb: Option<Meaning>,
    kinds: Vec<EntryKind>,
    numbers: Vec<String>,
    terms: Vec<Term>,
    /// One of the terms is a word like "frost".
    frost: Option<Term>,
    time: TimeWords,
    /// The end of a pause.
    end: Option<Time>,
    /// Where the words for what it is to become begin.
    tail: Option<usize>,
}

impl Selection {
    /// Whether it has anything that tells one from another.
    fn is_specific(&self) -> bool {
        !self.numbers.is_empty() || !self.terms.is_empty()
    }
}

impl<'a> Reader<'_, 'a> {
    pub(super) fn is_a_question(&self) -> bool {
        let first = self.tokens.iter().find(|token| !token.is_padding());
        first.is_some_and(|first| first.is(&[Ask, Show, Tell, Question, Is])) || self.is_asked()
    }

    /// Whether `token` may stand in a question about what there is, like "do I have any rules?".
    pub(super) fn is_listing_word(&self, token: &Token) -> bool {
        let lexicon = &self.sentence.vocabulary.lexicon;
        token.is(&[
            Ask, Show, Tell, Question, Is, Subject, Here, State, On, Verb, Add, Want, A, Of, Claim,
            Up,
        ]) || token
            .term()
            .is_some_and(|term| lexicon.is_listed("listing", &term.text))
    }

    pub(super) fn managing(&mut self) -> Reading<'a, Automation<'a>> {
        if !has(
            self.tokens,
            &[
                Rule, Schedule, Skip, Pause, Not, Change, Resume, Release, Hold, Next, Cancel,
            ],
        ) {
            return Err(Unread);
        }
        let mut selection = self.selection().ok_or(Unread)?;
        let has_noun = !selection.kinds.is_empty();
        let is_weak = has(
            self.tokens
                .get(..selection.tail.unwrap_or(self.tokens.len()))
                .unwrap_or_default(),
            &[Vague],
        );
        let is_plural = has(self.tokens, &[Them, All, Every, Everything]);
        let verb = selection
            .verb
            .or((is_plural && has_noun).then_some(Show))
            .ok_or(Unread)?;
        if !has_noun {
            match verb {
                Resume | Release => return self.release(&selection, verb),
                Delete | Pause if has(self.tokens, &[Hold]) => {
                    return self.release(&selection, Release);
                }
                Skip | Change if !selection.terms.is_empty() => {}
                Skip if selection.time.days != Days::Any => {}
                // "When is the next watering?"
                Show if has(self.tokens, &[Next]) && !selection.terms.is_empty() => {}
                _ => return Err(Unread),
            }
            selection.kinds.push(EntryKind::Schedule);
        }
        if verb == Show && !selection.is_specific() && selection.time.is_empty() {
            // "What's on my schedule?" is about a calendar.
            if is_weak && !is_plural {
                return Err(Unread);
            } else if is_weak {
                self.infer();
            }
            let kinds = selection.kinds;
            return Ok(Automation::List { kinds, only: None });
        }

        let mut entries = self.entries(&selection);
        // Words that no device has, and no rule or schedule either, are about something else.
        let is_ours = selection.terms.iter().all(|term| term.known);
        if is_weak && !selection.is_specific() || entries.is_empty() && !is_ours {
            return Err(Unread);
        }
        if verb == Show && is_weak && entries.is_empty() {
            return Err(Unread);
        }
        if verb == Skip {
            return self.skip(&selection, entries, has_noun);
        }
        if entries.is_empty() {
            let kind = selection
                .kinds
                .first()
                .filter(|_| has_noun && (selection.time.is_empty() || selection.is_specific()));
            if selection.numbers.is_empty() {
                self.infer();
            }
            return Ok(Automation::NothingFits(*kind.ok_or(Unread)?));
        }
        if verb == Show {
            // "Today's schedule" may be a calendar's.
            if !selection.is_specific() {
                self.infer();
            }
            let (kinds, only) = (selection.kinds, Some(entries));
            return Ok(Automation::List { kinds, only });
        }
        // "Clear the schedule for tomorrow" would do more than it says.
        if selection.time.days != Days::Any
            && !selection.time.repeats
            && verb != Change
            && !selection.is_specific()
        {
            return Err(Unread);
        }
        if matches!(verb, Pause | Resume)
            && entries
                .iter()
                .any(|entry| entry.is_paused == (verb == Resume))
        {
            entries.retain(|entry| {
                entry.is_paused == (verb == Resume) || !selection.numbers.is_empty()
            });
        }
        if !has_noun {
            // "Change the fan to 7" is an order for now.
            let mut time = TimeWords::default();
            time.take_all(self.rest(selection.tail.ok_or(Unread)?));
            if time.clocks.iter().all(|(time, _)| time.is_bare) {
                return Err(Unread);
            }
        }
        let is_for_several = (is_plural || selection.numbers.len() > 1) && verb != Change;
        if entries.len() > 1 && !is_for_several || verb == Delete && entries.len() > MOST_DELETED {
            entries = self.choose(entries)?;
        }
        Ok(match verb {
            Delete => {
                if selection.numbers.is_empty() {
                    self.trust = Trust::Doubtful;
                }
                Automation::Delete(entries)
            }
            Pause => Automation::Pause(entries, selection.end),
            Change => {
                let entry = entries.pop().filter(|_| entries.is_empty()).ok_or(Unread)?;
                let amendment = match self.amendment(&entry, selection.tail) {
                    Err(Unread) if has_noun => {
                        self.infer();
                        Amendment::Unread
                    }
                    amendment => amendment?,
                };
                Automation::Change(entry.into(), amendment.into())
            }
            Start if matches!(entries.as_slice(), [one] if one.kind == EntryKind::Schedule && !one.is_paused) => {
                Automation::RunNow(entries.pop().ok_or(Unread)?.into())
            }
            _ => Automation::Resume {
                devices: Vec::new(),
                entries,
            },
        })
    }

    /// Sorts the words of a request. `None` if one of them has no place in it.
    fn selection(&self) -> Option<Selection> {
        let tokens = self.tokens;
        let mut selection = Selection::default();
        for (noun, kind) in [(Rule, EntryKind::Rule), (Schedule, EntryKind::Schedule)] {
            selection.kinds.extend(has(tokens, &[noun]).then_some(kind));
        }
        let is_about_rules = selection.kinds == [EntryKind::Rule];
        let is_a_question = self.is_a_question();
        selection.verb = is_a_question.then_some(Show);
        // "Turn" and "make" give way to a later "off", and else ask for a change.
        let (mut has_loose_verb, mut is_past_noun) = (false, false);
        let mut place = 0;
        while let Some(rest @ [token, after @ ..]) = tokens.get(place..) {
            let may_change =
                selection.verb == Some(Change) || selection.verb.is_none() && has_loose_verb;
            let is_chosen = selection.is_specific() || is_past_noun;
            // In "the rule that turns the heater on", the later words only describe it.
            let describes = is_past_noun && selection.verb.is_some();
            let follows_noun = tokens
                .get(..place)?
                .iter()
                .rfind(|it| {
                    !it.is(&[Them, Vague, And]) && **it != Token::Comma && !it.is_quantity()
                })
                .is_some_and(|last| last.is(&[Rule, Schedule]));
            let is_listed = tokens
                .get(..place)?
                .last()
                .is_some_and(|last| last.is(&[And]) || *last == Token::Comma);
            let mut length = 1;
            match token {
                Word(Number(number))
                    if follows_noun
                        && (selection.numbers.is_empty() || is_listed)
                        && !after
                            .first()
                            .is_some_and(|next| next.is(&[Degrees, Am, Pm, Oclock]))
                        && !(may_change && !selection.terms.is_empty() && !has(after, &[To])) =>
                {
                    selection.numbers.push(number.to_string())
                }
                Word(To | Hearsay | So | Because) if may_change && is_chosen => {
                    selection.tail = Some(place + 1);
                    break;
                }
                _ if may_change
                    && is_past_noun
                    && (number_in(rest).is_some()
                        || token.is_span()
                        || token.is(&[Above, Below, When, If])) =>
                {
                    selection.tail = Some(place);
                    break;
                }
                Word(Rule | Schedule) => is_past_noun = true,
                Word(For)
                    if selection.verb == Some(Pause)
                        && matches!(after, [Span(_), ..] | [Word(Next), Span(_), ..]) =>
                {
                    length = 1 + after.iter().position(Token::is_span)? + 1;
                    let Span(span) = rest.get(length - 1)? else {
                        return None;
                    };
                    selection.end = Some(Time::In(*span));
                }
                Word(Until | For | Today | This)
                    if selection.verb == Some(Pause)
                        && is_past_noun
                        && self.sentence.end_at(place, false).is_some() =>
                {
                    let (part, end) = self.sentence.end_at(place, false)?;
                    length = part.len();
                    selection.end = match end {
                        StopEnd::At(end) => Some(end),
                        StopEnd::Vague => None,
                        StopEnd::Unread(_) => return None,
                    };
                }
                _ if is_a_question && self.is_listing_word(token) => {}
                _ if !is_about_rules && selection.time.clone().take(rest, false).is_some() => {
                    length = selection.time.take(rest, false)?
                }
                Token::Term(term) => selection.terms.push(term.clone()),
                Word(
                    The | All | Every | Everything | Them | Vague | And | For | Of | In | Next | It
                    | Hold | Aspect | Light,
                ) => {}
                _ if token.is_padding() => {}
                Word(
                    Becomes | On | Off | Verb | Open | Close | Start | Stop | Ask | Is | To | Tell
                    | Alert,
                ) if describes => {}
                // "When does the pump run next?", "change the threshold of rule 2".
                Word(Start | Becomes) if is_a_question && has(tokens, &[Next]) => {}
                Word(Limit) if may_change => {}
                // "Skip the next run", "don't run the pump tomorrow".
                Word(Start | Verb | On | Number(1.0)) if selection.verb == Some(Skip) => {}
                Word(Verb | Move | Up | Down | Want) if selection.verb.is_none() => {
                    has_loose_verb = true
                }
                Word(verb) if selection.verb.is_none() && as_verb(*verb).is_some() => {
                    selection.verb = as_verb(*verb)
                }
                // "The frost rule", "the night rule".
                _ => match self.finer.plain(place..place + 1).as_slice() {
                    [Token::Term(term)] if token.meaning().and_then(as_verb).is_none() => {
                        selection.frost = selection
                            .frost
                            .take()
                            .or((*token == Word(Freezing)).then(|| term.clone()));
                        selection.terms.push(term.clone());
                    }
                    _ => return None,
                },
            }
            place += length;
        }
        if selection.verb.is_none() && has_loose_verb && selection.tail.is_some() {
            selection.verb = Some(Change);
        }
        let names_a_later_day = !matches!(selection.time.days, Days::Any | Days::Today);
        match selection.verb {
            // "No watering tomorrow" skips, and "no watering today" is a hold.
            Some(Skip) if has(tokens, &[Not]) => {
                let forbids = self.sentence.has_listed("ban") || self.sentence.has_listed("none");
                (forbids
                    && (names_a_later_day || selection.time.part.is_some())
                    && !selection.terms.is_empty())
                .then_some(())?
            }
            Some(Pause)
                if names_a_later_day && !selection.time.repeats && has(tokens, &[Pause]) =>
            {
                selection.verb = Some(Skip)
            }
            // "Cancel tomorrow's watering".
            Some(Delete)
                if has(tokens, &[Cancel])
                    && names_a_later_day
                    && !selection.time.repeats
                    && !selection.terms.is_empty() =>
            {
                selection.verb = Some(Skip)
            }
            _ => {}
        }
        Some(selection)
    }

    /// The rules and schedules that fit all of the words.
    fn entries(&self, selection: &Selection) -> Vec<Entry> {
        let (vocabulary, devices) = (self.sentence.vocabulary, self.sentence.devices);
        let mut entries = Vec::new();
        for kind in &selection.kinds {
            entries.extend(self.sentence.automations.entries(*kind));
        }
        let has_word = |text: &str, term: &Term| {
            let words = vocabulary.lexicon.description_words(text);
            words
                .iter()
                .any(|word| *word == term.text || vocabulary.lexicon.key(word) == term.key)
        };
        // A rule of the config is called by its name.
        let is_called_so = |entry: &Entry| {
            !selection.terms.is_empty()
                && selection.terms.iter().all(|term| has_word(&entry.id, term))
        };
        if entries.iter().any(is_called_so) {
            entries.retain(is_called_so);
        }
        entries.retain(|entry| {
            let is_against_frost = entry.threshold.is_some_and(|threshold| {
                threshold.below
                    && devices
                        .get(threshold.device)
                        .is_some_and(Device::is_temperature)
            });
            let fits = |term: &Term| {
                entry
                    .devices
                    .iter()
                    .any(|device| vocabulary.roles(&term.key, *device) != 0)
                    || is_against_frost && selection.frost.as_ref() == Some(term)
                    || has_word(&entry.id, term)
                    || has_word(&entry.text, term)
            };
            let is_at_that_time = selection.time.is_empty()
                || selection.verb == Some(Skip)
                || entry.runs.iter().any(|run| selection.time.describes(run));
            (selection.numbers.is_empty() || selection.numbers.contains(&entry.id))
                && is_at_that_time
                && selection.terms.iter().all(fits)
        });
        entries
    }

    /// Asks which of `entries` is meant. The answer is a number, words that single one out, or "both".
    fn choose(&mut self, mut entries: Vec<Entry>) -> Reading<'a, Vec<Entry>> {
        let answer = self.answer(Clarification::Automation(Gap::WhichEntry(entries.clone())))?;
        let finer = answer.finer();
        let mut selection = Selection::default();
        let mut place = 0;
        while let Some(rest @ [token, ..]) = finer.tokens.get(place..) {
            let taken = selection.time.take(rest, false);
            match token {
                _ if taken.is_some() => {}
                Word(Number(number)) => selection.numbers.push(number.to_string()),
                Token::Term(term) => selection.terms.push(term.clone()),
                Word(The | Rule | Schedule | Vague | All | Them | And | For) => {}
                _ if token.is_padding() => {}
                _ => return Err(Unread),
            }
            place += taken.unwrap_or(1);
        }
        if has(&finer.tokens, &[All]) && !selection.is_specific() && entries.len() <= MOST_DELETED {
            return Ok(entries);
        }
        selection.kinds = vec![EntryKind::Rule, EntryKind::Schedule];
        let fitting = self.entries(&selection);
        entries.retain(|entry| {
            fitting
                .iter()
                .any(|it| it.kind == entry.kind && it.id == entry.id)
        });
        let is_clear = entries.len() == selection.numbers.len().max(1);
        if is_clear { Ok(entries) } else { Err(Unread) }
    }

    /// "Skip tomorrow", "skip the next watering", "skip schedule 2".
    fn skip(
        &mut self,
        selection: &Selection,
        mut entries: Vec<Entry>,
        has_noun: bool,
    ) -> Reading<'a, Automation<'a>> {
        let time = &selection.time;
        let is_all_day = time.clocks.is_empty() && time.part.is_none();
        // "Skip watering" and "skip watering today" also stop what is running, so they are holds.
        let is_a_hold = matches!(time.days, Days::Any | Days::Today)
            && is_all_day
            && !selection.terms.is_empty()
            && !has_noun
            && !has(self.tokens, &[Next]);
        if is_a_hold
            || time.repeats
            || time.delay.is_some()
            || time.window.is_some()
            || selection.kinds == [EntryKind::Rule]
        {
            return Err(Unread);
        }
        entries.retain_mut(|entry| {
            entry.runs.retain(|run| time.describes(run));
            // Whoever skips the watering does not mean the schedule that ends it.
            let is_meant = !entry.only_makes_safe || !selection.numbers.is_empty();
            is_meant && !entry.is_paused && !entry.runs.is_empty()
        });
        if entries.is_empty() {
            self.infer();
            return Ok(Automation::NothingToSkip);
        }
        let first_run = |entry: &Entry| entry.runs.first().map(|run| run.unix);
        if selection.terms.is_empty() && selection.numbers.is_empty() {
            let is_spoken_of = |entry: &Entry| {
                self.topic
                    .iter()
                    .any(|device| entry.devices.contains(&device.index))
            };
            if entries.iter().any(is_spoken_of) {
                entries.retain(is_spoken_of);
            }
            if entries.len() > 1 && !has(self.tokens, &[All, Everything, Them]) {
                entries = self.choose(entries)?;
            }
        } else if time.is_empty() && selection.numbers.is_empty() {
            let soonest = entries.iter().filter_map(first_run).min();
            entries.retain(|entry| first_run(entry) == soonest);
        }
        Ok(Automation::Skip {
            entries,
            whole_day: is_all_day && time.days != Days::Any,
        })
    }

    /// "Release the pump", "resume watering". With nothing held or paused, "resume" is an order to start.
    fn release(&mut self, selection: &Selection, verb: Meaning) -> Reading<'a, Automation<'a>> {
        let (sentence, vocabulary) = (self.sentence, self.sentence.vocabulary);
        let keys: Vec<&str> = selection
            .terms
            .iter()
            .map(|term| term.key.as_str())
            .collect();
        let called = vocabulary.called(&keys.join(" "), false);
        let is_meant = |device: &&Device| match keys.as_slice() {
            [] if has(self.tokens, &[Hold, Everything]) => true,
            [] => {
                has(self.tokens, &[It, Them])
                    && self.topic.iter().any(|it| it.index == device.index)
            }
            _ if !called.is_empty() => called.contains(&device.index),
            _ => keys
                .iter()
                .all(|key| vocabulary.roles(key, device.index) != 0),
        };
        let meant: Vec<&Device> = sentence.devices.settable().filter(is_meant).collect();
        if meant.is_empty() || !selection.time.is_empty() || sentence.has_typo() {
            return Err(Unread);
        }
        let mut devices = meant.clone();
        devices.retain(|device| sentence.automations.is_held(device));
        let mut entries = Vec::new();
        if verb == Resume {
            for kind in [EntryKind::Rule, EntryKind::Schedule] {
                entries.extend(sentence.automations.entries(kind));
            }
            entries.retain(|entry| {
                entry.is_paused && meant.iter().any(|it| entry.devices.contains(&it.index))
            });
        } else if devices.is_empty() && !called.is_empty() {
            // A guard that has tripped is released too. "Release the door" may mean its lock.
            devices = meant;
            devices.retain(|device| {
                vocabulary.nature(device) == Nature::Plain
                    || sentence.automations.is_tripped(device)
            });
        }
        if devices.is_empty() && entries.is_empty() {
            return Err(Unread);
        }
        Ok(Automation::Resume { devices, entries })
    }

    /// Reads the words from `tail` on as what `entry` is to become.
    fn amendment(&mut self, entry: &Entry, tail: Option<usize>) -> Reading<'a, Amendment<'a>> {
        let start = tail.ok_or(Unread)?;
        let end = self.tokens.len();
        let is_small = |token: &&Token| token.is_padding() || token.is(&[For, Start, Is]);
        let words: Vec<Token> = self
            .rest(start)
            .iter()
            .filter(|it| !is_small(it))
            .cloned()
            .collect();
        if let [Span(length)] = words.as_slice() {
            return Ok(Amendment::Length(*length));
        }
        if entry.kind == EntryKind::Rule {
            let exact = self.finer.written(self.sentence.text, start..end);
            if self.sentence.automations.is_exact_rule(exact) {
                return Ok(Amendment::Rule(RuleWords::Exact(exact)));
            }
            if let Some(threshold) = entry.threshold {
                let side = Word(if threshold.below { Below } else { Above });
                let words = words.strip_prefix(&[side]).unwrap_or(&words);
                if let Some((_, number, unit)) =
                    number_in(words).filter(|(length, ..)| *length == words.len())
                {
                    let device = self.sentence.devices.get(threshold.device).ok_or(Unread)?;
                    return Ok(Amendment::Limit(
                        in_unit_of(device, number, unit).ok_or(Unread)?,
                    ));
                }
            }
            let parts = self
                .parts(start..end)
                .filter(|parts| parts.is_a_rule())
                .ok_or(Unread)?;
            return Ok(Amendment::Rule(self.rule(&parts)?));
        }

        let mut time = TimeWords::default();
        let mut actions = Vec::new();
        if time.take_all(&words) < words.len() {
            let parts = self
                .parts(start..end)
                .filter(|parts| !parts.is_a_rule())
                .ok_or(Unread)?;
            let topic: Vec<&Device> = entry
                .devices
                .iter()
                .filter_map(|index| self.sentence.devices.get(*index))
                .collect();
            actions = self.steps(&parts, &topic)?;
            time = parts.time;
        }
        if time.is_empty() {
            return if actions.is_empty() {
                Err(Unread)
            } else {
                Ok(Amendment::Schedule(None, actions))
            };
        }
        // New days keep the old hour.
        if time.clocks.is_empty() && time.delay.or(time.interval).is_none() && time.part.is_none() {
            let minute = entry.runs.first().ok_or(Unread)?.minute;
            time.take(&[Word(Clock(minute))], false);
        }
        Ok(Amendment::Schedule(
            Some(time.when().ok_or(Unread)?),
            actions,
        ))
    }
}

/// What a word asks to be done with a rule or a schedule.
fn as_verb(meaning: Meaning) -> Option<Meaning> {
    Some(match meaning {
        Delete | Cancel => Delete,
        Pause | Stop | Off => Pause,
        On => Resume,
        Not => Skip,
        Resume | Start | Skip | Change | Release => meaning,
        _ => return None,
    })
}
