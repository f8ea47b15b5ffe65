//! Orders with a condition or a time of the calendar in them. They become a proposed rule, a proposed schedule or a hold.

use std::time::Duration;

use super::PlainCommands;
use crate::automation::schedules::phrases;
use crate::base::duration::show;
use crate::commands::{Command, RequestContext};
use crate::devices::Device;
use crate::language::{Intent, TOGGLE, Trust, Understanding};
use crate::messages::Bilingual;
use crate::messages::Words;
use crate::messages::conversation::not_held;

/// Each way of cutting a sentence is tried, so the work grows with the square of this.
const MOST_WORDS: usize = 24;

/// A change as a rule or a schedule stores it.
fn by_id(device: &Device, value: &str, length: Option<Duration>) -> String {
    let length = length.map(|length| format!(" for {}", show(length)));
    format!("{} {value}{}", device.id, length.unwrap_or_default())
}

impl PlainCommands {
    /// For "water for 20s when the soil is below 30".
    pub(super) fn as_rule(&self, text: &str) -> Option<Command> {
        let text = self
            .rules
            .translate(text, &|order| self.as_rule_actions(order))?;
        Some(Command::AddRule { text })
    }

    fn as_rule_actions(&self, order: &str) -> Option<String> {
        let reader = self.reader();
        let Understanding::Do {
            intents,
            trust: Trust::Plain,
        } = reader.sentence(order).stored().understand(&[])
        else {
            return None;
        };
        let action = |intent: &Intent| match intent {
            Intent::Set {
                device,
                value,
                hold,
            } => Some(by_id(device, value, *hold)),
            _ => None,
        };
        Some(
            intents
                .iter()
                .map(action)
                .collect::<Option<Vec<_>>>()?
                .join(" and "),
        )
    }

    /// For "pump on for 20s every day at 6". The sentence is cut in two. One part must be a time and the other an order,
    /// with no word left over.
    pub fn as_schedule(&self, text: &str) -> Option<Command> {
        let words: Vec<&str> = text
            .trim_end_matches(['.', '!', '?'])
            .split_whitespace()
            .collect();
        if words.len() > MOST_WORDS
            || !matches!(
                self.reader().sentence(text).understand(&[]),
                Understanding::Later
            )
        {
            return None;
        }
        let mut cuts = (0..words.len())
            .flat_map(|start| (start + 1..=words.len()).map(move |end| (start, end)));
        cuts.find_map(|(start, end)| {
            let inner = words.get(start..end)?.join(" ");
            let outer = [words.get(..start)?, words.get(end..)?].concat().join(" ");
            [(&inner, &outer), (&outer, &inner)]
                .into_iter()
                .find_map(|(time, order)| {
                    let when = phrases::translate(time)?;
                    let text = self.as_schedule_steps(order.trim_end_matches(','))?;
                    Some(Command::AddSchedule {
                        when,
                        text,
                        zone: None,
                        elapsed: None,
                        notify: None,
                        bot: None,
                    })
                })
        })
    }

    /// However unsure the reading of `order` is, the person sees it before it counts.
    fn as_schedule_steps(&self, order: &str) -> Option<String> {
        let reader = self.reader();
        let Understanding::Do { intents, .. } = reader.sentence(order).understand(&[]) else {
            return None;
        };
        let Some(Intent::Set { value: first, .. }) = intents.first() else {
            return None;
        };
        // All must have the same value: in "pump on and fan off at 6", the time may be the fan's alone.
        let step = |intent: &Intent| match intent {
            Intent::Set {
                device,
                value,
                hold,
            } if value == first && value != TOGGLE => Some(by_id(device, value, *hold)),
            _ => None,
        };
        Some(
            intents
                .iter()
                .map(step)
                .collect::<Option<Vec<_>>>()?
                .join(" and "),
        )
    }

    /// Switches `devices` off until `end`. If that cannot be read they are still stopped, and the answer says that
    /// nothing keeps them so.
    pub(super) fn stop_until(
        &self,
        devices: &[&Device],
        trust: Trust,
        end: &str,
        context: &mut RequestContext,
    ) {
        let until = (!end.is_empty()).then(|| self.executor.time_until(end));
        let length = until
            .as_ref()
            .and_then(|until| until.as_ref().ok().copied());
        // What is safest on must not be left off with no end.
        let (stopped, spared): (Vec<&Device>, Vec<_>) = devices
            .iter()
            .partition(|device| length.is_some() || device.safe == 0);
        let off = |device| Intent::Set {
            device,
            value: "off".into(),
            hold: length,
        };
        self.perform(
            &stopped.into_iter().map(off).collect::<Vec<_>>(),
            trust,
            context,
        );
        for device in &spared {
            self.tell_state(device, context);
        }
        if length.is_none() {
            let reason = until.and_then(Result::err);
            context.failed(Bilingual::new(&|| {
                not_held(
                    reason.as_ref().map(|reason| reason as &dyn Words),
                    spared.is_empty(),
                )
            }));
        }
    }
}
