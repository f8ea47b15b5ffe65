//! The devices that an order is for: all of them, those of a name, or those that "it" means. Doubt becomes a question.

use super::Resolver;
use crate::language::lexicon::Meaning::{self, *};
use crate::language::order::{ParsedOrder, TargetWords};
use crate::language::target::DeviceMatch;
use crate::language::value::{ValueGap, value};
use crate::language::vocabulary::{AKIN, AREA, OWN};
use crate::language::words::Typo;
use crate::language::{Clarification, Impossible, Intent, Trust, Understanding};

use crate::devices::{Device, Nature};

impl<'a> Resolver<'_, 'a> {
    /// The devices that the order is for, and whether they were asked for as a group.
    pub(super) fn devices(
        &mut self,
        order: &ParsedOrder,
    ) -> Result<(Vec<&'a Device>, bool), Understanding<'a>> {
        let (sentence, target) = (self.sentence, &order.target);
        let marked = |mark| target.marks.contains(&mark);

        // "Open the door" may mean the one with the lock, so that stays a rival.
        let fits = |device: &Device| {
            let is_rival = device.nature() == Nature::Lock
                && order
                    .states
                    .iter()
                    .any(|state| matches!(state, Open | Close));
            device.kind.is_settable()
                && (!target.is_dosed || device.dosing.is_some() || device.range().is_some())
                && (value(order, device, sentence) != Err(ValueGap::Unfit)
                    || is_rival
                    || order.amount.is_some() && device.nature() == Nature::Plain)
        };
        if !target.by_purpose
            && (marked(Everything) || marked(All) && target.terms.is_empty() && !marked(Them))
        {
            return Ok((self.everything(order)?, true));
        }
        let is_implied = target.terms.is_empty()
            && (marked(Light) || marked(Warmth) || order.measured.is_some());
        let found = if is_implied {
            self.implied(order, &fits).ok_or(Understanding::Talk)?
        } else if target.terms.is_empty() {
            self.referred_to(order, &fits)?
        } else if let Some(climates) = self.climates_behind(order, &fits) {
            climates
        } else {
            self.named(order, &fits)?
        };
        self.lower(found.trust);
        let devices = found.devices;
        let is_told = !target.terms.is_empty() || is_implied;
        if devices.len() == 1 && (is_told || !self.topic.is_empty()) {
            return Ok((devices, false));
        }
        if is_told
            && !marked(All)
            && let Some(settled) = self.settled(order, &devices, found.plural && !marked(Here))
        {
            return Ok(settled);
        }
        if marked(All) || found.plural && !marked(Here) {
            // "Lights off" is all of them, but "lights on" may be just those where the speaker is.
            let is_plural = |text| sentence.vocabulary.lexicon.is_plural(text);
            let is_bare = matches!(target.terms.as_slice(), [noun] if is_plural(&noun.text));
            if !marked(All)
                && is_bare
                && !devices
                    .iter()
                    .all(|device| self.puts_to_rest(order, device))
            {
                self.lower(Trust::Doubtful);
            }
            return Ok((devices, true));
        }
        let noun = target
            .terms
            .last()
            .filter(|_| found.trust == Trust::Plain)
            .map(|term| term.text.clone());
        let answer = self.answer(Clarification::Which {
            noun,
            devices: devices.clone(),
        })?;
        let chosen = answer.choose(&devices).ok_or(Understanding::Talk)?;
        Ok((chosen, false))
    }

    /// The devices that an exception is for. It spares all that it fits, unless it is the very name of one in
    /// `changed`.
    pub(super) fn excepted(&self, target: &TargetWords, changed: &[&Device]) -> Vec<&'a Device> {
        let (sentence, vocabulary) = (self.sentence, self.sentence.vocabulary);
        let keys: Vec<&str> = target.terms.iter().map(|term| term.key.as_str()).collect();
        let named = vocabulary.called(&keys.join(" "), false);
        let is_exact = changed.iter().any(|device| named.contains(&device.index));
        let roles = if is_exact { AREA } else { OWN | AKIN };
        let fits = |device: &&Device| {
            keys.iter()
                .all(|key| vocabulary.roles(key, device.index) & roles != 0)
                && !vocabulary.is_elsewhere(target, device)
        };
        sentence.devices.outputs().filter(fits).collect()
    }

    /// A lock is at rest when it is on, and all else when it is off.
    pub(super) fn rests_on(device: &Device) -> bool {
        device.nature() == Nature::Lock
    }

    /// Whether the order leaves the device off, closed or locked.
    pub(super) fn puts_to_rest(&self, order: &ParsedOrder, device: &Device) -> bool {
        let rest = if Self::rests_on(device) { "on" } else { "off" };
        value(order, device, self.sentence).is_ok_and(|value| value == rest)
    }

    /// The devices of "everything off" or "lock everything". There is no "everything on".
    fn everything(&mut self, order: &ParsedOrder) -> Result<Vec<&'a Device>, Understanding<'a>> {
        let says = |states: [Meaning; 2]| order.states.iter().any(|state| states.contains(state));
        let is_for_doors = says([Lock, Close]) && !says([Off, Down]);
        let is_meant = |device: &&Device| {
            (if is_for_doors {
                device.kind.is_output()
            } else {
                device.is_part_of_everything()
            }) && self.sentence.is_within(&order.target, device)
                && self.puts_to_rest(order, device)
        };
        let devices: Vec<&Device> = self.sentence.devices.iter().filter(is_meant).collect();
        if order.target.marks.contains(&Here) || order.is_implied() {
            self.lower(Trust::Doubtful);
        }
        if devices.is_empty() {
            Err(Understanding::Talk)
        } else {
            Ok(devices)
        }
    }

    /// The devices of an order that names none, like "turn it off" or just "off".
    fn referred_to(
        &mut self,
        order: &ParsedOrder,
        fits: &dyn Fn(&Device) -> bool,
    ) -> Result<DeviceMatch<'a>, Understanding<'a>> {
        let marked = |mark| order.target.marks.contains(&mark);
        let has_pronoun = marked(It) || marked(Them);
        if order.opener == Some(Want) && order.is_implied()
            || self.topic.is_empty() && !has_pronoun && order.opener != Some(Verb)
        {
            return Err(Understanding::Talk);
        }
        // "Give up", "shut up" and "run!" are not about the last device.
        let is_a_step = matches!(order.opener, None | Some(Verb))
            && !self.topic.is_empty()
            && order
                .states
                .iter()
                .all(|it| matches!(it, Up | Down | Vague | More | Less));
        if !has_pronoun
            && !is_a_step
            && order.amount.is_none()
            && !matches!(order.states.as_slice(), [On] | [Off] | [])
        {
            return Err(Understanding::Talk);
        }
        let mut devices = self.topic.clone();
        if !devices.iter().any(|device| fits(device)) {
            self.topic.clear();
            devices = self.sentence.devices.iter().collect();
        }
        devices.retain(|device| fits(device));
        if devices.is_empty() {
            return Err(Understanding::Talk);
        }
        let trust = if self.topic.is_empty() {
            Trust::Inferred
        } else if devices.len() == self.topic.len() {
            Trust::Plain
        } else {
            Trust::Doubtful
        };
        Ok(DeviceMatch {
            plural: marked(Them) && !self.topic.is_empty(),
            devices,
            trust,
        })
    }

    /// The devices that the order's own words name or describe.
    fn named(
        &mut self,
        order: &ParsedOrder,
        fits: &dyn Fn(&Device) -> bool,
    ) -> Result<DeviceMatch<'a>, Understanding<'a>> {
        let (sentence, target) = (self.sentence, &order.target);
        let mut found = sentence.find(target, fits);
        if let Some(sensor) = found
            .devices
            .iter()
            .find(|device| !device.kind.is_settable())
        {
            let is_an_order = order
                .opener
                .is_some_and(|opener| !matches!(opener, Want | Enough));

            return Err(if is_an_order {
                Understanding::Cannot(Impossible::ReadOnly(sensor))
            } else {
                Understanding::Talk
            });
        }
        if !found.devices.is_empty() {
            // "Open the garage": the verb says what sort of thing is meant.
            let is_told_by_verb = order
                .states
                .iter()
                .any(|state| matches!(state, Open | Close | Lock | Unlock))
                && found
                    .devices
                    .iter()
                    .all(|device| sentence.vocabulary.nature(device) != Nature::Plain)
                && target.terms.iter().all(|term| term.typo == Typo::None)
                && found
                    .devices
                    .iter()
                    .all(|device| sentence.is_within(target, device));
            // "I need some water" may be thirst.
            if order.opener == Some(Want)
                && order.is_implied()
                && order.hold.is_none()
                && found.trust != Trust::Plain
            {
                found.trust = Trust::Doubtful;
            }
            if is_told_by_verb {
                found.trust = found.trust.min(Trust::Inferred);
            }
            return Ok(found);
        }
        if !sentence.find(target, &|_| true).devices.is_empty() {
            return Err(Understanding::Talk);
        }
        if let Some(found) = sentence.find_loosely(target, fits) {
            // "I need some water" may be thirst.
            let is_a_wish =
                order.is_implied() && order.opener == Some(Want) && order.hold.is_none();
            let trust = if is_a_wish {
                Trust::Doubtful
            } else {
                found.trust
            };
            let intents: Vec<Intent> = found
                .devices
                .iter()
                .filter_map(|device| {
                    let value = value(order, device, sentence).ok()?;
                    Some(Intent::Set {
                        device,
                        value,
                        hold: order.hold,
                    })
                })
                .collect();
            return Ok(DeviceMatch {
                trust: trust.max(sentence.trust_in_guess(&intents)),
                ..found
            });
        }
        // Words after the name may be a manner or a purpose. Words before it make it another thing.
        let leading = target
            .terms
            .iter()
            .take_while(|term| term.known)
            .cloned()
            .collect();
        let found = sentence.find(
            &TargetWords {
                terms: leading,
                ..target.clone()
            },
            fits,
        );
        // "The light in the far hall" is not every light.
        let mut others = target.terms.iter().skip_while(|term| term.known);
        if found.devices.iter().any(|device| fits(device))
            && (found.devices.len() == 1 || !others.any(|term| term.known))
            && found.trust != Trust::Doubtful
            && !sentence.has_stray_number()
        {
            return Ok(DeviceMatch {
                trust: Trust::Doubtful,
                ..found
            });
        }
        let is_for_a_device = matches!(
            order.opener,
            Some(Verb | Open | Close | Lock | Unlock | Start | Stop)
        ) && !target.by_purpose;
        if !is_for_a_device || sentence.is_foreign() {
            return Err(Understanding::Talk);
        }
        let words: Vec<&str> = target.terms.iter().map(|term| term.text.as_str()).collect();
        Err(Understanding::Cannot(Impossible::NoSuchDevice {
            name: words.join(" "),
            outputs: sentence.devices.outputs().collect(),
        }))
    }
}
