//! The devices that an order is for: all of them, those of a name, or those that "it" means. Doubt becomes a question.

use super::lexicon::Meaning::{self, *};
use super::order::{Order, Target};
use super::request::{Halt, Request};
use super::target::Found;
use super::value::{Gap, value};
use super::vocabulary::{AKIN, AREA, OWN};
use super::words::Slip;
use super::{Trust, Understanding};
use crate::base::text::quoted;
use crate::devices::{Device, Kind, Nature};

/// The most devices that a question lists.
const MOST_LISTED: usize = 8;

impl<'a> Request<'_, 'a> {
    /// The devices that the order is for, and whether they were asked for as a group.
    pub(super) fn devices(&mut self, order: &Order) -> Result<(Vec<&'a Device>, bool), Halt<'a>> {
        let (sentence, target) = (self.sentence, &order.target);
        let marked = |mark| target.marks.contains(&mark);

        // "Open the door" may mean the one with the lock, so that stays a rival.
        let fits = |device: &Device| {
            let is_rival = device.nature() == Nature::Lock
                && order
                    .states
                    .iter()
                    .any(|state| matches!(state, Open | Close));
            device.kind.is_output()
                && (value(order, device, sentence.vocabulary) != Err(Gap::Unfit)
                    || is_rival
                    || order.amount.is_some() && device.nature() == Nature::Plain)
        };
        if !target.by_purpose
            && (marked(Everything) || marked(All) && target.terms.is_empty() && !marked(Them))
        {
            return Ok((self.everything(order)?, true));
        }
        let found = if target.terms.is_empty() {
            self.referred_to(order, &fits)?
        } else {
            self.named(order, &fits)?
        };
        self.lower(found.trust);
        let devices = found.devices;
        if devices.len() == 1 && !(target.terms.is_empty() && self.topic.is_empty()) {
            return Ok((devices, false));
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
            .map_or("device", |term| &term.text);
        let answer = self.answer(&|| format!("Which {noun}: {}?", list(&devices, "or")))?;
        let chosen = answer.choose(&devices).ok_or(Understanding::Talk)?;
        Ok((chosen, false))
    }

    /// The devices that an exception is for. It spares all that it fits, unless it is the very name of one in `changed`.
    pub(super) fn excepted(&self, target: &Target, changed: &[&Device]) -> Vec<&'a Device> {
        let (sentence, vocabulary) = (self.sentence, self.sentence.vocabulary);
        let keys: Vec<&str> = target.terms.iter().map(|term| term.key.as_str()).collect();
        let named = vocabulary.called(&keys.join(" "), false);
        let is_exact = changed.iter().any(|device| named.contains(&device.index));
        let ties = if is_exact { AREA } else { OWN | AKIN };
        let fits = |device: &&Device| {
            keys.iter()
                .all(|key| vocabulary.ties(key, device.index) & ties != 0)
                && !vocabulary.is_elsewhere(target, device)
        };
        sentence.devices.outputs().filter(fits).collect()
    }

    /// Whether the order leaves the device off, closed or locked.
    fn puts_to_rest(&self, order: &Order, device: &Device) -> bool {
        let rest = if device.nature() == Nature::Lock {
            "on"
        } else {
            "off"
        };
        value(order, device, self.sentence.vocabulary).is_ok_and(|value| value == rest)
    }

    /// "Everything off", "lock everything". There is no "everything on".
    fn everything(&mut self, order: &Order) -> Result<Vec<&'a Device>, Halt<'a>> {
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

    /// "Turn it off", or just "off".
    fn referred_to(
        &mut self,
        order: &Order,
        fits: &dyn Fn(&Device) -> bool,
    ) -> Result<Found<'a>, Halt<'a>> {
        let marked = |mark| order.target.marks.contains(&mark);
        let has_pronoun = marked(It) || marked(Them);
        if order.opener == Some(Want) && order.is_implied()
            || self.topic.is_empty() && !has_pronoun && order.opener != Some(Verb)
        {
            return Err(Understanding::Talk);
        }
        // "Give up", "shut up" and "run!" are not about the last device.
        if !has_pronoun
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
        let is_clear = !self.topic.is_empty() && (devices.len() == self.topic.len());
        if devices.is_empty() {
            return Err(Understanding::Talk);
        }
        let trust = match (is_clear, self.topic.is_empty()) {
            (true, _) => Trust::Plain,
            (false, true) => Trust::Inferred,
            (false, false) => Trust::Doubtful,
        };
        Ok(Found {
            plural: marked(Them) && !self.topic.is_empty(),
            devices,
            trust,
        })
    }

    fn named(
        &mut self,
        order: &Order,
        fits: &dyn Fn(&Device) -> bool,
    ) -> Result<Found<'a>, Halt<'a>> {
        let (sentence, target) = (self.sentence, &order.target);
        let mut found = sentence.find(target, fits);
        if let Some(sensor) = found.devices.iter().find(|device| !device.kind.is_output()) {
            let is_an_order = order
                .opener
                .is_some_and(|opener| !matches!(opener, Want | Enough));
            let kind = if sensor.kind == Kind::Sensor {
                "a sensor"
            } else {
                "an input"
            };
            let text = format!("{} is {kind}: it can be read, not set.", sensor.title());
            return Err(if is_an_order {
                Understanding::Cannot(text)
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
                && target.terms.iter().all(|term| term.slip == Slip::None)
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
        // Words after the name may be a manner or a purpose. Words before it make it another thing.
        let leading = target
            .terms
            .iter()
            .take_while(|term| term.known)
            .cloned()
            .collect();
        let found = sentence.find(
            &Target {
                terms: leading,
                ..target.clone()
            },
            fits,
        );
        if found.devices.iter().any(|device| fits(device))
            && found.trust != Trust::Doubtful
            && !sentence.has_stray_number()
        {
            return Ok(Found {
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
        let outputs: Vec<&Device> = sentence.devices.outputs().collect();
        let known = if outputs.is_empty() {
            "The config declares no outputs.".into()
        } else {
            format!("I can switch {}.", list(&outputs, "and"))
        };
        Err(Understanding::Cannot(format!(
            "I know no device called {}. {known}",
            quoted(&words.join(" "))
        )))
    }
}

/// "Grow light or Door light".
pub fn list(devices: &[&Device], joint: &str) -> String {
    let is_shared = |device: &Device| {
        devices
            .iter()
            .filter(|other| other.name == device.name)
            .count()
            > 1
    };
    let name = |device: &&Device| {
        if is_shared(device) {
            device.id.replace('_', " ")
        } else {
            device.name.clone()
        }
    };
    let mut names: Vec<String> = devices.iter().take(MOST_LISTED).map(name).collect();
    if devices.len() > MOST_LISTED {
        names.push(format!("{} more", devices.len() - MOST_LISTED));
    }
    match names.split_last() {
        Some((last, others)) if !others.is_empty() => {
            format!("{} {joint} {last}", others.join(", "))
        }
        _ => names.concat(),
    }
}
