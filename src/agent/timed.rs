//! Orders with a time of the calendar in them, with no model.
//!
//! "Pump on for 20s every day at 6" becomes a proposed schedule. The sentence is cut in two. One part must be a time
//! and the other an order, with no word left over.

use super::Agent;
use super::direct::by_id;
use crate::automation::schedules::{ScheduleDraft, phrases};
use crate::messages::Words;
use crate::tools::adapters::CronCommand;

use crate::devices::Device;
use crate::language::{Intent, TOGGLE, Trust, Understanding};
use crate::tools::{Mistake, Receipt, RequestContext};

/// Each way of cutting is tried, so the work grows with the square of this.
const MOST_WORDS: usize = 24;

impl Agent {
    /// `None` unless `text` is such an order.
    pub(super) fn propose_timed(&self, text: &str, context: &mut RequestContext) -> Option<String> {
        let draft = self.timed(text)?;
        if let Err(Mistake::Invalid(reason)) = self
            .controls
            .propose_schedule(CronCommand::Save(None, draft), context)
        {
            context.record(Receipt::Deed {
                ok: false,
                text: format!("Nothing was scheduled: {reason}"),
            });
        }
        Some(String::new())
    }

    /// Switches `devices` off until `end`. If that cannot be read they are still stopped, and the answer says that
    /// nothing keeps them so.
    pub(super) fn stop_until(
        &self,
        devices: &[&Device],
        trust: Trust,
        end: &str,
        context: &mut RequestContext,
    ) -> String {
        let hold = match self.controls.schedules.get().filter(|_| !end.is_empty()) {
            Some(schedules) => schedules.time_until(end).map_err(|error| error.words()),
            None => Err(
                "it gives no length of time; say it like \"for 3 days\" or \"until Friday\"".into(),
            ),
        };
        // What is safest on must not be left off with no end.
        let (stopped, spared): (Vec<&Device>, _) = devices
            .iter()
            .partition(|device| hold.is_ok() || device.safe == 0);
        let off = |device| Intent::Set {
            device,
            value: "off".into(),
            hold: hold.clone().ok(),
        };
        self.carry_out(
            &Understanding::Do {
                intents: stopped.into_iter().map(off).collect(),
                trust,
            },
            context,
        );
        spared
            .iter()
            .for_each(|device| self.tell_state(device, context));
        if let Err(reason) = hold {
            let effect = if spared.is_empty() {
                ", so a schedule or a rule may switch it on again"
            } else {
                ""
            };
            context.record(Receipt::Deed {
                ok: false,
                text: format!("Not held off{effect}: {reason}"),
            });
        }
        String::new()
    }

    fn timed(&self, text: &str) -> Option<ScheduleDraft> {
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
                    let when = Some(phrases::translate(time)?);
                    Some(ScheduleDraft {
                        when,
                        text: Some(self.as_command(order.trim_end_matches(','))?),
                        ..ScheduleDraft::default()
                    })
                })
        })
    }

    /// `order` by device ids. However unsure the reading, the person sees it before it counts.
    fn as_command(&self, order: &str) -> Option<String> {
        let reader = self.reader();
        let Understanding::Do { intents, .. } = reader.sentence(order).understand(&[]) else {
            return None;
        };
        let Some(Intent::Set { value: first, .. }) = intents.first() else {
            return None;
        };
        // In "pump on and fan off at 6", the time may be the fan's alone.
        let part = |intent: &Intent| match intent {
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
                .map(part)
                .collect::<Option<Vec<_>>>()?
                .join(" and "),
        )
    }
}
