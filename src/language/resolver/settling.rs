//! What is known settles doubt: the one zone that is running, the one light that there is, the climate that runs a heater.

use super::Resolver;
use crate::devices::{Behaviour, Device};
use crate::language::Trust;
use crate::language::lexicon::Meaning::*;
use crate::language::order::ParsedOrder;
use crate::language::target::DeviceMatch;
use crate::language::tokens::{Term, Token, has};

impl<'a> Resolver<'_, 'a> {
    /// Those of several `rivals` that their present values single out, and whether they are a group.
    pub(super) fn settled(
        &self,
        order: &ParsedOrder,
        rivals: &[&'a Device],
        is_plural: bool,
    ) -> Option<(Vec<&'a Device>, bool)> {
        let sentence = self.sentence;
        let stops = rivals.iter().all(|it| self.puts_to_rest(order, it));
        let steps = rivals
            .iter()
            .all(|it| sentence.steps_up(order, it).is_some());
        let is_activity = |term: &Term| {
            let verb = sentence.vocabulary.lexicon.strip("activity", &term.text);
            verb.is_some_and(|verb| sentence.vocabulary.lexicon.key(verb) == term.key)
        };
        let is_a_job = order.target.by_purpose || order.target.terms.iter().any(is_activity);
        // "No watering for three days" is also for the zones that would start tomorrow.
        if stops && order.hold.is_some() {
            return is_a_job.then(|| (rivals.into(), true));
        }
        let mut running = Vec::new();
        for device in rivals.iter().filter(|_| stops || steps) {
            let is_on = sentence.value_of(device)?.level() > 0;
            if is_on != Self::rests_on(device) {
                running.push(*device);
            }
        }
        let is_group = if stops { is_a_job } else { is_plural };
        let is_settled = running.len() == 1 && !(stops && is_plural) || is_group;
        (is_settled && !running.is_empty()).then_some((running, is_group))
    }

    /// Whether the order would start the device, with words that may ask for less than that.
    pub(super) fn may_run_too_long(&self, order: &ParsedOrder, device: &Device) -> bool {
        let (sentence, vocabulary) = (self.sentence, self.sentence.vocabulary);
        if !device.kind.is_held() || vocabulary.is_light(device) || self.puts_to_rest(order, device)
        {
            return false;
        }
        if order.hold.is_some() {
            // "Make the watering two minutes" may be about a schedule.
            return order.opener == Some(Verb)
                && order.states.is_empty()
                && !order.has_number()
                && !has(&sentence.tokens, &[For]);
        }
        let has_an_end = sentence
            .finer()
            .tokens
            .windows(2)
            .any(|pair| pair == [Token::Word(For), Token::Word(Today)]);
        let lacks_its_dose = device.dosing.is_some()
            && order.measured.is_none()
            && order
                .target
                .terms
                .first()
                .is_some_and(|verb| vocabulary.is_among("dosing", verb));
        // "Let the pump run again" may only end its hold.
        let may_release = order.opener == Some(Want)
            && (sentence.present)(device).is_some_and(|it| it.guarding.held.is_some());
        has_an_end || lacks_its_dose || may_release
    }

    /// The devices of an order that tells only their sort, like "darker", "make it 21 degrees" or "add 5 ml".
    pub(super) fn implied(
        &self,
        order: &ParsedOrder,
        fits: &dyn Fn(&Device) -> bool,
    ) -> Option<DeviceMatch<'a>> {
        let marked = |mark| order.target.marks.contains(&mark);
        let is_of_the_sort = |device: &Device| match order.measured {
            Some(_) => true,
            None if marked(Light) => self.sentence.vocabulary.is_light(device),
            None => marked(Warmth) && device.kind.is_steering() && device.is_temperature(),
        };
        let is_meant = |device: &&Device| is_of_the_sort(device) && fits(device);
        let spoken_of: Vec<&Device> = self.topic.iter().copied().filter(is_meant).collect();
        let found = if spoken_of.is_empty() {
            DeviceMatch {
                devices: self.sentence.devices.settable().filter(is_meant).collect(),
                trust: Trust::Inferred,
                plural: false,
            }
        } else {
            DeviceMatch {
                devices: spoken_of,
                trust: Trust::Plain,
                plural: true,
            }
        };
        Some(found).filter(|found| !found.devices.is_empty())
    }

    /// The climates that go by the sensors in the order's words, or that run its outputs: "the heating to 21 degrees".
    pub(super) fn climates_behind(
        &self,
        order: &ParsedOrder,
        fits: &dyn Fn(&Device) -> bool,
    ) -> Option<DeviceMatch<'a>> {
        let sentence = self.sentence;
        let is_about_a_value = |climate| {
            order.has_number() && !order.states.contains(&On)
                || sentence.steps_up(order, climate).is_some()
        };
        let mut climates: Vec<&Device> = sentence.devices.settable().collect();
        climates.retain(|it| matches!(it.behaviour, Behaviour::Climate(_)));
        climates.retain(|it| is_about_a_value(it) && fits(it));
        if climates.is_empty() {
            return None;
        }
        let named = sentence.find(&order.target, &|_| true);
        // To turn up the cooling is to lower the setpoint, and a heater with levels has one of its own.
        let is_behind = |climate: &Device, part: &Device| {
            matches!(&climate.behaviour, Behaviour::Climate(it) if it.sensor == part.index
                || it.heat == Some(part.index) && (order.measured.is_some() || !part.kind.is_percent())
                || it.cool == Some(part.index) && order.measured.is_some_and(|it| it.after == Some(To)))
        };
        climates.retain(|climate| named.devices.iter().any(|part| is_behind(climate, part)));
        let is_named_itself = named.devices.iter().any(|it| it.range().is_some());
        (!climates.is_empty() && !is_named_itself).then(|| DeviceMatch {
            devices: climates,
            trust: named.trust.max(Trust::Inferred),
            plural: false,
        })
    }
}
