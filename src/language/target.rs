//! Which devices some words mean. A device must have every one of them, so "the kitchen light" never finds the hall's.

use super::Trust;
use super::lexicon::Meaning::{All, Light};
use super::order::TargetWords;
use super::tokens::Term;
use super::vocabulary::{AKIN, AREA, HEAD, OWN, PURPOSE, Vocabulary, WordRoles};
use super::words::{Typo, has_digit};
use crate::devices::{Device, Devices};

/// The devices that fit equally well, and how well that is.
pub struct DeviceMatch<'a> {
    pub devices: Vec<&'a Device>,
    pub trust: Trust,
    /// The words were a plural, and no device's own name.
    pub plural: bool,
}

impl Vocabulary {
    /// Those of the `wanted` devices that fit best.
    pub(super) fn find<'a>(
        &self,
        target: &TargetWords,
        devices: &'a Devices,
        wanted: &dyn Fn(&Device) -> bool,
    ) -> DeviceMatch<'a> {
        let terms = target.terms.as_slice();
        let keys: Vec<&str> = terms.iter().map(|term| term.key.as_str()).collect();
        let is_plural = |term: &&Term| self.lexicon.is_plural(&term.text);
        let is_one_name = !target.by_purpose && !target.marks.contains(&All);
        let named = self.called(&keys.join(" "), terms.iter().any(|term| is_plural(&term)));
        let mut best: Vec<&Device> = named
            .into_iter()
            .filter(|_| is_one_name)
            .filter_map(|index| devices.get(index))
            .collect();
        let is_named = !best.is_empty();
        if best.iter().any(|device| wanted(device)) {
            best.retain(|device| wanted(device));
        }
        let mut best_rank = (Fit::Head, true);
        if !is_named {
            let candidates = self
                .having(keys.first().copied().unwrap_or_default())
                .iter();
            let candidates = candidates
                .filter_map(|(index, _)| devices.get(*index))
                .filter(|device| wanted(device) && !self.is_elsewhere(target, device));
            let ranked: Vec<_> = candidates
                .filter_map(|device| Some((self.rank(target, device)?, device)))
                .collect();
            best_rank = ranked
                .iter()
                .map(|(rank, _)| *rank)
                .max()
                .unwrap_or(best_rank);
            best = ranked
                .into_iter()
                .filter(|(rank, _)| *rank == best_rank)
                .map(|(_, device)| device)
                .collect();
        }
        let worst_typo = terms
            .iter()
            .map(|term| term.typo)
            .max()
            .unwrap_or(Typo::None);
        let trust = match (best_rank, worst_typo) {
            ((Fit::Beside, _), _) | (_, Typo::Doubtful) => Trust::Doubtful,
            // A typo never unlocks a door or stops an aquarium's filter.
            (_, Typo::Clear)
                if best
                    .iter()
                    .any(|device| device.kind.is_output() && !device.is_part_of_everything()) =>
            {
                Trust::Doubtful
            }
            ((Fit::Head, true), Typo::None) if !target.by_purpose => Trust::Plain,
            _ => Trust::Inferred,
        };
        // In "the kids lamp" it is not the lamp that is plural.
        let is_head = |term: &Term| {
            best.iter()
                .all(|device| self.roles(&term.key, device.index) & (HEAD | AKIN) != 0)
        };
        // "Dim the kitchen" is all its lights.
        let is_place = |term: &Term| {
            best.iter()
                .all(|device| self.roles(&term.key, device.index) & AREA != 0)
        };
        let is_lit = target.marks.contains(&Light) && terms.iter().all(is_place);
        // So is a word like "lighting" beside a place.
        let is_mass = |term: &Term| self.lexicon.is_listed("mass", &term.text);
        let is_lit = is_lit
            || terms.iter().any(is_mass)
                && terms.iter().any(is_place)
                && terms.iter().all(|term| is_mass(term) || is_place(term));
        let plural = !is_named && (is_lit || terms.iter().filter(is_plural).any(is_head));
        DeviceMatch {
            devices: best,
            trust,
            plural,
        }
    }

    /// Whether the words give only a part of the device's area, and that part is another area: "the bedroom" is not
    /// the guest bedroom.
    pub(super) fn is_elsewhere(&self, target: &TargetWords, device: &Device) -> bool {
        let area = self
            .lexicon
            .name_words(&device.area)
            .into_iter()
            .map(|word| self.lexicon.key(&word));
        let (said, unsaid): (Vec<String>, Vec<String>) =
            area.partition(|key| target.terms.iter().any(|term| term.key == *key));
        !unsaid.is_empty() && self.is_area(&said)
    }

    /// How well the words say what the device is, and whether all of them are its own.
    fn rank(&self, target: &TargetWords, device: &Device) -> Option<(Fit, bool)> {
        let mut roles: Vec<WordRoles> = Vec::new();
        let (mut all_own, mut is_other_stuff) = (true, false);
        let is_anywhere = |word: &str| self.lexicon.is_listed("anywhere", word);
        for (place, term) in target.terms.iter().enumerate() {
            let role = self.roles(&term.key, device.index);
            // The water of "the water tank" is no object: it says which tank.
            let is_object = target.by_purpose && place > 0 && place + 1 == target.terms.len();
            if role == 0 && !(is_object && is_anywhere(&term.text)) {
                return None;
            }
            is_other_stuff |= role == 0
                && self.lexicon.is_listed("specific", &term.text)
                && self
                    .lexicon
                    .description_words(&device.description)
                    .iter()
                    .any(|word| is_anywhere(word) && !self.lexicon.is_listed("specific", word));
            all_own &= role & OWN != 0 || target.by_purpose && role != 0;
            roles.push(role);
        }
        let is_made = target
            .terms
            .iter()
            .any(|term| self.is_its_product(term, device));
        if let Some((verb, objects)) = roles.split_first().filter(|_| target.by_purpose) {
            // "Clean the filter" is not a job for a filter that "cleans the water".
            let is_its_own_object =
                verb & HEAD == 0 && !is_made && objects.iter().any(|role| role & HEAD != 0);
            let fit = if is_other_stuff {
                Fit::Beside
            } else if verb & PURPOSE != 0 {
                Fit::Head
            } else {
                Fit::Akin
            };
            return (verb & (PURPOSE | HEAD | AKIN) != 0 && !is_its_own_object)
                .then_some((fit, all_own));
        }
        let any = |wanted| roles.iter().any(|role| role & wanted != 0);
        let is_numbered =
            all_own && roles.len() > 1 && target.terms.iter().any(|term| has_digit(&term.key));
        let is_dimmed = target.marks.contains(&Light) && self.is_light(device);

        let is_dosed = target.is_dosed && device.dosing.is_some();
        let fit = if any(HEAD) {
            Fit::Head
        } else if any(AKIN | PURPOSE) || is_numbered || is_dimmed || is_made || is_dosed {
            Fit::Akin
        } else {
            Fit::Beside
        };
        Some((fit, all_own))
    }
}

/// How well some words say what a device is, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// They say only where it is or what it serves: "the lathe" is not the lathe's lamp.
    Beside,
    /// They have a synonym for it, or its purpose.
    Akin,
    /// They have the noun that it is called by.
    Head,
}
