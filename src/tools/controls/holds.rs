//! `hold` and `release`. They are values that any output takes, so every way of setting a device has them.

use std::time::Duration;

use serde_json::json;

use super::change::{refused, source_of};
use super::{Controls, SetRequest};
use crate::base::duration::{self, show};
use crate::devices::{Device, OrderSource, Setting};
use crate::messages::Words;
use crate::messages::devices::{describe_level, describe_reading};
use crate::policy::Terms;
use crate::tools::receipt::Fate;
use crate::tools::{Action, RequestContext};

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Hold,
    Release,
}

impl Verb {
    pub fn of(value: &str) -> Option<Self> {
        [Self::Hold, Self::Release]
            .into_iter()
            .find(|verb| value.trim().eq_ignore_ascii_case(verb.name()))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Hold => "hold",
            Self::Release => "release",
        }
    }
}

impl Controls {
    /// An error is a mistake in the request.
    pub(super) fn attempt_hold(
        &self,
        verb: Verb,
        wish: SetRequest,
        context: &RequestContext,
    ) -> Result<Action, String> {
        let devices = self.devices();
        let (device, length) = (
            devices
                .find(wish.device)
                .map_err(|problem| problem.words())?,
            wish.hold,
        );
        let title = device.title();
        match (verb, length) {
            _ if !device.kind.is_output() => Err(format!(
                "{title}: this {} is only read; name an output",
                device.kind.name
            )),
            (Verb::Hold, None) => Err(format!(
                "{title}: a hold needs an end; give it a time, like 3d"
            )),
            (Verb::Release, Some(_)) => Err(format!(
                "{title}: a hold is released at once; leave out the time"
            )),
            _ => Ok(()),
        }?;
        let source = source_of(context);
        let confirm =
            device.needs_confirming(Setting::Level(device.safe), None) && verb == Verb::Hold;
        let (fate, text) = match (self.authorise(confirm, verb == Verb::Hold, context), length) {
            (Err(reason), _) => refused(device, reason),
            (_, None) if source == OrderSource::Unattended => {
                refused(device, "only a person ends a hold")
            }
            // What a model asks for is put to the person, since only they can end a hold.
            (Ok(needs_yes), _)
                if needs_yes || verb == Verb::Release && source == OrderSource::Model =>
            {
                let action = json!({"device": device.id, "value": verb.name(), "for": length.map(duration::to_json)});
                let change = length.map_or("an end to its hold".into(), |length| {
                    format!(
                        "{}, and held for {}",
                        describe_level(device, device.safe),
                        show(length)
                    )
                });
                self.ask_on(
                    Terms {
                        for_owner: false,
                        coded: false,
                    },
                    action,
                    format!("{title}: {change}"),
                    context,
                )
            }
            (_, Some(length)) => self.hold(device, length, source, context),
            (_, None) => self.release(device),
        };
        Ok(Action {
            device: device.id.clone(),
            value: verb.name().into(),
            hold: length,
            fate,
            text,
        })
    }

    fn hold(
        &self,
        device: &Device,
        length: Duration,
        source: OrderSource,
        context: &RequestContext,
    ) -> (Fate, String) {
        self.receipt(
            device,
            &self.gate.hold(device, length, source, &context.author()),
            true,
            true,
        )
    }

    fn release(&self, device: &Device) -> (Fate, String) {
        // An `on_start` that was waiting may go ahead now, and must meet the rules.
        self.enforce_rules();
        let outcome = if self.gate.end_hold(device) {
            "released"
        } else {
            "was not held"
        };
        // A fault of the disk has raised its own alert.
        let _ = self.gate.settle();
        let reading = self.gate.read(device);
        let state = match reading
            .remaining
            .filter(|_| reading.value == Some(device.value_at(device.safe)))
        {
            Some(left) => {
                format!(
                    "{} until its paused run goes on, in {}",
                    describe_level(device, device.safe),
                    show(left)
                )
            }
            None => describe_reading(device, &reading),
        };
        (
            Fate::Done { hold: None },
            format!("{}: {outcome}; it is {state}", device.title()),
        )
    }
}
