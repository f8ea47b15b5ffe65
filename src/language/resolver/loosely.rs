//! Nouns that are not quite a device's: "the coffee pot" for a coffee machine, "the hall light" for the only light.

use crate::devices::Device;
use crate::language::Trust;
use crate::language::lexicon::Meaning::{For, In, On};
use crate::language::order::TargetWords;
use crate::language::sentence::Sentence;
use crate::language::target::DeviceMatch;
use crate::language::tokens::Term;
use crate::language::vocabulary::{AKIN, HEAD, PURPOSE, Vocabulary};
use crate::language::words::split;

impl Vocabulary {
    /// Whether a list of the word file has the term, or the singular of it.
    pub(in crate::language) fn is_among(&self, list: &'static str, term: &Term) -> bool {
        let lexicon = &self.lexicon;
        let singular = || term.text.strip_suffix('s');
        lexicon.is_listed(list, &term.text)
            || singular().is_some_and(|word| lexicon.is_listed(list, word))
    }

    /// Whether `term` is what the device makes, like the coffee of a coffee machine.
    pub(in crate::language) fn is_its_product(&self, term: &Term, device: &Device) -> bool {
        self.roles(&term.key, device.index) != 0
            && self.is_among("product", term)
            && device.kind.is_output()
            && !device.kind.is_numeric()
            && !self.is_light(device)
    }

    /// Whether `term` says what the device is or does, and not only where it is.
    pub(in crate::language) fn stands_for(&self, term: &Term, device: &Device) -> bool {
        self.roles(&term.key, device.index) & (HEAD | AKIN | PURPOSE) != 0
            || self.is_its_product(term, device)
    }

    /// Whether the device is called by one of the nouns in a list of the word file.
    pub(in crate::language) fn is_a(&self, list: &'static str, device: &Device) -> bool {
        let mut nouns = self.lexicon.list(list);
        nouns.any(|noun| self.roles(&self.lexicon.key(noun), device.index) & (HEAD | AKIN) != 0)
    }

    /// Whether `terms` have each word that sets the device apart from others of its sort.
    fn says_all_of(&self, terms: &[Term], device: &Device) -> bool {
        let words = split(&format!("{} {}", device.name, device.area));
        words.iter().all(|word| {
            let own = self.term(word, false);
            terms.iter().any(|term| term.key == own.key)
                || self.roles(&own.key, device.index) & (HEAD | AKIN) != 0
                || self.is_among("padding", &own)
                || self.is_among("here", &own)
                // The ceiling light is "the light", but it is not the desk lamp.
                || self.is_among("overall", &own) && !terms.iter().any(|it| self.is_among("fixture", it))
        })
    }

    /// Whether the device may be meant, though it does not have the term at `place`. `is_alone` says that no other
    /// device is called by the same noun.
    fn excuses(&self, terms: &[Term], place: usize, device: &Device, is_alone: bool) -> bool {
        let Some((term, after)) = terms.get(place..).and_then(<[Term]>::split_first) else {
            return false;
        };
        if self.is_among("padding", term) || self.is_among("here", term) {
            return true;
        }
        // "Stop buying coffee" is not "stop the coffee".
        if term.preposition.is_none()
            && place == 0
            && !self.is_light(device)
            && !self.is_among("place", term)
            && self.lexicon.strip("activity", &term.text).is_some()
        {
            return false;
        }
        // Whether a later word of the same phrase passes `test`.
        let leads_to = |test: &dyn Fn(&Term) -> bool| {
            let mut phrase = after
                .iter()
                .take_while(|it| it.preposition == term.preposition);
            phrase.any(test)
        };
        let is_harmless =
            || !term.known && !self.is_among("colour", term) && !self.may_call_off(term);
        // "In the games room", "for the film", "with milk".
        let is_where_or_why = || {
            self.is_among("place", term)
                || (matches!(term.preposition, Some(For | In))
                    && self.lexicon.strip("activity", &term.text).is_none()
                    && self.lexicon.list("learned").next().is_some()
                    || leads_to(&|it| self.is_among("here", it)))
                    && is_harmless()
        };
        let describes_it = || leads_to(&|noun| self.stands_for(noun, device));
        let is_served =
            |noun: &Term| self.is_its_product(noun, device) || self.is_among("serving", noun);
        let says_all = || self.says_all_of(terms, device);

        if self.is_light(device) {
            // "Put the lamp on the table" switches nothing.
            self.is_among("fixture", term)
                && (!matches!(term.preposition, Some(In | On)) || leads_to(&|_| true))
                && says_all()
                || is_alone
                    && says_all()
                    && (self.is_among("fitting", term)
                        || is_where_or_why()
                        || describes_it() && is_harmless())
        } else if terms.iter().any(|it| self.is_its_product(it, device)) {
            // "A large cup of black coffee."
            is_served(term)
                || !term.known && !self.is_among("calendar", term) && leads_to(&is_served)
                || is_alone && is_where_or_why()
        } else if self.is_a("socket", device) {
            // People call a socket after its maker, or after what is plugged into it.
            is_alone && says_all() && (is_where_or_why() || describes_it())
        } else {
            self.is_a("roaming", device) && is_alone && is_where_or_why()
        }
    }
}

impl<'a> Sentence<'a> {
    /// The `wanted` devices that some of the words name, if none of the other words makes it another thing.
    pub(super) fn find_loosely(
        &self,
        target: &TargetWords,
        wanted: &dyn Fn(&Device) -> bool,
    ) -> Option<DeviceMatch<'a>> {
        let vocabulary = self.vocabulary;
        let mut terms = target.terms.clone();
        // "The chandelier" is a light, like "the ceiling light".
        if terms
            .last()
            .is_some_and(|last| !last.known && vocabulary.is_among("fitting", last))
        {
            terms.push(vocabulary.term("light", false));
        }
        let terms = terms.as_slice();
        // Such a word has to be the last resort, or "the ice machine" would be the coffee machine.
        let is_its_noun = |term: &Term, device: &Device| {
            vocabulary.stands_for(term, device) && !vocabulary.is_among("padding", term)
        };
        let mut rivals = Vec::new();
        for device in self.devices.settable() {
            if terms.iter().any(|term| is_its_noun(term, device)) {
                rivals.push(device);
            }
        }

        let (mut best, mut fitting) = (Vec::new(), Vec::new());
        for device in &rivals {
            let shares_a_noun = |other: &&&Device| {
                terms
                    .iter()
                    .any(|it| is_its_noun(it, device) && is_its_noun(it, other))
            };
            let is_alone = rivals.iter().filter(shares_a_noun).nth(1).is_none();
            let has = |term: &&Term| vocabulary.roles(&term.key, device.index) != 0;
            let is_passed =
                |(place, term)| has(&term) || vocabulary.excuses(terms, place, device, is_alone);
            if terms.iter().enumerate().all(is_passed) {
                fitting.push(device.index);
                if terms.iter().filter(has).count() > best.len() {
                    best = terms.iter().filter(has).cloned().collect();
                }
            }
        }
        let kept = TargetWords {
            by_purpose: target.by_purpose && best.first() == terms.first(),
            terms: best,
            ..target.clone()
        };
        let is_fit = |device: &Device| fitting.contains(&device.index) && wanted(device);
        let mut found = self.find(&kept, &is_fit);
        found.devices.retain(|device| is_fit(device));
        found.trust = found.trust.max(Trust::Inferred);
        Some(found).filter(|found| !found.devices.is_empty())
    }
}
